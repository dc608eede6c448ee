//! Credentials, and the entries that give them to every repository whose URL has a prefix.

use serde_json::{Value, json};
use tiphys_api::cd::names::secret_type::REPO_CREDS;
use tiphys_api::k8s::Secret;
use tiphys_gitops::repository::{Credentials, Repository, RepositoryKind, Sensitive, normalize_url, without_password};

use super::secrets::{Draft, flag, fnv1a, has_type, text};
use super::{Error, Existing, Registry, without_empty};
use crate::access::Resource::Repositories;
use crate::access::denied;

/// Ways to log in that are not built. They are cleared when other credentials take their place.
const UNBUILT_KEYS: [&str; 3] =
    ["azureServicePrincipalClientSecret", "gcpServiceAccountKey", "useAzureWorkloadIdentity"];

pub struct CredentialsEntry {
    pub url: String,
    pub username: String,
    /// A server tells its clients neither this nor the next.
    pub has_ssh_key: Option<bool>,
    pub has_client_certificate: Option<bool>,
}

impl CredentialsEntry {
    /// As Argo CD's API gives it.
    pub fn to_json(&self) -> Value {
        without_empty(json!({"url": self.url, "username": self.username}))
    }
}

impl Registry {
    /// Those that the caller may see.
    pub async fn credentials(&self) -> Result<Vec<CredentialsEntry>, crate::Error> {
        if let Some(remote) = self.remote() {
            return remote.credentials().await;
        }
        let secrets = self.plane.secrets().await?;
        let is_visible = |it: &&Secret| has_type(it, REPO_CREDS) && self.may(Repositories, "get", "", text(it, "url"));
        let entries = secrets.iter().filter(is_visible).map(|secret| CredentialsEntry {
            url: without_password(text(secret, "url")),
            username: text(secret, "username").to_owned(),
            has_ssh_key: Some(!text(secret, "sshPrivateKey").is_empty()),
            has_client_certificate: Some(!text(secret, "tlsClientCertData").is_empty()),
        });
        Ok(entries.collect())
    }

    /// The template's URL is the prefix.
    pub async fn add_credentials(&self, template: &Repository, existing: Existing) -> Result<(), crate::Error> {
        self.permit(Repositories, "create", "", &template.url)?;
        check(template)?;
        let draft = draft(template);
        if let Some(remote) = self.remote() {
            return remote.add_credentials(&draft, existing).await;
        }
        let secrets = self.plane.secrets().await?;
        let stored = with_url(&secrets, REPO_CREDS, &template.url).next();
        let differences = stored.map(|stored| draft.differences(stored)).unwrap_or_default();
        if !differences.is_empty() && existing == Existing::Replace {
            self.permit(Repositories, "update", "", &template.url)?;
        }
        existing.permit(draft.what, differences)?;
        self.store(&draft, stored).await
    }

    /// If `template` has no credential, the stored one stays.
    pub async fn update_credentials(&self, template: &Repository) -> Result<(), crate::Error> {
        let stored = self.template_for("update", &template.url).await?;
        let template = updated(&read(&stored)?, template.clone())?;
        let mut draft = draft(&template);
        spare_unbuilt(&mut draft, &template);
        self.store(&draft, Some(&stored)).await
    }

    /// Returns the name of the Secret if that was kept.
    pub async fn remove_credentials(&self, url: &str) -> Result<Option<String>, crate::Error> {
        if let Some(remote) = self.remote() {
            return remote.remove_credentials(url).await.map(|()| None);
        }
        self.discard(&self.template_for("delete", url).await?).await
    }

    /// The policy is asked about the URL as it is stored, which another spelling must not get round.
    async fn template_for(&self, action: &str, url: &str) -> Result<Secret, crate::Error> {
        let secrets = self.plane.secrets().await?;
        let missing = || self.missing(not_found("entry of credentials for", url, &secrets, REPO_CREDS));
        let stored = with_url(&secrets, REPO_CREDS, url).next().ok_or_else(missing)?;
        self.permit(Repositories, action, "", text(stored, "url")).map(|()| stored.clone()).map_err(|_| denied())
    }
}

