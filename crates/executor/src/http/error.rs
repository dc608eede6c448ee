use std::error::Error;
use std::time::Duration;
use std::{io, iter};

use reqwest::{StatusCode, Url};

use super::{MAX_BODY_BYTES, MAX_REDIRECTS};

/// Messages end up in the workflow's status, so none holds a header's value, a password or a query.
#[derive(Debug, thiserror::Error)]
pub enum HttpError {
    #[error("invalid URL: {0}")]
    Url(String),
    #[error("invalid HTTP method {0:?}")]
    Method(String),
    #[error("invalid name or value of header {0:?}")]
    Header(String),
    #[error("{0}")]
    Secret(String),
    #[error("auth.{0} is incomplete: it needs all of its secrets")]
    IncompleteAuth(&'static str),
    #[error("auth.clientCert is not a certificate and key in PEM form")]
    ClientCertificate,
    #[error("oauth2: server response missing access_token")]
    NoToken,
    #[error("oauth2: {0}")]
    Token(#[source] Box<HttpError>),
    #[error("{doing} {url} failed with reason: {status}")]
    Status { doing: &'static str, url: String, status: StatusCode },
    #[error("{message}")]
    Transport { message: String, transient: bool },
    #[error("context deadline exceeded: no answer within {} s", .0.as_secs())]
    TimedOut(Duration),
    #[error("stopped after {MAX_REDIRECTS} redirects")]
    TooManyRedirects,
    #[error("the response is larger than the limit of {} MiB", MAX_BODY_BYTES >> 20)]
    BodyTooLarge,
    #[error("successCondition: {0}")]
    Condition(#[source] tiphys_template::Error),
    #[error(transparent)]
    File(#[from] io::Error),
}

impl HttpError {
    pub(crate) fn is_not_found(&self) -> bool {
        matches!(self, Self::Status { status: StatusCode::NOT_FOUND, .. })
    }

    /// Whether the same request might succeed in a moment.
    pub(crate) fn is_transient(&self) -> bool {
        match self {
            Self::Status { status, .. } => matches!(status.as_u16(), 408 | 429 | 500 | 502 | 503 | 504),
            Self::Transport { transient, .. } => *transient,
            Self::Token(cause) => cause.is_transient(),
            _ => false,
        }
    }
}

impl From<reqwest::Error> for HttpError {
    /// The library's own text says only that sending failed; the reason is the last of its causes.
    fn from(error: reqwest::Error) -> Self {
        let causes = || iter::successors(Some(&error as &(dyn Error + 'static)), |cause| (*cause).source());
        let reason = causes().skip(1).last().map_or_else(|| "no reason given".to_owned(), ToString::to_string);
        let message = match error.url() {
            Some(url) => format!("request to {} failed: {reason}", without_secrets(url)),
            None => format!("request failed: {reason}"),
        };
        Self::Transport { message, transient: !error.is_builder() && !causes().any(is_tls_failure) }
    }
}

/// `io::Error::source` skips the error that it wraps, so those are unwrapped by hand.
fn is_tls_failure(cause: &(dyn Error + 'static)) -> bool {
    let wrapped = cause.downcast_ref::<io::Error>().and_then(io::Error::get_ref);
    cause.is::<rustls::Error>() || wrapped.is_some_and(|wrapped| is_tls_failure(wrapped))
}

pub(super) fn without_secrets(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}
