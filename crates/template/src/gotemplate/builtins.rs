//! The functions of `text/template` itself. Sprig replaces its `slice`.

use std::cmp::Ordering;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::Value;
use crate::error::{Result, invalid};
use crate::function::{Call, Function, ok};
use crate::go::sprintf;

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("not", 1, |call| ok(call.any(0).is_zero())).constant_time(),
    Function::new("len", 1, length).constant_time(),
    Function::variadic("index", 1, |call| call.rest(1).iter().try_fold(call.any(0).clone(), index)).constant_time(),
    Function::variadic("eq", 2, |call| ok(equals_any(call)?)),
    Function::new("ne", 2, |call| ok(!equals_any(call)?)),
    Function::new("lt", 2, |call| ok(order(call)?.is_some_and(Ordering::is_lt))),
    Function::new("le", 2, |call| ok(order(call)?.is_some_and(Ordering::is_le))),
    Function::new("gt", 2, |call| ok(order(call)?.is_none_or(Ordering::is_gt))),
    Function::new("ge", 2, |call| ok(order(call)?.is_none_or(Ordering::is_ge))),
    Function::variadic("print", 0, |call| ok(print(call.arguments))),
    Function::variadic("println", 0, |call| {
        ok(call.arguments.iter().map(Value::to_go_string).collect::<Vec<_>>().join(" ") + "\n")
    }),
    Function::variadic("printf", 1, |call| ok(sprintf(call.str(0)?, call.rest(1)))),
    Function::variadic("html", 0, |call| escaped(call, html)),
    Function::variadic("js", 0, |call| escaped(call, javascript)),
    Function::variadic("urlquery", 0, |call| escaped(call, query)),
];

fn length(call: &mut Call<'_>) -> Result<Value> {
    match call.any(0) {
        Value::String(text) => ok(text.len()),
        Value::List(items) => ok(items.len()),
        Value::Map(entries) => ok(entries.len()),
        _ => Err(call.mismatch(0, "a string, a list or a map")),
    }
}

fn index(collection: Value, key: &Value) -> Result<Value> {
    let (found, position) = match (&collection, key) {
        (Value::Map(entries), Value::String(key)) => {
            return Ok(entries.get(&**key).cloned().unwrap_or_else(|| entries.zero_entry()));
        }
        (Value::List(items), Value::Int(at)) => (usize::try_from(*at).ok().and_then(|at| items.get(at)).cloned(), at),
        (Value::String(text), Value::Int(at)) => {
            let byte = usize::try_from(*at).ok().and_then(|at| text.as_bytes().get(at));
            (byte.map(|byte| i64::from(*byte).into()), at)
        }
        _ => return Err(invalid!("cannot index {} with {}", collection.type_name(), key.type_name())),
    };
    found.ok_or_else(|| invalid!("index out of range: {position}"))
}

/// Go compares by kind, so a month equals a number.
fn basic(value: &Value) -> Value {
    match value {
        Value::Duration(number) => Value::Int(*number),
        Value::Month(number) | Value::Weekday(number) => Value::Int((*number).into()),
        other => other.clone(),
    }
}

fn equals_any(call: &Call<'_>) -> Result<bool> {
    let left = basic(call.any(0));
    for right in call.rest(1).iter().map(basic) {
        let is_comparable = left.type_name() == right.type_name() && !matches!(left, Value::List(_) | Value::Map(_));
        if !is_comparable && !left.is_nil() && !right.is_nil() {
            return Err(incompatible(&left, &right));
        } else if left == right {
            return Ok(true);
        }
    }
    Ok(false)
}

fn order(call: &Call<'_>) -> Result<Option<Ordering>> {
    match (basic(call.any(0)), basic(call.any(1))) {
        (Value::Int(left), Value::Int(right)) => Ok(Some(left.cmp(&right))),
        (Value::Float(left), Value::Float(right)) => Ok(left.partial_cmp(&right)),
        (Value::String(left), Value::String(right)) => Ok(Some(left.cmp(&right))),
        (left, right) => Err(incompatible(&left, &right)),
    }
}

fn incompatible(left: &Value, right: &Value) -> crate::Cause {
    invalid!("incompatible types for comparison: {} and {}", left.type_name(), right.type_name())
}

/// A space goes between two values of which neither is a string.
fn print(values: &[Value]) -> String {
    let mut output = String::new();
    let mut follows_text = true;
    for value in values {
        let is_text = value.as_str().is_some();
        output.extend((!is_text && !follows_text).then_some(' '));
        output.push_str(&value.to_go_string());
        follows_text = is_text;
    }
    output
}

fn escaped(call: &Call<'_>, escape: fn(char) -> String) -> Result<Value> {
    let shown = |value: &Value| if value.is_nil() { "<no value>".into() } else { value.clone() };
    let text = print(&call.arguments.iter().map(shown).collect::<Vec<_>>());
    ok(text.chars().map(escape).collect::<String>())
}

fn html(character: char) -> String {
    match character {
        '\0' => char::REPLACEMENT_CHARACTER.into(),
        '"' | '\'' => format!("&#{};", u32::from(character)),
        '&' => "&amp;".into(),
        '<' => "&lt;".into(),
        '>' => "&gt;".into(),
        other => other.into(),
    }
}

fn javascript(character: char) -> String {
    match character {
        '\\' | '\'' | '"' => format!("\\{character}"),
        '<' | '>' | '&' | '=' | ..' ' | '\u{80}'..='\u{a0}' | '\u{2028}' | '\u{2029}' => {
            format!("\\u{:04X}", u32::from(character))
        }
        other => other.into(),
    }
}

fn query(character: char) -> String {
    match character {
        ' ' => "+".into(),
        '-' | '_' | '.' | '~' => character.into(),
        other => utf8_percent_encode(other.encode_utf8(&mut [0; 4]), NON_ALPHANUMERIC).to_string(),
    }
}
