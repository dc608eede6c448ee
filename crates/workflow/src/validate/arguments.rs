//! Arguments: whether each has a value, and whether they meet the inputs of the template that they go to.

use std::collections::{HashMap, HashSet};

use tiphys_api::workflow::{Arguments, Artifact, Parameter, Template};
use tiphys_api::{FieldPath, suggest};

use super::names::{Named, check_value_names, listed};
use super::problem::{Lack, Report, Severity};
use super::spec::Role;
use super::text::is_templated;
use super::{Purpose, artifacts};
use crate::Library;

/// How many arguments that match no input are tried as misspellings of one. Each is compared with every input.
const MAX_SPARE: usize = 8;

/// Checks the arguments of a step or a task.
pub(super) fn check(report: &mut Report, arguments: &Arguments, path: &FieldPath) {
    check_value_names(report, &arguments.parameters, &arguments.artifacts, path);
    for (path, parameter) in listed(path.key("parameters"), &arguments.parameters) {
        check_parameter(report, parameter, &path);
        if lacks_value(parameter) {
            report.error(path, no_value(parameter));
        }
    }
    for (path, artifact) in listed(path.key("artifacts"), &arguments.artifacts) {
        check_artifact(report, artifact, &path);
    }
}

pub(super) fn check_workflow_parameter(
    report: &mut Report,
    parameter: &Parameter,
    path: &FieldPath,
    role: Role,
    library: &Library,
) {
    check_parameter(report, parameter, path);
    match role {
        Role::Template => {}
        Role::Scheduled if lacks_value(parameter) => {
            report.error(path.clone(), no_value(parameter));
        }
        _ if lacks_value(parameter) || !has_source(parameter) => {
            report.blocker(path.clone(), no_value(parameter)).lacking(Some(Lack::Parameter(parameter.name.clone())));
        }
        _ if parameter.value.is_none() && report.purpose() == Purpose::Run => {
            check_config_map(report, parameter, path, library);
        }
        _ => {}
    }
}

fn lacks_value(parameter: &Parameter) -> bool {
    parameter.value.is_none() && (parameter.value_from.is_none() || !parameter.enum_.is_empty())
}

fn has_source(parameter: &Parameter) -> bool {
    parameter.value.is_some() || parameter.value_from.as_ref().is_some_and(|from| from.config_map_key_ref.is_some())
}

fn no_value(parameter: &Parameter) -> String {
    let hint = if parameter.default.is_some() { "; default counts only in a template's inputs" } else { "" };
    format!("parameter '{}' has no value{hint}", parameter.name)
}

fn check_parameter(report: &mut Report, parameter: &Parameter, path: &FieldPath) {
    if let Some(from) = &parameter.value_from {
        let has_valid = from.config_map_key_ref.is_some() || from.supplied.is_some() || !from.event.is_empty();
        let for_outputs = [&from.path, &from.json_path, &from.parameter, &from.expression];
        if !has_valid || for_outputs.iter().any(|field| !field.is_empty()) {
            let message = "an argument's valueFrom only allows configMapKeyRef (with a default), event and supplied";
            report.error(path.key("valueFrom"), message);
        } else if !from.event.is_empty() {
            let message = "valueFrom.event has no effect outside a WorkflowEventBinding";
            report.warning(path.key("valueFrom").key("event"), message);
        }
    }
    if let Some(value) = &parameter.value {
        check_choice(report, Severity::Error, parameter, value, path.key("value"));
    }
}

/// Checks a value against the `enum` of the parameter that it is for.
fn check_choice(report: &mut Report, severity: Severity, parameter: &Parameter, value: &String, path: FieldPath) {
    let choices = &parameter.enum_;
    if !choices.is_empty() && !choices.contains(value) && !is_templated(value) {
        let message = format!("'{value}' is not in the enum of parameter '{}': {}", parameter.name, choices.join(", "));
        report.add(severity, path, message).suggest(value, choices.iter().map(String::as_str));
    }
}

/// Checks that a parameter that is read from a ConfigMap will find its value.
pub(super) fn check_config_map(report: &mut Report, parameter: &Parameter, path: &FieldPath, library: &Library) {
    let Some(from) = parameter.value_from.as_deref().filter(|from| from.default.is_none()) else { return };
    let Some(selector) = &from.config_map_key_ref else { return };
    let (name, key) = (&selector.name, &selector.key);
    if is_templated(name) || is_templated(key) || library.config_value(name, key).is_some() {
        return;
    }
    let path = path.key("valueFrom").key("configMapKeyRef");
    if let Some(config_map) = library.config_map(name) {
        let message = format!("ConfigMap '{name}' has no key '{key}' for parameter '{}'", parameter.name);
        let keys = config_map.data.iter().flatten().map(|(key, _)| key.as_str());
        report.blocker(path.key("key"), message).suggest(key, keys);
    } else {
        let message = format!("ConfigMap '{name}' was not found, and parameter '{}' needs it", parameter.name);
        let names = library.config_maps().filter_map(|config_map| config_map.metadata.name.as_deref());
        report.blocker(path.key("name"), message).lacking(Some(Lack::Resource)).suggest(name, names);
    }
}

