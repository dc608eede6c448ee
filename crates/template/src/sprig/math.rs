//! Arithmetic. Arguments are converted as far as they can be, and are 0 otherwise.

use super::decimal::{self, Operation};
use crate::Value;
use crate::error::{Result, invalid};
use crate::function::{Call, Function, ok};
use crate::go::strconv;
use crate::limits::RANGE_ITEMS;

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("atoi", 1, |call| ok(call.str(0)?.parse::<i64>().unwrap_or(0))),
    Function::new("int", 1, |call| ok(to_int(call.any(0)))),
    Function::new("float64", 1, |call| ok(to_float(call.any(0)))),
    Function::new("toDecimal", 1, |call| ok(i64::from_str_radix(&call.any(0).to_go_string(), 8).unwrap_or(0))),
    Function::new("add1", 1, |call| ok(to_int(call.any(0)).wrapping_add(1))),
    Function::variadic("add", 0, |call| fold_ints(call, i64::wrapping_add)),
    Function::new("sub", 2, |call| fold_ints(call, i64::wrapping_sub)),
    Function::variadic("mul", 1, |call| fold_ints(call, i64::wrapping_mul)),
    Function::new("div", 2, |call| divide(call, i64::wrapping_div)),
    Function::new("mod", 2, |call| divide(call, i64::wrapping_rem)),
    Function::variadic("max", 1, |call| fold_ints(call, i64::max)),
    Function::variadic("min", 1, |call| fold_ints(call, i64::min)),
    Function::new("add1f", 1, |call| ok(decimal::fold(Operation::Add, [to_float(call.any(0)), 1.0].into_iter())?)),
    Function::variadic("addf", 0, |call| ok(decimal::fold(Operation::Add, floats(call))?)),
    Function::variadic("subf", 1, |call| ok(decimal::fold(Operation::Subtract, floats(call))?)),
    Function::variadic("mulf", 1, |call| ok(decimal::fold(Operation::Multiply, floats(call))?)),
    Function::variadic("divf", 1, |call| ok(decimal::fold(Operation::Divide, floats(call))?)),
    Function::variadic("maxf", 1, |call| ok(floats(call).reduce(f64::max))),
    Function::variadic("minf", 1, |call| ok(floats(call).reduce(f64::min))),
    Function::new("ceil", 1, |call| ok(to_float(call.any(0)).ceil())),
    Function::new("floor", 1, |call| ok(to_float(call.any(0)).floor())),
    Function::variadic("round", 2, round),
    Function::new("until", 1, |call| Ok(Value::list(progression(0, call.int(0)?, call.int(0)?.signum())?))),
    Function::new("untilStep", 3, |call| Ok(Value::list(progression(call.int(0)?, call.int(1)?, call.int(2)?)?))),
    Function::variadic("seq", 0, sequence),
];

/// A string is read as a Go literal, so `"010"` is 8 and `"08"` is 0. Its fraction is dropped.
pub(super) fn to_int(value: &Value) -> i64 {
    match value {
        Value::Int(number) | Value::Duration(number) => *number,
        Value::Month(number) | Value::Weekday(number) => (*number).into(),
        Value::Float(number) => *number as i64,
        Value::Bool(flag) => (*flag).into(),
        Value::String(text) => {
            let whole =
                text.split_once('.').filter(|(_, fraction)| fraction.bytes().all(|digit| digit.is_ascii_digit()));
            strconv::parse_int_literal(whole.map_or(text, |(whole, _)| whole)).unwrap_or(0)
        }
        _ => 0,
    }
}

fn to_float(value: &Value) -> f64 {
    match value {
        Value::Float(number) => *number,
        Value::String(text) => strconv::parse_float(text).unwrap_or(0.0),
        _ => to_int(value) as f64,
    }
}

fn floats<'a>(call: &Call<'a>) -> impl Iterator<Item = f64> + use<'a> {
    call.arguments.iter().map(to_float)
}

fn fold_ints(call: &Call<'_>, combine: fn(i64, i64) -> i64) -> Result<Value> {
    ok(call.arguments.iter().map(to_int).reduce(combine).unwrap_or(0))
}

fn divide(call: &Call<'_>, combine: fn(i64, i64) -> i64) -> Result<Value> {
    if to_int(call.any(1)) == 0 { Err(invalid!("integer divide by zero")) } else { fold_ints(call, combine) }
}

/// `round(number, places, threshold)`. A negative number's fraction is under any threshold, so it always rounds down.
fn round(call: &mut Call<'_>) -> Result<Value> {
    let threshold = if call.has(2) { call.number(2)? } else { 0.5 };
    let scale = 10_f64.powf(call.int(1)? as f64);
    let scaled = to_float(call.any(0)) * scale;
    ok(if scaled.fract() >= threshold { scaled.ceil() } else { scaled.floor() } / scale)
}

/// From `start` up to but without `stop`. Empty if `step` leads away from it.
fn progression(start: i64, stop: i64, step: i64) -> Result<impl Iterator<Item = i64>> {
    let leads_there = step != 0 && (step > 0) == (stop > start);
    let count = if leads_there { start.abs_diff(stop).div_ceil(step.unsigned_abs()) } else { 0 };
    RANGE_ITEMS.check(usize::try_from(count).unwrap_or(usize::MAX))?;
    Ok((0..count as i64).map(move |index| start.wrapping_add(index.wrapping_mul(step))))
}

/// As the `seq` program: `last`, `first last` or `first step last`.
fn sequence(call: &mut Call<'_>) -> Result<Value> {
    let (first, step, last) = match *call.each(0, Call::int)? {
        [last] => (1, None, last),
        [first, last] => (first, None, last),
        [first, step, last] => (first, Some(step), last),
        _ => return ok(""),
    };
    let direction = if last < first { -1 } else { 1 };
    let numbers = progression(first, last.saturating_add(direction), step.unwrap_or(direction))?;
    ok(numbers.map(|number| number.to_string()).collect::<Vec<_>>().join(" "))
}
