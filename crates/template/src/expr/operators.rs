//! What each operator does with each kind of value. As in Go, ints wrap around.

use std::borrow::Cow;
use std::cmp::Ordering;

use super::ast::{Arithmetic, Order, TextTest, Unary};
use crate::context::Context;
use crate::error::{Result, invalid};
use crate::go::{math, strings, time};
use crate::limits::RANGE_ITEMS;
use crate::{Cause, Value};

pub(super) fn mismatch(left: &Value, operator: &str, right: &Value) -> Cause {
    invalid!("invalid operation: {} {operator} {}", left.type_name(), right.type_name())
}

pub(super) fn truth(value: &Value) -> Result<bool> {
    value.as_bool().ok_or_else(|| invalid!("a condition must be a bool, not {}", value.type_name()))
}

pub(super) fn unary(operator: Unary, operand: &Value) -> Result<Value> {
    match (operator, operand) {
        (Unary::Not, _) => Ok(Value::Bool(!truth(operand)?)),
        (Unary::Minus, Value::Int(number)) => Ok(Value::Int(number.wrapping_neg())),
        (Unary::Minus, Value::Float(number)) => Ok(Value::Float(-number)),
        (Unary::Minus, _) => Err(invalid!("invalid operation: -{}", operand.type_name())),
        (Unary::Plus, _) => Ok(operand.clone()),
    }
}

/// An int equals the same float, also in a list, but not in a map.
pub(super) fn equal(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Int(int), Value::Float(float)) | (Value::Float(float), Value::Int(int)) => *int as f64 == *float,
        (Value::List(left), Value::List(right)) => {
            left.len() == right.len() && left.iter().zip(right.iter()).all(|(left, right)| equal(left, right))
        }
        _ => left == right,
    }
}

/// `None` where either is NaN.
fn compare(left: &Value, operator: &str, right: &Value) -> Result<Option<Ordering>> {
    Ok(match (left, right) {
        (Value::Int(left), Value::Int(right)) | (Value::Duration(left), Value::Duration(right)) => {
            Some(left.cmp(right))
        }
        (Value::String(left), Value::String(right)) => Some(left.cmp(right)),
        (Value::Time(left), Value::Time(right)) => Some(left.cmp(right)),
        _ => {
            let (left, right) = numbers(left, right).ok_or_else(|| mismatch(left, operator, right))?;
            left.partial_cmp(&right)
        }
    })
}

fn numbers(left: &Value, right: &Value) -> Option<(f64, f64)> {
    left.as_number().zip(right.as_number())
}

pub(super) fn is_ordered(left: &Value, order: Order, right: &Value) -> Result<bool> {
    let (operator, holds): (_, fn(Ordering) -> bool) = match order {
        Order::Less => ("<", Ordering::is_lt),
        Order::LessOrEqual => ("<=", Ordering::is_le),
        Order::Greater => (">", Ordering::is_gt),
        Order::GreaterOrEqual => (">=", Ordering::is_ge),
    };
    Ok(compare(left, operator, right)?.is_some_and(holds))
}

/// Sorts `(key, item)` pairs by key, and returns the items.
pub(super) fn sort(mut keyed: Vec<(Value, Value)>, direction: Option<&Value>) -> Result<Value> {
    let descending = match direction.map(|direction| (direction.as_str(), direction)) {
        None | Some((Some("asc"), _)) => false,
        Some((Some("desc"), _)) => true,
        Some((_, other)) => return Err(invalid!("invalid order {}, expected asc or desc", other.to_go_string())),
    };
    keyed.windows(2).try_for_each(|pair| compare(&pair[0].0, "<", &pair[1].0).map(drop))?;
    // Rust's sort may panic unless the order is total, which NaN or a large int beside a float would break.
    let has_float = keyed.iter().any(|(key, _)| matches!(key, Value::Float(_)));
    keyed.sort_by(|(left, _), (right, _)| {
        let ordering = match numbers(left, right) {
            Some((left, right)) if has_float => left.total_cmp(&right),
            _ => compare(left, "<", right).ok().flatten().unwrap_or(Ordering::Equal),
        };
        if descending { ordering.reverse() } else { ordering }
    });
    Ok(Value::list(keyed.into_iter().map(|(_, item)| item)))
}

pub(super) fn arithmetic(left: &Value, operator: Arithmetic, right: &Value) -> Result<Value> {
    use Arithmetic::{Add, Divide, Multiply, Power, Range, Remainder, Subtract};
    use Value::{Duration, Float, Int, Time};
    Ok(match (left, operator, right) {
        (Int(left), Add, Int(right)) => Int(left.wrapping_add(*right)),
        (Int(left), Subtract, Int(right)) => Int(left.wrapping_sub(*right)),
        (Int(left), Multiply, Int(right)) => Int(left.wrapping_mul(*right)),
        (Int(_), Remainder, Int(0)) => return Err(invalid!("integer divide by zero")),
        (Int(left), Remainder, Int(right)) => Int(left.wrapping_rem(*right)),
        (Int(_) | Float(_), Range, Int(_) | Float(_)) => range(index(left)?, index(right)?)?,
        (Value::String(left), Add, Value::String(right)) => [left.as_ref(), right.as_ref()].concat().into(),
        (Time(time), Add, Duration(span)) | (Duration(span), Add, Time(time)) => time::add(time, *span)?.into(),
        (Time(time), Subtract, Duration(span)) => time::add(time, span.wrapping_neg())?.into(),
        (Time(later), Subtract, Time(earlier)) => Duration(time::between(earlier, later)),
        (Duration(left), Add, Duration(right)) => Duration(left.wrapping_add(*right)),
        (Duration(left), Subtract, Duration(right)) => Duration(left.wrapping_sub(*right)),
        (Duration(span), Multiply, Int(factor) | Duration(factor)) | (Int(factor), Multiply, Duration(span)) => {
            Duration(span.wrapping_mul(*factor))
        }
        (Duration(span), Multiply, Float(factor)) | (Float(factor), Multiply, Duration(span)) => {
            Float(*span as f64 * factor)
        }
        _ => Float(match (operator, numbers(left, right)) {
            (Add, Some((left, right))) => left + right,
            (Subtract, Some((left, right))) => left - right,
            (Multiply, Some((left, right))) => left * right,
            (Divide, Some((left, right))) => left / right,
            (Power, Some((left, right))) => math::pow(left, right),
            _ => return Err(mismatch(left, symbol(operator), right)),
        }),
    })
}

