//! A call of a steps or DAG template, as its steps see it.

use std::cell::{OnceCell, RefCell};
use std::collections::HashSet;
use std::sync::Arc;

use tiphys_api::workflow::NodePhase;

use super::catalog::Definition;
use super::nodes::{NodeIx, Nodes};
use super::plan::{Graph, Plan, Shape};
use super::scheduler::FrameId;
use super::variables::{Aggregate, Locals};
use crate::depends::TaskResult;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct BoundaryId(pub(super) usize);

/// Where a call is made.
#[derive(Clone, Copy, Default)]
pub(super) struct Site {
    pub(super) boundary: Option<BoundaryId>,
    /// The nearest template with `failFast` that can stop this call.
    pub(super) guard: Option<BoundaryId>,
    /// Part of an exit handler, which outlives a stop and the workflow's deadline.
    pub(super) on_exit: bool,
    pub(super) depth: u32,
}

pub(super) struct Boundary {
    pub(super) frame: FrameId,
    pub(super) node: NodeIx,
    pub(super) definition: Arc<Definition>,
    pub(super) plan: Arc<Plan>,
    pub(super) locals: Locals,
    /// Where this template was called from.
    pub(super) site: Site,
    /// One for each step of the plan.
    pub(super) outcomes: Vec<Outcome>,
    /// It has `failFast`, and a step has failed.
    pub(super) halted: bool,
    pub(super) daemons: Vec<FrameId>,
    /// Pairs of task and ancestor found so far, which cut later searches short.
    pub(super) known_ancestors: RefCell<HashSet<(usize, usize)>>,
}

/// What became of a step. Empty until it is settled.
#[derive(Default)]
pub(super) struct Outcome {
    /// For a loop, the group's node.
    pub(super) node: Option<NodeIx>,
    pub(super) looped: Option<Box<Looped>>,
    /// Says which outputs a step that gave none would have had.
    pub(super) definition: Option<Arc<Definition>>,
}

pub(super) struct Looped {
    pub(super) items: Vec<NodeIx>,
    aggregate: OnceCell<Aggregate>,
}

impl Looped {
    pub(super) fn new(items: Vec<NodeIx>) -> Self {
        Self { items, aggregate: OnceCell::new() }
    }

    pub(super) fn aggregate(&self, nodes: &Nodes) -> &Aggregate {
        self.aggregate.get_or_init(|| Aggregate::of(self.items.iter().map(|&item| &nodes[item])))
    }
}

impl Outcome {
    /// The nodes that stand for the step in its group.
    pub(super) fn nodes(&self) -> &[NodeIx] {
        match &self.looped {
            Some(looped) if !looped.items.is_empty() => &looped.items,
            _ => self.node.as_slice(),
        }
    }
}

impl Boundary {
    /// Whether step `viewer` may use the variables of step `other`: only of what must have come before it, so that no
    /// value depends on a race.
    pub(super) fn sees(&self, viewer: usize, other: usize) -> bool {
        match &self.plan.shape {
            Shape::Groups(groups) => {
                groups.get(groups.partition_point(|group| group.end <= viewer)).is_some_and(|own| other < own.start)
            }
            Shape::Graph(graph) => self.has_ancestor(graph, viewer, other),
        }
    }

    fn has_ancestor(&self, graph: &Graph, task: usize, ancestor: usize) -> bool {
        if graph.tasks[ancestor].dependents.binary_search(&task).is_ok() {
            return true;
        }
        let mut known = self.known_ancestors.borrow_mut();
        let (mut unvisited, mut visited) = (vec![task], HashSet::new());
        while let Some(next) = unvisited.pop() {
            if known.contains(&(next, ancestor)) || graph.tasks[ancestor].dependents.binary_search(&next).is_ok() {
                known.insert((task, ancestor));
                return true;
            }
            unvisited.extend(graph.tasks[next].dependencies.iter().filter(|&&above| visited.insert(above)));
        }
        false
    }

    /// Whether the `depends` or `dependencies` of a task whose dependencies are settled lets it run.
    pub(super) fn depends_holds(&self, task: usize, nodes: &Nodes) -> bool {
        let Some(edges) = self.plan.graph().map(|graph| &graph.tasks[task]) else { return true };
        let mut holds = |at: usize, result| self.has_result(edges.dependencies[at], result, nodes);
        match &edges.depends {
            Some(depends) => depends.evaluate(&mut holds),
            None => (0..edges.dependencies.len()).all(|at| holds(at, None)),
        }
    }

    fn has_result(&self, task: usize, result: Option<TaskResult>, nodes: &Nodes) -> bool {
        let outcome = &self.outcomes[task];
        let Some(node) = outcome.node.map(|node| &nodes[node]) else { return false };
        let items = outcome.looped.as_ref().map_or(&[][..], |looped| &looped.items);
        match result {
            None => {
                matches!(node.phase, NodePhase::Succeeded | NodePhase::Skipped)
                    || node.is_daemoned()
                    || self.plan.steps[task].continue_on.covers(node.phase)
            }
            Some(TaskResult::Succeeded) => node.phase == NodePhase::Succeeded,
            Some(TaskResult::Failed) => node.phase == NodePhase::Failed,
            Some(TaskResult::Errored) => node.phase == NodePhase::Error,
            Some(TaskResult::Skipped) => node.phase == NodePhase::Skipped,
            Some(TaskResult::Omitted) => node.phase == NodePhase::Omitted,
            Some(TaskResult::Daemoned) => node.is_daemoned(),
            Some(TaskResult::AnySucceeded) => items.iter().any(|&item| nodes[item].phase == NodePhase::Succeeded),
            Some(TaskResult::AllFailed) => {
                !items.is_empty() && items.iter().all(|&item| nodes[item].phase == NodePhase::Failed)
            }
        }
    }
}
