//! What a repository holds, read with the credentials that a project's apps would use.

use std::collections::BTreeMap;
use std::sync::Arc;

use tiphys_api::cd::{Application, ApplicationSource, ApplicationSourceType};
use tiphys_gitops::project::check_source;
use tiphys_gitops::render::RenderRequest;
use tiphys_gitops::repository::{Repositories, Repository};
use tiphys_source::{Details, Revisions};

use super::{Error, Registry};
use crate::access::{Resource, denied};
use crate::apps::AppName;
use crate::cluster::{Kind, Part};
use crate::plane::understood;
use crate::rules::Configuration;

/// The app that a source is meant for. It need not exist.
pub struct Purpose {
    pub app: AppName,
    pub project: String,
}

impl Registry {
    pub async fn revisions(&self, url: &str, project: &str) -> Result<Revisions, crate::Error> {
        let known = self.known_for_reading(url, project).await?;
        Ok(self.probes.sources()?.revisions(url, project, &known).await.map_err(Error::from)?)
    }

    pub async fn artifact_tags(&self, url: &str, project: &str) -> Result<Revisions, crate::Error> {
        let known = self.known_for_reading(url, project).await?;
        Ok(self.probes.sources()?.artifact_tags(url, project, &known).await.map_err(Error::from)?)
    }

    /// The versions of each.
    pub async fn charts(&self, url: &str, project: &str) -> Result<BTreeMap<String, Vec<String>>, crate::Error> {
        let known = self.known_for_reading(url, project).await?;
        Ok(self.probes.sources()?.charts(url, project, &known).await.map_err(Error::from)?)
    }

    /// For whoever may create or change the app.
    pub async fn app_folders(
        &self,
        source: ApplicationSource,
        purpose: &Purpose,
    ) -> Result<BTreeMap<String, ApplicationSourceType>, crate::Error> {
        if !self.may_for(purpose, "create") && !self.may_for(purpose, "update") {
            return Err(denied());
        }
        let request = self.request(source, purpose).await?;
        Ok(self.probes.sources()?.app_folders(&request).await.map_err(Error::from)?)
    }

    /// It shows a part of the repository, so an app's readers are told only of the sources that it has, or has had.
    pub async fn source_details(&self, source: ApplicationSource, purpose: &Purpose) -> Result<Details, crate::Error> {
        if !self.may_for(purpose, "get") {
            return Err(denied());
        }
        let apps = self.plane.cluster().collection(Kind::Application, Some(self.namespace_for(purpose)))?;
        let is_permitted = match apps.get(&purpose.app.name, Part::Everything).await?.map(understood::<Application>) {
            Some(app) => app.spec.project_name() == purpose.project && has_had(&app, &source),
            None => self.may_for(purpose, "create"),
        };
        if !is_permitted {
            return Err(denied());
        }
        let request = self.request(source, purpose).await?;
        Ok(self.probes.sources()?.details(&request).await.map_err(Error::from)?)
    }

    /// Those that listen beside this process.
    pub fn plugins(&self) -> Result<Vec<String>, crate::Error> {
        Ok(self.probes.sources()?.plugins())
    }

    fn namespace_for<'a>(&'a self, purpose: &'a Purpose) -> &'a str {
        purpose.app.namespace.as_deref().unwrap_or(self.plane.namespace())
    }

    fn may_for(&self, purpose: &Purpose, action: &str) -> bool {
        let object = self.caller.object_name(&purpose.project, self.namespace_for(purpose), &purpose.app.name);
        self.caller.may(Resource::Applications, action, &object)
    }

    async fn known_for_reading(&self, url: &str, project: &str) -> Result<Repositories, crate::Error> {
        let (_, known) = self.known_repositories().await?;
        self.permit_reading(url, project, &known)?;
        Ok(known)
    }

    fn permit_reading(&self, url: &str, project: &str, known: &Repositories) -> Result<(), crate::Error> {
        let entry = known.find(url, project);
        if !self.may(Resource::Repositories, "get", &entry.project, &entry.url) {
            return Err(denied());
        }
        if entry.secret_name.is_empty() {
            self.vet_repository(&Repository { url: entry.url, ..Repository::default() }, known)?;
        }
        Ok(())
    }

    async fn request(&self, source: ApplicationSource, purpose: &Purpose) -> Result<RenderRequest, crate::Error> {
        let rules = self.plane.rules(Configuration::default()).await?;
        self.permit_reading(&source.repo_url, &purpose.project, &rules.repositories)?;
        let mut app = Application::default();
        app.metadata.name = Some(purpose.app.name.clone());
        app.metadata.namespace = Some(self.namespace_for(purpose).to_owned());
        app.spec.project.clone_from(&purpose.project);
        let project = rules.project_of(&app).ok_or_else(denied)?;
        check_source(&project, &source.repo_url).map_err(|it| crate::Code::PermissionDenied.error(it.to_string()))?;
        Ok(RenderRequest {
            app_name: app.instance_name(&rules.namespace),
            project: Arc::new(project),
            namespace: String::new(),
            sources: vec![source],
            has_multiple_sources: false,
            revisions: Vec::new(),
            kube_version: String::new(),
            api_versions: Arc::default(),
            settings: Arc::clone(&rules.settings.render),
            repositories: Arc::clone(&rules.repositories),
            hard_refresh: false,
        })
    }
}

/// A source of the history is asked for by the revision that it was deployed at.
fn has_had(app: &Application, source: &ApplicationSource) -> bool {
    let mut past = app.status.history.iter().flat_map(|entry| {
        let only = [(&entry.source, &entry.revision)].into_iter();
        only.chain(entry.sources.iter().zip(&entry.revisions))
    });
    let is_it = |(had, revision): (&ApplicationSource, &String)| {
        *source == ApplicationSource { target_revision: revision.clone(), ..had.clone() }
    };
    app.spec.all_sources().contains(source) || past.any(is_it)
}
