//! Why a verb could not be carried out on an app, and the next move.

use tiphys_cluster::seam::ApiError;
use tiphys_gitops::effect::Refusal;
use tiphys_gitops::history::RollbackError;
use tiphys_gitops::render::SourceError;

use crate::{Code, cluster};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The request does not fit the app.
    #[error("{0}")]
    Invalid(String),
    #[error("application spec for {name} is invalid: {}", problems.join("; "))]
    Spec { name: String, problems: Vec<String> },
    #[error("application spec for {name} is invalid: {cause}\nTo store it even so, give --validate=false.")]
    Unrenderable { name: String, cause: String },
    #[error(
        "there is no namespace {0} to keep the app in\n`tiphys install` makes it; --argocd-namespace or -N names another."
    )]
    NoNamespace(String),
    #[error("existing application spec is different, use upsert flag to force update\n{0} was left as it is.")]
    Differs(String),
    #[error(
        "another operation is already in progress\nWait for it with `tiphys app wait {0} --operation`, or end it with `tiphys app terminate-op {0}`."
    )]
    Busy(String),
    #[error("{0} has no operation in progress")]
    Idle(String),
    #[error("{0} is being deleted")]
    Deleting(String),
    #[error("cannot sync: blocked by sync window: {0}")]
    Window(String),
    #[error(
        "cannot {action} while automated sync is on, which would undo it\n\
         Turn it off with `tiphys app set {name} --sync-policy manual`."
    )]
    Automated { name: String, action: String },
    #[error("{0} before it changed anything")]
    Interrupted(String),
    #[error("cannot compare {name} with its destination: {cause}")]
    Comparison { name: String, cause: String },
    #[error(
        "the Secret of the destination {0} logs in with a program or an AWS identity, which only the controller uses\n\
         Give --dest-context with a context of your own for that cluster."
    )]
    ForeignLogin(String),
    #[error("cannot use the destination {server}: {cause}")]
    Destination { server: String, cause: ApiError },
    #[error(transparent)]
    Rollback(#[from] RollbackError),
    #[error(transparent)]
    Source(#[from] SourceError),
}

/// What a destination has answered to a request about one object.
pub(super) fn refused(Refusal { code, reason, message }: Refusal) -> crate::Error {
    match code {
        409 if reason == "AlreadyExists" => cluster::Error::Exists(message).into(),
        409 => cluster::Error::Conflict(message).into(),
        // A 401 is about the credentials in the cluster's Secret, and no reason for the caller to log in again.
        0 | 401 => Code::Unavailable.error(format!("cannot use the app's destination: {message}")),
        _ => cluster::Error::Refused { code, message }.into(),
    }
}
