//! The commands that only an image knows. The launcher takes the place of an image's entrypoint, so it must be told.

use std::collections::BTreeSet;

use tiphys_api::k8s::{Container, Pod};
use tiphys_api::names::path;

use super::environment::unexpanded;
use super::launcher::SEPARATOR;

/// The images of the wrapped containers that have no command, each once.
pub fn missing(pod: &Pod) -> Vec<String> {
    let containers = pod.spec.iter().flat_map(|spec| &spec.containers).filter(|container| lacks_command(container));
    containers.filter_map(|container| container.image.clone()).collect::<BTreeSet<_>>().into_iter().collect()
}

/// Gives the containers that [`missing`] found their image's `Entrypoint` and, unless they have arguments, its `Cmd`.
pub fn fill(pod: &mut Pod, image: &str, entrypoint: &[String], cmd: &[String]) {
    let verbatim = |words: &[String]| words.iter().map(|word| unexpanded(word)).collect::<Vec<_>>();
    for container in pod.spec.iter_mut().flat_map(|spec| &mut spec.containers) {
        if container.image.as_deref() != Some(image) || !lacks_command(container) {
            continue;
        }
        let command = container.command.get_or_insert_default();
        let args = container.args.get_or_insert_with(|| verbatim(cmd));
        command.extend(verbatim(entrypoint));
        if entrypoint.is_empty() && !args.is_empty() {
            command.push(args.remove(0));
        }
    }
}

fn lacks_command(container: &Container) -> bool {
    let command = container.command.as_deref().unwrap_or_default();
    command.first().is_some_and(|program| program == path::LAUNCHER)
        && command.iter().position(|word| word == SEPARATOR) == Some(command.len() - 1)
}
