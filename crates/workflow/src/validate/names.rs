//! The rules for names.

use std::collections::HashSet;

use tiphys_api::FieldPath;
use tiphys_api::k8s::ObjectMeta;
use tiphys_api::workflow::{Artifact, Parameter};

use super::problem::Report;
use super::text::fill_tags;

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
        // Tags are filled in before every name but a template's is used.
        let name = if self == Self::Template { name.to_owned() } else { fill_tags(name, "x") };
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
        report.blocker(path.key(field), format!("Kubernetes refuses the {field} '{written}': use {rule}"));
    }
}

fn is_dns_label(label: &str) -> bool {
    !label.is_empty()
        && label.trim_matches('-') == label
        && label.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
}
