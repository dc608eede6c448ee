//! Runs a set's generators on this machine, with the caller's own rights.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use tiphys_api::cd::names::DEFAULT_NAMESPACE;
use tiphys_api::cd::{ApplicationSet, ApplicationSetGenerator};
use tiphys_api::json::Json;
use tiphys_gitops::render::{SourceError, SourceErrorKind};
use tiphys_gitops::sets::generation::{Generated, Inputs, ObjectQuery, literal_project};
use tiphys_source::{Fetching, Options, Sources};

use super::Error;
use crate::apps::{self, Files};
use crate::cluster::Kind;
use crate::plane::understood;
use crate::remote::{Route, take_list, unsupported};
use crate::rules::{Configuration, Rules};
use crate::{ControlPlane, cluster};

/// What the generators of some sets would take from a control plane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ClusterNeed {
    Nothing,
    /// The credentials of repositories and the settings, which many do without.
    Configuration,
    /// Clusters, tokens or the like.
    Objects,
}

impl ClusterNeed {
    pub fn of(sets: &[ApplicationSet]) -> Self {
        sets.iter().flat_map(|set| set.spec.all_generators()).map(Self::of_generator).max().unwrap_or(Self::Nothing)
    }

    fn of_generator(generator: &ApplicationSetGenerator) -> Self {
        let json = generator.to_json();
        let providers = ["scmProvider", "pullRequest"].into_iter().filter_map(|kind| json[kind].as_object());
        let mut providers = providers.flat_map(|fields| fields.values());
        let refers =
            |provider: &Value| ["tokenRef", "appSecretName", "caRef"].iter().any(|key| !provider[key].is_null());
        let ApplicationSetGenerator { clusters, cluster_decision_resource, plugin, git, .. } = generator;
        if clusters.is_some() || cluster_decision_resource.is_some() || plugin.is_some() || providers.any(refers) {
            Self::Objects
        } else if git.is_some() {
            Self::Configuration
        } else {
            Self::Nothing
        }
    }
}

pub struct Generator {
    plane: Option<ControlPlane>,
    rules: Rules,
    /// The Secrets and ConfigMaps of files, each with its plural.
    given: Vec<(&'static str, Value)>,
    sources: Sources,
    /// How old a listing of a repository may be.
    max_age: Duration,
}

impl Generator {
    /// What `files` configure wins over the control plane's object of the same name.
    pub async fn new(plane: &ControlPlane, files: &Files) -> Result<Self, crate::Error> {
        let rules = match plane.server() {
            Some(_) if files.configures() => return Err(unsupported("configuration in files")),
            Some(_) => Rules::new(plane.namespace(), Configuration::default())?,
            None => plane.rules(files.configuration.clone()).await?,
        };
        Self::with(Some(plane.clone()), rules, files)
    }

    pub fn without_cluster(control_namespace: Option<&str>, files: &Files) -> Result<Self, crate::Error> {
        let namespace = control_namespace.unwrap_or(DEFAULT_NAMESPACE);
        Self::with(None, Rules::new(namespace, files.configuration.clone())?, files)
    }

    fn with(plane: Option<ControlPlane>, rules: Rules, files: &Files) -> Result<Self, crate::Error> {
        let secrets = files.configuration.secrets.iter().map(|secret| ("secrets", secret.to_json()));
        let config_maps = files.configuration.config_maps.iter().map(|map| ("configmaps", map.to_json()));
        let sources = Sources::new(Options::from_environment()).map_err(apps::Error::from)?;
        // The process is new, so each repository is listed once however many generators read it.
        Ok(Self { plane, rules, given: secrets.chain(config_maps).collect(), sources, max_age: Duration::MAX })
    }

    /// For a server, whose `sources` remember what was fetched long ago.
    pub(super) async fn sharing(plane: &ControlPlane, sources: Sources) -> Result<Self, crate::Error> {
        let rules = plane.rules(Configuration::default()).await?;
        Ok(Self { plane: Some(plane.clone()), rules, given: Vec::new(), sources, max_age: Duration::ZERO })
    }

    /// Refuses a set that gives two apps one name.
    pub async fn generate(&self, set: &ApplicationSet) -> Result<Generated, Error> {
        if let Some(server) = self.plane.as_ref().and_then(ControlPlane::server) {
            let (route, request) =
                (Route::of(&["applicationsets", "generate"]), json!({"applicationSet": set.to_json()}));
            let mut reply = server.send(http::Method::POST, route, &request).await.map_err(Box::new)?;
            let apps = take_list(&mut reply, "applications").into_iter().map(understood).collect();
            return Ok(Generated { set: set.name().to_owned(), apps, warnings: Vec::new() });
        }
        let rules = &self.rules;
        let reads_clusters =
            |it: &&ApplicationSetGenerator| it.clusters.is_some() || it.cluster_decision_resource.is_some();
        if rules.hides(Kind::Secret) && set.spec.all_generators().iter().any(reads_clusters) {
            return Err(Error::HiddenClusters(rules.caveat().unwrap_or_default()));
        }
        let inputs = Inputs {
            control_namespace: &rules.namespace,
            clusters: &rules.clusters,
            settings: &rules.settings,
            project: literal_project(set).and_then(|name| rules.projects.iter().find(|it| it.name() == name)),
            now: Timestamp::now(),
            seed: fastrand::u64(..),
        };
        let fetching = Fetching { repositories: &rules.repositories, max_age: self.max_age, working_tree: None };
        let (generated, _) = self.sources.generate(set, inputs, fetching, |query| self.objects(query)).await;
        let mut generated = generated.map_err(|cause| Error::Generation { name: set.name().to_owned(), cause })?;
        generated.warnings.extend(rules.caveat());
        let duplicates = generated.duplicates();
        if duplicates.is_empty() { Ok(generated) } else { Err(Error::Duplicates(duplicates)) }
    }

    async fn objects(&self, query: ObjectQuery) -> Result<Vec<Value>, SourceError> {
        let is_meant = |(plural, object): &&(&str, Value)| {
            let metadata = &object["metadata"];
            *plural == query.plural
                && metadata["name"] == query.name
                && metadata["namespace"].as_str().is_none_or(|namespace| namespace == query.namespace)
        };
        match (self.given.iter().find(is_meant), &self.plane) {
            (Some((_, object)), _) => Ok(vec![object.clone()]),
            (None, Some(plane)) => plane
                .cluster()
                .list_path(&query.path())
                .await
                .map_err(|error: cluster::Error| SourceError::new(SourceErrorKind::Denied, error.headline())),
            (None, None) => Err(SourceError::new(
                SourceErrorKind::Unsupported,
                format!("no cluster is asked for {}, and no file given with --with holds it", query.plural),
            )),
        }
    }
}
