//! The two records of who set what: `managedFields`, and the last applied configuration.

use serde_json::Value;
use tiphys_api::cd::names::FIELD_MANAGER;
use tiphys_api::cd::names::annotation::LAST_APPLIED;

use crate::value::{items, members, object_at, text};

/// Under this name Argo CD applied before version 2.5.
const FORMER_FIELD_MANAGER: &str = "argocd-application-controller";

/// One entry of `managedFields`.
#[derive(Clone, Copy)]
pub(crate) struct Entry<'a>(pub(crate) &'a Value);

impl<'a> Entry<'a> {
    pub(crate) fn all_of(object: &'a Value) -> impl Iterator<Item = Self> + Clone {
        items(&object["metadata"]["managedFields"]).iter().map(Self)
    }

    pub(crate) fn manager(self) -> &'a str {
        text(&self.0["manager"])
    }

    /// A tree of `f:NAME` for a field, `k:KEYS` or `v:VALUE` for a list's item, and `.` for the parent itself.
    pub(crate) fn fields(self) -> &'a Value {
        &self.0["fieldsV1"]
    }

    /// Whether `manager` made it by a server-side apply.
    pub(crate) fn is_applied_by(self, manager: &str) -> bool {
        self.is(manager, "Apply")
    }

    /// Whether `manager` made it by any other write of the object itself.
    pub(crate) fn is_updated_by(self, manager: &str) -> bool {
        self.is(manager, "Update")
    }

    fn is(self, manager: &str, operation: &str) -> bool {
        self.manager() == manager && self.0["operation"] == operation && text(&self.0["subresource"]).is_empty()
    }

    pub(crate) fn is_ours(self) -> bool {
        matches!(self.manager(), FIELD_MANAGER | FORMER_FIELD_MANAGER)
    }

    /// Whether it holds `key` among the `labels` or the `annotations`.
    pub(crate) fn holds(self, map: &str, key: &str) -> bool {
        !self.fields()["f:metadata"][format!("f:{map}")][format!("f:{key}")].is_null()
    }
}

/// All the fields of some entries as one tree, or null if there are none.
pub(crate) fn union<'a>(entries: impl IntoIterator<Item = Entry<'a>>) -> Value {
    let mut all = Value::Null;
    entries.into_iter().for_each(|entry| add_fields(&mut all, entry.fields()));
    all
}

pub(crate) fn add_fields(all: &mut Value, more: &Value) {
    let all = object_at(all, &[]);
    members(more).for_each(|(name, below)| add_fields(all.entry(name).or_insert(Value::Null), below));
}

/// The manifest of the last client-side apply, or null.
pub(crate) fn last_applied(live: &Value) -> Value {
    let manifest = serde_json::from_str(text(&live["metadata"]["annotations"][LAST_APPLIED])).ok();
    manifest.filter(Value::is_object).unwrap_or_default()
}
