//! The `ARGO_*` variables.

use tiphys_api::json::Json;
use tiphys_api::k8s::{Container, EnvVar, EnvVarSource, ObjectFieldSelector, PodSpec};
use tiphys_api::names::{env, path};
use tiphys_api::workflow::Template;

use super::containers::Containers;
use super::{PodRequest, deadline};

/// Linux starts no program with an argument or a `NAME=value` of this length or more.
pub(super) const MAX_STRING_BYTES: usize = 128 << 10;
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
        identify(request, executor);
    }
    hand_over(request, task, &mut containers.init);
}

/// Tells an executor's container what it needs to report.
pub(super) fn identify(request: &PodRequest<'_>, executor: &mut Container) {
    let variables = executor.env.get_or_insert_default();
    variables.extend([
        pod_field(env::POD_NAME, "metadata.name"),
        pod_field(env::POD_UID, "metadata.uid"),
        literal(env::WORKFLOW_UID, request.workflow.uid.as_deref().unwrap_or_default()),
        literal(env::NODE_NAME, unexpanded(request.node_name)),
    ]);
    variables.extend(request.config.instance_id.as_ref().map(|id| literal(env::INSTANCE_ID, id)));
}

pub(super) fn hand_over(request: &PodRequest<'_>, task: &Template, executor: &mut Container) {
    // The kubelet would expand `$(NAME)` and halve `$$` in a script's source. JSON has another way to write a dollar.
    let task = task.to_json_string().replace('$', r"\u0024");
    // A local runtime starts no process with this variable, so no limit applies.
    let pieces = if request.config.launcher { pieces(&task) } else { vec![task.as_str()] };
    executor.env.get_or_insert_default().extend(pieces.into_iter().enumerate().map(|(index, piece)| match index {
        0 => literal(env::TEMPLATE, piece),
        _ => literal(&format!("{}_{index}", env::TEMPLATE), piece),
    }));
}

/// Cuts a text into parts that each fit a variable or an argument, with room for a name.
pub(super) fn pieces(mut text: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    while !text.is_empty() {
        let (piece, rest) = text.split_at(text.floor_char_boundary(MAX_STRING_BYTES - 1024));
        pieces.push(piece);
        text = rest;
    }
    pieces
}

/// The spelling of a variable's value or an argument that the kubelet turns back into `text`.
pub(super) fn unexpanded(text: &str) -> String {
    text.replace('$', "$$")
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

pub(super) fn literal(name: &str, value: impl Into<String>) -> EnvVar {
    EnvVar { name: name.into(), value: Some(value.into()), value_from: None }
}

fn pod_field(name: &str, field_path: &str) -> EnvVar {
    let field_ref = Some(ObjectFieldSelector { api_version: Some("v1".into()), field_path: field_path.into() });
    EnvVar { name: name.into(), value: None, value_from: Some(EnvVarSource { field_ref, ..EnvVarSource::default() }) }
}
