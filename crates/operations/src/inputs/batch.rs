//! Resources of one kind on their way to a cluster. What they refer to is looked for there.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::Value;
use tiphys_api::k8s::ObjectMeta;
use tiphys_api::manifest;
use tiphys_api::workflow::{CronWorkflow, Workflow, WorkflowTemplate};
use tiphys_workflow::Reach;
use tiphys_workflow::validate::Lack;

use super::catalog::{Catalog, View};
use super::cron::{self, CronAdjustments};
use super::files::{File, Reader};
use super::overrides::Overrides;
use super::resource::{Kind, Resource};
use super::{Adjustments, Diagnostic, Refused, Resources, Severity, Source, references, refuse_errors, tidy};
use crate::lint::{self, Outcome};

pub(crate) type Reference = (Kind, String);

pub(crate) struct Batch {
    /// They hold only the resources that are to be sent.
    files: Vec<File>,
    skipped: usize,
    default_namespace: String,
    diagnostics: Vec<Diagnostic>,
}

/// What one namespace has of the things that a batch refers to.
#[derive(Default)]
pub(crate) struct Found {
    /// Each object as text, so that a problem in it can be shown like one in a file.
    files: Vec<File>,
    /// Whether the user was not allowed to look for some of them.
    pub(crate) is_partial: bool,
    /// The messages of the faults that the controller's defaults make good.
    pub(crate) excused: Vec<String>,
}

impl Found {
    /// Returns what the object refers to in its turn.
    pub(crate) fn add(&mut self, title: &str, object: Value) -> Vec<Reference> {
        let mut references = Vec::new();
        references::collect(&object["spec"], &mut references);
        self.files.push(as_file(title, object, &mut Vec::new()));
        references
    }

    /// Adds files and folders. What has been found already comes before what they define.
    pub(crate) fn include(&mut self, paths: &[PathBuf]) -> Vec<Diagnostic> {
        let mut faults = Vec::new();
        self.files.extend(Reader::default().read_support(paths, &mut faults));
        faults
    }

    pub(crate) fn resources(&self) -> Resources {
        Catalog::new(&self.files).seen_from(None).into_resources(Vec::new())
    }

    /// A resource that is lacking has to be put in the cluster, unless it may well be there.
    fn reword(&self, diagnostic: Diagnostic) -> Diagnostic {
        match diagnostic.lack {
            _ if self.excused.contains(&diagnostic.message) => {
                let help = "the controller's workflowDefaults make this good";
                Diagnostic { help: Some(help.to_owned()), ..diagnostic.at_most(Severity::Warning) }
            }
            Some(Lack::Resource) if self.is_partial => {
                let help = "you may not read all that the workflow uses, so the controller will check this";
                Diagnostic { help: Some(help.to_owned()), ..diagnostic.at_most(Severity::Warning) }
            }
            Some(Lack::Resource) => {
                let help = "create it in the cluster first; `tiphys template create FILE` does so for a template";
                Diagnostic { help: Some(help.to_owned()), ..diagnostic }
            }
            Some(Lack::Parameter(_)) | None => diagnostic,
        }
    }
}

impl Batch {
    pub(crate) fn read(paths: &[PathBuf], kind: Kind, default_namespace: &str) -> Self {
        let mut diagnostics = Vec::new();
        let files = Reader::default().read_subjects(paths, &mut diagnostics);
        Self::keeping(kind, files, default_namespace, diagnostics)
    }

    pub(crate) fn of_text(text: String, kind: Kind, default_namespace: &str) -> Self {
        let mut diagnostics = Vec::new();
        let file = File::parse(None, Source::new("manifest", text), &mut diagnostics);
        Self::keeping(kind, vec![file], default_namespace, diagnostics)
    }

    pub(crate) fn of_json(object: Value, kind: Kind, default_namespace: &str) -> Self {
        let mut diagnostics = Vec::new();
        let file = as_file("manifest", object, &mut diagnostics);
        Self::keeping(kind, vec![file], default_namespace, diagnostics)
    }

