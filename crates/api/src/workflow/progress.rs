//! How much of a step or a run is done.

use std::fmt;
use std::ops::Add;

use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::wire::{Reader, Wire, deserialize_through_wire};

/// `done/total` on the wire.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Progress {
    pub done: u64,
    pub total: u64,
}

impl Progress {
    pub const fn new(done: u64, total: u64) -> Self {
        Self { done, total }
    }

    /// Reads a step's report, which counts only if it [is valid](Self::is_valid).
    pub fn parse(text: &str) -> Option<Self> {
        Self::parse_fraction(text).filter(|progress| progress.is_valid())
    }

    fn parse_fraction(text: &str) -> Option<Self> {
        let (done, total) = text.split_once('/')?;
        Some(Self::new(done.parse().ok()?, total.parse().ok()?))
    }

    pub fn is_valid(self) -> bool {
        self.total > 0 && self.done <= self.total
    }

    #[must_use]
    pub fn completed(self) -> Self {
        Self::new(self.total, self.total)
    }
}

impl Add for Progress {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::new(self.done.saturating_add(other.done), self.total.saturating_add(other.total))
    }
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.done, self.total)
    }
}

impl Serialize for Progress {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// A stored status may hold `0/0`, which no step may report.
impl Wire for Progress {
    fn read(value: Value, reader: &mut Reader) -> Option<Self> {
        if value == "" {
            return None;
        }
        value.as_str().and_then(Self::parse_fraction).or_else(|| reader.wrong_type("progress such as 1/4", &value))
    }
}

deserialize_through_wire!(Progress);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_must_be_a_fraction_of_at_most_one() {
        assert_eq!(Progress::parse("10/100"), Some(Progress::new(10, 100)));
        for text in ["", "5", "0/0", "3/2", "-1/2", "1/2/3", "a/b"] {
            assert_eq!(Progress::parse(text), None, "{text}");
        }
    }
}
