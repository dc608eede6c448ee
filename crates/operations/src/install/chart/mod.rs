//! The Helm chart. It holds the manifests of `install` for each choice of parts, so the two cannot drift apart.

use serde_json::{Value, json};
use tiphys_api::cd::names::DEFAULT_NAMESPACE;
use tiphys_api::manifest::to_yaml;
use tiphys_cluster::twin::DEFAULT_CONFIG_MAP;

use super::{Controller, Half, Installation, Scope};

const PARTS: [(&str, &[Half]); 3] =
    [("workflows", &[Half::Workflows]), ("apps", &[Half::Apps]), ("workflows-apps", &[Half::Workflows, Half::Apps])];

/// Each file's path in the chart, and its text.
pub fn files(image: &str) -> Vec<(String, String)> {
    let values = include_str!("values.yaml").replace("@IMAGE@", &Value::from(image).to_string());
    let fixed = [
        ("Chart.yaml", to_yaml(&description())),
        ("values.yaml", values.replace("@APPS@", DEFAULT_NAMESPACE).replace("@CONFIGMAP@", DEFAULT_CONFIG_MAP)),
        ("values.schema.json", format!("{:#}\n", schema())),
        ("templates/objects.yaml", include_str!("objects.tpl").to_owned()),
    ];
    fixed.into_iter().map(|(path, text)| (path.to_owned(), text)).chain(variants()).collect()
}

fn description() -> Value {
    let version = env!("CARGO_PKG_VERSION");
    json!({
        "apiVersion": "v2", "name": "tiphys", "version": version, "appVersion": version,
        "description": "Runs the resources of Argo Workflows, Argo CD and ApplicationSets",
    })
}

/// The template puts the values in place of the words between `@`.
fn variants() -> Vec<(String, String)> {
    let mut files = Vec::new();
    for (parts, halves) in PARTS {
        for (scope, reach) in [(Scope::Cluster, ""), (Scope::OwnNamespace, "-namespaced")] {
            for (has_server, server) in [(false, ""), (true, "-server")] {
                let controller = |&half: &Half| {
                    let namespace = if half == Half::Workflows { "@WORKFLOWS@" } else { "@APPS@" };
                    let [namespace, config_map, image] = [namespace, "@CONFIGMAP@", "@IMAGE@"].map(str::to_owned);
                    Controller { half, namespace, config_map, image, scope }
                };
                let controllers = halves.iter().map(controller).collect();
                let objects = Value::from(Installation { controllers, crds_only: false, has_server }.manifests());
                files.push((format!("objects/{parts}{server}{reach}.json"), format!("{objects:#}\n")));
            }
        }
    }
    files
}

/// Helm passes over a misspelt value unless the schema is closed. The patterns keep values from breaking out of JSON text.
fn schema() -> Value {
    let closed = |properties: Value| json!({"type": "object", "additionalProperties": false, "properties": properties});
    let texts = json!({"type": "object", "additionalProperties": {"type": "string"}});
    let objects = json!({"type": "array", "items": {"type": "object"}});
    let server = json!({
        "enabled": {"type": "boolean"},
        "replicas": {"type": "integer", "minimum": 0},
        "extraArgs": {"type": "array", "items": {"type": "string"}},
        "env": objects,
        "envFrom": objects,
        "extraVolumes": objects,
        "extraVolumeMounts": objects,
        "extraContainers": objects,
        "resources": {"type": "object"},
        "podSpec": {"type": "object", "not": {"anyOf": [{"required": ["containers"]}, {"required": ["volumes"]}]}},
        "podAnnotations": texts,
        "serviceAccountAnnotations": texts,
    });
    let mut controller = server.clone();
    controller["namespace"] = json!({"type": "string", "pattern": "^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$"});
    let mut workflows = controller.clone();
    workflows["configMap"] = json!({"type": "string", "pattern": "^[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?$"});
    closed(json!({
        "image": {"type": "string", "pattern": "^[A-Za-z0-9][-A-Za-z0-9._/:@]*$"},
        "namespaced": {"type": "boolean"},
        "crds": {"type": "boolean"},
        "workflows": closed(workflows),
        "apps": closed(controller),
        "server": closed(server),
        // Helm gives these to a chart that another depends on.
        "global": {"type": "object"},
        "enabled": {"type": "boolean"},
    }))
}
