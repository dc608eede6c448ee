//! Users' text and documents.

use maud::{Markup, html};
use serde_json::Value;
use tiphys_api::manifest::to_yaml;

use crate::address::outside;

/// More would make the browser slow, and nobody reads that much in a page.
const MAX_YAML_LINES: usize = 5000;

/// Such as `1 node` or `3 nodes`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `label` as a link to an address that a user gave, or as plain text if that is not safe to follow.
pub(crate) fn linked(label: &str, address: &str) -> Markup {
    html! {
        @match outside(address) {
            Some(address) => a href=(address) target="_blank" rel="noreferrer" { (label) },
            None => (label),
        }
    }
}

pub(crate) fn chips<'a>(pairs: impl IntoIterator<Item = (&'a String, &'a String)>) -> Markup {
    html! { @for (key, value) in pairs { span.chip { (key) "=" (value) } " " } }
}

/// Without what only the API server reads.
pub(crate) fn yaml_text(document: &Value) -> String {
    let mut document = document.clone();
    if let Some(metadata) = document.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.remove("managedFields");
    }
    to_yaml(&document)
}

pub(crate) fn yaml(label: &str, document: &Value) -> Markup {
    let text = yaml_text(document);
    let left_out = text.lines().count().saturating_sub(MAX_YAML_LINES);
    html! {
        pre.code tabindex="0" role="region" aria-label=(label) {
            @for (lead, key, rest) in text.lines().take(MAX_YAML_LINES).map(split_key) {
                (lead) @if !key.is_empty() { b { (key) } } (rest) "\n"
            }
            @if left_out > 0 { span.muted { "# and " (counted(left_out, "more line")) } }
        }
    }
}

fn split_key(line: &str) -> (&str, &str, &str) {
    let (lead, body) = line.split_at(line.len() - line.trim_start_matches([' ', '-']).len());
    let word = body.split(' ').next().unwrap_or_default();
    let (key, rest) = body.split_at(word.strip_suffix(':').map_or(0, str::len));
    (lead, key, rest)
}
