//! The limits of semaphores, in ConfigMaps or in the controllers' database.

use http::Method;
use serde_json::{Value, json};
use tiphys_store::DatabaseError;
use tiphys_store::locks::LockTables;
use tiphys_workflow::locks::{Lock, LockKind};

use crate::access::Login;
use crate::cluster::{self, Cluster, Kind, Part, despite_conflicts};
use crate::remote::{Route, Server};
use crate::{Caller, Code, Error};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Home {
    ConfigMap(String),
    Database,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LimitName {
    pub namespace: String,
    pub home: Home,
    pub key: String,
}

pub struct Limits {
    cluster: Cluster,
    caller: Caller,
}

#[derive(Clone, Copy)]
enum Edit {
    Create(i32),
    Update(i32),
    Delete,
}

impl Limits {
    /// `cluster` has the caller's own rights.
    pub fn new(cluster: Cluster, caller: Caller) -> Self {
        Self { cluster, caller }
    }

    pub async fn get(&self, name: &LimitName) -> Result<i32, Error> {
        let lock = name.lock()?;
        if let Some(server) = self.cluster.server() {
            let limit = server.get(name.route()).await?["limit"].as_i64();
            return Ok(limit.and_then(|limit| limit.try_into().ok()).unwrap_or_default());
        }
        let Home::ConfigMap(config_map) = &name.home else {
            let limit = self.tables("get", name).await?.limit(&name.row()).await.map_err(database_failed)?;
            return limit.ok_or_else(|| name.missing());
        };
        let config_maps = self.cluster.collection(Kind::ConfigMap, Some(&name.namespace))?;
        let found = config_maps.get(config_map, Part::Everything).await?.unwrap_or_default();
        let text = found["data"][&name.key].as_str().ok_or_else(|| name.missing())?;
        let limit = lock.read_limit(Some(Some(text))).map_err(|why| Code::InvalidArgument.error(why))?;
        Ok(i32::try_from(limit).unwrap_or(i32::MAX))
    }

    /// A ConfigMap that is not there is created too.
    pub async fn create(&self, name: &LimitName, limit: i32) -> Result<(), Error> {
        self.edit(name, Edit::Create(limit)).await
    }

    pub async fn update(&self, name: &LimitName, limit: i32) -> Result<(), Error> {
        self.edit(name, Edit::Update(limit)).await
    }

    pub async fn delete(&self, name: &LimitName) -> Result<(), Error> {
        self.edit(name, Edit::Delete).await
    }

    async fn edit(&self, name: &LimitName, edit: Edit) -> Result<(), Error> {
        let lock = name.lock()?;
        if let Edit::Create(limit @ ..0) | Edit::Update(limit @ ..0) = edit {
            return Err(Code::InvalidArgument.error(format!("a limit cannot be negative, as {limit} is")));
        }
        if let Some(server) = self.cluster.server() {
            return Ok(name.ask(server, edit).await?);
        }
        let is_done = match &name.home {
            Home::ConfigMap(config_map) => {
                despite_conflicts(async || self.edit_key(config_map, name, edit).await).await?
            }
            Home::Database => self.edit_row(name, edit).await?,
        };
        match edit {
            _ if is_done => self.caller.note(format!("asked to {} the limit of {lock}", edit.verb())),
            Edit::Create(_) => return Err(Code::AlreadyExists.error(format!("{} exists already", name.describe()))),
            Edit::Update(_) | Edit::Delete => return Err(name.missing()),
        }
        Ok(())
    }

    /// Returns whether the key was there, or not, as the edit needs it.
    async fn edit_key(&self, config_map: &str, name: &LimitName, edit: Edit) -> Result<bool, Error> {
        let config_maps = self.cluster.collection(Kind::ConfigMap, Some(&name.namespace))?;
        let found = config_maps.get(config_map, Part::Everything).await?;
        let (value, needs_key) = match edit {
            Edit::Create(limit) => (limit.to_string().into(), false),
            Edit::Update(limit) => (limit.to_string().into(), true),
            Edit::Delete => (Value::Null, true),
        };
        if found.as_ref().is_some_and(|it| it["data"][&name.key].is_string()) != needs_key {
            return Ok(false);
        }
        let data = json!({&name.key: value});
        let written = match found {
            Some(mut found) => {
                let metadata = json!({"resourceVersion": found["metadata"]["resourceVersion"].take()});
                config_maps.merge(config_map, &json!({"metadata": metadata, "data": data})).await
            }
            None => {
                let new =
                    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": config_map}, "data": data});
                config_maps.create(&new, false).await
            }
        };
        match written {
            // Another has made the ConfigMap meanwhile, perhaps for another key.
            Err(cluster::Error::Exists(message)) => Err(cluster::Error::Conflict(message).into()),
            written => Ok(written.map(|_| true)?),
        }
    }

    async fn edit_row(&self, name: &LimitName, edit: Edit) -> Result<bool, Error> {
        let (tables, row) = (self.tables(edit.verb(), name).await?, name.row());
        let is_done = match edit {
            Edit::Create(limit) => tables.create_limit(&row, limit).await,
            Edit::Update(limit) => tables.update_limit(&row, limit).await,
            Edit::Delete => tables.delete_limit(&row).await,
        };
        is_done.map_err(database_failed)
    }

    /// As in Argo, whoever may do this to the namespace's workflows may do it to its limits.
    async fn tables(&self, verb: &str, name: &LimitName) -> Result<LockTables, Error> {
        self.caller.review(verb, "workflows", Some(&name.namespace), None).await?;
        let (tables, enables_api) = self.cluster.lock_tables().await?;
        if !enables_api && self.caller.identity().login != Login::Unbound {
            let why = "the limits in the database are closed to the API: set synchronization.enableAPI in the config";
            return Err(Code::FailedPrecondition.error(why));
        }
        Ok(tables)
    }
}

impl Edit {
    fn verb(self) -> &'static str {
        match self {
            Self::Create(_) => "create",
            Self::Update(_) => "update",
            Self::Delete => "delete",
        }
    }
}

