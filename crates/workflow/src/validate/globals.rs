//! The `workflow.*` variables.

use tiphys_api::workflow::WorkflowSpec;

use super::problem::Severity;
use super::resolve::Reachable;
use super::scope::Names;
use super::spec::{Effective, Role};

const ALWAYS: [&str; 15] = [
    "name",
    "namespace",
    "uid",
    "mainEntrypoint",
    "serviceAccountName",
    "status",
    "duration",
    "scheduledTime",
    "creationTimestamp",
    "parameters",
    "parameters.json",
    "labels",
    "labels.json",
    "annotations",
    "annotations.json",
];
/// Argo's validation passes any name that merely begins with one of these.
const UNCHECKED: [&str; 3] = ["workflow.creationTimestamp", "workflow.scheduledTime", "workflow.duration"];
/// What a WorkflowTemplate gets from the workflow that uses it.
const FROM_CALLER: [&str; 6] = [
    "workflow.parameters",
    "workflow.labels.",
    "workflow.annotations.",
    "workflow.outputs.",
    "workflow.priority",
    "workflow.failures",
];

pub(super) struct Globals {
    pub(super) names: Names,
    role: Role,
}

impl Globals {
    pub(super) fn new(workflow: &Effective<'_>, reachable: &Reachable<'_>) -> Self {
        let mut names = Names::default();
        names.add_all("workflow.", ALWAYS);
        names.add_any("workflow.creationTimestamp.");
        names.add_all("workflow.parameters.", workflow.arguments.parameters.iter().map(|it| &it.name));

        let metadata = workflow.subject.metadata;
        names.add_all("workflow.labels.", metadata.labels.iter().flatten().map(|(key, _)| key));
        names.add_all("workflow.annotations.", metadata.annotations.iter().flatten().map(|(key, _)| key));
        // Argo's own tools and controller add labels and annotations on the way in.
        names.add_any("workflow.labels.workflows.argoproj.io/");
        names.add_any("workflow.annotations.workflows.argoproj.io/");
        workflow.specs().for_each(|spec| add_from_spec(&mut names, spec));

        for outputs in reachable.templates.iter().map(|template| &template.outputs) {
            names.add_all("workflow.outputs.parameters.", outputs.parameters.iter().map(|it| &it.global_name));
            names.add_all("workflow.outputs.artifacts.", outputs.artifacts.iter().map(|it| &it.global_name));
        }
        if reachable.is_incomplete {
            names.add_any("workflow.outputs.parameters.");
            names.add_any("workflow.outputs.artifacts.");
        }
        Self { names, role: workflow.subject.role }
    }

    /// How bad it is that there is no variable called `name`, and why there is none.
    pub(super) fn judge_unknown(&self, name: &str) -> (Severity, String) {
        let starts_with_any = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        if self.role == Role::Template && starts_with_any(&FROM_CALLER) {
            return (Severity::Warning, "the workflow that uses this template has to supply it".to_owned());
        }
        let reason = match name.splitn(3, '.').collect::<Vec<_>>()[..] {
            [_, "parameters", parameter] => format!("the workflow has no parameter '{parameter}'"),
            [_, "labels", label] => format!("the workflow has no label '{label}'"),
            [_, "annotations", annotation] => format!("the workflow has no annotation '{annotation}'"),
            [_, "outputs", _] => "no output has that globalName".to_owned(),
            [_, "priority"] => "the workflow sets no priority".to_owned(),
            [_, "failures"] => "the workflow has no exit handler".to_owned(),
            _ => "there is no such variable".to_owned(),
        };
        (Severity::error_if(!starts_with_any(&UNCHECKED)), reason)
    }
}

fn add_from_spec(names: &mut Names, spec: &WorkflowSpec) {
    if let Some(metadata) = &spec.workflow_metadata {
        names.add_all("workflow.labels.", metadata.labels.keys().chain(metadata.labels_from.keys()));
        names.add_all("workflow.annotations.", metadata.annotations.keys());
    }
    if spec.priority.is_some() {
        names.add("workflow.priority");
    }
    if !spec.on_exit.is_empty() || !spec.hooks.is_empty() {
        names.add("workflow.failures");
    }
}
