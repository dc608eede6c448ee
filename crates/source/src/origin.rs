//! Where the files of a source come from.

use std::time::Duration;

use tiphys_gitops::render::RevisionQuery;
use tiphys_gitops::repository::{Repositories, Repository};

use crate::error::{Result, SourceErrorKind, fault};
use crate::git::Viewer;
use crate::packages::Chart;
use crate::sources::Services;
use crate::tree::Tree;
use crate::web::Access;

pub(crate) struct Origin {
    pub repository: Repository,
    pub kind: OriginKind,
}

pub(crate) enum OriginKind {
    Git {
        tag_prefix: String,
    },
    /// From a chart repository, or from a registry if the repository says so.
    Chart {
        name: String,
    },
    Artifact,
}

impl Origin {
    pub(crate) fn of(query: &RevisionQuery, repositories: &Repositories) -> Result<Self> {
        let (url, project) = (query.repo_url.trim(), &query.project);
        if url.is_empty() {
            return Err(fault!(Invalid, "the source has no repoURL"));
        }
        // As in Argo CD, such a URL names the artifact itself, even beside a `chart`.
        Ok(if let Some(location) = url.strip_prefix("oci://") {
            Self { repository: repositories.find_in_registry(location, project), kind: OriginKind::Artifact }
        } else if query.chart.is_empty() {
            let kind = OriginKind::Git { tag_prefix: query.tag_prefix.clone() };
            Self { repository: repositories.find(url, project), kind }
        } else {
            let kind = OriginKind::Chart { name: query.chart.clone() };
            Self { repository: chart_repository(url, project, repositories), kind }
        })
    }

    pub(crate) async fn resolve(
        &self,
        services: &Services,
        repositories: &Repositories,
        wanted: &str,
        max_age: Duration,
    ) -> Result<String> {
        let access = Access { repository: &self.repository, repositories };
        match self.resolve_once(services, access, wanted, max_age).await {
            // It may be newer than the listing.
            Err(error) if error.kind == SourceErrorKind::UnknownRevision && !max_age.is_zero() => {
                self.resolve_once(services, access, wanted, Duration::ZERO).await
            }
            answer => answer,
        }
    }

    async fn resolve_once(
        &self,
        services: &Services,
        access: Access<'_>,
        wanted: &str,
        max_age: Duration,
    ) -> Result<String> {
        match &self.kind {
            OriginKind::Git { tag_prefix } => services.git.resolve(access, wanted, tag_prefix, max_age).await,
            OriginKind::Chart { name } => services.packages.chart_version(access, name, wanted, max_age).await,
            OriginKind::Artifact => {
                services.packages.digest(access, if wanted.is_empty() { "latest" } else { wanted }, max_age).await
            }
        }
    }

    /// The files at a resolved revision, and that revision as it is reported.
    pub(crate) async fn open(
        &self,
        services: &Services,
        viewer: &Viewer,
        revision: &str,
        download: Download,
    ) -> Result<(String, Tree)> {
        let access = viewer.access(&self.repository);
        let archive = match &self.kind {
            OriginKind::Git { .. } => return services.git.tree(&self.repository, viewer, revision).await,
            OriginKind::Artifact => services.packages.artifact(access, revision).await?,
            OriginKind::Chart { name } => {
                let chart = Chart { name, version: revision, pass_credentials: download.pass_credentials };
                services.packages.chart(access, chart, download.max_age).await?
            }
        };
        Ok((revision.to_owned(), archive.tree()))
    }
}

/// How charts are downloaded for one source.
#[derive(Clone, Copy)]
pub(crate) struct Download {
    pub pass_credentials: bool,
    /// A version can be published again with other files, so a hard refresh downloads it again.
    pub max_age: Duration,
}

/// A URL without a scheme is that of a registry.
pub(crate) fn chart_repository(url: &str, project: &str, repositories: &Repositories) -> Repository {
    let url = url.strip_prefix("oci://").unwrap_or(url);
    if !url.contains("://") {
        return repositories.find_in_registry(url, project);
    }
    // Helm takes a URL to be the same with and without a slash at its end.
    let bare = url.trim_end_matches('/');
    let spellings = [url, bare, &format!("{bare}/")].map(|url| repositories.find(url, project));
    let found = spellings.iter().find(|repository| !repository.secret_name.is_empty()).unwrap_or(&spellings[0]);
    Repository { enable_oci: false, ..found.clone() }
}
