//! What is known of one destination cluster.
//!
//! Every kind is surveyed, by its metadata where that is enough. Each object has a summary. One that an app claims or
//! names is also kept whole: it is read when its metadata changes, until its kind is worth watching whole.

mod feed;
mod gather;
mod interests;
mod link;
mod live;
mod objects;
mod reads;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use tiphys_api::cd::names::annotation::REFRESH;
use tiphys_gitops::destination::Cluster;
use tiphys_gitops::discovery::Discovery;
use tiphys_gitops::effect::{self, Answer, Cached, Effect};
use tiphys_gitops::resource::{Inventory, ResourceKey, Summary};

use self::feed::{Feed, Sight};
pub(super) use self::gather::{Gathered, Question};
pub(super) use self::interests::Interest;
use self::interests::Interests;
use self::link::{Link, Reach};
pub(super) use self::live::Live;
use self::objects::Entry;
use self::reads::{Definition, Read};
use super::desk::{AppId, Desk, Purpose, Stir};
use super::index::Index;
use crate::plane::Rules;
use crate::seam::{ApiError, Detail, Job, Report, Sighting, Survey};
use crate::telemetry::{Sample, catalog};

/// A cluster's address.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ClusterId(Arc<str>);

impl ClusterId {
    pub(super) fn of(cluster: &Cluster) -> Self {
        Self(cluster.server.as_str().into())
    }

    fn purpose(&self, errand: Errand) -> Purpose {
        Purpose::Cache(self.clone(), errand)
    }
}

/// What a job of the cache is for.
#[derive(Clone, Debug)]
pub(super) enum Errand {
    Discovery,
    Survey(Arc<ResourceKey>),
    /// An object in one API version.
    Read(Arc<(ResourceKey, String)>),
    Definition(Arc<str>),
}

/// What the answer to an app's effect tells the cache. Without it, an app could be judged on what it has just replaced.
#[derive(Clone, Debug)]
pub(super) enum Echo {
    Object,
    Deletion(Box<ResourceKey>, String),
    Kinds,
    Nothing,
}

impl Echo {
    pub(super) fn of(effect: &Effect) -> Self {
        match effect {
            Effect::Write { dry_run: true, .. } => Self::Nothing,
            Effect::Get(_) | Effect::Write { .. } => Self::Object,
            Effect::Delete { address, proof, .. } => Self::Deletion(address.key().into(), proof.uid().to_owned()),
            Effect::Discover { .. } => Self::Kinds,
        }
    }
}

pub(super) struct Cache {
    id: ClusterId,
    pub(super) cluster: Arc<Cluster>,
    rules: Arc<Rules>,
    link: Link,
    feeds: BTreeMap<ResourceKey, Feed>,
    /// How many each feed has told of.
    changes: BTreeMap<Arc<ResourceKey>, usize>,
    entries: BTreeMap<ResourceKey, Entry>,
    pub(super) inventory: Inventory,
    /// By the instance name in their marks.
    claims: Index<String, ResourceKey>,
    reads: BTreeMap<(ResourceKey, String), Read>,
    definitions: BTreeMap<String, Definition>,
    interests: Interests,
    /// For every list to be in.
    waiting: BTreeSet<AppId>,
}

impl Cache {
    pub(super) fn new(cluster: &Arc<Cluster>, rules: &Arc<Rules>) -> Self {
        Self {
            id: ClusterId::of(cluster),
            cluster: Arc::clone(cluster),
            rules: Arc::clone(rules),
            link: Link::default(),
            feeds: BTreeMap::new(),
            changes: BTreeMap::new(),
            entries: BTreeMap::new(),
            inventory: Inventory::default(),
            claims: Index::default(),
            reads: BTreeMap::new(),
            definitions: BTreeMap::new(),
            interests: Interests::default(),
            waiting: BTreeSet::new(),
        }
    }

    pub(super) fn discovery(&self) -> &Discovery {
        &self.link.discovery
    }

    /// Another `Arc` whenever the kinds have changed.
    pub(super) fn api_versions(&self) -> &Arc<[String]> {
        &self.link.api_versions
    }

    /// Whether the cluster has said what it serves, or has failed to. Its apps are woken when it has.
    pub(super) fn has_answered(&self) -> bool {
        self.link.reach != Reach::Untried
    }

    pub(super) fn failure(&self) -> Option<String> {
        let Reach::Down(cause) = &self.link.reach else { return None };
        Some(format!("failed to get cluster info for {:?}: {cause}", self.cluster.server))
    }

