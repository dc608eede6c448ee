//! An app's turn: operate, examine, delete, and store what has come of it.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use tiphys_gitops::deletion;

use super::operating::Operating;
use super::{Activity, Refresh, Tracked};
use crate::apps::assessment::Assessment;
use crate::apps::cache::{Cache, ClusterId, Interest};
use crate::apps::desk::{AppId, Desk, Stir};
use crate::apps::index::Index;
use crate::apps::record::Fit;
use crate::apps::revisions::Revisions;
use crate::apps::roster::{Name, Roster};
use crate::apps::standing::{Placement, Standing};
use crate::plane::Plane;

/// A project or Secret that was made just before the app comes by another watch, so an app waits this long for it.
const GRACE: SignedDuration = SignedDuration::from_secs(1);

/// All that an app may use in its turn.
pub(in crate::apps) struct Turn<'a> {
    pub(in crate::apps) id: AppId,
    pub(in crate::apps) plane: &'a Plane,
    pub(in crate::apps) roster: &'a Roster,
    pub(in crate::apps) caches: &'a mut BTreeMap<ClusterId, Cache>,
    pub(in crate::apps) revisions: &'a mut Revisions,
    pub(in crate::apps) dependents: &'a mut Index<Name, AppId>,
    pub(in crate::apps) desk: &'a mut Desk,
    pub(in crate::apps) is_winding_down: bool,
}

impl Tracked {
    /// Returns when it wants its next turn.
    pub(in crate::apps) fn advance(&mut self, stir: Stir, turn: &mut Turn<'_>) -> Option<Timestamp> {
        let now = turn.desk.now;
        if stir == Stir::Rules {
            (self.standing, self.assessment) = (Standing::of(&self.record, turn.plane), None);
            self.unplaced_since = self.standing.placement.is_none().then(|| self.unplaced_since.unwrap_or(now));
            (self.is_halted, self.record.fit) = (false, Fit::Whole);
        }
        self.told.take_if(|_| stir > Stir::Nudge);
        self.examiner.stir(stir, turn.desk);
        if self.standing.is_skipped || self.is_halted || self.is_spent() {
            self.stand_down(turn);
            return (self.is_halted && !self.is_gone).then(|| self.store(turn)).flatten();
        }
        if turn.is_winding_down {
            return (!self.is_gone).then(|| self.store(turn)).flatten();
        }
        if let Some(until) = self.unplaced_since.map(|since| since + GRACE).filter(|&until| now < until) {
            return Some(until);
        }
        if self.refresh == Refresh::Consumed {
            self.refresh = Refresh::None;
            self.examiner.recheck(turn);
        }
        self.take_up_work(now);
        let mut wake_at = self.operate(turn);
        if self.is_gone {
            self.examiner.stop(turn);
            return if self.is_spent() { self.advance(Stir::Nudge, turn) } else { wake_at };
        }
        self.examine(turn);
        if let Activity::Deleting(deleting) = &mut self.activity {
            deleting.advance(&self.record.app, &self.standing, &self.examiner, turn);
            wake_at = deleting.wake_at;
        }
        [wake_at, self.release_hooks(turn), self.store(turn), self.examiner.wake_at()].into_iter().flatten().min()
    }

    fn stand_down(&mut self, turn: &mut Turn<'_>) {
        if let Activity::Operating(operating) = &mut self.activity {
            operating.rendering.cancel(turn.desk);
            self.activity = Activity::Idle;
        }
        self.examiner.stop(turn);
        self.attach(None, turn);
    }

    fn take_up_work(&mut self, now: Timestamp) {
        let app = &self.record.app;
        // What a write in flight has changed is known only from its reply.
        if !matches!(self.activity, Activity::Idle) || self.record.is_in_flight() {
            return;
        }
        if let Some(operating) = Operating::of(&self.record, now) {
            self.examiner.hold_off(now);
            // What was too large may have been the last operation.
            self.record.fit = Fit::Whole;
            self.activity = Activity::Operating(Box::new(operating));
        } else if deletion::is_pending(app) {
            self.activity = Activity::Deleting(Box::default());
        }
    }

