//! What a pod's status says about its node. The messages are Argo's, since retry expressions match on them.

use jiff::Timestamp;
use tiphys_api::k8s::{ContainerStateTerminated, ContainerStateWaiting, ContainerStatus, Pod, PodStatus};
use tiphys_api::names::container::{INIT, MAIN, WAIT};
use tiphys_api::workflow::{NodePhase, Template};

/// The code of a containerSet's container that could not run its command, as when a dependency failed.
const EXIT_NOT_RUN: i32 = 64;
/// The codes of SIGKILL and SIGTERM, by which sidecars are ended.
const EXIT_SIGNALLED: [i32; 2] = [137, 143];

/// The few facts of a template that give its pod's status a meaning.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Expectation {
    pub daemon: bool,
    /// Whether the template declares outputs, which a succeeded node must wait for.
    pub has_outputs: bool,
    /// The names of a containerSet's containers. Empty for other templates, whose one main container is `main`.
    pub container_set: Vec<String>,
}

impl Expectation {
    pub fn of(template: &Template) -> Self {
        let members = template.container_set.iter().flat_map(|set| &set.containers);
        Self {
            daemon: template.is_daemon(),
            has_outputs: !template.outputs.is_empty(),
            container_set: members.map(|member| member.container.name.clone()).collect(),
        }
    }

    fn is_main(&self, name: &str) -> bool {
        if self.container_set.is_empty() { name == MAIN } else { self.is_member(name) }
    }

