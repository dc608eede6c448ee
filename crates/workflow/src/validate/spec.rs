//! The workflow as a whole: its arguments, where it starts and ends, and its settings.

use std::collections::HashSet;

use tiphys_api::FieldPath;
use tiphys_api::json::Json;
use tiphys_api::k8s::ObjectMeta;
use tiphys_api::workflow::{Arguments, WorkflowSpec};

use super::arguments::{Giver, Supply};
use super::checker::Checker;
use super::globals::Globals;
use super::names::{Named, check_declared_names, check_names, listed};
use super::problem::{Lack, Report, Severity};
use super::resolve::{Home, Resolver, Target};
use super::scope::Scope;
use super::text::{is_templated, take_field};
use super::{Purpose, arguments, policies, variables};
use crate::{Library, Reach};

/// What a spec is for, which decides how complete it has to be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Workflow,
    /// A CronWorkflow's: nobody is there to supply a parameter.
    Scheduled,
    /// A WorkflowTemplate's: the workflow that uses it supplies what it lacks.
    Template,
}

/// The resource being checked.
pub(super) struct Subject<'a> {
    pub(super) role: Role,
    pub(super) metadata: &'a ObjectMeta,
    pub(super) spec: &'a WorkflowSpec,
    pub(super) path: FieldPath,
}

/// The spec that takes effect: the subject's own, over that of its `workflowTemplateRef`.
pub(super) struct Effective<'a> {
    pub(super) subject: &'a Subject<'a>,
    /// The resource whose templates are run.
    pub(super) home: Home<'a>,
    pub(super) arguments: Arguments,
}

impl<'a> Effective<'a> {
    fn new(subject: &'a Subject<'a>, home: Home<'a>) -> Self {
        let mut arguments = subject.spec.arguments.clone();
        if home.id.is_some() {
            inherit(&mut arguments.parameters, &home.spec.arguments.parameters, |parameter| &parameter.name);
            inherit(&mut arguments.artifacts, &home.spec.arguments.artifacts, |artifact| &artifact.name);
        }
        Self { subject, home, arguments }
    }

    /// The resources that contribute, the one that wins first.
    pub(super) fn layers(&self) -> impl Iterator<Item = Home<'a>> + use<'a> {
        let own = Home { id: None, spec: self.subject.spec };
        [own].into_iter().chain(Some(self.home).filter(|home| home.id.is_some()))
    }

    pub(super) fn specs(&self) -> impl Iterator<Item = &'a WorkflowSpec> + use<'a> {
        self.layers().map(|layer| layer.spec)
    }

    /// Where the spec of `home` is in its resource.
    pub(super) fn path_of(&self, home: Home<'_>) -> FieldPath {
        if home.id.is_none() { self.subject.path.clone() } else { FieldPath::root().key("spec") }
    }

    /// The name that `field` has, and the resource that gives it.
    fn template_name(&self, field: fn(&WorkflowSpec) -> &str) -> Option<(Home<'a>, &'a str)> {
        self.layers().map(|layer| (layer, field(layer.spec))).find(|(_, name)| !name.is_empty())
    }
}

fn inherit<T: Clone>(own: &mut Vec<T>, base: &[T], name: fn(&T) -> &String) {
    let overridden: HashSet<String> = own.iter().map(name).cloned().collect();
    own.extend(base.iter().filter(|item| !overridden.contains(name(item))).cloned());
}

pub(super) fn check(report: &mut Report, subject: &Subject<'_>, library: &Library) {
    let mut resolver = Resolver::new(library);
    let Some(home) = find_home(report, subject, &resolver) else {
        check_arguments(report, &Effective::new(subject, Home { id: None, spec: subject.spec }), library);
        return policies::check_spec(report, subject.spec, &subject.path);
    };
    let effective = Effective::new(subject, home);
    check_arguments(report, &effective, library);

    let hooks = effective.specs().flat_map(|spec| spec.hooks.values().map(Target::of_hook));
    let reachable = resolver.reachable(home, hooks);
    let globals = Globals::new(&effective, &reachable);
    let mut checker = Checker::new(&effective, &globals, resolver);

    check_entrypoint(report, &effective, &mut checker);
    if let Some((layer, name)) = effective.template_name(|spec| &spec.on_exit) {
        call_with_workflow_arguments(report, &effective, &mut checker, layer, "onExit", name);
    }
    for layer in effective.layers() {
        let path = effective.path_of(layer);
        // Argo takes the settings of a referenced template on trust.
        report.within(layer.id, |report| {
            report.at_most(Severity::error_if(layer.id.is_none()), |report| {
                policies::check_spec(report, layer.spec, &path);
                checker.check_hooks(report, home, &layer.spec.hooks, &path, &effective.arguments);
                check_variables(report, layer.spec, &path, &globals);
            });
        });
    }
    let templates = listed(subject.path.key("templates"), &subject.spec.templates);
    check_names(report, Named::Template, templates.map(|(path, template)| (path, template.name.as_str())));
    for (definition, ceiling) in reachable.definitions {
        report.within(definition.home.id, |report| {
            report.at_most(ceiling, |report| checker.check_definition(report, definition));
        });
    }
}

