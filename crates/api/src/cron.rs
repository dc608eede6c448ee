//! Cron schedules of five fields, in the dialect of Go's `robfig/cron`, which both Argos use.

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

/// The longest wait for a 29th of February is eight years.
const HORIZON: SignedDuration = SignedDuration::from_hours(9 * 366 * 24);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CronError {
    #[error("expected 5 fields (minute, hour, day of month, month, day of week), found {0}")]
    FieldCount(usize),
    #[error("{text:?} is not a {field}: expected {first} to {last}")]
    Value { field: &'static str, text: String, first: u8, last: u8 },
    #[error("the range {0:?} ends before it begins")]
    Backwards(String),
    #[error("the step of {0:?} is not a positive number")]
    Step(String),
    #[error("unknown time zone {0:?}")]
    TimeZone(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Schedule {
    minutes: Values,
    hours: Values,
    days_of_month: Values,
    months: Values,
    days_of_week: Values,
    /// From a leading `CRON_TZ=` or `TZ=`.
    zone: Option<TimeZone>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Values {
    bits: u64,
    /// Written as `*` or `?`, which for the two fields of days is not the same as listing every value.
    is_wildcard: bool,
}

struct Field {
    name: &'static str,
    first: u8,
    last: u8,
    words: &'static [&'static str],
}

const MINUTE: Field = Field { name: "minute", first: 0, last: 59, words: &[] };
const HOUR: Field = Field { name: "hour", first: 0, last: 23, words: &[] };
const DAY_OF_MONTH: Field = Field { name: "day of month", first: 1, last: 31, words: &[] };
const MONTH: Field = Field {
    name: "month",
    first: 1,
    last: 12,
    words: &["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"],
};
const DAY_OF_WEEK: Field =
    Field { name: "day of week", first: 0, last: 6, words: &["sun", "mon", "tue", "wed", "thu", "fri", "sat"] };

/// The zone of an IANA name, in which the empty name is UTC.
pub fn time_zone(name: &str) -> Result<TimeZone, CronError> {
    if name.is_empty() {
        Ok(TimeZone::UTC)
    } else {
        TimeZone::get(name).map_err(|_| CronError::TimeZone(name.to_owned()))
    }
}

impl Schedule {
    pub fn parse(text: &str) -> Result<Self, CronError> {
        let mut words = text.split_whitespace().peekable();
        let zone = words.next_if(|word| word.starts_with("CRON_TZ=") || word.starts_with("TZ="));
        let zone = zone.and_then(|word| word.split_once('=')).map(|(_, name)| time_zone(name)).transpose()?;
        let fields: Vec<_> = words.collect();
        let [minutes, hours, days_of_month, months, days_of_week] = fields[..] else {
            return Err(CronError::FieldCount(fields.len()));
        };
        Ok(Self {
            minutes: MINUTE.parse(minutes)?,
            hours: HOUR.parse(hours)?,
            days_of_month: DAY_OF_MONTH.parse(days_of_month)?,
            months: MONTH.parse(months)?,
            days_of_week: DAY_OF_WEEK.parse(days_of_week)?,
            zone,
        })
    }

    /// The first time later than `after` at which the clocks of `zone` show a time of the schedule, if there is one.
    ///
    /// So a time that a change of the clocks skips does not happen, and one that it repeats happens twice.
    pub fn next_after(&self, after: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        let zone = self.zone.as_ref().unwrap_or(zone);
        let mut at = Timestamp::from_second((after.as_second().div_euclid(60) + 1) * 60).ok()?;
        while at.duration_since(after) <= HORIZON {
            let clock = zone.to_datetime(at);
            let to_next_hour = 60 - i64::from(clock.minute());
            let minutes = if !self.has_date(clock.date()) {
                // Short of midnight, since the day may be shorter than 24 hours.
                to_next_hour + 60 * i64::from(20 - clock.hour()).max(0)
            } else if !self.hours.has(clock.hour()) {
                to_next_hour
            } else if !self.minutes.has(clock.minute()) {
                1
            } else {
                return Some(at);
            };
            at = at.checked_add(SignedDuration::from_mins(minutes)).ok()?;
        }
        None
    }

    /// Where both fields of days are restricted, either one suffices.
    fn has_date(&self, date: Date) -> bool {
        let by_month = self.days_of_month.has(date.day());
        let by_week = self.days_of_week.has(date.weekday().to_sunday_zero_offset());
        let needs_both = self.days_of_month.is_wildcard || self.days_of_week.is_wildcard;
        self.months.has(date.month()) && if needs_both { by_month && by_week } else { by_month || by_week }
    }
}

impl Values {
    fn has(self, value: i8) -> bool {
        self.bits >> value & 1 == 1
    }
}

impl Field {
    fn parse(&self, text: &str) -> Result<Values, CronError> {
        let mut values = Values::default();
        for item in text.split(',').filter(|item| !item.is_empty()) {
            let (range, step) = item.split_once('/').map_or((item, None), |(range, step)| (range, Some(step)));
            // robfig/cron reads `*-5` as `*`.
            let is_wildcard = matches!(range.split('-').next(), Some("*" | "?"));
            let (first, last) = match range.split_once('-') {
                _ if is_wildcard => (self.first, self.last),
                Some((first, last)) => (self.value(first)?, self.value(last)?),
                None if step.is_some() => (self.value(range)?, self.last),
                None => (self.value(range)?, self.value(range)?),
            };
            if first > last {
                return Err(CronError::Backwards(item.to_owned()));
            }
            let step = step.map_or(Some(1), |step| step.parse().ok().filter(|step| *step > 0));
            let step = step.ok_or_else(|| CronError::Step(item.to_owned()))?;
            values.bits |= (first..=last).step_by(step).fold(0, |bits, value| bits | 1 << value);
            values.is_wildcard |= is_wildcard && step == 1;
        }
        Ok(values)
    }

    fn value(&self, text: &str) -> Result<u8, CronError> {
        let named = (self.first..).zip(self.words).find(|(_, word)| word.eq_ignore_ascii_case(text));
        let value = named.map(|(value, _)| value).or_else(|| text.parse().ok());
        value.filter(|value| (self.first..=self.last).contains(value)).ok_or_else(|| CronError::Value {
            field: self.name,
            text: text.to_owned(),
            first: self.first,
            last: self.last,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn next(schedule: &str, zone: &str, after: &str) -> Option<String> {
        let next = Schedule::parse(schedule).unwrap().next_after(after.parse().unwrap(), &time_zone(zone).unwrap());
        next.map(|time| time.to_string())
    }

    #[test]
    fn lists_ranges_steps_and_names_choose_the_next_time() {
        // A Friday.
        let after = "2026-01-02T10:00:00Z";
        for (schedule, expected) in [
            ("* * * * *", "2026-01-02T10:01:00Z"),
            ("0 *-5 * * *", "2026-01-02T11:00:00Z"),
            ("0 10 * * ?", "2026-01-03T10:00:00Z"),
            ("7/20 9-17 * * *", "2026-01-02T10:07:00Z"),
            ("30 0,22 * FEB-apr mon", "2026-02-02T00:30:00Z"),
            ("0 0 29 2 *", "2028-02-29T00:00:00Z"),
            ("0 0 15 * Sun", "2026-01-04T00:00:00Z"),
            ("0 0 */10 * 1", "2026-01-05T00:00:00Z"),
            ("CRON_TZ=Asia/Kolkata 0 0 * * *", "2026-01-02T18:30:00Z"),
        ] {
            assert_eq!(next(schedule, "", after).as_deref(), Some(expected), "{schedule}");
        }
        assert_eq!(next("0 0 30 2 *", "", after), None);
    }

    #[test]
    fn a_skipped_time_does_not_happen_and_a_repeated_one_happens_twice() {
        let berlin = |schedule, after| next(schedule, "Europe/Berlin", after).unwrap();
        assert_eq!(berlin("30 2 * * *", "2026-03-28T12:00:00Z"), "2026-03-30T00:30:00Z");
        assert_eq!(berlin("0 0 * * mon", "2026-03-28T23:00:00Z"), "2026-03-29T22:00:00Z");
        assert_eq!(berlin("30 2 * * *", "2026-10-24T12:00:00Z"), "2026-10-25T00:30:00Z");
        assert_eq!(berlin("30 2 * * *", "2026-10-25T00:30:00Z"), "2026-10-25T01:30:00Z");
    }

    #[test]
    fn a_bad_schedule_names_the_cause() {
        for (schedule, message) in [
            ("@daily", "expected 5 fields (minute, hour, day of month, month, day of week), found 1"),
            ("0 0 * * 7", r#""7" is not a day of week: expected 0 to 6"#),
            ("0 22-2 * * *", r#"the range "22-2" ends before it begins"#),
            ("*/0 * * * *", r#"the step of "*/0" is not a positive number"#),
            ("TZ=Mars * * * * *", r#"unknown time zone "Mars""#),
        ] {
            assert_eq!(Schedule::parse(schedule).unwrap_err().to_string(), message);
        }
    }
}