    pub(super) fn gauges(&self) -> Vec<Sample> {
        let (server, version) = (("server", &*self.id.0), ("k8s_version", &*self.link.discovery.server_version));
        let is_up = matches!(self.link.reach, Reach::Up | Reach::Faltering { .. });
        let kinds: BTreeSet<_> = self.feeds.keys().map(|scope| (&scope.group, &scope.kind)).collect();
        let changes = self.changes.iter().map(|(scope, &count)| {
            catalog::CLUSTER_EVENTS.count(count, &[server, ("group", &scope.group), ("kind", &scope.kind)])
        });
        let state = [
            catalog::CLUSTERS.one(&[server, version, ("name", &self.cluster.name)]),
            catalog::CONNECTIONS.count(is_up.into(), &[server, version]),
            catalog::CLUSTER_KINDS.count(kinds.len(), &[server]),
            catalog::CLUSTER_OBJECTS.count(self.entries.len(), &[server]),
        ];
        changes.chain(state).collect()
    }

    pub(super) fn attach(&mut self, app: AppId, interest: Interest) {
        self.interests.set(app, Some(interest));
    }

    /// Returns whether no app is left, in which case the cache has stopped.
    pub(super) fn detach(&mut self, app: AppId, desk: &mut Desk) -> bool {
        let mut held: Vec<_> = self.claims.get(self.interests.instance(app)).cloned().collect();
        held.extend(self.interests.keep_names(app, &BTreeSet::new()));
        self.interests.set(app, None);
        held.iter().for_each(|key| self.loosen(key));
        let is_unused = self.interests.apps().next().is_none();
        if is_unused {
            self.link.in_flight.into_iter().for_each(|job| desk.cancel(job));
            self.clear(desk);
        }
        is_unused
    }

    /// Starts afresh if the Secret or the settings have changed, since all that it holds was read by them.
    pub(super) fn follow(&mut self, cluster: Option<&Arc<Cluster>>, rules: &Arc<Rules>, desk: &mut Desk) {
        let is_same = |new: &&Arc<Cluster>| {
            let old = &self.cluster;
            (&old.config, &old.namespaces, old.cluster_resources, old.annotations.get(REFRESH))
                == (&new.config, &new.namespaces, new.cluster_resources, new.annotations.get(REFRESH))
        };
        let changed = cluster.filter(|new| !is_same(new));
        if changed.is_some() || !Arc::ptr_eq(&self.rules, rules) {
            self.link.in_flight.take().into_iter().for_each(|job| desk.cancel(job));
            self.cluster = Arc::clone(changed.unwrap_or(&self.cluster));
            self.rules = Arc::clone(rules);
            self.link.start_over();
            self.clear(desk);
        }
    }

    fn clear(&mut self, desk: &mut Desk) {
        let reads = self.reads.values().map(|(Read::InFlight { job, .. } | Read::Done { job, .. })| *job);
        let definitions = self.definitions.values().map(|definition| definition.job);
        self.feeds.values().map(|feed| feed.job).chain(reads).chain(definitions).for_each(|job| desk.cancel(job));
        let (link, interests) = (std::mem::take(&mut self.link), std::mem::take(&mut self.interests));
        *self = Self { link, interests, ..Self::new(&self.cluster, &self.rules) };
        desk.wake(self.interests.apps(), Stir::Source);
    }

    pub(super) fn reported(&mut self, errand: Errand, report: Report, desk: &mut Desk) {
        match (errand, report) {
            (Errand::Discovery, Report::Discovered(outcome)) => self.discovered(outcome, desk),
            (Errand::Survey(scope), Report::Sighted(sighting)) => {
                let is_change = matches!(sighting, Sighting::Applied(..) | Sighting::Deleted(_));
                if is_change && self.feeds.get(&*scope).is_some_and(|feed| feed.sight == Sight::Current) {
                    *self.changes.entry(Arc::clone(&scope)).or_default() += 1;
                }
                self.sighted(&scope, sighting, desk);
            }
            (Errand::Read(slot), Report::Performed(answer)) => self.was_read(&slot, answer, desk),
            (Errand::Definition(name), Report::Performed(answer)) => self.defined(&name, answer, desk),
            (errand, _) => tracing::error!("a report does not fit its job, {errand:?}"),
        }
    }

    pub(super) fn echoed(&mut self, echo: Echo, answer: &Answer, desk: &mut Desk) {
        match (echo, answer) {
            (Echo::Object, Ok(object)) => self.absorb(object, desk),
            (Echo::Deletion(..), Ok(object)) if !object["metadata"]["deletionTimestamp"].is_null() => {
                self.absorb(object, desk);
            }
            (Echo::Deletion(key, uid), Ok(_)) => self.bury(&key, uid, desk),
            (Echo::Kinds, Ok(list)) if self.link.reach == Reach::Up && self.link.learn(list, desk.now) => {
                self.kinds_changed(desk);
            }
            _ => {}
        }
    }

