//! Artifact GC: which stored artifacts of a workflow are due for deletion, and the pods that delete them.
//!
//! The artifacts fall into batches, each with a pod of a fixed name. `status.artifactGCStatus.podsRecouped` lists the
//! batches that are done, so the next step follows from the Workflow and its pods alone.

mod batch;
mod templates;

use std::collections::BTreeMap;

use tiphys_api::k8s::Pod;
use tiphys_api::workflow::{ArtGcStatus, ArtifactGcStrategy, Workflow, WorkflowSpec};

use crate::pod::{self, PodConfig};

pub const FINALIZER: &str = "workflows.argoproj.io/artifact-gc";
pub const CONDITION: &str = "ArtifactGCError";

/// What has become of a pod that deletes artifacts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Attempt {
    UnderWay,
    Succeeded,
    Failed(String),
}

/// To be stored first; then the pod is created.
#[derive(Debug, Default)]
pub struct Verdict {
    pub status: ArtGcStatus,
    /// The node ids and names of the artifacts that have just been deleted.
    pub deleted: Vec<(String, String)>,
    pub error: Option<String>,
    pub pod: Option<Pod>,
    /// Whether a pod is to end before more can be said.
    pub is_waiting: bool,
    pub drops_finalizer: bool,
}

/// Whether the workflow needs [`FINALIZER`].
pub fn is_asked_for(workflow: &Workflow) -> bool {
    let spec = spec(workflow);
    let templates = templates::all(workflow).into_iter().map(|(_, template)| template);
    let templates = templates.chain(spec.template_defaults.as_deref());
    templates.flat_map(|template| &template.outputs.artifacts).any(|artifact| batch::strategy(spec, artifact).is_some())
}

/// For a workflow that has finished or is being deleted, with its nodes. `pods` are by name.
pub fn decide(workflow: &Workflow, pods: &BTreeMap<String, Attempt>, config: &PodConfig) -> Verdict {
    let is_deleted = workflow.metadata.deletion_timestamp.is_some();
    let mut verdict =
        Verdict { status: workflow.status.artifact_gc_status.clone().unwrap_or_default(), ..<_>::default() };
    let mut has_more_at_deletion = false;
    for batch in batch::all(workflow, &config.artifact_repository) {
        // What failed at the workflow's end is tried again, by another pod, at its deletion.
        let names = [false, true].map(|at_deletion| batch.pod_name(workflow, at_deletion));
        let name = &names[usize::from(is_deleted)];
        if names.iter().any(|name| verdict.status.pods_recouped.get(name) == Some(&true)) {
            continue;
        }
        if batch.strategy == ArtifactGcStrategy::OnWorkflowDeletion && !is_deleted {
            has_more_at_deletion = true;
            continue;
        }
        match pods.get(name) {
            Some(Attempt::Succeeded) => {
                verdict.status.pods_recouped.insert(name.clone(), true);
                verdict.deleted.extend(batch.artifacts.into_iter().map(|(node, artifact)| (node, artifact.name)));
            }
            Some(Attempt::Failed(why)) => _ = verdict.error.get_or_insert_with(|| format!("pod {name}: {why}")),
            Some(Attempt::UnderWay) => verdict.is_waiting = true,
            None if verdict.is_waiting => {}
            None => match pod::build_collector(&batch.request(workflow, name, config)) {
                Ok(pod) => (verdict.pod, verdict.is_waiting) = (Some(pod), true),
                Err(error) => _ = verdict.error.get_or_insert_with(|| format!("cannot build pod {name}: {error}")),
            },
        }
    }
    if !verdict.is_waiting {
        let processed = &mut verdict.status.strategies_processed;
        processed.insert(ArtifactGcStrategy::OnWorkflowCompletion.to_string(), true);
        processed.extend(is_deleted.then(|| (ArtifactGcStrategy::OnWorkflowDeletion.to_string(), true)));
        verdict.drops_finalizer = !has_more_at_deletion && (verdict.error.is_none() || is_forced(workflow));
    }
    verdict
}

/// For one whose nodes cannot be read, so that its artifacts are not known.
pub fn without_nodes(workflow: &Workflow, why: &str) -> Verdict {
    Verdict {
        status: workflow.status.artifact_gc_status.clone().unwrap_or_default(),
        error: Some(format!("cannot read the nodes: {why}")),
        drops_finalizer: is_forced(workflow) && workflow.metadata.deletion_timestamp.is_some(),
        ..Verdict::default()
    }
}

/// It may be set after the start, when the spec that was merged with a template's is fixed.
fn is_forced(workflow: &Workflow) -> bool {
    [&workflow.spec, spec(workflow)]
        .iter()
        .filter_map(|spec| spec.artifact_gc.as_ref())
        .any(|gc| gc.force_finalizer_removal)
}

fn spec(workflow: &Workflow) -> &WorkflowSpec {
    workflow.status.stored_workflow_template_spec.as_deref().unwrap_or(&workflow.spec)
}
