//! Checks templates, and the calls that they make of each other.

use std::collections::HashSet;

use serde_json::Value;
use tiphys_api::FieldPath;
use tiphys_api::json::Json;
use tiphys_api::workflow::{Arguments, EXIT_HOOK, LifecycleHooks, Template};

use super::arguments::{Giver, Supply};
use super::body::{self, Body};
use super::call::Call;
use super::globals::Globals;
use super::problem::{Report, Severity};
use super::resolve::{Definition, Home, Lookup, Resolver, ResourceId, Target};
use super::scope::{Locals, Scope};
use super::siblings::Siblings;
use super::spec::{Effective, report_unseen};
use super::text::take_field;
use super::{arguments, flow, inputs_outputs, policies, variables};
use crate::{Library, Reach};

pub(super) struct Checker<'a> {
    workflow: &'a Effective<'a>,
    globals: &'a Globals,
    resolver: Resolver<'a>,
    /// The entrypoint and the exit handler.
    called_by_workflow: Vec<&'a Template>,
    inline_names: HashSet<(ResourceId<'a>, &'a str)>,
}

/// A template and where it is written.
#[derive(Clone, Copy)]
struct Site<'a, 's> {
    home: Home<'a>,
    template: &'a Template,
    path: &'s FieldPath,
    /// For an inline template, the scope of the call that holds it.
    outer: Option<&'s Scope<'s>>,
}

impl<'a> Checker<'a> {
    pub(super) fn new(workflow: &'a Effective<'a>, globals: &'a Globals, resolver: Resolver<'a>) -> Self {
        Self { workflow, globals, resolver, called_by_workflow: Vec::new(), inline_names: HashSet::new() }
    }

