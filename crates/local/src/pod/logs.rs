//! Takes a container's output to its log file, to the driver and, where a result is wanted, to a file of its own.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use bytes::Bytes;
use futures_util::stream::{BoxStream, StreamExt};

use crate::error::Doing;
use crate::files;
use crate::report::{Report, Reporter};
use crate::runtime::Channel;

/// A longer line is reported in pieces. The log file has it whole.
const MAX_LINE_BYTES: usize = 16 * 1024;

pub(super) struct Log<'a> {
    pub(super) reporter: &'a Reporter,
    pub(super) pod: &'a str,
    pub(super) container: &'a str,
    pub(super) file: LazyFile,
    pub(super) stdout: Option<LazyFile>,
}

impl Log<'_> {
    /// Reads to the end whatever happens, so that the command is never stuck on its output.
    ///
    /// A log that cannot be written is a notice. A result that cannot be is an error, since it would be false.
    pub(super) async fn follow(&mut self, mut output: BoxStream<'_, (Channel, Bytes)>) -> io::Result<()> {
        let (mut stdout_lines, mut other_lines) = (Lines::default(), Lines::default());
        let mut captured = self.stdout.as_mut().map_or(Ok(()), |stdout| stdout.append(&[]));
        while let Some((channel, chunk)) = output.next().await {
            if let Err(error) = self.file.append(&chunk) {
                self.reporter.notice(format!("a log is incomplete: {error}"));
            }
            if let (Channel::Stdout, Some(stdout)) = (channel, &mut self.stdout) {
                captured = captured.and_then(|()| stdout.append(&chunk));
            }
            let lines = if channel == Channel::Stdout { &mut stdout_lines } else { &mut other_lines };
            let mut rest = &chunk[..];
            while let Some(line) = lines.next(&mut rest) {
                self.report(line).await;
            }
        }
        for line in [stdout_lines, other_lines].into_iter().filter_map(Lines::finish) {
            self.report(line).await;
        }
        captured
    }

    async fn report(&self, line: String) {
        self.reporter.send(Report::Log { pod: self.pod.into(), container: self.container.into(), line }).await;
    }
}

/// A file that is made at the first write, since many steps print nothing.
pub(super) struct LazyFile {
    path: PathBuf,
    file: Option<File>,
}

impl LazyFile {
    pub(super) fn new(path: PathBuf) -> Self {
        Self { path, file: None }
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            None => {
                files::create_parent(&self.path)?;
                self.file.insert(File::create(&self.path).doing_to("create", &self.path)?)
            }
        };
        file.write_all(bytes).doing_to("write", &self.path)
    }
}

/// Cuts a stream of bytes into lines of text of bounded length.
#[derive(Default)]
struct Lines {
    pending: Vec<u8>,
}

impl Lines {
    /// Takes bytes from `input` until a line is complete, or there are no more.
    fn next(&mut self, input: &mut &[u8]) -> Option<String> {
        let room = MAX_LINE_BYTES - self.pending.len();
        if let Some(end) = input.iter().take(room + 1).position(|byte| *byte == b'\n') {
            self.pending.extend(&input[..end]);
            *input = &input[end + 1..];
            self.pending.pop_if(|last| *last == b'\r');
            return Some(self.take(self.pending.len()));
        }
        let (fitting, rest) = input.split_at(room.min(input.len()));
        self.pending.extend(fitting);
        *input = rest;
        // The next byte may continue a character, which then belongs whole to the next piece.
        let continues = |byte: &&u8| **byte & 0xC0 == 0x80;
        let begun = rest.first()?;
        let tail = self.pending.iter().rev().take(2).take_while(continues).count() + 1;
        Some(self.take(MAX_LINE_BYTES - if continues(&begun) { tail } else { 0 }))
    }

    fn finish(mut self) -> Option<String> {
        (!self.pending.is_empty()).then(|| self.take(self.pending.len()))
    }

    fn take(&mut self, length: usize) -> String {
        String::from_utf8_lossy(self.pending.drain(..length).as_slice()).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines_of(bytes: &[u8], chunk_size: usize) -> Vec<String> {
        let (mut lines, mut found) = (Lines::default(), Vec::new());
        for mut chunk in bytes.chunks(chunk_size) {
            found.extend(std::iter::from_fn(|| lines.next(&mut chunk)));
        }
        found.extend(lines.finish());
        found
    }

    #[test]
    fn lines_are_the_same_however_the_output_is_chunked() {
        for chunk_size in [1, 3, 100] {
            assert_eq!(lines_of(b"one\r\n\n\xff\xc3\xa9\nlast", chunk_size), ["one", "", "\u{fffd}é", "last"]);
        }
    }

    #[test]
    fn a_long_line_comes_in_pieces_that_keep_characters_whole() {
        let line = format!("x{}", "😀".repeat(MAX_LINE_BYTES));
        for chunk_size in [1, 4096, line.len()] {
            let pieces = lines_of(format!("{line}\n").as_bytes(), chunk_size);
            assert!(pieces.iter().all(|piece| piece.len() <= MAX_LINE_BYTES));
            assert_eq!(pieces.concat(), line);
        }
    }

    #[test]
    fn a_line_of_exactly_the_limit_is_one_piece() {
        let line = "x".repeat(MAX_LINE_BYTES);
        assert_eq!(lines_of(format!("{line}\n").as_bytes(), 1024), [line]);
    }
}
