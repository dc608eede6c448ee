//! Numbers and quoted strings, to and from text.

use std::fmt::Write;

/// `strconv.Quote`, which is also `%q`.
pub fn quote(text: &str) -> String {
    let mut output = String::from('"');
    for character in text.chars() {
        let code = u32::from(character);
        let _ = match character {
            '"' | '\\' => write!(output, "\\{character}"),
            '\u{7}'..='\r' => write!(output, "\\{}", char::from(b"abtnvfr"[code as usize - 7])),
            '\0'..='\u{1f}' | '\u{7f}' => write!(output, "\\x{code:02x}"),
            _ if is_printable(character) => write!(output, "{character}"),
            '\0'..='\u{ffff}' => write!(output, "\\u{code:04x}"),
            _ => write!(output, "\\U{code:08x}"),
        };
    }
    output + "\""
}

/// Rust's debug escaping draws the same line as Go's, except that it escapes a combining mark that stands first.
fn is_printable(character: char) -> bool {
    character.is_ascii() || String::from_iter(['a', character]).escape_debug().nth(1) == Some(character)
}

/// `%e`: the exponent has a sign and at least two digits. With no precision, as many digits as identify the number.
pub(crate) fn exponential(number: f64, precision: Option<usize>) -> String {
    let (mantissa, exponent) = scientific(number, precision);
    format!("{mantissa}e{exponent:+03}")
}

fn scientific(number: f64, precision: Option<usize>) -> (String, i64) {
    let text = precision.map_or_else(|| format!("{number:e}"), |precision| format!("{number:.precision$e}"));
    let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    (mantissa.to_owned(), exponent.parse().unwrap_or_default())
}

/// `%g`, which is also `%v`: a million is `1e+06`.
pub(crate) fn general(number: f64, digits: Option<usize>) -> String {
    if let Some(name) = non_finite(number) {
        return name.to_owned();
    }
    let digits = digits.map(|digits| digits.max(1));
    let (mantissa, exponent) = scientific(number, digits.map(|digits| digits - 1));
    let mantissa =
        if mantissa.contains('.') { mantissa.trim_end_matches('0').trim_end_matches('.') } else { &mantissa };
    let rounded = format!("{mantissa}e{exponent:+03}");
    if (-4..digits.map_or(6, |digits| digits as i64)).contains(&exponent) {
        rounded.parse().unwrap_or(number).to_string()
    } else {
        rounded
    }
}

pub(crate) fn non_finite(number: f64) -> Option<&'static str> {
    match number {
        f64::INFINITY => Some("+Inf"),
        f64::NEG_INFINITY => Some("-Inf"),
        _ => number.is_nan().then_some("NaN"),
    }
}

/// `strconv.ParseInt` with base 0, where a prefix gives the base and a leading zero means octal.
pub(crate) fn parse_int_literal(text: &str) -> Option<i64> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    if unsigned.split('_').any(str::is_empty) || digits.starts_with(['+', '-']) {
        return None;
    }
    let sign = &text[..text.len() - unsigned.len()];
    i64::from_str_radix(&format!("{sign}{}", digits.replace('_', "")), radix).ok()
}

/// `strconv.ParseFloat`, where a number too large for a float is an error.
pub(crate) fn parse_float(text: &str) -> Option<f64> {
    let is_digit = |character: char| character.is_ascii_digit();
    if !text.match_indices('_').all(|(at, _)| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit)) {
        return None;
    }
    let number: f64 = text.replace('_', "").parse().ok()?;
    (number.is_finite() || !text.contains(is_digit)).then_some(number)
}
