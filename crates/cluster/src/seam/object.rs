//! An object of any kind, of which only the metadata has to make sense.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use tiphys_api::json::Json;
use tiphys_api::k8s::{ManagedFieldsEntry, ObjectMeta, OwnerReference, Time};

/// The rest stays text until it is asked for. So a malformed object cannot fail the list or watch that it came in, and
/// the echo of a large write costs little.
#[derive(Clone, Debug, Default)]
pub struct Object {
    pub metadata: ObjectMeta,
    fields: Arc<[(String, Box<RawValue>)]>,
}

/// The API server holds every kind's metadata to these types.
#[derive(Deserialize)]
#[serde(remote = "ObjectMeta", rename_all = "camelCase")]
struct Metadata {
    annotations: Option<BTreeMap<String, String>>,
    creation_timestamp: Option<Time>,
    deletion_grace_period_seconds: Option<i64>,
    deletion_timestamp: Option<Time>,
    finalizers: Option<Vec<String>>,
    generate_name: Option<String>,
    generation: Option<i64>,
    labels: Option<BTreeMap<String, String>>,
    /// As large and as deep as the object, and of no use here.
    #[serde(skip)]
    managed_fields: Option<Vec<ManagedFieldsEntry>>,
    name: Option<String>,
    namespace: Option<String>,
    owner_references: Option<Vec<OwnerReference>>,
    resource_version: Option<String>,
    self_link: Option<String>,
    uid: Option<String>,
}

#[derive(Deserialize)]
struct Head(#[serde(with = "Metadata")] ObjectMeta);

struct Fields;

impl<'de> Visitor<'de> for Fields {
    type Value = Object;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Object, A::Error> {
        let (mut head, mut fields) = (None, Vec::new());
        while let Some(name) = entries.next_key::<String>()? {
            if name == "metadata" {
                head = entries.next_value()?;
            } else {
                fields.push((name, entries.next_value()?));
            }
        }
        Ok(Object { metadata: head.map(|Head(metadata)| metadata).unwrap_or_default(), fields: fields.into() })
    }
}

impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Fields)
    }
}

impl Object {
    pub fn parse(text: &str) -> serde_json::Result<Self> {
        serde_json::from_str(text)
    }

    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    pub fn namespace(&self) -> &str {
        self.metadata.namespace.as_deref().unwrap_or_default()
    }

    pub fn uid(&self) -> &str {
        self.metadata.uid.as_deref().unwrap_or_default()
    }

    /// Of two versions of one kind, the greater is the later.
    pub fn version(&self) -> u64 {
        version(&self.metadata)
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.metadata.labels.as_ref()?.get(key).map(String::as_str)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata.annotations.as_ref()?.get(key).map(String::as_str)
    }

    pub fn is_being_deleted(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    /// One top-level field, or null. It fails if the field is nested deeper than JSON is read.
    pub fn field(&self, name: &str) -> Result<Value, String> {
        let parsed = self.text(name).map(serde_json::from_str).transpose();
        parsed.map(Option::unwrap_or_default).map_err(|error| format!("{name}: {error}"))
    }

    /// A few parts of one top-level field, read without building the rest.
    pub(crate) fn read<'o, T: Deserialize<'o>>(&'o self, name: &str) -> Option<T> {
        serde_json::from_str(self.text(name)?).ok()
    }

    pub fn to_json(&self) -> Result<Value, String> {
        let fields = self.fields.iter().map(|(name, _)| Ok((name.clone(), self.field(name)?)));
        let mut json = fields.collect::<Result<Map<_, _>, String>>()?;
        json.insert("metadata".to_owned(), self.metadata.to_json());
        Ok(json.into())
    }

    /// As much of a `T` as can be read.
    pub(crate) fn salvage<T: Json>(&self) -> T {
        let readable = self.fields.iter().filter_map(|(name, _)| Some((name.clone(), self.field(name).ok()?)));
        let json = readable.chain([("metadata".to_owned(), self.metadata.to_json())]).collect();
        T::from_json_with_problems(Value::Object(json)).0
    }

    /// The members, if this is a list.
    pub fn items(&self) -> Vec<Self> {
        self.read("items").unwrap_or_default()
    }

    pub(crate) fn text(&self, name: &str) -> Option<&str> {
        self.fields.iter().find(|(it, _)| it == name).map(|(_, text)| text.get())
    }
}

pub(crate) fn version(metadata: &ObjectMeta) -> u64 {
    metadata.resource_version.as_ref().and_then(|version| version.parse().ok()).unwrap_or_default()
}

/// The JSON merge patch that turns `old` into `new`, if they differ. It leaves alone what neither has.
pub fn merge_diff(old: &Value, new: Value) -> Option<Value> {
    let (old, new) = match (old, new) {
        (Value::Object(old), Value::Object(new)) => (old, new),
        (old, new) => return (*old != new).then_some(new),
    };
    let removed = old.keys().filter(|key| !new.contains_key(*key));
    let mut patch: Map<_, _> = removed.map(|key| (key.clone(), Value::Null)).collect();
    for (key, value) in new {
        let change = merge_diff(old.get(&key).unwrap_or(&Value::Null), value);
        patch.extend(change.map(|change| (key, change)));
    }
    (!patch.is_empty()).then(|| patch.into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_diff_holds_only_what_changed_and_nulls_what_went() {
        let old = json!({"same": 1, "gone": 2, "inner": {"same": [1], "list": [1]}});
        let new = json!({"same": 1, "added": {}, "inner": {"same": [1], "list": [1, 2]}});
        assert_eq!(merge_diff(&old, new), Some(json!({"gone": null, "added": {}, "inner": {"list": [1, 2]}})));
        assert_eq!(merge_diff(&old, old.clone()), None);
    }

    #[test]
    fn an_object_too_deep_to_read_spoils_only_itself() {
        let deep = format!("{}1{}", r#"{"a":"#.repeat(5000), "}".repeat(5000));
        let bad = format!(r#"{{"metadata": {{"name": "bad", "managedFields": [{deep}]}}, "spec": {deep}}}"#);
        let list = Object::parse(&format!(r#"{{"items": [{bad}, {{"spec": 1}}]}}"#)).unwrap().items();
        assert_eq!(list[0].name(), "bad");
        assert!(list[0].to_json().unwrap_err().starts_with("spec: recursion limit"));
        assert_eq!(list[1].field("spec"), Ok(json!(1)));
    }
}
