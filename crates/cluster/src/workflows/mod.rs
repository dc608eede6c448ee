//! The Workflow controller. The engine makes every decision about a run; this feeds it facts and carries out its effects.
//!
//! ```text
//!  in doubt ──read──▶ admitting ──▶ running ──▶ ended
//!     ▲                   │            │          ▲
//!     │                   └────────────┴▶ closing ┘
//!     └── a conflict, at any stage       (it cannot be run)
//! ```
//!
//! A version of the Workflow that we did not write starts it again at `admitting`. That is also all there is to recovery
//! after a crash.

mod admission;
pub mod archiving;
mod belongings;
mod census;
mod commons;
mod config;
mod context;
mod custody;
mod ending;
mod estimates;
mod facts;
mod fetching;
mod horizon;
mod intake;
mod notices;
mod observing;
mod plugins;
mod pods;
mod policy;
mod record;
mod references;
pub mod repository;
mod restarts;
mod results;
mod rounds;
mod running;
mod shelf;
mod stocktaking;
mod stowing;
mod tracked;
mod unbuilt;
mod upkeep;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use tiphys_api::names::label;
use tiphys_workflow::pod::PodConfig;

use self::archiving::{Archivist, Desk};
use self::census::Census;
use self::commons::{CACHE_TYPE, Commons, PARALLELISM_LABEL};
pub use self::commons::{CacheSweep, SharedDatabase};
pub use self::config::{Config, ConfigError, Persistence, Settings, Territory};
use self::context::{COMPONENT, Context, Key, Purpose, Ticket};
use self::custody::Custody;
use self::estimates::Estimates;
use self::intake::Intake;
pub use self::policy::Switches;
use self::rounds::Rounds;
use self::shelf::Shelf;
pub use self::stowing::Stowing;
use self::tracked::Tracked;
use self::upkeep::Upkeep;
use crate::events::Notice;
use crate::seam::{
    Change, Controller, JobId, Kind, Lane, Object, Outbox, Plan, Reply, Report, RequestId, Selection, Watch,
};
use crate::telemetry::{Observation, Sample, catalog};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    Config,
    Namespaces,
    Workflows,
    Pods,
    Results,
    Unarchived,
    Shelf(Kind),
}

const SOURCES: [Source; 9] = [
    Source::Config,
    Source::Namespaces,
    Source::Workflows,
    Source::Pods,
    Source::Results,
    Source::Unarchived,
    Source::Shelf(Kind::TEMPLATE),
    Source::Shelf(Kind::CLUSTER_TEMPLATE),
    Source::Shelf(Kind::CONFIG_MAP),
];

pub struct Workflows {
    settings: Settings,
    config: Arc<Config>,
    /// The last that was made from `config`, which the next run can nearly always share.
    pod_config: Option<Arc<PodConfig>>,
    /// The UID and version of the ConfigMap, while it exists.
    config_map: Option<(String, u64)>,
    shelf: Shelf,
    commons: Commons,
    estimates: Estimates,
    intake: Intake,
    rounds: Rounds,
    census: Census,
    unlisted: BTreeSet<Source>,
    tracked: BTreeMap<Key, Box<Tracked>>,
    /// When each workflow that has a time set wants its turn, and those that want it now.
    alarms: BTreeSet<(Timestamp, Key)>,
    touched: BTreeSet<Key>,
    /// How many were given.
    turns: usize,
    archivist: Archivist,
    upkeep: Upkeep,
    outbox: Outbox<Option<Ticket>>,
    is_winding_down: bool,
}

impl Workflows {
    /// `config` is in force until the ConfigMap gives a good one.
    pub fn new(settings: Settings, config: Config) -> Self {
        Self {
            commons: Commons::new(&settings),
            settings,
            config: Arc::new(config),
            pod_config: None,
            config_map: None,
            shelf: Shelf::default(),
            estimates: Estimates::default(),
            intake: Intake::default(),
            rounds: Rounds::default(),
            census: Census::default(),
            unlisted: SOURCES.into(),
            tracked: BTreeMap::new(),
            alarms: BTreeSet::new(),
            touched: BTreeSet::new(),
            turns: 0,
            archivist: Archivist::default(),
            upkeep: Upkeep::default(),
            outbox: Outbox::new(),
            is_winding_down: false,
        }
    }

