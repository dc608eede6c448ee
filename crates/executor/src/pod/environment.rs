//! What the controller tells the executor's containers.

use std::path::PathBuf;
use std::{fs, iter};

use tiphys_api::json::Json;
use tiphys_api::names::env;
use tiphys_api::workflow::Template;

use super::PodError;
use crate::{Error, Task};

/// Where `init` leaves the template for the other containers.
pub(super) const TEMPLATE_FILE: &str = "/var/run/argo/template";

/// Who is reporting, and about what.
#[derive(Clone, Debug)]
pub(super) struct Identity {
    pub workflow_name: String,
    pub workflow_uid: String,
    pub node_id: String,
    pub node_name: String,
    pub pod_uid: String,
    pub instance_id: Option<String>,
}

impl Identity {
    pub(super) fn read() -> Result<Self, PodError> {
        Ok(Self {
            workflow_name: required(env::WORKFLOW_NAME)?,
            workflow_uid: required(env::WORKFLOW_UID)?,
            node_id: required(env::NODE_ID)?,
            node_name: required(env::NODE_NAME)?,
            pod_uid: required(env::POD_UID)?,
            instance_id: optional(env::INSTANCE_ID),
        })
    }
}

/// The template as JSON, from the variables of the pod's first container.
pub(super) fn template_text() -> Result<String, PodError> {
    let more = (1..).map_while(|index| optional(&format!("{}_{index}", env::TEMPLATE)));
    Ok(iter::once(required(env::TEMPLATE)?).chain(more).collect())
}

/// The task of any later container.
pub(super) fn task_left_by_init() -> Result<Task, PodError> {
    task(&fs::read_to_string(TEMPLATE_FILE).map_err(PodError::at(TEMPLATE_FILE))?)
}

pub(super) fn task(template: &str) -> Result<Task, PodError> {
    Ok(Task {
        template: Template::from_json_str(template).map_err(Error::InvalidTemplate)?,
        capture_result: optional(env::INCLUDE_SCRIPT_OUTPUT).is_some_and(|value| value == "true"),
    })
}

/// The containers to end once the main ones have. Only the container that makes the last report is told of them.
pub(super) fn sidecars() -> Option<Vec<String>> {
    Some(optional(env::SIDECARS)?.split_terminator(',').map(str::to_owned).collect())
}

pub(super) fn grace_period_seconds() -> Option<u64> {
    optional(env::TERMINATION_GRACE_PERIOD_SECONDS)?.parse().ok()
}

pub(super) fn mounts_of_main() -> Result<Vec<PathBuf>, PodError> {
    let parsed = optional(env::MAIN_MOUNTS).map_or(Ok(Vec::new()), |paths| serde_json::from_str(&paths));
    parsed.map_err(|error| PodError::Invalid { name: env::MAIN_MOUNTS, cause: error.to_string() })
}

fn optional(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

pub(super) fn required(name: &'static str) -> Result<String, PodError> {
    optional(name).ok_or(PodError::Unset(name))
}
