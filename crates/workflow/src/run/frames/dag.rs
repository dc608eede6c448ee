//! A DAG template: each task starts when the last of its dependencies settles.

use std::sync::Arc;

use tiphys_api::workflow::NodePhase;

use super::activation::Activation;
use super::flow::{Opened, blame};
use super::{Flow, Frame, kept};
use crate::run::context::{Context, Stop};
use crate::run::nodes::NodeIx;
use crate::run::plan::{Graph, Plan};
use crate::run::scheduler::{FrameId, Report, Signal};

pub(super) struct Dag {
    plan: Arc<Plan>,
    activation: Activation,
    opened: Option<Opened>,
    targets: Vec<usize>,
    /// For each task, how many of its dependencies have not settled. `None` if no target needs it.
    unsettled: Vec<Option<usize>>,
    /// In the order in which they settled, so each comes after its dependencies.
    settled: Vec<usize>,
    running: usize,
    cut_short: bool,
    hook_fault: Option<NodeIx>,
}

impl Frame for Dag {
    fn advance(&mut self, cx: &mut Context, me: FrameId, signal: Signal) -> Flow {
        let plan = Arc::clone(&self.plan);
        let Some(graph) = plan.graph() else { return Flow::Finished };
        let mut ready = Vec::new();
        match signal {
            Signal::Start => {
                self.opened = Some(Opened::new(cx, me, &self.activation, &plan));
                match self.choose_targets(graph) {
                    Ok(targets) => self.targets = targets,
                    Err(why) => return self.activation.finish(cx, me, NodePhase::Error, why),
                }
                self.unsettled = needed_by(graph, &self.targets);
                ready.extend((0..graph.tasks.len()).filter(|&task| self.unsettled[task] == Some(0)));
            }
            Signal::Child(task, Report::Settled(node)) => {
                self.running -= 1;
                self.settled.push(task);
                if let Some(opened) = &self.opened {
                    opened.record(cx, task, node);
                }
                for &dependent in &graph.tasks[task].dependents {
                    let Some(count) = &mut self.unsettled[dependent] else { continue };
                    *count -= 1;
                    ready.extend((*count == 0).then_some(dependent));
                }
            }
            Signal::Child(_, Report::Abandoned) => {
                self.running -= 1;
                self.cut_short = true;
            }
            // Tasks that wait for room must look at their `depends` again.
            Signal::DaemonLost(..) => cx.scheduler.wake_subtree(me),
            Signal::HookFault(node) => blame(cx, &mut self.hook_fault, node),
            _ => return Flow::Continue,
        }
        let Some(opened) = &self.opened else { return Flow::Continue };
        self.running += ready.len();
        for task in ready {
            let request = opened.request(cx, task, self.activation.node, self.parents(cx, opened, graph, task));
            kept::review_task(cx, &request);
            let frame = request.into_frame(cx);
            cx.scheduler.spawn(me, task, frame);
        }
        if self.running > 0 { Flow::Continue } else { self.close(cx, me, opened, graph) }
    }
}

impl Dag {
    pub(super) fn new(plan: Arc<Plan>, activation: Activation) -> Self {
        Self {
            plan,
            activation,
            opened: None,
            targets: Vec::new(),
            unsettled: Vec::new(),
            settled: Vec::new(),
            running: 0,
            cut_short: false,
            hook_fault: None,
        }
    }

    /// Those named by `target`, or else the tasks that nothing depends on, by name.
    fn choose_targets(&self, graph: &Graph) -> Result<Vec<usize>, String> {
        let named = self.activation.policy.dag.as_ref().map_or("", |dag| dag.target.trim());
        if named.is_empty() {
            let mut leaves: Vec<_> =
                (0..graph.tasks.len()).filter(|&it| graph.tasks[it].dependents.is_empty()).collect();
            leaves.sort_by_key(|&leaf| &self.plan.steps[leaf].name);
            return Ok(leaves);
        }
        let targets = named.split_whitespace().map(|name| self.plan.find(name).ok_or(name));
        targets.collect::<Result<_, _>>().map_err(|name| format!("target '{name}' is not a task of the DAG"))
    }

