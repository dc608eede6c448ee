//! The language of `when`: govaluate with no variables, so that a bare word is a string.
//!
//! It is not expr. Every number is a float, a quoted date is a number, and `blue-green` is a subtraction.

mod lexer;
mod operators;
mod parser;

use crate::context::Context;
use crate::{Error, Value};

/// Checks the syntax of a `when` text that has no tags left in it.
pub fn check_when(text: &str) -> Result<(), Error> {
    if text.is_empty() { Ok(()) } else { parse(text).map(drop) }
}

pub(crate) fn evaluate(text: &str, context: &mut Context) -> Result<bool, Error> {
    if text.is_empty() {
        return Ok(true);
    }
    context.renew_budget();
    match operators::evaluate(&parse(text)?, context) {
        Ok(Value::Bool(result)) => Ok(result),
        Ok(other) => Err(Error::NonBooleanWhen { text: text.to_owned(), result: other.to_go_string() }),
        Err(cause) => Err(Error::FailedWhen { text: text.to_owned(), cause }),
    }
}

fn parse(text: &str) -> Result<parser::Node, Error> {
    lexer::tokens(text).and_then(parser::parse).map_err(|cause| Error::InvalidWhen { text: text.to_owned(), cause })
}