    /// How many workflows it holds anything for.
    pub fn tracked(&self) -> usize {
        self.tracked.len()
    }

    /// How many locks, and limits on parallelism, are held or waited for.
    pub fn locks_in_use(&self) -> usize {
        self.commons.ledger.locks_in_use()
    }

    fn watch(&self, source: Source) -> Watch {
        let Settings { config_map, managed_namespace, .. } = &self.settings;
        let namespace = managed_namespace.clone().unwrap_or_default();
        let of = |kind, labels| Selection { kind, namespace: namespace.clone(), labels, name: None };
        let (instance, unfinished) = (self.settings.instance_term(), format!("{}!=true", label::COMPLETED));
        let selection = match source {
            Source::Config => Selection {
                namespace: config_map.namespace.clone(),
                name: Some(config_map.name.clone()),
                ..of(Kind::CONFIG_MAP, Vec::new())
            },
            Source::Namespaces => {
                Selection { namespace: String::new(), ..of(Kind::NAMESPACE, vec![PARALLELISM_LABEL.to_owned()]) }
            }
            Source::Workflows => of(Kind::WORKFLOW, vec![unfinished, instance]),
            Source::Pods => of(Kind::POD, vec![label::WORKFLOW.to_owned(), unfinished, instance]),
            Source::Results => of(Kind::RESULT, vec![label::WORKFLOW.to_owned(), instance]),
            Source::Unarchived => {
                of(Kind::WORKFLOW, vec![format!("{}={}", archiving::LABEL, archiving::PENDING), instance])
            }
            Source::Shelf(Kind::CONFIG_MAP) => {
                let kind = label::CONFIG_MAP_TYPE;
                of(Kind::CONFIG_MAP, vec![kind.to_owned(), format!("{kind}!={CACHE_TYPE}")])
            }
            Source::Shelf(Kind::CLUSTER_TEMPLATE) => {
                Selection { namespace: String::new(), ..of(Kind::CLUSTER_TEMPLATE, Vec::new()) }
            }
            Source::Shelf(kind) => of(kind, Vec::new()),
        };
        Watch { selection, is_optional: matches!(source, Source::Shelf(Kind::CLUSTER_TEMPLATE) | Source::Namespaces) }
    }

    fn config_changed(&mut self, change: Change, now: Timestamp) {
        let (uid, notices) = match change {
            Change::Applied(object) => {
                let seen = Some((object.uid().to_owned(), object.version()));
                if std::mem::replace(&mut self.config_map, seen) == self.config_map {
                    return;
                }
                (object.uid().to_owned(), self.reload(&object))
            }
            Change::Listed(uids) if !uids.is_empty() => return,
            Change::Deleted(_) | Change::Listed(_) => {
                let Some((uid, _)) = self.config_map.take() else { return };
                let message = "the ConfigMap was deleted, so its last good config stays in force";
                (uid, vec![Notice::warning("ConfigDeleted", message)])
            }
        };
        for notice in notices {
            tracing::warn!("{}: {}", self.settings.config_map, notice.message);
            let event = notice.about(&self.settings.config_map, &uid, COMPONENT, now, self.outbox.next_serial());
            self.outbox.send(Lane::Events, None, event);
        }
    }

