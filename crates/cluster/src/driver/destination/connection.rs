//! A client for the cluster of a Secret, made anew when its credentials expire.

use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::{SignedDuration, Timestamp};
use kube::{Client, Config};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tiphys_gitops::destination::Cluster;
use tokio::sync::Mutex;

use super::{eks, exec};
use crate::driver::registry::install_crypto;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const ISSUE_TIMEOUT: Duration = Duration::from_secs(60);
/// Credentials are renewed this long before they expire, so that they outlast the request that carries them.
const MARGIN: SignedDuration = SignedDuration::from_secs(30);
/// An issuer is asked no more often than this, however many requests fail.
const MIN_AGE: Duration = Duration::from_secs(5);

pub(super) enum Connection {
    Given(Client),
    Registered { cluster: Box<Cluster>, held: Mutex<Option<Held>> },
}

pub(super) struct Held {
    client: Result<Client, String>,
    made: Instant,
    expires: Option<Timestamp>,
}

/// Credentials from a program or a cloud.
#[derive(Default)]
pub(super) struct Issued {
    pub(super) token: Option<String>,
    /// A certificate and its key, in PEM.
    pub(super) identity: Option<[String; 2]>,
    pub(super) expires: Option<Timestamp>,
}

impl Connection {
    pub(super) fn to(cluster: &Cluster, home: &Client) -> Self {
        // Outside a pod that address means nothing but the kubeconfig, as it does to Argo CD.
        if cluster.uses_own_identity() || (cluster.is_in_cluster() && Config::incluster().is_err()) {
            return Self::Given(home.clone());
        }
        Self::Registered { cluster: Box::new(cluster.clone()), held: Mutex::default() }
    }

    pub(super) async fn client(&self) -> Result<Client, String> {
        let (cluster, mut held) = match self {
            Self::Given(client) => return Ok(client.clone()),
            Self::Registered { cluster, held } => (cluster, held.lock().await),
        };
        match held.as_ref().filter(|held| held.is_usable()) {
            Some(held) => held.client.clone(),
            None => held.insert(Held::make(cluster).await).client.clone(),
        }
    }

    /// The server did not accept the credentials.
    pub(super) async fn distrust(&self) {
        if let Self::Registered { held, .. } = self
            && let Some(held) = held.lock().await.as_mut()
        {
            held.expires = Some(Timestamp::UNIX_EPOCH);
        }
    }
}

impl Held {
    async fn make(cluster: &Cluster) -> Self {
        let issued = tokio::time::timeout(ISSUE_TIMEOUT, issue(cluster)).await;
        let issued = issued.unwrap_or_else(|_| Err(format!("none came within {} s", ISSUE_TIMEOUT.as_secs())));
        let expires = issued.as_ref().ok().and_then(|issued| issued.expires);
        let client = issued.map_err(|cause| format!("cannot get credentials: {cause}")).and_then(|issued| {
            client(cluster, issued).map_err(|cause| format!("the Secret {}: {cause}", cluster.secret_name))
        });
        Self { client, made: Instant::now(), expires }
    }

    fn is_usable(&self) -> bool {
        let is_valid = self.client.is_ok() && self.expires.is_none_or(|time| Timestamp::now() + MARGIN < time);
        is_valid || self.made.elapsed() < MIN_AGE
    }
}

async fn issue(cluster: &Cluster) -> Result<Issued, String> {
    let config = &cluster.config;
    match (&config.aws_auth_config, &config.exec_provider_config) {
        (Some(aws), _) => eks::token(aws, Default::default()).await,
        (None, Some(program)) => match eks::stands_in_for(program) {
            Some(aws) => eks::token(&aws, program.env.clone()).await,
            None => exec::run(program, cluster).await,
        },
        (None, None) => Ok(Issued { token: filled(config.bearer_token.trim()), ..Issued::default() }),
    }
}

fn client(cluster: &Cluster, issued: Issued) -> Result<Client, String> {
    let (given, tls) = (&cluster.config, &cluster.config.tls_client_config);
    if !given.proxy_url.is_empty() {
        return Err("config.proxyUrl is not built yet".to_owned());
    }
    install_crypto();
    let mut config =
        if cluster.is_in_cluster() { Config::incluster().map_err(|it| it.to_string())? } else { remote(cluster)? };
    config.auth_info = Default::default();
    let auth = &mut config.auth_info;
    let identity = match &issued.identity {
        Some([certificate, key]) => [certificate.as_bytes(), key.as_bytes()],
        None => [tls.cert_data.0.as_slice(), tls.key_data.0.as_slice()],
    };
    let [certificate, key] = identity.map(|pem| filled(&BASE64_STANDARD.encode(pem)));
    (auth.client_certificate_data, auth.client_key_data) = (certificate, key.map(Into::into));
    if issued.token.is_none() && !given.username.is_empty() {
        (auth.username, auth.password) = (Some(given.username.clone()), Some(given.password.clone().into()));
    }
    auth.token = issued.token.map(Into::into);
    (config.connect_timeout, config.default_retry) = (Some(CONNECT_TIMEOUT), false);
    Client::try_from(config).map_err(|error| error.to_string())
}

fn remote(cluster: &Cluster) -> Result<Config, String> {
    let tls = &cluster.config.tls_client_config;
    let scheme = if cluster.server.contains("://") { "" } else { "https://" };
    let url = format!("{scheme}{}", cluster.server).parse().map_err(|error| format!("server: {error}"))?;
    let roots = CertificateDer::pem_slice_iter(&tls.ca_data.0).map(|root| root.map(|root| root.to_vec()));
    let roots: Vec<_> = roots.collect::<Result<_, _>>().unwrap_or_default();
    if roots.is_empty() && !tls.ca_data.0.is_empty() {
        return Err("config.tlsClientConfig.caData is not a list of certificates in PEM".to_owned());
    }
    let mut config = Config::new(url);
    (config.root_cert, config.accept_invalid_certs) = ((!roots.is_empty()).then_some(roots), tls.insecure);
    config.tls_server_name = filled(&tls.server_name);
    Ok(config)
}

fn filled(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.to_owned())
}
