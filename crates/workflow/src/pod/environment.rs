//! The `ARGO_*` variables.

use tiphys_api::json::Json;
use tiphys_api::k8s::{Container, EnvVar, EnvVarSource, ObjectFieldSelector, PodSpec};
use tiphys_api::names::{env, path};
use tiphys_api::workflow::Template;

use super::containers::Containers;
use super::{PodRequest, deadline};

const INSTANCE_ID: &str = "ARGO_INSTANCE_ID";
/// Go's zero time, which Argo writes when there is no deadline.
const NO_DEADLINE: &str = "0001-01-01T00:00:00Z";

/// `task` is the template as the executor is to see it.
pub(super) fn set(request: &PodRequest<'_>, task: &Template, containers: &mut Containers, warnings: &mut Vec<String>) {
    let deadline = deadline::of_workflow(request).map_or_else(|| NO_DEADLINE.into(), |time| format!("{time:.0}"));
    for container in containers.all() {
        warn_of_debug_pause(container, warnings);
        container.env.get_or_insert_default().extend([
            literal(env::CONTAINER_NAME, &container.name),
            literal(env::NODE_ID, request.node_id),
            literal(env::INCLUDE_SCRIPT_OUTPUT, if request.capture_result { "true" } else { "false" }),
            literal(env::DEADLINE, &deadline),
            literal(env::WORKFLOW_NAME, request.workflow_name()),
            literal(env::PROGRESS_FILE, path::PROGRESS_FILE),
        ]);
    }
    for executor in containers.executors() {
        let variables = executor.env.get_or_insert_default();
        variables.extend([
            pod_field(env::POD_NAME, "metadata.name"),
            pod_field(env::POD_UID, "metadata.uid"),
            literal(env::WORKFLOW_UID, request.workflow.uid.as_deref().unwrap_or_default()),
        ]);
        variables.extend(request.config.instance_id.as_ref().map(|id| literal(INSTANCE_ID, id)));
    }
    // The kubelet would expand `$(NAME)` and halve `$$` in a script's source. JSON has another way to write a dollar.
    let task = task.to_json_string().replace('$', r"\u0024");
    containers.init.env.get_or_insert_default().push(literal(env::TEMPLATE, task));
}

/// Comes after the patches, since only they can set the grace period.
pub(super) fn add_grace_period(spec: &mut PodSpec) {
    let Some(seconds) = spec.termination_grace_period_seconds else { return };
    for container in &mut spec.containers {
        container.env.get_or_insert_default().push(literal(env::TERMINATION_GRACE_PERIOD_SECONDS, seconds.to_string()));
    }
}

fn warn_of_debug_pause(container: &Container, warnings: &mut Vec<String>) {
    let pauses = container.env.iter().flatten().filter(|variable| variable.name.starts_with("ARGO_DEBUG_PAUSE_"));
    warnings.extend(pauses.map(|variable| format!("{} has no effect: debug pauses are not built yet", variable.name)));
}

fn literal(name: &str, value: impl Into<String>) -> EnvVar {
    EnvVar { name: name.into(), value: Some(value.into()), value_from: None }
}

fn pod_field(name: &str, field_path: &str) -> EnvVar {
    let field_ref = Some(ObjectFieldSelector { api_version: Some("v1".into()), field_path: field_path.into() });
    EnvVar { name: name.into(), value: None, value_from: Some(EnvVarSource { field_ref, ..EnvVarSource::default() }) }
}
