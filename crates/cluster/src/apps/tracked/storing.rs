//! Works out what the Application should say, automation included, and writes the difference.

use std::collections::BTreeSet;

use jiff::Timestamp;
use tiphys_api::cd::Application;
use tiphys_api::cd::names::{annotation, condition};
use tiphys_gitops::automation::{self, Verdict};
use tiphys_gitops::deletion;
use tiphys_gitops::sync::{self, Run};

use super::{Activity, Refresh, Tracked, Turn};
use crate::apps::assessment::set_condition;
use crate::apps::record::{Dating, Fit, TOO_LARGE};
use crate::apps::roster::{Name, Roster};

/// The other apps as they are stored, and this one as it is about to be.
struct Peers<'a>(&'a Roster, &'a Application);

impl automation::Apps for Peers<'_> {
    fn find(&self, namespace: &str, name: &str) -> Option<&Application> {
        let Self(roster, own) = *self;
        if (own.namespace(), own.name()) == (namespace, name) {
            return Some(own);
        }
        roster.find(&(namespace.to_owned(), name.to_owned())).map(Tracked::app)
    }
}

impl Tracked {
    /// Returns when to try again, if a write is being put off or automation is waiting for a time.
    pub(super) fn store(&mut self, turn: &mut Turn<'_>) -> Option<Timestamp> {
        let now = turn.desk.now;
        if !self.record.can_write(now) {
            return self.record.paused_until();
        }
        let is_hurried = turn.is_winding_down || matches!(self.refresh, Refresh::Served(_));
        match &self.activity {
            Activity::Operating(it) if !is_hurried && now < it.store_at => return Some(it.store_at),
            Activity::Concluding(it) if !is_hurried && now < it.store_at && !self.examiner.is_current() => {
                return Some(it.store_at);
            }
            _ => {}
        }

        let mut draft = self.record.app.clone();
        match &self.activity {
            Activity::Idle => {}
            Activity::Operating(operating) => draft.status.operation_state = Some(operating.run.state().clone()),
            Activity::Concluding(conclusion) => sync::conclude(&mut draft, &conclusion.state),
            Activity::Deleting(deleting) => deleting.lay_over(&mut draft, &self.standing, now),
        }
        let dating = self.lay_over_assessment(&mut draft, turn);
        let is_free = matches!(self.activity, Activity::Idle) && !turn.is_winding_down;
        let wake_at = (is_free && self.examiner.is_current()).then(|| self.automate(&mut draft, turn)).flatten();
        self.shrink(&mut draft, now);
        self.record.store(turn.id, draft, dating, turn.desk);
        if let Activity::Operating(operating) = &mut self.activity
            && !self.record.is_at_rest()
        {
            operating.store_at = now + self.record.tempo.gap();
        }
        wake_at
    }

    fn lay_over_assessment(&self, draft: &mut Application, turn: &Turn<'_>) -> Dating {
        let Some(assessment) = &self.assessment else { return Dating::Never };
        assessment.lay_over(draft, turn.desk.now);
        draft.status.controller_namespace.clone_from(&turn.plane.namespace);
        if let Some(finalizers) =
            self.examiner.latest.as_ref().and_then(|it| deletion::hook_finalizers(draft, &it.comparison))
        {
            draft.metadata.finalizers = Some(finalizers);
        }
        if matches!(self.refresh, Refresh::Served(_)) {
            draft.metadata.annotations.iter_mut().for_each(|all| _ = all.remove(annotation::REFRESH));
            return Dating::Always;
        }
        // To `argocd app wait`, a sync is over when `reconciledAt` has caught up with its end.
        let status = &draft.status;
        let ended = status.operation_state.as_ref().and_then(|state| state.finished_at.as_ref());
        let is_behind = |time: Timestamp| ended.is_some_and(|end| time.as_second() < end.0.as_second());
        match &status.reconciled_at {
            _ if !self.examiner.is_current() => Dating::Never,
            // The clock that dated the end may be ahead of ours.
            Some(time) if !is_behind(time.0) || is_behind(turn.desk.now) => Dating::IfChanged,
            _ => Dating::Always,
        }
    }

    fn automate(&self, draft: &mut Application, turn: &mut Turn<'_>) -> Option<Timestamp> {
        let (now, placement) = (turn.desk.now, self.standing.admitted()?);
        if draft.spec.automated().is_some() && !dependencies_are_settled(draft, turn) {
            return None;
        }
        let (problem, wake_at) = match automation::decide(draft, &placement.project, &Peers(turn.roster, draft), now) {
            Verdict::Hold(hold) => (hold.condition(), hold.wake_at()),
            Verdict::Start(operation) => {
                (draft.operation, draft.status.operation_state) = (Some(*operation), None);
                draft.status.operation_state = Run::of(draft, now).map(|run| run.state().clone());
                (None, None)
            }
        };
        set_condition(&mut draft.status, condition::SYNC_ERROR, problem.as_deref(), now);
        wake_at
    }

    /// A status that cannot be stored would keep a sync from ending and a refresh from being served.
    fn shrink(&self, draft: &mut Application, now: Timestamp) {
        let history = match self.record.fit {
            Fit::Whole => return,
            Fit::Abridged { history } => history,
            Fit::Nothing => 1,
        };
        draft.status.resources.clear();
        draft.status.history.drain(..draft.status.history.len().saturating_sub(history));
        draft.status.operation_state.iter_mut().for_each(sync::abridge);
        let known = self.record.app.status.conditions.iter().filter(|it| it.message == TOO_LARGE);
        draft.status.conditions.extend(known.cloned());
        set_condition(&mut draft.status, condition::UNKNOWN_ERROR, Some(TOO_LARGE), now);
    }
}

/// A commit may have changed a dependency too, whose status then still speaks of the one before. Also has the app woken
/// when any that it depends on, however indirectly, next settles.
fn dependencies_are_settled(app: &Application, turn: &mut Turn<'_>) -> bool {
    let (mut pending, mut seen) = (automation::dependencies(app), BTreeSet::<Name>::new());
    let are_settled = pending.iter().filter_map(|name| turn.roster.find(name)).all(|peer| peer.is_settled(turn.desk));
    while let Some(name) = pending.pop() {
        if seen.insert(name.clone()) {
            pending.extend(turn.roster.find(&name).into_iter().flat_map(|peer| automation::dependencies(peer.app())));
            turn.dependents.add(name, turn.id);
        }
    }
    are_settled
}
