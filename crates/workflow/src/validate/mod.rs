//! Finds everything that is wrong with a workflow, in one pass.
//!
//! An error is something that Argo refuses too. Whatever Argo accepts is at most a warning, however sure it is to
//! fail if it is reached, because the workflow may never reach it. The exception is [`Purpose::Run`], which also
//! refuses what would stop every run.

mod arguments;
mod artifacts;
mod body;
mod call;
mod checker;
mod cron;
mod flow;
mod globals;
mod graph;
mod inputs_outputs;
mod names;
mod policies;
mod problem;
mod resolve;
mod scope;
mod siblings;
mod spec;
#[cfg(test)]
mod tests;
mod text;
mod variables;

use tiphys_api::FieldPath;
use tiphys_api::k8s::ObjectMeta;
use tiphys_api::workflow::{CronWorkflow, Workflow, WorkflowSpec};

pub(crate) use self::policies::lacking_in_plugin;
use self::problem::Report;
pub use self::problem::{Lack, MAX_PROBLEMS, Problem, Severity};
use self::spec::{Role, Subject};
use crate::Library;

/// Names become label values, which Kubernetes caps at this length.
const MAX_NAME_LENGTH: usize = 63;

/// Why a workflow is being checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// More may be supplied later: parameter values, and templates that the library lacks.
    Lint,
    /// It is about to start, with nothing more than it has now.
    Run,
}

/// Checks a Workflow and the templates of `library` that it can reach.
pub fn workflow(workflow: &Workflow, library: &Library, purpose: Purpose) -> Vec<Problem> {
    check(&workflow.metadata, &workflow.spec, Role::Workflow, library, purpose)
}

/// Checks a WorkflowTemplate or a ClusterWorkflowTemplate, apart from any workflow that uses it.
pub fn workflow_template(metadata: &ObjectMeta, spec: &WorkflowSpec, library: &Library) -> Vec<Problem> {
    check(metadata, spec, Role::Template, library, Purpose::Lint)
}

/// Checks a CronWorkflow's schedule and the workflow that it starts.
pub fn cron_workflow(cron: &CronWorkflow, library: &Library) -> Vec<Problem> {
    let mut report = Report::new(Purpose::Lint);
    cron::check(&mut report, cron);
    let subject = Subject {
        role: Role::Scheduled,
        metadata: &cron.spec.workflow_metadata.as_deref().cloned().unwrap_or_default(),
        spec: &cron.spec.workflow_spec,
        path: FieldPath::root().key("spec").key("workflowSpec"),
    };
    spec::check(&mut report, &subject, library);
    report.finish()
}

fn check(metadata: &ObjectMeta, spec: &WorkflowSpec, role: Role, library: &Library, purpose: Purpose) -> Vec<Problem> {
    let mut report = Report::new(purpose);
    names::check_resource_name(&mut report, metadata, MAX_NAME_LENGTH);
    spec::check(&mut report, &Subject { role, metadata, spec, path: FieldPath::root().key("spec") }, library);
    report.finish()
}
