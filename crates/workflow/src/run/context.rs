//! The state that all frames of a run share.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use tiphys_api::k8s::{Pod, Time};
use tiphys_api::workflow::{Artifact, NodeStatus, Parameter, ShutdownStrategy, Workflow, WorkflowSpec};
use tiphys_template::{Evaluator, Variables};

use super::boundary::{Boundary, BoundaryId, Site};
use super::catalog::{Catalog, Definition, Origin};
use super::event::{Decision, Effect};
use super::facts::{self, Facts, Seen};
use super::gate::Gate;
use super::locks::Locks;
use super::memo::Memos;
use super::metrics::{self, Measure, Metered};
use super::nodes::{self, NodeIx, Nodes};
use super::scheduler::{FrameId, Scheduler};
use crate::Library;
use crate::locks::{Lock, holdings};
use crate::pod::PodConfig;

/// Nodes and waiting calls together. Recursion and nested loops multiply, so each being in bounds is not enough.
const MAX_SIZE: usize = 3_000_000;

/// What a value was made from that a rebuilt run would see differently.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Volatility {
    pub(super) clock: bool,
    /// State that steps beside this one change, such as a global output.
    pub(super) race: bool,
}

impl Volatility {
    pub(super) const CLOCK: Self = Self { clock: true, race: false };
    pub(super) const RACE: Self = Self { clock: false, race: true };

    pub(super) fn any(self) -> bool {
        self.clock || self.race
    }
}

/// Why work that has not finished must end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stop {
    Shutdown(ShutdownStrategy),
    Deadline,
    TooLarge,
}

impl Stop {
    pub(super) fn message(self) -> String {
        match self {
            Self::Shutdown(strategy) => format!("Stopped with strategy '{strategy}'"),
            Self::Deadline => "Step exceeded its deadline".to_owned(),
            Self::TooLarge => format!("the run is over the limit of {MAX_SIZE} nodes and waiting steps"),
        }
    }

    pub(super) fn pod_message(self) -> String {
        match self {
            Self::Shutdown(strategy) => format!("{}{strategy}", crate::retry::SHUTDOWN_MESSAGE),
            Self::Deadline | Self::TooLarge => self.message(),
        }
    }
}

pub(super) struct Context {
    /// Change it through [`Context::edit_head`].
    pub(super) head: Workflow,
    /// The effective spec, with global variables filled in and without `templates`.
    pub(super) spec: Arc<WorkflowSpec>,
    pub(super) library: Arc<Library>,
    pub(super) config: Arc<PodConfig>,
    pub(super) baseline: Option<Arc<super::Baseline>>,
    pub(super) catalog: Catalog,
    /// The global variables that never change.
    pub(super) globals: Variables,
    pub(super) evaluator: RefCell<Evaluator>,
    pub(super) nodes: Nodes,
    pub(super) boundaries: Vec<Boundary>,
    pub(super) scheduler: Scheduler,
    pub(super) facts: Facts,
    pub(super) gate: Gate,
    pub(super) locks: Locks,
    pub(super) memos: Memos,
    pub(super) metered: BTreeMap<NodeIx, Metered>,
    pub(super) measures: Vec<Measure>,
    pub(super) now: Timestamp,
    pub(super) effects: Vec<Effect>,
    /// How many frames wait for something outside the run that will come.
    pub(super) busy: usize,
    /// Daemons that no template contains, which end with the workflow.
    pub(super) root_daemons: Vec<FrameId>,
    pub(super) live_daemons: usize,
    /// Hooks to look at again when a global output changes.
    pub(super) output_watchers: BTreeSet<FrameId>,
    /// The suspend nodes that wait with no time set.
    pub(super) awaiting_user: HashSet<NodeIx>,
    too_large: bool,
    volatility: Cell<Volatility>,
    must_store: bool,
    head_changed: bool,
    warned: HashSet<String>,
}

impl Context {
    pub(super) fn new(mut head: Workflow, library: Arc<Library>, config: Arc<PodConfig>) -> Self {
        let stored = std::mem::take(&mut head.status.nodes);
        let nodes = Nodes::load(head.name(), stored);
        let mut gate = Gate::default();
        gate.set_suspended(head.spec.suspend == Some(true));
        let held = head.status.synchronization.as_ref().map(|it| holdings(it, head.namespace(), head.name()));
        Self {
            head,
            spec: Arc::default(),
            library,
            config,
            baseline: None,
            catalog: Catalog::default(),
            globals: Variables::new(),
            evaluator: RefCell::new(Evaluator::new()),
            memos: Memos::load(&nodes),
            metered: BTreeMap::new(),
            measures: Vec::new(),
            nodes,
            boundaries: Vec::new(),
            scheduler: Scheduler::default(),
            facts: Facts::default(),
            gate,
            locks: Locks::new(held.unwrap_or_default(), false),
            now: Timestamp::UNIX_EPOCH,
            effects: Vec::new(),
            busy: 0,
            root_daemons: Vec::new(),
            live_daemons: 0,
            output_watchers: BTreeSet::new(),
            awaiting_user: HashSet::new(),
            too_large: false,
            volatility: Cell::default(),
            must_store: false,
            head_changed: false,
            warned: HashSet::new(),
        }
    }

