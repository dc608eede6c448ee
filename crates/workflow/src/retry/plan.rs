//! Which nodes a retry removes, and which it reopens.

use std::collections::{BTreeMap, HashSet};

use tiphys_api::workflow::{NodePhase, NodeStatus, NodeType};

use super::{KEPT_MESSAGE, SHUTDOWN_MESSAGE};
use crate::run::dependents::Dependents;
use crate::run::nodes::{NodeIx, Nodes, does_work, is_finished, is_named_within, was_daemon};

pub(super) struct Rewind<'a> {
    nodes: &'a Nodes,
    removed: HashSet<NodeIx>,
    reopened: HashSet<NodeIx>,
    /// Daemons that ended with a template that is now reopened. They keep their place in the graph and run again.
    restarted: HashSet<NodeIx>,
    dependents: Dependents,
}

impl<'a> Rewind<'a> {
    /// What failed or was cut off, what `is_chosen`, and all that follows either.
    pub(super) fn of_failures(nodes: &'a Nodes, workflow: &str, is_chosen: &dyn Fn(&NodeStatus) -> bool) -> Self {
        let (removed, reopened, restarted, dependents) = Default::default();
        let mut plan = Self { nodes, removed, reopened, restarted, dependents };
        let passed = passed(nodes, is_chosen);
        let is_open = |node: NodeIx| {
            let status = &nodes[node];
            let went_well = is_finished(status) && matches!(status.phase, NodePhase::Succeeded | NodePhase::Skipped);
            !went_well && (!passed.contains(&node) || !is_finished(status)) && !is_old_attempt(nodes, node)
        };
        for (node, status) in nodes.iter() {
            let is_due = is_open(node) && nodes.owners(node).all(is_open) && !plan.is_hook_of_settled(node, workflow);
            if is_chosen(status) {
                plan.choose(node);
            } else if was_daemon(status) {
                continue;
            } else if is_due || status.message.starts_with(SHUTDOWN_MESSAGE) {
                plan.redo(node);
            }
        }
        plan.remove_what_follows(workflow);
        plan
    }

    /// Adds what reads a changed parameter. What merely follows that is kept.
    pub(super) fn add(&mut self, dependents: Dependents, workflow: &str) {
        let nodes = self.nodes;
        let owners = dependents.removed.iter().chain(&dependents.reopened).flat_map(|&node| nodes.owners(node));
        let reopened: HashSet<_> = owners.chain(dependents.reopened.iter().copied()).collect();
        let mut unvisited: Vec<_> = dependents.removed.iter().map(|&node| (node, node)).collect();
        for &node in reopened.iter().filter(|&&node| is_finished(&nodes[node])) {
            let hooks = nodes.children(node).filter(|&child| is_hook_of(&nodes[child], &nodes[node]));
            unvisited.extend(hooks.map(|hook| (hook, hook)));
        }
        if nodes.by_name(workflow).is_some_and(|it| reopened.contains(&it) || dependents.removed.contains(&it)) {
            unvisited.extend(nodes.by_name(&format!("{workflow}.onExit")).map(|exit| (exit, exit)));
        }
        while let Some((node, whole)) = unvisited.pop() {
            if self.removed.insert(node) {
                let parts = nodes.children(node).filter(|&it| is_named_within(&nodes[it].name, &nodes[whole].name));
                unvisited.extend(parts.map(|part| (part, whole)));
            }
        }
        self.reopened.extend(reopened);
        self.dependents = dependents;
    }

    pub(super) fn is_empty(&self) -> bool {
        self.removed.is_empty() && self.reopened.is_empty()
    }

    /// The nodes whose pods are of no more use.
    pub(super) fn discarded(&self) -> impl Iterator<Item = &NodeStatus> {
        self.removed.union(&self.restarted).map(|&node| &self.nodes[node])
    }

    /// The nodes that lose their outputs.
    pub(super) fn undone(&self) -> impl Iterator<Item = &NodeStatus> {
        self.discarded().chain(self.reopened.iter().map(|&node| &self.nodes[node]))
    }

    fn choose(&mut self, node: NodeIx) {
        let nodes = self.nodes;
        let whole = whole_of(nodes, node);
        if !nodes.owners(whole).any(|owner| is_old_attempt(nodes, owner)) {
            self.removed.insert(whole);
            self.reopened.extend(nodes.owners(whole));
        }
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
        if is_leaf(&nodes[node]) || nodes[node].synchronization_status.is_some() {
            self.removed.insert(whole_of(nodes, node));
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

    pub(super) fn restart_daemons(&mut self) {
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

    pub(super) fn apply(&self) -> BTreeMap<String, NodeStatus> {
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
            if self.dependents.rebound.contains(&node) {
                status.inputs = None;
            }
            if let Some((inputs, keys)) = status.inputs.as_mut().zip(self.dependents.relisted.get(&node)) {
                inputs.parameters.retain(|list| !keys.contains(&list.name));
            }
            if self.dependents.following.contains(&node) && !status.message.starts_with(KEPT_MESSAGE) {
                status.message.insert_str(0, KEPT_MESSAGE);
            }
            (status.id.clone(), status)
        });
        kept.collect()
    }
}

fn is_leaf(node: &NodeStatus) -> bool {
    does_work(node.type_) || node.type_ == NodeType::Skipped
}

/// A leaf goes with its retry node, so that it has all its attempts again. A container goes with its pod.
fn whole_of(nodes: &Nodes, node: NodeIx) -> NodeIx {
    let is_whole = |&owner: &NodeIx| is_leaf(&nodes[owner]) || nodes[owner].type_ == NodeType::Retry;
    nodes.owners(node).take_while(is_whole).last().unwrap_or(node)
}

fn is_hook_of(hook: &NodeStatus, subject: &NodeStatus) -> bool {
    hook.is_hook() && !hook.is_attempt() && is_named_within(&hook.name, &subject.name)
}

fn is_old_attempt(nodes: &Nodes, node: NodeIx) -> bool {
    let retry = nodes.owners(node).next().filter(|&owner| nodes[owner].type_ == NodeType::Retry);
    retry.is_some_and(|retry| nodes.members(retry).next_back() != Some(node))
}

/// The nodes that the run got past: some step after them has succeeded. Their failure was allowed for, and running
/// them again would mean repeating that step.
fn passed(nodes: &Nodes, is_chosen: &dyn Fn(&NodeStatus) -> bool) -> HashSet<NodeIx> {
    let mut parents = BTreeMap::<NodeIx, Vec<NodeIx>>::new();
    for (node, _) in nodes.iter() {
        nodes.children(node).for_each(|child| parents.entry(child).or_default().push(node));
    }
    let is_success = |node: &NodeStatus| {
        does_work(node.type_) && node.type_ != NodeType::Container && node.phase == NodePhase::Succeeded
    };
    // An omitted node has parts only if an earlier retry kept it, and then what it depends on failed.
    let counts =
        |node: NodeIx| !is_chosen(&nodes[node]) && nodes.owners(node).all(|it| nodes[it].phase != NodePhase::Omitted);
    let successes = nodes.iter().filter(|&(node, status)| is_success(status) && counts(node));
    let mut unvisited: Vec<_> = successes.map(|(node, _)| node).collect();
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