    fn keeping(kind: Kind, mut files: Vec<File>, default_namespace: &str, mut diagnostics: Vec<Diagnostic>) -> Self {
        let mut others = Vec::new();
        for file in &mut files {
            others.extend(file.resources.extract_if(.., |it| it.kind != kind).map(|it| it.kind.as_str().to_owned()));
            others.append(&mut file.other_kinds);
        }
        let skipped = others.len();
        others.retain(|kind| !kind.is_empty());
        others.sort();
        others.dedup();
        let (kind, others) = (kind.as_str(), others.join(", "));
        match (files.iter().all(|file| file.resources.is_empty()), others.is_empty()) {
            // It is probably in the part that could not be read.
            (true, _) if diagnostics.iter().any(Diagnostic::is_error) => {}
            (true, true) => diagnostics.push(Diagnostic::error(format!("the input has no {kind}"))),
            (true, false) => diagnostics.push(Diagnostic::error(format!("the input has no {kind}, only {others}"))),
            (false, false) => diagnostics.push(Diagnostic::warning(format!("left out, as not a {kind}: {others}"))),
            (false, true) => {}
        }
        Self { files, skipped, default_namespace: default_namespace.to_owned(), diagnostics }
    }

    /// A Workflow or a CronWorkflow that was not read from a file.
    pub(crate) fn of(title: &str, object: Value, default_namespace: &str) -> Self {
        let mut diagnostics = Vec::new();
        let files = vec![as_file(title, object, &mut diagnostics)];
        Self { files, skipped: 0, default_namespace: default_namespace.to_owned(), diagnostics }
    }

    /// By the namespace in which they are to be looked for. Each namespace of the batch is there.
    pub(crate) fn references(&self) -> BTreeMap<String, Vec<Reference>> {
        let mut found = BTreeMap::<_, Vec<_>>::new();
        for resource in self.resources() {
            let references = found.entry(self.namespace_of(resource)).or_default();
            references::collect(&resource.document.to_value()["spec"], references);
        }
        // A template that is about to be sent takes the place of the cluster's.
        for resource in self.resources() {
            let references = found.entry(self.namespace_of(resource)).or_default();
            references.retain(|(kind, name)| (*kind, name.as_str()) != (resource.kind, resource.name()));
        }
        found
    }

    /// The workflows, completed and validated, and the warnings about them.
    pub(crate) fn workflows(
        &self,
        found: &BTreeMap<String, Found>,
        adjustments: &Adjustments,
    ) -> Result<(Vec<Workflow>, Vec<Diagnostic>), Refused> {
        self.complete_each(found, adjustments, |resource, view, overrides, texts, namespace| {
            let (mut workflow, mut diagnostics) = super::complete(resource, view, overrides, texts);
            if adjustments.namespace.as_ref().is_some_and(|asked| *asked != namespace) {
                let message = format!("the workflow goes to namespace {namespace}, which it names, whatever -n says");
                diagnostics.push(Diagnostic { place: Some(resource.name_place()), ..Diagnostic::warning(message) });
            }
            workflow.metadata.namespace = Some(namespace);
            (workflow, diagnostics)
        })
    }

    /// The same for CronWorkflows.
    pub(crate) fn crons(
        &self,
        found: &BTreeMap<String, Found>,
        asked: &CronAdjustments,
    ) -> Result<(Vec<CronWorkflow>, Vec<Diagnostic>), Refused> {
        self.complete_each(found, &asked.common, |resource, view, overrides, texts, namespace| {
            let (mut cron, diagnostics) = cron::complete(resource, view, (asked, overrides), texts);
            cron.metadata.namespace = Some(namespace);
            (cron, diagnostics)
        })
    }

