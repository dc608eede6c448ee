//! What the API server holds of a workflow, and the patches that bring it up to date.
//!
//! A patch is the difference between two typed values, so it cannot touch a field that the types do not know.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};
use tiphys_api::json::Json;
use tiphys_api::k8s::ObjectMeta;
use tiphys_api::workflow::{NodePhase, NodeStatus, Workflow, WorkflowPhase, WorkflowStatus};

use super::packing;
use crate::seam::{merge_diff, version};

/// Past this, nodes are compressed, and past it again the run ends. It is Argo's, and leaves room under etcd's 1.5 MiB
/// for the spec and for other writers.
const MAX_NODES_BYTES: usize = 1 << 20;

/// Present on a workflow that we ended, so one that has it and is not finished has been retried. Its value lists the
/// workflow's UID, which tells it from a copy, then the claims to delete, which a later controller could not know.
pub(super) const ENDED: &str = "tiphys.dev/ended";

pub(super) fn ended_mark(uid: &str, claims: &[String]) -> String {
    claims.iter().fold(uid.to_owned(), |mark, claim| format!("{mark},{claim}"))
}

pub(super) fn is_mark_of(mark: &str, uid: &str) -> bool {
    mark.split(',').next() == Some(uid)
}

pub(super) struct Record {
    version: u64,
    head: Head,
    nodes: BTreeMap<String, NodeStatus>,
    nodes_bytes: usize,
    is_packed: bool,
}

/// The parts that we own, but for the nodes.
#[derive(Clone)]
pub(super) struct Head {
    pub(super) labels: BTreeMap<String, String>,
    pub(super) annotations: BTreeMap<String, String>,
    pub(super) status: WorkflowStatus,
}

impl Head {
    /// `workflow` must have no nodes.
    pub(super) fn of(workflow: &Workflow) -> Self {
        let ObjectMeta { labels, annotations, .. } = &workflow.metadata;
        Self {
            labels: labels.clone().unwrap_or_default(),
            annotations: annotations.clone().unwrap_or_default(),
            status: workflow.status.clone(),
        }
    }

    fn to_json(&self) -> Value {
        let mut json = json!({"metadata": {"labels": self.labels, "annotations": self.annotations}});
        json["status"] = self.status.to_json();
        json
    }
}

/// What a patch will have changed, if it is accepted.
pub(super) struct Amendment {
    head: Head,
    nodes: Vec<NodeStatus>,
    nodes_bytes: usize,
    is_packed: bool,
}

/// The changes of phase that an amendment stored.
pub(super) struct Transitions {
    pub(super) workflow: Option<WorkflowPhase>,
    /// Each changed node, and the phase that it had.
    pub(super) nodes: Vec<(String, Option<NodePhase>)>,
}

impl Record {
    /// Unpacks the workflow's nodes, if need be. If that fails, the record has none and leaves them as they are.
    pub(super) fn open(workflow: &mut Workflow) -> (Self, Result<(), String>) {
        let packed = std::mem::take(&mut workflow.status.compressed_nodes);
        let mut nodes = std::mem::take(&mut workflow.status.nodes);
        let unpacked = if packed.is_empty() { Ok(()) } else { packing::unpack(&packed).map(|all| nodes = all) };
        let record = Self {
            version: version(&workflow.metadata),
            head: Head::of(workflow),
            nodes: nodes.clone(),
            nodes_bytes: nodes.values().map(|node| node.to_json_string().len()).sum(),
            is_packed: !packed.is_empty(),
        };
        workflow.status.nodes = nodes;
        (record, unpacked.map_err(|why| format!("status.compressedNodes: {why}")))
    }

    pub(super) fn head(&self) -> &Head {
        &self.head
    }

    pub(super) fn nodes(&self) -> &BTreeMap<String, NodeStatus> {
        &self.nodes
    }

    /// Whether the node's end is stored, so that nothing more is needed of its pod or result.
    pub(super) fn has_finished(&self, node_id: &str) -> bool {
        self.nodes.get(node_id).is_some_and(|node| node.phase.is_fulfilled() && node.task_result_synced != Some(false))
    }

    pub(super) fn is_packed(&self) -> bool {
        self.is_packed
    }

    /// Compresses the nodes from now on, if that is left to try.
    pub(super) fn start_packing(&mut self) -> bool {
        !std::mem::replace(&mut self.is_packed, true)
    }

