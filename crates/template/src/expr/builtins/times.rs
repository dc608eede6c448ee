//! Making times, durations and zones.

use jiff::tz::TimeZone;

use crate::Value;
use crate::error::{Result, invalid};
use crate::function::{Call, Function, ok};
use crate::go::{duration, layout, quote, time, time_parse};

pub(super) static FUNCTIONS: &[Function] = &[
    Function::optional("now", 0, 1, |call| match call.arguments {
        [] => ok(call.context.now()),
        [Value::Zone(zone)] => ok(call.context.now().with_time_zone(zone.clone())),
        _ => Err(call.mismatch(0, "a time zone")),
    }),
    Function::new("duration", 1, |call| duration::parse(call.str(0)?).map(Value::Duration)),
    Function::new("timezone", 1, |call| time::zone(call.str(0)?).map(Value::Zone)),
    Function::optional("date", 1, 4, date),
];

/// Tried in turn when `date` is given no layout.
const LAYOUTS: [&str; 7] = [
    "2006-01-02",
    "15:04:05",
    "2006-01-02 15:04:05",
    layout::RFC3339,
    "02 Jan 06 15:04 MST",
    "Monday, 02-Jan-06 15:04:05 MST",
    "Mon, 02 Jan 2006 15:04:05 MST",
];

/// `date([zone,] text[, layout[, zone name]])`
fn date(call: &mut Call<'_>) -> Result<Value> {
    let (first, mut zone) = match call.any(0) {
        Value::Zone(zone) => (1, zone.clone()),
        _ => (0, TimeZone::UTC),
    };
    if call.has(first + 2) {
        zone = time::zone(call.str(first + 2)?)?;
    }
    let text = call.str(first)?;
    if call.has(first + 1) {
        return ok(time::parse(text, call.str(first + 1)?, &zone)?);
    }
    let date = LAYOUTS.iter().find_map(|layout| time_parse::parse(text, layout, &zone));
    ok(date.ok_or_else(|| invalid!("invalid date {}", quote(text)))?)
}
