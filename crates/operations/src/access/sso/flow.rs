//! A login in a browser: the authorization code flow, with state, nonce and PKCE.
//!
//! What the second step must know of the first travels in a signed cookie, so any replica can take it.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Url;
use serde_json::{Value, json};

use super::directory::{Discovered, ask};
use super::provider::Setting;
use super::{Person, Product, Provider, PublicProvider};
use crate::access::jwt::{self, Jwt, seconds, text, texts};
use crate::access::{Authority, Caller, Login, now, random_token};
use crate::{Code, Error};

const ATTEMPT_ISSUER: &str = "tiphys-login";

/// A login that has begun.
pub struct Attempt {
    /// The provider's page.
    pub location: String,
    pub state: String,
    /// For the browser to keep and bring back.
    pub ticket: String,
}

impl Attempt {
    pub const SECONDS: u64 = 600;
}

pub struct SignedIn {
    pub token: String,
    pub return_to: String,
}

impl Authority {
    /// The provider of `oidc.config`.
    pub fn public_provider(&self) -> Option<PublicProvider> {
        self.snapshot().apps_provider.as_ref().map(|provider| provider.public.clone())
    }

    /// What to call the provider that a login goes to, if there is one.
    pub fn provider_name(&self) -> Option<String> {
        let snapshot = self.snapshot();
        let provider = snapshot.apps_provider.as_ref().or(snapshot.workflows_provider.as_ref())?;
        Some(
            Some(provider.public.name.clone())
                .filter(|name| !name.is_empty())
                .unwrap_or_else(|| "single sign-on".to_owned()),
        )
    }

    /// With the provider of `preferred`, or else the other. `base` is the URL by which the browser has reached us.
    pub async fn begin_sign_on(&self, preferred: Product, base: &str, return_to: &str) -> Result<Attempt, Error> {
        let snapshot = self.snapshot();
        let provider =
            [preferred, Product::Apps, Product::Workflows].into_iter().find_map(|one| one.provider(&snapshot));
        let provider = provider.ok_or_else(not_configured)?;
        let discovered = self.0.directory.discover(provider).await?;
        let (callback, client_id) = (callback(provider, base), self.setting(&provider.client_id).await?);
        let [state, nonce, verifier] = [(); 3].map(|()| random_token());
        let location = Url::parse(text(&discovered.document, "authorization_endpoint"));
        let mut location =
            location.map_err(|_| Code::Unavailable.error("the provider names no authorization_endpoint"))?;
        let claims = &provider.public.id_token_claims;
        let claims = if claims.is_null() { String::new() } else { json!({"id_token": claims}).to_string() };
        let parameters = [
            ("response_type", "code"),
            ("client_id", &client_id),
            ("redirect_uri", &callback),
            ("scope", &provider.scopes()),
            ("state", &state),
            ("nonce", &nonce),
            ("code_challenge", &jwt::digest(&verifier)),
            ("code_challenge_method", "S256"),
            ("claims", &claims),
            ("domain_hint", &provider.domain_hint),
        ];
        location.query_pairs_mut().extend_pairs(parameters.into_iter().filter(|(_, value)| !value.is_empty()));
        let ticket = json!({
            "iss": ATTEMPT_ISSUER, "exp": now().saturating_add_unsigned(Attempt::SECONDS), "product": provider.product,
            "state": state, "nonce": nonce, "verifier": verifier, "callback": callback, "return": return_to,
        });
        Ok(Attempt { location: location.into(), state, ticket: jwt::sign(&ticket, &self.signing_key()?) })
    }

