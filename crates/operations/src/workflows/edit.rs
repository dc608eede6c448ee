//! What `suspend`, `resume`, `stop` and `terminate` change.

use std::collections::BTreeMap;

use tiphys_api::workflow::ShutdownStrategy;

use super::{Liveness, Record};
use crate::{Error, Selector, suspension};

/// What a user asks of a workflow that has not ended.
#[derive(Clone, Debug)]
pub enum Edit {
    Suspend,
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
    ShutDown(ShutdownStrategy),
}

/// One part of an edit, for a backend to carry out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Change {
    SuspendWorkflow,
    ResumeWorkflow,
    ResumeNode { node: String, outputs: BTreeMap<String, String> },
    FailNode { node: String, message: String },
    ShutDown(ShutdownStrategy),
}

impl Edit {
    pub(super) fn plan(&self, Record { workflow, liveness, .. }: &Record) -> Result<Vec<Change>, Error> {
        let name = workflow.name().to_owned();
        if *liveness != Liveness::Running {
            return Err(Error::NotAlive(name));
        }
        match self {
            Self::Suspend => Ok(vec![Change::SuspendWorkflow]),
            Self::Resume { nodes, answers } => suspension::plan_resume(workflow, nodes, answers)
                .map_err(|source| Error::Suspension { verb: "resume", name, source }),
            Self::Reject { nodes, message } => suspension::plan_rejection(workflow, nodes, message)
                .map_err(|source| Error::Suspension { verb: "stop", name, source }),
            // A stop must not bring back the exit handlers that a termination has cancelled.
            Self::ShutDown(_) if workflow.spec.shutdown == Some(ShutdownStrategy::Terminate) => Ok(Vec::new()),
            Self::ShutDown(strategy) => Ok(vec![Change::ShutDown(*strategy)]),
        }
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
