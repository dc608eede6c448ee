//! Why a source gave no revision or no objects.

use std::fmt::Display;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct SourceError {
    pub kind: SourceErrorKind,
    /// The cause, without credentials or temporary paths, so that the same fault always reads the same.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SourceErrorKind {
    Unreachable,
    /// The server refused our credentials, or we refused its identity.
    Denied,
    UnknownRevision,
    /// The app's spec or the repository's files are at fault.
    Invalid,
    /// Helm, Kustomize, Jsonnet or a plugin failed.
    Tool,
    Limit,
    Unsupported,
    /// This machine is at fault: a full disk, a missing program.
    Internal,
}

impl SourceError {
    pub fn new(kind: SourceErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    /// Whether trying again is worth it before anything has changed.
    pub fn is_transient(&self) -> bool {
        matches!(self.kind, SourceErrorKind::Unreachable | SourceErrorKind::Internal)
    }

    /// Puts what was being done before the cause.
    #[must_use]
    pub fn within(self, context: impl Display) -> Self {
        Self { message: format!("{context}: {}", self.message), ..self }
    }
}

impl From<std::io::Error> for SourceError {
    fn from(error: std::io::Error) -> Self {
        Self::new(SourceErrorKind::Internal, error.to_string())
    }
}
