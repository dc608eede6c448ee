//! Reaching the store of a workflow's artifact, with the Secrets that the user may read.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;
use tempfile::TempDir;
use tiphys_api::json::Json;
use tiphys_api::k8s::Secret;
use tiphys_api::workflow::{Artifact, ArtifactLocation, NodeStatus, Store, Workflow};
use tiphys_executor::{Executor, Opened, Secrets, StoreError};
use tiphys_workflow::pod::repository_location;

use super::{Cluster, Kind, Part};
use crate::inputs::references;
use crate::inputs::resource::Kind as InputKind;
use crate::{Code, Error, nodes};

/// Whose network and cloud identity this process has.
#[derive(Clone, Debug)]
pub(crate) enum Standing {
    /// The user's own, which an artifact may ask for.
    User,
    /// A server's, which is lent only for the store that its administrator has configured.
    Server { configured: Box<ArtifactLocation> },
}

/// One place in a store, with the means to reach it.
pub(crate) struct Depot {
    executor: Executor,
    location: ArtifactLocation,
    /// Stands in for the artifact folder, which a cluster does not have.
    _scratch: Option<TempDir>,
}

/// Where an artifact of a node is. Of one in a repository, the node has only the key.
pub(crate) fn locate(workflow: &Workflow, node: &NodeStatus, artifact: &Artifact) -> Result<ArtifactLocation, Error> {
    let status = &workflow.status;
    let stored = status.stored_workflow_template_spec.iter().flat_map(|spec| &spec.templates);
    let mut templates = workflow.spec.templates.iter().chain(stored).chain(status.stored_templates.values());
    let own = templates.find(|it| it.name == nodes::template_name(node)).and_then(|it| it.archive_location.as_ref());
    let chosen = status.artifact_repository_ref.as_ref().and_then(|chosen| chosen.artifact_repository.as_ref());
    let repository = match own.filter(|own| own.has_location()) {
        Some(own) => Some(ArtifactLocation::clone(own)),
        None => chosen.map(repository_location).filter(|chosen| chosen.store().is_some()),
    };
    let mut location = artifact.location.clone();
    if repository.is_some() {
        location.relocate(repository.as_ref()).map_err(|error| failure(error.into()))?;
    }
    Ok(location)
}

impl Cluster {
    pub(crate) async fn depot(
        &self,
        namespace: &str,
        location: ArtifactLocation,
        standing: &Standing,
    ) -> Result<Depot, Error> {
        let is_lent = standing.lends_itself(&location)?;
        let (mut named, mut secrets) = (Vec::new(), Vec::new());
        references::collect(&location.to_json(), &mut named);
        named.retain(|(kind, name)| *kind == InputKind::Secret && !name.is_empty());
        named.dedup();
        for (_, name) in named {
            let found = self.collection(Kind::Secret, Some(namespace))?.get(&name, Part::Everything).await?;
            secrets.extend(found.and_then(|secret| serde_json::from_value(secret).ok()));
        }
        let scratch = tempfile::tempdir().map_err(Error::file(&std::env::temp_dir()))?;
        let Depot { executor, location, .. } = Depot::new(scratch.path(), location, secrets);
        Ok(Depot { executor: if is_lent { executor.in_pod() } else { executor }, location, _scratch: Some(scratch) })
    }
}

impl Standing {
    /// Whoever may write a workflow may write any address into it, and must not get a server to fetch that.
    fn lends_itself(&self, location: &ArtifactLocation) -> Result<bool, Error> {
        let Self::Server { configured } = self else { return Ok(false) };
        let store_of = |location: &ArtifactLocation| {
            let mut store = ArtifactLocation { archive_logs: None, ..location.clone() };
            store.set_key("").ok().map(|()| store)
        };
        if store_of(location).is_some_and(|store| Some(store) == store_of(configured)) {
            return Ok(true);
        }
        let asks_for_identity = |store: &Value| store["useSDKCreds"] == true || store["roleARN"].is_string();
        let refusal = match location.store() {
            Some(Store::Http(_) | Store::Artifactory(_)) => "fetches a URL",
            _ if location.to_json().as_object().is_some_and(|it| it.values().any(asks_for_identity)) => {
                "uses its own cloud identity"
            }
            _ => return Ok(false),
        };
        let why = format!("the server {refusal} only for the artifactRepository of the controller's config");
        Err(Code::PermissionDenied.error(why))
    }
}

impl Depot {
    /// A location that has only a key lies in `folder`.
    pub(crate) fn new(folder: &Path, location: ArtifactLocation, secrets: Vec<Secret>) -> Self {
        let by_name = secrets.into_iter().map(|secret| (secret.metadata.name.clone().unwrap_or_default(), secret));
        Self {
            executor: Executor::new(folder.to_owned(), Arc::new(Known(by_name.collect()))),
            location,
            _scratch: None,
        }
    }

    pub(crate) async fn open(&self) -> Result<Opened, Error> {
        self.executor.open(&self.location).await.map_err(failure)
    }

    pub(crate) async fn store(&self, file: &Path) -> Result<(), Error> {
        self.executor.store_file(&self.location, file).await.map_err(failure)
    }
}

fn failure(error: StoreError) -> Error {
    let code = match error {
        _ if error.is_not_found() => Code::NotFound,
        StoreError::NotBuilt(_) | StoreError::Unsupported(_) => Code::Unimplemented,
        StoreError::IllegalKey(_) => Code::InvalidArgument,
        StoreError::Bucket { .. } | StoreError::Http(_) => Code::Unavailable,
        _ => Code::FailedPrecondition,
    };
    code.error(error.to_string())
}

struct Known(HashMap<String, Secret>);

impl Secrets for Known {
    fn secret(&self, name: &str, key: &str) -> Result<Vec<u8>, String> {
        let secret = self.0.get(name).ok_or_else(|| format!("there is no Secret named {name}"))?;
        let value = secret.data.as_ref().and_then(|data| data.get(key));
        value.map(|value| value.0.clone()).ok_or_else(|| format!("the Secret {name} has no key {key}"))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_server_lends_its_identity_and_its_network_only_to_the_configured_store() {
        let location = |json| ArtifactLocation::from_json(json).unwrap();
        let s3 = |endpoint, key| json!({"s3": {"endpoint": endpoint, "bucket": "b", "key": key, "useSDKCreds": true}});
        let standing = Standing::Server { configured: Box::new(location(s3("ours.test", "{{pod.name}}"))) };
        let verdict = |json| standing.lends_itself(&location(json)).ok();
        assert_eq!(verdict(s3("ours.test", "run/out.tgz")), Some(true));
        assert_eq!(verdict(s3("theirs.test", "run/out.tgz")), None);
        assert_eq!(verdict(json!({"http": {"url": "http://inner.test/"}})), None);
        assert_eq!(verdict(json!({"s3": {"endpoint": "theirs.test", "bucket": "b", "key": "k"}})), Some(false));
    }
}
