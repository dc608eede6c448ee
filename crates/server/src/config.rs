//! What the server reads from `argocd-secret` and `argocd-cm`, as a snapshot. A bad edit leaves the last good one.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tiphys_api::k8s::Secret;
use tiphys_operations::ControlPlane;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};
use tokio_rustls::TlsAcceptor;

use crate::webhook::Sender;
use crate::{Error, Transport, tls};

const SECRET: &str = "argocd-secret";
const TLS_SECRET: &str = "argocd-server-tls";
const PART_OF: (&str, &str) = ("app.kubernetes.io/part-of", "argocd");
const PAYLOAD_KEY: &str = "webhook.maxPayloadSizeMB";
const USUAL_PAYLOAD_MIB: usize = 50;
/// However many requests come, the API server is asked at most this often.
const MAX_AGE: Duration = Duration::from_secs(1);
/// A request waits this long for a newer config, and then takes the last good one.
const READ_PATIENCE: Duration = Duration::from_secs(2);

pub(crate) struct Config {
    pub(crate) webhook_secrets: HashMap<Sender, Vec<u8>>,
    pub(crate) max_payload_bytes: usize,
    /// `None` for plain HTTP.
    pub(crate) tls: Option<TlsAcceptor>,
}

pub(crate) struct LiveConfig {
    reader: Reader,
    latest: Mutex<(Instant, Arc<Config>)>,
}

struct Reader {
    /// `None` with no Argo CD half.
    plane: Option<ControlPlane>,
    /// For as long as no Secret has a certificate. `None` for plain HTTP.
    self_signed: Option<TlsAcceptor>,
}

impl LiveConfig {
    pub(crate) async fn load(plane: Option<ControlPlane>, transport: Transport) -> Result<Self, Error> {
        let namespace = plane.as_ref().map_or("argocd", ControlPlane::namespace);
        let self_signed = (transport == Transport::Tls).then(|| tls::self_signed(namespace)).transpose();
        let reader = Reader { plane, self_signed: self_signed.map_err(|why| invalid("our own certificate", why))? };
        let config = reader.read().await?;
        if config.webhook_secrets.is_empty() && reader.plane.is_some() {
            tracing::warn!("{SECRET} has no webhook secret, so whoever can reach this server can cause a refresh");
        }
        Ok(Self { reader, latest: Mutex::new((Instant::now(), Arc::new(config))) })
    }

    pub(crate) async fn tls(&self) -> Option<TlsAcceptor> {
        self.current().await.tls.clone()
    }

    pub(crate) async fn current(&self) -> Arc<Config> {
        let mut latest = self.latest.lock().await;
        if latest.0.elapsed() > MAX_AGE {
            match timeout(READ_PATIENCE, self.reader.read()).await {
                Ok(Ok(config)) => latest.1 = Arc::new(config),
                Ok(Err(error)) => tracing::warn!(%error, "the last good config stays in force"),
                Err(_) => tracing::warn!("the API server is slow, so the last good config stays in force"),
            }
            latest.0 = Instant::now();
        }
        Arc::clone(&latest.1)
    }
}

impl Reader {
    async fn secret(&self, name: &str) -> Result<Option<Secret>, Error> {
        let Some(plane) = &self.plane else { return Ok(None) };
        Ok(plane.secret(name).await?)
    }

    async fn read(&self) -> Result<Config, Error> {
        let secret = self.secret(SECRET).await?.unwrap_or_default();
        let mut webhook_secrets = HashMap::new();
        for sender in Sender::ALL {
            if let Some(value) = value(&secret, sender.secret_key()) {
                webhook_secrets.insert(sender, self.resolve(&secret, sender.secret_key(), value).await?);
            }
        }
        Ok(Config {
            webhook_secrets,
            max_payload_bytes: self.max_payload_bytes().await?,
            tls: self.tls(&secret).await?,
        })
    }

    /// `$name:key` is a key of another Secret, and `$key` one of this. Any other value is itself.
    async fn resolve(&self, secret: &Secret, key: &str, given: &[u8]) -> Result<Vec<u8>, Error> {
        let Some(reference) = str::from_utf8(given).ok().and_then(|text| text.strip_prefix('$')) else {
            return Ok(given.to_owned());
        };
        let Some((name, inner)) = reference.split_once(':') else {
            return Ok(value(secret, reference).unwrap_or(given).to_owned());
        };
        let is_offered =
            |other: &Secret| other.metadata.labels.iter().flatten().any(|(key, value)| (&**key, &**value) == PART_OF);
        let other = self.secret(name).await?.filter(is_offered).unwrap_or_default();
        let problem = || format!("it refers to no key of a Secret that is labelled {}={}", PART_OF.0, PART_OF.1);
        value(&other, inner).map(<[u8]>::to_vec).ok_or_else(|| invalid(&format!("{key} in {SECRET}"), problem()))
    }

    async fn max_payload_bytes(&self) -> Result<usize, Error> {
        let Some(plane) = &self.plane else { return Ok(USUAL_PAYLOAD_MIB << 20) };
        let given = plane.settings_map().await?.and_then(|settings| settings.data?.remove(PAYLOAD_KEY));
        let Some(given) = given else { return Ok(USUAL_PAYLOAD_MIB << 20) };
        let bytes = given.trim().parse::<usize>().ok().and_then(|mebibytes| mebibytes.checked_mul(1 << 20));
        bytes
            .filter(|&bytes| bytes > 0)
            .ok_or_else(|| invalid(PAYLOAD_KEY, format!("{given:?} is no count of megabytes")))
    }

    async fn tls(&self, secret: &Secret) -> Result<Option<TlsAcceptor>, Error> {
        let Some(self_signed) = &self.self_signed else { return Ok(None) };
        let dedicated = self.secret(TLS_SECRET).await?.unwrap_or_default();
        for (name, secret) in [(TLS_SECRET, &dedicated), (SECRET, secret)] {
            if let Some((chain, key)) = value(secret, "tls.crt").zip(value(secret, "tls.key")) {
                return tls::from_pem(chain, key)
                    .map(Some)
                    .map_err(|why| invalid(&format!("the certificate in {name}"), why));
            }
        }
        Ok(Some(self_signed.clone()))
    }
}

/// Without the line end that `echo` and editors add.
fn value<'s>(secret: &'s Secret, key: &str) -> Option<&'s [u8]> {
    Some(secret.data.as_ref()?.get(key)?.0.trim_ascii()).filter(|value| !value.is_empty())
}

fn invalid(place: &str, problem: String) -> Error {
    Error::Invalid { place: place.to_owned(), problem }
}
