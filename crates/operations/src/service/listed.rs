//! A workflow as the server remembers it: what lists show and filter by, and the rest compressed.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Map, Value};
use tiphys_api::names::API_VERSION;
use tiphys_api::workflow::WorkflowPhase;
use tiphys_cluster::workflows::archiving;

use crate::cluster::document;
use crate::roll::Item;
use crate::workflows::Key;

const NODE_FIELDS: [&str; 2] = ["nodes", "compressedNodes"];
const FASTEST_COMPRESSION: i32 = 1;

#[derive(Clone, Debug)]
pub struct Summary {
    pub key: Key,
    /// The uid of what made it, such as a CronWorkflow.
    pub owner: Option<String>,
    pub phase: WorkflowPhase,
    pub message: String,
    /// Such as `3/10`; empty if it has none.
    pub progress: String,
    pub labels: BTreeMap<String, String>,
    /// Without the copy of the manifest that `kubectl apply` leaves.
    pub annotations: BTreeMap<String, String>,
    pub created: Option<Timestamp>,
    pub started: Option<Timestamp>,
    pub finished: Option<Timestamp>,
    pub estimated_seconds: Option<i64>,
    /// As a whole or at a step.
    pub is_suspended: bool,
    pub is_archived: bool,
    pub is_being_deleted: bool,
}

#[derive(Debug)]
pub struct Listed {
    pub summary: Summary,
    version: u64,
    head: Box<[u8]>,
    /// Apart, since they are most of a large workflow and few lists want them.
    nodes: Option<Box<[u8]>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nodes {
    With,
    Without,
}

/// Newest first; then the name and the uid.
pub(super) type Rank = (Reverse<i64>, String, String);

impl Listed {
    /// Takes whatever a cluster may hold.
    pub(crate) fn new(mut object: Value) -> Self {
        let summary = Summary::of(&object);
        let version = document::metadata(&object, "resourceVersion").parse().unwrap_or_default();
        let mut take = |holder, field| object.get_mut(holder)?.as_object_mut()?.remove_entry(field);
        take("metadata", "managedFields");
        let nodes: Map<_, _> = NODE_FIELDS.into_iter().filter_map(|field| take("status", field)).collect();
        if let Some(fields) = object.as_object_mut() {
            // The items of a list come without them.
            fields.extend([("apiVersion".to_owned(), API_VERSION.into()), ("kind".to_owned(), "Workflow".into())]);
        }
        Self { summary, version, head: pack(&object), nodes: (!nodes.is_empty()).then(|| pack(&nodes.into())) }
    }

    /// The same, for a deletion that has no version of its own.
    pub(crate) fn at_version(&self, version: u64) -> Self {
        Self { summary: self.summary.clone(), version, head: self.head.clone(), nodes: self.nodes.clone() }
    }

    /// Nodes that were compressed or offloaded still are.
    pub(super) fn document(&self, nodes: Nodes) -> Value {
        let mut object = unpack(&self.head);
        if let Some(packed) = self.nodes.as_ref().filter(|_| nodes == Nodes::With)
            && let (Some(Value::Object(status)), Value::Object(nodes)) = (object.get_mut("status"), unpack(packed))
        {
            status.extend(nodes);
        }
        object
    }
}

impl Item for Listed {
    type Rank = Rank;

    fn uid(&self) -> &str {
        &self.summary.key.uid
    }

    fn namespace(&self) -> &str {
        &self.summary.key.namespace
    }

    fn rank(&self) -> Rank {
        let Summary { key, created, .. } = &self.summary;
        (Reverse(created.map_or(0, Timestamp::as_second)), key.name.clone(), key.uid.clone())
    }

    fn version(&self) -> u64 {
        self.version
    }

    fn weight(&self) -> usize {
        let entries = self.summary.labels.iter().chain(&self.summary.annotations);
        let texts: usize = entries.map(|(key, value)| key.len() + value.len()).sum();
        size_of::<Self>() + texts + self.head.len() + self.nodes.as_ref().map_or(0, |nodes| nodes.len())
    }
}

impl Summary {
    fn of(object: &Value) -> Self {
        let (metadata, status) = (&object["metadata"], &object["status"]);
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let time = |value: &Value| value.as_str()?.parse().ok();
        let entries = |field: &str| -> BTreeMap<_, _> {
            let entries = metadata[field].as_object().into_iter().flatten();
            let entries = entries.filter(|(key, _)| *key != "kubectl.kubernetes.io/last-applied-configuration");
            entries.map(|(key, value)| (key.clone(), text(value))).collect()
        };
        let phase = status["phase"].as_str().and_then(WorkflowPhase::parse).unwrap_or_default();
        let mut nodes = status["nodes"].as_object().into_iter().flat_map(Map::values);
        let is_waiting = |node: &Value| node["type"] == "Suspend" && node["phase"] == "Running";
        Self {
            key: document::key(object),
            owner: metadata["ownerReferences"][0]["uid"].as_str().map(str::to_owned),
            phase,
            message: text(&status["message"]),
            progress: text(&status["progress"]),
            labels: entries("labels"),
            annotations: entries("annotations"),
            created: time(&metadata["creationTimestamp"]),
            started: time(&status["startedAt"]),
            finished: time(&status["finishedAt"]),
            estimated_seconds: status["estimatedDuration"].as_i64(),
            is_suspended: !phase.is_completed() && (object["spec"]["suspend"] == true || nodes.any(is_waiting)),
            is_archived: metadata["labels"][archiving::LABEL] == archiving::ARCHIVED,
            is_being_deleted: metadata["deletionTimestamp"].is_string(),
        }
    }
}

fn pack(value: &Value) -> Box<[u8]> {
    let packed = zstd::bulk::compress(value.to_string().as_bytes(), FASTEST_COMPRESSION);
    // A copy, since the buffer has room for the worst case, and to shrink it would leave the heap in holes.
    packed.expect("any bytes can be compressed").as_slice().into()
}

fn unpack(packed: &[u8]) -> Value {
    let text = zstd::decode_all(packed).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    document::parse(&text.expect("we compressed this text")).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_workflow_comes_back_with_its_unknown_fields_and_with_nodes_only_if_wanted() {
        let status = json!({"phase": "Running", "novel": 1, "nodes": {"a": {"type": "Suspend", "phase": "Running"}}});
        let listed = Listed::new(json!({"metadata": {"name": "wf", "managedFields": []}, "status": status}));
        assert!(listed.summary.is_suspended);
        assert_eq!(listed.document(Nodes::With)["status"], status);
        assert_eq!(listed.document(Nodes::Without)["status"], json!({"phase": "Running", "novel": 1}));
        assert_eq!(listed.document(Nodes::Without)["metadata"], json!({"name": "wf"}));
    }

    #[test]
    fn a_malformed_workflow_is_still_listed() {
        let listed = Listed::new(json!({"metadata": {"name": "wf", "labels": 3}, "spec": [], "status": "odd"}));
        assert_eq!((listed.summary.key.name.as_str(), &listed.document(Nodes::With)["status"]), ("wf", &json!("odd")));
    }
}
