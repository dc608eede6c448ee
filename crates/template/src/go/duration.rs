//! `time.Duration`, as a count of nanoseconds.

use super::quote;
use crate::error::{Result, invalid};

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
    truncate(span.saturating_add(span.signum() * (unit.max(0) / 2)), unit)
}

/// `time.ParseDuration`.
pub(crate) fn parse(text: &str) -> Result<i64> {
    let malformed = || invalid!("time: invalid duration {}", quote(text));
    let is_numeric = |character: char| character.is_ascii_digit() || character == '.';
    let mut rest = text.strip_prefix(['-', '+']).unwrap_or(text);
    if rest == "0" {
        return Ok(0);
    }
    let mut total = 0_i128;
    loop {
        let (number, tail) = rest.split_at(rest.find(|character| !is_numeric(character)).unwrap_or(rest.len()));
        let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if whole.is_empty() && fraction.is_empty() {
            return Err(malformed());
        }
        let unit = match unit {
            "ns" => 1,
            "us" | "µs" | "μs" => MICROSECOND,
            "ms" => MILLISECOND,
            "s" => SECOND,
            "m" => MINUTE,
            "h" => HOUR,
            "" => return Err(invalid!("time: missing unit in duration {}", quote(text))),
            _ => return Err(invalid!("time: unknown unit {} in duration {}", quote(unit), quote(text))),
        };
        let fraction = &fraction[..fraction.len().min(18)];
        let digits = |digits: &str| format!("0{digits}").parse::<u64>().map(i128::from).map_err(|_| malformed());
        total += digits(whole)? * i128::from(unit);
        total += digits(fraction)? * i128::from(unit) / 10_i128.pow(fraction.len() as u32);
        let signed = i64::try_from(if text.starts_with('-') { -total } else { total }).map_err(|_| malformed())?;
        if tail.is_empty() {
            return Ok(signed);
        }
        rest = tail;
    }
}
