//! Empty working directories for steps that declare no files.
//!
//! Making and removing a folder would be a good part of a short step's cost, so one that stayed empty is used again.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use crate::{files, lock};

pub(super) struct BlankFolders {
    parent: PathBuf,
    free: Mutex<Vec<PathBuf>>,
    made: AtomicUsize,
}

pub(super) struct BlankFolder {
    path: PathBuf,
    pool: Arc<BlankFolders>,
}

impl BlankFolders {
    pub(super) fn new(parent: PathBuf) -> Arc<Self> {
        Arc::new(Self { parent, free: Mutex::default(), made: AtomicUsize::new(0) })
    }

    pub(super) fn take(self: &Arc<Self>) -> io::Result<BlankFolder> {
        let free = lock(&self.free).pop();
        let path = match free {
            Some(path) => path,
            None => {
                let path = self.parent.join(self.made.fetch_add(1, Ordering::Relaxed).to_string());
                files::create_dir(&path)?;
                path
            }
        };
        Ok(BlankFolder { path, pool: Arc::clone(self) })
    }
}

impl BlankFolder {
    pub(super) fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for BlankFolder {
    fn drop(&mut self) {
        let path = std::mem::take(&mut self.path);
        let is_usable = rustix::fs::access(&path, rustix::fs::Access::WRITE_OK).is_ok();
        if is_usable && fs::read_dir(&path).is_ok_and(|mut entries| entries.next().is_none()) {
            lock(&self.pool.free).push(path);
        } else if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            // What cannot be removed now is tried again, and reported, when the machine shuts down.
            runtime.spawn_blocking(move || files::remove_tree(&path));
        }
    }
}
