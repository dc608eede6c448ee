//! Which artifact repository a run uses.

use tiphys_api::json::Json;
use tiphys_api::manifest;
use tiphys_api::workflow::{ArtifactRepository, ArtifactRepositoryRef, ArtifactRepositoryRefStatus};

use crate::seam::{Address, Kind, Object};

const DEFAULT_CONFIG_MAP: &str = "artifact-repositories";
const DEFAULT_KEY_ANNOTATION: &str = "workflows.argoproj.io/default-artifact-repository";

/// The ConfigMaps to look in, in order. Only an explicit reference reaches into the controller's namespace.
pub fn places(wanted: Option<&ArtifactRepositoryRef>, namespace: &str, own_namespace: &str) -> Vec<Address> {
    let name = wanted.map(|it| it.config_map.as_str()).filter(|name| !name.is_empty()).unwrap_or(DEFAULT_CONFIG_MAP);
    let namespaces = [Some(namespace), wanted.map(|_| own_namespace)];
    namespaces.into_iter().flatten().map(|namespace| Kind::CONFIG_MAP.at(namespace, name)).collect()
}

/// `found` has those of [`places`] that exist.
pub fn choose<'o>(
    wanted: Option<&ArtifactRepositoryRef>,
    found: impl Iterator<Item = &'o Object>,
    default: &ArtifactRepository,
) -> Result<ArtifactRepositoryRefStatus, String> {
    let wanted_key = wanted.map(|it| it.key.as_str()).filter(|key| !key.is_empty());
    for config_map in found {
        let key = wanted_key.or(config_map.annotation(DEFAULT_KEY_ANNOTATION)).unwrap_or_default();
        let data = config_map.field("data")?;
        let Some(text) = data[key].as_str() else { continue };
        let (namespace, name) = (config_map.namespace(), config_map.name());
        let repository = parse(text)
            .map_err(|why| format!("the artifact repository {key:?} in ConfigMap {namespace}/{name}: {why}"))?;
        return Ok(ArtifactRepositoryRefStatus {
            reference: ArtifactRepositoryRef { config_map: name.to_owned(), key: key.to_owned() },
            namespace: namespace.to_owned(),
            default: false,
            artifact_repository: Some(repository),
        });
    }
    match wanted {
        Some(ArtifactRepositoryRef { config_map, key }) => {
            Err(format!("failed to find any artifact repository for artifact repository ref \"{config_map}#{key}\""))
        }
        None => Ok(ArtifactRepositoryRefStatus {
            default: true,
            artifact_repository: Some(default.clone()),
            ..ArtifactRepositoryRefStatus::default()
        }),
    }
}

fn parse(text: &str) -> Result<ArtifactRepository, String> {
    let json = manifest::parse_value(text).map_err(|error| error.to_string())?;
    ArtifactRepository::from_json(json).map_err(|error| error.to_string())
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tiphys_workflow::pod::repository_location;

    use super::*;

    fn key_of_choice(key: Option<&str>, default_key: &str) -> Result<String, String> {
        let config_map = json!({
            "metadata": {"name": "c", "namespace": "n", "annotations": {DEFAULT_KEY_ANNOTATION: default_key}},
            "data": {"a": "s3: {bucket: b, keyPrefix: a/}", "b": "gcs: {bucket: b, keyFormat: b}", "bad": "s3: 1"},
        });
        let found = [Object::parse(&config_map.to_string()).unwrap()];
        let wanted = key.map(|key| ArtifactRepositoryRef { config_map: "c".into(), key: key.into() });
        let chosen = choose(wanted.as_ref(), found.iter(), &parse("s3: {bucket: of-the-config}")?)?;
        Ok(repository_location(&chosen.artifact_repository.unwrap()).key().unwrap().into_owned())
    }

    #[test]
    fn a_reference_wins_over_the_namespace_and_that_over_the_config() {
        assert_eq!(key_of_choice(Some("b"), "a").unwrap(), "b");
        assert_eq!(key_of_choice(None, "a").unwrap(), "a/{{workflow.name}}/{{pod.name}}");
        assert_eq!(key_of_choice(None, "").unwrap(), "{{workflow.name}}/{{pod.name}}");
    }

    #[test]
    fn a_missing_or_malformed_repository_is_named() {
        assert!(key_of_choice(Some("x"), "a").unwrap_err().ends_with("ref \"c#x\""));
        assert!(
            key_of_choice(None, "bad").unwrap_err().starts_with("the artifact repository \"bad\" in ConfigMap n/c")
        );
    }
}
