//! Moves finished files to where they belong.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::{FileError, is_absence};

/// A private folder for work in progress, removed when dropped.
#[derive(Debug)]
pub(crate) struct Scratch(tempfile::TempDir);

impl Scratch {
    pub(crate) const PREFIX: &str = ".tiphys-scratch-";

    pub(crate) fn inside(folder: &Path) -> Result<Self, FileError> {
        fs::create_dir_all(folder)
            .and_then(|()| tempfile::Builder::new().prefix(Self::PREFIX).tempdir_in(folder))
            .map(Self)
            .map_err(FileError::at(folder))
    }

    /// One on the file system of `target`, from which a rename can reach it.
    pub(crate) fn near(target: &Path) -> Result<Self, FileError> {
        match target.parent() {
            // A folder that is already there may be the root of a volume.
            Some(parent) if !is_folder(target) => Self::inside(Path::new(".").join(parent).as_path()),
            _ => Self::inside(target),
        }
    }

    pub(crate) fn path(&self) -> &Path {
        self.0.path()
    }
}

/// Moves `source` to `target`. Two folders are merged; a file or link in the way is replaced, never written through.
pub(super) fn merge(source: &Path, target: &Path) -> Result<(), FileError> {
    if is_folder(source) {
        if is_folder(target) {
            return fs::read_dir(source)?.try_for_each(|child| {
                let child = child?;
                merge(&child.path(), &target.join(child.file_name()))
            });
        }
        match fs::remove_file(target) {
            Err(error) if !is_absence(&error) => return Err(FileError::at(target)(error)),
            _ => {}
        }
    }
    fs::rename(source, target).map_err(FileError::at(target))
}

/// Sets the permissions of `path` and, if asked, of all below it. Links have none of their own and are passed over.
pub(crate) fn set_mode(path: &Path, mode: u32, recurse: bool) -> io::Result<()> {
    let file_type = path.symlink_metadata()?.file_type();
    if file_type.is_symlink() {
        return Ok(());
    }
    // Children first, since the new mode may lock us out of the folder.
    if recurse && file_type.is_dir() {
        fs::read_dir(path)?.try_for_each(|child| set_mode(&child?.path(), mode, true))?;
    }
    fs::set_permissions(path, Permissions::from_mode(mode & 0o777))
}

fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir())
}
