use tiphys_api::duration::DurationError;
use tiphys_api::json::DecodeError;

use super::PatchError;
use super::environment::MAX_STRING_BYTES;

/// Why a template gives no pod. The text becomes the node's message.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum BuildError {
    #[error("template '{0}' does not run in a pod")]
    NotAPod(String),
    #[error("{part}: {cause}")]
    Substitution { part: &'static str, cause: String },
    #[error("{part}: {source}")]
    Decode { part: &'static str, source: DecodeError },
    #[error("mainContainer defaults: {0}")]
    Defaults(#[source] tiphys_api::patch::PatchError),
    #[error("invalid podSpecPatch of the {level}: {source}")]
    Patch { level: &'static str, source: PatchError },
    #[error("volume '{0}' not found in workflow spec")]
    MissingVolume(String),
    #[error("container '{0}' has no image, from the template or from a podSpecPatch")]
    NoImage(String),
    #[error("two containers of the pod are named '{0}'")]
    DuplicateContainer(String),
    #[error("the pod has no container named '{0}'; a podSpecPatch may have removed it")]
    MissingContainer(String),
    #[error("error in inputs.artifacts.{0}: Artifact '{0}' did not specify a path")]
    NoArtifactPath(String),
    #[error(
        "error in inputs.artifacts.{0}: Artifact '{0}' attempted to use a path containing '..'. \
         Directory traversal is not permitted"
    )]
    ArtifactPathTraversal(String),
    #[error("activeDeadlineSeconds must be a positive integer, not {0:?}")]
    ActiveDeadline(String),
    #[error("invalid timeout: {0}")]
    Timeout(#[source] DurationError),
    #[error("containerSet.retryStrategy: {0}")]
    ContainerSetRetries(String),
    #[error(
        "variable {name} of container '{container}' is longer than the {limit} KiB that Linux allows; \
         pass the value as an artifact",
        limit = MAX_STRING_BYTES >> 10
    )]
    VariableTooLong { container: String, name: String },
    #[error("executor.serviceAccountName must not be empty if automountServiceAccountToken is false")]
    NoExecutorAccount,
}
