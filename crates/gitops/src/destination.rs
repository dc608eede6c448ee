//! The clusters that apps deploy to, from their Secrets.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use tiphys_api::cd::names::{IN_CLUSTER_NAME, IN_CLUSTER_SERVER, annotation, label, secret_type};
use tiphys_api::cd::{ApplicationDestination, ClusterConfig};
use tiphys_api::json::{DecodeError, Json};
use tiphys_api::k8s;

use crate::resource::ResourceKey;
use crate::settings::Settings;

#[derive(Clone, Default, PartialEq)]
pub struct Cluster {
    /// With no slash at its end.
    pub server: String,
    pub name: String,
    /// The only namespaces that are watched and written. Empty means all.
    pub namespaces: Vec<String>,
    /// Whether cluster-scoped objects are managed in spite of `namespaces`.
    pub cluster_resources: bool,
    /// A project that may deploy here without listing the cluster.
    pub project: String,
    pub config: ClusterConfig,
    pub shard: Option<i64>,
    /// Empty for the controller's own cluster while no Secret describes it.
    pub secret_name: String,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}

/// A cluster Secret that cannot be used. The message quotes none of its credentials.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the cluster Secret {secret_name} cannot be read: {cause}")]
pub struct SecretProblem {
    pub secret_name: String,
    server: String,
    name: String,
    pub cause: String,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DestinationError {
    #[error("Destination server missing from app spec")]
    Missing,
    #[error("application destination can't have both name and server defined: {name} {server}")]
    NameAndServer { name: String, server: String },
    #[error("error getting cluster by server {0:?}: cluster {0:?} not found")]
    UnknownServer(String),
    #[error("there are no clusters with this name: {0}")]
    UnknownName(String),
    #[error("there are {} clusters with the same name: [{}]", .0.len(), .0.join(" "))]
    AmbiguousName(Vec<String>),
    #[error("cluster {IN_CLUSTER_SERVER:?} is disabled by cluster.inClusterEnabled in argocd-cm")]
    InClusterDisabled,
    #[error(transparent)]
    Unreadable(#[from] SecretProblem),
}

impl DestinationError {
    /// Whether no Secret speaks of the cluster, as opposed to one that needs mending.
    pub fn is_unregistered(&self) -> bool {
        !matches!(self, Self::Unreadable(_) | Self::AmbiguousName(_) | Self::NameAndServer { .. })
    }

    /// What is wrong with a destination whichever clusters there are.
    pub(crate) fn of_form(destination: &ApplicationDestination) -> Option<Self> {
        match (destination.name.as_str(), destination.server.as_str()) {
            ("", "") => Some(Self::Missing),
            ("", _) | (_, "") => None,
            (name, server) => Some(Self::NameAndServer { name: name.to_owned(), server: server.to_owned() }),
        }
    }
}

impl Cluster {
    /// The cluster that the controller is connected to.
    pub fn in_cluster() -> Self {
        Self { server: IN_CLUSTER_SERVER.to_owned(), name: IN_CLUSTER_NAME.to_owned(), ..Self::default() }
    }

    pub fn from_secret(secret: &k8s::Secret) -> Result<Self, SecretProblem> {
        let text = |key: &str| match secret.string_data.as_ref().and_then(|data| data.get(key)) {
            Some(text) => text.clone(),
            None => {
                let bytes = secret.data.as_ref().and_then(|data| data.get(key));
                bytes.map(|bytes| String::from_utf8_lossy(&bytes.0).into_owned()).unwrap_or_default()
            }
        };
        let namespaces = text("namespaces");
        let mut cluster = Self {
            server: text("server").trim().trim_end_matches('/').to_owned(),
            name: text("name"),
            namespaces: namespaces.split(',').map(str::trim).filter(|it| !it.is_empty()).map(str::to_owned).collect(),
            cluster_resources: text("clusterResources") == "true",
            project: text("project"),
            config: ClusterConfig::default(),
            shard: text("shard").parse().ok(),
            secret_name: secret.metadata.name.clone().unwrap_or_default(),
            labels: secret.metadata.labels.clone().unwrap_or_default(),
            annotations: secret.metadata.annotations.clone().unwrap_or_default(),
        };
        cluster.labels.remove(label::SECRET_TYPE);
        // The last-applied annotation repeats the credentials.
        cluster.annotations.retain(|key, _| key != annotation::LAST_APPLIED && key != annotation::MANAGED_BY);
        let config =
            if cluster.server.is_empty() { Err("it has no server".to_owned()) } else { read_config(&text("config")) };
        match config {
            Ok(config) => Ok(Self { config, ..cluster }),
            Err(cause) => Err(SecretProblem {
                secret_name: cluster.secret_name,
                server: cluster.server,
                name: cluster.name,
                cause,
            }),
        }
    }

    pub fn is_in_cluster(&self) -> bool {
        self.server == IN_CLUSTER_SERVER
    }

    /// Whether the controller reaches the cluster as itself. Of its own cluster's Secret only these credentials count.
    pub fn uses_own_identity(&self) -> bool {
        let ClusterConfig { username, password, bearer_token, .. } = &self.config;
        self.is_in_cluster() && username.is_empty() && password.is_empty() && bearer_token.is_empty()
    }

    /// Whether such an object is within reach, and of a kind that the settings do not exclude.
    pub fn shows(&self, key: &ResourceKey, settings: &Settings) -> bool {
        self.reaches(&key.namespace) && !settings.excludes(&key.group, &key.kind, &self.server)
    }

    /// Whether objects of a namespace may be managed. The empty one stands for cluster-scoped objects.
    pub fn reaches(&self, namespace: &str) -> bool {
        match namespace {
            _ if self.namespaces.is_empty() => true,
            "" => self.cluster_resources,
            _ => self.namespaces.iter().any(|listed| listed == namespace),
        }
    }

    /// Whether the apps that deploy here are to be left alone.
    pub fn is_paused(&self) -> bool {
        self.annotations.get(annotation::SKIP_RECONCILE).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }
}

fn without_config(secret: &k8s::Secret) -> Option<Cluster> {
    let mut secret = secret.clone();
    secret.string_data.get_or_insert_default().insert("config".to_owned(), String::new());
    Cluster::from_secret(&secret).ok()
}

fn read_config(text: &str) -> Result<ClusterConfig, String> {
    if text.trim().is_empty() {
        return Ok(ClusterConfig::default());
    }
    ClusterConfig::from_json_str(text).map_err(|error| match error {
        DecodeError::Syntax(cause) => format!("config is not JSON: {cause}"),
        DecodeError::Field(problem) if problem.path.is_root() => "config is not a JSON object".to_owned(),
        DecodeError::Field(problem) => format!("config.{} has the wrong type or encoding", problem.path),
    })
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cluster").field("server", &self.server).field("name", &self.name).finish_non_exhaustive()
    }
}

/// An immutable snapshot of the registered clusters.
#[derive(Clone, Debug, PartialEq)]
pub struct Clusters {
    clusters: Vec<Arc<Cluster>>,
    problems: Vec<SecretProblem>,
    /// Those whose credentials cannot be read, without them.
    unusable: Vec<Cluster>,
}

impl Default for Clusters {
    fn default() -> Self {
        Self { clusters: vec![Arc::new(Cluster::in_cluster())], problems: Vec::new(), unusable: Vec::new() }
    }
}

impl Clusters {
    /// Picks the cluster Secrets by their label. Of several for one server, the first by name is used.
    pub fn new<'a>(secrets: impl IntoIterator<Item = &'a k8s::Secret>, settings: &Settings) -> Self {
        let mut secrets: Vec<_> = secrets.into_iter().filter(|secret| describes_cluster(secret)).collect();
        secrets.sort_by_key(|secret| &secret.metadata.name);
        let (mut clusters, mut problems, mut unusable) = (Vec::new(), Vec::new(), Vec::new());
        for secret in secrets {
            match Cluster::from_secret(secret) {
                Ok(cluster) => clusters.push(Arc::new(cluster)),
                Err(problem) => {
                    problems.push(problem);
                    unusable.extend(without_config(secret));
                }
            }
        }
        // A Secret that restricts the controller's own cluster must not lift the restriction by being broken.
        let is_described = clusters.iter().any(|cluster| cluster.is_in_cluster())
            || problems.iter().any(|problem| problem.server == IN_CLUSTER_SERVER);
        if !is_described {
            clusters.push(Arc::new(Cluster::in_cluster()));
        }
        clusters.retain(|cluster| settings.is_in_cluster_enabled || !cluster.is_in_cluster());
        Self { clusters, problems, unusable }
    }

