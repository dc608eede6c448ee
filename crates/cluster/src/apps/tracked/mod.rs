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
mod releasing;
mod storing;
mod turn;

use jiff::Timestamp;
use tiphys_api::cd::names::{annotation, condition};
use tiphys_api::cd::{Application, ApplicationCondition, RefreshType};
use tiphys_gitops::automation;
use tiphys_gitops::effect::Answer;

use self::deleting::Deleting;
use self::examiner::Examiner;
use self::operating::{Conclusion, Operating};
use self::releasing::Releasing;
pub(super) use self::turn::Turn;
use super::assessment::Assessment;
use super::cache::{ClusterId, Interest};
use super::desk::{AppId, Desk, Stir};
use super::observing;
use super::record::Record;
use super::rendering::Outcome;
use super::standing::Standing;
use crate::seam::{JobId, Object, Reply};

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
    releasing: Option<Box<Releasing>>,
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
            releasing: None,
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

    /// The address of its cluster, even if it names that by name.
    pub(super) fn server(&self) -> &str {
        self.standing.placement.as_ref().map_or(&self.app().spec.destination.server, |it| &it.cluster.server)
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
        // Another leader may know of a later commit, which we must not take back.
        let revisions = automation::revisions(new);
        if revisions != automation::revisions(&old)
            && self.examiner.latest.as_ref().is_some_and(|it| it.revisions != revisions)
        {
            self.assessment = None;
            self.examiner.resolve_anew(desk);
        }
        desk.wake([self.id], if is_redefined { Stir::Rules } else { Stir::Nudge });
        self.note_requests(desk);
    }

    pub(super) fn stored(&mut self, reply: Reply, desk: &mut Desk) {
        if let Some(app) = self.record.ending().filter(|_| reply.is_ok() && !self.is_gone) {
            observing::of_sync(app, self.server()).into_iter().for_each(|observation| desk.observe(observation));
        }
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
            Activity::Idle | Activity::Concluding(_) => self
                .releasing
                .as_mut()
                .and_then(|it| it.effects.settle(job).map(|id| it.leftovers.answered(id, answer, now))),
        };
    }

    pub(super) fn halt(&mut self, desk: &mut Desk) {
        let application = self.app().qualified_name();
        tracing::error!(application, "{} has hit a bug, and is left alone until it changes", self.record.address());
        if !std::mem::replace(&mut self.is_halted, true) {
            let message = "the controller has hit a bug on this Application; its log says where";
            let conditions = vec![ApplicationCondition::new(condition::UNKNOWN_ERROR, message)];
            (self.assessment, self.activity) = (Some(Assessment::impossible(conditions)), Activity::Idle);
            desk.wake([self.id], Stir::Nudge);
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
