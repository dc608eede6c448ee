//! Which of a pod's containers run here, in what part, and after which others.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use tiphys_api::duration;
use tiphys_api::k8s::{Container, IntOrString, PodSpec};
use tiphys_api::names::container::{INIT, WAIT};
use tiphys_api::workflow::{ContainerSetTemplate, Template};

use super::error::SetupError;
use crate::files;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// Runs to its end before the next container starts.
    Init,
    /// An init container with `restartPolicy: Always`: it stays, and how it ends does not count.
    Service,
    Main,
    /// Is ended when the main containers have.
    Sidecar,
}

#[derive(Debug)]
pub(super) struct Part<'a> {
    pub(super) container: &'a Container,
    pub(super) role: Role,
    pub(super) dependencies: &'a [String],
}

/// How a containerSet reruns a command that fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Reruns {
    pub(super) attempts: u32,
    pub(super) delay: Duration,
}

/// The user's containers, init containers first.
pub(super) fn parts<'a>(spec: &'a PodSpec, template: &'a Template) -> Result<Vec<Part<'a>>, SetupError> {
    let mains: HashSet<_> = template.main_container_names().into_iter().collect();
    let nodes = template.container_set.iter().flat_map(|set| &set.containers);
    let dependencies: HashMap<_, _> = nodes.map(|node| (&node.container.name, node.dependencies.as_slice())).collect();

    let inits = spec.init_containers.iter().flatten().filter(|container| container.name != INIT).map(|container| {
        let role = if container.restart_policy.as_deref() == Some("Always") { Role::Service } else { Role::Init };
        Part { container, role, dependencies: &[] }
    });
    let others = spec.containers.iter().filter(|container| container.name != WAIT).map(|container| Part {
        container,
        role: if mains.contains(container.name.as_str()) { Role::Main } else { Role::Sidecar },
        dependencies: dependencies.get(&container.name).copied().unwrap_or_default(),
    });
    let parts: Vec<_> = inits.chain(others).collect();

    let mut seen = HashSet::new();
    for part in &parts {
        if !seen.insert(files::plain_name(&part.container.name)?) {
            return Err(SetupError::DuplicateContainer(part.container.name.clone()));
        }
    }
    check_dependencies(&parts, &mains)?;
    Ok(parts)
}

/// A container that waits for one that will never end would hang the pod.
fn check_dependencies(parts: &[Part<'_>], mains: &HashSet<&str>) -> Result<(), SetupError> {
    let mut waiting: HashMap<&str, usize> = HashMap::new();
    let mut dependents: HashMap<&str, Vec<&str>> = HashMap::new();
    for part in parts.iter().filter(|part| part.role == Role::Main) {
        waiting.insert(&part.container.name, part.dependencies.len());
        for dependency in part.dependencies {
            dependents.entry(dependency).or_default().push(&part.container.name);
        }
    }
    if let Some(absent) = mains.iter().chain(dependents.keys()).filter(|name| !waiting.contains_key(*name)).min() {
        return Err(SetupError::Unknown { kind: "main container", name: (*absent).to_owned() });
    }
    let mut ready: Vec<_> = waiting.iter().filter(|(_, count)| **count == 0).map(|(name, _)| *name).collect();
    while let Some(name) = ready.pop() {
        waiting.remove(name);
        for dependent in dependents.remove(name).unwrap_or_default() {
            waiting.entry(dependent).and_modify(|count| *count -= 1);
            ready.extend((waiting.get(dependent) == Some(&0)).then_some(dependent));
        }
    }
    waiting.keys().min().map_or(Ok(()), |stuck| Err(SetupError::Cycle((*stuck).to_owned())))
}

impl Reruns {
    pub(super) fn of(set: Option<&ContainerSetTemplate>) -> Result<Self, SetupError> {
        let strategy = set.and_then(|set| set.retry_strategy.as_ref());
        let retries = match strategy.and_then(|strategy| strategy.retries.as_ref()) {
            None => 0,
            Some(IntOrString::Int(retries)) => *retries,
            Some(IntOrString::String(text)) => text.parse().map_err(|_| SetupError::Retries(text.clone()))?,
        };
        let delay = strategy.map(|strategy| strategy.duration.as_str()).filter(|text| !text.is_empty());
        let delay = delay.map(duration::parse_go).transpose()?.unwrap_or_default();
        // Whatever its documentation says, Argo counts the first attempt among the `retries`.
        Ok(Self { attempts: retries.max(1).unsigned_abs(), delay: delay.try_into().unwrap_or_default() })
    }
}
