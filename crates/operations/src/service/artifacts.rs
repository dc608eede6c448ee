//! Downloading a node's artifacts, and uploading one for a template's argument.

use std::collections::BTreeSet;
use std::io;

use bytes::Bytes;
use futures_util::stream::BoxStream;
use futures_util::{Stream, TryStreamExt};
use serde_json::{Value, json};
use tiphys_api::json::Json;
use tiphys_api::workflow::{Artifact, ArtifactLocation, WorkflowTemplate};
use tiphys_executor::Opened;
use tokio::io::AsyncWriteExt;

use super::submit::invalid;
use super::{Place, Resource, Service, Target};
use crate::cluster::artifacts::{self, Depot};
use crate::local::UPLOADS;
use crate::workflows::Key;
use crate::{Caller, Code, Error, identity};

const MAX_FILE_NAME_BYTES: usize = 255;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Inputs,
    Outputs,
}

#[derive(Clone, Debug)]
pub struct ArtifactPath {
    /// The node's id.
    pub node: String,
    pub direction: Direction,
    pub name: String,
    /// A path in an artifact that is a folder; else empty.
    pub within: String,
}

pub enum Download {
    /// As it is stored, so a packed artifact is still packed.
    File { name: String, size: u64, content: BoxStream<'static, io::Result<Bytes>> },
    /// In order. Those that are folders end in `/`.
    Folder(Vec<String>),
}

impl Service {
    pub async fn artifact(&self, caller: &Caller, target: &Target, path: &ArtifactPath) -> Result<Download, Error> {
        if path.within.split(['/', '\\']).any(|part| part == "..") {
            return Err(invalid("a path within an artifact may not hold `..`"));
        }
        let (target, path) = (target.clone(), path.clone());
        self.carry_out(caller, async move |service, caller| {
            let workflow = service.read(caller, &target).await?.workflow;
            let ArtifactPath { node: id, direction, name, within } = &path;
            let missing = |what: String| Code::NotFound.error(format!("{} has no {what}", workflow.name()));
            let node = workflow.status.nodes.get(id).ok_or_else(|| missing(format!("node {id}")))?;
            let all = match direction {
                Direction::Inputs => node.inputs.as_ref().map(|inputs| &inputs.artifacts),
                Direction::Outputs => node.outputs.as_ref().map(|outputs| &outputs.artifacts),
            };
            let artifact = all.into_iter().flatten().find(|artifact| artifact.name == *name && !artifact.deleted);
            let artifact = artifact.ok_or_else(|| missing(format!("artifact {name} at node {id}")))?;
            let mut location = artifacts::locate(&workflow, node, artifact)?;
            if !within.is_empty() {
                location.append_to_key(within).map_err(|error| invalid(error.to_string()))?;
            }
            let key = location.key().unwrap_or_default();
            let name = key.rsplit('/').find(|part| !part.is_empty()).unwrap_or(name).to_owned();
            let depot = service.depot(caller, workflow.namespace(), Some(&Key::of(&workflow)), location).await?;
            Ok(match depot.open().await? {
                Opened::File { size, content } => Download::File { name, size, content },
                Opened::Folder(files) => {
                    let entries = files.iter().filter_map(|file| file.split_inclusive('/').next());
                    Download::Folder(entries.collect::<BTreeSet<_>>().into_iter().map(str::to_owned).collect())
                }
            })
        })
        .await
    }

