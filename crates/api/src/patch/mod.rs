//! Kubernetes' strategic merge patch.
//!
//! Objects merge field by field and `null` deletes. A list is replaced, unless the [`Schema`] gives it a merge key.

mod list;
mod schema;

use std::collections::BTreeSet;

use serde_json::Value;

pub use self::schema::Schema;
use self::schema::Strategy;
use crate::wire::Object;
use crate::{FieldPath, Segment};

const PATCH: &str = "$patch";
const RETAIN_KEYS: &str = "$retainKeys";
const SET_ELEMENT_ORDER: &str = "$setElementOrder/";
const DELETE_FROM_LIST: &str = "$deleteFromPrimitiveList/";

/// A fault in a patch, and its place there.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{path}{}{kind}", if path.is_root() { "" } else { ": " })]
pub struct PatchError {
    pub path: FieldPath,
    pub kind: PatchErrorKind,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PatchErrorKind {
    #[error("a patch must be an object")]
    NotAnObject,
    #[error("the item does not contain declared merge key: {0}")]
    NoMergeKey(&'static str),
    #[error("unknown patch type {0}; $patch takes \"replace\" or \"delete\"")]
    UnknownDirective(String),
    #[error("{0} must be a list")]
    NotAList(String),
    #[error("the patch sets {0:?}, which its $retainKeys leaves out")]
    NotRetained(String),
    #[error("the items are not in the order that $setElementOrder gives")]
    OrderMismatch,
}

impl From<PatchErrorKind> for PatchError {
    fn from(kind: PatchErrorKind) -> Self {
        Self { path: FieldPath::root(), kind }
    }
}

impl PatchError {
    fn under(mut self, segment: Segment) -> Self {
        self.path.prepend(segment);
        self
    }
}

/// Applies `patch` to `base`. A null patch changes nothing. After an error, `base` may be partly patched.
pub fn strategic_merge(base: &mut Value, patch: &Value, schema: Schema) -> Result<(), PatchError> {
    match patch {
        Value::Null => Ok(()),
        Value::Object(patch) => merge_into(base, patch, schema),
        _ => Err(PatchErrorKind::NotAnObject.into()),
    }
}

fn merge_into(base: &mut Value, patch: &Object, schema: Schema) -> Result<(), PatchError> {
    match base {
        Value::Object(base) => merge_object(base, patch, schema),
        _ => {
            *base = Object::new().into();
            merge_into(base, patch, schema)
        }
    }
}

/// What a `$patch` field asks for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Directive {
    Replace,
    Delete,
}

impl Directive {
    fn of(patch: &Object) -> Result<Option<Self>, PatchError> {
        match patch.get(PATCH) {
            None => Ok(None),
            Some(word) if word == "replace" => Ok(Some(Self::Replace)),
            Some(word) if word == "delete" => Ok(Some(Self::Delete)),
            Some(other) => Err(PatchErrorKind::UnknownDirective(other.to_string()).into()),
        }
    }
}

fn merge_object(base: &mut Object, patch: &Object, schema: Schema) -> Result<(), PatchError> {
    if let Some(directive) = Directive::of(patch)? {
        *base = if directive == Directive::Replace { literal_object(patch) } else { Object::new() };
        return Ok(());
    }
    retain_keys(base, patch)?;
    for (key, value) in patch {
        let under = |field: &str, error: PatchError| error.under(Segment::Key(field.to_owned()));
        if let Some(field) = key.strip_prefix(DELETE_FROM_LIST) {
            list::delete_scalars(base.get_mut(field), directive_list(key, value)?);
        } else if let Some(field) = key.strip_prefix(SET_ELEMENT_ORDER) {
            merge_ordered_field(base, patch, field, directive_list(key, value)?, schema.strategy(field))
                .map_err(|error| under(field, error))?;
        } else if key != RETAIN_KEYS && !has_element_order(patch, key) {
            merge_field(base, key, value, schema.strategy(key)).map_err(|error| under(key, error))?;
        }
    }
    Ok(())
}

fn has_element_order(patch: &Object, field: &str) -> bool {
    patch[field].is_array() && patch.contains_key(&format!("{SET_ELEMENT_ORDER}{field}"))
}

fn merge_field(base: &mut Object, field: &str, patch: &Value, strategy: Strategy) -> Result<(), PatchError> {
    match (base.get_mut(field), patch, strategy) {
        (_, Value::Null, _) => drop(base.remove(field)),
        (None, Value::Object(_), _) if patch.get(PATCH).is_some_and(|word| word == "delete") => {}
        (_, Value::Object(patch), Strategy::Nested(schema)) => {
            merge_into(base.entry(field).or_insert(Value::Null), patch, schema)?;
        }
        (Some(Value::Array(items)), Value::Array(patch), Strategy::Keyed { key, items: schema }) => {
            list::merge_keyed(items, patch, key, schema)?;
        }
        (Some(Value::Array(items)), Value::Array(patch), Strategy::Set) => list::merge_set(items, patch),
        _ => drop(base.insert(field.to_owned(), literal(patch))),
    }
    Ok(())
}

fn merge_ordered_field(
    base: &mut Object,
    patch: &Object,
    field: &str,
    order: &[Value],
    strategy: Strategy,
) -> Result<(), PatchError> {
    let identity = list::Identity::of(strategy);
    let before = identity.ranks(base.get(field).and_then(Value::as_array).into_iter().flatten());
    if let Some(list @ Value::Array(items)) = patch.get(field) {
        list::check_order(items, order, identity)?;
        merge_field(base, field, list, strategy)?;
    }
    if let Some(Value::Array(items)) = base.get_mut(field) {
        list::arrange(items, &identity.ranks(order), &before, identity);
    }
    Ok(())
}

fn retain_keys(base: &mut Object, patch: &Object) -> Result<(), PatchError> {
    let Some(list) = patch.get(RETAIN_KEYS) else { return Ok(()) };
    let retained: BTreeSet<&str> = directive_list(RETAIN_KEYS, list)?.iter().filter_map(Value::as_str).collect();
    if let Some((key, _)) = set_fields(patch).find(|(key, _)| !retained.contains(key.as_str())) {
        return Err(PatchErrorKind::NotRetained(key.clone()).into());
    }
    base.retain(|key, _| retained.contains(key.as_str()));
    Ok(())
}

fn directive_list<'a>(key: &str, value: &'a Value) -> Result<&'a [Value], PatchError> {
    value.as_array().map(Vec::as_slice).ok_or_else(|| PatchErrorKind::NotAList(key.to_owned()).into())
}

/// The fields that a patch gives a value, as opposed to its deletions and directives.
fn set_fields(patch: &Object) -> impl Iterator<Item = (&String, &Value)> {
    let is_directive = |key: &str| {
        key == PATCH || key == RETAIN_KEYS || key.starts_with(SET_ELEMENT_ORDER) || key.starts_with(DELETE_FROM_LIST)
    };
    patch.iter().filter(move |(key, value)| !value.is_null() && !is_directive(key))
}

/// What a part of a patch amounts to where there is nothing to merge it with.
fn literal(patch: &Value) -> Value {
    match patch {
        Value::Object(fields) => literal_object(fields).into(),
        Value::Array(items) => items.iter().filter(|item| item.get(PATCH).is_none()).map(literal).collect(),
        scalar => scalar.clone(),
    }
}

fn literal_object(patch: &Object) -> Object {
    let kept = set_fields(patch).filter(|(_, value)| value.get(PATCH).is_none_or(|word| word != "delete"));
    kept.map(|(key, value)| (key.clone(), literal(value))).collect()
}
