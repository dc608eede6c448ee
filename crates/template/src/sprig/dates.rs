//! Times and durations.

use jiff::Zoned;
use jiff::tz::TimeZone;

use crate::Value;
use crate::error::Result;
use crate::function::{Call, Function, ok};
use crate::go::duration::{self, HOUR, MINUTE, SECOND};
use crate::go::{layout, time};

const HTML_DATE: &str = "2006-01-02";

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("now", 0, |call| ok(call.context.now())),
    Function::new("date", 2, |call| format(call.str(0)?, &moment(call, 1)?, "Local")),
    Function::new("dateInZone", 3, |call| format(call.str(0)?, &moment(call, 1)?, call.str(2)?)),
    Function::new("htmlDate", 1, |call| format(HTML_DATE, &moment(call, 0)?, "Local")),
    Function::new("htmlDateInZone", 2, |call| format(HTML_DATE, &moment(call, 0)?, call.str(1)?)),
    Function::new("dateModify", 2, |call| ok(time::add(call.time(1)?, duration::parse(call.str(0)?).unwrap_or(0))?)),
    Function::new("mustDateModify", 2, |call| ok(time::add(call.time(1)?, duration::parse(call.str(0)?)?)?)),
    Function::new("toDate", 2, |call| {
        ok(time::parse(call.str(1)?, call.str(0)?, &TimeZone::UTC).or_else(|_| time::from_unix(time::YEAR_ONE))?)
    }),
    Function::new("mustToDate", 2, |call| ok(time::parse(call.str(1)?, call.str(0)?, &TimeZone::UTC)?)),
    Function::new("unixEpoch", 1, |call| ok(time::unix(call.time(0)?, SECOND).to_string())),
    Function::new("ago", 1, |call| {
        ok(duration::format(duration::round(time::between(&moment(call, 0)?, &call.context.now()), SECOND)))
    }),
    Function::new("duration", 1, |call| {
        let seconds = match call.any(0) {
            Value::Int(seconds) => *seconds,
            Value::String(text) => text.parse().unwrap_or(0),
            _ => 0,
        };
        ok(duration::format(seconds.wrapping_mul(SECOND)))
    }),
    Function::new("durationRound", 1, largest_unit),
];

/// A time, or Unix seconds. Anything else, even a date in a string, means now.
fn moment(call: &mut Call<'_>, index: usize) -> Result<Zoned> {
    match call.any(index) {
        Value::Time(time) => Ok(Zoned::clone(time)),
        Value::Int(seconds) => time::from_unix(*seconds),
        _ => Ok(call.context.now()),
    }
}

fn format(layout: &str, time: &Zoned, zone: &str) -> Result<Value> {
    ok(layout::format(&time.with_time_zone(time::zone(zone).unwrap_or(TimeZone::UTC)), layout))
}

fn largest_unit(call: &mut Call<'_>) -> Result<Value> {
    const DAY: i64 = 24 * HOUR;
    const UNITS: [(i64, &str); 6] =
        [(365 * DAY, "y"), (30 * DAY, "mo"), (DAY, "d"), (HOUR, "h"), (MINUTE, "m"), (SECOND, "s")];
    let span = match call.any(0) {
        Value::String(text) => duration::parse(text).unwrap_or(0),
        Value::Int(nanoseconds) => *nanoseconds,
        Value::Time(time) => time::between(time, &call.context.now()),
        _ => 0,
    }
    .saturating_abs();
    ok(UNITS
        .iter()
        .find(|(unit, _)| span > *unit)
        .map_or("0s".to_owned(), |(unit, name)| format!("{}{name}", span / unit)))
}