    /// The patch holds only if the workflow is still at the version on record, so even an empty one is a check.
    pub(super) fn amend(&self, head: Head, changed: Vec<NodeStatus>) -> Result<(Value, Amendment), String> {
        let mut patch = merge_diff(&self.head.to_json(), head.to_json()).unwrap_or_else(|| json!({}));
        patch["metadata"]["resourceVersion"] = self.version.to_string().into();
        let mut nodes_bytes = self.nodes_bytes;
        let mut nodes = Map::new();
        for node in &changed {
            let old = self.nodes.get(&node.id);
            nodes_bytes = nodes_bytes + node.to_json_string().len() - old.map_or(0, |old| old.to_json_string().len());
            let difference = merge_diff(&old.map(Json::to_json).unwrap_or_default(), node.to_json());
            nodes.extend(difference.map(|difference| (node.id.clone(), difference)));
        }
        let is_packed = self.is_packed || nodes_bytes > MAX_NODES_BYTES;
        if !nodes.is_empty() && is_packed {
            patch["status"]["compressedNodes"] = self.pack_with(&changed)?.into();
            patch["status"]["nodes"] = Value::Null;
        } else if !nodes.is_empty() {
            patch["status"]["nodes"] = nodes.into();
        }
        Ok((patch, Amendment { head, nodes: changed, nodes_bytes, is_packed }))
    }

    fn pack_with(&self, changed: &[NodeStatus]) -> Result<String, String> {
        let mut all: BTreeMap<_, _> = self.nodes.iter().collect();
        all.extend(changed.iter().map(|node| (&node.id, node)));
        let count = all.len();
        let packed = packing::pack(all.into_values()).map_err(|error| too_large(&error.to_string()))?;
        if packed.len() > MAX_NODES_BYTES {
            return Err(too_large(&format!("its {count} nodes take over {} MiB compressed", MAX_NODES_BYTES >> 20)));
        }
        Ok(packed)
    }

    pub(super) fn accept(&mut self, amendment: Amendment, version: u64) -> Transitions {
        let Amendment { head, nodes, nodes_bytes, is_packed } = amendment;
        let workflow = Some(head.status.phase).filter(|&phase| phase != self.head.status.phase);
        (self.version, self.head, self.nodes_bytes, self.is_packed) = (version, head, nodes_bytes, is_packed);
        let nodes = nodes.into_iter().map(|node| {
            let id = node.id.clone();
            (id.clone(), self.nodes.insert(id, node).map(|old| old.phase))
        });
        Transitions { workflow, nodes: nodes.collect() }
    }
}

impl Amendment {
    /// The nodes that are still to be stored, since the patch was refused.
    pub(super) fn into_node_ids(self) -> impl Iterator<Item = String> {
        self.nodes.into_iter().map(|node| node.id)
    }
}

pub(super) fn too_large(detail: &str) -> String {
    format!(
        "workflow is longer than maximum allowed size: {detail}. Offloading nodes to a database is not built yet, so \
         split the workflow, or pass large values as artifacts"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn node(id: &str, phase: NodePhase, message: &str) -> NodeStatus {
        NodeStatus { id: id.into(), phase, message: message.into(), ..NodeStatus::default() }
    }

    fn record(nodes: &[NodeStatus]) -> Record {
        let mut workflow = Workflow::default();
        workflow.metadata.resource_version = Some("7".into());
        workflow.status.nodes = nodes.iter().map(|node| (node.id.clone(), node.clone())).collect();
        Record::open(&mut workflow).0
    }

    #[test]
    fn a_patch_has_the_version_and_only_the_fields_that_changed() {
        let record = record(&[node("a", NodePhase::Pending, "wait"), node("b", NodePhase::Pending, "")]);
        let (patch, _) = record.amend(record.head().clone(), vec![node("a", NodePhase::Running, "")]).unwrap();
        let nodes = json!({"a": {"phase": "Running", "message": null}});
        assert_eq!(patch, json!({"metadata": {"resourceVersion": "7"}, "status": {"nodes": nodes}}));
    }

    #[test]
    fn nodes_past_the_limit_are_packed_and_read_back() {
        let (small, large) = (node("a", NodePhase::Failed, ""), node("b", NodePhase::Failed, &"x".repeat(2 << 20)));
        let record = record(std::slice::from_ref(&small));
        let (patch, _) = record.amend(record.head().clone(), vec![large.clone()]).unwrap();
        assert_eq!(patch["status"].get("nodes"), Some(&Value::Null));
        let mut stored = Workflow::from_json(patch).unwrap();
        Record::open(&mut stored).1.unwrap();
        assert!(stored.status.nodes.into_values().eq([small, large]));
    }
}
