//! Argo Rollouts. Since 1.0 its controller gives its own verdict in `status.phase`.

use tiphys_api::cd::HealthStatusCode::{Degraded, Healthy, Progressing, Suspended};

use super::{Field, Health};

/// The generation of the Deployment that `spec.workloadRef` names.
const WORKLOAD_GENERATION: &str = "rollout.argoproj.io/workload-generation";

pub(super) fn rollout(object: Field) -> Health {
    if !is_observed(object) {
        return Health::new(Progressing, "Waiting for rollout spec update to be observed");
    }
    let status = match object.text("status.phase") {
        "Healthy" => Healthy,
        "Paused" => Suspended,
        "Degraded" => Degraded,
        "" => return without_phase(object),
        _ => Progressing,
    };
    Health::new(status, object.text("status.message"))
}

fn is_observed(object: Field) -> bool {
    // Before 0.10 the field held a hash, which is no number or a far greater one.
    let has_seen = |path, generation| object.has(path) && object.number(path).is_none_or(|seen| seen >= generation);
    let workload = object.annotation(WORKLOAD_GENERATION).filter(|_| object.has("spec.workloadRef"));
    let workload = workload.and_then(|generation| generation.parse().ok());
    has_seen("status.observedGeneration", object.generation())
        && workload.is_none_or(|generation| has_seen("status.workloadObservedGeneration", generation))
}

fn without_phase(object: Field) -> Health {
    let fault = object.conditions().iter().find(|condition| {
        condition.kind == "InvalidSpec" || matches!(condition.reason, "ProgressDeadlineExceeded" | "RolloutAborted")
    });
    if let Some(fault) = fault {
        fault.means(Degraded)
    } else if object.is_true("spec.paused") || object.has_items("status.pauseConditions") {
        Health::new(Suspended, "Rollout is paused")
    } else if let Some(work) = work_left(object) {
        Health::new(Progressing, format!("Waiting for roll out to finish: {work}"))
    } else {
        Healthy.into()
    }
}

fn work_left(object: Field) -> Option<&'static str> {
    let status = object.at("status");
    let updated = status.count("updatedReplicas");
    let is_current = |path| status.has(path) && status.text(path) == status.text("currentPodHash");
    let is_canary = object.has("spec.strategy.canary");
    if updated < object.number("spec.replicas").unwrap_or(1) {
        Some("More replicas need to be updated")
    } else if status.count("availableReplicas") < updated {
        Some("updated replicas are still becoming available")
    } else if is_canary && updated < status.count("replicas") {
        Some("old replicas are pending termination")
    } else if is_canary && !is_current("stableRS") && !is_current("canary.stableRS") {
        Some("the canary has steps left")
    } else if object.has("spec.strategy.blueGreen") && !is_current("blueGreen.activeSelector") {
        Some("the active service has not switched over")
    } else if status.has("stableRS") && !is_current("stableRS") {
        Some("the new version is not marked as stable")
    } else {
        None
    }
}
