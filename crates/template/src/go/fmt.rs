//! `fmt.Sprintf`.

use std::iter::Peekable;
use std::str::Chars;

use super::{duration, layout, strconv, time};
use crate::Value;
use crate::limits::VALUE_BYTES;

/// A wider field or precision is reported in the output, as Go reports one beyond its own bound.
const WIDEST_FIELD: usize = 10_000;

/// `%v`.
pub(crate) fn plain(value: &Value) -> String {
    match value {
        Value::Nil => "<nil>".to_owned(),
        Value::Bool(flag) => flag.to_string(),
        Value::Int(number) => number.to_string(),
        Value::Float(number) => strconv::general(*number, None),
        Value::String(text) => text.to_string(),
        Value::Bytes(bytes) => bracketed(bytes.iter().map(u8::to_string)),
        Value::List(items) => bracketed(items.iter().map(plain)),
        Value::Map(entries) => {
            format!("map{}", bracketed(entries.iter().map(|(key, entry)| format!("{key}:{}", plain(entry)))))
        }
        Value::Time(time) => layout::format(time, layout::DEFAULT),
        Value::Duration(nanoseconds) => duration::format(*nanoseconds),
        Value::Zone(zone) => time::zone_name(zone).to_owned(),
        Value::Version(version) => version.to_string(),
        Value::Month(month) => layout::month_name(*month).to_owned(),
        Value::Weekday(day) => layout::weekday_name(*day).to_owned(),
    }
}

fn bracketed(items: impl Iterator<Item = String>) -> String {
    format!("[{}]", items.collect::<Vec<_>>().join(" "))
}

/// Like Go's, it never fails: a mistake shows in the output, as `%!d(string=a)` or `%!s(MISSING)`.
pub fn sprintf(format: &str, arguments: &[Value]) -> String {
    let mut output = String::new();
    let mut characters = format.chars().peekable();
    let (mut next, mut reordered) = (0, false);
    while let Some(character) = characters.next() {
        if character != '%' {
            output.push(character);
            continue;
        }
        let (field, position) = Field::read(&mut characters);
        if let Some(position) = position {
            (next, reordered) = (position.wrapping_sub(1), true);
        }
        let too_wide = field.width.max(field.precision.unwrap_or(0)) > WIDEST_FIELD || output.len() > VALUE_BYTES.most;
        output += &match (characters.next(), arguments.get(next)) {
            (None, _) => "%!(NOVERB)".to_owned(),
            (Some('%'), _) => "%".to_owned(),
            (Some(verb), None) => format!("%!{verb}({})", if position.is_some() { "BADINDEX" } else { "MISSING" }),
            (Some(verb), Some(argument)) => {
                next += 1;
                // With `v`, a plus asks for the names of fields and not for a sign.
                let field = if verb == 'v' { field.without('+') } else { field };
                if too_wide { "%!(BADWIDTH)".to_owned() } else { field.format(verb, argument) }
            }
        };
    }
    if !reordered && next < arguments.len() {
        output += &format!("%!(EXTRA {})", arguments[next..].iter().map(typed).collect::<Vec<_>>().join(", "));
    }
    output
}

fn typed(value: &Value) -> String {
    if value.is_nil() { plain(value) } else { format!("{}={}", value.type_name(), plain(value)) }
}

/// What stands between `%` and the verb.
#[derive(Default)]
struct Field {
    flags: String,
    width: usize,
    precision: Option<usize>,
}

impl Field {
    /// Also returns the `n` of `%[n]d`.
    fn read(characters: &mut Peekable<Chars<'_>>) -> (Self, Option<usize>) {
        fn number(characters: &mut Peekable<Chars<'_>>) -> usize {
            std::iter::from_fn(|| characters.next_if(char::is_ascii_digit)?.to_digit(10))
                .fold(0, |number: usize, digit| number.saturating_mul(10).saturating_add(digit as usize))
        }
        let flags = std::iter::from_fn(|| characters.next_if(|flag| "+-# 0".contains(*flag))).collect();
        let width = number(characters);
        let precision = characters.next_if_eq(&'.').map(|_| number(characters));
        let position = characters.next_if_eq(&'[').map(|_| number(characters));
        if position.is_some() {
            characters.next_if_eq(&']');
        }
        (Self { flags, width, precision }, position)
    }

    fn has(&self, flag: char) -> bool {
        self.flags.contains(flag)
    }

    fn without(&self, flag: char) -> Self {
        Self { flags: self.flags.replace(flag, ""), ..*self }
    }

