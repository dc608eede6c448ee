//! Where Applications, projects and their settings are kept.

use crate::Error;
use crate::cluster::{self, Cluster, Collection, Kind, Part};

pub(crate) const SETTINGS: &str = "argocd-cm";

/// Argo CD's namespace in a cluster, as one caller sees it.
#[derive(Clone)]
pub struct ControlPlane {
    cluster: Cluster,
    namespace: String,
}

impl ControlPlane {
    pub fn new(cluster: Cluster, namespace: &str) -> Self {
        Self { cluster, namespace: namespace.to_owned() }
    }

    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// Whether the caller can see `argocd-cm` there.
    pub async fn is_set_up(&self) -> Result<bool, Error> {
        match self.collection(Kind::ConfigMap)?.get(SETTINGS, Part::Metadata).await {
            Err(cluster::Error::Forbidden(_)) => Ok(false),
            found => Ok(found?.is_some()),
        }
    }

    pub(crate) fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    pub(crate) fn collection(&self, kind: Kind) -> Result<Collection, cluster::Error> {
        self.cluster.collection(kind, Some(&self.namespace))
    }
}
