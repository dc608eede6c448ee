//! Splits a template into its text and the tokens of its actions.

use super::Fault;
use crate::Value;
use crate::error::{Result, invalid};
use crate::expr::literal;
use crate::go::strconv;

const SPACE: [char; 4] = [' ', '\t', '\r', '\n'];

pub(super) enum Item<'a> {
    Text(&'a str),
    Action { offset: usize, tokens: Vec<Token<'a>> },
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token<'a> {
    Space,
    Word(&'a str),
    /// `.name`, or `.` if the name is empty.
    Field(&'a str),
    /// With its `$`.
    Variable(&'a str),
    Constant(Value),
    Symbol(&'static str),
}

pub(super) fn split(source: &str) -> Result<Vec<Item<'_>>, Fault> {
    let (mut items, mut rest) = (Vec::new(), source);
    while let Some((text, inside)) = rest.split_once("{{") {
        let offset = source.len() - inside.len() - 2;
        let fault = |cause| Fault { offset, cause };
        let trimmed = inside.strip_prefix('-').and_then(|after| after.strip_prefix(SPACE));
        items.push(Item::Text(if trimmed.is_some() { text.trim_end_matches(SPACE) } else { text }));
        let inside = trimmed.unwrap_or(inside);
        rest = match inside.strip_prefix("/*") {
            Some(comment) => after_comment(comment).map_err(fault)?,
            None => {
                let (tokens, after) = action(inside).map_err(fault)?;
                items.push(Item::Action { offset, tokens });
                after
            }
        };
    }
    items.push(Item::Text(rest));
    Ok(items)
}

fn after_comment(comment: &str) -> Result<&str> {
    let (_, after) = comment.split_once("*/").ok_or_else(|| invalid!("unclosed comment"))?;
    after_delimiter(after).ok_or_else(|| invalid!("comment ends before closing delimiter"))
}

/// What follows the end of an action, if `text` starts with one.
fn after_delimiter(text: &str) -> Option<&str> {
    text.strip_prefix("}}").or_else(|| Some(text.strip_prefix(SPACE)?.strip_prefix("-}}")?.trim_start_matches(SPACE)))
}

fn action(mut rest: &str) -> Result<(Vec<Token<'_>>, &str)> {
    let mut tokens = Vec::new();
    loop {
        if let Some(after) = after_delimiter(rest) {
            return Ok((tokens, after));
        }
        let (token, length) = token(rest)?;
        if token != Token::Space || tokens.last() != Some(&Token::Space) {
            tokens.push(token);
        }
        rest = &rest[length..];
    }
}

fn token(text: &str) -> Result<(Token<'_>, usize)> {
    if let Some(symbol) = [":=", "=", "|", "(", ")", ","].into_iter().find(|symbol| text.starts_with(symbol)) {
        return Ok((Token::Symbol(symbol), symbol.len()));
    }
    let constant = |(value, length)| (Token::Constant(value), length);
    match text.chars().next().ok_or_else(|| invalid!("unclosed action"))? {
        space if SPACE.contains(&space) => Ok((Token::Space, 1)),
        '"' => literal::string(text).map(constant).map_err(|cause| invalid!("{cause}")),
        '`' => {
            let (raw, _) = text[1..].split_once('`').ok_or_else(|| invalid!("unterminated raw quoted string"))?;
            Ok(constant((raw.replace('\r', "").into(), raw.len() + 2)))
        }
        '\'' => character(text).map(constant).ok_or_else(|| invalid!("malformed character constant")),
        '.' if !text[1..].starts_with(|next: char| next.is_ascii_digit()) => {
            name(&text[1..]).map(|name| (Token::Field(name), name.len() + 1))
        }
        '$' => name(&text[1..]).map(|name| (Token::Variable(&text[..=name.len()]), name.len() + 1)),
        '0'..='9' | '+' | '-' | '.' => number(text).map(constant),
        first if is_word_character(first) => name(text).map(|name| (Token::Word(name), name.len())),
        other => Err(invalid!("unexpected {other:?} in action")),
    }
}

fn is_word_character(character: char) -> bool {
    character == '_' || character.is_alphanumeric()
}

fn name(text: &str) -> Result<&str> {
    let rest = text.trim_start_matches(is_word_character);
    match rest.chars().next() {
        Some('-') => Err(invalid!("bad character '-'; read such a key with index, as in (index . \"a-b\")")),
        Some(next) if !SPACE.contains(&next) && !".,|:()}".contains(next) => Err(invalid!("bad character {next:?}")),
        _ => Ok(&text[..text.len() - rest.len()]),
    }
}

fn character(text: &str) -> Option<(Value, usize)> {
    let (value, length) = literal::string(text).ok()?;
    let only: char = value.as_str()?.parse().ok()?;
    Some((Value::Int(u32::from(only).into()), length))
}

fn number(text: &str) -> Result<(Value, usize)> {
    let rest = text[1..].trim_start_matches(|next: char| is_word_character(next) || ".+-".contains(next));
    let literal = &text[..text.len() - rest.len()];
    let value = match strconv::parse_int_literal(literal) {
        Some(whole) => Some(Value::Int(whole)),
        None if literal.contains(['.', 'e', 'E']) => strconv::parse_float(&literal.replace('_', "")).map(Value::Float),
        None => None,
    };
    Ok((value.ok_or_else(|| invalid!("bad number syntax: {literal:?}"))?, literal.len()))
}
