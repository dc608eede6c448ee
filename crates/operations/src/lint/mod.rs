//! Checks manifest files without running anything.

pub(crate) mod gitops;

use std::path::PathBuf;

use tiphys_api::workflow::WorkflowTemplate;
use tiphys_workflow::validate::{self, Purpose};

use crate::inputs::catalog::{Catalog, View};
use crate::inputs::files::Reader;
use crate::inputs::resource::{Kind, Resource};
use crate::inputs::{Diagnostic, Severity, tidy};

/// What was checked, and what was found.
#[derive(Debug, Default)]
pub struct Outcome {
    pub files: usize,
    /// Workflows, CronWorkflows, templates, Applications, their sets, AppProjects and Argo CD's settings.
    pub checked: usize,
    /// Documents of other kinds.
    pub skipped: usize,
    /// By file and position.
    pub diagnostics: Vec<Diagnostic>,
}

/// Checks the files and folders of `paths`. References resolve to the templates in them, and then to those in `with`.
pub fn check(paths: &[PathBuf], with: &[PathBuf]) -> Outcome {
    let mut outcome = Outcome::default();
    let mut reader = Reader::default();
    let mut files = reader.read_subjects(paths, &mut outcome.diagnostics);
    outcome.files = files.len();
    files.extend(reader.read_support(with, &mut outcome.diagnostics));

    let catalog = Catalog::new(&files);
    let projects = gitops::Projects::new(&files);
    for file in &files[..outcome.files] {
        let view = catalog.seen_from(Some(file));
        outcome.skipped += file.other_kinds.len();
        for resource in &file.resources {
            match check_resource(resource, &view).or_else(|| gitops::check(resource, &projects)) {
                Some(diagnostics) => {
                    outcome.checked += 1;
                    outcome.diagnostics.extend(diagnostics);
                }
                None => outcome.skipped += 1,
            }
        }
    }
    if outcome.checked + outcome.skipped == 0 && outcome.diagnostics.is_empty() {
        outcome.diagnostics.push(Diagnostic::warning("there is nothing to check: no manifest was found"));
    }
    tidy(&mut outcome.diagnostics);
    outcome
}

/// `None` for a kind that is not a workflow or a template.
pub(crate) fn check_resource(resource: &Resource, view: &View<'_>) -> Option<Vec<Diagnostic>> {
    let (problems, faults) = match resource.kind {
        Kind::Workflow => {
            let (workflow, faults) = resource.decode();
            (validate::workflow(&workflow, view.library(), Purpose::Lint), faults)
        }
        Kind::CronWorkflow => {
            let (cron, faults) = resource.decode();
            (validate::cron_workflow(&cron, view.library()), faults)
        }
        Kind::Template(_) => {
            let (WorkflowTemplate { metadata, spec }, faults) = resource.decode();
            (validate::workflow_template(&metadata, &spec, view.library()), faults)
        }
        Kind::Application | Kind::ApplicationSet | Kind::AppProject | Kind::ConfigMap | Kind::Secret => return None,
    };
    let mut diagnostics = resource.describe(&faults);
    diagnostics.extend(problems.into_iter().filter_map(|problem| view.place(problem, resource, &faults)));
    // Argo's linter reads no ConfigMap or Secret, and a template that is broken is an error where it is checked.
    diagnostics.extend(view.problems_of_used(resource).into_iter().map(|found| found.at_most(Severity::Warning)));
    Some(diagnostics)
}
