//! One set.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tiphys_api::cd::names::{finalizer, set_reason};
use tiphys_gitops::render::SourceError;
use tiphys_gitops::sets::generation::Answer;
use tiphys_gitops::sets::plan::{self, APPROVAL, Facts, Fault, Probes, Rollout};
use tiphys_gitops::sets::status::{Verdict, status};

use super::batch::Batch;
use super::desk::{Errand, Turn};
use super::generating::Generating;
use super::live::News;
use super::record::Record;
use super::refresh::{self, Refresh};
use crate::events::Notice;
use crate::seam::{Address, JobId, Object, Reply, earliest};
use crate::telemetry::Sample;

/// A plan looks at every app of the set, and a thousand apps change all the time, so their changes are taken together.
const PLAN_PACE: SignedDuration = SignedDuration::from_millis(250);
/// That keeps the cost of a set's first sync in proportion to its size, and not to the square of it.
const PLAN_PACE_PER_APP: SignedDuration = SignedDuration::from_millis(2);
const MOST_PACING_APPS: usize = 5000;

#[derive(Default)]
pub(super) struct Tracked {
    pub(super) wake_at: Option<Timestamp>,
    record: Record,
    refresh: Refresh,
    /// The generators are running for a refresh.
    is_refreshing: bool,
    generating: Generating,
    warnings: Vec<String>,
    batch: Batch,
    probes: Probes,
    /// When the next plan is due.
    plan_at: Option<Timestamp>,
    planned_at: Timestamp,
    last: Option<Planned>,
    /// Its turn has panicked. It rests until its spec or the rules change.
    is_halted: bool,
}

/// What the last plan has left to say.
struct Planned {
    faults: Vec<Fault>,
    rollout: Option<Rollout>,
    is_converged: bool,
    is_abandoned: bool,
    leaving: usize,
}

impl Tracked {
    pub(super) fn new(object: &Object) -> Self {
        let mut tracked = Self::default();
        tracked.changed(object);
        tracked
    }

    pub(super) fn address(&self) -> Address {
        self.record.address()
    }

    pub(super) fn gauges(&self) -> [Sample; 2] {
        self.record.gauges()
    }

    pub(super) fn changed(&mut self, object: &Object) {
        self.refresh.note(&object.metadata);
        if self.record.update(object) {
            self.rules_changed();
        }
        self.replan();
    }

    pub(super) fn rules_changed(&mut self) {
        self.is_halted = false;
        self.generating.invalidate();
        self.replan();
        self.wake_at = earliest(self.wake_at, Some(self.planned_at + PLAN_PACE));
    }

    pub(super) fn app_changed(&mut self, news: &News) {
        let set = &self.record.set;
        let is_ours = set.metadata.uid.as_ref().is_some_and(|uid| news.owners.contains(uid))
            || (news.namespace == set.namespace() && self.generating.names.contains(&news.name));
        // The garbage collector may be orphaning it, for a deletion that the watch of sets has yet to show.
        if news.former_owner.is_some() && news.former_owner == set.metadata.uid {
            self.record.doubt();
        }
        if is_ours && (news.matters || self.batch.awaits(&news.name)) {
            self.replan();
        }
    }

    pub(super) fn fetched(&mut self, job: JobId, answer: Result<Answer, SourceError>) {
        self.generating.fetched(job, answer);
        self.wake_at = Some(Timestamp::MIN);
    }

    pub(super) fn answered(&mut self, errand: Errand, reply: Reply, turn: &mut Turn<'_>) {
        match errand {
            Errand::App(name) => {
                let notice = self.batch.answered(name, reply, turn.now);
                notice.into_iter().for_each(|notice| turn.announce(&self.record.address(), notice));
            }
            Errand::Metadata => {
                reply.iter().for_each(|object| self.refresh.note(&object.metadata));
                self.record.metadata_answered(reply, turn.now);
            }
            Errand::Status => self.record.status_answered(reply, turn.now),
        }
        self.replan();
        self.wake_at = Some(Timestamp::MIN);
    }

    pub(super) fn halt(&mut self) {
        let applicationset = self.record.set.qualified_name();
        tracing::error!(applicationset, "{} has hit a bug, and is left alone until it changes", self.record.address());
        self.wake_at = (!std::mem::replace(&mut self.is_halted, true)).then_some(Timestamp::MIN);
    }

    fn replan(&mut self) {
        let apps = self.generating.names.len().min(MOST_PACING_APPS) as i32;
        self.plan_at = Some(self.planned_at + PLAN_PACE + PLAN_PACE_PER_APP * apps);
        let has_request = refresh::is_requested(&self.record.set.metadata);
        self.wake_at = earliest(self.wake_at, if has_request { Some(Timestamp::MIN) } else { self.plan_at });
    }

    pub(super) fn advance(&mut self, turn: &mut Turn<'_>) {
        let obstacle = self.obstacle(turn);
        let is_active = obstacle.is_none() && !self.record.set.is_being_deleted();
        if is_active {
            self.generate(turn);
        }
        self.is_refreshing &= is_active && self.generating.outcome.is_none();
        let mut wake_at = None;
        if self.plan_at.is_some_and(|time| time <= turn.now) {
            (self.plan_at, self.planned_at) = (None, turn.now);
            self.last = None;
            if obstacle.is_none() && self.record.is_confirmed() {
                self.plan_at = self.plan(turn);
            }
            if !self.record.set.is_being_deleted() {
                self.plan_at = earliest(self.plan_at, self.store(obstacle.as_ref(), turn));
            }
        }
        if let Some(metadata) = self.metadata_change(turn).or((!self.record.is_confirmed()).then(|| json!({}))) {
            wake_at = self.record.patch_metadata(metadata, turn);
        }
        self.wake_at = earliest(earliest(wake_at, self.plan_at), self.generating.wake_at().filter(|_| is_active));
    }