    fn is_member(&self, name: &str) -> bool {
        self.container_set.iter().any(|member| member == name)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Assessment {
    /// A daemon is Pending whenever it is not ready. A node that has left Pending does not go back.
    pub phase: NodePhase,
    pub message: String,
    /// That of `main`, once it has ended.
    pub exit_code: Option<String>,
    /// Whether this is a daemon that is ready, so that what depends on it may start.
    pub daemoned: bool,
    /// Set only for a ready daemon.
    pub pod_ip: String,
    pub host: String,
    /// When the last container ended, if the pod is finished and none is left running.
    pub finished_at: Option<Timestamp>,
    /// Those of a containerSet that have a status.
    pub containers: Vec<ContainerAssessment>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ContainerAssessment {
    pub name: String,
    pub phase: NodePhase,
    pub message: String,
    pub exit_code: Option<String>,
}

pub fn assess(pod: &Pod, expectation: &Expectation) -> Assessment {
    let Some(status) = &pod.status else { return Assessment::default() };
    let (phase, message) = match status.phase.as_deref().unwrap_or_default() {
        "" | "Pending" => (NodePhase::Pending, pending_reason(status).unwrap_or_default()),
        "Running" if expectation.daemon && !is_ready(status) => (NodePhase::Pending, String::new()),
        "Running" => (NodePhase::Running, String::new()),
        // A daemon is meant to run until it is stopped.
        "Succeeded" if expectation.daemon => (NodePhase::Failed, String::new()),
        "Succeeded" => (NodePhase::Succeeded, String::new()),
        "Failed" => failure(pod, status, expectation),
        other => (NodePhase::Error, format!("Unexpected pod phase for {}: {other}", text(&pod.metadata.name))),
    };
    let daemoned = expectation.daemon && phase == NodePhase::Running;
    let pod_failed = text(&status.phase) == "Failed";
    let members = containers(status).filter(|container| expectation.is_member(&container.name));
    Assessment {
        phase,
        message,
        exit_code: containers(status).find(|container| container.name == MAIN).and_then(exit_code),
        daemoned,
        pod_ip: status.pod_ip.clone().filter(|_| daemoned).unwrap_or_default(),
        host: pod.spec.as_ref().and_then(|spec| spec.node_name.clone()).unwrap_or_default(),
        finished_at: phase.is_completed().then(|| last_end(status)).flatten(),
        containers: members.map(|member| assess_member(member, pod_failed)).collect(),
    }
}

fn pending_reason(status: &PodStatus) -> Option<String> {
    // While an init container cannot start, the others say only "PodInitializing".
    let stuck = init_containers(status).filter_map(waiting).find(|state| !text(&state.message).is_empty());
    if let Some(state) = stuck.or_else(|| containers(status).find_map(waiting)) {
        return Some(with_detail(text(&state.reason), &state.message));
    }
    let condition = status.conditions.iter().flatten().find(|condition| text(&condition.reason) == "Unschedulable")?;
    Some(with_detail("Unschedulable", &condition.message))
}

fn is_ready(status: &PodStatus) -> bool {
    containers(status).next().is_some() && containers(status).all(|container| container.ready)
}

/// Whether the executor of an ended pod is sure to have made its last report.
pub fn has_reported(pod: &Pod) -> bool {
    pod.status.as_ref().is_some_and(|status| {
        let wait = containers(status).find(|container| container.name == WAIT).and_then(terminated);
        text(&status.phase) == "Succeeded" || wait.is_some_and(|wait| wait.exit_code == 0)
    })
}

/// A failed pod is Failed if the user's work failed, Error if ours did, and Succeeded if only sidecars were ended.
fn failure(pod: &Pod, status: &PodStatus, expectation: &Expectation) -> (NodePhase, String) {
    // The kubelet's own verdict: an eviction or a deadline.
    if !text(&status.message).is_empty() {
        return (NodePhase::Failed, text(&status.message).to_owned());
    }
    if was_deleted_midway(pod, status, expectation) {
        return (NodePhase::Error, "pod deleted".to_owned());
    }
    let mut by_blame: Vec<_> = containers(status).collect();
    by_blame.sort_by_key(|container| (!expectation.is_main(&container.name), container.name != WAIT));
    if by_blame.is_empty() && init_containers(status).next().is_none() {
        let (name, namespace) = (text(&pod.metadata.name), text(&pod.metadata.namespace));
        return (NodePhase::Failed, format!("can't find failed message for pod {name} namespace {namespace}"));
    }
    if let Some(verdict) = init_containers(status).chain(by_blame).find_map(|container| blame(container, expectation)) {
        return verdict;
    }
    let mut mains = containers(status).filter(|container| expectation.is_main(&container.name)).peekable();
    let mains_ended = mains.peek().is_some() && mains.all(|main| terminated(main).is_some());
    // Resource and data templates have no `wait`.
    let wait_ended =
        containers(status).filter(|container| container.name == WAIT).all(|wait| terminated(wait).is_some());
    let unfinished = match (mains_ended, wait_ended) {
        (true, true) => return (NodePhase::Succeeded, String::new()),
        (true, false) => "wait container did not complete successfully",
        (false, true) => "main container did not complete successfully",
        (false, false) => "neither main nor wait container completed successfully",
    };
    (NodePhase::Failed, format!("pod failed: {unfinished}"))
}

/// The kubelet ends the containers of a deleted pod and reports it as failed, which is no fault of the step's.
fn was_deleted_midway(pod: &Pod, status: &PodStatus, expectation: &Expectation) -> bool {
    let Some(due) = &pod.metadata.deletion_timestamp else { return false };
    let asked_at = due.0.as_second().saturating_sub(pod.metadata.deletion_grace_period_seconds.unwrap_or_default());
    let mut mains = containers(status).filter(|container| expectation.is_main(&container.name));
    let end = |main| Some(terminated(main)?.finished_at.as_ref()?.0.as_second());
    let init_failed_before = init_containers(status).any(|init| {
        terminated(init).is_some_and(|end| end.exit_code != 0) && end(init).is_some_and(|end| end < asked_at)
    });
    !init_failed_before && mains.any(|main| end(main).is_none_or(|end| end >= asked_at))
}

/// The node's outcome, if this container of a failed pod explains it.
fn blame(container: &ContainerStatus, expectation: &Expectation) -> Option<(NodePhase, String)> {
    let name = container.name.as_str();
    if let Some(state) = waiting(container) {
        let (reason, detail) = (text(&state.reason), text(&state.message));
        return Some((
            NodePhase::Error,
            format!("Pod failed before {name} container starts due to {reason}: {detail}"),
        ));
    }
    let end = terminated(container).filter(|end| end.exit_code != 0)?;
    let phase = match name {
        INIT | WAIT => NodePhase::Error,
        _ if expectation.is_main(name) || !EXIT_SIGNALLED.contains(&end.exit_code) => NodePhase::Failed,
        _ => return None,
    };
    Some((phase, exit_message(name, end)))
}

fn assess_member(container: &ContainerStatus, pod_failed: bool) -> ContainerAssessment {
    let name = container.name.clone();
    let (phase, message) = match terminated(container) {
        Some(end) if end.exit_code == 0 => (NodePhase::Succeeded, String::new()),
        Some(end) if end.exit_code == EXIT_NOT_RUN => (NodePhase::Error, exit_message(&name, end)),
        Some(end) => (NodePhase::Failed, exit_message(&name, end)),
        None if pod_failed => (NodePhase::Failed, "Pod Failed whilst container running".to_owned()),
        None if is_running(container) => (NodePhase::Running, String::new()),
        None => (NodePhase::Pending, String::new()),
    };
    ContainerAssessment { name, phase, message, exit_code: exit_code(container) }
}

fn last_end(status: &PodStatus) -> Option<Timestamp> {
    let all = || init_containers(status).chain(containers(status));
    let last = all().filter_map(|container| Some(terminated(container)?.finished_at.as_ref()?.0)).max();
    last.filter(|_| !all().any(is_running))
}

fn exit_message(name: &str, end: &ContainerStateTerminated) -> String {
    with_detail(&format!("{name}: {} (exit code {})", text(&end.reason), end.exit_code), &end.message)
}

fn with_detail(summary: &str, detail: &Option<String>) -> String {
    match text(detail) {
        "" => summary.to_owned(),
        detail => format!("{summary}: {detail}"),
    }
}

fn containers(status: &PodStatus) -> impl Iterator<Item = &ContainerStatus> {
    status.container_statuses.iter().flatten()
}

fn init_containers(status: &PodStatus) -> impl Iterator<Item = &ContainerStatus> {
    status.init_container_statuses.iter().flatten()
}

fn waiting(container: &ContainerStatus) -> Option<&ContainerStateWaiting> {
    container.state.as_ref()?.waiting.as_ref()
}

fn is_running(container: &ContainerStatus) -> bool {
    container.state.as_ref().is_some_and(|state| state.running.is_some())
}

fn terminated(container: &ContainerStatus) -> Option<&ContainerStateTerminated> {
    container.state.as_ref()?.terminated.as_ref()
}

fn exit_code(container: &ContainerStatus) -> Option<String> {
    terminated(container).map(|end| end.exit_code.to_string())
}

fn text(field: &Option<String>) -> &str {
    field.as_deref().unwrap_or_default()
}
