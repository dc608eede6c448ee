//! What happens to every request before it is routed, and to every answer.

use std::convert::Infallible;
use std::net::IpAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::{FromRequestParts, Request};
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use tiphys_operations::Code;
use tower::ServiceExt;

use crate::failure::grpc_type;
use crate::{Failure, Shared, origin, read_body};

const MAX_REJECTION_BYTES: usize = 64 << 10;

/// The other end of the connection, which may be a proxy.
#[derive(Clone, Copy, Debug)]
pub struct ClientAddress(pub IpAddr);

impl ClientAddress {
    pub(crate) fn of(parts: &Parts) -> Self {
        *parts.extensions.get().expect("the front adds it")
    }
}

impl<S: Sync> FromRequestParts<S> for ClientAddress {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        Ok(Self::of(parts))
    }
}

type Observer = Arc<dyn Fn(&str, &str, &str) + Send + Sync>;

/// Marks the answer to a method of the Argo CD API with the method's gRPC path.
#[derive(Clone)]
pub(crate) struct Called(pub(crate) Arc<str>);

#[derive(Clone)]
pub(crate) struct Front {
    pub(crate) shared: Shared,
    pub(crate) router: Router,
    pub(crate) observer: Option<Observer>,
}

impl Front {
    pub(crate) async fn answer(self, request: Request, client: ClientAddress) -> Response {
        let grpc = grpc_type(request.headers());
        let mut response = self.route(request, client).await.unwrap_or_else(IntoResponse::into_response);
        if let Some((content_type, failure)) = grpc.zip(response.extensions_mut().remove::<Failure>()) {
            response = failure.into_grpc(content_type);
        }
        let headers = response.headers_mut();
        headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
        headers.entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
        response
    }

    async fn route(self, mut request: Request, client: ClientAddress) -> Result<Response, Failure> {
        if self.shared.is_for_this_machine() {
            origin::require_this_machine(&request)?;
        }
        if let Some(inner) = without_prefix(request.uri(), self.shared.prefix()) {
            *request.uri_mut() = inner;
        }
        let (method, uri) = (request.method().clone(), request.uri().clone());
        request.extensions_mut().insert(client);
        request.extensions_mut().insert(self.shared);
        let Ok(response) = self.router.oneshot(request).await;
        if let Some((observe, Called(path))) = self.observer.zip(response.extensions().get::<Called>()) {
            let (service, name) = path.trim_start_matches('/').split_once('/').unwrap_or_default();
            observe(service, name, &code_name(response.extensions().get::<Failure>()));
        }
        let status = response.status();
        if !status.is_client_error() || response.extensions().get::<Answered>().is_some() {
            return Ok(response);
        }
        if response.extensions().get::<Failure>().is_some() {
            return Ok(response);
        }
        // What is left is the router's own refusal, or an extractor's.
        let message = match status {
            StatusCode::NOT_FOUND if is_bare(&response) => format!("there is no route {}", uri.path()),
            StatusCode::METHOD_NOT_ALLOWED => format!("{} does not take {method}", uri.path()),
            _ if is_plain_text(&response) => {
                String::from_utf8_lossy(&read_body(response.into_body(), MAX_REJECTION_BYTES).await?).into_owned()
            }
            _ => return Ok(response),
        };
        Err(Failure::of_status(status, message))
    }
}

/// Marks a refusal in plain text that is meant to stay so.
#[derive(Clone, Copy)]
pub(crate) struct Answered;

/// As Go's gRPC spells it.
fn code_name(failure: Option<&Failure>) -> String {
    match failure.map(|failure| failure.code) {
        None => "OK".to_owned(),
        Some(Code::Cancelled) => "Canceled".to_owned(),
        Some(code) => format!("{code:?}"),
    }
}

fn is_bare(response: &Response) -> bool {
    !response.headers().contains_key(CONTENT_TYPE)
}

fn is_plain_text(response: &Response) -> bool {
    response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/plain"))
}

/// A path without the prefix is served too: gRPC has none, and a proxy may have stripped it.
fn without_prefix(uri: &Uri, prefix: &str) -> Option<Uri> {
    let rest = uri.path().strip_prefix(prefix).filter(|_| !prefix.is_empty())?;
    let path = Some(rest).filter(|rest| rest.starts_with('/')).or(rest.is_empty().then_some("/"))?;
    let mut parts = uri.clone().into_parts();
    let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
    parts.path_and_query = Some(format!("{path}{query}").parse().ok()?);
    Uri::from_parts(parts).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_segment_is_a_prefix() {
        let strip = |text: &str| without_prefix(&text.parse().unwrap(), "/argo").map(|uri| uri.to_string());
        assert_eq!(strip("/argo/api/v1?a=b").as_deref(), Some("/api/v1?a=b"));
        assert_eq!(strip("https://host/argo").as_deref(), Some("https://host/"));
        assert_eq!((strip("/argonaut"), strip("/healthz")), (None, None));
    }
}
