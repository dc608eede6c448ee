//! Synced apps of ten objects, each with a history.

use serde_json::{Value, json};
use tiphys_cluster::seam::Kind;

use super::Subject;

const OBJECTS: usize = 10;
const SYNCS: usize = 5;
const TIME: &str = "2026-01-01T00:00:00Z";

pub(super) const SUBJECT: Subject = Subject {
    kind: Kind::APPLICATION,
    count: 5_000,
    flags: |namespace| format!("--only apps --argocd-namespace {namespace}"),
    object,
    first_page: |_| "/api/v1/applications?limit=50".to_owned(),
    watch: |_, version| format!("/api/v1/stream/applications?resourceVersion={}", version.unwrap_or_default()),
};

fn object(name: &str, number: usize) -> Value {
    let source = json!({"repoURL": "https://git.example/apps.git", "path": name, "targetRevision": "main"});
    let destination = json!({"server": "https://kubernetes.default.svc", "namespace": name});
    let revision = format!("{number:040x}");
    let resource = |index| {
        json!({
            "group": "apps", "version": "v1", "kind": "Deployment", "namespace": name, "name": format!("part-{index}"),
            "status": "Synced", "health": {"status": "Healthy"},
        })
    };
    let sync = |id| json!({"id": id, "revision": revision, "source": source, "deployedAt": TIME});
    json!({
        "apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": {"name": name},
        "spec": {"project": "default", "source": source, "destination": destination},
        "status": {
            "sync": {"status": "Synced", "revision": revision, "comparedTo": {"source": source, "destination": destination}},
            "health": {"status": "Healthy"}, "reconciledAt": TIME,
            "resources": Value::from_iter((0..OBJECTS).map(resource)),
            "history": Value::from_iter((0..SYNCS).map(sync)),
        },
    })
}
