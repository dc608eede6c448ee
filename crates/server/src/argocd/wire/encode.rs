//! JSON into protobuf.
//!
//! What is encoded is ours or the API server's. A value of another type than the declared one is left out, so that one
//! odd object cannot spoil a list.

use data_encoding::BASE64;
use jiff::Timestamp;
use prost::encoding::{WireType, encode_key, encode_varint};
use serde_json::{Map, Value};

use super::schema::{Field, Form, Kind, Message};

pub(super) fn encode(message: &Message, value: &Value, out: &mut Vec<u8>) {
    for field in &message.fields {
        let Field { number, kind, .. } = field;
        match (field.form, &value[field.name]) {
            (Form::Inline, _) if speaks_of(kind, value) => one(*number, kind, value, out),
            (Form::One, Value::Null) if field.is_required => one(*number, kind, &zero(kind), out),
            (Form::Inline, _) | (Form::One, Value::Null) => {}
            (Form::One, value) => one(*number, kind, value, out),
            (Form::List, items) => items.as_array().into_iter().flatten().for_each(|it| one(*number, kind, it, out)),
            (Form::Map, entries) => {
                for (key, value) in entries.as_object().into_iter().flatten() {
                    nested(*number, out, |out| {
                        bytes(1, key.as_bytes(), out);
                        one(2, kind, value, out);
                    });
                }
            }
        }
    }
}

/// Whether `value` has any field of an inline message.
fn speaks_of(kind: &Kind, value: &Value) -> bool {
    let mut names = value.as_object().into_iter().flat_map(Map::keys);
    matches!(kind, Kind::Message(message) if names.any(|name| message.field(name).is_some()))
}

fn one(number: u32, kind: &Kind, value: &Value, out: &mut Vec<u8>) {
    match (kind, value) {
        (Kind::Text, Value::String(text)) => bytes(number, text.as_bytes(), out),
        (Kind::Flag, Value::Bool(flag)) => int(number, i64::from(*flag), out),
        (Kind::Int, value) => value.as_i64().into_iter().for_each(|value| int(number, value, out)),
        (Kind::Bytes, Value::String(text)) => bytes(number, &BASE64.decode(text.as_bytes()).unwrap_or_default(), out),
        (Kind::Time, Value::String(text)) => nested(number, out, |out| {
            if let Ok(time) = text.parse::<Timestamp>() {
                int(1, time.as_second(), out);
                int(2, time.subsec_nanosecond().into(), out);
            }
        }),
        (Kind::IntOrText, value) => nested(number, out, |out| {
            int(1, value.is_string().into(), out);
            int(2, value.as_i64().unwrap_or_default(), out);
            bytes(3, value.as_str().unwrap_or_default().as_bytes(), out);
        }),
        (Kind::Json, value) => nested(number, out, |out| bytes(1, value.to_string().as_bytes(), out)),
        (Kind::Message(message), Value::Object(_)) => nested(number, out, |out| encode(message, value, out)),
        _ => {}
    }
}

/// What a field is when protobuf leaves it out.
pub(super) fn zero(kind: &Kind) -> Value {
    match kind {
        Kind::Text | Kind::Bytes | Kind::Time => "".into(),
        Kind::Flag => false.into(),
        Kind::Int | Kind::IntOrText => 0.into(),
        Kind::Json => Value::Null,
        Kind::Message(_) => Map::new().into(),
    }
}

fn int(number: u32, value: i64, out: &mut Vec<u8>) {
    encode_key(number, WireType::Varint, out);
    encode_varint(value.cast_unsigned(), out);
}

fn bytes(number: u32, value: &[u8], out: &mut Vec<u8>) {
    encode_key(number, WireType::LengthDelimited, out);
    encode_varint(value.len() as u64, out);
    out.extend_from_slice(value);
}

/// The length comes first but is known last, so it is written after the content and turned to the front.
fn nested(number: u32, out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    encode_key(number, WireType::LengthDelimited, out);
    let start = out.len();
    write(out);
    let end = out.len();
    encode_varint((end - start) as u64, out);
    let width = out.len() - end;
    out[start..].rotate_right(width);
}
