//! Copying a run's output artifacts to where the user wants them.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use tiphys_api::workflow::{Artifact, NodeType, Outputs, Workflow};
use tiphys_executor::{Executor, Secrets};

use super::Runs;
use crate::nodes::Tree;
use crate::workflows::Key;

/// Where the machine keeps artifacts, below the run's folder.
pub(super) const STORED_FOLDER: &str = "artifacts";
/// How the key of an upload begins.
pub(crate) const UPLOADS: &str = "uploads";
const STEPS_FOLDER: &str = "steps";
/// Leaves room for a suffix within the 255 bytes that file systems allow.
const MAX_FILE_NAME_BYTES: usize = 160;

#[derive(Debug)]
pub struct Exported {
    pub path: PathBuf,
    pub outcome: Result<(), tiphys_executor::Error>,
}

impl Runs {
    /// That of a run or, with none, the one where uploads wait for a run.
    pub(super) fn artifact_folder(&self, run: Option<&Key>) -> PathBuf {
        self.store.run_folder(run.map_or(UPLOADS, |run| &run.uid)).join(STORED_FOLDER)
    }

    /// Gives a new run, whose folder this is, the uploads that are its arguments.
    pub(super) fn bring_uploads(&self, keys: &[PathBuf], folder: &Path) -> Result<(), crate::Error> {
        for key in keys {
            let (upload, own) = (self.artifact_folder(None).join(key), folder.join(STORED_FOLDER).join(key));
            let brought =
                own.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::copy(&upload, own));
            // The step that needs it says so if it is not there.
            brought
                .map(drop)
                .or_else(|error| if upload.exists() { Err(crate::Error::file(&upload)(error)) } else { Ok(()) })?;
        }
        Ok(())
    }

    /// Unpacks the workflow's own output artifacts as `folder/NAME`, and each step's as `folder/steps/STEP/NAME`.
    pub async fn export_artifacts(&self, workflow: &Workflow, folder: &Path) -> Vec<Exported> {
        let stored = self.artifact_folder(Some(&Key::of(workflow)));
        let executor = Executor::new(stored, Arc::new(NoSecrets));
        let mut exported = Vec::new();
        for (relative, artifact) in layout(workflow) {
            let path = folder.join(relative);
            exported.push(Exported { outcome: executor.export(artifact, &path).await, path });
        }
        exported
    }
}

pub(super) fn uploads(workflow: &Workflow) -> Vec<PathBuf> {
    let keys = workflow.spec.arguments.artifacts.iter().filter_map(|it| Some(PathBuf::from(&*it.location.key().ok()?)));
    keys.filter(|key| key.starts_with(UPLOADS) && key.components().all(|part| matches!(part, Component::Normal(_))))
        .collect()
}

/// Whether there is anything to export.
pub fn has_artifacts(workflow: &Workflow) -> bool {
    workflow.status.nodes.values().any(|node| kept(node.outputs.as_deref()).next().is_some())
}

fn layout(workflow: &Workflow) -> Vec<(PathBuf, &Artifact)> {
    let nodes = &workflow.status.nodes;
    let entrypoint = nodes.get(workflow.name()).and_then(|node| node.outputs.as_deref());
    let mut taken = HashSet::new();
    let mut layout: Vec<_> = kept(workflow.status.outputs.as_deref())
        .chain(kept(entrypoint))
        .map(|artifact| (PathBuf::from(file_name(&artifact.name)), artifact))
        .filter(|(path, _)| taken.insert(path.clone()))
        .collect();

    let tree = Tree::of(workflow);
    for (place, entry) in tree.entries().iter().enumerate() {
        // A retry node has the outputs of its last attempt.
        let is_step = matches!(entry.node.type_, NodeType::Pod | NodeType::Retry) && !entry.node.is_attempt();
        let outputs = nodes.get(&entry.node.id).and_then(|node| node.outputs.as_deref());
        if !is_step || entry.node.name == workflow.name() || kept(outputs).next().is_none() {
            continue;
        }
        let mut folder = Path::new(STEPS_FOLDER).join(file_name(&tree.path(place)));
        if !taken.insert(folder.clone()) {
            folder.as_mut_os_string().push(format!("-{}", file_name(&entry.node.id)));
        }
        layout.extend(kept(outputs).map(|artifact| (folder.join(file_name(&artifact.name)), artifact)));
    }
    layout
}

/// The artifacts that are in the run's own folder. One that names a store, such as a URL, has gone where it should.
fn kept(outputs: Option<&Outputs>) -> impl Iterator<Item = &Artifact> {
    let is_kept = |artifact: &&Artifact| artifact.location.has_key() && !artifact.location.has_location();
    outputs.into_iter().flat_map(|outputs| &outputs.artifacts).filter(is_kept)
}

/// Names hold loop items, which can be any text.
fn file_name(text: &str) -> String {
    let mut name = text.replace(|character: char| character == '/' || character.is_control(), "_");
    name.truncate(name.floor_char_boundary(MAX_FILE_NAME_BYTES));
    if matches!(name.as_str(), "" | "." | "..") { "_".to_owned() } else { name }
}

struct NoSecrets;

impl Secrets for NoSecrets {
    fn secret(&self, name: &str, _: &str) -> Result<Vec<u8>, String> {
        Err(format!("the Secret {name} is not kept with the run"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_lead_out_of_the_folder() {
        assert_eq!(file_name("build(0:../../x)"), "build(0:.._.._x)");
        assert_eq!(file_name(".."), "_");
        assert_eq!(file_name(&"é".repeat(200)).len(), MAX_FILE_NAME_BYTES);
    }
}
