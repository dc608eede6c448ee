//! A request that can be sent more than once.

use std::path::PathBuf;

use bytes::Bytes;
use reqwest::header::{
    AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, COOKIE, HOST, HeaderMap, HeaderName, HeaderValue, LOCATION,
};
use reqwest::{Identity, Method, Response, StatusCode, Url};

use super::HttpError;

#[derive(Clone)]
pub(crate) struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Body,
    /// A client certificate.
    pub identity: Option<Identity>,
    /// Accept any server certificate.
    pub insecure: bool,
}

#[derive(Clone)]
pub(crate) enum Body {
    Bytes(Bytes),
    File(PathBuf),
}

impl Request {
    pub(crate) fn new(method: Method, url: &str) -> Result<Self, HttpError> {
        let url = web_url(Url::parse(url))?;
        let body = Body::Bytes(Bytes::new());
        Ok(Self { method, url, headers: HeaderMap::new(), body, identity: None, insecure: false })
    }

    /// As in Go, `Content-Length` is always the body's own.
    pub(crate) fn add_header(&mut self, name: &str, value: &[u8]) -> Result<(), HttpError> {
        let invalid = || HttpError::Header(name.to_owned());
        let name = HeaderName::try_from(name).map_err(|_| invalid())?;
        // A Secret made from a file often ends in a newline.
        let value = HeaderValue::from_bytes(value.trim_ascii()).map_err(|_| invalid())?;
        if name != CONTENT_LENGTH {
            self.headers.try_append(name, value).map_err(|_| invalid())?;
        }
        Ok(())
    }

    /// Becomes the request that `response` redirects to, or returns false if it is not a redirect to follow.
    pub(super) fn follow(&mut self, response: &Response) -> Result<bool, HttpError> {
        let Some(location) = response.headers().get(LOCATION) else { return Ok(false) };
        match (response.status(), &self.body) {
            (StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT, _) => {}
            // Not for a file: the GET would succeed with nothing stored.
            (StatusCode::MOVED_PERMANENTLY | StatusCode::FOUND | StatusCode::SEE_OTHER, Body::Bytes(_)) => {
                if self.method != Method::HEAD {
                    self.method = Method::GET;
                }
                self.body = Body::Bytes(Bytes::new());
                self.headers.remove(CONTENT_TYPE);
            }
            _ => return Ok(false),
        }
        let next = web_url(self.url.join(&String::from_utf8_lossy(location.as_bytes())))?;
        if !may_keep_credentials(&self.url, &next) {
            for name in [AUTHORIZATION, COOKIE, HOST] {
                self.headers.remove(name);
            }
        }
        self.url = next;
        Ok(true)
    }
}

fn web_url(parsed: Result<Url, impl ToString>) -> Result<Url, HttpError> {
    let url = parsed.map_err(|error| HttpError::Url(error.to_string()))?;
    match url.scheme() {
        "http" | "https" => Ok(url),
        scheme => Err(HttpError::Url(format!("unsupported protocol scheme {scheme:?}"))),
    }
}

/// Go's rule, the same host or a subdomain on any port, except that they never go from HTTPS to HTTP.
fn may_keep_credentials(from: &Url, to: &Url) -> bool {
    let is_subdomain = to.domain().zip(from.domain()).is_some_and(|(to, from)| to.ends_with(&format!(".{from}")));
    (to.host() == from.host() || is_subdomain) && (from.scheme(), to.scheme()) != ("https", "http")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_follow_a_redirect_only_within_the_host_and_never_to_plain_http() {
        let keeps = |to| may_keep_credentials(&Url::parse("https://files.test/a").unwrap(), &Url::parse(to).unwrap());
        assert!(keeps("https://files.test:8443/b") && keeps("https://eu.files.test/b"));
        assert!(!keeps("https://otherfiles.test/b") && !keeps("http://files.test/b"));
    }
}
