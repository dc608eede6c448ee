use std::io;

use tiphys_api::json::DecodeError;

use crate::outputs::MAX_PARAMETER_BYTES;
use crate::{FileError, ResourceError, StoreError};

/// Why the work around a step failed. The text becomes the node's message, so it includes its cause.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the pod has no ARGO_TEMPLATE in its init container; a podSpecPatch may have removed it")]
    NoTemplate,
    #[error("the pod's ARGO_TEMPLATE is not a template: {0}")]
    InvalidTemplate(#[source] DecodeError),
    #[error("template '{name}' is not a {expected} template")]
    WrongKind { name: String, expected: &'static str },
    #[error("failed to stage the script: {0}")]
    Script(#[source] io::Error),
    #[error("required artifact '{0}' not supplied")]
    NotSupplied(String),
    #[error("artifact '{0}' did not specify a path")]
    NoPath(String),
    #[error("artifact {name} failed to load: {source}")]
    Load { name: String, source: StoreError },
    #[error("artifact {name} failed to save: {source}")]
    Save { name: String, source: StoreError },
    #[error("output {kind} '{name}': open {path}: no such file or directory")]
    MissingOutput { kind: &'static str, name: String, path: String },
    #[error("output {kind} '{name}': open {path}: {source}")]
    UnreadableOutput { kind: &'static str, name: String, path: String, source: io::Error },
    #[error("output parameter '{0}' is larger than the limit of {limit} MiB; make it an artifact", limit = MAX_PARAMETER_BYTES >> 20)]
    ParameterTooLarge(String),
    #[error("artifact '{name}': compressionLevel is {level}, and must be from -2 to 9")]
    CompressionLevel { name: String, level: i32 },
    #[error("failed to read the step's result: {0}")]
    Result(#[source] io::Error),
    #[error("unable to process data template: no valid source is used for data template")]
    NoDataSource,
    #[error("unable to process data template: unable to source artifact paths: {0}")]
    DataSource(#[source] StoreError),
    #[error("unable to process data template: error processing data step {step}: {source}")]
    DataStep { step: usize, source: tiphys_template::Error },
    #[error(transparent)]
    Resource(#[from] ResourceError),
    #[error(transparent)]
    File(#[from] FileError),
}