    fn parents(&self, cx: &Context, opened: &Opened, graph: &Graph, task: usize) -> Vec<NodeIx> {
        let dependencies = &graph.tasks[task].dependencies;
        if dependencies.is_empty() {
            return vec![self.activation.node];
        }
        let outcomes = &cx.boundary(opened.id).outcomes;
        dependencies.iter().filter_map(|&it| outcomes[it].node).flat_map(|node| cx.nodes.outbound(node)).collect()
    }

    fn close(&self, cx: &mut Context, me: FrameId, opened: &Opened, graph: &Graph) -> Flow {
        let outcomes = &cx.boundary(opened.id).outcomes;
        let last: Vec<_> = self.targets.iter().filter_map(|&target| outcomes[target].node).collect();
        let all: Vec<_> = outcomes.iter().filter_map(|outcome| outcome.node).collect();
        let was_interrupted = matches!(cx.stop(self.activation.site), Some(Stop::Shutdown(_)))
            && all.iter().any(|&node| cx.nodes[node].phase.failed_or_error());
        let ending = if let Some(hook) = self.hook_fault {
            (NodePhase::Error, format!("{}: {}", cx.nodes[hook].display_name, cx.nodes[hook].message))
        } else if cx.boundary(opened.id).halted || self.cut_short {
            (NodePhase::Failed, cx.halt_message())
        } else if last.len() < self.targets.len() || last.is_empty() && !graph.tasks.is_empty() {
            (NodePhase::Error, "the DAG's dependencies have a cycle".to_owned())
        } else if was_interrupted {
            (NodePhase::Failed, String::new())
        } else {
            (self.phase_of_targets(cx, opened, graph), String::new())
        };
        if ending.0 == NodePhase::Succeeded {
            // Of tasks that set the same global output, Argo lets the last one written have the last word.
            all.into_iter().for_each(|node| cx.export_outputs(node));
        }
        opened.close(cx, me, &self.activation, &last, ending)
    }

    /// Only the targets count, as in Argo, so a failure that a later task handles is none. A task that did not run
    /// takes on the failure of what it depends on.
    fn phase_of_targets(&self, cx: &Context, opened: &Opened, graph: &Graph) -> NodePhase {
        let outcomes = &cx.boundary(opened.id).outcomes;
        let mut phases = vec![NodePhase::Succeeded; graph.tasks.len()];
        let mut passed_on = vec![None; graph.tasks.len()];
        for &task in &self.settled {
            let Some(node) = outcomes[task].node else { continue };
            let own = cx.nodes[node].phase;
            if own.is_completed() {
                phases[task] = own;
                passed_on[task] = own.failed_or_error().then(|| last_failure_in(cx, node));
            } else {
                passed_on[task] = graph.tasks[task].dependencies.iter().find_map(|&it| passed_on[it]);
                phases[task] = passed_on[task].unwrap_or(NodePhase::Succeeded);
            }
        }
        let mut failures = (self.targets.iter())
            .filter(|&&target| !self.plan.steps[target].continue_on.covers(phases[target]))
            .map(|&target| phases[target])
            .filter(|phase| phase.failed_or_error());
        let failure = if graph.first_failure_wins { failures.next() } else { failures.next_back() };
        failure.unwrap_or(NodePhase::Succeeded)
    }
}

/// What a failed task passes on. Argo follows the graph, so an Error at the end of a Failed template stays an Error.
fn last_failure_in(cx: &Context, task: NodeIx) -> NodePhase {
    let mut last = cx.nodes.outbound(task).into_iter().map(|node| cx.nodes[node].phase);
    last.find(|phase| phase.failed_or_error()).unwrap_or(cx.nodes[task].phase)
}

/// The number of dependencies of each task that a target needs.
pub(in crate::run) fn needed_by(graph: &Graph, targets: &[usize]) -> Vec<Option<usize>> {
    let mut needed = vec![None; graph.tasks.len()];
    let mut unvisited = targets.to_vec();
    while let Some(task) = unvisited.pop() {
        let dependencies = &graph.tasks[task].dependencies;
        if needed[task].replace(dependencies.len()).is_none() {
            unvisited.extend(dependencies);
        }
    }
    needed
}
