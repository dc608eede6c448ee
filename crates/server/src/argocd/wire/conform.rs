//! Holds the JSON of a REST request to its declaration, so that a handler sees what gRPC would have given it.

use data_encoding::BASE64;
use jiff::Timestamp;
use serde_json::{Map, Value};

use super::decode::Malformed;
use super::schema::{Field, Form, Kind, Message};

/// Spells names as declared, and drops nulls. A field that is not declared stays, and is added to `unknown`.
pub(super) fn conform(message: &Message, value: Value, unknown: &mut Vec<String>) -> Result<Value, Malformed> {
    let Value::Object(given) = value else { return Err(mismatch("an object", &value)) };
    let mut object = Map::new();
    for (name, value) in given.into_iter().filter(|(_, value)| !value.is_null()) {
        if let Some(field) = message.field(&name) {
            object.insert(field.name.to_owned(), whole(field, value, unknown).map_err(|error| error.within(field))?);
            continue;
        }
        if !matches!(name.as_str(), "apiVersion" | "kind") {
            unknown.push(name.clone());
        }
        object.insert(name, value);
    }
    Ok(object.into())
}

fn whole(field: &Field, value: Value, unknown: &mut Vec<String>) -> Result<Value, Malformed> {
    let mut one = |value| one(&field.kind, value, unknown);
    match (field.form, value) {
        (Form::List, Value::Array(items)) => items.into_iter().map(one).collect(),
        (Form::List, other) => Err(mismatch("a list", &other)),
        (Form::Map, Value::Object(entries)) => entries.into_iter().map(|(key, value)| Ok((key, one(value)?))).collect(),
        (Form::Map, other) => Err(mismatch("an object", &other)),
        (Form::One | Form::Inline, value) => one(value),
    }
}

fn one(kind: &Kind, value: Value, unknown: &mut Vec<String>) -> Result<Value, Malformed> {
    match (kind, value) {
        (Kind::Message(message), value) => conform(message, value, unknown),
        (Kind::Json, value) | (Kind::Flag, value @ Value::Bool(_)) => Ok(value),
        (Kind::Int | Kind::IntOrText, value) if value.is_i64() => Ok(value),
        (Kind::Flag, value) => Err(mismatch(expectation(kind), &value)),
        // Clients that are generated from the protos quote a 64-bit number.
        (_, Value::String(text)) => from_text(kind, text),
        (_, value) => Err(mismatch(expectation(kind), &value)),
    }
}

/// A value as a path or a query gives it.
pub(super) fn from_text(kind: &Kind, text: String) -> Result<Value, Malformed> {
    let read = match kind {
        Kind::Text | Kind::IntOrText => return Ok(text.into()),
        Kind::Flag => match text.to_ascii_lowercase().as_str() {
            "true" | "t" | "1" => Some(true.into()),
            "false" | "f" | "0" => Some(false.into()),
            _ => None,
        },
        Kind::Int => text.parse::<i64>().ok().map(Value::from),
        Kind::Bytes => BASE64.decode(text.as_bytes()).ok().map(|_| text.as_str().into()),
        Kind::Time => text.parse::<Timestamp>().ok().map(|time| time.to_string().into()),
        Kind::Json | Kind::Message(_) => None,
    };
    // The text itself is not repeated: it may be a key.
    read.ok_or_else(|| Malformed::new(format!("expected {}", expectation(kind))))
}

fn expectation(kind: &Kind) -> &'static str {
    match kind {
        Kind::Text => "a string",
        Kind::Flag => "true or false",
        Kind::Int => "a whole number",
        Kind::Bytes => "base64",
        Kind::Time => "a time such as 2026-01-02T15:04:05Z",
        Kind::IntOrText => "a whole number or a string",
        Kind::Json | Kind::Message(_) => "an object",
    }
}

fn mismatch(expected: &str, found: &Value) -> Malformed {
    let found = match found {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "an object",
    };
    Malformed::new(format!("expected {expected}, found {found}"))
}
