//! Handing the fields of earlier client-side applies to our server-side apply, which can remove only what it owns.

use serde_json::{Value, json};
use tiphys_api::cd::names::FIELD_MANAGER;

use crate::managers::{self, Entry};
use crate::value::take;

/// The merge patch that rewrites `managedFields`, if `former` has an entry or `includes_own` and we have a plain one.
pub(super) fn patch(live: &Value, former: Option<&str>, includes_own: bool) -> Option<Value> {
    let is_migrated = |entry: &Entry| {
        former.is_some_and(|former| entry.is_updated_by(former)) || (includes_own && entry.is_updated_by(FIELD_MANAGER))
    };
    let first = Entry::all_of(live).find(is_migrated)?;
    let (merged, kept): (Vec<_>, Vec<_>) =
        Entry::all_of(live).partition(|entry| is_migrated(entry) || entry.is_applied_by(FIELD_MANAGER));

    let mut fields = managers::union(merged);
    // A kind with no status subresource would lose its status to the next apply.
    take(&mut fields, &["f:status"]);
    let mut ours = first.0.clone();
    for (name, value) in [("manager", FIELD_MANAGER.into()), ("operation", "Apply".into()), ("fieldsV1", fields)] {
        ours[name] = value;
    }
    let entries = Vec::from_iter([&ours].into_iter().chain(kept.iter().map(|entry| entry.0)));
    Some(json!({"metadata": {"managedFields": entries, "resourceVersion": live["metadata"]["resourceVersion"]}}))
}
