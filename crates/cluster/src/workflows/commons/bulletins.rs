//! Telling waiters who holds their locks.
//!
//! Each one told writes its status. Telling all of them at each handover would take writes by the square of the queue's
//! length, so a newcomer is told at once, and the rest less often the more they are.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use tiphys_workflow::locks::{Lock, Occupancy};
use tiphys_workflow::run::Answer;

use super::{Ledger, Mail};
use crate::seam::earliest;

const PAUSE: SignedDuration = SignedDuration::from_secs(1);
const PAUSE_PER_RUN: SignedDuration = SignedDuration::from_millis(200);

#[derive(Default)]
struct Board {
    newcomers: BTreeSet<Arc<str>>,
    /// What all were told last, and when they may be told again.
    last: Option<(Occupancy, Timestamp)>,
    is_stale: bool,
}

#[derive(Default)]
pub(super) struct Bulletins {
    boards: BTreeMap<Lock, Board>,
    /// Those with something to tell.
    pending: BTreeSet<Lock>,
}

impl Bulletins {
    pub(super) fn owe(&mut self, lock: Lock, run: Arc<str>) {
        self.boards.entry(lock.clone()).or_default().newcomers.insert(run);
        self.pending.insert(lock);
    }

    /// Returns when to do so again.
    pub(super) fn advance(
        &mut self,
        ledger: &mut Ledger,
        changed: BTreeSet<Lock>,
        now: Timestamp,
    ) -> Option<Timestamp> {
        self.pending.extend(changed);
        self.pending.extend(ledger.faults.keys().cloned());
        let mut alarm = None;
        self.pending.retain(|lock| {
            let Some(board) = self.boards.get_mut(lock).filter(|_| ledger.table.is_awaited(lock)) else {
                self.boards.remove(lock);
                ledger.faults.remove(lock);
                return false;
            };
            let next = board.tell(ledger, lock, now);
            alarm = earliest(alarm, next);
            // The end of a fault changes nothing in the table.
            next.is_some() || ledger.faults.contains_key(lock)
        });
        alarm
    }
}

impl Board {
    /// Returns when there is more to tell.
    fn tell(&mut self, ledger: &mut Ledger, lock: &Lock, now: Timestamp) -> Option<Timestamp> {
        let occupancy = Occupancy { fault: ledger.faults.get(lock).cloned(), ..ledger.table.occupancy(lock) };
        if ledger.table.limit(lock).is_none() && occupancy.fault.is_none() {
            return None;
        }
        let mut runs = std::mem::take(&mut self.newcomers);
        self.is_stale |= self.last.as_ref().is_none_or(|(told, _)| *told != occupancy);
        if self.is_stale && self.last.as_ref().is_none_or(|&(_, next)| next <= now) {
            runs.extend(ledger.table.waiters(lock).map(|(_, holder)| Arc::clone(&holder.run)));
            let pause = PAUSE + PAUSE_PER_RUN * i32::try_from(runs.len()).unwrap_or(i32::MAX);
            (self.last, self.is_stale) = (Some((occupancy.clone(), now + pause)), false);
        }
        runs.iter().for_each(|run| ledger.post(run, Mail::Answer(Answer::Busy(lock.clone(), occupancy.clone()))));
        self.last.as_ref().filter(|_| self.is_stale).map(|&(_, next)| next)
    }
}
