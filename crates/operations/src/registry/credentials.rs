//! Credentials, and the entries that give them to every repository whose URL has a prefix.

use serde_json::{Value, json};
use tiphys_api::cd::names::secret_type;
use tiphys_api::k8s::Secret;
use tiphys_gitops::repository::{Repository, RepositoryKind, normalize_url, without_password};

use super::secrets::{Draft, flag, fnv1a, has_type, text};
use super::{Error, Existing, Registry, without_empty};

/// Ways to log in that are not built. They are cleared when other credentials take their place.
const UNBUILT_KEYS: [&str; 3] =
    ["azureServicePrincipalClientSecret", "gcpServiceAccountKey", "useAzureWorkloadIdentity"];

pub struct CredentialsEntry {
    pub url: String,
    pub username: String,
    pub has_ssh_key: bool,
    pub has_client_certificate: bool,
}

impl CredentialsEntry {
    /// As Argo CD's API gives it.
    pub fn to_json(&self) -> Value {
        without_empty(json!({"url": self.url, "username": self.username}))
    }
}

impl Registry {
    pub async fn credentials(&self) -> Result<Vec<CredentialsEntry>, crate::Error> {
        let secrets = self.plane.secrets().await?;
        let entries =
            secrets.iter().filter(|secret| has_type(secret, secret_type::REPO_CREDS)).map(|secret| CredentialsEntry {
                url: without_password(text(secret, "url")),
                username: text(secret, "username").to_owned(),
                has_ssh_key: !text(secret, "sshPrivateKey").is_empty(),
                has_client_certificate: !text(secret, "tlsClientCertData").is_empty(),
            });
        Ok(entries.collect())
    }

    /// The template's URL is the prefix.
    pub async fn add_credentials(&self, template: &Repository, existing: Existing) -> Result<(), crate::Error> {
        check(template)?;
        let draft = Draft {
            what: "repository credentials",
            secret_type: secret_type::REPO_CREDS,
            secret_name: format!("creds-{}", fnv1a(&template.url)),
            data: data(template),
            metadata: None,
        };
        let secrets = self.plane.secrets().await?;
        let stored = with_url(&secrets, secret_type::REPO_CREDS, &template.url).next();
        existing.permit(draft.what, stored.map(|stored| draft.differences(stored)).unwrap_or_default())?;
        self.store(&draft, stored).await
    }

    /// Returns the name of the Secret if that was kept.
    pub async fn remove_credentials(&self, url: &str) -> Result<Option<String>, crate::Error> {
        let secrets = self.plane.secrets().await?;
        let missing = || not_found("entry of credentials for", url, &secrets, secret_type::REPO_CREDS);
        self.discard(with_url(&secrets, secret_type::REPO_CREDS, url).next().ok_or_else(missing)?).await
    }
}

pub(super) fn with_url<'a>(secrets: &'a [Secret], type_: &str, url: &str) -> impl Iterator<Item = &'a Secret> {
    let url = normalize_url(url);
    secrets.iter().filter(move |secret| has_type(secret, type_) && normalize_url(text(secret, "url")) == url)
}

pub(super) fn not_found(what: &str, url: &str, secrets: &[Secret], type_: &str) -> crate::Error {
    let known = secrets.iter().filter(|secret| has_type(secret, type_)).map(|secret| text(secret, "url"));
    let suggestion = tiphys_api::suggest(url, known).map(without_password);
    crate::Error::NotFound { what: format!("{what} {}", without_password(url)), suggestion }
}

/// The keys that a repository and a template have in common.
pub(super) fn data(repository: &Repository) -> Vec<(&'static str, String)> {
    let credentials = &repository.credentials;
    let app = credentials.github_app.as_ref();
    let number = |id: Option<u64>| id.map(|id| id.to_string()).unwrap_or_default();
    let texts = [
        ("url", repository.url.as_str()),
        ("type", repository.kind.as_str()),
        ("proxy", repository.proxy.expose()),
        ("noProxy", &repository.no_proxy),
        ("username", credentials.username.expose()),
        ("password", credentials.password.expose()),
        ("bearerToken", credentials.bearer_token.expose()),
        ("sshPrivateKey", credentials.ssh_private_key.expose()),
        ("tlsClientCertData", credentials.tls_client_certificate.expose()),
        ("tlsClientCertKey", credentials.tls_client_key.expose()),
        ("githubAppPrivateKey", app.map_or("", |app| app.private_key.expose())),
        ("githubAppEnterpriseBaseUrl", app.map_or("", |app| &app.enterprise_url)),
    ];
    let others = [
        ("githubAppID", number(app.map(|app| app.id))),
        ("githubAppInstallationID", number(app.and_then(|app| app.installation_id))),
        ("enableOCI", flag(repository.enable_oci)),
        ("insecureOCIForceHttp", flag(repository.plain_http)),
        ("forceHttpBasicAuth", flag(credentials.force_basic_auth)),
    ];
    let texts = texts.into_iter().chain(UNBUILT_KEYS.map(|key| (key, "")));
    texts.map(|(key, text)| (key, text.to_owned())).chain(others).collect()
}

/// Refuses credentials that could never be used with the URL.
pub(super) fn check(repository: &Repository) -> Result<(), Error> {
    let credentials = &repository.credentials;
    let url = repository.url.to_lowercase();
    let is_ssh = url.starts_with("ssh://") || !url.contains("://") && url.contains('@');
    let is_https = url.starts_with("https://");
    let is_registry = repository.kind == RepositoryKind::Oci || repository.enable_oci;
    let (has_token, has_certificate) =
        (!credentials.bearer_token.is_empty(), !credentials.tls_client_certificate.is_empty());
    let faults = [
        (url.trim().is_empty(), "the URL is empty"),
        (!credentials.ssh_private_key.is_empty() && !is_ssh, "an SSH key is only supported for SSH repositories"),
        (has_certificate == credentials.tls_client_key.is_empty(), "a client certificate and its key go together"),
        (has_certificate && !is_https && !is_registry, "a client certificate is only supported for HTTPS repositories"),
        (credentials.github_app.is_some() && !is_https, "a GitHub App is only supported for HTTPS repositories"),
        (has_token && !credentials.password.is_empty(), "only a bearer token or a password is allowed, not both"),
        (has_token && repository.kind != RepositoryKind::Git, "a bearer token is only supported for git repositories"),
        (has_token && !is_https, "a bearer token is only supported for HTTPS repositories"),
        (repository.plain_http && !is_registry, "forcing HTTP needs the type oci, or the type helm with OCI enabled"),
    ];
    faults.into_iter().find(|(holds, _)| *holds).map_or(Ok(()), |(_, fault)| Err(Error::Unfit(fault.to_owned())))
}
