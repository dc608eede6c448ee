//! Picks what a file has to run, and makes a fresh Workflow of it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use tiphys_api::FieldPath;
use tiphys_api::k8s::ObjectMeta;
use tiphys_api::names::{annotation, label};
use tiphys_api::workflow::{Workflow, WorkflowStatus, WorkflowTemplate};
use tiphys_store::persistence::ARCHIVING_LABEL;
use tiphys_workflow::{Reach, cron};

use super::Diagnostic;
use super::files::File;
use super::resource::{Faults, Kind, Resource};

const DEFAULT_PREFIX: &str = "workflow-";
/// How many rivals an error names.
const MAX_LISTED: usize = 10;

/// How the keys of the labels and annotations that a controller or a client stamps on a run begin.
const STAMPS: [&str; 12] = [
    label::COMPLETED,
    label::CREATOR,
    label::PHASE,
    "workflows.argoproj.io/action",
    "workflows.argoproj.io/actor",
    "workflows.argoproj.io/last-seen-version",
    "workflows.argoproj.io/resubmitted-from-workflow",
    "workflows.argoproj.io/span-id",
    "workflows.argoproj.io/trace-id",
    ARCHIVING_LABEL,
    "kubectl.kubernetes.io/last-applied-configuration",
    annotation::POD_NAME_FORMAT,
];

pub(super) struct Submission {
    pub(super) workflow: Workflow,
    pub(super) faults: Faults,
    kind: Kind,
}

impl Submission {
    /// Where a field of the workflow is in the resource that it was made from.
    pub(super) fn written_path(&self, path: &FieldPath) -> FieldPath {
        let spec = FieldPath::root().key("spec");
        match path.segments().strip_prefix(spec.segments()) {
            Some(rest) if self.kind == Kind::CronWorkflow => {
                spec.key("workflowSpec").join(&rest.iter().cloned().collect())
            }
            _ => path.clone(),
        }
    }
}

/// The file's Workflow; failing that its CronWorkflow; failing that its template. There must be only one.
pub(super) fn choose<'a>(file: &'a File, diagnostics: &mut Vec<Diagnostic>) -> Option<&'a Resource> {
    let rank = |resource: &Resource| match resource.kind {
        Kind::Workflow => Some(0),
        Kind::CronWorkflow => Some(1),
        Kind::Template(_) => Some(2),
        Kind::Application | Kind::ApplicationSet | Kind::AppProject | Kind::ConfigMap | Kind::Secret => None,
    };
    let best = file.resources.iter().filter_map(rank).min();
    let rivals: Vec<_> = file.resources.iter().filter(|resource| best.is_some() && rank(resource) == best).collect();
    let name = &file.source.name;
    match rivals[..] {
        [only] => return Some(only),
        // The workflow is probably in the part that could not be read.
        [] if diagnostics.iter().any(Diagnostic::is_error) => {}
        [] => {
            let kinds =
                file.resources.iter().map(|it| it.kind.as_str()).chain(file.other_kinds.iter().map(String::as_str));
            let kinds = list(kinds.map(|kind| if kind.is_empty() { "a document with no kind" } else { kind }));
            let message = if kinds.is_empty() {
                format!("{name} is empty")
            } else {
                format!("{name} has no Workflow, only {kinds}")
            };
            diagnostics.push(Diagnostic::error(message).in_file(&file.source));
        }
        [_, second, ..] => {
            let names = list(rivals.iter().map(|rival| format!("{} '{}'", rival.kind.as_str(), rival.name())));
            let error =
                Diagnostic::error(format!("a run takes one workflow, and {name} has {}: {names}", rivals.len()));
            diagnostics.push(Diagnostic { place: Some(second.name_place()), ..error });
        }
    }
    None
}

fn list(mut items: impl Iterator<Item = impl Into<String>>) -> String {
    let mut listed: Vec<String> = items.by_ref().take(MAX_LISTED).map(Into::into).collect();
    listed.extend(items.next().map(|_| "...".to_owned()));
    listed.join(", ")
}

/// Makes the Workflow that `argo submit`, or `argo submit --from`, would create.
pub(super) fn prepare(resource: &Resource) -> Submission {
    let (mut workflow, faults) = match resource.kind {
        Kind::CronWorkflow => {
            let (cron, faults) = resource.decode();
            (cron::submitted_at(&cron, Timestamp::now()), faults)
        }
        Kind::Template(reach) => {
            let (template, faults) = resource.decode();
            (from_template(template, reach), faults)
        }
        Kind::Workflow
        | Kind::Application
        | Kind::ApplicationSet
        | Kind::AppProject
        | Kind::ConfigMap
        | Kind::Secret => {
            let (workflow, faults) = resource.decode();
            (afresh(workflow), faults)
        }
    };
    let metadata = &mut workflow.metadata;
    if [&metadata.name, &metadata.generate_name].iter().all(|name| name.as_ref().is_none_or(String::is_empty)) {
        metadata.generate_name = Some(DEFAULT_PREFIX.to_owned());
    }
    Submission { workflow, faults, kind: resource.kind }
}

/// Drops what an earlier run left on a Workflow that was saved from a cluster.
fn afresh(Workflow { metadata, mut spec, status }: Workflow) -> Workflow {
    let ObjectMeta {
        mut name,
        generate_name,
        namespace,
        labels,
        annotations,
        uid,
        mut owner_references,
        mut finalizers,
        ..
    } = metadata;
    if uid.is_some() || status != WorkflowStatus::default() {
        name.take_if(|name| {
            generate_name.as_ref().is_some_and(|prefix| !prefix.is_empty() && name.starts_with(prefix))
        });
        (owner_references, finalizers) = (None, None);
        // These are how `argo stop` and `argo terminate` end a run.
        spec.shutdown = None;
        spec.active_deadline_seconds.take_if(|seconds| *seconds == 0);
    }
    let unstamped = |entries: Option<BTreeMap<String, String>>| {
        let mut entries = entries?;
        entries.retain(|key, _| !STAMPS.iter().any(|stamp| key.starts_with(stamp)));
        Some(entries).filter(|entries| !entries.is_empty())
    };
    let (labels, annotations) = (unstamped(labels), unstamped(annotations));
    let named = ObjectMeta { name, generate_name, namespace, ..ObjectMeta::default() };
    let metadata = ObjectMeta { labels, annotations, owner_references, finalizers, ..named };
    Workflow { metadata, spec, status: WorkflowStatus::default() }
}

fn from_template(template: WorkflowTemplate, reach: Reach) -> Workflow {
    let label = match reach {
        Reach::Namespace => label::WORKFLOW_TEMPLATE,
        Reach::Cluster => label::CLUSTER_WORKFLOW_TEMPLATE,
    };
    Workflow { metadata: started_from(template.metadata, label), spec: template.spec, ..Workflow::default() }
}

/// The metadata of a workflow that is started from another resource, which `label` names.
fn started_from(origin: ObjectMeta, label: &str) -> ObjectMeta {
    ObjectMeta {
        generate_name: origin.name.as_ref().map(|name| format!("{name}-")).or(origin.generate_name),
        namespace: origin.namespace,
        labels: origin.name.map(|name| [(label.to_owned(), name)].into()),
        ..ObjectMeta::default()
    }
}
