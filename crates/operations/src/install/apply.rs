//! Applies an installation to a cluster.

use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind, ListParams};
use kube::{Client, ResourceExt};
use serde_json::Value;

use super::object::{CRD, ESTABLISH_TIMEOUT, Object};
use super::{Controller, Half, Installation, rbac};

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
    /// Two controllers would both drive every workflow or app.
    ArgoIsRunning { half: Half, pod: String },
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
    /// Returns once the CRDs can be used. It does not wait for the controller's pod.
    pub async fn apply(&self, client: &Client, mut report: impl FnMut(Progress)) -> Result<(), Error> {
        let manifests = self.manifests();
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
            if let Some(pod) = argo_controller(client, controller).await {
                report(Progress::ArgoIsRunning { half: controller.half, pod });
            }
        }
        Ok(())
    }
}

/// Only a hint, so a user who may not list pods just goes without it.
async fn argo_controller(client: &Client, controller: &Controller) -> Option<String> {
    let pods = ApiResource::from_gvk(&GroupVersionKind::gvk("", "v1", "Pod"));
    let pods = Api::<DynamicObject>::namespaced_with(client.clone(), &controller.namespace, &pods);
    // As Argo's manifests and its Helm charts label them.
    let selectors: &[&str] = match controller.half {
        Half::Workflows => &["app=workflow-controller", "app.kubernetes.io/component=workflow-controller"],
        Half::Apps => &["app.kubernetes.io/name=argocd-application-controller"],
    };
    for selector in selectors {
        if let Some(pod) = pods.list(&ListParams::default().labels(selector)).await.ok()?.items.first() {
            return Some(pod.name_any());
        }
    }
    None
}
