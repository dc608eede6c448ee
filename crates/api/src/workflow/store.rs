//! An artifact's address in each kind of store.

use crate::k8s::{ConfigMapKeySelector, SecretKeySelector};
use crate::wire::record;

record! {
    pub struct S3Artifact {
        key: String,
        ..bucket: S3Bucket,
    }

    pub struct S3Bucket {
        endpoint: String,
        bucket: String,
        region: String,
        insecure: Option<bool>,
        addressing_style: String,
        access_key_secret: Option<SecretKeySelector>,
        secret_key_secret: Option<SecretKeySelector>,
        session_token_secret: Option<SecretKeySelector>,
        ca_secret: Option<SecretKeySelector>,
        role_arn as "roleARN": String,
        use_sdk_creds as "useSDKCreds": bool,
        create_bucket_if_not_present: Option<CreateS3BucketOptions>,
        encryption_options: Option<S3EncryptionOptions>,
    }

    pub struct CreateS3BucketOptions {
        object_locking: bool,
    }

    pub struct S3EncryptionOptions {
        enable_encryption: bool,
        kms_key_id: String,
        kms_encryption_context: String,
        server_side_customer_key_secret: Option<SecretKeySelector>,
    }

    pub struct GitArtifact {
        repo: String = always,
        revision: String,
        branch: String,
        single_branch: bool,
        depth: Option<u64>,
        fetch: Vec<String>,
        disable_submodules: bool,
        username_secret: Option<SecretKeySelector>,
        password_secret: Option<SecretKeySelector>,
        ssh_private_key_secret: Option<SecretKeySelector>,
        insecure_ignore_host_key: bool,
        insecure_skip_tls as "insecureSkipTLS": bool,
    }

    pub struct HttpArtifact {
        url: String = always,
        headers: Vec<Header>,
        auth: Option<HttpAuth>,
        save_stream_via_file: bool,
    }

    pub struct Header {
        name: String = always,
        value: String = always,
    }

    pub struct HttpAuth {
        client_cert: ClientCertAuth,
        oauth2: OAuth2Auth,
        basic_auth: BasicAuth,
    }

    pub struct BasicAuth {
        username_secret: Option<SecretKeySelector>,
        password_secret: Option<SecretKeySelector>,
    }

    pub struct ClientCertAuth {
        client_cert_secret: Option<SecretKeySelector>,
        client_key_secret: Option<SecretKeySelector>,
    }

    pub struct OAuth2Auth {
        client_id_secret as "clientIDSecret": Option<SecretKeySelector>,
        client_secret_secret: Option<SecretKeySelector>,
        token_url_secret as "tokenURLSecret": Option<SecretKeySelector>,
        scopes: Vec<String>,
        endpoint_params: Vec<OAuth2EndpointParam>,
    }

    pub struct OAuth2EndpointParam {
        key: String = always,
        value: String,
    }

    pub struct ArtifactoryArtifact {
        url: String = always,
        ..auth: BasicAuth,
    }

    pub struct HdfsArtifact {
        path: String = always,
        force: bool,
        ..config: HdfsConfig,
    }

    pub struct HdfsConfig {
        addresses: Vec<String>,
        hdfs_user: String,
        data_transfer_protection: String,
        krb_ccache_secret as "krbCCacheSecret": Option<SecretKeySelector>,
        krb_keytab_secret: Option<SecretKeySelector>,
        krb_username: String,
        krb_realm: String,
        krb_config_config_map: Option<ConfigMapKeySelector>,
        krb_service_principal_name: String,
    }

    /// Contents given in the manifest.
    pub struct RawArtifact {
        data: String = always,
    }

    pub struct OssArtifact {
        key: String = always,
        ..bucket: OssBucket,
    }

    pub struct OssBucket {
        endpoint: String,
        bucket: String,
        access_key_secret: Option<SecretKeySelector>,
        secret_key_secret: Option<SecretKeySelector>,
        security_token: String,
        use_sdk_creds as "useSDKCreds": bool,
        create_bucket_if_not_present: bool,
        lifecycle_rule: Option<OssLifecycleRule>,
    }

    pub struct OssLifecycleRule {
        mark_infrequent_access_after_days: i32,
        mark_deletion_after_days: i32,
    }

    pub struct GcsArtifact {
        key: String = always,
        ..bucket: GcsBucket,
    }

    pub struct GcsBucket {
        bucket: String,
        service_account_key_secret: Option<SecretKeySelector>,
    }

    pub struct AzureArtifact {
        blob: String = always,
        ..container: AzureBlobContainer,
    }

    pub struct AzureBlobContainer {
        endpoint: String = always,
        container: String = always,
        account_key_secret: Option<SecretKeySelector>,
        use_sdk_creds as "useSDKCreds": bool,
    }

    pub struct PluginArtifact {
        name: String,
        configuration: String,
        connection_timeout_seconds: i32,
        key: String = always,
    }
}
