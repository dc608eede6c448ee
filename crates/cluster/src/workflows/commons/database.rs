//! Locks that are shared with other controllers through a database.
//!
//! The table has the others' holders and waiters as of the last exchange. So what it grants is only a bid, until the
//! database has confirmed that there is still room.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use tiphys_store::DatabaseError;
use tiphys_store::locks::{Exchange, Layout, Outcome, Row, RowState};
use tiphys_workflow::locks::{Claim, Holder, Lock, Outsiders, Place};

use super::super::config::Config;
use super::super::context::Key;
use super::{Errand, Ledger};
use crate::seam::{Backoff, Database, Job, Outbox};

/// Leaves room in the column for what tells two holders of one name apart.
const MAX_HOLDER_BYTES: usize = 200;
/// After a bid that was lost.
const REBID_PAUSE: SignedDuration = SignedDuration::from_millis(200);

/// The config's `synchronization`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SharedDatabase {
    pub database: Database,
    pub layout: Layout,
    /// Whether a server lets its callers edit the limits.
    pub enables_api: bool,
    pub(in crate::workflows) controller: String,
    pub(in crate::workflows) poll: Duration,
    pub(in crate::workflows) heartbeat: Duration,
    pub(in crate::workflows) inactive_after: u32,
}

struct InFlight {
    controller: String,
    locks: Vec<Lock>,
    /// By number.
    bids: Vec<u64>,
}

#[derive(Default)]
pub(super) struct Sharing {
    /// Each with a serial number. The table counts them as holders.
    bids: BTreeMap<Holder, (u64, Claim)>,
    serial: u64,
    has_news: bool,
    in_flight: Option<InFlight>,
    last: Option<(Timestamp, bool)>,
    not_before: Option<Timestamp>,
    backoff: Backoff,
}

impl Sharing {
    pub(super) fn bid(&mut self, claim: Claim) {
        self.serial += 1;
        self.bids.insert(claim.holder.clone(), (self.serial, claim));
    }

    pub(super) fn has_bid(&self, run: &str) -> bool {
        self.bids.keys().any(|holder| *holder.run == *run)
    }

    /// It goes back to waiting.
    pub(super) fn withdraw(&mut self, ledger: &mut Ledger, holder: &Holder) {
        if let Some((_, claim)) = self.bids.remove(holder) {
            ledger.table.release(holder);
            ledger.queue(claim);
        }
    }

    pub(super) fn withdraw_all(&mut self, ledger: &mut Ledger, key: &Key) {
        let holders: Vec<_> = self.bids.keys().filter(|holder| holder.run == key.uid).cloned().collect();
        holders.iter().for_each(|holder| self.withdraw(ledger, holder));
    }

    pub(super) fn note(&mut self, changed: &BTreeSet<Lock>) {
        self.has_news |= changed.iter().any(Lock::is_in_database);
    }

    /// Returns when to do so again.
    pub(super) fn advance(
        &mut self,
        ledger: &mut Ledger,
        (namespace, config): (&str, &Config),
        outbox: &mut Outbox<Errand>,
        now: Timestamp,
    ) -> Option<Timestamp> {
        let Some(shared) = &config.commons.database else {
            self.last.take().into_iter().for_each(|_| self.give_up(ledger));
            return None;
        };
        let routine = self.last.filter(|_| !self.has_news).map_or(now, |(time, had_waiters)| {
            time + if had_waiters { shared.poll.min(shared.heartbeat) } else { shared.heartbeat }
        });
        let due = self.not_before.map_or(routine, |time| time.max(routine));
        if self.in_flight.is_some() || due > now {
            return Some(due).filter(|_| self.in_flight.is_none());
        }
        let locks = database_locks(ledger);
        let mut bids: Vec<_> = self.bids.values().map(|&(serial, _)| serial).collect();
        bids.sort_unstable();
        let rows: Vec<_> = locks.iter().flat_map(|lock| self.rows(ledger, lock, &bids)).collect();
        self.last = Some((now, rows.iter().any(|row| row.state != RowState::Held)));
        let (controller, layout) = (shared.controller.clone(), shared.layout.clone());
        self.in_flight = Some(InFlight { controller: controller.clone(), locks, bids });
        self.has_news = false;
        let exchange = Exchange { layout, controller, inactive_after: shared.inactive_after, rows };
        outbox.start(
            Errand::Exchange,
            Job::Exchange(namespace.to_owned(), Box::new((shared.database.clone(), exchange))),
        );
        None
    }