impl LimitName {
    fn lock(&self) -> Result<Lock, Error> {
        let (kind, name) = match &self.home {
            Home::ConfigMap(config_map) => (LockKind::ConfigMap, format!("{config_map}/{}", self.key)),
            Home::Database => (LockKind::DatabaseSemaphore, self.key.clone()),
        };
        Lock { kind, namespace: self.namespace.clone(), name }.checked().map_err(|why| Code::InvalidArgument.error(why))
    }

    /// As Argo's API has them: the type, and the name of the ConfigMap.
    fn place(&self) -> (&'static str, &str) {
        match &self.home {
            Home::ConfigMap(config_map) => ("CONFIGMAP", config_map),
            Home::Database => ("DATABASE", ""),
        }
    }

    fn route(&self) -> Route {
        let (kind, config_map) = self.place();
        Route::of(&["sync", &self.namespace, &self.key]).with("type", kind).with("cmName", config_map)
    }

    async fn ask(&self, server: &Server, edit: Edit) -> Result<(), cluster::Error> {
        let (method, route, limit) = match edit {
            Edit::Create(limit) => (Method::POST, Route::of(&["sync", &self.namespace]), limit),
            Edit::Update(limit) => (Method::PUT, self.route(), limit),
            Edit::Delete => return server.delete(self.route()).await,
        };
        let (kind, config_map) = self.place();
        server
            .send(method, route, &json!({"type": kind, "cmName": config_map, "key": self.key, "limit": limit}))
            .await
            .map(drop)
    }

    fn row(&self) -> String {
        format!("{}/{}", self.namespace, self.key)
    }

    fn describe(&self) -> String {
        match &self.home {
            Home::ConfigMap(config_map) => format!("limit {} in ConfigMap {}/{config_map}", self.key, self.namespace),
            Home::Database => format!("limit {} in the database", self.row()),
        }
    }

    fn missing(&self) -> Error {
        Error::NotFound { what: self.describe(), suggestion: None }
    }
}

fn database_failed(error: DatabaseError) -> Error {
    let code = if matches!(error, DatabaseError::Unavailable(_)) { Code::Unavailable } else { Code::Internal };
    code.error(error.to_string())
}
