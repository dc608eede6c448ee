//! Follows a path through a document.

use super::Segment;
use super::script::Script;
use crate::context::Context;
use crate::error::{Result, invalid, unless_invalid};
use crate::limits::JSONPATH_DEPTH;
use crate::{Cause, Value};

pub(super) struct Query<'a> {
    root: &'a Value,
    pub(super) context: &'a mut Context,
    depth: usize,
}

impl<'a> Query<'a> {
    pub(super) fn new(root: &'a Value, context: &'a mut Context) -> Self {
        Self { root, context, depth: 0 }
    }

    pub(super) fn nested<T>(&mut self, run: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.context.spend(1)?;
        JSONPATH_DEPTH.check(self.depth + 1)?;
        self.depth += 1;
        let outcome = run(self);
        self.depth -= 1;
        outcome
    }

    pub(super) fn follow(&mut self, segments: &[Segment], current: &Value) -> Result<Value> {
        let Some((segment, rest)) = segments.split_first() else { return Ok(current.clone()) };
        self.nested(|query| match segment {
            Segment::Root => query.follow(rest, query.root),
            Segment::One(selector) => {
                let selector = query.evaluate(selector, current)?;
                query.follow(rest, existing_child(current, &selector)?)
            }
            Segment::Length => query.follow(rest, &length(current)?),
            Segment::Descendants => {
                let mut found = Vec::new();
                query.descend(rest, current, &mut found).map(|()| found.into())
            }
            Segment::Wildcard => query.project(rest, children(current)?.collect()),
            Segment::Filter(test) => query.filter(test, current).and_then(|items| query.index_or_project(rest, items)),
            Segment::Union(selectors) => {
                query.union(selectors, current).and_then(|items| query.index_or_project(rest, items))
            }
            Segment::Slice(bounds) => {
                query.slice(bounds, current).and_then(|items| query.index_or_project(rest, items))
            }
        })
    }

    fn project(&mut self, rest: &[Segment], items: Vec<&Value>) -> Result<Value> {
        self.context.spend(items.len())?;
        let mut results = Vec::new();
        for item in items {
            let result = unless_invalid(self.follow(rest, item))?;
            if rest.is_empty() || !result.is_nil() {
                results.push(result);
            }
        }
        Ok(results.into())
    }

    /// An index after a filter, union or slice picks among its matches: `[?(@.ready)][0]` is the first.
    fn index_or_project(&mut self, rest: &[Segment], items: Vec<&Value>) -> Result<Value> {
        if let Some(Segment::One(Script::Literal(Value::Int(_)))) = rest.first() {
            self.context.spend(items.len())?;
            return self.follow(rest, &Value::list(items));
        }
        self.project(rest, items)
    }

    /// Here alone, a match that is a list gives its items.
    fn descend(&mut self, rest: &[Segment], current: &Value, found: &mut Vec<Value>) -> Result<()> {
        if current.is_nil() {
            return Ok(());
        }
        match unless_invalid(self.follow(rest, current))? {
            Value::Nil => {}
            Value::List(items) if !rest.is_empty() => {
                self.context.spend(items.len())?;
                found.extend_from_slice(&items);
            }
            other => found.push(other),
        }
        members(current).try_for_each(|child| self.nested(|query| query.descend(rest, child, found)))
    }

    fn filter<'v>(&mut self, test: &Script, current: &'v Value) -> Result<Vec<&'v Value>> {
        let mut passing = Vec::new();
        for item in children(current)? {
            if !unless_invalid(self.evaluate(test, item))?.is_zero() {
                passing.push(item);
            }
        }
        Ok(passing)
    }

    fn union<'v>(&mut self, selectors: &[Script], current: &'v Value) -> Result<Vec<&'v Value>> {
        let mut found = Vec::new();
        for selector in selectors {
            found.extend(child(current, &self.evaluate(selector, current)?)?);
        }
        Ok(found)
    }

    /// A negative step walks the same range from its end.
    fn slice<'v>(&mut self, bounds: &[Option<Script>; 3], current: &'v Value) -> Result<Vec<&'v Value>> {
        let items = current.as_list().ok_or_else(|| unfit("a slice", current))?;
        let length = items.len() as i64;
        let mut numbers = [0, length, 1];
        for (number, bound) in numbers.iter_mut().zip(bounds) {
            if let Some(bound) = bound {
                *number = whole(&self.evaluate(bound, current)?)?;
            }
        }
        let [from, to, step] = numbers;
        let [from, to] =
            [from, to].map(|index| if index < 0 { index + length } else { index }.clamp(0, length) as usize);
        let (range, stride) = (items[from.min(to)..to].iter(), step.unsigned_abs() as usize);
        match step {
            0 => Err(invalid!("the step of a slice must not be 0")),
            1.. => Ok(range.step_by(stride).collect()),
            _ => Ok(range.rev().step_by(stride).collect()),
        }
    }
}

fn members(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_list().into_iter().flatten().chain(value.as_map().into_iter().flat_map(|entries| entries.values()))
}

pub(super) fn children(value: &Value) -> Result<impl Iterator<Item = &Value>> {
    match value {
        Value::List(_) | Value::Map(_) => Ok(members(value)),
        _ => Err(unfit("a wildcard or filter", value)),
    }
}

fn child<'v>(parent: &'v Value, selector: &Value) -> Result<Option<&'v Value>> {
    match (parent, selector) {
        (Value::Map(entries), Value::String(key)) => Ok(entries.get(key.as_ref())),
        (_, Value::String(key)) => Err(unfit(&format!("the key '{key:.100}'"), parent)),
        (Value::List(items), _) => {
            let index = whole(selector)?;
            let index = usize::try_from(if index < 0 { index + items.len() as i64 } else { index });
            Ok(index.ok().and_then(|index| items.get(index)))
        }
        _ => Err(unfit("an index", parent)),
    }
}

fn existing_child<'v>(parent: &'v Value, selector: &Value) -> Result<&'v Value> {
    child(parent, selector)?.ok_or_else(|| match selector {
        Value::String(key) => invalid!("key '{key:.100}' not found"),
        _ => invalid!("index {} out of range", selector.to_go_string()),
    })
}

fn length(value: &Value) -> Result<Value> {
    match value {
        Value::Map(entries) => Ok(entries.get("length").cloned().unwrap_or(entries.len().into())),
        Value::List(items) => Ok(items.len().into()),
        Value::String(text) => Ok(text.len().into()),
        _ => Err(unfit("length", value)),
    }
}

fn whole(value: &Value) -> Result<i64> {
    let number = value.as_number().filter(|number| number.fract() == 0.0);
    number.map(|number| number as i64).ok_or_else(|| invalid!("an index must be a whole number"))
}

fn unfit(segment: &str, target: &Value) -> Cause {
    invalid!("{segment} does not apply to {}", if target.is_nil() { "null" } else { target.type_name() })
}
