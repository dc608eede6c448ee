//! What the server takes from the controller's config.

use std::time::{Duration, Instant};

use serde_json::Value;
use tiphys_api::workflow::{ArtifactLocation, ArtifactRepositoryRef};
use tiphys_cluster::seam::Object;
use tiphys_cluster::workflows::{Config, repository};
use tiphys_workflow::pod::repository_location;
use tokio::sync::Mutex;

use super::Service;
use crate::archive::Database;
use crate::cluster::artifacts::Standing;
use crate::cluster::{Cluster, Kind, Part};
use crate::{Code, Error};

const MAX_AGE: Duration = Duration::from_secs(5);

/// What the administrator has added to the pages.
#[derive(Clone, Debug, Default)]
pub struct Info {
    /// Each has a `name`, a `scope`, a `url` and a `target`.
    pub links: Vec<Value>,
    /// Each has a `name`, a `type` and a `key`.
    pub columns: Vec<Value>,
    pub nav_color: String,
}

pub(super) struct Settings {
    /// With the server's own rights, in the controller's namespace.
    cluster: Cluster,
    config_map: String,
    database: Database,
    last: Mutex<Option<(Instant, Config)>>,
}

impl Settings {
    pub(super) fn new(cluster: Cluster, config_map: String) -> Self {
        let instance_id = cluster.instance_id().map(str::to_owned);
        let database = Database::of_controller(cluster.client().clone(), cluster.namespace(), &config_map, instance_id);
        Self { cluster, config_map, database, last: Mutex::default() }
    }

    pub(super) fn namespace(&self) -> &str {
        self.cluster.namespace()
    }

    pub(super) fn database(&self) -> Database {
        self.database.clone()
    }

    /// With no config to be had, the server lends itself to no store.
    pub(super) async fn standing(&self) -> Standing {
        let repository = self.config().await.map(|config| config.artifact_repository).unwrap_or_default();
        Standing::Server { configured: Box::new(repository_location(&repository)) }
    }

    /// The store that a new workflow would be given.
    pub(super) async fn repository(
        &self,
        namespace: &str,
        wanted: Option<&ArtifactRepositoryRef>,
    ) -> Result<ArtifactLocation, Error> {
        let mut found = Vec::new();
        for place in repository::places(wanted, namespace, self.namespace()) {
            found.extend(self.config_map(&place.namespace, &place.name).await?);
        }
        let chosen = repository::choose(wanted, found.iter(), &self.config().await?.artifact_repository);
        let chosen = chosen.map_err(|why| Code::FailedPrecondition.error(why))?;
        Ok(repository_location(&chosen.artifact_repository.unwrap_or_default()))
    }

    /// As in the controller, a bad edit leaves the last good config in force.
    pub(super) async fn config(&self) -> Result<Config, Error> {
        let mut last = self.last.lock().await;
        if let Some((_, config)) = last.as_ref().filter(|(read_at, _)| read_at.elapsed() < MAX_AGE) {
            return Ok(config.clone());
        }
        let read = self.config_map(self.namespace(), &self.config_map).await?.as_ref().map(Config::parse).transpose();
        let config = match (read, last.take()) {
            (Ok(config), _) => config.unwrap_or_default(),
            (Err(_), Some((_, config))) => config,
            (Err(error), None) => return Err(Code::FailedPrecondition.error(format!("{}: {error}", self.config_map))),
        };
        Ok(last.insert((Instant::now(), config)).1.clone())
    }

    async fn config_map(&self, namespace: &str, name: &str) -> Result<Option<Object>, Error> {
        let found = self.cluster.collection(Kind::ConfigMap, Some(namespace))?.get(name, Part::Everything).await?;
        Ok(found.and_then(|object| Object::parse(&object.to_string()).ok()))
    }
}

impl Service {
    pub async fn info(&self) -> Result<Info, Error> {
        let Some(installation) = self.installation() else { return Ok(Info::default()) };
        let pages = installation.settings.config().await?.pages;
        let list = |key: &str, fields: &[&str]| {
            let item = |given: &Value| {
                fields.iter().map(|field| (*field, given[field].as_str().unwrap_or_default())).collect::<Value>()
            };
            pages.get(key).and_then(Value::as_array).into_iter().flatten().map(item).collect()
        };
        Ok(Info {
            links: list("links", &["name", "scope", "url", "target"]),
            columns: list("columns", &["name", "type", "key"]),
            nav_color: pages.get("navColor").and_then(Value::as_str).unwrap_or_default().to_owned(),
        })
    }
}
