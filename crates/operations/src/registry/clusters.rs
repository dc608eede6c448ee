//! Finding, showing and changing registered clusters.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use kube::Client;
use tiphys_api::cd::names::secret_type;
use tiphys_api::cd::{Application, ApplicationDestination};
use tiphys_api::json::Json;
use tiphys_api::k8s::Secret;
use tiphys_cluster::driver::Destination;
use tiphys_gitops::destination::{Cluster, Clusters, DestinationError};
use tiphys_gitops::settings::Settings;

use super::secrets::{Draft, Metadata, flag, fnv1a, has_type, text};
use super::{CHECKS_AT_ONCE, Check, ClusterEntry, ConnectionState, Error, Listing, Registry, in_time};
use crate::cluster::{self, Kind, root_cause};
use crate::names;
use crate::plane::unless_forbidden;

/// What is `None` stays as it is.
#[derive(Default)]
pub struct ClusterChanges {
    pub name: Option<String>,
    pub namespaces: Option<Vec<String>>,
    pub labels: Option<BTreeMap<String, String>>,
    pub annotations: Option<BTreeMap<String, String>>,
}

pub(super) struct Known {
    secrets: Vec<Secret>,
    clusters: Clusters,
    is_in_cluster_enabled: bool,
}

impl Known {
    /// By its server or by its name.
    pub(super) fn find(&self, key: &str) -> Result<&Arc<Cluster>, DestinationError> {
        let (server, name) = if key.contains("://") { (key, "") } else { ("", key) };
        self.clusters.resolve(&ApplicationDestination {
            server: server.into(),
            name: name.into(),
            namespace: String::new(),
        })
    }

    pub(super) fn secret_for(&self, server: &str) -> Option<&Secret> {
        let mut of_clusters = self.secrets.iter().filter(|secret| has_type(secret, secret_type::CLUSTER));
        of_clusters.find(|secret| text(secret, "server").trim().trim_end_matches('/') == server)
    }

    pub(super) fn secret_named(&self, name: &str) -> Option<&Secret> {
        self.secrets.iter().find(|secret| secret.metadata.name.as_deref() == Some(name))
    }

    /// An app that names its cluster could no longer tell two of one name apart.
    pub(super) fn check(&self, cluster: &Cluster) -> Result<(), crate::Error> {
        if let Some(name) = cluster.namespaces.iter().find(|name| !names::is_namespace(name)) {
            return Err(cluster::Error::BadName { what: "a namespace", name: name.clone() }.into());
        }
        if cluster.is_in_cluster() && !self.is_in_cluster_enabled {
            return Err(Error::from(DestinationError::InClusterDisabled).into());
        }
        let mut others =
            self.clusters.all().iter().filter(|it| it.server != cluster.server && !it.secret_name.is_empty());
        match others.find(|other| other.name == cluster.name) {
            Some(other) => Err(Error::Unfit(format!("{} has the name {} already", other.server, other.name)).into()),
            None => Ok(()),
        }
    }
}

impl Registry {
    /// Those with these servers or names, or all.
    pub async fn clusters(&self, keys: &[String], check: Check) -> Result<Listing<ClusterEntry>, crate::Error> {
        let known = self.known_clusters().await?;
        let chosen: Vec<_> = match keys {
            [] => known.clusters.all().iter().collect(),
            _ => keys.iter().map(|key| known.find(key)).collect::<Result<_, _>>().map_err(Error::from)?,
        };
        let apps: Vec<Application> = match self.plane.collection(Kind::Application)?.all("").await {
            Err(cluster::Error::NoDefinition { .. }) => Vec::new(),
            listed => unless_forbidden(listed)?,
        };
        let used: Vec<_> = apps.iter().filter_map(|app| known.clusters.resolve(&app.spec.destination).ok()).collect();
        let entry = async |cluster: &Cluster| {
            let (connection, version) = self.try_cluster(cluster, check).await;
            let applications = used.iter().filter(|it| it.server == cluster.server).count();
            ClusterEntry::new(cluster, applications, connection, version)
        };
        Ok(Listing {
            entries: stream::iter(chosen).map(|cluster| entry(cluster)).buffered(CHECKS_AT_ONCE).collect().await,
            problems: known.clusters.problems().iter().map(ToString::to_string).collect(),
        })
    }

