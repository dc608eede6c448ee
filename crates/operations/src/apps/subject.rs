//! An app together with all that rendering and comparing it take.

use std::sync::Arc;

use serde_json::Value;
use tiphys_api::cd::{AppProject, Application, ApplicationSource};
use tiphys_cluster::driver::Destination;
use tiphys_cluster::seam::ApiError;
use tiphys_gitops::compare::{Context, Targets, compare};
use tiphys_gitops::destination::Cluster;
use tiphys_gitops::discovery::Discovery;
use tiphys_gitops::health::Checks;
use tiphys_gitops::project::{Admitted, Windows};
use tiphys_gitops::render::{RenderRequest, Rendered};

use super::resident::Link;
use super::{Apps, Error, Files, Version};
use crate::cluster::Kind;
use crate::rules::{Configuration, Rules};

/// An app that its project admits.
pub struct Subject {
    pub(super) app: Application,
    pub(super) rules: Arc<Rules>,
    pub(super) project: Arc<AppProject>,
    pub(super) cluster: Arc<Cluster>,
    pub(super) destination: Destination,
    link: Link,
    pub(super) checks: Checks,
}

/// As they would be applied, with the values of Secrets masked.
pub struct Manifests {
    pub objects: Vec<Value>,
    pub hooks: Vec<Value>,
}

impl Apps {
    pub async fn subject(&self, app: Application) -> Result<Subject, crate::Error> {
        let rules = self.rules_for(&app).await?;
        rules.caveat().iter().for_each(|caveat| (self.warn)(caveat));
        Ok(self.admit(app, rules)?)
    }

    /// A project that the caller may not read is left for the controller to enforce.
    pub(super) async fn rules_for(&self, app: &Application) -> Result<Arc<Rules>, crate::Error> {
        let mut rules = self.plane.rules(Configuration::default()).await?;
        // A server acts for others, so it may not guess at their limits.
        if let Some(caveat) = rules.caveat().filter(|_| self.links.is_some()) {
            return Err(crate::Code::Internal.error(format!("the server lacks a right: {caveat}")));
        }
        if rules.hides(Kind::AppProject) {
            rules.assume_project(app.spec.project_name());
        }
        Ok(Arc::new(rules))
    }

    /// Those that apply to the app; `None` if the caller cannot tell.
    pub async fn windows(&self, app: &Application) -> Option<Windows> {
        match self.remote(&super::AppName::of(app)) {
            Some(remote) => remote.windows(app).await,
            None => self.rules_for(app).await.ok()?.windows(app),
        }
    }

    /// Apps that are not stored. What the files do not configure, the control plane does if there is one.
    pub async fn subjects_of(&self, files: Files) -> Result<Vec<Subject>, crate::Error> {
        let mut rules = self.plane.rules(files.configuration).await?;
        rules.caveat().iter().for_each(|caveat| (self.warn)(caveat));
        for project in files.apps.iter().map(|app| app.spec.project_name()) {
            if rules.assume_project(project) && !rules.hides(Kind::AppProject) {
                (self.warn)(&format!("there is no project {project}, so only your own rights limit the app"));
            }
        }
        let rules = Arc::new(rules);
        let admit = |mut app: Application| {
            app.metadata.namespace.get_or_insert_with(|| self.plane.namespace().to_owned());
            Ok(self.admit(app, Arc::clone(&rules))?)
        };
        files.apps.into_iter().map(admit).collect()
    }

    pub(super) fn admit(&self, app: Application, rules: Arc<Rules>) -> Result<Subject, Error> {
        let Admitted { project, cluster } = rules.admit(&app)?;
        let home = self.plane.cluster().client();
        let link = match (&self.destination, &self.links) {
            (Some(own), _) => Link::new(Destination::of(own.client().clone())),
            (None, Some(links)) => links.to(&cluster, home),
            // Whoever can write that Secret must not get to run a program here, or be sent the caller's AWS identity.
            _ if cluster.config.exec_provider_config.is_some() || cluster.config.aws_auth_config.is_some() => {
                return Err(Error::ForeignLogin(cluster.server.clone()));
            }
            _ => Link::new(Destination::connect(&cluster, home)),
        };
        let checks = Checks::new(&rules.settings, &self.health_scripts);
        Ok(Subject {
            app,
            rules,
            project: Arc::new(project),
            cluster,
            destination: link.destination.clone(),
            link,
            checks,
        })
    }

