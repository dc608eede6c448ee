//! A run in progress: facts go to the engine, and its effects and status go out.

mod effects;

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use jiff::Timestamp;
use tiphys_api::workflow::{ArtifactLocation, Workflow};
use tiphys_workflow::Library;
use tiphys_workflow::pod::{self, PodConfig};
use tiphys_workflow::run::{Ask, Baseline, Effect, Event, Measure, Run};

use super::admission::has_budget;
use super::belongings::{self, Belongings};
use super::commons::Mail;
use super::config::Config;
use super::context::{Context, Errand};
use super::custody::Custody;
use super::ending::{Closing, Ended};
use super::facts::Facts;
use super::record::{self, Amendment, ENDED, Head, Record};
use super::restarts::Restarts;
use super::shelf::Fetched;
use super::tracked::{Next, Stage};
use super::upkeep::{Guard, PodPolicy};
use super::{estimates, notices, policy, stowing};
use crate::seam::{Failure, Kind, Reply, Tempo, earliest};
use crate::telemetry::Sample;

/// A large loop unfolds no further while so many of its effects wait. That bounds memory, and keeps the config that
/// pods are built from recent.
const MAX_BACKLOG: usize = 64;
/// A lock that is free is granted at once, so deciding again before the write spares one that says only "waiting".
const DECISIONS_PER_TURN: usize = 3;

/// The snapshots that the engine has, and those that they were made from.
struct Snapshots {
    config: Arc<Config>,
    view: Arc<Library>,
    pod_config: Arc<PodConfig>,
}

impl Snapshots {
    fn take(cx: &mut Context<'_>, repository: ArtifactLocation) -> Self {
        cx.pod_config.take_if(|last| last.artifact_repository != repository);
        let make = || Arc::new(cx.config.for_pods(cx.settings, repository));
        let pod_config = Arc::clone(cx.pod_config.get_or_insert_with(make));
        Self { config: Arc::clone(cx.config), view: cx.shelf.view(&cx.key.namespace), pod_config }
    }

    fn is_current(&self, cx: &mut Context<'_>) -> bool {
        Arc::ptr_eq(&self.config, cx.config) && Arc::ptr_eq(&self.view, &cx.shelf.view(&cx.key.namespace))
    }
}

/// Decisions are numbered from one. The status is known by the last decision that it holds.
#[derive(Default)]
struct Progress {
    decided: u64,
    /// The last decision that changed the status.
    changed: u64,
    /// The last that effects are waiting for.
    awaited: u64,
    stored: u64,
}

pub(super) struct Running {
    run: Run,
    snapshots: Snapshots,
    fetched: Fetched,
    /// When the engine wants to decide again.
    wake_at: Option<Timestamp>,
    is_unfolding: bool,
    /// Each with the decision that must be stored before it.
    effects: VecDeque<(u64, Effect)>,
    /// Each with the decision that must be stored before it counts.
    measures: VecDeque<(u64, Measure)>,
    belongings: Belongings,
    doomed_claims: Vec<String>,
    restarts: Restarts,
    artifact_guard: Guard,

    record: Record,
    progress: Progress,
    changed_nodes: BTreeSet<String>,
    writing: Option<(u64, Amendment)>,
    /// When the oldest change that no write has taken was made.
    changed_at: Timestamp,
    tempo: Tempo,
}

impl Running {
    pub(super) fn new(cx: &mut Context<'_>, workflow: Workflow, record: Record, mut fetched: Fetched) -> Self {
        let chosen = workflow.status.artifact_repository_ref.as_ref().and_then(|it| it.artifact_repository.as_ref());
        let repository = pod::repository_location(chosen.unwrap_or(&cx.config.artifact_repository));
        let snapshots = Snapshots::take(cx, repository);
        let library = fetched.over(cx.shelf, &cx.key.namespace);
        let held = cx.commons.enter(cx.key, cx.config);
        Self {
            run: Run::new(workflow, library, Arc::clone(&snapshots.pod_config)).among_others(held),
            snapshots,
            fetched,
            wake_at: Some(cx.now),
            is_unfolding: false,
            effects: VecDeque::new(),
            measures: VecDeque::new(),
            belongings: Belongings::default(),
            doomed_claims: Vec::new(),
            restarts: Restarts::of(&record),
            artifact_guard: Guard::default(),
            record,
            // Nothing is done until a write has shown that the version that the run was built from is the latest.
            progress: Progress { changed: 1, awaited: 1, ..Progress::default() },
            changed_nodes: BTreeSet::new(),
            writing: None,
            changed_at: cx.now,
            tempo: Tempo::default(),
        }
    }

    pub(super) fn is_writing(&self) -> bool {
        self.writing.is_some()
    }

    pub(super) fn custody(&self) -> Custody {
        Custody::of(self.run.head())
    }

