//! Requests to a provider, and the checks of its tokens.

use std::sync::Arc;
use std::time::Duration;

use reqwest::{Client, RequestBuilder};
use serde_json::Value;

use super::provider::{Endpoint, Product};
use super::{Person, Provider};
use crate::access::credential::Credential;
use crate::access::jwt::{self, Jwt, text, texts};
use crate::access::memo::Memo;
use crate::access::snapshot::Snapshot;
use crate::access::{now, unauthenticated};
use crate::cluster::root_cause;
use crate::{Code, Error};

const PATIENCE: Duration = Duration::from_secs(15);
const MAX_ANSWER_BYTES: usize = 1 << 20;
/// A key that the provider has withdrawn works for at most this long.
const LIFETIME: Duration = Duration::from_secs(300);
/// However many tokens name a key that we do not know, the provider is asked at most this often.
const MIN_INTERVAL: Duration = Duration::from_secs(2);

pub(in crate::access) struct Directory {
    known: Memo<Endpoint, Arc<Discovered>>,
    /// With its failures.
    latest: Memo<Endpoint, Result<Arc<Discovered>, String>>,
}

pub(super) struct Discovered {
    pub(super) client: Client,
    pub(super) document: Value,
    keys: Vec<Value>,
}

impl Directory {
    pub(in crate::access) fn new() -> Self {
        Self { known: Memo::new(LIFETIME), latest: Memo::new(MIN_INTERVAL) }
    }

    /// `None` unless it is an ID token for Argo CD's clients: the cluster may trust the same issuer, with another audience.
    pub(in crate::access) async fn holder_of(
        &self,
        jwt: Jwt<'_>,
        snapshot: &Snapshot,
    ) -> Result<Option<Credential>, Error> {
        let audiences = texts(&jwt.claims["aud"]);
        let is_for_us = |provider: &&Arc<Provider>| {
            let is_named = audiences.iter().any(|audience| provider.audiences.contains(audience));
            jwt.claims["iss"] == provider.public.issuer
                && (is_named || audiences.is_empty() && provider.takes_tokens_for_nobody)
        };
        let Some(provider) = snapshot.apps_provider.as_ref().filter(is_for_us) else { return Ok(None) };
        self.verify(provider, &jwt).await?;
        let (id, person) = (jwt.fingerprint(), Person { product: Product::Apps, claims: jwt.claims.clone() });
        Ok(Some(Credential::of_person(person, jwt.claims, id)))
    }

    /// All but the audience and the nonce.
    pub(super) async fn verify(&self, provider: &Provider, jwt: &Jwt<'_>) -> Result<(), Error> {
        if jwt.claims["iss"] != provider.public.issuer
            || jwt.claims["exp"].is_null()
            || text(&jwt.claims, "sub").is_empty()
        {
            return Err(unauthenticated("the ID token is from another issuer, or has no expiry or no subject"));
        }
        jwt::check_times(&jwt.claims, now()).map_err(unauthenticated)?;
        let is_signed = jwt.is_signed_by_one_of(&self.discover(provider).await?.keys)
            || jwt.is_signed_by_one_of(&self.latest(provider).await?.keys);
        is_signed.then_some(()).ok_or_else(|| unauthenticated("no key of the provider has signed the ID token"))
    }

    pub(super) async fn discover(&self, provider: &Provider) -> Result<Arc<Discovered>, Error> {
        self.known.get(provider.endpoint.clone(), self.latest(provider)).await
    }

    async fn latest(&self, provider: &Provider) -> Result<Arc<Discovered>, Error> {
        let fetch = async { Ok::<_, Error>(Discovered::fetch(provider).await.map(Arc::new)) };
        self.latest.get(provider.endpoint.clone(), fetch).await?.map_err(|cause| {
            Code::Unavailable.error(format!("cannot use the provider at {}: {cause}", provider.endpoint.url))
        })
    }
}

impl Discovered {
    async fn fetch(provider: &Provider) -> Result<Self, String> {
        let Endpoint { url, root_ca, trusts_anyone } = &provider.endpoint;
        let builder = tiphys_source::web_client(Some(root_ca.as_str()).filter(|pem| !pem.is_empty()), *trusts_anyone);
        let builder = builder.map_err(|_| "rootCA holds no usable certificate")?;
        let client = builder.timeout(PATIENCE).build().map_err(|error| root_cause(&error))?;
        let document =
            ask(client.get(format!("{}/.well-known/openid-configuration", url.trim_end_matches('/')))).await?;
        if document["issuer"] != provider.public.issuer {
            return Err(format!("it calls itself {}, and not {:?}", document["issuer"], provider.public.issuer));
        }
        let keys = ask(client.get(text(&document, "jwks_uri"))).await?["keys"].as_array().cloned().unwrap_or_default();
        Ok(Self { client, document, keys })
    }
}

/// The answer, if it is a success and a JSON object.
pub(super) async fn ask(request: RequestBuilder) -> Result<Value, String> {
    let mut response = request.header("accept", "application/json").send().await.map_err(|error| root_cause(&error))?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| root_cause(&error))? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_ANSWER_BYTES {
            return Err(format!("its answer is over the limit of {MAX_ANSWER_BYTES} bytes"));
        }
    }
    let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
    if response.status().is_success() && answer.is_object() {
        return Ok(answer);
    }
    let words = [text(&answer, "error"), text(&answer, "error_description")].join(" ");
    Err(format!("{} answers {} {}", response.url().path(), response.status(), words.trim()).trim().to_owned())
}
