//! The backend for what is kept in a Kubernetes cluster.

mod argo;
pub(crate) mod artifacts;
mod bearer;
mod connection;
mod crons;
pub(crate) mod document;
mod edit;
mod error;
pub(crate) mod logs;
mod objects;
mod patch;
mod rerun;
mod stowage;
mod submit;
mod templates;
mod watch;
mod workflows;

use std::sync::Arc;

use kube::Client;
use serde_json::Value;
use tiphys_api::names::label;

pub use self::bearer::Doorway;
pub use self::connection::Connection;
pub use self::crons::{Cron, CronWorkflows};
pub(crate) use self::edit::carry_over;
pub use self::error::Error;
pub(crate) use self::error::root_cause;
pub use self::objects::Dependents;
pub(crate) use self::objects::{Collection, Kind, Part, despite_conflicts};
pub use self::stowage::Stowage;
pub use self::submit::{Delivery, Origin, Prepared, Stored};
pub(crate) use self::submit::{look_up, workflow_from_template};
pub use self::templates::{Template, Templates};
pub(crate) use self::watch::{Patience, Seen};
use crate::Selector;
use crate::archive::Database;
use crate::remote::{Objects, Server};

/// A cluster as one user sees it.
#[derive(Clone)]
pub struct Cluster {
    client: Client,
    /// For errors.
    address: String,
    namespace: String,
    /// Objects with another instance ID belong to another controller, and are left alone.
    instance_id: Option<String>,
    /// Takes every request in place of Kubernetes, and knows its own instance ID.
    server: Option<Arc<Server>>,
    database: Database,
}

impl Cluster {
    pub(crate) fn through(server: Server, namespace: String) -> Self {
        let (client, address) = server.connection();
        let database = Database::near(client.clone(), &namespace, None);
        Self { client, address, namespace, instance_id: None, server: Some(Arc::new(server)), database }
    }

    pub(crate) fn server(&self) -> Option<&Server> {
        self.server.as_deref()
    }

    pub fn client(&self) -> &Client {
        &self.client
    }

    /// The one that was asked for, or else that of the kubeconfig's context.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// Without this, the controller's database is looked for with this cluster's own client.
    #[must_use]
    pub fn with_database(self, database: Database) -> Self {
        Self { database, ..self }
    }

    pub(crate) fn instance_id(&self) -> Option<&str> {
        self.instance_id.as_deref()
    }

    /// The objects of a kind in one namespace, or in all.
    pub(crate) fn collection(&self, kind: Kind, namespace: Option<&str>) -> Result<Collection, Error> {
        let mut collection = Collection::new(self.client.clone(), &self.address, kind, namespace)?;
        collection.served = self.server().cloned().map(|server| Objects::new(server, kind, namespace));
        Ok(collection)
    }

    /// A label selector for those of our instance's objects that may match `labels`.
    pub(crate) fn selector(&self, labels: &Selector) -> String {
        let instance = match &self.instance_id {
            Some(id) => format!("{}={id}", label::CONTROLLER_INSTANCE_ID),
            None => format!("!{}", label::CONTROLLER_INSTANCE_ID),
        };
        labels.plain_terms().chain(self.server.is_none().then_some(instance)).collect::<Vec<_>>().join(",")
    }

    /// By namespace and name.
    pub(crate) async fn list_ours(
        &self,
        kind: Kind,
        labels: &Selector,
        in_every_namespace: bool,
    ) -> Result<Vec<Value>, Error> {
        let mut found = Vec::new();
        let mut keep = |object: Value| {
            let matches = labels.matches(|key| object["metadata"]["labels"][key].as_str());
            found.extend(matches.then_some(object));
        };
        let collection = self.collection(kind, (!in_every_namespace).then_some(self.namespace()))?;
        collection.list(&self.selector(labels), Part::Everything, &mut keep).await?;
        Ok(found)
    }

    pub(crate) fn require_ours(&self, object: &Value) -> Result<(), Error> {
        let owner = object["metadata"]["labels"][label::CONTROLLER_INSTANCE_ID].as_str();
        if owner == self.instance_id.as_deref() || self.server.is_some() {
            return Ok(());
        }
        Err(Error::OtherInstance { name: document::metadata(object, "name").to_owned(), id: owner.map(str::to_owned) })
    }

    pub(crate) fn mark_as_ours(&self, object: &mut Value) {
        if let Some(id) = &self.instance_id {
            object["metadata"]["labels"][label::CONTROLLER_INSTANCE_ID] = id.as_str().into();
        }
    }
}
