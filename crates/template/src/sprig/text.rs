//! Strings. The string to work on comes last, and lengths count bytes.

use crate::Value;
use crate::error::{Result, invalid};
use crate::function::{Call, Function, ok};
use crate::go::quote;
use crate::go::strings::{self, Separator};
use crate::limits::{BYTES_PER_STEP, VALUE_BYTES};

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("hello", 0, |_| ok("Hello!")),
    Function::new("toString", 1, |call| ok(stringify(call.any(0)))),
    Function::new("toStrings", 1, |call| Ok(Value::list(stringify_all(call.any(0))))),
    Function::new("trim", 1, |call| ok(call.str(0)?.trim())),
    Function::new("trimAll", 2, |call| ok(strings::trim(call.str(1)?, call.str(0)?))),
    Function::new("trimPrefix", 2, |call| ok(call.str(1)?.strip_prefix(call.str(0)?).unwrap_or(call.str(1)?))),
    Function::new("trimSuffix", 2, |call| ok(call.str(1)?.strip_suffix(call.str(0)?).unwrap_or(call.str(1)?))),
    Function::new("nospace", 1, |call| ok(call.str(0)?.replace(char::is_whitespace, ""))),
    Function::new("contains", 2, |call| ok(call.str(1)?.contains(call.str(0)?))),
    Function::new("hasPrefix", 2, |call| ok(call.str(1)?.starts_with(call.str(0)?))),
    Function::new("hasSuffix", 2, |call| ok(call.str(1)?.ends_with(call.str(0)?))),
    Function::new("repeat", 2, |call| ok(strings::repeat(call.str(1)?, call.count(0)?)?)),
    Function::new("replace", 3, |call| ok(strings::replace(call.str(2)?, call.str(0)?, call.str(1)?, -1)?)),
    Function::new("plural", 3, |call| ok([call.str(1)?, call.str(0)?][usize::from(call.int(2)? == 1)])),
    Function::new("substr", 3, substring),
    Function::new("trunc", 2, truncate),
    Function::new("abbrev", 2, |call| ok(abbreviate(call.str(1)?.as_bytes(), 0, call.int(0)?))),
    Function::new("abbrevboth", 3, |call| ok(abbreviate(call.str(2)?.as_bytes(), call.int(0)?, call.int(1)?))),
    Function::new("initials", 1, |call| {
        ok(call.str(0)?.split_whitespace().filter_map(|word| word.chars().next()).collect::<String>())
    }),
    Function::new("wrap", 2, |call| wrap(call.str(1)?, call.int(0)?, "", LongWords::Overflow)),
    Function::new("wrapWith", 3, |call| wrap(call.str(2)?, call.int(0)?, call.str(1)?, LongWords::Break)),
    Function::new("indent", 2, |call| ok(indent(call)?)),
    Function::new("nindent", 2, |call| ok(format!("\n{}", indent(call)?))),
    Function::variadic("cat", 0, |call| spaced(call, Value::to_go_string)),
    Function::variadic("quote", 0, |call| spaced(call, |value| quote(&stringify(value)))),
    Function::variadic("squote", 0, |call| spaced(call, |value| format!("'{}'", value.to_go_string()))),
    Function::new("join", 2, |call| ok(strings::join(&stringify_all(call.any(1)), call.str(0)?)?)),
    Function::new("splitList", 2, |call| ok(strings::split(call.str(1)?, call.str(0)?, -1, Separator::Dropped)?)),
    Function::new("split", 2, |call| split_to_dict(call.str(1)?, call.str(0)?, -1)),
    Function::new("splitn", 3, |call| split_to_dict(call.str(2)?, call.str(0)?, call.int(1)?)),
];

pub(super) fn stringify(value: &Value) -> String {
    match value {
        Value::Bytes(bytes) => strings::from_bytes(bytes),
        _ => value.to_go_string(),
    }
}

/// A value that is not a list counts as a list of one. Nils are dropped.
pub(super) fn stringify_all(value: &Value) -> Vec<String> {
    let items = value.as_list().unwrap_or(std::slice::from_ref(value));
    items.iter().filter(|item| !item.is_nil()).map(stringify).collect()
}

fn spaced(call: &Call<'_>, format: fn(&Value) -> String) -> Result<Value> {
    ok(call.arguments.iter().filter(|value| !value.is_nil()).map(format).collect::<Vec<_>>().join(" "))
}

fn split_to_dict(text: &str, separator: &str, count: i64) -> Result<Value> {
    let parts = strings::split(text, separator, count, Separator::Dropped)?;
    Ok(Value::map(parts.into_iter().enumerate().map(|(index, part)| (format!("_{index}"), part))))
}

fn indent(call: &Call<'_>) -> Result<String> {
    let margin = strings::repeat(" ", call.count(0)?)?;
    Ok(margin.clone() + &strings::replace(call.str(1)?, "\n", &format!("\n{margin}"), -1)?)
}

fn substring(call: &mut Call<'_>) -> Result<Value> {
    let (start, end, bytes) = (call.int(0)?, call.int(1)?, call.str(2)?.as_bytes());
    let part = match usize::try_from(start) {
        Ok(start) => bytes.get(start..strings::at_most(end).min(bytes.len())),
        Err(_) => bytes.get(..strings::at_most(end)),
    };
    ok(strings::from_bytes(part.ok_or_else(|| invalid!("[{start}:{end}] is out of range for {} bytes", bytes.len()))?))
}

/// A negative length keeps the end.
fn truncate(call: &mut Call<'_>) -> Result<Value> {
    let (length, bytes) = (call.int(0)?, call.str(1)?.as_bytes());
    let kept = bytes.len().min(length.unsigned_abs() as usize);
    ok(strings::from_bytes(if length < 0 { &bytes[bytes.len() - kept..] } else { &bytes[..kept] }))
}

/// `width` bytes around `offset`, with dots for what is left out. A width too small for the dots changes nothing.
fn abbreviate(text: &[u8], offset: i64, width: i64) -> String {
    const DOTS: &str = "...";
    let least_width = if offset > 0 { 7 } else { 4 };
    if width < least_width || width >= text.len() as i64 {
        return strings::from_bytes(text);
    }
    let room = width as usize - DOTS.len();
    match (offset.max(0) as usize).min(text.len() - room) {
        ..=4 => strings::from_bytes(&text[..room]) + DOTS,
        start => DOTS.to_owned() + &abbreviate(&text[start..], 0, room as i64),
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum LongWords {
    Overflow,
    Break,
}

fn wrap(text: &str, width: i64, line_break: &str, long_words: LongWords) -> Result<Value> {
    let width = width.max(1) as usize;
    let is_space = |byte: &u8| *byte == b' ';
    let mut lines = Vec::new();
    let mut rest = text.as_bytes();
    while rest.len() > width {
        if let Some(after) = rest.strip_prefix(b" ") {
            rest = after;
            continue;
        }
        let (end, next) = match rest[..=width].iter().rposition(is_space) {
            Some(space) => (space, space + 1),
            None if long_words == LongWords::Break => (width, width),
            None => match rest.iter().position(is_space) {
                Some(space) => (space, space + 1),
                None => break,
            },
        };
        VALUE_BYTES.check(lines.len() * BYTES_PER_STEP)?;
        lines.push(strings::from_bytes(&rest[..end]));
        rest = &rest[next..];
    }
    lines.push(strings::from_bytes(rest));
    ok(strings::join(&lines, if line_break.is_empty() { "\n" } else { line_break })?)
}
