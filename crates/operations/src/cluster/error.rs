//! Why a cluster did not do what was asked, and the next move.

use kube::config::KubeconfigError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "there is no cluster to ask: no kubeconfig names one\n\
         Set KUBECONFIG or give --kubeconfig. With no cluster, `tiphys run FILE` runs a workflow on this machine, \
         and --local reaches those runs."
    )]
    NoKubeconfig,
    #[error(
        "the kubeconfig has no {}\nGive --context with one of: {}",
        wanted.as_ref().map_or("current context".to_owned(), |name| format!("context named {name:?}")),
        known.join(", ")
    )]
    NoContext { wanted: Option<String>, known: Vec<String> },
    #[error("cannot use the kubeconfig: {0}")]
    Kubeconfig(Box<KubeconfigError>),
    #[error("cannot use the kubeconfig's credentials: {0}")]
    Credentials(String),
    #[error(
        "cannot reach the cluster at {address}: {cause}\n\
         Check that it is up, or choose another with --context. For runs on this machine, add --local."
    )]
    Unreachable { address: String, cause: String },
    #[error("the cluster at {address} does not accept your credentials\nLog in again, or choose another --context.")]
    Unauthorized { address: String },
    #[error("{0}\nAsk the cluster's administrator for that right, or choose another namespace (-n) or --context.")]
    Forbidden(String),
    #[error("the cluster at {address} has no CRD for {plural}\n`tiphys install` adds the CRDs and the controller.")]
    NoDefinition { address: String, plural: &'static str },
    #[error("cannot reach the server at {address}: {cause}\n{advice}")]
    ServerUnreachable { address: String, cause: String, advice: &'static str },
    #[error("{message}\n{advice}")]
    ServerLogin { message: String, advice: &'static str },
    #[error("{0} cannot go through a server\nGive --kubeconfig or --context to do it with Kubernetes itself.")]
    NotServed(String),
    /// The API server's own words, as are those of the next three.
    #[error("{0}")]
    Missing(String),
    #[error("{0}")]
    Exists(String),
    #[error("{0}")]
    Conflict(String),
    #[error("{message}")]
    Refused { code: u16, message: String },
    #[error("the cluster's answer cannot be read: {0}")]
    Unreadable(String),
    #[error("{name:?} is not valid as {what}")]
    BadName { what: &'static str, name: String },
    #[error("{name} belongs to {}", id.as_ref().map_or(
        "the controller with no instance ID: leave out --instanceid".to_owned(),
        |id| format!("another controller: add --instanceid {id}"),
    ))]
    OtherInstance { name: String, id: Option<String> },
}

impl Error {
    pub(super) fn kubeconfig(error: KubeconfigError) -> Self {
        Self::Kubeconfig(Box::new(error))
    }

    /// `plural` is the resource that was asked for.
    pub(super) fn of_request(error: kube::Error, address: &str, plural: &'static str) -> Self {
        let address = address.to_owned();
        let status = match error {
            kube::Error::Api(status) => *status,
            kube::Error::Auth(error) => return Self::Credentials(error.to_string()),
            kube::Error::SerdeError(error) => return Self::Unreadable(error.to_string()),
            other => return Self::Unreachable { address, cause: root_cause(&other) },
        };
        let names_an_object = status.details.is_some_and(|details| !details.name.is_empty());
        match status.code {
            401 => Self::Unauthorized { address },
            // Quotas and admission policies answer 403 too, and no right would help.
            403 if status.message.contains(" cannot ") => Self::Forbidden(status.message),
            404 if names_an_object => Self::Missing(status.message),
            404 if plural != "pods" => Self::NoDefinition { address, plural },
            409 if status.reason == "AlreadyExists" => Self::Exists(status.message),
            409 => Self::Conflict(status.message),
            code => Self::Refused { code, message: status.message },
        }
    }

    /// Whether the same request may well succeed later.
    pub(super) fn is_passing(&self) -> bool {
        matches!(
            self,
            Self::Unreachable { .. } | Self::ServerUnreachable { .. } | Self::Refused { code: 410 | 429 | 500.., .. }
        )
    }

    /// Without the advice.
    pub fn headline(&self) -> String {
        self.to_string().lines().next().unwrap_or_default().to_owned()
    }
}

/// The outer errors only name the layers of the HTTP client.
pub(crate) fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
