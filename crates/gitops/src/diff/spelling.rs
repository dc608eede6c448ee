//! Values that are written differently and mean the same.

use base64::engine::general_purpose::{GeneralPurpose, PAD};
use base64::{Engine as _, alphabet};
use serde_json::Value;
use tiphys_api::duration;
use tiphys_api::quantity::{self, Quantity};

use crate::shape::Form;

/// Whether the server would store `desired` as `live`, at a place of this form.
pub(super) fn is_stored_as(desired: &Value, live: &Value, form: &Form) -> bool {
    match (desired, live, form) {
        _ if desired == live => true,
        (_, _, Form::Quantity) => same_quantity(desired, live),
        (Value::Number(desired), Value::Number(live), _) => {
            (desired.is_f64() || live.is_f64()) && desired.as_f64() == live.as_f64()
        }
        (Value::String(desired), Value::String(live), Form::Bytes) => {
            decode(desired).is_some_and(|bytes| Some(bytes) == decode(live))
        }
        _ => false,
    }
}

/// Whether a custom resource's controller or webhook may have respelled `desired` as `live`. With no type to go by,
/// one of the two must have a unit: `1.10` and `1.1` could be versions.
pub(super) fn is_respelled_as(desired: &Value, live: &Value) -> bool {
    let has_unit = |value: &Value| value.as_str().is_some_and(|text| text.ends_with(char::is_alphabetic));
    let span = |value: &Value| duration::parse_go(value.as_str()?).ok();
    let is_same_span = span(desired).is_some_and(|span_desired| Some(span_desired) == span(live));
    (has_unit(desired) || has_unit(live)) && (is_same_span || same_quantity(desired, live))
}

/// Whether the values of an object under this name are quantities, by the convention that custom kinds follow.
pub(super) fn holds_quantities(field: &str) -> bool {
    matches!(field, "requests" | "limits" | "hard" | "capacity")
}

fn same_quantity(left: &Value, right: &Value) -> bool {
    as_quantity(left).is_some_and(|left| Some(left) == as_quantity(right))
}

fn as_quantity(value: &Value) -> Option<Quantity> {
    match value {
        Value::String(text) => quantity::parse(text).ok(),
        Value::Number(number) => quantity::parse(&number.to_string()).ok(),
        _ => None,
    }
}

/// Base64 as the server reads it, which passes over line breaks.
pub(crate) fn decode(text: &str) -> Option<Vec<u8>> {
    const LENIENT: GeneralPurpose = GeneralPurpose::new(&alphabet::STANDARD, PAD.with_decode_allow_trailing_bits(true));
    LENIENT.decode(text.replace(['\r', '\n'], "")).ok()
}
