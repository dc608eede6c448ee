//! Why a pod cannot be set up as it is written.

use std::io;

use tiphys_api::duration::DurationError;
use tiphys_api::quantity::QuantityError;

use super::expand::MAX_EXPANDED_BYTES;
use crate::config::Missing;

#[derive(Debug, thiserror::Error)]
pub(super) enum SetupError {
    #[error("{kind} \"{name}\": {cause}")]
    In { kind: &'static str, name: String, cause: Box<SetupError> },
    #[error(transparent)]
    Missing(#[from] Missing),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Executor(#[from] tiphys_executor::Error),
    #[error(transparent)]
    Quantity(#[from] QuantityError),
    #[error("containerSet.retryStrategy.duration: {0}")]
    RetryDelay(#[from] DurationError),
    #[error("containerSet.retryStrategy.retries: \"{0}\" is not a number")]
    Retries(String),
    #[error("{0} is not supported in a local run")]
    Unsupported(String),
    #[error("the pod has no {kind} \"{name}\"")]
    Unknown { kind: &'static str, name: String },
    #[error("two containers are named \"{0}\"")]
    DuplicateContainer(String),
    #[error("the dependencies of container \"{0}\" form a cycle")]
    Cycle(String),
    #[error("hostPath {0} is not among the paths that this run shares with its steps")]
    NotShared(String),
    #[error("hostPath {path} is not of type {kind}")]
    HostPathType { path: String, kind: String },
    #[error("\"{0}\" must be a relative path with no \"..\"")]
    Escapes(String),
    #[error("{0} is not a user or group id")]
    Id(i64),
    #[error("runAsUser 0 contradicts runAsNonRoot")]
    RootForbidden,
    #[error("its value is not UTF-8 text")]
    NotText,
    #[error("its command and environment expand to more than {} MiB", MAX_EXPANDED_BYTES >> 20)]
    TooLarge,
}

pub(super) trait Within<T> {
    /// Says in which named part of the pod the error lies.
    fn within(self, kind: &'static str, name: &str) -> Result<T, SetupError>;
}

impl<T, E: Into<SetupError>> Within<T> for Result<T, E> {
    fn within(self, kind: &'static str, name: &str) -> Result<T, SetupError> {
        self.map_err(|cause| SetupError::In { kind, name: name.to_owned(), cause: Box::new(cause.into()) })
    }
}
