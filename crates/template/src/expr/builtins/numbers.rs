//! Rounding, statistics and bits.

use super::collections::leaves;
use crate::Value;
use crate::error::{Result, invalid};
use crate::expr::ast::Order;
use crate::expr::operators::is_ordered;
use crate::function::{Call, Function, ok};

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("abs", 1, |call| match call.any(0) {
        Value::Int(number) => ok(number.wrapping_abs()),
        _ => ok(call.number(0)?.abs()),
    }),
    Function::new("ceil", 1, |call| ok(call.number(0)?.ceil())),
    Function::new("floor", 1, |call| ok(call.number(0)?.floor())),
    Function::new("round", 1, |call| ok(call.number(0)?.round())),
    Function::variadic("max", 1, |call| extreme(call, Order::Greater)),
    Function::variadic("min", 1, |call| extreme(call, Order::Less)),
    Function::variadic("mean", 1, |call| ok(mean(&numbers(call)?))),
    Function::variadic("median", 1, median),
    Function::new("bitand", 2, |call| ok(call.int(0)? & call.int(1)?)),
    Function::new("bitor", 2, |call| ok(call.int(0)? | call.int(1)?)),
    Function::new("bitxor", 2, |call| ok(call.int(0)? ^ call.int(1)?)),
    Function::new("bitnand", 2, |call| ok(call.int(0)? & !call.int(1)?)),
    Function::new("bitnot", 1, |call| ok(!call.int(0)?)),
    Function::new("bitshl", 2, |call| ok(call.int(0)?.unbounded_shl(shift(call)?))),
    Function::new("bitshr", 2, |call| ok(call.int(0)?.unbounded_shr(shift(call)?))),
    Function::new("bitushr", 2, |call| ok(call.int(0)?.cast_unsigned().unbounded_shr(shift(call)?).cast_signed())),
];

fn shift(call: &Call<'_>) -> Result<u32> {
    Ok(u32::try_from(call.count(1)?).unwrap_or(u32::MAX))
}

fn number(value: &Value) -> Result<f64> {
    value.as_number().ok_or_else(|| invalid!("{} is not a number", value.type_name()))
}

fn numbers(call: &Call<'_>) -> Result<Vec<f64>> {
    leaves(call.arguments).into_iter().map(number).collect()
}

/// The winner keeps its type.
fn extreme(call: &Call<'_>, order: Order) -> Result<Value> {
    if let [only] = call.arguments
        && only.as_list().is_none()
    {
        return ok(only);
    }
    let mut best = &Value::Nil;
    for candidate in leaves(call.arguments) {
        number(candidate)?;
        if best.is_nil() || is_ordered(candidate, order, best)? {
            best = candidate;
        }
    }
    ok(best)
}

fn mean(numbers: &[f64]) -> f64 {
    if numbers.is_empty() { 0.0 } else { numbers.iter().sum::<f64>() / numbers.len() as f64 }
}

fn median(call: &mut Call<'_>) -> Result<Value> {
    let mut numbers = numbers(call)?;
    numbers.sort_by(f64::total_cmp);
    let outer = numbers.len().saturating_sub(1) / 2;
    ok(mean(&numbers[outer..numbers.len() - outer]))
}
