//! Syncs, automation and deletion on a fake cluster.

mod automation;
mod deletion;
mod hooks;
mod options;
mod server;
mod stopping;
mod waves;
mod world;

use serde_json::{Value, json};

/// `marks` are annotations of Argo CD without their prefix, as in `hook=PreSync sync-wave=1`.
fn object(api_version: &str, kind: &str, name: &str, marks: &str, body: Value) -> Value {
    let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}});
    for (key, value) in marks.split_whitespace().map(|mark| mark.split_once('=').unwrap()) {
        let prefix = if key.contains('/') { "" } else { "argocd.argoproj.io/" };
        object["metadata"]["annotations"][format!("{prefix}{key}")] = value.into();
    }
    server::merge(&mut object, &body);
    object
}

fn config_map(name: &str, marks: &str) -> Value {
    object("v1", "ConfigMap", name, marks, json!({"data": {"k": "v"}}))
}

/// The server refuses it.
fn invalid(name: &str, marks: &str) -> Value {
    object("v1", "ConfigMap", name, marks, json!({"data": {"invalid": "bad value"}}))
}

fn workload(api_version: &str, kind: &str, name: &str, marks: &str, image: &str) -> Value {
    object(
        api_version,
        kind,
        name,
        marks,
        json!({"spec": {"template": {"spec": {"containers": [{"name": "c", "image": image}]}}}}),
    )
}

fn job(name: &str, marks: &str) -> Value {
    workload("batch/v1", "Job", name, marks, "v1")
}

fn deployment(name: &str, marks: &str, image: &str) -> Value {
    let mut deployment = workload("apps/v1", "Deployment", name, marks, image);
    deployment["spec"]["replicas"] = 1.into();
    deployment
}

fn definition(marks: &str) -> Value {
    let spec =
        json!({"spec": {"group": "toys.test", "scope": "Namespaced", "names": {"kind": "Toy", "plural": "toys"}}});
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "toys.toys.test", marks, spec)
}

fn toy(name: &str, marks: &str) -> Value {
    object("toys.test/v1", "Toy", name, marks, json!({}))
}

const NOTHING: [&str; 0] = [];
