//! What a server keeps of destinations between requests.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use tiphys_cluster::driver::Destination;
use tiphys_cluster::seam::ApiError;
use tiphys_gitops::destination::Cluster;
use tiphys_gitops::discovery::Discovery;

/// A kind that the app itself lists is learnt at once; any other new one takes this long.
const MAX_DISCOVERY_AGE: Duration = Duration::from_secs(60);
/// A kind that stays unknown is asked for no more often than this.
const MIN_DISCOVERY_AGE: Duration = Duration::from_secs(1);
const MAX_CLUSTERS: usize = 1_000;

/// The way to one cluster, and the kinds that it was last known to serve.
#[derive(Clone)]
pub(super) struct Link {
    pub(super) destination: Destination,
    known: Arc<tokio::sync::Mutex<Option<(Instant, Discovery)>>>,
}

/// By server, each with the Secret that it was made from.
#[derive(Default)]
pub(super) struct Links(Mutex<HashMap<String, (Arc<Cluster>, Link)>>);

impl Links {
    pub(super) fn to(&self, cluster: &Arc<Cluster>, home: &kube::Client) -> Link {
        let mut links = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, link)) = links.get(&cluster.server).filter(|(known, _)| known == cluster) {
            return link.clone();
        }
        if links.len() >= MAX_CLUSTERS {
            links.clear();
        }
        let link = Link::new(Destination::connect(cluster, home));
        links.insert(cluster.server.clone(), (Arc::clone(cluster), link.clone()));
        link
    }
}

impl Link {
    pub(super) fn new(destination: Destination) -> Self {
        Self { destination, known: Arc::default() }
    }

    /// What is known, unless that is old or not `is_enough`.
    pub(super) async fn discovery(&self, is_enough: impl Fn(&Discovery) -> bool) -> Result<Discovery, ApiError> {
        let mut known = self.known.lock().await;
        let is_usable = |(at, discovery): &&(Instant, Discovery)| {
            at.elapsed() < if is_enough(discovery) { MAX_DISCOVERY_AGE } else { MIN_DISCOVERY_AGE }
        };
        if let Some((_, discovery)) = known.as_ref().filter(is_usable) {
            return Ok(discovery.clone());
        }
        let discovery = self.destination.discover().await?;
        *known = Some((Instant::now(), discovery.clone()));
        Ok(discovery)
    }
}
