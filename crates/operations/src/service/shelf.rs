//! Where templates, CronWorkflows and event bindings are kept: in a cluster, or beside the runs of this machine.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};
use tiphys_api::json::Json;
use tiphys_api::workflow::Workflow;

use super::{Installation, Place, Service};
use crate::cluster::{Cluster, Dependents, Kind, Part, document};
use crate::inputs::batch::{Batch, Found};
use crate::local::{Host, Runs};
use crate::{Caller, Code, Error, Selector};

pub(super) enum Shelf {
    /// With the caller's own rights.
    Cluster(Cluster, Arc<Installation>),
    Local(Runs, Arc<Host>),
}

impl Service {
    pub(super) async fn shelf(&self, caller: &Caller, namespace: Option<&str>) -> Result<Shelf, Error> {
        match &self.place {
            Place::Local(host) => Ok(Shelf::Local(Runs::open()?, Arc::clone(host))),
            Place::Cluster(installation) => {
                Ok(Shelf::Cluster(caller.cluster(namespace).await?, Arc::clone(installation)))
            }
        }
    }
}

impl Shelf {
    pub(super) async fn get(&self, kind: Kind, namespace: &str, name: &str) -> Result<Value, Error> {
        let found = match self {
            Self::Cluster(cluster, _) => {
                let found = cluster.collection(kind, Some(namespace))?.get(name, Part::Everything).await?;
                found.iter().try_for_each(|object| cluster.require_ours(object))?;
                found
            }
            Self::Local(runs, _) => runs.resource(kind, namespace, name)?,
        };
        found.ok_or_else(|| Code::NotFound.error(format!("{}.argoproj.io {name:?} not found", kind.plural())))
    }

    /// By namespace and name.
    pub(super) async fn list(
        &self,
        kind: Kind,
        namespace: Option<&str>,
        labels: &Selector,
    ) -> Result<Vec<Value>, Error> {
        match self {
            Self::Cluster(cluster, _) => Ok(cluster.list_ours(kind, labels, namespace.is_none()).await?),
            Self::Local(runs, _) => {
                let mut found = runs.resources(kind, namespace)?;
                found.retain(|object| labels.matches(|key| object["metadata"]["labels"][key].as_str()));
                Ok(found)
            }
        }
    }

    pub(super) async fn create(&self, kind: Kind, mut object: Value, dry_run: bool) -> Result<Value, Error> {
        match self {
            Self::Cluster(cluster, _) => {
                cluster.mark_as_ours(&mut object);
                let collection = cluster.collection(kind, Some(document::metadata(&object, "namespace")))?;
                Ok(collection.create(&object, dry_run).await?)
            }
            Self::Local(runs, host) => runs.create_resource(kind, object, dry_run).inspect(|_| host.reschedule()),
        }
    }

    /// Fails with a conflict unless `object` has the stored one's `resourceVersion`.
    pub(super) async fn replace(&self, kind: Kind, mut object: Value) -> Result<Value, Error> {
        match self {
            Self::Cluster(cluster, _) => {
                cluster.mark_as_ours(&mut object);
                Ok(cluster.collection(kind, Some(document::metadata(&object, "namespace")))?.replace(&object).await?)
            }
            Self::Local(runs, host) => runs.replace_resource(kind, &object).inspect(|_| host.reschedule()),
        }
    }

    pub(super) async fn delete(&self, kind: Kind, object: &Value, dependents: Dependents) -> Result<(), Error> {
        let key = document::key(object);
        match self {
            Self::Cluster(cluster, _) => {
                Ok(cluster.collection(kind, Some(&key.namespace))?.delete_with(&key.name, &key.uid, dependents).await?)
            }
            Self::Local(runs, host) => runs.delete_resource(kind, &key).inspect(|()| host.reschedule()),
        }
    }

    /// What a batch refers to, by namespace.
    pub(super) async fn look_up(&self, batch: &Batch) -> Result<BTreeMap<String, Found>, Error> {
        match self {
            Self::Cluster(cluster, installation) => {
                let mut by_namespace = cluster.look_up(batch).await?;
                // With no config to be had, a manifest must stand by itself.
                let config = installation.settings.config().await.unwrap_or_default();
                for (mut object, found) in batch.objects().into_iter().zip(by_namespace.values_mut()) {
                    let spec =
                        ["/spec/workflowSpec", "/spec"].iter().find_map(|at| object.pointer_mut(at).map(Value::take));
                    let spec = Workflow::from_json_with_problems(json!({"spec": spec})).0.spec;
                    found.excused = config.made_good_by_defaults(&spec, found.resources().library);
                }
                Ok(by_namespace)
            }
            Self::Local(runs, host) => host.look_up(runs, batch).await,
        }
    }
}
