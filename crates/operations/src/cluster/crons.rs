//! The verbs for CronWorkflows.

use std::path::PathBuf;

use serde_json::Value;
use tiphys_api::json::Json;
use tiphys_api::workflow::CronWorkflow;
use tiphys_workflow::cron;

use super::objects::{Collection, Kind, despite_conflicts};
use super::{Cluster, Prepared, document};
use crate::inputs::CronAdjustments;
use crate::inputs::batch::Batch;
use crate::inputs::resource::Kind as InputKind;
use crate::remote::Route;
use crate::{Error, Selector, lint};

pub struct CronWorkflows {
    cluster: Cluster,
}

/// A CronWorkflow as the cluster holds it.
#[derive(Clone, Debug)]
pub struct Cron {
    /// As far as it can be read.
    pub resource: CronWorkflow,
    pub document: Value,
}

impl Cron {
    fn new(document: Value) -> Self {
        Self { resource: CronWorkflow::from_json_with_problems(document.clone()).0, document }
    }

    pub fn name(&self) -> &str {
        document::metadata(&self.document, "name")
    }

    pub fn namespace(&self) -> &str {
        document::metadata(&self.document, "namespace")
    }
}

impl CronWorkflows {
    pub fn new(cluster: Cluster) -> Self {
        Self { cluster }
    }

    /// Checks the CronWorkflows in files and folders. References resolve to the cluster's templates.
    pub async fn lint(&self, paths: &[PathBuf]) -> Result<lint::Outcome, Error> {
        let batch = self.read(paths);
        Ok(batch.lint(&self.cluster.look_up(&batch).await?))
    }

    /// Refuses them all if any is not valid.
    pub async fn prepare(&self, paths: &[PathBuf], asked: &CronAdjustments) -> Result<Prepared<CronWorkflow>, Error> {
        let batch = self.read(paths);
        let (items, warnings) = batch.crons(&self.cluster.look_up(&batch).await?, asked)?;
        Ok(Prepared { items, warnings })
    }

    pub async fn create(&self, cron: &CronWorkflow) -> Result<Cron, Error> {
        Ok(Cron::new(self.beside(cron)?.create(&self.object(cron), false).await?))
    }

    /// Replaces the spec, the labels and the annotations. The counts and the place in the schedule stay.
    pub async fn update(&self, cron: &CronWorkflow) -> Result<Cron, Error> {
        let collection = self.beside(cron)?;
        despite_conflicts(async || {
            let stored = Cron::new(collection.require(cron.metadata.name.as_deref().unwrap_or_default()).await?);
            self.cluster.require_ours(&stored.document)?;
            let mut wanted = cron.clone();
            cron::carry_over(&stored.resource.metadata, &mut wanted.metadata);
            Ok(Cron::new(collection.replace(&document::updated(stored.document, &self.object(&wanted))).await?))
        })
        .await
    }

    pub async fn get(&self, name: &str) -> Result<Cron, Error> {
        let object = self.cluster.stored(Kind::CronWorkflow, name).await?;
        self.cluster.require_ours(&object)?;
        Ok(Cron::new(object))
    }

    /// By namespace and name.
    pub async fn list(&self, labels: &Selector, in_every_namespace: bool) -> Result<Vec<Cron>, Error> {
        let found = self.cluster.list_ours(Kind::CronWorkflow, labels, in_every_namespace).await?;
        Ok(found.into_iter().map(Cron::new).collect())
    }

    /// Kubernetes then deletes its workflows.
    pub async fn delete(&self, cron: &Cron) -> Result<(), Error> {
        Ok(self.beside(&cron.resource)?.delete(cron.name(), document::metadata(&cron.document, "uid")).await?)
    }

    pub async fn set_suspended(&self, name: &str, is_suspended: bool) -> Result<Cron, Error> {
        if let Some(server) = self.cluster.server() {
            let verb = if is_suspended { "suspend" } else { "resume" };
            let route = Route::of(&["cron-workflows", self.cluster.namespace(), name, verb]);
            return Ok(Cron::new(server.send(http::Method::PUT, route, &serde_json::json!({})).await?));
        }
        let change = async |cron: &mut CronWorkflow| {
            cron::set_suspended(cron, is_suspended);
            Ok(())
        };
        Ok(Cron::new(self.beside(&self.get(name).await?.resource)?.edit(name, change).await?.object))
    }

    fn read(&self, paths: &[PathBuf]) -> Batch {
        Batch::read(paths, InputKind::CronWorkflow, self.cluster.namespace())
    }

    fn beside(&self, cron: &CronWorkflow) -> Result<Collection, super::Error> {
        let namespace = cron.metadata.namespace.as_deref().unwrap_or(self.cluster.namespace());
        self.cluster.collection(Kind::CronWorkflow, Some(namespace))
    }

    fn object(&self, cron: &CronWorkflow) -> Value {
        let mut object = cron.to_json();
        self.cluster.mark_as_ours(&mut object);
        object
    }
}
