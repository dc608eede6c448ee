//! The store's folders. Logs and parameters can be confidential, so only their owner may enter.

use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::Error;

pub(crate) const PRIVATE_FILE: u32 = 0o600;
const PRIVATE_FOLDER: u32 = 0o700;

/// `$XDG_DATA_HOME/tiphys`, or else `~/.local/share/tiphys`.
pub fn default_folder() -> Result<PathBuf, Error> {
    let named = std::env::var_os("XDG_DATA_HOME").filter(|value| !value.is_empty());
    let data = match named {
        Some(folder) => std::path::absolute(folder).ok(),
        None => std::env::home_dir().filter(|home| home.is_absolute()).map(|home| home.join(".local/share")),
    };
    Ok(data.ok_or(Error::NoFolder)?.join("tiphys"))
}

pub(crate) fn create_private_folder(path: &Path) -> Result<(), Error> {
    DirBuilder::new().recursive(true).mode(PRIVATE_FOLDER).create(path).map_err(Error::file(path))
}

/// Removes a folder, also where a step has left read-only folders in it.
pub(crate) fn remove_folder(path: &Path) -> Result<(), Error> {
    let removed = match fs::remove_dir_all(path) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            make_writable(path).and_then(|()| fs::remove_dir_all(path))
        }
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        other => other,
    };
    removed.map_err(Error::file(path))
}

fn make_writable(root: &Path) -> io::Result<()> {
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop() {
        fs::set_permissions(&folder, Permissions::from_mode(PRIVATE_FOLDER))?;
        for entry in fs::read_dir(&folder)? {
            let entry = entry?;
            // `file_type` does not follow links, so the walk stays below `root`.
            if entry.file_type()?.is_dir() {
                folders.push(entry.path());
            }
        }
    }
    Ok(())
}
