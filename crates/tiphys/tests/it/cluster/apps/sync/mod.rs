//! Syncs, in the situations that users have reported against Argo CD.

mod automated;
mod drift;
mod hooks;
mod operations;
mod order;

use serde_json::{Value, json};

use super::harness::Cd;
use crate::cluster::harness::merge;

/// `marks` are annotations of Argo CD without their prefix, as in `hook=PreSync sync-wave=1`.
fn marked(mut object: Value, marks: &str) -> Value {
    for (key, value) in marks.split_whitespace().filter_map(|mark| mark.split_once('=')) {
        object["metadata"]["annotations"][format!("argocd.argoproj.io/{key}")] = value.into();
    }
    object
}

fn object(api_version: &str, kind: &str, name: &str, body: Value) -> Value {
    let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}});
    merge(&mut object, body);
    object
}

fn plain_map(name: &str) -> Value {
    super::harness::config_map(name, json!({"k": "v"}))
}

/// A Deployment or StatefulSet of one pod, with `pod` laid over that pod's spec.
fn workload(kind: &str, name: &str, pod: Value) -> Value {
    let container = json!({"name": "main", "image": "busybox:1.37", "command": ["sleep", "3600"]});
    let mut spec = json!({"containers": [container], "terminationGracePeriodSeconds": 0});
    merge(&mut spec, pod);
    let labels = json!({"app": name});
    let template = json!({"metadata": {"labels": labels}, "spec": spec});
    object(
        "apps/v1",
        kind,
        name,
        json!({"spec": {"replicas": 1, "selector": {"matchLabels": labels}, "template": template}}),
    )
}

/// Its pod is never scheduled, so it costs nothing and never becomes ready.
fn unready(kind: &str, name: &str) -> Value {
    workload(kind, name, json!({"nodeSelector": {"no": "node"}}))
}

fn job(name: &str, script: &str) -> Value {
    let container = json!({"name": "main", "image": "busybox:1.37", "command": ["sh", "-c", script]});
    let pod = json!({"containers": [container], "restartPolicy": "Never"});
    object("batch/v1", "Job", name, json!({"spec": {"backoffLimit": 0, "template": {"spec": pod}}}))
}

/// It gets no pod, and so does not end.
fn endless_job(name: &str, script: &str) -> Value {
    let mut job = job(name, script);
    job["spec"]["suspend"] = true.into();
    job
}

/// Makes these the only manifests of the folder `app`, in files that sort in this order. Returns the commit.
fn commit(cd: &Cd, manifests: impl IntoIterator<Item = Value>) -> String {
    std::fs::remove_dir_all(cd.repo.path().join("app")).ok();
    cd.repo.write("app/README", "Keeps the folder.");
    for (position, manifest) in manifests.into_iter().enumerate() {
        cd.repo.write(&format!("app/{position}.json"), manifest);
    }
    cd.repo.commit()
}

fn operation(app: &Value) -> &Value {
    &app["status"]["operationState"]
}

fn message(app: &Value) -> &str {
    operation(app)["message"].as_str().unwrap_or_default()
}

fn has_succeeded_at(app: &Value, revision: &str) -> bool {
    operation(app)["phase"] == "Succeeded" && operation(app)["syncResult"]["revision"] == revision
}

#[track_caller]
fn assert_failed(app: &Value, cause: &str) {
    assert!(operation(app)["phase"] == "Failed" && message(app).contains(cause), "{:#}", operation(app));
}

#[track_caller]
fn assert_status(app: &Value, expected: &str) {
    assert_eq!(app["status"]["sync"]["status"], expected, "{:#}", app["status"]);
}

#[track_caller]
fn uid(cd: &Cd, object: &str) -> Value {
    cd.target.get(object)["metadata"]["uid"].take()
}
