//! When a CronWorkflow starts a workflow, and what it records of them.
//!
//! All the state is in the CronWorkflow, and a start takes three steps, each of which may be repeated:
//!
//! ```text
//!  store the claim to a time ──▶ create the workflow, named by that time ──▶ store it as active, and drop the claim
//! ```
//!
//! The claim is stored only over the version that it was decided from. So a crash loses no run, and two schedulers
//! cannot both decide about one time.

mod backfill;
mod child;
mod decide;
mod due;
mod marks;
mod timetable;
mod variables;

use jiff::Timestamp;
use tiphys_api::workflow::{CronWorkflow, CronWorkflowPhase};

pub use self::backfill::{Backfill, BackfillError};
pub use self::child::{Child, is_counted, submitted_at};
pub use self::decide::{FORBIDDEN, Remark, SUBMISSION_ERROR, Situation, Step, decide, refused};
pub use self::marks::carry_over;
pub use self::timetable::Timetable;
pub(crate) use self::timetable::{Rule, time_zone};
use crate::Library;
use crate::validate::{self, Lack, Problem, Severity};

/// How many problems a condition lists.
const MAX_LISTED_PROBLEMS: usize = 10;

/// The times at which it is due. `when` and the concurrency policy may still skip one.
pub fn next_runs(cron: &CronWorkflow, now: Timestamp) -> impl Iterator<Item = Timestamp> + use<> {
    let timetable = Timetable::of(cron).ok().filter(|_| !is_paused(cron));
    std::iter::successors(Some(now), move |&time| timetable.as_ref()?.next_after(time)).skip(1)
}

/// Resuming also undoes a stop, which comes back at once if its expression still holds.
pub fn set_suspended(cron: &mut CronWorkflow, is_suspended: bool) {
    cron.spec.suspend = is_suspended;
    if !is_suspended && is_stopped(cron) {
        cron.status.phase = Some(CronWorkflowPhase::Active);
        marks::label_as_stopped(cron, false);
    }
}

/// Why it may start no workflow.
pub fn fault(cron: &CronWorkflow, library: &Library) -> Option<String> {
    // A ConfigMap may well exist without being in the library.
    let lacks_template = |problem: &Problem| {
        problem.lack == Some(Lack::Resource) && !problem.path.to_string().contains("configMapKeyRef")
    };
    let problems = validate::cron_workflow(cron, library);
    let faults = problems.iter().filter(|problem| problem.severity == Severity::Error || lacks_template(problem));
    let causes: Vec<_> = faults.take(MAX_LISTED_PROBLEMS).map(ToString::to_string).collect();
    (!causes.is_empty()).then(|| causes.join("; "))
}

pub fn is_stopped(cron: &CronWorkflow) -> bool {
    cron.status.phase == Some(CronWorkflowPhase::Stopped)
}

fn is_paused(cron: &CronWorkflow) -> bool {
    cron.spec.suspend || is_stopped(cron)
}

fn name(cron: &CronWorkflow) -> &str {
    cron.metadata.name.as_deref().unwrap_or_default()
}
