//! The text of a resource, whatever field it is in.

use serde_json::Value;
use tiphys_api::Segment;
use tiphys_template::{TagKind, tags};

/// Whether the text is only known once its tags are filled in.
pub(super) fn is_templated(text: &str) -> bool {
    tags(text).next().is_some()
}

/// Whether the text has tags, and all are filled in when their template starts. Only these can shape its steps or
/// tasks: `{{item}}` and `{{steps.*}}` come too late to name one, or to name its template.
pub(super) fn is_templated_early(text: &str) -> bool {
    let is_early = |name: &str| name.starts_with("workflow.") || name.starts_with("inputs.") || name == "retries";
    is_templated(text) && tags(text).all(|tag| tag.kind == TagKind::Expression || is_early(tag.body))
}

/// The text with `filler` in place of each tag, so that its fixed parts can be checked.
pub(super) fn fill_tags(text: &str, filler: &str) -> String {
    let mut filled = String::with_capacity(text.len());
    let mut copied = 0;
    for tag in tags(text) {
        filled.push_str(&text[copied..tag.span.start]);
        filled.push_str(filler);
        copied = tag.span.end;
    }
    filled + &text[copied..]
}

/// One step down from an object or a list. Unlike a [`Segment`], it costs no allocation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

impl From<&Step<'_>> for Segment {
    fn from(step: &Step<'_>) -> Self {
        match step {
            Step::Key(key) => Self::Key((*key).to_owned()),
            Step::Index(index) => Self::Index(*index),
        }
    }
}

/// Visits every string of `value`, with the way to it. Keys that hold a tag are visited too.
pub(super) fn visit_strings<'a>(value: &'a Value, visit: &mut dyn FnMut(&[Step<'a>], &'a str)) {
    descend(value, &mut Vec::new(), visit);
}

fn descend<'a>(value: &'a Value, way: &mut Vec<Step<'a>>, visit: &mut dyn FnMut(&[Step<'a>], &'a str)) {
    match value {
        Value::String(text) => visit(way, text),
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                way.push(Step::Index(index));
                descend(item, way, visit);
                way.pop();
            }
        }
        Value::Object(entries) => {
            for (key, entry) in entries {
                way.push(Step::Key(key));
                if is_templated(key) {
                    visit(way, key);
                }
                descend(entry, way, visit);
                way.pop();
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

/// Takes a field out of an object; null if there is none.
pub(super) fn take_field(value: &mut Value, key: &str) -> Value {
    value.as_object_mut().and_then(|entries| entries.remove(key)).unwrap_or_default()
}

/// The stretches of `text` that could be the name of a task.
pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').filter(|word| !word.is_empty())
}
