use super::MAX_MANIFEST_BYTES;
use crate::ApiError;

#[derive(Debug, thiserror::Error)]
pub enum ResourceError {
    #[error("a resource template acts on a Kubernetes cluster: pass --context with the name of a kubeconfig context")]
    NoContext,
    #[error("resource action {0:?} is not one of get, create, apply, delete, replace, patch")]
    Action(String),
    #[error("mergeStrategy {0:?} is not one of strategic, merge, json")]
    MergeStrategy(String),
    #[error("Must provide at least one of flags or manifest.")]
    NothingToActOn,
    #[error("flag {flag} is not supported for the {action} action")]
    UnsupportedFlag { flag: String, action: &'static str },
    #[error("flag {flag} needs {expected}")]
    FlagValue { flag: String, expected: &'static str },
    /// The flags and the manifest do not add up to something to act on.
    #[error("{0}")]
    Target(&'static str),
    #[error("successCondition, failureCondition and outputs are not supported for delete action")]
    WaitAfterDelete,
    #[error("{kind} condition '{condition}' failed to parse at {part:?}")]
    Condition { kind: &'static str, condition: String, part: String },
    #[error("output parameter '{name}': {language}: {cause}")]
    Query { name: String, language: &'static str, cause: String },
    #[error("manifestFrom names artifact '{0}', which is not an input")]
    NoManifestArtifact(String),
    #[error("the manifest is larger than the limit of {} MiB", MAX_MANIFEST_BYTES >> 20)]
    ManifestTooLarge,
    #[error("the manifest is not valid: {0}")]
    Manifest(#[from] tiphys_api::manifest::Error),
    #[error("an object of the manifest has no {0}")]
    Incomplete(&'static str),
    #[error("no matches for kind {kind:?} in version {api_version:?}; ensure CRDs are installed first")]
    UnknownKind { kind: String, api_version: String },
    #[error("the server doesn't have a resource type {0:?}")]
    UnknownType(String),
    #[error("the namespace of the object, {object:?}, is not that of the flag, {flag:?}")]
    NamespaceMismatch { object: String, flag: String },
    #[error("there is no object for successCondition and failureCondition to look at")]
    NothingToWaitFor,
    #[error("failure condition '{0}' evaluated true")]
    FailureCondition(String),
    #[error("The resource has been deleted while its status was still being checked: {0}")]
    Deleted(String),
    #[error("timed out waiting for {0} to be deleted")]
    StillThere(String),
    #[error(transparent)]
    Api(#[from] ApiError),
}
