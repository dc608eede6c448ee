//! One try at a sync: its stages, one after the other.

use std::ops::Range;
use std::task::{Poll, ready};

use jiff::Timestamp;
use tiphys_api::cd::{OperationPhase, Removal, ResourceResult, ResultCode, SyncPhase};

use super::plan::Terms;
use super::task::{Role, Step, Task};
use super::write::Work;
use super::{Outcome, Wait, results};
use crate::deletion::is_confirmed;
use crate::effect::Pass;
use crate::resource::{Resource, ResourceKey};

pub(super) struct Attempt {
    terms: Terms,
    /// In order.
    tasks: Vec<Task>,
    started_at: Timestamp,
    is_validated: bool,
    /// The first task of the stage in progress.
    position: usize,
    /// All that git says, selected or not.
    pub(super) desired: Vec<Resource>,
}

impl Attempt {
    pub(super) fn new(terms: Terms, mut tasks: Vec<Task>, desired: Vec<Resource>, started_at: Timestamp) -> Self {
        // A stage's hooks were released before the next began. What has their names now may be a later phase's.
        let furthest =
            tasks.iter().filter(|task| task.is_resumed && task.role != Role::Prune).map(|task| task.stage).max();
        for task in tasks.iter_mut().filter(|task| task.step == Step::Releasing && Some(task.stage) < furthest) {
            task.step = Step::Done;
        }
        Self { terms, tasks, started_at, is_validated: furthest.is_some(), position: 0, desired }
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = ResourceKey> {
        self.tasks.iter().map(|task| task.object.key().clone())
    }

    /// `Err` says why it is not over.
    pub(super) fn advance(
        &mut self,
        pass: &mut Pass,
        results: &mut Vec<ResourceResult>,
        stored: &[ResourceResult],
    ) -> Result<Outcome, Wait> {
        if !self.is_validated {
            match self.validate(pass, results) {
                Poll::Ready(Ok(())) => self.is_validated = true,
                Poll::Ready(Err(outcome)) => return Ok(outcome),
                Poll::Pending => return Err(Wait::Writes),
            }
        }
        while let Some(stage) = self.next_stage(results) {
            let awaits_health = self.awaits_health(&stage);
            let is_confirmed = is_confirmed(pass.facts.context.app, self.started_at);
            let mut work = Work { pass, terms: &self.terms, results, stored, awaits_health };
            run_stage(&mut self.tasks[stage.clone()], is_confirmed, &mut work)?;
            self.position = stage.end;
        }
        Ok(match results::failure(results) {
            Some(message) => Outcome::failed(message),
            None => {
                let last = self.tasks.iter().rfind(|task| task.stage.0 != SyncPhase::SyncFail);
                let has_waited =
                    last.is_none_or(|last| self.tasks.iter().any(|t| t.stage == last.stage && t.is_hook()));
                let why = if has_waited { "no more tasks" } else { "all tasks run" };
                Outcome { phase: OperationPhase::Succeeded, message: format!("successfully synced ({why})") }
            }
        })
    }

    /// Nothing is written if a kind is unknown or the project forbids an object.
    fn validate(&mut self, pass: &mut Pass, results: &mut Vec<ResourceResult>) -> Poll<Result<(), Outcome>> {
        let mut refused = Vec::new();
        let tasks = self.tasks.iter_mut().filter(|task| !matches!(task.role, Role::Namespace { .. }));
        for task in tasks.filter(|task| !task.is_resumed) {
            let checked = match ready!(pass.locate(task.object.api_version(), task.object.key(), Timestamp::MIN)) {
                Ok(address) => pass.permit(task.address.insert(address)),
                Err(refusal) if refusal.code == 404 && task.may_lack_kind(&self.terms) => Ok(()),
                Err(refusal) => Err(refusal),
            };
            refused.extend(checked.err().map(|refusal| (task, refusal)));
        }
        if refused.is_empty() {
            return Poll::Ready(Ok(()));
        }
        for (task, refusal) in refused {
            task.record(results, Some(ResultCode::SyncFailed), OperationPhase::Failed, refusal.message);
        }
        let causes = results::causes(results.iter().filter(|result| results::has_failed(result)), "; ");
        Poll::Ready(Err(Outcome::failed(format!("one or more synchronization tasks are not valid: {causes}"))))
    }

    /// After a failure only a stage that has begun is finished, and then come the SyncFail hooks.
    fn next_stage(&mut self, results: &[ResourceResult]) -> Option<Range<usize>> {
        let has_failed = results.iter().any(results::has_failed);
        loop {
            let first = self.tasks.get(self.position)?;
            let length = self.tasks[self.position..].partition_point(|task| task.stage == first.stage);
            let stage = self.position..self.position + length;
            let is_due = match first.stage.0 {
                SyncPhase::SyncFail => has_failed,
                _ => !has_failed || self.tasks[stage.clone()].iter().any(|task| task.step > Step::Pending),
            };
            if is_due {
                return Some(stage);
            }
            self.position = stage.end;
        }
    }

    /// As in Argo CD, the last stage waits for health only if it has hooks and is not the only one.
    fn awaits_health(&self, stage: &Range<usize>) -> bool {
        let tasks = &self.tasks[stage.clone()];
        let is_last = self.tasks.get(stage.end).is_none_or(|next| next.stage.0 == SyncPhase::SyncFail);
        let others = self.tasks.iter().filter(|task| !matches!(task.role, Role::Namespace { .. }));
        !is_last || (tasks.iter().any(Task::is_hook) && others.count() > tasks.len())
    }
}

fn run_stage(tasks: &mut [Task], is_confirmed: bool, work: &mut Work) -> Result<(), Wait> {
    let terms = work.terms;
    let needs_confirmation =
        |task: &Task| task.role == Role::Prune && task.step == Step::Pending && task.removal(terms) == Removal::Confirm;
    if terms.prunes && !terms.is_dry_run && !is_confirmed {
        hold_for(tasks, needs_confirmation, Wait::Confirmation)?;
    }
    // What is pruned may hold a name, a host or a port that is about to be used.
    advance(tasks, |task| task.role == Role::Prune, Step::Watching, work)?;
    let has_failed = |work: &Work| work.results.iter().any(results::has_failed);
    let is_untouched = |task: &Task| task.role == Role::Prune || task.step == Step::Pending;
    if has_failed(work) && tasks.iter().all(|task| task.stage.0 != SyncPhase::SyncFail && is_untouched(task)) {
        return Ok(());
    }
    // Together, so that one store announces them all. A hook of a kind that is still to be defined waits its turn.
    advance(tasks, |task| task.is_hook() && !task.may_lack_kind(terms), Step::Announced, work)?;
    for turn in tasks.chunk_by_mut(|a, b| a.turn == b.turn) {
        advance(turn, |_| true, Step::Watching, work)?;
    }

    let awaits_health = work.awaits_health;
    let is_awaited = |task: &Task| task.is_hook() || awaits_health;
    for task in tasks.iter_mut().filter(|task| is_awaited(task)) {
        task.advance_to(Step::Releasing, work);
    }
    let is_watching = |task: &Task| task.step == Step::Watching && is_awaited(task);
    hold_for(tasks, |task| is_watching(task) && task.is_hook(), Wait::Hooks)?;
    if !has_failed(work) {
        hold_for(tasks, |task| is_watching(task) && task.role != Role::Prune, Wait::Health)?;
        hold_for(tasks, is_watching, Wait::Deletion)?;
    }
    advance(tasks, Task::is_hook, Step::Done, work)
}

/// Brings the chosen tasks to `goal`, side by side.
fn advance(tasks: &mut [Task], is_chosen: impl Fn(&Task) -> bool, goal: Step, work: &mut Work) -> Result<(), Wait> {
    for task in tasks.iter_mut().filter(|task| task.step < goal && is_chosen(task)) {
        if work.pass.link.is_full() {
            return Err(Wait::Writes);
        }
        task.advance_to(goal, work);
    }
    let is_clearing = |task: &Task| task.step == Step::Clearing && is_chosen(task);
    hold_for(tasks, |task| is_clearing(task) && task.is_hook(), Wait::HookDeletion)?;
    hold_for(tasks, is_clearing, Wait::Deletion)?;
    if tasks.iter().any(|task| task.step < goal && is_chosen(task)) { Err(Wait::Writes) } else { Ok(()) }
}

fn hold_for(tasks: &[Task], holds: impl Fn(&Task) -> bool, wait: fn(Vec<ResourceKey>) -> Wait) -> Result<(), Wait> {
    Wait::for_any(tasks.iter().filter(|task| holds(task)).map(|task| task.object.key()), wait)
}
