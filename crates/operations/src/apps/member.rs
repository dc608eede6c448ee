//! One live object of an app's tree: reading, patching and deleting it, and its events.

use serde_json::{Value, json};
use tiphys_gitops::diff::scrub;
use tiphys_gitops::discovery::Discovery;
use tiphys_gitops::effect::{Address, Effect, Refusal};
use tiphys_gitops::project::check_resource;
use tiphys_gitops::resource::{Resource, ResourceKey};
use tiphys_gitops::tree::{Node, Role, Tree};

use super::Subject;
use super::error::refused;
use super::events::events_of;
use crate::{Code, Error};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ObjectRef {
    pub key: ResourceKey,
    /// Empty for the one that the tree has.
    pub version: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PatchKind {
    Merge,
    Json,
    Strategic,
}

impl PatchKind {
    pub fn parse(text: &str) -> Result<Self, Error> {
        let is_meant = |kind: &Self| text == kind.names().0 || text == kind.names().1;
        let unknown = || Code::InvalidArgument.error(format!("patch type {text:?} is not merge, json or strategic"));
        [Self::Merge, Self::Json, Self::Strategic].into_iter().find(is_meant).ok_or_else(unknown)
    }

    /// The word, and the content type.
    pub(super) fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Merge => ("merge", "application/merge-patch+json"),
            Self::Json => ("json", "application/json-patch+json"),
            Self::Strategic => ("strategic", "application/strategic-merge-patch+json"),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Removal {
    /// It goes after what it owns.
    #[default]
    Foreground,
    /// With no period of grace.
    Forced,
    /// What it owns stays.
    Orphaning,
}

impl Removal {
    pub fn of(force: bool, orphan: bool) -> Self {
        match (orphan, force) {
            (true, _) => Self::Orphaning,
            (false, true) => Self::Forced,
            (false, false) => Self::Foreground,
        }
    }
}

/// An object that the tree has and the project permits, as it is now.
pub struct Member<'a> {
    subject: &'a Subject,
    discovery: Discovery,
    address: Address,
    object: Resource,
    /// Whether it only carries a copy of the app's marks, or lies under one that does.
    is_foreign: bool,
}

/// Each node, with those above it from the top down.
pub(super) fn lineages(nodes: &[Node]) -> impl Iterator<Item = Vec<&Node>> {
    nodes.iter().scan(Vec::new(), |lineage, node| {
        lineage.truncate(node.depth);
        lineage.push(node);
        Some(lineage.clone())
    })
}

impl Subject {
    /// `None` if the tree does not have it, or had an earlier object of that name.
    pub async fn member(&self, tree: &Tree, wanted: &ObjectRef) -> Result<Option<Member<'_>>, Error> {
        let key = &wanted.key;
        let mut all = lineages(&tree.nodes).chain(lineages(&tree.orphans));
        let lineage = all.find(|lineage| lineage.last().is_some_and(|node| node.key == *key)).unwrap_or_default();
        let Some(summary) = lineage.last().and_then(|node| node.summary.as_ref()) else { return Ok(None) };
        check_resource(&self.project, &self.cluster, key).map_err(|it| Code::PermissionDenied.error(it.to_string()))?;
        let version = if wanted.version.is_empty() { &summary.version } else { &wanted.version };
        let api_version = if key.group.is_empty() { version.clone() } else { format!("{}/{version}", key.group) };
        let discovery = self.discover().await?;
        let unserved = || Code::InvalidArgument.error(format!("the destination has no {} in {api_version}", key.kind));
        let address =
            Address::new(discovery.find(&api_version, &key.kind).ok_or_else(unserved)?, key).map_err(refused)?;
        let object = match self.destination.perform(&Effect::Get(address.clone())).await {
            Err(Refusal { code: 404, .. }) => return Ok(None),
            answer => resource(&answer.map_err(refused)?)?,
        };
        let is_foreign = lineage.iter().any(|node| matches!(node.role, Role::Copy | Role::Stray(_)));
        Ok((object.uid() == summary.uid).then_some(Member { subject: self, discovery, address, object, is_foreign }))
    }

    pub fn not_a_member(&self, key: &ResourceKey) -> Error {
        let ResourceKey { group, kind, name, .. } = key;
        Code::InvalidArgument
            .error(format!("{kind} {group} {name} not found as part of application {}", self.app.name()))
    }
}

impl Member<'_> {
    /// With the values of a Secret masked.
    pub fn shown(&self) -> Value {
        self.subject.context(&self.discovery).masked(&self.object)
    }

    /// Whole, for an action.
    pub(super) fn own_object(&self) -> Result<Value, Error> {
        self.require_own().map(|()| self.object.to_json())
    }

    /// Returns what it has become, masked.
    pub async fn patch(&self, kind: PatchKind, patch: &Value) -> Result<Value, Error> {
        self.require_own()?;
        // `copy` and `move` could bring a value out into the metadata, and `test` could guess one.
        let mut operations = patch.as_array().into_iter().flatten().map(|operation| operation["op"].as_str());
        if self.object.key().is_secret() && !operations.all(|it| matches!(it, Some("add" | "remove" | "replace"))) {
            return Err(Code::InvalidArgument.error("a JSON patch of a Secret may only add, remove and replace"));
        }
        let patched = self.subject.destination.patch(&self.address, kind.names().1, patch).await;
        let patched = patched.map_err(|it| refused(Refusal { message: scrub(&it.message, &[&self.object]), ..it }))?;
        Ok(self.subject.context(&self.discovery).masked(&resource(&patched)?))
    }

    pub async fn delete(&self, removal: Removal) -> Result<(), Error> {
        self.require_own()?;
        let mut options = match removal {
            Removal::Foreground => json!({"propagationPolicy": "Foreground"}),
            Removal::Forced => json!({"propagationPolicy": "Background", "gracePeriodSeconds": 0}),
            Removal::Orphaning => json!({"propagationPolicy": "Orphan"}),
        };
        options["preconditions"] = json!({"uid": self.object.uid()});
        self.subject.destination.delete_named(&self.address, &options).await.map(drop).map_err(refused)
    }

    pub async fn events(&self) -> Result<Vec<Value>, Error> {
        events_of(&self.subject.destination, self.object.namespace(), self.object.uid()).await
    }

    fn require_own(&self) -> Result<(), Error> {
        let advice = "only carries a copy of the app's tracking marks, so it is not the app's to change";
        if self.is_foreign { Err(Code::FailedPrecondition.error(format!("{} {advice}", self.address))) } else { Ok(()) }
    }
}

pub(super) fn resource(object: &Value) -> Result<Resource, Error> {
    Resource::new(object).map_err(|error| Code::InvalidArgument.error(error.to_string()))
}
