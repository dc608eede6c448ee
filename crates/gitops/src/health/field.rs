//! Reading the status of an object whose schema is unknown. Whatever is absent or of another type reads as empty.

use serde_json::Value;
use tiphys_api::cd::HealthStatusCode;

use super::Health;
use crate::discovery::split_api_version;

#[derive(Clone, Copy)]
pub(crate) struct Field<'a>(pub(crate) &'a Value);

impl<'a> Field<'a> {
    /// `path` has a dot between keys.
    pub(crate) fn at(self, path: &str) -> Self {
        Self(path.split('.').fold(self.0, |value, key| &value[key]))
    }

    pub(crate) fn has(self, path: &str) -> bool {
        !self.at(path).0.is_null()
    }

    pub(crate) fn is_true(self, path: &str) -> bool {
        self.at(path).0 == true
    }

    pub(crate) fn text(self, path: &str) -> &'a str {
        self.at(path).0.as_str().unwrap_or_default()
    }

    /// Some controllers write their numbers as text.
    pub(super) fn number(self, path: &str) -> Option<i64> {
        self.at(path).0.as_i64().or_else(|| self.text(path).parse().ok())
    }

    /// Kubernetes leaves a zero out.
    pub(crate) fn count(self, path: &str) -> i64 {
        self.number(path).unwrap_or(0)
    }

    pub(crate) fn items(self, path: &str) -> impl DoubleEndedIterator<Item = Self> + Clone + use<'a> {
        self.at(path).0.as_array().into_iter().flatten().map(Self)
    }

    pub(crate) fn has_items(self, path: &str) -> bool {
        self.items(path).next().is_some()
    }

    pub(super) fn group_and_kind(self) -> (&'a str, &'a str) {
        (split_api_version(self.text("apiVersion")).0, self.text("kind"))
    }

    pub(crate) fn name(self) -> &'a str {
        self.text("metadata.name")
    }

    pub(super) fn annotation(self, key: &str) -> Option<&'a str> {
        self.0["metadata"]["annotations"][key].as_str()
    }

    pub(super) fn generation(self) -> i64 {
        self.count("metadata.generation")
    }

    /// Whether the object's controller has yet to see its latest spec.
    pub(super) fn is_unobserved(self) -> bool {
        self.count("status.observedGeneration") < self.generation()
    }

    /// The object's `status.conditions`.
    pub(super) fn conditions(self) -> Conditions<'a> {
        self.conditions_at("status.conditions")
    }

    pub(super) fn conditions_at(self, path: &str) -> Conditions<'a> {
        Conditions(self.at(path).0.as_array().map_or(&[], Vec::as_slice))
    }
}

/// A condition's type and status, and what they mean for health.
pub(super) type Sign = (&'static str, &'static str, HealthStatusCode);

#[derive(Clone, Copy)]
pub(super) struct Conditions<'a>(&'a [Value]);

impl<'a> Conditions<'a> {
    pub(super) fn iter(self) -> impl DoubleEndedIterator<Item = Condition<'a>> {
        self.0.iter().map(Field).map(|entry| Condition {
            kind: entry.text("type"),
            status: entry.text("status"),
            reason: entry.text("reason"),
            message: entry.text("message"),
            generation: entry.number("observedGeneration"),
        })
    }

    pub(super) fn of_type(self, kind: &str) -> Option<Condition<'a>> {
        self.iter().find(|condition| condition.kind == kind)
    }

    pub(super) fn find(self, kind: &str, status: &str) -> Option<Condition<'a>> {
        self.iter().find(|condition| condition.kind == kind && condition.status == status)
    }

    /// By the first of `signs` that is present. The order of the conditions themselves means nothing.
    pub(super) fn judge(self, signs: &[Sign]) -> Option<Health> {
        signs.iter().find_map(|&(kind, status, meaning)| Some(self.find(kind, status)?.means(meaning)))
    }

    /// Whether a condition says that it is about an earlier spec.
    pub(super) fn predate(self, generation: i64) -> bool {
        self.iter().any(|condition| condition.predates(generation))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Condition<'a> {
    pub(super) kind: &'a str,
    pub(super) status: &'a str,
    pub(super) reason: &'a str,
    pub(super) message: &'a str,
    generation: Option<i64>,
}

impl Condition<'_> {
    pub(super) fn is_true(self) -> bool {
        self.status == "True"
    }

    pub(super) fn predates(self, generation: i64) -> bool {
        self.generation.is_some_and(|observed| observed < generation)
    }

    /// Bad news without a message is explained by its reason.
    pub(super) fn means(self, status: HealthStatusCode) -> Health {
        let is_explained = !self.message.is_empty() || status == HealthStatusCode::Healthy;
        Health::new(status, if is_explained { self.message } else { self.reason })
    }
}
