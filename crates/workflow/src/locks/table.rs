//! Who holds each lock, who waits, and who is next.
//!
//! A waiter gets all its locks at once or none, so listing them in different orders cannot deadlock. One that cannot go
//! yet keeps a place free in each of them against later workflows, so wanting several cannot starve it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;

use super::{Lock, Occupancy};

/// How many of a lock's holders its waiters are told of.
const MAX_NAMED_HOLDERS: usize = 20;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Holder {
    /// The workflow's UID.
    pub run: Arc<str>,
    /// As in `status.synchronization`.
    pub name: String,
}

/// The lesser goes first.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub priority: Reverse<i32>,
    pub created: Timestamp,
    /// Orders the workflows that were created within one second.
    pub arrival: u64,
    /// In the workflow's text.
    pub rank: Box<[u32]>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    pub holder: Holder,
    pub place: Place,
    pub locks: Vec<Lock>,
}

/// The workflows of other controllers that share a lock.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outsiders {
    pub holders: Vec<String>,
    /// In order.
    pub waiters: Vec<Place>,
}

pub(super) type Line = BTreeSet<(Place, Holder)>;

#[derive(Default)]
pub(super) struct Usage {
    /// Until it is known, nobody gets the lock. It is forgotten whenever nobody waits.
    pub(super) limit: Option<usize>,
    pub(super) holders: BTreeSet<Holder>,
    /// The first of each queue that wants this lock.
    pub(super) heads: Line,
    pub(super) outsiders: Outsiders,
}

impl Usage {
    pub(super) fn room(&self) -> usize {
        self.limit.unwrap_or(0).saturating_sub(self.holders.len() + self.outsiders.holders.len())
    }
}

#[derive(Default)]
pub struct Table {
    pub(super) usage: BTreeMap<Lock, Usage>,
    pub(super) waiters: BTreeMap<Holder, Claim>,
    pub(super) held: BTreeMap<Holder, BTreeSet<Lock>>,
    /// Waiters by the locks that they want. If the first of a queue cannot go, the rest need no look.
    pub(super) queues: BTreeMap<Vec<Lock>, Line>,
    /// Those that may have become grantable.
    touched: BTreeSet<Lock>,
    changed: BTreeSet<Lock>,
}

impl Table {
    /// Takes the place of whatever the holder waited for before.
    pub fn request(&mut self, claim: Claim) {
        self.cancel(&claim.holder);
        self.edit_queue(&claim.locks, |queue| queue.insert((claim.place.clone(), claim.holder.clone())));
        self.waiters.insert(claim.holder.clone(), claim);
    }

    pub fn cancel(&mut self, holder: &Holder) -> Option<Claim> {
        let claim = self.waiters.remove(holder)?;
        self.edit_queue(&claim.locks, |queue| queue.remove(&(claim.place.clone(), holder.clone())));
        Some(claim)
    }

    /// Never refused: a holder that is already running must be counted.
    pub fn hold(&mut self, holder: &Holder, locks: &[Lock]) {
        for lock in locks {
            if self.held.entry(holder.clone()).or_default().insert(lock.clone()) {
                self.touch(lock).holders.insert(holder.clone());
            }
        }
    }

    pub fn release(&mut self, holder: &Holder) {
        for lock in self.held.remove(holder).unwrap_or_default() {
            self.touch(&lock).holders.remove(holder);
        }
    }

    /// Has no effect on a lock that nobody waits for.
    pub fn resize(&mut self, lock: &Lock, limit: Option<usize>, outsiders: Outsiders) {
        let is_news = |usage: &Usage| !usage.heads.is_empty() && (usage.limit, &usage.outsiders) != (limit, &outsiders);
        if self.usage.get(lock).is_some_and(is_news) {
            let usage = self.touch(lock);
            (usage.limit, usage.outsiders) = (limit, outsiders);
        }
    }

    /// The claim that has just become a holder, if one can.
    pub fn grant_next(&mut self) -> Option<Claim> {
        while let Some(lock) = self.touched.first() {
            if let Some(mut first) = self.first_grantable(lock) {
                // One of its other locks may have a waiter that goes before it.
                while let Some(better) =
                    first.locks.iter().filter_map(|other| self.first_grantable(other)).find(|it| it.place < first.place)
                {
                    first = better;
                }
                return self.grant(&first.holder.clone());
            }
            let lock = self.touched.pop_first()?;
            if self.usage.get(&lock).is_some_and(|usage| usage.holders.is_empty() && usage.heads.is_empty()) {
                self.usage.remove(&lock);
            }
        }
        None
    }

    pub fn limit(&self, lock: &Lock) -> Option<usize> {
        self.usage.get(lock)?.limit
    }

    pub fn is_awaited(&self, lock: &Lock) -> bool {
        self.usage.get(lock).is_some_and(|usage| !usage.heads.is_empty())
    }

