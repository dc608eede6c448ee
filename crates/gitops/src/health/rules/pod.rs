//! A pod is a server if it always restarts, and otherwise a task, which is healthy only once it has succeeded.

use tiphys_api::cd::HealthStatusCode::{Degraded, Healthy, Progressing, Unknown};

use super::{Field, Health};

pub(super) fn pod(object: Field) -> Health {
    let is_server = object.text("spec.restartPolicy") == "Always";
    let mut containers = object.items("status.containerStatuses");
    // A task that cannot start yet may still run later, so as a hook it must not fail its sync.
    if is_server && let Some(obstacles) = obstacles(containers.clone()) {
        return Health::new(Degraded, obstacles);
    }
    let message = object.text("status.message");
    let status = match object.text("status.phase") {
        "Succeeded" => Healthy,
        "Failed" if message.is_empty() => {
            let failure = object.items("status.initContainerStatuses").chain(containers).find_map(failure);
            return Health::new(Degraded, failure.unwrap_or_default());
        }
        "Failed" => Degraded,
        "Running" if is_server && object.conditions().find("Ready", "True").is_some() => Healthy,
        "Running" if is_server && containers.any(|container| container.has("lastState.terminated")) => Degraded,
        "Pending" | "Running" => Progressing,
        _ => Unknown,
    };
    Health::new(status, message)
}

/// What keeps containers from starting: ErrImagePull, CreateContainerConfigError, CrashLoopBackOff and their like.
fn obstacles<'a>(containers: impl Iterator<Item = Field<'a>>) -> Option<String> {
    let is_fault = |reason: &str| reason.starts_with("Err") || reason.ends_with("Error") || reason.ends_with("BackOff");
    let stuck = containers.map(|container| container.at("state.waiting")).filter(|wait| is_fault(wait.text("reason")));
    let messages: Vec<_> = stuck.map(|wait| wait.text("message")).collect();
    (!messages.is_empty()).then(|| messages.join(", "))
}

fn failure(container: Field) -> Option<String> {
    let end = container.at("state.terminated");
    match (end.text("message"), end.text("reason"), end.count("exitCode")) {
        ("", reason @ "OOMKilled", _) => Some(reason.to_owned()),
        ("", _, 0) => None,
        ("", _, code) => Some(format!("container {:?} failed with exit code {code}", container.text("name"))),
        (message, ..) => Some(message.to_owned()),
    }
}
