//! The nodes of an earlier attempt that depend on a changed parameter, directly or through what others made.
//!
//! This walks the templates beside the nodes that they gave, and carries along the variables that differ. A value that
//! is made only of parameters is worked out both ways, so one that comes out the same changes nothing further.

mod calls;
mod changes;
mod loops;
mod start;
mod volumes;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;
use tiphys_api::json::Json;
use tiphys_api::workflow::{NodePhase, NodeType, Parameter, Workflow, WorkflowSpec, WorkflowStep};

use self::calls::Leaf;
use self::changes::{Changes, Reads};
use self::volumes::Volumes;
use super::catalog::{Catalog, Origin};
use super::nodes::{NodeIx, Nodes};
use super::plan::{Graph, Plan, Shape, Step};

#[derive(Default)]
pub(crate) struct Dependents {
    /// To be run anew, with all that they contain.
    pub(crate) removed: HashSet<NodeIx>,
    /// Templates and loops that have something new to do.
    pub(crate) reopened: HashSet<NodeIx>,
    /// Those of the reopened whose inputs change.
    pub(crate) rebound: HashSet<NodeIx>,
    /// For a group, the keys of the stored lists of items that no longer hold.
    pub(crate) relisted: HashMap<NodeIx, Vec<String>>,
    /// Tasks and step groups that come after something that runs again.
    pub(crate) following: HashSet<NodeIx>,
}

impl Dependents {
    /// `head` still has the old parameters.
    pub(crate) fn find(head: &Workflow, nodes: &Nodes, parameters: &[Parameter]) -> Self {
        let spec = head.status.stored_workflow_template_spec.as_deref().unwrap_or(&head.spec);
        let globals = start::global_changes(spec, parameters);
        let Some(entry) = nodes.by_name(head.name()).filter(|_| !globals.is_empty()) else { return Self::default() };
        let mut spec = WorkflowSpec { templates: Vec::new(), ..spec.clone() };
        start::pass_by_name(&mut spec, parameters);
        let WorkflowSpec { entrypoint, arguments, on_exit, hooks, .. } = spec.clone();
        let step = WorkflowStep { template: entrypoint, arguments, on_exit, hooks, ..WorkflowStep::default() };
        let step = Step::compile(step, &spec.arguments);
        let spec_json = spec.to_json();
        let mut spec_reads = start::pod_reads(&spec_json);
        spec_reads.add_json(&spec_json["volumes"]);
        let mut walk = Walk {
            nodes,
            catalog: Catalog::new(head),
            head: head.clone(),
            spec_json,
            spec_reads,
            spec,
            globals,
            leaves: HashMap::new(),
            rewritten: Volumes::default(),
            has_new_globals: true,
            found: Self::default(),
        };
        // A global output may be read anywhere, also by what was passed before it was found to change.
        while std::mem::take(&mut walk.has_new_globals) {
            let changes = walk.globals.clone();
            walk.rewritten = Volumes::default();
            walk.hooked(entry, &step, Caller { changes: &changes, origin: &Origin::Workflow, depth: 0 });
        }
        walk.found
    }
}

struct Walk<'a> {
    nodes: &'a Nodes,
    head: Workflow,
    /// Without its templates.
    spec: WorkflowSpec,
    spec_json: Value,
    /// All that a pod may read through the spec.
    spec_reads: Reads,
    catalog: Catalog,
    globals: Changes,
    leaves: HashMap<(Origin, String), Arc<Leaf>>,
    /// What the steps that run again, and come before the one being visited, may write to.
    rewritten: Volumes,
    has_new_globals: bool,
    found: Dependents,
}

#[derive(Clone, Copy)]
struct Caller<'a> {
    changes: &'a Changes,
    origin: &'a Origin,
    depth: u32,
}

/// Which of a step's variables may differ, as the rest of their names. An empty one stands for all.
#[derive(Default)]
struct Outcome(Vec<String>);

impl Outcome {
    fn anew() -> Self {
        Self(vec![String::new()])
    }

    fn is_touched(&self) -> bool {
        !self.0.is_empty()
    }
}

