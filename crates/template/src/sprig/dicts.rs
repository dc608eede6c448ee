//! Maps. Values are immutable, so `set`, `unset` and `merge` return a new map where Sprig also changes the old one.

use std::collections::BTreeMap;

use super::text::stringify;
use crate::Value;
use crate::context::Context;
use crate::error::{Result, invalid};
use crate::function::{Call, Function, ok};

type Entries = BTreeMap<String, Value>;

pub(super) static FUNCTIONS: &[Function] = &[
    Function::variadic("dict", 0, |call| {
        Ok(Value::map(
            call.arguments.chunks(2).map(|pair| (stringify(&pair[0]), pair.get(1).map_or("".into(), Value::clone))),
        ))
    }),
    Function::new("get", 2, |call| ok(call.map(0)?.get(call.str(1)?).map_or("".into(), Value::clone))).constant_time(),
    Function::new("hasKey", 2, |call| ok(call.map(0)?.contains_key(call.str(1)?))).constant_time(),
    Function::new("set", 3, |call| {
        let mut entries = call.map(0)?.clone();
        entries.insert(call.str(1)?.to_owned(), call.any(2).clone());
        ok(entries)
    }),
    Function::new("unset", 2, omit),
    Function::variadic("omit", 1, omit),
    Function::variadic("pick", 1, |call| {
        let entries = call.map(0)?;
        Ok(Value::map(call.each(1, Call::str)?.into_iter().filter_map(|key| entries.get_key_value(key))))
    }),
    Function::variadic("pluck", 1, |call| {
        let key = call.str(0)?;
        Ok(Value::list(call.each(1, Call::map)?.into_iter().filter_map(|entries| entries.get(key))))
    }),
    Function::variadic("keys", 0, |call| Ok(Value::list(call.each(0, Call::map)?.into_iter().flat_map(Entries::keys)))),
    Function::new("values", 1, |call| Ok(Value::list(call.map(0)?.values()))),
    Function::variadic("dig", 3, dig),
    Function::variadic("merge", 1, |call| merge_all(call, Winner::Earlier)),
    Function::variadic("mergeOverwrite", 1, |call| merge_all(call, Winner::Later)),
];

fn omit(call: &mut Call<'_>) -> Result<Value> {
    let mut entries = call.map(0)?.clone();
    for key in call.each(1, Call::str)? {
        entries.remove(key);
    }
    ok(entries)
}

/// `dig(key..., default, map)`
fn dig(call: &mut Call<'_>) -> Result<Value> {
    let keys = call.arguments.len() - 2;
    let mut found = call.any(keys + 1);
    for index in 0..keys {
        let key = call.str(index)?;
        match found.as_map().ok_or_else(|| invalid!("cannot look for {key} in {}", found.type_name()))?.get(key) {
            Some(inner) => found = inner,
            None => return ok(call.any(keys)),
        }
    }
    ok(found)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Winner {
    /// Unless its value is empty.
    Earlier,
    Later,
}

fn merge_all(call: &mut Call<'_>, winner: Winner) -> Result<Value> {
    let mut merged = call.map(0)?.clone();
    for source in call.each(1, Call::map)? {
        merge(&mut merged, source, winner, call.context)?;
    }
    ok(merged)
}

fn merge(target: &mut Entries, source: &Entries, winner: Winner, context: &mut Context) -> Result<()> {
    for (key, value) in source {
        let merged = match (target.get(key), value) {
            (Some(existing @ Value::Map(earlier)), Value::Map(later)) => {
                context.spend_on(existing)?;
                let mut inner = Entries::clone(earlier);
                merge(&mut inner, later, winner, context)?;
                inner.into()
            }
            (existing, _) if winner == Winner::Later || (existing.is_none_or(Value::is_zero) && !value.is_nil()) => {
                value.clone()
            }
            _ => continue,
        };
        target.insert(key.clone(), merged);
    }
    Ok(())
}
