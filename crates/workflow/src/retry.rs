//! What `retry` does to a run's status: it takes away what failed or was cut off, and reopens what contained it.
//!
//! A run rebuilt from the result does that work again and keeps the rest.

use std::collections::{BTreeMap, HashSet};

use tiphys_api::names::label;
use tiphys_api::workflow::{Condition, NodePhase, NodeStatus, NodeType, Workflow, WorkflowPhase};

use crate::run::nodes::{NodeIx, Nodes, does_work, is_finished, is_named_within, was_daemon};

/// How the message of a pod that a stop cut off begins. The two spaces are Argo's.
pub(crate) const SHUTDOWN_MESSAGE: &str = "workflow shutdown with strategy:  ";

#[derive(Debug, Default)]
pub struct Rewound {
    /// The ids of the nodes whose pods, results and logs no longer belong to the run.
    pub removed: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RetryError {
    #[error("workflow {0} succeeded, so there is nothing to retry")]
    Succeeded(String),
}

/// Makes a failed, stopped or killed run ready to go on. No process may be running it.
pub fn rewind(workflow: &mut Workflow) -> Result<Rewound, RetryError> {
    if workflow.status.phase == WorkflowPhase::Succeeded {
        return Err(RetryError::Succeeded(workflow.name().to_owned()));
    }
    let stored = std::mem::take(&mut workflow.status.nodes);
    let nodes = Nodes::load(workflow.name(), stored);
    let plan = Rewind::plan(&nodes, workflow.name());
    workflow.status.nodes = plan.apply();
    let mut removed: Vec<_> = plan.removed.union(&plan.restarted).map(|&node| nodes[node].id.clone()).collect();
    removed.sort();

    workflow.spec.shutdown = None;
    let status = &mut workflow.status;
    if status.phase != WorkflowPhase::Unknown {
        status.phase = WorkflowPhase::Running;
    }
    // With a new start, `activeDeadlineSeconds` counts again.
    (status.started_at, status.finished_at, status.synchronization) = (None, None, None);
    status.message.clear();
    status.conditions.retain(|condition| condition.type_ != Condition::COMPLETED);
    if let Some(labels) = &mut workflow.metadata.labels {
        labels.remove(label::COMPLETED);
        labels.insert(label::PHASE.to_owned(), WorkflowPhase::Running.to_string());
    }
    Ok(Rewound { removed })
}

struct Rewind<'a> {
    nodes: &'a Nodes,
    removed: HashSet<NodeIx>,
    reopened: HashSet<NodeIx>,
    /// Daemons that ended with a template that is now reopened. They keep their place in the graph and run again.
    restarted: HashSet<NodeIx>,
}

impl<'a> Rewind<'a> {
    fn plan(nodes: &'a Nodes, workflow: &str) -> Self {
        let mut plan = Self { nodes, removed: HashSet::new(), reopened: HashSet::new(), restarted: HashSet::new() };
        let passed = passed(nodes);
        let is_open = |node: NodeIx| {
            let status = &nodes[node];
            let went_well = is_finished(status) && matches!(status.phase, NodePhase::Succeeded | NodePhase::Skipped);
            !went_well && (!passed.contains(&node) || !is_finished(status)) && !is_old_attempt(nodes, node)
        };
        for (node, status) in nodes.iter() {
            let is_due = is_open(node) && nodes.owners(node).all(is_open) && !plan.is_hook_of_settled(node, workflow);
            if was_daemon(status) {
                continue;
            } else if is_due || status.message.starts_with(SHUTDOWN_MESSAGE) {
                plan.redo(node);
            }
        }
        plan.remove_what_follows(workflow);
        plan.restart_daemons();
        plan
    }

    /// A hook that failed did not fail its step, so it runs again only if the step does. The workflow's exit handler is
    /// the exception, and so is a hook that was cut off.
    fn is_hook_of_settled(&self, node: NodeIx, workflow: &str) -> bool {
        let hooks =
            [node].into_iter().chain(self.nodes.owners(node)).map(|it| &self.nodes[it]).filter(|it| it.is_hook());
        let exit = format!("{workflow}.onExit");
        hooks
            .into_iter()
            .any(|hook| is_finished(hook) && hook.type_ != NodeType::Skipped && !hook.name.starts_with(&exit))
    }

    fn redo(&mut self, node: NodeIx) {
        let nodes = self.nodes;
        let is_leaf = |node: NodeIx| does_work(nodes[node].type_) || nodes[node].type_ == NodeType::Skipped;
        // A leaf goes with its retry node, so that it has all its attempts again. A container goes with its pod.
        let is_whole = |&owner: &NodeIx| is_leaf(owner) || nodes[owner].type_ == NodeType::Retry;
        if is_leaf(node) || nodes[node].synchronization_status.is_some() {
            let whole = nodes.owners(node).take_while(is_whole).last().unwrap_or(node);
            self.removed.insert(whole);
        } else {
            self.reopened.insert(node);
        }
        self.reopened.extend(nodes.owners(node));
    }

