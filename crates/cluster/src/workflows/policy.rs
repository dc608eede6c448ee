//! Holding a workflow to the controller's defaults and restrictions.

use std::sync::Arc;

use serde_json::{Value, json};
use tiphys_api::json::Json;
use tiphys_api::names::label;
use tiphys_api::workflow::{CronWorkflow, Workflow, WorkflowSpec};
use tiphys_workflow::policy::{self, Allowlist, Referencing};
use tiphys_workflow::run::merge_template_spec;
use tiphys_workflow::validate::{self, Purpose};
use tiphys_workflow::{Library, Reach, cron};

use super::config::Config;
use super::context::Context;
use crate::seam::merge_diff;

/// The policies that, as in Argo, are set for the process rather than in its config.
#[derive(Clone, Debug, Default)]
pub struct Switches {
    pub allowlist: Allowlist,
    pub config_map_plugins: bool,
    pub workflow_plugins: bool,
    /// Whether spans go anywhere.
    pub traces: bool,
    pub skips_estimates: bool,
}

pub(super) fn check_overrides(cx: &Context<'_>, spec: &WorkflowSpec) -> Result<(), String> {
    cx.config.referencing.map_or(Ok(()), |_| cx.settings.switches.allowlist.check(spec))
}

/// Under `Secure`, refuses a run whose spec would not come out the same if it began now.
pub(super) fn check_unchanged(config: &Config, workflow: &Workflow, library: &Library) -> Result<(), String> {
    let stored = workflow.status.stored_workflow_template_spec.as_deref();
    let Some(stored) = stored.filter(|_| config.referencing == Some(Referencing::Secure)) else { return Ok(()) };
    let gone = "its template is gone, which `templateReferencing: Secure` does not allow during execution";
    policy::require_unchanged(stored, &joined(config, &workflow.spec, library).ok_or(gone)??)
}

/// Writes the defaults into a workflow that has not begun, so that later edits of the config do not reach it. Returns
/// the patch that does the same to the stored one.
pub(super) fn settle(config: &Config, workflow: &mut Workflow, library: &Library) -> Result<Option<Value>, String> {
    if config.defaults.is_none() && config.referencing.is_none() {
        return Ok(None);
    }
    let before = settled_parts(workflow);
    if config.referencing.is_some() {
        // Whoever creates a Workflow can give it a status too.
        workflow.status.stored_workflow_template_spec = None;
        workflow.status.stored_templates.clear();
    }
    config.defaults.iter().for_each(|it| policy::add_default_metadata(&mut workflow.metadata, &it.metadata));
    match (&workflow.spec.workflow_template_ref, &config.defaults) {
        (Some(reference), _) if workflow.status.stored_workflow_template_spec.is_none() => {
            // That the template is missing is for validation to say.
            workflow.status.stored_workflow_template_spec =
                joined(config, &workflow.spec, library).transpose()?.map(Box::new);
            let key = if reference.cluster_scope { label::CLUSTER_WORKFLOW_TEMPLATE } else { label::WORKFLOW_TEMPLATE };
            let is_found = workflow.status.stored_workflow_template_spec.is_some();
            workflow
                .metadata
                .labels
                .get_or_insert_default()
                .extend(is_found.then(|| (key.into(), reference.name.clone())));
        }
        (None, Some(defaults)) => workflow.spec = policy::over_defaults(&workflow.spec, &defaults.spec)?,
        _ => {}
    }
    Ok(merge_diff(&before, settled_parts(workflow)))
}

/// Under restrictions, the patch for the pod that deletes artifacts is the template's, whatever the Workflow says by now.
pub(super) fn restrict_collector(config: &Config, workflow: &mut Workflow, library: &Library) {
    if config.referencing.is_none() {
        return;
    }
    let bare = WorkflowSpec { workflow_template_ref: workflow.spec.workflow_template_ref.clone(), ..<_>::default() };
    let joined = joined(config, &bare, library).and_then(Result::ok);
    let trusted = joined.as_ref().or(config.defaults.as_ref().map(|it| &it.spec));
    let patch = trusted.and_then(|spec| spec.artifact_gc.as_ref()).map_or("", |gc| &gc.pod_spec_patch);
    for spec in [&mut workflow.spec].into_iter().chain(workflow.status.stored_workflow_template_spec.as_deref_mut()) {
        spec.artifact_gc.iter_mut().for_each(|gc| patch.clone_into(&mut gc.pod_spec_patch));
    }
}

