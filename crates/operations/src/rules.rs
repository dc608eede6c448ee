//! What the control plane says about its apps: settings, projects, repositories and clusters.

use std::sync::Arc;

use futures_util::future::join_all;
use serde_json::Value;
use tiphys_api::cd::names::{DEFAULT_PROJECT, config_map, label};
use tiphys_api::cd::{AppProject, Application};
use tiphys_api::json::Json;
use tiphys_api::k8s::{ConfigMap, Secret};
use tiphys_gitops::destination::Clusters;
use tiphys_gitops::project::{Admitted, Catalog, Windows, default_project};
use tiphys_gitops::repository::Repositories;
use tiphys_gitops::settings::Settings;

use crate::ControlPlane;
use crate::apps::Error;
use crate::cluster::{self, Kind, Part};

const CONFIG_MAPS: [&str; 4] =
    [config_map::SETTINGS, config_map::PARAMETERS, config_map::KNOWN_HOSTS, config_map::TLS_CERTS];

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
        let (config_maps, secrets, projects) = tokio::join!(
            self.config_maps(),
            self.all_of(Kind::Secret, label::SECRET_TYPE),
            self.all_of(Kind::AppProject, "")
        );
        let mut hidden = Vec::new();
        let mut readable = |kind, found| match found {
            Err(cluster::Error::Forbidden(_)) => {
                hidden.push(kind);
                Ok(Vec::new())
            }
            Err(cluster::Error::NoDefinition { .. }) => Ok(Vec::new()),
            found => found,
        };
        supplement(&mut given.config_maps, readable(Kind::ConfigMap, config_maps)?, |it| &it.metadata.name);
        supplement(&mut given.secrets, readable(Kind::Secret, secrets)?, |it| &it.metadata.name);
        supplement(&mut given.projects, readable(Kind::AppProject, projects)?, |it| &it.metadata.name);
        Ok(Rules { hidden, ..Rules::new(self.namespace(), given)? })
    }

    async fn config_maps(&self) -> Result<Vec<Value>, cluster::Error> {
        let collection = self.collection(Kind::ConfigMap)?;
        let found = join_all(CONFIG_MAPS.map(|name| collection.get(name, Part::Everything))).await;
        found.into_iter().filter_map(Result::transpose).collect()
    }

    async fn all_of(&self, kind: Kind, labels: &str) -> Result<Vec<Value>, cluster::Error> {
        let mut found = Vec::new();
        self.collection(kind)?.list(labels, Part::Everything, &mut |object| found.push(object)).await?;
        Ok(found)
    }
}

fn supplement<T: Json>(given: &mut Vec<T>, stored: Vec<Value>, name: impl Fn(&T) -> &Option<String>) {
    let stored = stored.into_iter().map(|object| T::from_json_with_problems(object).0);
    let mut others: Vec<_> = stored.filter(|object| given.iter().all(|own| name(own) != name(object))).collect();
    given.append(&mut others);
}

impl Rules {
    /// From these objects alone.
    pub(crate) fn new(namespace: &str, given: Configuration) -> Result<Self, crate::Error> {
        let parsed =
            Settings::from_config_maps(&given.config_maps).map_err(|error| Error::Settings(error.to_string()))?;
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
