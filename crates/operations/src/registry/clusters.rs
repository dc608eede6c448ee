//! Finding, showing and changing registered clusters.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use kube::Client;
use serde_json::Value;
use tiphys_api::cd::ApplicationDestination;
use tiphys_api::cd::names::{annotation, secret_type};
use tiphys_api::json::Json;
use tiphys_api::k8s::Secret;
use tiphys_cluster::driver::Destination;
use tiphys_gitops::destination::{Cluster, Clusters, DestinationError};
use tiphys_gitops::repository::without_password;
use tiphys_gitops::settings::Settings;

use super::changes::updated_config;
use super::secrets::{Draft, Metadata, flag, fnv1a, has_type, text};
use super::{CHECKS_AT_ONCE, Check, ClusterChanges, ClusterEntry, ConnectionState, Error, Existing, Listing, Registry};
use crate::access::Resource::Clusters as CLUSTERS;
use crate::access::denied;
use crate::cluster::{self, Kind, Part, root_cause};
use crate::names;
use crate::plane::understood;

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
        match others.find(|other| other.name == cluster.name && !cluster.name.is_empty()) {
            Some(other) => Err(Error::Unfit(format!("another cluster has the name {} already", other.name)).into()),
            None => Ok(()),
        }
    }
}

impl Registry {
    /// Those with these servers or names, or all that the caller may see.
    pub async fn clusters(&self, keys: &[String], check: Check) -> Result<Listing<ClusterEntry>, crate::Error> {
        if let Some(remote) = self.remote() {
            return remote.clusters(keys).await;
        }
        let known = self.known_clusters().await?;
        let chosen: Vec<_> = match keys {
            [] => known.clusters.all().iter().filter(|it| self.may(CLUSTERS, "get", &it.project, &it.server)).collect(),
            _ => keys.iter().map(|key| self.cluster_for("get", key, &known)).collect::<Result<_, _>>()?,
        };
        let used = self.count_apps(&known).await?;
        let entry = async |cluster: &Cluster| {
            let (connection, version) = self.try_cluster(cluster, check).await;
            ClusterEntry::new(cluster, used.get(&cluster.server).copied().unwrap_or_default(), connection, version)
        };
        Ok(Listing {
            entries: stream::iter(chosen).map(|cluster| entry(cluster)).buffered(CHECKS_AT_ONCE).collect().await,
            problems: self.problems(CLUSTERS, known.clusters.problems()),
        })
    }

    /// Stores a cluster whose credentials are at hand.
    pub async fn register_cluster(
        &self,
        mut cluster: Cluster,
        existing: Existing,
        check: Check,
    ) -> Result<(), crate::Error> {
        if let Some(remote) = self.remote() {
            return remote.register_cluster(&cluster, existing).await;
        }
        self.permit(CLUSTERS, "create", &cluster.project, &cluster.server)?;
        require_address(&cluster.server)?;
        if cluster.name.is_empty() {
            cluster.name.clone_from(&cluster.server);
        }
        let known = self.known_clusters().await?;
        let (stored, before) = (known.secret_for(&cluster.server), known.find(&cluster.server).ok().map(Arc::as_ref));
        let changed = stored.map(|stored| differences(&cluster, stored, |_| {}));
        existing.permit("cluster", changed.clone().unwrap_or_default())?;
        // The controller's own cluster is there without a Secret too, and is not anybody's to take for a project.
        if changed.map_or(cluster.is_in_cluster(), |keys| !keys.is_empty()) {
            self.permit(CLUSTERS, "update", stored.map_or("", |it| text(it, "project")), &cluster.server)?;
        }
        self.vet_cluster(&cluster, before)?;
        known.check(&cluster)?;
        self.require_reachable(&cluster, check).await?;
        self.store(&draft(&cluster), stored).await
    }

    /// The controller's own cluster gets a Secret if it has none.
    pub async fn set_cluster(&self, key: &str, changes: ClusterChanges) -> Result<(), crate::Error> {
        if let Some(remote) = self.remote() {
            return remote.set_cluster(key, changes).await;
        }
        let known = self.known_clusters().await?;
        let before = self.cluster_for("update", key, &known)?;
        if changes.server.as_ref().is_some_and(|server| *server != before.server) {
            return Err(Error::Unfit("a cluster's server cannot be changed; add the other cluster".to_owned()).into());
        }
        let config = changes.config.clone().map(|given| updated_config(&before.config, given)).transpose()?;
        let cluster = ClusterChanges { config, ..changes }.applied_to(Cluster::clone(before));
        if cluster.project != before.project {
            self.permit(CLUSTERS, "update", &cluster.project, &cluster.server)?;
        }
        self.vet_cluster(&cluster, Some(before))?;
        known.check(&cluster)?;
        let (mut draft, stored) = (draft(&cluster), known.secret_named(&cluster.secret_name));
        if cluster.config == before.config {
            // It may have fields that we do not know.
            draft.data.retain(|(key, _)| *key != "config" || stored.is_none());
        } else {
            self.require_reachable(&cluster, Check::Connect).await?;
        }
        self.store(&draft, stored).await
    }

