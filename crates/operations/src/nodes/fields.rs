//! The fields of `--node-field-selector`.

use tiphys_api::workflow::NodeStatus;

use super::template_name;
use crate::Selector;

type Getter = fn(&NodeStatus) -> Option<&str>;

const FIELDS: [(&str, Getter); 7] = [
    ("id", |node| Some(&node.id)),
    ("name", |node| Some(&node.name)),
    ("displayName", |node| Some(&node.display_name)),
    ("templateName", |node| Some(template_name(node))),
    ("phase", |node| Some(node.phase.as_str())),
    ("templateRef.name", |node| Some(&node.template_ref.as_ref()?.name)),
    ("templateRef.template", |node| Some(&node.template_ref.as_ref()?.template)),
];

pub fn field<'a>(node: &'a NodeStatus, name: &str) -> Option<&'a str> {
    match FIELDS.iter().find(|(field, _)| *field == name) {
        Some((_, get)) => get(node),
        None => node.inputs.as_ref()?.parameter(parameter(name)?)?.value.as_deref(),
    }
}

/// A misspelt field after `!=` would match every node, so it is refused.
pub fn selector(text: &str) -> Result<Selector, String> {
    let selector = text.parse::<Selector>().map_err(|error| error.to_string())?;
    let unknown = selector.keys().find(|key| !is_field(key)).map(str::to_owned);
    unknown.map_or(Ok(selector), |key| Err(format!("a step has no field {key}; try displayName or templateName")))
}

pub fn is_field(name: &str) -> bool {
    FIELDS.iter().any(|(field, _)| *field == name) || parameter(name).is_some()
}

fn parameter(field: &str) -> Option<&str> {
    field.strip_prefix("inputs.parameters.")?.strip_suffix(".value")
}
