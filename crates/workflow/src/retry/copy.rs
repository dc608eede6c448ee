//! The new workflow that `resubmit` makes of an old one.

use std::collections::HashMap;

use jiff::Timestamp;
use tiphys_api::k8s::{ObjectMeta, Time};
use tiphys_api::names::label;
use tiphys_api::workflow::{NodeStatus, NodeType, Parameter, Workflow, WorkflowPhase, WorkflowStatus};

use super::{ARCHIVING_STATUS, Options, RetryError, renew, rewind};
use crate::run::nodes::{Nodes, is_finished};

pub const RESUBMITTED_FROM: &str = "workflows.argoproj.io/resubmitted-from-workflow";
const ORIGINAL_POD: &str = "original pod: ";
/// The starts of the labels and annotations that tell of one run rather than of its kind.
const OF_ONE_RUN: [&str; 7] = [
    label::CREATOR,
    label::PHASE,
    label::COMPLETED,
    ARCHIVING_STATUS,
    "workflows.argoproj.io/actor",
    "workflows.argoproj.io/action",
    "tiphys.dev/ended",
];

/// The same spec, owners, labels and annotations, with a `generateName`.
pub fn copy(original: &Workflow, parameters: &[Parameter]) -> Workflow {
    let ObjectMeta { generate_name, namespace, labels, annotations, owner_references, .. } = original.metadata.clone();
    let prefix = generate_name.filter(|it| !it.is_empty()).unwrap_or_else(|| format!("{}-", original.name()));
    let mut metadata = ObjectMeta {
        generate_name: Some(prefix),
        namespace,
        labels,
        annotations,
        owner_references,
        ..ObjectMeta::default()
    };
    for entries in metadata.labels.iter_mut().chain(&mut metadata.annotations) {
        entries.retain(|key, _| !OF_ONE_RUN.iter().any(|start| key.starts_with(start)));
    }
    metadata.labels.get_or_insert_default().insert(RESUBMITTED_FROM.to_owned(), original.name().to_owned());
    let mut spec = original.spec.clone();
    renew(&mut spec, parameters);
    Workflow { metadata, spec, ..Workflow::default() }
}

/// A copy that begins with the nodes that a retry would keep. Their ids follow from its name, which `choose_name` makes
/// of a prefix.
pub fn memoized_copy(
    original: &Workflow,
    parameters: &[Parameter],
    choose_name: impl FnOnce(&str) -> String,
    now: Timestamp,
) -> Result<Workflow, RetryError> {
    if !matches!(original.status.phase, WorkflowPhase::Failed | WorkflowPhase::Error) {
        return Err(RetryError::NotFailed);
    }
    let mut rewound = original.clone();
    rewind(&mut rewound, Options { restart: None, parameters })?;
    let mut workflow = copy(original, parameters);
    let name = choose_name(workflow.metadata.generate_name.as_deref().unwrap_or_default());

    let old = rewound.status;
    let rename = |text: &str| text.strip_prefix(original.name()).map_or(text.to_owned(), |rest| name.clone() + rest);
    let ids = Nodes::ids_under(&name, old.nodes.values().map(|node| (node.id.clone(), rename(&node.name))));
    let nodes = old.nodes.into_values().map(|mut node| {
        if node.display_name.starts_with(original.name()) && node.boundary_id.is_empty() {
            node.display_name = rename(&node.display_name);
        }
        if node.template_scope.strip_prefix("local/") == Some(original.name()) {
            node.template_scope = format!("local/{name}");
        }
        node.name = rename(&node.name);
        let node = carry_over(node, &ids, now);
        (node.id.clone(), node)
    });
    workflow.status = WorkflowStatus {
        nodes: nodes.collect(),
        stored_templates: old.stored_templates,
        stored_workflow_template_spec: old.stored_workflow_template_spec,
        outputs: old.outputs,
        conditions: old.conditions,
        // The artifacts of the nodes that are kept have only keys, which lead into this repository.
        artifact_repository_ref: old.artifact_repository_ref,
        ..WorkflowStatus::default()
    };
    workflow.metadata.name = Some(name);
    Ok(workflow)
}

/// Whether its pod, and so its artifacts, are those of the workflow that this one is a memoized copy of.
pub(crate) fn is_taken_over(node: &NodeStatus) -> bool {
    node.message.contains(ORIGINAL_POD)
}

fn carry_over(mut node: NodeStatus, ids: &HashMap<String, String>, now: Timestamp) -> NodeStatus {
    if node.type_ == NodeType::Pod && is_finished(&node) && !is_taken_over(&node) {
        let joint = if node.message.is_empty() || node.message.ends_with(' ') { "" } else { "; " };
        node.message.push_str(&format!("{joint}{ORIGINAL_POD}{}", node.id));
    }
    let links = node.children.iter_mut().chain(&mut node.outbound_nodes);
    for id in links.chain([&mut node.id, &mut node.boundary_id]) {
        *id = ids.get(id).cloned().unwrap_or_default();
    }
    node.started_at = Some(Time(now));
    node.finished_at = node.finished_at.map(|_| Time(now));
    node.resources_duration.clear();
    node
}
