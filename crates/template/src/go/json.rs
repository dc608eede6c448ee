//! JSON as `encoding/json` writes and reads it.

use std::collections::BTreeMap;
use std::fmt::Write;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value as Json;

use super::{layout, strconv};
use crate::error::{Result, invalid};
use crate::limits::{BYTES_PER_STEP, SYNTAX_DEPTH, VALUE_BYTES};
use crate::{Cause, Value};

/// Compact, with sorted keys, `<`, `>` and `&` escaped, and floats in Go's format.
pub fn to_json(value: &Json) -> String {
    fn write(value: &Json, output: &mut String) {
        match value {
            Json::String(text) => write_string(text, Style::Compact, output),
            Json::Number(number) if number.is_f64() => output.push_str(&float(number.as_f64().unwrap_or_default())),
            Json::Array(items) => {
                output.push('[');
                for (index, item) in items.iter().enumerate() {
                    output.push_str(if index == 0 { "" } else { "," });
                    write(item, output);
                }
                output.push(']');
            }
            Json::Object(entries) => {
                output.push('{');
                // Another crate may turn on serde_json's `preserve_order`.
                for (index, (key, entry)) in entries.iter().collect::<BTreeMap<_, _>>().into_iter().enumerate() {
                    output.push_str(if index == 0 { "" } else { "," });
                    write_string(key, Style::Compact, output);
                    output.push(':');
                    write(entry, output);
                }
                output.push('}');
            }
            Json::Null | Json::Bool(_) | Json::Number(_) => output.push_str(&value.to_string()),
        }
    }
    let mut output = String::new();
    write(value, &mut output);
    output
}

/// As `json.Unmarshal` into `any`: every number is a float.
pub fn from_json(text: &str) -> Result<Value, Cause> {
    check_extent(text)?;
    serde_json::from_str(text).map(|json| decoded(&json)).map_err(|error| invalid!("invalid JSON: {error}"))
}

/// Read, a text can take a hundred times its length. So what is sure to be refused afterwards is refused beforehand.
fn check_extent(text: &str) -> Result<()> {
    let (mut parts, mut depth, mut in_string) = (0, 0_usize, false);
    let mut bytes = text.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => _ = bytes.next(),
            _ if in_string => {}
            b'[' | b'{' => {
                depth += 1;
                SYNTAX_DEPTH.check(depth + 1)?;
            }
            b']' | b'}' => depth = depth.saturating_sub(1),
            b',' | b':' => {
                parts += if byte == b':' { 2 } else { 1 };
                VALUE_BYTES.check(parts * BYTES_PER_STEP)?;
            }
            _ => {}
        }
    }
    Ok(())
}

/// [`from_json`], for JSON that is already parsed.
pub fn decoded(json: &Json) -> Value {
    match json {
        Json::Number(number) => number.as_f64().into(),
        Json::Array(items) => Value::list(items.iter().map(decoded)),
        Json::Object(entries) => Value::map(entries.iter().map(|(key, entry)| (key, decoded(entry)))),
        scalar => scalar.into(),
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Style {
    Compact,
    Indented,
    /// Compact, and `<`, `>` and `&` stay as they are.
    Raw,
}

pub(crate) fn encode(value: &Value, style: Style) -> Result<String> {
    let mut encoder = Encoder { output: String::new(), style, depth: 0 };
    encoder.value(value)?;
    Ok(encoder.output)
}

/// The JSON of `value`, or the bare text if that JSON is a string.
pub(crate) fn text(value: &Value) -> Result<String> {
    string_form(value).map_or_else(|| encode(value, Style::Compact), Ok)
}

fn string_form(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.to_string()),
        Value::Bytes(bytes) => Some(BASE64_STANDARD.encode(bytes)),
        Value::Version(version) => Some(version.to_string()),
        Value::Time(time) => Some(layout::format(time, layout::RFC3339_NANO)),
        _ => None,
    }
}

struct Encoder {
    output: String,
    style: Style,
    depth: usize,
}

impl Encoder {
    fn value(&mut self, value: &Value) -> Result<()> {
        VALUE_BYTES.check(self.output.len())?;
        let scalar = match value {
            Value::List(items) => return self.collection(['[', ']'], items.iter().map(|item| (None, item))),
            Value::Map(entries) => {
                return self.collection(['{', '}'], entries.iter().map(|(key, entry)| (Some(key.as_str()), entry)));
            }
            Value::Nil => "null".to_owned(),
            Value::Bool(flag) => flag.to_string(),
            Value::Int(number) | Value::Duration(number) => number.to_string(),
            Value::Month(number) | Value::Weekday(number) => number.to_string(),
            Value::Float(number) if number.is_finite() => float(*number),
            Value::Float(_) => return Err(invalid!("json: unsupported value: {}", value.to_go_string())),
            Value::Zone(_) => "{}".to_owned(),
            _ => {
                write_string(&string_form(value).unwrap_or_default(), self.style, &mut self.output);
                return Ok(());
            }
        };
        self.output.push_str(&scalar);
        Ok(())
    }

    fn collection<'v>(
        &mut self,
        [open, close]: [char; 2],
        entries: impl ExactSizeIterator<Item = (Option<&'v str>, &'v Value)>,
    ) -> Result<()> {
        let is_empty = entries.len() == 0;
        self.output.push(open);
        self.depth += 1;
        for (index, (key, value)) in entries.enumerate() {
            self.output.push_str(if index == 0 { "" } else { "," });
            self.break_line();
            if let Some(key) = key {
                write_string(key, self.style, &mut self.output);
                self.output.push_str(if self.style == Style::Indented { ": " } else { ":" });
            }
            self.value(value)?;
        }
        self.depth -= 1;
        if !is_empty {
            self.break_line();
        }
        self.output.push(close);
        Ok(())
    }

    fn break_line(&mut self) {
        if self.style == Style::Indented {
            self.output.push('\n');
            self.output.extend(std::iter::repeat_n("  ", self.depth));
        }
    }
}

/// As JavaScript: an exponent only below 1e-6 and from 1e21.
fn float(number: f64) -> String {
    if number == 0.0 || (1e-6..1e21).contains(&number.abs()) {
        number.to_string()
    } else {
        strconv::exponential(number, None).replace("e-0", "e-")
    }
}

fn write_string(text: &str, style: Style, output: &mut String) {
    output.push('"');
    for character in text.chars() {
        match character {
            '"' => output.push_str("\\\""),
            '\\' => output.push_str("\\\\"),
            '\n' => output.push_str("\\n"),
            '\r' => output.push_str("\\r"),
            '\t' => output.push_str("\\t"),
            '\u{8}' => output.push_str("\\b"),
            '\u{c}' => output.push_str("\\f"),
            '<' | '>' | '&' if style == Style::Raw => output.push(character),
            '<' | '>' | '&' | '\0'..='\u{1f}' | '\u{2028}' | '\u{2029}' => {
                let _ = write!(output, "\\u{:04x}", u32::from(character));
            }
            _ => output.push(character),
        }
    }
    output.push('"');
}
