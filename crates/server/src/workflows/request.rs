//! The body of a request, read as Go reads it: names in any case, and `null` for what is not given.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::Failure;

pub(super) struct Request {
    /// Where it is in the body: empty, or a name and a dot.
    place: String,
    fields: Map<String, Value>,
}

impl Request {
    pub(super) fn new(body: Value) -> Result<Self, Failure> {
        let Value::Object(fields) = body else { return Err(Failure::invalid("the body must be a JSON object")) };
        Ok(Self { place: String::new(), fields })
    }

    pub(super) fn take<T: DeserializeOwned + Default>(&mut self, name: &str) -> Result<T, Failure> {
        let key = self.fields.keys().find(|key| key.eq_ignore_ascii_case(name)).cloned();
        let value = key.and_then(|key| self.fields.remove(&key)).filter(|value| !value.is_null());
        let read = value.map(serde_json::from_value).transpose();
        read.map(Option::unwrap_or_default).map_err(|error| Failure::invalid(format!("{}{name}: {error}", self.place)))
    }

    /// `None` for an empty text too.
    pub(super) fn given(&mut self, name: &str) -> Result<Option<String>, Failure> {
        Ok(Some(self.take::<String>(name)?).filter(|text| !text.is_empty()))
    }

    pub(super) fn inner(&mut self, name: &str) -> Result<Self, Failure> {
        Ok(Self { fields: self.take(name)?, place: format!("{}{name}.", self.place) })
    }

    /// Whether its `createOptions` ask for a dry run.
    pub(super) fn is_dry_run(&mut self) -> Result<bool, Failure> {
        let mut options = self.inner("createOptions")?;
        let stages: Vec<String> = options.take("dryRun")?;
        options.finish(&["fieldManager", "fieldValidation", "kind", "apiVersion"])?;
        Ok(!stages.is_empty())
    }

    /// Refuses what has not been taken, unless it is `spare`: it repeats the path, or has no effect in Argo either.
    pub(super) fn finish(self, spare: &[&str]) -> Result<(), Failure> {
        let is_spare = |key: &str| spare.iter().any(|name| name.eq_ignore_ascii_case(key));
        match self.fields.iter().find(|(key, value)| !value.is_null() && !is_spare(key)) {
            Some((key, _)) => Err(Failure::invalid(format!("{}{key}: the request has no such field", self.place))),
            None => Ok(()),
        }
    }
}

/// Splits each `NAME=VALUE`.
pub(super) fn pairs<'a>(field: &str, texts: impl Iterator<Item = &'a str>) -> Result<Vec<(String, String)>, Failure> {
    let split = |text: &str| match text.split_once('=') {
        Some((name, value)) if !name.is_empty() => Ok((name.to_owned(), value.to_owned())),
        _ => Err(Failure::invalid(format!("{field}: expected NAME=VALUE, found {text:?}"))),
    };
    texts.filter(|text| !text.is_empty()).map(split).collect()
}
