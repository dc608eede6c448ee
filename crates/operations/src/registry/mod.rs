//! The verbs for repositories, their shared credentials, and clusters.
//!
//! Each is a Secret, with the name, the labels and the keys that Argo CD would give it. Nothing that these verbs
//! return holds a credential.

mod clusters;
mod context;
mod credentials;
mod enrolment;
mod entry;
mod manager;
mod repositories;
mod secrets;

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use tiphys_gitops::destination::DestinationError;
use tiphys_gitops::render::SourceError;

pub use self::clusters::ClusterChanges;
pub use self::context::{Context, Endpoint, contexts};
pub use self::credentials::CredentialsEntry;
pub use self::enrolment::{Enrolment, Leftovers};
pub use self::entry::ClusterEntry;
pub use self::manager::Login;
pub use self::repositories::{Declaration, RepositoryEntry};
use crate::ControlPlane;

const CHECK_TIMEOUT: Duration = Duration::from_secs(20);
const CHECKS_AT_ONCE: usize = 16;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The request contradicts itself, or what is stored.
    #[error("{0}")]
    Unfit(String),
    #[error("existing {what} spec is different; use upsert flag to force update; difference in keys {}", keys.join(", "))]
    Differs { what: &'static str, keys: Vec<&'static str> },
    #[error(
        "the Secret {0} is in the way: it has the name for this entry, but is not labelled as one\nDelete it, or label it."
    )]
    Occupied(String),
    #[error("cannot connect to {address}: {cause}\nIf only the controller can reach it, give --skip-check.")]
    Unreachable { address: String, cause: String },
    #[error("Kubernetes put no token into the Secret {0}")]
    NoToken(String),
    #[error(transparent)]
    Destination(#[from] DestinationError),
    #[error(transparent)]
    Source(#[from] SourceError),
}

/// What to do with an entry that is there already, and differs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Existing {
    Refuse,
    Replace,
}

/// Whether a verb tries the connection, which it does from the caller's machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    Connect,
    Skip,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ConnectionState {
    Successful,
    Failed(String),
    /// It was not tried, for this reason if there is one.
    Unknown(&'static str),
}

pub struct Listing<T> {
    pub entries: Vec<T>,
    /// About the Secrets that could not be read.
    pub problems: Vec<String>,
}

pub struct Registry {
    plane: ControlPlane,
}

impl Registry {
    pub fn new(plane: ControlPlane) -> Self {
        Self { plane }
    }
}

impl ConnectionState {
    pub fn status(&self) -> &'static str {
        match self {
            Self::Successful => "Successful",
            Self::Failed(_) => "Failed",
            Self::Unknown(_) => "Unknown",
        }
    }

    pub fn message(&self) -> &str {
        match self {
            Self::Successful => "",
            Self::Failed(cause) => cause,
            Self::Unknown(reason) => reason,
        }
    }

    fn of<T>(attempt: &Result<T, String>) -> Self {
        attempt.as_ref().map_or_else(|cause| Self::Failed(cause.clone()), |_| Self::Successful)
    }

    fn to_json(&self) -> Value {
        let time = (!matches!(self, Self::Unknown(_))).then(|| format!("{:.0}", Timestamp::now()));
        json!({"status": self.status(), "message": self.message(), "attemptedAt": time})
    }
}

async fn in_time<T>(attempt: impl Future<Output = Result<T, String>>) -> Result<T, String> {
    let outcome = tokio::time::timeout(CHECK_TIMEOUT, attempt).await;
    outcome.unwrap_or_else(|_| Err(format!("no answer within {CHECK_TIMEOUT:?}")))
}

/// An object without the fields that Go leaves out when they are empty.
fn without_empty(mut object: Value) -> Value {
    let empty = [Value::Null, json!(false), json!(""), json!([]), json!({})];
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !empty.contains(value));
    }
    object
}