    fn format(&self, verb: char, value: &Value) -> String {
        let formatted = match (verb, value) {
            ('T', _) => Some(self.pad("", value.type_name())),
            (_, Value::List(items)) => Some(bracketed(items.iter().map(|item| self.format(verb, item)))),
            (_, Value::Map(entries)) => {
                let entry =
                    |(key, entry)| format!("{}:{}", self.format(verb, &Value::from(key)), self.format(verb, entry));
                Some(format!("map{}", bracketed(entries.iter().map(entry))))
            }
            (_, Value::Int(number)) | ('d', Value::Duration(number)) => self.integer(verb, *number),
            ('d', Value::Month(number) | Value::Weekday(number)) => self.integer(verb, (*number).into()),
            (_, Value::Float(number)) => self.float(verb, *number),
            ('v', Value::Nil) | ('v' | 't', Value::Bool(_)) => Some(self.pad("", &plain(value))),
            (_, Value::Nil | Value::Bool(_)) => None,
            _ => self.text(verb, &plain(value)),
        };
        formatted.unwrap_or_else(|| match value {
            Value::Nil => format!("%!{verb}(<nil>)"),
            _ => format!("%!{verb}({}={})", value.type_name(), self.without('#').format('v', value)),
        })
    }

    fn integer(&self, verb: char, number: i64) -> Option<String> {
        let size = number.unsigned_abs();
        let character = u32::try_from(number).ok().and_then(char::from_u32).unwrap_or(char::REPLACEMENT_CHARACTER);
        let (base, digits) = match verb {
            'd' | 'v' => ("", size.to_string()),
            'b' => ("0b", format!("{size:b}")),
            'o' => ("0", format!("{size:o}")),
            'x' => ("0x", format!("{size:x}")),
            'X' => ("0X", format!("{size:X}")),
            'c' => return Some(self.pad("", &character.to_string())),
            'q' => return Some(self.pad("", &format!("'{}'", character.escape_debug()))),
            'U' => return Some(self.pad("", &format!("U+{number:04X}"))),
            _ => return None,
        };
        let sign = self.sign(number < 0);
        let zeros = self.has('0') && !self.has('-');
        let least = self.precision.unwrap_or(if zeros { self.width.saturating_sub(sign.len()) } else { 0 });
        let text = format!("{sign}{}{digits:0>least$}", if self.has('#') { base } else { "" });
        Some(self.without('0').pad("", &text))
    }

    fn float(&self, verb: char, number: f64) -> Option<String> {
        let (size, precision) = (number.abs(), self.precision.unwrap_or(6));
        let digits = match verb {
            'e' | 'E' => strconv::exponential(size, Some(precision)),
            'f' | 'F' => format!("{size:.precision$}"),
            'g' | 'G' | 'v' => strconv::general(size, self.precision),
            _ => return None,
        };
        Some(match strconv::non_finite(number) {
            Some(name) => self.pad("", name),
            None if verb.is_uppercase() => self.pad(self.sign(number.is_sign_negative()), &digits.to_uppercase()),
            None => self.pad(self.sign(number.is_sign_negative()), &digits),
        })
    }

    fn text(&self, verb: char, text: &str) -> Option<String> {
        let text: String = text.chars().take(self.precision.unwrap_or(usize::MAX)).collect();
        let text = match verb {
            'v' if self.has('#') => strconv::quote(&text),
            's' | 'v' => text,
            'q' if self.has('#') && !text.contains(|it: char| it == '`' || it.is_ascii_control()) => {
                format!("`{text}`")
            }
            'q' => strconv::quote(&text),
            'x' => self.hexadecimal(&text),
            'X' => self.hexadecimal(&text).to_uppercase(),
            _ => return None,
        };
        Some(self.pad("", &text))
    }

    fn hexadecimal(&self, text: &str) -> String {
        let prefix = if self.has('#') && !text.is_empty() { "0x" } else { "" };
        let gap = if self.has(' ') { format!(" {prefix}") } else { String::new() };
        prefix.to_owned() + &Vec::from_iter(text.bytes().map(|byte| format!("{byte:02x}"))).join(&gap)
    }

    fn sign(&self, negative: bool) -> &'static str {
        match () {
            () if negative => "-",
            () if self.has('+') => "+",
            () if self.has(' ') => " ",
            () => "",
        }
    }

    fn pad(&self, sign: &str, text: &str) -> String {
        let missing = self.width.saturating_sub(sign.len() + text.chars().count());
        if self.has('-') {
            format!("{sign}{text}{:missing$}", "")
        } else if self.has('0') {
            format!("{sign}{:0>missing$}{text}", "")
        } else {
            format!("{:missing$}{sign}{text}", "")
        }
    }
}
