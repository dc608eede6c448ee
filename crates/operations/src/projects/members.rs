//! The apps, repositories and clusters that belong to a project.

use tiphys_api::cd::{AppProject, Application};
use tiphys_gitops::destination::Clusters;
use tiphys_gitops::project;
use tiphys_gitops::repository::Repositories;
use tiphys_gitops::settings::Settings;

use super::{PROJECTS, Projects};
use crate::Error;
use crate::cluster::{self, Kind};
use crate::plane::unless_forbidden;
use crate::registry::{ClusterEntry, ConnectionState, RepositoryEntry};
use crate::remote::Route;
use crate::rules::Configuration;

/// What names a project in its Secret, as far as the caller may see.
pub struct Scoped {
    pub repositories: Vec<String>,
    pub clusters: Vec<String>,
}

/// The same, with all that may be shown of each.
pub struct Members {
    pub repositories: Vec<RepositoryEntry>,
    pub clusters: Vec<ClusterEntry>,
}

impl Projects {
    pub async fn scoped(&self, name: &str) -> Result<Scoped, Error> {
        if let Some(server) = self.plane.server() {
            let details = server.get(Route::of(&["projects", name, "detailed"])).await?;
            let all = |list: &str, key: &str| {
                let entries = details[list].as_array().into_iter().flatten();
                entries.filter_map(|entry| entry[key].as_str()).map(str::to_owned).collect()
            };
            return Ok(Scoped { repositories: all("repositories", "repo"), clusters: all("clusters", "server") });
        }
        let Members { repositories, clusters } = self.members(name).await?;
        Ok(Scoped {
            repositories: repositories.into_iter().map(|entry| entry.url).collect(),
            clusters: clusters.into_iter().map(|entry| entry.cluster.server).collect(),
        })
    }

    /// For the project's readers. No connection is tried.
    pub async fn members(&self, name: &str) -> Result<Members, Error> {
        self.caller.permit(PROJECTS, "get", name)?;
        let secrets = unless_forbidden(self.plane.secrets().await)?;
        let (repositories, clusters) = (Repositories::new(&secrets, []), Clusters::new(&secrets, &Settings::default()));
        let is_member = |project: &str| project == name && !name.is_empty();
        let repositories = repositories.all().iter().filter(|repository| is_member(&repository.project));
        let clusters = clusters.all().iter().filter(|cluster| is_member(&cluster.project));
        let untried = || ConnectionState::Unknown(String::new());
        Ok(Members {
            repositories: repositories.map(|repository| RepositoryEntry::new(repository.clone(), untried())).collect(),
            clusters: clusters.map(|cluster| ClusterEntry::new(cluster, 0, untried(), String::new())).collect(),
        })
    }

    /// Those of other namespaces too, if the project takes any and the caller may list them.
    pub(super) async fn apps_of(&self, project: &AppProject) -> Result<Vec<Application>, cluster::Error> {
        // A server makes the checks that need them, with its own rights.
        if self.plane.server().is_some() {
            return Ok(Vec::new());
        }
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
