//! Server-side apply of one manifest.

use std::time::Duration;

use kube::api::{Api, ApiResource, DeleteParams, DynamicObject, GroupVersionKind, Patch, PatchParams};
use kube::{Client, ResourceExt};
use serde_json::Value;

use super::{Change, Error, OURS, Progress};
use crate::cluster::root_cause;

const FIELD_MANAGER: &str = "tiphys-install";
pub(super) const CRD: &str = "CustomResourceDefinition";
pub(super) const ESTABLISH_TIMEOUT: Duration = Duration::from_secs(60);
const ESTABLISH_POLL: Duration = Duration::from_millis(100);

/// One of our manifests, and its place in the cluster.
pub(crate) struct Object<'a> {
    pub(super) manifest: &'a Value,
    name: &'a str,
    api: Api<DynamicObject>,
}

impl<'a> Object<'a> {
    pub(crate) fn new(client: &Client, manifest: &'a Value) -> Self {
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

    pub(crate) async fn apply(&self) -> Result<Change, Error> {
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

    pub(super) async fn wait_until_established(&self) -> Result<(), Error> {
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

    pub(crate) async fn delete_if_ours(&self) -> Result<bool, Error> {
        let found = self.live().await?.as_ref().is_some_and(is_ours);
        if found {
            self.delete().await?;
        }
        Ok(found)
    }

    /// Returns whether it was there.
    pub(crate) async fn delete(&self) -> Result<bool, Error> {
        match self.api.delete(self.name, &DeleteParams::default()).await {
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(false),
            outcome => outcome.map(|_| true).map_err(self.failed_to("delete")),
        }
    }

    pub(crate) async fn live(&self) -> Result<Option<DynamicObject>, Error> {
        self.api.get_opt(self.name).await.map_err(self.failed_to("read"))
    }

    fn title(&self) -> String {
        format!("{}/{}", self.manifest["kind"].as_str().unwrap_or_default().to_lowercase(), self.name)
    }

    pub(crate) fn changed(&self, change: Change) -> Progress {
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
