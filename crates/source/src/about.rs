//! What a repository says about one revision.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;
use tiphys_api::cd::{AppProject, ApplicationSource};
use tiphys_api::manifest;
use tiphys_gitops::render::RevisionQuery;
use tiphys_gitops::repository::Repositories;

use crate::Sources;
use crate::error::{Result, fault};
use crate::git::Viewer;
use crate::origin::{Download, Origin, OriginKind};
use crate::tree::TreePath;

const MAX_LISTING_AGE: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CommitInfo {
    pub author: String,
    pub date: Option<Timestamp>,
    pub message: String,
    pub tags: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum About {
    Commit(CommitInfo),
    /// Its `Chart.yaml`.
    Chart(Value),
    /// The annotations of its OCI manifest.
    Artifact(Value),
}

impl Sources {
    /// Of the source's `targetRevision`. Whether the project permits the source is for the caller to check.
    pub async fn about(
        &self,
        source: &ApplicationSource,
        project: &Arc<AppProject>,
        repositories: &Arc<Repositories>,
    ) -> Result<About> {
        let viewer = Viewer { project: Arc::clone(project), repositories: Arc::clone(repositories) };
        let (services, origin) =
            (self.services(), Origin::of(&RevisionQuery::new(source, project.name()), repositories)?);
        let revision =
            Box::pin(origin.resolve(services, repositories, &source.target_revision, MAX_LISTING_AGE)).await?;
        let access = viewer.access(&origin.repository);
        match origin.kind {
            OriginKind::Git { .. } => Box::pin(services.git.describe(access, &revision)).await.map(About::Commit),
            OriginKind::Artifact => {
                Box::pin(services.packages.annotations(access, &revision)).await.map(About::Artifact)
            }
            OriginKind::Chart { .. } => {
                let pass_credentials = source.helm.as_ref().is_some_and(|helm| helm.pass_credentials);
                let download = Download { pass_credentials, max_age: Duration::MAX };
                let (_, tree) = Box::pin(origin.open(services, &viewer, &revision, download)).await?;
                let file = tree.file(&TreePath::root().child("Chart.yaml")).await?;
                let text = file.ok_or_else(|| fault!(Invalid, "the chart has no Chart.yaml"))?.read().await?;
                let chart = manifest::parse_value(&String::from_utf8_lossy(&text));
                chart.map(About::Chart).map_err(|error| fault!(Invalid, "Chart.yaml: {error}"))
            }
        }
    }
}
