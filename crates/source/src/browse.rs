//! What a repository holds, for whoever fills in an app's source.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tiphys_api::cd::ApplicationSourceType;
use tiphys_gitops::render::{RenderRequest, SourceError};
use tiphys_gitops::repository::Repositories;

use crate::Sources;
use crate::origin::chart_repository;
use crate::render::{self, Details};
use crate::web::Access;

/// A form asks again at every key that is pressed.
const MAX_AGE: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Revisions {
    pub branches: Vec<String>,
    pub tags: Vec<String>,
}

/// Each of these reaches `url` as the apps of `project` do.
impl Sources {
    pub async fn revisions(
        &self,
        url: &str,
        project: &str,
        repositories: &Repositories,
    ) -> Result<Revisions, SourceError> {
        let access = Access { repository: &repositories.find(url, project), repositories };
        self.services().git.revisions(access, MAX_AGE).await
    }

    pub async fn artifact_tags(
        &self,
        url: &str,
        project: &str,
        repositories: &Repositories,
    ) -> Result<Revisions, SourceError> {
        let repository = &repositories.find_in_registry(url.trim_start_matches("oci://"), project);
        let tags = self.services().packages.tags(Access { repository, repositories }, "", MAX_AGE).await?;
        Ok(Revisions { branches: Vec::new(), tags: Arc::unwrap_or_clone(tags) })
    }

    /// The versions of each chart. A registry has no index, and so gives none.
    pub async fn charts(
        &self,
        url: &str,
        project: &str,
        repositories: &Repositories,
    ) -> Result<BTreeMap<String, Vec<String>>, SourceError> {
        let repository = &chart_repository(url, project, repositories);
        if repository.enable_oci {
            return Ok(BTreeMap::new());
        }
        self.services().packages.charts(Access { repository, repositories }, MAX_AGE).await
    }

    /// The folders with a chart or a kustomization, in the repository of the request's first source.
    pub async fn app_folders(
        &self,
        request: &RenderRequest,
    ) -> Result<BTreeMap<String, ApplicationSourceType>, SourceError> {
        Box::pin(render::app_folders(self.services(), request)).await
    }

    /// What can be set for the request's first source.
    pub async fn details(&self, request: &RenderRequest) -> Result<Details, SourceError> {
        Box::pin(render::details(self.services(), request)).await
    }

    /// The names of the config management plugins that listen beside this process.
    pub fn plugins(&self) -> Vec<String> {
        render::plugin_names(self.services())
    }
}
