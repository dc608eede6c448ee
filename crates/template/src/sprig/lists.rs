//! Lists.

use super::math::to_int;
use super::text::stringify_all;
use crate::Value;
use crate::error::{Result, invalid};
use crate::function::{Call, Function, ok};

pub(super) static FUNCTIONS: &[Function] = &[
    Function::variadic("list", 0, |call| Ok(Value::list(call.arguments))),
    Function::new("first", 1, |call| ok(call.list(0)?.first())).constant_time(),
    Function::new("last", 1, |call| ok(call.list(0)?.last())).constant_time(),
    Function::new("rest", 1, |call| Ok(Value::list(call.list(0)?.iter().skip(1)))),
    Function::new("initial", 1, |call| Ok(Value::list(call.list(0)?.iter().rev().skip(1).rev()))),
    Function::new("append", 2, |call| ok([call.list(0)?, call.rest(1)].concat())),
    Function::new("prepend", 2, |call| ok([call.rest(1), call.list(0)?].concat())),
    Function::variadic("concat", 0, |call| ok(call.each(0, Call::list)?.concat())),
    Function::new("reverse", 1, |call| Ok(Value::list(call.list(0)?.iter().rev()))),
    Function::new("uniq", 1, |call| call.distinct(0, Value::eq)),
    Function::new("compact", 1, |call| Ok(Value::list(call.list(0)?.iter().filter(|item| !item.is_zero())))),
    Function::variadic("without", 1, |call| {
        (1..call.arguments.len()).try_for_each(|_| call.context.spend_on(call.any(0)))?;
        Ok(Value::list(call.list(0)?.iter().filter(|item| !call.rest(1).contains(item))))
    }),
    Function::new("has", 2, |call| ok(!call.any(1).is_nil() && call.list(1)?.contains(call.any(0)))),
    Function::variadic("slice", 1, slice),
    Function::new("chunk", 2, |call| match call.count(0)? {
        0 => Err(invalid!("the size must not be 0")),
        size => Ok(Value::list(call.list(1)?.chunks(size).map(Value::list))),
    }),
    Function::new("sortAlpha", 1, |call| {
        let mut texts = stringify_all(call.any(0));
        texts.sort();
        Ok(Value::list(texts))
    }),
];

fn slice(call: &mut Call<'_>) -> Result<Value> {
    let items = call.list(0)?;
    if items.is_empty() {
        return Ok(Value::Nil);
    }
    let (start, end) = (to_int(call.any(1)), if call.has(2) { to_int(call.any(2)) } else { items.len() as i64 });
    let part =
        usize::try_from(start).ok().zip(usize::try_from(end).ok()).and_then(|(start, end)| items.get(start..end));
    part.map(Value::list).ok_or_else(|| invalid!("[{start}:{end}] is out of range for {} items", items.len()))
}
