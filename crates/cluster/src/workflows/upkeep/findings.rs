//! What a round of artifact GC reads of a workflow and its pods, and what it writes back.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tiphys_api::workflow::{ArtGcStatus, Condition, Workflow};
use tiphys_store::persistence::{Layer, Offloaded};
use tiphys_workflow::artifact_gc::{Attempt, CONDITION, FINALIZER, Verdict};

use super::super::stowing::{Hold, Stowed, Terms};
use crate::events::Notice;
use crate::seam::{Object, merge_diff};

pub(in crate::workflows) struct Subject {
    /// With its nodes, wherever they were.
    pub(super) workflow: Workflow,
    pub(super) nodes_fault: Option<String>,
    /// `status.nodes` as it is stored.
    inline_nodes: Value,
    hold: Hold,
}

impl Subject {
    pub(super) fn of(object: &Object, offloaded: Option<Result<Offloaded, String>>) -> Self {
        let mut workflow: Workflow = object.salvage();
        let (hold, outcome) = Hold::open(&mut workflow.status, offloaded);
        workflow.status.nodes.clone_from(&hold.nodes);
        let inline_nodes = object.field("status").unwrap_or_default().get_mut("nodes").map(Value::take);
        Self { workflow, nodes_fault: outcome.err(), inline_nodes: inline_nodes.unwrap_or_default(), hold }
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

    /// Makes the patch mark the deleted artifacts of nodes that are compressed or offloaded. Returns the layer that must be
    /// written before it. Nodes that have no room for the marks stay as they are.
    pub(super) fn mark_stowed(&mut self, verdict: &Verdict, patch: &mut Value, terms: Terms) -> Option<Layer> {
        if !self.inline_nodes.is_null() || self.workflow.metadata.deletion_timestamp.is_some() {
            return None;
        }
        let mut changed = BTreeMap::new();
        for (id, name) in &verdict.deleted {
            let stored = self.hold.nodes.get(id)?;
            let outputs = changed.entry(id).or_insert_with(|| stored.clone()).outputs.as_mut()?;
            outputs.artifacts.iter_mut().filter(|it| it.name == *name).for_each(|it| it.deleted = true);
        }
        let Stowed { fields, layer, .. } = self.hold.stow(&Vec::from_iter(changed.into_values()), terms).ok()?;
        fields.into_iter().for_each(|(field, value)| patch["status"][field] = value);
        layer.map(|(layer, _)| layer)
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
