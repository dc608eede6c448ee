//! What a display is told of a workflow while it goes.

use jiff::Timestamp;
use tiphys_api::workflow::{NodeStatus, ShutdownStrategy};

use crate::suspension::Question;

#[derive(Clone, Debug)]
pub enum Update {
    /// The first for a run that starts here. One that is being retried has `earlier` nodes.
    Started {
        name: String,
        runtime: String,
        earlier: Vec<NodeStatus>,
    },
    /// The first for a workflow that something else runs.
    Joined {
        name: String,
    },
    /// A node appeared, after those that contain it, or changed. Only its [brief](crate::nodes::brief) fields are set.
    Node {
        node: Box<NodeStatus>,
        at: Timestamp,
    },
    Log {
        node_id: String,
        container: String,
        line: String,
    },
    Notice(String),
    Warning {
        node_id: Option<String>,
        message: String,
    },
    /// A suspend node, or with no id the whole workflow, will wait until somebody resumes it.
    Waiting {
        node_id: Option<String>,
        questions: Vec<Question>,
    },
    WorkflowResumed,
    ShuttingDown(ShutdownStrategy),
}
