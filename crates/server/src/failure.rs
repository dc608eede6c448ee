//! The one way in which a request fails.

use axum::body::Body;
use axum::http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::{Value, json};
use tiphys_operations::{Code, Error, cluster};

const ESCAPED_IN_GRPC: &AsciiSet = &CONTROLS.add(b'%');
/// Clients and proxies refuse longer headers.
const MAX_GRPC_MESSAGE_BYTES: usize = 2_000;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub code: Code,
    pub message: String,
    pub status: StatusCode,
}

impl Failure {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), status: code.http_status() }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(Code::InvalidArgument, message)
    }

    /// Where HTTP has a more telling status than the code's.
    #[must_use]
    pub fn with_status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }

    pub(crate) fn of_status(status: StatusCode, message: impl Into<String>) -> Self {
        Self::new(Code::of_http_status(status.as_u16()), message).with_status(status)
    }

    /// The body that the clients of both products read.
    pub fn to_json(&self) -> Value {
        json!({"error": self.message, "code": self.code as u8, "message": self.message})
    }

    /// `grpc-status` and `grpc-message`.
    pub fn grpc_trailers(&self) -> HeaderMap {
        let message = &self.message[..self.message.floor_char_boundary(MAX_GRPC_MESSAGE_BYTES)];
        // `argocd --grpc-web` prints a message as it comes, escapes and all.
        let message = &message.replace('\n', "; ");
        let mut trailers = HeaderMap::new();
        trailers.insert("grpc-status", HeaderValue::from(self.code as u16));
        if let Ok(message) = utf8_percent_encode(message, ESCAPED_IN_GRPC).to_string().try_into() {
            trailers.insert("grpc-message", message);
        }
        trailers
    }

    /// The status is in the headers, which is the only place where `argocd --grpc-web` looks.
    pub(crate) fn into_grpc(self, content_type: HeaderValue) -> Response {
        (self.grpc_trailers(), [(CONTENT_TYPE, content_type)], Body::empty()).into_response()
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        use cluster::Error::{Forbidden, NoDefinition, Unauthorized, Unreachable};
        let message = match &error {
            // Their further lines advise on flags of our command line.
            Error::Cluster(cause @ (Forbidden(_) | NoDefinition { .. } | Unauthorized { .. } | Unreachable { .. })) => {
                cause.headline()
            }
            other => other.to_string(),
        };
        Self::new(error.code(), message)
    }
}

impl From<cluster::Error> for Failure {
    fn from(error: cluster::Error) -> Self {
        Error::from(error).into()
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let mut response =
            (self.status, [(CONTENT_TYPE, "application/json")], self.to_json().to_string()).into_response();
        if self.code == Code::Unauthenticated {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response.extensions_mut().insert(self);
        response
    }
}

/// The content type of a request or an answer in gRPC or gRPC-web.
pub(crate) fn grpc_type(headers: &HeaderMap) -> Option<HeaderValue> {
    headers.get(CONTENT_TYPE).filter(|kind| kind.as_bytes().starts_with(b"application/grpc")).cloned()
}