    fn operate(&mut self, turn: &mut Turn<'_>) -> Option<Timestamp> {
        if let Activity::Operating(operating) = &mut self.activity
            && operating.has_ended_elsewhere(&self.record.app)
        {
            operating.rendering.cancel(turn.desk);
            self.activity = Activity::Idle;
            self.examiner.resolve_anew(turn.desk);
            turn.desk.wake([self.id], Stir::Nudge);
        }
        if let Activity::Operating(operating) = &mut self.activity {
            operating.follow(&self.record.app, &self.standing);
            if self.record.fit == Fit::Nothing {
                operating.run.give_up_for_size();
            }
            if self.is_gone {
                operating.run.terminate();
                self.record.app.status.operation_state = Some(operating.run.state().clone());
            }
        }
        self.attach(self.place_of_work().cloned().as_ref(), turn);
        let Activity::Operating(operating) = &mut self.activity else { return None };
        operating.advance(&self.record.app, &self.standing, &mut self.examiner, turn);
        if !operating.run.is_finished() {
            let is_unstored =
                self.is_gone && self.record.app.status.operation_state.as_ref() != Some(operating.run.state());
            return if is_unstored { Some(turn.desk.now) } else { operating.wake_at };
        }
        let conclusion = operating.conclude(turn);
        // A sync resolves for itself. Automation must not undo it for a commit that is older.
        match &self.examiner.latest {
            Some(latest) if latest.revisions == conclusion.revisions() => self.examiner.stir(Stir::Poll, turn.desk),
            _ => self.examiner.resolve_anew(turn.desk),
        }
        self.activity = Activity::Concluding(Box::new(conclusion));
        self.attach(self.place_of_work().cloned().as_ref(), turn);
        None
    }

    /// A cluster is watched only for an app that may use it.
    fn place_of_work(&self) -> Option<&Placement> {
        match &self.activity {
            Activity::Operating(operating) if operating.placement.is_some() => operating.placement.as_ref(),
            Activity::Deleting(_) => self.standing.placement.as_ref(),
            _ => self.standing.admitted(),
        }
    }

    fn attach(&mut self, placement: Option<&Placement>, turn: &mut Turn<'_>) {
        let app = &self.record.app;
        let wanted = placement.map(|placement| {
            let orphans_in =
                placement.project.spec.orphaned_resources.as_ref().map(|_| app.spec.destination.namespace.clone());
            (placement.cluster_id(), Interest { instance: app.instance_name(&turn.plane.namespace), orphans_in })
        });
        if wanted == self.attached {
            return;
        }
        if let Some((old, _)) =
            self.attached.take().filter(|(old, _)| wanted.as_ref().is_none_or(|(new, _)| new != old))
            && turn.caches.get_mut(&old).is_some_and(|cache| cache.detach(self.id, turn.desk))
        {
            turn.caches.remove(&old);
        }
        if let Some(((id, interest), placement)) = wanted.clone().zip(placement) {
            let cache = turn.caches.entry(id).or_insert_with(|| Cache::new(&placement.cluster, &turn.plane.rules));
            cache.attach(self.id, interest);
        }
        self.attached = wanted;
    }

    fn examine(&mut self, turn: &mut Turn<'_>) {
        if !self.examiner.is_due(turn.desk) {
            return;
        }
        let mut assessment = match self.standing.admitted() {
            Some(placement) if self.attached.as_ref().is_some_and(|(id, _)| *id == placement.cluster_id()) => {
                let is_busy = !matches!(self.activity, Activity::Idle);
                let Some(assessment) = self.examiner.examine(&self.record.app, placement, is_busy, turn) else {
                    return;
                };
                assessment
            }
            // A sync is still tidying up in the cluster that the app has left.
            Some(_) => return,
            None => {
                self.examiner.stop(turn);
                Assessment::impossible(Vec::new())
            }
        };
        assessment.conditions.extend_from_slice(&self.standing.conditions);
        self.assessment = Some(assessment);
        if let Refresh::Serving(type_) = self.refresh {
            self.refresh = Refresh::Served(type_);
        }
        if let (Activity::Operating(operating), Some(latest)) = (&mut self.activity, &self.examiner.latest) {
            operating.run.offer(&latest.comparison, &latest.revisions);
            turn.desk.wake([self.id], Stir::Nudge);
        }
    }
}