    /// What came after a removed node, and the hooks that reported on an ending that is now undone.
    fn remove_what_follows(&mut self, workflow: &str) {
        let nodes = self.nodes;
        let mut unvisited: Vec<_> = self.removed.drain().collect();
        for &node in self.reopened.iter().filter(|&&node| is_finished(&nodes[node])) {
            let is_outside = |child: &NodeIx| {
                nodes[*child].is_hook() && !nodes[*child].is_attempt()
                    || !is_named_within(&nodes[*child].name, &nodes[node].name)
            };
            unvisited.extend(nodes.children(node).filter(is_outside));
            let outbound = nodes[node].outbound_nodes.iter().filter_map(|id| nodes.by_id(id));
            let after = outbound.flat_map(|last| nodes.children(last));
            unvisited.extend(after.filter(|&next| !is_named_within(&nodes[next].name, &nodes[node].name)));
        }
        let entry = nodes.by_name(workflow);
        if entry.is_some_and(|entry| self.reopened.contains(&entry) || unvisited.contains(&entry)) {
            unvisited.extend(nodes.by_name(&format!("{workflow}.onExit")));
        }
        while let Some(node) = unvisited.pop() {
            if self.removed.insert(node) {
                unvisited.extend(nodes.children(node));
            }
        }
    }

    fn restart_daemons(&mut self) {
        let nodes = self.nodes;
        for (node, status) in nodes.iter().filter(|(_, status)| was_daemon(status)) {
            let boundary = nodes.by_id(&status.boundary_id);
            let is_needed = boundary.map_or(!is_finished(status), |boundary| self.reopened.contains(&boundary));
            if is_needed && !self.removed.contains(&node) && !is_old_attempt(nodes, node) {
                self.restarted.insert(node);
                self.reopened.extend(nodes.owners(node));
            }
        }
    }

    fn apply(&self) -> BTreeMap<String, NodeStatus> {
        let is_kept = |id: &String| self.nodes.by_id(id).is_some_and(|node| !self.removed.contains(&node));
        let kept = self.nodes.iter().filter(|(node, _)| !self.removed.contains(node)).map(|(node, status)| {
            let mut status = status.clone();
            status.children.retain(is_kept);
            status.outbound_nodes.retain(is_kept);
            if self.reopened.contains(&node) || self.restarted.contains(&node) {
                status.phase = if self.restarted.contains(&node) { NodePhase::Pending } else { NodePhase::Running };
                (status.finished_at, status.outputs, status.daemoned, status.task_result_synced) =
                    (None, None, None, None);
                status.message.clear();
                status.pod_ip.clear();
                status.outbound_nodes.clear();
            }
            (status.id.clone(), status)
        });
        kept.collect()
    }
}

fn is_old_attempt(nodes: &Nodes, node: NodeIx) -> bool {
    let retry = nodes.owners(node).next().filter(|&owner| nodes[owner].type_ == NodeType::Retry);
    retry.is_some_and(|retry| nodes.members(retry).next_back() != Some(node))
}

/// The nodes that the run got past: some step after them has succeeded. Their failure was allowed for, and running
/// them again would mean repeating that step.
fn passed(nodes: &Nodes) -> HashSet<NodeIx> {
    let mut parents = BTreeMap::<NodeIx, Vec<NodeIx>>::new();
    for (node, _) in nodes.iter() {
        nodes.children(node).for_each(|child| parents.entry(child).or_default().push(node));
    }
    let is_success = |node: &NodeStatus| {
        does_work(node.type_) && node.type_ != NodeType::Container && node.phase == NodePhase::Succeeded
    };
    let mut unvisited: Vec<_> = nodes.iter().filter(|(_, status)| is_success(status)).map(|(node, _)| node).collect();
    let (mut leads_to_success, mut passed) = (HashSet::new(), HashSet::new());
    while let Some(node) = unvisited.pop() {
        let status = &nodes[node];
        if status.is_hook() || !leads_to_success.insert(node) {
            continue;
        }
        for &parent in parents.get(&node).into_iter().flatten() {
            let left_behind = [parent].into_iter().chain(nodes.owners(parent));
            passed.extend(left_behind.take_while(|&it| !is_named_within(&status.name, &nodes[it].name)));
            unvisited.push(parent);
        }
    }
    passed
}
