//! A tar archive as a tree. It is never unpacked by name: its contents go into one file, end to end.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use async_trait::async_trait;
use flate2::read::GzDecoder;
use tar::EntryType;

use super::{Entries, EntryBudget, Id, Kind, MAX_FILE_BYTES, MAX_TREE_BYTES, Node, Store, Tree, TreePath};
use crate::error::{Result, SourceError, fault, too_large};
use crate::machine::{Folder, blocking};

const CONTENTS: &str = "contents";
/// Deep folders cost memory with the square of their depth.
const MAX_DEPTH: usize = 64;

#[derive(Clone, Copy, Hash)]
pub(crate) enum Layout {
    Plain,
    /// Everything is in one folder, which is taken as the root.
    Chart,
}

pub(crate) struct Archive {
    /// Of the archive itself, as it came.
    id: Id,
    layout: Layout,
    home: Folder,
    /// The offset and length of each content.
    places: HashMap<Id, (u64, usize)>,
    folders: HashMap<Id, Arc<Entries>>,
    size: u64,
}

impl Archive {
    /// `packed` is a tar archive, compressed by gzip or not.
    pub(crate) async fn read(packed: Vec<u8>, layout: Layout, home: Folder) -> Result<Self> {
        blocking(move || {
            let mut contents = File::create_new(home.path().join(CONTENTS))?;
            let (places, folders) = Default::default();
            let mut archive = Self { id: Id::of(&packed[..]), layout, home, places, folders, size: 0 };
            archive.keep(&packed, &mut contents)?;
            if packed.starts_with(&[0x1f, 0x8b]) {
                archive.index(GzDecoder::new(&packed[..]), &mut contents)?;
            } else {
                archive.index(&packed[..], &mut contents)?;
            }
            Ok(archive)
        })
        .await
    }

    pub(crate) fn size_on_disk(&self) -> u64 {
        self.size
    }

    pub(crate) fn tree(self: &Arc<Self>) -> Tree {
        Tree::new(Node::new(Kind::Folder, self.folder_id(&TreePath::root()), self.clone()))
    }

    /// The archive as one file.
    pub(crate) fn packed(self: &Arc<Self>) -> Node {
        Node::new(Kind::File, self.id, self.clone())
    }

    fn index(&mut self, tar: impl Read, contents: &mut File) -> Result<()> {
        let (mut tar, mut budget) = (tar::Archive::new(tar.take(MAX_TREE_BYTES)), EntryBudget::default());
        for entry in tar.entries().map_err(damaged)? {
            let mut entry = entry.map_err(damaged)?;
            budget.spend(1)?;
            let path = self.path_of(&String::from_utf8_lossy(&entry.path_bytes()))?;
            let (kind, content) = match entry.header().entry_type() {
                EntryType::XGlobalHeader => continue,
                EntryType::Directory => {
                    self.link_up(&path, (Kind::Folder, self.folder_id(&path)));
                    continue;
                }
                EntryType::Symlink => (Kind::Link, entry.link_name_bytes().unwrap_or_default().into_owned()),
                EntryType::Regular if entry.size() > MAX_FILE_BYTES => return Err(too_large(path, MAX_FILE_BYTES)),
                EntryType::Regular => {
                    let mut content = Vec::new();
                    entry.read_to_end(&mut content).map_err(damaged)?;
                    let is_executable = entry.header().mode().is_ok_and(|mode| mode & 0o100 != 0);
                    (if is_executable { Kind::Executable } else { Kind::File }, content)
                }
                _ => return Err(fault!(Unsupported, "{path} in the archive is no file, folder or symbolic link")),
            };
            let id = self.keep(&content, contents)?;
            self.link_up(&path, (kind, id));
        }
        match tar.into_inner().limit() {
            0 => Err(too_large("the unpacked archive", MAX_TREE_BYTES)),
            _ => Ok(()),
        }
    }

    fn path_of(&self, name: &str) -> Result<TreePath> {
        let path = TreePath::root().join(name).map_err(|error| error.within("the archive is unsafe"))?;
        if path.names().count() > MAX_DEPTH {
            return Err(fault!(Limit, "the archive's folders are nested deeper than the limit of {MAX_DEPTH}"));
        }
        match self.layout {
            Layout::Plain => Ok(path),
            Layout::Chart => TreePath::root().join(path.as_str().split_once('/').map_or("", |(_, rest)| rest)),
        }
    }

    fn keep(&mut self, content: &[u8], contents: &mut File) -> Result<Id> {
        let id = Id::of(content);
        contents.write_all(content)?;
        self.places.insert(id, (self.size, content.len()));
        self.size += content.len() as u64;
        Ok(id)
    }

    /// Enters something in its folder, and each folder in the one above.
    fn link_up(&mut self, path: &TreePath, mut entry: (Kind, Id)) {
        let mut path = path.clone();
        while let Some(name) = path.names().last().filter(|name| TreePath::is_name(name)).map(Box::from) {
            path = path.parent();
            let folder = self.folder_id(&path);
            if Arc::make_mut(self.folders.entry(folder).or_default()).insert(name, entry) == Some(entry) {
                break;
            }
            entry = (Kind::Folder, folder);
        }
    }

    fn folder_id(&self, path: &TreePath) -> Id {
        Id::of(&("archive", self.id, self.layout, path))
    }
}

fn damaged(error: std::io::Error) -> SourceError {
    fault!(Invalid, "the archive cannot be read: {}", crate::machine::one_line(&error.to_string()))
}

#[async_trait]
impl Store for Archive {
    async fn list(&self, folder: Id) -> Result<Arc<Entries>> {
        Ok(self.folders.get(&folder).cloned().unwrap_or_default())
    }

    async fn read(&self, file: Id) -> Result<Vec<u8>> {
        let &(offset, length) = self.places.get(&file).ok_or_else(|| fault!(Internal, "the archive lacks {file}"))?;
        let contents = self.home.path().join(CONTENTS);
        blocking(move || {
            let mut content = vec![0; length];
            File::open(contents)?.read_exact_at(&mut content, offset)?;
            Ok(content)
        })
        .await
    }
}
