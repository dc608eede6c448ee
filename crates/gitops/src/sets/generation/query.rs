//! What generators ask of the world, and what it answers.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::{Branch, ForgeQuery, HostedRepository, PullRequest};
use crate::render::{RevisionQuery, SourceError};
use crate::repository::Sensitive;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Query {
    Objects(ObjectQuery),
    Remote(RemoteQuery),
}

/// A list in the controller's own cluster. Its answer is [`Answer::objects`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ObjectQuery {
    pub api_version: String,
    pub plural: String,
    pub namespace: String,
    /// Empty for any.
    pub name: String,
    pub label_selector: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RemoteQuery {
    /// A git generator asks this first, so that all which read one revision see the same commit.
    Revision(RevisionQuery),
    /// Every directory but the hidden ones and what is in them.
    Directories(Commit),
    Files(FilesQuery),
    Plugin(PluginQuery),
    Forge(Box<ForgeQuery>),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Commit {
    pub repo_url: String,
    /// Chooses the credentials.
    pub project: String,
    pub id: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FilesQuery {
    pub commit: Commit,
    pub included: Vec<String>,
    pub excluded: Vec<String>,
    /// Whether the patterns are globs, as opposed to git's pathspecs, whose `*` matches a slash too.
    pub are_globs: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PluginQuery {
    pub base_url: Sensitive,
    pub token: Sensitive,
    pub timeout: Duration,
    /// JSON.
    pub body: String,
}

#[derive(Clone, PartialEq)]
pub enum Answer {
    /// Kubernetes objects, or the parameters that a plugin gave.
    Objects(Vec<Value>),
    Revision(String),
    /// Directories, or the labels of a repository.
    Names(Vec<String>),
    /// By path.
    Files(BTreeMap<String, Vec<u8>>),
    Repositories(Vec<HostedRepository>),
    Branches(Vec<Branch>),
    Exists(bool),
    /// `None` if there is no such repository.
    PullRequests(Option<Vec<PullRequest>>),
}

/// What one generation has been told so far.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Answers(BTreeMap<Query, Result<Answer, SourceError>>);

impl ObjectQuery {
    /// What to `GET` from the API server.
    pub fn path(&self) -> String {
        let encoded = |text| utf8_percent_encode(text, RESERVED).to_string();
        let api = match self.api_version.split_once('/') {
            Some((group, version)) => format!("apis/{}/{}", encoded(group), encoded(version)),
            None => format!("api/{}", encoded(&self.api_version)),
        };
        let name = self.name.replace('\\', "\\\\").replace(',', "\\,").replace('=', "\\=");
        let selector = match name.as_str() {
            "" => format!("labelSelector={}", encoded(&self.label_selector)),
            name => format!("fieldSelector=metadata.name%3D{}", encoded(name)),
        };
        format!("/{api}/namespaces/{}/{}?{selector}", encoded(&self.namespace), encoded(&self.plural))
    }
}

impl Answer {
    pub fn objects(items: Vec<Value>) -> Self {
        Self::Objects(items)
    }
}

/// An answer may be a Secret.
impl fmt::Debug for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Answer").finish_non_exhaustive()
    }
}

impl Answers {
    pub fn insert(&mut self, query: Query, answer: Result<Answer, SourceError>) {
        self.0.insert(query, answer);
    }

    pub fn queries(&self) -> impl ExactSizeIterator<Item = &Query> {
        self.0.keys()
    }

    pub(super) fn get(&self, query: &Query) -> Option<&Result<Answer, SourceError>> {
        self.0.get(query)
    }
}

impl From<ObjectQuery> for Query {
    fn from(query: ObjectQuery) -> Self {
        Self::Objects(query)
    }
}

impl From<RemoteQuery> for Query {
    fn from(query: RemoteQuery) -> Self {
        Self::Remote(query)
    }
}
