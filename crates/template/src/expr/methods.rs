//! The Go methods of times, durations and versions. The receiver is the first argument.

use std::cmp::Ordering;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Zoned};

use crate::error::{Result, invalid};
use crate::function::{Call, Function, ok};
use crate::go::duration::{self, HOUR, MICROSECOND, MILLISECOND, MINUTE, SECOND};
use crate::go::{layout, time};
use crate::{Value, Version};

pub(crate) fn find(receiver: &Value, name: &str) -> Result<&'static Function> {
    let tables: &[&[Function]] = match receiver {
        Value::Time(_) => &[TIME, PRINTABLE],
        Value::Duration(_) => &[DURATION, PRINTABLE],
        Value::Version(_) => &[VERSION, PRINTABLE],
        Value::Zone(_) | Value::Month(_) | Value::Weekday(_) => &[PRINTABLE],
        _ => &[],
    };
    Function::find(tables, name).ok_or_else(|| invalid!("{} has no method {name}", receiver.type_name()))
}

static PRINTABLE: &[Function] = &[Function::new("String", 1, |call| ok(call.any(0).to_go_string()))];

static TIME: &[Function] = &[
    Function::new("Year", 1, |call| ok(i64::from(call.time(0)?.year()))),
    Function::new("Month", 1, |call| Ok(Value::Month(call.time(0)?.month()))),
    Function::new("Day", 1, |call| ok(i64::from(call.time(0)?.day()))),
    Function::new("Hour", 1, |call| ok(i64::from(call.time(0)?.hour()))),
    Function::new("Minute", 1, |call| ok(i64::from(call.time(0)?.minute()))),
    Function::new("Second", 1, |call| ok(i64::from(call.time(0)?.second()))),
    Function::new("Nanosecond", 1, |call| ok(call.time(0)?.subsec_nanosecond())),
    Function::new("Weekday", 1, |call| Ok(Value::Weekday(call.time(0)?.weekday().to_sunday_zero_offset()))),
    Function::new("YearDay", 1, |call| ok(i64::from(call.time(0)?.day_of_year()))),
    Function::new("Unix", 1, |call| ok(time::unix(call.time(0)?, SECOND))),
    Function::new("UnixMilli", 1, |call| ok(time::unix(call.time(0)?, MILLISECOND))),
    Function::new("UnixMicro", 1, |call| ok(time::unix(call.time(0)?, MICROSECOND))),
    Function::new("UnixNano", 1, |call| ok(time::unix(call.time(0)?, 1))),
    Function::new("Format", 2, |call| ok(layout::format(call.time(0)?, call.str(1)?))),
    Function::new("Add", 2, |call| ok(time::add(call.time(0)?, call.duration(1)?)?)),
    Function::new("AddDate", 4, add_date),
    Function::new("Sub", 2, |call| Ok(Value::Duration(time::between(call.time(1)?, call.time(0)?)))),
    Function::new("Before", 2, |call| ok(call.time(0)? < call.time(1)?)),
    Function::new("After", 2, |call| ok(call.time(0)? > call.time(1)?)),
    Function::new("Equal", 2, |call| ok(call.time(0)? == call.time(1)?)),
    Function::new("Compare", 2, |call| ok(call.time(0)?.cmp(call.time(1)?) as i64)),
    Function::new("IsZero", 1, |call| ok(since_year_one(call.time(0)?) == 0)),
    Function::new("IsDST", 1, |call| {
        let time = call.time(0)?;
        ok(time.time_zone().to_offset_info(time.timestamp()).dst().is_dst())
    }),
    Function::new("UTC", 1, |call| ok(call.time(0)?.with_time_zone(TimeZone::UTC))),
    Function::new("Local", 1, |call| ok(call.time(0)?.with_time_zone(TimeZone::UTC))),
    Function::new("Location", 1, |call| Ok(Value::Zone(call.time(0)?.time_zone().clone()))),
    Function::new("In", 2, |call| match call.any(1) {
        Value::Zone(zone) => ok(call.time(0)?.with_time_zone(zone.clone())),
        _ => Err(call.mismatch(1, "a time zone")),
    }),
    Function::new("Truncate", 2, |call| snap_time(call, 0)),
    Function::new("Round", 2, |call| snap_time(call, call.duration(1)? / 2)),
];

