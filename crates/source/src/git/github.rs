//! Access tokens for the installations of a GitHub App.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use reqwest::{Method, Url};
use ring::rand::SystemRandom;
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};
use tiphys_gitops::render::Digest;
use tiphys_gitops::repository::{GitHubApp, Sensitive};

use crate::cache::Cache;
use crate::error::{Result, fault};
use crate::polled::Polled;
use crate::web::{self, Access, Request, Web};

/// GitHub's tokens last an hour. The rest of it is for a fetch that has just begun.
const TOKEN_USE: Duration = Duration::from_secs(40 * 60);

pub(crate) struct GitHub {
    web: Arc<Web>,
    tokens: Cache<Digest, Polled<Sensitive>>,
}

impl GitHub {
    pub(crate) fn new(web: Arc<Web>) -> Self {
        Self { web, tokens: Cache::new(1 << 20) }
    }

    /// The path of `repository` may also be an organisation's.
    pub(crate) async fn token(&self, app: &GitHubApp, repository: &Url, access: Access<'_>) -> Result<Sensitive> {
        let name = repository.path().trim_matches('/').trim_end_matches(".git");
        // An installation belongs to one account, so it serves all of that account's repositories.
        let owner = name.split('/').next().filter(|_| app.installation_id.is_none());
        let token = self.tokens.get_or_default(Digest::of(&(app, owner)), 0);
        let token = token.get(TOKEN_USE, self.issue(app, name, access)).await;
        Ok(Sensitive::clone(&*token.map_err(|error| error.within(format_args!("GitHub App {}", app.id)))?))
    }

    async fn issue(&self, app: &GitHubApp, repository: &str, access: Access<'_>) -> Result<Sensitive> {
        let api = if app.enterprise_url.is_empty() { "https://api.github.com" } else { &app.enterprise_url };
        let proof = web::bearer(&signed_claim(app)?);
        let ask = async |method, path: String| -> Result<Value> {
            let url = web::parse_url(&format!("{}/{path}", api.trim_end_matches('/')))?;
            let accept = "application/vnd.github+json";
            let request = Request { method, accept, authorization: Some(proof.clone()), ..Request::get(url) };
            web::read_json(self.web.send(request, access).await?).await
        };
        let scope = if repository.contains('/') { "repos" } else { "orgs" };
        let installation = match app.installation_id {
            Some(id) => Some(id),
            None => ask(Method::GET, format!("{scope}/{repository}/installation")).await?["id"].as_u64(),
        };
        let installation = installation.ok_or_else(|| fault!(Denied, "it is not installed for {repository}"))?;
        let grant = ask(Method::POST, format!("app/installations/{installation}/access_tokens")).await?;
        grant["token"].as_str().map(Sensitive::from).ok_or_else(|| fault!(Denied, "GitHub's answer has no token"))
    }
}

/// A JSON Web Token. GitHub takes none that lasts over ten minutes, or that its own clock puts in the future.
fn signed_claim(app: &GitHubApp) -> Result<Sensitive> {
    let key = match PrivateKeyDer::from_pem_slice(app.private_key.expose().as_bytes()) {
        Ok(PrivateKeyDer::Pkcs1(key)) => RsaKeyPair::from_der(key.secret_pkcs1_der()).ok(),
        Ok(PrivateKeyDer::Pkcs8(key)) => RsaKeyPair::from_pkcs8(key.secret_pkcs8_der()).ok(),
        _ => None,
    };
    let unusable = || fault!(Invalid, "githubAppPrivateKey is not an RSA key of 2048 bits or more, in PEM");
    let key = key.ok_or_else(unusable)?;
    let now = jiff::Timestamp::now().as_second();
    let parts =
        [json!({"alg": "RS256", "typ": "JWT"}), json!({"iss": app.id.to_string(), "iat": now - 60, "exp": now + 300})];
    let claim = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let mut signature = vec![0; key.public().modulus_len()];
    key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), claim.as_bytes(), &mut signature).map_err(|_| unusable())?;
    Ok(format!("{claim}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)).into())
}
