use std::io;
use std::path::Path;

use crate::ApiError;

/// Why a container of the executor fails. The text becomes its termination message.
#[derive(Debug, thiserror::Error)]
pub(super) enum PodError {
    #[error("{0} is not set: this command runs only in the pod of a step, and a podSpecPatch must leave that variable")]
    Unset(&'static str),
    #[error("{name} is not valid: {cause}")]
    Invalid { name: &'static str, cause: String },
    #[error("this step was already started by another pod ({0}), and a step runs at most once")]
    Fenced(String),
    #[error("failed to report to WorkflowTaskResult {name}: {source}")]
    Report { name: String, source: ApiError },
    #[error(
        "failed to report to WorkflowTaskResult {name}: {source}. Give the step's service account that right: \
         kubectl -n NAMESPACE create rolebinding tiphys-executor --clusterrole tiphys-executor --serviceaccount NAMESPACE:ACCOUNT"
    )]
    MayNotReport { name: String, source: ApiError },
    #[error("WorkflowTaskResult {0} no longer belongs to this pod")]
    Superseded(String),
    #[error("failed to take the step's outputs from its container: {0}")]
    Handover(#[source] io::Error),
    #[error("{count} of {of} artifacts could not be deleted, such as {first}")]
    NotDeleted { count: usize, of: usize, first: String },
    #[error("terminated by a signal")]
    Terminated,
    #[error("{path}: {source}")]
    At { path: String, source: io::Error },
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error(transparent)]
    Step(#[from] crate::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl PodError {
    pub(super) fn at(path: impl AsRef<Path>) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::At { path: path.as_ref().display().to_string(), source }
    }
}
