//! Who runs a workflow. The kernel drops a file lock when its process ends, however it ends, which no pid can tell.

use std::fs::{File, OpenOptions, TryLockError};
use std::io::ErrorKind;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::{Error, files};

const LOCK_FILE: &str = "lock";

/// A process that asks whether a run is alive holds a shared lock for an instant, so one refusal proves nothing.
const LOCK_ATTEMPTS: u32 = 10;
const LOCK_PAUSE: Duration = Duration::from_millis(20);

/// The sole right to write a run and its folder. The run counts as alive until this is dropped.
#[derive(Debug)]
pub struct Lease {
    folder: PathBuf,
    _lock: File,
}

impl Lease {
    /// `None` if another process holds the lease.
    pub(crate) fn take(folder: PathBuf) -> Result<Option<Self>, Error> {
        files::create_private_folder(&folder)?;
        let path = folder.join(LOCK_FILE);
        let lock = OpenOptions::new().append(true).create(true).mode(files::PRIVATE_FILE).open(&path);
        let lock = lock.map_err(Error::file(&path))?;
        for _ in 0..LOCK_ATTEMPTS {
            match lock.try_lock() {
                Ok(()) => return Ok(Some(Self { folder, _lock: lock })),
                Err(TryLockError::WouldBlock) => std::thread::sleep(LOCK_PAUSE),
                Err(TryLockError::Error(source)) => return Err(Error::File { path, source }),
            }
        }
        Ok(None)
    }

    pub(crate) fn is_held(folder: &Path) -> Result<bool, Error> {
        let path = folder.join(LOCK_FILE);
        let lock = match File::open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
            opened => opened.map_err(Error::file(&path))?,
        };
        match lock.try_lock_shared() {
            Ok(()) => Ok(false),
            Err(TryLockError::WouldBlock) => Ok(true),
            Err(TryLockError::Error(source)) => Err(Error::File { path, source }),
        }
    }

    /// Where the run keeps its logs, artifacts and volumes.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Removes the run's folder and ends the lease.
    pub fn remove_folder(self) -> Result<(), Error> {
        files::remove_folder(&self.folder)
    }
}
