//! The hooks that an idle app has been left with.

use jiff::Timestamp;
use tiphys_gitops::effect::Facts;
use tiphys_gitops::leftovers::Leftovers;

use super::effects::Effects;
use super::{Activity, Tracked, Turn};

#[derive(Default)]
pub(super) struct Releasing {
    pub(super) leftovers: Leftovers,
    pub(super) effects: Effects,
}

impl Tracked {
    /// Returns when to do so again.
    pub(super) fn release_hooks(&mut self, turn: &mut Turn<'_>) -> Option<Timestamp> {
        let (app, now, releasing) = (&self.record.app, turn.desk.now, self.releasing.take());
        let is_idle = matches!(self.activity, Activity::Idle) && app.operation.is_none() && !app.is_being_deleted();
        let comparison =
            &self.examiner.latest.as_ref().filter(|it| is_idle && Leftovers::may_be_in(&it.comparison))?.comparison;
        let placement = self.standing.admitted()?;
        let cache = turn.caches.get(&placement.cluster_id())?;
        let releasing = self.releasing.insert(releasing.unwrap_or_default());
        let context = placement.context(app, turn.plane, cache.discovery());
        let facts = Facts { context: &context, health: &turn.plane.rules.checks, cache };
        let (decision, refusal) = releasing.leftovers.decide(&facts, comparison, now);
        if let Some(error) = refusal {
            let application = app.qualified_name();
            tracing::warn!(application, %error, "cannot take the finalizer off a hook; trying again later");
        }
        releasing.effects.send(decision.effects, placement, turn);
        decision.wake_at
    }
}
