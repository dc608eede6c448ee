//! Checks Applications, their sets, AppProjects and Argo CD's settings. What Argo CD would deploy is at most a warning.

use std::collections::BTreeMap;

use tiphys_api::cd::names::{config_map, finalizer};
use tiphys_api::cd::{AppProject, Application, ApplicationSet};
use tiphys_api::k8s::{ConfigMap, ObjectMeta};
use tiphys_api::{FieldPath, suggest};
use tiphys_gitops::automation;
use tiphys_gitops::destination::{Cluster, Clusters};
use tiphys_gitops::project::{self, Gravity, SpecError};
use tiphys_gitops::sets::generation;
use tiphys_gitops::settings::Settings;

use crate::inputs::files::File;
use crate::inputs::resource::{Faults, Kind, Resource};
use crate::inputs::{Diagnostic, Severity};
use crate::names;

type Finding = (FieldPath, Diagnostic);

/// The projects of some files. A name that has definitions which disagree has none.
#[derive(Default)]
pub(crate) struct Projects(BTreeMap<String, Option<AppProject>>);

impl Projects {
    pub(super) fn new(files: &[File]) -> Self {
        let mut projects = BTreeMap::new();
        for resource in files.iter().flat_map(|file| &file.resources).filter(|it| it.kind == Kind::AppProject) {
            let (project, _) = resource.decode::<AppProject>();
            let known = projects.entry(project.name().to_owned()).or_insert_with(|| Some(project.clone()));
            known.take_if(|known| known.spec != project.spec);
        }
        Self(projects)
    }
}

/// `None` for a resource that is no concern of Argo CD's.
pub(crate) fn check(resource: &Resource, projects: &Projects) -> Option<Vec<Diagnostic>> {
    let (findings, faults): (_, Faults) = match (resource.kind, resource.name()) {
        (Kind::Application, _) => {
            let (app, faults) = resource.decode();
            (application(&app, projects), faults)
        }
        (Kind::ApplicationSet, _) => {
            let (set, faults) = resource.decode();
            (application_set(&set), faults)
        }
        (Kind::AppProject, _) => {
            let (project, faults) = resource.decode();
            (app_project(&project), faults)
        }
        (Kind::ConfigMap, config_map::SETTINGS | config_map::PARAMETERS) => {
            let (map, faults) = resource.decode();
            (settings(&map), faults)
        }
        _ => return None,
    };
    let mut diagnostics = resource.describe(&faults);
    let own = findings.into_iter().filter(|(path, _)| !faults.account_for(path));
    diagnostics.extend(own.map(|(path, diagnostic)| resource.point(diagnostic, path, None)));
    Some(diagnostics)
}

fn application(app: &Application, projects: &Projects) -> Vec<Finding> {
    let mut findings = Vec::from_iter(name(&app.metadata));
    for (path, error) in project::check_spec(&app.spec) {
        let severity = if error == SpecError::Hydrator { Severity::Warning } else { Severity::Error };
        findings.push((path, Diagnostic::new(severity, error)));
    }
    findings.extend(project::spec_warnings(app).into_iter().map(|(path, why)| (path, Diagnostic::warning(why))));
    for (name, problem) in automation::annotation_problems(app) {
        findings.push((FieldPath::root().key("metadata").key("annotations").key(name), Diagnostic::warning(problem)));
    }
    findings.extend(misspelt_finalizers(&app.metadata));
    if let Some(Some(project)) = projects.0.get(app.spec.project_name()) {
        findings.extend(refusals(app, project));
    }
    findings
}

/// Only warnings, since a global project or a Secret in the cluster may permit more.
fn refusals(app: &Application, project: &AppProject) -> Vec<Finding> {
    let spec = FieldPath::root().key("spec");
    let mut findings = Vec::new();
    for (index, source) in app.spec.all_sources().iter().enumerate() {
        let path = if app.spec.has_multiple_sources() { spec.key("sources").index(index) } else { spec.key("source") };
        let refusal = project::check_source(project, &source.repo_url).err();
        findings.extend(refusal.map(|refusal| (path.key("repoURL"), Diagnostic::warning(refusal))));
    }
    // Of any other cluster only the name or the address is known, and the project may use the other.
    if let Ok(own) = Clusters::default().resolve(&app.spec.destination) {
        let own = Cluster { project: project.name().to_owned(), ..Cluster::clone(own) };
        let refusal = project::check_destination(project, &own, &app.spec.destination.namespace).err();
        findings.extend(refusal.map(|refusal| (spec.key("destination"), Diagnostic::warning(refusal))));
    }
    findings
}

fn misspelt_finalizers(metadata: &ObjectMeta) -> impl Iterator<Item = Finding> {
    const CASCADING: [&str; 3] =
        [finalizer::RESOURCES, finalizer::RESOURCES_BACKGROUND, finalizer::RESOURCES_FOREGROUND];
    metadata.finalizers.iter().flatten().enumerate().filter_map(|(index, written)| {
        let meant = suggest(written, CASCADING).filter(|_| !CASCADING.contains(&written.as_str()))?;
        let warning = Diagnostic::warning("no controller removes this finalizer, so a deletion would never end");
        Some((FieldPath::root().key("metadata").key("finalizers").index(index), warning.suggesting(Some(meant))))
    })
}

fn application_set(set: &ApplicationSet) -> Vec<Finding> {
    let findings = generation::check(set).into_iter().map(|finding| {
        let severity = if finding.is_error { Severity::Error } else { Severity::Warning };
        (finding.path, Diagnostic::new(severity, finding.message))
    });
    name(&set.metadata).into_iter().chain(findings).collect()
}

fn app_project(project: &AppProject) -> Vec<Finding> {
    let flaws = project::validate(project).into_iter().map(|flaw| {
        let severity = if flaw.gravity == Gravity::Fatal { Severity::Error } else { Severity::Warning };
        (flaw.path, Diagnostic::new(severity, flaw.message))
    });
    name(&project.metadata).into_iter().chain(flaws).collect()
}

fn name(metadata: &ObjectMeta) -> Option<Finding> {
    let message = match metadata.name.as_deref().unwrap_or_default() {
        "" if metadata.generate_name.is_some() => return None,
        "" => "the resource has no name".to_owned(),
        name if names::is_object_name(name) => return None,
        name => format!("{name:?} is not a valid name: it takes lower-case letters, digits, '-' and '.'"),
    };
    Some((FieldPath::root().key("metadata").key("name"), Diagnostic::error(message)))
}

fn settings(map: &ConfigMap) -> Vec<Finding> {
    let (severity, problems) = match Settings::from_config_maps([map]) {
        Ok(parsed) => (Severity::Warning, parsed.warnings),
        Err(error) => (Severity::Error, error.problems),
    };
    let data = FieldPath::root().key("data");
    problems.into_iter().map(|problem| (data.join(&problem.path), Diagnostic::new(severity, problem))).collect()
}
