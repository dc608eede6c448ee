//! What may be shown of a cluster.

use serde_json::{Value, json};
use tiphys_api::cd::{ClusterConfig, TlsClientConfig};
use tiphys_api::json::Json;
use tiphys_gitops::destination::Cluster;
use tiphys_gitops::repository::without_password;

use super::{ConnectionState, without_empty};

pub struct ClusterEntry {
    /// Without its credentials.
    pub cluster: Cluster,
    pub has_client_certificate: bool,
    pub has_password: bool,
    pub has_token: bool,
    pub version: String,
    pub connection: ConnectionState,
    /// Of the control plane's namespace.
    pub applications: usize,
}

impl ClusterEntry {
    pub(super) fn new(cluster: &Cluster, applications: usize, connection: ConnectionState, version: String) -> Self {
        let (given, tls) = (&cluster.config, &cluster.config.tls_client_config);
        let config = ClusterConfig {
            tls_client_config: TlsClientConfig {
                insecure: tls.insecure,
                server_name: tls.server_name.clone(),
                ..TlsClientConfig::default()
            },
            aws_auth_config: given.aws_auth_config.clone(),
            disable_compression: given.disable_compression,
            proxy_url: without_password(&given.proxy_url),
            ..ClusterConfig::default()
        };
        Self {
            cluster: Cluster { config, ..cluster.clone() },
            has_client_certificate: !tls.cert_data.0.is_empty(),
            has_password: !given.username.is_empty(),
            has_token: !given.bearer_token.is_empty(),
            version,
            connection,
            applications,
        }
    }

    /// As Argo CD's API gives it.
    pub fn to_json(&self) -> Value {
        let (cluster, state) = (&self.cluster, self.connection.to_json());
        let info =
            json!({"connectionState": state, "serverVersion": self.version, "applicationsCount": self.applications});
        without_empty(json!({
            "server": cluster.server, "name": cluster.name, "project": cluster.project, "shard": cluster.shard,
            "namespaces": cluster.namespaces, "clusterResources": cluster.cluster_resources,
            "labels": cluster.labels, "annotations": cluster.annotations, "config": cluster.config.to_json(),
            "connectionState": state, "serverVersion": self.version, "info": without_empty(info),
        }))
    }
}
