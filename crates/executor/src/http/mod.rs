//! The HTTP client that artifacts and HTTP templates share.

mod auth;
mod error;
mod request;
mod template;
#[cfg(test)]
mod tls_tests;

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{CONTENT_LENGTH, HeaderValue};
use reqwest::{ClientBuilder, Identity, Response, Url};
use tiphys_api::k8s::SecretKeySelector;
use tokio::sync::OnceCell;

pub use self::error::HttpError;
pub(crate) use self::request::{Body, Request};
use crate::Secrets;
use crate::files::{self, blocking};

/// As many as Go's client follows.
const MAX_REDIRECTS: usize = 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// The pauses before the second, third and fourth attempt to move an artifact.
pub(crate) const RETRY_PAUSES: [Duration; 3] =
    [Duration::from_millis(200), Duration::from_secs(1), Duration::from_secs(3)];
/// How long a server may stay silent while an artifact is on its way.
pub(crate) const MAX_SILENCE: Duration = Duration::from_secs(300);
/// The largest response that is held in memory. Artifacts go to files and have no such limit.
const MAX_BODY_BYTES: usize = 16 << 20;

pub(crate) struct Client {
    secrets: Arc<dyn Secrets>,
    /// Connection pools, by whether they skip verification and whether they bypass the proxy.
    pools: [[OnceCell<reqwest::Client>; 2]; 2],
}

impl Client {
    pub(crate) fn new(secrets: Arc<dyn Secrets>) -> Self {
        Self { secrets, pools: Default::default() }
    }

    /// Sends the request and follows redirects. They are followed here because a streamed file has to be opened
    /// again for each, and because each may need another pool.
    pub(crate) async fn send(&self, mut request: Request) -> Result<Response, HttpError> {
        for _ in 0..=MAX_REDIRECTS {
            let response = self.send_once(&request).await?;
            if !request.follow(&response)? {
                return Ok(response);
            }
        }
        Err(HttpError::TooManyRedirects)
    }

    async fn send_once(&self, request: &Request) -> Result<Response, HttpError> {
        let pool = self.pool(request).await?;
        let builder = pool.request(request.method.clone(), request.url.clone()).headers(request.headers.clone());
        let builder = match &request.body {
            Body::Bytes(bytes) if bytes.is_empty() && request.method.is_safe() => builder,
            Body::Bytes(bytes) => builder.header(CONTENT_LENGTH, bytes.len()).body(bytes.clone()),
            Body::File(path) => {
                let path = path.clone();
                let file = tokio::fs::File::from_std(blocking(move || files::open_file(&path)).await?);
                builder.header(CONTENT_LENGTH, HeaderValue::from(file.metadata().await?.len())).body(file)
            }
        };
        Ok(builder.send().await?)
    }

    async fn pool(&self, request: &Request) -> Result<reqwest::Client, HttpError> {
        let (insecure, direct) = (request.insecure, is_loopback(&request.url));
        // Building reads the system's root certificates.
        let build = |identity: Option<Identity>| {
            blocking(move || {
                build_pool(direct, |builder| {
                    let builder = builder.tls_danger_accept_invalid_certs(insecure);
                    identity.iter().cloned().fold(builder, ClientBuilder::identity)
                })
            })
        };
        match &request.identity {
            Some(identity) => build(Some(identity.clone())).await,
            None => {
                self.pools[usize::from(insecure)][usize::from(direct)].get_or_try_init(|| build(None)).await.cloned()
            }
        }
    }

    fn secret(&self, selector: &SecretKeySelector) -> Result<Vec<u8>, HttpError> {
        self.secrets.secret(&selector.name, &selector.key).map_err(HttpError::Secret)
    }
}

/// A `direct` pool passes no proxy.
pub(crate) fn build_pool(
    direct: bool,
    adjust: impl Fn(ClientBuilder) -> ClientBuilder,
) -> Result<reqwest::Client, HttpError> {
    install_crypto();
    let builder = || {
        let builder = reqwest::Client::builder()
            .user_agent(concat!("tiphys/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .http1_only()
            .http1_title_case_headers();
        adjust(if direct { builder.no_proxy() } else { builder })
    };
    // A machine without root certificates can trust no server, but can still speak plain HTTP.
    Ok(builder().build().or_else(|_| builder().tls_certs_only([]).build())?)
}

fn install_crypto() {
    // This fails only if a provider is already installed, which serves as well.
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but the alternative is a large C build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// As in Go, `HTTP_PROXY` does not apply to this machine itself.
pub(crate) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// Makes an error of any status but 2xx. `doing` begins its message.
pub(crate) fn accept(response: Response, doing: &'static str) -> Result<Response, HttpError> {
    match response.status() {
        status if status.is_success() => Ok(response),
        status => Err(HttpError::Status { doing, url: error::without_secrets(response.url()), status }),
    }
}

pub(crate) async fn within<T>(limit: Duration, work: impl Future<Output = T>) -> Result<T, HttpError> {
    tokio::time::timeout(limit, work).await.map_err(|_| HttpError::TimedOut(limit))
}

pub(crate) async fn with_retries<T, E, F>(is_transient: fn(&E) -> bool, attempt: impl Fn() -> F) -> Result<T, E>
where
    F: Future<Output = Result<T, E>>,
{
    for pause in RETRY_PAUSES {
        match attempt().await {
            Err(error) if is_transient(&error) => {}
            outcome => return outcome,
        }
        tokio::time::sleep(pause).await;
    }
    attempt().await
}

pub(crate) async fn read_body(mut response: Response) -> Result<Vec<u8>, HttpError> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > MAX_BODY_BYTES {
            return Err(HttpError::BodyTooLarge);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}
