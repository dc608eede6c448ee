//! The objects of an app as its status lists them, and the patterns that choose among them.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use tiphys_api::cd::{Application, HealthStatus, HookType, ResourceResult, ResourceStatus, SyncStatusCode};
use tiphys_gitops::resource::ResourceKey;

/// One object: how it compares, and what the last operation did to it.
#[derive(Clone, Debug)]
pub struct ObjectState<'a> {
    pub key: ResourceKey,
    pub compared: Option<&'a ResourceStatus>,
    pub result: Option<&'a ResourceResult>,
}

impl<'a> ObjectState<'a> {
    pub fn sync(&self) -> Option<SyncStatusCode> {
        self.compared?.status
    }

    pub fn health(&self) -> Option<&'a HealthStatus> {
        self.compared?.health.as_ref()
    }

    pub fn hook(&self) -> Option<HookType> {
        self.result?.hook_type
    }

    pub fn message(&self) -> &'a str {
        self.result.map_or("", |result| &result.message)
    }
}

/// Those of the last operation in its order, and then the rest by key.
pub fn object_states(app: &Application) -> Vec<ObjectState<'_>> {
    let keyed = app.status.resources.iter().map(|compared| (key_of(compared), compared));
    let mut rest: BTreeMap<_, _> = keyed.collect();
    let results = app.status.operation_state.iter().flat_map(|state| &state.sync_result).flat_map(|it| &it.resources);
    let mut states = Vec::new();
    for result in results {
        let key = ResourceKey::new(&result.group, &result.kind, &result.namespace, &result.name);
        states.push(ObjectState { compared: rest.remove(&key), key, result: Some(result) });
    }
    states.extend(rest.into_iter().map(|(key, compared)| ObjectState { key, compared: Some(compared), result: None }));
    states
}

pub(super) fn key_of(status: &ResourceStatus) -> ResourceKey {
    ResourceKey::new(&status.group, &status.kind, &status.namespace, &status.name)
}

/// `[!]GROUP:KIND:[NAMESPACE/]NAME`, where `*` is any.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ObjectPattern {
    excludes: bool,
    key: ResourceKey,
}

impl FromStr for ObjectPattern {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (excludes, text) = text.strip_prefix('!').map_or((false, text), |rest| (true, rest));
        // The names of roles may hold colons.
        let [group, kind, name] = text.splitn(3, ':').collect::<Vec<_>>()[..] else {
            return Err("expected GROUP:KIND:NAME, as in apps:Deployment:web or :Service:shop/web");
        };
        let (namespace, name) = name.split_once('/').unwrap_or(("", name));
        Ok(Self { excludes, key: ResourceKey::new(group, kind, namespace, name) })
    }
}

impl From<ResourceKey> for ObjectPattern {
    fn from(key: ResourceKey) -> Self {
        Self { excludes: false, key }
    }
}

impl fmt::Display for ObjectPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ResourceKey { group, kind, namespace, name } = &self.key;
        let (not, slash) = (if self.excludes { "!" } else { "" }, if namespace.is_empty() { "" } else { "/" });
        write!(f, "{not}{group}:{kind}:{namespace}{slash}{name}")
    }
}

impl ObjectPattern {
    fn matches(&self, key: &ResourceKey) -> bool {
        let fits = |pattern: &str, text: &str| pattern == "*" || pattern == text;
        fits(&self.key.group, &key.group)
            && fits(&self.key.kind, &key.kind)
            && fits(&self.key.name, &key.name)
            && (self.key.namespace.is_empty() || fits(&self.key.namespace, &key.namespace))
    }
}

/// An object passes if a pattern includes it, or none includes anything, and no pattern excludes it.
#[derive(Clone, Debug, Default)]
pub struct ObjectFilter(pub Vec<ObjectPattern>);

impl ObjectFilter {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn passes(&self, key: &ResourceKey) -> bool {
        let patterns = |excludes| self.0.iter().filter(move |pattern| pattern.excludes == excludes);
        (patterns(false).next().is_none() || patterns(false).any(|pattern| pattern.matches(key)))
            && !patterns(true).any(|pattern| pattern.matches(key))
    }

    /// A pattern that includes none of `keys`, and so is probably misspelt.
    pub(super) fn unmatched(&self, keys: &[ResourceKey]) -> Option<&ObjectPattern> {
        self.0.iter().find(|pattern| !pattern.excludes && !keys.iter().any(|key| pattern.matches(key)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passing(patterns: &[&str]) -> Vec<&'static str> {
        let filter = ObjectFilter(patterns.iter().map(|pattern| pattern.parse().unwrap()).collect());
        let objects = [("apps", "Deployment", "a", "web"), ("", "Service", "b", "web"), ("rbac", "Role", "a", "x:y")];
        let passing = objects.into_iter().filter(|it| filter.passes(&ResourceKey::new(it.0, it.1, it.2, it.3)));
        passing.map(|object| object.1).collect()
    }

    #[test]
    fn a_blank_group_is_the_core_group_and_a_star_is_any() {
        assert_eq!(passing(&[":*:web"]), ["Service"]);
        assert_eq!(passing(&["*:*:a/*"]), ["Deployment", "Role"]);
        assert_eq!(passing(&["rbac:Role:x:y"]), ["Role"]);
    }

    #[test]
    fn an_exclusion_wins_and_alone_leaves_the_rest() {
        assert_eq!(passing(&["*:*:web", "!:Service:*"]), ["Deployment"]);
        assert_eq!(passing(&["!apps:Deployment:*"]), ["Service", "Role"]);
    }
}
