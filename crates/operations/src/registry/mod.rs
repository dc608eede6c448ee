//! The verbs for repositories, their shared credentials, and clusters.
//!
//! Each is a Secret, with the name, the labels and the keys that Argo CD would give it. Nothing that these verbs
//! return holds a credential.

mod browse;
mod certificates;
mod changes;
mod clusters;
mod context;
mod credentials;
mod declaration;
mod enrolment;
mod entry;
mod manager;
mod probes;
mod remote;
mod repositories;
mod rights;
mod secrets;

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};
use tiphys_gitops::destination::DestinationError;
use tiphys_gitops::render::SourceError;
pub use tiphys_source::{Details, Revisions};

pub use self::browse::Purpose;
pub use self::certificates::{Certificate, CertificateQuery, Protocol};
pub use self::changes::ClusterChanges;
pub use self::context::{Context, Endpoint, contexts};
pub use self::credentials::CredentialsEntry;
pub use self::declaration::Declaration;
pub use self::enrolment::{Enrolment, Leftovers};
pub use self::entry::{ClusterEntry, Logins, cluster_from_json};
pub use self::manager::Login;
use self::probes::Probes;
pub use self::repositories::RepositoryEntry;
use crate::{Caller, ControlPlane};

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
    #[error("cannot connect to {address}: {cause}{advice}")]
    Unreachable { address: String, cause: String, advice: &'static str },
    #[error("the stored credential cannot be kept when the proxy or the checks of the server change; give it again")]
    Rerouted,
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

/// Whether a verb tries the connection, which it does from this machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    Connect,
    /// An attempt of the last minute will do.
    Recent,
    Skip,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ConnectionState {
    Successful,
    Failed(String),
    /// It was not tried, for this reason if there is one.
    Unknown(String),
}

pub struct Listing<T> {
    pub entries: Vec<T>,
    /// About the Secrets that could not be read.
    pub problems: Vec<String>,
}

/// The entries of one control plane, as one caller sees them.
pub struct Registry {
    plane: ControlPlane,
    caller: Caller,
    /// Whether this process acts for a caller of its API.
    is_served: bool,
    probes: Arc<Probes>,
}

/// What a server keeps from one request to the next.
#[derive(Clone, Default)]
pub struct Registrar(Arc<Probes>);

impl Registry {
    /// For the command line, which has only the rights of its own credentials.
    pub fn new(plane: ControlPlane) -> Self {
        Self { plane, caller: Caller::unbound(None), is_served: false, probes: Arc::default() }
    }

    fn unreachable(&self, address: String, cause: String) -> Error {
        let advice = if self.is_served { "" } else { "\nIf only the controller can reach it, give --skip-check." };
        Error::Unreachable { address, cause, advice }
    }
}

impl Registrar {
    /// `plane` has the server's rights.
    pub fn serve(&self, plane: ControlPlane, caller: Caller) -> Registry {
        Registry { plane, caller, is_served: true, probes: Arc::clone(&self.0) }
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
            Self::Failed(cause) | Self::Unknown(cause) => cause,
        }
    }

    fn from_json(state: &Value) -> Self {
        let message = state["message"].as_str().unwrap_or_default().to_owned();
        match state["status"].as_str() {
            Some("Successful") => Self::Successful,
            Some("Failed") => Self::Failed(message),
            _ => Self::Unknown(message),
        }
    }

    fn to_json(&self) -> Value {
        let time = (!matches!(self, Self::Unknown(_))).then(|| format!("{:.0}", Timestamp::now()));
        let mut state = json!({"status": self.status(), "message": self.message()});
        time.into_iter().for_each(|time| state["attemptedAt"] = time.into());
        state
    }
}

/// An object without the fields that Go leaves out when they are empty.
fn without_empty(mut object: Value) -> Value {
    let empty = [Value::Null, json!(false), json!(""), json!([]), json!({})];
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !empty.contains(value));
    }
    object
}