    pub async fn manifests(&self, subject: &Subject, version: &Version) -> Result<Manifests, crate::Error> {
        let discovery = subject.discover().await?;
        let rendered = self.render(subject, version, &discovery).await?;
        let context = subject.context(&discovery);
        let targets = Targets::new(&context, rendered.objects());
        let comparison = compare(&context, &targets, &[], None);
        if let Some(cause) = comparison.error() {
            return Err(subject.incomparable(cause).into());
        }
        let objects = targets.resources().iter().map(|object| context.masked(object)).collect();
        Ok(Manifests { objects, hooks: comparison.hooks.iter().map(|hook| context.masked(hook)).collect() })
    }

    pub(super) async fn render(
        &self,
        subject: &Subject,
        version: &Version,
        discovery: &Discovery,
    ) -> Result<Rendered, crate::Error> {
        let Subject { app, rules, .. } = subject;
        let mut request = RenderRequest {
            app_name: app.instance_name(&rules.namespace),
            project: Arc::clone(&subject.project),
            namespace: app.spec.destination.namespace.clone(),
            sources: app.spec.all_sources().to_vec(),
            has_multiple_sources: app.spec.has_multiple_sources(),
            revisions: version.revisions_of(&app.spec)?,
            kube_version: discovery.server_version.clone(),
            api_versions: discovery.api_versions().into(),
            settings: Arc::clone(&rules.settings.render),
            repositories: Arc::clone(&rules.repositories),
            hard_refresh: version.bypasses_cache,
        };
        let sources = self.sources()?;
        if let Some((archive, source)) = version.archive.as_ref().zip(request.sources.first()) {
            return Ok(sources
                .render_archive(&request, &source.repo_url, archive.to_vec())
                .await
                .map_err(Error::from)?);
        }
        let Some(local) = &version.local else { return Ok(sources.render(&request).await.map_err(Error::from)?) };
        let [source] = &mut request.sources[..] else {
            return Err(Error::Invalid("--local cannot stand for several sources".to_owned()).into());
        };
        let (root, path) = local.locate()?;
        *source = ApplicationSource { path, chart: String::new(), ..source.clone() };
        let url = source.repo_url.clone();
        Ok(sources.render_working_tree(&request, &url, &root).await.map_err(Error::from)?)
    }
}

impl Subject {
    pub fn app(&self) -> &Application {
        &self.app
    }

    pub fn windows(&self) -> Option<Windows> {
        Windows::of(&self.project, &self.app).ok()
    }

    pub(super) fn context<'a>(&'a self, discovery: &'a Discovery) -> Context<'a> {
        Context {
            app: &self.app,
            control_namespace: &self.rules.namespace,
            settings: &self.rules.settings,
            project: &self.project,
            cluster: &self.cluster,
            discovery,
        }
    }

    pub(super) async fn discover(&self) -> Result<Discovery, Error> {
        let listed = &self.app.status.resources;
        let is_enough = |known: &Discovery| listed.iter().all(|it| known.preferred(&it.group, &it.kind).is_some());
        self.link.discovery(is_enough).await.map_err(|cause| self.unusable(cause))
    }

    pub(super) fn unusable(&self, cause: ApiError) -> Error {
        Error::Destination { server: self.cluster.server.clone(), cause }
    }

    pub(super) fn incomparable(&self, cause: &str) -> Error {
        Error::Comparison { name: self.app.name().to_owned(), cause: cause.to_owned() }
    }
}
