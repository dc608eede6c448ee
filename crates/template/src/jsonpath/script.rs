//! The expressions inside `[?(...)]` and `[(...)]`.

use super::Segment;
use super::select::Query;
use crate::Value;
use crate::error::{Result, invalid};

pub(super) enum Script {
    Literal(Value),
    Path(Vec<Segment>),
    Not(Box<Script>),
    Chain(Box<Script>, Vec<(Operator, Script)>),
}

#[derive(Clone, Copy)]
pub(super) enum Operator {
    Logical(fn(bool, bool) -> bool),
    Equals { negated: bool },
    In { negated: bool },
    Matches,
    Order(fn(&f64, &f64) -> bool),
    Arithmetic(fn(f64, f64) -> f64),
}

/// With their precedence. A spelling comes before any that it starts with.
pub(super) const OPERATORS: [(&str, Operator, u8); 17] = [
    ("||", Operator::Logical(|left, right| left || right), 0),
    ("&&", Operator::Logical(|left, right| left && right), 1),
    ("==", Operator::Equals { negated: false }, 2),
    ("!=", Operator::Equals { negated: true }, 2),
    ("<=", Operator::Order(f64::le), 3),
    (">=", Operator::Order(f64::ge), 3),
    ("<", Operator::Order(f64::lt), 3),
    (">", Operator::Order(f64::gt), 3),
    ("=~", Operator::Matches, 3),
    ("in", Operator::In { negated: false }, 3),
    ("not in", Operator::In { negated: true }, 3),
    ("+", Operator::Arithmetic(|left, right| left + right), 4),
    ("-", Operator::Arithmetic(|left, right| left - right), 4),
    ("**", Operator::Arithmetic(f64::powf), 6),
    ("*", Operator::Arithmetic(|left, right| left * right), 5),
    ("/", Operator::Arithmetic(|left, right| left / right), 5),
    ("%", Operator::Arithmetic(|left, right| left % right), 5),
];

impl Query<'_> {
    /// Both sides of `||` and `&&` are evaluated, so a key that either side misses fails the whole script.
    pub(super) fn evaluate(&mut self, script: &Script, current: &Value) -> Result<Value> {
        self.nested(|query| match script {
            Script::Literal(value) => Ok(value.clone()),
            Script::Path(segments) => query.follow(segments, current),
            Script::Not(operand) => Ok(Value::Bool(!truth(&query.evaluate(operand, current)?)?)),
            Script::Chain(first, links) => {
                let mut left = query.evaluate(first, current)?;
                for (operator, right) in links {
                    let right = query.evaluate(right, current)?;
                    left = query.apply(&left, *operator, &right)?;
                }
                Ok(left)
            }
        })
    }

    fn apply(&mut self, left: &Value, operator: Operator, right: &Value) -> Result<Value> {
        self.context.spend_on(left)?;
        self.context.spend_on(right)?;
        Ok(match operator {
            Operator::Logical(combine) => combine(truth(left)?, truth(right)?).into(),
            Operator::Equals { negated } => (equal(left, right) != negated).into(),
            Operator::In { negated } => {
                (super::select::children(right)?.any(|item| equal(left, item)) != negated).into()
            }
            Operator::Matches => {
                let text = left.to_go_string();
                self.context.regex(&right.to_go_string(), &text)?.is_match(&text).into()
            }
            Operator::Order(holds) => holds(&number(left)?, &number(right)?).into(),
            Operator::Arithmetic(combine) => combine(number(left)?, number(right)?).into(),
        })
    }
}

fn equal(left: &Value, right: &Value) -> bool {
    left.as_number().map_or_else(|| left == right, |left| Some(left) == right.as_number())
}

fn number(value: &Value) -> Result<f64> {
    value.as_number().ok_or_else(|| invalid!("expected a number, not {}", value.type_name()))
}

fn truth(value: &Value) -> Result<bool> {
    match (value, value.as_number()) {
        (Value::Bool(true), _) | (_, Some(1.0)) => Ok(true),
        (Value::Bool(false) | Value::Nil, _) | (_, Some(0.0)) => Ok(false),
        _ => Err(invalid!("expected a bool, not {}", value.type_name())),
    }
}
