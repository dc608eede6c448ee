//! A CronWorkflow's own fields.

use tiphys_api::FieldPath;
use tiphys_api::workflow::CronWorkflow;

use super::names::{check_resource_name, listed};
use super::problem::Report;
use super::variables::check_syntax;
use crate::cron::{Rule, time_zone};

/// Leaves room for the `-1615836720` that is appended to name each workflow.
const MAX_NAME_LENGTH: usize = 52;

pub(super) fn check(report: &mut Report, cron: &CronWorkflow) {
    check_resource_name(report, &cron.metadata, MAX_NAME_LENGTH);
    let (spec, path) = (&cron.spec, FieldPath::root().key("spec"));
    if spec.all_schedules().next().is_none() {
        report.error(path.key("schedules"), "a CronWorkflow needs at least one schedule");
    }
    let legacy = Some((path.key("schedule"), &spec.schedule)).filter(|_| !spec.schedule.is_empty());
    for (path, schedule) in listed(path.key("schedules"), &spec.schedules).chain(legacy) {
        if let Err(fault) = Rule::parse(schedule) {
            report.error(path, fault);
        }
    }
    if let Err(fault) = time_zone(&spec.timezone) {
        report.error(path.key("timezone"), fault);
    }
    if spec.starting_deadline_seconds.is_some_and(|seconds| seconds < 0) {
        report.error(path.key("startingDeadlineSeconds"), "startingDeadlineSeconds must be positive");
    }
    if let Some(stop) = &spec.stop_strategy {
        check_syntax(report, &stop.expression, || path.key("stopStrategy").key("expression"));
    }
}
