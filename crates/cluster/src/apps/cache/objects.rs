//! Takes in what surveys and replies say of objects, and wakes the apps whose status that can change.

use serde_json::Value;
use tiphys_gitops::resource::{ResourceKey, Summary};

use super::feed::Sight;
use super::{Cache, Live};
use crate::apps::desk::{AppId, Desk, Stir};
use crate::seam::{Detail, Failure, Sighting};

#[derive(Default)]
pub(super) struct Entry {
    version: u64,
    listing: u32,
    /// We have deleted the object with this UID, and the survey has not said so yet.
    pub(super) deleted: Option<String>,
    /// One for each API version that it is wanted in.
    pub(super) copies: Vec<Kept>,
}

pub(super) struct Kept {
    pub(super) live: Live,
    /// If not, a read is on its way.
    pub(super) is_current: bool,
}

impl Cache {
    pub(super) fn sighted(&mut self, scope: &ResourceKey, sighting: Sighting, desk: &mut Desk) {
        let Some(feed) = self.feeds.get_mut(scope) else { return };
        let (was, listing) = (feed.sight, feed.listing);
        match sighting {
            Sighting::Listing => feed.began_listing(desk.now),
            Sighting::Applied(object, detail) => {
                feed.saw(version(&object), desk.now);
                let key = ResourceKey::of(&object);
                let entry = self.entries.entry(key.clone()).or_default();
                entry.listing = listing;
                // With versions that cannot be compared, every event is news.
                entry.copies.iter_mut().for_each(|copy| copy.is_current &= version(&object) != 0);
                self.put(&key, &object, detail, desk);
                self.note_kinds(scope, was, desk);
            }
            Sighting::Deleted(object) => {
                feed.saw(version(&object), desk.now);
                let key = ResourceKey::of(&object);
                let is_remade = self.inventory.get(&key).is_some_and(|known| known.uid != uid(&object));
                if !is_remade {
                    self.remove(&key, desk);
                }
                self.note_kinds(scope, was, desk);
            }
            Sighting::Listed(version) => {
                feed.listed(version);
                // A reply may have told of an object that is newer than the list.
                self.sweep(scope, |entry| entry.listing != listing && entry.version <= version, desk);
                if was == Sight::Blind {
                    desk.wake(self.interests.apps(), Stir::Live);
                }
            }
            Sighting::Failed(error) => {
                tracing::debug!(%error, "cannot watch {} in {}", feed.survey.kind.plural, self.cluster.server);
                feed.failed(&error, desk.now);
                if matches!(error.failure, Failure::Unavailable | Failure::NotFound) {
                    self.link.hurry(desk.now);
                }
            }
        }
    }

    fn note_kinds(&mut self, scope: &ResourceKey, sight: Sight, desk: &mut Desk) {
        if sight == Sight::Current && (scope.is_definition() || scope.is("apiregistration.k8s.io", "APIService")) {
            self.link.kinds_are_changing(desk.now);
        }
    }

    /// Takes a whole object from a reply, which may be ahead of the survey or behind it.
    pub(super) fn absorb(&mut self, object: &Value, desk: &mut Desk) {
        let key = ResourceKey::of(object);
        let Some(feed) = self.feed(&key).filter(|feed| feed.sight != Sight::Blind) else {
            return self.forget_reads(&key);
        };
        let is_gone_since = version(object) <= feed.version && !self.entries.contains_key(&key);
        if !is_gone_since {
            self.put(&key, object, Detail::Whole, desk);
        }
    }

    pub(super) fn bury(&mut self, key: &ResourceKey, uid: String, desk: &mut Desk) {
        self.forget_reads(key);
        if self.inventory.get(key).is_some_and(|known| known.uid == uid)
            && let Some(Entry { version, listing, .. }) = self.remove(key, desk)
        {
            self.entries.insert(key.clone(), Entry { version, listing, deleted: Some(uid), ..Entry::default() });
        }
    }

    pub(super) fn sweep(&mut self, scope: &ResourceKey, is_gone: impl Fn(&Entry) -> bool, desk: &mut Desk) {
        let covered = self.entries.range(scope..).take_while(|(key, _)| {
            key.is(&scope.group, &scope.kind) && (scope.namespace.is_empty() || scope.namespace == key.namespace)
        });
        let gone: Vec<_> = covered.filter(|(_, entry)| is_gone(entry)).map(|(key, _)| key.clone()).collect();
        gone.iter().for_each(|key| drop(self.remove(key, desk)));
    }

