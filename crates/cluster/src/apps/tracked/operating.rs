//! An operation under way. The sync machine makes every decision; this feeds it facts and carries out its effects.

use jiff::{SignedDuration, Timestamp};
use tiphys_api::cd::names::condition;
use tiphys_api::cd::{Application, OperationState};
use tiphys_gitops::compare;
use tiphys_gitops::discovery::Discovery;
use tiphys_gitops::effect::{self, Facts, NoCache};
use tiphys_gitops::project;
use tiphys_gitops::render::{RenderRequest, Rendered};
use tiphys_gitops::sync::{self, Run, Wanted};

use super::Turn;
use super::effects::Effects;
use super::examiner::{Examiner, live_failure};
use crate::apps::cache::Question;
use crate::apps::record::Record;
use crate::apps::rendering::{self, Outcome, Rendering};
use crate::apps::standing::{Placement, Standing};
use crate::seam::JobId;

/// How long the last write waits for the comparison that follows the sync, so that clients see both at once.
const CONCLUSION_PATIENCE: SignedDuration = SignedDuration::from_secs(2);

pub(super) struct Operating {
    pub(super) run: Run,
    pub(super) effects: Effects,
    pub(super) rendering: Rendering,
    /// Where it writes. It cannot follow the app to another cluster.
    pub(super) placement: Option<Placement>,
    /// The app had an `operation` when it began.
    was_requested: bool,
    /// The render for the attempt that is being prepared.
    rendered: Option<Outcome>,
    live_since: Option<JobId>,
    pub(super) store_at: Timestamp,
    pub(super) wake_at: Option<Timestamp>,
}

/// An operation that has ended, until that is stored.
pub(super) struct Conclusion {
    pub(super) state: OperationState,
    pub(super) store_at: Timestamp,
}

impl Operating {
    pub(super) fn of(record: &Record, now: Timestamp) -> Option<Self> {
        let app = &record.app;
        Some(Self {
            run: Run::of(app, now)?,
            effects: Effects::default(),
            rendering: Rendering::default(),
            placement: None,
            was_requested: app.operation.is_some(),
            rendered: None,
            live_since: None,
            store_at: now + record.tempo.gap(),
            wake_at: None,
        })
    }

    /// Another leader has seen it through, so its request has gone without being withdrawn.
    pub(super) fn has_ended_elsewhere(&self, app: &Application) -> bool {
        let began = |state: &OperationState| state.started_at.as_ref().map(|time| time.0.as_second());
        let is_its_end = |state: &OperationState| state.phase.is_completed() && began(state) >= began(self.run.state());
        app.operation.is_none() && app.status.operation_state.as_ref().is_some_and(is_its_end)
    }

    /// Takes in what has changed about the app since the last turn.
    pub(super) fn follow(&mut self, app: &Application, standing: &Standing) {
        let is_withdrawn = self.was_requested && app.operation.is_none();
        let is_uprooted = match (&mut self.placement, &standing.placement) {
            (Some(old), Some(new)) if old.cluster.server == new.cluster.server => {
                old.clone_from(new);
                false
            }
            (old, _) => old.is_some(),
        };
        if is_withdrawn || is_uprooted {
            self.run.terminate();
        }
    }

    pub(super) fn advance(
        &mut self,
        app: &Application,
        standing: &Standing,
        examiner: &mut Examiner,
        turn: &mut Turn<'_>,
    ) {
        self.compare(app, standing, examiner, turn);
        let is_waiting = self.run.wanted().is_some();
        self.decide(app, standing, turn);
        // A retry has come due.
        if !is_waiting && self.run.wanted().is_some() {
            self.wake_at = Some(turn.desk.now);
        }
    }

    fn decide(&mut self, app: &Application, standing: &Standing, turn: &mut Turn<'_>) {
        let placement = self.placement.as_ref().or(standing.placement.as_ref()).cloned().unwrap_or_default();
        let (cache, nothing) = (turn.caches.get(&placement.cluster_id()), Discovery::default());
        let context = placement.context(app, turn.plane, cache.map_or(&nothing, |cache| cache.discovery()));
        let cache = cache.map_or(&NoCache as &dyn effect::Cache, |cache| cache);
        let decision =
            self.run.decide(&Facts { context: &context, health: &turn.plane.rules.checks, cache }, turn.desk.now);
        self.wake_at = decision.wake_at;
        if decision.store {
            self.store_at = turn.desk.now;
        }
        self.effects.send(decision.effects, &placement, turn);
    }

