//! One operation, from the request to its last retry, as a state machine.
//!
//! Its durable form is Argo CD's `status.operationState`. Most writes can be repeated, so they do not wait for that to
//! be stored. A hook cannot: it is announced in the stored state before it is created, and it keeps a finalizer until
//! its outcome is stored too. So a [`Run`] that is rebuilt from whatever was last stored runs no hook twice.

mod attempt;
mod course;
mod ending;
mod order;
mod plan;
mod results;
mod retry;
mod state;
mod stop;
mod task;
mod wait;
mod watch;
mod write;

use jiff::Timestamp;
use tiphys_api::cd::{Application, OperationPhase, OperationState};

use self::attempt::Attempt;
use self::course::Course;
use self::ending::Ending;
pub(crate) use self::order::kind_rank;
pub use self::state::{Wanted, abridge, completion_event, conclude};
pub(crate) use self::state::{has_sources, revisions_of};
use self::stop::Stop;
pub(crate) use self::stop::{TERMINATED, timeout_of};
pub use self::wait::Wait;
use crate::compare::Comparison;
use crate::effect::{Answer, Decision, EffectId, Facts, Link, Pass};
use crate::resource::{Resource, ResourceKey};

pub struct Run {
    state: OperationState,
    course: Course,
    link: Link,
    wait: Option<Wait>,
    stop: Option<Stop>,
    latest: Latest,
}

/// The app's newest revisions, as [`Run::offer`] gave them.
#[derive(Default)]
struct Latest {
    revisions: Vec<String>,
    /// They have come since the operation chose its own.
    is_new: bool,
    desired: Option<Vec<Resource>>,
}

/// How an attempt has ended.
#[derive(Clone)]
struct Outcome {
    phase: OperationPhase,
    message: String,
}

impl Outcome {
    fn failed(message: impl Into<String>) -> Self {
        Self { phase: OperationPhase::Failed, message: message.into() }
    }

    fn error(message: impl ToString) -> Self {
        Self { phase: OperationPhase::Error, message: message.to_string() }
    }
}

impl Run {
    /// Resumes the app's unfinished operation, or starts the one that it asks for.
    pub fn of(app: &Application, now: Timestamp) -> Option<Self> {
        let mut state = match app.status.operation_state.as_ref().filter(|state| !state.phase.is_completed()) {
            Some(state) => state.clone(),
            None => OperationState {
                operation: app.operation.clone()?,
                started_at: state::stamp(now),
                ..Default::default()
            },
        };
        // A dry run has done nothing that it could go on from.
        let is_dry_run = state.operation.sync.as_ref().is_some_and(|sync| sync.dry_run);
        match &mut state.sync_result {
            Some(result) if !is_dry_run => state::restore_source(result, app),
            _ => state.sync_result = state::fresh_result(app, &state),
        }
        let course = match retry::due(&state) {
            _ if state.operation.sync.is_none() => {
                Course::Ending(Ending::new(Outcome::error("Invalid operation request: no operation specified")))
            }
            Some(until) => Course::Pausing { until },
            None => Course::Comparing,
        };
        let pinned = state.operation.sync.as_ref().map(|sync| match sync.revisions.as_slice() {
            [] => vec![sync.revision.clone()],
            revisions => revisions.to_vec(),
        });
        let latest = Latest { revisions: pinned.unwrap_or_default(), ..Default::default() };
        Some(Self { state, course, link: Link::default(), wait: None, stop: None, latest })
    }

    /// What the driver is to render and compare, and then pass to [`Self::compared`] or [`Self::cannot_compare`].
    pub fn wanted(&self) -> Option<Wanted> {
        let is_wanted = matches!(self.course, Course::Comparing) && self.state.phase == OperationPhase::Running;
        Some(Wanted::of(self.state.sync_result.as_ref().filter(|_| is_wanted)?, self.state.operation.sync.as_ref()?))
    }

    /// `revisions` are resolved, one for each source.
    pub fn compared(&mut self, comparison: &Comparison, revisions: &[String], facts: &Facts) {
        if let Some(error) = comparison.error() {
            return self.cannot_compare(&format!("ComparisonError: {error}"));
        }
        let (Course::Comparing, Some(result)) = (&self.course, &mut self.state.sync_result) else { return };
        if result.sources.is_empty() {
            result.revision = revisions.first().cloned().unwrap_or_default();
        } else {
            result.revisions = revisions.to_vec();
        }
        self.course = match self.plan(comparison, facts) {
            Ok(attempt) => Course::Running(attempt),
            Err(outcome) => Course::Ending(Ending::new(outcome)),
        };
    }

    pub fn cannot_compare(&mut self, message: &str) {
        if !matches!(self.course, Course::Comparing) {
            return;
        }
        self.course = if self.has_results() {
            self.state.message = format!("{}: {message}", Wait::Comparison);
            Course::Uncompared { until: None }
        } else {
            Course::Ending(Ending::new(Outcome::error(message)))
        };
    }

    /// Takes the comparison of the app's newest revisions. If their manifests differ, an automated sync gives way to
    /// them once it only waits for health. A retry that takes the newest revisions does not wait out its pause.
    pub fn offer(&mut self, latest: &Comparison, revisions: &[String]) {
        if latest.error().is_some() {
            return;
        }
        let own = self.state.sync_result.as_ref().map(revisions_of);
        self.latest.is_new = (self.latest.is_new || self.latest.revisions != revisions) && own != Some(revisions);
        self.latest.desired = Some(desired(latest));
        self.latest.revisions = revisions.to_vec();
    }

    pub fn answered(&mut self, id: EffectId, answer: Answer, now: Timestamp) {
        self.link.answered(id, answer, now);
    }

    /// For a driver's own reasons. A client's request is read from the stored app.
    pub fn terminate(&mut self) {
        self.begin_stop(Stop::Asked);
    }

    /// For a state that cannot be stored even when it is [`abridge`]d. A hook would wait for that for ever.
    pub fn give_up_for_size(&mut self) {
        self.begin_stop(Stop::TooLarge);
    }

    pub fn decide(&mut self, facts: &Facts, now: Timestamp) -> Decision {
        let mut link = std::mem::take(&mut self.link);
        let mut pass = Pass { facts: *facts, link: &mut link, now };
        if let Some(stop) = Stop::due(&self.state, &mut pass) {
            self.begin_stop(stop);
        }
        self.wait = loop {
            match self.step(&mut pass) {
                Ok(()) if self.is_finished() => break None,
                Ok(()) => {}
                Err(wait) => break Some(wait),
            }
        };
        self.link = link;
        self.link.take_decision()
    }

    pub fn state(&self) -> &OperationState {
        &self.state
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.course, Course::Finished)
    }

    pub fn waiting(&self) -> Option<&Wait> {
        self.wait.as_ref()
    }

    /// The objects whose changes may let it go on.
    pub fn keys(&self) -> impl Iterator<Item = ResourceKey> {
        let attempt = if let Course::Running(attempt) = &self.course { Some(attempt) } else { None };
        attempt.into_iter().flat_map(Attempt::keys)
    }
}

fn desired(comparison: &Comparison) -> Vec<Resource> {
    let targets = comparison.resources.iter().filter_map(|compared| compared.target.as_ref());
    targets.chain(&comparison.hooks).cloned().collect()
}
