//! Kubernetes objects of any kind: whole where an app manages them, and in summary otherwise.

mod inventory;
mod key;
mod links;
mod summary;

use std::fmt;
use std::sync::Arc;

use serde_json::Value;
use tiphys_api::cd::names::annotation::LAST_APPLIED;

pub use self::inventory::Inventory;
pub use self::key::{Owner, ResourceKey};
pub(crate) use self::links::annotated_links;
pub use self::summary::Summary;
use crate::discovery::split_api_version;
use crate::value::{depth, items, members, text};

/// Below the depth at which JSON text is no longer read.
const MAX_DEPTH: usize = 120;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ResourceError {
    #[error("the object {name:?} has no {field}")]
    Missing { name: String, field: &'static str },
    #[error("{0} nests deeper than the limit of {MAX_DEPTH} levels")]
    TooDeep(Box<ResourceKey>),
}

/// A whole object, desired or live. Cloning is cheap.
///
/// All but the metadata stays text, which takes a tenth of the memory of a parsed [`Value`].
#[derive(Clone)]
pub struct Resource(Arc<Parts>);

struct Parts {
    key: ResourceKey,
    api_version: Box<str>,
    generate_name: Box<str>,
    uid: Box<str>,
    resource_version: Box<str>,
    labels: Pairs,
    annotations: Pairs,
    finalizers: Box<[String]>,
    owners: Box<[Owner]>,
    is_being_deleted: bool,
    text: Box<str>,
}

struct Pairs(Box<[(Box<str>, Box<str>)]>);

impl Pairs {
    fn of(map: &Value) -> Self {
        let kept = members(map).filter(|(key, _)| *key != LAST_APPLIED);
        Self(kept.map(|(key, value)| (key.as_str().into(), text(value).into())).collect())
    }

    fn get(&self, wanted: &str) -> Option<&str> {
        self.0.iter().find(|(key, _)| **key == *wanted).map(|(_, value)| &**value)
    }
}

impl Resource {
    pub fn new(json: &Value) -> Result<Self, ResourceError> {
        let (key, metadata) = (ResourceKey::of(json), &json["metadata"]);
        if let Some(field) = ["apiVersion", "kind"].into_iter().find(|field| text(&json[field]).is_empty()) {
            return Err(ResourceError::Missing { name: key.name, field });
        }
        if depth(json) > MAX_DEPTH {
            return Err(ResourceError::TooDeep(key.into()));
        }
        Ok(Self(Arc::new(Parts {
            key,
            api_version: text(&json["apiVersion"]).into(),
            generate_name: text(&metadata["generateName"]).into(),
            uid: text(&metadata["uid"]).into(),
            resource_version: text(&metadata["resourceVersion"]).into(),
            labels: Pairs::of(&metadata["labels"]),
            annotations: Pairs::of(&metadata["annotations"]),
            finalizers: items(&metadata["finalizers"]).iter().map(|name| text(name).to_owned()).collect(),
            owners: Owner::all_of(json).into(),
            is_being_deleted: !metadata["deletionTimestamp"].is_null(),
            text: serde_json::to_string(json).unwrap_or_default().into(),
        })))
    }

    /// Parses the whole object.
    pub fn to_json(&self) -> Value {
        serde_json::from_str(self.text()).expect("the text was written from JSON of a depth that can be read")
    }

    /// Compact JSON with sorted keys.
    pub fn text(&self) -> &str {
        &self.0.text
    }

    pub fn key(&self) -> &ResourceKey {
        &self.0.key
    }

    pub fn api_version(&self) -> &str {
        &self.0.api_version
    }

    pub fn version(&self) -> &str {
        split_api_version(self.api_version()).1
    }

    pub fn kind(&self) -> &str {
        &self.0.key.kind
    }

    pub fn namespace(&self) -> &str {
        &self.0.key.namespace
    }

    pub fn name(&self) -> &str {
        &self.0.key.name
    }

    pub fn generate_name(&self) -> &str {
        &self.0.generate_name
    }

    pub fn uid(&self) -> &str {
        &self.0.uid
    }

    pub fn resource_version(&self) -> &str {
        &self.0.resource_version
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.0.labels.get(key)
    }

    /// Any annotation but the last applied configuration, which is as large as the object and so only in its JSON.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.0.annotations.get(key)
    }

    pub fn finalizers(&self) -> &[String] {
        &self.0.finalizers
    }

    pub fn owners(&self) -> &[Owner] {
        &self.0.owners
    }

    pub fn is_being_deleted(&self) -> bool {
        self.0.is_being_deleted
    }
}

impl PartialEq for Resource {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.text() == other.text()
    }
}

impl Eq for Resource {}

/// Only the key, since the object may be a Secret.
impl fmt::Debug for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Resource({})", self.key())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_object_comes_back_as_it_went_in_and_prints_only_its_key() {
        let json = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "data": {"k": "dg=="}});
        let secret = Resource::new(&json).unwrap();
        assert_eq!(secret.to_json(), json);
        assert_eq!(format!("{secret:?}"), "Resource(/Secret//s)");
    }

    #[test]
    fn what_could_not_be_read_again_is_refused() {
        let nested = |levels| {
            let spec = (1..levels).fold(json!(1), |inner, _| json!([inner]));
            Resource::new(&json!({"apiVersion": "a/v1", "kind": "K", "spec": spec}))
        };
        assert_eq!(nested(MAX_DEPTH).unwrap().to_json()["kind"], "K");
        assert!(matches!(nested(MAX_DEPTH + 1), Err(ResourceError::TooDeep(_))));
        let unversioned = Resource::new(&json!({"kind": "K", "metadata": {"name": "n"}}));
        assert_eq!(unversioned.unwrap_err().to_string(), "the object \"n\" has no apiVersion");
    }
}
