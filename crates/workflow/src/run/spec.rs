//! The spec that a run follows, and the metadata that it gives its Workflow.

use std::sync::Arc;

use tiphys_api::json::Json;
use tiphys_api::k8s::IntOrString;
use tiphys_api::names::label;
use tiphys_api::patch::{self, Schema};
use tiphys_api::workflow::{WorkflowMetadata, WorkflowPhase, WorkflowSpec};
use tiphys_template::Value;

use super::catalog::{self, Catalog};
use super::context::Context;
use super::variables::{Rigour, View, fixed_globals};
use crate::Reach;

/// The spec of a Workflow with a `workflowTemplateRef`: its own fields over those of the template.
pub fn merge_template_spec(own: &WorkflowSpec, template: &WorkflowSpec) -> Result<WorkflowSpec, String> {
    let mut json = template.to_json();
    patch::strategic_merge(&mut json, &own.to_json(), Schema::WorkflowSpec).map_err(|error| error.to_string())?;
    let mut merged = WorkflowSpec::from_json(json).map_err(|error| error.to_string())?;
    merged.suspend = own.suspend;
    // These have one source each, so mixing the fields of two would make nonsense.
    merged.hooks.extend(own.hooks.clone());
    for parameter in &mut merged.arguments.parameters {
        let given = own.arguments.parameter(&parameter.name);
        if let Some(given) = given.filter(|given| given.value.is_some() || given.value_from.is_some()) {
            parameter.value.clone_from(&given.value);
            parameter.value_from.clone_from(&given.value_from);
        }
    }
    for artifact in &mut merged.arguments.artifacts {
        let Some(given) = own.arguments.artifact(&artifact.name) else { continue };
        let store = |spec: &WorkflowSpec| Some(spec.arguments.artifact(&given.name)?.location.store()?.field());
        if store(own) != store(template) {
            artifact.clone_from(given);
        }
    }
    Ok(merged)
}

/// Fills in the spec, the global variables and the catalog. Safe to repeat on a run that has begun.
pub(super) fn prepare(cx: &mut Context) -> Result<(), String> {
    follow_template_ref(cx)?;
    let source = cx.head.status.stored_workflow_template_spec.as_deref_mut().unwrap_or(&mut cx.head.spec);
    let templates = std::mem::take(&mut source.templates);
    let mut spec = source.clone();
    source.templates = templates;

    cx.globals = fixed_globals(&cx.head, &spec, &cx.library)?;
    if let Some(metadata) = render(cx, &spec)?.workflow_metadata {
        apply_metadata(cx, metadata)?;
        cx.globals = fixed_globals(&cx.head, &spec, &cx.library)?;
    }
    spec = render(cx, &spec)?;

    let stored = cx.head.status.stored_templates.len();
    catalog::store_references(&mut cx.head, &spec, &cx.library);
    if cx.head.status.stored_templates.len() != stored {
        cx.store_first();
    }
    cx.catalog = Catalog::new(&cx.head);
    cx.spec = Arc::new(spec);
    Ok(())
}

fn follow_template_ref(cx: &mut Context) -> Result<(), String> {
    let Some(reference) = cx.head.spec.workflow_template_ref.clone() else { return Ok(()) };
    if cx.head.status.stored_workflow_template_spec.is_some() {
        return Ok(());
    }
    let (reach, name) = (Reach::of(reference.cluster_scope), reference.name);
    let template = cx.library.template(reach, &name).ok_or_else(|| format!("{} {name} not found", reach.kind()))?;
    let merged = merge_template_spec(&cx.head.spec, template).map_err(|why| format!("workflowTemplateRef: {why}"))?;
    cx.edit_head().status.stored_workflow_template_spec = Some(Box::new(merged));
    cx.set_label(
        if reference.cluster_scope { label::CLUSTER_WORKFLOW_TEMPLATE } else { label::WORKFLOW_TEMPLATE },
        &name,
    );
    cx.store_first();
    Ok(())
}

fn render(cx: &Context, spec: &WorkflowSpec) -> Result<WorkflowSpec, String> {
    let mut json = spec.to_json();
    View::at_start(cx).json(&mut json, Rigour::Lenient)?;
    WorkflowSpec::from_json(json).map_err(|error| error.to_string())
}

/// Only on a new run: after that the Workflow's metadata is its user's to edit.
fn apply_metadata(cx: &mut Context, metadata: WorkflowMetadata) -> Result<(), String> {
    if cx.head.status.phase != WorkflowPhase::Unknown {
        return Ok(());
    }
    for (key, value) in &metadata.annotations {
        cx.globals.set(format!("workflow.annotations.{key}"), value.as_str());
    }
    cx.edit_head().metadata.annotations.get_or_insert_default().extend(metadata.annotations);
    for (key, value) in &metadata.labels {
        set_checked_label(cx, key, value)?;
        cx.globals.set(format!("workflow.labels.{key}"), value.as_str());
    }
    for (key, source) in &metadata.labels_from {
        let value = View::at_start(cx).evaluate(&source.expression).map_err(|why| format!("label {key:?}: {why}"))?;
        let Value::String(value) = value else {
            return Err(format!("label {key:?}: expression {:?} must give a string", source.expression));
        };
        set_checked_label(cx, key, &value)?;
    }
    Ok(())
}

fn set_checked_label(cx: &mut Context, key: &str, value: &str) -> Result<(), String> {
    let inner = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.');
    let trimmed = value.trim_matches(|c: char| !c.is_ascii_alphanumeric());
    if value.len() > 63 || trimmed != value || !value.chars().all(inner) {
        return Err(format!(
            "invalid label value {value:?} for label {key:?}: at most 63 letters, digits, '-', '_' and '.', \
             beginning and ending with a letter or digit"
        ));
    }
    cx.set_label(key, value);
    Ok(())
}

pub(super) fn whole_number(value: &IntOrString) -> Result<i64, String> {
    match value {
        IntOrString::Int(number) => Ok(i64::from(*number)),
        IntOrString::String(text) => text.parse().map_err(|_| format!("{text:?} is not a whole number")),
    }
}
