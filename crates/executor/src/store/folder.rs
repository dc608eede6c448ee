//! The run's artifact folder, used as a bucket: a key is a path below it.

use std::fs;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::StoreError;
use crate::files::{self, Content, FileError, Kind, Scratch, Unpacking};

/// Every method blocks.
#[derive(Clone)]
pub(crate) struct Folder {
    root: Arc<Path>,
}

impl Folder {
    pub(crate) fn new(root: Arc<Path>) -> Self {
        Self { root }
    }

    /// A place from which an artifact reaches its key by a rename, so that no reader sees half of it.
    pub(crate) fn scratch(&self) -> Result<Scratch, FileError> {
        Scratch::inside(&self.root)
    }

    pub(super) fn find(&self, key: &str) -> Result<PathBuf, StoreError> {
        let path = self.path(key)?;
        if path.try_exists()? { Ok(path) } else { Err(StoreError::NoSuchKey(key.to_owned())) }
    }

    pub(super) fn put(&self, key: &str, content: Content, scratch: &Scratch) -> Result<(), StoreError> {
        let path = self.path(key)?;
        if let Some(parent) = path.parent() {
            fs::create_dir_all(parent)?;
        }
        Ok(files::unpack(content, Unpacking::None, scratch, &path)?)
    }

    /// An empty key lists the whole folder.
    pub(super) fn list(&self, key: &str) -> Result<Vec<String>, StoreError> {
        let prefix = key.trim_matches('/');
        let start = if prefix.is_empty() { self.root.to_path_buf() } else { self.find(key)? };
        let mut keys = Vec::new();
        if start.try_exists()? {
            files::walk(&start, prefix.as_ref(), &mut |entry| {
                let key = entry.path.to_string_lossy();
                if matches!(entry.kind, Kind::File { .. }) && !key.starts_with(Scratch::PREFIX) {
                    keys.push(key.into_owned());
                }
                Ok(())
            })?;
        }
        keys.sort_unstable();
        if keys.is_empty() { Err(StoreError::NoSuchKey(key.to_owned())) } else { Ok(keys) }
    }

    /// The path of a key, which passes through no link: an unpacked folder that a step stored may hold some.
    fn path(&self, key: &str) -> Result<PathBuf, StoreError> {
        let illegal = || StoreError::IllegalKey(key.to_owned());
        let mut names = Vec::new();
        for component in Path::new(key).components() {
            match component {
                Component::Normal(name) => names.push(name),
                Component::RootDir | Component::CurDir => {}
                Component::ParentDir | Component::Prefix(_) => return Err(illegal()),
            }
        }
        if names.first().is_none_or(|first| first.to_string_lossy().starts_with(Scratch::PREFIX)) {
            return Err(illegal());
        }
        let mut path = self.root.to_path_buf();
        for (position, name) in names.iter().enumerate() {
            path.push(name);
            match path.symlink_metadata() {
                Ok(found) if found.is_symlink() => return Err(illegal()),
                Ok(found) if found.is_file() && position + 1 < names.len() => {
                    return Err(StoreError::KeyBelowFile { key: key.to_owned(), file: name.display().to_string() });
                }
                Err(error) if !files::is_absence(&error) => return Err(error.into()),
                _ => {}
            }
        }
        Ok(path)
    }
}
