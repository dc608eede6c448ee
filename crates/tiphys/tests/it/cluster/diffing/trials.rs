//! One change of one object, in git or by hand, and what must come of it.

use serde_json::{Value, json};
use tiphys_api::cd::names::annotation::LAST_APPLIED;

use super::server::Server;
use crate::cluster::harness::documents;

/// Annotations that are records rather than content.
const RECORDS: [&str; 4] = [
    LAST_APPLIED,
    "deployment.kubernetes.io/revision",
    "deprecated.daemonset.template.generation",
    "endpoints.kubernetes.io/last-change-trigger-time",
];

/// What makes an object, or a defined kind, another one.
const IDENTITY: [&str; 7] =
    ["", "/apiVersion", "/kind", "/metadata", "/metadata/name", "/spec/names/kind", "/spec/scope"];

/// What is wrong, if anything. A change that the server would not take by any means proves nothing, and is `Ok(false)`.
pub(super) type Verdict = Result<bool, String>;

/// Puts a value at a JSON pointer or, with null, removes what is there.
#[derive(Clone, Debug)]
pub(super) struct Change(pub(super) String, pub(super) Value);

impl Change {
    pub(super) fn make(&self, object: &mut Value) {
        let (parent, last) = self.0.rsplit_once('/').unwrap();
        match (object.pointer_mut(parent), self.1.clone()) {
            (Some(Value::Object(fields)), Value::Null) => drop(fields.remove(last)),
            (Some(Value::Object(fields)), value) => drop(fields.insert(last.to_owned(), value)),
            (Some(Value::Array(items)), Value::Null) => drop(items.remove(last.parse().unwrap())),
            (Some(Value::Array(items)), value) => items[last.parse::<usize>().unwrap()] = value,
            _ => {}
        }
    }

    pub(super) fn made_to(&self, object: &Value) -> Value {
        let mut changed = object.clone();
        self.make(&mut changed);
        changed
    }
}

pub(super) fn objects() -> Vec<Value> {
    documents(include_str!("objects.yaml"))
}

pub(super) fn named(object: &Value, name: &str) -> Value {
    serde_json::from_str(&object.to_string().replace("NAME", name)).unwrap()
}

/// The removal of each part of a manifest, and another value for each scalar.
pub(super) fn changes(manifest: &Value) -> Vec<Change> {
    fn collect(value: &Value, pointer: String, changes: &mut Vec<Change>) {
        let other = match value {
            Value::Object(fields) => {
                fields.iter().for_each(|(name, field)| collect(field, format!("{pointer}/{name}"), changes));
                None
            }
            Value::Array(items) => {
                items.iter().enumerate().for_each(|(index, item)| collect(item, format!("{pointer}/{index}"), changes));
                (items.len() > 1).then(|| items.iter().rev().cloned().collect())
            }
            Value::String(text) if text.starts_with(|c: char| c.is_ascii_digit()) => Some(format!("1{text}").into()),
            Value::String(text) => Some(format!("{text}x").into()),
            Value::Number(number) => Some(json!(number.as_u64().unwrap_or(0) + 1)),
            Value::Bool(flag) => Some(json!(!flag)),
            Value::Null => return,
        };
        changes.extend(other.into_iter().chain([Value::Null]).map(|value| Change(pointer.clone(), value)));
    }
    let mut changes = Vec::new();
    collect(manifest, String::new(), &mut changes);
    let is_identity = |pointer: &str| IDENTITY.contains(&pointer);
    changes.retain(|Change(pointer, value)| {
        // A replace takes such an item without its key, but no server-side apply does.
        let is_unappliable = pointer == "/secrets/0/name" && value.is_null();
        !is_identity(pointer)
            && !is_unappliable
            && !pointer.starts_with("/status")
            && !value.to_string().contains("NAME")
    });
    changes
}

/// What an object holds, without what changes by itself or is chosen at random.
pub(super) fn content(mut object: Value) -> Value {
    let mut annotations = object["metadata"]["annotations"].as_object().cloned().unwrap_or_default();
    annotations.retain(|key, _| !RECORDS.contains(&key.as_str()));
    object["metadata"] = json!({"labels": object["metadata"]["labels"], "annotations": annotations});
    object["status"] = Value::Null;
    for port in object.pointer_mut("/spec/ports").and_then(Value::as_array_mut).into_iter().flatten() {
        port["nodePort"] = port["nodePort"].is_number().into();
    }
    object
}

fn refused((_, message): (u16, String)) -> String {
    format!("the write was refused: {message}")
}

fn settle(server: &Server, manifest: &Value) -> Result<Value, String> {
    let live = server.sync(manifest).map_err(refused)?;
    match server.drift(manifest).as_str() {
        "" => Ok(content(live)),
        drift => Err(format!("a sync left drift: {drift}")),
    }
}

/// After git goes from `before` to `after`, the object must show drift if a sync changes it, and become `after`.
pub(super) fn commit(server: &Server, before: &Value, after: &Value) -> Verdict {
    let old = settle(server, before)?;
    let Ok(ideal) = server.ideal(after).map(content) else { return Ok(false) };
    let drift = server.drift(after);
    let new = settle(server, after)?;
    if new != ideal {
        return Err(format!("the sync gave\n{new}\nand not\n{ideal}"));
    }
    if drift.is_empty() && new != old { Err("the change did not show as drift".into()) } else { Ok(true) }
}

/// A hand edit that takes away something that git sets must show as drift, and a sync must bring it back.
pub(super) fn hand_edit(server: &Server, manifest: &Value, change: &Change) -> Verdict {
    let old = settle(server, manifest)?;
    let Ok(edited) = server.edit(manifest, "kubectl-edit", |live| change.make(live)).map(content) else {
        return Ok(false);
    };
    let given = manifest.pointer(&change.0).unwrap_or(&Value::Null);
    let sets_nothing = [json!({}), json!([]), json!(""), Value::Null].contains(given);
    let is_kept = |now: &Value| old.pointer(&change.0).is_none_or(|old| holds(now.pointer(&change.0), old, given));
    if edited == old || (sets_nothing && server.drift(manifest).is_empty()) {
        return Ok(false);
    }
    if server.drift(manifest).is_empty() && !is_kept(&edited) {
        return Err("the edit did not show as drift".into());
    }
    let healed = settle(server, manifest)?;
    if is_within(&old, &healed) { Ok(true) } else { Err(format!("the sync gave\n{healed}\nand not\n{old}")) }
}

/// Whether what git gives at one place is still as the server first stored it.
fn holds(now: Option<&Value>, old: &Value, given: &Value) -> bool {
    match (now, given) {
        (Some(now), Value::Object(given)) => {
            given.iter().all(|(name, given)| old.get(name).is_none_or(|old| holds(now.get(name), old, given)))
        }
        (now, _) => now == Some(old),
    }
}

/// An edit may leave items behind that git never named, such as a renamed variable.
fn is_within(old: &Value, healed: &Value) -> bool {
    match (old, healed) {
        (Value::Object(old), _) => old.iter().all(|(name, old)| is_within(old, &healed[name])),
        (Value::Array(old), Value::Array(healed)) => {
            let mut healed = healed.iter();
            old.iter().all(|old| healed.any(|item| is_within(old, item)))
        }
        _ => old == healed,
    }
}
