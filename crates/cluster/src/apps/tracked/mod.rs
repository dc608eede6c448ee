//! One Application.
//!
//! ```text
//!  idle ──operation──▶ operating ──▶ concluding ──stored──▶ idle
//!    └──deleted, with our finalizers──▶ deleting
//! ```
//!
//! Beside these it is examined whenever something that its status depends on has changed.

mod deleting;
mod effects;
mod examiner;
mod operating;
mod storing;

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use tiphys_api::cd::names::{annotation, condition};
use tiphys_api::cd::{Application, ApplicationCondition, RefreshType};
use tiphys_gitops::deletion;
use tiphys_gitops::effect::Answer;

use self::deleting::Deleting;
use self::examiner::Examiner;
use self::operating::{Conclusion, Operating};
use super::assessment::Assessment;
use super::cache::{Cache, ClusterId, Interest};
use super::desk::{AppId, Desk, Stir};
use super::index::Index;
use super::plane::Plane;
use super::record::Record;
use super::rendering::Outcome;
use super::revisions::Revisions;
use super::roster::{Name, Roster};
use super::standing::{Placement, Standing};
use crate::seam::{JobId, Object, Reply, earliest};

/// A project or Secret that was made just before the app comes by another watch, so an app waits this long for it.
const GRACE: SignedDuration = SignedDuration::from_secs(1);

/// All that an app may use in its turn.
pub(super) struct Turn<'a> {
    pub(super) id: AppId,
    pub(super) plane: &'a Plane,
    pub(super) roster: &'a Roster,
    pub(super) caches: &'a mut BTreeMap<ClusterId, Cache>,
    pub(super) revisions: &'a mut Revisions,
    pub(super) dependents: &'a mut Index<Name, AppId>,
    pub(super) desk: &'a mut Desk,
    pub(super) is_winding_down: bool,
}

pub(super) struct Tracked {
    pub(super) id: AppId,
    pub(super) alarm: Option<Timestamp>,
    /// The object has been deleted. A sync that was under way still tidies up.
    pub(super) is_gone: bool,
    record: Record,
    standing: Standing,
    unplaced_since: Option<Timestamp>,
    attached: Option<(ClusterId, Interest)>,
    examiner: Examiner,
    /// For the spec as it is now.
    assessment: Option<Assessment>,
    refresh: Refresh,
    activity: Activity,
    /// Its turn has panicked. It rests until it or the rules change.
    is_halted: bool,
    /// The version that the apps which depend on it last saw it settled at.
    told: Option<u64>,
}

enum Activity {
    Idle,
    Operating(Box<Operating>),
    Concluding(Box<Conclusion>),
    Deleting(Box<Deleting>),
}

#[derive(Clone, Copy, PartialEq)]
enum Refresh {
    None,
    Serving(RefreshType),
    /// Only the annotation is left to remove, however many writes that takes.
    Served(RefreshType),
    /// A second request cannot be seen while the first is there, so the revisions are resolved once more.
    Consumed,
}

impl Tracked {
    pub(super) fn new(id: AppId, object: &Object, desk: &mut Desk) -> Self {
        let mut tracked = Self {
            id,
            alarm: None,
            is_gone: false,
            record: Record::new(object),
            standing: Standing::default(),
            unplaced_since: None,
            attached: None,
            examiner: Examiner::default(),
            assessment: None,
            refresh: Refresh::None,
            activity: Activity::Idle,
            is_halted: false,
            told: None,
        };
        tracked.examiner.resolve_anew(desk);
        tracked.note_requests(desk);
        desk.wake([id], Stir::Rules);
        tracked
    }

    pub(super) fn app(&self) -> &Application {
        &self.record.app
    }

    pub(super) fn uid(&self) -> &str {
        self.record.uid()
    }

    /// Whether its stored status is all that there is to know.
    pub(super) fn is_settled(&self, desk: &Desk) -> bool {
        let is_quiet = self.examiner.is_current() && self.record.is_at_rest() && !desk.is_stirred(self.id);
        is_quiet && matches!(self.activity, Activity::Idle | Activity::Deleting(_))
    }

    /// Whether the apps that depend on it should look again.
    pub(super) fn take_news(&mut self, desk: &Desk) -> bool {
        let settled_at = self.is_settled(desk).then_some(self.record.version);
        self.is_gone || (std::mem::replace(&mut self.told, settled_at) != settled_at && settled_at.is_some())
    }

    pub(super) fn is_flushed(&self) -> bool {
        let is_waiting = matches!(&self.activity, Activity::Operating(it) if !it.effects.is_empty());
        !is_waiting && (self.is_gone || self.record.is_at_rest())
    }

