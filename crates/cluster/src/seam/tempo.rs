//! How long changes gather before a write that nothing waits for.
//!
//! A write is slow if its object is large or the API server is busy. Either is a reason to make fewer.

use jiff::{SignedDuration, Timestamp};

/// The gap is this many times as long as the last write took.
const FACTOR: i32 = 10;
const LONGEST: SignedDuration = SignedDuration::from_secs(5);

#[derive(Default)]
pub(crate) struct Tempo {
    began_at: Timestamp,
    took: SignedDuration,
}

impl Tempo {
    pub(crate) const SHORTEST: SignedDuration = SignedDuration::from_millis(500);

    pub(crate) fn began(&mut self, now: Timestamp) {
        self.began_at = now;
    }

    pub(crate) fn ended(&mut self, now: Timestamp) {
        self.took = now.duration_since(self.began_at);
    }

    pub(crate) fn gap(&self) -> SignedDuration {
        self.took.saturating_mul(FACTOR).clamp(Self::SHORTEST, LONGEST)
    }
}

/// Whether a pause that began at `start` is still on. Setting the clock back ends it, rather than making it long.
pub(crate) fn is_within(start: Timestamp, pause: SignedDuration, now: Timestamp) -> bool {
    (SignedDuration::ZERO..pause).contains(&now.duration_since(start))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_gap_follows_the_last_write_within_its_bounds() {
        let mut tempo = Tempo::default();
        for (took, gap) in [(200, 2000), (60_000, 5000), (5, 500), (-1000, 500)] {
            tempo.began(Timestamp::UNIX_EPOCH);
            tempo.ended(Timestamp::from_millisecond(took).unwrap());
            assert_eq!(tempo.gap().as_millis(), gap);
        }
    }
}
