//! Reads the values of one ConfigMap, and notes which keys were asked for and what is wrong with them.

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use serde_json::Value;
use tiphys_api::json::{FieldProblemKind, Json};
use tiphys_api::{FieldPath, Segment, duration, manifest};

use super::Data;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub config_map: &'static str,
    /// A key of the ConfigMap's data, and then the way into the YAML that is its value.
    pub path: FieldPath,
    pub message: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { config_map, path, message } = self;
        let [Segment::Key(key), inside @ ..] = path.segments() else { return write!(f, "{config_map}: {message}") };
        let inside: FieldPath = inside.iter().cloned().collect();
        if inside.is_root() {
            write!(f, "{config_map}: {key}: {message}")
        } else {
            write!(f, "{config_map}: {key}: {inside}: {message}")
        }
    }
}

pub(super) fn at(key: &str) -> FieldPath {
    FieldPath::root().key(key)
}

pub(super) struct Reader<'a> {
    pub(super) config_map: &'static str,
    pub(super) data: &'a Data,
    pub(super) asked: BTreeSet<&'a str>,
    pub(super) errors: Vec<Problem>,
    pub(super) warnings: Vec<Problem>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(config_map: &'static str, data: &'a Data) -> Self {
        Self { config_map, data, asked: BTreeSet::new(), errors: Vec::new(), warnings: Vec::new() }
    }

    pub(super) fn fail(&mut self, path: &FieldPath, message: impl ToString) {
        self.errors.push(Problem { config_map: self.config_map, path: path.clone(), message: message.to_string() });
    }

    pub(super) fn warn(&mut self, path: &FieldPath, message: impl ToString) {
        self.warnings.push(Problem { config_map: self.config_map, path: path.clone(), message: message.to_string() });
    }

    /// Empty for an absent key.
    pub(super) fn text(&mut self, key: &'a str) -> &'a str {
        self.asked.insert(key);
        self.data.get(key).map_or("", String::as_str)
    }

    pub(super) fn starting_with(&mut self, prefix: &str) -> Vec<(&'a str, &'a str)> {
        let keys = self.data.keys().filter(|key| key.starts_with(prefix));
        keys.map(|key| (key.as_str(), self.text(key))).collect()
    }

    pub(super) fn flag(&mut self, key: &'a str, default: bool) -> bool {
        match self.text(key).trim() {
            "" => default,
            "true" | "True" | "TRUE" | "t" | "T" | "1" => true,
            "false" | "False" | "FALSE" | "f" | "F" | "0" => false,
            other => {
                self.warn(&at(key), format!("{other:?} is not true or false; {default} is used"));
                default
            }
        }
    }

    pub(super) fn duration(&mut self, key: &'a str) -> Option<Duration> {
        let text = Some(self.text(key).trim()).filter(|text| !text.is_empty())?;
        let read = duration::parse(text).ok().and_then(|duration| Duration::try_from(duration).ok());
        if read.is_none() {
            self.warn(&at(key), format!("{text:?} is not a duration such as 90s or 3m; the default is used"));
        }
        read
    }

    /// Null for empty text.
    pub(super) fn yaml(&mut self, path: &FieldPath, text: &str) -> Value {
        manifest::parse_value(text).unwrap_or_else(|error| {
            self.fail(path, error);
            Value::Null
        })
    }

    pub(super) fn entries(&mut self, path: &FieldPath, text: &str) -> serde_json::Map<String, Value> {
        match self.yaml(path, text) {
            Value::Object(entries) => return entries,
            Value::Null => {}
            _ => self.fail(path, "expected an object"),
        }
        serde_json::Map::new()
    }

    pub(super) fn list<T: Json>(&mut self, path: &FieldPath, text: &str) -> Vec<T> {
        match self.yaml(path, text) {
            Value::Array(items) => {
                return items
                    .into_iter()
                    .enumerate()
                    .map(|(index, item)| self.decode(&path.index(index), item))
                    .collect();
            }
            Value::Null => {}
            _ => self.fail(path, "expected a list"),
        }
        Vec::new()
    }

    pub(super) fn record<T: Json>(&mut self, path: &FieldPath, text: &str) -> T {
        let value = self.yaml(path, text);
        self.decode(path, value)
    }

    pub(super) fn decode<T: Json>(&mut self, path: &FieldPath, value: Value) -> T {
        let (read, problems) = T::from_json_with_problems(value);
        for problem in problems {
            let path = path.join(&problem.path);
            match &problem.kind {
                FieldProblemKind::UnknownField { suggestion, .. } => self.warn(&path, unknown("field", *suggestion)),
                kind if kind.is_warning() => self.warn(&path, kind),
                kind => self.fail(&path, kind),
            }
        }
        read
    }
}

pub(super) fn unknown(what: &str, suggestion: Option<&str>) -> String {
    let hint = suggestion.map(|name| format!("; did you mean {name:?}?")).unwrap_or_default();
    format!("this {what} is unknown, and has no effect{hint}")
}
