//! What workflows share: locks, places under `parallelism`, memoization caches, and the rate of new pods.
//!
//! Nothing of it is stored for its own sake. Who holds a lock is read from the workflows and their pods, so a lock
//! cannot leak. A grant is stored before anything follows from it, and a release before the lock is given to another, so
//! the stored workflows never show more holders than there is room for.

mod bulletins;
mod caches;
mod database;
mod ledger;
mod limits;
mod lingering;
mod pace;

use std::collections::BTreeSet;

use jiff::Timestamp;
use tiphys_workflow::locks::{Claim, Holdings, Lock, Table};
use tiphys_workflow::run::{Answer, Ask, PLACE_HOLDER, Ruling};

use self::bulletins::Bulletins;
pub(super) use self::caches::CACHE_TYPE;
pub use self::caches::CacheSweep;
use self::caches::Caches;
pub use self::database::SharedDatabase;
use self::database::Sharing;
pub(super) use self::ledger::Ledger;
use self::limits::Limits;
pub(super) use self::limits::PARALLELISM_LABEL;
pub(super) use self::lingering::linger;
pub(super) use self::pace::{Pace, Rate};
use super::config::{Config, Settings};
use super::context::Key;
use crate::seam::{Change, JobId, Outbox, Plan, Reply, Report, RequestId, earliest};

/// Its requests have lanes of their own, so that a flood of new workflows does not hold up a lock.
const FIRST_SERIAL: u64 = 1 << 60;

enum Errand {
    ReadLimit(Lock),
    Cache(caches::Errand),
    Exchange,
}

pub(super) struct Commons {
    pub(super) ledger: Ledger,
    pub(super) pace: Pace,
    limits: Limits,
    sharing: Sharing,
    bulletins: Bulletins,
    caches: Caches,
    outbox: Outbox<Errand>,
}

impl Commons {
    pub(super) fn new(settings: &Settings) -> Self {
        Self {
            ledger: Ledger::default(),
            pace: Pace::default(),
            limits: Limits::default(),
            sharing: Sharing::default(),
            bulletins: Bulletins::default(),
            caches: Caches::new(settings),
            outbox: Outbox::numbered_from(FIRST_SERIAL),
        }
    }

    /// A run is being built. Returns what it holds.
    pub(super) fn enter(&mut self, key: &Key, config: &Config) -> Holdings {
        self.caches.drop_reads(key);
        self.sharing.withdraw_all(&mut self.ledger, key);
        let places = Lock::parallelism(&key.namespace);
        if places.iter().all(|place| self.limits.parallelism(place, config).is_none()) {
            let holder = key.holder(PLACE_HOLDER.to_owned());
            self.ledger.table.cancel(&holder);
            self.ledger.table.hold(&holder, &places);
        }
        self.ledger.enter(key)
    }

    /// Takes what one decision of a run asks for. A lock that is free is granted at once.
    pub(super) fn ask(&mut self, key: &Key, decision: u64, asks: Vec<Ask>, config: &Config) {
        for ask in asks {
            match ask {
                Ask::Want { holder, priority, rank, locks } => {
                    if let Some(claim) = self.ledger.want(key, holder, (priority, rank), locks) {
                        self.queue(claim, config);
                    }
                }
                Ask::Keep { holder, locks } => self.ledger.keep(key, holder, &locks),
                Ask::Leave { holder } => {
                    self.sharing.withdraw(&mut self.ledger, &key.holder(holder.clone()));
                    self.ledger.leave(key, holder, decision);
                }
                Ask::Rebuilt => {
                    for holder in self.ledger.take_unconfirmed(key) {
                        self.ask(key, decision, vec![Ask::Leave { holder }], config);
                    }
                }
                Ask::ReadCache(slot) => self.caches.read(key, slot),
                Ask::WriteCache(slot, outputs) => {
                    self.ledger.count_unsaved(&key.uid, 1);
                    self.caches.write(key, slot, outputs.as_deref());
                }
            }
        }
        self.receive_newcomers(config);
        self.grant(Table::grant_next);
    }