    pub(super) fn library(&self) -> &'a Library {
        self.resolver.library
    }

    pub(super) fn note_called_by_workflow(&mut self, template: &'a Template) {
        self.called_by_workflow.push(template);
    }

    pub(super) fn check_definition(&mut self, report: &mut Report, definition: Definition<'a>) {
        let (home, template) = (definition.home, definition.template());
        let path = &self.workflow.path_of(home).key("templates").index(definition.index);
        self.check_template(report, Site { home, template, path, outer: None }, template.to_json());
    }

    fn check_template(&mut self, report: &mut Report, site: Site<'a, '_>, mut json: Value) {
        let Site { home, template, path, outer } = site;
        body::check_kind(report, template, path);
        inputs_outputs::check_inputs(report, template, path);
        // Argo validates each name once, and inline templates seldom have one: it skips all but the first.
        let is_validated = outer.is_none() || self.inline_names.insert((home.id, &template.name));
        report.at_most(Severity::error_if(is_validated), |report| {
            Body { template, path, home, workflow: self.workflow }.check(report);
            inputs_outputs::check_outputs(report, template, path);
            policies::check_template(report, template, path);
        });

        let calls = Call::all_in(template, path);
        let calls_json = Call::take_json(&mut json);
        let order = flow::check(report, template, &calls, path);
        let callees: Vec<_> = calls.iter().map(|call| self.check_call(report, home, call)).collect();
        let siblings = Siblings::new(&calls, callees, &order, &calls_json);
        let locals = Locals::new(template, self.workflow, home);
        let scope = Scope::of_template(self.globals, &locals, &siblings, outer);
        self.check_own_variables(report, site, json, &scope);

        for (index, (call, mut json)) in calls.iter().zip(calls_json).enumerate() {
            let items = siblings.items(index);
            let scope = scope.in_call(index, &items);
            let (inline, hooks) = (take_field(&mut json, "inline"), take_field(&mut json, "hooks"));
            variables::check(report, &json, &call.path, &scope);
            variables::check(report, &hooks, &call.path.key("hooks"), &scope.in_hook());
            if let Some(template) = call.inline {
                let path = &call.path.key("inline");
                self.check_template(report, Site { home, template, path, outer: Some(&scope) }, inline);
            }
            // Argo looks at the hooks of steps, and not at those of tasks.
            report.at_most(Severity::error_if(template.dag.is_none()), |report| {
                self.check_hooks(report, home, call.hooks, &call.path, call.arguments);
            });
            if !call.on_exit.is_empty() {
                report.at_most(Severity::Warning, |report| self.check_exit_handler(report, home, call));
            }
        }
    }

    /// Checks the tags in all of a template but its calls.
    fn check_own_variables(&self, report: &mut Report, site: Site<'a, '_>, mut json: Value, scope: &Scope<'_>) {
        let Site { template, path, .. } = site;
        let is_flow = template.dag.is_some() || template.steps.is_some();
        for field in ["outputs", "dag"] {
            variables::check(report, &take_field(&mut json, field), &path.key(field), scope);
        }
        // Argo checks no other tags of steps or of a DAG.
        report.at_most(Severity::error_if(!is_flow), |report| {
            variables::check(report, &take_field(&mut json, "metrics"), &path.key("metrics"), &scope.in_metrics());
            self.check_input_variables(report, site, take_field(&mut json, "inputs"), scope);
            variables::check(report, &json, path, scope);
        });
    }

    /// An argument replaces most of its input, tags and all, and only the workflow's are known to leave one alone.
    fn check_input_variables(&self, report: &mut Report, site: Site<'a, '_>, mut inputs: Value, scope: &Scope<'_>) {
        let is_called_by_workflow = self.called_by_workflow.iter().any(|called| std::ptr::eq(*called, site.template));
        let arguments = &self.workflow.arguments;
        for (list, kept) in [("parameters", "default"), ("artifacts", "path")] {
            let Value::Array(inputs) = take_field(&mut inputs, list) else { continue };
            for (index, mut input) in inputs.into_iter().enumerate() {
                let path = site.path.key("inputs").key(list).index(index);
                variables::check(report, &take_field(&mut input, kept), &path.key(kept), scope);
                let name = input["name"].as_str().unwrap_or_default();
                let stays =
                    is_called_by_workflow && arguments.parameter(name).is_none() && arguments.artifact(name).is_none();
                report.at_most(Severity::error_if(stays), |report| variables::check(report, &input, &path, scope));
            }
        }
    }

    /// Checks what a call names and passes, and returns its template if that is known before the run.
    fn check_call(&mut self, report: &mut Report, home: Home<'a>, call: &Call<'a>) -> Option<&'a Template> {
        let written_at = call.path.key("arguments");
        arguments::check(report, call.arguments, &written_at);
        let names_one = !call.target.template.is_empty() || call.target.reference.is_some();
        let callee = match call.inline {
            Some(inline) if names_one => {
                report.warning(call.path.key("inline"), "inline wins over template and templateRef, which are ignored");
                inline
            }
            Some(inline) => inline,
            None => self.resolve(report, home, call.target, &call.path, "template")?,
        };
        Supply { arguments: call.arguments, callee, call: &call.path.key("name"), giver: Giver::Call(written_at) }
            .check(report);
        Some(callee)
    }

    /// Checks the `hooks` of the workflow or call at `owner`. An exit hook with no arguments gets `inherited`.
    pub(super) fn check_hooks(
        &mut self,
        report: &mut Report,
        home: Home<'a>,
        hooks: &'a LifecycleHooks,
        owner: &FieldPath,
        inherited: &Arguments,
    ) {
        for (name, hook) in hooks {
            let path = owner.key("hooks").key(name);
            if name != EXIT_HOOK && hook.expression.is_empty() {
                report
                    .error(path.key("expression"), format!("hook '{name}' needs an expression"))
                    .suggest(name, [EXIT_HOOK]);
            }
            report.at_most(Severity::Warning, |report| {
                let written_at = path.key("arguments");
                arguments::check(report, &hook.arguments, &written_at);
                let Some(callee) = self.resolve(report, home, Target::of_hook(hook), &path, "template") else { return };
                let inherits = name == EXIT_HOOK && hook.arguments.is_empty();
                let (arguments, giver) =
                    if inherits { (inherited, Giver::HookOwner) } else { (&hook.arguments, Giver::Call(written_at)) };
                Supply { arguments, callee, call: &path, giver }.check(report);
            });
        }
    }

    fn check_exit_handler(&mut self, report: &mut Report, home: Home<'a>, call: &Call<'a>) {
        if let Some(callee) = self.resolve(report, home, Target::named(call.on_exit), &call.path, "onExit") {
            Supply { arguments: call.arguments, callee, call: &call.path.key("onExit"), giver: Giver::HookOwner }
                .check(report);
        }
    }

    /// Finds the template that `owner` names in `field` or in its `templateRef`, or reports why there is none.
    fn resolve(
        &mut self,
        report: &mut Report,
        home: Home<'a>,
        target: Target<'a>,
        owner: &FieldPath,
        field: &str,
    ) -> Option<&'a Template> {
        if let Some((field, fault)) = target_fault(target) {
            report.error(owner.key(field), fault);
            return None;
        }
        let names_in = |home: Home<'a>| home.spec.templates.iter().map(|template| template.name.as_str());
        match (self.resolver.find(home, target), target.reference) {
            (Lookup::Found(definition), _) => return Some(definition.template()),
            (Lookup::NoTemplate(home), None) => {
                let message = format!("template name '{}' undefined", target.template);
                report.error(owner.key(field), message).suggest(target.template, names_in(home));
            }
            (Lookup::NoTemplate(home), Some(reference)) => {
                let kind = Reach::of(reference.cluster_scope).kind();
                let message = format!("{kind} '{}' has no template '{}'", reference.name, reference.template);
                let path = owner.key("templateRef").key("template");
                report.error(path, message).suggest(&reference.template, names_in(home));
            }
            (Lookup::NoResource, Some(reference)) => {
                let path = owner.key("templateRef").key("name");
                report_unseen(report, path, self.library(), Reach::of(reference.cluster_scope), &reference.name);
            }
            (Lookup::Templated, _) | (Lookup::NoResource, None) => {}
        }
        None
    }
}

/// The field at fault, and the fault, when `target` does not name exactly one template.
fn target_fault(target: Target<'_>) -> Option<(&'static str, &'static str)> {
    match (target.template, target.reference) {
        ("", None) => Some(("template", "no template is given")),
        ("", Some(reference)) if reference.name.is_empty() => Some(("templateRef", "templateRef needs a name")),
        ("", Some(reference)) if reference.template.is_empty() => Some(("templateRef", "templateRef needs a template")),
        ("", Some(_)) | (_, None) => None,
        (_, Some(_)) => Some(("templateRef", "template and templateRef cannot both be given")),
    }
}
