//! The controller's Deployment. It meets the `restricted` Pod Security Standard.

use serde_json::{Value, json};

use super::{CONTROLLER, Controller, Scope};

const HEALTH_PORT: u16 = 6060;

/// It names no number of replicas, so that installing again keeps the user's.
pub(super) fn manifest(controller: &Controller) -> Value {
    let labels = json!({"app.kubernetes.io/name": CONTROLLER});
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": CONTROLLER, "namespace": controller.namespace, "labels": labels},
        "spec": {
            "selector": {"matchLabels": labels},
            "template": {
                "metadata": {"labels": labels},
                "spec": {
                    "serviceAccountName": CONTROLLER,
                    "nodeSelector": {"kubernetes.io/os": "linux"},
                    "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
                    "containers": [container(controller)],
                },
            },
        },
    })
}

fn container(controller: &Controller) -> Value {
    let mut args = vec![
        "controller".to_owned(),
        format!("--namespace={}", controller.namespace),
        format!("--executor-image={}", controller.image),
        format!("--health-address=0.0.0.0:{HEALTH_PORT}"),
    ];
    args.extend((controller.scope == Scope::OwnNamespace).then(|| "--namespaced".to_owned()));
    json!({
        "name": "controller",
        "image": controller.image,
        "args": args,
        "env": [{"name": "LEADER_ELECTION_IDENTITY", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}],
        "ports": [{"name": "health", "containerPort": HEALTH_PORT}],
        "readinessProbe": {"httpGet": {"path": "/readyz", "port": "health"}, "periodSeconds": 5, "timeoutSeconds": 5},
        "livenessProbe": {"httpGet": {"path": "/healthz", "port": "health"}, "periodSeconds": 30, "timeoutSeconds": 10},
        // No limits: memory grows with the number of running workflows, which only the user knows.
        "resources": {"requests": {"cpu": "100m", "memory": "64Mi"}},
        "securityContext": {
            "allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]},
        },
    })
}
