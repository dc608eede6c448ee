//! `parallelism` and `suspend`: who may start now.
//!
//! Waiters go in the order of the workflow's text, as in Argo, so `parallelism: 1` runs a loop in sequence.

use std::collections::{BTreeMap, HashMap};

use super::boundary::BoundaryId;
use super::scheduler::{FrameId, Rank};

type Line = BTreeMap<(Rank, FrameId), Option<BoundaryId>>;

/// The `parallelism` of one steps or DAG template.
struct Slots {
    limit: usize,
    used: usize,
    /// Set aside until a slot is free, so that they are not looked at again and again.
    parked: Line,
}

#[derive(Default)]
pub(super) struct Gate {
    pod_limit: Option<usize>,
    pods: usize,
    suspended: bool,
    slots: HashMap<BoundaryId, Slots>,
    line: Line,
}

impl Gate {
    /// The lowest limit given holds.
    pub(super) fn limit_pods(&mut self, limit: usize) {
        self.pod_limit = Some(self.pod_limit.map_or(limit, |other| other.min(limit)));
    }

    pub(super) fn limit_boundary(&mut self, boundary: BoundaryId, limit: usize) {
        self.slots.insert(boundary, Slots { limit, used: 0, parked: Line::new() });
    }

    pub(super) fn set_suspended(&mut self, suspended: bool) {
        self.suspended = suspended;
    }

    pub(super) fn is_suspended(&self) -> bool {
        self.suspended
    }

    /// Whether something that starts in `boundary` must stand in line.
    pub(super) fn applies(&self, boundary: Option<BoundaryId>) -> bool {
        self.suspended || self.pod_limit.is_some() || boundary.is_some_and(|id| self.slots.contains_key(&id))
    }

    /// Waits for room for a pod and, with a `boundary`, for one of its slots.
    pub(super) fn join(&mut self, rank: Rank, frame: FrameId, boundary: Option<BoundaryId>) {
        self.line.insert((rank, frame), boundary);
    }

    pub(super) fn leave(&mut self, rank: Rank, frame: FrameId, boundary: Option<BoundaryId>) {
        let key = (rank, frame);
        self.line.remove(&key);
        self.adjust(boundary, |slots| {
            slots.parked.remove(&key);
        });
    }

    /// The frame that may go on. It takes its slot itself, if it still wants one.
    pub(super) fn grant_next(&mut self) -> Option<FrameId> {
        if self.suspended || self.pod_limit.is_some_and(|limit| self.pods >= limit) {
            return None;
        }
        while let Some((key, boundary)) = self.line.pop_first() {
            match boundary.and_then(|id| self.slots.get_mut(&id)) {
                Some(slots) if slots.used >= slots.limit => {
                    slots.parked.insert(key, boundary);
                }
                Some(slots) => {
                    self.line.extend(slots.parked.pop_first());
                    return Some(key.1);
                }
                None => return Some(key.1),
            }
        }
        None
    }

    /// Never refused: work that is already running must be counted.
    pub(super) fn take_slot(&mut self, boundary: Option<BoundaryId>) {
        self.adjust(boundary, |slots| slots.used += 1);
    }

    pub(super) fn free_slot(&mut self, boundary: Option<BoundaryId>) {
        self.adjust(boundary, |slots| slots.used -= 1);
    }

    fn adjust(&mut self, boundary: Option<BoundaryId>, change: impl FnOnce(&mut Slots)) {
        let Some(slots) = boundary.and_then(|id| self.slots.get_mut(&id)) else { return };
        change(slots);
        if slots.used < slots.limit {
            self.line.extend(slots.parked.pop_first());
        }
    }

    pub(super) fn pod_started(&mut self) {
        self.pods += 1;
    }

    pub(super) fn pod_ended(&mut self) {
        self.pods -= 1;
    }
}
