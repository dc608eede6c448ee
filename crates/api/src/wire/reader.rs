use serde_json::Value;

use super::standard::AnyStrings;
use super::{FieldProblem, FieldProblemKind, MAX_REPORT_BYTES, Object, Record, Wire};
use crate::{FieldPath, Segment, suggest};

/// Collects the problems of one decoding pass.
#[derive(Default)]
pub(crate) struct Reader {
    problems: Vec<FieldProblem>,
    path_bytes: usize,
}

impl Reader {
    /// Reads as much of `value` as makes sense.
    pub(crate) fn run<T: Wire + Default>(value: Value) -> (T, Vec<FieldProblem>) {
        let mut reader = Self::default();
        let read = reader.or_default(value);
        if reader.path_bytes > MAX_REPORT_BYTES {
            reader.problems.clear();
            reader.report(FieldProblemKind::TooManyProblems);
        }
        (read, reader.problems)
    }

    pub(crate) fn or_default<T: Wire + Default>(&mut self, value: Value) -> T {
        if value.is_null() { T::default() } else { T::read(value, self).unwrap_or_default() }
    }

    pub(crate) fn field<T: Wire + Default>(&mut self, key: &str, value: Value) -> T {
        self.at_key(key, |reader| reader.or_default(value))
    }

    /// Reads a field of the type that Argo calls `AnyString`, or a list of them.
    pub(crate) fn any_string<T: AnyStrings>(&mut self, key: &str, value: Value) -> T {
        if value.is_null() { T::default() } else { self.at_key(key, |reader| T::read_any(value, reader)) }
    }

    pub(crate) fn at_key<T>(&mut self, key: &str, read: impl FnOnce(&mut Self) -> T) -> T {
        let known = self.problems.len();
        let result = read(self);
        if self.problems.len() > known {
            self.place_under(known, &Segment::Key(key.to_owned()));
        }
        result
    }

    pub(crate) fn at_index<T>(&mut self, index: usize, read: impl FnOnce(&mut Self) -> T) -> T {
        let known = self.problems.len();
        let result = read(self);
        self.place_under(known, &Segment::Index(index));
        result
    }

    /// Paths are built on the way back up, so that input without problems pays nothing for them.
    fn place_under(&mut self, first: usize, segment: &Segment) {
        for problem in &mut self.problems[first..] {
            if self.path_bytes > MAX_REPORT_BYTES {
                return;
            }
            self.path_bytes += segment.footprint();
            problem.path.prepend(segment.clone());
        }
    }

    pub(crate) fn report(&mut self, kind: FieldProblemKind) {
        self.problems.push(FieldProblem { path: FieldPath::root(), kind });
    }

    pub(crate) fn wrong_type<T>(&mut self, expected: &'static str, found: &Value) -> Option<T> {
        self.report(FieldProblemKind::WrongType { expected, found: describe(found) });
        None
    }

    pub(crate) fn invalid<T>(&mut self, why: impl ToString) -> Option<T> {
        self.report(FieldProblemKind::Invalid(why.to_string()));
        None
    }

    pub(crate) fn list(&mut self, value: Value) -> Option<Vec<Value>> {
        match value {
            Value::Array(items) => Some(items),
            other => self.wrong_type("a list", &other),
        }
    }

    pub(crate) fn object(&mut self, value: Value) -> Option<Object> {
        match value {
            Value::Object(object) => Some(object),
            other => self.wrong_type("an object", &other),
        }
    }

    /// The position in `allowed` of the word that `value` spells. The empty string is "unset".
    pub(crate) fn choice(&mut self, value: Value, allowed: &'static [&'static str]) -> Option<usize> {
        let found = String::read(value, self)?;
        let position = allowed.iter().position(|word| *word == found);
        if position.is_none() && !found.is_empty() {
            let allowed = allowed.strip_prefix(&[""]).unwrap_or(allowed);
            let suggestion = suggest(&found, allowed.iter().copied());
            self.report(FieldProblemKind::UnknownChoice { found, allowed, suggestion });
        }
        position
    }

    pub(crate) fn record<T: Record>(&mut self, value: Value) -> Option<T> {
        let fields = self.fields(value, &T::has_field, &T::field_names)?;
        Some(T::read_fields(fields, self))
    }

    /// The object in `value` with only known keys, each in its exact spelling.
    pub(crate) fn fields(
        &mut self,
        value: Value,
        is_field: &dyn Fn(&str) -> bool,
        field_names: &dyn Fn() -> Vec<&'static str>,
    ) -> Option<Object> {
        let mut object = self.object(value)?;
        let strays: Vec<String> = object.keys().filter(|key| !is_field(key)).cloned().collect();
        if strays.is_empty() {
            return Some(object);
        }
        let names = field_names();
        for stray in strays {
            let value = object.remove(&stray).unwrap_or_default();
            let kind = match names.iter().find(|name| name.eq_ignore_ascii_case(&stray)) {
                Some(field) => {
                    object.entry(*field).or_insert(value);
                    FieldProblemKind::WrongCase { written: stray.clone(), field }
                }
                None => {
                    let suggestion = suggest(&stray, names.iter().copied());
                    FieldProblemKind::UnknownField { name: stray.clone(), suggestion }
                }
            };
            self.at_key(&stray, |reader| reader.report(kind));
        }
        Some(object)
    }
}

pub(super) fn describe(value: &Value) -> String {
    const LONGEST_QUOTE: usize = 60;
    match value {
        Value::Null => "null".to_owned(),
        Value::Bool(flag) => format!("the boolean {flag}"),
        Value::Number(number) => format!("the number {number}"),
        Value::String(text) if text.len() <= LONGEST_QUOTE => format!("the string {text:?}"),
        Value::String(_) => "a string".to_owned(),
        Value::Array(_) => "a list".to_owned(),
        Value::Object(_) => "an object".to_owned(),
    }
}