fn draft(template: &Repository) -> Draft {
    Draft {
        what: "repository credentials",
        secret_type: REPO_CREDS,
        secret_name: format!("creds-{}", fnv1a(&template.url)),
        data: data(template),
        metadata: None,
    }
}

pub(super) fn read(secret: &Secret) -> Result<Repository, Error> {
    Repository::from_secret(secret).map_err(|problem| Error::Unfit(problem.to_string()))
}

/// A URL that holds a password is also found as it is shown.
pub(super) fn with_url<'a>(secrets: &'a [Secret], type_: &str, url: &str) -> impl Iterator<Item = &'a Secret> {
    let url = normalize_url(url);
    let is_it = move |stored: &str| normalize_url(stored) == url || normalize_url(&without_password(stored)) == url;
    secrets.iter().filter(move |secret| has_type(secret, type_) && is_it(text(secret, "url")))
}

/// What decides who gets to see a repository's credentials, besides its URL.
pub(super) fn route(repository: &Repository) -> (&str, &str, bool, bool) {
    (repository.proxy.expose(), &repository.no_proxy, repository.insecure, repository.plain_http)
}

/// What a client sends back lacks what it was not shown. The stored credential stays only if its route does too.
pub(super) fn updated(stored: &Repository, mut given: Repository) -> Result<Repository, Error> {
    given.url.clone_from(&stored.url);
    if given.proxy.expose() == without_password(stored.proxy.expose()) {
        given.proxy.clone_from(&stored.proxy);
    }
    let Credentials { username, force_basic_auth, .. } = given.credentials.clone();
    let has_secret = !Credentials { username: Sensitive::default(), ..given.credentials.clone() }.is_empty();
    let keeps = !has_secret && !stored.credentials.is_empty();
    if keeps || without_password(&stored.url) != stored.url {
        let is_safer = |new: bool, old: bool| old || !new;
        let has_same_proxy = given.proxy == stored.proxy && given.no_proxy == stored.no_proxy;
        if !(has_same_proxy
            && is_safer(given.insecure, stored.insecure)
            && is_safer(given.plain_http, stored.plain_http))
        {
            return Err(Error::Rerouted);
        }
    }
    if keeps {
        let username = if username.is_empty() { stored.credentials.username.clone() } else { username };
        given.credentials = Credentials { username, force_basic_auth, ..stored.credentials.clone() };
    }
    check(&given).map(|()| given)
}

/// A way to log in that is not built cannot be written back, so its keys are left alone.
pub(super) fn spare_unbuilt(draft: &mut Draft, repository: &Repository) {
    draft.data.retain(|(key, _)| repository.credentials.unsupported.is_none() || !UNBUILT_KEYS.contains(key));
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_password_stays_unless_it_would_go_another_way() {
        let bare = Repository { url: "https://git.example.com/a".to_owned(), ..Repository::default() };
        let login =
            |password: &str| Credentials { username: "u".into(), password: password.into(), ..Credentials::default() };
        let stored = Repository { credentials: login("old"), ..bare.clone() };
        assert_eq!(updated(&stored, bare.clone()).unwrap(), stored);
        assert_eq!(updated(&stored, Repository { credentials: login(""), ..bare.clone() }).unwrap(), stored);
        let proxied = Repository { proxy: "http://proxy.test".into(), ..bare.clone() };
        for other in [proxied.clone(), Repository { insecure: true, ..bare }] {
            assert!(matches!(updated(&stored, other), Err(Error::Rerouted)));
        }
        let anew = Repository { credentials: login("new"), ..proxied };
        assert_eq!(updated(&stored, anew.clone()).unwrap(), anew);
    }
}
