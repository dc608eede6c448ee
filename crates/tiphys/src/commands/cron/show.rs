//! CronWorkflows for people.

use jiff::Timestamp;
use serde_json::Value;
use tiphys_api::workflow::CronWorkflow;
use tiphys_operations::cluster::Cron;
use tiphys_workflow::cron::{self, Timetable};

use super::super::flags::Format;
use super::super::get::{field, section};
use super::super::template::{Shown, show_list};
use crate::exit::{Failure, Verdict};
use crate::print::{Line, Tone, time};

const NEXT_RUNS_SHOWN: usize = 3;
const NONE: &str = "N/A";

impl Shown for Cron {
    fn document(&self) -> &Value {
        &self.document
    }

    fn fields(&self) -> Vec<Line> {
        let CronWorkflow { metadata, spec, status } = &self.resource;
        let active: Vec<_> = status.active.iter().filter_map(|workflow| workflow.name.as_deref()).collect();
        let facts = [
            ("Name", self.name().to_owned()),
            ("Namespace", self.namespace().to_owned()),
            ("Created", metadata.creation_timestamp.as_ref().map(time::moment).unwrap_or_default()),
            ("Schedules", schedules(&self.resource)),
            ("Timezone", spec.timezone.clone()),
            ("When", spec.when.clone()),
            ("Suspended", spec.suspend.to_string()),
            ("Phase", status.phase.map(|phase| phase.to_string()).unwrap_or_default()),
            ("StartingDeadline", spec.starting_deadline_seconds.map(|it| format!("{it}s")).unwrap_or_default()),
            ("ConcurrencyPolicy", spec.concurrency_policy.map(|policy| policy.to_string()).unwrap_or_default()),
            ("Runs", format!("{} succeeded, {} failed", status.succeeded, status.failed)),
            ("Active Workflows", active.join(", ")),
            ("LastScheduledTime", status.last_scheduled_time.as_ref().map(time::moment).unwrap_or_default()),
        ];
        let facts = facts.into_iter().filter(|(_, value)| !value.is_empty());
        let mut lines: Vec<_> = facts.map(|(name, value)| field(name).plain(value)).collect();
        let mut heading = field("NextScheduledTime");
        for next in next_runs(&self.resource) {
            let blank = Line::default().padded(heading.width());
            lines.push(std::mem::replace(&mut heading, blank).plain(next));
        }
        lines.extend(status.conditions.iter().map(|it| field(&it.type_).then(Line::of(Tone::Bad, &it.message))));
        let parameters = spec.workflow_spec.arguments.parameters.iter();
        lines.extend(section("Parameters", parameters.filter_map(|it| Some((&it.name, it.value.clone()?))).collect()));
        lines
    }
}

/// On the clocks that the schedule goes by.
fn next_runs(resource: &CronWorkflow) -> Vec<String> {
    let (Ok(timetable), now) = (Timetable::of(resource), Timestamp::now()) else { return Vec::new() };
    let moment = |next: Timestamp| {
        let clock = next.to_zoned(timetable.zone().clone()).strftime("%a %b %d %H:%M:%S %z").to_string();
        format!("{clock} (in {})", time::whole(now.duration_until(next)))
    };
    cron::next_runs(resource, now).take(NEXT_RUNS_SHOWN).map(moment).collect()
}

fn schedules(resource: &CronWorkflow) -> String {
    resource.spec.all_schedules().collect::<Vec<_>>().join(",")
}

pub(super) fn list(found: &[Cron], format: Option<Format>, shows_namespace: bool) -> Result<Verdict, Failure> {
    let header = ["NAMESPACE", "NAME", "AGE", "LAST RUN", "NEXT RUN", "SCHEDULES", "TIMEZONE", "SUSPENDED", "MESSAGE"];
    let has_message = found.iter().any(|cron| !message(&cron.resource).is_empty());
    let columns = usize::from(!shows_namespace)..header.len() - usize::from(!has_message);
    let row = |tone, cells: [String; 9]| cells[columns.clone()].iter().map(|cell| Line::of(tone, cell)).collect();
    let rows = found.iter().map(|cron| row(Tone::Plain, cells(cron)));
    show_list(found, format, CronWorkflow::KIND, || {
        [row(Tone::Strong, header.map(str::to_owned))].into_iter().chain(rows).collect()
    })
}

fn cells(cron: &Cron) -> [String; 9] {
    let (resource, now) = (&cron.resource, Timestamp::now());
    let span = |span: Option<_>| span.map_or_else(|| NONE.to_owned(), time::whole);
    [
        cron.namespace().to_owned(),
        cron.name().to_owned(),
        span(time::between(resource.metadata.creation_timestamp.as_ref(), None)),
        span(time::between(resource.status.last_scheduled_time.as_ref(), None)),
        span(cron::next_runs(resource, now).next().map(|next| now.duration_until(next))),
        schedules(resource),
        resource.spec.timezone.clone(),
        resource.spec.suspend.to_string(),
        message(resource).to_owned(),
    ]
}

/// Why it may not be starting workflows.
fn message(resource: &CronWorkflow) -> &str {
    let stopped = if cron::is_stopped(resource) { "stopped by its stopStrategy" } else { "" };
    resource.status.conditions.first().map_or(stopped, |condition| &condition.message)
}
