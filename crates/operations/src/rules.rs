//! What the control plane says about its apps: settings, projects, repositories and clusters.

use std::sync::Arc;

use tiphys_api::cd::names::DEFAULT_PROJECT;
use tiphys_api::cd::{AppProject, Application};
use tiphys_api::k8s::{ConfigMap, Secret};
use tiphys_gitops::destination::Clusters;
use tiphys_gitops::project::{Admitted, Catalog, Windows, default_project};
use tiphys_gitops::repository::Repositories;
use tiphys_gitops::settings::Settings;

use crate::ControlPlane;
use crate::apps::Error;
use crate::cluster::{self, Kind};

/// The objects that rules are made from.
#[derive(Clone, Debug, Default)]
pub(crate) struct Configuration {
    pub(crate) config_maps: Vec<ConfigMap>,
    pub(crate) secrets: Vec<Secret>,
    pub(crate) projects: Vec<AppProject>,
}

pub(crate) struct Rules {
    pub(crate) namespace: String,
    pub(crate) settings: Settings,
    pub(crate) repositories: Arc<Repositories>,
    pub(crate) clusters: Clusters,
    pub(crate) projects: Vec<AppProject>,
    /// The kinds that the caller may not read there.
    hidden: Vec<Kind>,
}

impl ControlPlane {
    /// What is `given` wins over the cluster's object of the same name. What the cluster lacks or hides has defaults.
    pub(crate) async fn rules(&self, mut given: Configuration) -> Result<Rules, crate::Error> {
        if self.server().is_some() {
            return Err(crate::remote::unsupported("rendering and comparing on this machine"));
        }
        let collection = self.collection(Kind::AppProject)?;
        let (config_maps, secrets, projects) = tokio::join!(self.config_maps(), self.secrets(), collection.all(""));
        let hidden = [
            supplement(&mut given.config_maps, config_maps, |it| &it.metadata.name)?.then_some(Kind::ConfigMap),
            supplement(&mut given.secrets, secrets, |it| &it.metadata.name)?.then_some(Kind::Secret),
            supplement(&mut given.projects, projects, |it| &it.metadata.name)?.then_some(Kind::AppProject),
        ];
        Ok(Rules { hidden: hidden.into_iter().flatten().collect(), ..Rules::new(self.namespace(), given)? })
    }
}

/// Adds the stored objects whose names are not given. Returns whether the caller may not read them.
fn supplement<T>(
    given: &mut Vec<T>,
    stored: Result<Vec<T>, cluster::Error>,
    name: impl Fn(&T) -> &Option<String>,
) -> Result<bool, cluster::Error> {
    let mut others = match stored {
        Err(cluster::Error::Forbidden(_)) => return Ok(true),
        Err(cluster::Error::NoDefinition { .. }) => Vec::new(),
        found => found?,
    };
    others.retain(|object| given.iter().all(|own| name(own) != name(object)));
    given.append(&mut others);
    Ok(false)
}

impl Rules {
    /// From these objects alone.
    pub(crate) fn new(namespace: &str, given: Configuration) -> Result<Self, crate::Error> {
        let parsed = Settings::from_config_maps(&given.config_maps)?;
        let mut rules = Self {
            namespace: namespace.to_owned(),
            repositories: Arc::new(Repositories::new(&given.secrets, &given.config_maps)),
            clusters: Clusters::new(&given.secrets, &parsed.settings),
            settings: parsed.settings,
            projects: given.projects,
            hidden: Vec::new(),
        };
        // The controller makes it when it starts.
        rules.assume_project(DEFAULT_PROJECT);
        Ok(rules)
    }

    pub(crate) fn hides(&self, kind: Kind) -> bool {
        self.hidden.contains(&kind)
    }

    /// What a result may lack because of the caller's rights.
    pub(crate) fn caveat(&self) -> Option<String> {
        let kinds =
            self.hidden.iter().map(|kind| format!("{}s", kind.name())).reduce(|all, one| format!("{all} or {one}"))?;
        Some(format!("you may not read the {kinds} of namespace {}, so what they set is not used here", self.namespace))
    }

    /// Lets a project that is not known permit everything. Returns whether it was not known.
    pub(crate) fn assume_project(&mut self, name: &str) -> bool {
        let is_unknown = self.projects.iter().all(|project| project.name() != name);
        if is_unknown {
            let mut project = default_project(&self.namespace);
            project.metadata.name = Some(name.to_owned());
            project.spec.source_namespaces = vec!["*".to_owned()];
            self.projects.push(project);
        }
        is_unknown
    }

    pub(crate) fn admit(&self, app: &Application) -> Result<Admitted, Error> {
        self.with_catalog(|catalog| catalog.admit(app)).map_err(|refusals| Error::Spec {
            name: app.name().to_owned(),
            problems: refusals.iter().map(ToString::to_string).collect(),
        })
    }

    pub(crate) fn project_of(&self, app: &Application) -> Option<AppProject> {
        let project = self.with_catalog(|catalog| catalog.effective(app.spec.project_name()));
        project.ok().filter(|_| !self.hides(Kind::AppProject))
    }

    pub(crate) fn windows(&self, app: &Application) -> Option<Windows> {
        Windows::of(&self.project_of(app)?, app).ok()
    }

    fn with_catalog<T>(&self, consult: impl FnOnce(&Catalog<'_>) -> T) -> T {
        consult(&Catalog {
            control_namespace: &self.namespace,
            projects: &|name| self.projects.iter().find(|project| project.name() == name),
            settings: &self.settings,
            repositories: &self.repositories,
            clusters: &self.clusters,
        })
    }
}
