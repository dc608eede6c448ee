//! A set of places in one object.

use std::collections::BTreeMap;

use serde_json::Value;
use tiphys_api::{FieldPath, Segment};

use crate::value::items;

static EMPTY: Mask = Mask { is_whole: false, is_anothers_item: false, fields: BTreeMap::new(), items: BTreeMap::new() };

#[derive(Debug, Default)]
pub(super) struct Mask {
    pub(super) is_whole: bool,
    /// An ignored manager added this item to its list, though others may have set some of its fields.
    pub(super) is_anothers_item: bool,
    fields: BTreeMap<String, Mask>,
    items: BTreeMap<usize, Mask>,
}

impl Mask {
    pub(super) fn is_empty(&self) -> bool {
        !self.is_whole && !self.is_anothers_item && self.fields.values().chain(self.items.values()).all(Self::is_empty)
    }

    pub(super) fn field(&self, name: &str) -> &Self {
        self.fields.get(name).unwrap_or(&EMPTY)
    }

    pub(super) fn item(&self, index: usize) -> &Self {
        self.items.get(&index).unwrap_or(&EMPTY)
    }

    pub(super) fn field_mut(&mut self, name: &str) -> &mut Self {
        self.fields.entry(name.to_owned()).or_default()
    }

    pub(super) fn item_mut(&mut self, index: usize) -> &mut Self {
        self.items.entry(index).or_default()
    }

    pub(super) fn add_path(&mut self, path: &FieldPath) {
        let end = path.segments().iter().fold(self, |mask, segment| match segment {
            Segment::Key(name) => mask.field_mut(name),
            Segment::Index(index) => mask.item_mut(*index),
        });
        end.is_whole = true;
    }

    pub(super) fn add_pointer(&mut self, pointer: &str, object: &Value) {
        // Argo CD takes no notice of what comes before the first slash, and of a pointer with none.
        let steps = pointer.split('/').skip(1).map(|step| step.replace("~1", "/").replace("~0", "~").into());
        let steps = Vec::from_iter(steps);
        if !steps.is_empty() {
            self.add_steps(&steps, object);
        }
    }

    /// Takes one output of jq's `path`.
    pub(super) fn add_jq_path(&mut self, path: &Value, object: &Value) {
        self.add_steps(items(path), object);
    }

    /// Adds nothing where `value` has nothing.
    fn add_steps(&mut self, steps: &[Value], value: &Value) {
        let Some((step, rest)) = steps.split_first() else {
            self.is_whole = true;
            return;
        };
        match (value, step) {
            (Value::Object(fields), Value::String(name)) => {
                if let Some(field) = fields.get(name) {
                    self.field_mut(name).add_steps(rest, field);
                }
            }
            (Value::Array(list), Value::Object(_)) => {
                let bound = |name: &str, missing| position(&step[name], list.len()).unwrap_or(missing).min(list.len());
                let (start, end) = (bound("start", 0), bound("end", list.len()));
                // The next step counts within the slice.
                let (chosen, rest) = match rest.split_first() {
                    Some((index, rest)) => {
                        (position(index, end.saturating_sub(start)).map(|at| start + at..start + at + 1), rest)
                    }
                    None => (Some(start..end), rest),
                };
                for index in chosen.into_iter().flatten().filter(|index| *index < end) {
                    self.item_mut(index).add_steps(rest, &list[index]);
                }
            }
            (Value::Array(list), _) => {
                if let Some(index) = position(step, list.len()).filter(|index| *index < list.len()) {
                    self.item_mut(index).add_steps(rest, &list[index]);
                }
            }
            _ => {}
        }
    }
}

/// A number, or one as text. A negative one counts from the end.
fn position(step: &Value, length: usize) -> Option<usize> {
    let number = step.as_i64().or_else(|| step.as_str()?.parse().ok())?;
    let distance = usize::try_from(number.unsigned_abs()).ok()?;
    if number < 0 { length.checked_sub(distance) } else { Some(distance) }
}
