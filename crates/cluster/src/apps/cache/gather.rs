//! The live objects of one app.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use tiphys_api::cd::ResourceStatus;
use tiphys_gitops::discovery::ApiResource;
use tiphys_gitops::effect::Address;
use tiphys_gitops::resource::{Resource, ResourceKey};

use super::feed::{Feed, Sight};
use super::link::Reach;
use super::reads::Read;
use super::{Cache, Live};
use crate::apps::desk::{AppId, Desk};
use crate::seam::{JobId, earliest};

pub(in crate::apps) struct Question<'a> {
    pub(in crate::apps) app: AppId,
    pub(in crate::apps) targets: &'a [Resource],
    /// What its status lists. That is all we know of its objects of a kind that cannot be listed.
    pub(in crate::apps) recorded: &'a [ResourceStatus],
    /// What no watch keeps up to date must have been read after this.
    pub(in crate::apps) since: JobId,
    /// Whether the targets of its earlier questions no longer matter.
    pub(in crate::apps) is_sole: bool,
}

#[derive(Default)]
pub(in crate::apps) struct Gathered {
    /// Those that it claims and those that its targets name, each in its target's API version.
    pub(in crate::apps) objects: BTreeMap<ResourceKey, Live>,
    /// Changes when a schema that the diffs depend on has.
    pub(in crate::apps) schemas: JobId,
    /// When to ask again, since no watch will tell.
    pub(in crate::apps) expires: Option<Timestamp>,
    pub(in crate::apps) error: Option<String>,
    is_incomplete: bool,
}

impl Gathered {
    pub(in crate::apps) fn resources(&self) -> Vec<Resource> {
        self.objects.values().map(|live| live.resource.clone()).collect()
    }
}

impl Cache {
    /// `None` until all lists and reads are in. The app is then woken.
    pub(in crate::apps) fn gather(&mut self, question: &Question<'_>, desk: &mut Desk) -> Option<Gathered> {
        let mut gathered = Gathered::default();
        if let Some(error) = self.failure() {
            return Some(Gathered { error: Some(error), ..gathered });
        }
        if self.is_listed() {
            self.collect(question, &mut gathered, desk);
            // A read may have made a kind worth listing again.
            if !gathered.is_incomplete && self.is_listed() {
                return Some(gathered);
            }
        }
        if !self.is_listed() {
            self.waiting.insert(question.app);
        }
        None
    }

    pub(super) fn is_listed(&self) -> bool {
        self.link.reach == Reach::Up && self.feeds.values().all(|feed| feed.deadline().is_none())
    }

    fn collect(&mut self, question: &Question<'_>, gathered: &mut Gathered, desk: &mut Desk) {
        let (app, instance) = (question.app, self.interests.instance(question.app).to_owned());
        let with_kind =
            |target: &Resource| Some((target.key().clone(), self.kind_of(target.key(), target.api_version())?));
        let named: BTreeMap<_, _> = question.targets.iter().filter_map(with_kind).collect();
        let kinds: BTreeSet<_> = named.values().collect();
        for kind in kinds {
            let Some(definition) = self.definition(kind, app, desk) else { continue };
            gathered.schemas = gathered.schemas.max(definition.job);
            gathered.is_incomplete |= definition.waiting.is_some();
        }

        let recorded =
            question.recorded.iter().map(|it| ResourceKey::new(&it.group, &it.kind, &it.namespace, &it.name));
        let unseen: Vec<_> = recorded.filter(|key| self.is_blind_to(key)).collect();
        let names: BTreeSet<_> = named.keys().chain(&unseen).collect();
        names.iter().for_each(|key| self.interests.name(app, key));
        if question.is_sole {
            self.interests.keep_names(app, &names).iter().for_each(|key| self.loosen(key));
        }

        let others = self.claims.get(&instance).chain(&unseen).filter(|key| !named.contains_key(key));
        let others: Vec<_> = others.filter_map(|key| Some((key.clone(), self.kind_of(key, "")?))).collect();
        for (key, kind) in named {
            let live = self.look(&key, &kind, question.since, gathered, desk);
            gathered.objects.extend(live.map(|live| (key, live)));
        }
        for (key, kind) in others {
            let live = self.look(&key, &kind, question.since, gathered, desk);
            let claimant = |live: &Live| self.rules.settings.tracking.claimant(&live.resource.to_json());
            let is_claimed = |live: &Live| !self.is_blind_to(&key) || claimant(live).as_ref() == Some(&instance);
            gathered.objects.extend(live.filter(is_claimed).map(|live| (key.clone(), live)));
        }
    }

    /// In the version that is asked for, or else the preferred one. `None` if no such object can be looked for.
    fn kind_of(&self, key: &ResourceKey, api_version: &str) -> Option<ApiResource> {
        let (discovery, cluster) = (self.discovery(), &self.cluster);
        let kind = discovery.find(api_version, &key.kind).or_else(|| discovery.preferred(&key.group, &key.kind))?;
        (cluster.shows(key, &self.rules.settings) && Address::new(kind, key).is_ok()).then(|| kind.clone())
    }

    fn is_blind_to(&self, key: &ResourceKey) -> bool {
        self.feed(key).is_none_or(|feed| feed.sight == Sight::Blind)
    }

    fn look(
        &mut self,
        key: &ResourceKey,
        kind: &ApiResource,
        since: JobId,
        gathered: &mut Gathered,
        desk: &mut Desk,
    ) -> Option<Live> {
        let api_version = kind.api_version();
        if !self.is_blind_to(key) {
            let entry = self.entries.get_mut(key).filter(|entry| entry.deleted.is_none())?;
            let mut copies = entry.copies.iter_mut();
            if let Some(copy) = copies.find(|copy| copy.is_current && copy.live.resource.api_version() == api_version) {
                copy.live.reassess(since, &self.rules, desk);
                return Some(copy.live.clone());
            }
        }
        if let Some(Read::Done { job, expires, outcome }) = self.reads.get(&(key.clone(), api_version.clone()))
            && *job >= since
            && *expires > desk.now
        {
            gathered.expires = earliest(gathered.expires, Some(*expires));
            return outcome.clone().unwrap_or_else(|error| {
                gathered.error.get_or_insert(error);
                None
            });
        }
        gathered.is_incomplete = true;
        // A list that has just begun will bring it.
        if self.feed(key).and_then(Feed::deadline).is_none() {
            self.read(key, &api_version, desk);
        }
        None
    }
}
