//! New workflows start so many at a time, in the order of their arrival.
//!
//! The others wait as the text that they came in, which is a twentieth of a run. So a flood takes little memory, and its
//! first writes do not queue ahead of what the runs in progress need.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use super::context::Key;

const MAX_STARTING: usize = 32;
/// One that is slow to start, such as for an admission webhook that hangs, no longer counts after this.
const PATIENCE: SignedDuration = SignedDuration::from_secs(2);

#[derive(Default)]
pub(super) struct Intake {
    /// By the Workflow's version.
    waiting: BTreeSet<(u64, Key)>,
    /// Until when each counts.
    starting: BTreeMap<Key, Timestamp>,
}

impl Intake {
    /// If not, it is put in line.
    pub(super) fn lets_in(&mut self, key: &Key, version: u64) -> bool {
        let is_called = self.starting.contains_key(key);
        self.waiting.extend((!is_called).then(|| (version, key.clone())));
        is_called
    }

    /// It has started, or never will.
    pub(super) fn leave(&mut self, key: &Key) {
        self.starting.remove(key);
    }

    /// Adds those who may start now to `called`. Returns when to do so again, unless one starts first.
    pub(super) fn call(&mut self, called: &mut BTreeSet<Key>, now: Timestamp) -> Option<Timestamp> {
        self.starting.retain(|_, until| now < *until);
        while self.starting.len() < MAX_STARTING
            && let Some((_, key)) = self.waiting.pop_first()
        {
            self.starting.insert(key.clone(), now + PATIENCE);
            called.insert(key);
        }
        self.starting.values().copied().min().filter(|_| !self.waiting.is_empty())
    }
}
