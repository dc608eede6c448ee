//! Splits an expression into tokens.

use super::literal;
use crate::error::Result;
use crate::{Cause, Value};

#[derive(Clone, Debug)]
pub(super) struct Token<'a> {
    pub(super) kind: Kind,
    /// As written. A literal's text is never that of a symbol or keyword, so the text alone identifies those.
    pub(super) text: &'a str,
    pub(super) offset: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Kind {
    Literal(Value),
    Name,
    Keyword,
    /// `#`, with any name after it.
    Pointer,
    Symbol,
    End,
}

const KEYWORDS: [&str; 11] =
    ["not", "in", "or", "and", "matches", "contains", "startsWith", "endsWith", "let", "if", "else"];

/// A symbol comes before any that it starts with.
const SYMBOLS: [&str; 33] = [
    "?.", "??", "||", "&&", "::", "==", "!=", "<=", ">=", "**", "..", "?", "|", ":", "=", "!", "<", ">", "*", ".", "(",
    ")", "[", "]", "{", "}", ",", ";", "%", "+", "-", "^", "/",
];

/// The last token is [`Kind::End`].
pub(super) fn tokens(source: &str) -> Result<Vec<Token<'_>>> {
    let mut tokens = Vec::new();
    let mut rest = source;
    loop {
        rest = rest.trim_start();
        let offset = source.len() - rest.len();
        if let Some(comment) = rest.strip_prefix("//") {
            rest = comment.split_once('\n').map_or("", |(_, after)| after);
        } else if let Some(comment) = rest.strip_prefix("/*") {
            rest = comment.split_once("*/").ok_or_else(|| Cause::syntax("unclosed comment", offset))?.1;
        } else {
            let (kind, length) = token(rest).map_err(|message| Cause::syntax(message, offset))?;
            let is_end = kind == Kind::End;
            tokens.push(Token { kind, text: &rest[..length], offset });
            if is_end {
                return Ok(tokens);
            }
            rest = &rest[length..];
        }
    }
}

fn token(text: &str) -> Result<(Kind, usize), String> {
    let literal = |(value, length)| (Kind::Literal(value), length);
    let mut characters = text.chars();
    match (characters.next(), characters.next()) {
        (None, _) => Ok((Kind::End, 0)),
        (Some('\'' | '"'), _) => literal::string(text).map(literal),
        (Some('`'), _) => literal::raw_string(text).map(literal),
        (Some('b' | 'B'), Some('\'' | '"')) => literal::bytes(text).map(literal),
        (Some('0'..='9'), _) | (Some('.'), Some('0'..='9')) => literal::number(text).map(literal),
        (Some('#'), _) => Ok((Kind::Pointer, 1 + word_length(&text[1..]))),
        (Some(first), _) if is_word_character(first) => {
            let length = word_length(text);
            Ok((if KEYWORDS.contains(&&text[..length]) { Kind::Keyword } else { Kind::Name }, length))
        }
        (Some(first), _) => match SYMBOLS.iter().find(|symbol| text.starts_with(**symbol)) {
            Some(symbol) => Ok((Kind::Symbol, symbol.len())),
            None => Err(format!("unrecognized character {first:?}")),
        },
    }
}

pub(super) fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '$')
}

fn word_length(text: &str) -> usize {
    text.find(|character| !is_word_character(character)).unwrap_or(text.len())
}