    fn reload(&mut self, config_map: &Object) -> Vec<Notice> {
        match Config::parse(config_map) {
            Ok(config) => {
                let previous = std::mem::replace(&mut self.config, Arc::new(config));
                self.pod_config = None;
                tracing::info!(version = config_map.version(), "loaded {}", self.settings.config_map);

                self.outbox.observe(Observation::Configured(self.config.metrics.clone()));
                let mut warnings = self.config.warnings.clone();
                if (&previous.instance_id, &previous.namespace) != (&self.config.instance_id, &self.config.namespace) {
                    warnings.push("a change of instanceID or namespace takes effect at the next start".to_owned());
                }
                if previous.metrics.port != self.config.metrics.port {
                    warnings.push("a change of metricsConfig.port takes effect at the next start".to_owned());
                }
                let message = warnings.join("; ");
                (!message.is_empty()).then(|| Notice::warning("ConfigWarning", message)).into_iter().collect()
            }
            Err(error) => {
                vec![Notice::warning("ConfigInvalid", format!("the last good config stays in force: {error}"))]
            }
        }
    }

    fn count(&mut self, watch: usize, change: &Change) {
        let kind = match SOURCES.get(watch) {
            Some(Source::Workflows) => return self.census.changed(change),
            Some(Source::Shelf(kind)) => Some(*kind),
            Some(_) => None,
            None => Upkeep::kind(watch - SOURCES.len()),
        };
        if let (Some(kind), Change::Deleted(object)) = (kind, change) {
            self.outbox.observe(Observation::Gone(kind.at(object.namespace(), object.name())));
        }
    }

    fn finished_changed(&mut self, change: &Change, now: Timestamp) {
        match change {
            Change::Applied(workflow) => {
                // All that remember the workflow share these texts.
                let key = Key::of(workflow);
                self.estimates.note(&key, workflow, true);
                self.upkeep.finished(&key, workflow);
                if ending::may_be_untidy(workflow, now) {
                    self.tracked.entry(key.clone()).or_default();
                    self.touched.insert(key);
                }
            }
            Change::Deleted(workflow) => {
                self.estimates.note(&Key::of(workflow), workflow, false);
                self.upkeep.finished_left(workflow);
            }
            Change::Listed(uids) => {
                self.estimates.keep_only(uids);
                self.upkeep.finished_listed(uids);
            }
        }
    }

    /// Hands a change of a Workflow, pod or result to the workflow that it concerns.
    fn route(&mut self, source: Source, change: Change) {
        let key_of = |object| if source == Source::Workflows { Some(Key::of(object)) } else { Key::of_owner(object) };
        let keys = match &change {
            Change::Applied(object) => {
                let key = key_of(object);
                key.iter().for_each(|key| _ = self.tracked.entry(key.clone()).or_default());
                key.into_iter().collect()
            }
            Change::Deleted(object) => key_of(object).into_iter().collect(),
            Change::Listed(_) => self.tracked.keys().cloned().collect::<Vec<_>>(),
        };
        for key in keys {
            let Some(tracked) = self.tracked.get_mut(&key) else { continue };
            if source == Source::Workflows && self.unlisted.contains(&source) {
                tracked.facts.custody = Custody::Inherited;
            }
            match source {
                Source::Pods => tracked.facts.pods.changed(&change),
                Source::Results => tracked.facts.results.changed(&change),
                _ => tracked.changed(&key, &change),
            }
            self.touched.insert(key);
        }
    }