    /// Keeps only the summary, unless some app still wants more.
    pub(super) fn loosen(&mut self, key: &ResourceKey) {
        if self.apps_of(key).is_empty()
            && let Some(entry) = self.entries.get_mut(key)
        {
            entry.copies = Vec::new();
        }
    }

    /// The apps that manage an object, or might.
    pub(super) fn apps_of(&self, key: &ResourceKey) -> Vec<AppId> {
        self.interests.in_object(key, self.inventory.get(key).and_then(|summary| summary.claimant.as_deref()))
    }

    fn put(&mut self, key: &ResourceKey, object: &Value, detail: Detail, desk: &mut Desk) {
        let is_old = |entry: &Entry| version(object) < entry.version || entry.deleted.as_deref() == Some(uid(object));
        if self.entries.get(key).is_some_and(is_old) {
            return;
        }
        self.summarize(key, object, desk);
        let apps = self.apps_of(key);
        let entry = self.entries.entry(key.clone()).or_default();
        entry.copies.iter_mut().for_each(|copy| copy.is_current &= version(object) == entry.version);
        (entry.version, entry.deleted) = (version(object), None);
        if apps.is_empty() {
            return entry.copies = Vec::new();
        }
        let live = (detail == Detail::Whole).then(|| Live::new(object, &self.rules, desk).ok()).flatten();
        desk.wake(apps, entry.keep(live));
        self.forget_reads(key);
        self.read_outdated(key, desk);
    }

    fn summarize(&mut self, key: &ResourceKey, object: &Value, desk: &mut Desk) {
        let (old, mut new) = (self.inventory.get(key).cloned(), Summary::of(object));
        new.claimant = self.rules.settings.tracking.claimant(object);
        let old_claimant = old.as_ref().and_then(|old| old.claimant.as_ref());
        if new.claimant.as_ref() != old_claimant {
            desk.wake(self.apps_of(key), Stir::Live);
            old_claimant.iter().for_each(|old| self.claims.remove(old, key));
            new.claimant.iter().for_each(|new| self.claims.add(new.clone(), key.clone()));
        }
        if self.inventory.insert(new) {
            old.iter().chain(self.inventory.get(key)).for_each(|summary| self.wake_relatives(summary, desk));
        }
    }

    fn remove(&mut self, key: &ResourceKey, desk: &mut Desk) -> Option<Entry> {
        if let Some(summary) = self.inventory.remove(key) {
            summary.claimant.iter().for_each(|claimant| self.claims.remove(claimant, key));
            desk.wake(self.interests.in_object(key, summary.claimant.as_deref()), Stir::Live);
            self.wake_relatives(&summary, desk);
        }
        self.entries.remove(key)
    }

    /// An app's status has the images and URLs of its objects' descendants, and the number of its orphans.
    fn wake_relatives(&self, summary: &Summary, desk: &mut Desk) {
        desk.wake(self.interests.in_orphans(&summary.key.namespace), Stir::Live);
        let is_shown = !summary.images.is_empty() || !summary.urls.is_empty();
        if is_shown || !self.inventory.children(summary).is_empty() {
            for key in self.inventory.ancestors(summary).into_iter().map(|it| &it.key).chain([&summary.key]) {
                desk.wake(self.apps_of(key), Stir::Live);
            }
        }
    }
}

impl Entry {
    /// `live` is `None` if only the metadata has come.
    fn keep(&mut self, live: Option<Live>) -> Stir {
        let Some(live) = live else { return if self.copies.is_empty() { Stir::Live } else { Stir::Nudge } };
        let at = self.copies.iter().position(|copy| copy.live.resource.api_version() == live.resource.api_version());
        let old = at.map(|at| self.copies.swap_remove(at));
        let stir = if old.is_some_and(|old| old.live.is_like(&live)) { Stir::Nudge } else { Stir::Live };
        self.copies.reserve_exact(1);
        self.copies.push(Kept { live, is_current: true });
        stir
    }

    pub(super) fn version(&self) -> u64 {
        self.version
    }
}

fn version(object: &Value) -> u64 {
    object["metadata"]["resourceVersion"].as_str().and_then(|text| text.parse().ok()).unwrap_or_default()
}

fn uid(object: &Value) -> &str {
    object["metadata"]["uid"].as_str().unwrap_or_default()
}
