//! The values that expressions work on. They are immutable and share their contents, so a clone is cheap.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use jiff::tz::TimeZone;
use jiff::{Timestamp, Zoned};

use crate::limits::BYTES_PER_STEP;
use crate::{Version, go};

/// `==` is Go's `reflect.DeepEqual`: an `Int` never equals a `Float`.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Value {
    #[default]
    Nil,
    Bool(bool),
    Int(i64),
    Float(f64),
    String(Arc<str>),
    Bytes(Arc<[u8]>),
    List(List),
    Map(Map),
    Time(Arc<Zoned>),
    /// Nanoseconds.
    Duration(i64),
    Zone(TimeZone),
    /// January is 1.
    Month(i8),
    /// Sunday is 0.
    Weekday(i8),
    Version(Arc<Version>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct List(Arc<Measured<Vec<Value>>>);

/// Sorted by key, which is the order in which Go prints and encodes a map.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Map(Arc<Measured<BTreeMap<String, Value>>>);

/// Sharing lets a few operations build a value that is vast or very deep once written out. Each collection therefore
/// knows its full extent, which lets the evaluator refuse it before anything has to walk it.
#[derive(Debug, Default, PartialEq)]
struct Measured<T> {
    bytes: usize,
    depth: usize,
    /// Go would hold it as a `map[string]string`.
    holds_strings: bool,
    items: T,
}

impl Value {
    /// The text that a tag inserts: a string as it is, anything else as compact JSON.
    pub fn to_text(&self) -> String {
        go::json::text(self).unwrap_or_else(|_| self.to_go_string())
    }

    /// Go's `%v`.
    pub fn to_go_string(&self) -> String {
        go::fmt::plain(self)
    }

    pub fn is_nil(&self) -> bool {
        matches!(self, Self::Nil)
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(flag) = self { Some(*flag) } else { None }
    }

    pub fn as_list(&self) -> Option<&[Value]> {
        if let Self::List(items) = self { Some(items) } else { None }
    }

    pub fn as_map(&self) -> Option<&BTreeMap<String, Value>> {
        if let Self::Map(entries) = self { Some(entries) } else { None }
    }

    /// An `Int` or a `Float`, as a float.
    pub fn as_number(&self) -> Option<f64> {
        match self {
            Self::Int(number) => Some(*number as f64),
            Self::Float(number) => Some(*number),
            _ => None,
        }
    }

    /// Go's `%T`.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Nil => "<nil>",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Float(_) => "float64",
            Self::String(_) => "string",
            Self::Bytes(_) => "[]uint8",
            Self::List(_) => "[]interface {}",
            Self::Map(map) if map.0.holds_strings => "map[string]string",
            Self::Map(_) => "map[string]interface {}",
            Self::Time(_) => "time.Time",
            Self::Duration(_) => "time.Duration",
            Self::Zone(_) => "*time.Location",
            Self::Month(_) => "time.Month",
            Self::Weekday(_) => "time.Weekday",
            Self::Version(_) => "*semver.Version",
        }
    }

    /// Nil, false, 0 or empty: what Sprig calls empty, and a JSONPath filter does not pass.
    pub(crate) fn is_zero(&self) -> bool {
        match self {
            Self::Nil => true,
            Self::Bool(flag) => !flag,
            Self::Int(number) | Self::Duration(number) => *number == 0,
            Self::Month(number) | Self::Weekday(number) => *number == 0,
            Self::Float(number) => *number == 0.0,
            Self::String(text) => text.is_empty(),
            Self::Bytes(bytes) => bytes.is_empty(),
            Self::List(items) => items.is_empty(),
            Self::Map(entries) => entries.is_empty(),
            Self::Time(_) | Self::Zone(_) | Self::Version(_) => false,
        }
    }

    /// Roughly the memory that the value would take if it shared nothing.
    pub(crate) fn bytes(&self) -> usize {
        BYTES_PER_STEP.saturating_add(match self {
            Self::String(text) => text.len(),
            Self::Bytes(bytes) => bytes.len(),
            Self::List(list) => list.0.bytes,
            Self::Map(map) => map.0.bytes,
            Self::Version(version) => version.original.len(),
            _ => 0,
        })
    }

    pub(crate) fn depth(&self) -> usize {
        match self {
            Self::List(list) => list.0.depth + 1,
            Self::Map(map) => map.0.depth + 1,
            _ => 0,
        }
    }
}

