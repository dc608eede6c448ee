//! `resourceRateLimit`: how fast all workflows together may create pods.

use jiff::{SignedDuration, Timestamp};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::workflows) struct Rate {
    /// Between two pods, in the long run.
    pub(in crate::workflows) interval: SignedDuration,
    pub(in crate::workflows) burst: i32,
}

/// A token bucket whose tokens can be booked ahead, so workflows take turns and none wakes in vain.
#[derive(Default)]
pub(in crate::workflows) struct Pace {
    /// When the bucket will be full again, at this rate.
    full_at: Option<(Rate, Timestamp)>,
}

impl Pace {
    /// Returns when one more pod may be created.
    pub(in crate::workflows) fn book(&mut self, rate: Rate, now: Timestamp) -> Timestamp {
        let from = self.full_at.filter(|&(old, _)| old == rate).map_or(now, |(_, time)| time.max(now));
        let full_at = from.saturating_add(rate.interval).unwrap_or(Timestamp::MAX);
        self.full_at = Some((rate, full_at));
        full_at.saturating_sub(rate.interval.saturating_mul(rate.burst)).unwrap_or(now).max(now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_goes_at_once_and_the_rest_evenly() {
        let (mut pace, rate) = (Pace::default(), Rate { interval: SignedDuration::from_secs(2), burst: 3 });
        let mut book = |at| pace.book(rate, Timestamp::from_second(at).unwrap()).as_second();
        assert_eq!([0, 0, 0, 0, 0, 100, 100, 100, 100].map(&mut book), [0, 0, 0, 2, 4, 100, 100, 100, 102]);
    }
}
