//! How an operation passes from one attempt to the next.

use std::task::Poll;

use jiff::{SignedDuration, Timestamp};
use tiphys_api::cd::{Application, OperationPhase, SyncOperationResult};

use super::attempt::Attempt;
use super::ending::Ending;
use super::plan::Terms;
use super::state::{has_sources, sources_of};
use super::stop::{Stop, timeout_of};
use super::{Outcome, Run, Wait, desired, plan, retry, state};
use crate::compare::Comparison;
use crate::effect::{Facts, Pass, after};
use crate::project::{self, Trigger, Windows};

/// How soon an attempt that is half done asks again for manifests that could not be rendered.
const RENDER_PAUSE: SignedDuration = SignedDuration::from_secs(10);

pub(super) enum Course {
    Comparing,
    /// An attempt that has results cannot be given up for want of manifests, since its hooks may be running.
    Uncompared {
        until: Option<Timestamp>,
    },
    /// A sync window keeps the attempt from beginning.
    Blocked,
    Running(Attempt),
    Ending(Ending),
    Pausing {
        until: Timestamp,
    },
    Finished,
}

impl Run {
    pub(super) fn plan(&self, comparison: &Comparison, facts: &Facts) -> Result<Attempt, Outcome> {
        let (context, state) = (facts.context, &self.state);
        let mut sync = state.operation.sync.clone().unwrap_or_default();
        // Argo CD's server copies these into a request. One made with kubectl must not lose `Prune=false` for that.
        if let Some(policy) = context.app.spec.sync_policy.as_ref().filter(|_| sync.sync_options.is_empty()) {
            sync.sync_options.clone_from(&policy.sync_options);
        }
        let sources = state.sync_result.as_ref().map_or(&[][..], sources_of);
        timeout_of(context.app).map_err(Outcome::error)?;
        project::check_security(context.project, context.settings, sources).map_err(Outcome::error)?;
        if !sync.manifests.is_empty() {
            // They stand in for the app's own sources, whatever other source the operation names.
            project::check_security(context.project, context.settings, context.app.spec.all_sources())
                .map_err(Outcome::error)?;
        }
        // An operation may name sources of its own, which nobody has checked with the spec.
        for source in sources {
            project::check_source(context.project, &source.repo_url).map_err(Outcome::error)?;
        }
        let tasks = plan::tasks(context, comparison, state, &sync)?;
        let terms = Terms::new(context.app, &sync, state.operation.initiated_by.automated);
        let started_at = state.started_at.as_ref().map_or(Timestamp::MIN, |time| time.0);
        Ok(Attempt::new(terms, tasks, desired(comparison), started_at))
    }

    /// `Ok` if the course has changed.
    pub(super) fn step(&mut self, pass: &mut Pass) -> Result<(), Wait> {
        let (app, now) = (pass.facts.context.app, pass.now);
        if matches!(self.course, Course::Comparing | Course::Blocked | Course::Running(_)) {
            self.check_windows(pass)?;
        }
        let stored = state::stored_results(app, &self.state);
        let mut no_results = Vec::new();
        let results = self.state.sync_result.as_mut().map_or(&mut no_results, |result| &mut result.resources);
        match &mut self.course {
            Course::Comparing => return Err(Wait::Comparison),
            Course::Uncompared { until } => {
                sleep(*until.get_or_insert(after(now, RENDER_PAUSE)), pass).ok_or(Wait::Comparison)?;
                self.course = Course::Comparing;
            }
            Course::Blocked => self.begin_attempt(pass, String::new()),
            Course::Running(attempt) => match attempt.advance(pass, results, stored) {
                Ok(outcome) => self.course = Course::Ending(Ending::new(outcome)),
                Err(Wait::Health(_)) if self.is_outdated(app) => {
                    self.begin_stop(Stop::Replaced { by: self.latest.revisions.clone() });
                }
                Err(wait) => {
                    self.state.message = wait.to_string();
                    return Err(wait);
                }
            },
            Course::Ending(ending) => {
                let is_dry_run = self.state.operation.sync.as_ref().is_some_and(|sync| sync.dry_run);
                let Poll::Ready((outcome, has_errors)) = ending.advance(pass, results, is_dry_run) else {
                    return Err(Wait::Writes);
                };
                self.end_attempt(self.stop.as_ref().map_or(outcome, |stop| stop.outcome(has_errors)), now);
            }
            Course::Pausing { until } => {
                let takes_latest = self.state.operation.retry.refresh;
                if !(takes_latest && self.latest.is_new) {
                    sleep(*until, pass).ok_or(Wait::Retry { at: *until })?;
                }
                let with = if takes_latest { " with latest revisions" } else { "" };
                self.begin_attempt(pass, format!("Retrying operation{with}. Attempt #{}", self.state.retry_count));
            }
            Course::Finished => {}
        }
        Ok(())
    }

