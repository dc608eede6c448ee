//! `time.Duration`, as a count of nanoseconds.

use crate::Cause;
use crate::error::Result;

pub(crate) const MICROSECOND: i64 = 1_000;
pub(crate) const MILLISECOND: i64 = 1_000 * MICROSECOND;
pub(crate) const SECOND: i64 = 1_000 * MILLISECOND;
pub(crate) const MINUTE: i64 = 60 * SECOND;
pub(crate) const HOUR: i64 = 60 * MINUTE;

/// `1h2m3.5s`, or the largest unit that fits below a second: `1.5ms`.
pub(crate) fn format(nanoseconds: i64) -> String {
    let sign = if nanoseconds < 0 { "-" } else { "" };
    let size = i128::from(nanoseconds).abs();
    let in_units = |size: i128, unit: i64| {
        let (unit, places) = (i128::from(unit), unit.ilog10() as usize);
        let fraction = format!(".{:0places$}", size % unit);
        format!("{}{}", size / unit, fraction.trim_end_matches('0').trim_end_matches('.'))
    };
    let (minutes, seconds) = (size / i128::from(MINUTE), in_units(size % i128::from(MINUTE), SECOND));
    match nanoseconds.saturating_abs() {
        0 => "0s".to_owned(),
        ..MICROSECOND => format!("{sign}{size}ns"),
        MICROSECOND..MILLISECOND => format!("{sign}{}µs", in_units(size, MICROSECOND)),
        MILLISECOND..SECOND => format!("{sign}{}ms", in_units(size, MILLISECOND)),
        SECOND..MINUTE => format!("{sign}{seconds}s"),
        MINUTE..HOUR => format!("{sign}{minutes}m{seconds}s"),
        HOUR.. => format!("{sign}{}h{}m{seconds}s", minutes / 60, minutes % 60),
    }
}

/// Towards zero, to a multiple of `unit`.
pub(crate) fn truncate(span: i64, unit: i64) -> i64 {
    if unit > 0 { span - span % unit } else { span }
}

/// To the nearest multiple of `unit`, and away from zero at the half.
pub(crate) fn round(span: i64, unit: i64) -> i64 {
    let (span, unit) = (i128::from(span), i128::from(unit.max(1)));
    let rounded = (span + span.signum() * (unit / 2)) / unit * unit;
    rounded.clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

/// `time.ParseDuration`.
pub(crate) fn parse(text: &str) -> Result<i64> {
    tiphys_api::duration::parse_go(text).map(|span| span.as_nanos() as i64).map_err(Cause::invalid)
}
