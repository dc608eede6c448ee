//! The controller's database, found through the controller's ConfigMap.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tiphys_cluster::driver::{connect_postgres, open_depot};
use tiphys_cluster::seam::{Backing, Depot, Object};
use tiphys_cluster::twin::DEFAULT_CONFIG_MAP;
use tiphys_cluster::workflows;
use tiphys_store::locks::LockTables;
use tiphys_store::persistence::Persistence;
use tiphys_store::postgres::Server;
use tokio::sync::Mutex;

use super::Error;
use crate::Code;
use crate::cluster::{self, Collection, Kind, Part};

const USUAL_NAMESPACE: &str = "argo";
/// `NAMESPACE` or `NAMESPACE/NAME`.
const CONFIG_VARIABLE: &str = "TIPHYS_CONTROLLER_CONFIG";
/// `HOST:PORT`, for a database whose name means something only inside the cluster.
const ADDRESS_VARIABLE: &str = "TIPHYS_DATABASE_ADDRESS";
/// The ConfigMap is read again when what it said is older than this.
const FRESH_FOR: Duration = Duration::from_secs(10);

/// It sends no request until it is used, and follows changes of the config. Its clones share their connections.
#[derive(Clone)]
pub struct Database(Arc<Source>);

struct Source {
    client: kube::Client,
    /// The first that has the ConfigMap is the controller's.
    namespaces: Vec<String>,
    config_map: String,
    instance_id: Option<String>,
    known: Mutex<Option<(Instant, Found)>>,
}

/// Or why no database is configured.
type Found = Result<(Depot, Persistence), String>;

impl Database {
    /// `client` must be able to read the ConfigMap, and the Secrets that it names.
    pub fn of_controller(client: kube::Client, namespace: &str, config_map: &str, instance_id: Option<String>) -> Self {
        Self::new(client, vec![namespace.to_owned()], config_map, instance_id)
    }

    /// For a command line, which knows only the namespace of its workflows.
    pub(crate) fn near(client: kube::Client, namespace: &str, instance_id: Option<String>) -> Self {
        match std::env::var(CONFIG_VARIABLE).ok().filter(|given| !given.is_empty()) {
            Some(given) => {
                let (namespace, name) = given.split_once('/').unwrap_or((&given, DEFAULT_CONFIG_MAP));
                Self::of_controller(client, namespace, name, instance_id)
            }
            None => {
                let mut namespaces = vec![namespace.to_owned(), USUAL_NAMESPACE.to_owned()];
                namespaces.dedup();
                Self::new(client, namespaces, DEFAULT_CONFIG_MAP, instance_id)
            }
        }
    }

    fn new(client: kube::Client, namespaces: Vec<String>, config_map: &str, instance_id: Option<String>) -> Self {
        let (config_map, known) = (config_map.to_owned(), Mutex::default());
        Self(Arc::new(Source { client, namespaces, config_map, instance_id, known }))
    }

    /// `address` is the cluster's, for errors.
    pub(crate) async fn open(&self, address: &str) -> Result<Persistence, crate::Error> {
        let mut known = self.0.known.lock().await;
        let outcome = match known.clone() {
            Some((read_at, outcome)) if read_at.elapsed() < FRESH_FOR => outcome,
            earlier => {
                let earlier = earlier.and_then(|(_, outcome)| outcome.ok());
                let outcome = match self.0.depot(address).await {
                    Ok(depot) => {
                        Ok(earlier.filter(|(it, _)| *it == depot).map_or_else(|| self.0.connect(depot), Ok)?)
                    }
                    Err(crate::Error::Archive(Error::NotConfigured(why))) => Err(why),
                    // As in the controller, the last good config stays in force.
                    Err(error) => Ok(earlier.ok_or(error)?),
                };
                known.insert((Instant::now(), outcome)).1.clone()
            }
        };
        Ok(outcome.map_err(Error::NotConfigured)?.1)
    }

    /// The tables of shared locks, and whether a server's callers may edit them. Its connection is not kept.
    pub(crate) async fn lock_tables(&self, address: &str) -> Result<(LockTables, bool), crate::Error> {
        let (namespace, mut shared) =
            match self.0.setting(address, "synchronization", workflows::SharedDatabase::read).await {
                Err(crate::Error::Archive(Error::NotConfigured(why))) => {
                    return Err(Code::FailedPrecondition.error(format!("there is no database for limits: {why}")));
                }
                found => found?,
            };
        redirect(&mut shared.database.server)?;
        let postgres = connect_postgres(self.0.client.clone(), namespace, &shared.database);
        Ok((LockTables { postgres, layout: shared.layout }, shared.enables_api))
    }
}

fn redirect(server: &mut Server) -> Result<(), Error> {
    if let Some(given) = std::env::var(ADDRESS_VARIABLE).ok().filter(|given| !given.is_empty()) {
        let parts = given.rsplit_once(':').and_then(|(host, port)| Some((host.to_owned(), port.parse().ok()?)));
        let malformed = || Error::Config(format!("{ADDRESS_VARIABLE}: {given:?} is not HOST:PORT"));
        (server.host, server.port) = parts.ok_or_else(malformed)?;
    }
    Ok(())
}

impl Source {
    async fn depot(&self, address: &str) -> Result<Depot, crate::Error> {
        let (namespace, persistence) = self.setting(address, "persistence", workflows::Persistence::read).await?;
        Ok(persistence.depot(namespace, self.instance_id.as_deref()))
    }

    /// What `read` makes of one key of the config, and the config's namespace.
    async fn setting<T>(
        &self,
        address: &str,
        key: &str,
        read: fn(&Object) -> Result<Option<T>, workflows::ConfigError>,
    ) -> Result<(&str, T), crate::Error> {
        let (name, mut refusal) = (&self.config_map, None);
        for namespace in &self.namespaces {
            let config_maps = Collection::new(self.client.clone(), address, Kind::ConfigMap, Some(namespace))?;
            let found = match config_maps.get(name, Part::Everything).await {
                Err(error @ cluster::Error::Forbidden(_)) => refusal.replace(error).and(None),
                found => found?,
            };
            let Some(found) = found else { continue };
            let invalid = |why: String| Error::Config(format!("the ConfigMap {namespace}/{name} is invalid: {why}"));
            let found = Object::parse(&found.to_string()).map_err(|error| invalid(error.to_string()))?;
            let setting = read(&found).map_err(|error| invalid(error.to_string()))?;
            let missing = || Error::NotConfigured(format!("the ConfigMap {namespace}/{name} has no `{key}`"));
            return Ok((namespace, setting.ok_or_else(missing)?));
        }
        let missing = format!("there is no ConfigMap {name} in {}", self.namespaces.join(" or "));
        let hint = format!("\nIf the controller's is elsewhere, set {CONFIG_VARIABLE}=NAMESPACE/NAME.");
        Err(refusal.map_or_else(|| Error::NotConfigured(missing + &hint).into(), Into::into))
    }

    fn connect(&self, depot: Depot) -> Result<(Depot, Persistence), Error> {
        let mut reached = depot.clone();
        match &mut reached.backing {
            Backing::Postgres(database) => redirect(&mut database.server)?,
            // A file that was made here would be an empty archive that no controller writes to.
            Backing::Sqlite(path) if !path.exists() => {
                let path = path.display();
                return Err(Error::Config(format!("the controller's database is the file {path}, which is not here")));
            }
            Backing::Sqlite(_) => {}
        }
        let persistence = open_depot(&reached, |it| connect_postgres(self.client.clone(), &depot.namespace, it));
        Ok((depot, persistence))
    }
}
