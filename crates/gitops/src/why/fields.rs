//! The fields in which a live object differs from git.

use std::fmt;

use serde_json::{Value, json};
use tiphys_api::{FieldPath, Segment};

use crate::diff::Diff;

/// A longer value is for the diff to show.
const MAX_SHOWN_BYTES: usize = 80;

/// The values are masked as in a diff. Null stands for absent.
#[derive(Clone, Debug, PartialEq)]
pub struct FieldChange {
    pub path: FieldPath,
    pub live: Value,
    pub desired: Value,
}

pub(super) fn changes(diff: &Diff) -> Vec<FieldChange> {
    let change = |path: &FieldPath| FieldChange {
        path: path.clone(),
        live: at(&diff.live, path),
        desired: at(&diff.predicted, path),
    };
    diff.paths.iter().map(change).collect()
}

fn at(object: &Value, path: &FieldPath) -> Value {
    let found = path.segments().iter().fold(object, |value, segment| match segment {
        Segment::Key(key) => &value[key],
        Segment::Index(index) => &value[index],
    });
    found.clone()
}

impl FieldChange {
    pub(super) fn to_json(&self) -> Value {
        json!({"path": self.path.to_string(), "live": self.live, "desired": self.desired})
    }
}

impl fmt::Display for FieldChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = |value: &Value| match value {
            Value::Null => Some("absent".to_owned()),
            value => Some(value.to_string()).filter(|text| text.len() <= MAX_SHOWN_BYTES),
        };
        match (shown(&self.live), shown(&self.desired)) {
            (Some(live), Some(desired)) => write!(f, "{}: {live} in the cluster, {desired} in git", self.path),
            _ if self.live.is_null() => write!(f, "{}: only in git", self.path),
            _ if self.desired.is_null() => write!(f, "{}: only in the cluster", self.path),
            _ => write!(f, "{}", self.path),
        }
    }
}
