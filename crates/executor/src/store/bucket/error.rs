use std::error::Error;
use std::sync::Arc;
use std::{io, iter};

use reqwest::StatusCode;

use super::listing::{MAX_OBJECTS, MAX_PAGES};
use crate::store::FieldError;
use crate::{FileError, HttpError};

/// Why a bucket could not be read or written. The text ends up in the workflow's status, so it holds no credential.
///
/// It is `Clone` because it travels through `object_store`'s errors, which give it back only by reference.
#[derive(Clone, Debug, thiserror::Error)]
pub enum BucketError {
    #[error("no key found of name {0}")]
    NoSuchKey(String),
    #[error("{key:?} cannot be a key: {problem}")]
    IllegalKey { key: String, problem: &'static str },
    #[error("the listing is longer than the limit of {MAX_OBJECTS} objects or {MAX_PAGES} pages")]
    TooManyObjects,
    #[error("{server} answered {status}{detail}")]
    Refused { server: String, status: StatusCode, detail: String },
    #[error("the answer is not understood: {0}")]
    Malformed(String),
    #[error("could not get credentials from {from}: {cause}")]
    Identity { from: &'static str, cause: Box<BucketError> },
    #[error("could not create the bucket: {0}")]
    Create(Box<BucketError>),
    #[error("{0}")]
    Client(String),
    #[error(transparent)]
    Field(#[from] FieldError),
    #[error(transparent)]
    Http(Arc<HttpError>),
    #[error(transparent)]
    File(Arc<FileError>),
}

impl BucketError {
    pub(super) fn identity<E: Into<Self>>(from: &'static str) -> impl FnOnce(E) -> Self {
        move |cause| match cause.into() {
            // The first link of a chain of identities is the one to mend.
            named @ Self::Identity { .. } => named,
            cause => Self::Identity { from, cause: Box::new(cause) },
        }
    }

    pub(super) fn has_status(&self, wanted: StatusCode) -> bool {
        matches!(self, Self::Refused { status, .. } if *status == wanted)
    }

    /// Whether the same request might succeed in a moment.
    pub(super) fn is_transient(&self) -> bool {
        match self {
            // S3 says that a connection was idle for too long with a 400.
            Self::Refused { status, detail, .. } => {
                matches!(status.as_u16(), 408 | 429 | 500 | 502 | 503 | 504) || detail.contains("RequestTimeout")
            }
            Self::Http(error) => error.is_transient(),
            _ => false,
        }
    }
}

impl From<object_store::Error> for BucketError {
    /// The library's outer messages quote whole URLs, so only the innermost one is kept.
    fn from(error: object_store::Error) -> Self {
        let causes = || iter::successors(Some(&error as &(dyn Error + 'static)), |cause| (*cause).source());
        let ours = causes().find_map(|cause| cause.downcast_ref::<Self>()).cloned();
        ours.unwrap_or_else(|| Self::Client(causes().last().unwrap_or(&error).to_string()))
    }
}

impl From<HttpError> for BucketError {
    fn from(error: HttpError) -> Self {
        Self::Http(Arc::new(error))
    }
}

impl From<reqwest::Error> for BucketError {
    fn from(error: reqwest::Error) -> Self {
        HttpError::from(error).into()
    }
}

impl From<FileError> for BucketError {
    fn from(error: FileError) -> Self {
        Self::File(Arc::new(error))
    }
}

impl From<io::Error> for BucketError {
    fn from(error: io::Error) -> Self {
        FileError::from(error).into()
    }
}
