//! The summaries of one cluster's objects, and who owns whom.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::{Owner, ResourceKey, Summary};

#[derive(Clone, Debug, Default)]
pub struct Inventory {
    by_namespace: BTreeMap<String, BTreeSet<Entry>>,
    /// By the owner's key with no namespace, since a reference does not say whether its owner has one.
    by_owner: HashMap<ResourceKey, BTreeSet<Entry>>,
}

/// Ordered and found by its key, so that no index holds a second copy of it.
#[derive(Clone, Debug)]
struct Entry(Arc<Summary>);

impl Inventory {
    /// Adds or replaces. Returns whether anything changed.
    pub fn insert(&mut self, summary: Summary) -> bool {
        if self.get(&summary.key).is_some_and(|known| **known == summary) {
            return false;
        }
        self.remove(&summary.key);
        let entry = Entry(Arc::new(summary));
        for owner in &entry.0.owners {
            self.by_owner.entry(owner.key_in("")).or_default().insert(entry.clone());
        }
        self.by_namespace.entry(entry.0.key.namespace.clone()).or_default().insert(entry)
    }

    pub fn remove(&mut self, key: &ResourceKey) -> Option<Arc<Summary>> {
        let neighbours = self.by_namespace.get_mut(&key.namespace)?;
        let Entry(removed) = neighbours.take(key)?;
        if neighbours.is_empty() {
            self.by_namespace.remove(&key.namespace);
        }
        for owner in removed.owners.iter().map(|owner| owner.key_in("")) {
            if self.by_owner.get_mut(&owner).is_some_and(|siblings| siblings.remove(key) && siblings.is_empty()) {
                self.by_owner.remove(&owner);
            }
        }
        Some(removed)
    }

    pub fn get(&self, key: &ResourceKey) -> Option<&Arc<Summary>> {
        self.by_namespace.get(&key.namespace)?.get(key).map(|entry| &entry.0)
    }

    pub fn in_namespace(&self, namespace: &str) -> impl Iterator<Item = &Arc<Summary>> {
        self.by_namespace.get(namespace).into_iter().flatten().map(|entry| &entry.0)
    }

    pub fn of_kind(&self, group: &str, kind: &str) -> impl Iterator<Item = &Arc<Summary>> {
        self.by_namespace.keys().flat_map(move |namespace| self.of_kind_in(group, kind, namespace))
    }

    fn of_kind_in(&self, group: &str, kind: &str, namespace: &str) -> impl Iterator<Item = &Arc<Summary>> {
        let first = ResourceKey::new(group, kind, namespace, "");
        let from_first = self.by_namespace.get(namespace).map(|entries| entries.range::<ResourceKey, _>(first..));
        from_first.into_iter().flatten().map(|entry| &entry.0).take_while(move |found| found.key.is(group, kind))
    }

    pub fn children(&self, parent: &Summary) -> Vec<&Arc<Summary>> {
        let named = self.by_owner.get(&ResourceKey { namespace: String::new(), ..parent.key.clone() });
        let is_child = |child: &&Arc<Summary>| child.owners.iter().any(|owner| is_parent(parent, owner, child));
        let mut children: Vec<_> = named.into_iter().flatten().map(|entry| &entry.0).filter(is_child).collect();
        if !parent.claim_prefixes.is_empty() {
            let claims = self.of_kind_in("", "PersistentVolumeClaim", &parent.key.namespace);
            children.extend(claims.filter(|claim| is_claim_of(parent, claim)));
        }
        children
    }

    /// The owners of `child` that exist.
    pub fn parents(&self, child: &Summary) -> Vec<&Arc<Summary>> {
        let find = |owner: &Owner| {
            let found = self.get(&owner.key_in(&child.key.namespace)).or_else(|| self.get(&owner.key_in("")));
            found.filter(|parent| is_parent(parent, owner, child))
        };
        let mut parents: Vec<_> = child.owners.iter().filter_map(find).collect();
        if child.key.is("", "PersistentVolumeClaim") {
            let sets = self.of_kind_in("apps", "StatefulSet", &child.key.namespace);
            parents.extend(sets.filter(|set| is_claim_of(set, child)));
        }
        parents
    }

    /// Parents, their parents and so on, each once. `child` need not be in the inventory, so it may have just gone.
    pub fn ancestors(&self, child: &Summary) -> Vec<&Arc<Summary>> {
        let (mut found, mut pending) = (Vec::<&Arc<Summary>>::new(), self.parents(child));
        while let Some(next) = pending.pop() {
            if !found.iter().any(|known| Arc::ptr_eq(known, next)) {
                pending.extend(self.parents(next));
                found.push(next);
            }
        }
        found
    }
}

fn is_parent(parent: &Summary, owner: &Owner, child: &Summary) -> bool {
    let key = &parent.key;
    let is_in_reach = key.namespace.is_empty() || key.namespace == child.key.namespace;
    let is_named = key.is(&owner.group, &owner.kind) && key.name == owner.name;
    is_in_reach && is_named && (owner.uid.is_empty() || owner.uid == parent.uid)
}

fn is_claim_of(set: &Summary, claim: &Summary) -> bool {
    let mut ordinals = set.claim_prefixes.iter().filter_map(|prefix| claim.key.name.strip_prefix(prefix));
    claim.owners.is_empty() && ordinals.any(|ordinal| ordinal.parse::<u32>().is_ok())
}

impl Borrow<ResourceKey> for Entry {
    fn borrow(&self) -> &ResourceKey {
        &self.0.key
    }
}

impl Ord for Entry {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.key.cmp(&other.0.key)
    }
}

impl PartialOrd for Entry {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.0.key == other.0.key
    }
}

impl Eq for Entry {}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn object(api_version: &str, kind: &str, name: &str, owner_uid: Option<&str>) -> Value {
        let owners =
            owner_uid.map(|uid| [json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db", "uid": uid})]);
        let metadata = json!({"name": name, "namespace": "n", "uid": name, "ownerReferences": owners});
        let spec = json!({"volumeClaimTemplates": [{"metadata": {"name": "data"}}]});
        json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
    }

    #[test]
    fn children_are_found_by_reference_or_by_name_and_forgotten_when_they_go() {
        let set = Summary::of(&object("apps/v1", "StatefulSet", "db", None));
        let pod = Summary::of(&object("v1", "Pod", "db-0", Some("db")));
        let mut inventory = Inventory::default();
        for summary in [
            set.clone(),
            pod.clone(),
            Summary::of(&object("v1", "Pod", "of-an-earlier-db", Some("earlier"))),
            Summary::of(&object("v1", "PersistentVolumeClaim", "data-db-0", None)),
            Summary::of(&object("v1", "PersistentVolumeClaim", "data-db-backup", None)),
        ] {
            assert!(inventory.insert(summary.clone()) && !inventory.insert(summary));
        }
        let names = |found: Vec<&Arc<Summary>>| Vec::from_iter(found.iter().map(|summary| summary.key.name.clone()));
        assert_eq!(names(inventory.children(&set)), ["db-0", "data-db-0"]);
        assert_eq!(inventory.of_kind("", "Pod").count(), 2);

        inventory.remove(&pod.key);
        assert_eq!(names(inventory.children(&set)), ["data-db-0"]);
        assert_eq!(names(inventory.ancestors(&pod)), ["db"]);
    }
}