    pub(super) fn has_unstored_changes(&self) -> bool {
        self.progress.changed > self.progress.stored
    }

    pub(super) fn realtime_metrics(&self, now: Timestamp) -> Vec<Measure> {
        self.run.realtime_metrics(now)
    }

    pub(super) fn advance(&mut self, cx: &mut Context<'_>, facts: &mut Facts) -> Next {
        if self.progress.decided == 0 {
            facts.retell();
        }
        if facts.tell(&mut self.run) {
            self.wake_at = Some(cx.now);
        }
        for _ in 0..DECISIONS_PER_TURN {
            // A cache may have its say about a node after the run has finished.
            let is_due = self.read_mail(cx, facts) && self.run.is_finished();
            if is_due || self.engine_alarm(facts).is_some_and(|time| time <= cx.now) {
                if let Err(why) = self.refresh(cx) {
                    return Next::Abort(why);
                }
                self.decide(cx, facts);
            }
            if !cx.commons.ledger.has_mail(cx.key) {
                break;
            }
        }
        cx.commons.ledger.set_stalled(cx.key, self.run.is_stalled() && self.wake_at.is_none_or(|time| time > cx.now));
        let alarm = self.act(cx, facts);
        match self.store(cx) {
            Ok(write_at) => {
                let engine_at = if facts.pods.has_news() { Some(cx.now) } else { self.engine_alarm(facts) };
                Next::Stay(earliest(earliest(alarm, write_at), engine_at))
            }
            Err(why) => Next::Abort(why),
        }
    }

    pub(super) fn answered(&mut self, cx: &mut Context<'_>, facts: &mut Facts, errand: Errand, reply: Reply) -> Next {
        if let Errand::Belonging(address, step) = errand {
            return self.belongings.answered(cx, &address, step, reply).map_or_else(Next::Abort, |()| Next::Stay(None));
        }
        if matches!(errand, Errand::Baseline | Errand::DeleteResult) {
            match (errand, reply) {
                (Errand::Baseline, Ok(earlier)) => self.estimate(cx.estimates.learn(&earlier), cx.now),
                (Errand::DeleteResult, Err(error))
                    if !matches!(error.failure, Failure::NotFound | Failure::Conflict) =>
                {
                    return Next::Abort(format!("cannot delete the task result of a pod that is to restart: {error}"));
                }
                _ => {}
            }
            return Next::Stay(None);
        }
        let Some((through, amendment)) = self.writing.take() else { return Next::Stay(None) };
        self.tempo.ended(cx.now);
        let written = match reply {
            Ok(written) => written,
            Err(error) => {
                let is_worth_repeating = self.record.refused(cx, &amendment, &errand, &error);
                self.changed_nodes.extend(amendment.into_node_ids());
                self.changed_at = cx.now;
                return match error.failure {
                    _ if is_worth_repeating => Next::Stay(None),
                    Failure::TooLarge => Next::Abort(stowing::too_large(&error.message)),
                    _ if matches!(errand, Errand::Offload(_)) => Next::Abort(format!("cannot offload: {error}")),
                    Failure::Invalid => Next::Abort(format!("the API server refuses the workflow's status: {error}")),
                    _ => Next::Reload(error),
                };
            }
        };
        self.progress.stored = through;
        while let Some((_, measure)) = self.measures.pop_front_if(|(decision, _)| *decision <= through) {
            cx.outbox.observe(Sample::custom(measure, &cx.key.address()));
        }
        if !self.run.is_finished() {
            // At the end they are freed together with those that its pods still run under.
            cx.commons.ledger.stored(cx.key, through);
        }
        let transitions = self.record.accept(amendment, written.version());
        notices::announce(cx, &self.record, &transitions, &facts.pods);
        transitions.nodes.iter().for_each(|(node, _)| self.restarts.stored(&self.record, node));
        transitions.nodes.into_iter().for_each(|(node, _)| facts.pods.review(node));
        if !self.record.head().status.phase.is_completed() {
            return Next::Stay(None);
        }
        Next::Become(Stage::Ended(Ended::after(&self.record, has_budget(self.run.head()), cx.now)))
    }

    pub(super) fn abort(self, why: String) -> Stage {
        Closing::begin(self.record, self.run.head(), why)
    }

    /// Returns whether the engine has news.
    fn read_mail(&mut self, cx: &mut Context<'_>, facts: &mut Facts) -> bool {
        let mail = cx.commons.ledger.take_mail(cx.key);
        let has_news = !mail.is_empty();
        for letter in mail {
            match letter {
                Mail::Answer(answer) => self.run.observe(Event::Answered(answer)),
                Mail::Warning(message) => facts.warn_once(cx, message),
            }
            self.wake_at = Some(cx.now);
        }
        has_news
    }

