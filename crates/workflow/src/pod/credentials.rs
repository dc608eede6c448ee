//! The Secrets that the executor needs, mounted in its containers and in no other.

use std::collections::{BTreeMap, BTreeSet};

use tiphys_api::k8s::{Container, KeyToPath, SecretKeySelector, SecretVolumeSource, Volume, VolumeMount};
use tiphys_api::names::path::SECRETS;
use tiphys_api::workflow::{ArtifactLocation, HttpAuth, Store, Template};

use super::build::Tags;
use super::{BuildError, PodRequest, mounts, settings};

const TOKEN_VOLUME: &str = "exec-sa-token";
pub(super) const TOKEN_PATH: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// Adds the mounts, and returns the volumes that they need.
pub(super) fn mount(
    request: &PodRequest<'_>,
    task: &Template,
    mut executors: Vec<&mut Container>,
    tags: &mut Tags<'_, '_>,
) -> Result<Vec<Volume>, BuildError> {
    let mut volumes = Vec::new();
    let mut add = |name: String, path: &str, secret_name: String, items: Option<Vec<KeyToPath>>| {
        for executor in &mut executors {
            mounts::add(executor, [VolumeMount { read_only: Some(true), ..mounts::mount(&name, path) }]);
        }
        // A request whose Secret is missing fails at once, as in Argo, where any other pod waits for it.
        let optional = (task.http.is_some() && items.is_some()).then_some(true);
        let secret = SecretVolumeSource { secret_name: Some(secret_name), items, optional, default_mode: None };
        volumes.push(Volume { name, secret: Some(secret), ..Volume::default() });
    };
    if let Some(account) = settings::executor_account(request) {
        let account = tags.fill_text("executor.serviceAccountName", account)?;
        add(TOKEN_VOLUME.into(), TOKEN_PATH, format!("{account}.service-account-token"), None);
    }
    for (index, (secret, keys)) in keys_by_secret(task).into_iter().enumerate() {
        let items = keys.into_iter().map(|key| KeyToPath { key: key.into(), path: key.into(), mode: None }).collect();
        // Not the Secret's name, which may be no valid name for a volume, or be that of one of the user's.
        add(format!("argo-secret-{index}"), &format!("{SECRETS}/{secret}"), secret.into(), Some(items));
    }
    Ok(volumes)
}

/// The locations of all artifacts that the template reads, writes or lists.
pub(super) fn locations(template: &Template) -> impl Iterator<Item = &ArtifactLocation> {
    let listed = template.data.as_ref().and_then(|data| data.source.artifact_paths.as_ref());
    template.inputs.artifacts.iter().chain(&template.outputs.artifacts).chain(listed).map(|artifact| &artifact.location)
}

fn keys_by_secret(task: &Template) -> BTreeMap<&str, BTreeSet<&str>> {
    let stores = locations(task).chain(task.archive_location.as_deref()).filter_map(ArtifactLocation::store);
    let mut keys = BTreeMap::<_, BTreeSet<_>>::new();
    let headers = task.http.iter().flat_map(|http| &http.headers).filter_map(|header| header.value_from.as_ref());
    for selector in stores.flat_map(selectors).chain(headers.map(|from| &from.secret_key_ref)).flatten() {
        if !selector.name.is_empty() && !selector.key.is_empty() {
            keys.entry(selector.name.as_str()).or_default().insert(selector.key.as_str());
        }
    }
    keys
}

fn selectors(store: Store<'_>) -> Vec<&Option<SecretKeySelector>> {
    match store {
        Store::Artifactory(at) => vec![&at.auth.username_secret, &at.auth.password_secret],
        Store::Azure(at) => vec![&at.container.account_key_secret],
        Store::Gcs(at) => vec![&at.bucket.service_account_key_secret],
        Store::Git(at) => vec![&at.username_secret, &at.password_secret, &at.ssh_private_key_secret],
        Store::Hdfs(at) => vec![&at.config.krb_ccache_secret, &at.config.krb_keytab_secret],
        Store::Http(at) => at.auth.iter().flat_map(http_selectors).collect(),
        Store::Oss(at) => vec![&at.bucket.access_key_secret, &at.bucket.secret_key_secret],
        Store::S3(at) => {
            let bucket = &at.bucket;
            let encryption = bucket.encryption_options.iter().filter(|options| options.enable_encryption);
            [&bucket.access_key_secret, &bucket.secret_key_secret, &bucket.session_token_secret, &bucket.ca_secret]
                .into_iter()
                .chain(encryption.map(|options| &options.server_side_customer_key_secret))
                .collect()
        }
        Store::Plugin(_) | Store::Raw(_) => Vec::new(),
    }
}

fn http_selectors(auth: &HttpAuth) -> [&Option<SecretKeySelector>; 7] {
    let HttpAuth { basic_auth, client_cert, oauth2 } = auth;
    [
        &basic_auth.username_secret,
        &basic_auth.password_secret,
        &client_cert.client_cert_secret,
        &client_cert.client_key_secret,
        &oauth2.client_id_secret,
        &oauth2.client_secret_secret,
        &oauth2.token_url_secret,
    ]
}
