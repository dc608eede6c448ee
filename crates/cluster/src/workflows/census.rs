//! The phases of the unfinished workflows and their pods, as the watches tell them.

use std::collections::{HashMap, HashSet};

use serde::Deserialize;
use tiphys_api::names::label;
use tiphys_api::workflow::{Condition, WorkflowPhase};

use super::context::Key;
use crate::seam::{Change, Object};
use crate::telemetry::{Sample, catalog};

const WORKFLOW_PHASES: [WorkflowPhase; 5] = [
    WorkflowPhase::Pending,
    WorkflowPhase::Running,
    WorkflowPhase::Succeeded,
    WorkflowPhase::Failed,
    WorkflowPhase::Error,
];
/// Nearly every pod waits for these, so they say nothing.
const USUAL_WAITS: [&str; 2] = ["PodInitializing", "ContainerCreating"];

/// Both by UID.
#[derive(Default)]
pub(super) struct Census {
    workflows: HashMap<String, WorkflowPhase>,
    pods: HashMap<String, CountedPod>,
    /// The pods of the first list entered their phases before we looked.
    has_listed_pods: bool,
}

#[derive(Default)]
struct CountedPod {
    workflow: Key,
    phase: String,
    wait: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodState {
    phase: String,
    init_container_statuses: Vec<ContainerState>,
    container_statuses: Vec<ContainerState>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ContainerState {
    state: serde_json::Value,
}

impl CountedPod {
    fn of(pod: &Object) -> Self {
        let status: PodState = pod.read("status").unwrap_or_default();
        let containers = status.init_container_statuses.iter().chain(&status.container_statuses);
        let mut waits = containers.filter_map(|container| container.state["waiting"]["reason"].as_str());
        let wait = waits.find(|reason| status.phase == "Pending" && !USUAL_WAITS.contains(reason)).map(str::to_owned);
        Self { workflow: Key::of_owner(pod).unwrap_or_default(), phase: status.phase, wait }
    }
}

/// Returns the entry that an applied object has replaced.
fn follow<T>(entries: &mut HashMap<String, T>, change: &Change, read: impl Fn(&Object) -> T) -> Option<T> {
    match change {
        Change::Applied(object) => return entries.insert(object.uid().to_owned(), read(object)),
        Change::Deleted(object) => _ = entries.remove(object.uid()),
        Change::Listed(uids) => entries.retain(|uid, _| uids.contains(uid)),
    }
    None
}

impl Census {
    pub(super) fn workflow_changed(&mut self, change: &Change) {
        follow(&mut self.workflows, change, |workflow| {
            let phase = WORKFLOW_PHASES.into_iter().find(|it| workflow.label(label::PHASE) == Some(&it.to_string()));
            phase.unwrap_or(WorkflowPhase::Pending)
        });
    }

    /// Returns what the change counts as.
    pub(super) fn pod_changed(&mut self, change: &Change) -> Vec<Sample> {
        let old = follow(&mut self.pods, change, CountedPod::of).unwrap_or_default();
        self.has_listed_pods |= matches!(change, Change::Listed(_));
        let (Change::Applied(pod), true) = (change, self.has_listed_pods) else { return Vec::new() };
        let (Some(new), namespace) = (self.pods.get(pod.uid()), ("namespace", pod.namespace())) else {
            return Vec::new();
        };
        let phase = (new.phase != old.phase).then(|| catalog::POD_PHASES.one(&[("phase", &new.phase), namespace]));
        let wait = new.wait.as_ref().filter(|_| new.wait != old.wait);
        phase.into_iter().chain(wait.map(|reason| catalog::POD_WAITS.one(&[("reason", reason), namespace]))).collect()
    }

    pub(super) fn gauges(&self, finished: &[WorkflowPhase]) -> Vec<Sample> {
        let workflows = WORKFLOW_PHASES.map(|phase| {
            let count = self.workflows.values().chain(finished).filter(|&&it| it == phase).count();
            catalog::WORKFLOWS.count(count, &[("phase", &phase.to_string())])
        });
        let in_phase = |phase: &'static str| self.pods.values().filter(move |pod| pod.phase == phase);
        let pods = ["Pending", "Running"].map(|it| catalog::PODS.count(in_phase(it).count(), &[("phase", it)]));
        let owners = in_phase("Running").map(|pod| &*pod.workflow.uid);
        let busy = owners.filter(|uid| self.workflows.contains_key(*uid)).collect::<HashSet<_>>().len();
        let conditions = [("True", busy), ("False", self.workflows.len() - busy)].map(|(status, count)| {
            catalog::CONDITIONS.count(count, &[("type", Condition::POD_RUNNING), ("status", status)])
        });
        workflows.into_iter().chain(pods).chain(conditions).collect()
    }
}