    fn complete_each<T>(
        &self,
        found: &BTreeMap<String, Found>,
        adjustments: &Adjustments,
        complete: impl Fn(&Resource, &View<'_>, &Overrides<'_>, &[&Source], String) -> (T, Vec<Diagnostic>),
    ) -> Result<(Vec<T>, Vec<Diagnostic>), Refused> {
        let mut diagnostics = self.diagnostics.clone();
        let overrides = Overrides::read(adjustments, &mut diagnostics);
        let catalogs: BTreeMap<_, _> = found.iter().map(|(name, found)| (name, Catalog::new(&found.files))).collect();
        let mut completed = Vec::new();
        for resource in self.resources() {
            let namespace = self.namespace_of(resource);
            let (found, view) = (&found[&namespace], catalogs[&namespace].seen_from(None));
            let texts: Vec<_> = found.files.iter().map(|file| &*file.source).chain([&*resource.source]).collect();
            let (item, problems) = complete(resource, &view, &overrides, &texts, namespace);
            diagnostics.extend(problems.into_iter().map(|problem| found.reword(problem)));
            // What is in the cluster may be of a later version, and the controller only warns of that.
            diagnostics.extend(view.problems_of_used(resource).into_iter().map(|it| it.at_most(Severity::Warning)));
            completed.push(item);
        }
        Ok((completed, refuse_errors(diagnostics)?))
    }

    pub(crate) fn lint(&self, found: &BTreeMap<String, Found>) -> Outcome {
        let mut diagnostics = self.diagnostics.clone();
        for (namespace, found) in found {
            let catalog = Catalog::new(self.files.iter().chain(&found.files));
            for file in &self.files {
                let view = catalog.seen_from(Some(file));
                let here = file.resources.iter().filter(|resource| self.namespace_of(resource) == *namespace);
                let problems = here.filter_map(|resource| lint::check_resource(resource, &view)).flatten();
                diagnostics.extend(problems.map(|problem| found.reword(problem)));
            }
        }
        tidy(&mut diagnostics);
        Outcome { files: self.files.len(), checked: self.resources().count(), skipped: self.skipped, diagnostics }
    }

    /// Without what a server wrote on them, if they were saved from one.
    pub(crate) fn templates(&self) -> Vec<WorkflowTemplate> {
        let template = |resource: &Resource| {
            let (WorkflowTemplate { metadata, spec }, _) = resource.decode();
            let namespace = (resource.kind != Kind::Template(Reach::Cluster)).then(|| self.namespace_of(resource));
            WorkflowTemplate { metadata: ObjectMeta { namespace, ..as_written(metadata) }, spec }
        };
        self.resources().map(template).collect()
    }

    /// As they were written.
    pub(crate) fn objects(&self) -> Vec<Value> {
        self.resources().map(|resource| resource.document.to_value()).collect()
    }

    pub(crate) fn len(&self) -> usize {
        self.resources().count()
    }

    fn resources(&self) -> impl Iterator<Item = &Resource> {
        self.files.iter().flat_map(|file| &file.resources)
    }

    /// As with `argo`, a namespace that a resource names wins.
    fn namespace_of(&self, resource: &Resource) -> String {
        let object = resource.document.to_value();
        let named = object["metadata"]["namespace"].as_str().filter(|name| !name.is_empty());
        named.unwrap_or(&self.default_namespace).to_owned()
    }
}

pub(crate) fn as_file(title: &str, mut object: Value, diagnostics: &mut Vec<Diagnostic>) -> File {
    if let Some(metadata) = object["metadata"].as_object_mut() {
        metadata.remove("managedFields");
    }
    File::parse(None, Source::new(title, manifest::to_yaml(&object)), diagnostics)
}

/// Without what a server wrote on it.
pub(super) fn as_written(metadata: ObjectMeta) -> ObjectMeta {
    let ObjectMeta { name, generate_name, labels, annotations, owner_references, finalizers, .. } = metadata;
    ObjectMeta { name, generate_name, labels, annotations, owner_references, finalizers, ..ObjectMeta::default() }
}
