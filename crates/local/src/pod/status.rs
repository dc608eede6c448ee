//! What has become of a pod's containers, and the same in a kubelet's words.

use std::net::IpAddr;

use jiff::Timestamp;
use tiphys_api::k8s::{
    Container, ContainerState, ContainerStateRunning, ContainerStateTerminated, ContainerStateWaiting, ContainerStatus,
    PodCondition, PodIP, PodSpec, PodStatus, Time,
};
use tokio::sync::watch;

use super::stop::Stop;
use crate::runtime::Exit;

/// The exit code with which Argo's executor says that it failed, rather than the user's command.
const EXECUTOR_FAILED: i32 = 64;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Ending {
    pub(super) code: i32,
    pub(super) reason: &'static str,
    pub(super) message: Option<String>,
}

impl Ending {
    pub(super) fn with_code(code: i32) -> Self {
        Self { code, reason: if code == 0 { "Completed" } else { "Error" }, message: None }
    }

    /// The command could not be run, or the work around it failed.
    pub(super) fn failure(cause: impl ToString) -> Self {
        Self { message: Some(cause.to_string()), ..Self::with_code(EXECUTOR_FAILED) }
    }

    /// As if the signal had found the container running.
    pub(super) fn stopped(stop: Option<Stop>) -> Self {
        Self::with_code(if stop == Some(Stop::Kill) { 137 } else { 143 })
    }
}

impl From<Exit> for Ending {
    fn from(exit: Exit) -> Self {
        let ending = Self::with_code(exit.code);
        if exit.out_of_memory { Self { reason: "OOMKilled", ..ending } } else { ending }
    }
}

#[derive(Clone, Debug)]
enum State {
    Waiting,
    Running { since: Timestamp, started: bool, ready: bool },
    Ended { since: Timestamp, at: Timestamp, ending: Ending },
}

struct Entry {
    name: String,
    image: String,
    is_init: bool,
    /// Whether a failure of this container fails the pod.
    counts: bool,
    state: State,
}

struct Facts {
    entries: Vec<Entry>,
    start: Timestamp,
    ip: Option<IpAddr>,
    deadline_exceeded: bool,
}

/// Containers write their changes here, and wait here for each other's.
pub(super) struct Status(watch::Sender<Facts>);

impl Status {
    pub(super) fn new(spec: &PodSpec) -> Self {
        let entry = |container: &Container, is_init| Entry {
            name: container.name.clone(),
            image: container.image.clone().unwrap_or_default(),
            is_init,
            counts: !(is_init && container.restart_policy.as_deref() == Some("Always")),
            state: State::Waiting,
        };
        let inits = spec.init_containers.iter().flatten().map(|container| entry(container, true));
        let entries = inits.chain(spec.containers.iter().map(|container| entry(container, false))).collect();
        Self(watch::Sender::new(Facts { entries, start: Timestamp::now(), ip: None, deadline_exceeded: false }))
    }

    fn change(&self, name: &str, change: impl Fn(&State) -> Option<State>) {
        self.0.send_if_modified(|facts| {
            let Some(entry) = facts.entries.iter_mut().find(|entry| entry.name == name) else { return false };
            change(&entry.state).map(|state| entry.state = state).is_some()
        });
    }

    /// A container that runs again keeps the time of its first start.
    pub(super) fn set_running(&self, name: &str) {
        self.change(name, |state| {
            Some(State::Running { since: state.since().unwrap_or_else(Timestamp::now), started: false, ready: false })
        });
    }

    /// The container's hook and startup probe have passed.
    pub(super) fn set_started(&self, name: &str, ready: bool) {
        self.change(name, |state| match *state {
            State::Running { since, .. } => Some(State::Running { since, started: true, ready }),
            State::Waiting | State::Ended { .. } => None,
        });
    }

    pub(super) fn set_ended(&self, name: &str, ending: &Ending) {
        let at = Timestamp::now();
        self.change(name, |state| {
            Some(State::Ended { since: state.since().unwrap_or(at), at, ending: ending.clone() })
        });
    }

    /// Ends every container that has not ended yet, whether or not it has started.
    pub(super) fn end_remaining(&self, ending: &Ending) {
        let at = Timestamp::now();
        self.0.send_modify(|facts| {
            for entry in facts.entries.iter_mut().filter(|entry| entry.state.ending().is_none()) {
                entry.state = State::Ended { since: entry.state.since().unwrap_or(at), at, ending: ending.clone() };
            }
        });
    }

    pub(super) fn set_ip(&self, ip: IpAddr) {
        self.0.send_modify(|facts| facts.ip = Some(ip));
    }

