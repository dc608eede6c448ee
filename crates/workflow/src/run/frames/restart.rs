//! `failedPodRestart`: a pod that the cluster ended before its step began is made again, at no cost in retries.

use tiphys_api::k8s::{ContainerState, Pod};
use tiphys_api::names::annotation;
use tiphys_api::workflow::{NodePhase, NodeStatus, WorkflowTaskResult};

use super::activation::Activation;
use crate::run::context::Context;

const REASONS: [&str; 4] = ["Evicted", "NodeShutdown", "NodeAffinity", "UnexpectedAdmissionError"];

/// Whether the pod is to be replaced. The node then names it, and once that is stored the driver deletes the pod and
/// its result.
pub(super) fn replaces(cx: &mut Context, activation: &Activation, pod: &Pod) -> bool {
    let node = &cx.nodes[activation.node];
    let (Some(uid), Some(status)) = (&pod.metadata.uid, &pod.status) else { return false };
    if node.restarting_pod_uid == *uid {
        return true;
    }
    let reason = status.reason.as_deref().unwrap_or_default();
    if status.phase.as_deref() != Some("Failed")
        || !REASONS.contains(&reason)
        || node.phase.is_fulfilled()
        || node.failed_pod_restarts >= cx.config.max_restarts
    {
        return false;
    }
    let mains = activation.definition.template.main_container_names();
    let mains = status.container_statuses.iter().flatten().filter(|it| mains.contains(&it.name.as_str()));
    if mains.flat_map(|it| it.state.iter().chain(&it.last_state)).any(has_started) {
        return false;
    }
    let message = format!("Pod auto-restarting due to {reason}: {}", status.message.as_deref().unwrap_or_default());
    cx.nodes.advance(activation.node, NodePhase::Pending, &message);
    let node = cx.nodes.edit(activation.node);
    node.failed_pod_restarts += 1;
    node.restarting_pod_uid.clone_from(uid);
    node.outputs = None;
    cx.store_first();
    true
}

pub(super) fn is_of_replaced_pod(result: &WorkflowTaskResult, node: &NodeStatus) -> bool {
    let uid = result.metadata.annotations.as_ref().and_then(|all| all.get(annotation::POD_UID));
    !node.restarting_pod_uid.is_empty() && uid == Some(&node.restarting_pod_uid)
}

fn has_started(state: &ContainerState) -> bool {
    state.running.is_some() || state.terminated.as_ref().is_some_and(|ended| ended.started_at.is_some())
}
