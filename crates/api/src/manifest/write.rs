//! YAML in the layout of `kubectl get -o yaml`. What needs quotes is decided by the rules that read it back.

use serde_json::Value;

use super::scalar;

/// YAML wants a `?` before a key of more than 1,024 characters.
const MAX_SIMPLE_KEY: usize = 1_000;

/// One document, ending in a line break.
pub fn to_yaml(value: &Value) -> String {
    document(value, inline)
}

/// Like [`to_yaml`], with only the quotes that Go's writer would put: for text that is compared with Argo CD's.
pub fn to_go_yaml(value: &Value) -> String {
    document(value, inline_as_go)
}

/// Spells a string on one line.
type Inline = fn(&str) -> String;

fn document(value: &Value, inline: Inline) -> String {
    let mut out = String::new();
    write_value(&mut out, value, 0, inline);
    out
}

/// Writes from the current column, which for a list or an object is `indent`.
fn write_value(out: &mut String, value: &Value, indent: usize, inline: Inline) {
    match value {
        Value::Array(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                pad(out, if index == 0 { 0 } else { indent });
                out.push_str("- ");
                write_value(out, item, indent + 2, inline);
            }
        }
        Value::Object(entries) if !entries.is_empty() => {
            for (index, (key, value)) in entries.iter().enumerate() {
                pad(out, if index == 0 { 0 } else { indent });
                write_entry(out, key, value, indent, inline);
            }
        }
        Value::String(text) if fits_block(text) => write_block(out, text, indent.max(2)),
        Value::String(text) => out.extend([&inline(text), "\n"]),
        other => out.extend([&other.to_string(), "\n"]),
    }
}

fn write_entry(out: &mut String, key: &str, value: &Value, indent: usize, inline: Inline) {
    let key = inline(key);
    if key.len() > MAX_SIMPLE_KEY {
        out.extend(["? ", &key, "\n"]);
        pad(out, indent);
    } else {
        out.push_str(&key);
    }
    let next_line_indent = match value {
        Value::Array(items) if !items.is_empty() => Some(indent),
        Value::Object(entries) if !entries.is_empty() => Some(indent + 2),
        _ => None,
    };
    out.push_str(if next_line_indent.is_some() { ":\n" } else { ": " });
    pad(out, next_line_indent.unwrap_or(0));
    write_value(out, value, next_line_indent.unwrap_or(indent + 2), inline);
}

fn pad(out: &mut String, width: usize) {
    out.extend(std::iter::repeat_n(' ', width));
}

fn write_block(out: &mut String, text: &str, indent: usize) {
    out.push_str(if text.ends_with('\n') { "|\n" } else { "|-\n" });
    for line in text.lines() {
        pad(out, if line.is_empty() { 0 } else { indent });
        out.extend([line, "\n"]);
    }
}

/// Whether a `|` block shows `text` with no further indicators and no white space that an editor would trim.
fn fits_block(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with([' ', '\t', '\n'])
        && !text.ends_with("\n\n")
        && text.chars().all(|c| c == '\n' || c == '\t' || is_printable(c))
        && !text.lines().any(|line| line.ends_with([' ', '\t']))
}

fn inline(text: &str) -> String {
    if fits_plain(text) { text.to_owned() } else { double_quoted(text) }
}

fn inline_as_go(text: &str) -> String {
    let is_date_or_base_60 = text.starts_with(|c: char| c.is_ascii_digit())
        && (text.get(..10).is_some_and(|date| date.parse::<jiff::civil::Date>().is_ok() && date.contains('-'))
            || text.split_once(':').is_some_and(|(whole, sixtieths)| {
                whole.parse::<u64>().is_ok() && sixtieths.split(':').all(|it| it.parse().is_ok_and(|it: u8| it < 60))
            }));
    if is_date_or_base_60 || scalar::resolve(text) != Ok(None) || !text.chars().all(is_printable) {
        return double_quoted(text);
    }
    let spaced = format!("{text} ");
    let has_indicator = text.starts_with(|c| " #,[]{}&*!|>'\"%@`".contains(c))
        || ["- ", "? ", "---", "..."].iter().any(|start| spaced.starts_with(start))
        || [": ", " #"].iter().any(|inner| spaced.contains(inner))
        || text.ends_with(' ');
    if has_indicator { format!("'{}'", text.replace('\'', "''")) } else { text.to_owned() }
}

fn double_quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' | '\n' | '\r' | '\t' => quoted.extend(c.escape_default()),
            _ if is_printable(c) => quoted.push(c),
            _ => quoted.push_str(&format!("\\u{:04X}", u32::from(c))),
        }
    }
    quoted + "\""
}

fn fits_plain(text: &str) -> bool {
    // Other readers take these for dates, base 60 or overflowing numbers.
    let looks_numeric = text.starts_with(|c: char| c.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_digit() || "+-:._ eETZ".contains(c));
    text.starts_with(|c: char| c.is_alphanumeric() || "/_$(".contains(c))
        && text.chars().all(is_printable)
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !text.contains(" #")
        && !looks_numeric
        && scalar::resolve(text) == Ok(None)
}

fn is_printable(c: char) -> bool {
    !c.is_control() && !matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}
