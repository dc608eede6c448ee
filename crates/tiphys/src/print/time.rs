//! Durations and times for people.

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use tiphys_api::k8s::Time;
pub(crate) use tiphys_operations::short_duration as whole;

/// To a part of a second while that matters: `40ms`, `0.4s`, `12s`, `3m05s`.
pub(crate) fn precise(duration: SignedDuration) -> String {
    match duration.as_millis().max(0) {
        millis @ ..100 => format!("{millis}ms"),
        millis @ ..10_000 => format!("{}.{}s", millis / 1000, millis % 1000 / 100),
        _ => whole(duration),
    }
}

/// From `start` to `end`, or to now if there is no end yet.
pub(crate) fn between(start: Option<&Time>, end: Option<&Time>) -> Option<SignedDuration> {
    Some(start?.0.duration_until(end.map_or_else(Timestamp::now, |end| end.0)))
}

/// In the local time zone, with how long ago it was.
pub(crate) fn moment(time: &Time) -> String {
    let local = time.0.to_zoned(TimeZone::system());
    format!("{} ({} ago)", local.strftime("%a %b %d %H:%M:%S %z"), whole(time.0.duration_until(Timestamp::now())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn longer_durations_get_coarser_units() {
        let shown = [-5, 450, 9_990, 12_000, 185_000, 7_800_000, 360_000_000];
        let shown = shown.map(|millis| precise(SignedDuration::from_millis(millis)));
        assert_eq!(shown, ["0ms", "0.4s", "9.9s", "12s", "3m05s", "2h10m", "4d4h"]);
    }
}
