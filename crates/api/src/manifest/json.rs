//! Feeds JSON to the builder. `serde_json` judges the syntax; it keeps no positions, so a scan then finds them.

use serde::de::IgnoredAny;
use serde_json::Value;

use super::builder::Builder;
use super::error::Fault;
use super::node::Content;
use super::{ErrorKind, scalar};

/// Whether `text`, which begins at `offset` in its file, is a series of JSON values.
pub(super) fn check(text: &str, offset: usize) -> Result<(), Fault> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let Some(error) = values.find_map(Result::err) else { return Ok(()) };
    let line_start: usize = text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
    let at = offset + line_start + error.column().saturating_sub(1);
    Err(without_position(&error).at(at..at + 1))
}

/// Reads text that has passed [`check`].
pub(super) fn read(text: &str, offset: usize, builder: &mut Builder) -> Result<(), Fault> {
    let mut end = 0;
    while let Some(gap) = text[end..].find(|c: char| !is_separator(c)) {
        let start = end + gap;
        end = start + token_length(&text[start..]);
        let span = offset + start..offset + end;
        match &text[start..end] {
            "[" => builder.open_list(span, None)?,
            "{" => builder.open_object(span, None)?,
            "]" | "}" => builder.close(Some(span.end))?,
            token => builder.scalar(content(token).map_err(|kind| kind.at(span.clone()))?, span, None)?,
        }
    }
    Ok(())
}

fn is_separator(c: char) -> bool {
    c.is_ascii_whitespace() || c == ',' || c == ':'
}

fn token_length(rest: &str) -> usize {
    match rest.as_bytes() {
        [b'[' | b']' | b'{' | b'}', ..] => 1,
        [b'"', tail @ ..] => {
            let mut is_escaped = false;
            let closing_quote = tail.iter().position(|&byte| {
                let closes = byte == b'"' && !is_escaped;
                is_escaped = byte == b'\\' && !is_escaped;
                closes
            });
            closing_quote.map_or(rest.len(), |at| at + 2)
        }
        _ => rest.find(|c| is_separator(c) || "[]{}\"".contains(c)).unwrap_or(rest.len()),
    }
}

fn content(token: &str) -> Result<Content, ErrorKind> {
    Ok(match serde_json::from_str(token).map_err(|error| without_position(&error))? {
        Value::String(text) => Content::Text(text),
        // `1.0` must mean what it does in YAML.
        value => Content::Literal { value: scalar::number(token).map_or(value, Value::Number), spelling: token.into() },
    })
}

fn without_position(error: &serde_json::Error) -> ErrorKind {
    let message = error.to_string();
    ErrorKind::Json(message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause).to_owned())
}
