//! What a handler is given, and what it gives back.

use std::sync::{Arc, Mutex, PoisonError};

use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, HeaderValue};
use futures_util::stream::BoxStream;
use serde_json::Value;
use tiphys_api::json::Json;
use tiphys_operations::Caller;

use super::decode::Malformed;
use crate::Failure;

pub(crate) type Reply = Result<Value, Failure>;
pub(crate) type Replies = BoxStream<'static, Result<Document, Failure>>;

/// JSON in the form in which it is at hand, so that what is held as text goes out over REST without being parsed.
pub(crate) enum Document {
    Tree(Value),
    Text(String),
}

impl Document {
    pub(super) fn into_tree(self) -> Value {
        match self {
            Self::Tree(value) => value,
            Self::Text(text) => serde_json::from_str(&text).unwrap_or_default(),
        }
    }
}

/// A reply whose `items` are made one at a time, since all of them as trees would take many times their text.
pub(crate) struct Listing {
    pub(crate) metadata: Value,
    pub(crate) items: Box<dyn Iterator<Item = Document>>,
}

pub(super) enum Outcome {
    One(Value),
    Listing(Listing),
    Stream(Replies),
}

/// One request, however it came. Fields are named by dotted paths, and one that is absent has its zero value.
pub(crate) struct Call<C = Caller> {
    pub(crate) caller: C,
    pub(crate) head: Parts,
    pub(crate) request: Value,
    pub(super) headers: Arc<Mutex<HeaderMap>>,
}

impl<C> Call<C> {
    pub(crate) fn at(&self, path: &str) -> &Value {
        path.split('.').fold(&self.request, |value, name| &value[name])
    }

    pub(crate) fn text(&self, path: &str) -> &str {
        self.at(path).as_str().unwrap_or_default()
    }

    /// A text that is not empty.
    pub(crate) fn given(&self, path: &str) -> Option<&str> {
        Some(self.text(path)).filter(|text| !text.is_empty())
    }

    pub(crate) fn flag(&self, path: &str) -> bool {
        self.at(path) == true
    }

    pub(crate) fn number(&self, path: &str) -> i64 {
        self.at(path).as_i64().unwrap_or_default()
    }

    pub(crate) fn items(&self, path: &str) -> &[Value] {
        self.at(path).as_array().map_or(&[], Vec::as_slice)
    }

    pub(crate) fn texts(&self, path: &str) -> Vec<String> {
        self.items(path).iter().filter_map(Value::as_str).map(str::to_owned).collect()
    }

    /// A field whose text is JSON.
    pub(crate) fn json(&self, path: &str) -> Result<Value, Failure> {
        parse(path, self.text(path))
    }

    /// A list of those. An empty text stands for none.
    pub(crate) fn jsons(&self, path: &str) -> Result<Vec<Value>, Failure> {
        let texts = self.items(path).iter().filter_map(Value::as_str).filter(|text| !matches!(*text, "" | "null"));
        texts.map(|text| parse(path, text)).collect()
    }

    /// One that must be there.
    pub(crate) fn object<T: Json>(&self, path: &str) -> Result<T, Failure> {
        match self.at(path) {
            Value::Null => Err(Failure::invalid(format!("the request has no {path}"))),
            value => T::from_json(value.clone()).map_err(|error| Failure::invalid(format!("{path}: {error}"))),
        }
    }

    /// Adds a header to the response.
    pub(crate) fn set_header(&self, name: HeaderName, value: HeaderValue) {
        self.headers.lock().unwrap_or_else(PoisonError::into_inner).append(name, value);
    }
}

fn parse(path: &str, text: &str) -> Result<Value, Failure> {
    serde_json::from_str(text).map_err(|error| Failure::invalid(format!("{path} is not JSON: {error}")))
}

impl From<Malformed> for Failure {
    fn from(Malformed { path, problem }: Malformed) -> Self {
        let place = if path.is_empty() { "the request".to_owned() } else { path.join(".") };
        Self::invalid(format!("{place} is malformed: {problem}"))
    }
}
