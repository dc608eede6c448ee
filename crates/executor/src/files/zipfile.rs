//! Zip files.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use super::{Entry, FileError, Kind, MAX_PATH_BYTES, Visit, walk};

/// From this size a file gets 64-bit fields. It leaves room for compression to make the file larger.
const LARGE_FILE_BYTES: u64 = 1 << 31;

pub(super) fn read(file: File, visit: Visit<'_>) -> Result<(), FileError> {
    let mut archive = ZipArchive::new(BufReader::new(file))?;
    for index in 0..archive.len() {
        let mut member = archive.by_index(index)?;
        let path = PathBuf::from(&*member.name()?);
        let mode = member.unix_mode().filter(|mode| mode & 0o777 != 0).unwrap_or(0o644);
        let mut target = String::new();
        let kind = if member.is_dir() {
            Kind::Folder
        } else if member.is_symlink() {
            member.by_ref().take(MAX_PATH_BYTES as u64 + 1).read_to_string(&mut target)?;
            Kind::Symlink(Path::new(&target))
        } else {
            Kind::File { size: member.size(), content: &mut member }
        };
        visit(Entry { path: &path, mode, modified: None, kind })?;
    }
    Ok(())
}

pub(super) fn write(source: &Path, root: &OsStr, archive: File) -> Result<(), FileError> {
    let mut writer = ZipWriter::new(BufWriter::new(archive));
    walk(source, root, &mut |entry| {
        let options = SimpleFileOptions::default().unix_permissions(entry.mode);
        let text =
            |path: &Path| path.to_str().map(str::to_owned).ok_or_else(|| FileError::NotUnicode(entry.path.into()));
        let name = text(entry.path)?;
        match entry.kind {
            Kind::Folder => writer.add_directory(name, options)?,
            Kind::File { size, content } => {
                writer.start_file(name, options.large_file(size >= LARGE_FILE_BYTES))?;
                io::copy(content, &mut writer).map_err(FileError::at(entry.path))?;
            }
            Kind::Symlink(target) => writer.add_symlink(name, text(target)?, options)?,
            Kind::HardLink(_) | Kind::Special => {}
        }
        Ok(())
    })?;
    Ok(writer.finish()?.flush()?)
}
