//! The rules for names.

use std::collections::HashSet;

use tiphys_api::FieldPath;
use tiphys_api::k8s::ObjectMeta;
use tiphys_api::workflow::{Artifact, Parameter};

use super::problem::Report;
use super::text::{fill_tags, is_templated_early};

const MAX_NODE_NAME_LENGTH: usize = 128;

/// What a name belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Named {
    Template,
    Step,
    Task,
    Container,
    Parameter,
    Artifact,
}

impl Named {
    pub(super) fn noun(self) -> &'static str {
        match self {
            Self::Template => "template",
            Self::Step => "step",
            Self::Task => "task",
            Self::Container => "container",
            Self::Parameter => "parameter",
            Self::Artifact => "artifact",
        }
    }

    /// The rule that `name` breaks, if any.
    fn broken_rule(self, name: &str) -> Option<&'static str> {
        let is_filled_in = self != Self::Template && is_templated_early(name);
        let name = if is_filled_in { fill_tags(name, "x") } else { name.to_owned() };
        let consists_of = |others: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c));
        match self {
            Self::Parameter | Self::Artifact => (!consists_of("-_")).then_some("use letters, digits, '-' and '_'"),
            _ if name.len() > MAX_NODE_NAME_LENGTH => Some("use at most 128 characters"),
            _ if name.starts_with('-') => Some("start with a letter or a digit"),
            _ => (!consists_of("-")).then_some("use letters, digits and '-'"),
        }
    }
}

pub(super) fn check_name(report: &mut Report, named: Named, path: FieldPath, name: &str) {
    if name.is_empty() {
        report.error(path, format!("every {} needs a name", named.noun()));
    } else if let Some(rule) = named.broken_rule(name) {
        report.error(path, format!("{} name '{name}' is invalid: {rule}", named.noun()));
    }
}

/// Checks names that must differ from each other, each given with the path of the object that has it.
pub(super) fn check_names<'a>(report: &mut Report, named: Named, names: impl Iterator<Item = (FieldPath, &'a str)>) {
    let mut seen = HashSet::new();
    for (owner, name) in names {
        if name.is_empty() || seen.insert(name) {
            check_name(report, named, owner.key("name"), name);
        } else {
            report.error(owner.key("name"), format!("{} name '{name}' is not unique", named.noun()));
        }
    }
}

/// Checks the names in the `arguments`, `inputs` or `outputs` at `path`.
pub(super) fn check_value_names(
    report: &mut Report,
    parameters: &[Parameter],
    artifacts: &[Artifact],
    path: &FieldPath,
) {
    check_names(report, Named::Parameter, listed(path.key("parameters"), parameters).map(|(at, it)| (at, &*it.name)));
    check_names(report, Named::Artifact, listed(path.key("artifacts"), artifacts).map(|(at, it)| (at, &*it.name)));
}

/// Checks the names of a template's inputs or a workflow's arguments, which are read before any tag is filled in.
pub(super) fn check_declared_names(
    report: &mut Report,
    parameters: &[Parameter],
    artifacts: &[Artifact],
    path: &FieldPath,
) {
    check_value_names(report, parameters, artifacts, path);
    let parameters = listed(path.key("parameters"), parameters).map(|(at, it)| (at, &it.name));
    let artifacts = listed(path.key("artifacts"), artifacts).map(|(at, it)| (at, &it.name));
    for (path, _) in parameters.chain(artifacts).filter(|(_, name)| is_templated_early(name)) {
        report.error(path.key("name"), "this name cannot hold a tag");
    }
}

/// The items of the list at `path`, each with its own path.
pub(super) fn listed<T>(path: FieldPath, items: &[T]) -> impl Iterator<Item = (FieldPath, &T)> {
    items.iter().enumerate().map(move |(index, item)| (path.index(index), item))
}

pub(super) fn check_resource_name(report: &mut Report, metadata: &ObjectMeta, limit: usize) {
    let path = FieldPath::root().key("metadata");
    let (field, written, name) = match (metadata.name.as_deref(), metadata.generate_name.as_deref()) {
        (Some(name), _) if !name.is_empty() => ("name", name, name.to_owned()),
        (_, Some(prefix)) => ("generateName", prefix, format!("{prefix}x")),
        _ => return,
    };
    if field == "name" && name.len() > limit {
        let message = format!("the name must not be more than {limit} characters long, and it has {}", name.len());
        report.error(path.key(field), message);
    } else if !name.split('.').all(is_dns_label) {
        let rule = "lower-case letters, digits, '-' and '.', with a letter or a digit at each end";
        let message = format!("Kubernetes refuses the {field} '{written}': use {rule}");
        // Off a cluster, it is enough that the name can be part of a file's and a container's.
        let is_usable = name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        if is_usable {
            report.warning(path.key(field), message)
        } else {
            report.blocker(path.key(field), message)
        };
    }
}

fn is_dns_label(label: &str) -> bool {
    !label.is_empty()
        && label.trim_matches('-') == label
        && label.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
}
