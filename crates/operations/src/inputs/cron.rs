//! A CronWorkflow as the command line changes it.

use tiphys_api::FieldPath;
use tiphys_api::k8s::ObjectMeta;
use tiphys_api::workflow::{CronWorkflow, Workflow};
use tiphys_workflow::{cron, validate};

use super::batch::as_written;
use super::catalog::View;
use super::overrides::Overrides;
use super::resource::Resource;
use super::{Adjustments, Diagnostic, Severity, Source};

#[derive(Clone, Debug, Default)]
pub struct CronAdjustments {
    /// The name and the labels are the CronWorkflow's own, and the rest is for its workflows.
    pub common: Adjustments,
    /// If there are any, they replace its own.
    pub schedules: Vec<String>,
    /// Whether fields that cannot be read are left out with a warning, rather than refused.
    pub is_lax: bool,
}

/// Adjusts and validates it. `texts` are where it may use a parameter.
pub(super) fn complete(
    resource: &Resource,
    view: &View<'_>,
    (asked, overrides): (&CronAdjustments, &Overrides<'_>),
    texts: &[&Source],
) -> (CronWorkflow, Vec<Diagnostic>) {
    let (CronWorkflow { metadata, mut spec, .. }, faults) = resource.decode();
    let mut adjusted = Workflow { metadata: as_written(metadata), spec: spec.workflow_spec, ..Workflow::default() };
    // If it was saved from a cluster, the scheduler's marks are about another object's past.
    cron::carry_over(&ObjectMeta::default(), &mut adjusted.metadata);
    let mut diagnostics = overrides.doubts(&adjusted, view.library(), texts);
    let in_spec = FieldPath::root().key("spec");
    let moved = |path: FieldPath| match path.segments().strip_prefix(in_spec.segments()) {
        Some(rest) => in_spec.key("workflowSpec").join(&rest.iter().cloned().collect()),
        None => path,
    };
    let mut overridden: Vec<_> = overrides.apply(&mut adjusted).into_iter().map(moved).collect();
    spec.workflow_spec = adjusted.spec;
    if !asked.schedules.is_empty() {
        (spec.schedules, spec.schedule) = (asked.schedules.clone(), String::new());
        overridden.push(in_spec.key("schedules"));
    }
    let mut cron = CronWorkflow { metadata: adjusted.metadata, spec, ..CronWorkflow::default() };
    for problem in validate::cron_workflow(&cron, view.library()) {
        if problem.resource.is_none() && overridden.iter().any(|path| problem.path.starts_with(path)) {
            diagnostics.push(problem.into());
        } else {
            diagnostics.extend(view.place(problem, resource, &faults));
        }
    }
    let ceiling = if asked.is_lax { Severity::Warning } else { Severity::Error };
    diagnostics.extend(resource.describe(&faults).into_iter().map(|fault| fault.at_most(ceiling)));
    // Argo 4's CRD would drop the old spelling, and the schedule with it.
    cron.spec.schedules = cron.spec.all_schedules().map(str::to_owned).collect();
    cron.spec.schedule.clear();
    (cron, diagnostics)
}