    pub(super) fn is_spent(&self) -> bool {
        self.is_gone && !matches!(self.activity, Activity::Operating(_))
    }

    pub(super) fn changed(&mut self, object: &Object, desk: &mut Desk) {
        let flaws = self.record.flaws.clone();
        let Some(old) = self.record.update(object) else { return };
        let new = &self.record.app;
        let is_redefined = old.spec != new.spec || flaws != self.record.flaws || !is_marked_alike(&old, new);
        if old.spec.all_sources() != new.spec.all_sources() {
            self.examiner.resolve_anew(desk);
        }
        desk.wake([self.id], if is_redefined { Stir::Rules } else { Stir::Nudge });
        self.note_requests(desk);
    }

    pub(super) fn stored(&mut self, reply: Reply, desk: &mut Desk) {
        self.record.answered(reply, desk);
        self.note_requests(desk);
        desk.wake([self.id], Stir::Nudge);
    }

    /// Called for every version, since a request may be made the instant that the last is seen to be served.
    fn note_requests(&mut self, desk: &Desk) {
        if matches!(&self.activity, Activity::Concluding(it) if it.is_stored_in(&self.record.app)) {
            self.activity = Activity::Idle;
        }
        self.refresh = match (self.refresh, self.record.app.requested_refresh()) {
            (Refresh::None, None) => Refresh::None,
            (_, None) => Refresh::Consumed,
            (known @ (Refresh::Serving(old) | Refresh::Served(old)), Some(new)) if new <= old => known,
            (_, Some(new)) => {
                self.examiner.resolve_anew(desk);
                if new == RefreshType::Hard {
                    self.examiner.rendering.bypass_cache(desk);
                }
                Refresh::Serving(new)
            }
        };
    }

    pub(super) fn rendered(&mut self, job: JobId, outcome: &Outcome, now: Timestamp) {
        self.examiner.rendering.reported(job, outcome, now);
        if let Activity::Operating(operating) = &mut self.activity {
            operating.rendering.reported(job, outcome, now);
        }
    }

    pub(super) fn performed(&mut self, job: JobId, answer: Answer, now: Timestamp) {
        match &mut self.activity {
            Activity::Operating(it) => it.effects.settle(job).map(|id| it.run.answered(id, answer, now)),
            Activity::Deleting(it) => it.effects.settle(job).map(|id| it.deletion.answered(id, answer, now)),
            Activity::Idle | Activity::Concluding(_) => None,
        };
    }

    pub(super) fn halt(&mut self, desk: &mut Desk) {
        tracing::error!("{} has hit a bug, and is left alone until it changes", self.record.address());
        if !std::mem::replace(&mut self.is_halted, true) {
            let message = "the controller has hit a bug on this Application; its log says where";
            let conditions = vec![ApplicationCondition::new(condition::UNKNOWN_ERROR, message)];
            (self.assessment, self.activity) = (Some(Assessment::impossible(conditions)), Activity::Idle);
            desk.wake([self.id], Stir::Nudge);
        }
    }

    /// Returns when it wants its next turn.
    pub(super) fn advance(&mut self, stir: Stir, turn: &mut Turn<'_>) -> Option<Timestamp> {
        let now = turn.desk.now;
        if stir == Stir::Rules {
            (self.standing, self.assessment) = (Standing::of(&self.record, turn.plane), None);
            self.unplaced_since = self.standing.placement.is_none().then(|| self.unplaced_since.unwrap_or(now));
            (self.is_halted, self.record.is_oversized) = (false, false);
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
        earliest(earliest(wake_at, self.store(turn)), self.examiner.wake_at())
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
        if let Some(operating) = Operating::of(app, now) {
            self.examiner.hold_off(now);
            self.activity = Activity::Operating(Box::new(operating));
        } else if deletion::is_pending(app) {
            self.activity = Activity::Deleting(Box::default());
        }
    }

    fn operate(&mut self, turn: &mut Turn<'_>) -> Option<Timestamp> {
        if let Activity::Operating(operating) = &mut self.activity {
            operating.follow(&self.record.app, &self.standing);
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

/// In the annotations that an examination reads.
fn is_marked_alike(old: &Application, new: &Application) -> bool {
    let marks = |app: &'_ Application| {
        let all = app.metadata.annotations.iter().flatten();
        let is_read = |key: &str| key == annotation::SKIP_RECONCILE || key.starts_with(annotation::LINK_PREFIX);
        all.filter(|(key, _)| is_read(key)).map(|(key, value)| (key.clone(), value.clone())).collect::<Vec<_>>()
    };
    marks(old) == marks(new)
}
