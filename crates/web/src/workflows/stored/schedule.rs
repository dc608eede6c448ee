//! What only a cron workflow has.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use maud::{Markup, html};
use tiphys_api::workflow::{CronWorkflow, CronWorkflowPhase};
use tiphys_workflow::cron::Timetable;
pub(super) use tiphys_workflow::cron::next_runs;

use crate::widgets::{Facts, Icon, Status, Tone, age, card, notice};
use crate::workflows::status::SUSPENDED;

const RUNS_AHEAD: usize = 5;

fn problems(cron: &CronWorkflow) -> impl Iterator<Item = &str> {
    let holding = cron.status.conditions.iter().filter(|condition| condition.status == "True");
    holding.map(|condition| condition.message.as_str())
}

fn is_stopped(cron: &CronWorkflow) -> bool {
    cron.status.phase == Some(CronWorkflowPhase::Stopped)
}

/// Whether `resume` has anything to do.
pub(super) fn is_halted(cron: &CronWorkflow) -> bool {
    cron.spec.suspend || is_stopped(cron)
}

pub(super) fn status(cron: &CronWorkflow) -> Status {
    match cron {
        _ if problems(cron).next().is_some() => Status::new(Tone::Bad, Icon::WARNING, "Failing"),
        _ if cron.spec.suspend => SUSPENDED,
        _ if is_stopped(cron) => Status::new(Tone::Faint, Icon::SKIPPED, "Stopped"),
        _ => Status::new(Tone::Good, Icon::WAITING, "Scheduled"),
    }
}

pub(super) fn text(cron: &CronWorkflow) -> Markup {
    let all = cron.spec.schedules.iter().chain([&cron.spec.schedule]).filter(|schedule| !schedule.is_empty());
    html! { @for schedule in all { code.chip { (schedule) } " " } span.muted { (cron.spec.timezone) } }
}

pub(super) fn last_run(cron: &CronWorkflow) -> Option<Timestamp> {
    cron.status.last_scheduled_time.as_ref().map(|time| time.0)
}

pub(super) fn overview(cron: &CronWorkflow) -> Markup {
    let zone = Timetable::of(cron).map_or(TimeZone::UTC, |timetable| timetable.zone().clone());
    let ahead = html! {
        @for time in next_runs(cron, Timestamp::now()).take(RUNS_AHEAD) {
            div { (time.to_zoned(zone.clone()).strftime("%a %-d %b %Y, %H:%M %Z").to_string()) " " span.muted { (age(Some(time))) } }
        }
    };
    let facts = Facts::default()
        .with("Schedule", text(cron))
        .with("Next runs", ahead)
        .with("Last run", age(last_run(cron)))
        .maybe("Concurrency", cron.spec.concurrency_policy.map(|policy| policy.as_str()))
        .with("Only when", &cron.spec.when)
        .with("So far", format!("{} succeeded, {} failed", cron.status.succeeded, cron.status.failed));
    card("Schedule", html! { @for problem in problems(cron) { (notice(Tone::Bad, problem)) } (facts) })
}
