//! What steps and DAG templates have in common.

use std::sync::Arc;

use tiphys_api::workflow::{NodePhase, NodeStatus, NodeType};

use super::Flow;
use super::activation::Activation;
use super::request::{Request, Role};
use crate::run::arguments;
use crate::run::boundary::{Boundary, BoundaryId, Outcome, Site};
use crate::run::context::Context;
use crate::run::nodes::{NodeIx, is_finished};
use crate::run::plan::Plan;
use crate::run::scheduler::{FrameId, Signal};
use crate::run::variables::{View, Viewer};

/// As in Argo, that includes a failed attempt that could be retried, and a failure that `continueOn` allows.
fn trips_fail_fast(node: &NodeStatus) -> bool {
    node.phase.failed_or_error()
        && matches!(node.type_, NodeType::Pod | NodeType::Steps | NodeType::Dag)
        && !node.is_hook()
}

/// Halts the template at `site`, if it has `failFast` and `node` has just tripped it.
pub(super) fn heed_fail_fast(cx: &mut Context, site: Site, node: NodeIx) {
    let Some(boundary) = site.guard.filter(|&guard| Some(guard) == site.boundary) else { return };
    if trips_fail_fast(&cx.nodes[node]) && !std::mem::replace(&mut cx.boundary_mut(boundary).halted, true) {
        cx.store_first();
        cx.scheduler.wake_subtree(cx.boundary(boundary).frame);
    }
}

/// Whether the node ended through a mistake in the workflow, such as a call that cannot be set up or an output that
/// cannot be worked out, rather than through something that ran and went wrong.
pub(super) fn is_setup_error(node: &NodeStatus) -> bool {
    node.phase == NodePhase::Error
        && match node.type_ {
            NodeType::Skipped | NodeType::Suspend | NodeType::Steps => true,
            // One that only took on a task's phase has no message.
            NodeType::Dag => !node.message.is_empty(),
            _ => false,
        }
}

/// Of several nodes that could be blamed, always the same one, in whatever order they come.
pub(super) fn blame(cx: &Context, so_far: &mut Option<NodeIx>, node: NodeIx) {
    if so_far.is_none_or(|other| cx.nodes[node].name < cx.nodes[other].name) {
        *so_far = Some(node);
    }
}

/// A steps or DAG template that has begun.
pub(super) struct Opened {
    pub(super) id: BoundaryId,
    /// Where its steps are called from.
    pub(super) site: Site,
}

impl Opened {
    pub(super) fn new(cx: &mut Context, me: FrameId, activation: &Activation, plan: &Arc<Plan>) -> Self {
        activation.mark_running(cx, me);
        let id = BoundaryId(cx.boundaries.len());
        let template = &activation.definition.template;
        let node_id = &cx.nodes[activation.node].id;
        let is_resumed = !cx.nodes[activation.node].children.is_empty();
        let halted = is_resumed
            && template.is_fail_fast()
            && cx.nodes.failed().any(|it| it.boundary_id == *node_id && is_finished(it) && trips_fail_fast(it));
        cx.boundaries.push(Boundary {
            frame: me,
            node: activation.node,
            definition: Arc::clone(&activation.definition),
            plan: Arc::clone(plan),
            locals: activation.locals.clone(),
            site: activation.site,
            outcomes: plan.steps.iter().map(|_| Outcome::default()).collect(),
            halted,
            daemons: Vec::new(),
            known_ancestors: <_>::default(),
        });
        if let Some(limit) = template.parallelism.and_then(|it| usize::try_from(it).ok()).filter(|&limit| limit > 0) {
            cx.gate.limit_boundary(id, limit);
        }
        let outer = activation.site;
        let guard = if template.is_fail_fast() { Some(id) } else { outer.guard };
        Self { id, site: Site { boundary: Some(id), guard, on_exit: outer.on_exit, depth: outer.depth + 1 } }
    }

    /// The request for a step, named after `owner`: the DAG or the step group.
    pub(super) fn request(&self, cx: &Context, step: usize, owner: NodeIx, parents: Vec<NodeIx>) -> Request {
        let definition = Arc::clone(&cx.boundary(self.id).plan.steps[step]);
        let prefix = &cx.nodes[owner].name;
        Request {
            name: format!("{prefix}.{}", definition.name).into(),
            label_at: prefix.len() + 1,
            step: definition,
            role: Role::Step(step),
            site: self.site,
            owner: Some(owner),
            parents,
            item: None,
        }
    }

    /// Makes a settled step's variables visible.
    pub(super) fn record(&self, cx: &mut Context, step: usize, node: NodeIx) {
        let status = &cx.nodes[node];
        let outcome = &cx.boundary(self.id).outcomes[step];
        let definition = if status.phase != NodePhase::Succeeded || outcome.looped.is_some() {
            let owner = cx.nodes.owners(node).next().unwrap_or(node);
            self.request(cx, step, owner, Vec::new()).definition(cx).ok()
        } else {
            None
        };
        let outcome = &mut cx.boundary_mut(self.id).outcomes[step];
        (outcome.node, outcome.definition) = (Some(node), definition);
    }

    /// Ends the template and its daemons. On success it takes its outputs from its steps.
    pub(super) fn close(
        &self,
        cx: &mut Context,
        me: FrameId,
        activation: &Activation,
        last: &[NodeIx],
        (mut phase, mut message): (NodePhase, String),
    ) -> Flow {
        let node = activation.node;
        let declared = &activation.definition.template.outputs;
        if phase == NodePhase::Succeeded && !declared.is_empty() {
            let view = View::new(cx, &cx.nodes[node].name, "outputs").within(self.id, Viewer::Template);
            match arguments::collect(declared, &view) {
                Ok(outputs) => cx.nodes.edit(node).outputs = Some(Box::new(outputs)),
                Err(why) => (phase, message) = (NodePhase::Error, why),
            }
        }
        let outbound = last.iter().flat_map(|&node| cx.nodes.outbound(node)).map(|node| cx.nodes[node].id.clone());
        let outbound = outbound.collect();
        cx.nodes.edit(node).outbound_nodes = outbound;
        for daemon in std::mem::take(&mut cx.boundary_mut(self.id).daemons) {
            cx.scheduler.send(daemon, Signal::Dismiss);
        }
        activation.finish(cx, me, phase, message)
    }
}
