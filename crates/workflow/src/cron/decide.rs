//! The next step for one CronWorkflow.

use jiff::Timestamp;
use tiphys_api::k8s::Time;
use tiphys_api::workflow::{ConcurrencyPolicy, Condition, CronWorkflow, CronWorkflowPhase, Workflow};

use super::due::{self, Due};
use super::marks::{self, PAUSED, SCHEDULES, SKIPPED_THROUGH, STARTING};
use super::{Child, Timetable, child, is_paused, is_stopped, variables};

pub const SUBMISSION_ERROR: &str = "SubmissionError";
/// How a remark ends that says a run was skipped for another.
pub const FORBIDDEN: &str = "concurrencyPolicy is Forbid";
const MAX_MESSAGE_BYTES: usize = 8192;

pub struct Situation<'a> {
    pub cron: &'a CronWorkflow,
    /// Every workflow that it owns. One that is not here is taken to be deleted.
    pub children: &'a [Child],
    /// What [`fault`](super::fault) gives.
    pub fault: Option<&'a str>,
    pub now: Timestamp,
    /// When this scheduler began its work.
    pub awake_since: Timestamp,
}

/// Carry it out, then decide again.
#[derive(Debug)]
pub enum Step {
    /// Its status, labels and annotations, unless it has been edited meanwhile.
    Store { cron: Box<CronWorkflow>, remarks: Vec<Remark> },
    /// Terminate those that it replaces, then create it. If that is refused, store what [`refused`] gives.
    Start { workflow: Box<Workflow>, replaces: Vec<Child> },
    /// Delete the surplus. Nothing else is due until that time, or until the CronWorkflow or a child changes.
    Wait { until: Option<Timestamp>, surplus: Vec<Child> },
}

/// What the user should hear of, once the step is stored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remark {
    pub reason: &'static str,
    pub message: String,
    pub is_warning: bool,
}

pub fn decide(situation: &Situation<'_>) -> Step {
    let &Situation { cron: stored, children, .. } = situation;
    let mut draft = Draft { cron: stored.clone(), remarks: Vec::new(), now: situation.now };
    if let Some(time) = marks::time(stored, STARTING) {
        let name = child::name_at(stored, time);
        let Some(child) = children.iter().find(|child| *child.name == name) else { return start(situation, time) };
        draft.note_start(child, time);
    }
    child::count(&mut draft.cron, children);
    let timetable = draft.check(situation.fault);
    draft.follow_edits();
    let until = timetable.filter(|_| !is_paused(&draft.cron)).and_then(|it| draft.schedule(&it, situation));
    if draft.cron == *stored {
        return Step::Wait { until, surplus: child::surplus(stored, children) };
    }
    Step::Store { cron: Box::new(draft.cron), remarks: draft.remarks }
}

/// The CronWorkflow after the workflow that it was starting has been refused for good.
pub fn refused(cron: &CronWorkflow, why: &str) -> CronWorkflow {
    let mut after = cron.clone();
    marks::set(&mut after, STARTING, None);
    if let Some(time) = marks::time(cron, STARTING) {
        fail(&mut after, time, &format!("Failed to submit Workflow: {why}"));
    }
    after
}

fn start(&Situation { cron, children, .. }: &Situation<'_>, time: Timestamp) -> Step {
    let is_replacing = cron.spec.concurrency_policy == Some(ConcurrencyPolicy::Replace);
    let replaces = children.iter().filter(|child| is_replacing && !child.phase.is_completed()).cloned().collect();
    Step::Start { workflow: Box::new(child::scheduled_at(cron, time)), replaces }
}

/// As in Argo, a workflow that could not be started counts as a failed one.
fn fail(cron: &mut CronWorkflow, time: Timestamp, message: &str) {
    marks::set_time(cron, SKIPPED_THROUGH, time);
    cron.status.failed = cron.status.failed.saturating_add(1);
    set_condition(cron, SUBMISSION_ERROR, Some(message));
}

/// Returns whether that changed it.
fn set_condition(cron: &mut CronWorkflow, type_: &str, message: Option<&str>) -> bool {
    let conditions = &mut cron.status.conditions;
    let wanted = message.map(|text| Condition::new(type_, true, &text[..text.floor_char_boundary(MAX_MESSAGE_BYTES)]));
    if conditions.iter().find(|condition| condition.type_ == type_) == wanted.as_ref() {
        return false;
    }
    conditions.retain(|condition| condition.type_ != type_);
    conditions.extend(wanted);
    true
}

/// The CronWorkflow as it is to be stored.
struct Draft {
    cron: CronWorkflow,
    remarks: Vec<Remark>,
    now: Timestamp,
}

