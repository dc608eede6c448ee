//! Lists and maps.

use crate::Value;
use crate::error::{Result, invalid};
use crate::expr::operators;
use crate::function::{Call, Function, ok};

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("len", 1, len).constant_time(),
    Function::new("first", 1, |call| end(call, <[Value]>::first)).constant_time(),
    Function::new("last", 1, |call| end(call, <[Value]>::last)).constant_time(),
    Function::new("get", 2, |call| call.context.spend_on(call.any(1)).map(|()| get(call.any(0), call.any(1))))
        .constant_time(),
    Function::new("take", 2, |call| Ok(Value::list(call.list(0)?.iter().take(call.count(1)?)))),
    Function::new("reverse", 1, |call| Ok(Value::list(call.list(0)?.iter().rev()))),
    Function::new("uniq", 1, |call| call.distinct(0, operators::equal)),
    Function::variadic("concat", 1, |call| ok(call.each(0, Call::list)?.concat())),
    Function::new("flatten", 1, |call| Ok(Value::list(leaves(call.list(0)?)))),
    Function::optional("sort", 1, 2, |call| {
        operators::sort(call.list(0)?.iter().map(|item| (item.clone(), item.clone())).collect(), call.arguments.get(1))
    }),
    Function::new("keys", 1, |call| Ok(Value::list(call.map(0)?.keys()))),
    Function::new("values", 1, |call| Ok(Value::list(call.map(0)?.values()))),
    Function::new("toPairs", 1, |call| {
        Ok(Value::list(call.map(0)?.iter().map(|(key, value)| vec![key.into(), value.clone()])))
    }),
    Function::new("fromPairs", 1, from_pairs),
];

fn len(call: &mut Call<'_>) -> Result<Value> {
    match call.any(0) {
        Value::List(items) => ok(items.len()),
        Value::Map(entries) => ok(entries.len()),
        Value::Bytes(bytes) => ok(bytes.len()),
        whole @ Value::String(text) => call.context.spend_on(whole).map(|()| text.chars().count().into()),
        _ => Err(call.mismatch(0, "a list, a map or a string")),
    }
}

fn end(call: &Call<'_>, pick: fn(&[Value]) -> Option<&Value>) -> Result<Value> {
    if call.any(0).is_nil() { Ok(Value::Nil) } else { ok(pick(call.list(0)?)) }
}

/// Member access that gives nil in place of an error.
fn get(container: &Value, selector: &Value) -> Value {
    operators::member(container, selector).unwrap_or_default()
}

/// The items that are not lists, at any depth.
pub(super) fn leaves(items: &[Value]) -> Vec<&Value> {
    fn collect<'a>(items: &'a [Value], leaves: &mut Vec<&'a Value>) {
        for item in items {
            match item {
                Value::List(inner) => collect(inner, leaves),
                leaf => leaves.push(leaf),
            }
        }
    }
    let mut leaves = Vec::new();
    collect(items, &mut leaves);
    leaves
}

fn from_pairs(call: &mut Call<'_>) -> Result<Value> {
    let entries = call.list(0)?.iter().map(|pair| match pair.as_list() {
        Some([key, value]) => Ok((operators::key(key), value)),
        _ => Err(invalid!("invalid pair {}", pair.to_go_string())),
    });
    Ok(Value::map(entries.collect::<Result<Vec<_>>>()?))
}