    /// Also those that cannot be reached for a fault in their Secret, which must not cost them their generated apps.
    pub fn registered(&self) -> impl Iterator<Item = &Cluster> {
        self.clusters.iter().map(Arc::as_ref).chain(&self.unusable)
    }

    pub fn all(&self) -> &[Arc<Cluster>] {
        &self.clusters
    }

    pub fn problems(&self) -> &[SecretProblem] {
        &self.problems
    }

    pub fn resolve(&self, destination: &ApplicationDestination) -> Result<&Arc<Cluster>, DestinationError> {
        if let Some(error) = DestinationError::of_form(destination) {
            return Err(error);
        }
        let server = match destination.server.as_str() {
            "" => self.server_named(&destination.name)?,
            server => server.trim_end_matches('/'),
        };
        self.clusters.iter().find(|cluster| cluster.server == server).ok_or_else(|| {
            match self.problems.iter().find(|problem| problem.server == server) {
                Some(problem) => problem.clone().into(),
                None if server == IN_CLUSTER_SERVER => DestinationError::InClusterDisabled,
                None => DestinationError::UnknownServer(server.to_owned()),
            }
        })
    }

    /// `in-cluster` names the controller's own cluster, even where a Secret calls it otherwise, unless it names another.
    fn server_named(&self, name: &str) -> Result<&str, DestinationError> {
        let named = self.clusters.iter().filter(|cluster| cluster.name == name && !cluster.secret_name.is_empty());
        let servers: Vec<_> = named.map(|cluster| cluster.server.as_str()).collect();
        match (servers.as_slice(), self.problems.iter().find(|problem| problem.name == name)) {
            ([server], _) => Ok(server),
            ([], Some(problem)) => Err(problem.clone().into()),
            ([], None) if name == IN_CLUSTER_NAME => Ok(IN_CLUSTER_SERVER),
            ([], None) => Err(DestinationError::UnknownName(name.to_owned())),
            _ => Err(DestinationError::AmbiguousName(servers.into_iter().map(str::to_owned).collect())),
        }
    }
}

fn describes_cluster(secret: &k8s::Secret) -> bool {
    let type_ = secret.metadata.labels.as_ref().and_then(|labels| labels.get(label::SECRET_TYPE));
    type_.is_some_and(|type_| type_ == secret_type::CLUSTER)
}
