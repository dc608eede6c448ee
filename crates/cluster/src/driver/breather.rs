//! Lets news gather while there is a lot of it.
//!
//! Waking up with cold caches costs more than most decisions do, so a controller that woke for each event would mostly be
//! waking up. The pause is a small part of the time that the API server takes to answer, so it costs little throughput.

use std::time::{Duration, Instant};

const PARTS_OF_A_REPLY: u32 = 4;
const LONGEST: Duration = Duration::from_millis(32);
/// So many wakings after a quiet spell are not delayed, which covers all of a step or of one app's sync.
const BURST: u32 = 64;
/// Of a new sample in the moving average.
const INVERSE_WEIGHT: u32 = 16;

pub(super) struct Breather {
    reply_time: Duration,
    /// How many wakings have come sooner than one a pause, as of `woke_at`.
    excess: f64,
    woke_at: Instant,
}

impl Breather {
    pub(super) fn new(now: Instant) -> Self {
        Self { reply_time: Duration::ZERO, excess: 0.0, woke_at: now }
    }

    pub(super) fn replied(&mut self, took: Duration) {
        let took = took.min(LONGEST * PARTS_OF_A_REPLY);
        self.reply_time = (self.reply_time * (INVERSE_WEIGHT - 1) + took) / INVERSE_WEIGHT;
    }

    /// How long to let news gather, having woken now.
    pub(super) fn woke(&mut self, now: Instant) -> Duration {
        let pause = (self.reply_time / PARTS_OF_A_REPLY).max(Duration::from_micros(1));
        let earned = (now - std::mem::replace(&mut self.woke_at, now)).div_duration_f64(pause);
        self.excess = (self.excess - earned).clamp(0.0, BURST.into()) + 1.0;
        pause.mul_f64((self.excess - f64::from(BURST)).max(0.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_lasting_load_is_delayed_and_by_a_part_of_a_reply() {
        for (reply_millis, pause_millis) in [(8, 2), (60_000, 32)] {
            let (mut now, pause) = (Instant::now(), Duration::from_millis(pause_millis));
            let mut breather = Breather::new(now);
            (0..1000).for_each(|_| breather.replied(Duration::from_millis(reply_millis)));
            for _ in 0..2 {
                assert!((0..BURST).all(|_| breather.woke(now).is_zero()));
                assert!(breather.woke(now).abs_diff(pause) < pause / 100);
                now += pause * (BURST + 1);
            }
        }
    }
}
