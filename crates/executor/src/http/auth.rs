//! The credentials of an HTTP artifact.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use form_urlencoded::byte_serialize;
use reqwest::header::AUTHORIZATION;
use reqwest::{Identity, Method};
use tiphys_api::k8s::SecretKeySelector;
use tiphys_api::workflow::{HttpAuth, OAuth2Auth};

use super::{Body, Client, HttpError, Request, accept, read_body, within};

const TOKEN_TIMEOUT: Duration = Duration::from_secs(60);

impl Client {
    pub(crate) async fn authenticate(&self, request: &mut Request, auth: &HttpAuth) -> Result<(), HttpError> {
        let HttpAuth { basic_auth: basic, client_cert: cert, oauth2 } = auth;
        if let Some(pem) = self.all_or_none("clientCert", [&cert.client_cert_secret, &cert.client_key_secret])? {
            request.identity = Some(Identity::from_pem(&pem.join(&b'\n')).map_err(|_| HttpError::ClientCertificate)?);
        }
        if let Some(login) = self.all_or_none("basicAuth", [&basic.username_secret, &basic.password_secret])? {
            request.authorize("Basic", &STANDARD.encode(login.join(&b':')))?;
        }
        let selectors = [&oauth2.token_url_secret, &oauth2.client_id_secret, &oauth2.client_secret_secret];
        if let Some([url, id, secret]) = self.all_or_none("oauth2", selectors)? {
            let url = String::from_utf8_lossy(&url);
            let token = within(TOKEN_TIMEOUT, self.token(&url, [&id, &secret], oauth2)).await.flatten();
            request.authorize("Bearer", &token.map_err(|cause| HttpError::Token(Box::new(cause)))?)?;
        }
        Ok(())
    }

    /// The secrets of one method. Half of them is an error: the request would go out anonymously.
    fn all_or_none<const N: usize>(
        &self,
        method: &'static str,
        selectors: [&Option<SecretKeySelector>; N],
    ) -> Result<Option<[Vec<u8>; N]>, HttpError> {
        let values = selectors.into_iter().flatten().map(|selector| self.secret(selector));
        match values.collect::<Result<Vec<_>, _>>()? {
            values if values.is_empty() => Ok(None),
            values => values.try_into().map(Some).map_err(|_| HttpError::IncompleteAuth(method)),
        }
    }

    /// The client credentials grant. Servers take the credentials in the header or in the form, and do not say which.
    async fn token(&self, url: &str, credentials: [&[u8]; 2], oauth2: &OAuth2Auth) -> Result<String, HttpError> {
        let [id, secret] = credentials.map(|credential| byte_serialize(credential).collect::<String>());
        let form = grant_form(oauth2);
        let mut in_form = Request::new(Method::POST, url)?;
        in_form.add_header("Content-Type", b"application/x-www-form-urlencoded")?;
        let mut in_header = Request { body: Body::Bytes(form.clone().into()), ..in_form.clone() };
        in_header.authorize("Basic", &STANDARD.encode(format!("{id}:{secret}")))?;
        in_form.body = Body::Bytes(format!("{form}&client_id={id}&client_secret={secret}").into());

        let mut response = self.send(in_header).await?;
        if response.status().is_client_error() {
            response = self.send(in_form).await?;
        }
        access_token(&read_body(accept(response, "fetching a token from")?).await?).ok_or(HttpError::NoToken)
    }
}

impl Request {
    fn authorize(&mut self, scheme: &str, credentials: &str) -> Result<(), HttpError> {
        self.headers.remove(AUTHORIZATION);
        self.add_header("Authorization", format!("{scheme} {credentials}").as_bytes())
    }
}

fn grant_form(oauth2: &OAuth2Auth) -> String {
    let mut form = form_urlencoded::Serializer::new(String::new());
    if !oauth2.endpoint_params.iter().any(|param| param.key == "grant_type") {
        form.append_pair("grant_type", "client_credentials");
    }
    if !oauth2.scopes.is_empty() {
        form.append_pair("scope", &oauth2.scopes.join(" "));
    }
    form.extend_pairs(oauth2.endpoint_params.iter().map(|param| (&param.key, &param.value))).finish()
}

/// The answer is JSON by the standard, and a form from some older servers.
fn access_token(body: &[u8]) -> Option<String> {
    match serde_json::from_slice::<serde_json::Value>(body) {
        Ok(json) => json.get("access_token")?.as_str().map(str::to_owned),
        Err(_) => form_urlencoded::parse(body).find(|(key, _)| key == "access_token").map(|(_, token)| token.into()),
    }
}
