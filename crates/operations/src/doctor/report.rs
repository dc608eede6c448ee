//! What the doctor has found.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde_json::Value;
use tiphys_api::cd::Application;

use crate::cluster::document;

/// From the worst down.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gravity {
    /// It would fail, or be refused.
    Unsupported,
    /// It would work in another way.
    Different,
    /// It could not be looked at from here.
    Unchecked,
    /// It stands in the way of no switch.
    Note,
}

impl Gravity {
    pub const ALL: [Self; 4] = [Self::Unsupported, Self::Different, Self::Unchecked, Self::Note];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Unsupported => "unsupported",
            Self::Different => "different",
            Self::Unchecked => "unchecked",
            Self::Note => "note",
        }
    }
}

/// An object, or with no name all those of a kind.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Subject {
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

impl Subject {
    pub(super) fn new(kind: &str, namespace: &str, name: &str) -> Self {
        Self { kind: kind.to_owned(), namespace: namespace.to_owned(), name: name.to_owned() }
    }

    pub(super) fn of(object: &Value) -> Self {
        let [namespace, name] = ["namespace", "name"].map(|field| document::metadata(object, field));
        Self::new(object["kind"].as_str().unwrap_or_default(), namespace, name)
    }

    pub(super) fn of_app(app: &Application) -> Self {
        Self::new(Application::KIND, app.namespace(), app.name())
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kind, namespace, name } = self;
        match (namespace.is_empty(), name.is_empty()) {
            (true, true) => write!(f, "{kind}"),
            (true, false) => write!(f, "{kind} {name}"),
            (false, true) => write!(f, "{kind} in {namespace}"),
            (false, false) => write!(f, "{kind} {namespace}/{name}"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    pub subject: Subject,
    pub gravity: Gravity,
    /// The path within the subject. Empty for all of it.
    pub field: String,
    /// It never holds the value of a Secret, a flag or a variable.
    pub message: String,
}

#[derive(Debug, Default)]
pub struct Report {
    /// By subject. What several users of one template find in it is here once.
    pub findings: BTreeSet<Finding>,
    /// How many objects of each kind were read.
    pub checked: BTreeMap<&'static str, usize>,
    /// How many apps were rendered and compared with what Argo CD had recorded.
    pub compared_apps: usize,
}

impl Report {
    pub fn count(&self, gravity: Gravity) -> usize {
        self.findings.iter().filter(|finding| finding.gravity == gravity).count()
    }

    pub fn is_clean(&self) -> bool {
        self.count(Gravity::Note) == self.findings.len()
    }

    pub(super) fn add(&mut self, gravity: Gravity, subject: &Subject, field: &str, message: impl fmt::Display) {
        let (subject, field, message) = (subject.clone(), field.to_owned(), message.to_string());
        self.findings.insert(Finding { subject, gravity, field, message });
    }
}
