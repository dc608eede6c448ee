//! From what a cluster holds, which anybody may have written, to a workflow.

use std::collections::HashMap;

use serde_json::Value;
use serde_json::value::RawValue;
use tiphys_api::json::{FieldProblemKind, Json};
use tiphys_api::workflow::Workflow;
use tiphys_store::nodes::Nodes;

use crate::workflows::{Detail, Key, Liveness, Record};

pub(super) const COMPRESSED_NODES: &str = "compressedNodes";
pub(super) const OFFLOADED_VERSION: &str = "offloadNodeStatusVersion";
const TOO_DEEP: &str = "(nested deeper than the limit of 128 levels)";

/// In an object that nests deeper than JSON may, each part that does, such as `spec.templates`, becomes [`TOO_DEEP`].
pub(crate) fn parse(text: &str) -> serde_json::Result<Value> {
    salvage(text, 2)
}

fn salvage(text: &str, levels: usize) -> serde_json::Result<Value> {
    serde_json::from_str(text).or_else(|error| {
        let levels = levels.checked_sub(1).ok_or(error)?;
        let fields: HashMap<String, &RawValue> = serde_json::from_str(text)?;
        let part = |raw: &RawValue| salvage(raw.get(), levels).unwrap_or_else(|_| TOO_DEEP.into());
        Ok(fields.into_iter().map(|(key, raw)| (key, part(raw))).collect())
    })
}

/// A text field of an object's metadata; empty if it has none.
pub(crate) fn metadata<'a>(object: &'a Value, field: &str) -> &'a str {
    object["metadata"][field].as_str().unwrap_or_default()
}

/// `stored` with the spec, the labels and the annotations of `wanted`.
pub(super) fn updated(mut stored: Value, wanted: &Value) -> Value {
    stored["spec"] = wanted["spec"].clone();
    for field in ["labels", "annotations"] {
        stored["metadata"][field] = wanted["metadata"][field].clone();
    }
    stored
}

pub(crate) fn key(object: &Value) -> Key {
    let [namespace, name, uid] = ["namespace", "name", "uid"].map(|field| metadata(object, field).to_owned());
    Key { namespace, name, uid }
}

/// Whatever can be read of a Workflow, with its nodes unless they are offloaded.
pub(crate) fn record(mut object: Value, detail: Detail) -> Record {
    let packing = unpack_nodes(&mut object).err();
    let document = (detail == Detail::Whole).then(|| object.clone());
    let (workflow, problems) = Workflow::from_json_with_problems(object);
    let mut problems = problems.into_iter().filter(|problem| !problem.kind.is_warning());
    let problem = problems.find(|problem| !matches!(problem.kind, FieldProblemKind::UnknownField { .. }));
    let liveness = if workflow.status.phase.is_completed() { Liveness::Finished } else { Liveness::Running };
    let fault = packing.or(problem.map(|problem| problem.to_string()));
    Record { workflow, liveness, fault, document }
}

/// `None` if the field is empty.
pub(super) fn status_text<'a>(workflow: &'a Value, field: &str) -> Option<&'a str> {
    workflow["status"][field].as_str().filter(|text| !text.is_empty())
}

/// Returns whether they were packed.
pub(super) fn unpack_nodes(workflow: &mut Value) -> Result<bool, String> {
    let Some(packed) = status_text(workflow, COMPRESSED_NODES) else { return Ok(false) };
    let nodes = Nodes::unpack(packed).and_then(Nodes::into_json);
    set_nodes(workflow, COMPRESSED_NODES, nodes.map_err(|why| format!("status.{COMPRESSED_NODES}: {why}"))?);
    Ok(true)
}

/// Puts `status.nodes` in the place of the field that stood for them.
pub(super) fn set_nodes(workflow: &mut Value, field: &str, nodes: Value) {
    if let Some(Value::Object(status)) = workflow.get_mut("status") {
        status.remove(field);
        status.insert("nodes".to_owned(), nodes);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn compressed_nodes_are_read_as_nodes() {
        let nodes = json!({"a": {"id": "a", "name": "wf", "novel": 1}});
        let packed = Nodes::from_json(&nodes).pack(Default::default()).unwrap();
        let record = record(json!({"status": {"compressedNodes": packed}}), Detail::Whole);
        assert_eq!((record.workflow.status.nodes["a"].name.as_str(), &record.fault), ("wf", &None));
        assert_eq!(record.into_json(), json!({"status": {"nodes": nodes}}));
    }

    #[test]
    fn a_damaged_workflow_keeps_its_name_and_says_what_is_wrong() {
        for (part, fault) in [
            (json!({"spec": {"templates": 7}}), "spec.templates"),
            (json!({"status": {"compressedNodes": "bm8="}}), "status.compressedNodes"),
        ] {
            let mut object = part;
            object["metadata"] = json!({"name": "wf"});
            let record = record(object, Detail::Outline);
            assert_eq!(record.workflow.name(), "wf");
            assert!(record.fault.as_ref().unwrap().contains(fault), "{:?}", record.fault);
        }
    }

    #[test]
    fn only_the_part_that_nests_too_deeply_is_lost() {
        let deep = "[".repeat(500) + &"]".repeat(500);
        let object = parse(&format!(r#"{{"metadata": {{"name": "wf"}}, "spec": {{"templates": {deep}}}}}"#)).unwrap();
        assert_eq!(object, json!({"metadata": {"name": "wf"}, "spec": {"templates": TOO_DEEP}}));
        assert!(record(object, Detail::Outline).fault.unwrap().contains("spec.templates"));
    }
}
