//! From what a cluster holds, which anybody may have written, to a workflow.

use std::collections::HashMap;
use std::io::{self, Read};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::read::{GzEncoder, MultiGzDecoder};
use serde_json::Value;
use serde_json::value::RawValue;
use tiphys_api::json::{FieldProblemKind, Json};
use tiphys_api::workflow::Workflow;

use crate::workflows::{Detail, Key, Liveness, Record};

pub(super) const COMPRESSED_NODES: &str = "compressedNodes";
const MAX_NODES_BYTES: u64 = 256 << 20;
const TOO_DEEP: &str = "(nested deeper than the limit of 128 levels)";

/// In an object that nests deeper than JSON may, each part that does, such as `spec.templates`, becomes [`TOO_DEEP`].
pub(super) fn parse(text: &str) -> serde_json::Result<Value> {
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
pub(super) fn metadata<'a>(object: &'a Value, field: &str) -> &'a str {
    object["metadata"][field].as_str().unwrap_or_default()
}

pub(super) fn key(object: &Value) -> Key {
    let [namespace, name, uid] = ["namespace", "name", "uid"].map(|field| metadata(object, field).to_owned());
    Key { namespace, name, uid }
}

/// Whatever can be read of a Workflow, with its nodes unpacked.
pub(super) fn record(mut object: Value, detail: Detail) -> Record {
    let packing = unpack_nodes(&mut object).err().map(|error| format!("status.{COMPRESSED_NODES}: {error}"));
    let document = (detail == Detail::Whole).then(|| object.clone());
    let (workflow, problems) = Workflow::from_json_with_problems(object);
    let mut problems = problems.into_iter().filter(|problem| !problem.kind.is_warning());
    let problem = problems.find(|problem| !matches!(problem.kind, FieldProblemKind::UnknownField { .. }));
    let is_offloaded = !workflow.status.offload_node_status_version.is_empty();
    let offloading = is_offloaded.then(|| "its nodes are in Argo's database, which Tiphys does not read".to_owned());
    let liveness = if workflow.status.phase.is_completed() { Liveness::Finished } else { Liveness::Running };
    let fault = packing.or(problem.map(|problem| problem.to_string())).or(offloading);
    Record { workflow, liveness, fault, document }
}

pub(super) fn has_packed_nodes(object: &Value) -> bool {
    object["status"][COMPRESSED_NODES].as_str().is_some_and(|packed| !packed.is_empty())
}

fn unpack_nodes(object: &mut Value) -> io::Result<()> {
    if !has_packed_nodes(object) {
        return Ok(());
    }
    let packed = object["status"][COMPRESSED_NODES].as_str().unwrap_or_default();
    let packed = BASE64_STANDARD.decode(packed).map_err(io::Error::other)?;
    let mut text = String::new();
    if MultiGzDecoder::new(&packed[..]).take(MAX_NODES_BYTES).read_to_string(&mut text)? as u64 == MAX_NODES_BYTES {
        return Err(io::Error::other(format!("it unpacks to more than the limit of {MAX_NODES_BYTES} bytes")));
    }
    let nodes = serde_json::from_str(&text)?;
    if let Some(status) = object["status"].as_object_mut() {
        status.remove(COMPRESSED_NODES);
        status.insert("nodes".to_owned(), nodes);
    }
    Ok(())
}

pub(super) fn pack_nodes(nodes: &Value) -> String {
    let mut packed = Vec::new();
    let text = nodes.to_string();
    GzEncoder::new(text.as_bytes(), Compression::default()).read_to_end(&mut packed).expect("memory can be read");
    BASE64_STANDARD.encode(packed)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn compressed_nodes_are_read_as_nodes() {
        let nodes = json!({"a": {"id": "a", "name": "wf", "novel": 1}});
        let record = record(json!({"status": {"compressedNodes": pack_nodes(&nodes)}}), Detail::Whole);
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
