//! The run state machine: events in, effects out.
//!
//! A run is a tree of [frames](frames), one for each thing in progress. An event wakes the one frame that it concerns,
//! and that frame tells its parent when it is done, so the cost of an event follows what it changes.
//!
//! There is no separate recovery code. A frame that finds its node in the status, or its pod among the facts, adopts
//! it and goes on from there; a new run is a rebuilt one that finds nothing. Whatever those cannot reproduce (the time,
//! the winner of a race) is stored first, through [`Effect::StoreStatus`].

mod arguments;
mod backlog;
mod boundary;
mod catalog;
mod commons;
mod context;
pub(crate) mod dependents;
mod estimate;
mod event;
mod facts;
mod frames;
mod gate;
mod item;
mod locks;
mod memo;
mod metrics;
pub(crate) mod nodes;
mod plan;
mod scheduler;
mod spec;
pub(crate) mod usage;
mod variables;

use std::sync::Arc;

use jiff::Timestamp;
use tiphys_api::workflow::{NodeStatus, Workflow, WorkflowSpec};

pub use self::backlog::{Backlog, Extent, Unstarted, backlogs, template_of};
pub use self::commons::{Answer, Ask, CacheEntry, CacheSlot, LOCKS_ANNOTATION, PLACE_HOLDER, Ruling};
use self::context::Context;
pub use self::estimate::Baseline;
pub use self::event::{Decision, Effect, Event, NodeSetting};
use self::frames::Root;
use self::locks::Locks;
pub use self::metrics::{Measure, MeasureKind};
pub use self::nodes::pod_name;
use self::scheduler::{FrameId, Signal};
pub use self::spec::merge_template_spec;
use crate::Library;
use crate::locks::Holdings;
use crate::pod::PodConfig;

/// A decision stops at so many effects or frame steps and asks to be continued at once. That bounds its memory, and
/// lets events and other runs in while a large loop unfolds.
const EFFECTS_PER_DECISION: usize = 128;
const STEPS_PER_DECISION: usize = 50_000;

/// One workflow in progress.
pub struct Run {
    cx: Context,
    root: Option<FrameId>,
}

impl Run {
    /// Starts `workflow`, or continues it from its status.
    ///
    /// To continue, observe every pod and result of the workflow before the first decision: a pod that the run has not
    /// heard of by then is taken not to exist.
    pub fn new(workflow: Workflow, library: Arc<Library>, config: Arc<PodConfig>) -> Self {
        Self { cx: Context::new(workflow, library, config), root: None }
    }

    /// Lets at most `limit` pods be unfinished at once, besides the workflow's own `parallelism`. Daemons that are
    /// ready do not count.
    #[must_use]
    pub fn with_pod_limit(mut self, limit: usize) -> Self {
        self.cx.gate.limit_pods(limit);
        self
    }

    /// Gives the workflow, and each node that has yet to end, the duration of its namesake as an estimate.
    pub fn estimate_from(&mut self, baseline: Arc<Baseline>) {
        estimate::adopt(&mut self.cx, baseline);
    }

    /// Leaves locks and caches to the driver, which gets [`Decision::asks`] and gives [`Event::Answered`]. The run starts
    /// out with `held`, whatever its status says.
    #[must_use]
    pub fn among_others(mut self, held: Holdings) -> Self {
        self.cx.locks = Locks::new(held, true);
        self
    }

    /// Later decisions use these snapshots. Templates that the run has already stored stay as they were.
    pub fn update(&mut self, library: Arc<Library>, config: Arc<PodConfig>) {
        (self.cx.library, self.cx.config) = (library, config);
    }