static DURATION: &[Function] = &[
    Function::new("Hours", 1, |call| in_units(call, HOUR)),
    Function::new("Minutes", 1, |call| in_units(call, MINUTE)),
    Function::new("Seconds", 1, |call| in_units(call, SECOND)),
    Function::new("Milliseconds", 1, |call| ok(call.duration(0)? / MILLISECOND)),
    Function::new("Microseconds", 1, |call| ok(call.duration(0)? / MICROSECOND)),
    Function::new("Nanoseconds", 1, |call| ok(call.duration(0)?)),
    Function::new("Abs", 1, |call| Ok(Value::Duration(call.duration(0)?.saturating_abs()))),
    Function::new("Truncate", 2, |call| Ok(Value::Duration(duration::truncate(call.duration(0)?, call.duration(1)?)))),
    Function::new("Round", 2, |call| Ok(Value::Duration(duration::round(call.duration(0)?, call.duration(1)?)))),
];

static VERSION: &[Function] = &[
    Function::new("Major", 1, |call| version_number(call, 0)),
    Function::new("Minor", 1, |call| version_number(call, 1)),
    Function::new("Patch", 1, |call| version_number(call, 2)),
    Function::new("Prerelease", 1, |call| ok(&version(call, 0)?.prerelease)),
    Function::new("Metadata", 1, |call| ok(&version(call, 0)?.metadata)),
    Function::new("Original", 1, |call| ok(&version(call, 0)?.original)),
    Function::new("IncMajor", 1, |call| ok(version(call, 0)?.next(0))),
    Function::new("IncMinor", 1, |call| ok(version(call, 0)?.next(1))),
    Function::new("IncPatch", 1, |call| ok(version(call, 0)?.next(2))),
    Function::new("Compare", 2, |call| ok(precedence(call)? as i64)),
    Function::new("Equal", 2, |call| ok(precedence(call)?.is_eq())),
    Function::new("LessThan", 2, |call| ok(precedence(call)?.is_lt())),
    Function::new("LessThanEqual", 2, |call| ok(precedence(call)?.is_le())),
    Function::new("GreaterThan", 2, |call| ok(precedence(call)?.is_gt())),
    Function::new("GreaterThanEqual", 2, |call| ok(precedence(call)?.is_ge())),
];

fn version<'a>(call: &Call<'a>, index: usize) -> Result<&'a Version> {
    match call.any(index) {
        Value::Version(version) => Ok(version),
        _ => Err(call.mismatch(index, "a version")),
    }
}

fn version_number(call: &Call<'_>, position: usize) -> Result<Value> {
    ok(i64::try_from(version(call, 0)?.numbers[position]).unwrap_or(i64::MAX))
}

fn precedence(call: &Call<'_>) -> Result<Ordering> {
    Ok(version(call, 0)?.precedence(version(call, 1)?))
}

fn in_units(call: &Call<'_>, unit: i64) -> Result<Value> {
    let span = call.duration(0)?;
    ok((span / unit) as f64 + (span % unit) as f64 / unit as f64)
}

/// Go counts the multiples from its zero time.
fn snap_time(call: &Call<'_>, bias: i64) -> Result<Value> {
    let (time, unit) = (call.time(0)?, call.duration(1)?);
    if unit <= 0 {
        return ok(call.any(0));
    }
    let excess = (since_year_one(time) + i128::from(bias)).rem_euclid(unit.into()) as i64;
    ok(time::add(time, bias - excess)?)
}

fn since_year_one(time: &Zoned) -> i128 {
    time.timestamp().as_nanosecond() - i128::from(time::YEAR_ONE) * i128::from(SECOND)
}

/// A day that the month lacks runs on into the next: a month after 31 January is early in March.
fn add_date(call: &mut Call<'_>) -> Result<Value> {
    let time = call.time(0)?;
    let months = (i128::from(time.year()) + i128::from(call.int(1)?)) * 12
        + i128::from(time.month() - 1)
        + i128::from(call.int(2)?);
    let year = i16::try_from(months.div_euclid(12)).unwrap_or(i16::MAX);
    let days = call.int(3)?.saturating_add(i64::from(time.day() - 1));
    let moved = Date::new(year, months.rem_euclid(12) as i8 + 1, 1)
        .and_then(|month| month.checked_add(SignedDuration::from_secs(days.saturating_mul(24 * 60 * 60))))
        .and_then(|date| time::in_zone(date.to_datetime(time.time()), time.time_zone()));
    ok(moved.map_err(time::out_of_range)?)
}
