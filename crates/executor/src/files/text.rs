//! Bounded reads of files that a step wrote.

use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use super::open_file;

/// The first `limit` bytes of a file.
pub(crate) fn read_head(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open_file(path)?.take(limit as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The last `limit` bytes of a file.
pub(crate) fn read_tail(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let mut file = open_file(path)?;
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(limit as u64)))?;
    let mut bytes = Vec::new();
    file.take(limit as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}