    pub fn occupancy(&self, lock: &Lock) -> Occupancy {
        let Some(usage) = self.usage.get(lock) else { return Occupancy::default() };
        let holders = usage.holders.iter().map(|holder| &holder.name).chain(&usage.outsiders.holders);
        let named = if lock.is_parallelism() { 0 } else { MAX_NAMED_HOLDERS };
        let holders = holders.take(named).cloned().collect();
        Occupancy { limit: usage.limit.unwrap_or(0), holders, is_full: usage.room() == 0, fault: None }
    }

    /// The locks whose holders, waiters or limit have changed since this was last asked.
    pub fn take_changed(&mut self) -> BTreeSet<Lock> {
        std::mem::take(&mut self.changed)
    }

    /// Those that are held or waited for.
    pub fn locks(&self) -> impl Iterator<Item = &Lock> {
        let in_use = self.usage.iter().filter(|(_, usage)| !usage.holders.is_empty() || !usage.heads.is_empty());
        in_use.map(|(lock, _)| lock)
    }

    pub fn holders(&self, lock: &Lock) -> impl Iterator<Item = &Holder> {
        self.usage.get(lock).into_iter().flat_map(|usage| &usage.holders)
    }

    pub fn waiters(&self, lock: &Lock) -> impl Iterator<Item = &(Place, Holder)> {
        let heads = self.usage.get(lock).into_iter().flat_map(|usage| &usage.heads);
        heads.flat_map(|(_, head)| &self.queues[&self.waiters[head].locks])
    }

    pub fn held_by(&self, holder: &Holder) -> Option<&BTreeSet<Lock>> {
        self.held.get(holder)
    }

    pub fn holds_of(&self, run: &Arc<str>) -> impl Iterator<Item = (&Holder, &BTreeSet<Lock>)> {
        of_run(&self.held, run)
    }

    pub fn claims_of(&self, run: &Arc<str>) -> impl Iterator<Item = &Claim> {
        of_run(&self.waiters, run).map(|(_, claim)| claim)
    }

    /// They may be waiting for another lock that the claim's run holds, and only their own controller could tell.
    pub fn overtakes_outsiders(&self, claim: &Claim, lock: &Lock) -> bool {
        let others = self.holds_of(&claim.holder.run).filter(|(holder, _)| **holder != claim.holder);
        others.flat_map(|(_, locks)| locks).any(|other| other.is_in_database() && other != lock)
    }

    pub(super) fn grant(&mut self, holder: &Holder) -> Option<Claim> {
        let claim = self.cancel(holder)?;
        self.hold(holder, &claim.locks);
        Some(claim)
    }

    pub(super) fn has_room(&self, locks: &[Lock]) -> bool {
        locks.iter().all(|lock| self.usage[lock].room() > 0)
    }

    /// The room that other controllers' waiters leave to the claim.
    pub(super) fn room_for(&self, claim: &Claim, lock: &Lock) -> usize {
        let usage = &self.usage[lock];
        let ahead = usage.outsiders.waiters.partition_point(|place| *place < claim.place);
        usage.room().saturating_sub(if ahead > 0 && self.overtakes_outsiders(claim, lock) { 0 } else { ahead })
    }

    fn first_grantable(&self, lock: &Lock) -> Option<&Claim> {
        let heads = &self.usage.get(lock).filter(|usage| usage.room() > 0)?.heads;
        let mut claims = heads.iter().map(|(_, holder)| &self.waiters[holder]);
        claims.find(|claim| self.has_room(&claim.locks) && claim.locks.iter().all(|lock| self.has_turn(claim, lock)))
    }

    /// Steps of one run keep no places against each other: there are only so many, so none can starve. Nor does a
    /// workflow that its namespace holds back keep one of the controller's, which is freed together with the other.
    fn has_turn(&self, claim: &Claim, lock: &Lock) -> bool {
        let room = self.room_for(claim, lock);
        let ahead = self.usage[lock].heads.iter().take_while(|(place, _)| *place < claim.place);
        lock.is_parallelism() || ahead.filter(|(_, other)| other.run != claim.holder.run).take(room).count() < room
    }

    fn edit_queue(&mut self, locks: &[Lock], edit: impl FnOnce(&mut Line) -> bool) {
        let queue = self.queues.entry(locks.to_vec()).or_default();
        let old_head = queue.first().cloned();
        edit(queue);
        let new_head = queue.first().cloned();
        if new_head.is_none() {
            self.queues.remove(locks);
        }
        for lock in locks {
            let usage = self.touch(lock);
            old_head.iter().for_each(|head| _ = usage.heads.remove(head));
            usage.heads.extend(new_head.clone());
            if usage.heads.is_empty() {
                (usage.limit, usage.outsiders) = (None, Outsiders::default());
            }
        }
    }

    fn touch(&mut self, lock: &Lock) -> &mut Usage {
        self.touched.insert(lock.clone());
        self.changed.insert(lock.clone());
        self.usage.entry(lock.clone()).or_default()
    }
}

fn of_run<'a, T>(all: &'a BTreeMap<Holder, T>, run: &Arc<str>) -> impl Iterator<Item = (&'a Holder, &'a T)> {
    all.range(Holder { run: Arc::clone(run), name: String::new() }..).take_while(|(holder, _)| holder.run == *run)
}
