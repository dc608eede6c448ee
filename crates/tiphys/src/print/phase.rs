//! How phases look.

use tiphys_api::workflow::{NodePhase, NodeStatus, NodeType, ShutdownStrategy, Workflow, WorkflowPhase};
use tiphys_operations::suspension;
use tiphys_operations::workflows::Liveness;

use super::{Line, Tone};

pub(crate) const RUNNING: &str = "●";

pub(crate) fn tone(phase: NodePhase) -> Tone {
    match phase {
        NodePhase::Running => Tone::Active,
        NodePhase::Succeeded => Tone::Good,
        NodePhase::Failed | NodePhase::Error => Tone::Bad,
        NodePhase::Pending | NodePhase::Skipped | NodePhase::Omitted => Tone::Faint,
    }
}

/// A mark that tells the phase without color too. `running` may be a frame of a spinner.
pub(crate) fn mark(node: &NodeStatus, running: &str) -> Line {
    match node.phase {
        NodePhase::Running if node.type_ == NodeType::Suspend => Line::of(Tone::Warning, "‖"),
        NodePhase::Running if !node.is_daemoned() => Line::of(Tone::Active, running),
        phase => Line::of(tone(phase), symbol(phase)),
    }
}

pub(crate) fn symbol(phase: NodePhase) -> &'static str {
    match phase {
        NodePhase::Pending => "◷",
        NodePhase::Running => RUNNING,
        NodePhase::Succeeded => "✔",
        NodePhase::Failed => "✖",
        NodePhase::Error => "⚠",
        NodePhase::Skipped | NodePhase::Omitted => "○",
    }
}

pub(crate) fn of_workflow(workflow: &Workflow) -> NodePhase {
    NodePhase::parse(workflow.status.phase.as_str()).unwrap_or(NodePhase::Pending)
}

/// The workflow's phase, and in parentheses what explains it.
pub(crate) fn status(workflow: &Workflow, liveness: Liveness) -> Line {
    let remark = match (workflow.status.phase, workflow.spec.shutdown) {
        _ if liveness == Liveness::Killed => " (Killed)",
        (WorkflowPhase::Failed, Some(ShutdownStrategy::Stop)) => " (Stopped)",
        (WorkflowPhase::Failed, Some(ShutdownStrategy::Terminate)) => " (Terminated)",
        (WorkflowPhase::Running, _) if suspension::is_suspended(workflow) => " (Suspended)",
        _ => "",
    };
    let phase = of_workflow(workflow);
    Line::of(tone(phase), format!("{phase}{remark}"))
}