    /// The controller's own cluster gets a Secret if it has none.
    pub async fn set_cluster(&self, key: &str, changes: ClusterChanges) -> Result<(), crate::Error> {
        let known = self.known_clusters().await?;
        let before = Cluster::clone(known.find(key).map_err(Error::from)?);
        let cluster = Cluster {
            name: changes.name.unwrap_or(before.name),
            namespaces: changes.namespaces.unwrap_or(before.namespaces),
            labels: changes.labels.unwrap_or(before.labels),
            annotations: changes.annotations.unwrap_or(before.annotations),
            ..before
        };
        known.check(&cluster)?;
        let (mut draft, stored) = (draft(&cluster), known.secret_named(&cluster.secret_name));
        // It may have fields that we do not know.
        draft.data.retain(|(key, _)| *key != "config" || stored.is_none());
        self.store(&draft, stored).await
    }

    pub(super) async fn known_clusters(&self) -> Result<Known, crate::Error> {
        let (secrets, config_maps) = tokio::try_join!(self.plane.secrets(), self.plane.config_maps())?;
        let settings = Settings::from_config_maps(&config_maps)?.settings;
        let clusters = Clusters::new(&secrets, &settings);
        Ok(Known { secrets, clusters, is_in_cluster_enabled: settings.is_in_cluster_enabled })
    }

    /// Also gives the cluster's version.
    pub(super) async fn try_cluster(&self, cluster: &Cluster, check: Check) -> (ConnectionState, String) {
        let config = &cluster.config;
        if check == Check::Skip {
            return (ConnectionState::Unknown(""), String::new());
        }
        // Whoever wrote the Secret must not get a program run, or a cloud's identity used, on the caller's machine.
        if config.exec_provider_config.is_some() || config.aws_auth_config.is_some() {
            return (ConnectionState::Unknown("only the controller obtains its credentials"), String::new());
        }
        let version = in_time(async {
            let version = self.client_of(cluster).await?.apiserver_version().await;
            version.map(|version| version.git_version).map_err(|error| root_cause(&error))
        })
        .await;
        (ConnectionState::of(&version), version.unwrap_or_default())
    }

    pub(super) async fn client_of(&self, cluster: &Cluster) -> Result<Client, String> {
        Destination::connect(cluster, self.plane.cluster().client()).client().await
    }
}

pub(super) fn draft(cluster: &Cluster) -> Draft {
    Draft {
        what: "cluster",
        secret_type: secret_type::CLUSTER,
        secret_name: secret_name(&cluster.server),
        data: vec![
            ("server", cluster.server.clone()),
            ("name", cluster.name.clone()),
            ("namespaces", cluster.namespaces.join(",")),
            ("clusterResources", flag(cluster.cluster_resources)),
            ("project", cluster.project.clone()),
            ("shard", cluster.shard.map(|shard| shard.to_string()).unwrap_or_default()),
            ("config", cluster.config.to_json_string()),
        ],
        metadata: Some(Metadata { labels: cluster.labels.clone(), annotations: cluster.annotations.clone() }),
    }
}

fn secret_name(server: &str) -> String {
    let uri = server.parse::<http::Uri>().unwrap_or_default();
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']).replace(':', "-").to_lowercase();
    format!("cluster-{host}-{}", fnv1a(server))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_named_after_the_host_and_a_hash_of_the_address() {
        assert_eq!(secret_name("https://kubernetes.default.svc"), "cluster-kubernetes.default.svc-3396314289");
        assert!(secret_name("https://[FE80::1]:8443/path").starts_with("cluster-fe80--1-"));
    }
}
