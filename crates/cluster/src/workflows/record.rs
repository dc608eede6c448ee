//! What the API server holds of a workflow, and the patches that bring it up to date.
//!
//! A patch is the difference between two typed values, so it cannot touch a field that the types do not know.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tiphys_api::json::Json;
use tiphys_api::k8s::ObjectMeta;
use tiphys_api::workflow::{NodePhase, NodeStatus, Workflow, WorkflowPhase, WorkflowStatus};
use tiphys_store::persistence::{Offloaded, Task};

use super::archiving;
use super::context::{Context, Errand};
use super::stowing::{Hold, Holding, Stowed, Terms};
use crate::seam::{ApiError, Failure, Request, merge_diff, version};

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
    hold: Hold,
    /// A patch that the next write takes along.
    pub(super) owed: Option<Value>,
}

/// The parts that we own, but for the nodes.
#[derive(Clone)]
pub(super) struct Head {
    pub(super) labels: BTreeMap<String, String>,
    pub(super) annotations: BTreeMap<String, String>,
    pub(super) finalizers: Vec<String>,
    pub(super) is_being_deleted: bool,
    pub(super) status: WorkflowStatus,
}

impl Head {
    /// `workflow` must have no nodes.
    pub(super) fn of(workflow: &Workflow) -> Self {
        let ObjectMeta { labels, annotations, finalizers, deletion_timestamp, .. } = &workflow.metadata;
        Self {
            labels: labels.clone().unwrap_or_default(),
            annotations: annotations.clone().unwrap_or_default(),
            finalizers: finalizers.clone().unwrap_or_default(),
            is_being_deleted: deletion_timestamp.is_some(),
            status: workflow.status.clone(),
        }
    }

    fn to_json(&self) -> Value {
        let mut json = json!({"metadata": {"labels": self.labels, "annotations": self.annotations}});
        json["metadata"]["finalizers"] = self.finalizers.clone().into();
        json["status"] = self.status.to_json();
        json
    }
}

/// What a patch will have changed, if it is accepted.
pub(super) struct Amendment {
    head: Head,
    nodes: Vec<NodeStatus>,
    holding: Holding,
}

/// The changes of phase that an amendment stored.
pub(super) struct Transitions {
    pub(super) workflow: Option<WorkflowPhase>,
    /// The workflow had no phase before.
    pub(super) is_first: bool,
    /// Each changed node, and the phase that it had.
    pub(super) nodes: Vec<(String, Option<NodePhase>)>,
    /// The places in `nodes` of the pending nodes that have a new message, and of those whose pod was just given up.
    pub(super) waiting: Vec<usize>,
    pub(super) restarted: Vec<usize>,
}

impl Record {
    /// Makes the workflow's nodes plain. If that fails, the record has none and leaves them as they are.
    pub(super) fn open(
        workflow: &mut Workflow,
        offloaded: Option<Result<Offloaded, String>>,
    ) -> (Self, Result<(), String>) {
        let (hold, outcome) = Hold::open(&mut workflow.status, offloaded);
        let head = Head::of(workflow);
        workflow.status.nodes = hold.nodes.clone();
        (Self { version: version(&workflow.metadata), head, hold, owed: None }, outcome)
    }

    pub(super) fn head(&self) -> &Head {
        &self.head
    }

    pub(super) fn nodes(&self) -> &BTreeMap<String, NodeStatus> {
        &self.hold.nodes
    }

    /// Whether the node's end is stored, so that nothing more is needed of its pod or result.
    pub(super) fn has_finished(&self, node_id: &str) -> bool {
        self.nodes().get(node_id).is_some_and(|it| it.phase.is_fulfilled() && it.task_result_synced != Some(false))
    }

    /// The patch holds only if the workflow is still at the version on record, so even an empty one is a check.
    ///
    /// The reply is to [`Errand::Write`], or else it is the failure of an [`Errand::Offload`].
    pub(super) fn write(
        &mut self,
        cx: &mut Context<'_>,
        mut head: Head,
        changed: Vec<NodeStatus>,
    ) -> Result<Amendment, String> {
        archiving::mark(&mut head, cx.config);
        let Stowed { fields, layer, holding } = self.hold.stow(&changed, terms(cx))?;
        let mut patch = merge_diff(&self.head.to_json(), head.to_json()).unwrap_or_else(|| json!({}));
        patch["metadata"]["resourceVersion"] = self.version.to_string().into();
        fields.into_iter().for_each(|(field, value)| patch["status"][field] = value);
        self.owed.iter().for_each(|owed| super::policy::underlay(&mut patch, owed));
        let write = Request::Patch(cx.key.address(), patch);
        match layer {
            Some((layer, time)) => _ = cx.consult(Errand::Offload(write), Task::WriteNodes(layer), time),
            None => cx.ask(Errand::Write, write),
        }
        Ok(Amendment { head, nodes: changed, holding })
    }

    /// Returns whether to write again, later or in another form.
    pub(super) fn refused(&mut self, cx: &Context<'_>, amendment: &Amendment, errand: &Errand, why: &ApiError) -> bool {
        match (errand, why.failure) {
            (Errand::Offload(_), Failure::Invalid) => false,
            (Errand::Offload(_), _) => {
                self.hold.layer_failed(why, cx.now);
                true
            }
            (_, Failure::TooLarge) => self.hold.shrink(&amendment.holding, terms(cx).may_offload),
            _ => false,
        }
    }

    pub(super) fn accept(&mut self, amendment: Amendment, version: u64) -> Transitions {
        let Amendment { head, nodes, holding } = amendment;
        let workflow = Some(head.status.phase).filter(|&phase| phase != self.head.status.phase);
        let is_first = self.head.status.phase == WorkflowPhase::Unknown;
        (self.version, self.head, self.owed) = (version, head, None);
        self.hold.accept(holding);
        let (mut waiting, mut restarted) = (Vec::new(), Vec::new());
        let nodes = nodes.into_iter().enumerate().map(|(at, node)| {
            if node.phase == NodePhase::Pending {
                let old = self.hold.nodes.get(&node.id);
                waiting.extend(old.is_none_or(|old| old.message != node.message).then_some(at));
                restarted
                    .extend((old.map_or(0, |old| old.failed_pod_restarts) < node.failed_pod_restarts).then_some(at));
            }
            let id = node.id.clone();
            (id.clone(), self.hold.nodes.insert(id, node).map(|old| old.phase))
        });
        let nodes = nodes.collect();
        Transitions { workflow, is_first, nodes, waiting, restarted }
    }
}

impl Amendment {
    /// The nodes that are still to be stored, since the patch was refused.
    pub(super) fn into_node_ids(self) -> impl Iterator<Item = String> {
        self.nodes.into_iter().map(|node| node.id)
    }
}

fn terms(cx: &Context<'_>) -> Terms {
    Terms::new(cx.key, cx.settings, cx.config, cx.now)
}
