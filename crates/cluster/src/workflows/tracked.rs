//! One workflow: which stage it is in, and what moves it to another.

use std::panic::{AssertUnwindSafe, catch_unwind};

use jiff::Timestamp;
use tiphys_api::names::label;
use tiphys_store::DatabaseError;
use tiphys_store::persistence::Outcome;
use tiphys_workflow::run::Measure;

use super::admission::Admission;
use super::commons;
use super::context::{Context, Errand, Key};
use super::custody::Custody;
use super::ending::{Closing, Ended};
use super::facts::Facts;
use super::fetching::Fetching;
use super::pods::Standing;
use super::running::Running;
use super::upkeep::PodPolicy;
use crate::seam::{self, ApiError, Backoff, Change, Failure, Object, Reply, Request};
use crate::telemetry::{Observation, catalog};

/// A conflict is normal, so it is not paused for unless more than these come in a row.
const PROMPT_RELOADS: u32 = 3;
const PANICKED: &str = "the controller failed on this workflow; its log has the cause";

pub(super) enum Stage {
    /// We know it only by its pods or results, or what we knew is out of date. It is read at the time given.
    InDoubt(Timestamp),
    Loading,
    /// A version that we did not write.
    Sighted(Box<Object>),
    Fetching(Box<Fetching>),
    Admitting(Box<Admission>),
    Running(Box<Running>),
    Closing(Box<Closing>),
    Ended(Ended),
    /// Deleted, or not ours. Its pods and results are left to their owner, or to the garbage collector.
    Gone,
}

/// What a stage's turn, or a reply to it, comes to.
pub(super) enum Next {
    /// With when it wants its next turn, if nothing comes first.
    Stay(Option<Timestamp>),
    Become(Stage),
    /// A request failed, so it starts over from what the API server has.
    Reload(ApiError),
    /// It cannot be run, for this reason.
    Abort(String),
}

impl Stage {
    const UNKNOWN: Self = Self::InDoubt(Timestamp::MIN);

    fn is_writing(&self) -> bool {
        matches!(self, Self::Closing(_)) || matches!(self, Self::Running(running) if running.is_writing())
    }
}

/// As after `kubectl delete --cascade=orphan`.
fn is_leaving_its_pods(workflow: &Object) -> bool {
    workflow.is_being_deleted() && workflow.metadata.finalizers.iter().flatten().any(|name| name == "orphan")
}

fn is_unwritten_by_controllers(workflow: &Object) -> bool {
    workflow.label(label::PHASE).is_none() && workflow.label(label::COMPLETED) != Some("true")
}

/// What the watch said of the Workflow.
enum Sighting {
    At(Box<Object>),
    /// It left the watch at this version: it is finished, deleted or another instance's.
    Left(u64),
}

pub(super) struct Tracked {
    pub(super) facts: Facts,
    pub(super) alarm: Option<Timestamp>,
    stage: Stage,
    /// Zero until the stage has had a turn.
    stage_serial: u64,
    /// The latest that we have read or written.
    version: u64,
    /// Until a write is answered, its echo cannot be told from somebody else's edit.
    deferred: Option<Sighting>,
    backoff: Backoff,
}

impl Default for Tracked {
    fn default() -> Self {
        Self {
            facts: Facts::default(),
            alarm: None,
            stage: Stage::UNKNOWN,
            stage_serial: 0,
            version: 0,
            deferred: None,
            backoff: Backoff::default(),
        }
    }
}

impl Tracked {
    pub(super) fn changed(&mut self, key: &Key, change: &Change) {
        let is_active = !matches!(self.stage, Stage::InDoubt(_) | Stage::Loading | Stage::Ended(_) | Stage::Gone);
        self.deferred = Some(match change {
            Change::Applied(object) if object.version() <= self.version => return,
            Change::Applied(object) => Sighting::At(Box::new(object.clone())),
            Change::Deleted(object) => Sighting::Left(object.version()),
            Change::Listed(uids) if is_active && !uids.contains(&*key.uid) => Sighting::Left(u64::MAX),
            Change::Listed(_) => return,
        });
    }

