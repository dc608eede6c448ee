//! Changes to a registered cluster.

use std::collections::BTreeMap;

use tiphys_api::cd::{ClusterConfig, TlsClientConfig};
use tiphys_gitops::destination::Cluster;
use tiphys_gitops::repository::without_password;

use super::Error;

/// What is `None` stays as it is.
#[derive(Default)]
pub struct ClusterChanges {
    /// It cannot be changed, so this must be the one that the cluster has.
    pub server: Option<String>,
    pub name: Option<String>,
    pub namespaces: Option<Vec<String>>,
    pub labels: Option<BTreeMap<String, String>>,
    pub annotations: Option<BTreeMap<String, String>>,
    pub project: Option<String>,
    pub cluster_resources: Option<bool>,
    pub shard: Option<Option<i64>>,
    /// If it has no credential, the stored one stays.
    pub config: Option<ClusterConfig>,
}

const FIELDS: [&str; 8] =
    ["name", "namespaces", "labels", "annotations", "project", "clusterResources", "shard", "config"];

impl ClusterChanges {
    /// Takes the fields of `given` that have these names in Argo CD's API. No names means all.
    pub fn of(given: Cluster, fields: &[String]) -> Result<Self, crate::Error> {
        if let Some(other) = fields.iter().find(|field| !FIELDS.contains(&field.as_str())) {
            return Err(Error::Unfit(format!(
                "updatedFields has {other:?}, which is not one of {}",
                FIELDS.join(", ")
            ))
            .into());
        }
        let [name, namespaces, labels, annotations, project, cluster_resources, shard, config] =
            FIELDS.map(|name| fields.is_empty() || fields.iter().any(|field| field == name));
        Ok(Self {
            server: Some(given.server).filter(|server| fields.is_empty() && !server.is_empty()),
            name: name.then_some(given.name),
            namespaces: namespaces.then_some(given.namespaces),
            labels: labels.then_some(given.labels),
            annotations: annotations.then_some(given.annotations),
            project: project.then_some(given.project),
            cluster_resources: cluster_resources.then_some(given.cluster_resources),
            shard: shard.then_some(given.shard),
            config: config.then_some(given.config),
        })
    }

    pub(super) fn fields(&self) -> impl Iterator<Item = &'static str> + use<> {
        let Self { name, namespaces, labels, annotations, project, cluster_resources, shard, config, .. } = self;
        let given = [
            name.is_some(),
            namespaces.is_some(),
            labels.is_some(),
            annotations.is_some(),
            project.is_some(),
            cluster_resources.is_some(),
            shard.is_some(),
            config.is_some(),
        ];
        FIELDS.into_iter().zip(given).filter_map(|(field, is_given)| is_given.then_some(field))
    }

    pub(super) fn applied_to(self, before: Cluster) -> Cluster {
        Cluster {
            name: self.name.unwrap_or(before.name),
            namespaces: self.namespaces.unwrap_or(before.namespaces),
            labels: self.labels.unwrap_or(before.labels),
            annotations: self.annotations.unwrap_or(before.annotations),
            project: self.project.unwrap_or(before.project),
            cluster_resources: self.cluster_resources.unwrap_or(before.cluster_resources),
            shard: self.shard.unwrap_or(before.shard),
            config: self.config.unwrap_or(before.config),
            ..before
        }
    }
}

/// What a client sends back lacks what it was not shown. The stored credential stays only if its way does too.
pub(super) fn updated_config(stored: &ClusterConfig, mut given: ClusterConfig) -> Result<ClusterConfig, Error> {
    if given.proxy_url == without_password(&stored.proxy_url) {
        given.proxy_url.clone_from(&stored.proxy_url);
    }
    if given.tls_client_config.ca_data.0.is_empty() && !given.tls_client_config.insecure {
        given.tls_client_config.ca_data.clone_from(&stored.tls_client_config.ca_data);
    }
    let has_credential = |it: &ClusterConfig| {
        let texts = [it.password.as_bytes(), it.bearer_token.as_bytes(), &it.tls_client_config.key_data.0];
        texts.iter().any(|text| !text.is_empty()) || it.exec_provider_config.is_some()
    };
    let has_other_identity = given.aws_auth_config.is_some() && given.aws_auth_config != stored.aws_auth_config;
    if has_credential(&given) || has_other_identity || (!has_credential(stored) && stored.aws_auth_config.is_none()) {
        return Ok(given);
    }
    let way = |it: &ClusterConfig| {
        let TlsClientConfig { insecure, server_name, ca_data, .. } = it.tls_client_config.clone();
        (it.proxy_url.clone(), server_name, (!insecure).then_some(ca_data))
    };
    if way(&given) != way(stored) {
        return Err(Error::Rerouted);
    }
    Ok(ClusterConfig { disable_compression: given.disable_compression, ..stored.clone() })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use tiphys_api::json::Json;

    use super::*;

    #[test]
    fn a_stored_token_stays_unless_it_would_go_another_way() {
        let config = |value: Value| ClusterConfig::from_json(value).unwrap();
        let stored = config(json!({"bearerToken": "t", "tlsClientConfig": {"caData": "YQ=="}}));
        assert_eq!(updated_config(&stored, config(json!({}))).unwrap(), stored);
        assert_eq!(updated_config(&stored, config(json!({"bearerToken": "u"}))).unwrap().bearer_token, "u");
        for other in [
            json!({"proxyUrl": "http://proxy.test"}),
            json!({"tlsClientConfig": {"insecure": true}}),
            json!({"tlsClientConfig": {"caData": "Yg=="}}),
            json!({"tlsClientConfig": {"serverName": "other.test"}}),
        ] {
            assert!(matches!(updated_config(&stored, config(other)), Err(Error::Rerouted)));
        }
    }
}