    /// Records a fact. Nothing follows from it until [`Run::decide`].
    pub fn observe(&mut self, event: Event) {
        match event {
            Event::ShutdownAsked(strategy) => self.cx.shut_down(strategy),
            Event::SuspendAsked(suspend) => self.cx.suspend(suspend),
            Event::PodChanged(pod) => {
                let Some(id) = facts::node_id_of(&pod, self.cx.head.name()) else { return };
                if self.root.is_none() && self.cx.is_settled(&id) {
                    // The order to stop it may have been lost with the process that gave it.
                    self.cx.stop_if_live(&pod);
                }
                self.cx.note(id, |seen| seen.pod_changed(pod));
            }
            Event::PodDelayed { node_id, message } => self.cx.note(node_id, |seen| seen.delay = Some(message)),
            Event::PodRefused { node_id, message } => self.cx.note(node_id, |seen| seen.refusal = Some(message)),
            Event::PodDeleted { node_id } => self.cx.note(node_id, |seen| seen.deleted = true),
            Event::ResultReported(result) => {
                let id = result.metadata.name.clone().unwrap_or_default();
                self.cx.note(id, |seen| seen.result = Some(result));
            }
            Event::HttpAnswered { node_id, result } => self.cx.note(node_id, |seen| seen.answer = Some(result)),
            Event::NodeSet { node_id, setting } => self.cx.note(node_id, |seen| seen.settings.push(setting)),
            Event::Resumed { node_id, outputs } => self.cx.note(node_id, |seen| seen.supplied = Some(outputs)),
            Event::Answered(Answer::Ruled { holder, ruling }) => self.cx.locks.ruled(holder, ruling),
            Event::Answered(Answer::Busy(lock, occupancy)) => {
                self.cx.locks.heard_of(&lock, occupancy).into_iter().for_each(|it| self.cx.scheduler.wake(it));
            }
            Event::Answered(Answer::Cached { node_id, entry }) => {
                self.cx.memos.answered(node_id, entry).into_iter().for_each(|it| self.cx.scheduler.wake(it));
            }
            Event::Answered(Answer::Unsaved { node_id, why }) => {
                self.cx
                    .nodes
                    .by_id(&node_id)
                    .into_iter()
                    .for_each(|it| self.cx.nodes.edit(it).message.clone_from(&why));
            }
        }
    }

    /// Works out what follows from the facts observed so far.
    pub fn decide(&mut self, now: Timestamp) -> Decision {
        self.cx.now = now;
        if self.root.is_none() && !self.is_finished() {
            self.root = Some(self.cx.scheduler.spawn_root(Root::default()));
        }
        self.cx.scheduler.fire_timers(now);
        let at_rest = self.work();
        let wake_at = if at_rest { self.cx.scheduler.next_timer() } else { Some(now) };
        self.cx.conclude(wake_at)
    }

    /// Steps frames until none can move, or the decision is full. Returns whether the run came to rest.
    fn work(&mut self) -> bool {
        for _ in 0..STEPS_PER_DECISION {
            if self.cx.effects.len() >= EFFECTS_PER_DECISION {
                return false;
            }
            match self.cx.scheduler.next_signal().or_else(|| self.next_grant()) {
                Some((id, signal)) => frames::step(&mut self.cx, id, signal),
                None => return true,
            }
        }
        false
    }

    /// Scarce things are handed out only when nothing else can move. By then a rebuilt run has counted all that it
    /// already holds, and every contender is in line.
    fn next_grant(&mut self) -> Option<(FrameId, Signal)> {
        let ruled = |frame| (frame, Signal::Ruled);
        let next = self.cx.locks.next_ruled().map(ruled);
        let next = next.or_else(|| Some((self.cx.gate.grant_next()?, Signal::Granted)));
        next.or_else(|| self.is_stalled().then(|| self.cx.locks.next_deadlocked())?.map(ruled))
    }

    /// Whether, once at rest, nothing but a lock can move it on.
    pub fn is_stalled(&self) -> bool {
        self.cx.busy == 0 && !self.cx.gate.is_suspended()
    }

    pub fn is_finished(&self) -> bool {
        self.cx.head.status.phase.is_completed()
    }

    /// The real-time gauges of the workflow and of its unfinished nodes.
    pub fn realtime_metrics(&self, now: Timestamp) -> Vec<Measure> {
        if self.is_finished() { Vec::new() } else { metrics::realtime(&self.cx, now) }
    }

    /// Whether this is a suspend node that goes on only with [`Event::Resumed`].
    pub fn awaits_resume(&self, node_id: &str) -> bool {
        self.cx.nodes.by_id(node_id).is_some_and(|node| self.cx.awaiting_user.contains(&node))
    }

    /// How many items of the loops within a node still wait for room. They have no nodes, so its progress lacks them.
    pub fn unstarted(&self, node_id: &str) -> u64 {
        self.cx.nodes.by_id(node_id).map_or(0, |node| self.cx.nodes.unstarted(node))
    }

    /// The Workflow without `status.nodes`.
    pub fn head(&self) -> &Workflow {
        &self.cx.head
    }

    /// The spec in effect, with global variables filled in and without `templates`. Empty before the first decision.
    pub fn spec(&self) -> &WorkflowSpec {
        &self.cx.spec
    }

    pub fn node(&self, id: &str) -> Option<&NodeStatus> {
        self.cx.nodes.by_id(id).map(|node| &self.cx.nodes[node])
    }

    /// In order of creation.
    pub fn nodes(&self) -> impl Iterator<Item = &NodeStatus> {
        self.cx.nodes.iter().map(|(_, status)| status)
    }

    /// The durable form, from which [`Run::new`] continues.
    pub fn to_workflow(&self) -> Workflow {
        let mut workflow = self.cx.head.clone();
        workflow.status.nodes = self.nodes().map(|node| (node.id.clone(), node.clone())).collect();
        workflow
    }
}
