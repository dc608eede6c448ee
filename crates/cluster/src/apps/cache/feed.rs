//! The survey of one kind, in one namespace or in all.

use jiff::{SignedDuration, Timestamp};
use tiphys_gitops::resource::ResourceKey;

use crate::seam::{ApiError, Detail, Failure, JobId, Survey};

/// How long the apps of a cluster wait for a list that sends nothing, and for one that has failed.
const SILENCE: SignedDuration = SignedDuration::from_secs(30);
const AFTER_FAILURE: SignedDuration = SignedDuration::from_secs(3);
/// Whole objects are watched once single reads have cost about as much as listing them all would.
const MIN_READS: usize = 16;
const LISTED_FOR_ONE_READ: usize = 25;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sight {
    /// No app of the cluster is judged meanwhile.
    Listing {
        until: Timestamp,
    },
    Current,
    /// The kind cannot be listed. Objects that are known by name are read one by one.
    Blind,
}

pub(super) struct Feed {
    pub(super) survey: Survey,
    pub(super) job: JobId,
    pub(super) sight: Sight,
    /// The survey has told of every change up to this version.
    pub(super) version: u64,
    /// Counts the lists. An object that the latest has not had is gone.
    pub(super) listing: u32,
    pub(super) recent_reads: usize,
    listed: usize,
    has_been_current: bool,
}

impl Feed {
    pub(super) fn new(survey: Survey, job: JobId, now: Timestamp) -> Self {
        let sight = Sight::Listing { until: now + SILENCE };
        Self { survey, job, sight, version: 0, listing: 0, recent_reads: 0, listed: 0, has_been_current: false }
    }

    /// Feeds are known by the least key that they cover.
    pub(super) fn scope(survey: &Survey) -> ResourceKey {
        ResourceKey::new(&survey.kind.group, &survey.kind.kind, &survey.namespace, "")
    }

    pub(super) fn began_listing(&mut self, now: Timestamp) {
        (self.listing, self.listed) = (self.listing + 1, 0);
        self.fall_behind(now);
    }

    pub(super) fn fall_behind(&mut self, now: Timestamp) {
        if self.sight == Sight::Current {
            self.sight = Sight::Listing { until: now + SILENCE };
        }
    }

    pub(super) fn saw(&mut self, version: u64, now: Timestamp) {
        match &mut self.sight {
            Sight::Current => self.version = self.version.max(version),
            Sight::Listing { until } => (*until, self.listed) = (now + SILENCE, self.listed + 1),
            Sight::Blind => {}
        }
    }

    pub(super) fn listed(&mut self, version: u64) {
        (self.sight, self.version, self.has_been_current) = (Sight::Current, version, true);
    }

    pub(super) fn failed(&mut self, error: &ApiError, now: Timestamp) {
        // An API server that has just restarted denies everything for a moment.
        let is_final = error.failure != Failure::Unavailable && !self.has_been_current;
        let latest = if is_final { now } else { now + AFTER_FAILURE };
        self.sight = match self.sight {
            Sight::Listing { until } => Sight::Listing { until: until.min(latest) },
            Sight::Current => Sight::Listing { until: latest },
            Sight::Blind => Sight::Blind,
        };
    }

    pub(super) fn deadline(&self) -> Option<Timestamp> {
        match self.sight {
            Sight::Listing { until } => Some(until),
            Sight::Current | Sight::Blind => None,
        }
    }

    pub(super) fn is_worth_watching_whole(&self) -> bool {
        self.survey.detail == Detail::Metadata && self.recent_reads >= MIN_READS.max(self.listed / LISTED_FOR_ONE_READ)
    }
}
