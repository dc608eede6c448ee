//! What `suspend`, `resume`, `stop`, `terminate` and `node set` change.

use std::collections::BTreeMap;
use std::time::Duration;

use tiphys_api::workflow::{NodePhase, ShutdownStrategy};
use tiphys_workflow::run::NodeSetting;

use super::{Key, Liveness, Record, Workflows};
use crate::{Error, Selector, suspension};

/// How often, and how many times, a local run is looked at for the effect of an edit.
const LOOK_INTERVAL: Duration = Duration::from_millis(50);
const MAX_LOOKS: usize = 200;

/// What a user asks of a workflow that has not ended.
#[derive(Clone, Debug)]
pub enum Edit {
    Suspend,
    /// Takes back [`Edit::Suspend`], and lets no suspend node go on.
    Unsuspend,
    /// Lets the suspend nodes that `nodes` selects go on, with `answers` for the outputs that they ask for.
    Resume {
        nodes: Selector,
        answers: BTreeMap<String, String>,
    },
    /// Fails the suspend nodes that `nodes` selects.
    Reject {
        nodes: Selector,
        message: String,
    },
    /// Changes the suspend nodes that `nodes` selects. With no `phase` they go on waiting.
    SetNodes {
        nodes: Selector,
        phase: Option<NodePhase>,
        message: String,
        outputs: BTreeMap<String, String>,
    },
    ShutDown(ShutdownStrategy),
}

/// One part of an edit, for a backend to carry out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Change {
    SuspendWorkflow,
    ResumeWorkflow,
    ResumeNode { node: String, outputs: BTreeMap<String, String> },
    SetNode { node: String, setting: NodeSetting },
    ShutDown(ShutdownStrategy),
}

impl Edit {
    pub(crate) fn plan(&self, Record { workflow, liveness, .. }: &Record) -> Result<Vec<Change>, Error> {
        let name = workflow.name().to_owned();
        if *liveness != Liveness::Running {
            return Err(Error::NotAlive(name));
        }
        match self {
            Self::Suspend => Ok(vec![Change::SuspendWorkflow]),
            Self::Unsuspend => Ok(vec![Change::ResumeWorkflow]),
            Self::Resume { nodes, answers } => suspension::plan_resume(workflow, nodes, answers)
                .map_err(|source| Error::Suspension { verb: "resume", name, source }),
            Self::Reject { nodes, message } => {
                let setting =
                    NodeSetting { phase: Some(NodePhase::Failed), message: message.clone(), ..<_>::default() };
                suspension::plan_setting(workflow, nodes, &setting).map_err(|source| Error::Suspension {
                    verb: "stop",
                    name,
                    source,
                })
            }
            Self::SetNodes { nodes, phase, message, outputs } => {
                let setting = NodeSetting { phase: *phase, message: message.clone(), outputs: outputs.clone() };
                suspension::plan_setting(workflow, nodes, &setting).map_err(|source| Error::Suspension {
                    verb: "set a node of",
                    name,
                    source,
                })
            }
            // A stop must not bring back the exit handlers that a termination has cancelled.
            Self::ShutDown(_) if workflow.spec.shutdown == Some(ShutdownStrategy::Terminate) => Ok(Vec::new()),
            Self::ShutDown(strategy) => Ok(vec![Change::ShutDown(*strategy)]),
        }
    }

    /// A local run reads its requests a moment later. A `resume` before then would take the outputs for unanswered.
    pub(super) async fn await_effect(&self, workflows: &Workflows, key: &Key) -> Result<(), Error> {
        let Self::SetNodes { nodes, outputs, .. } = self else { return Ok(()) };
        for _ in 0..MAX_LOOKS {
            if !outputs.is_empty() && suspension::asks_for_any(&workflows.get(key).await?.workflow, nodes, outputs) {
                tokio::time::sleep(LOOK_INTERVAL).await;
            } else {
                break;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use tiphys_api::workflow::Workflow;

    use super::*;

    #[test]
    fn a_stop_does_not_soften_a_termination() {
        let mut record = Record::new(Workflow::default(), Liveness::Running);
        let stop = Edit::ShutDown(ShutdownStrategy::Stop);
        assert_eq!(stop.plan(&record).unwrap(), [Change::ShutDown(ShutdownStrategy::Stop)]);
        record.workflow.spec.shutdown = Some(ShutdownStrategy::Terminate);
        assert_eq!(stop.plan(&record).unwrap(), []);
    }
}
