//! The events that Argo gives for changes of phase. Tools such as Argo Events match on them.

use tiphys_api::names::annotation;
use tiphys_api::workflow::{NodePhase, NodeStatus, WorkflowPhase};

use super::config::NodeEvents;
use super::context::Context;
use super::pods::Pods;
use super::record::{Record, Transitions};
use crate::events::Notice;
use crate::seam::Kind;

const NODE_TYPE: &str = "workflows.argoproj.io/node-type";
const NODE_START_TIME: &str = "workflows.argoproj.io/node-start-time";
const WORKFLOW_NAME: &str = "workflows.argoproj.io/workflow-name";
const WORKFLOW_UID: &str = "workflows.argoproj.io/workflow-uid";

/// Announces what has just been stored.
pub(super) fn announce(cx: &mut Context<'_>, record: &Record, transitions: &Transitions, pods: &Pods) {
    super::observing::stored(cx, record, transitions);
    let (ending, starting): (Vec<_>, _) = transitions.workflow.into_iter().partition(|phase| phase.is_completed());
    starting.into_iter().for_each(|phase| workflow_became(cx, phase, ""));
    for (id, old) in &transitions.nodes {
        let Some(node) = record.nodes().get(id) else { continue };
        // Writes are coalesced, so a node may have run without a write that said so.
        let skipped_running = old.is_none_or(|old| old == NodePhase::Pending) && node.phase.is_completed();
        let is_news = old.map_or(node.phase == NodePhase::Running || skipped_running, |old| old != node.phase);
        let phases = [skipped_running.then_some(NodePhase::Running), is_news.then_some(node.phase)];
        phases.into_iter().flatten().for_each(|phase| node_became(cx, node, phase, pods));
    }
    ending.into_iter().for_each(|phase| workflow_became(cx, phase, &record.head().status.message));
}

fn workflow_became(cx: &mut Context<'_>, phase: WorkflowPhase, message: &str) {
    tracing::info!(workflow = %cx.key, cause = Some(message).filter(|it| !it.is_empty()), "the workflow is {phase}");
    let notice = match phase {
        WorkflowPhase::Unknown | WorkflowPhase::Pending => return,
        WorkflowPhase::Running => Notice::normal("WorkflowRunning", "Workflow Running"),
        WorkflowPhase::Succeeded => Notice::normal("WorkflowSucceeded", "Workflow completed"),
        WorkflowPhase::Failed | WorkflowPhase::Error => Notice::warning("WorkflowFailed", message),
    };
    if !cx.config.mutes_workflow_events {
        cx.announce(notice);
    }
}

fn node_became(cx: &mut Context<'_>, node: &NodeStatus, phase: NodePhase, pods: &Pods) {
    let detail =
        if node.message.is_empty() || phase != node.phase { String::new() } else { format!(": {}", node.message) };
    let started = node.started_at.as_ref().map_or(0, |time| time.0.as_nanosecond());
    let mut notice = Notice {
        is_warning: !matches!(phase, NodePhase::Running | NodePhase::Succeeded),
        reason: format!("WorkflowNode{phase}"),
        message: format!("{phase} node {}{detail}", node.name),
        annotations: [
            (annotation::NODE_ID, node.id.clone()),
            (annotation::NODE_NAME, node.name.clone()),
            (NODE_TYPE, node.type_.to_string()),
            (NODE_START_TIME, started.to_string()),
        ]
        .into(),
    };
    match (cx.config.node_events, pods.get(&node.id)) {
        (NodeEvents::Off, _) => {}
        (NodeEvents::OnPod, Some(pod)) => {
            notice
                .annotations
                .extend([(WORKFLOW_NAME, cx.key.name.to_string()), (WORKFLOW_UID, cx.key.uid.to_string())]);
            cx.announce_about(&cx.address(Kind::POD, pod.name()), pod.uid(), notice);
        }
        (NodeEvents::OnPod | NodeEvents::OnWorkflow, _) => cx.announce(notice),
    }
}
