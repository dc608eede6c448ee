//! The webhook's secrets and the certificate, as a snapshot. A bad edit leaves the last good one.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tiphys_api::cd::names::label;
use tiphys_operations::ControlPlane;
use tiphys_operations::access::{ARGOCD_SECRET, STATE_SECRET, SecretData, Site, secret_reference};
use tokio::sync::{Mutex, watch};
use tokio::time::{Instant, timeout};
use tokio_rustls::TlsAcceptor;

use crate::webhook::Sender;
use crate::{Error, Transport, tls};

/// The first that holds a certificate is used.
const TLS_SECRETS: [&str; 4] = ["tiphys-server-tls", "argocd-server-tls", ARGOCD_SECRET, STATE_SECRET];
const PAYLOAD_KEY: &str = "webhook.maxPayloadSizeMB";
const USUAL_PAYLOAD_MIB: usize = 50;
/// However many webhooks come, the API server is asked at most this often.
const MAX_AGE: Duration = Duration::from_secs(1);
/// A webhook waits this long for a newer config, and then takes the last good one.
const READ_PATIENCE: Duration = Duration::from_secs(2);
const CERTIFICATE_INTERVAL: Duration = Duration::from_secs(15);

#[derive(Default)]
pub(crate) struct Config {
    pub(crate) webhook_secrets: HashMap<Sender, Vec<u8>>,
    pub(crate) max_payload_bytes: usize,
}

pub(crate) struct LiveConfig {
    /// `None` with no Argo CD half.
    plane: Option<ControlPlane>,
    latest: Mutex<(Instant, Arc<Config>)>,
    /// `None` for plain HTTP.
    tls: Option<watch::Receiver<TlsAcceptor>>,
}

impl LiveConfig {
    pub(crate) async fn load(site: Site, transport: Transport) -> Result<Self, Error> {
        let home = site.plane.as_ref().or(site.of_workflows());
        let tls = if transport == Transport::Tls { Some(follow_certificate(home.cloned()).await?) } else { None };
        let config = read(site.plane.as_ref()).await?;
        if config.webhook_secrets.is_empty() && site.plane.is_some() {
            tracing::warn!(
                "{ARGOCD_SECRET} has no webhook secret, so whoever can reach this server can cause a refresh"
            );
        }
        Ok(Self { plane: site.plane, latest: Mutex::new((Instant::now(), Arc::new(config))), tls })
    }

    pub(crate) fn tls(&self) -> Option<TlsAcceptor> {
        self.tls.as_ref().map(|latest| latest.borrow().clone())
    }

    pub(crate) async fn current(&self) -> Arc<Config> {
        let mut latest = self.latest.lock().await;
        if latest.0.elapsed() > MAX_AGE {
            match timeout(READ_PATIENCE, read(self.plane.as_ref())).await {
                Ok(Ok(config)) => latest.1 = Arc::new(config),
                Ok(Err(error)) => tracing::warn!(%error, "the last good config stays in force"),
                Err(_) => tracing::warn!("the API server is slow, so the last good config stays in force"),
            }
            latest.0 = Instant::now();
        }
        Arc::clone(&latest.1)
    }
}

async fn read(plane: Option<&ControlPlane>) -> Result<Config, Error> {
    let Some(plane) = plane else { return Ok(Config::default()) };
    let (secret, mut webhook_secrets) = (plane.secret_data(ARGOCD_SECRET).await?, HashMap::new());
    for sender in Sender::ALL {
        if let Some(value) = secret.bytes(sender.secret_key()).map(<[u8]>::trim_ascii).filter(|value| !value.is_empty())
        {
            webhook_secrets.insert(sender, resolve(plane, &secret, sender.secret_key(), value).await?);
        }
    }
    Ok(Config { webhook_secrets, max_payload_bytes: max_payload_bytes(plane).await? })
}

