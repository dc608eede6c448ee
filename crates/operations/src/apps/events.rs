//! Kubernetes Events: those of an object, and those that tell who did what to an app.

use jiff::Timestamp;
use serde_json::{Value, json};
use tiphys_cluster::driver::Destination;
use tiphys_gitops::effect::{Address, Effect, Verb};

use super::error::refused;
use crate::{Caller, ControlPlane, Error};

const MAX_EVENTS: usize = 500;

/// Oldest first. Both arguments are the API server's own words, so they are safe in a URL.
pub(super) async fn events_of(cluster: &Destination, namespace: &str, uid: &str) -> Result<Vec<Value>, Error> {
    let scope = if namespace.is_empty() { String::new() } else { format!("/namespaces/{namespace}") };
    let path = format!("/api/v1{scope}/events?limit={MAX_EVENTS}&fieldSelector=involvedObject.uid%3D{uid}");
    let Value::Array(mut events) = cluster.read(path).await.map_err(refused)?["items"].take() else {
        return Ok(Vec::new());
    };
    for event in &mut events {
        event["metadata"].as_object_mut().and_then(|metadata| metadata.remove("managedFields"));
        event.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
    }
    events.sort_by_cached_key(|it| it["lastTimestamp"].as_str().or(it["eventTime"].as_str()).map(str::to_owned));
    Ok(events)
}

impl ControlPlane {
    /// Of an app or a set.
    pub(crate) async fn events_about(&self, object: &Value) -> Result<Vec<Value>, Error> {
        let [namespace, uid] = ["namespace", "uid"].map(|field| object["metadata"][field].as_str().unwrap_or_default());
        events_of(&Destination::of(self.cluster().client().clone()), namespace, uid).await
    }

    /// Tells of a deed in the audit log, and in an Event of the app or set. The deed stands even if that fails.
    pub(crate) async fn record(&self, caller: &Caller, object: &Value, reason: &str, deed: &str) {
        caller.note(deed);
        let [namespace, name, uid] =
            ["namespace", "name", "uid"].map(|field| object["metadata"][field].as_str().unwrap_or_default());
        let now = format!("{:.0}", Timestamp::now());
        let body = json!({
            "metadata": {"generateName": format!("{name}."), "annotations": {"user": caller.name()}},
            "involvedObject": {
                "apiVersion": object["apiVersion"], "kind": object["kind"], "namespace": namespace, "name": name, "uid": uid,
            },
            "type": "Normal", "reason": reason, "message": format!("{} {deed}", caller.name()),
            "source": {"component": "argocd-server"}, "count": 1, "firstTimestamp": now, "lastTimestamp": now,
        });
        let [api_version, kind, plural, namespace, name] =
            ["v1", "Event", "events", namespace, name].map(str::to_owned);
        let address = Address { api_version, kind, plural, namespace, name };
        let write = Effect::Write { address, verb: Verb::Create, body, dry_run: false, strict: false };
        if let Err(error) = Destination::of(self.cluster().client().clone()).perform(&write).await {
            tracing::warn!(%error, "cannot write an Event");
        }
    }
}
