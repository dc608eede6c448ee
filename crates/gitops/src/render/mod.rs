//! What is asked of a source, and what comes back. The `source` crate does the work in between.

mod digest;
mod error;
mod settings;

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tiphys_api::cd::{AppProject, ApplicationSource, ApplicationSourceType};

pub use self::digest::Digest;
pub use self::error::{SourceError, SourceErrorKind};
pub use self::settings::{KustomizeVersion, RenderSettings};
use crate::repository::Repositories;

/// What one poll asks. Apps with equal queries share the answer.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RevisionQuery {
    pub repo_url: String,
    pub chart: String,
    pub target_revision: String,
    pub tag_prefix: String,
    /// Chooses the credentials.
    pub project: String,
}

impl RevisionQuery {
    pub fn new(source: &ApplicationSource, project: &str) -> Self {
        Self {
            repo_url: source.repo_url.clone(),
            chart: source.chart.clone(),
            target_revision: source.target_revision.clone(),
            tag_prefix: source.tag_prefix.clone(),
            project: project.to_owned(),
        }
    }
}

/// Equal requests with resolved revisions give equal renders, until [`Rendered::expires_in`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RenderRequest {
    /// The instance name: `name`, or `namespace_name` outside the control plane's namespace.
    pub app_name: String,
    /// Chooses credentials. Whether it permits `sources` is for the caller to check.
    pub project: Arc<AppProject>,
    /// The destination's.
    pub namespace: String,
    pub sources: Vec<ApplicationSource>,
    /// They come from `spec.sources`, where one without a path or a chart renders nothing.
    pub has_multiple_sources: bool,
    /// One for each source. A branch or a range is resolved anew; an empty or missing one is the source's own.
    pub revisions: Vec<String>,
    /// The destination's, such as `v1.34.1+k3s1`. May be empty.
    pub kube_version: String,
    /// The destination's, both as `apps/v1` and as `apps/v1/Deployment`.
    pub api_versions: Arc<[String]>,
    pub settings: Arc<RenderSettings>,
    pub repositories: Arc<Repositories>,
    /// Bypasses the cache.
    pub hard_refresh: bool,
}

impl RenderRequest {
    pub fn project_name(&self) -> &str {
        self.project.metadata.name.as_deref().unwrap_or_default()
    }
}

/// All the sources of an app, rendered. There is no partial one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rendered {
    pub sources: Vec<RenderedSource>,
    /// Set when it read something remote that no revision pins: after this time the same request may give another.
    pub expires_in: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RenderedSource {
    /// A commit, a chart's version or an OCI digest.
    pub revision: String,
    pub source_type: ApplicationSourceType,
    /// Shared with the cache, which keeps it for as long as anyone else does.
    pub manifests: Arc<Manifests>,
}

impl Rendered {
    /// Objects that need no rendering, as one directory.
    pub fn of(revision: &str, objects: impl IntoIterator<Item = Value>) -> Self {
        let (revision, manifests) = (revision.to_owned(), Arc::new(Manifests::new(objects)));
        let source = RenderedSource { revision, source_type: ApplicationSourceType::Directory, manifests };
        Self { sources: vec![source], expires_in: None }
    }

    pub fn revisions(&self) -> Vec<String> {
        self.sources.iter().map(|source| source.revision.clone()).collect()
    }

    /// As the sources give them, in order: without tracking ids or a default namespace, and with any duplicates.
    pub fn objects(&self) -> impl Iterator<Item = Value> {
        self.sources.iter().flat_map(|source| source.manifests.objects())
    }

    /// Of the objects alone, so a commit that changes none of them leaves it as it is.
    pub fn digest(&self) -> Digest {
        Digest::of(&self.sources.iter().map(|source| source.manifests.digest).collect::<Vec<_>>())
    }
}

/// Objects kept as JSON text, which takes a fraction of the memory of their parsed form.
pub struct Manifests {
    texts: Box<[Box<str>]>,
    digest: Digest,
}

impl Manifests {
    pub fn new(objects: impl IntoIterator<Item = Value>) -> Self {
        let texts: Box<[Box<str>]> = objects.into_iter().map(|object| object.to_string().into()).collect();
        Self { digest: Digest::of(&texts), texts }
    }

    pub fn objects(&self) -> impl Iterator<Item = Value> {
        // Reading fails only past a depth of 128, which no parser here lets through.
        self.texts.iter().map(|text| serde_json::from_str(text).unwrap_or_default())
    }

    pub fn len(&self) -> usize {
        self.texts.len()
    }

    pub fn is_empty(&self) -> bool {
        self.texts.is_empty()
    }

    pub fn size_in_bytes(&self) -> usize {
        self.texts.iter().map(|text| text.len()).sum()
    }

    pub fn digest(&self) -> Digest {
        self.digest
    }
}

impl PartialEq for Manifests {
    fn eq(&self, other: &Self) -> bool {
        self.digest == other.digest
    }
}

/// Leaves the objects out, since some are Secrets.
impl std::fmt::Debug for Manifests {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{} objects, {:?}", self.len(), self.digest)
    }
}