    fn compare(&mut self, app: &Application, standing: &Standing, examiner: &mut Examiner, turn: &mut Turn<'_>) {
        let Some(wanted) = self.run.wanted() else { return };
        match self.prepare(&wanted, app, standing, examiner, turn) {
            None => return,
            Some(Ok(())) => {}
            Some(Err(message)) => self.run.cannot_compare(&message),
        }
        // Each attempt resolves and reads anew.
        self.rendering.cancel(turn.desk);
        (self.rendering, self.rendered, self.live_since) = (Rendering::default(), None, None);
    }

    /// `None` while something is missing.
    fn prepare(
        &mut self,
        wanted: &Wanted,
        app: &Application,
        standing: &Standing,
        examiner: &mut Examiner,
        turn: &mut Turn<'_>,
    ) -> Option<Result<(), String>> {
        let failed = |type_: &str, message: &str| Some(Err(format!("{type_}: {message}")));
        if let Some(refusal) = standing.refusal() {
            return failed(&refusal.type_, &refusal.message);
        }
        let placement = standing.placement.as_ref()?;
        // A rollback brings its own sources.
        if let Some(refusal) =
            wanted.sources.iter().find_map(|it| project::check_source(&placement.project, &it.repo_url).err())
        {
            return failed(condition::INVALID_SPEC_ERROR, &refusal.to_string());
        }
        let cache = turn.caches.get_mut(&placement.cluster_id()).filter(|cache| cache.has_answered())?;
        if let Some(cause) = cache.failure() {
            return failed(condition::COMPARISON_ERROR, &live_failure(&cause));
        }
        if self.rendered.is_none() {
            let request = RenderRequest {
                sources: wanted.sources.clone(),
                has_multiple_sources: wanted.has_multiple_sources,
                revisions: wanted.revisions.clone(),
                ..rendering::request(app, placement, turn.plane, cache)
            };
            self.rendered = match examiner.rendering.peek(&request, turn.desk.now) {
                _ if !wanted.manifests.is_empty() => Some(rendering::local(&wanted.manifests)),
                Some(Ok(rendered)) => Some(Ok(rendered.clone())),
                _ => self.rendering.ask(turn.id, request, turn.desk),
            };
        }
        let rendered = self.rendered.as_ref()?;
        let targets =
            examiner.targets(rendered, &placement.context(app, turn.plane, cache.discovery()), cache.api_versions());
        let question = Question {
            app: turn.id,
            targets: targets.resources(),
            recorded: &app.status.resources,
            since: *self.live_since.get_or_insert(turn.desk.moment()),
            is_sole: false,
        };
        let live = cache.gather(&question, turn.desk)?;
        if let Some(cause) = &live.error {
            return failed(condition::COMPARISON_ERROR, &live_failure(cause));
        }
        let context = placement.context(app, turn.plane, cache.discovery());
        let comparison = compare::compare(&context, &targets, &live.resources(), examiner.earlier(live.schemas));
        let revisions = rendered.as_ref().map(Rendered::revisions).unwrap_or_default();
        let facts = Facts { context: &context, health: &turn.plane.rules.checks, cache: &*cache };
        self.run.compared(&comparison, &revisions, &facts);
        self.placement = Some(placement.clone());
        Some(Ok(()))
    }

    pub(super) fn conclude(&mut self, turn: &mut Turn<'_>) -> Conclusion {
        self.rendering.cancel(turn.desk);
        Conclusion { state: self.run.state().clone(), store_at: turn.desk.now + CONCLUSION_PATIENCE }
    }
}

impl Conclusion {
    pub(super) fn is_stored_in(&self, app: &Application) -> bool {
        let began = |state: &OperationState| state.started_at.as_ref().map(|time| time.0.as_second());
        let state = app.status.operation_state.as_ref();
        let is_ours = state.is_some_and(|state| state.phase == self.state.phase && began(state) == began(&self.state));
        // The one before may have begun in the same second, so the request must have gone as well.
        let mut concluded = Application { operation: app.operation.clone(), ..Application::default() };
        sync::conclude(&mut concluded, &self.state);
        is_ours && concluded.operation == app.operation
    }

    pub(super) fn revisions(&self) -> &[String] {
        match &self.state.sync_result {
            Some(result) if result.revisions.is_empty() => std::slice::from_ref(&result.revision),
            Some(result) => &result.revisions,
            None => &[],
        }
    }
}