    fn discovered(&mut self, outcome: Result<Discovery, ApiError>, desk: &mut Desk) {
        let (was, server) = (self.link.reach.clone(), self.cluster.server.clone());
        let is_changed = self.link.discovered(outcome, desk.now);
        self.feeds.values_mut().for_each(|feed| feed.recent_reads = 0);
        self.reads.retain(|_, read| !matches!(read, Read::Done { expires, .. } if *expires <= desk.now));
        match (&was, &self.link.reach) {
            (Reach::Untried | Reach::Down(_), Reach::Up) => {
                tracing::info!("watching the cluster {server}");
                self.kinds_changed(desk);
            }
            (_, Reach::Up) if is_changed => self.kinds_changed(desk),
            (_, Reach::Down(cause)) if was != self.link.reach => {
                tracing::warn!("cannot reach the cluster {server}: {cause}");
                self.clear(desk);
            }
            _ => {}
        }
    }

    /// Starts and stops surveys, so that each kind that is served and not excluded has one.
    fn kinds_changed(&mut self, desk: &mut Desk) {
        let (cluster, settings, everywhere) = (&self.cluster, &self.rules.settings, [String::new()]);
        let mut wanted = BTreeMap::new();
        for kind in self.link.discovery.kinds().filter(|kind| kind.is_watchable) {
            let is_limited = kind.is_namespaced && !cluster.namespaces.is_empty();
            let namespaces = if is_limited { cluster.namespaces.as_slice() } else { &everywhere };
            let detail = if Summary::reads_body(&kind.group, &kind.kind) { Detail::Whole } else { Detail::Metadata };
            if !settings.excludes(&kind.group, &kind.kind, &cluster.server)
                && (kind.is_namespaced || cluster.reaches(""))
            {
                let surveys = namespaces.iter().map(|namespace| Survey {
                    kind: kind.clone(),
                    namespace: namespace.clone(),
                    detail,
                });
                wanted.extend(surveys.map(|survey| (Feed::scope(&survey), survey)));
            }
        }
        let is_unwanted =
            |scope: &ResourceKey, feed: &mut Feed| wanted.get(scope).is_none_or(|new| new.kind != feed.survey.kind);
        for (scope, feed) in Vec::from_iter(self.feeds.extract_if(.., is_unwanted)) {
            desk.cancel(feed.job);
            self.sweep(&scope, |_| true, desk);
        }
        wanted.retain(|scope, _| !self.feeds.contains_key(scope));
        for (scope, survey) in wanted {
            let job = Job::Survey(Arc::clone(&self.cluster), survey.clone());
            let job = desk.start(self.id.purpose(Errand::Survey(scope.clone().into())), job);
            self.feeds.insert(scope, Feed::new(survey, job, desk.now));
        }
        desk.wake(self.interests.apps(), Stir::Source);
    }

    /// Does what is due, and wakes the apps that need wait no longer.
    pub(super) fn advance(&mut self, desk: &mut Desk) {
        if self.link.due().is_some_and(|time| time <= desk.now) {
            let job = desk.start(self.id.purpose(Errand::Discovery), Job::Discover(Arc::clone(&self.cluster)));
            self.link.began(job);
        }
        let overdue = self.feeds.values_mut().filter(|feed| feed.deadline().is_some_and(|time| time <= desk.now));
        let kinds = overdue.map(|feed| {
            feed.sight = Sight::Blind;
            feed.survey.kind.plural.as_str()
        });
        let kinds = Vec::from_iter(kinds).join(", ");
        if !kinds.is_empty() && self.link.reach == Reach::Up {
            tracing::warn!(
                "cannot list these kinds in {}, so their objects are read by name: {kinds}",
                self.cluster.server
            );
        }
        if !kinds.is_empty() {
            desk.wake(self.interests.apps(), Stir::Live);
        }
        if !self.waiting.is_empty() && self.is_listed() {
            desk.wake(std::mem::take(&mut self.waiting), Stir::Nudge);
        }
    }

    pub(super) fn wake_at(&self) -> Option<Timestamp> {
        self.feeds.values().filter_map(Feed::deadline).chain(self.link.due()).min()
    }

    fn scope(&self, key: &ResourceKey) -> ResourceKey {
        let namespace = if self.cluster.namespaces.is_empty() { "" } else { &key.namespace };
        ResourceKey::new(&key.group, &key.kind, namespace, "")
    }

    fn feed(&self, key: &ResourceKey) -> Option<&Feed> {
        self.feeds.get(&self.scope(key))
    }
}

impl effect::Cache for Cache {
    fn find(&self, key: &ResourceKey) -> Cached {
        if self.feed(key).is_none_or(|feed| feed.sight != Sight::Current) {
            return Cached::Unknown;
        }
        let Some(entry) = self.entries.get(key).filter(|entry| entry.deleted.is_none()) else { return Cached::Absent };
        let latest = entry.copies.iter().max_by_key(|copy| copy.is_current);
        latest.map_or(Cached::Unknown, |copy| Cached::Present(copy.live.resource.clone()))
    }
}