/// The library to validate against. The defaults lie beneath a workflow's template, where validation does not look.
pub(super) fn with_defaults(config: &Config, workflow: &Workflow, mut library: Arc<Library>) -> Arc<Library> {
    if let Some((reference, defaults)) = workflow.spec.workflow_template_ref.as_ref().zip(config.defaults.as_ref()) {
        let reach = Reach::of(reference.cluster_scope);
        let template = library.template(reach, &reference.name);
        if let Some(Ok(spec)) = template.map(|template| policy::over_defaults(template, &defaults.spec)) {
            Arc::make_mut(&mut library).add_template(reach, &reference.name, spec);
        }
    }
    library
}

impl Config {
    /// What validation finds wrong with a spec as it is written, and not once the defaults lie beneath it.
    pub fn made_good_by_defaults(&self, spec: &WorkflowSpec, library: Library) -> Vec<String> {
        let mut workflow = Workflow { spec: spec.clone(), ..Workflow::default() };
        let faults = |workflow: &Workflow, library: &Library| -> Vec<_> {
            validate::workflow(workflow, library, Purpose::Run).into_iter().map(|problem| problem.message).collect()
        };
        let mut before = if self.defaults.is_some() { faults(&workflow, &library) } else { Vec::new() };
        if before.is_empty() || settle(self, &mut workflow, &library).is_err() {
            return Vec::new();
        }
        let after = faults(&workflow, &with_defaults(self, &workflow, Arc::new(library)));
        before.retain(|fault| !after.contains(fault));
        before
    }
}

/// Why a CronWorkflow may start no workflow, even with the defaults that its workflows will get.
pub(super) fn fault_of_cron(config: &Config, cron: &CronWorkflow, library: Arc<Library>) -> Option<String> {
    let mut workflow = Workflow { spec: cron.spec.workflow_spec.clone(), ..Workflow::default() };
    if let Err(why) = settle(config, &mut workflow, &library) {
        return Some(why);
    }
    let library = with_defaults(config, &workflow, library);
    let mut settled = cron.clone();
    settled.spec.workflow_spec = workflow.spec;
    cron::fault(&settled, &library)
}

/// The workflow's own fields over its template's, over the defaults. `None` if there is no such template.
pub(super) fn joined(config: &Config, own: &WorkflowSpec, library: &Library) -> Option<Result<WorkflowSpec, String>> {
    let reference = own.workflow_template_ref.as_ref()?;
    let template = library.template(Reach::of(reference.cluster_scope), &reference.name)?;
    let merged = merge_template_spec(own, template).map_err(|why| format!("workflowTemplateRef: {why}"));
    Some(match &config.defaults {
        Some(defaults) => merged.and_then(|merged| policy::over_defaults(&merged, &defaults.spec)),
        None => merged,
    })
}

fn settled_parts(Workflow { metadata, spec, status }: &Workflow) -> Value {
    let [labels, annotations] = [&metadata.labels, &metadata.annotations].map(|it| it.clone().unwrap_or_default());
    json!({
        "metadata": {"labels": labels, "annotations": annotations},
        "spec": spec.to_json(),
        "status": {"storedWorkflowTemplateSpec": status.stored_workflow_template_spec.as_deref().map(Json::to_json)},
    })
}

/// Makes one merge patch of two, of which `patch` is the later.
pub(super) fn underlay(patch: &mut Value, earlier: &Value) {
    let (Some(fields), Some(earlier)) = (patch.as_object_mut(), earlier.as_object()) else { return };
    for (key, value) in earlier {
        fields.entry(key).and_modify(|later| underlay(later, value)).or_insert_with(|| value.clone());
    }
}
