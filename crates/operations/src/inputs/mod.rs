//! Turns what a user names on the command line into a workflow that is ready to run.

pub(crate) mod batch;
pub(crate) mod catalog;
mod cron;
mod diagnostic;
pub(crate) mod files;
mod overrides;
pub(crate) mod references;
pub(crate) mod resource;
mod submission;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

use tiphys_api::k8s::Secret;
use tiphys_api::workflow::Workflow;
use tiphys_workflow::Library;
use tiphys_workflow::validate::{self, Purpose};

use self::catalog::{Catalog, View};
pub use self::cron::CronAdjustments;
pub(crate) use self::diagnostic::tidy;
pub use self::diagnostic::{Diagnostic, Place, Position, Severity, Source};
use self::files::Reader;
use self::overrides::Overrides;
use self::resource::Resource;

/// What to run, and with what.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The file that holds the workflow; `-` is standard input.
    pub file: PathBuf,
    /// Files and folders of templates, ConfigMaps and Secrets.
    pub with: Vec<PathBuf>,
    pub adjustments: Adjustments,
}

/// What the command line changes about a workflow.
#[derive(Clone, Debug, Default)]
pub struct Adjustments {
    /// Workflow parameters, each `NAME=VALUE`. They win over those of the parameter file.
    pub parameters: Vec<String>,
    pub parameter_file: Option<PathBuf>,
    pub entrypoint: Option<String>,
    pub name: Option<String>,
    pub generate_name: Option<String>,
    pub namespace: Option<String>,
    pub labels: Vec<(String, String)>,
    pub service_account: Option<String>,
    pub priority: Option<i32>,
    pub scheduled_time: Option<String>,
}

/// A validated workflow and all that it may refer to.
#[derive(Debug)]
pub struct Inputs {
    /// As it would be submitted: it has a `name` or a `generateName`, and nothing that a server sets.
    pub workflow: Workflow,
    pub library: Library,
    /// With `stringData` folded into `data`.
    pub secrets: Vec<Secret>,
    /// The files that the Secrets came from, as absolute paths.
    pub secret_sources: Vec<PathBuf>,
    pub warnings: Vec<Diagnostic>,
}

/// The templates, ConfigMaps and Secrets of some files. The fields are those of [`Inputs`].
#[derive(Debug, Default)]
pub struct Resources {
    pub library: Library,
    pub secrets: Vec<Secret>,
    pub secret_sources: Vec<PathBuf>,
    pub warnings: Vec<Diagnostic>,
}

/// The input cannot be used. At least one of the diagnostics is an error.
#[derive(Debug, thiserror::Error)]
#[error("the input is not valid")]
pub struct Refused {
    pub diagnostics: Vec<Diagnostic>,
}

/// Reads, completes and validates a workflow.
pub fn load(request: &Request) -> Result<Inputs, Refused> {
    let mut diagnostics = Vec::new();
    let mut reader = Reader::default();
    let mut files = Vec::from_iter(reader.read_file(&request.file, &mut diagnostics));
    let chosen = files.first().and_then(|file| submission::choose(file, &mut diagnostics)).cloned();
    files.extend(reader.read_support(&request.with, &mut diagnostics));
    let overrides = Overrides::read(&request.adjustments, &mut diagnostics);
    let Some(resource) = chosen else { return Err(Refused { diagnostics }) };

    let catalog = Catalog::new(&files);
    let view = catalog.seen_from(None);
    diagnostics.extend(view.problems_of_used(&resource));
    let texts: Vec<_> = files.iter().map(|file| &*file.source).collect();
    let (workflow, problems) = complete(&resource, &view, &overrides, &texts);
    diagnostics.extend(problems);

    let Resources { library, secrets, secret_sources, warnings } = view.into_resources(refuse_errors(diagnostics)?);
    Ok(Inputs { workflow, library, secrets, secret_sources, warnings })
}

/// Makes a Workflow of a resource, adjusts it and validates it. `texts` are where it may use a parameter.
fn complete(
    resource: &Resource,
    view: &View<'_>,
    overrides: &Overrides<'_>,
    texts: &[&Source],
) -> (Workflow, Vec<Diagnostic>) {
    let mut submission = submission::prepare(resource);
    let mut diagnostics = overrides.doubts(&submission.workflow, view.library(), texts);
    let overridden = overrides.apply(&mut submission.workflow);
    for mut problem in validate::workflow(&submission.workflow, view.library(), Purpose::Run) {
        if problem.resource.is_none() {
            if overridden.iter().any(|path| problem.path.starts_with(path)) {
                diagnostics.push(Diagnostic::from(problem));
                continue;
            }
            problem.path = submission.written_path(&problem.path);
        }
        diagnostics.extend(view.place(problem, resource, &submission.faults));
    }
    diagnostics.extend(resource.describe(&submission.faults));
    overrides.put_first(&mut submission.workflow);
    (submission.workflow, diagnostics)
}

/// Reads files and folders as `--with` does, for a run that has already been validated.
pub fn load_resources(paths: &[PathBuf]) -> Result<Resources, Refused> {
    let mut diagnostics = Vec::new();
    let files = Reader::default().read_support(paths, &mut diagnostics);
    let catalog = Catalog::new(&files);
    diagnostics.extend(catalog.faults().map(|fault| fault.at_most(Severity::Warning)));
    Ok(catalog.seen_from(None).into_resources(refuse_errors(diagnostics)?))
}

pub(crate) fn refuse_errors(mut diagnostics: Vec<Diagnostic>) -> Result<Vec<Diagnostic>, Refused> {
    tidy(&mut diagnostics);
    if diagnostics.iter().any(Diagnostic::is_error) { Err(Refused { diagnostics }) } else { Ok(diagnostics) }
}
