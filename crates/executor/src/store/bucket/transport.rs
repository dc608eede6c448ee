//! Carries every request to a bucket or to an issuer of tokens.
//!
//! `object_store` sends through it too. So one place decides what is tried again, what passes a proxy, and how much
//! of a server's complaint is repeated: S3's, in full, quotes the session token.

use std::net::Ipv4Addr;
use std::time::Duration;

use async_trait::async_trait;
use http_body_util::BodyExt;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpResponseBody, HttpService,
};
use object_store::{BackoffConfig, ClientOptions, RetryConfig};
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE};
use reqwest::{Certificate, Method, Response, Url};
use serde_json::Value;

use super::BucketError;
use crate::files::blocking;
use crate::http::{self as shared, MAX_SILENCE, RETRY_PAUSES};
use crate::store::FieldError;

/// A metadata server answers at once, and outside a cloud nothing answers at its address.
const METADATA_TIMEOUT: Duration = Duration::from_secs(5);
/// How much of a server's reason for a refusal is repeated.
const MAX_DETAIL_CHARS: usize = 300;
/// Leaves room for a key within the longest URL that can be sent.
const MAX_ENDPOINT_BYTES: usize = 2048;

#[derive(Clone, Debug)]
pub(super) struct Transport {
    proxied: reqwest::Client,
    direct: reqwest::Client,
}

impl Transport {
    /// Trusts `roots` alone, or without them the system's.
    pub(super) async fn new(roots: Option<Vec<Certificate>>) -> Result<Self, BucketError> {
        blocking(move || {
            let build = |direct| {
                shared::build_pool(direct, |builder| match &roots {
                    Some(roots) => builder.read_timeout(MAX_SILENCE).tls_certs_only(roots.clone()),
                    None => builder.read_timeout(MAX_SILENCE),
                })
            };
            Ok(Self { proxied: build(false)?, direct: build(true)? })
        })
        .await
    }

    /// The body of the answer to a request of our own, which is tried again as the library's are.
    pub(super) async fn exchange(&self, request: &HttpRequest) -> Result<Vec<u8>, BucketError> {
        retrying(|| async { Ok(shared::read_body(accept(self.send(request.clone()).await?).await?).await?) }).await
    }

    /// One attempt, whatever the status of its answer.
    pub(super) async fn send(&self, request: HttpRequest) -> Result<Response, BucketError> {
        let mut request = reqwest::Request::try_from(request.map(reqwest::Body::wrap))?;
        let is_metadata = request.url().host_str().is_some_and(is_link_local);
        *request.timeout_mut() = is_metadata.then_some(METADATA_TIMEOUT);
        let pool = if is_metadata || shared::is_loopback(request.url()) { &self.direct } else { &self.proxied };
        Ok(pool.execute(request).await?)
    }
}

#[async_trait]
impl HttpService for Transport {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let response = async { accept(self.send(request).await?).await }.await.map_err(for_library)?;
        let body = |body: reqwest::Body| HttpResponseBody::new(body.map_err(|error| for_library(error.into())));
        Ok(http::Response::from(response).map(body))
    }
}

impl HttpConnector for Transport {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}

/// The library always repeats a failure of the kind `Request`, and never one that is `Unknown`. All our requests can
/// be repeated safely.
fn for_library(error: BucketError) -> HttpError {
    HttpError::new(if error.is_transient() { HttpErrorKind::Request } else { HttpErrorKind::Unknown }, error)
}

pub(super) fn retry_config() -> RetryConfig {
    let [first, .., last] = RETRY_PAUSES;
    RetryConfig {
        backoff: BackoffConfig { init_backoff: first, max_backoff: last, base: 5.0 },
        max_retries: RETRY_PAUSES.len(),
        // The library counts from the first byte, and a long download must still be resumed.
        retry_timeout: Duration::MAX,
    }
}

pub(super) async fn retrying<T, F>(attempt: impl Fn() -> F) -> Result<T, BucketError>
where
    F: Future<Output = Result<T, BucketError>>,
{
    shared::with_retries(BucketError::is_transient, attempt).await
}

/// Makes an error of any status but 2xx.
pub(super) async fn accept(response: Response) -> Result<Response, BucketError> {
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let server = response.url().origin().ascii_serialization();
    let body = shared::read_body(response).await.unwrap_or_default();
    Err(BucketError::Refused { server, status, detail: detail(&String::from_utf8_lossy(&body)) })
}

/// The code and message of an error in the XML of the stores or the JSON of OAuth, and nothing else of it.
fn detail(body: &str) -> String {
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    let in_json = ["/error", "/error_description", "/error/message", "/message"].map(|at| json.pointer(at)?.as_str());
    let parts = [element(body, "Code"), element(body, "Message")].into_iter().chain(in_json).flatten();
    let lines = parts.filter_map(|part| part.lines().next()).flat_map(|line| [": ", line]);
    lines.flat_map(str::chars).filter(|character| !character.is_control()).take(MAX_DETAIL_CHARS).collect()
}

/// The text of the first XML element of that name.
pub(super) fn element<'x>(xml: &'x str, name: &str) -> Option<&'x str> {
    Some(xml.split_once(&format!("<{name}>"))?.1.split_once('<')?.0.trim())
}

fn is_link_local(host: &str) -> bool {
    host.parse().is_ok_and(|address: Ipv4Addr| address.is_link_local()) || host.starts_with("[fd00:ec2:")
}

/// A URL that paths can be added to. The library panics on one that it cannot send to.
pub(super) fn endpoint(field: &'static str, text: &str) -> Result<Url, FieldError> {
    let url = Url::parse(text).map_err(|error| FieldError::new(field, error))?;
    let has_extras = !url.username().is_empty() || url.password().is_some() || url.query().or(url.fragment()).is_some();
    let is_sendable = url.as_str().len() <= MAX_ENDPOINT_BYTES && url.as_str().parse::<http::Uri>().is_ok();
    if matches!(url.scheme(), "http" | "https") && is_sendable && !has_extras {
        Ok(url)
    } else {
        Err(FieldError::new(field, "it must be an HTTP or HTTPS address with no user, query or fragment"))
    }
}

pub(super) fn without_last_slash(url: &Url) -> &str {
    url.as_str().trim_end_matches('/')
}

pub(super) fn request(
    method: Method,
    url: &str,
    headers: &[(&str, &str)],
    body: String,
) -> Result<HttpRequest, BucketError> {
    let start = http::Request::builder().method(&method).uri(url);
    let start = if method.is_safe() { start } else { start.header(CONTENT_LENGTH, body.len()) };
    let request = headers.iter().fold(start, |request, (name, value)| request.header(*name, *value));
    request.body(body.into()).map_err(|error| BucketError::Client(error.to_string()))
}

pub(super) fn form(url: &str, fields: &[(&str, &str)]) -> Result<HttpRequest, BucketError> {
    let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
    request(Method::POST, url, &[(CONTENT_TYPE.as_str(), "application/x-www-form-urlencoded")], body)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_code_and_message_of_a_refusal_are_repeated() {
        let xml = "<Error><Code>Denied</Code><Message>No.\nRequestId:1</Message><Canonical>secret</Canonical></Error>";
        assert_eq!(detail(xml), ": Denied: No.");
        assert_eq!(
            detail(r#"{"error":"invalid_grant","error_description":"Old.","jwt":"x"}"#),
            ": invalid_grant: Old."
        );
        assert_eq!(detail("<html>a page that repeats the request</html>"), "");
    }
}
