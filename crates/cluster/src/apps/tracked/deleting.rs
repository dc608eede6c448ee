//! The deletion of an app that has our finalizers.

use jiff::Timestamp;
use tiphys_api::cd::Application;
use tiphys_api::cd::names::condition;
use tiphys_gitops::deletion::{self, Deletion};
use tiphys_gitops::effect::Facts;

use super::Turn;
use super::effects::Effects;
use super::examiner::{Examiner, live_failure};
use crate::apps::assessment::set_condition;
use crate::apps::cache::Question;
use crate::apps::standing::Standing;
use crate::seam::earliest;

#[derive(Default)]
pub(super) struct Deleting {
    pub(super) deletion: Deletion,
    pub(super) effects: Effects,
    pub(super) wake_at: Option<Timestamp>,
    /// Why it cannot be decided at all.
    obstacle: Option<String>,
}

impl Deleting {
    pub(super) fn advance(&mut self, app: &Application, standing: &Standing, examiner: &Examiner, turn: &mut Turn<'_>) {
        self.wake_at = None;
        let Some(placement) = &standing.placement else {
            return self.obstacle = standing.refusal().map(|refusal| refusal.message.clone());
        };
        let Some(cache) = turn.caches.get_mut(&placement.cluster_id()) else { return };
        let comparison = examiner.latest.as_ref().map(|latest| &latest.comparison);
        if deletion::needs_hooks(app) && comparison.is_none() && !examiner.is_current() {
            return;
        }
        let question = Question {
            app: turn.id,
            targets: &[],
            recorded: &app.status.resources,
            since: examiner.live_since,
            is_sole: false,
        };
        let Some(live) = cache.gather(&question, turn.desk) else { return };
        (self.wake_at, self.obstacle) = (live.expires, live.error.as_deref().map(live_failure));
        if self.obstacle.is_some() {
            return;
        }
        let context = placement.context(app, turn.plane, cache.discovery());
        let facts = Facts { context: &context, health: &turn.plane.rules.checks, cache: &*cache };
        let decision = self.deletion.decide(&facts, &live.resources(), comparison, turn.desk.now);
        self.wake_at = earliest(self.wake_at, decision.wake_at);
        self.effects.send(decision.effects, placement, turn);
    }

    pub(super) fn lay_over(&self, app: &mut Application, standing: &Standing, now: Timestamp) {
        // Nothing can be deleted in a cluster that is no longer registered, and the app must not stay for ever.
        let (finalizers, problem) = if standing.is_homeless {
            (Some(deletion::without_our_finalizers(app)), None)
        } else {
            (self.deletion.finalizers(app), self.obstacle.as_deref().or(self.deletion.problem()))
        };
        if let Some(finalizers) = finalizers {
            app.metadata.finalizers = Some(finalizers);
        }
        set_condition(&mut app.status, condition::DELETION_ERROR, problem, now);
    }
}
