//! What names an object.

use std::fmt;

use serde_json::Value;

use crate::discovery::split_api_version;
use crate::value::{items, text};

/// An object's identity in one cluster. The version is no part of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ResourceKey {
    pub group: String,
    pub kind: String,
    /// Empty for a cluster-scoped object.
    pub namespace: String,
    pub name: String,
}

impl ResourceKey {
    pub fn new(group: &str, kind: &str, namespace: &str, name: &str) -> Self {
        Self { group: group.into(), kind: kind.into(), namespace: namespace.into(), name: name.into() }
    }

    pub fn of(object: &Value) -> Self {
        let (group, _) = split_api_version(text(&object["apiVersion"]));
        let metadata = &object["metadata"];
        Self::new(group, text(&object["kind"]), text(&metadata["namespace"]), text(&metadata["name"]))
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.group == group && self.kind == kind
    }

    /// Whether it names a CustomResourceDefinition.
    pub fn is_definition(&self) -> bool {
        self.is("apiextensions.k8s.io", "CustomResourceDefinition")
    }

    pub fn is_secret(&self) -> bool {
        self.is("", "Secret")
    }
}

impl fmt::Display for ResourceKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}/{}", self.group, self.kind, self.namespace, self.name)
    }
}

/// An object's parent, which is in the same namespace or in none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Owner {
    pub group: String,
    pub kind: String,
    pub name: String,
    /// Empty where the parent is inferred rather than recorded.
    pub uid: String,
}

impl Owner {
    pub(super) fn all_of(object: &Value) -> Vec<Self> {
        let read = |reference: &Value| Self {
            group: split_api_version(text(&reference["apiVersion"])).0.into(),
            kind: text(&reference["kind"]).into(),
            name: text(&reference["name"]).into(),
            uid: text(&reference["uid"]).into(),
        };
        items(&object["metadata"]["ownerReferences"]).iter().map(read).collect()
    }

    pub(super) fn inferred(group: &str, kind: &str, name: &str) -> Self {
        Self { group: group.into(), kind: kind.into(), name: name.into(), uid: String::new() }
    }

    pub(super) fn key_in(&self, namespace: &str) -> ResourceKey {
        ResourceKey::new(&self.group, &self.kind, namespace, &self.name)
    }
}