    fn engine_alarm(&self, facts: &Facts) -> Option<Timestamp> {
        let is_held_back = self.is_unfolding && self.effects.len() + facts.pods.backlog() >= MAX_BACKLOG;
        self.wake_at.filter(|_| !is_held_back && !self.run.is_finished())
    }

    /// Gives the engine the latest config and library, unless they forbid the run to go on.
    fn refresh(&mut self, cx: &mut Context<'_>) -> Result<(), String> {
        if !self.snapshots.is_current(cx) {
            policy::check_overrides(cx, &self.run.head().spec)?;
            policy::check_unchanged(cx.config, self.run.head(), &self.fetched.over(cx.shelf, &cx.key.namespace))?;
            self.snapshots = Snapshots::take(cx, self.snapshots.pod_config.artifact_repository.clone());
            self.run.update(self.fetched.over(cx.shelf, &cx.key.namespace), Arc::clone(&self.snapshots.pod_config));
        }
        Ok(())
    }

    fn decide(&mut self, cx: &mut Context<'_>, facts: &mut Facts) {
        let decision = self.run.decide(cx.now);
        (self.wake_at, self.is_unfolding) = (decision.wake_at, decision.wake_at.is_some_and(|time| time <= cx.now));
        self.progress.decided += 1;
        let frees_locks = decision.asks.iter().any(|ask| matches!(ask, Ask::Leave { .. } | Ask::Rebuilt));
        cx.commons.ask(cx.key, self.progress.decided, decision.asks, cx.config);
        if decision.head_changed || frees_locks || !decision.changed_nodes.is_empty() {
            let taken = self.writing.as_ref().map_or(self.progress.stored, |(through, _)| *through);
            if std::mem::replace(&mut self.progress.changed, self.progress.decided) <= taken || self.run.is_finished() {
                self.changed_at = cx.now;
            }
        }
        self.changed_nodes.extend(decision.changed_nodes);
        self.measures.extend(decision.measures.into_iter().map(|measure| (self.progress.decided, measure)));
        for effect in decision.effects {
            match effect {
                Effect::StoreStatus => self.progress.awaited = self.progress.changed,
                Effect::Warn { node_id, message } => {
                    let node = node_id.and_then(|id| self.run.node(&id));
                    facts.warn_once(cx, node.map_or_else(|| message.clone(), |it| format!("{}: {message}", it.name)));
                }
                // It is stored with the workflow's end, and done after it.
                Effect::DeleteClaim { name } => self.doomed_claims.push(name),
                effect => self.effects.push_back((self.progress.awaited, effect)),
            }
        }
        if self.progress.decided == 1 {
            self.started(cx, facts);
        }
    }

    fn estimate(&mut self, baseline: Arc<Baseline>, now: Timestamp) {
        self.run.estimate_from(baseline);
        self.wake_at = Some(now);
    }

    fn started(&mut self, cx: &mut Context<'_>, facts: &mut Facts) {
        if let Some(baseline) = estimates::seek(cx, &self.run.head().metadata) {
            self.estimate(baseline, cx.now);
        }
        let head = self.run.head();
        facts.pods.gc = PodPolicy::new(self.run.spec().pod_gc.as_ref());
        if let Some(spec) = &self.run.spec().pod_disruption_budget {
            self.belongings.ensure(cx.address(Kind::BUDGET, head.name()), belongings::budget(&head.metadata, spec));
        }
    }

    /// One write at a time, with all that has changed since the last. Returns when the next is due.
    fn store(&mut self, cx: &mut Context<'_>) -> Result<Option<Timestamp>, String> {
        // A node's success is stored after its cache entry, since a rebuilt run would not save that again.
        if self.is_writing() || !self.has_unstored_changes() || cx.commons.ledger.is_saving(cx.key) {
            return Ok(None);
        }
        let is_urgent = self.progress.awaited > self.progress.stored
            || cx.is_winding_down
            || cx.commons.ledger.is_releasing(cx.key);
        // The end waits a little too, in which the kubelet learns that the last container has run and has a log.
        let gap = if self.run.is_finished() { Tempo::SHORTEST } else { self.tempo.gap() };
        let due = self.changed_at + gap;
        if !is_urgent && due > cx.now {
            return Ok(Some(due));
        }
        let mut head = Head::of(self.run.head());
        self.artifact_guard.apply(self.run.head(), &mut head);
        if self.run.is_finished() {
            head.annotations.insert(ENDED.to_owned(), record::ended_mark(&cx.key.uid, &self.doomed_claims));
        }
        let changed = std::mem::take(&mut self.changed_nodes);
        let changed = changed.iter().filter_map(|id| self.run.node(id).cloned()).collect();
        let amendment = self.record.write(cx, head, changed)?;
        self.writing = Some((self.progress.decided, amendment));
        self.tempo.began(cx.now);
        Ok(None)
    }
}
