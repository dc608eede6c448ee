//! Paths that cannot leave a tree.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::error::{Result, fault};

const MAX_NAMES: usize = 1024;

/// Names joined by `/`, none of which is empty, `.` or `..`. The root is the empty path.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct TreePath(String);

impl TreePath {
    pub(crate) fn root() -> Self {
        Self::default()
    }

    /// Whether a [`super::Store`] may list an entry by this name.
    pub(crate) fn is_name(name: &str) -> bool {
        !matches!(name, "" | "." | "..") && !name.contains(['/', '\0']) && !name.eq_ignore_ascii_case(".git")
    }

    /// `name` is that of an entry.
    pub(crate) fn child(&self, name: &str) -> Self {
        Self(if self.0.is_empty() { name.to_owned() } else { format!("{}/{name}", self.0) })
    }

    /// Takes `..` as text, without regard to links, as Helm, Kustomize and Argo CD do.
    pub(crate) fn join(&self, relative: &str) -> Result<Self> {
        if relative.matches('/').count() > MAX_NAMES {
            return Err(fault!(Limit, "a path has more parts than the limit of {MAX_NAMES}"));
        }
        let outside = || fault!(Invalid, "{relative:?} is outside the repository root");
        if relative.starts_with('/') {
            return Err(outside());
        }
        let mut names: Vec<_> = self.names().collect();
        for name in relative.split('/') {
            match name {
                "" | "." => {}
                ".." => drop(names.pop().ok_or_else(outside)?),
                _ => names.push(name),
            }
        }
        Ok(Self(names.join("/")))
    }

    /// Like [`TreePath::join`], but a path that begins with `/` begins at the root of the tree.
    pub(crate) fn join_or_from_root(&self, path: &str) -> Result<Self> {
        if path.starts_with('/') { Self::root().join(path.trim_start_matches('/')) } else { self.join(path) }
    }

    /// The root is its own parent.
    pub(crate) fn parent(&self) -> Self {
        Self(self.0.rsplit_once('/').map_or("", |(parent, _)| parent).to_owned())
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.split('/').filter(|name| !name.is_empty())
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    /// Where it is in a copy of the tree at `root`.
    pub(crate) fn below(&self, root: &Path) -> PathBuf {
        self.names().fold(root.to_owned(), |path, name| path.join(name))
    }
}

impl fmt::Display for TreePath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(if self.0.is_empty() { "." } else { &self.0 })
    }
}
