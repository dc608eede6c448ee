//! Wraps commands in the launcher. This comes after the patches, which may change commands and add containers.
//!
//! A wrapped command is `launcher run --flag=value... -- COMMAND...`, and says all that the launcher is to do.

use std::path::Path;

use serde_json::Value;
use tiphys_api::duration;
use tiphys_api::k8s::{Container, EnvVar, IntOrString, PodSpec, SecurityContext};
use tiphys_api::names::container::{INIT, MAIN, WAIT};
use tiphys_api::names::{env, path, volume};
use tiphys_api::workflow::{ArtifactLocation, ContainerSetRetryStrategy, Template};

use super::environment::{MAX_STRING_BYTES, literal, pieces, unexpanded};
use super::{BuildError, PodRequest, containers, mounts};

/// Ends the launcher's own arguments.
pub(super) const SEPARATOR: &str = "--";

pub(super) fn wrap(request: &PodRequest<'_>, task: &Template, spec: &mut PodSpec) -> Result<(), BuildError> {
    containers::of(spec).try_for_each(check_variables)?;
    prepare_volume_inputs(task, spec);
    let mains = task.main_container_names();
    let wait = spec.containers.iter().find(|container| container.name == WAIT).cloned();
    let mut sidecars = Vec::new();
    for container in spec.containers.iter_mut().filter(|container| container.name != WAIT) {
        let mut flags =
            Vec::from_iter(container.termination_message_path.iter().map(|path| flag("message-file", path)));
        if mains.contains(&container.name.as_str()) {
            flags.extend(input_flags(container));
            flags.extend(order_flags(task, &container.name)?);
            flags.extend(wait.iter().flat_map(|wait| collection_flags(request, task, container, wait)));
        } else {
            sidecars.push(container.name.clone());
        }
        flags.extend(spill_long_arguments(container));
        let own = container.command.take().unwrap_or_default();
        let start = [path::LAUNCHER, "run"].map(String::from);
        container.command = Some(start.into_iter().chain(flags).chain([SEPARATOR.into()]).chain(own).collect());
        // A container that a patch added has nothing of ours yet.
        let variables = container.env.get_or_insert_default();
        variables.retain(|variable| variable.name != env::CONTAINER_NAME);
        variables.push(literal(env::CONTAINER_NAME, &container.name));
        mounts::add(container, [mounts::mount(volume::VAR_RUN_ARGO, path::VAR_RUN_ARGO)]);
    }
    let reporter = if wait.is_some() { WAIT } else { MAIN };
    if let Some(reporter) = spec.containers.iter_mut().find(|container| container.name == reporter) {
        reporter.env.get_or_insert_default().push(literal(env::SIDECARS, sidecars.join(",")));
    }
    Ok(())
}

fn flag(name: &str, value: &str) -> String {
    format!("--{name}={}", unexpanded(value))
}

/// Tells `init` which input artifacts belong in a volume, and lets it write there.
fn prepare_volume_inputs(task: &Template, spec: &mut PodSpec) {
    let init = spec.init_containers.iter_mut().flatten().find(|container| container.name == INIT);
    let Some((init, main)) = init.zip(spec.containers.iter().find(|container| container.name == MAIN)) else { return };
    let holds_input =
        |mount: &&str| task.inputs.artifacts.iter().any(|input| Path::new(&input.path).starts_with(mount));
    let paths = Vec::from_iter(mounts::shared(main, init).filter(holds_input).map(Value::from));
    if paths.is_empty() {
        return;
    }
    init.env.get_or_insert_default().push(literal(env::MAIN_MOUNTS, unexpanded(&Value::from(paths).to_string())));

    // A new claim is writable only by root. Argo's executor is root unless it is told otherwise, and ours is not.
    let pod_chooses =
        spec.security_context.as_ref().is_some_and(|pod| pod.run_as_user.is_some() || pod.run_as_non_root.is_some());
    if !pod_chooses {
        init.security_context.get_or_insert(SecurityContext { run_as_user: Some(0), ..SecurityContext::default() });
    }
}

