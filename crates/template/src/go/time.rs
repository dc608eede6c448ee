//! Arithmetic on times, and zones by name.

use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone, TimeZoneDatabase};
use jiff::{SignedDuration, Timestamp, Zoned};

use super::{quote, time_parse};
use crate::Cause;
use crate::error::{Result, invalid};

/// The Unix time of Go's zero time, the start of the year 1.
pub(crate) const YEAR_ONE: i64 = -62_135_596_800;

/// `time.LoadLocation`, from the database inside the program, so that every host gives the same answer.
pub(crate) fn zone(name: &str) -> Result<TimeZone> {
    if matches!(name, "" | "UTC" | "Local") {
        return Ok(TimeZone::UTC);
    }
    let zone = TimeZoneDatabase::bundled().get(name).ok().filter(|zone| zone.iana_name() == Some(name));
    zone.ok_or_else(|| invalid!("unknown time zone {name}"))
}

pub(crate) fn zone_name(zone: &TimeZone) -> &str {
    zone.iana_name().unwrap_or_default()
}

/// The time at which clocks in `zone` show `local`. Where they skip or repeat it, Go's choice depends on the side of
/// UTC that the zone is on, since it first reads `local` as if it were UTC.
pub(crate) fn in_zone(local: DateTime, zone: &TimeZone) -> Result<Zoned, jiff::Error> {
    let first_guess = zone.to_offset(Offset::UTC.to_timestamp(local)?);
    let offset = zone.to_offset(first_guess.to_timestamp(local)?);
    Ok(offset.to_timestamp(local)?.to_zoned(zone.clone()))
}

pub(crate) fn add(time: &Zoned, nanoseconds: i64) -> Result<Zoned> {
    time.checked_add(SignedDuration::from_nanos(nanoseconds)).map_err(out_of_range)
}

/// Saturates at about 292 years, as Go does.
pub(crate) fn between(earlier: &Zoned, later: &Zoned) -> i64 {
    later.duration_since(earlier).as_nanos().clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

/// Rounds down before 1970, where jiff rounds towards zero.
pub(crate) fn unix(time: &Zoned, unit: i64) -> i64 {
    time.timestamp().as_nanosecond().div_euclid(unit.into()) as i64
}

pub(crate) fn from_unix(seconds: i64) -> Result<Zoned> {
    Ok(Timestamp::from_second(seconds).map_err(out_of_range)?.to_zoned(TimeZone::UTC))
}

pub(crate) fn out_of_range(_: jiff::Error) -> Cause {
    invalid!("the time is outside the years -9999 to 9999")
}

pub(crate) fn parse(text: &str, layout: &str, zone: &TimeZone) -> Result<Zoned> {
    time_parse::parse(text, layout, zone).ok_or_else(|| invalid!("cannot parse {} as {}", quote(text), quote(layout)))
}
