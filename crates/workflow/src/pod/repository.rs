//! From the configuration of an artifact repository to the location of a step's folder in it.

use tiphys_api::workflow::{
    ArtifactLocation, ArtifactRepository, ArtifactoryArtifact, AzureArtifact, GcsArtifact, HdfsArtifact, OssArtifact,
    PluginArtifact, S3Artifact,
};

use super::config::DEFAULT_KEY_FORMAT;

/// A value for [`PodConfig::artifact_repository`](super::PodConfig): the store, with its key format as the key.
pub fn repository_location(repository: &ArtifactRepository) -> ArtifactLocation {
    let ArtifactRepository { archive_logs, s3, artifactory, hdfs, oss, gcs, azure, plugin } = repository.clone();
    let or_default = |format: String| if format.is_empty() { DEFAULT_KEY_FORMAT.to_owned() } else { format };
    let mut location = ArtifactLocation { archive_logs, ..ArtifactLocation::default() };
    // Of several stores, Argo takes the first in this order.
    if let Some(at) = artifactory {
        let url = format!("{}/{}", at.repo_url.trim_end_matches('/'), or_default(at.key_format));
        location.artifactory = Some(Box::new(ArtifactoryArtifact { url, auth: at.auth }));
    } else if let Some(at) = azure {
        let blob = or_default(at.blob_name_format);
        location.azure = Some(Box::new(AzureArtifact { blob, container: at.container }));
    } else if let Some(at) = gcs {
        location.gcs = Some(Box::new(GcsArtifact { key: or_default(at.key_format), bucket: at.bucket }));
    } else if let Some(at) = hdfs {
        let path = or_default(at.path_format);
        location.hdfs = Some(Box::new(HdfsArtifact { path, force: at.force, config: at.config }));
    } else if let Some(at) = oss {
        location.oss = Some(Box::new(OssArtifact { key: or_default(at.key_format), bucket: at.bucket }));
    } else if let Some(at) = plugin {
        let (name, configuration, key) = (at.name, at.configuration, or_default(at.key_format));
        location.plugin = Some(Box::new(PluginArtifact { name, configuration, key, ..PluginArtifact::default() }));
    } else if let Some(at) = s3 {
        let key = if at.key_format.is_empty() && !at.key_prefix.is_empty() {
            format!("{}/{DEFAULT_KEY_FORMAT}", at.key_prefix.trim_end_matches('/'))
        } else {
            or_default(at.key_format)
        };
        location.s3 = Some(Box::new(S3Artifact { key, bucket: at.bucket }));
    }
    location
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use tiphys_api::json::Json;

    use super::*;

    fn location(repository: Value) -> Value {
        repository_location(&ArtifactRepository::from_json(repository).unwrap()).to_json()
    }

    #[test]
    fn the_key_is_the_format_or_else_the_default_below_any_prefix() {
        let formatted = json!({"archiveLogs": true, "s3": {"bucket": "b", "keyFormat": "f", "keyPrefix": "p"}});
        assert_eq!(location(formatted), json!({"archiveLogs": true, "s3": {"bucket": "b", "key": "f"}}));
        assert_eq!(location(json!({"s3": {"keyPrefix": "p/"}}))["s3"]["key"], "p/{{workflow.name}}/{{pod.name}}");
        assert_eq!(location(json!({"gcs": {"bucket": "b"}}))["gcs"]["key"], DEFAULT_KEY_FORMAT);
        let artifactory = json!({"artifactory": {"repoURL": "http://host/repo/", "keyFormat": "f"}});
        assert_eq!(location(artifactory)["artifactory"]["url"], "http://host/repo/f");
    }
}
