//! Evaluates the tree of a `when` text.

use super::lexer::QUOTING_HINT;
use super::parser::Node;
use crate::context::Context;
use crate::error::{Result, invalid};
use crate::go::math;
use crate::{Cause, Value};

pub(super) fn evaluate(node: &Node, context: &mut Context) -> Result<Value> {
    match node {
        Node::Literal(value) => Ok(value.clone()),
        Node::Accessor(name) => Err(invalid!("No parameter '{name}' found {QUOTING_HINT}")),
        Node::Prefix(symbol, operand) => match (*symbol, evaluate(operand, context)?) {
            ("!", Value::Bool(flag)) => Ok(Value::Bool(!flag)),
            ("-", Value::Float(number)) => Ok(Value::Float(-number)),
            ("~", Value::Float(number)) => Ok(Value::Float(!(number as i64) as f64)),
            (_, other) => Err(invalid!("Value '{}' cannot be used with the prefix '{symbol}'", other.to_go_string())),
        },
        Node::Chain(first, links) => {
            // The comma binds loosest, so commas are the chain's last links.
            let (operations, items) = links.split_at(links.partition_point(|(symbol, _)| *symbol != ","));
            let mut result = evaluate(first, context)?;
            for (symbol, right) in operations {
                result = apply(result, symbol, right, context)?;
            }
            if items.is_empty() {
                return Ok(result);
            }
            let mut list = result.as_list().map_or_else(|| vec![result.clone()], <[Value]>::to_vec);
            for (_, item) in items {
                list.push(evaluate(item, context)?);
            }
            Ok(list.into())
        }
    }
}

fn apply(left: Value, symbol: &str, right: &Node, context: &mut Context) -> Result<Value> {
    // `a ? b : c` is two operators: `?` gives nil if `a` is false, and `:` replaces a nil.
    match (symbol, &left) {
        ("&&", Value::Bool(false)) | ("||", Value::Bool(true)) => Ok(left),
        ("?", Value::Bool(false)) => Ok(Value::Nil),
        ("?", Value::Bool(true)) | (":" | "??", Value::Nil) => evaluate(right, context),
        ("?", _) => Err(misuse(&left, "ternary operator", symbol, "a bool")),
        (":" | "??", _) => Ok(left),
        _ => {
            let right = evaluate(right, context)?;
            context.spend_on(&left)?;
            binary(&left, symbol, &right, context)
        }
    }
}

fn binary(left: &Value, symbol: &str, right: &Value, context: &mut Context) -> Result<Value> {
    Ok(match (symbol, left, right) {
        ("==", ..) => (left == right).into(),
        ("!=", ..) => (left != right).into(),
        ("&&" | "||", Value::Bool(_), Value::Bool(_)) => right.clone(),
        ("&&" | "||", Value::Bool(_), culprit) | ("&&" | "||", culprit, _) => {
            return Err(misuse(culprit, "logical operator", symbol, "a bool"));
        }
        ("in", _, Value::List(items)) => items.contains(left).into(),
        ("in", ..) => return Err(misuse(right, "comparator", symbol, "a list of two or more values")),
        ("=~" | "!~", Value::String(text), Value::String(pattern)) => {
            (context.regex(pattern, text)?.is_match(text) == (symbol == "=~")).into()
        }
        ("=~" | "!~", Value::String(_), culprit) | ("=~" | "!~", culprit, _) => {
            return Err(misuse(culprit, "comparator", symbol, "a string"));
        }
        ("<" | "<=" | ">" | ">=", Value::Float(left), Value::Float(right)) => compare(left, symbol, right),
        ("<" | "<=" | ">" | ">=", Value::String(left), Value::String(right)) => compare(left, symbol, right),
        ("<" | "<=" | ">" | ">=", Value::Float(_), culprit) | ("<" | "<=" | ">" | ">=", culprit, _) => {
            return Err(misuse(culprit, "comparator", symbol, "a number"));
        }
        ("+", Value::String(_), _) | ("+", _, Value::String(_)) => (left.to_go_string() + &right.to_go_string()).into(),
        (_, Value::Float(left), Value::Float(right)) => arithmetic(*left, symbol, *right).into(),
        (_, Value::Float(_), culprit) | (_, culprit, _) => return Err(misuse(culprit, "modifier", symbol, "a number")),
    })
}

fn compare<T: PartialOrd>(left: &T, symbol: &str, right: &T) -> Value {
    Value::Bool(match symbol {
        "<" => left < right,
        "<=" => left <= right,
        ">" => left > right,
        _ => left >= right,
    })
}

fn arithmetic(left: f64, symbol: &str, right: f64) -> f64 {
    let unsigned = |number: f64| if number < 0.0 { (number as i64).cast_unsigned() } else { number as u64 };
    let places = u32::try_from(unsigned(right)).unwrap_or(u32::MAX);
    match symbol {
        "+" => left + right,
        "-" => left - right,
        "*" => left * right,
        "/" => left / right,
        "%" => left % right,
        "**" => math::pow(left, right),
        "&" => (left as i64 & right as i64) as f64,
        "|" => (left as i64 | right as i64) as f64,
        "^" => (left as i64 ^ right as i64) as f64,
        "<<" => unsigned(left).unbounded_shl(places) as f64,
        _ => unsigned(left).unbounded_shr(places) as f64,
    }
}

fn misuse(value: &Value, role: &str, symbol: &str, expected: &str) -> Cause {
    invalid!("Value '{}' cannot be used with the {role} '{symbol}', it is not {expected}", value.to_go_string())
}
