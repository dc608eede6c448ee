//! Splits a `when` text into tokens.

use std::iter::Peekable;
use std::str::Chars;

use jiff::tz::TimeZone;

use crate::Value;
use crate::error::{Result, invalid};
use crate::go::duration::SECOND;
use crate::go::{layout, time, time_parse};
use crate::limits::SOURCE_BYTES;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token {
    Literal(Value),
    /// A bare word with a dot, which govaluate takes for a field of a variable.
    Accessor(String),
    Symbol(&'static str),
}

const SYMBOLS: [&str; 26] = [
    "==", "!=", ">", ">=", "<", "<=", "=~", "!~", "&&", "||", "+", "-", "*", "/", "%", "**", "&", "|", "^", "<<", ">>",
    "!", "~", "?", ":", "??",
];

/// A quoted string in one of these layouts is a number: its Unix time.
const DATE_LAYOUTS: [&str; 12] = [
    "Mon Jan _2 15:04:05 2006",
    "Mon Jan _2 15:04:05 MST 2006",
    "Mon Jan 02 15:04:05 -0700 2006",
    "3:04PM",
    layout::RFC3339,
    "2006-01-02",
    "2006-01-02 15:04",
    "2006-01-02 15:04:05",
    "2006-01-02 15:04:05-07:00",
    "2006-01-02T15Z0700",
    "2006-01-02T15:04Z0700",
    "2006-01-02T15:04:05Z0700",
];

pub(super) fn tokens(text: &str) -> Result<Vec<Token>> {
    SOURCE_BYTES.check(text.len())?;
    let mut lexer = Lexer(text.chars().peekable());
    let mut tokens = Vec::new();
    while let Some(&first) = lexer.0.peek() {
        if first.is_whitespace() {
            lexer.0.next();
        } else {
            tokens.push(lexer.token(first)?);
        }
    }
    Ok(tokens)
}

struct Lexer<'a>(Peekable<Chars<'a>>);

fn is_quote(character: char) -> bool {
    matches!(character, '\'' | '"')
}

impl Lexer<'_> {
    fn token(&mut self, first: char) -> Result<Token> {
        let symbol = match first {
            ',' => ",",
            '(' => "(",
            ')' => ")",
            '0'..='9' | '.' => return self.number(),
            '[' => return Ok(Token::Literal(self.enclosed(|end| end == ']', "parameter bracket")?.into())),
            // Either kind of quote ends a string, whichever began it.
            '\'' | '"' => return Ok(Token::Literal(string_or_date(self.enclosed(is_quote, "string literal")?))),
            _ if first.is_alphabetic() => return self.word(),
            _ => return self.operator(first),
        };
        self.0.next();
        Ok(Token::Symbol(symbol))
    }

    /// A backslash makes the next character ordinary, and is dropped.
    fn take_while(&mut self, belongs: impl Fn(char) -> bool) -> Result<String> {
        let mut text = String::new();
        while let Some(character) = self.0.next_if(|&next| next == '\\' || belongs(next)) {
            let escaped = if character == '\\' { self.0.next() } else { Some(character) };
            text.push(escaped.ok_or_else(|| invalid!("Unexpected end of expression after a backslash"))?);
        }
        Ok(text)
    }

    fn enclosed(&mut self, is_end: impl Fn(char) -> bool, what: &str) -> Result<String> {
        self.0.next();
        let text = self.take_while(|character| !is_end(character))?;
        self.0.next().map(|_| text).ok_or_else(|| invalid!("Unclosed {what}"))
    }

    fn number(&mut self) -> Result<Token> {
        let digits = self.take_while(|character| character.is_ascii_digit() || character == '.')?;
        let number = if digits == "0" && self.0.next_if_eq(&'x').is_some() {
            let digits = self.take_while(|character| character.is_ascii_hexdigit())?;
            u64::from_str_radix(&digits, 16).map_err(|_| invalid!("Unable to parse hex value '{digits}' to uint64"))?
                as f64
        } else {
            digits.parse().map_err(|_| invalid!("Unable to parse numeric value '{digits}' to float64"))?
        };
        Ok(Token::Literal(number.into()))
    }

    fn word(&mut self) -> Result<Token> {
        let word = self.take_while(|character| character.is_alphanumeric() || matches!(character, '_' | '.'))?;
        if let Some(field) =
            word.split('.').skip(1).find(|field| field.is_empty() || field.starts_with(char::is_lowercase))
        {
            return Err(invalid!("Unable to access field '{field}' in token '{word}' {QUOTING_HINT}"));
        }
        Ok(match word.as_str() {
            "true" => Token::Literal(true.into()),
            "false" => Token::Literal(false.into()),
            "in" | "IN" => Token::Symbol("in"),
            _ if word.contains('.') => Token::Accessor(word),
            _ => Token::Literal(word.into()),
        })
    }

    /// Takes the whole run of punctuation, so `==-1` is not `==` and `-1`.
    fn operator(&mut self, first: char) -> Result<Token> {
        let ends =
            |next: char| next.is_alphanumeric() || next.is_whitespace() || is_quote(next) || "()[]".contains(next);
        let text = if ends(first) { first.to_string() } else { self.take_while(|next| !ends(next))? };
        let symbol = SYMBOLS.into_iter().find(|symbol| *symbol == text);
        symbol.map(Token::Symbol).ok_or_else(|| invalid!("Invalid token: '{text}' {QUOTING_HINT}"))
    }
}

pub(super) const QUOTING_HINT: &str = "(hint: try wrapping the affected expression in quotes (\"))";

fn string_or_date(text: String) -> Value {
    let could_be_date = text.contains([':', '-']) && text.contains(|character: char| character.is_ascii_digit());
    let layouts = if could_be_date { DATE_LAYOUTS.as_slice() } else { &[] };
    match layouts.iter().find_map(|layout| time_parse::parse(&text, layout, &TimeZone::UTC)) {
        Some(date) => Value::Float(time::unix(&date, SECOND) as f64),
        None => text.into(),
    }
}
