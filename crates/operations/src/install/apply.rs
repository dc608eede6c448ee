//! Applies an installation to a cluster.

use serde_json::Value;
use tiphys_cluster::twin::{ArgoPod, Program};

use super::object::{CRD, ESTABLISH_TIMEOUT, Object};
use super::{Controller, Half, Installation, rbac, server};
use crate::cluster::Cluster;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {action} {object}: {cause}")]
    Request { action: &'static str, object: String, cause: String },
    #[error("the API server did not establish {object} within {ESTABLISH_TIMEOUT:?}; its conditions are {conditions}")]
    NotEstablished { object: String, conditions: Value },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Progress {
    /// The object is named as kubectl names it: `deployment/tiphys-controller`.
    Object { object: String, change: Change },
    /// Ours does no work beside it. `remedy` is the command that stops it.
    ArgoIsRunning { program: &'static str, remedy: String },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Created,
    Configured,
    Unchanged,
    Deleted,
    /// A CRD that something else installed. Tiphys runs on it as it is.
    Kept,
}

impl Installation {
    /// Whether it is of one half, and would replace or double a server of both that runs in `argocd_namespace`.
    pub async fn would_split_a_server(&self, cluster: &Cluster, argocd_namespace: &str) -> bool {
        let ([controller], true) = (self.deployed(), self.has_server) else { return false };
        let reference = server::reference(argocd_namespace);
        // Whoever may not read that server cannot change it either.
        let live = Object::new(cluster.client(), &reference).live().await.ok().flatten();
        live.is_some_and(|live| server::is_shared_by(&live.data, controller))
    }

    /// Returns once the CRDs can be used. It does not wait for the controller's pod.
    pub async fn apply(&self, cluster: &Cluster, mut report: impl FnMut(Progress)) -> Result<(), Error> {
        let (client, manifests) = (cluster.client(), self.manifests());
        let objects = manifests.iter().map(|manifest| Object::new(client, manifest));
        let (definitions, others): (Vec<_>, Vec<_>) = objects.partition(|object| object.manifest["kind"] == CRD);
        for definition in &definitions {
            report(definition.changed(definition.apply().await?));
        }
        for definition in &definitions {
            definition.wait_until_established().await?;
        }
        for object in &others {
            report(object.changed(object.apply().await?));
        }
        let of_server = self.server().map(|server| server.superseded()).unwrap_or_default();
        for binding in self.deployed().iter().filter_map(rbac::superseded).chain(of_server) {
            let superseded = Object::new(client, &binding);
            if superseded.delete_if_ours().await? {
                report(superseded.changed(Change::Deleted));
            }
        }
        for controller in self.deployed() {
            for pod in argo_controllers(cluster, controller).await {
                report(Progress::ArgoIsRunning { program: pod.program.name(), remedy: pod.launch.remedy() });
            }
        }
        Ok(())
    }
}

/// Only a hint, so a user who may not list pods just goes without it.
async fn argo_controllers(cluster: &Cluster, controller: &Controller) -> Vec<ArgoPod> {
    let mut pods = cluster.argo_pods(&controller.namespace).await.unwrap_or_default().controllers;
    pods.retain(|pod| (pod.program == Program::Workflows) == (controller.half == Half::Workflows));
    pods
}
