//! The files of one revision, wherever they are kept: in git objects, in an archive or in a working tree.
//!
//! Symbolic links are followed here and never by the operating system, so nothing outside a tree can be named.

mod archive;
mod checkout;
mod glob;
mod path;
mod working;

use std::collections::BTreeMap;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use async_trait::async_trait;
use tiphys_gitops::render::Digest;

pub(crate) use self::archive::{Archive, Layout};
pub(crate) use self::checkout::{Checkout, Inputs};
pub(crate) use self::glob::is_pattern;
pub(crate) use self::path::TreePath;
use crate::error::{Result, fault};

pub(crate) const MAX_FILE_BYTES: u64 = 128 << 20;
/// The most that one render may read, and that one archive may hold.
pub(crate) const MAX_TREE_BYTES: u64 = 1 << 30;
pub(crate) const MAX_TREE_ENTRIES: usize = 200_000;
/// As in Linux.
const MAX_LINKS: usize = 40;
const MAX_LINK_BYTES: usize = 4096;

/// Names the content of a file or a folder: equal ids mean equal content, in whichever tree.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Id(pub [u8; 20]);

impl Id {
    pub(crate) fn of(value: &(impl Hash + ?Sized)) -> Self {
        let digest = Digest::of(value);
        Self(std::array::from_fn(|index| digest.as_bytes()[index]))
    }

    pub(crate) fn from_hex(text: &str) -> Option<Self> {
        let is_hex = text.len() == 40 && text.bytes().all(|digit| digit.is_ascii_hexdigit());
        let byte = |index: usize| u8::from_str_radix(&text[2 * index..][..2], 16).unwrap_or_default();
        is_hex.then(|| Self(std::array::from_fn(byte)))
    }
}

impl fmt::Display for Id {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(formatter, "{byte:02x}"))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    File,
    Executable,
    Link,
    Folder,
    Submodule,
}

pub(crate) type Entries = BTreeMap<Box<str>, (Kind, Id)>;

#[async_trait]
pub(crate) trait Store: Send + Sync {
    async fn list(&self, folder: Id) -> Result<Arc<Entries>>;

    /// The content of a file, or the target of a link.
    async fn read(&self, file: Id) -> Result<Vec<u8>>;

    /// The root of a submodule. Without one it is an empty folder.
    async fn submodule(&self, _commit: Id) -> Result<Option<Node>> {
        Ok(None)
    }
}

#[derive(Clone)]
pub(crate) struct Node {
    pub kind: Kind,
    pub id: Id,
    store: Arc<dyn Store>,
}

impl Hash for Node {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (self.kind, self.id).hash(hasher);
    }
}

impl Node {
    pub(crate) fn new(kind: Kind, id: Id, store: Arc<dyn Store>) -> Self {
        Self { kind, id, store }
    }

    pub(crate) fn is_file(&self) -> bool {
        matches!(self.kind, Kind::File | Kind::Executable)
    }

    pub(crate) fn is_folder(&self) -> bool {
        matches!(self.kind, Kind::Folder | Kind::Submodule)
    }

    pub(crate) async fn read(&self) -> Result<Vec<u8>> {
        self.store.read(self.id).await
    }

    /// By name. A file has none.
    pub(crate) async fn children(&self) -> Result<Vec<(String, Self)>> {
        let Some((store, entries)) = self.open().await? else { return Ok(Vec::new()) };
        Ok(entries
            .iter()
            .map(|(name, &(kind, id))| (name.to_string(), Self::new(kind, id, Arc::clone(&store))))
            .collect())
    }

    async fn child(&self, name: &str) -> Result<Option<Self>> {
        let opened = self.open().await?;
        Ok(opened.and_then(|(store, entries)| entries.get(name).map(|&(kind, id)| Self::new(kind, id, store))))
    }

    async fn open(&self) -> Result<Option<(Arc<dyn Store>, Arc<Entries>)>> {
        let folder = match self.kind {
            Kind::Folder => Some(self.clone()),
            Kind::Submodule => self.store.submodule(self.id).await?,
            Kind::File | Kind::Executable | Kind::Link => None,
        };
        let Some(Self { store, id, .. }) = folder else { return Ok(None) };
        let entries = store.list(id).await?;
        Ok(Some((store, entries)))
    }
}

#[derive(Clone, Hash)]
pub(crate) struct Tree {
    root: Node,
}

/// Where a path leads.
pub(crate) struct Resolved {
    /// Free of links.
    pub path: TreePath,
    /// What is there, which is never a link.
    pub node: Option<Node>,
    /// The links on the way, each with the place that it leads to.
    links: Vec<(TreePath, TreePath)>,
}

enum Step {
    Enter(String),
    /// The target of the link at this path has been walked.
    EndLink(TreePath),
}

impl Tree {
    pub(crate) fn new(root: Node) -> Self {
        Self { root }
    }

    pub(crate) async fn resolve(&self, path: &TreePath) -> Result<Resolved> {
        let steps = |text: &str| text.rsplit('/').map(|name| Step::Enter(name.to_owned())).collect::<Vec<_>>();
        let outside = || fault!(Invalid, "{path} leads outside the repository through a symbolic link");
        let mut pending = steps(path.as_str());
        let (mut here, mut above) = ((TreePath::root(), Some(self.root.clone())), Vec::new());
        let (mut links, mut followed) = (Vec::new(), 0);
        while let Some(step) = pending.pop() {
            match step {
                Step::EndLink(link) => links.push((link, here.0.clone())),
                Step::Enter(name) if name.is_empty() || name == "." => {}
                Step::Enter(name) if name == ".." => here = above.pop().ok_or_else(outside)?,
                Step::Enter(name) => {
                    let child = match &here.1 {
                        Some(node) => node.child(&name).await?,
                        None => None,
                    };
                    let child_path = here.0.child(&name);
                    let Some(link) = child.as_ref().filter(|child| child.kind == Kind::Link) else {
                        above.push(std::mem::replace(&mut here, (child_path, child)));
                        continue;
                    };
                    followed += 1;
                    let target = link.read().await?;
                    if followed > MAX_LINKS || target.len() > MAX_LINK_BYTES {
                        return Err(fault!(Invalid, "{path} has too many levels of symbolic links"));
                    } else if target.starts_with(b"/") {
                        return Err(outside());
                    }
                    pending.push(Step::EndLink(child_path));
                    pending.extend(steps(&String::from_utf8_lossy(&target)));
                }
            }
        }
        Ok(Resolved { path: here.0, node: here.1, links })
    }

    /// The file at a path, if there is one.
    pub(crate) async fn file(&self, path: &TreePath) -> Result<Option<Node>> {
        Ok(self.resolve(path).await?.node.filter(Node::is_file))
    }
}

/// Counts the entries that a walk visits. Git stores a folder once however often it occurs, so a tiny repository can
/// hold billions.
#[derive(Default)]
pub(crate) struct EntryBudget(usize);

impl EntryBudget {
    pub(crate) fn spend(&mut self, entries: usize) -> Result<()> {
        self.0 += entries;
        if self.0 > MAX_TREE_ENTRIES {
            return Err(fault!(Limit, "there are more files than the limit of {MAX_TREE_ENTRIES}"));
        }
        Ok(())
    }
}
