//! Requests over HTTP: to chart repositories, OCI registries and GitHub.

mod tls;

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, HeaderName, HeaderValue, LOCATION};
use reqwest::{Client, Method, NoProxy, Proxy, Response, StatusCode, Url};
use serde_json::Value;
use tiphys_gitops::render::Digest;
use tiphys_gitops::repository::{Credentials, Repositories, Repository, Sensitive, without_password};

use self::tls::Trust;
pub use self::tls::web_client;
use crate::Options;
use crate::cache::Cache;
use crate::error::{Result, SourceError, fault, too_large};
use crate::machine::blocking;

const MAX_REDIRECTS: usize = 10;
const MAX_JSON_BYTES: u64 = 16 << 20;

/// A repository, with what it takes to trust its server.
#[derive(Clone, Copy)]
pub(crate) struct Access<'a> {
    pub repository: &'a Repository,
    pub repositories: &'a Repositories,
}

impl<'a> Access<'a> {
    /// Two with the same identity may see the same, so caches are keyed by it.
    pub(crate) fn identity(self) -> Digest {
        Digest::of(&(&self.repository.url, &self.repository.credentials, self.repository.insecure))
    }

    pub(crate) fn credentials(self) -> Result<&'a Credentials> {
        match self.repository.credentials.unsupported {
            Some(key) => Err(fault!(Unsupported, "logging in by {key} is not supported")),
            None => Ok(&self.repository.credentials),
        }
    }

    /// The value of an `Authorization` header, if there is a password or a token.
    pub(crate) fn authorization(self) -> Result<Option<Sensitive>> {
        let Credentials { username, password, bearer_token, .. } = self.credentials()?;
        Ok(match (password.is_empty() && username.is_empty(), bearer_token.is_empty()) {
            (false, _) => Some(basic(username, password)),
            (true, false) => Some(bearer(bearer_token)),
            (true, true) => None,
        })
    }
}

pub(crate) fn basic(username: &Sensitive, password: &Sensitive) -> Sensitive {
    format!("Basic {}", BASE64_STANDARD.encode(format!("{}:{}", username.expose(), password.expose()))).into()
}

pub(crate) fn bearer(token: &Sensitive) -> Sensitive {
    format!("Bearer {}", token.expose()).into()
}

#[derive(Clone)]
pub(crate) struct Request {
    pub method: Method,
    pub url: Url,
    pub accept: &'static str,
    /// It does not follow a redirect to another server.
    pub authorization: Option<Sensitive>,
    pub authorization_header: HeaderName,
    pub json: Option<String>,
}

impl Request {
    pub(crate) fn get(url: Url) -> Self {
        Self {
            method: Method::GET,
            url,
            accept: "*/*",
            authorization: None,
            authorization_header: AUTHORIZATION,
            json: None,
        }
    }
}

pub(crate) struct Web {
    clients: Cache<Digest, Client>,
    max_silence: Duration,
    max_duration: Duration,
}

/// All that sets one pool of connections apart from another.
#[derive(Hash)]
struct Route {
    trust: Trust,
    proxy: Sensitive,
    no_proxy: String,
    is_loopback: bool,
}

impl Web {
    pub(crate) fn new(options: &Options) -> Self {
        Self { clients: Cache::new(64 << 10), max_silence: options.timeout, max_duration: options.download_timeout() }
    }

    /// Redirects are followed here, since each host may have certificates of its own.
    pub(crate) async fn send(&self, mut request: Request, access: Access<'_>) -> Result<Response> {
        for _ in 0..=MAX_REDIRECTS {
            let client = self.client(&request.url, access).await?;
            let mut builder =
                client.request(request.method.clone(), request.url.clone()).header(ACCEPT, request.accept);
            if let Some(json) = &request.json {
                builder = builder.header(CONTENT_TYPE, "application/json").body(json.clone());
            } else if request.method == Method::POST {
                builder = builder.header(CONTENT_LENGTH, 0);
            }
            if let Some(authorization) = &request.authorization {
                let mut value = HeaderValue::from_str(authorization.expose())
                    .map_err(|_| fault!(Invalid, "the repository's credentials contain a control character"))?;
                value.set_sensitive(true);
                builder = builder.header(&request.authorization_header, value);
            }
            let response = builder.send().await.map_err(|error| unreachable(&request.url, &error))?;
            let location = response.headers().get(LOCATION).filter(|_| response.status().is_redirection());
            let Some(next) = location.and_then(|location| request.url.join(location.to_str().ok()?).ok()) else {
                return Ok(response);
            };
            request.authorization.take_if(|_| next.origin() != request.url.origin());
            request.url = next;
        }
        Err(fault!(Unreachable, "{} redirects more than {MAX_REDIRECTS} times", shown(&request.url)))
    }