impl Walk<'_> {
    /// Visits a template's steps, each after those that it can see. Says whether any has something to do.
    fn flow(&mut self, node: NodeIx, plan: &Plan, changes: &mut Changes, origin: &Origin, depth: u32) -> bool {
        let nodes = self.nodes;
        let visit = |walk: &mut Self, changes: &mut Changes, step: &Step, owner: NodeIx, is_undecided: bool| {
            let name = format!("{}.{}", nodes[owner].name, step.name);
            let outcome = match nodes.by_name(&name) {
                Some(omitted) if is_undecided && nodes[omitted].phase == NodePhase::Omitted => walk.remove(omitted),
                _ => walk.step(&name, owner, step, Caller { changes, origin, depth }),
            };
            if outcome.0.iter().any(String::is_empty) {
                walk.note_writes(step, origin);
            }
            outcome.0.iter().for_each(|rest| _ = changes.unsettle(format!("{}.{}{rest}", plan.prefix(), step.name)));
            (nodes.by_name(&name), outcome.is_touched())
        };
        let (mut is_touched, mut after) = (false, self.rewritten.clone());
        match &plan.shape {
            Shape::Groups(groups) => {
                for (index, steps) in groups.iter().enumerate() {
                    let Some(group) = nodes.by_name(&format!("{}[{index}]", nodes[node].name)) else { break };
                    self.found.following.extend(is_touched.then_some(group));
                    let before = after.clone();
                    for step in &plan.steps[steps.clone()] {
                        is_touched |=
                            self.beside(&before, &mut after, |walk| visit(walk, changes, step, group, false)).1;
                    }
                }
            }
            Shape::Graph(graph) => {
                let mut is_stirred = vec![false; graph.tasks.len()];
                let mut rewritten = vec![after.clone(); graph.tasks.len()];
                for task in in_order(graph) {
                    let mut before = std::mem::take(&mut rewritten[task]);
                    graph.tasks[task].dependencies.iter().for_each(|&it| before.add(&rewritten[it]));
                    let follows = graph.tasks[task].dependencies.iter().any(|&it| is_stirred[it]);
                    let (node, touched) =
                        self.beside(&before, &mut after, |walk| visit(walk, changes, &plan.steps[task], node, follows));
                    rewritten[task].clone_from(&self.rewritten);
                    self.found.following.extend(node.filter(|_| follows));
                    is_stirred[task] = follows || touched;
                    is_touched |= touched;
                }
            }
        }
        self.rewritten = after;
        is_touched
    }

    fn step(&mut self, name: &str, owner: NodeIx, step: &Step, caller: Caller<'_>) -> Outcome {
        let nodes = self.nodes;
        let own = nodes.by_name(name);
        let Some(items) = &step.items else { return own.map(|it| self.hooked(it, step, caller)).unwrap_or_default() };
        let unchanged = loops::unchanged(items, caller.changes);
        let is_task = nodes[owner].type_ != NodeType::StepGroup;
        match own {
            // A loop that was skipped whole.
            Some(node) if nodes[node].type_ != NodeType::TaskGroup => {
                let is_open = unchanged.is_some() || caller.changes.affect(&Reads::of_text(&step.when));
                return if is_open { self.remove(node) } else { Outcome::default() };
            }
            Some(group) if unchanged.as_ref().is_some_and(|same| !same.contains(&true)) => return self.remove(group),
            None if is_task => return Outcome::default(),
            Some(_) | None => {}
        }
        let group = own.unwrap_or(owner);
        let mut changed = HashSet::new();
        if unchanged.is_some() {
            self.found.reopened.insert(group);
            self.found.relisted.entry(group).or_default().push(step.list_key());
            changed.insert(String::new());
        }
        let (before, mut after) = (self.rewritten.clone(), self.rewritten.clone());
        for (item, at) in nodes.members(group).filter_map(|it| Some((it, loops::position(&nodes[it], name)?))) {
            let is_same = unchanged.as_ref().is_none_or(|same| same.get(at) == Some(&true));
            let visit = |walk: &mut Self| if is_same { walk.hooked(item, step, caller) } else { walk.remove(item) };
            changed.extend(self.beside(&before, &mut after, visit).0);
        }
        self.rewritten = after;
        if changed.is_empty() && is_task { self.hooks(group, step, caller) } else { Outcome(Vec::from_iter(changed)) }
    }

    /// The hooks of a node that has something to do all go with its ending.
    fn hooked(&mut self, node: NodeIx, step: &Step, caller: Caller<'_>) -> Outcome {
        let outcome = self.call(node, step, caller);
        if outcome.is_touched() { outcome } else { self.hooks(node, step, caller) }
    }

    fn hooks(&mut self, subject: NodeIx, step: &Step, caller: Caller<'_>) -> Outcome {
        let nodes = self.nodes;
        let lifecycle = step.hooks.iter().map(|hook| (format!("hooks.{}", hook.call.name), hook));
        let mut is_touched = false;
        for (name, hook) in lifecycle.chain(step.exit.iter().map(|hook| ("onExit".to_owned(), hook))) {
            let is_undecided = caller.changes.affect(&Reads::of_expression(&hook.expression));
            is_touched |= match nodes.by_name(&format!("{}.{name}", nodes[subject].name)) {
                Some(node) if is_undecided => self.remove(node).is_touched(),
                Some(node) => self.call(node, &hook.call, caller).is_touched(),
                None => is_undecided,
            };
        }
        self.found.reopened.extend(nodes.owners(subject).next().filter(|_| is_touched));
        // No variable tells of a step's hooks.
        Outcome(Vec::from_iter(is_touched.then(|| ".hooks".to_owned())))
    }

    fn remove(&mut self, whole: NodeIx) -> Outcome {
        let nodes = self.nodes;
        let mut seen = HashSet::from([whole]);
        let mut unvisited = vec![whole];
        while let Some(node) = unvisited.pop() {
            for outputs in nodes[node].outputs.iter() {
                outputs.parameters.iter().for_each(|it| self.unsettle_global("parameters", &it.global_name));
                outputs.artifacts.iter().for_each(|it| self.unsettle_global("artifacts", &it.global_name));
            }
            let is_part = |it: &NodeIx| super::nodes::is_named_within(&nodes[*it].name, &nodes[whole].name);
            unvisited.extend(nodes.children(node).filter(is_part).filter(|&part| seen.insert(part)));
        }
        self.found.removed.insert(whole);
        Outcome::anew()
    }

    fn unsettle_global(&mut self, family: &str, name: &str) {
        self.has_new_globals |= !name.is_empty() && self.globals.unsettle(format!("workflow.outputs.{family}.{name}"));
    }
}

/// Each task after its dependencies.
fn in_order(graph: &Graph) -> Vec<usize> {
    let mut awaited: Vec<_> = graph.tasks.iter().map(|task| task.dependencies.len()).collect();
    let mut ready: Vec<_> = (0..awaited.len()).filter(|&task| awaited[task] == 0).collect();
    let mut order = Vec::with_capacity(awaited.len());
    while let Some(task) = ready.pop() {
        order.push(task);
        for &dependent in &graph.tasks[task].dependents {
            awaited[dependent] -= 1;
            ready.extend((awaited[dependent] == 0).then_some(dependent));
        }
    }
    order
}