    pub(super) fn reported(&mut self, ledger: &mut Ledger, outcome: Result<Outcome, DatabaseError>, now: Timestamp) {
        let Some(InFlight { controller, locks, bids }) = self.in_flight.take() else { return };
        let settled = self.bids.iter().filter_map(|(holder, (serial, _))| {
            let number = bids.binary_search(serial).ok()?;
            Some((holder.clone(), outcome.as_ref().is_ok_and(|outcome| outcome.won.contains(&number))))
        });
        for (holder, has_won) in settled.collect::<Vec<_>>() {
            if has_won {
                self.bids.remove(&holder);
                ledger.grant(&holder);
            } else {
                self.withdraw(ledger, &holder);
                self.not_before = Some(now + REBID_PAUSE);
            }
        }
        let awaited: Vec<_> = locks.into_iter().filter(|lock| ledger.table.is_awaited(lock)).collect();
        match outcome {
            Ok(outcome) => {
                self.backoff = Backoff::default();
                awaited.iter().for_each(|lock| learn(ledger, lock, &outcome, &controller));
            }
            Err(error) => {
                tracing::warn!(%error, "cannot share locks through the database; trying again");
                (self.has_news, self.not_before) = (true, Some(now + self.backoff.next_pause()));
                for lock in awaited {
                    // Nothing is bid for, and so held back from others here, until the database is back.
                    ledger.table.resize(&lock, None, Outsiders::default());
                    ledger.faults.insert(lock, error.to_string());
                }
            }
        }
    }

    /// The database has been taken out of the config.
    fn give_up(&mut self, ledger: &mut Ledger) {
        Vec::from_iter(self.bids.keys().cloned()).iter().for_each(|holder| self.withdraw(ledger, holder));
        for lock in database_locks(ledger) {
            ledger.table.resize(&lock, None, Outsiders::default());
            ledger.limit_is_bad(&lock, unconfigured(&lock));
        }
    }

    fn rows(&self, ledger: &Ledger, lock: &Lock, bids: &[u64]) -> Vec<Row> {
        let holders = ledger.table.holders(lock).map(|holder| match self.bids.get(holder) {
            Some((serial, claim)) => {
                let number = bids.binary_search(serial).unwrap_or_default();
                (holder, RowState::Bid { number, overtakes: ledger.table.overtakes_outsiders(claim, lock) })
            }
            None => (holder, RowState::Held),
        });
        let mut names = BTreeSet::new();
        let rows = holders.chain(ledger.table.waiters(lock).map(|(_, holder)| (holder, RowState::Waiting)));
        let rows = rows.map(|(holder, state)| {
            let mut name = holder.name[..holder.name.floor_char_boundary(MAX_HOLDER_BYTES)].to_owned();
            if !names.insert(name.clone()) {
                // The pods of a deleted workflow may hold it while a new one of that name waits.
                name = format!("{name}#{}", names.len());
                names.insert(name.clone());
            }
            let place = ledger.place_of(&holder.run);
            Row {
                lock: row_name(lock),
                holder: name,
                state,
                priority: place.priority.0,
                created: place.created.as_second(),
            }
        });
        rows.collect()
    }
}

pub(super) fn unconfigured(lock: &Lock) -> String {
    format!("{lock} needs a database: set `synchronization` in the controller's config")
}

fn database_locks(ledger: &Ledger) -> Vec<Lock> {
    ledger.table.locks().filter(|lock| lock.is_in_database()).cloned().collect()
}

fn row_name(lock: &Lock) -> String {
    format!("{}/{}/{}", if lock.is_mutex() { "mtx" } else { "sem" }, lock.namespace, lock.name)
}

fn learn(ledger: &mut Ledger, lock: &Lock, outcome: &Outcome, own_name: &str) {
    let name = row_name(lock);
    let Some(&limit) = outcome.limits.get(&name) else {
        let remedy = format!("tiphys sync create {} -n {} --type database --limit N", lock.name, lock.namespace);
        // No bid can win until it is back.
        ledger.table.resize(lock, ledger.table.limit(lock).map(|_| 0), Outsiders::default());
        return ledger
            .limit_is_bad(lock, format!("semaphore {lock} has no limit in the database: `{remedy}` sets one"));
    };
    let mut outsiders = Outsiders::default();
    for (controller, row) in outcome.others.get(&name).into_iter().flatten() {
        if row.state == RowState::Held {
            outsiders.holders.push(format!("{} (controller {controller})", row.holder));
        } else {
            // Within one second, the order of the controllers' names is the one thing that all agree on.
            let arrival = if controller.as_str() < own_name { 0 } else { u64::MAX };
            let created = Timestamp::from_second(row.created).unwrap_or_default();
            outsiders.waiters.push(Place { priority: Reverse(row.priority), created, arrival, rank: <_>::default() });
        }
    }
    outsiders.waiters.sort();
    ledger.faults.remove(lock);
    ledger.table.resize(lock, Some(limit), outsiders);
}
