//! A CronWorkflow's own fields.

use std::ops::RangeInclusive;

use jiff::tz::TimeZone;
use tiphys_api::workflow::CronWorkflow;
use tiphys_api::{FieldPath, duration};

use super::names::{check_resource_name, listed};
use super::problem::Report;
use super::variables::check_syntax;

/// Leaves room for the `-1615836720` that is appended to name each workflow.
const MAX_NAME_LENGTH: usize = 52;

const SHORTHANDS: [&str; 7] = ["@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly"];

struct Field {
    noun: &'static str,
    range: RangeInclusive<usize>,
    /// Names for the values from the first on.
    names: &'static [&'static str],
}

const FIELDS: [Field; 5] = [
    Field { noun: "minute", range: 0..=59, names: &[] },
    Field { noun: "hour", range: 0..=23, names: &[] },
    Field { noun: "day of the month", range: 1..=31, names: &[] },
    Field {
        noun: "month",
        range: 1..=12,
        names: &["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"],
    },
    Field { noun: "day of the week", range: 0..=6, names: &["sun", "mon", "tue", "wed", "thu", "fri", "sat"] },
];

pub(super) fn check(report: &mut Report, cron: &CronWorkflow) {
    check_resource_name(report, &cron.metadata, MAX_NAME_LENGTH);
    let (spec, path) = (&cron.spec, FieldPath::root().key("spec"));
    if spec.all_schedules().next().is_none() {
        report.error(path.key("schedules"), "a CronWorkflow needs at least one schedule");
    }
    let legacy = Some((path.key("schedule"), &spec.schedule)).filter(|_| !spec.schedule.is_empty());
    for (path, schedule) in listed(path.key("schedules"), &spec.schedules).chain(legacy) {
        if let Err(fault) = check_schedule(schedule) {
            report.error(path, format!("cron schedule '{schedule}' is malformed: {fault}"));
        }
    }
    if let Err(fault) = check_time_zone(&spec.timezone) {
        report.error(path.key("timezone"), fault);
    }
    if spec.starting_deadline_seconds.is_some_and(|seconds| seconds < 0) {
        report.error(path.key("startingDeadlineSeconds"), "startingDeadlineSeconds must be positive");
    }
    if let Some(stop) = &spec.stop_strategy {
        check_syntax(report, &stop.expression, || path.key("stopStrategy").key("expression"));
    }
}

fn check_time_zone(name: &str) -> Result<(), String> {
    if matches!(name, "" | "Local") || TimeZone::get(name).is_ok() {
        return Ok(());
    }
    Err(format!("unknown time zone '{name}'"))
}

fn check_schedule(mut schedule: &str) -> Result<(), String> {
    if let Some(zoned) = schedule.strip_prefix("CRON_TZ=").or(schedule.strip_prefix("TZ=")) {
        let (zone, rest) = zoned.split_once(' ').unwrap_or((zoned, ""));
        check_time_zone(zone)?;
        schedule = rest.trim();
    }
    if let Some(interval) = schedule.strip_prefix("@every ") {
        return duration::parse_go(interval).map(drop).map_err(|error| error.to_string());
    }
    if schedule.starts_with('@') {
        let unknown = || format!("expected @every or one of {}", SHORTHANDS.join(", "));
        return SHORTHANDS.contains(&schedule).then_some(()).ok_or_else(unknown);
    }
    let texts: Vec<_> = schedule.split_whitespace().collect();
    if texts.len() != FIELDS.len() {
        return Err(format!("expected {} fields, found {}", FIELDS.len(), texts.len()));
    }
    FIELDS.iter().zip(texts).try_for_each(|(field, text)| {
        text.split(',').filter(|part| !part.is_empty()).try_for_each(|part| field.check_part(part))
    })
}

impl Field {
    /// Checks one of `*`, `a` and `a-b`, each with an optional `/step`.
    fn check_part(&self, part: &str) -> Result<(), String> {
        let (span, step) = part.split_once('/').unwrap_or((part, "1"));
        if !step.parse::<usize>().is_ok_and(|step| step > 0) {
            return Err(format!("the step of '{part}' is not a positive number"));
        }
        let (first, last) = span.split_once('-').unwrap_or((span, span));
        if !matches!(first, "*" | "?") && self.value(first)? > self.value(last)? {
            return Err(format!("the range '{span}' runs backwards"));
        }
        Ok(())
    }

    fn value(&self, text: &str) -> Result<usize, String> {
        let (first, last) = (self.range.start(), self.range.end());
        let named = self.names.iter().position(|name| name.eq_ignore_ascii_case(text)).map(|index| first + index);
        (named.or(text.parse().ok()).filter(|value| self.range.contains(value)))
            .ok_or_else(|| format!("the {} '{text}' is not from {first} to {last}", self.noun))
    }
}

#[cfg(test)]
mod tests {
    use super::check_schedule;

    #[test]
    fn schedules_take_ranges_steps_names_shorthands_and_zones() {
        for schedule in
            ["*/5 0-6,22 ? JAN-mar mon", "5/15 * * * *", "@daily", "@every 1h30m", "CRON_TZ=Asia/Tokyo 0 9 * * *"]
        {
            assert_eq!(check_schedule(schedule), Ok(()), "{schedule}");
        }
    }

    #[test]
    fn a_malformed_schedule_names_its_fault() {
        let fault = |schedule| check_schedule(schedule).unwrap_err();
        assert_eq!(fault("* * * *"), "expected 5 fields, found 4");
        assert_eq!(fault("0 0 * * 7"), "the day of the week '7' is not from 0 to 6");
        assert_eq!(fault("0 9-5 * * *"), "the range '9-5' runs backwards");
        assert_eq!(fault("*/0 * * * *"), "the step of '*/0' is not a positive number");
        assert_eq!(fault("TZ=Mars/Olympus"), "unknown time zone 'Mars/Olympus'");
    }
}