    pub(super) fn edit_head(&mut self) -> &mut Workflow {
        self.head_changed = true;
        &mut self.head
    }

    pub(super) fn set_label(&mut self, key: &str, value: &str) {
        self.edit_head().metadata.labels.get_or_insert_default().insert(key.to_owned(), value.to_owned());
    }

    pub(super) fn boundary(&self, id: BoundaryId) -> &Boundary {
        &self.boundaries[id.0]
    }

    pub(super) fn boundary_mut(&mut self, id: BoundaryId) -> &mut Boundary {
        &mut self.boundaries[id.0]
    }

    pub(super) fn definition(&mut self, origin: &Origin, name: &str) -> Result<Arc<Definition>, String> {
        if let Some(definition) = self.catalog.compiled(origin, name) {
            return Ok(definition);
        }
        let stored = self.head.status.stored_templates.len();
        let definition = self.catalog.compile(origin, name, &mut self.head, &self.spec, &self.library);
        if self.head.status.stored_templates.len() != stored {
            self.head_changed = true;
            self.store_first();
        }
        definition
    }

    /// Marks this decision as holding a choice that status, pods and results could not reproduce.
    pub(super) fn store_first(&mut self) {
        self.must_store = true;
    }

    pub(super) fn depends_on(&self, source: Volatility) {
        let so_far = self.volatility.get();
        self.volatility.set(Volatility { clock: so_far.clock || source.clock, race: so_far.race || source.race });
    }

    /// Runs `evaluate` and says what it depended on. That does not count against the decision unless the caller passes
    /// it on to [`Context::depends_on`].
    pub(super) fn trial<T>(&self, evaluate: impl FnOnce() -> T) -> (T, Volatility) {
        let outer = self.volatility.take();
        let value = evaluate();
        (value, self.volatility.replace(outer))
    }

    pub(super) fn warn(&mut self, node: Option<NodeIx>, message: String) {
        if self.warned.insert(message.clone()) {
            self.effects.push(Effect::Warn { node_id: node.map(|node| self.nodes[node].id.clone()), message });
        }
    }

    pub(super) fn is_settled(&self, node_id: &str) -> bool {
        self.nodes.by_id(node_id).is_some_and(|node| nodes::is_finished(&self.nodes[node]))
    }

    pub(super) fn note(&mut self, node_id: String, write: impl FnOnce(&mut Seen)) {
        if !self.is_settled(&node_id)
            && !self.head.status.phase.is_completed()
            && let Some(reader) = self.facts.note(node_id, write)
        {
            self.scheduler.wake(reader);
        }
    }

    /// Whether the node of this name has a pod, though the status may be too stale to show it.
    pub(super) fn has_pod(&self, name: &str) -> bool {
        !self.facts.is_empty() && self.facts.shows_a_pod(&self.nodes.plain_id(name), name)
    }

    /// The id that the node of this name has, or will get.
    pub(super) fn node_id(&self, name: &str) -> String {
        match self.nodes.by_name(name) {
            Some(node) => self.nodes[node].id.clone(),
            None => self.nodes.free_id(name, |id| self.facts.is_claimed_by_other(id, name)),
        }
    }

    /// Gives `status` its id, boundary, scope and start, and hangs it from `parents`.
    pub(super) fn add_node(
        &mut self,
        mut status: NodeStatus,
        site: Site,
        owner: Option<NodeIx>,
        parents: &[NodeIx],
    ) -> NodeIx {
        let boundary = site.boundary.map(|id| self.boundary(id));
        status.id = self.node_id(&status.name);
        status.started_at = Some(Time(self.now));
        status.estimated_duration = self.baseline.as_ref().map_or(0, |it| it.of_node(self.head.name(), &status.name));
        if status.boundary_id.is_empty() {
            status.boundary_id = boundary.map(|it| self.nodes[it.node].id.clone()).unwrap_or_default();
        }
        status.template_scope = match boundary.map_or(&Origin::Workflow, |it| &it.definition.origin) {
            Origin::Workflow if self.head.spec.workflow_template_ref.is_none() => format!("local/{}", self.head.name()),
            origin => origin.to_string(),
        };
        // That no daemon has died yet, and no step has tripped `failFast`, is a race that this node has won.
        if self.live_daemons > 0 || site.guard.is_some() || status.id != self.nodes.plain_id(&status.name) {
            self.store_first();
        }
        self.nodes.insert(status, owner, parents)
    }

    pub(super) fn request_locks(&mut self, frame: FrameId, holder: String, locks: Vec<Lock>) {
        let order = (self.head.spec.priority.or(self.spec.priority).unwrap_or(0), self.scheduler.rank(frame));
        self.locks.request(frame, holder, order, locks, &self.library);
    }

    pub(super) fn stop_pod(&mut self, name: String) {
        // Otherwise a rebuilt run would take the pod's end for a failure of its own.
        self.store_first();
        self.effects.push(Effect::StopPod { name });
    }

