//! Reading and editing JSON that may not have the expected form.

use serde_json::{Map, Value};

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(crate) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

/// How many lists and objects lie around the innermost value.
pub(crate) fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// `""`, `0` or `false`.
pub(crate) fn is_zero(value: &Value) -> bool {
    *value == "" || *value == false || value.as_f64() == Some(0.0)
}

/// Removes the field at `path`, if it is there.
pub(crate) fn take(value: &mut Value, path: &[&str]) -> Option<Value> {
    let (last, parents) = path.split_last()?;
    parents.iter().try_fold(value, |value, name| value.get_mut(name))?.as_object_mut()?.remove(*last)
}

/// The object at `path`. Whatever else is in the way, or missing, becomes an empty object.
pub(crate) fn object_at<'a>(value: &'a mut Value, path: &[&str]) -> &'a mut Map<String, Value> {
    match (value, path) {
        (Value::Object(fields), []) => fields,
        (Value::Object(fields), [name, rest @ ..]) => object_at(fields.entry(*name).or_insert(Value::Null), rest),
        (other, _) => {
            *other = Map::new().into();
            object_at(other, path)
        }
    }
}
