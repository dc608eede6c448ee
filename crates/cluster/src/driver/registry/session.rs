//! One visit to a registry: from a name to the image's config.

use reqwest::header::{ACCEPT, WWW_AUTHENTICATE};
use reqwest::{Client, RequestBuilder, Response, StatusCode, Url};
use serde_json::Value;

use super::credentials::Login;
use super::reference::{self, Reference};
use crate::seam::{ApiError, Failure};

const MAX_DOCUMENT_BYTES: usize = 8 << 20;
const MAX_INDEX_DEPTH: usize = 4;
const MANIFEST_TYPES: &str = "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, \
                              application/vnd.docker.distribution.manifest.list.v2+json, \
                              application/vnd.docker.distribution.manifest.v2+json";

enum Proof {
    Nothing,
    Password,
    Token(String),
}

pub(super) struct Session<'a> {
    client: &'a Client,
    image: &'a Reference,
    login: Option<&'a Login>,
    scheme: &'static str,
    proof: Proof,
}

impl<'a> Session<'a> {
    pub(super) fn new(client: &'a Client, image: &'a Reference, login: Option<&'a Login>) -> Self {
        Self { client, image, login, scheme: "https", proof: Proof::Nothing }
    }

    pub(super) async fn image_config(mut self) -> Result<Value, ApiError> {
        let mut version = self.image.version.clone();
        for _ in 0..MAX_INDEX_DEPTH {
            let manifest = self.fetch("manifests", &version).await?;
            match manifest["manifests"].as_array() {
                Some(choices) => {
                    version = digest(choose_platform(choices).ok_or_else(|| invalid("it is not for Linux"))?)?
                }
                None => return self.fetch("blobs", &digest(&manifest["config"])?).await,
            }
        }
        Err(invalid(format!("its manifest lists are nested past the limit of {MAX_INDEX_DEPTH}")))
    }

    async fn fetch(&mut self, collection: &str, name: &str) -> Result<Value, ApiError> {
        let mut sent = self.request(collection, name).send().await;
        if sent.as_ref().is_err_and(reqwest::Error::is_connect) && self.image.is_on_private_network() {
            self.scheme = "http";
            sent = self.request(collection, name).send().await;
        }
        let mut response = sent.map_err(unreachable)?;
        if response.status() == StatusCode::UNAUTHORIZED {
            let challenge = response.headers().get(WWW_AUTHENTICATE).and_then(|value| value.to_str().ok());
            self.proof = self.meet(challenge.unwrap_or_default()).await?;
            response = self.request(collection, name).send().await.map_err(unreachable)?;
        }
        read(response).await
    }

    fn request(&self, collection: &str, name: &str) -> RequestBuilder {
        let Reference { host, repository, .. } = self.image;
        let request = self.client.get(format!("{}://{host}/v2/{repository}/{collection}/{name}", self.scheme));
        let request = request.header(ACCEPT, MANIFEST_TYPES);
        match &self.proof {
            Proof::Nothing => request,
            Proof::Password => self.logged_in(request),
            Proof::Token(token) => request.bearer_auth(token),
        }
    }

    fn logged_in(&self, request: RequestBuilder) -> RequestBuilder {
        match self.login {
            Some(login) => request.basic_auth(&login.user, Some(&login.password)),
            None => request,
        }
    }

    async fn meet(&self, challenge: &str) -> Result<Proof, ApiError> {
        let Some((_, parameters)) =
            challenge.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        else {
            return Ok(Proof::Password);
        };
        let realm = parameter(parameters, "realm").and_then(|realm| Url::parse(realm).ok());
        let mut realm = realm
            .filter(|realm| realm.scheme() == "https" || realm.scheme() == self.scheme)
            .ok_or_else(|| invalid("the registry names no token service that is safe to use"))?;
        realm
            .query_pairs_mut()
            .extend_pairs(parameter(parameters, "service").map(|service| ("service", service)))
            .append_pair("scope", &format!("repository:{}:pull", self.image.repository));
        let grant = read(self.logged_in(self.client.get(realm)).send().await.map_err(unreachable)?).await?;
        let token = grant["token"].as_str().or(grant["access_token"].as_str());
        Ok(Proof::Token(token.ok_or_else(|| invalid("the registry's token service gave no token"))?.to_owned()))
    }
}

fn parameter<'c>(challenge: &'c str, name: &str) -> Option<&'c str> {
    let value = challenge.split(',').find_map(|pair| pair.trim().strip_prefix(name)?.strip_prefix('='))?;
    Some(value.trim_matches('"'))
}

/// The pod's node is not known yet. Our own architecture is the best guess, and commands seldom differ between them.
fn choose_platform(choices: &[Value]) -> Option<&Value> {
    let ours = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    };
    let mut linux = choices.iter().filter(|it| it["platform"]["os"] == "linux" || it["platform"].is_null());
    linux.clone().find(|it| it["platform"]["architecture"] == ours).or_else(|| linux.next())
}

fn digest(descriptor: &Value) -> Result<String, ApiError> {
    let digest = descriptor["digest"].as_str().filter(|digest| reference::is_version(digest));
    Ok(digest.ok_or_else(|| invalid("the registry's manifest has no digest"))?.to_owned())
}

/// No body goes into an error: whoever names the image chooses the host, and reads the message.
async fn read(mut response: Response) -> Result<Value, ApiError> {
    let failure = match response.status().as_u16() {
        200..300 => None,
        401 | 403 => Some(Failure::Forbidden),
        408 | 429 | 500.. => Some(Failure::Unavailable),
        _ => Some(Failure::Invalid),
    };
    if let Some(failure) = failure {
        return Err(ApiError::new(failure, format!("the registry answered {}", response.status())));
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
        if body.len() + chunk.len() > MAX_DOCUMENT_BYTES {
            return Err(invalid(format!(
                "the registry's answer is over the limit of {} MiB",
                MAX_DOCUMENT_BYTES >> 20
            )));
        }
        body.extend_from_slice(&chunk);
    }
    serde_json::from_slice(&body).map_err(|_| invalid("the registry's answer is not JSON"))
}

pub(super) fn invalid(message: impl Into<String>) -> ApiError {
    ApiError::new(Failure::Invalid, message)
}

fn unreachable(error: reqwest::Error) -> ApiError {
    let error = error.without_url();
    let cause = std::iter::successors(Some(&error as &dyn std::error::Error), |&inner| inner.source()).last();
    ApiError::new(Failure::Unavailable, format!("cannot reach the registry: {}", cause.unwrap_or(&error)))
}
