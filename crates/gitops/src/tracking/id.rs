//! The tracking id: `app:group/kind:namespace/name`.

use std::fmt;

use crate::resource::ResourceKey;

/// The groups to which Kubernetes moved the kinds of `extensions`, objects and all.
const HEIRS_OF_EXTENSIONS: [&str; 3] = ["apps", "networking.k8s.io", "policy"];

pub(super) struct TrackingId {
    pub(super) app: String,
    /// A cluster-scoped object has its app's destination namespace here.
    pub(super) key: ResourceKey,
}

impl TrackingId {
    /// A name may hold colons, as RBAC's do.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (app, rest) = text.split_once(':')?;
        let (kind, name) = rest.split_once(':')?;
        let ((group, kind), (namespace, name)) = (halves(kind)?, halves(name)?);
        (!app.is_empty()).then(|| Self { app: app.into(), key: ResourceKey::new(group, kind, namespace, name) })
    }

    /// Whether it names an object of this kind in this namespace, whatever the name.
    pub(super) fn is_beside(&self, key: &ResourceKey) -> bool {
        let named = &self.key;
        let has_moved = named.group == "extensions" && HEIRS_OF_EXTENSIONS.contains(&key.group.as_str());
        let is_here = key.namespace.is_empty() || key.namespace == named.namespace;
        (named.group == key.group || has_moved) && named.kind == key.kind && is_here
    }

    pub(super) fn names(&self, key: &ResourceKey) -> bool {
        self.is_beside(key) && self.key.name == key.name
    }
}

fn halves(text: &str) -> Option<(&str, &str)> {
    text.split_once('/').filter(|(_, second)| !second.contains('/'))
}

impl fmt::Display for TrackingId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ResourceKey { group, kind, namespace, name } = &self.key;
        write!(f, "{}:{group}/{kind}:{namespace}/{name}", self.app)
    }
}
