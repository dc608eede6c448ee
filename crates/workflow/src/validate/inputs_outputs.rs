//! What a template declares that it takes and gives.

use tiphys_api::FieldPath;
use tiphys_api::workflow::{Template, TemplateKind, ValueFrom};

use super::artifacts;
use super::names::{Named, check_declared_names, check_name, check_value_names, listed};
use super::problem::{Report, Severity};

pub(super) fn check_inputs(report: &mut Report, template: &Template, path: &FieldPath) {
    let (inputs, path) = (&template.inputs, path.key("inputs"));
    check_declared_names(report, &inputs.parameters, &inputs.artifacts, &path);
    for (path, artifact) in listed(path.key("artifacts"), &inputs.artifacts) {
        artifacts::check_path(report, artifact, &path, template);
        artifacts::check_location(report, &artifact.location, &path);
        if !artifact.from.is_empty() {
            report.error(path.key("from"), "from is not valid in inputs; it belongs in the caller's arguments");
        }
    }
}

pub(super) fn check_outputs(report: &mut Report, template: &Template, path: &FieldPath) {
    let (outputs, path) = (&template.outputs, path.key("outputs"));
    check_value_names(report, &outputs.parameters, &outputs.artifacts, &path);
    for (path, artifact) in listed(path.key("artifacts"), &outputs.artifacts) {
        artifacts::check_path(report, artifact, &path, template);
        artifacts::check_single_source(report, artifact, &path, Severity::Warning);
        report.at_most(Severity::Warning, |report| artifacts::check_location(report, &artifact.location, &path));
        check_global_name(report, Named::Artifact, &artifact.global_name, &path);
    }
    for (path, parameter) in listed(path.key("parameters"), &outputs.parameters) {
        check_global_name(report, Named::Parameter, &parameter.global_name, &path);
        let fault = match (&parameter.value, &parameter.value_from) {
            (Some(_), None) => None,
            (Some(_), Some(_)) => Some("has both value and valueFrom; choose one".to_owned()),
            (None, None) => Some("needs value or valueFrom".to_owned()),
            (None, Some(from)) => source_fault(from, template.kind()),
        };
        if let Some(fault) = fault {
            report.error(path.key("valueFrom"), format!("output parameter '{}' {fault}", parameter.name));
        }
    }
}

fn check_global_name(report: &mut Report, named: Named, name: &str, owner: &FieldPath) {
    if !name.is_empty() {
        // Argo leaves a name with a tag alone, whatever its other characters.
        let severity = Severity::error_if(!name.contains("{{"));
        report.at_most(severity, |report| check_name(report, named, owner.key("globalName"), name));
    }
}

fn source_fault(from: &ValueFrom, kind: Option<TemplateKind>) -> Option<String> {
    let sources = [
        ("path", !from.path.is_empty()),
        ("jqFilter", !from.jq_filter.is_empty()),
        ("jsonPath", !from.json_path.is_empty()),
        ("parameter", !from.parameter.is_empty()),
        ("expression", !from.expression.is_empty()),
        ("supplied", from.supplied.is_some()),
    ];
    let allowed: &[&str] = match kind {
        Some(TemplateKind::Container | TemplateKind::ContainerSet | TemplateKind::Script) => &["path"],
        Some(TemplateKind::Resource) => &["jqFilter", "jsonPath"],
        Some(TemplateKind::Steps | TemplateKind::Dag) => &["parameter", "expression"],
        _ => &sources.map(|(field, _)| field),
    };
    let given: Vec<_> = sources.iter().filter(|(_, is_set)| *is_set).map(|(field, _)| *field).collect();
    match given[..] {
        [only] if allowed.contains(&only) => None,
        [] | [_] => {
            let kind = kind.map_or("typeless", TemplateKind::field);
            Some(format!("of a {kind} template needs valueFrom.{}", allowed.join(" or valueFrom.")))
        }
        _ => Some(format!("has several sources ({}); choose one", given.join(", "))),
    }
}
