//! A kubeconfig's contexts, as clusters to be registered.

use std::fs;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use kube::config::Kubeconfig;
use tiphys_api::cd::names::IN_CLUSTER_SERVER;
use tiphys_api::cd::{ClusterConfig, TlsClientConfig};
use tiphys_api::k8s::ByteString;
use tiphys_api::manifest;

use super::Error;
use crate::cluster::{self, Cluster, Connection, Kind, Part};

pub struct Context {
    pub name: String,
    pub is_current: bool,
    /// The kubeconfig's name for it.
    pub cluster: String,
    pub server: String,
    entry: kube::config::Cluster,
}

/// Where the controller is to find a cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Endpoint {
    Kubeconfig,
    /// Where the cluster itself says, in `kube-public/cluster-info`.
    KubePublic,
    /// It is the cluster that the controller runs in.
    Internal,
}

/// By name.
pub fn contexts(connection: &Connection) -> Result<Vec<Context>, crate::Error> {
    let Kubeconfig { contexts, clusters, current_context, .. } =
        connection.read_kubeconfig()?.ok_or(cluster::Error::NoKubeconfig)?;
    let complete = contexts.into_iter().filter_map(|context| {
        let cluster = context.context?.cluster;
        let entry = clusters.iter().find(|named| named.name == cluster)?.cluster.clone()?;
        Some(Context {
            is_current: current_context.as_ref() == Some(&context.name),
            name: context.name,
            cluster,
            server: entry.server.as_ref()?.trim_end_matches('/').to_owned(),
            entry,
        })
    });
    let mut contexts: Vec<_> = complete.collect();
    contexts.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(contexts)
}

impl Context {
    /// The address, and how to connect to it. None of the user's own credentials are among that.
    pub(super) async fn endpoint(
        &self,
        endpoint: Endpoint,
        via: &Cluster,
    ) -> Result<(String, ClusterConfig), crate::Error> {
        let entry = &self.entry;
        let authority = match (&entry.certificate_authority_data, &entry.certificate_authority) {
            (Some(data), _) => decode(data)?,
            (None, Some(path)) => fs::read(path).map_err(crate::Error::file(Path::new(path)))?,
            (None, None) => Vec::new(),
        };
        let (server, authority) = match endpoint {
            Endpoint::Kubeconfig => (self.server.clone(), authority),
            Endpoint::Internal => (IN_CLUSTER_SERVER.to_owned(), authority),
            Endpoint::KubePublic => published(via).await?,
        };
        let config = ClusterConfig {
            tls_client_config: TlsClientConfig {
                insecure: entry.insecure_skip_tls_verify == Some(true),
                server_name: entry.tls_server_name.clone().unwrap_or_default(),
                ca_data: ByteString(authority),
                ..TlsClientConfig::default()
            },
            disable_compression: entry.disable_compression == Some(true),
            proxy_url: entry.proxy_url.clone().unwrap_or_default(),
            ..ClusterConfig::default()
        };
        Ok((server, config))
    }
}

async fn published(cluster: &Cluster) -> Result<(String, Vec<u8>), crate::Error> {
    let info = cluster.collection(Kind::ConfigMap, Some("kube-public"))?.get("cluster-info", Part::Everything).await?;
    let text = info.as_ref().and_then(|info| info["data"]["kubeconfig"].as_str());
    let kubeconfig = manifest::parse_value(text.unwrap_or_default()).unwrap_or_default();
    let entry = &kubeconfig["clusters"][0]["cluster"];
    let missing =
        || Error::Unfit("the cluster publishes no address in the ConfigMap kube-public/cluster-info".to_owned());
    let server = entry["server"].as_str().ok_or_else(missing)?.trim_end_matches('/');
    Ok((server.to_owned(), decode(entry["certificate-authority-data"].as_str().unwrap_or_default())?))
}

fn decode(data: &str) -> Result<Vec<u8>, Error> {
    let data: String = data.split_whitespace().collect();
    BASE64_STANDARD.decode(data).map_err(|_| Error::Unfit("certificate-authority-data is not base64".to_owned()))
}
