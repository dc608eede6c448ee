//! The Deployments. They meet the `restricted` Pod Security Standard.

use serde_json::{Value, json};

use super::{Controller, Half, Scope};

const HEALTH_PORT: u16 = 6060;

pub(super) fn manifest(controller: &Controller) -> Value {
    hardened(controller.half.name(), &controller.namespace, container(controller), controller.half == Half::Apps)
}

/// Argo's.
fn metrics_port(half: Half) -> u16 {
    match half {
        Half::Workflows => 9090,
        Half::Apps => 8082,
    }
}

pub(super) fn metrics_service(Controller { half, namespace, .. }: &Controller) -> Value {
    let marks = match half {
        Half::Workflows => json!({"app": "workflow-controller"}),
        Half::Apps => json!({"app.kubernetes.io/name": "argocd-metrics", "app.kubernetes.io/component": "metrics"}),
    };
    monitored(half.name(), namespace, &marks, metrics_port(*half))
}

/// A Service with the `marks` that monitors written for Argo select, but a name of its own, so that it replaces none of
/// Argo's. It is headless, so that a scrape never lands on a pod by chance.
pub(super) fn monitored(deployment: &str, namespace: &str, marks: &Value, port: u16) -> Value {
    let port = json!({"name": "metrics", "port": port, "targetPort": "metrics"});
    json!({
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": format!("{deployment}-metrics"), "namespace": namespace, "labels": marks},
        "spec": {"clusterIP": "None", "selector": labels(deployment), "ports": [port]},
    })
}

pub(super) fn labels(name: &str) -> Value {
    json!({"app.kubernetes.io/name": name})
}

/// Runs as the service account of its name. It names no number of replicas, so that installing again keeps the user's.
pub(super) fn hardened(name: &str, namespace: &str, mut container: Value, needs_scratch: bool) -> Value {
    // No limits: memory grows with the number of workflows or apps, which only the user knows.
    container["resources"] = json!({"requests": {"cpu": "100m", "memory": "64Mi"}});
    container["securityContext"] =
        json!({"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}});
    let labels = labels(name);
    let mut pod = json!({
        "serviceAccountName": name,
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [container],
    });
    if needs_scratch {
        // For repositories and renders, which can all be fetched again.
        pod["volumes"] = json!([{"name": "scratch", "emptyDir": {}}]);
        pod["containers"][0]["volumeMounts"] = json!([{"name": "scratch", "mountPath": "/tmp"}]);
    }
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": namespace, "labels": labels},
        "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}},
    })
}

fn arguments(Controller { half, namespace, config_map, image, scope }: &Controller) -> Vec<String> {
    let mut args = vec!["controller".to_owned(), format!("--health-address=0.0.0.0:{HEALTH_PORT}")];
    args.push(format!("--metrics-address=0.0.0.0:{}", metrics_port(*half)));
    match half {
        Half::Workflows => {
            args.extend(["--only=workflows".to_owned(), format!("--namespace={namespace}")]);
            args.extend([format!("--configmap={config_map}"), format!("--executor-image={image}")]);
            args.extend((*scope == Scope::OwnNamespace).then(|| "--namespaced".to_owned()));
        }
        Half::Apps => args.extend(["--only=apps,appsets".to_owned(), format!("--argocd-namespace={namespace}")]),
    }
    args
}

fn container(controller: &Controller) -> Value {
    json!({
        "name": "controller",
        "image": controller.image,
        "args": arguments(controller),
        "env": [{"name": "LEADER_ELECTION_IDENTITY", "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}}],
        "ports": [
            {"name": "health", "containerPort": HEALTH_PORT},
            {"name": "metrics", "containerPort": metrics_port(controller.half)},
        ],
        "readinessProbe": {"httpGet": {"path": "/readyz", "port": "health"}, "periodSeconds": 5, "timeoutSeconds": 5},
        "livenessProbe": {"httpGet": {"path": "/healthz", "port": "health"}, "periodSeconds": 30, "timeoutSeconds": 10},
    })
}
