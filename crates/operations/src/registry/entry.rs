//! What may be shown of a cluster.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tiphys_api::cd::names::IN_CLUSTER_SERVER;
use tiphys_api::cd::{ClusterConfig, TlsClientConfig};
use tiphys_api::json::Json;
use tiphys_api::k8s::Secret;
use tiphys_gitops::destination::Cluster;
use tiphys_gitops::repository::without_password;

use super::{ConnectionState, Error, without_empty};

pub struct ClusterEntry {
    /// Without its credentials.
    pub cluster: Cluster,
    /// A server does not tell its clients.
    pub logins: Option<Logins>,
    pub version: String,
    pub connection: ConnectionState,
    /// Of the control plane's namespace.
    pub applications: usize,
}

/// The ways to log in that a cluster's Secret has.
#[derive(Clone, Copy)]
pub struct Logins {
    pub client_certificate: bool,
    pub password: bool,
    pub token: bool,
}

impl ClusterEntry {
    pub(crate) fn new(cluster: &Cluster, applications: usize, connection: ConnectionState, version: String) -> Self {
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
            logins: Some(Logins {
                client_certificate: !tls.cert_data.0.is_empty(),
                password: !given.username.is_empty(),
                token: !given.bearer_token.is_empty(),
            }),
            version,
            connection,
            applications,
        }
    }

    pub(super) fn from_json(object: &Value) -> Result<Self, crate::Error> {
        let info = &object["info"];
        let applications = info["applicationsCount"].as_u64().unwrap_or_default() as usize;
        let version = info["serverVersion"].as_str().unwrap_or_default().to_owned();
        let connection = ConnectionState::from_json(&info["connectionState"]);
        Ok(Self { logins: None, ..Self::new(&cluster_from_json(object)?, applications, connection, version) })
    }

    /// As Argo CD's API gives it.
    pub fn to_json(&self) -> Value {
        let (mut object, state) = (cluster_to_json(&self.cluster), self.connection.to_json());
        let info =
            json!({"connectionState": state, "serverVersion": self.version, "applicationsCount": self.applications});
        object["info"] = without_empty(info);
        object["connectionState"] = state;
        object["serverVersion"] = self.version.as_str().into();
        without_empty(object)
    }
}

/// With whatever credentials it has.
pub(super) fn cluster_to_json(cluster: &Cluster) -> Value {
    json!({
        "server": cluster.server, "name": cluster.name, "project": cluster.project, "shard": cluster.shard,
        "namespaces": cluster.namespaces, "clusterResources": cluster.cluster_resources,
        "labels": cluster.labels, "annotations": cluster.annotations, "config": cluster.config.to_json(),
    })
}

/// From the Cluster of Argo CD's API, whose fields are the keys of a cluster's Secret.
pub fn cluster_from_json(object: &Value) -> Result<Cluster, crate::Error> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let given = |value: &Value| -> BTreeMap<_, _> {
        let fields = value.as_object().into_iter().flatten().filter(|(_, field)| !field.is_null());
        fields.map(|(key, field)| (key.clone(), text(field))).collect()
    };
    let mut secret = Secret { string_data: Some(given(object)), ..Secret::default() };
    (secret.metadata.labels, secret.metadata.annotations) =
        (Some(given(&object["labels"])), Some(given(&object["annotations"])));
    // A change need not name the server, which a Secret must.
    let server = secret.string_data.get_or_insert_default().insert("server".to_owned(), IN_CLUSTER_SERVER.to_owned());
    let cluster = Cluster::from_secret(&secret).map_err(|problem| Error::Unfit(problem.cause))?;
    Ok(Cluster {
        server: server.unwrap_or_default().trim().trim_end_matches('/').to_owned(),
        namespaces: object["namespaces"].as_array().into_iter().flatten().map(text).collect(),
        ..cluster
    })
}
