//! The gauges that count workflows and their pods.

use std::collections::HashMap;

use tiphys_api::names::label;
use tiphys_api::workflow::{Condition, WorkflowPhase};

use super::context::Key;
use super::pods::Pods;
use crate::seam::Change;
use crate::telemetry::{Sample, catalog};

const PHASES: [(WorkflowPhase, &str); 5] = [
    (WorkflowPhase::Pending, "Pending"),
    (WorkflowPhase::Running, "Running"),
    (WorkflowPhase::Succeeded, "Succeeded"),
    (WorkflowPhase::Failed, "Failed"),
    (WorkflowPhase::Error, "Error"),
];

/// The phase of each unfinished workflow, by UID.
#[derive(Default)]
pub(super) struct Census(HashMap<String, WorkflowPhase>);

impl Census {
    pub(super) fn changed(&mut self, change: &Change) {
        match change {
            Change::Applied(workflow) => {
                let phase = PHASES.into_iter().find(|it| workflow.label(label::PHASE) == Some(it.1));
                self.0.insert(workflow.uid().to_owned(), phase.map_or(WorkflowPhase::Pending, |it| it.0));
            }
            Change::Deleted(workflow) => _ = self.0.remove(workflow.uid()),
            Change::Listed(uids) => self.0.retain(|uid, _| uids.contains(uid)),
        }
    }

    pub(super) fn gauges<'a>(
        &self,
        finished: &[WorkflowPhase],
        pods: impl Iterator<Item = (&'a Key, &'a Pods)>,
    ) -> impl Iterator<Item = Sample> {
        let workflows = PHASES.map(|(phase, name)| {
            let count = self.0.values().chain(finished).filter(|&&it| it == phase).count();
            catalog::WORKFLOWS.count(count, &[("phase", name)])
        });
        let (mut pending, mut running, mut busy) = (0, 0, 0);
        for (key, pods) in pods {
            let count = |phase: &str| pods.iter().filter(|(_, pod)| pod.phase() == phase).count();
            let own = count("Running");
            (pending, running) = (pending + count("Pending"), running + own);
            busy += usize::from(own > 0 && self.0.contains_key(&*key.uid));
        }
        let pods = [("Pending", pending), ("Running", running)];
        let pods = pods.map(|(phase, count)| catalog::PODS.count(count, &[("phase", phase)]));
        let conditions = [("True", busy), ("False", self.0.len() - busy)].map(|(status, count)| {
            catalog::CONDITIONS.count(count, &[("type", Condition::POD_RUNNING), ("status", status)])
        });
        workflows.into_iter().chain(pods).chain(conditions)
    }
}