    pub async fn finish_sign_on(&self, ticket: Option<&str>, state: &str, code: &str) -> Result<SignedIn, Error> {
        let snapshot = self.snapshot();
        let is_ours = |ticket: &Jwt<'_>| {
            ticket.is_signed_with(&snapshot.signing_key)
                && ticket.claims["iss"] == ATTEMPT_ISSUER
                && ticket.claims["state"] == state
                && jwt::check_times(&ticket.claims, now()).is_ok()
        };
        let stale =
            || Code::InvalidArgument.error("this login did not begin in this browser, or has lapsed: log in again");
        let ticket = ticket.and_then(Jwt::parse).filter(is_ours).ok_or_else(stale)?.claims;
        let product: Product = serde_json::from_value(ticket["product"].clone()).unwrap_or_default();
        let provider = product.provider(&snapshot).ok_or_else(not_configured)?;
        let discovered = self.0.directory.discover(provider).await?;
        let client = (self.setting(&provider.client_id).await?, self.setting(&provider.client_secret).await?);
        let answer = redeem(&discovered, &client, &ticket, code).await.map_err(failed)?;
        let id_token = Jwt::parse(text(&answer, "id_token")).ok_or_else(|| failed("the provider gave no ID token"))?;
        self.0.directory.verify(provider, &id_token).await?;
        let mut claims = id_token.claims;
        if !texts(&claims["aud"]).contains(&client.0) || claims["nonce"] != ticket["nonce"] {
            return Err(failed("the ID token is for another client or another login"));
        }
        let mut groups = claims[provider.groups_claim.as_deref().unwrap_or("groups")].clone();
        if let Some(url) = &provider.user_info_url {
            let mut info =
                ask(discovered.client.get(url).bearer_auth(text(&answer, "access_token"))).await.map_err(failed)?;
            if !info["sub"].is_null() && info["sub"] != claims["sub"] {
                return Err(failed("the user info is another user's"));
            }
            groups = info["groups"].take();
        }
        claims["groups"] = provider.groups(&groups).into();
        let expires = provider.session_seconds.map(|length| now().saturating_add(length)).or(seconds(&claims, "exp"));
        let token = Person { product, claims }.session(&snapshot, expires.unwrap_or_default());
        Ok(SignedIn { token, return_to: text(&ticket, "return").to_owned() })
    }

    /// The provider's page that ends the user's session there too, and then leads to `back`.
    pub fn logout_url(&self, caller: &Caller, back: &str) -> Option<String> {
        let provider = self.snapshot().apps_provider.clone().filter(|_| caller.identity().login == Login::Sso)?;
        let url = provider.logout_url.replace("{{logoutRedirectURL}}", &encoded(back)).replace("{{token}}", "");
        Some(url).filter(|url| !url.is_empty())
    }

    async fn setting(&self, setting: &Setting) -> Result<String, Error> {
        let (name, key) = match setting {
            Setting::Text(text) => return Ok(text.clone()),
            Setting::InSecret { name, key } => (name, key),
        };
        let secret = self.0.site.of_workflows().ok_or_else(not_configured)?.secret_data(name).await?;
        let missing =
            || Code::FailedPrecondition.error(format!("sso refers to {key} in the Secret {name}, which is not there"));
        secret.text(key).map(str::to_owned).ok_or_else(missing)
    }
}

fn callback(provider: &Provider, base: &str) -> String {
    let path = if provider.product == Product::Apps { "auth/callback" } else { "oauth2/callback" };
    let host = |url: &str| url.split('/').nth(2).map(str::to_owned);
    let listed = provider.callbacks.iter().find(|listed| host(listed) == host(base)).or(provider.callbacks.first());
    listed.cloned().unwrap_or_else(|| format!("{base}/{path}"))
}

/// Providers differ in where they take the client's secret, and a client's registration does not show.
async fn redeem(
    provider: &Discovered,
    (id, secret): &(String, String),
    ticket: &Value,
    code: &str,
) -> Result<Value, String> {
    let post = |more: &[(&str, &str)]| {
        let own = [("redirect_uri", "callback"), ("code_verifier", "verifier")]
            .map(|(name, claim)| (name, text(ticket, claim)));
        let fields =
            [("grant_type", "authorization_code"), ("code", code)].into_iter().chain(own).chain(more.iter().copied());
        let form: Vec<_> = fields.map(|(name, value)| format!("{name}={}", encoded(value))).collect();
        let request = provider.client.post(text(&provider.document, "token_endpoint"));
        request.header("content-type", "application/x-www-form-urlencoded").body(form.join("&"))
    };
    if secret.is_empty() {
        return ask(post(&[("client_id", id)])).await;
    }
    match ask(post(&[]).basic_auth(encoded(id), Some(encoded(secret)))).await {
        Err(first) => ask(post(&[("client_id", id), ("client_secret", secret)])).await.map_err(|_| first),
        answer => answer,
    }
}

fn encoded(text: &str) -> String {
    const RESERVED: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}

fn not_configured() -> Error {
    Code::FailedPrecondition.error("single sign-on is not configured")
}

fn failed(cause: impl std::fmt::Display) -> Error {
    Code::Unauthenticated.error(format!("the login has failed: {cause}"))
}
