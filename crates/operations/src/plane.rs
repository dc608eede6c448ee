//! Where Applications, projects and their settings are kept.

use tiphys_api::json::Json;
use tiphys_api::k8s::{ConfigMap, Secret};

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

    /// A Secret of the control plane, if there is one of that name.
    pub async fn secret(&self, name: &str) -> Result<Option<Secret>, Error> {
        self.object(Kind::Secret, name).await
    }

    /// `argocd-cm`, if there is one.
    pub async fn settings_map(&self) -> Result<Option<ConfigMap>, Error> {
        self.object(Kind::ConfigMap, SETTINGS).await
    }

    async fn object<T: Json>(&self, kind: Kind, name: &str) -> Result<Option<T>, Error> {
        Ok(self.collection(kind)?.get(name, Part::Everything).await?.map(|found| T::from_json_with_problems(found).0))
    }

    pub(crate) fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    pub(crate) fn collection(&self, kind: Kind) -> Result<Collection, cluster::Error> {
        self.cluster.collection(kind, Some(&self.namespace))
    }
}
