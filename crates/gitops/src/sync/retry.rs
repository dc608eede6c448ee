//! When a failed attempt is followed by another.

use jiff::{SignedDuration, Timestamp};
use tiphys_api::cd::{OperationPhase, OperationState, RetryStrategy};
use tiphys_api::duration::{self, DurationError};

use crate::effect::after;

const DEFAULT_PAUSE: SignedDuration = SignedDuration::from_secs(5);
const DEFAULT_CAP: SignedDuration = SignedDuration::from_mins(3);
const DEFAULT_FACTOR: i64 = 2;
/// Retries without limit must not become a busy loop.
const SHORTEST_PAUSE: SignedDuration = SignedDuration::from_secs(1);

pub(super) fn is_allowed(state: &OperationState) -> bool {
    state.operation.retry.limit < 0 || state.retry_count < state.operation.retry.limit
}

/// The pause before the retry that follows `earlier` others.
pub(super) fn pause(strategy: &RetryStrategy, earlier: i64) -> Result<SignedDuration, DurationError> {
    let backoff = strategy.backoff.clone().unwrap_or_default();
    let read = |text: &str, default| if text.is_empty() { Ok(default) } else { duration::parse(text) };
    let (first, cap) = (read(&backoff.duration, DEFAULT_PAUSE)?, read(&backoff.max_duration, DEFAULT_CAP)?);
    let growth = backoff.factor.unwrap_or(DEFAULT_FACTOR).saturating_pow(u32::try_from(earlier).unwrap_or(u32::MAX));
    let pause = first.saturating_mul(i32::try_from(growth).unwrap_or(i32::MAX));
    Ok(if cap.is_positive() { pause.min(cap) } else { pause }.max(SHORTEST_PAUSE))
}

/// Argo CD marks the pause between two attempts by an end time on an operation that is still running.
pub(super) fn due(state: &OperationState) -> Option<Timestamp> {
    let failed_at = state.finished_at.as_ref().filter(|_| state.phase == OperationPhase::Running)?.0;
    let earlier = state.retry_count.saturating_sub(1).max(0);
    Some(after(failed_at, pause(&state.operation.retry, earlier).unwrap_or(DEFAULT_PAUSE)))
}

#[cfg(test)]
mod tests {
    use tiphys_api::cd::Backoff;

    use super::*;

    fn seconds(backoff: Option<Backoff>, earlier: i64) -> i64 {
        pause(&RetryStrategy { backoff, ..Default::default() }, earlier).unwrap().as_secs()
    }

    #[test]
    fn pauses_grow_to_their_cap() {
        assert_eq!([0, 1, 2, 6, i64::MAX].map(|earlier| seconds(None, earlier)), [5, 10, 20, 180, 180]);
        let backoff = Backoff { duration: "2".into(), factor: Some(3), max_duration: "1m".into() };
        assert_eq!([0, 1, 4].map(|earlier| seconds(Some(backoff.clone()), earlier)), [2, 6, 60]);
        assert_eq!(seconds(Some(Backoff { duration: "0".into(), ..backoff }), 3), 1);
    }
}
