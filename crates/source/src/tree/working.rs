//! A folder of this machine as a tree.

use std::collections::HashMap;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;

use super::{Entries, Id, Kind, MAX_FILE_BYTES, Node, Store, Tree, TreePath};
use crate::cache::lock;
use crate::error::{Result, fault, too_large};
use crate::machine::blocking;

/// Files may change between two looks, so each look has ids of its own and shares no render with another.
static LOOKS: AtomicU64 = AtomicU64::new(0);

struct WorkingTree {
    look: u64,
    paths: Mutex<HashMap<Id, PathBuf>>,
}

impl Tree {
    pub(crate) fn of_folder(root: &Path) -> Result<Self> {
        if !root.is_dir() {
            return Err(fault!(Invalid, "{} is not a folder", root.display()));
        }
        let store = WorkingTree { look: LOOKS.fetch_add(1, Ordering::Relaxed), paths: Mutex::default() };
        Ok(Self::new(Node::new(Kind::Folder, store.register(root.to_owned()), Arc::new(store))))
    }
}

impl WorkingTree {
    fn register(&self, path: PathBuf) -> Id {
        let id = Id::of(&("working tree", self.look, &path));
        lock(&self.paths).insert(id, path);
        id
    }

    fn path(&self, id: Id) -> PathBuf {
        lock(&self.paths).get(&id).cloned().unwrap_or_default()
    }
}

#[async_trait]
impl Store for WorkingTree {
    async fn list(&self, folder: Id) -> Result<Arc<Entries>> {
        let path = self.path(folder);
        let found = blocking(move || list(&path).map_err(|error| error.within(path.display()))).await?;
        Ok(Arc::new(found.into_iter().map(|(name, kind, path)| (name, (kind, self.register(path)))).collect()))
    }

    async fn read(&self, file: Id) -> Result<Vec<u8>> {
        let path = self.path(file);
        blocking(move || match path.symlink_metadata()? {
            link if link.is_symlink() => Ok(fs::read_link(path)?.into_os_string().into_vec()),
            file if file.len() > MAX_FILE_BYTES => Err(too_large("the file", MAX_FILE_BYTES)),
            _ => Ok(fs::read(path)?),
        })
        .await
    }
}

/// Only what git could hold: no sockets, pipes or devices.
fn list(folder: &Path) -> Result<Vec<(Box<str>, Kind, PathBuf)>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let kind = match entry.metadata()? {
            folder if folder.is_dir() => Kind::Folder,
            link if link.is_symlink() => Kind::Link,
            other if !other.is_file() => continue,
            file if file.permissions().mode() & 0o100 == 0 => Kind::File,
            _ => Kind::Executable,
        };
        let name = entry.file_name().to_string_lossy().into_owned();
        found.extend(TreePath::is_name(&name).then(|| (name.into(), kind, entry.path())));
    }
    Ok(found)
}