    /// Returns when it wants its next turn.
    pub(super) fn advance(&mut self, cx: &mut Context<'_>) -> Option<Timestamp> {
        self.heed_watch();
        loop {
            if self.stage_serial == 0 {
                self.stage_serial = cx.outbox.next_serial();
            }
            cx.stage = self.stage_serial;
            match self.guarded(|this| this.turn(cx)) {
                Next::Stay(alarm) if matches!(self.stage, Stage::Ended(_) | Stage::Gone) => {
                    return seam::earliest(alarm, commons::linger(cx, &self.facts));
                }
                Next::Stay(alarm) => return alarm,
                next => self.follow(cx, next),
            }
        }
    }

    pub(super) fn answered(&mut self, cx: &mut Context<'_>, stage: u64, errand: Errand, reply: Reply) {
        if stage != self.stage_serial {
            return;
        }
        cx.stage = stage;
        if let (Errand::Write, Ok(written)) = (&errand, &reply) {
            (self.version, self.backoff) = (written.version(), Backoff::default());
        }
        let next = self.guarded(|this| match &mut this.stage {
            Stage::Loading => this.loaded(cx, reply),
            Stage::Admitting(admission) => admission.answered(cx, &mut this.facts, errand, reply),
            Stage::Running(running) => running.answered(cx, &mut this.facts, errand, reply),
            Stage::Closing(closing) => closing.answered(cx, &this.facts, &errand, reply),
            Stage::Ended(ended) => ended.answered(cx, &mut this.facts, errand, reply),
            Stage::InDoubt(_) | Stage::Sighted(_) | Stage::Fetching(_) | Stage::Gone => Next::Stay(None),
        });
        self.follow(cx, next);
    }

    /// What the database says reaches most stages as a reply to their errand.
    pub(super) fn reported(
        &mut self,
        cx: &mut Context<'_>,
        stage: u64,
        errand: Errand,
        outcome: Result<Outcome, DatabaseError>,
    ) {
        if stage != self.stage_serial {
            return;
        }
        cx.stage = stage;
        match (&mut self.stage, errand, outcome) {
            (Stage::Fetching(fetching), _, outcome) => {
                let next = fetching.reported(cx, &mut self.facts, outcome);
                self.follow(cx, next);
            }
            (_, Errand::Offload(write), Ok(Outcome::Written(true))) => cx.ask(Errand::Write, write),
            (_, errand, outcome) => {
                if let (Errand::Offload(_), Err(error)) = (&errand, &outcome) {
                    self.facts.warn_once(cx, format!("cannot offload the nodes yet: {error}"));
                }
                self.answered(cx, stage, errand, seam::reply_of(outcome));
            }
        }
    }

    /// Whether there is nothing left to do or to remember.
    pub(super) fn is_spent(&self) -> bool {
        let is_over = matches!(self.stage, Stage::Gone) || matches!(&self.stage, Stage::Ended(it) if it.is_tidy());
        is_over && self.facts.is_empty()
    }

    /// Whether it is at work on its first write or its first pod.
    pub(super) fn is_starting(&self) -> bool {
        let pods = &self.facts.pods;
        match &self.stage {
            Stage::Admitting(_) => true,
            Stage::Running(running) => running.is_writing() || (pods.is_creating() && pods.iter().next().is_none()),
            _ => false,
        }
    }

    pub(super) fn is_flushed(&self) -> bool {
        !self.stage.is_writing() && !matches!(&self.stage, Stage::Running(running) if running.has_unstored_changes())
    }

    pub(super) fn realtime_metrics(&self, now: Timestamp) -> Vec<Measure> {
        if let Stage::Running(running) = &self.stage { running.realtime_metrics(now) } else { Vec::new() }
    }

    fn heed_watch(&mut self) {
        match self.deferred.take_if(|_| !self.stage.is_writing()) {
            Some(Sighting::At(object)) if object.version() > self.version => {
                self.version = object.version();
                self.enter(Stage::Sighted(object));
            }
            Some(Sighting::Left(version)) if version > self.version => self.enter(Stage::UNKNOWN),
            _ => {}
        }
    }

