//! Gzipped tar files, Argo's default form of an artifact.

use std::cell::Cell;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use tar::{EntryType, Header};

use super::gzip::Members;
use super::{Entry, FileError, Kind, MAX_HEADER_BYTES, Visit, walk};

/// More than any blocking factor of `tar` adds.
const MAX_PADDING_BYTES: u64 = 64 << 20;

/// Whether the file is gzip that starts with a tar header. A plain `.tar` or `.gz` is not.
pub(super) fn is_tarball(file: File) -> bool {
    let mut archive = tar::Archive::new(Members::new(file));
    archive.entries().is_ok_and(|entries| matches!(entries.raw(true).next(), Some(Ok(_))))
}

pub(super) fn read(file: File, visit: Visit<'_>) -> Result<(), FileError> {
    let allowance = Cell::new(MAX_HEADER_BYTES);
    let mut archive = tar::Archive::new(Metered { reader: Members::new(file), allowance: &allowance });
    for entry in archive.entries()? {
        let mut entry = entry?;
        let path = entry.path()?.into_owned();
        if is_pax_sparse(&mut entry)? {
            return Err(FileError::Sparse(super::checked(&path)?.to_owned()));
        }
        let ends_as_folder = entry.path_bytes().ends_with(b"/");
        let target = entry.link_name()?.unwrap_or_default().into_owned();
        let header = entry.header();
        let (entry_type, mode, modified) = (header.entry_type(), header.mode().unwrap_or(0o644), header.mtime().ok());
        let size = entry.size();
        let mut content = Exactly { reader: &mut entry, left: size };
        let kind = match entry_type {
            EntryType::Directory => Kind::Folder,
            EntryType::Regular if ends_as_folder => Kind::Folder,
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                allowance.set(u64::MAX);
                Kind::File { size, content: &mut content }
            }
            EntryType::Symlink => Kind::Symlink(&target),
            EntryType::Link => Kind::HardLink(&target),
            _ => Kind::Special,
        };
        visit(Entry { path: &path, mode, modified, kind })?;
        allowance.set(MAX_HEADER_BYTES);
    }
    // The checksum of the content comes after the end of the tar file and its padding.
    allowance.set(u64::MAX);
    io::copy(&mut archive.into_inner().take(MAX_PADDING_BYTES), &mut io::sink())?;
    Ok(())
}

/// The `tar` crate would give the map of such a file's holes as the start of its content.
fn is_pax_sparse(entry: &mut tar::Entry<'_, impl Read>) -> io::Result<bool> {
    if !entry.header().entry_type().is_file() {
        return Ok(false);
    }
    let mut attributes = entry.pax_extensions()?.into_iter().flatten().flatten();
    Ok(attributes.any(|attribute| attribute.key_bytes().starts_with(b"GNU.sparse.")))
}

pub(super) fn write(source: &Path, root: &OsStr, level: Compression, archive: File) -> Result<(), FileError> {
    let mut builder = tar::Builder::new(GzEncoder::new(BufWriter::new(archive), level));
    walk(source, root, &mut |entry| {
        let path = entry.path;
        append(&mut builder, entry).map_err(FileError::at(path))
    })?;
    Ok(builder.into_inner()?.finish()?.flush()?)
}

fn append(builder: &mut tar::Builder<impl Write>, entry: Entry<'_>) -> io::Result<()> {
    let header = |entry_type, size| {
        let mut header = Header::new_gnu();
        header.set_entry_type(entry_type);
        header.set_size(size);
        header.set_mode(entry.mode);
        header.set_mtime(entry.modified.unwrap_or_default());
        header.set_uid(0);
        header.set_gid(0);
        header
    };
    match entry.kind {
        Kind::Folder => builder.append_data(&mut header(EntryType::Directory, 0), entry.path, io::empty()),
        Kind::File { size, content } => {
            let content = Exactly { reader: content, left: size };
            builder.append_data(&mut header(EntryType::Regular, size), entry.path, content)
        }
        Kind::Symlink(target) => builder.append_link(&mut header(EntryType::Symlink, 0), entry.path, target),
        Kind::HardLink(original) => builder.append_link(&mut header(EntryType::Link, 0), entry.path, original),
        Kind::Special => Ok(()),
    }
}

/// Fails once it has read its allowance. The `tar` crate holds long names in memory, whatever their size.
struct Metered<'a, R> {
    reader: R,
    allowance: &'a Cell<u64>,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(buffer)?;
        let left = self.allowance.get().checked_sub(count as u64).ok_or_else(|| {
            io::Error::other(format!("a tar header is larger than the limit of {MAX_HEADER_BYTES} bytes"))
        })?;
        self.allowance.set(left);
        Ok(count)
    }
}

/// Fails if the content ends before the size in its header, which the `tar` crate lets pass.
struct Exactly<'a> {
    reader: &'a mut dyn Read,
    left: u64,
}

impl Read for Exactly<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(buffer)?;
        if count == 0 && self.left > 0 && !buffer.is_empty() {
            return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the file is shorter than its recorded size"));
        }
        self.left = self.left.saturating_sub(count as u64);
        Ok(count)
    }
}
