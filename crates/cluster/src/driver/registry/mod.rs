//! Asking a registry for an image's entrypoint.

mod credentials;
pub(crate) mod fuzz;
mod reference;
mod session;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use reqwest::Client;
use serde_json::json;
use tokio::sync::OnceCell;

pub use self::credentials::Credentials;
use self::reference::Reference;
use self::session::{Session, invalid};
use crate::seam::{Failure, ImageQuery, Object, Reply};

const MAX_CACHED: usize = 1024;
/// A tag can be moved to another image.
const FOUND_LIFETIME: Duration = Duration::from_secs(600);
/// Enough for the pods of one loop to share a failure.
const FAILED_LIFETIME: Duration = Duration::from_secs(1);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Those who ask while it is being looked up wait for the same answer.
type Lookup = Arc<OnceCell<(Reply, Instant)>>;

#[derive(Default)]
pub struct Registry {
    client: OnceLock<reqwest::Result<Client>>,
    /// By the whole query, so that one namespace learns nothing through another's pull secrets.
    cache: Mutex<HashMap<ImageQuery, Lookup>>,
}

impl Registry {
    /// `credentials` is awaited only if the registry has to be asked.
    pub async fn inspect(&self, query: &ImageQuery, credentials: impl Future<Output = Credentials>) -> Reply {
        let lookup = self.lookup(query);
        let ask = async || {
            let reply = self.ask(&query.image, &credentials.await).await;
            let lifetime = if reply.is_ok() { FOUND_LIFETIME } else { FAILED_LIFETIME };
            (reply, Instant::now() + lifetime)
        };
        lookup.get_or_init(ask).await.0.clone()
    }

    fn lookup(&self, query: &ImageQuery) -> Lookup {
        let mut cache = self.cache.lock().unwrap_or_else(PoisonError::into_inner);
        let now = Instant::now();
        cache.retain(|_, lookup| lookup.get().is_none_or(|&(_, expiry)| expiry > now));
        if cache.len() >= MAX_CACHED && !cache.contains_key(query) {
            cache.clear();
        }
        Arc::clone(cache.entry(query.clone()).or_default())
    }

    async fn ask(&self, image: &str, credentials: &Credentials) -> Reply {
        let image = Reference::parse(image).ok_or_else(|| invalid("that is not an image name"))?;
        let client = self.client.get_or_init(client).as_ref().map_err(|error| invalid(error.to_string()))?;
        let mut logins = credentials.matching(&image).into_iter();
        let config = loop {
            let login = logins.next();
            match Session::new(client, &image, login).image_config().await {
                Err(error) if error.failure == Failure::Forbidden && login.is_some() => {}
                outcome => break outcome?,
            }
        };
        let command = json!({"Entrypoint": config["config"]["Entrypoint"], "Cmd": config["config"]["Cmd"]});
        Object::parse(&command.to_string()).map_err(|error| invalid(error.to_string()))
    }
}

fn client() -> reqwest::Result<Client> {
    install_crypto();
    let builder = || Client::builder().connect_timeout(CONNECT_TIMEOUT).user_agent("tiphys");
    // A machine with no root certificates can still use a registry that has no TLS.
    builder().build().or_else(|_| builder().tls_certs_only([]).build())
}

pub(super) fn install_crypto() {
    // This fails only if a provider is already installed, which serves as well.
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but the alternative is a large C build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}