    fn with_workflow<T>(
        &mut self,
        key: &Key,
        now: Timestamp,
        act: impl FnOnce(&mut Tracked, &mut Context<'_>) -> T,
    ) -> Option<T> {
        let tracked = self.tracked.get_mut(key)?;
        let mut cx = Context {
            key,
            now,
            settings: &self.settings,
            config: &self.config,
            pod_config: &mut self.pod_config,
            shelf: &mut self.shelf,
            commons: &mut self.commons,
            estimates: &mut self.estimates,
            intake: &mut self.intake,
            rounds: &mut self.rounds,
            is_winding_down: self.is_winding_down,
            outbox: &mut self.outbox,
            stage: 0,
        };
        Some(act(tracked, &mut cx))
    }

    fn archivist(&mut self, now: Timestamp) -> (&mut Archivist, Desk<'_>) {
        (&mut self.archivist, Desk { now, settings: &self.settings, config: &self.config, outbox: &mut self.outbox })
    }

    fn upkeep(&mut self, now: Timestamp) -> (&mut Upkeep, upkeep::Desk<'_>) {
        let Self { upkeep, settings, config, shelf, outbox, .. } = self;
        (upkeep, upkeep::Desk { now, settings, config, shelf, outbox })
    }

    fn deliver(&mut self, Ticket { key, stage, purpose }: Ticket, reply: Reply, now: Timestamp) {
        match purpose {
            Purpose::Shared(askers) => askers.into_iter().for_each(|asker| self.deliver(asker, reply.clone(), now)),
            Purpose::Archive(errand) => {
                let (archivist, mut desk) = self.archivist(now);
                archivist.answered(&mut desk, key, errand, reply);
            }
            Purpose::Upkeep(errand) => {
                let (upkeep, mut desk) = self.upkeep(now);
                upkeep.answered(&mut desk, &key, errand, reply);
            }
            Purpose::Pod(node_id, errand) => {
                self.with_workflow(&key, now, |tracked, cx| tracked.facts.pod_answered(cx, &node_id, errand, reply));
                self.touched.insert(key);
            }
            Purpose::Stage(errand) => {
                self.with_workflow(&key, now, |tracked, cx| tracked.answered(cx, stage, errand, reply));
                self.touched.insert(key);
            }
        }
    }

    fn give_turn(&mut self, key: &Key, now: Timestamp) {
        let turn = self.with_workflow(key, now, |tracked, cx| {
            let alarm = tracked.advance(cx);
            if !tracked.is_starting() {
                cx.intake.leave(key);
            }
            (std::mem::replace(&mut tracked.alarm, alarm), alarm, tracked.is_spent())
        });
        // It may have been deleted while it was in line.
        let Some((old_alarm, alarm, is_spent)) = turn else { return self.intake.leave(key) };
        if let Some(time) = old_alarm {
            self.alarms.remove(&(time, key.clone()));
        }
        if is_spent {
            self.tracked.remove(key);
            self.commons.forget(key);
        } else if let Some(time) = alarm {
            self.alarms.insert((time, key.clone()));
        }
    }
}

impl Controller for Workflows {
    fn watches(&self) -> Vec<Watch> {
        SOURCES.into_iter().map(|source| self.watch(source)).chain(Upkeep::watches(&self.settings)).collect()
    }

    fn changed(&mut self, watch: usize, change: Change, now: Timestamp) {
        self.count(watch, &change);
        let Some(&source) = SOURCES.get(watch) else {
            return match watch - SOURCES.len() {
                watch if Upkeep::is_of_finished(watch) => self.finished_changed(&change, now),
                watch => self.upkeep.changed(watch, &change),
            };
        };
        if matches!(change, Change::Listed(_)) && self.unlisted.remove(&source) && self.unlisted.is_empty() {
            tracing::info!("the controller is ready");
        }
        match source {
            Source::Workflows => self.upkeep.unfinished_changed(&change),
            Source::Shelf(_) | Source::Config => self.upkeep.library_changed(),
            _ => {}
        }
        match source {
            Source::Config => self.config_changed(change, now),
            Source::Namespaces => self.commons.namespace_changed(&change),
            Source::Shelf(kind) => self.shelf.changed(kind, &change),
            Source::Unarchived => self.archivist.changed(&change),
            Source::Workflows | Source::Pods | Source::Results => self.route(source, change),
        }
    }

    fn answered(&mut self, request: RequestId, reply: Reply, now: Timestamp) {
        let Some(reply) = self.commons.answered(request, reply, now) else { return };
        match self.outbox.settle(request, &reply, now) {
            Some(Some(ticket)) => self.deliver(ticket, reply, now),
            Some(None) => reply.err().into_iter().for_each(|error| tracing::debug!(%error, "an event is lost")),
            None => {}
        }
    }

