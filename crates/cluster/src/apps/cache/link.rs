//! Whether a cluster answers, and what it serves.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use tiphys_gitops::discovery::Discovery;

use crate::seam::{ApiError, Backoff, JobId};

/// It also finds out a cluster that has gone silent, and CRDs where we may not watch them.
const INTERVAL: SignedDuration = SignedDuration::from_secs(120);
/// Changes that come together cause one discovery.
const DELAY: SignedDuration = SignedDuration::from_millis(250);
/// The API server's list of kinds follows its CRDs within this time.
const LAG: SignedDuration = SignedDuration::from_secs(5);
/// So that a restart of the API server does not turn every app Unknown.
const PATIENCE: SignedDuration = SignedDuration::from_secs(5);

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum Reach {
    #[default]
    Untried,
    Up,
    Faltering {
        since: Timestamp,
    },
    Down(String),
}

#[derive(Default)]
pub(super) struct Link {
    pub(super) reach: Reach,
    pub(super) discovery: Discovery,
    pub(super) api_versions: Arc<[String]>,
    pub(super) in_flight: Option<JobId>,
    due: Timestamp,
    /// Until then, what discovery says may be out of date.
    unsettled_until: Timestamp,
    /// Lists of kinds that syncs have read meanwhile.
    lists: Vec<Value>,
    backoff: Backoff,
}

impl Link {
    pub(super) fn due(&self) -> Option<Timestamp> {
        self.in_flight.is_none().then_some(self.due)
    }

    pub(super) fn began(&mut self, job: JobId) {
        (self.in_flight, self.due) = (Some(job), Timestamp::MAX);
    }

    /// Syncs that are under way go on with the kinds that are known.
    pub(super) fn start_over(&mut self) {
        (self.reach, self.due, self.backoff) = (Reach::Untried, Timestamp::UNIX_EPOCH, Backoff::default());
    }

    pub(super) fn hurry(&mut self, now: Timestamp) {
        if self.reach == Reach::Up {
            self.due = self.due.min(now + DELAY);
        }
    }

    pub(super) fn kinds_are_changing(&mut self, now: Timestamp) {
        self.unsettled_until = now + LAG;
        self.hurry(now);
    }

    /// Returns whether the kinds have changed.
    pub(super) fn learn(&mut self, list: &Value, now: Timestamp) -> bool {
        let mut discovery = self.discovery.clone();
        discovery.add_list(list);
        let is_changed = self.adopt(discovery);
        if is_changed {
            self.lists.push(list.clone());
            self.kinds_are_changing(now);
        }
        is_changed
    }

    /// Returns whether the kinds have changed.
    pub(super) fn discovered(&mut self, outcome: Result<Discovery, ApiError>, now: Timestamp) -> bool {
        self.in_flight = None;
        let mut discovery = match outcome {
            Ok(discovery) => discovery,
            Err(error) => {
                self.due = now + self.backoff.next_pause();
                self.reach = match self.reach {
                    Reach::Up => Reach::Faltering { since: now },
                    Reach::Faltering { since } if now < since + PATIENCE => Reach::Faltering { since },
                    _ => Reach::Down(error.message),
                };
                return false;
            }
        };
        let is_settled = self.unsettled_until <= now;
        if is_settled {
            self.lists.clear();
        }
        self.due = self.due.min(if is_settled { now + INTERVAL } else { self.unsettled_until });
        (self.reach, self.backoff) = (Reach::Up, Backoff::default());
        self.lists.iter().for_each(|list| discovery.add_list(list));
        discovery.adopt_definitions(&self.discovery);
        self.adopt(discovery)
    }

    fn adopt(&mut self, discovery: Discovery) -> bool {
        let is_changed = discovery != self.discovery;
        if is_changed {
            (self.api_versions, self.discovery) = (discovery.api_versions().into(), discovery);
        }
        is_changed
    }
}
