//! The default place for a workflow's artifacts.

use super::{AzureBlobContainer, BasicAuth, GcsBucket, HdfsConfig, OssBucket, S3Bucket};
use crate::wire::record;

record! {
    /// Selects an [`ArtifactRepository`] kept in a ConfigMap.
    pub struct ArtifactRepositoryRef {
        config_map: String,
        key: String,
    }

    /// The repository that a run settled on.
    pub struct ArtifactRepositoryRefStatus {
        namespace: String,
        default: bool,
        artifact_repository: Option<ArtifactRepository>,
        ..reference: ArtifactRepositoryRef,
    }

    pub struct ArtifactRepository {
        archive_logs: Option<bool>,
        s3: Option<Box<S3ArtifactRepository>>,
        artifactory: Option<Box<ArtifactoryArtifactRepository>>,
        hdfs: Option<Box<HdfsArtifactRepository>>,
        oss: Option<Box<OssArtifactRepository>>,
        gcs: Option<Box<GcsArtifactRepository>>,
        azure: Option<Box<AzureArtifactRepository>>,
        plugin: Option<Box<PluginArtifactRepository>>,
    }

    pub struct S3ArtifactRepository {
        key_format: String,
        key_prefix: String,
        ..bucket: S3Bucket,
    }

    pub struct ArtifactoryArtifactRepository {
        repo_url as "repoURL": String,
        key_format: String,
        ..auth: BasicAuth,
    }

    pub struct HdfsArtifactRepository {
        path_format: String,
        force: bool,
        ..config: HdfsConfig,
    }

    pub struct OssArtifactRepository {
        key_format: String,
        ..bucket: OssBucket,
    }

    pub struct GcsArtifactRepository {
        key_format: String,
        ..bucket: GcsBucket,
    }

    pub struct AzureArtifactRepository {
        blob_name_format: String,
        ..container: AzureBlobContainer,
    }

    pub struct PluginArtifactRepository {
        name: String = always,
        key_format: String,
        configuration: String = always,
    }
}
