//! A run that holds one lock and then wants another can close a circle of waiting.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Claim, Lock, Table};

type Runs<'a> = BTreeSet<&'a Arc<str>>;

impl Table {
    /// Grants a claim out of turn if the waiters before it are themselves waiting for its run.
    pub fn grant_out_of_turn(&mut self) -> Option<Claim> {
        let mut with_room = self.queues.iter().filter(|(locks, _)| self.has_room(locks));
        let holder = with_room.find_map(|(locks, queue)| {
            let blockers = self.runs_that_hold_up(locks);
            let claims = blockers.into_iter().flat_map(|run| self.claims_of(run));
            let in_queue = claims.filter(|claim| queue.contains(&(claim.place.clone(), claim.holder.clone())));
            let fitting = in_queue.filter(|claim| locks.iter().all(|lock| self.room_for(claim, lock) > 0));
            Some(fitting.min_by_key(|claim| &claim.place)?.holder.clone())
        })?;
        self.grant(&holder)
    }

    /// The claim to give up on, if runs wait for each other for good. `is_stalled` says that nothing but a lock can move
    /// a run. The claim is the innermost of the run that is last in order, so its failure frees what that run holds.
    pub fn deadlocked(&self, is_stalled: impl Fn(&Arc<str>) -> bool) -> Option<&Claim> {
        // Every run holds a place under `parallelism`, so the search goes by lock.
        let held = self.usage.iter().filter(|(lock, _)| !lock.is_parallelism());
        let mut stuck: Runs<'_> = held.flat_map(|(_, usage)| &usage.holders).map(|holder| &holder.run).collect();
        stuck.retain(|run| is_stalled(run) && self.claims_of(run).next().is_some());
        shrink(&mut stuck, |stuck, run| {
            self.claims_of(run).all(|claim| claim.locks.iter().any(|lock| self.is_taken_up_by(stuck, lock)))
        });
        // Those that only queue behind the circle are no part of it.
        let all_stuck = stuck.clone();
        shrink(&mut stuck, |stuck, run| {
            let held = self.holds_of(run).flat_map(|(_, locks)| locks);
            let mut blocking = held.filter(|lock| self.is_taken_up_by(&all_stuck, lock));
            blocking.any(|lock| self.waiters(lock).any(|(_, waiter)| stuck.contains(&waiter.run)))
        });
        let innermost = stuck.into_iter().filter_map(|run| self.innermost_claim(run));
        innermost.max_by_key(|claim| &claim.place)
    }

    pub fn innermost_claim(&self, run: &Arc<str>) -> Option<&Claim> {
        self.claims_of(run).max_by_key(|claim| (claim.place.rank.len(), &claim.place))
    }

    /// Says what a deadlocked claim waits for.
    pub fn describe_deadlock(&self, claim: &Claim) -> String {
        let locks = claim.locks.iter().filter(|lock| self.usage[*lock].room() == 0).map(|lock| {
            let others = self.holders(lock).filter(|holder| holder.run != claim.holder.run);
            let others: Vec<_> = others.take(3).map(|holder| holder.name.as_str()).collect();
            let by = if others.is_empty() { String::new() } else { format!(", held by {}", others.join(", ")) };
            format!("{lock} (limit {}{by})", self.limit(lock).unwrap_or(0))
        });
        format!("deadlock: nothing that is running can release {}", locks.collect::<Vec<_>>().join(" and "))
    }

    /// A limit of 0 is a pause that somebody will end, and no run's doing.
    fn is_taken_up_by(&self, runs: &Runs<'_>, lock: &Lock) -> bool {
        let taken = self.holders(lock).filter(|holder| runs.contains(&holder.run)).count();
        self.limit(lock).is_some_and(|limit| (1..=taken).contains(&limit))
    }

    /// The runs that the waiters for these locks wait for, however indirectly.
    fn runs_that_hold_up<'a>(&'a self, locks: &'a [Lock]) -> Runs<'a> {
        let (mut runs, mut seen) = (Runs::new(), BTreeSet::from_iter(locks));
        let mut unvisited: Vec<_> = locks.iter().collect();
        while let Some(lock) = unvisited.pop() {
            let usage = &self.usage[lock];
            let mut claims = Vec::new();
            if usage.room() > 0 {
                claims.extend(usage.heads.iter().map(|(_, head)| &self.waiters[head]));
            } else {
                let new = usage.holders.iter().map(|holder| &holder.run).filter(|run| runs.insert(run));
                claims.extend(new.flat_map(|run| self.claims_of(run)));
            }
            unvisited.extend(claims.into_iter().flat_map(|claim| &claim.locks).filter(|lock| seen.insert(lock)));
        }
        runs
    }
}

/// Drops runs until all that are left pass the test.
fn shrink<'a>(runs: &mut Runs<'a>, stays: impl Fn(&Runs<'a>, &'a Arc<str>) -> bool) {
    loop {
        let leaving: Vec<_> = runs.iter().copied().filter(|run| !stays(runs, run)).collect();
        if leaving.is_empty() {
            return;
        }
        leaving.into_iter().for_each(|run| _ = runs.remove(run));
    }
}