impl Draft {
    fn note_start(&mut self, child: &Child, time: Timestamp) {
        child::note_as_active(&mut self.cron, child);
        self.cron.status.last_scheduled_time = Some(Time(time));
        marks::set(&mut self.cron, STARTING, None);
        if marks::time(&self.cron, SKIPPED_THROUGH).is_some_and(|skipped| skipped <= time) {
            marks::set(&mut self.cron, SKIPPED_THROUGH, None);
        }
        set_condition(&mut self.cron, SUBMISSION_ERROR, None);
    }

    /// Sets the phase and the `SpecError` condition. There is no timetable while the spec is at fault.
    fn check(&mut self, fault: Option<&str>) -> Option<Timetable> {
        let checked = fault.map_or_else(|| Timetable::of(&self.cron), |fault| Err(fault.to_owned()));
        let checked = checked.and_then(|timetable| Ok((timetable, variables::should_stop(&self.cron, self.now)?)));
        let fault = checked.as_ref().err();
        if set_condition(&mut self.cron, Condition::SPEC_ERROR, fault.map(String::as_str)) {
            fault.into_iter().for_each(|fault| self.warn(Condition::SPEC_ERROR, fault.clone()));
        }
        if matches!(checked, Ok((_, true))) && !is_stopped(&self.cron) {
            self.cron.status.phase = Some(CronWorkflowPhase::Stopped);
            self.say("Stopped", "the expression of stopStrategy holds, so no more workflows start".to_owned());
        }
        let is_stopped = *self.cron.status.phase.get_or_insert(CronWorkflowPhase::Active) == CronWorkflowPhase::Stopped;
        marks::label_as_stopped(&mut self.cron, is_stopped);
        checked.ok().map(|(timetable, _)| timetable)
    }

    /// Times that passed under another schedule, or during a pause, were not missed.
    fn follow_edits(&mut self) {
        let cron = &mut self.cron;
        let (schedules, used) = (marks::schedules(cron), marks::get(cron, SCHEDULES));
        // An edit may have replaced the whole object, and our marks with it.
        let is_new = used.map_or(cron.metadata.generation.is_some_and(|edits| edits > 1), |used| used != schedules);
        let was_paused = marks::get(cron, SKIPPED_THROUGH) == Some(PAUSED);
        marks::set(cron, SCHEDULES, Some(&schedules));
        if is_paused(cron) {
            marks::set(cron, SKIPPED_THROUGH, Some(PAUSED));
        } else if is_new {
            marks::set_time(cron, SKIPPED_THROUGH, self.now);
        } else if was_paused {
            // As in Argo, a deadline that was asked for lets one that has run before make up for its last time.
            let deadline = due::deadline(cron).filter(|_| cron.status.last_scheduled_time.is_some());
            marks::set_time(cron, SKIPPED_THROUGH, due::ago(self.now, deadline.unwrap_or_default()));
        }
    }

    /// Claims or skips the time that is due. Otherwise it returns when to look again.
    fn schedule(&mut self, timetable: &Timetable, situation: &Situation<'_>) -> Option<Timestamp> {
        let time = match due::find(timetable, &Situation { cron: &self.cron, ..*situation }) {
            Due::NotBefore(next) => return next,
            Due::Now(time) => time,
            Due::Missed { first, last } => {
                let times =
                    if first == last { format!("run of {first}") } else { format!("runs of {first} to {last}") };
                self.warn("MissedSchedule", format!("it is too late to start the {times}"));
                marks::set_time(&mut self.cron, SKIPPED_THROUGH, last);
                return None;
            }
        };
        let is_forbidden = self.cron.spec.concurrency_policy == Some(ConcurrencyPolicy::Forbid);
        let rival = self.cron.status.active.first().filter(|_| is_forbidden).and_then(|active| active.name.clone());
        match (variables::when(&self.cron, self.now), rival) {
            (Ok(true), None) => marks::set_time(&mut self.cron, STARTING, time),
            (Ok(true), Some(rival)) => {
                let deadline = time.checked_add(due::deadline(&self.cron).unwrap_or_default());
                let deadline = deadline.unwrap_or(Timestamp::MAX);
                if deadline > self.now {
                    return Some(timetable.next_after(time).map_or(deadline, |next| next.min(deadline)));
                }
                self.skip(time, &format!("{rival} has not finished, and {FORBIDDEN}"));
            }
            (Ok(false), _) => self.skip(time, "spec.when is false"),
            (Err(why), _) => {
                fail(&mut self.cron, time, &why);
                self.warn(SUBMISSION_ERROR, why);
            }
        }
        None
    }

    fn skip(&mut self, time: Timestamp, why: &str) {
        marks::set_time(&mut self.cron, SKIPPED_THROUGH, time);
        self.say("Skipped", format!("the run of {time} is skipped: {why}"));
    }

    fn say(&mut self, reason: &'static str, message: String) {
        self.remarks.push(Remark { reason, message, is_warning: false });
    }

    fn warn(&mut self, reason: &'static str, message: String) {
        self.remarks.push(Remark { reason, message, is_warning: true });
    }
}
