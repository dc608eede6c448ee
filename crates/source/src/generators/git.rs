//! The directories and files of a commit.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use tiphys_gitops::repository::normalize_url;
use tiphys_gitops::sets::generation::{Answer, Commit, FilesQuery};
use tiphys_gitops::{glob, project};

use super::Fetching;
use crate::error::{Result, fault, too_large};
use crate::git::Viewer;
use crate::sources::Services;
use crate::tree::{EntryBudget, Kind, Node, Tree, TreePath};

/// For all the files of one generator together.
const MAX_BYTES: u64 = 64 << 20;

impl<'a> Fetching<'a> {
    pub(super) fn folder_of(self, repo_url: &str) -> Option<&'a Path> {
        self.working_tree.filter(|(url, _)| normalize_url(url) == normalize_url(repo_url)).map(|(_, root)| root)
    }
}

pub(super) async fn directories(services: &Services, commit: &Commit, fetching: Fetching<'_>) -> Result<Answer> {
    let tree = open(services, commit, fetching).await?;
    let is_shown = |name: &str, node: &Node| node.is_folder() && !name.starts_with('.');
    let found = walk(&tree, TreePath::root(), is_shown).await?;
    Ok(Answer::Names(found.into_iter().map(|(path, _)| path.to_string()).collect()))
}

pub(super) async fn files(services: &Services, query: &FilesQuery, fetching: Fetching<'_>) -> Result<Answer> {
    let tree = open(services, &query.commit, fetching).await?;
    let excluded = matching(&tree, &query.excluded, query.are_globs).await?;
    let (mut files, mut bytes) = (BTreeMap::new(), 0);
    for path in matching(&tree, &query.included, query.are_globs).await?.difference(&excluded) {
        let file = tree.file(path).await?.ok_or_else(|| fault!(Invalid, "{path} is a link that leads to no file"))?;
        let content = file.read().await.map_err(|error| error.within(path))?;
        bytes += content.len() as u64;
        if bytes > MAX_BYTES {
            return Err(too_large("the sum of the matching files", MAX_BYTES));
        }
        files.insert(path.to_string(), content);
    }
    Ok(Answer::Files(files))
}

async fn open(services: &Services, commit: &Commit, fetching: Fetching<'_>) -> Result<Tree> {
    if let Some(root) = fetching.folder_of(&commit.repo_url) {
        return Tree::of_folder(root);
    }
    // A project limits where its apps' manifests come from, and not what a generator reads.
    let mut project = project::default_project("");
    project.metadata.name = Some(commit.project.clone());
    let viewer = Viewer { project: Arc::new(project), repositories: Arc::new(fetching.repositories.clone()) };
    let repository = fetching.repositories.find(&commit.repo_url, &commit.project);
    Ok(services.git.tree(&repository, &viewer, &commit.id).await?.1)
}

async fn matching(tree: &Tree, patterns: &[String], are_globs: bool) -> Result<BTreeSet<TreePath>> {
    let mut found = BTreeSet::new();
    for pattern in patterns {
        found.extend(match are_globs {
            true => tree.glob(&TreePath::root().join_or_from_root(pattern)?).await?,
            false => by_pathspec(tree, pattern).await?,
        });
    }
    Ok(found)
}

/// As `git ls-files`: a `*` matches slashes too, a folder stands for all in it, and submodules are not entered.
async fn by_pathspec(tree: &Tree, pathspec: &str) -> Result<Vec<TreePath>> {
    if pathspec.starts_with(':') {
        return Err(fault!(Unsupported, "{pathspec:?}: pathspec magic is not supported; use `exclude: true`"));
    }
    let whole = TreePath::root().join(pathspec)?;
    let literal = whole.parent();
    let literal = literal.names().take_while(|name| !name.contains(['*', '?', '[', '\\']));
    let start = literal.fold(TreePath::root(), |path, name| path.child(name));
    let pattern = whole.as_str().replace('{', "\\{").replace("[^", "[!");
    let is_match = |path: &TreePath| {
        let below = path.as_str().strip_prefix(whole.as_str());
        below.is_some_and(|rest| rest.is_empty() || rest.starts_with('/') || whole == TreePath::root())
            || glob::matches(&pattern, path.as_str())
    };
    let found = walk(tree, start, |_, node| node.kind != Kind::Submodule).await?.into_iter();
    Ok(found.filter(|(path, kind)| *kind != Kind::Folder && is_match(path)).map(|(path, _)| path).collect())
}

/// All below `start` that `is_visited`, by name, each folder before what is in it. Links are not followed.
async fn walk(tree: &Tree, start: TreePath, is_visited: fn(&str, &Node) -> bool) -> Result<Vec<(TreePath, Kind)>> {
    let resolved = tree.resolve(&start).await?;
    let root = resolved.node.filter(|node| resolved.path == start && node.kind == Kind::Folder);
    let mut pending = Vec::from_iter(root.map(|node| (start.clone(), node)));
    let (mut found, mut budget) = (Vec::new(), EntryBudget::default());
    while let Some((path, node)) = pending.pop() {
        let mut children = node.children().await?;
        children.retain(|(name, child)| is_visited(name, child));
        budget.spend(children.len())?;
        pending.extend(children.into_iter().rev().map(|(name, child)| (path.child(&name), child)));
        found.extend((path != start).then_some((path, node.kind)));
    }
    Ok(found)
}
