//! Temporary folders, which not even a crash leaves behind for long.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use tempfile::TempDir;

const PREFIX: &str = "tiphys-sources-";
const LOCK: &str = "lock";

pub(super) struct Scratch {
    root: TempDir,
    next: AtomicU64,
    /// Held for as long as this process lives.
    _lock: File,
}

impl Scratch {
    pub(super) fn new() -> io::Result<Self> {
        // Programs print real paths, and those must be recognised to be taken out of errors.
        let parent = std::env::temp_dir().canonicalize()?;
        remove_abandoned(&parent)?;
        let private = fs::Permissions::from_mode(0o700);
        let root = tempfile::Builder::new().prefix(PREFIX).permissions(private).tempdir_in(parent)?;
        let mut lock = File::create_new(root.path().join(LOCK))?;
        lock.lock()?;
        // Only now may others judge by the lock.
        write!(lock, "{}", std::process::id())?;
        Ok(Self { root, next: AtomicU64::new(0), _lock: lock })
    }

    pub(super) fn folder(&self) -> io::Result<Folder> {
        let path = self.root.path().join(self.next.fetch_add(1, Ordering::Relaxed).to_string());
        fs::create_dir(&path)?;
        Ok(Folder(path))
    }
}

/// A pod's `/tmp` outlives a container that was killed.
fn remove_abandoned(parent: &Path) -> io::Result<()> {
    let is_abandoned = |folder: &Path| {
        let lock = folder.join(LOCK);
        lock.symlink_metadata().is_ok_and(|lock| lock.is_file() && lock.len() > 0)
            && File::open(lock).is_ok_and(|lock| lock.try_lock().is_ok())
    };
    for entry in fs::read_dir(parent)?.flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes()) && is_abandoned(&entry.path()) {
            let _may_be_anothers = fs::remove_dir_all(entry.path());
        }
    }
    Ok(())
}

/// Removed when dropped.
pub(crate) struct Folder(PathBuf);

impl Folder {
    pub(crate) fn path(&self) -> &Path {
        &self.0
    }

    /// Writes a small new file that only this user can read, and returns its path.
    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) -> io::Result<PathBuf> {
        let path = self.0.join(name);
        OpenOptions::new().write(true).create_new(true).mode(0o600).open(&path)?.write_all(content.as_ref())?;
        Ok(path)
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let path = std::mem::take(&mut self.0);
        // What cannot be removed now goes with the root.
        let remove = move || drop(fs::remove_dir_all(path));
        match tokio::runtime::Handle::try_current() {
            Ok(runtime) => drop(runtime.spawn_blocking(remove)),
            Err(_) => remove(),
        }
    }
}
