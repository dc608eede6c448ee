//! What git used to set, which tells a field that it has dropped from one that it never had.

use serde_json::Value;
use tiphys_api::cd::names::FIELD_MANAGER;
use tiphys_template::go;

use super::secret;
use crate::managers::{self, Entry};
use crate::resource::ResourceKey;
use crate::value::{is_zero, take};

/// The records that a live object keeps of our earlier writes.
pub(super) struct Records {
    manifest: Value,
    applied: Value,
    updated: Value,
}

impl Records {
    pub(super) fn of(live: &Value, is_custom: bool) -> Self {
        let ours = Entry::all_of(live).filter(|entry| entry.manager() == FIELD_MANAGER);
        let mut manifest = managers::last_applied(live);
        let mut applied = managers::union(ours.clone().filter(|entry| entry.is_applied_by(FIELD_MANAGER)));
        let updated = managers::union(ours.filter(|entry| entry.is_updated_by(FIELD_MANAGER)));
        if manifest.is_null() && applied.is_null() {
            applied = free_of_defaults(updated.clone(), is_custom);
        }
        if ResourceKey::of(live).is_secret() {
            secret::fold_string_data(&mut manifest);
            if let Some(keys) = take(&mut applied, &["f:stringData"]) {
                managers::add_fields(&mut applied["f:data"], &keys);
            }
        }
        Self { manifest, applied, updated }
    }

    pub(super) fn past(&self, is_server_side: bool) -> Past<'_> {
        let Self { manifest, applied, updated } = self;
        Past { manifest, applied, updated, is_manifest_stale: is_server_side && !applied.is_null() }
    }
}

/// A plain write owns the server's defaults too, so its record is believed only where there are none, or they are known.
fn free_of_defaults(mut fields: Value, is_custom: bool) -> Value {
    if let Some(fields) = fields.as_object_mut() {
        fields.retain(|name, _| matches!(name.as_str(), "f:data" | "f:binaryData") || (is_custom && name == "f:spec"));
    }
    fields
}

/// One place in the [`Records`].
#[derive(Clone, Copy)]
pub(super) struct Past<'a> {
    /// What the last applied configuration has here.
    pub(super) manifest: &'a Value,
    applied: &'a Value,
    updated: &'a Value,
    /// A server-side apply may have come after it.
    is_manifest_stale: bool,
}

impl<'a> Past<'a> {
    pub(super) const NONE: Self =
        Self { manifest: &Value::Null, applied: &Value::Null, updated: &Value::Null, is_manifest_stale: false };

    pub(super) fn field(self, name: &str) -> Self {
        self.below(&self.manifest[name], || format!("f:{name}"))
    }

    /// The item of a merged list that has this identity, and was `manifest` when last applied.
    pub(super) fn item(self, identity: &Value, manifest: Option<&'a Value>) -> Self {
        let prefix = if identity.is_object() { 'k' } else { 'v' };
        self.below(manifest.unwrap_or(&Value::Null), || format!("{prefix}:{}", go::to_json(identity)))
    }

    /// An item of a list that is replaced whole. No manager is recorded for it.
    pub(super) fn position(self, index: usize) -> Self {
        Self { manifest: &self.manifest[index], ..Self::NONE }
    }

    fn below(self, manifest: &'a Value, key: impl FnOnce() -> String) -> Self {
        if self.applied.is_null() && self.updated.is_null() {
            return Self { manifest, ..self };
        }
        let key = key();
        Self { manifest, applied: &self.applied[&key], updated: &self.updated[&key], ..self }
    }

    /// Whether git used to set what is now `live` here. A zero that became something else set nothing.
    pub(super) fn was_set(self, live: &Value) -> bool {
        let was_given = !self.manifest.is_null() && (self.manifest == live || !is_zero(self.manifest));
        !self.applied.is_null() || (was_given && (!self.is_manifest_stale || !self.updated.is_null()))
    }

    pub(super) fn has_applied_no_part(self) -> bool {
        is_leaf(self.applied)
    }

    /// Whether this is owned as one value, and nobody has changed it since our last client-side apply.
    pub(super) fn is_wholly_ours(self) -> bool {
        is_leaf(self.updated)
    }
}

fn is_leaf(fields: &Value) -> bool {
    fields.as_object().is_some_and(|parts| parts.is_empty())
}
