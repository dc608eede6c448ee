//! One git repository, whose folders hold objects that need no rendering.

use std::collections::BTreeMap;

use serde_json::Value;
use tiphys_gitops::render::{RenderRequest, Rendered, SourceError, SourceErrorKind};
use tiphys_gitops::sets::generation::{Answer, Query, RemoteQuery};

#[derive(Default)]
pub(crate) struct Repository {
    /// Commit `cN` is at index `N`.
    commits: Vec<BTreeMap<String, Vec<Value>>>,
    pub(crate) is_down: bool,
    pub(crate) resolves: usize,
    pub(crate) renders: usize,
    pub(crate) hard_renders: usize,
}

impl Repository {
    /// Replaces the objects of one folder.
    pub(crate) fn commit(&mut self, path: &str, objects: impl Into<Vec<Value>>) -> String {
        let mut tree = self.commits.last().cloned().unwrap_or_default();
        tree.insert(path.to_owned(), objects.into());
        self.commits.push(tree);
        self.head()
    }

    pub(crate) fn remove(&mut self, path: &str) {
        let mut tree = self.folders().clone();
        tree.remove(path);
        self.commits.push(tree);
    }

    /// Those of the latest commit.
    pub(crate) fn folders(&self) -> &BTreeMap<String, Vec<Value>> {
        self.commits.last().unwrap()
    }

    pub(crate) fn head(&self) -> String {
        format!("c{}", self.commits.len() - 1)
    }

    pub(super) fn resolve(&mut self, revision: &str) -> Result<String, SourceError> {
        self.resolves += 1;
        match revision {
            _ if self.is_down => Err(SourceError::new(SourceErrorKind::Unreachable, "the repository is down")),
            "" | "main" => Ok(self.head()),
            commit => Ok(commit.to_owned()),
        }
    }

    /// For the directory generator.
    pub(super) fn answer(&mut self, query: &Query) -> Result<Answer, SourceError> {
        match query {
            Query::Remote(RemoteQuery::Revision(query)) => self.resolve(&query.target_revision).map(Answer::Revision),
            Query::Remote(RemoteQuery::Directories(commit)) => {
                Ok(Answer::Names(self.commits[commit.id[1..].parse::<usize>().unwrap()].keys().cloned().collect()))
            }
            other => panic!("the model cannot answer {other:?}"),
        }
    }

    pub(super) fn render(&mut self, request: &RenderRequest) -> Result<Rendered, SourceError> {
        self.renders += 1;
        self.hard_renders += usize::from(request.hard_refresh);
        let commit = match request.revisions[0].as_str() {
            "" | "main" => self.resolve("main")?,
            commit => commit.to_owned(),
        };
        let objects = self.commits[commit[1..].parse::<usize>().unwrap()].get(&request.sources[0].path);
        let objects = objects.ok_or_else(|| SourceError::new(SourceErrorKind::Invalid, "app path does not exist"))?;
        Ok(Rendered::of(&commit, objects.clone()))
    }
}
