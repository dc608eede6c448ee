//! The little of a pod that is kept.

use serde::Deserialize;
use tiphys_api::k8s::{Container, ContainerState, ContainerStatus, Pod, PodSpec, ResourceRequirements};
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
    init_containers: Vec<BriefContainer>,
    containers: Vec<BriefContainer>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct BriefContainer {
    name: String,
    command: Vec<String>,
    resources: Option<ResourceRequirements>,
}

impl From<BriefContainer> for Container {
    fn from(BriefContainer { name, mut command, resources }: BriefContainer) -> Self {
        command.truncate(1);
        Self { name, command: Some(command), resources, ..Self::default() }
    }
}

/// Its metadata and status, and a brief of its spec.
pub(in crate::workflows) struct SeenPod(Box<Pod>);

impl SeenPod {
    pub(super) fn of(object: &Object) -> Self {
        let (spec, status) = (object.read::<BriefSpec>("spec").unwrap_or_default(), object.read("status"));
        let containers = |briefs: Vec<BriefContainer>| briefs.into_iter().map(Container::from).collect();
        let spec = PodSpec {
            node_name: spec.node_name,
            termination_grace_period_seconds: spec.termination_grace_period_seconds,
            resources: spec.resources,
            init_containers: Some(containers(spec.init_containers)),
            containers: containers(spec.containers),
            ..PodSpec::default()
        };
        Self(Box::new(Pod { metadata: object.metadata.clone(), spec: Some(spec), status }))
    }

    pub(in crate::workflows) fn as_pod(&self) -> &Pod {
        &self.0
    }

    pub(in crate::workflows) fn name(&self) -> &str {
        self.0.metadata.name.as_deref().unwrap_or_default()
    }

    pub(in crate::workflows) fn uid(&self) -> &str {
        self.0.metadata.uid.as_deref().unwrap_or_default()
    }

    pub(super) fn version(&self) -> u64 {
        version(&self.0.metadata)
    }

    pub(super) fn is_being_deleted(&self) -> bool {
        self.0.metadata.deletion_timestamp.is_some()
    }

    pub(super) fn has_ended(&self) -> bool {
        matches!(self.phase(), "Succeeded" | "Failed")
    }

    pub(in crate::workflows) fn phase(&self) -> &str {
        self.0.status.as_ref().and_then(|status| status.phase.as_deref()).unwrap_or_default()
    }

    pub(super) fn grace_seconds(&self) -> i64 {
        self.0.spec.as_ref().and_then(|spec| spec.termination_grace_period_seconds).unwrap_or(DEFAULT_GRACE_SECONDS)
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
        let all = self.0.metadata.finalizers.as_ref().filter(|all| all.iter().any(|it| it == ARGO_FINALIZER))?;
        Some(all.iter().filter(|it| *it != ARGO_FINALIZER).collect())
    }

    fn is_launched(&self, name: &str) -> bool {
        self.program(name) == path::LAUNCHER
    }

    fn is_run_by_argo(&self, name: &str) -> bool {
        self.program(name).rsplit('/').next() == Some(ARGO_EXECUTOR)
    }

    fn program(&self, name: &str) -> &str {
        let mut containers = self.0.spec.iter().flat_map(|spec| &spec.containers);
        containers.find(|it| it.name == name).and_then(|it| it.command.as_ref()?.first()).map_or("", String::as_str)
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        self.0.metadata.annotations.as_ref()?.get(key).map(String::as_str)
    }

    fn states(&self) -> impl Iterator<Item = (&str, &ContainerState)> {
        let statuses = self.0.status.iter().flat_map(|status| status.container_statuses.iter().flatten());
        statuses.filter_map(|ContainerStatus { name, state, .. }| Some((name.as_str(), state.as_ref()?)))
    }
}

pub(super) fn node_id(pod: &Object) -> Option<String> {
    let by_name = || Some(pod::node_id(&Key::of_owner(pod)?.name, pod.annotation(annotation::NODE_NAME)?));
    pod.annotation(annotation::NODE_ID).map(str::to_owned).or_else(by_name)
}
