//! Durations as Go reads and writes them: `90s`, `1h30m`, `.5s`.

use jiff::SignedDuration;

const SECOND: u128 = 1_000_000_000;
const UNITS: [(&str, u128); 8] = [
    ("ns", 1),
    ("us", 1_000),
    ("\u{b5}s", 1_000),
    ("\u{3bc}s", 1_000),
    ("ms", 1_000_000),
    ("s", SECOND),
    ("m", 60 * SECOND),
    ("h", 3_600 * SECOND),
];

/// The messages are Go's, since they reach node messages.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DurationError {
    /// Not a duration, or beyond 292 years.
    #[error("time: invalid duration {0:?}")]
    Invalid(String),
    #[error("time: missing unit in duration {0:?}")]
    MissingUnit(String),
    #[error("time: unknown unit {unit:?} in duration {text:?}")]
    UnknownUnit { unit: String, text: String },
}

/// Reads a duration field of Argo: a Go duration, or a whole number of seconds.
pub fn parse(text: &str) -> Result<SignedDuration, DurationError> {
    match text.parse::<i64>() {
        Ok(seconds) => within_range(i128::from(seconds) * SECOND as i128, text),
        Err(_) => parse_go(text),
    }
}

/// Reads a Go duration, in which only `0` may lack a unit.
pub fn parse_go(text: &str) -> Result<SignedDuration, DurationError> {
    let invalid = || DurationError::Invalid(text.to_owned());
    let mut rest = text.strip_prefix(['-', '+']).unwrap_or(text);
    match rest {
        "" => return Err(invalid()),
        "0" => return Ok(SignedDuration::ZERO),
        _ => {}
    }
    let mut total: i128 = 0;
    while !rest.is_empty() {
        let whole = take_while(&mut rest, |c| c.is_ascii_digit());
        let fraction = rest.strip_prefix('.').map_or("", |after_point| {
            rest = after_point;
            take_while(&mut rest, |c| c.is_ascii_digit())
        });
        if whole.is_empty() && fraction.is_empty() {
            return Err(invalid());
        }
        let unit = unit_nanos(take_while(&mut rest, |c| c != '.' && !c.is_ascii_digit()), text)?;
        total += i128::from(nanos(whole, fraction, unit).ok_or_else(invalid)?);
    }
    within_range(if text.starts_with('-') { -total } else { total }, text)
}

/// Writes a duration as Go does: `1h2m3.5s`, `1.5ms`, `0s`.
pub fn format(duration: SignedDuration) -> String {
    let sign = if duration.is_negative() { "-" } else { "" };
    let nanos = duration.as_nanos().unsigned_abs();
    let (hours, minutes) = (nanos / (3_600 * SECOND), nanos / (60 * SECOND) % 60);
    let seconds = decimal(nanos % (60 * SECOND), 9);
    match nanos {
        0 => "0s".to_owned(),
        1..1_000 => format!("{sign}{nanos}ns"),
        1_000..1_000_000 => format!("{sign}{}\u{b5}s", decimal(nanos, 3)),
        1_000_000..SECOND => format!("{sign}{}ms", decimal(nanos, 6)),
        _ if hours > 0 => format!("{sign}{hours}h{minutes}m{seconds}s"),
        _ if minutes > 0 => format!("{sign}{minutes}m{seconds}s"),
        _ => format!("{sign}{seconds}s"),
    }
}

fn take_while<'a>(rest: &mut &'a str, wanted: impl Fn(char) -> bool) -> &'a str {
    let (taken, after) = rest.split_at(rest.find(|c| !wanted(c)).unwrap_or(rest.len()));
    *rest = after;
    taken
}

fn unit_nanos(unit: &str, text: &str) -> Result<u128, DurationError> {
    match UNITS.iter().find(|(name, _)| *name == unit) {
        Some((_, nanos)) => Ok(*nanos),
        None if unit.is_empty() => Err(DurationError::MissingUnit(text.to_owned())),
        None => Err(DurationError::UnknownUnit { unit: unit.to_owned(), text: text.to_owned() }),
    }
}

/// `whole.fraction` units, cut to whole nanoseconds.
fn nanos(whole: &str, fraction: &str, unit: u128) -> Option<u64> {
    let whole: u64 = if whole.is_empty() { 0 } else { whole.parse().ok()? };
    let fraction = fraction.bytes().rev().fold(0, |carry, digit| (carry + u128::from(digit - b'0') * unit) / 10);
    u64::try_from(u128::from(whole) * unit + fraction).ok()
}

fn within_range(nanos: i128, text: &str) -> Result<SignedDuration, DurationError> {
    i64::try_from(nanos).map(SignedDuration::from_nanos).map_err(|_| DurationError::Invalid(text.to_owned()))
}

/// `value / 10^places`, without trailing zeros.
fn decimal(value: u128, places: u32) -> String {
    let scale = 10_u128.pow(places);
    let text = format!("{}.{:0width$}", value / scale, value % scale, width = places as usize);
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn go_durations_read_and_print_as_in_go() {
        for (text, printed) in [
            ("0", "0s"),
            (".5s", "500ms"),
            ("1.s", "1s"),
            ("30m1h", "1h30m0s"),
            ("+90s", "1m30s"),
            ("-1.5h", "-1h30m0s"),
            ("1500ns", "1.5\u{b5}s"),
            ("10.000000001999s", "10.000000001s"),
            ("-9223372036854775808ns", "-2562047h47m16.854775808s"),
        ] {
            assert_eq!(parse_go(text).map(format).as_deref(), Ok(printed), "{text}");
        }
    }

    #[test]
    fn only_a_whole_number_means_seconds() {
        assert_eq!(parse("20"), Ok(SignedDuration::from_secs(20)));
        assert_eq!(parse("1.5"), Err(DurationError::MissingUnit("1.5".into())));
        assert_eq!(parse_go("20"), Err(DurationError::MissingUnit("20".into())));
    }

    #[test]
    fn bad_durations_name_the_cause() {
        assert_eq!(parse("1d").unwrap_err().to_string(), r#"time: unknown unit "d" in duration "1d""#);
        for text in ["", "-", "s", ".s", " 1s", "9223372036854775808ns", "9999999999999", "3000000h"] {
            assert_eq!(parse(text), Err(DurationError::Invalid(text.into())), "{text}");
        }
    }
}