    /// For a workflow that has ended or gone, and now holds only what its pods still run under.
    fn outlive(&mut self, key: &Key, held: &Holdings) {
        self.sharing.withdraw_all(&mut self.ledger, key);
        self.ledger.reduce_to(key, held);
    }

    pub(super) fn forget(&mut self, key: &Key) {
        self.outlive(key, &Holdings::new());
        self.ledger.close(key);
    }

    pub(super) fn namespace_changed(&mut self, change: &Change) {
        self.limits.namespace_changed(change);
    }

    /// Returns the reply if it is to another's request.
    pub(super) fn answered(&mut self, request: RequestId, reply: Reply, now: Timestamp) -> Option<Reply> {
        if !self.outbox.awaits(request) {
            return Some(reply);
        }
        match self.outbox.settle(request, &reply, now)? {
            Errand::ReadLimit(lock) => self.limits.answered(&mut self.ledger, lock, reply, now),
            Errand::Cache(errand) => self.caches.answered(&mut self.ledger, &mut self.outbox, errand, reply, now),
            Errand::Exchange => {}
        }
        None
    }

    /// Returns the report if it is of another's job.
    pub(super) fn reported(&mut self, job: JobId, report: Report, now: Timestamp) -> Option<Report> {
        match (self.outbox.finish(job), report) {
            (Some(_), Report::Exchanged(outcome)) => self.sharing.reported(&mut self.ledger, outcome, now),
            (_, report) => return Some(report),
        }
        None
    }

    /// Follows the workflows' turns. Also returns those that need another.
    pub(super) fn decide(&mut self, settings: &Settings, config: &Config, now: Timestamp) -> (Plan, BTreeSet<Key>) {
        let opens_at = self.ledger.open_if_due(now);
        self.receive_newcomers(config);
        self.limits.apply_parallelism(&mut self.ledger, config);
        let mut alarm = earliest(opens_at, self.caches.advance(&mut self.outbox, now));
        alarm = earliest(alarm, self.limits.advance(&self.ledger, &mut self.outbox, now));
        if self.ledger.is_open() {
            self.grant(|table| table.grant_next().or_else(|| table.grant_out_of_turn()));
            self.break_deadlock();
            let changed = self.ledger.table.take_changed();
            self.sharing.note(&changed);
            let home = (settings.config_map.namespace.as_str(), config);
            alarm = earliest(alarm, self.sharing.advance(&mut self.ledger, home, &mut self.outbox, now));
            alarm = earliest(alarm, self.bulletins.advance(&mut self.ledger, changed, now));
        }
        let plan = self.outbox.release(now);
        (Plan { wake_at: earliest(plan.wake_at, alarm), ..plan }, self.ledger.take_woken())
    }

    fn queue(&mut self, claim: Claim, config: &Config) {
        match claim.locks.iter().find(|lock| lock.is_in_database() && config.commons.database.is_none()) {
            Some(lock) => self.ledger.rule(&claim.holder, Ruling::Refused(database::unconfigured(lock))),
            None => self.ledger.queue(claim),
        }
    }

    fn receive_newcomers(&mut self, config: &Config) {
        for (lock, run) in std::mem::take(&mut self.ledger.newcomers) {
            self.limits.find(&mut self.ledger, &lock, config);
            self.bulletins.owe(lock, run);
        }
    }

    fn grant(&mut self, next: impl Fn(&mut Table) -> Option<Claim>) {
        while self.ledger.is_open()
            && let Some(claim) = next(&mut self.ledger.table)
        {
            if claim.locks.iter().any(Lock::is_in_database) {
                self.sharing.bid(claim);
            } else {
                self.ledger.grant(&claim.holder);
            }
        }
    }

    fn break_deadlock(&mut self) {
        let table = &self.ledger.table;
        if let Some(claim) = table.deadlocked(|run| self.ledger.is_stalled(run) && !self.sharing.has_bid(run)) {
            let (holder, why) = (claim.holder.clone(), table.describe_deadlock(claim));
            self.ledger.rule(&holder, Ruling::Deadlocked(why));
        }
    }
}

/// What a run gets from the commons.
pub(super) enum Mail {
    Answer(Answer),
    Warning(String),
}
