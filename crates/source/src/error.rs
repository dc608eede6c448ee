//! Shorthands for errors.

pub(crate) use tiphys_gitops::render::{SourceError, SourceErrorKind};

pub(crate) type Result<T, E = SourceError> = std::result::Result<T, E>;

/// An error of a [`SourceErrorKind`], with a formatted message.
macro_rules! fault {
    ($kind:ident, $($message:tt)+) => {
        $crate::error::SourceError::new($crate::error::SourceErrorKind::$kind, format!($($message)+))
    };
}
pub(crate) use fault;

pub(crate) fn too_large(what: impl std::fmt::Display, limit: u64) -> SourceError {
    fault!(Limit, "{what} is larger than the limit of {} MiB", limit >> 20)
}
