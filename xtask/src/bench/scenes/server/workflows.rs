//! Finished workflows of ten steps, asked for as a page that lists them would.

use serde_json::{Map, Value, json};
use tiphys_cluster::seam::Kind;

use super::Subject;

const STEPS: usize = 10;
const TIME: &str = "2026-01-01T00:00:00Z";

pub(super) const SUBJECT: Subject = Subject {
    kind: Kind::WORKFLOW,
    count: 10_000,
    flags: |namespace| format!("--only workflows --namespaced -n {namespace}"),
    object,
    first_page: |namespace| format!("/api/v1/workflows/{namespace}?listOptions.limit=50&fields=-items.status.nodes"),
    watch: |namespace, version| match version {
        Some(version) => {
            format!("/api/v1/workflow-events/{namespace}?listOptions.resourceVersion={version}&fields=-status.nodes")
        }
        None => format!("/api/v1/workflow-events/{namespace}"),
    },
};

fn object(name: &str, number: usize) -> Value {
    let node = |step: usize| {
        let id = format!("{name}-{}", 1_000_003 * number + 7919 * step);
        let node = json!({
            "id": id, "name": format!("{name}[{step}].step"), "displayName": "step", "type": "Pod",
            "templateName": "step", "boundaryID": name, "phase": "Succeeded", "progress": "1/1",
            "startedAt": TIME, "finishedAt": TIME, "hostNodeName": "node-1", "outputs": {"exitCode": "0"},
        });
        (id, node)
    };
    let steps: Value = (0..STEPS).map(|_| json!([{"name": "step", "template": "step"}])).collect();
    let labels = json!({"workflows.argoproj.io/completed": "true", "workflows.argoproj.io/phase": "Succeeded"});
    json!({
        "apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow", "metadata": {"name": name, "labels": labels},
        "spec": {"entrypoint": "main", "templates": [
            {"name": "main", "steps": steps},
            {"name": "step", "container": {"image": "busybox:1.37", "command": ["echo", name]}},
        ]},
        "status": {
            "phase": "Succeeded", "progress": format!("{STEPS}/{STEPS}"), "startedAt": TIME, "finishedAt": TIME,
            "nodes": (0..STEPS).map(node).collect::<Map<_, _>>(),
        },
    })
}
