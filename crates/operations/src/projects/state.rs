//! What holds for a project at present.

use jiff::Timestamp;
use serde_json::{Value, json};
use tiphys_api::cd::{AppProjectStatus, SyncWindow};
use tiphys_api::json::Json;
use tiphys_gitops::links;
use tiphys_gitops::project::{Window, global_projects};

use super::{Error, Projects, Stored};
use crate::cluster::Part;

impl Projects {
    /// Those that it inherits from. Their rules are the project's own, so its readers may see them.
    pub async fn globals(&self, name: &str) -> Result<Vec<Stored>, crate::Error> {
        let (project, settings) = (self.get(name).await?.project, self.plane.settings().await?);
        let mut found = Vec::new();
        for global in global_projects(&settings, &project) {
            found.extend(self.collection()?.get(global, Part::Everything).await?.map(Stored::from));
        }
        Ok(found)
    }

    pub async fn active_windows(&self, name: &str) -> Result<Vec<SyncWindow>, crate::Error> {
        let mut active = Vec::new();
        for spec in self.get(name).await?.project.spec.sync_windows {
            let window = Window::new(&spec).map_err(|error| Error::Unfit(error.to_string()))?;
            active.extend(window.is_active(Timestamp::now()).then_some(spec));
        }
        Ok(active)
    }

    /// Kubernetes' Events about it.
    pub async fn events(&self, name: &str) -> Result<Vec<Value>, crate::Error> {
        let uid = self.get(name).await?.project.metadata.uid.unwrap_or_default();
        let path =
            format!("/api/v1/namespaces/{}/events?fieldSelector=involvedObject.uid%3D{uid}", self.plane.namespace());
        Ok(self.plane.cluster().list_path(&path).await?)
    }

    /// The deep links of `argocd-cm`.
    pub async fn links(&self, name: &str) -> Result<Vec<Value>, crate::Error> {
        let mut project = self.get(name).await?.project;
        // They would end up in addresses.
        project.status = AppProjectStatus::default();
        project.spec.roles.iter_mut().for_each(|role| role.jwt_tokens.clear());
        Ok(links::render(&self.plane.settings().await?.api.project_links, &json!({"project": project.to_json()})))
    }
}
