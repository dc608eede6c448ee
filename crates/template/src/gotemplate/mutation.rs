//! Go's maps are references, and templates rely on that: `{{ $_ := set $seen .name true }}`.
//!
//! Ours are immutable. So after a function that changes a map in Go, the changed map takes the place of the old one
//! wherever a variable holds it.

use crate::context::Context;
use crate::error::Result;
use crate::function::Function;
use crate::limits::{VALUE_BYTES, VALUE_DEPTH};
use crate::{Map, Value};

/// Go passes a missing value as a nil map, which reads as an empty one.
pub(super) fn supply_empty_maps(function: &Function, arguments: &mut [Value]) {
    let (skipped, count) = match function.name {
        "get" | "hasKey" | "omit" | "pick" | "unset" | "values" => (0, 1),
        "keys" | "merge" | "mergeOverwrite" => (0, usize::MAX),
        "pluck" => (1, usize::MAX),
        _ => return,
    };
    for argument in arguments.iter_mut().skip(skipped).take(count).filter(|argument| argument.is_nil()) {
        *argument = Value::Map(Map::default());
    }
}

pub(super) fn apply<'v>(
    function: &Function,
    arguments: &[Value],
    result: Value,
    variables: impl Iterator<Item = &'v mut Value>,
    context: &mut Context,
) -> Result<Value> {
    match (function.name, arguments.first()) {
        ("deepCopy", _) => return Ok(unshared(&result)),
        ("set" | "unset" | "merge" | "mergeOverwrite", Some(old)) => {
            for variable in variables {
                if let Some(changed) = replaced(variable, old, &result, context)? {
                    VALUE_BYTES.check(changed.bytes())?;
                    VALUE_DEPTH.check(changed.depth())?;
                    *variable = changed;
                }
            }
        }
        _ => {}
    }
    Ok(result)
}

fn unshared(value: &Value) -> Value {
    match value {
        Value::List(items) => Value::list(items.iter().map(unshared)),
        Value::Map(map) => {
            Value::Map(map.with_entries(map.iter().map(|(key, it)| (key.clone(), unshared(it))).collect()))
        }
        other => other.clone(),
    }
}

/// `None` if `old` is nowhere in `value`.
fn replaced(value: &Value, old: &Value, new: &Value, context: &mut Context) -> Result<Option<Value>> {
    context.spend(1)?;
    let children: Vec<&Value> = match (value, old) {
        (Value::Map(this), Value::Map(old)) if this.is_same(old) => return Ok(Some(new.clone())),
        _ if value.depth() <= old.depth() => return Ok(None),
        (Value::Map(entries), _) => entries.values().collect(),
        _ => value.as_list().unwrap_or_default().iter().collect(),
    };
    let changes = children.iter().map(|child| replaced(child, old, new, context)).collect::<Result<Vec<_>>>()?;
    if changes.iter().all(Option::is_none) {
        return Ok(None);
    }
    let children = changes.into_iter().zip(children).map(|(changed, child)| changed.unwrap_or_else(|| child.clone()));
    Ok(Some(match value {
        Value::Map(entries) => Value::map(entries.keys().zip(children)),
        _ => Value::list(children),
    }))
}