/// The resource whose templates the subject runs, if it can be seen.
fn find_home<'a>(report: &mut Report, subject: &Subject<'a>, resolver: &Resolver<'a>) -> Option<Home<'a>> {
    let Some(reference) = &subject.spec.workflow_template_ref else {
        return Some(Home { id: None, spec: subject.spec });
    };
    if !subject.spec.templates.is_empty() {
        report.error(subject.path.key("templates"), "a spec with a workflowTemplateRef cannot have templates");
    }
    let path = subject.path.key("workflowTemplateRef").key("name");
    let home = resolver.resource(reference.cluster_scope, &reference.name);
    if reference.name.is_empty() {
        report.error(path, "workflowTemplateRef needs a name");
    } else if home.is_none() {
        report_unseen(report, path, resolver.library, Reach::of(reference.cluster_scope), &reference.name);
    }
    home
}

/// Reports a reference to a resource that the library lacks.
pub(super) fn report_unseen(report: &mut Report, path: FieldPath, library: &Library, reach: Reach, name: &str) {
    let hint = match reach {
        Reach::Namespace if library.template(Reach::Cluster, name).is_some() => {
            "; set clusterScope: true for the ClusterWorkflowTemplate of that name"
        }
        Reach::Cluster if library.template(Reach::Namespace, name).is_some() => {
            "; remove clusterScope for the WorkflowTemplate of that name"
        }
        _ => "",
    };
    let message = format!("{} '{name}' was not found{hint}", reach.kind());
    report
        .blocker(path, message)
        .lacking(hint.is_empty().then_some(Lack::Resource))
        .suggest(name, library.template_names(reach));
}

fn check_arguments(report: &mut Report, effective: &Effective<'_>, library: &Library) {
    let subject = effective.subject;
    let own = &subject.spec.arguments;
    // Merging with a template's arguments drops a repeated name before Argo can object to it.
    report.at_most(Severity::error_if(subject.spec.workflow_template_ref.is_none()), |report| {
        check_declared_names(report, &own.parameters, &own.artifacts, &subject.path.key("arguments"));
    });
    // A name that one layer sets hides the same name in the next.
    let (mut parameters, mut artifacts) = (HashSet::new(), HashSet::new());
    for layer in effective.layers() {
        let (given, path) = (&layer.spec.arguments, effective.path_of(layer).key("arguments"));
        report.within(layer.id, |report| {
            for (path, parameter) in listed(path.key("parameters"), &given.parameters) {
                if parameters.insert(&parameter.name) {
                    arguments::check_workflow_parameter(report, parameter, &path, subject.role, library);
                }
            }
            for (path, artifact) in listed(path.key("artifacts"), &given.artifacts) {
                if artifacts.insert(&artifact.name) {
                    arguments::check_artifact(report, artifact, &path);
                }
            }
        });
    }
}

fn check_entrypoint<'a>(report: &mut Report, effective: &Effective<'a>, checker: &mut Checker<'a>) {
    if let Some((layer, name)) = effective.template_name(|spec| &spec.entrypoint) {
        call_with_workflow_arguments(report, effective, checker, layer, "entrypoint", name);
    } else if effective.subject.role != Role::Template {
        report.error(effective.subject.path.key("entrypoint"), "spec.entrypoint is required");
    }
}

/// Checks the entrypoint or the exit handler, which `field` of `layer` names.
fn call_with_workflow_arguments<'a>(
    report: &mut Report,
    effective: &Effective<'a>,
    checker: &mut Checker<'a>,
    layer: Home<'a>,
    field: &str,
    name: &str,
) {
    if effective.home.id.is_some() && is_templated(name) {
        // Argo takes it for a `templateRef`, which may hold tags.
        return;
    }
    let path = effective.path_of(layer).key(field);
    let templates = &effective.home.spec.templates;
    let Some(index) = templates.iter().position(|template| template.name == name) else {
        let names = templates.iter().map(|template| template.name.as_str());
        let message = format!("template name '{name}' undefined");
        return report.within(layer.id, |report| report.error(path, message).suggest(name, names));
    };
    if effective.subject.role == Role::Template {
        return;
    }
    let callee = &templates[index];
    checker.note_called_by_workflow(callee);
    let supply = Supply { arguments: &effective.arguments, callee, call: &path, giver: Giver::Workflow };
    report.within(layer.id, |report| supply.check(report));
    if report.purpose() == Purpose::Run {
        let inputs = effective.path_of(effective.home).key("templates").index(index).key("inputs").key("parameters");
        let unsupplied = listed(inputs, &callee.inputs.parameters)
            .filter(|(_, input)| effective.arguments.parameter(&input.name).is_none());
        report.within(effective.home.id, |report| {
            unsupplied.for_each(|(path, input)| arguments::check_config_map(report, input, &path, checker.library()));
        });
    }
}

/// Checks the tags and expressions outside `templates`, where Argo checks none.
fn check_variables(report: &mut Report, spec: &WorkflowSpec, path: &FieldPath, globals: &Globals) {
    let mut json = spec.to_json();
    take_field(&mut json, "templates");
    report.at_most(Severity::Warning, |report| variables::check(report, &json, path, &Scope::of_workflow(globals)));
}
