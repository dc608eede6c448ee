//! Reads a file or folder as entries.

use std::ffi::{CString, OsStr};
use std::fs::File;
use std::io::Read;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Dir, FileType, Mode, openat, readlinkat, statat};

use super::{Entry, FileError, Kind, MAX_DEPTH, READ, Visit};

/// Visits `source` and all below it in name order, with `root` as the first component of every path.
///
/// A link is reported and never followed. Since each entry is opened through its folder's descriptor, that holds even
/// while another step rewrites a shared volume.
pub(crate) fn walk(source: &Path, root: &OsStr, visit: Visit<'_>) -> Result<(), FileError> {
    let path = PathBuf::from(root);
    // A trailing slash would make the kernel follow a link.
    let source: PathBuf = source.components().collect();
    match file_type(CWD, source.as_os_str(), &path)? {
        FileType::RegularFile | FileType::Directory => Walk { path, visit }.open(CWD, source.as_os_str(), 1),
        _ => Err(FileError::Irregular(path)),
    }
}

/// Visits what a store keeps of a folder that is not packed: as in Argo, only its folders and regular files.
pub(crate) fn walk_without_links(source: &Path, root: &OsStr, visit: Visit<'_>) -> Result<(), FileError> {
    walk(source, root, &mut |entry| {
        if matches!(entry.kind, Kind::Folder | Kind::File { .. }) {
            return visit(entry);
        }
        tracing::warn!(path = %entry.path.display(), "left out: `archive: none` keeps only regular files");
        Ok(())
    })
}

struct Walk<'a> {
    path: PathBuf,
    visit: Visit<'a>,
}

impl Walk<'_> {
    fn open(&mut self, parent: BorrowedFd<'_>, name: &OsStr, depth: usize) -> Result<(), FileError> {
        if depth > MAX_DEPTH {
            return Err(FileError::TooDeep);
        }
        let file = File::from(openat(parent, name, READ, Mode::empty()).map_err(FileError::at(&self.path))?);
        let metadata = file.metadata()?;
        let (mode, modified, size) = (metadata.mode() & 0o777, u64::try_from(metadata.mtime()).ok(), metadata.len());
        if metadata.is_file() {
            let kind = Kind::File { size, content: &mut file.take(size) };
            return (self.visit)(Entry { path: &self.path, mode, modified, kind });
        }
        (self.visit)(Entry { path: &self.path, mode, modified, kind: Kind::Folder })?;
        for name in sorted_names(&file).map_err(FileError::at(&self.path))? {
            let name = OsStr::from_bytes(name.as_bytes());
            self.path.push(name);
            self.child(file.as_fd(), name, depth + 1)?;
            self.path.pop();
        }
        Ok(())
    }

    fn child(&mut self, parent: BorrowedFd<'_>, name: &OsStr, depth: usize) -> Result<(), FileError> {
        let target;
        let kind = match file_type(parent, name, &self.path)? {
            FileType::RegularFile | FileType::Directory => return self.open(parent, name, depth),
            FileType::Symlink => {
                target = readlinkat(parent, name, Vec::new()).map_err(FileError::at(&self.path))?;
                Kind::Symlink(Path::new(OsStr::from_bytes(target.as_bytes())))
            }
            _ => Kind::Special,
        };
        (self.visit)(Entry { path: &self.path, mode: 0o777, modified: None, kind })
    }
}

fn file_type(parent: BorrowedFd<'_>, name: &OsStr, shown: &Path) -> Result<FileType, FileError> {
    let stat = statat(parent, name, AtFlags::SYMLINK_NOFOLLOW).map_err(FileError::at(shown))?;
    Ok(FileType::from_raw_mode(stat.st_mode))
}

fn sorted_names(folder: &File) -> rustix::io::Result<Vec<CString>> {
    let mut names = Vec::new();
    for entry in Dir::read_from(folder)? {
        let entry = entry?;
        if entry.file_name() != c"." && entry.file_name() != c".." {
            names.push(entry.file_name().to_owned());
        }
    }
    names.sort_unstable();
    Ok(names)
}