fn input_flags(main: &Container) -> impl Iterator<Item = String> {
    let inputs = main.volume_mounts.iter().flatten().filter(|mount| mount.name == volume::INPUT_ARTIFACTS);
    inputs.map(|mount| flag("input", &mount.mount_path))
}

/// What a member of a containerSet waits for, and how it is rerun.
fn order_flags(task: &Template, name: &str) -> Result<Vec<String>, BuildError> {
    let Some(set) = &task.container_set else { return Ok(Vec::new()) };
    let member = set.containers.iter().filter(|member| member.container.name == name);
    let mut flags: Vec<_> = member.flat_map(|member| &member.dependencies).map(|other| flag("after", other)).collect();
    if let Some(strategy) = &set.retry_strategy {
        flags.extend(retry_flags(strategy).map_err(BuildError::ContainerSetRetries)?);
    }
    Ok(flags)
}

fn retry_flags(strategy: &ContainerSetRetryStrategy) -> Result<[String; 2], String> {
    // Whatever its documentation says, Argo counts the first attempt among the `retries`.
    let attempts = match &strategy.retries {
        None => 1,
        Some(IntOrString::Int(retries)) => *retries,
        Some(IntOrString::String(text)) => text.parse().map_err(|_| format!("retries is {text:?}, not a number"))?,
    };
    let pause = match strategy.duration.as_str() {
        "" => 0,
        text => duration::parse_go(text).map_err(|error| error.to_string())?.as_millis(),
    };
    Ok([format!("--attempts={}", attempts.max(1)), format!("--pause-ms={}", pause.max(0))])
}

/// What `wait` needs from a main container.
fn collection_flags(request: &PodRequest<'_>, task: &Template, main: &Container, wait: &Container) -> Vec<String> {
    let mut flags = Vec::new();
    if task.archive_location.as_deref().is_some_and(ArtifactLocation::archives_logs) {
        flags.push("--keep-log".into());
    }
    if main.name != MAIN || task.resource.is_some() {
        return flags;
    }
    if request.capture_result && task.has_result() {
        flags.push("--keep-stdout".into());
    }
    let parameters = task.outputs.parameters.iter().filter_map(|parameter| Some(&parameter.value_from.as_ref()?.path));
    let outputs = parameters.chain(task.outputs.artifacts.iter().map(|artifact| &artifact.path));
    let mut outputs: Vec<_> = outputs.filter(|path| !path.is_empty()).collect();
    outputs.sort_unstable();
    outputs.dedup();
    if !outputs.is_empty() {
        flags.extend(outputs.into_iter().map(|path| flag("output", path)));
        flags.extend(mounts::shared(main, wait).map(|path| flag("shared", path)));
    }
    flags
}

/// As in Argo, an argument that is too long for Linux becomes `@FILE`. The launcher writes the file from its pieces.
fn spill_long_arguments(container: &mut Container) -> Vec<String> {
    let mut flags = Vec::new();
    let arguments = container.command.iter_mut().chain(&mut container.args).flatten();
    for (index, argument) in arguments.enumerate().filter(|(_, argument)| argument.len() >= MAX_STRING_BYTES) {
        let file = format!("{}/ctr/{}/argument-{index}", path::VAR_RUN_ARGO, container.name);
        flags.extend(pieces(argument).into_iter().map(|piece| flag("append", &format!("{file}={piece}"))));
        *argument = format!("@{file}");
    }
    flags
}

fn check_variables(container: &Container) -> Result<(), BuildError> {
    let length = |variable: &EnvVar| variable.name.len() + 1 + variable.value.as_ref().map_or(0, String::len);
    match container.env.iter().flatten().find(|variable| length(variable) >= MAX_STRING_BYTES) {
        Some(long) => Err(BuildError::VariableTooLong { container: container.name.clone(), name: long.name.clone() }),
        None => Ok(()),
    }
}
