//! The files that a program is given, and the writing of them to a folder.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, OpenOptions};
use std::io::Write;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

use super::{EntryBudget, Kind, MAX_TREE_BYTES, Node, Resolved, Tree, TreePath};
use crate::error::{Result, SourceErrorKind, too_large};
use crate::machine::blocking;

/// Files are written in batches of about this size, so that a checkout is never whole in memory.
const BATCH_BYTES: usize = 1 << 20;

#[derive(Hash)]
pub(crate) enum Checkout {
    Only(Inputs),
    Whole(Tree),
}

/// A part of a tree. What it lacks counts as much as what it has, since a program will not find that.
#[derive(Default, Hash)]
pub(crate) struct Inputs {
    items: BTreeMap<TreePath, Item>,
}

#[derive(Hash)]
enum Item {
    Folder,
    File(Node),
    /// The place that it leads to in the end, whatever its own text.
    Link(TreePath),
}

/// What to do about a link that leaves the tree or goes round in a circle.
#[derive(Clone, Copy, PartialEq)]
enum BadLinks {
    Refuse,
    LeaveOut,
}

impl Inputs {
    /// Adds a file, or a folder without what is in it, and the links that lead there.
    pub(crate) async fn add(&mut self, tree: &Tree, path: &TreePath) -> Result<Resolved> {
        let mut found = tree.resolve(path).await?;
        self.items.extend(found.links.drain(..).map(|(link, target)| (link, Item::Link(target))));
        if let Some(node) = &found.node {
            self.insert(found.path.clone(), node);
        }
        Ok(found)
    }

    /// Adds a file, or a folder with everything that can be reached through it.
    pub(crate) async fn add_all(&mut self, tree: &Tree, path: &TreePath) -> Result<Resolved> {
        let found = self.add(tree, path).await?;
        if let Some(node) = &found.node {
            self.add_below(tree, (found.path.clone(), node.clone()), BadLinks::Refuse).await?;
        }
        Ok(found)
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = &Node> {
        self.items.values().filter_map(|item| match item {
            Item::File(file) => Some(file),
            Item::Folder | Item::Link(_) => None,
        })
    }

    pub(crate) fn remove(&mut self, path: &TreePath) {
        self.items.remove(path);
    }

    async fn add_below(&mut self, tree: &Tree, start: (TreePath, Node), bad_links: BadLinks) -> Result<()> {
        let (mut pending, mut walked, mut budget) = (vec![start], BTreeSet::new(), EntryBudget::default());
        while let Some((path, node)) = pending.pop() {
            if !node.is_folder() || !walked.insert(path.clone()) {
                continue;
            }
            let children = node.children().await?;
            budget.spend(children.len())?;
            for (name, child) in children {
                let path = path.child(&name);
                if child.kind != Kind::Link {
                    self.insert(path.clone(), &child);
                    pending.push((path, child));
                    continue;
                }
                match self.add(tree, &path).await {
                    Ok(found) => pending.extend(found.node.map(|node| (found.path, node))),
                    Err(error) if bad_links == BadLinks::LeaveOut && error.kind == SourceErrorKind::Invalid => {}
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(())
    }

    fn insert(&mut self, path: TreePath, node: &Node) {
        self.items.insert(path, if node.is_file() { Item::File(node.clone()) } else { Item::Folder });
    }

    async fn write_to(&self, root: &Path) -> Result<()> {
        let (mut batch, mut links) = (vec![Entry::Folder(root.to_owned())], Vec::new());
        let (mut batched, mut total) = (0, 0);
        for (path, item) in &self.items {
            let place = path.below(root);
            match item {
                Item::Folder => batch.push(Entry::Folder(place)),
                Item::Link(target) => {
                    let up = "../".repeat(path.parent().names().count());
                    batch.push(Entry::Folder(path.parent().below(root)));
                    links.push(Entry::Link { place, target: format!("{up}{target}") });
                }
                Item::File(node) => {
                    let content = node.read().await.map_err(|error| error.within(path))?;
                    (batched, total) = (batched + content.len(), total + content.len() as u64);
                    batch.push(Entry::File { place, content, is_executable: node.kind == Kind::Executable });
                }
            }
            if total > MAX_TREE_BYTES {
                return Err(too_large("the checkout", MAX_TREE_BYTES));
            } else if batched > BATCH_BYTES {
                write(std::mem::take(&mut batch)).await?;
                batched = 0;
            }
        }
        // Links come last, so that nothing is written through one where the file system ignores case.
        batch.append(&mut links);
        write(batch).await
    }
}

impl Checkout {
    /// Makes the folder `root`.
    pub(crate) async fn write_to(&self, root: &Path) -> Result<()> {
        match self {
            Self::Only(inputs) => inputs.write_to(root).await,
            Self::Whole(tree) => {
                // A bad link in one corner of a monorepo must not stop the apps that never follow it.
                let mut all = Inputs::default();
                all.add_below(tree, (TreePath::root(), tree.root.clone()), BadLinks::LeaveOut).await?;
                all.write_to(root).await
            }
        }
    }
}

enum Entry {
    Folder(PathBuf),
    File { place: PathBuf, content: Vec<u8>, is_executable: bool },
    Link { place: PathBuf, target: String },
}

async fn write(entries: Vec<Entry>) -> Result<()> {
    let write_one = |entry| match entry {
        Entry::Folder(place) => fs::create_dir_all(place),
        Entry::Link { place, target } => symlink(target, place),
        Entry::File { place, content, is_executable } => {
            place.parent().map_or(Ok(()), fs::create_dir_all)?;
            let mode = if is_executable { 0o755 } else { 0o644 };
            OpenOptions::new().write(true).create_new(true).mode(mode).open(place)?.write_all(&content)
        }
    };
    blocking(move || Ok(entries.into_iter().try_for_each(write_one)?)).await
}
