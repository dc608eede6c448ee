//! What a workflow waits for, or why it failed.

mod live;
mod reason;
mod stored;

use serde::Serialize;

pub use self::reason::{Reason, Scope, some_of};
pub use self::stored::explain;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    pub name: String,
    pub namespace: String,
    pub phase: String,
    pub message: String,
    /// The workflow's own come first, then those of nodes, then those of steps that have no node yet.
    pub waits: Vec<Wait>,
    /// The steps that are at work.
    pub running: Vec<String>,
    /// The innermost step whose failure failed the workflow. Without one, `message` is all there is.
    pub cause: Option<Cause>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Wait {
    /// `None` for the workflow, and for a step that has no node yet.
    pub node_id: Option<String>,
    /// Its path, as `logs` takes it. Empty for the workflow.
    pub step: String,
    pub reason: Reason,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Cause {
    pub node_id: String,
    pub step: String,
    pub phase: String,
    pub message: String,
    pub pod: Option<String>,
    /// Its last lines, as far as they can still be read.
    pub log: Vec<String>,
}

impl Explanation {
    pub fn of_node(&self, node_id: &str) -> impl Iterator<Item = &Wait> {
        self.waits.iter().filter(move |wait| wait.node_id.as_deref() == Some(node_id))
    }
}
