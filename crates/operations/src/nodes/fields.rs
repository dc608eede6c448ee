//! The fields of `--node-field-selector`.

use tiphys_api::workflow::NodeStatus;

use super::template_name;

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

pub fn is_field(name: &str) -> bool {
    FIELDS.iter().any(|(field, _)| *field == name) || parameter(name).is_some()
}

fn parameter(field: &str) -> Option<&str> {
    field.strip_prefix("inputs.parameters.")?.strip_suffix(".value")
}
