//! How to reach a cluster: the JSON under `config` in its Secret.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::k8s::ByteString;
use crate::wire::record;

record! {
    /// Holds credentials, which `Debug` shows.
    pub struct ClusterConfig {
        username: String,
        password: String,
        bearer_token: String,
        tls_client_config: TlsClientConfig = always,
        aws_auth_config: Option<AwsAuthConfig>,
        exec_provider_config: Option<ExecProviderConfig>,
        disable_compression: bool,
        proxy_url: String,
    }

    /// Certificates and the key are in PEM.
    pub struct TlsClientConfig {
        insecure: bool = always,
        server_name: String,
        cert_data: ByteString,
        key_data: ByteString,
        ca_data: ByteString,
    }

    pub struct AwsAuthConfig {
        cluster_name: String,
        role_arn as "roleARN": String,
        profile: String,
    }

    /// A program that prints credentials, as in a kubeconfig.
    pub struct ExecProviderConfig {
        command: String,
        args: Vec<String>,
        env: BTreeMap<String, String>,
        api_version: String,
        install_hint: String,
        provide_cluster_info: bool,
        config: Option<Value>,
    }
}
