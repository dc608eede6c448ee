//! The merge patch that makes some changes to a Workflow, as `argo` makes them.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Value, json};
use tiphys_api::workflow::NodePhase;

use crate::workflows::Change;

/// `object` has plain nodes. Those that change are changed there too, and the patch has each of them whole.
pub(super) fn build(object: &mut Value, changes: &[Change], now: Timestamp) -> Value {
    let mut patch = json!({"metadata": {"uid": object["metadata"]["uid"]}});
    let mut globals = object["status"]["outputs"]["parameters"].as_array().cloned().unwrap_or_default();
    let mut edited = Vec::new();
    let mut set = |patch: &mut Value, id: &String, phase: Option<NodePhase>, message: &str, outputs: &_| {
        let node = object.pointer_mut("/status/nodes").and_then(|nodes| nodes.get_mut(id));
        let Some(node) = node.filter(|node| node.is_object()) else { return };
        if let Some(phase) = phase {
            node["phase"] = phase.as_str().into();
            node["finishedAt"] = format!("{now:.0}").into();
        }
        if !message.is_empty() {
            node["message"] = message.into();
        }
        if supply(node, outputs, &mut globals) {
            patch["status"]["outputs"]["parameters"] = globals.clone().into();
        }
        edited.push(id.clone());
    };
    for change in changes {
        match change {
            Change::SuspendWorkflow => patch["spec"]["suspend"] = true.into(),
            Change::ResumeWorkflow => patch["spec"]["suspend"] = Value::Null,
            Change::ShutDown(strategy) => patch["spec"]["shutdown"] = strategy.as_str().into(),
            Change::ResumeNode { node: id, outputs } => set(&mut patch, id, Some(NodePhase::Succeeded), "", outputs),
            Change::SetNode { node: id, setting } => {
                set(&mut patch, id, setting.phase, &setting.message, &setting.outputs);
            }
        }
    }
    // An edit of the spec alone holds whatever the status is, so a busy controller cannot keep it from landing.
    if !edited.is_empty() {
        patch["metadata"]["resourceVersion"] = object["metadata"]["resourceVersion"].clone();
        let nodes = &object["status"]["nodes"];
        patch["status"]["nodes"] = edited.into_iter().map(|id| (id.clone(), nodes[&id].clone())).collect();
    }
    patch
}

/// Gives a node's outputs their values. Returns whether any of them is global.
fn supply(node: &mut Value, values: &BTreeMap<String, String>, globals: &mut Vec<Value>) -> bool {
    let mut is_global = false;
    let outputs = node.pointer_mut("/outputs/parameters").and_then(Value::as_array_mut);
    for output in outputs.into_iter().flatten().filter_map(Value::as_object_mut) {
        let Some(value) = output.get("name").and_then(|name| values.get(name.as_str()?)) else { continue };
        output.remove("valueFrom");
        output.insert("value".to_owned(), value.as_str().into());
        if let Some(name) = output.get("globalName").filter(|name| *name != "") {
            globals.retain(|global| global["name"] != *name);
            globals.push(json!({"name": name, "value": value}));
            is_global = true;
        }
    }
    is_global
}

#[cfg(test)]
mod tests {
    use tiphys_api::workflow::ShutdownStrategy;

    use super::*;

    fn patch(change: Change) -> Value {
        let output = json!({"name": "go", "globalName": "verdict", "valueFrom": {"supplied": {}}, "novel": 1});
        let mut object = json!({"metadata": {"uid": "u", "resourceVersion": "7"}, "status": {"nodes": {
            "a": {"phase": "Running", "outputs": {"parameters": [output]}},
            "b": {"phase": "Running"},
        }}});
        build(&mut object, &[change], Timestamp::UNIX_EPOCH)
    }

    fn resume() -> Change {
        Change::ResumeNode { node: "a".into(), outputs: [("go".into(), "yes".into())].into() }
    }

    #[test]
    fn an_edit_of_the_spec_asks_only_for_the_same_workflow() {
        let expected = json!({"metadata": {"uid": "u"}, "spec": {"shutdown": "Stop"}});
        assert_eq!(patch(Change::ShutDown(ShutdownStrategy::Stop)), expected);
    }

    #[test]
    fn an_edit_of_a_node_asks_for_the_same_version_and_keeps_unknown_fields() {
        let output = json!({"name": "go", "globalName": "verdict", "value": "yes", "novel": 1});
        let node =
            json!({"phase": "Succeeded", "finishedAt": "1970-01-01T00:00:00Z", "outputs": {"parameters": [output]}});
        let status = json!({"nodes": {"a": node}, "outputs": {"parameters": [{"name": "verdict", "value": "yes"}]}});
        assert_eq!(patch(resume()), json!({"metadata": {"uid": "u", "resourceVersion": "7"}, "status": status}));
    }
}
