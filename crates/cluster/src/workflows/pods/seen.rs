//! The little of a pod that is kept.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use tiphys_api::k8s::{Container, ObjectMeta, Pod, PodSpec, ResourceRequirements};
use tiphys_api::names::{annotation, container, path};
use tiphys_workflow::pod;

use super::super::context::Key;
use crate::seam::{Object, version};

const KILL_COMMAND_PREFIX: &str = "workflows.argoproj.io/kill-cmd-";
/// The name of Argo's executor, in the pods that Argo's controller left to us.
const ARGO_EXECUTOR: &str = "argoexec";
/// Argo's controller may be told to hold its pods by this until it has recorded their end.
const ARGO_FINALIZER: &str = "workflows.argoproj.io/status";
const DEFAULT_GRACE_SECONDS: i64 = 30;
/// The reasons by which runtimes say that a container's program never ran.
const NEVER_STARTED: [&str; 2] = ["StartError", "ContainerCannotRun"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct BriefSpec {
    node_name: Option<String>,
    termination_grace_period_seconds: Option<i64>,
    resources: Option<ResourceRequirements>,
    init_containers: Box<[BriefContainer]>,
    containers: Box<[BriefContainer]>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct BriefContainer {
    name: String,
    command: Vec<String>,
    resources: Option<ResourceRequirements>,
}

impl BriefContainer {
    fn to_container(&self) -> Container {
        let (name, command) = (self.name.clone(), Some(self.command.clone()));
        Container { name, command, resources: self.resources.clone(), ..Container::default() }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct BriefStatus {
    phase: String,
    container_statuses: Box<[BriefContainerStatus]>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct BriefContainerStatus {
    name: String,
    state: Option<State>,
}

#[derive(Deserialize)]
struct State {
    running: Option<IgnoredAny>,
    terminated: Option<Termination>,
}

#[derive(Deserialize)]
struct Termination {
    reason: Option<String>,
}

/// A typed [`Pod`] is large even when nearly empty, so one is made only for the engine.
pub(in crate::workflows) struct SeenPod {
    metadata: ObjectMeta,
    spec: BriefSpec,
    status: BriefStatus,
    whole_status: Box<str>,
}

impl SeenPod {
    pub(super) fn of(object: &Object) -> Self {
        let mut spec = object.read::<BriefSpec>("spec").unwrap_or_default();
        spec.init_containers.iter_mut().chain(&mut spec.containers).for_each(|it| it.command.truncate(1));
        let (status, whole_status) = (object.read("status").unwrap_or_default(), object.text("status"));
        Self { metadata: object.metadata.clone(), spec, status, whole_status: whole_status.unwrap_or_default().into() }
    }

    /// Its metadata and status, and a brief of its spec.
    pub(in crate::workflows) fn to_pod(&self) -> Pod {
        let containers = |briefs: &[BriefContainer]| briefs.iter().map(BriefContainer::to_container).collect();
        let spec = PodSpec {
            node_name: self.spec.node_name.clone(),
            termination_grace_period_seconds: self.spec.termination_grace_period_seconds,
            resources: self.spec.resources.clone(),
            init_containers: Some(containers(&self.spec.init_containers)),
            containers: containers(&self.spec.containers),
            ..PodSpec::default()
        };
        Pod { metadata: self.metadata.clone(), spec: Some(spec), status: serde_json::from_str(&self.whole_status).ok() }
    }

    pub(in crate::workflows) fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    pub(in crate::workflows) fn uid(&self) -> &str {
        self.metadata.uid.as_deref().unwrap_or_default()
    }

    pub(in crate::workflows) fn labels(&self) -> BTreeMap<String, String> {
        self.metadata.labels.clone().unwrap_or_default()
    }

    pub(in crate::workflows) fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata.annotations.as_ref()?.get(key).map(String::as_str)
    }

    pub(super) fn version(&self) -> u64 {
        version(&self.metadata)
    }

    pub(super) fn is_being_deleted(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    pub(in crate::workflows) fn has_ended(&self) -> bool {
        matches!(self.phase(), "Succeeded" | "Failed")
    }

    pub(in crate::workflows) fn phase(&self) -> &str {
        &self.status.phase
    }

    pub(super) fn grace_seconds(&self) -> i64 {
        self.spec.termination_grace_period_seconds.unwrap_or(DEFAULT_GRACE_SECONDS)
    }

    pub(super) fn running_containers(&self) -> impl Iterator<Item = &str> {
        self.states().filter(|(_, state)| state.running.is_some()).map(|(name, _)| name)
    }

    /// Whether the step and its executor are over, so that whatever still runs was injected, or lost its `wait`.
    pub(super) fn has_only_sidecars_left(&self) -> bool {
        let has_main = self.states().any(|(name, _)| name == container::MAIN);
        let is_step = |name: &str| if has_main { name == container::MAIN } else { self.is_launched(name) };
        let mut ours = self.states().filter(|&(name, _)| name == container::WAIT || is_step(name)).peekable();
        ours.peek().is_some() && ours.all(|(_, state)| state.terminated.is_some())
    }

    /// `wait` cannot see this for itself, and would wait for ever.
    pub(super) fn has_failed_to_start(&self) -> bool {
        let mut reasons = self.states().filter_map(|(_, state)| state.terminated.as_ref()?.reason.as_deref());
        reasons.any(|reason| NEVER_STARTED.contains(&reason))
    }

    /// The command that sends a signal to a container's program. `None` for our own `main`, which has no way to.
    pub(super) fn kill_command(&self, name: &str, signal: u8) -> Result<Option<Vec<String>>, String> {
        let key = format!("{KILL_COMMAND_PREFIX}{name}");
        let words: Vec<String> = match self.annotation(&key) {
            Some(given) => serde_json::from_str(given)
                .map_err(|error| format!("annotation {key} of pod {} is not a list of words: {error}", self.name()))?,
            None if self.is_run_by_argo(name) => [self.program(name), "kill", "%d", "1"].map(String::from).into(),
            None if name == container::WAIT || self.is_launched(name) => {
                [path::LAUNCHER, "kill", "%d"].map(String::from).into()
            }
            None if name == container::MAIN => return Ok(None),
            None => ["/bin/sh", "-c", "kill -%d 1"].map(String::from).into(),
        };
        Ok(Some(words.iter().map(|word| word.replace("%d", &signal.to_string())).collect()))
    }

    /// Its other finalizers, if it has that of Argo's controller, which nobody else would remove.
    pub(super) fn finalizers_without_argos(&self) -> Option<Vec<&String>> {
        let all = self.metadata.finalizers.as_ref().filter(|all| all.iter().any(|it| it == ARGO_FINALIZER))?;
        Some(all.iter().filter(|it| *it != ARGO_FINALIZER).collect())
    }

    fn is_launched(&self, name: &str) -> bool {
        self.program(name) == path::LAUNCHER
    }

    fn is_run_by_argo(&self, name: &str) -> bool {
        self.program(name).rsplit('/').next() == Some(ARGO_EXECUTOR)
    }

    fn program(&self, name: &str) -> &str {
        let container = self.spec.containers.iter().find(|it| it.name == name);
        container.and_then(|it| it.command.first()).map_or("", String::as_str)
    }

    fn states(&self) -> impl Iterator<Item = (&str, &State)> {
        self.status.container_statuses.iter().filter_map(|it| Some((it.name.as_str(), it.state.as_ref()?)))
    }
}

pub(super) fn node_id(pod: &Object) -> Option<String> {
    let by_name = || Some(pod::node_id(&Key::of_owner(pod)?.name, pod.annotation(annotation::NODE_NAME)?));
    pod.annotation(annotation::NODE_ID).map(str::to_owned).or_else(by_name)
}
