//! The patch that turns a live object into the merge's result. It names only what changes.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use crate::shape::{List, Shape};

type Fields = Map<String, Value>;

/// A strategic merge patch or, for [`Shape::unknown`], a JSON merge patch.
pub(super) fn between(before: &Value, after: &Value, shape: &Shape) -> Value {
    let (Value::Object(before), Value::Object(after)) = (before, after) else { return after.clone() };
    if shape.is_patched_whole {
        return after.clone().into();
    }
    let removed = before.keys().filter(|name| !after.contains_key(*name));
    let mut patch: Fields = removed.map(|name| (name.clone(), Value::Null)).collect();
    for (name, new) in after {
        let (old, shape) = (before.get(name).unwrap_or(&Value::Null), shape.field(name));
        match (old, new, shape.merged_list(false)) {
            _ if old == new => {}
            (Value::Array(old), Value::Array(new), Some(list)) => {
                add_list(&mut patch, name, [old, new], list, shape.item())
            }
            _ => drop(patch.insert(name.clone(), between(old, new, shape))),
        }
    }
    patch.into()
}

fn add_list(patch: &mut Fields, name: &str, [before, after]: [&[Value]; 2], list: &List, shape: &Shape) {
    let Some(key) = &list.patch_key else {
        let missing_from =
            |list: &[Value], items: &[Value]| Vec::from_iter(items.iter().filter(|item| !list.contains(item)).cloned());
        let edits = [
            (name.to_owned(), missing_from(before, after)),
            (format!("$deleteFromPrimitiveList/{name}"), missing_from(after, before)),
        ];
        return patch.extend(
            edits.into_iter().filter(|(_, items)| !items.is_empty()).map(|(name, items)| (name, items.into())),
        );
    };
    // The patch's key does not tell a TCP port from its UDP twin, nor two variables of one name.
    if !is_told_apart_by(before, key) || !is_told_apart_by(after, key) {
        let mut items = after.to_vec();
        // Even then each item must have the key. Charts leave an image pull secret's name empty.
        for item in items.iter_mut().filter_map(Value::as_object_mut) {
            item.entry(key).or_insert("".into());
        }
        items.push(json!({"$patch": "replace"}));
        patch.insert(name.to_owned(), items.into());
        return;
    }
    let mut edits = Vec::new();
    for new in after {
        let old = before.iter().find(|old| old[key] == new[key]).unwrap_or(&Value::Null);
        if old != new {
            let mut edit = between(old, new, shape);
            edit[key] = new[key].clone();
            edits.push(edit);
        }
    }
    let removed = before.iter().filter(|old| after.iter().all(|new| new[key] != old[key]));
    edits.extend(removed.map(|old| json!({"$patch": "delete", key: old[key]})));
    patch.extend((!edits.is_empty()).then(|| (name.to_owned(), edits.into())));
    if !after.is_empty() {
        patch.insert(format!("$setElementOrder/{name}"), after.iter().map(|item| json!({key: item[key]})).collect());
    }
}

fn is_told_apart_by(items: &[Value], key: &str) -> bool {
    let mut seen = HashSet::new();
    items.iter().all(|item| !item[key].is_null() && seen.insert(&item[key]))
}
