//! How phases look.

use tiphys_api::workflow::{NodePhase, NodeStatus, NodeType, WorkflowPhase};

use crate::widgets::{Icon, Status, Tone};

pub(super) const SUSPENDED: Status = Status::new(Tone::Warn, Icon::PAUSED, "Suspended");

pub(super) fn of_phase(phase: NodePhase) -> Status {
    let (tone, icon) = match phase {
        NodePhase::Pending => (Tone::Faint, Icon::WAITING),
        NodePhase::Running => (Tone::Active, Icon::RUNNING),
        NodePhase::Succeeded => (Tone::Good, Icon::DONE),
        NodePhase::Failed => (Tone::Bad, Icon::FAILED),
        NodePhase::Error => (Tone::Bad, Icon::WARNING),
        NodePhase::Skipped | NodePhase::Omitted => (Tone::Faint, Icon::SKIPPED),
    };
    Status::new(tone, icon, phase.as_str())
}

pub(super) fn of_node(node: &NodeStatus) -> Status {
    if node.type_ == NodeType::Suspend && node.phase == NodePhase::Running { SUSPENDED } else { of_phase(node.phase) }
}

pub(crate) fn of_workflow(phase: WorkflowPhase, is_suspended: bool) -> Status {
    if is_suspended && !phase.is_completed() {
        return SUSPENDED;
    }
    of_phase(NodePhase::parse(phase.as_str()).unwrap_or(NodePhase::Pending))
}
