//! Nodes that a retry kept though a step before them runs again.

use tiphys_api::workflow::{NodePhase, NodeType};

use super::request::{Refusal, Request};
use crate::retry::KEPT_MESSAGE;
use crate::run::context::Context;
use crate::run::nodes::NodeIx;

pub(super) fn is_kept(cx: &Context, node: NodeIx) -> bool {
    cx.nodes[node].message.starts_with(KEPT_MESSAGE)
}

/// The run has come back to a kept node, which now hangs from the new nodes before it.
pub(super) fn rejoin(cx: &mut Context, node: NodeIx, parents: &[NodeIx]) {
    let status = cx.nodes.edit(node);
    status.message.replace_range(..KEPT_MESSAGE.len(), "");
    let id = status.id.clone();
    for &parent in parents {
        if !cx.nodes[parent].children.contains(&id) {
            cx.nodes.edit(parent).children.push(id.clone());
        }
    }
}

/// A kept task counts only if its `depends` still holds. Otherwise its success would hide the failure before it.
pub(super) fn review_task(cx: &mut Context, request: &Request) {
    let Some(node) = cx.nodes.by_name(&request.name).filter(|&node| is_kept(cx, node)) else { return };
    rejoin(cx, node, &request.parents);
    if let Err(refusal @ Refusal::Omitted) = request.check_turn(cx) {
        let status = cx.nodes.edit(node);
        (status.type_, status.phase, status.outputs) = (NodeType::Skipped, NodePhase::Omitted, None);
        request.record_refusal(cx, refusal);
    }
}
