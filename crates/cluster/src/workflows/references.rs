//! The templates and ConfigMaps that a resource names outright.

use serde_json::Value;
use tiphys_workflow::names::is_object_name;

use crate::seam::{Address, Kind};

/// References occur at many depths (steps, tasks, hooks, inline templates), so this goes by field names alone.
pub(super) fn in_json(json: &Value, namespace: &str) -> Vec<Address> {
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

/// What a name with a tag in it comes to is left to the watches. A semaphore's limit is read when it is wanted.
fn reference(parent: &str, field: &str, value: &Value, namespace: &str) -> Option<Address> {
    let name = value["name"].as_str().filter(|name| is_object_name(name))?;
    match (parent, field) {
        (_, "templateRef" | "workflowTemplateRef") if value["clusterScope"] == true => {
            Some(Kind::CLUSTER_TEMPLATE.at("", name))
        }
        (_, "templateRef" | "workflowTemplateRef") => Some(Kind::TEMPLATE.at(namespace, name)),
        ("semaphore" | "semaphores", _) => None,
        (_, "configMapKeyRef") => Some(Kind::CONFIG_MAP.at(namespace, name)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn references_are_found_at_any_depth_but_not_those_of_containers_or_with_tags() {
        let spec = json!({
            "synchronization": {"semaphores": [{"configMapKeyRef": {"name": "limits"}}]},
            "arguments": {"parameters": [{"valueFrom": {"configMapKeyRef": {"name": "values"}}}]},
            "templates": [
                {"steps": [[{"hooks": {"exit": {"templateRef": {"name": "shared", "clusterScope": true}}}}]]},
                {"dag": {"tasks": [{"templateRef": {"name": "{{item}}"}}]}},
                {"container": {"env": [{"valueFrom": {"configMapKeyRef": {"name": "of-the-kubelet"}}}]}},
            ],
        });
        let mut found: Vec<_> = in_json(&spec, "n").iter().map(Address::to_string).collect();
        found.sort();
        assert_eq!(found, ["ClusterWorkflowTemplate shared", "ConfigMap n/values"]);
    }
}
