//! What a round of artifact GC reads of a workflow and its pods, and what it writes back.

use serde_json::{Value, json};
use tiphys_api::workflow::{ArtGcStatus, Condition, Workflow};
use tiphys_store::persistence::Offloaded;
use tiphys_workflow::artifact_gc::{Attempt, CONDITION, FINALIZER, Verdict};

use super::super::record::Record;
use crate::events::Notice;
use crate::seam::{Object, merge_diff};

pub(in crate::workflows) struct Subject {
    /// With its nodes, wherever they were.
    pub(super) workflow: Workflow,
    pub(super) nodes_fault: Option<String>,
    /// `status.nodes` as it is stored.
    inline_nodes: Value,
}

impl Subject {
    pub(super) fn of(object: &Object, offloaded: Option<Result<Offloaded, String>>) -> Self {
        let mut workflow = object.salvage();
        let nodes_fault = Record::open(&mut workflow, offloaded).1.err();
        let inline_nodes = object.field("status").unwrap_or_default().get_mut("nodes").map(Value::take);
        Self { workflow, nodes_fault, inline_nodes: inline_nodes.unwrap_or_default() }
    }

    /// What stores the verdict, if it is news, and what the user should hear of it.
    pub(super) fn patch(&self, verdict: &Verdict) -> Option<(Value, Option<Notice>)> {
        let Workflow { metadata, status, .. } = &self.workflow;
        let mut conditions = status.conditions.clone();
        let error = verdict.error.as_ref().map(|message| Condition::new(CONDITION, true, message));
        let is_news = error.as_ref().is_some_and(|error| !conditions.contains(error));
        // An old failure stands until it has been made good.
        if is_news || (error.is_none() && !verdict.is_waiting) {
            conditions.retain(|condition| condition.type_ != CONDITION);
            conditions.extend(error);
        }
        let shape = |finalizers: Vec<&String>, conditions: &[Condition], collected: &ArtGcStatus| json!({"metadata": {"finalizers": finalizers}, "status": {"conditions": conditions, "artifactGCStatus": collected}});
        let finalizers = || metadata.finalizers.iter().flatten();
        let collected = status.artifact_gc_status.clone().unwrap_or_default();
        let old = shape(finalizers().collect(), &status.conditions, &collected);
        let kept = finalizers().filter(|name| !verdict.drops_finalizer || *name != FINALIZER);
        let mut patch = merge_diff(&old, shape(kept.collect(), &conditions, &verdict.status))?;
        patch["metadata"]["resourceVersion"] = json!(metadata.resource_version);
        for (node, name) in &verdict.deleted {
            let stored = &self.inline_nodes[node]["outputs"]["artifacts"];
            let Some(place) = stored.as_array().and_then(|all| all.iter().position(|it| it["name"] == *name)) else {
                continue;
            };
            let artifacts = &mut patch["status"]["nodes"][node]["outputs"]["artifacts"];
            if artifacts.is_null() {
                artifacts.clone_from(stored);
            }
            artifacts[place]["deleted"] = true.into();
        }
        let notice = verdict.error.clone().filter(|_| is_news).map(|error| Notice::warning("ArtifactGCFailed", error));
        Some((patch, notice))
    }
}

pub(super) fn attempt(pod: &Object) -> Attempt {
    let status = pod.field("status").unwrap_or_default();
    match status["phase"].as_str() {
        Some("Succeeded") => Attempt::Succeeded,
        // It is about to make room for another try.
        Some("Failed") if !pod.is_being_deleted() => {
            let ends =
                status["containerStatuses"].as_array().into_iter().flatten().map(|it| &it["state"]["terminated"]);
            let causes = ends.flat_map(|end| [&end["message"], &end["reason"]]);
            let cause =
                [&status["message"]].into_iter().chain(causes).filter_map(Value::as_str).find(|it| !it.is_empty());
            Attempt::Failed(cause.unwrap_or("it failed").to_owned())
        }
        _ => Attempt::UnderWay,
    }
}
