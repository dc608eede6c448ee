//! Which apps care about which objects of a cluster.

use std::collections::{BTreeMap, BTreeSet};

use tiphys_gitops::resource::ResourceKey;

use crate::apps::desk::AppId;
use crate::apps::index::Index;

#[derive(Clone, Debug, Default, PartialEq)]
pub(in crate::apps) struct Interest {
    /// Its name in tracking ids.
    pub(in crate::apps) instance: String,
    /// The namespace whose orphans it counts.
    pub(in crate::apps) orphans_in: Option<String>,
}

#[derive(Default)]
pub(super) struct Interests {
    apps: BTreeMap<AppId, Interest>,
    by_instance: Index<String, AppId>,
    by_namespace: Index<String, AppId>,
    /// The objects that an app's manifests name, and the reverse.
    names: Index<AppId, ResourceKey>,
    by_name: Index<ResourceKey, AppId>,
}

impl Interests {
    pub(super) fn apps(&self) -> impl Iterator<Item = AppId> {
        self.apps.keys().copied()
    }

    pub(super) fn instance(&self, app: AppId) -> &str {
        self.apps.get(&app).map_or("", |interest| &interest.instance)
    }

    pub(super) fn set(&mut self, app: AppId, interest: Option<Interest>) {
        if let Some(old) = self.apps.remove(&app) {
            self.by_instance.remove(&old.instance, &app);
            old.orphans_in.iter().for_each(|namespace| self.by_namespace.remove(namespace, &app));
        }
        if let Some(new) = interest {
            self.by_instance.add(new.instance.clone(), app);
            new.orphans_in.iter().for_each(|namespace| self.by_namespace.add(namespace.clone(), app));
            self.apps.insert(app, new);
        }
    }

    pub(super) fn name(&mut self, app: AppId, key: &ResourceKey) {
        if !self.by_name.get(key).any(|known| *known == app) {
            self.names.add(app, key.clone());
            self.by_name.add(key.clone(), app);
        }
    }

    /// Returns the names that it has dropped.
    pub(super) fn keep_names(&mut self, app: AppId, kept: &BTreeSet<&ResourceKey>) -> Vec<ResourceKey> {
        let dropped: Vec<_> = self.names.get(&app).filter(|key| !kept.contains(key)).cloned().collect();
        for key in &dropped {
            self.names.remove(&app, key);
            self.by_name.remove(key, &app);
        }
        dropped
    }

    pub(super) fn in_object(&self, key: &ResourceKey, claimant: Option<&str>) -> Vec<AppId> {
        let claiming = claimant.into_iter().flat_map(|instance| self.by_instance.get(instance));
        self.by_name.get(key).chain(claiming).copied().collect()
    }

    pub(super) fn in_orphans(&self, namespace: &str) -> impl Iterator<Item = AppId> {
        self.by_namespace.get(namespace).copied()
    }
}
