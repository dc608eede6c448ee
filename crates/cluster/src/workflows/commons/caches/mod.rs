//! Memoization caches: ConfigMaps in the controller's namespace, as in Argo.
//!
//! Each is worked on in rounds of one read and at most one write, which serve all that was asked before the round began.
//! So a lookup finds whatever was saved before it, and a wide loop costs a few requests.

mod entries;

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use tiphys_api::duration;
use tiphys_api::json::Json;
use tiphys_api::names::label;
use tiphys_api::workflow::Outputs;
use tiphys_workflow::run::{Answer, CacheSlot};

pub(in crate::workflows) use self::entries::CACHE_TYPE;
use self::entries::Entries;
use super::super::config::Settings;
use super::super::context::Key;
use super::super::stowing::variable;
use super::{Ledger, Mail};
use crate::seam::{
    Address, ApiError, Backoff, Failure, Kind, Lane, Object, Outbox, Reply, Request, Selection, earliest,
};

/// A run's status waits for its entries, so a cache that cannot be reached is given up on after some twenty seconds.
const MAX_FAILURES: u32 = 7;

/// How often to look for entries that have had no hit for so long, and delete them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CacheSweep {
    pub period: SignedDuration,
    pub unused_for: SignedDuration,
}

impl CacheSweep {
    /// Argo's variables. Without a period, nothing is cleaned up.
    pub fn from_environment() -> Result<Option<Self>, String> {
        let span =
            |name| variable(name, "a duration", |text| duration::parse_go(text).ok().filter(|it| !it.is_negative()));
        let unused_for = span("CACHE_GC_AFTER_NOT_HIT_DURATION")?.unwrap_or(SignedDuration::from_secs(30));
        Ok(span("CACHE_GC_PERIOD")?.filter(|period| !period.is_zero()).map(|period| Self { period, unused_for }))
    }
}

pub(super) enum Errand {
    List,
    Read(String),
    Write(String),
}

#[derive(Default)]
struct Round {
    reads: Vec<(Arc<str>, CacheSlot)>,
    saves: Vec<(Arc<str>, CacheSlot, Value)>,
    sweep: Option<SignedDuration>,
}

#[derive(Default)]
struct Cache {
    next: Round,
    current: Option<Round>,
    backoff: Backoff,
    /// When the current round is tried again.
    retry_at: Option<Timestamp>,
}

pub(super) struct Caches {
    namespace: String,
    sweep: Option<CacheSweep>,
    sweep_at: Option<Timestamp>,
    /// Those with work in hand.
    caches: BTreeMap<String, Cache>,
}

type Post = Outbox<super::Errand>;

impl Caches {
    pub(super) fn new(settings: &Settings) -> Self {
        let namespace = settings.config_map.namespace.clone();
        Self { namespace, sweep: settings.cache_sweep, sweep_at: None, caches: BTreeMap::new() }
    }

    pub(super) fn read(&mut self, key: &Key, slot: CacheSlot) {
        self.next_round(&slot.cache).reads.push((Arc::clone(&key.uid), slot));
    }

    pub(super) fn write(&mut self, key: &Key, slot: CacheSlot, outputs: Option<&Outputs>) {
        let outputs = outputs.map(Json::to_json).unwrap_or_default();
        self.next_round(&slot.cache).saves.push((Arc::clone(&key.uid), slot, outputs));
    }

    /// Those of a run that has been dropped. Its successor's nodes may have other keys.
    pub(super) fn drop_reads(&mut self, key: &Key) {
        let rounds = self.caches.values_mut().flat_map(|cache| cache.current.iter_mut().chain([&mut cache.next]));
        rounds.for_each(|round| round.reads.retain(|(run, _)| *run != key.uid));
    }

    /// Returns when to do so again.
    pub(super) fn advance(&mut self, outbox: &mut Post, now: Timestamp) -> Option<Timestamp> {
        if let Some(sweep) = self.sweep.filter(|_| self.sweep_at.is_none_or(|time| time <= now)) {
            self.sweep_at = Some(now.saturating_add(sweep.period).unwrap_or(Timestamp::MAX));
            let labels = vec![format!("{}={CACHE_TYPE}", label::CONFIG_MAP_TYPE)];
            let selection = Selection { kind: Kind::CONFIG_MAP, namespace: self.namespace.clone(), labels, name: None };
            send(outbox, Errand::List, Request::List(selection));
        }
        self.caches.retain(|_, cache| cache.current.is_some() || !cache.next.is_empty());
        let mut alarm = self.sweep_at;
        for (name, cache) in &mut self.caches {
            if cache.current.is_none() || cache.retry_at.take_if(|time| *time <= now).is_some() {
                cache.current.get_or_insert_with(|| std::mem::take(&mut cache.next));
                send(outbox, Errand::Read(name.clone()), Request::Get(Kind::CONFIG_MAP.at(&self.namespace, name)));
            }
            alarm = earliest(alarm, cache.retry_at);
        }
        alarm
    }

