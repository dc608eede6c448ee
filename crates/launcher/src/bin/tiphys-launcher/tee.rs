//! Copies one of the command's outputs to the container's log and to the files that the executor reads.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::PathBuf;

pub(crate) struct Tee {
    source: File,
    console: File,
    copies: Vec<File>,
}

impl Tee {
    /// Returns the end that the command is to write to as well.
    pub(crate) fn new(console: BorrowedFd<'_>, copies: &[PathBuf]) -> io::Result<(Self, io::PipeWriter)> {
        let (source, sink) = io::pipe()?;
        let append = |path| File::options().create(true).append(true).open(path);
        let copies = copies.iter().map(append).collect::<io::Result<_>>()?;
        Ok((Self { source: OwnedFd::from(source).into(), console: console.try_clone_to_owned()?.into(), copies }, sink))
    }

    /// Copies what the command has written, which must be something. Returns whether more may follow.
    pub(crate) fn relay(&mut self, buffer: &mut [u8]) -> io::Result<bool> {
        let count = self.source.read(buffer)?;
        // A log that nobody reads is no reason to fail the step.
        let _ = self.console.write_all(&buffer[..count]);
        self.copies.iter_mut().try_for_each(|copy| copy.write_all(&buffer[..count]))?;
        Ok(count > 0)
    }
}

impl AsFd for Tee {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.source.as_fd()
    }
}