    pub(super) fn set_deadline_exceeded(&self) {
        self.0.send_modify(|facts| facts.deadline_exceeded = true);
    }

    async fn wait_for<T>(&self, name: &str, found: impl Fn(&State) -> Option<T>) -> T {
        let mut changes = self.0.subscribe();
        loop {
            let seen =
                changes.borrow_and_update().entries.iter().find(|e| e.name == name).and_then(|e| found(&e.state));
            match seen {
                Some(seen) => return seen,
                // The sender is `self`, so the channel cannot close.
                None => drop(changes.changed().await),
            }
        }
    }

    pub(super) async fn exit_code(&self, name: &str) -> i32 {
        self.wait_for(name, |state| Some(state.ending()?.code)).await
    }

    /// Whether the container has started, rather than ended without doing so.
    pub(super) async fn has_started(&self, name: &str) -> bool {
        self.wait_for(name, |state| match state {
            State::Running { started: true, .. } => Some(true),
            State::Ended { .. } => Some(false),
            State::Waiting | State::Running { .. } => None,
        })
        .await
    }

    /// Gives `report` the status after each change, or once for several that come together.
    pub(super) async fn follow<F: Future<Output = ()>>(&self, report: impl Fn(PodStatus) -> F) {
        let mut changes = self.0.subscribe();
        changes.mark_changed();
        while changes.changed().await.is_ok() {
            let status = changes.borrow_and_update().render(false);
            report(status).await;
        }
    }

    pub(super) fn last(&self) -> PodStatus {
        self.0.borrow().render(true)
    }
}

impl State {
    fn since(&self) -> Option<Timestamp> {
        match self {
            Self::Waiting => None,
            Self::Running { since, .. } | Self::Ended { since, .. } => Some(*since),
        }
    }

    fn ending(&self) -> Option<&Ending> {
        match self {
            Self::Ended { ending, .. } => Some(ending),
            Self::Waiting | Self::Running { .. } => None,
        }
    }
}

impl Facts {
    fn render(&self, is_over: bool) -> PodStatus {
        let succeeded = |entry: &Entry| !entry.counts || entry.state.ending().is_some_and(|ending| ending.code == 0);
        let regular = || self.entries.iter().filter(|entry| !entry.is_init);
        let phase = match is_over {
            true if !self.deadline_exceeded && !self.entries.is_empty() && self.entries.iter().all(succeeded) => {
                "Succeeded"
            }
            true => "Failed",
            false if regular().any(|entry| entry.state.since().is_some()) => "Running",
            false => "Pending",
        };
        let is_ready = !is_over && regular().all(|entry| matches!(entry.state, State::Running { ready: true, .. }));
        let ready = PodCondition {
            type_: "Ready".into(),
            status: if is_ready { "True" } else { "False" }.into(),
            ..Default::default()
        };
        let is_late = is_over && self.deadline_exceeded;
        let ip = self.ip.map(|ip| ip.to_string());
        PodStatus {
            phase: Some(phase.into()),
            reason: is_late.then(|| "DeadlineExceeded".into()),
            message: is_late.then(|| "Pod was active on the node longer than the specified deadline".into()),
            start_time: Some(Time(self.start)),
            pod_ips: ip.clone().map(|ip| vec![PodIP { ip }]),
            pod_ip: ip,
            conditions: Some(vec![ready]),
            init_container_statuses: Some(self.entries.iter().filter(|e| e.is_init).map(Entry::render).collect()),
            container_statuses: Some(regular().map(Entry::render).collect()),
            ..Default::default()
        }
    }
}

impl Entry {
    fn render(&self) -> ContainerStatus {
        let mut state = ContainerState::default();
        match &self.state {
            State::Waiting => {
                state.waiting = Some(ContainerStateWaiting { reason: Some("PodInitializing".into()), message: None });
            }
            State::Running { since, .. } => {
                state.running = Some(ContainerStateRunning { started_at: Some(Time(*since)) })
            }
            State::Ended { since, at, ending } => {
                state.terminated = Some(ContainerStateTerminated {
                    exit_code: ending.code,
                    reason: Some(ending.reason.into()),
                    message: ending.message.clone(),
                    started_at: Some(Time(*since)),
                    finished_at: Some(Time(*at)),
                    ..Default::default()
                });
            }
        }
        ContainerStatus {
            name: self.name.clone(),
            image: self.image.clone(),
            ready: matches!(self.state, State::Running { ready: true, .. }),
            started: Some(matches!(self.state, State::Running { started: true, .. })),
            state: Some(state),
            ..Default::default()
        }
    }
}
