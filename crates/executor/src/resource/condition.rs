//! `successCondition` and `failureCondition`: label selectors whose keys are paths into the object.

use std::borrow::Cow;
use std::fmt;

use serde_json::Value;
use tiphys_api::workflow::ResourceTemplate;

use super::ResourceError;

pub(super) struct Conditions {
    /// All must hold.
    success: Vec<Requirement>,
    /// Any one is enough, and beats success.
    failure: Vec<Requirement>,
}

impl Conditions {
    pub(super) fn of(resource: &ResourceTemplate) -> Result<Self, ResourceError> {
        let parse = |kind, text: &str| {
            parse(text).map_err(|part| ResourceError::Condition { kind, condition: text.into(), part: part.into() })
        };
        Ok(Self {
            success: parse("success", &resource.success_condition)?,
            failure: parse("fail", &resource.failure_condition)?,
        })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.success.is_empty() && self.failure.is_empty()
    }

    /// Whether the object has succeeded. That it has failed is an error.
    pub(super) fn are_met_by(&self, object: &Value) -> Result<bool, ResourceError> {
        match self.failure.iter().find(|requirement| requirement.matches(object)) {
            Some(met) => Err(ResourceError::FailureCondition(met.to_string())),
            None => Ok(self.success.iter().all(|requirement| requirement.matches(object))),
        }
    }
}

/// One comma-separated part of a condition.
#[derive(Debug)]
struct Requirement {
    path: String,
    test: Test,
}

#[derive(Debug)]
enum Test {
    Exists,
    Absent,
    /// The operator is kept as written, for messages.
    Is(&'static str, String),
    IsNot(String),
    In(Vec<String>),
    NotIn(Vec<String>),
    Above(i64),
    Below(i64),
}

/// Parses a condition. The error is the part that is not a requirement.
fn parse(condition: &str) -> Result<Vec<Requirement>, &str> {
    if condition.trim().is_empty() {
        return Ok(Vec::new());
    }
    let mut in_list = false;
    let parts = condition.split(|c| {
        in_list = c == '(' || (in_list && c != ')');
        c == ',' && !in_list
    });
    parts.map(str::trim).map(|part| Requirement::parse(part).ok_or(part)).collect()
}

impl Requirement {
    fn parse(text: &str) -> Option<Self> {
        let (path, test) = match text.strip_prefix('!') {
            Some(path) => (path.trim_start(), Test::Absent),
            None => {
                let (path, rest) = text.split_at(text.find(|c| !is_word_character(c)).unwrap_or(text.len()));
                (path, Test::parse(rest.trim_start())?)
            }
        };
        (!path.is_empty()).then_some(Self { path: word(path)?, test })
    }

    fn matches(&self, object: &Value) -> bool {
        let found = lookup(object, self.path.split('.')).map(|value| match value {
            Value::String(text) => Cow::Borrowed(text.as_str()),
            Value::Null => Cow::Borrowed(""),
            other => Cow::Owned(other.to_string()),
        });
        let found = found.as_deref();
        let number = found.and_then(|text| text.parse::<i64>().ok());
        let is_among = |values: &[String]| values.iter().any(|value| found == Some(value));
        match &self.test {
            Test::Exists => found.is_some(),
            Test::Absent => found.is_none(),
            Test::Is(_, value) => found == Some(value),
            Test::IsNot(value) => found != Some(value),
            Test::In(values) => is_among(values),
            Test::NotIn(values) => !is_among(values),
            Test::Above(bound) => number.is_some_and(|number| number > *bound),
            Test::Below(bound) => number.is_some_and(|number| number < *bound),
        }
    }
}

impl Test {
    fn parse(text: &str) -> Option<Self> {
        let Some(operator) = ["==", "!=", "=", ">", "<", "notin", "in"].into_iter().find(|op| text.starts_with(op))
        else {
            return text.is_empty().then_some(Self::Exists);
        };
        let operand = text[operator.len()..].trim_start();
        let list =
            || operand.strip_prefix('(')?.strip_suffix(')')?.split(',').map(str::trim).map(word).collect::<Option<_>>();
        Some(match operator {
            "!=" => Self::IsNot(word(operand)?),
            ">" => Self::Above(operand.parse().ok()?),
            "<" => Self::Below(operand.parse().ok()?),
            "in" => Self::In(list()?),
            "notin" => Self::NotIn(list()?),
            equals => Self::Is(equals, word(operand)?),
        })
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = &self.path;
        match &self.test {
            Test::Exists => write!(f, "{path}"),
            Test::Absent => write!(f, "!{path}"),
            Test::Is(operator, value) => write!(f, "{path}{operator}{value}"),
            Test::IsNot(value) => write!(f, "{path}!={value}"),
            Test::In(values) => write!(f, "{path} in ({})", values.join(",")),
            Test::NotIn(values) => write!(f, "{path} notin ({})", values.join(",")),
            Test::Above(bound) => write!(f, "{path}>{bound}"),
            Test::Below(bound) => write!(f, "{path}<{bound}"),
        }
    }
}

fn is_word_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.' | '/')
}

fn word(text: &str) -> Option<String> {
    text.chars().all(is_word_character).then(|| text.to_owned())
}

/// The value at a path of field names and list positions.
fn lookup<'v, 'p>(object: &'v Value, mut path: impl Iterator<Item = &'p str>) -> Option<&'v Value> {
    path.try_fold(object, |value, step| match value {
        Value::Array(items) => items.get(step.parse::<usize>().ok()?),
        _ => value.get(step),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn results(condition: &str) -> Vec<bool> {
        let job = json!({"status": {"failed": 2, "phase": "Done", "conditions": [{"ok": true}]}});
        parse(condition).unwrap().iter().map(|requirement| requirement.matches(&job)).collect()
    }

    #[test]
    fn every_selector_operator_reads_paths_of_the_object() {
        assert_eq!(results("status.failed > 1,status.failed<2, status.phase == Done"), [true, false, true]);
        assert_eq!(results("status.phase in (Lost, Done),status.phase notin (Done)"), [true, false]);
        assert_eq!(results("status.conditions.0.ok = true, status, !status"), [true, true, false]);
    }

    #[test]
    fn a_missing_field_matches_only_negations() {
        assert_eq!(results("a != b, a notin (b), !a, a = b, a < 1, a"), [true, true, true, false, false, false]);
    }

    #[test]
    fn the_part_that_does_not_parse_is_named() {
        assert_eq!(parse("a = b, c >= 1").unwrap_err(), "c >= 1");
        assert_eq!(parse("a == 'b'").unwrap_err(), "a == 'b'");
        assert_eq!(parse("a,").unwrap_err(), "");
    }
}
