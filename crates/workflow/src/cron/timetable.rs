//! The times that a CronWorkflow's schedules name.

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use tiphys_api::cron::{self, Schedule};
use tiphys_api::duration;
use tiphys_api::workflow::CronWorkflow;

/// Each is asked for its next time at every decision.
const MAX_SCHEDULES: usize = 200;

const SHORTHANDS: [(&str, &str); 7] = [
    ("@yearly", "0 0 1 1 *"),
    ("@annually", "0 0 1 1 *"),
    ("@monthly", "0 0 1 * *"),
    ("@weekly", "0 0 * * 0"),
    ("@daily", "0 0 * * *"),
    ("@midnight", "0 0 * * *"),
    ("@hourly", "0 * * * *"),
];

#[derive(Clone, Debug)]
pub struct Timetable {
    rules: Vec<Rule>,
    zone: TimeZone,
    /// What intervals count from, so that a restart does not shift them.
    origin: Timestamp,
}

/// One schedule.
#[derive(Clone, Debug)]
pub(crate) enum Rule {
    /// With its own zone, if it names one.
    Calendar(Schedule, Option<TimeZone>),
    Every {
        seconds: i64,
    },
}

impl Timetable {
    pub fn of(cron: &CronWorkflow) -> Result<Self, String> {
        if cron.spec.all_schedules().count() > MAX_SCHEDULES {
            return Err(format!("it has more than the limit of {MAX_SCHEDULES} schedules"));
        }
        Ok(Self {
            rules: cron.spec.all_schedules().map(Rule::parse).collect::<Result<_, _>>()?,
            zone: time_zone(&cron.spec.timezone)?,
            origin: cron.metadata.creation_timestamp.as_ref().map_or(Timestamp::UNIX_EPOCH, |time| time.0),
        })
    }

    pub fn zone(&self) -> &TimeZone {
        &self.zone
    }

    /// A time that several schedules name comes once.
    pub fn after(&self, time: Timestamp) -> impl Iterator<Item = Timestamp> {
        std::iter::successors(Some(time), |&time| self.next_after(time)).skip(1)
    }

    pub(super) fn next_after(&self, after: Timestamp) -> Option<Timestamp> {
        let next = |rule: &Rule| match rule {
            Rule::Calendar(schedule, zone) => schedule.next_after(after, zone.as_ref().unwrap_or(&self.zone)),
            Rule::Every { seconds } => {
                let past = (after.as_second() - self.origin.as_second()).rem_euclid(*seconds);
                Timestamp::from_second((after.as_second() - past).checked_add(*seconds)?).ok()
            }
        };
        self.rules.iter().filter_map(next).min()
    }

    /// The last time that is later than `after` and not later than `until`. It halves the span, which may hold millions.
    pub(super) fn last_within(&self, after: Timestamp, until: Timestamp) -> Option<Timestamp> {
        let first_after = |time| self.next_after(time).filter(|&next| next <= until);
        let (mut last, mut end) = (first_after(after)?, until);
        while end.duration_since(last) >= SignedDuration::from_secs(1) {
            let middle = last + end.duration_since(last) / 2;
            match first_after(middle) {
                Some(later) => last = later,
                None => end = middle,
            }
        }
        Some(last)
    }
}

impl Rule {
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        Self::read(text.trim()).map_err(|fault| format!("cron schedule '{text}' is malformed: {fault}"))
    }

    fn read(mut text: &str) -> Result<Self, String> {
        let mut zone = None;
        if let Some(zoned) = text.strip_prefix("CRON_TZ=").or(text.strip_prefix("TZ=")) {
            let (name, rest) = zoned.split_once(' ').unwrap_or((zoned, ""));
            (zone, text) = (Some(time_zone(name)?), rest.trim());
        }
        if let Some(interval) = text.strip_prefix("@every ") {
            let interval = duration::parse_go(interval).map_err(|error| error.to_string())?;
            return Ok(Self::Every { seconds: interval.as_secs().max(1) });
        }
        if text.starts_with('@') {
            let unknown = || format!("expected @every or one of {}", SHORTHANDS.map(|(word, _)| word).join(", "));
            text = SHORTHANDS.iter().find(|(word, _)| *word == text).ok_or_else(unknown)?.1;
        }
        Ok(Self::Calendar(Schedule::parse(text).map_err(|error| error.to_string())?, zone))
    }
}

/// Local time is UTC, as in Argo's controller image, so that no schedule depends on the host.
pub(crate) fn time_zone(name: &str) -> Result<TimeZone, String> {
    cron::time_zone(if name == "Local" { "" } else { name }).map_err(|_| format!("unknown time zone '{name}'"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn timetable(schedules: &[&str]) -> Result<Timetable, String> {
        let mut cron = CronWorkflow::default();
        cron.spec.schedules = schedules.iter().map(ToString::to_string).collect();
        Timetable::of(&cron)
    }

    fn time(text: &str) -> Timestamp {
        text.parse().unwrap()
    }

    #[test]
    fn shorthands_intervals_and_zones_are_schedules() {
        for (schedule, next) in [
            ("@weekly", "2026-01-04T00:00:00Z"),
            ("@every 1h30m", "2026-01-02T10:30:00Z"),
            ("@every 1ms", "2026-01-02T10:00:01Z"),
            ("CRON_TZ=Asia/Tokyo @daily", "2026-01-02T15:00:00Z"),
            ("TZ=Local 0 9 * * *", "2026-01-03T09:00:00Z"),
        ] {
            assert_eq!(timetable(&[schedule]).unwrap().next_after(time("2026-01-02T10:00:00Z")), Some(time(next)));
        }
    }

    #[test]
    fn a_malformed_schedule_names_its_fault() {
        for (schedule, fault) in [
            ("* * * *", "expected 5 fields"),
            ("@often", "expected @every or one of @yearly"),
            ("@every day", "day"),
            ("TZ=Mars/Olympus", "unknown time zone 'Mars/Olympus'"),
        ] {
            let error = timetable(&[schedule]).unwrap_err();
            let cause = error.strip_prefix(&format!("cron schedule '{schedule}' is malformed: ")).unwrap();
            assert!(cause.contains(fault), "{error}");
        }
    }

    #[test]
    fn the_last_time_of_a_span_is_the_one_that_counting_finds() {
        let (start, table) = (time("2026-01-01T00:00:00Z"), timetable(&["*/7 3 * * *", "@every 11h13s"]).unwrap());
        for seconds in (0..400_000).step_by(3571) {
            let end = start + SignedDuration::from_millis(seconds * 1000 + seconds % 2 * 500);
            assert_eq!(table.last_within(start, end), table.after(start).take_while(|&time| time <= end).last());
        }
        let end = time("2026-01-01T00:00:05.3Z");
        let last = timetable(&["@every 1s"]).unwrap().last_within(Timestamp::UNIX_EPOCH, end);
        assert_eq!(last, Some(time("2026-01-01T00:00:05Z")));
    }
}
