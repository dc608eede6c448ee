//! What a controller can ask for, and how that can fail.

use std::fmt;

use jiff::SignedDuration;
use serde_json::Value;
use tiphys_api::names::API_VERSION as ARGO;
use tiphys_gitops::effect::Refusal;

use super::Object;

/// For how long a request that timed out, or that an earlier leader sent, may still arrive. It is the length of a lease.
pub(crate) const STRAGGLING: SignedDuration = SignedDuration::from_secs(15);
const DOUBTED_DENIALS: u32 = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Kind {
    pub name: &'static str,
    pub plural: &'static str,
    pub api_version: &'static str,
}

impl Kind {
    pub const ACCESS_REVIEW: Self = Self::new("authorization.k8s.io/v1", "SubjectAccessReview", "subjectaccessreviews");
    pub const APPLICATION: Self = Self::new(ARGO, "Application", "applications");
    pub const BUDGET: Self = Self::new("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets");
    pub const CLAIM: Self = Self::new("v1", "PersistentVolumeClaim", "persistentvolumeclaims");
    pub const CLUSTER_TEMPLATE: Self = Self::new(ARGO, "ClusterWorkflowTemplate", "clusterworkflowtemplates");
    pub const CONFIG_MAP: Self = Self::new("v1", "ConfigMap", "configmaps");
    pub const CRON: Self = Self::new(ARGO, "CronWorkflow", "cronworkflows");
    pub const EVENT: Self = Self::new("v1", "Event", "events");
    pub const LEASE: Self = Self::new("coordination.k8s.io/v1", "Lease", "leases");
    pub const NAMESPACE: Self = Self::new("v1", "Namespace", "namespaces");
    pub const POD: Self = Self::new("v1", "Pod", "pods");
    pub const PROJECT: Self = Self::new(ARGO, "AppProject", "appprojects");
    pub const RESULT: Self = Self::new(ARGO, "WorkflowTaskResult", "workflowtaskresults");
    pub const SECRET: Self = Self::new("v1", "Secret", "secrets");
    pub const SERVICE_ACCOUNT: Self = Self::new("v1", "ServiceAccount", "serviceaccounts");
    pub const SET: Self = Self::new(ARGO, "ApplicationSet", "applicationsets");
    pub const TEMPLATE: Self = Self::new(ARGO, "WorkflowTemplate", "workflowtemplates");
    pub const WORKFLOW: Self = Self::new(ARGO, "Workflow", "workflows");

    const fn new(api_version: &'static str, name: &'static str, plural: &'static str) -> Self {
        Self { name, plural, api_version }
    }

    /// `namespace` is empty for a kind that has none.
    pub fn at(self, namespace: &str, name: &str) -> Address {
        Address { kind: self, namespace: namespace.to_owned(), name: name.to_owned() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address {
    pub kind: Kind,
    pub namespace: String,
    pub name: String,
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{} {}{slash}{}", self.kind.name, self.namespace, self.name)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selection {
    pub kind: Kind,
    /// Empty for all.
    pub namespace: String,
    /// The terms of a label selector.
    pub labels: Vec<String>,
    pub name: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RequestId(pub(super) u64);

/// All reads but a glance are of the latest state.
#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    Get(Address),
    /// The reply has [`Object::items`].
    List(Selection),
    /// A list from the API server's cache, which may lag. With an older etcd, any other list decodes the whole namespace.
    Glance(Selection),
    Create(Address, Value),
    /// A JSON merge patch. A `resourceVersion` or `uid` in it is a precondition. The reply has only metadata.
    Patch(Address, Value),
    /// The same, of the status subresource.
    PatchStatus(Address, Value),
    Delete {
        address: Address,
        uid: String,
        /// If the right to delete rests on more than the UID.
        version: Option<String>,
    },
    Exec {
        pod: Address,
        container: String,
        command: Vec<String>,
    },
    /// The reply has the fields `Entrypoint` and `Cmd`.
    InspectImage(ImageQuery),
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Get(address) => write!(f, "read {address}"),
            Self::List(selection) | Self::Glance(selection) => write!(f, "list {}", selection.kind.plural),
            Self::Create(address, _) => write!(f, "create {address}"),
            Self::Patch(address, _) | Self::PatchStatus(address, _) => write!(f, "patch {address}"),
            Self::Delete { address, .. } => write!(f, "delete {address}"),
            Self::Exec { pod, container, .. } => write!(f, "run a command in container {container} of {pod}"),
            Self::InspectImage(query) => write!(f, "inspect image {}", query.image),
        }
    }
}

/// An image, and whose credentials may be used to read it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ImageQuery {
    pub image: String,
    pub namespace: String,
    pub service_account: String,
    pub pull_secrets: Vec<String>,
}

pub type Reply = Result<Object, ApiError>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ApiError {
    pub failure: Failure,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    NotFound,
    AlreadyExists,
    /// A precondition did not hold.
    Conflict,
    OverQuota,
    Forbidden,
    Invalid,
    TooLarge,
    /// It may pass. A write may have taken effect, or may yet.
    Unavailable,
}

impl ApiError {
    pub fn new(failure: Failure, message: impl Into<String>) -> Self {
        Self { failure, message: message.into() }
    }

    /// Whether the same request may yet succeed, after so many failures in a row. A server that has just restarted
    /// denies everything until it has read its roles, so a denial is believed only once it has lasted 12 s.
    pub(crate) fn may_pass(&self, failures: u32) -> bool {
        let is_denial = self.failure == Failure::Forbidden && self.message.contains("\" cannot ");
        self.failure == Failure::Unavailable || (is_denial && failures < DOUBTED_DENIALS)
    }

    /// From the `Status` of a refusal.
    pub fn of_status(code: u16, reason: &str, message: &str) -> Self {
        let failure = match code {
            404 => Failure::NotFound,
            409 if reason == "AlreadyExists" => Failure::AlreadyExists,
            409 => Failure::Conflict,
            403 if message.contains("exceeded quota") || message.contains("status unknown for quota") => {
                Failure::OverQuota
            }
            403 => Failure::Forbidden,
            413 => Failure::TooLarge,
            // The limits of etcd and of its client come through as internal errors.
            500 if message.contains("request is too large") || message.contains("larger than max") => Failure::TooLarge,
            0 | 401 | 408 | 429 | 500.. => Failure::Unavailable,
            _ => Failure::Invalid,
        };
        Self::new(failure, message)
    }
}

impl From<Refusal> for ApiError {
    fn from(refusal: Refusal) -> Self {
        Self::of_status(refusal.code, &refusal.reason, &refusal.message)
    }
}