    /// Stores a file for an artifact argument of a WorkflowTemplate, and returns the key to submit it with.
    pub async fn upload(
        &self,
        caller: &Caller,
        (namespace, template, artifact): (&str, &str, &str),
        file_name: &str,
        content: impl Stream<Item = Result<Bytes, Error>>,
    ) -> Result<String, Error> {
        let namespace = self.namespace(namespace)?.to_owned();
        caller.review("create", "workflows", Some(&namespace), None).await?;
        let file_name = file_name.rsplit(['/', '\\']).next().unwrap_or_default();
        let key = format!("{UPLOADS}/{namespace}/{}/{file_name}", identity::generate_uid());
        let template = self.resource(caller, Resource::Template, &namespace, template).await?;
        let location = self.argument_at(&namespace, &read_template(template), artifact, &key).await?.location;

        let unwritable = |source| Error::File { path: std::env::temp_dir(), source };
        let (file, path) = tempfile::NamedTempFile::new().map_err(unwritable)?.into_parts();
        let (mut file, mut content) = (tokio::fs::File::from_std(file), std::pin::pin!(content));
        while let Some(piece) = content.try_next().await? {
            file.write_all(&piece).await.map_err(unwritable)?;
        }
        file.flush().await.map_err(unwritable)?;
        caller.note(format!("uploaded {key}"));
        self.carry_out(caller, async move |service, caller| {
            service.depot(caller, &namespace, None, location).await?.store(&path).await.map(|()| key)
        })
        .await
    }

    /// The artifact arguments with which a template runs on uploads. `keys` has the name and the key of each.
    pub(super) async fn uploaded(
        &self,
        namespace: &str,
        template: Value,
        keys: &[(String, String)],
    ) -> Result<Value, Error> {
        let (template, mut arguments) = (read_template(template), Vec::new());
        for (name, key) in keys {
            arguments.push(self.argument_at(namespace, &template, name, key).await?.to_json());
        }
        Ok(arguments.into())
    }

    async fn depot(
        &self,
        caller: &Caller,
        namespace: &str,
        run: Option<&Key>,
        location: ArtifactLocation,
    ) -> Result<Depot, Error> {
        match &self.place {
            Place::Local(host) => host.depot(run, location),
            Place::Cluster(installation) => {
                let standing = installation.settings.standing().await;
                caller.cluster(Some(namespace)).await?.depot(namespace, location, &standing).await
            }
        }
    }

    async fn argument_at(
        &self,
        namespace: &str,
        template: &WorkflowTemplate,
        name: &str,
        key: &str,
    ) -> Result<Artifact, Error> {
        if !is_key_of_upload(namespace, key) {
            return Err(invalid(format!("{key:?} is not of the form {UPLOADS}/{namespace}/UUID/FILE")));
        }
        let declared = template.spec.arguments.artifacts.iter().find(|artifact| artifact.name == name);
        let mut artifact =
            declared.cloned().ok_or_else(|| invalid(format!("the template has no artifact argument {name}")))?;
        if !artifact.location.has_location() || artifact.location.key().is_err() {
            artifact.location = match self.installation() {
                Some(it) => it.settings.repository(namespace, template.spec.artifact_repository_ref.as_ref()).await?,
                None => ArtifactLocation::from_json(json!({"s3": {}})).unwrap_or_default(),
            };
        }
        let nowhere = |_| invalid(format!("artifact {name} names no store, and there is no artifact repository"));
        artifact.location.set_key(key).map_err(nowhere)?;
        Ok(artifact)
    }
}

fn read_template(object: Value) -> WorkflowTemplate {
    WorkflowTemplate::from_json_with_problems(object).0
}

/// Or a caller could have a workflow read any other key of the bucket.
fn is_key_of_upload(namespace: &str, key: &str) -> bool {
    let [UPLOADS, owner, id, file] = key.split('/').collect::<Vec<_>>()[..] else { return false };
    owner == namespace
        && id.len() == 36
        && id.chars().all(|character| character.is_ascii_hexdigit() || character == '-')
        && !matches!(file, "" | "." | "..")
        && file.len() <= MAX_FILE_NAME_BYTES
        && !file.contains("{{")
        && !file.contains(char::is_control)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_upload_of_the_namespace_can_be_named() {
        let id = identity::generate_uid();
        assert!(is_key_of_upload("a", &format!("uploads/a/{id}/data.csv")));
        for key in ["uploads/b/ID/f", "uploads/a/ID/..", "uploads/a/ID/x/y", "uploads/a/../f", "other/a/ID/f"] {
            assert!(!is_key_of_upload("a", &key.replace("ID", &id)), "{key}");
        }
    }
}