/// A value that refers to no key of `argocd-secret` is itself, since a secret may begin with `$`.
async fn resolve(plane: &ControlPlane, secret: &SecretData, key: &str, given: &[u8]) -> Result<Vec<u8>, Error> {
    let Some((name, inner)) = str::from_utf8(given).ok().and_then(secret_reference) else {
        return Ok(given.to_owned());
    };
    if name == ARGOCD_SECRET {
        return Ok(secret.text(inner).map_or(given, str::as_bytes).to_owned());
    }
    let other = plane.secret(name).await?.unwrap_or_default();
    let is_offered =
        other.metadata.labels.iter().flatten().any(|(key, value)| key == label::PART_OF && value == "argocd");
    let value = other.data.and_then(|mut data| data.remove(inner)).map(|value| value.0.trim_ascii().to_owned());
    let problem = || format!("it refers to no key of a Secret that is labelled {}=argocd", label::PART_OF);
    value
        .filter(|value| is_offered && !value.is_empty())
        .ok_or_else(|| invalid(&format!("{key} in {ARGOCD_SECRET}"), problem()))
}

async fn max_payload_bytes(plane: &ControlPlane) -> Result<usize, Error> {
    let given = plane.settings_map().await?.and_then(|settings| settings.data?.remove(PAYLOAD_KEY));
    let Some(given) = given else { return Ok(USUAL_PAYLOAD_MIB << 20) };
    let bytes = given.trim().parse::<usize>().ok().and_then(|mebibytes| mebibytes.checked_mul(1 << 20));
    bytes.filter(|&bytes| bytes > 0).ok_or_else(|| invalid(PAYLOAD_KEY, format!("{given:?} is no count of megabytes")))
}

/// With none in a Secret, it signs one and stores it, so that all replicas show the same.
async fn follow_certificate(home: Option<ControlPlane>) -> Result<watch::Receiver<TlsAcceptor>, Error> {
    let own = |why| invalid("our own certificate", why);
    let made = tls::self_signed(home.as_ref().map(ControlPlane::namespace)).map_err(own)?;
    let (sender, receiver) = watch::channel(made.acceptor().map_err(own)?);
    let Some(home) = home else { return Ok(receiver) };
    if stored_certificate(&home).await?.is_none() {
        let store = move |secret: &mut SecretData| Ok(tls::Pem::of(secret).is_none().then(|| made.store(secret)));
        if let Err(error) = home.edit_secret(STATE_SECRET, store).await {
            tracing::warn!(%error, "cannot store the certificate, so each replica has its own");
        }
    }
    let mut shown = None;
    show_if_new(&home, &mut shown, &sender).await?;
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(CERTIFICATE_INTERVAL).await;
            if let Err(error) = show_if_new(&home, &mut shown, &sender).await {
                tracing::warn!(%error, "the last good certificate stays in force");
            }
        }
    });
    Ok(receiver)
}

/// An acceptor remembers its TLS sessions, so it is replaced only with its certificate.
async fn show_if_new(
    home: &ControlPlane,
    shown: &mut Option<tls::Pem>,
    to: &watch::Sender<TlsAcceptor>,
) -> Result<(), Error> {
    if let Some((name, pem)) = stored_certificate(home).await?.filter(|(_, pem)| Some(pem) != shown.as_ref()) {
        to.send_replace(pem.acceptor().map_err(|why| invalid(&format!("the certificate in {name}"), why))?);
        *shown = Some(pem);
    }
    Ok(())
}

async fn stored_certificate(home: &ControlPlane) -> Result<Option<(&'static str, tls::Pem)>, Error> {
    for name in TLS_SECRETS {
        if let Some(pem) = tls::Pem::of(&home.secret_data(name).await?) {
            return Ok(Some((name, pem)));
        }
    }
    Ok(None)
}

fn invalid(place: &str, problem: String) -> Error {
    Error::Invalid { place: place.to_owned(), problem }
}