    pub(super) fn answered(
        &mut self,
        ledger: &mut Ledger,
        outbox: &mut Post,
        errand: Errand,
        reply: Reply,
        now: Timestamp,
    ) {
        let (name, was_read) = match errand {
            Errand::List => return self.listed(reply),
            Errand::Read(name) => (name, true),
            Errand::Write(name) => (name, false),
        };
        let address = Kind::CONFIG_MAP.at(&self.namespace, &name);
        let Some(cache) = self.caches.get_mut(&name) else { return };
        let Some(mut round) = cache.current.take() else { return };
        let outcome = match reply {
            Ok(found) if was_read => round.serve(ledger, &address, Some(&found), now),
            Err(error) if was_read && error.failure == Failure::NotFound => round.serve(ledger, &address, None, now),
            Ok(_) => Ok(None),
            Err(error) if may_pass(&error) && cache.backoff.failures() < MAX_FAILURES => {
                (cache.current, cache.retry_at) = (Some(round), Some(now + cache.backoff.next_pause()));
                return;
            }
            Err(error) => Err(error.message),
        };
        match outcome {
            Ok(Some(write)) => {
                cache.current = Some(round);
                send(outbox, Errand::Write(name), write);
            }
            outcome => {
                cache.backoff = Backoff::default();
                round.end(ledger, outcome.err().map(|why| format!("the cache {address} cannot be used: {why}")));
            }
        }
    }

    fn listed(&mut self, reply: Reply) {
        let unused_for = self.sweep.map(|sweep| sweep.unused_for);
        match reply {
            Ok(list) => list.items().iter().for_each(|cache| self.next_round(cache.name()).sweep = unused_for),
            Err(error) => tracing::warn!(%error, "cannot list the memoization caches to clean them"),
        }
    }

    fn next_round(&mut self, cache: &str) -> &mut Round {
        &mut self.caches.entry(cache.to_owned()).or_default().next
    }
}

impl Round {
    fn is_empty(&self) -> bool {
        self.reads.is_empty() && self.saves.is_empty() && self.sweep.is_none()
    }

    /// Answers the lookups, and returns the write that the rest needs.
    fn serve(
        &mut self,
        ledger: &mut Ledger,
        address: &Address,
        found: Option<&Object>,
        now: Timestamp,
    ) -> Result<Option<Request>, String> {
        let mut entries = Entries::open(found, now)?;
        self.sweep.into_iter().for_each(|unused_for| entries.sweep(unused_for));
        self.saves.retain(|(run, slot, outputs)| {
            let refusal = entries.save(slot, outputs).err().map(|why| format!("the cache {address} is full: {why}"));
            refusal.iter().for_each(|why| settle_save(ledger, run, slot, Some(why)));
            refusal.is_none()
        });
        for (run, slot) in self.reads.drain(..) {
            let entry = entries.hit(&slot).unwrap_or_else(|why| {
                ledger.post(&run, Mail::Warning(why));
                None
            });
            ledger.post(&run, Mail::Answer(Answer::Cached { node_id: slot.node_id, entry }));
        }
        Ok(entries.into_write(address, found))
    }

    /// A lookup that is still open counts as a miss.
    fn end(self, ledger: &mut Ledger, fault: Option<String>) {
        if let Some(fault) = fault.as_ref().filter(|_| self.reads.is_empty() && self.saves.is_empty()) {
            tracing::warn!("{fault}");
        }
        for (run, slot) in self.reads {
            fault.iter().for_each(|fault| ledger.post(&run, Mail::Warning(fault.clone())));
            ledger.post(&run, Mail::Answer(Answer::Cached { node_id: slot.node_id, entry: None }));
        }
        self.saves.iter().for_each(|(run, slot, _)| settle_save(ledger, run, slot, fault.as_ref()));
    }
}

fn settle_save(ledger: &mut Ledger, run: &str, slot: &CacheSlot, fault: Option<&String>) {
    if let Some(fault) = fault {
        let why = format!("not memoized: {fault}");
        ledger.post(run, Mail::Warning(fault.clone()));
        ledger.post(run, Mail::Answer(Answer::Unsaved { node_id: slot.node_id.clone(), why }));
    }
    ledger.count_unsaved(run, -1);
}

fn may_pass(error: &ApiError) -> bool {
    matches!(error.failure, Failure::Unavailable | Failure::Conflict | Failure::AlreadyExists | Failure::NotFound)
}

fn send(outbox: &mut Post, errand: Errand, request: Request) {
    outbox.send(Lane::Status, super::Errand::Cache(errand), request);
}