    pub(super) fn stop_if_live(&mut self, pod: &Pod) {
        if !facts::has_ended(pod) && pod.metadata.deletion_timestamp.is_none() {
            self.stop_pod(pod.metadata.name.clone().unwrap_or_default());
        }
    }

    pub(super) fn shut_down(&mut self, strategy: ShutdownStrategy) {
        let current = self.head.spec.shutdown;
        if current != Some(strategy) && current != Some(ShutdownStrategy::Terminate) {
            self.edit_head().spec.shutdown = Some(strategy);
            self.spec_edited();
        }
    }

    pub(super) fn suspend(&mut self, suspend: bool) {
        if self.gate.is_suspended() != suspend {
            self.gate.set_suspended(suspend);
            self.edit_head().spec.suspend = suspend.then_some(true);
            self.spec_edited();
        }
    }

    fn spec_edited(&mut self) {
        self.store_first();
        self.scheduler.wake_all();
    }

    pub(super) fn deadline(&self) -> Option<Timestamp> {
        let seconds = self.head.spec.active_deadline_seconds.or(self.spec.active_deadline_seconds)?;
        Some(later(self.head.status.started_at.as_ref()?.0, SignedDuration::from_secs(seconds)))
    }

    pub(super) fn stop(&self, site: Site) -> Option<Stop> {
        match self.head.spec.shutdown {
            _ if self.too_large => Some(Stop::TooLarge),
            Some(strategy @ ShutdownStrategy::Terminate) => Some(Stop::Shutdown(strategy)),
            _ if site.on_exit => None,
            Some(strategy @ ShutdownStrategy::Stop) => Some(Stop::Shutdown(strategy)),
            None => self.deadline().filter(|&deadline| deadline <= self.now).map(|_| Stop::Deadline),
        }
    }

    /// Whether nothing new may start here, because of `failFast` or the run's size.
    pub(super) fn is_halted(&self, site: Site) -> bool {
        let mut guards = std::iter::successors(site.guard, |&guard| self.boundary(guard).site.guard);
        self.too_large || guards.any(|guard| self.boundary(guard).halted)
    }

    pub(super) fn halt_message(&self) -> String {
        if self.too_large {
            return Stop::TooLarge.message();
        }
        "template has failed or errored children and failFast enabled".to_owned()
    }

    pub(super) fn check_size(&mut self) {
        if !self.too_large && self.nodes.len() + self.scheduler.live_frames() > MAX_SIZE {
            self.too_large = true;
            self.spec_edited();
        }
    }

    /// Publishes the node's outputs that have a `globalName`.
    pub(super) fn export_outputs(&mut self, node: NodeIx) {
        let Some(outputs) = &self.nodes[node].outputs else { return };
        let parameters = outputs.parameters.iter().filter(|it| !it.global_name.is_empty());
        let mut parameters =
            parameters.filter_map(|it| Some(Parameter::new(&it.global_name, it.value.as_ref()?))).peekable();
        let mut artifacts = outputs.artifacts.iter().filter(|it| !it.global_name.is_empty()).peekable();
        if parameters.peek().is_none() && artifacts.peek().is_none() {
            return;
        }
        let global = self.head.status.outputs.get_or_insert_default();
        for parameter in parameters {
            upsert(&mut global.parameters, parameter, |it| &it.name);
        }
        for artifact in artifacts {
            let name = artifact.global_name.clone();
            let artifact = Artifact { name, global_name: String::new(), path: String::new(), ..artifact.clone() };
            upsert(&mut global.artifacts, artifact, |it| &it.name);
        }
        self.head_changed = true;
        self.store_first();
        for watcher in std::mem::take(&mut self.output_watchers) {
            self.scheduler.wake(watcher);
        }
    }

    /// Brings the derived parts of the status up to date, and hands over what this decision produced.
    pub(super) fn conclude(&mut self, wake_at: Option<Timestamp>) -> Decision {
        metrics::measure_finished_nodes(self);
        let progress = Some(self.nodes.total_progress());
        if self.head.status.progress != progress {
            self.edit_head().status.progress = progress;
        }
        self.head_changed |= self.locks.update(&mut self.head.status.synchronization);
        let mut effects = std::mem::take(&mut self.effects);
        if std::mem::take(&mut self.must_store) | self.volatility.take().any() {
            effects.insert(0, Effect::StoreStatus);
        }
        let head_changed = std::mem::take(&mut self.head_changed);
        let (asks, measures) = (std::mem::take(&mut self.locks.asks), std::mem::take(&mut self.measures));
        Decision { effects, asks, measures, changed_nodes: self.nodes.take_changed(), head_changed, wake_at }
    }
}

/// A wait that overflows the calendar never ends.
pub(super) fn later(time: Timestamp, by: SignedDuration) -> Timestamp {
    time.checked_add(by).unwrap_or(if by.is_negative() { Timestamp::MIN } else { Timestamp::MAX })
}

fn upsert<T>(all: &mut Vec<T>, new: T, name: impl Fn(&T) -> &String) {
    match all.iter().position(|old| name(old) == name(&new)) {
        Some(at) => all[at] = new,
        None => all.push(new),
    }
}
