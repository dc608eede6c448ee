//! How slow and how faulty the way to the API server is.

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};

use super::{Jobs, Server};

/// The most that each thing takes, in milliseconds, and how often things go wrong: one time in so many.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Weather {
    pub(crate) request: i64,
    /// Of patches, so that a status lags behind the pods that follow from it.
    pub(crate) patch: i64,
    pub(crate) watch: i64,
    /// A request times out. It takes effect before that, after it, or never.
    pub(crate) timeouts: Option<u32>,
    /// A delivery finds that its watch has lost its place.
    pub(crate) relists: Option<u32>,
    /// A delivery holds up its watch for many seconds.
    pub(crate) stalls: Option<u32>,
    /// A request is refused with 429.
    pub(crate) throttles: Option<u32>,
    /// Somebody else writes an object just before a request for it arrives.
    pub(crate) races: Option<u32>,
    /// A request that nobody waits for any more arrives seconds later.
    pub(crate) stragglers: Option<u32>,
}

impl Weather {
    pub(crate) const CALM: Self = Self {
        request: 5,
        patch: 5,
        watch: 5,
        timeouts: None,
        relists: None,
        stalls: None,
        throttles: None,
        races: None,
        stragglers: None,
    };
    pub(crate) const ROUGH: Self =
        Self { request: 60, patch: 1500, watch: 1500, timeouts: Some(12), relists: Some(15), ..Self::CALM };
}

/// All that lies at the far end of a [`Link`](super::Link). Several controllers may share it.
pub(crate) struct Outside<'a> {
    pub(crate) server: &'a mut Server,
    pub(crate) random: &'a mut Rng,
    pub(crate) weather: Weather,
    pub(crate) jobs: &'a mut Jobs,
}

impl Outside<'_> {
    /// Mostly soon, and now and then as late as `longest`.
    pub(crate) fn later(&mut self, longest: i64) -> Timestamp {
        let limit = self.random.i64(1..=longest);
        self.server.now + SignedDuration::from_millis(self.random.i64(1..=limit))
    }

    pub(crate) fn chance(&mut self, one_in: Option<u32>) -> bool {
        one_in.is_some_and(|odds| self.random.u32(..odds) == 0)
    }
}
