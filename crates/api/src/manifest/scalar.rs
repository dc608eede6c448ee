//! What an unquoted YAML scalar means to Kubernetes: YAML 1.1, except that dates and `12:30` stay text.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Number, Value};

use super::ErrorKind;

/// The null, boolean or number that `text` spells, or `None` if it is a string.
pub(super) fn resolve(text: &str) -> Result<Option<Value>, ErrorKind> {
    Ok(match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => Some(true.into()),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => Some(false.into()),
        ".nan" | ".NaN" | ".NAN" | ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" | "-.inf" | "-.Inf"
        | "-.INF" => return Err(ErrorKind::NotFinite(text.to_owned())),
        _ => number(text).map(Value::Number),
    })
}

/// Like [`resolve`], for a scalar with one of YAML's own tags, such as `!!int`.
pub(super) fn resolve_tagged(tag: &str, text: &str) -> Result<Option<Value>, ErrorKind> {
    let mismatch = || ErrorKind::TagMismatch { tag: tag.to_owned(), text: text.to_owned() };
    let fits: fn(&Value) -> bool = match tag {
        "null" => Value::is_null,
        "bool" => Value::is_boolean,
        "int" => |value| value.is_i64() || value.is_u64(),
        "float" => Value::is_number,
        "binary" => {
            let bytes = BASE64_STANDARD.decode(text.replace(['\n', '\r'], "")).map_err(|_| mismatch())?;
            return Ok(Some(String::from_utf8_lossy(&bytes).into()));
        }
        _ => return Ok(None),
    };
    resolve(text)?.filter(fits).map(Some).ok_or_else(mismatch)
}

pub(super) fn number(text: &str) -> Option<Number> {
    let is_well_formed = match text.as_bytes() {
        [b'0'..=b'9' | b'+' | b'-', ..] => true,
        [b'.', ..] => underscores_lie_between_digits(text),
        _ => false,
    };
    if !is_well_formed {
        return None;
    }
    let digits = text.replace('_', "");
    integer(&digits).or_else(|| float(&digits))
}

fn underscores_lie_between_digits(text: &str) -> bool {
    let is_digit = |c: char| c.is_ascii_digit();
    text.match_indices('_').all(|(at, _)| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit))
}

fn integer(text: &str) -> Option<Number> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    let magnitude = u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?;
    Number::from_i128(if text.starts_with('-') { -i128::from(magnitude) } else { magnitude.into() })
}

/// A whole number becomes an integer, as it does on its way through Go's JSON. One that overflows is no number.
fn float(text: &str) -> Option<Number> {
    let float: f64 = text.parse().ok()?;
    let whole = (float.fract() == 0.0).then(|| float.to_string().parse().ok()).flatten();
    whole.and_then(Number::from_i128).or_else(|| Number::from_f64(float))
}
