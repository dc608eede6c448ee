//! Applies an installation to a cluster.

use std::time::Duration;

use kube::api::{Api, ApiResource, DeleteParams, DynamicObject, GroupVersionKind, ListParams, Patch, PatchParams};
use kube::{Client, ResourceExt};
use serde_json::Value;

use super::{Controller, Half, Installation, OURS, rbac};
use crate::cluster::root_cause;

const FIELD_MANAGER: &str = "tiphys-install";
const CRD: &str = "CustomResourceDefinition";
const ESTABLISH_TIMEOUT: Duration = Duration::from_secs(60);
const ESTABLISH_POLL: Duration = Duration::from_millis(100);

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
        for controller in self.deployed() {
            if let Some(superseded) = rbac::superseded(controller).as_ref().map(|it| Object::new(client, it))
                && superseded.delete_if_ours().await?
            {
                report(superseded.changed(Change::Deleted));
            }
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

/// One of our manifests, and its place in the cluster.
struct Object<'a> {
    manifest: &'a Value,
    name: &'a str,
    api: Api<DynamicObject>,
}

impl<'a> Object<'a> {
    fn new(client: &Client, manifest: &'a Value) -> Self {
        let text = |value: &'a Value| value.as_str().unwrap_or_default();
        let api_version = text(&manifest["apiVersion"]);
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, text(&manifest["kind"])));
        let api = match manifest["metadata"]["namespace"].as_str() {
            Some(namespace) => Api::namespaced_with(client.clone(), namespace, &resource),
            None => Api::all_with(client.clone(), &resource),
        };
        Self { manifest, name: text(&manifest["metadata"]["name"]), api }
    }

    async fn apply(&self) -> Result<Change, Error> {
        let before = self.live().await?;
        match (&before, self.manifest["kind"].as_str()) {
            (Some(live), Some(CRD)) if !is_ours(live) => return Ok(Change::Kept),
            (Some(_), Some("Namespace")) => return Ok(Change::Unchanged),
            _ => {}
        }
        let (params, patch) = (PatchParams::apply(FIELD_MANAGER).force(), Patch::Apply(self.manifest));
        let after = self.api.patch(self.name, &params, &patch).await.map_err(self.failed_to("apply"))?;
        // A status that moves on meanwhile changes the resourceVersion too, but not the generation.
        let revision = |object: &DynamicObject| match object.metadata.generation {
            Some(generation) => Some(generation.to_string()),
            None => object.resource_version(),
        };
        Ok(match before {
            None => Change::Created,
            Some(before) if revision(&before) == revision(&after) => Change::Unchanged,
            Some(_) => Change::Configured,
        })
    }

    async fn wait_until_established(&self) -> Result<(), Error> {
        let deadline = tokio::time::Instant::now() + ESTABLISH_TIMEOUT;
        loop {
            let conditions = self.live().await?.map(|live| live.data["status"]["conditions"].clone());
            let conditions = conditions.unwrap_or_default();
            let mut each = conditions.as_array().into_iter().flatten();
            if each.any(|condition| condition["type"] == "Established" && condition["status"] == "True") {
                return Ok(());
            }
            if tokio::time::Instant::now() >= deadline {
                return Err(Error::NotEstablished { object: self.title(), conditions });
            }
            tokio::time::sleep(ESTABLISH_POLL).await;
        }
    }

    async fn delete_if_ours(&self) -> Result<bool, Error> {
        let found = self.live().await?.as_ref().is_some_and(is_ours);
        if found {
            self.api.delete(self.name, &DeleteParams::default()).await.map_err(self.failed_to("delete"))?;
        }
        Ok(found)
    }

    async fn live(&self) -> Result<Option<DynamicObject>, Error> {
        self.api.get_opt(self.name).await.map_err(self.failed_to("read"))
    }

    fn title(&self) -> String {
        format!("{}/{}", self.manifest["kind"].as_str().unwrap_or_default().to_lowercase(), self.name)
    }

    fn changed(&self, change: Change) -> Progress {
        Progress::Object { object: self.title(), change }
    }

    fn failed_to(&self, action: &'static str) -> impl FnOnce(kube::Error) -> Error {
        move |error| {
            let cause = match error {
                kube::Error::Api(status) => status.message,
                other => root_cause(&other),
            };
            Error::Request { action, object: self.title(), cause }
        }
    }
}

fn is_ours(live: &DynamicObject) -> bool {
    live.labels().get(OURS.0).is_some_and(|value| value == OURS.1)
}
