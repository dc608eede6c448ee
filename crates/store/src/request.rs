//! What one process may ask of the process that runs a workflow.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "verb", rename_all = "camelCase")]
pub enum Request {
    /// End the steps, then run the exit handlers.
    Stop,
    /// End the steps, and run no exit handler.
    Terminate,
    /// Set `spec.suspend`.
    SuspendWorkflow,
    /// Clear `spec.suspend`.
    ResumeWorkflow,
    /// Let the suspend node with this id go on, with values for the outputs that it asks for.
    ResumeNode { node: String, outputs: BTreeMap<String, String> },
    /// Change the suspend node with this id. An empty phase or message leaves it as it is.
    SetNode { node: String, phase: String, message: String, outputs: BTreeMap<String, String> },
}