pub(super) fn check_artifact(report: &mut Report, artifact: &Artifact, path: &FieldPath) {
    artifacts::check_single_source(report, artifact, path, Severity::Error);
    if artifact.from.is_empty() && artifact.from_expression.is_empty() && !artifact.location.has_location_or_key() {
        report.error(path.clone(), format!("artifact '{}' needs from, a location or a key", artifact.name));
    }
}

/// Arguments on their way to a template.
pub(super) struct Supply<'a> {
    pub(super) arguments: &'a Arguments,
    pub(super) callee: &'a Template,
    /// The field that names the template.
    pub(super) call: &'a FieldPath,
    pub(super) giver: Giver,
}

/// Whose arguments a template gets.
#[derive(PartialEq, Eq)]
pub(super) enum Giver {
    /// The call's own, which are at this path.
    Call(FieldPath),
    /// The workflow's, for its entrypoint or exit handler.
    Workflow,
    /// Those of whatever an exit hook is attached to.
    HookOwner,
}

impl Supply<'_> {
    /// Checks that the template gets every input that it needs.
    pub(super) fn check(&self, report: &mut Report) {
        let (arguments, inputs) = (self.arguments, &self.callee.inputs);
        let is_required = |input: &Parameter| input.default.is_none() && !has_source(input);
        let given: Vec<_> = arguments.parameters.iter().map(|it| it.name.as_str()).collect();
        let declared: Vec<_> = inputs.parameters.iter().map(|it| (it.name.as_str(), is_required(it))).collect();
        self.match_names(report, Named::Parameter, &given, &declared);

        let is_required = |input: &Artifact| !input.optional && !input.location.has_location_or_key();
        let given: Vec<_> = arguments.artifacts.iter().map(|it| it.name.as_str()).collect();
        let declared: Vec<_> = inputs.artifacts.iter().map(|it| (it.name.as_str(), is_required(it))).collect();
        self.match_names(report, Named::Artifact, &given, &declared);

        self.check_values(report);
    }

    /// `declared` says of each input whether it is required.
    fn match_names(&self, report: &mut Report, named: Named, given: &[&str], declared: &[(&str, bool)]) {
        if given.iter().any(|name| is_templated(name)) {
            return;
        }
        let list = format!("{}s", named.noun());
        let given_names: HashSet<_> = given.iter().collect();
        let declared_names: HashSet<_> = declared.iter().map(|(name, _)| name).collect();
        let spare: Vec<_> = given.iter().filter(|name| !declared_names.contains(name)).take(MAX_SPARE).collect();
        for &(input, is_required) in declared.iter().filter(|(name, _)| !given_names.contains(name)) {
            let misspelt = self.written_at().and_then(|path| {
                let name = suggest(input, spare.iter().map(|name| **name))?;
                Some((name, path.key(&list).index(given.iter().position(|given| *given == name)?).key("name")))
            });
            let message = self.not_supplied(&list, input);
            if let Some((name, path)) = misspelt {
                let message = format!("{message}, and it has no input '{name}'");
                report.add(Severity::error_if(is_required), path, message).suggest_with(|| Some(input.to_owned()));
            } else if is_required {
                let is_settable = self.giver == Giver::Workflow && named == Named::Parameter;
                let lack = is_settable.then(|| Lack::Parameter(input.to_owned()));
                report.error(self.call.clone(), message).lacking(lack);
            }
        }
    }

    fn check_values(&self, report: &mut Report) {
        let inputs: HashMap<_, _> = self.callee.inputs.parameters.iter().map(|input| (&input.name, input)).collect();
        for (index, argument) in self.arguments.parameters.iter().enumerate() {
            let Some(input) = inputs.get(&argument.name) else { continue };
            if let (Some(value), Some(path)) = (&argument.value, self.written_at()) {
                check_choice(report, Severity::Warning, input, value, path.key("parameters").index(index).key("value"));
            }
            // An argument hides the input's default even when it has no value of its own.
            let is_reported = match self.giver {
                Giver::Workflow => report.purpose() == Purpose::Run,
                Giver::Call(_) | Giver::HookOwner => lacks_value(argument),
            };
            if !has_source(argument) && !is_reported {
                report.error(self.call.clone(), self.not_supplied("parameters", &input.name));
            }
        }
    }

    fn written_at(&self) -> Option<&FieldPath> {
        if let Giver::Call(path) = &self.giver { Some(path) } else { None }
    }

    fn not_supplied(&self, list: &str, input: &str) -> String {
        match self.callee.name.as_str() {
            "" => format!("inputs.{list}.{input} was not supplied to the inline template"),
            name => format!("inputs.{list}.{input} was not supplied to template '{name}'"),
        }
    }
}
