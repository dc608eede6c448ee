//! The apps, repositories and clusters that belong to a project.

use tiphys_api::cd::{AppProject, Application};
use tiphys_gitops::destination::Clusters;
use tiphys_gitops::project;
use tiphys_gitops::repository::{Repositories, without_password};
use tiphys_gitops::settings::Settings;

use super::Projects;
use crate::Error;
use crate::cluster::{self, Kind};
use crate::plane::unless_forbidden;
use crate::rules::Configuration;

/// What names a project in its Secret, as far as the caller may see.
pub struct Scoped {
    pub repositories: Vec<String>,
    pub clusters: Vec<String>,
}

impl Projects {
    pub async fn scoped(&self, name: &str) -> Result<Scoped, Error> {
        let secrets = unless_forbidden(self.plane.secrets().await)?;
        let (repositories, clusters) = (Repositories::new(&secrets, []), Clusters::new(&secrets, &Settings::default()));
        let repositories = repositories.all().iter().filter(|repository| repository.project == name);
        let clusters = clusters.all().iter().filter(|cluster| cluster.project == name);
        Ok(Scoped {
            repositories: repositories.map(|repository| without_password(&repository.url)).collect(),
            clusters: clusters.map(|cluster| cluster.server.clone()).collect(),
        })
    }

    /// Those of other namespaces too, if the project takes any and the caller may list them.
    pub(super) async fn apps_of(&self, project: &AppProject) -> Result<Vec<Application>, cluster::Error> {
        let mut apps: Vec<Application> = self.plane.collection(Kind::Application)?.all("").await?;
        if !project.spec.source_namespaces.is_empty() {
            let everywhere = self.plane.cluster().collection(Kind::Application, None)?;
            apps.extend(unless_forbidden(everywhere.all("").await)?.into_iter().filter(|app: &Application| {
                app.namespace() != self.plane.namespace() && project::takes_apps_of(project, app.namespace())
            }));
        }
        apps.retain(|app| app.spec.project_name() == project.name());
        Ok(apps)
    }

    /// The apps that a project admits before a change, and not after it.
    pub(super) async fn stranded(&self, before: &AppProject, after: &AppProject) -> Result<Vec<String>, Error> {
        let apps = if before == after { Vec::new() } else { unless_forbidden(self.apps_of(before).await)? };
        if apps.is_empty() {
            return Ok(Vec::new());
        }
        let rules_with = |project: &AppProject| {
            self.plane.rules(Configuration { projects: vec![project.clone()], ..Configuration::default() })
        };
        let (before, after) = tokio::try_join!(rules_with(before), rules_with(after))?;
        let stranded = apps.iter().filter(|app| before.admit(app).is_ok() && after.admit(app).is_err());
        Ok(stranded.map(Application::qualified_name).collect())
    }
}
