//! Protobuf into JSON.

use data_encoding::BASE64;
use jiff::Timestamp;
use prost::encoding::{WireType, decode_key, decode_varint};
use serde_json::{Map, Value};

use super::encode::zero;
use super::schema::{Field, Form, Kind, Message};

/// Two bytes can stand for a value that takes a hundred in memory.
const MAX_VALUES: usize = 500_000;

/// What is wrong with a request, and where.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Malformed {
    pub(super) path: Vec<&'static str>,
    pub(super) problem: String,
}

impl Malformed {
    pub(super) fn new(problem: impl ToString) -> Self {
        Self { path: Vec::new(), problem: problem.to_string() }
    }

    pub(super) fn within(mut self, field: &Field) -> Self {
        if field.form != Form::Inline {
            self.path.insert(0, field.name);
        }
        self
    }
}

#[derive(Clone, Copy)]
enum Raw<'a> {
    Varint(u64),
    Bytes(&'a [u8]),
    Fixed,
}

pub(super) struct Decoder {
    values_left: usize,
}

impl Decoder {
    /// One for each request, however many messages it has.
    pub(super) fn new() -> Self {
        Self { values_left: MAX_VALUES }
    }

    /// Fields that are not declared are skipped, as protobuf demands, so that newer clients can call.
    pub(super) fn message(&mut self, message: &Message, mut bytes: &[u8]) -> Result<Value, Malformed> {
        self.spend()?;
        let mut object = Map::new();
        for field in message.fields.iter().filter(|field| field.keeps_zero) {
            match field.form {
                Form::List => object.insert(field.name.to_owned(), Value::Array(Vec::new())),
                Form::Map => object.insert(field.name.to_owned(), Map::new().into()),
                Form::One | Form::Inline => None,
            };
        }
        while let Some((number, raw)) = next_field(&mut bytes)? {
            if let Some(field) = message.fields.iter().find(|field| field.number == number) {
                self.field(field, raw, &mut object).map_err(|error| error.within(field))?;
            }
        }
        Ok(object.into())
    }

    fn field(&mut self, field: &Field, raw: Raw<'_>, object: &mut Map<String, Value>) -> Result<(), Malformed> {
        let kind = &field.kind;
        match (field.form, kind, raw) {
            (Form::One, ..) => {
                let value = self.value(kind, raw)?;
                // Go writes every field that is no pointer, even an empty one.
                let is_kept = field.keeps_zero || matches!(kind, Kind::IntOrText) || value != zero(kind);
                if is_kept {
                    object.insert(field.name.to_owned(), value);
                }
            }
            (Form::Inline, ..) => {
                if let Value::Object(fields) = self.value(kind, raw)? {
                    object.extend(fields);
                }
            }
            (Form::List, Kind::Int | Kind::Flag, Raw::Bytes(mut packed)) => {
                while !packed.is_empty() {
                    let item = Raw::Varint(decode_varint(&mut packed).map_err(Malformed::new)?);
                    self.field(field, item, object)?;
                }
            }
            (Form::List, ..) => {
                let item = self.value(kind, raw)?;
                if let Value::Array(items) = object.entry(field.name).or_insert_with(|| Value::Array(Vec::new())) {
                    items.push(item);
                }
            }
            (Form::Map, ..) => {
                let [key, value] = parts(raw)?;
                let key = key.map_or(Ok(""), text)?;
                let value = value.map_or_else(|| Ok(zero(kind)), |value| self.value(kind, value))?;
                object.entry(field.name).or_insert_with(|| Map::new().into())[key] = value;
            }
        }
        Ok(())
    }

    fn value(&mut self, kind: &Kind, raw: Raw<'_>) -> Result<Value, Malformed> {
        self.spend()?;
        Ok(match kind {
            Kind::Text => text(raw)?.into(),
            Kind::Flag => (int(raw)? != 0).into(),
            Kind::Int => int(raw)?.into(),
            Kind::Bytes => BASE64.encode(bytes(raw)?).into(),
            Kind::Time => match parts(raw)? {
                [None, None] => zero(kind),
                [seconds, nanos] => {
                    let nanos = i32::try_from(nanos.map_or(Ok(0), int)?).map_err(Malformed::new)?;
                    Timestamp::new(seconds.map_or(Ok(0), int)?, nanos).map_err(Malformed::new)?.to_string().into()
                }
            },
            Kind::IntOrText => match parts(raw)? {
                [Some(Raw::Varint(1)), _, word] => word.map_or(Ok(""), text)?.into(),
                [_, number, _] => number.map_or(Ok(0), int)?.into(),
            },
            Kind::Json => match parts(raw)? {
                [None | Some(Raw::Bytes([]))] => Value::Null,
                [Some(raw)] => serde_json::from_slice(bytes(raw)?).map_err(Malformed::new)?,
            },
            Kind::Message(message) => self.message(message, bytes(raw)?)?,
        })
    }

    fn spend(&mut self) -> Result<(), Malformed> {
        let exceeded = || Malformed::new(format!("the request has more than the limit of {MAX_VALUES} values"));
        self.values_left = self.values_left.checked_sub(1).ok_or_else(exceeded)?;
        Ok(())
    }
}

fn next_field<'a>(bytes: &mut &'a [u8]) -> Result<Option<(u32, Raw<'a>)>, Malformed> {
    if bytes.is_empty() {
        return Ok(None);
    }
    let (number, wire_type) = decode_key(bytes).map_err(Malformed::new)?;
    let take = |bytes: &mut &'a [u8], length: u64| {
        let taken = usize::try_from(length).ok().and_then(|length| bytes.split_off(..length));
        taken.ok_or_else(|| Malformed::new(format!("field {number} runs past the end of its message")))
    };
    let raw = match wire_type {
        WireType::Varint => Raw::Varint(decode_varint(bytes).map_err(Malformed::new)?),
        WireType::LengthDelimited => {
            let length = decode_varint(bytes).map_err(Malformed::new)?;
            Raw::Bytes(take(bytes, length)?)
        }
        WireType::SixtyFourBit => take(bytes, 8).map(|_| Raw::Fixed)?,
        WireType::ThirtyTwoBit => take(bytes, 4).map(|_| Raw::Fixed)?,
        WireType::StartGroup | WireType::EndGroup => return Err(Malformed::new("groups are not supported")),
    };
    Ok(Some((number, raw)))
}

/// Fields 1 to `N` of a message.
fn parts<const N: usize>(raw: Raw<'_>) -> Result<[Option<Raw<'_>>; N], Malformed> {
    let (mut bytes, mut parts) = (bytes(raw)?, [None; N]);
    while let Some((number, raw)) = next_field(&mut bytes)? {
        if let Some(part) = parts.get_mut(number as usize - 1) {
            *part = Some(raw);
        }
    }
    Ok(parts)
}

fn int(raw: Raw<'_>) -> Result<i64, Malformed> {
    match raw {
        Raw::Varint(value) => Ok(value.cast_signed()),
        Raw::Bytes(_) | Raw::Fixed => Err(Malformed::new("expected a varint")),
    }
}

fn bytes(raw: Raw<'_>) -> Result<&[u8], Malformed> {
    match raw {
        Raw::Bytes(bytes) => Ok(bytes),
        Raw::Varint(_) | Raw::Fixed => Err(Malformed::new("expected bytes, found a number")),
    }
}

fn text(raw: Raw<'_>) -> Result<&str, Malformed> {
    str::from_utf8(bytes(raw)?).map_err(Malformed::new)
}