    fn reported(&mut self, job: JobId, report: Report, now: Timestamp) {
        let Some(report) = self.commons.reported(job, report, now) else { return };
        let Some(Some(Ticket { key, stage, purpose })) = self.outbox.finish(job) else { return };
        match (purpose, report) {
            (Purpose::Archive(errand), Report::Persisted(outcome)) => {
                let (archivist, mut desk) = self.archivist(now);
                archivist.reported(&mut desk, key, errand, outcome);
            }
            (Purpose::Upkeep(errand), report) => {
                let (upkeep, mut desk) = self.upkeep(now);
                upkeep.reported(&mut desk, &key, errand, report);
            }
            (Purpose::Stage(errand), Report::Persisted(outcome)) => {
                self.with_workflow(&key, now, |tracked, cx| tracked.reported(cx, stage, errand, outcome));
                self.touched.insert(key);
            }
            _ => {}
        }
    }

    fn decide(&mut self, now: Timestamp) -> Plan {
        let mut archive_at = None;
        let mut shared = Plan::default();
        // Until every list is in, a pod that is not known may well exist.
        if self.unlisted.is_empty() {
            self.commons.ledger.expect(self.tracked.keys(), now);
            let due = self.alarms.iter().take_while(|(time, _)| *time <= now);
            self.touched.extend(due.map(|(_, key)| key.clone()));
            if !self.touched.is_empty() {
                self.turns += self.touched.len();
                self.outbox.observe(Observation::Timed(catalog::OPERATIONS.sample(0.0, &[])));
            }
            // A lock that is free goes to the first that asks.
            let mut turns = Vec::from_iter(std::mem::take(&mut self.touched));
            turns.sort_by_cached_key(|key| self.commons.ledger.place_of(&key.uid));
            for key in turns {
                self.give_turn(&key, now);
            }
            (shared, self.touched) = self.commons.decide(&self.settings, &self.config, now);
            let taken = std::mem::take(&mut self.commons.ledger.taken);
            let taken = taken.iter().filter_map(|lock| observing::of_lock(catalog::LOCKS_TAKEN, lock, 1));
            taken.for_each(|sample| self.outbox.observe(sample));
            let (archivist, mut desk) = self.archivist(now);
            archive_at = archivist.advance(&mut desk);
        }
        let is_working = self.unlisted.is_empty() && !self.is_winding_down;
        let (upkeep, mut desk) = self.upkeep(now);
        let upkeep_at = is_working.then(|| upkeep.advance(&mut desk)).flatten();
        let call_at = self.intake.call(&mut self.touched, now);
        let turn_at = (self.unlisted.is_empty() && !self.touched.is_empty()).then_some(now).or(call_at);
        let round_at = self.rounds.send(&mut self.outbox, now);
        let plan = self.outbox.release(now).and(shared);
        let alarm = self.alarms.first().map(|&(time, _)| time);
        let times = [plan.wake_at, archive_at, upkeep_at, turn_at, round_at, alarm];
        Plan { wake_at: times.into_iter().flatten().min(), ..plan }
    }

    fn gauges(&self, now: Timestamp) -> Vec<Sample> {
        let queue = [("queue_name", "workflow_queue")];
        let mut gauges = vec![
            catalog::LEADER.one(&[]),
            catalog::TURNS_GIVEN.count(self.turns, &queue),
            catalog::TURNS_DUE.count(self.touched.len(), &queue),
        ];
        if self.unlisted.is_empty() {
            let pods = self.tracked.iter().map(|(key, tracked)| (key, &tracked.facts.pods));
            gauges.extend(self.census.gauges(&self.upkeep.finished_phases(), pods));
            gauges.extend(observing::lock_gauges(self.commons.ledger.table()));
            for (key, tracked) in &self.tracked {
                gauges.extend(tracked.realtime_metrics(now).into_iter().map(|it| Sample::custom(it, &key.address())));
            }
        }
        gauges
    }

    fn forget(&mut self) {
        *self = Self::new(self.settings.clone(), Config::clone(&self.config));
    }

    fn wind_down(&mut self) {
        self.is_winding_down = true;
        self.touched.extend(self.tracked.keys().cloned());
    }

    fn is_flushed(&self) -> bool {
        self.tracked.values().all(|tracked| tracked.is_flushed())
    }
}