fn symbol(operator: Arithmetic) -> &'static str {
    match operator {
        Arithmetic::Add => "+",
        Arithmetic::Subtract => "-",
        Arithmetic::Multiply => "*",
        Arithmetic::Divide => "/",
        Arithmetic::Remainder => "%",
        Arithmetic::Power => "**",
        Arithmetic::Range => "..",
    }
}

fn range(first: i64, last: i64) -> Result<Value> {
    RANGE_ITEMS.check(usize::try_from(last.saturating_sub(first).saturating_add(1)).unwrap_or(0))?;
    Ok(Value::list(first..=last))
}

pub(super) fn test_text(left: &Value, test: TextTest, right: &Value, context: &mut Context) -> Result<bool> {
    context.spend_on(right)?;
    match (left, right) {
        (Value::Nil, _) | (_, Value::Nil) => Ok(false),
        (Value::String(text), Value::String(part)) => Ok(match test {
            TextTest::Matches => context.regex(part, text)?.is_match(text),
            TextTest::Contains => text.contains(part.as_ref()),
            TextTest::StartsWith => text.starts_with(part.as_ref()),
            TextTest::EndsWith => text.ends_with(part.as_ref()),
        }),
        _ => Err(invalid!("a text operator needs two strings, not {} and {}", left.type_name(), right.type_name())),
    }
}

pub(super) fn is_in(needle: &Value, haystack: &Value, context: &mut Context) -> Result<bool> {
    match haystack {
        Value::Nil => Ok(false),
        Value::Map(entries) => Ok(entries.contains_key(key(needle).as_ref())),
        Value::List(items) => context.spend_on(haystack).map(|()| items.iter().any(|item| equal(item, needle))),
        _ => Err(invalid!("operator \"in\" not defined on {}", haystack.type_name())),
    }
}

/// Keys are strings. `groupBy` and `fromPairs` store any other key as its text, and a lookup finds it the same way.
pub(super) fn key(value: &Value) -> Cow<'_, str> {
    value.as_str().map_or_else(|| value.to_go_string().into(), Cow::Borrowed)
}

/// A float is cut to an int, since every number that comes from JSON is one.
pub(super) fn index(value: &Value) -> Result<i64> {
    match value {
        Value::Int(number) => Ok(*number),
        Value::Float(number) => Ok(*number as i64),
        _ => Err(invalid!("cannot use {} as an index", value.type_name())),
    }
}

/// A missing key is nil, but an index out of range is an error. A negative index counts from the end.
pub(super) fn member(container: &Value, selector: &Value) -> Result<Value> {
    let position = |length: usize| {
        let index = index(selector)?;
        let from_start = if index < 0 { index + length as i64 } else { index };
        let position = usize::try_from(from_start).ok().filter(|&position| position < length);
        position.ok_or_else(|| invalid!("index out of range: {index} (array length is {length})"))
    };
    match (container, selector) {
        (Value::Map(entries), _) => Ok(entries.get(key(selector).as_ref()).into()),
        (Value::List(items), Value::Int(_) | Value::Float(_)) => Ok(items[position(items.len())?].clone()),
        (Value::String(text), Value::Int(_) | Value::Float(_)) => {
            Ok(Value::Int(text.as_bytes()[position(text.len())?].into()))
        }
        (Value::Bytes(bytes), Value::Int(_) | Value::Float(_)) => Ok(Value::Int(bytes[position(bytes.len())?].into())),
        _ => Err(invalid!("cannot fetch {} from {}", selector.to_go_string(), container.type_name())),
    }
}

/// Bounds are clamped. A string is cut by bytes.
pub(super) fn slice(whole: &Value, from: Option<Value>, to: Option<Value>) -> Result<Value> {
    let range = |length: usize| -> Result<_> {
        let bound = |value: &Value| {
            let (index, length) = (index(value)?, length as i64);
            Ok(if index < 0 { index + length } else { index }.clamp(0, length) as usize)
        };
        let end = to.as_ref().map_or(Ok(length), bound)?;
        Ok(from.as_ref().map_or(Ok(0), bound)?.min(end)..end)
    };
    match whole {
        Value::List(items) => Ok(Value::list(&items[range(items.len())?])),
        Value::String(text) => Ok(strings::from_bytes(&text.as_bytes()[range(text.len())?]).into()),
        Value::Bytes(bytes) => Ok(Value::Bytes(bytes[range(bytes.len())?].into())),
        _ => Err(invalid!("cannot slice {}", whole.type_name())),
    }
}