    fn turn(&mut self, cx: &mut Context<'_>) -> Next {
        if let Stage::Sighted(object) = &self.stage {
            cx.commons.ledger.sighted(cx.key, object);
        }
        match &mut self.stage {
            Stage::InDoubt(time) if *time > cx.now => Next::Stay(Some(*time)),
            Stage::InDoubt(_) => {
                cx.ask(Errand::Load, Request::Get(cx.key.address()));
                self.stage = Stage::Loading;
                Next::Stay(None)
            }
            Stage::Sighted(object) if is_leaving_its_pods(object) => Next::Become(Stage::Gone),
            Stage::Sighted(object)
                if is_unwritten_by_controllers(object) && !cx.intake.lets_in(cx.key, object.version()) =>
            {
                Next::Stay(None)
            }
            Stage::Sighted(object) => {
                self.facts.pods.gc = PodPolicy::of(object);
                Next::Become(Admission::begin(object, cx.now))
            }
            Stage::Fetching(fetching) => fetching.advance(cx),
            Stage::Admitting(admission) => admission.advance(cx, &mut self.facts),
            Stage::Running(running) => running.advance(cx, &mut self.facts),
            Stage::Closing(closing) => closing.advance(cx),
            Stage::Ended(ended) => ended.advance(cx, &mut self.facts),
            Stage::Loading => Next::Stay(None),
            Stage::Gone => Next::Stay(self.facts.tend_idly(cx, &|_| Standing::Abandoned)),
        }
    }

    fn loaded(&mut self, cx: &Context<'_>, reply: Reply) -> Next {
        let instance = cx.settings.instance_id.as_deref();
        match reply {
            Ok(object) if object.uid() == &*cx.key.uid && object.label(label::CONTROLLER_INSTANCE_ID) == instance => {
                // Even if it is older than the one we knew, as after a restore of etcd.
                if std::mem::replace(&mut self.version, object.version()) > object.version() {
                    self.facts.forget_all();
                }
                Next::Become(Stage::Sighted(Box::new(object)))
            }
            Err(error) if error.failure != Failure::NotFound => Next::Reload(error),
            _ => Next::Become(Stage::Gone),
        }
    }

    fn follow(&mut self, cx: &mut Context<'_>, next: Next) {
        match &next {
            Next::Become(Stage::Gone) => cx.outbox.observe(Observation::Gone(cx.key.address())),
            Next::Abort(why) if why == PANICKED => {
                cx.outbox.observe(catalog::ERRORS.one(&[("cause", "OperationPanic")]))
            }
            _ => {}
        }
        let stage = match next {
            Next::Stay(_) => return,
            Next::Become(stage) => stage,
            Next::Reload(error) if matches!(error.failure, Failure::Conflict | Failure::NotFound) => {
                tracing::debug!(workflow = %cx.key, %error, "reading the workflow again");
                let pause = self.backoff.next_pause();
                Stage::InDoubt(if self.backoff.failures() > PROMPT_RELOADS { cx.now + pause } else { cx.now })
            }
            Next::Reload(error) => {
                tracing::warn!(workflow = %cx.key, %error, "cannot go on with the workflow; trying again");
                Stage::InDoubt(cx.now + self.backoff.next_pause())
            }
            Next::Abort(why) => match std::mem::replace(&mut self.stage, Stage::Gone) {
                Stage::Admitting(admission) => admission.abort(why),
                Stage::Running(running) => running.abort(why),
                _ => {
                    tracing::error!(workflow = %cx.key, "leaving the workflow alone: {why}");
                    Stage::Gone
                }
            },
        };
        self.enter(stage);
    }

    fn enter(&mut self, stage: Stage) {
        self.facts.pods.cancel_orders();
        match (&self.stage, &stage) {
            (_, Stage::Running(_) | Stage::Closing(_) | Stage::Ended(_) | Stage::Gone) => {
                self.facts.custody = Custody::Broken;
            }
            (Stage::Running(running), _) => self.facts.custody = running.custody(),
            _ => {}
        }
        (self.stage, self.stage_serial) = (stage, 0);
    }

    /// A bug that one workflow sets off ends that workflow. Otherwise it would stop all the others, at every start.
    fn guarded(&mut self, act: impl FnOnce(&mut Self) -> Next) -> Next {
        let outcome = catch_unwind(AssertUnwindSafe(|| act(self)));
        outcome.unwrap_or_else(|_| Next::Abort(PANICKED.into()))
    }
}
