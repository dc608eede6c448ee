//! How many may hold a lock: from a ConfigMap, the controller's config, or a namespace's label.
//!
//! A semaphore's ConfigMap has no label to watch it by, and may be in any namespace. So it is read when the first waiter
//! comes, and then again and again while any waits. A limit matters to nobody else.

use std::collections::{BTreeMap, HashMap};

use jiff::{SignedDuration, Timestamp};
use tiphys_workflow::locks::{Lock, LockKind, Outsiders};

use super::super::config::Config;
use super::{Errand, Ledger};
use crate::seam::{Change, Failure, Kind, Lane, Outbox, Reply, Request};

pub(in crate::workflows) const PARALLELISM_LABEL: &str = "workflows.argoproj.io/parallelism-limit";
const POLL: SignedDuration = SignedDuration::from_secs(1);

enum Read {
    DueAt(Timestamp),
    /// With whether a waiter has come since, whose ConfigMap may be newer than the reply.
    InFlight(bool),
}

#[derive(Default)]
pub(super) struct Limits {
    reads: BTreeMap<Lock, Read>,
    /// The UID and the label of each namespace that has one. Zero is no limit.
    namespaces: HashMap<String, (String, usize)>,
    /// The config's two limits, unless the table may lack them or a namespace's.
    applied: Option<(usize, usize)>,
}

impl Limits {
    pub(super) fn parallelism(&self, place: &Lock, config: &Config) -> Option<usize> {
        let limit = match self.namespaces.get(&place.namespace) {
            _ if place.namespace.is_empty() => config.commons.parallelism,
            Some(&(_, limit)) => limit,
            None => config.commons.namespace_parallelism,
        };
        Some(limit).filter(|&limit| limit > 0)
    }

    /// For a lock that has a new waiter.
    pub(super) fn find(&mut self, ledger: &mut Ledger, lock: &Lock, config: &Config) {
        let limit = match lock.kind {
            LockKind::Mutex => 1,
            LockKind::Parallelism => self.parallelism(lock, config).unwrap_or(usize::MAX),
            LockKind::ConfigMap if ledger.table.limit(lock).is_none() => {
                let is_in_flight = matches!(self.reads.get(lock), Some(Read::InFlight(_)));
                let read = if is_in_flight { Read::InFlight(true) } else { Read::DueAt(Timestamp::MIN) };
                self.reads.insert(lock.clone(), read);
                return;
            }
            LockKind::ConfigMap | LockKind::DatabaseMutex | LockKind::DatabaseSemaphore => return,
        };
        ledger.table.resize(lock, Some(limit), Outsiders::default());
    }

    pub(super) fn apply_parallelism(&mut self, ledger: &mut Ledger, config: &Config) {
        let limits = Some((config.commons.parallelism, config.commons.namespace_parallelism));
        if std::mem::replace(&mut self.applied, limits) != limits {
            let places: Vec<_> = ledger.table.locks().filter(|lock| lock.is_parallelism()).cloned().collect();
            places.iter().for_each(|place| self.find(ledger, place, config));
        }
    }

    pub(super) fn namespace_changed(&mut self, change: &Change) {
        self.applied = None;
        match change {
            Change::Applied(namespace) => {
                let (name, label) = (namespace.name(), namespace.label(PARALLELISM_LABEL).unwrap_or_default());
                if let Ok(limit) = label.parse() {
                    self.namespaces.insert(name.to_owned(), (namespace.uid().to_owned(), limit));
                } else {
                    tracing::warn!(
                        "namespace {name}: {PARALLELISM_LABEL}={label} is not a number, so it has no effect"
                    );
                    self.namespaces.remove(name);
                }
            }
            Change::Deleted(namespace) => drop(self.namespaces.remove(namespace.name())),
            Change::Listed(uids) => self.namespaces.retain(|_, (uid, _)| uids.contains(uid)),
        }
    }

    /// Returns when to do so again.
    pub(super) fn advance(
        &mut self,
        ledger: &Ledger,
        outbox: &mut Outbox<Errand>,
        now: Timestamp,
    ) -> Option<Timestamp> {
        self.reads.retain(|lock, read| matches!(read, Read::InFlight(_)) || ledger.table.is_awaited(lock));
        let due = self.reads.iter_mut().filter_map(|(lock, read)| match *read {
            Read::DueAt(time) if time > now => Some(time),
            Read::DueAt(_) => {
                let address = Kind::CONFIG_MAP.at(&lock.namespace, lock.config_map_key()?.0);
                outbox.send(Lane::Control, Errand::ReadLimit(lock.clone()), Request::Get(address));
                *read = Read::InFlight(false);
                None
            }
            Read::InFlight(_) => None,
        });
        due.min()
    }

    pub(super) fn answered(&mut self, ledger: &mut Ledger, lock: Lock, reply: Reply, now: Timestamp) {
        let (_, key) = lock.config_map_key().unwrap_or_default();
        let limit = match reply {
            Ok(config_map) => config_map.field("data").and_then(|data| lock.read_limit(Some(data[key].as_str()))),
            Err(error) if error.failure == Failure::NotFound => lock.read_limit(None),
            Err(error) => Err(format!("cannot read the limit of semaphore {lock}: {error}")),
        };
        let mut next = now + POLL;
        match limit {
            Ok(limit) => {
                ledger.faults.remove(&lock);
                ledger.table.resize(&lock, Some(limit), Outsiders::default());
            }
            Err(_) if matches!(self.reads.get(&lock), Some(Read::InFlight(true))) => next = now,
            Err(why) => ledger.limit_is_bad(&lock, why),
        }
        self.reads.insert(lock, Read::DueAt(next));
    }
}