impl Deref for List {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        &self.0.items
    }
}

impl Deref for Map {
    type Target = BTreeMap<String, Value>;

    fn deref(&self) -> &Self::Target {
        &self.0.items
    }
}

impl From<Vec<Value>> for Value {
    fn from(items: Vec<Value>) -> Self {
        let bytes = items.iter().map(Self::bytes).fold(0, usize::saturating_add);
        let depth = items.iter().map(Self::depth).max().unwrap_or(0);
        Self::List(List(Arc::new(Measured { bytes, depth, holds_strings: false, items })))
    }
}

impl From<BTreeMap<String, Value>> for Value {
    fn from(items: BTreeMap<String, Value>) -> Self {
        Self::Map(Map::new(items, false))
    }
}

impl Map {
    fn new(items: BTreeMap<String, Value>, holds_strings: bool) -> Self {
        let entry_bytes = |(key, value): (&String, &Value)| value.bytes().saturating_add(BYTES_PER_STEP + key.len());
        let bytes = items.iter().map(entry_bytes).fold(0, usize::saturating_add);
        let depth = items.values().map(Value::depth).max().unwrap_or(0);
        Self(Arc::new(Measured { bytes, depth, holds_strings, items }))
    }

    /// A map of the same Go type, as far as the new entries allow.
    pub fn with_entries(&self, items: BTreeMap<String, Value>) -> Self {
        let holds_strings = self.0.holds_strings && items.values().all(|entry| entry.as_str().is_some());
        Self::new(items, holds_strings)
    }

    /// What Go reads at a key that is missing.
    pub(crate) fn zero_entry(&self) -> Value {
        if self.0.holds_strings { "".into() } else { Value::Nil }
    }

    pub(crate) fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Value {
    pub fn list<T: Into<Value>>(items: impl IntoIterator<Item = T>) -> Self {
        items.into_iter().map(Into::into).collect::<Vec<_>>().into()
    }

    /// Go's `map[string]string`, in which a template finds the empty string at a key that is missing.
    pub fn string_map(entries: impl IntoIterator<Item = (String, String)>) -> Self {
        Self::Map(Map::new(entries.into_iter().map(|(key, text)| (key, text.into())).collect(), true))
    }

    pub fn map<K: Into<String>, T: Into<Value>>(entries: impl IntoIterator<Item = (K, T)>) -> Self {
        entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect::<BTreeMap<_, _>>().into()
    }
}

macro_rules! conversions {
    ($($source:ty: |$name:ident| $value:expr,)*) => {$(
        impl From<$source> for Value {
            fn from($name: $source) -> Self {
                $value
            }
        }
    )*};
}

conversions! {
    bool: |flag| Self::Bool(flag),
    i32: |number| Self::Int(number.into()),
    i64: |number| Self::Int(number),
    usize: |number| Self::Int(i64::try_from(number).unwrap_or(i64::MAX)),
    f64: |number| Self::Float(number),
    &str: |text| Self::String(text.into()),
    &String: |text| Self::String(text.as_str().into()),
    String: |text| Self::String(text.into()),
    Arc<str>: |text| Self::String(text),
    &Value: |value| value.clone(),
    Version: |version| Self::Version(Arc::new(version)),
    Zoned: |time| Self::Time(Arc::new(time)),
    Timestamp: |time| time.to_zoned(TimeZone::UTC).into(),
    serde_json::Value: |json| Self::from(&json),
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Nil, Into::into)
    }
}

/// Whole numbers stay whole. [`go::from_json`] reads JSON as Go does, with every number a float.
impl From<&serde_json::Value> for Value {
    fn from(json: &serde_json::Value) -> Self {
        use serde_json::Value as Json;
        match json {
            Json::Null => Self::Nil,
            Json::Bool(flag) => Self::Bool(*flag),
            Json::Number(number) => number.as_i64().map_or_else(|| number.as_f64().into(), Self::Int),
            Json::String(text) => text.into(),
            Json::Array(items) => Self::list(items),
            Json::Object(entries) => Self::map(entries),
        }
    }
}