    async fn client(&self, url: &Url, access: Access<'_>) -> Result<Arc<Client>> {
        let host = url.host_str().unwrap_or_default();
        let route = Route {
            trust: Trust::new(host, access),
            proxy: access.repository.proxy.clone(),
            no_proxy: access.repository.no_proxy.clone(),
            is_loopback: host == "localhost"
                || host.trim_matches(['[', ']']).parse().is_ok_and(|it: IpAddr| it.is_loopback()),
        };
        let key = Digest::of(&route);
        if let Some(client) = self.clients.get(&key) {
            return Ok(client);
        }
        let (max_silence, max_duration) = (self.max_silence, self.max_duration);
        // Building reads the system's root certificates.
        let client = Arc::new(blocking(move || route.client(max_silence, max_duration)).await?);
        self.clients.insert(key, Arc::clone(&client), 1 << 10);
        Ok(client)
    }
}

impl Route {
    fn client(&self, max_silence: Duration, max_duration: Duration) -> Result<Client> {
        let mut builder = self.trust.client()?.user_agent(concat!("tiphys/", env!("CARGO_PKG_VERSION")));
        builder = builder.redirect(reqwest::redirect::Policy::none()).http1_only();
        builder = builder.connect_timeout(max_silence.min(Duration::from_secs(30))).read_timeout(max_silence);
        if !self.proxy.is_empty() {
            let proxy = Proxy::all(self.proxy.expose()).map_err(|_| fault!(Invalid, "the proxy's URL is not valid"))?;
            builder = builder.proxy(proxy.no_proxy(NoProxy::from_string(&self.no_proxy)));
        } else if self.is_loopback {
            builder = builder.no_proxy();
        }
        builder.timeout(max_duration).build().map_err(|error| fault!(Internal, "cannot set up HTTP: {}", cause(&error)))
    }
}

pub(crate) fn parse_url(text: &str) -> Result<Url> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| fault!(Invalid, "{:?} is not a valid http or https URL", without_password(text)))
}

/// Projects and credentials go by the start of a URL, which `..` would undo.
pub(crate) fn refuse_dot_segments(url: &str) -> Result<()> {
    let decoded = percent_encoding::percent_decode_str(url).decode_utf8_lossy().replace(['\t', '\r', '\n'], "");
    if decoded.split(['/', '\\', ':', '?', '#']).any(|segment| segment == "..") {
        return Err(fault!(Invalid, "the URL {:?} may not contain \"..\"", without_password(url)));
    }
    Ok(())
}

/// No body goes into an error: whoever writes an app chooses the server, and reads the message.
pub(crate) fn accept(response: Response) -> Result<Response> {
    let (status, url) = (response.status(), shown(response.url()));
    match status {
        _ if status.is_success() => Ok(response),
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Err(fault!(Denied, "{url} answered {status}")),
        StatusCode::NOT_FOUND => Err(fault!(UnknownRevision, "{url} answered {status}")),
        _ => Err(fault!(Unreachable, "{url} answered {status}")),
    }
}

pub(crate) async fn read(response: Response, limit: u64) -> Result<Vec<u8>> {
    let (url, mut response, mut body) = (response.url().clone(), accept(response)?, Vec::new());
    while let Some(chunk) = response.chunk().await.map_err(|error| unreachable(&url, &error))? {
        if (body.len() + chunk.len()) as u64 > limit {
            return Err(too_large(shown(&url), limit));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

pub(crate) async fn read_json(response: Response) -> Result<Value> {
    let url = shown(response.url());
    let body = read(response, MAX_JSON_BYTES).await?;
    serde_json::from_slice(&body).map_err(|_| fault!(Invalid, "the answer of {url} is not JSON"))
}

/// Without a password, and without a query, which may hold a signature.
pub(crate) fn shown(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

fn unreachable(url: &Url, error: &reqwest::Error) -> SourceError {
    match cause(error) {
        cause if cause.contains("certificate") => fault!(Denied, "cannot trust {}: {cause}", shown(url)),
        cause => fault!(Unreachable, "cannot reach {}: {cause}", shown(url)),
    }
}

/// The innermost error says what happened, and holds no URL.
fn cause(error: &reqwest::Error) -> String {
    let causes = std::iter::successors(std::error::Error::source(error), |inner| inner.source());
    causes.last().map_or_else(|| "the request failed".to_owned(), ToString::to_string)
}
