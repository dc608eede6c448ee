//! Reads gzip files as `gzip` does.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};

use flate2::bufread::GzDecoder;

const FIRST_BYTE: u8 = 0x1f;

/// The content of each member in turn. `flate2`'s own reader fails on the zeros with which some programs pad a file.
pub(super) struct Members(Option<GzDecoder<BufReader<File>>>);

impl Members {
    pub(super) fn new(file: File) -> Self {
        Self(Some(GzDecoder::new(BufReader::new(file))))
    }
}

impl Read for Members {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let count = member.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            let has_next = member.get_mut().fill_buf()?.first() == Some(&FIRST_BYTE);
            self.0 = self.0.take().filter(|_| has_next).map(|ended| GzDecoder::new(ended.into_inner()));
        }
        Ok(0)
    }
}
