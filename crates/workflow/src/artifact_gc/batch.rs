//! The artifacts that one pod deletes: those with one strategy and the same access to their stores.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tiphys_api::workflow::{
    Artifact, ArtifactGc, ArtifactGcStrategy, ArtifactLocation, NodeStatus, NodeType, Store, Workflow, WorkflowSpec,
};

use super::templates::Repositories;
use crate::pod::{self, CollectorRequest, PodConfig};
use crate::retry;

/// They are passed in the pod's environment.
const MAX_ARTIFACTS: usize = 500;

pub(super) struct Batch {
    pub(super) strategy: ArtifactGcStrategy,
    /// By node id. Each has its name, its packing and its whole address.
    pub(super) artifacts: Vec<(String, Artifact)>,
    access: ArtifactGc,
    /// Tells it from the other batches, whatever has been deleted meanwhile.
    identity: String,
}

/// `None` for an artifact that is kept.
pub(super) fn strategy(spec: &WorkflowSpec, artifact: &Artifact) -> Option<ArtifactGcStrategy> {
    let own = artifact.artifact_gc.as_ref().and_then(|gc| gc.strategy);
    own.or_else(|| spec.artifact_gc.as_ref()?.gc.strategy).filter(|&strategy| strategy != ArtifactGcStrategy::Never)
}

/// Those with something left to delete.
pub(super) fn all(workflow: &Workflow, repository: &ArtifactLocation) -> Vec<Batch> {
    let (spec, repositories) = (super::spec(workflow), Repositories::new(workflow, repository));
    let mut groups = BTreeMap::<String, (ArtifactGcStrategy, ArtifactGc, Vec<_>)>::new();
    for node in workflow.status.nodes.values().filter(|node| has_own_artifacts(node)) {
        for artifact in node.outputs.iter().flat_map(|outputs| &outputs.artifacts) {
            let Some(strategy) = strategy(spec, artifact).filter(|_| artifact.location.store().is_some()) else {
                continue;
            };
            let access = access(spec, artifact);
            let group = groups.entry(format!("{strategy} {}", whose(&access)));
            group.or_insert((strategy, access, Vec::new())).2.push((node, artifact));
        }
    }
    let addressed = |&(node, artifact): &(&NodeStatus, &Artifact)| {
        let mut location = artifact.location.clone();
        // If it cannot be completed, the pod says what it lacks.
        location.relocate(Some(&repositories.of(node))).ok();
        let (name, archive) = (artifact.name.clone(), artifact.archive.clone());
        // The pod takes only an artifact that was not packed for a folder.
        let archive = archive.filter(|_| may_delete_below(&artifact.location, workflow));
        (node.id.clone(), Artifact { name, archive, location, ..Artifact::default() })
    };
    let mut batches = Vec::new();
    for (group, (strategy, access, members)) in groups {
        for (index, members) in members.chunks(MAX_ARTIFACTS).enumerate() {
            let artifacts = members.iter().filter(|(_, artifact)| !artifact.deleted).map(addressed).collect();
            batches.push(Batch { strategy, artifacts, access: access.clone(), identity: format!("{index} {group}") });
        }
    }
    batches.retain(|batch| !batch.artifacts.is_empty());
    batches
}

/// Many workflows may store files below one fixed key. Argo leaves those in S3 and GCS, unless the key ends in a slash.
fn may_delete_below(location: &ArtifactLocation, workflow: &Workflow) -> bool {
    let key = location.key().unwrap_or_default();
    let has_word = |word: &str| {
        key.match_indices(word).any(|(at, _)| {
            !key[..at].ends_with(char::is_alphanumeric) && !key[at + word.len()..].starts_with(char::is_alphanumeric)
        })
    };
    let is_own = has_word(workflow.name()) || workflow.metadata.uid.as_deref().is_some_and(has_word);
    is_own || key.ends_with('/') || matches!(location.store(), Some(Store::Azure(_)))
}

/// Any other node only repeats what a pod stored. For a cache hit or a memoized copy, that was another workflow's pod.
fn has_own_artifacts(node: &NodeStatus) -> bool {
    node.type_ == NodeType::Pod
        && !retry::is_taken_over(node)
        && !node.memoization_status.as_ref().is_some_and(|status| status.hit)
}

/// The artifact's service account and pod metadata, over the workflow's.
fn access(spec: &WorkflowSpec, artifact: &Artifact) -> ArtifactGc {
    let mut access = ArtifactGc::default();
    for level in spec.artifact_gc.iter().map(|it| &it.gc).chain(artifact.artifact_gc.as_deref()) {
        if !level.service_account_name.is_empty() {
            access.service_account_name.clone_from(&level.service_account_name);
        }
        if let Some(given) = level.pod_metadata.clone() {
            let metadata = access.pod_metadata.get_or_insert_default();
            metadata.labels.extend(given.labels);
            metadata.annotations.extend(given.annotations);
        }
    }
    access
}

/// It ends up in the names of pods, so it must not change between versions.
fn whose(access: &ArtifactGc) -> Value {
    let metadata = access.pod_metadata.as_ref().map(|it| [&it.labels, &it.annotations]);
    json!([access.service_account_name, metadata])
}

impl Batch {
    /// A retry, and a later workflow of the same name, get other names.
    pub(super) fn pod_name(&self, workflow: &Workflow, at_deletion: bool) -> String {
        let uid = workflow.metadata.uid.as_deref().unwrap_or_default();
        let end = workflow.status.finished_at.as_ref().map_or(0, |time| time.0.as_second());
        let hash = pod::fnv1a(&format!("{uid} {end} {}", self.identity));
        format!("{}-artgc-{}-{hash}", workflow.name(), if at_deletion { "wfdel" } else { "wfcomp" })
    }

    pub(super) fn request<'a>(
        &'a self,
        workflow: &'a Workflow,
        name: &'a str,
        config: &'a PodConfig,
    ) -> CollectorRequest<'a> {
        CollectorRequest {
            workflow: &workflow.metadata,
            spec: super::spec(workflow),
            name,
            strategy: self.strategy,
            access: &self.access,
            artifacts: self.artifacts.iter().map(|(_, artifact)| artifact.clone()).collect(),
            config,
        }
    }
}
