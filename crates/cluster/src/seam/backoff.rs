use jiff::SignedDuration;

const FIRST: SignedDuration = SignedDuration::from_millis(200);
const LONGEST: SignedDuration = SignedDuration::from_secs(10);

/// Pauses that double with each failure in a row.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Backoff {
    failures: u32,
}

impl Backoff {
    pub(crate) fn next_pause(&mut self) -> SignedDuration {
        self.next_pause_up_to(LONGEST)
    }

    pub(crate) fn next_pause_up_to(&mut self, longest: SignedDuration) -> SignedDuration {
        let pause = FIRST.saturating_mul(2_i32.saturating_pow(self.failures)).min(longest);
        self.failures = self.failures.saturating_add(1);
        pause
    }

    pub(crate) fn failures(self) -> u32 {
        self.failures
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_up_to_a_limit() {
        let mut backoff = Backoff::default();
        let pauses: Vec<_> = (0..100).map(|_| backoff.next_pause()).collect();
        assert_eq!([pauses[0], pauses[2], pauses[99]], [FIRST, FIRST * 4, LONGEST]);
    }
}