    /// Asks the controller to forget what it has seen of a cluster, and to list it again.
    pub async fn invalidate_cluster(&self, key: &str) -> Result<(), crate::Error> {
        let mut annotations = self.cluster_for("update", key, &self.known_clusters().await?)?.annotations.clone();
        annotations.insert(annotation::REFRESH.to_owned(), format!("{:.0}", Timestamp::now()));
        self.set_cluster(key, ClusterChanges { annotations: Some(annotations), ..ClusterChanges::default() }).await
    }

    /// Removes only the entry. Returns the name of the Secret if that was kept.
    pub async fn unregister_cluster(&self, key: &str) -> Result<Option<String>, crate::Error> {
        if let Some(remote) = self.remote() {
            return remote.unregister_cluster(key).await.map(|()| None);
        }
        let known = self.known_clusters().await?;
        let name = match known.find(key) {
            Err(DestinationError::Unreadable(problem)) if !self.is_served => problem.secret_name,
            _ => self.cluster_for("delete", key, &known)?.secret_name.clone(),
        };
        let secret = known.secret_named(&name).ok_or_else(|| {
            let hint = "to turn it off, set cluster.inClusterEnabled to \"false\" in argocd-cm";
            Error::Unfit(format!("the controller's own cluster has no Secret to remove; {hint}"))
        })?;
        self.discard(secret).await
    }

    pub(super) fn cluster_for<'a>(
        &self,
        action: &str,
        key: &str,
        known: &'a Known,
    ) -> Result<&'a Arc<Cluster>, crate::Error> {
        let cluster = known.find(key).map_err(|error| self.missing(Error::from(error)))?;
        self.permit(CLUSTERS, action, &cluster.project, &cluster.server).map(|()| cluster).map_err(|_| denied())
    }

    /// By server.
    async fn count_apps(&self, known: &Known) -> Result<BTreeMap<String, usize>, crate::Error> {
        let mut counts = BTreeMap::new();
        let mut count = |mut app: Value| {
            let destination = app.pointer_mut("/spec/destination").map(Value::take).unwrap_or_default();
            if let Ok(cluster) = known.clusters.resolve(&understood(destination)) {
                *counts.entry(cluster.server.clone()).or_default() += 1;
            }
        };
        match self.plane.collection(Kind::Application)?.list("", Part::Everything, &mut count).await {
            Ok(()) | Err(cluster::Error::NoDefinition { .. } | cluster::Error::Forbidden(_)) => Ok(counts),
            Err(error) => Err(error.into()),
        }
    }

    pub(super) async fn require_reachable(&self, cluster: &Cluster, check: Check) -> Result<(), Error> {
        match self.try_cluster(cluster, check).await {
            (ConnectionState::Failed(cause), _) => Err(self.unreachable(cluster.server.clone(), cause)),
            _ => Ok(()),
        }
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
        // Whoever wrote the Secret must not get a program run, or a cloud's identity used, on this machine.
        if check != Check::Skip && (config.exec_provider_config.is_some() || config.aws_auth_config.is_some()) {
            return (ConnectionState::Unknown("only the controller obtains its credentials".to_owned()), String::new());
        }
        let attempt = async {
            let version = self.client_of(cluster).await?.apiserver_version().await;
            version.map(|version| version.git_version).map_err(|error| root_cause(&error))
        };
        self.probes.try_once((&cluster.server, config.to_json_string()), check, attempt).await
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

/// The keys that storing `new` would change. `adjust` takes out of the stored entry what is not to count.
pub(super) fn differences(new: &Cluster, stored: &Secret, adjust: impl FnOnce(&mut Cluster)) -> Vec<&'static str> {
    let Ok(mut old) = Cluster::from_secret(stored) else { return vec!["config"] };
    adjust(&mut old);
    let mut keys = draft(new).differences(stored);
    keys.retain(|key| *key != "config" || old.config != new.config);
    keys.extend((old.labels != new.labels).then_some("labels"));
    keys.extend((old.annotations != new.annotations).then_some("annotations"));
    keys
}

fn require_address(server: &str) -> Result<(), Error> {
    let uri = server.parse::<http::Uri>().unwrap_or_default();
    if matches!(uri.scheme_str(), Some("http" | "https")) && without_password(server) == server {
        return Ok(());
    }
    Err(Error::Unfit(format!("{:?} is not the URL of an API server", without_password(server))))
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
