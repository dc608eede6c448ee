//! Builds the tree of a `when` text. Every binary operator groups from the left.

use std::iter::Peekable;
use std::vec::IntoIter;

use super::lexer::{QUOTING_HINT, Token};
use crate::error::{Result, invalid};
use crate::limits::SYNTAX_DEPTH;
use crate::{Cause, Value};

pub(super) enum Node {
    Literal(Value),
    Accessor(String),
    Prefix(&'static str, Box<Node>),
    /// Operators applied in turn to the result so far. A long chain is not a deep tree.
    Chain(Box<Node>, Vec<(&'static str, Node)>),
}

fn precedence(symbol: &str) -> Option<u8> {
    Some(match symbol {
        "," => 0,
        "?" | ":" | "??" => 1,
        "||" => 2,
        "&&" => 3,
        "==" | "!=" | "<" | "<=" | ">" | ">=" | "=~" | "!~" | "in" => 4,
        "&" | "|" | "^" => 5,
        "<<" | ">>" => 6,
        "+" | "-" => 7,
        "*" | "/" | "%" => 8,
        "**" => 9,
        _ => return None,
    })
}

pub(super) fn parse(tokens: Vec<Token>) -> Result<Node> {
    let count = |symbol| tokens.iter().filter(|token| **token == Token::Symbol(symbol)).count();
    if count("(") != count(")") {
        return Err(invalid!("Unbalanced parenthesis"));
    }
    let mut parser = Parser(tokens.into_iter().peekable());
    let node = parser.chain(0, 0)?;
    match parser.0.next() {
        None => Ok(node),
        extra => Err(unexpected(extra)),
    }
}

struct Parser(Peekable<IntoIter<Token>>);

impl Parser {
    fn chain(&mut self, least: u8, depth: usize) -> Result<Node> {
        let first = self.operand(depth)?;
        let mut links = Vec::new();
        while let Some(&Token::Symbol(symbol)) = self.0.peek()
            && let Some(level) = precedence(symbol).filter(|&level| level >= least)
        {
            self.0.next();
            if matches!(symbol, "," | "?" | ":" | "??") && self.0.peek() == Some(&Token::Symbol(")")) {
                return Err(unexpected(self.0.next()));
            }
            links.push((symbol, self.chain(level + 1, depth + 1)?));
        }
        Ok(if links.is_empty() { first } else { Node::Chain(Box::new(first), links) })
    }

    fn operand(&mut self, depth: usize) -> Result<Node> {
        SYNTAX_DEPTH.check(depth)?;
        // As in `(heads == )`, which an empty parameter leaves.
        if self.0.peek() == Some(&Token::Symbol(")")) {
            return Ok(Node::Literal(Value::Nil));
        }
        match self.0.next() {
            Some(Token::Literal(value)) => Ok(Node::Literal(value)),
            Some(Token::Accessor(name)) => Ok(Node::Accessor(name)),
            Some(Token::Symbol(symbol @ ("-" | "!" | "~"))) => {
                Ok(Node::Prefix(symbol, Box::new(self.operand(depth + 1)?)))
            }
            Some(Token::Symbol("(")) => {
                let inner = self.chain(0, depth + 1)?;
                match self.0.next() {
                    Some(Token::Symbol(")")) => Ok(inner),
                    other => Err(unexpected(other)),
                }
            }
            other => Err(unexpected(other)),
        }
    }
}

fn unexpected(token: Option<Token>) -> Cause {
    let text = match token {
        None => return invalid!("Unexpected end of expression"),
        Some(Token::Literal(value)) => value.to_go_string(),
        Some(Token::Accessor(name)) => name,
        Some(Token::Symbol(symbol)) => symbol.to_owned(),
    };
    invalid!("Unexpected '{text}' {QUOTING_HINT}")
}
