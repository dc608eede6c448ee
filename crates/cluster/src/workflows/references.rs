//! The templates and ConfigMaps that a resource names outright.

use serde_json::Value;

use crate::seam::{Address, Kind};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Reference {
    pub(super) address: Address,
    /// As in Argo, only a semaphore may use a ConfigMap that lacks the `configmap-type` label.
    pub(super) is_semaphore: bool,
}

/// References occur at many depths (steps, tasks, hooks, inline templates), so this goes by field names alone.
pub(super) fn in_json(json: &Value, namespace: &str) -> Vec<Reference> {
    let mut found = Vec::new();
    let mut unvisited = vec![("", json)];
    while let Some((parent, value)) = unvisited.pop() {
        match value {
            Value::Array(items) => unvisited.extend(items.iter().map(|item| (parent, item))),
            Value::Object(fields) => {
                found.extend(fields.iter().filter_map(|(field, value)| reference(parent, field, value, namespace)));
                let inner = fields.iter().filter(|(field, _)| !matches!(field.as_str(), "env" | "nodes" | "withItems"));
                unvisited.extend(inner.map(|(field, value)| (field.as_str(), value)));
            }
            _ => {}
        }
    }
    found
}

fn reference(parent: &str, field: &str, value: &Value, namespace: &str) -> Option<Reference> {
    let name = value["name"].as_str().filter(|name| is_object_name(name))?;
    let address = match (parent, field) {
        (_, "templateRef" | "workflowTemplateRef") if value["clusterScope"] == true => {
            Kind::CLUSTER_TEMPLATE.at("", name)
        }
        (_, "templateRef" | "workflowTemplateRef") => Kind::TEMPLATE.at(namespace, name),
        (_, "configMapKeyRef") | ("cache", "configMap") => Kind::CONFIG_MAP.at(namespace, name),
        _ => return None,
    };
    Some(Reference { address, is_semaphore: matches!(parent, "semaphore" | "semaphores") })
}

/// A name with a tag in it is not. What that comes to is left to the watches.
fn is_object_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '.'))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn references_are_found_at_any_depth_but_not_those_of_containers_or_with_tags() {
        let spec = json!({
            "synchronization": {"semaphores": [{"configMapKeyRef": {"name": "limits"}}]},
            "templates": [
                {"steps": [[{"hooks": {"exit": {"templateRef": {"name": "shared", "clusterScope": true}}}}]]},
                {"dag": {"tasks": [{"templateRef": {"name": "{{item}}"}}]}},
                {"container": {"env": [{"valueFrom": {"configMapKeyRef": {"name": "of-the-kubelet"}}}]}},
            ],
        });
        let mut found: Vec<_> =
            in_json(&spec, "n").iter().map(|it| (it.address.to_string(), it.is_semaphore)).collect();
        found.sort();
        assert_eq!(found, [("ClusterWorkflowTemplate shared".into(), false), ("ConfigMap n/limits".into(), true)]);
    }
}
