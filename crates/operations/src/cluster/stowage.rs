//! Nodes that a Workflow holds compressed, or that are offloaded to the controller's database.

use jiff::Timestamp;
use serde_json::{Map, Value, json};
use tiphys_api::names::label;
use tiphys_cluster::workflows::Stowing;
use tiphys_store::DatabaseError;
use tiphys_store::nodes::Nodes;
use tiphys_store::persistence::{Layer, Persistence, Run};

use super::document::{self, COMPRESSED_NODES, OFFLOADED_VERSION};
use super::{Cluster, Kind};
use crate::workflows::{Detail, Key, Record};
use crate::{Error, archive};

const NODE_FIELDS: [&str; 3] = ["nodes", COMPRESSED_NODES, OFFLOADED_VERSION];

/// How a Workflow held its nodes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stowage {
    Plain,
    Packed,
    /// With the version, if changes can be laid on it.
    Offloaded(Option<String>),
}

impl Cluster {
    pub(crate) async fn persistence(&self) -> Result<Persistence, Error> {
        if self.server.is_some() {
            return Err(crate::remote::unsupported("reading the controller's database"));
        }
        Box::pin(self.database.open(&self.address)).await
    }

    pub(crate) async fn lock_tables(&self) -> Result<(tiphys_store::locks::LockTables, bool), Error> {
        Box::pin(self.database.lock_tables(&self.address)).await
    }

    /// Makes a Workflow's nodes plain `status.nodes`, wherever they are. If it fails, it changes nothing.
    pub async fn unfold_nodes(&self, workflow: &mut Value) -> Result<Stowage, Error> {
        let unreadable = |why| Error::from(super::Error::Unreadable(why));
        let Some(version) = document::status_text(workflow, OFFLOADED_VERSION).map(str::to_owned) else {
            let was_packed = document::unpack_nodes(workflow).map_err(unreadable)?;
            return Ok(if was_packed { Stowage::Packed } else { Stowage::Plain });
        };
        let found = self.persistence().await?.read_nodes(document::metadata(workflow, "uid"), &version).await?;
        document::set_nodes(workflow, OFFLOADED_VERSION, found.nodes.into_json().map_err(DatabaseError::Damaged)?);
        Ok(Stowage::Offloaded((found.layers > 0).then_some(version)))
    }

    /// Whatever can be read of a Workflow, with its nodes.
    pub(crate) async fn unfolded(&self, mut workflow: Value, detail: Detail) -> Record {
        let is_offloaded = document::status_text(&workflow, OFFLOADED_VERSION).is_some();
        let failure = if is_offloaded { Box::pin(self.unfold_nodes(&mut workflow)).await.err() } else { None };
        let mut record = document::record(workflow, detail);
        record.fault = failure.map(|error| format!("its nodes are offloaded, and {error}")).or(record.fault);
        record
    }

    /// Rewrites a patch that replaces some of `status.nodes`, for a Workflow that holds them in another form.
    /// `workflow` has all of its nodes, as they are to be.
    pub(super) async fn refold(
        &self,
        key: &Key,
        was: &Stowage,
        mut workflow: Value,
        patch: &mut Value,
    ) -> Result<(), Error> {
        let status = patch.get_mut("status").and_then(Value::as_object_mut).filter(|_| *was != Stowage::Plain);
        let Some((changed, status)) = status.and_then(|status| Some((status.remove("nodes")?, status))) else {
            return Ok(());
        };
        if let Stowage::Offloaded(Some(parent)) = was {
            status.insert(
                OFFLOADED_VERSION.to_owned(),
                self.offload(key, Some(parent), &Nodes::from_json(&changed)).await?,
            );
            return Ok(());
        }
        self.fold_nodes(key, &mut workflow).await?;
        status.extend(NODE_FIELDS.map(|field| (field.to_owned(), workflow["status"][field].take())));
        Ok(())
    }

    /// Compresses or offloads `status.nodes`, if their size asks for that.
    pub(super) async fn fold_nodes(&self, key: &Key, workflow: &mut Value) -> Result<(), Error> {
        if let Some(nodes) = fit(workflow)? {
            workflow["status"][OFFLOADED_VERSION] = self.offload(key, None, &nodes).await?;
        }
        Ok(())
    }

    /// Creates a Workflow that has plain nodes, however many.
    pub(super) async fn create_folded(&self, mut workflow: Value) -> Result<Value, Error> {
        let workflows = self.collection(Kind::Workflow, Some(document::metadata(&workflow, "namespace")))?;
        let Some(nodes) = fit(&mut workflow)? else { return Ok(workflows.create(&workflow, false).await?) };
        // Nodes are offloaded under a UID, which it does not have yet. Until they are, this keeps the controller away.
        workflow["metadata"]["labels"][label::COMPLETED] = "true".into();
        let key = document::key(&workflows.create(&workflow, false).await?);
        let release = async {
            let status = json!({OFFLOADED_VERSION: self.offload(&key, None, &nodes).await?});
            let patch = json!({"metadata": {"uid": key.uid, "labels": {label::COMPLETED: null}}, "status": status});
            Ok(workflows.merge(&key.name, &patch).await?)
        };
        let outcome = release.await;
        if outcome.is_err() {
            // Why it could not be started matters more than a failure to tidy up.
            workflows.delete(&key.name, &key.uid).await.ok();
        }
        outcome
    }

    async fn offload(
        &self,
        Key { namespace, name, uid }: &Key,
        on: Option<&str>,
        nodes: &Nodes,
    ) -> Result<Value, Error> {
        let run = Run { namespace: namespace.clone(), name: name.clone(), uid: uid.clone() };
        let layer = Layer::new(run, on, nodes, Timestamp::now());
        let version = layer.version().into();
        let is_written = self.persistence().await?.write_nodes(layer).await?;
        Ok(is_written.then_some(version).ok_or(super::Error::Conflict(format!("the nodes of {name} have changed")))?)
    }
}

/// Compresses the nodes if they are too large. If they are still too large then, it takes them out.
fn fit(workflow: &mut Value) -> Result<Option<Nodes>, Error> {
    let Stowing { max_bytes, compression, .. } = Stowing::from_environment().map_err(archive::Error::Config)?;
    let status = workflow.get_mut("status").and_then(Value::as_object_mut);
    let is_large =
        |status: &&mut Map<_, _>| status.get("nodes").is_some_and(|it: &Value| it.to_string().len() > max_bytes);
    let Some(status) = status.filter(is_large) else { return Ok(None) };
    let nodes = Nodes::from_json(&status.remove("nodes").unwrap_or_default());
    let Some(packed) = nodes.pack(compression).ok().filter(|it| it.len() <= max_bytes) else { return Ok(Some(nodes)) };
    status.insert(COMPRESSED_NODES.to_owned(), packed.into());
    Ok(None)
}
