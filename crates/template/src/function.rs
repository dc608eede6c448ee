//! How a function is declared and called. expr's builtins and Sprig are tables of these.

use std::collections::{BTreeMap, HashMap};
use std::ops::RangeInclusive;
use std::sync::Arc;

use jiff::Zoned;

use crate::context::Context;
use crate::error::{Result, invalid};
use crate::go::regexp::Pattern;
use crate::limits::BYTES_PER_STEP;
use crate::{Cause, Value};

pub(crate) type Body = fn(&mut Call<'_>) -> Result<Value>;

#[derive(Debug)]
pub(crate) struct Function {
    pub(crate) name: &'static str,
    least: usize,
    most: usize,
    /// Whether a call pays for the size of its arguments and result.
    metered: bool,
    body: Body,
}

impl Function {
    pub(crate) const fn new(name: &'static str, arguments: usize, body: Body) -> Self {
        Self { name, least: arguments, most: arguments, metered: true, body }
    }

    pub(crate) const fn optional(name: &'static str, least: usize, most: usize, body: Body) -> Self {
        Self { name, least, most, metered: true, body }
    }

    pub(crate) const fn variadic(name: &'static str, least: usize, body: Body) -> Self {
        Self::optional(name, least, usize::MAX, body)
    }

    /// For a function that only picks from its arguments, so that a loop can use it on a large collection.
    pub(crate) const fn constant_time(mut self) -> Self {
        self.metered = false;
        self
    }

    pub(crate) fn find(tables: &[&'static [Function]], name: &str) -> Option<&'static Function> {
        tables.iter().copied().flatten().find(|function| function.name == name)
    }

    pub(crate) fn call(&self, arguments: &[Value], context: &mut Context) -> Result<Value> {
        self.call_with(arguments, false, context)
    }

    pub(crate) fn call_with(&self, arguments: &[Value], nil_is_zero: bool, context: &mut Context) -> Result<Value> {
        self.check_count(arguments.len())?;
        if self.metered {
            arguments.iter().try_for_each(|argument| context.spend_on(argument))?;
        }
        match (self.body)(&mut Call { arguments, nil_is_zero, context }) {
            Ok(value) if self.metered => context.admit(value),
            Err(Cause::Invalid(message)) => Err(invalid!("{}: {message}", self.name)),
            outcome => outcome,
        }
    }

    pub(crate) fn check_count(&self, count: usize) -> Result<()> {
        check_count(self.name, self.least..=self.most, count)
    }
}

pub(crate) fn check_count(name: &str, allowed: RangeInclusive<usize>, count: usize) -> Result<()> {
    let expected = match (*allowed.start(), *allowed.end()) {
        _ if allowed.contains(&count) => return Ok(()),
        (least, usize::MAX) => format!("at least {least}"),
        (least, most) if least == most => least.to_string(),
        (least, most) => format!("{least} to {most}"),
    };
    Err(invalid!("invalid number of arguments for {name} (expected {expected}, got {count})"))
}

/// Wraps up a function's result.
pub(crate) fn ok(value: impl Into<Value>) -> Result<Value> {
    Ok(value.into())
}

/// The arguments of a call, read by position and type. As in Go, nothing is converted: a number is not a string.
pub(crate) struct Call<'a> {
    pub(crate) arguments: &'a [Value],
    /// Whether nil will do for an empty string, 0, false or an empty map.
    pub(crate) nil_is_zero: bool,
    pub(crate) context: &'a mut Context,
}

impl<'a> Call<'a> {
    pub(crate) fn has(&self, index: usize) -> bool {
        index < self.arguments.len()
    }

    pub(crate) fn any(&self, index: usize) -> &'a Value {
        self.arguments.get(index).unwrap_or(&Value::Nil)
    }

    pub(crate) fn rest(&self, from: usize) -> &'a [Value] {
        self.arguments.get(from..).unwrap_or_default()
    }

    fn zero<T>(&self, index: usize, zero: T) -> Option<T> {
        (self.nil_is_zero && self.any(index).is_nil()).then_some(zero)
    }

    pub(crate) fn str(&self, index: usize) -> Result<&'a str> {
        self.any(index).as_str().or(self.zero(index, "")).ok_or_else(|| self.mismatch(index, "a string"))
    }

    pub(crate) fn str_or(&self, index: usize, default: &'a str) -> Result<&'a str> {
        if self.has(index) { self.str(index) } else { Ok(default) }
    }

    pub(crate) fn int(&self, index: usize) -> Result<i64> {
        match self.any(index) {
            Value::Int(number) => Ok(*number),
            _ => self.zero(index, 0).ok_or_else(|| self.mismatch(index, "an int")),
        }
    }

    pub(crate) fn int_or(&self, index: usize, default: i64) -> Result<i64> {
        if self.has(index) { self.int(index) } else { Ok(default) }
    }

    /// An int that is not negative.
    pub(crate) fn count(&self, index: usize) -> Result<usize> {
        usize::try_from(self.int(index)?).map_err(|_| invalid!("argument {} must not be negative", index + 1))
    }

    pub(crate) fn number(&self, index: usize) -> Result<f64> {
        self.any(index).as_number().ok_or_else(|| self.mismatch(index, "a number"))
    }

    pub(crate) fn list(&self, index: usize) -> Result<&'a [Value]> {
        self.any(index).as_list().ok_or_else(|| self.mismatch(index, "a list"))
    }

    pub(crate) fn map(&self, index: usize) -> Result<&'a BTreeMap<String, Value>> {
        static EMPTY: BTreeMap<String, Value> = BTreeMap::new();
        self.any(index).as_map().or(self.zero(index, &EMPTY)).ok_or_else(|| self.mismatch(index, "a map"))
    }

    pub(crate) fn time(&self, index: usize) -> Result<&'a Zoned> {
        match self.any(index) {
            Value::Time(time) => Ok(time),
            _ => Err(self.mismatch(index, "a time")),
        }
    }

    pub(crate) fn duration(&self, index: usize) -> Result<i64> {
        match self.any(index) {
            Value::Duration(nanoseconds) | Value::Int(nanoseconds) => Ok(*nanoseconds),
            _ => Err(self.mismatch(index, "a duration")),
        }
    }

    /// The pattern in the first argument, to search the second with.
    pub(crate) fn regex(&mut self) -> Result<Arc<Pattern>> {
        self.context.regex(self.str(0)?, self.str(1)?)
    }

    /// The arguments from `first` on, which all have one type.
    pub(crate) fn each<T>(&self, first: usize, read: fn(&Self, usize) -> Result<T>) -> Result<Vec<T>> {
        (first..self.arguments.len()).map(|index| read(self, index)).collect()
    }

    /// The list at `index`, without the items that equal an earlier one.
    pub(crate) fn distinct(&mut self, index: usize, equal: fn(&Value, &Value) -> bool) -> Result<Value> {
        // Equal items fall in the same bucket, which spares a long list most of the comparisons.
        let mut buckets = HashMap::<_, Vec<&Value>>::new();
        let mut kept = Vec::new();
        for item in self.list(index)? {
            let bucket = buckets.entry(digest(item)).or_default();
            self.context.spend(bucket.len().saturating_mul(item.bytes() / BYTES_PER_STEP))?;
            if !bucket.iter().any(|earlier| equal(earlier, item)) {
                bucket.push(item);
                kept.push(item);
            }
        }
        Ok(Value::list(kept))
    }

    pub(crate) fn mismatch(&self, index: usize, expected: &str) -> Cause {
        invalid!("argument {} must be {expected}, not {}", index + 1, self.any(index).type_name())
    }
}

/// The same text for values that are equal by any of the languages' rules, such as `[1]` and `[1.0]`.
fn digest(value: &Value) -> String {
    match (value, value.as_number()) {
        // Adding zero turns -0 into 0.
        (_, Some(number)) => format!("{:e}", number + 0.0),
        (Value::List(items), _) => items.iter().map(|item| digest(item) + ",").collect(),
        (Value::Map(entries), _) => entries.values().map(|entry| digest(entry) + ",").collect(),
        (Value::Time(time), _) => time.timestamp().to_string(),
        _ => value.to_go_string(),
    }
}