    /// Why nothing can be done for the set.
    fn obstacle(&self, turn: &Turn<'_>) -> Option<Fault> {
        let bug = self.is_halted.then(|| "the controller has hit a bug on this set; its log says where".to_owned());
        let flaw = self.record.flaw.as_ref().filter(|_| !self.record.set.is_being_deleted());
        let flaw = flaw.map(|why| format!("the set cannot be read: {why}"));
        let message = bug.or(flaw).or_else(|| turn.plane.unusable.clone())?;
        Some(Fault { reason: set_reason::ERROR_OCCURRED, message })
    }

    fn generate(&mut self, turn: &mut Turn<'_>) {
        if self.refresh.take_due() {
            self.generating.refresh(turn);
            self.is_refreshing = true;
        }
        if !self.generating.advance(&self.record.set, turn) {
            return;
        }
        self.plan_at = Some(turn.now);
        if let Some(Ok(generated)) = &self.generating.outcome {
            for warning in generated.warnings.iter().filter(|warning| !self.warnings.contains(warning)) {
                turn.announce(&self.record.address(), Notice::warning("GeneratorWarning", warning));
            }
            self.warnings.clone_from(&generated.warnings);
        }
    }

    /// Returns when to plan again, unless news will come.
    fn plan(&mut self, turn: &mut Turn<'_>) -> Option<Timestamp> {
        let facts = facts(&self.record, turn);
        if let Err(later) = self.batch.check_over(facts.live, turn.now) {
            return later;
        }
        if self.batch.take_failure(turn.now) {
            self.probes = Probes::default();
        }
        let mut probes = self.probes.clone();
        let mut plan = match &self.generating.outcome {
            _ if facts.set.is_being_deleted() => plan::plan_end(facts),
            Some(Ok(generated)) => plan::plan(facts, generated, &mut probes),
            Some(Err(_)) | None => return None,
        };
        if facts.settings.is_dry_run && !plan.writes.is_empty() {
            let message = format!("the controller is set to a dry run, so {} writes are left out", plan.writes.len());
            plan.faults.push(Fault { reason: set_reason::ERROR_OCCURRED, message });
            plan.writes.clear();
        }
        let is_converged = plan.writes.values().all(|write| matches!(write, plan::Write::Ask(_)));
        let retry_at = self.batch.send(plan.writes, facts.set.namespace(), turn);
        if retry_at.is_none() {
            self.probes = probes;
        }
        plan.faults.extend(self.batch.faults.values().cloned());
        let plan::Plan { faults, rollout, is_abandoned, leaving, .. } = plan;
        self.last = Some(Planned { faults, rollout, is_converged, is_abandoned, leaving });
        retry_at
    }

    fn store(&mut self, obstacle: Option<&Fault>, turn: &mut Turn<'_>) -> Option<Timestamp> {
        let failure = obstacle.or(self.generating.outcome.as_ref().and_then(|outcome| outcome.as_ref().err()));
        let verdict = match (failure, &self.last) {
            (Some(fault), _) => Verdict::NotGenerated(fault),
            (None, Some(last)) if last.is_abandoned => last.faults.first().map_or(Verdict::Open, Verdict::NotPlanned),
            (None, Some(last)) if last.is_converged || !last.faults.is_empty() => Verdict::Generated(&last.faults),
            (None, _) => Verdict::Open,
        };
        let rollout = self.last.as_ref().map(|last| last.rollout.as_ref());
        let status = status(facts(&self.record, turn), verdict, rollout, turn.now);
        self.record.store(status, turn)
    }

    fn metadata_change(&self, turn: &Turn<'_>) -> Option<Value> {
        let set = &self.record.set;
        let has_none_leaving = self.last.as_ref().is_some_and(|last| last.leaving == 0);
        if set.is_being_deleted() {
            let others = set.metadata.finalizers.iter().flatten().filter(|name| *name != finalizer::RESOURCES);
            return (has_none_leaving && self.has_finalizer()).then(|| json!({"finalizers": Vec::from_iter(others)}));
        }
        let mut annotations =
            if self.is_refreshing { Default::default() } else { refresh::next_step(&set.metadata, turn.now) };
        // An approval is for one deletion.
        if has_none_leaving && set.annotation(APPROVAL).is_some() {
            annotations.insert(APPROVAL.to_owned(), Value::Null);
        }
        if !annotations.is_empty() {
            return Some(json!({"annotations": annotations}));
        }
        plan::needed_finalizers(set, &turn.plane.rules.settings.sets)
            .map(|finalizers| json!({"finalizers": finalizers}))
    }

    fn has_finalizer(&self) -> bool {
        self.record.set.metadata.finalizers.iter().flatten().any(|name| name == finalizer::RESOURCES)
    }
}

fn facts<'a, 't: 'a>(record: &'a Record, turn: &Turn<'t>) -> Facts<'a> {
    let (set, plane) = (&record.set, turn.plane);
    let live = turn.live.in_namespace(set.namespace());
    Facts { set, live, projects: &plane.projects, clusters: &plane.clusters, settings: &plane.rules.settings.sets }
}
