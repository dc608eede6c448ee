//! From one type or encoding to another.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::error::{Result, invalid};
use crate::function::{Call, Function, ok};
use crate::go::json::{self, Style};
use crate::go::{quote, strconv, strings};
use crate::{Value, jsonpath};

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("type", 1, |call| ok(type_of(call.any(0)))).constant_time(),
    Function::new("int", 1, int),
    Function::new("float", 1, float),
    Function::new("string", 1, |call| ok(call.any(0).to_go_string())),
    Function::new("toJSON", 1, |call| ok(json::encode(call.any(0), Style::Indented)?)),
    Function::new("fromJSON", 1, |call| json::from_json(call.str(0)?)),
    Function::new("toBase64", 1, |call| ok(BASE64_STANDARD.encode(call.str(0)?))),
    Function::new("fromBase64", 1, |call| ok(strings::from_bytes(&strings::from_base64(call.str(0)?)?))),
    // Argo's additions.
    Function::new("asInt", 1, int),
    Function::new("asFloat", 1, float),
    Function::new("toJson", 1, |call| ok(json::encode(call.any(0), Style::Compact)?)),
    Function::new("jsonpath", 2, |call| {
        jsonpath::query_within(call.str(1)?, &json::from_json(call.str(0)?)?, call.context)
    }),
];

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Nil => "nil",
        Value::Float(_) => "float",
        Value::List(_) | Value::Bytes(_) => "array",
        Value::Map(_) => "map",
        _ => value.type_name().trim_start_matches('*'),
    }
}

fn int(call: &mut Call<'_>) -> Result<Value> {
    match call.any(0) {
        Value::Int(number) | Value::Duration(number) => ok(*number),
        Value::Month(number) | Value::Weekday(number) => ok(i64::from(*number)),
        Value::Float(number) => ok(*number as i64),
        Value::String(text) => text.parse().map(Value::Int).map_err(|_| invalid!("{} is not an int", quote(text))),
        _ => Err(call.mismatch(0, "a number or a string")),
    }
}

fn float(call: &mut Call<'_>) -> Result<Value> {
    match call.any(0) {
        Value::String(text) => {
            ok(strconv::parse_float(text).ok_or_else(|| invalid!("{} is not a number", quote(text)))?)
        }
        _ => ok(call.number(0)?),
    }
}