    fn check_windows(&mut self, pass: &mut Pass) -> Result<(), Wait> {
        let context = pass.facts.context;
        let trigger = if self.state.operation.initiated_by.automated { Trigger::Automated } else { Trigger::Manual };
        let started_at = self.state.started_at.as_ref().map(|time| time.0);
        self.state.message = match Windows::of(context.project, context.app) {
            Ok(windows) if windows.check(trigger, started_at, pass.now).is_ok() => return Ok(()),
            Ok(windows) => {
                windows.next_change(trigger, pass.now).into_iter().for_each(|time| pass.link.wake_at(time));
                Wait::Window.to_string()
            }
            Err(error) => format!("{}: {error}", Wait::Window),
        };
        // It may be hours until the window opens, and the sync is of what the branch holds then.
        if !self.has_results() && !pass.link.is_changing() {
            self.course = Course::Blocked;
        }
        Err(Wait::Window)
    }

    pub(super) fn has_results(&self) -> bool {
        self.state.sync_result.as_ref().is_some_and(|result| !result.resources.is_empty())
    }

    fn is_outdated(&self, app: &Application) -> bool {
        let has_other_sources = |result: &SyncOperationResult| !has_sources(result, app.spec.all_sources());
        let Course::Running(attempt) = &self.course else { return false };
        self.state.operation.initiated_by.automated
            && app.spec.automated().is_some()
            && (self.latest.is_new || self.state.sync_result.as_ref().is_some_and(has_other_sources))
            && self.latest.desired.as_ref().is_some_and(|desired| *desired != attempt.desired)
    }

    fn begin_attempt(&mut self, pass: &mut Pass, message: String) {
        pass.link.forget();
        self.state.sync_result = state::fresh_result(pass.facts.context.app, &self.state);
        (self.state.message, self.state.finished_at) = (message, None);
        self.latest.is_new &= !self.state.operation.retry.refresh;
        self.course = Course::Comparing;
    }

    pub(super) fn begin_stop(&mut self, stop: Stop) {
        let has_succeeded = matches!(&self.course, Course::Ending(ending) if ending.is_success());
        if self.stop.is_some() || self.is_finished() || has_succeeded {
            return;
        }
        (self.state.phase, self.state.message) = (OperationPhase::Terminating, stop.message());
        if !matches!(self.course, Course::Ending(_)) {
            self.course = Course::Ending(Ending::new(stop.outcome(false)));
        }
        self.stop = Some(stop);
    }

    fn end_attempt(&mut self, Outcome { mut phase, mut message }: Outcome, now: Timestamp) {
        let state = &mut self.state;
        state.finished_at = state::stamp(now);
        let may_retry = self.stop.is_none() && state.sync_result.is_some() && retry::is_allowed(state);
        if phase != OperationPhase::Succeeded && may_retry {
            match retry::pause(&state.operation.retry, state.retry_count) {
                Ok(pause) => {
                    let until = after(now, pause);
                    state.retry_count = state.retry_count.saturating_add(1);
                    state.message = format!(
                        "{message}. Retrying attempt #{} at {}.",
                        state.retry_count,
                        until.strftime("%-I:%M%p")
                    );
                    self.course = Course::Pausing { until };
                    return;
                }
                Err(error) => {
                    (phase, message) = (OperationPhase::Error, format!("{message} (failed to retry: {error})"))
                }
            }
        }
        if phase != OperationPhase::Succeeded && state.retry_count > 0 {
            message = format!("{message} (retried {} times).", state.retry_count);
        }
        (state.phase, state.message) = (phase, message);
        self.course = Course::Finished;
    }
}

/// `Some` once the time has come.
fn sleep(until: Timestamp, pass: &mut Pass) -> Option<()> {
    if until > pass.now {
        pass.link.wake_at(until);
        return None;
    }
    Some(())
}
