//! The places that ignored field managers have set.

use serde_json::Value;
use tiphys_api::cd::names::FIELD_MANAGER;

use super::Sides;
use super::mask::Mask;
use crate::diff::changes;
use crate::managers::{self, Entry};
use crate::value::{items, members};

pub(super) fn add_to(mask: &mut Mask, ignored: &[String], sides: &Sides) {
    if ignored.is_empty() {
        return;
    }
    let entries = Entry::all_of(sides.whole_live);
    let theirs = managers::union(entries.clone().filter(|entry| ignored.iter().any(|name| name == entry.manager())));
    let ours = managers::union(entries.clone().filter(|entry| entry.is_updated_by(FIELD_MANAGER)));
    let (anyones, last_applied) = (managers::union(entries), managers::last_applied(sides.whole_live));
    Place { live: sides.live, last_applied: &last_applied, theirs: &theirs, ours: &ours, anyones: &anyones }
        .add_to(mask);
}

/// One place in the live object, in its last applied configuration, and in three sets of managed fields.
#[derive(Clone, Copy)]
struct Place<'a> {
    live: &'a Value,
    last_applied: &'a Value,
    theirs: &'a Value,
    ours: &'a Value,
    anyones: &'a Value,
}

impl<'a> Place<'a> {
    fn add_to(self, mask: &mut Mask) {
        let mut parts = members(self.anyones).map(|(key, _)| key).filter(|key| *key != ".").peekable();
        if parts.peek().is_none() {
            return self.add_leaf_to(mask);
        }
        for key in parts {
            if let Some(name) = key.strip_prefix("f:") {
                self.below(key, &self.live[name], &self.last_applied[name]).add_to(mask.field_mut(name));
            } else if let Some(index) = find_item(self.live, key) {
                let earlier = find_item(self.last_applied, key).map_or(&Value::Null, |at| &self.last_applied[at]);
                let (item, mask) = (self.below(key, &self.live[index], earlier), mask.item_mut(index));
                mask.is_anothers_item = !item.theirs["."].is_null();
                item.add_to(mask);
            }
        }
    }

    fn below(self, key: &str, live: &'a Value, last_applied: &'a Value) -> Self {
        Self { live, last_applied, theirs: &self.theirs[key], ours: &self.ours[key], anyones: &self.anyones[key] }
    }

    fn add_leaf_to(self, mask: &mut Mask) {
        let is_theirs = !self.theirs.is_null();
        let is_compound = self.live.is_array() || self.live.is_object();
        if is_compound && !self.last_applied.is_null() {
            // Whoever last changed anything in here owns all of it. What they changed is what is not as it was applied,
            // and that still holds once we have written it back with their changes in it.
            if is_theirs || !self.ours.is_null() {
                changes::between(self.last_applied, self.live).iter().for_each(|path| mask.add_path(path));
            }
        } else {
            let is_empty_object = self.live.as_object().is_some_and(|fields| fields.is_empty());
            mask.is_whole |= is_theirs && !is_empty_object && !self.live.is_null();
        }
    }
}

/// The position of the item that a `k:` or `v:` key names. A key that the item lacks has its default there.
fn find_item(list: &Value, key: &str) -> Option<usize> {
    let wanted: Value = serde_json::from_str(key.get(2..)?).ok()?;
    items(list).iter().position(|item| match &wanted {
        Value::Object(keys) => keys.iter().all(|(name, value)| item.get(name).is_none_or(|given| given == value)),
        value => item == value,
    })
}
