//! Reads the literal at the start of a text, and returns its value and its length.

use std::str::Chars;

use super::lexer::is_word_character;
use crate::Value;
use crate::go::strconv;

type Scanned = Result<(Value, usize), String>;

const UNTERMINATED: &str = "literal not terminated";

pub(super) fn number(text: &str) -> Scanned {
    let (radix, digits) = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &text[2..]),
        [b'0', b'o' | b'O', ..] => (8, &text[2..]),
        [b'0', b'b' | b'B', ..] => (2, &text[2..]),
        _ => (10, text),
    };
    let is_digit = |character: char| character.is_digit(radix) || character == '_';
    let after_whole = digits.trim_start_matches(is_digit);
    let mut rest = after_whole;
    if radix == 10 && !rest.starts_with("..") {
        rest = rest.strip_prefix('.').map_or(rest, |fraction| fraction.trim_start_matches(is_digit));
        if let Some(exponent) = rest.strip_prefix(['e', 'E']) {
            rest = exponent.strip_prefix(['+', '-']).unwrap_or(exponent).trim_start_matches(is_digit);
        }
    }
    let digits = digits[..digits.len() - rest.len()].replace('_', "");
    let value = if rest.len() == after_whole.len() {
        i64::from_str_radix(&digits, radix).ok().map(Value::Int)
    } else {
        strconv::parse_float(&digits).map(Value::Float)
    };
    let length = text.len() - rest.trim_start_matches(is_word_character).len();
    match value {
        Some(value) if !rest.starts_with(is_word_character) => Ok((value, length)),
        _ => Err(format!("bad number {:.40}", &text[..length])),
    }
}

/// Between backticks nothing is an escape, except that two backticks stand for one.
pub(super) fn raw_string(text: &str) -> Scanned {
    let mut rest = &text[1..];
    loop {
        rest = rest.split_once('`').ok_or(UNTERMINATED)?.1;
        match rest.strip_prefix('`') {
            Some(after) => rest = after,
            None => break,
        }
    }
    let length = text.len() - rest.len();
    Ok((text[1..length - 1].replace("``", "`").into(), length))
}

pub(crate) fn string(text: &str) -> Scanned {
    let mut value = String::new();
    let length = quoted(text, |(Piece::Plain(character) | Piece::Escaped(character))| value.push(character))?;
    Ok((value.into(), length))
}

/// `b"..."`, where `\xff` is one byte and not a character.
pub(super) fn bytes(text: &str) -> Scanned {
    let mut value = Vec::new();
    let length = quoted(&text[1..], |piece| match piece {
        Piece::Escaped(code @ ..='\u{ff}') => value.push(code as u8),
        Piece::Plain(character) | Piece::Escaped(character) => value.extend(character.encode_utf8(&mut [0; 4]).bytes()),
    })?;
    Ok((Value::Bytes(value.into()), 1 + length))
}

enum Piece {
    Plain(char),
    Escaped(char),
}

fn quoted(text: &str, mut push: impl FnMut(Piece)) -> Result<usize, String> {
    let mut characters = text.chars();
    let quote = characters.next();
    loop {
        match characters.next() {
            None | Some('\n') => return Err(UNTERMINATED.to_owned()),
            end if end == quote => return Ok(text.len() - characters.as_str().len()),
            Some('\\') => push(Piece::Escaped(escape(&mut characters, quote).ok_or("invalid char escape")?)),
            Some(character) => push(Piece::Plain(character)),
        }
    }
}

fn escape(characters: &mut Chars<'_>, quote: Option<char>) -> Option<char> {
    let text = characters.as_str();
    let (radix, (digits, rest)) = match characters.next()? {
        'a' => return Some('\u{7}'),
        'b' => return Some('\u{8}'),
        'f' => return Some('\u{c}'),
        'n' => return Some('\n'),
        'r' => return Some('\r'),
        't' => return Some('\t'),
        'v' => return Some('\u{b}'),
        '0'..='3' => (8, text.split_at_checked(3)?),
        'x' => (16, text[1..].split_at_checked(2)?),
        'u' if text.starts_with("u{") => (16, text[2..].split_once('}')?),
        'u' => (16, text[1..].split_at_checked(4)?),
        'U' => (16, text[1..].split_at_checked(8)?),
        other => return Some(other).filter(|&other| other == '\\' || Some(other) == quote),
    };
    *characters = rest.chars();
    let code = u32::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?;
    char::from_u32(code)
}
