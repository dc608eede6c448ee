//! Where Applications, projects and their settings are kept.

use futures_util::future::try_join_all;
use serde_json::Value;
use tiphys_api::cd::names::config_map::{KNOWN_HOSTS, PARAMETERS, SETTINGS, TLS_CERTS};
use tiphys_api::cd::names::label;
use tiphys_api::json::Json;
use tiphys_api::k8s::{ConfigMap, Secret};
use tiphys_gitops::settings::Settings;

use crate::Error;
use crate::cluster::{self, Cluster, Collection, Kind, Part};
use crate::remote::Server;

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

    pub(crate) async fn object<T: Json>(&self, kind: Kind, name: &str) -> Result<Option<T>, Error> {
        Ok(self.collection(kind)?.get(name, Part::Everything).await?.map(understood))
    }

    pub async fn settings(&self) -> Result<Settings, Error> {
        Ok(Settings::from_config_maps(&self.config_maps().await?)?.settings)
    }

    /// The one that stands in for Kubernetes, if any does.
    pub(crate) fn server(&self) -> Option<&Server> {
        self.cluster.server()
    }

    pub(crate) fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    pub(crate) fn collection(&self, kind: Kind) -> Result<Collection, cluster::Error> {
        self.cluster.collection(kind, Some(&self.namespace))
    }

    /// Those of Argo CD's ConfigMaps that exist.
    pub(crate) async fn config_maps(&self) -> Result<Vec<ConfigMap>, cluster::Error> {
        let collection = self.collection(Kind::ConfigMap)?;
        let requests =
            [SETTINGS, PARAMETERS, KNOWN_HOSTS, TLS_CERTS].map(|name| collection.get(name, Part::Everything));
        Ok(try_join_all(requests).await?.into_iter().flatten().map(understood).collect())
    }

    /// Those of repositories, of their credentials and of clusters.
    pub(crate) async fn secrets(&self) -> Result<Vec<Secret>, cluster::Error> {
        self.collection(Kind::Secret)?.all(label::SECRET_TYPE).await
    }
}

impl Collection {
    /// As much as can be read of each object with these labels.
    pub(crate) async fn all<T: Json>(&self, labels: &str) -> Result<Vec<T>, cluster::Error> {
        let mut found = Vec::new();
        self.list(labels, Part::Everything, &mut |object| found.push(understood(object))).await?;
        Ok(found)
    }
}

pub(crate) fn understood<T: Json>(object: Value) -> T {
    T::from_json_with_problems(object).0
}

/// Takes a list that the caller may not read as empty.
pub(crate) fn unless_forbidden<T>(listed: Result<Vec<T>, cluster::Error>) -> Result<Vec<T>, cluster::Error> {
    match listed {
        Err(cluster::Error::Forbidden(_)) => Ok(Vec::new()),
        other => other,
    }
}
