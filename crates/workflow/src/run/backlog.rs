//! The steps that have no node yet, worked out from a stored status.

use std::collections::HashMap;

use tiphys_api::workflow::{NodeStatus, NodeType, Template, Workflow};

use super::catalog::Origin;
use super::item::Item;
use super::plan::{Items, Plan, Shape, Step};

/// Those of one steps or DAG node that is in progress.
pub struct Backlog<'w> {
    pub node: &'w NodeStatus,
    pub parallelism: Option<i64>,
    /// Its steps, tasks and items that are in progress.
    pub active: Vec<&'w NodeStatus>,
    pub steps: Vec<Unstarted>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Unstarted {
    pub name: String,
    pub extent: Extent,
    /// The first of the steps or tasks that must end before it, and how many they are. With none it waits only for room.
    pub after: (Vec<String>, usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    Whole,
    /// So many items of a loop that has begun. `None` if only the run knows the list, so there may be none.
    Items(Option<usize>),
}

const MAX_NAMED_DEPENDENCIES: usize = 20;

/// How far one step or task has come.
#[derive(Default)]
struct Seen {
    has_node: bool,
    items: usize,
    is_busy: bool,
}

/// In order of node id.
pub fn backlogs(workflow: &Workflow) -> Vec<Backlog<'_>> {
    let mut members = HashMap::<&str, Vec<&NodeStatus>>::new();
    for node in workflow.status.nodes.values() {
        members.entry(&node.boundary_id).or_default().push(node);
    }
    let open = workflow.status.nodes.values().filter(|node| {
        let is_flow = matches!(node.type_, NodeType::Steps | NodeType::Dag);
        is_flow && !node.phase.is_fulfilled() && node.synchronization_status.is_none()
    });
    open.filter_map(|node| backlog(workflow, node, members.get(node.id.as_str()).map_or(&[], Vec::as_slice))).collect()
}

/// The template that a node runs, with its tags unfilled.
pub fn template_of<'w>(workflow: &'w Workflow, node: &NodeStatus) -> Option<&'w Template> {
    let status = &workflow.status;
    if let Some(reference) = &node.template_ref {
        return status.stored_templates.get(&format!("{}/{}", Origin::of(reference), reference.template));
    }
    if node.template_name.is_empty() {
        // An owner's name is shorter, so no stored status can make this go round.
        let outer = status.nodes.get(&node.boundary_id).filter(|outer| outer.name.len() < node.name.len())?;
        let (name, template) = (step_of(outer, node)?.0, template_of(workflow, outer)?);
        let tasks = template.dag.iter().flat_map(|dag| &dag.tasks).map(|task| (&task.name, &task.inline));
        let steps = template.step_groups().iter().flatten().map(|step| (&step.name, &step.inline));
        return tasks.chain(steps).find(|(step, _)| *step == name)?.1.as_deref();
    }
    let stored = status.stored_templates.get(&format!("{}/{}", node.template_scope, node.template_name));
    let spec = status.stored_workflow_template_spec.as_deref().unwrap_or(&workflow.spec);
    stored.or_else(|| spec.template(&node.template_name))
}

fn backlog<'w>(workflow: &'w Workflow, node: &'w NodeStatus, members: &[&'w NodeStatus]) -> Option<Backlog<'w>> {
    let template = template_of(workflow, node)?;
    let plan = match &template.dag {
        Some(dag) => Plan::of_dag(dag.as_ref().clone(), &template.outputs, &<_>::default()).ok()?,
        None => Plan::of_steps(template.step_groups().to_vec(), &template.outputs, &<_>::default()),
    };
    let mut seen: Vec<_> = plan.steps.iter().map(|_| Seen::default()).collect();
    let mut active = Vec::new();
    for &member in members.iter().filter(|member| !member.is_attempt() && member.type_ != NodeType::StepGroup) {
        let Some((name, rest)) = step_of(node, member) else { continue };
        let Some(step) = plan.find(name).map(|at| &mut seen[at]) else { continue };
        step.has_node = true;
        step.items += usize::from(rest.starts_with('(') && !member.is_hook());
        step.is_busy |= !member.is_fulfilled();
        active.extend((!member.is_fulfilled() && member.type_ != NodeType::TaskGroup).then_some(member));
    }
    let unsettled = |steps: &mut dyn Iterator<Item = usize>| {
        let open: Vec<_> = steps.filter(|&at| seen[at].is_busy || !seen[at].has_node).collect();
        (open.iter().take(MAX_NAMED_DEPENDENCIES).map(|&at| plan.steps[at].name.clone()).collect(), open.len())
    };
    let fill = |text: &str| value_of(text, workflow, node, members).unwrap_or(text).to_owned();
    let mut steps = Vec::new();
    let mut add = |at: usize, after: &(Vec<String>, usize)| {
        let (step, seen) = (&plan.steps[at], &seen[at]);
        let extent = if seen.has_node { items_left(step, seen, &fill).map(Extent::Items) } else { Some(Extent::Whole) };
        steps.extend(extent.map(|extent| Unstarted { name: step.name.clone(), extent, after: after.clone() }));
    };
    match &plan.shape {
        Shape::Graph(graph) => {
            let target = template.dag.as_ref().map_or("", |dag| &dag.target);
            // A target with a tag in it is not found, and then all count.
            let targets: Option<Vec<_>> = target.split_whitespace().map(|name| plan.find(name)).collect();
            let needed = targets.filter(|all| !all.is_empty()).map(|all| super::frames::needed_by(graph, &all));
            for at in (0..plan.steps.len()).filter(|&at| needed.as_ref().is_none_or(|all| all[at].is_some())) {
                add(at, &unsettled(&mut graph.tasks[at].dependencies.iter().copied()));
            }
        }
        Shape::Groups(groups) => {
            let (mut after, current) =
                (<_>::default(), groups.iter().rposition(|it| it.clone().any(|at| seen[at].has_node)));
            for group in groups.iter().skip(current.unwrap_or(0)).filter(|group| !group.is_empty()) {
                group.clone().for_each(|at| add(at, &after));
                after = unsettled(&mut group.clone());
            }
        }
    }
    Some(Backlog { node, parallelism: template.parallelism, active, steps })
}

/// For a step that has begun. `None` if nothing of it is left to start.
fn items_left(step: &Step, seen: &Seen, fill: &dyn Fn(&str) -> String) -> Option<Option<usize>> {
    let total = match step.items.as_ref().filter(|_| seen.is_busy || seen.items > 0)? {
        Items::List(list) => list.as_array().map(Vec::len),
        Items::Param(text) => Item::parse_list(&fill(text)).ok().map(|items| items.len()),
        Items::Sequence(sequence) => Item::sequence(sequence).ok().map(|items| items.len()),
    };
    match total {
        Some(total) => Some(Some(total.saturating_sub(seen.items))).filter(|left| *left != Some(0)),
        None => seen.is_busy.then_some(None),
    }
}

/// That of a text which is one plain tag, for a parameter or for the output of a step in `outer`.
fn value_of<'w>(
    text: &str,
    workflow: &'w Workflow,
    outer: &'w NodeStatus,
    members: &[&'w NodeStatus],
) -> Option<&'w str> {
    let words: Vec<_> = text.trim().strip_prefix("{{")?.strip_suffix("}}")?.trim().split('.').collect();
    let outputs = |step| members.iter().find(|it| step_of(outer, it) == Some((step, "")))?.outputs.as_deref();
    let spec = workflow.status.stored_workflow_template_spec.as_deref().unwrap_or(&workflow.spec);
    let parameter = match words[..] {
        ["steps" | "tasks", step, "outputs", "result"] => return outputs(step)?.result.as_deref(),
        ["steps" | "tasks", step, "outputs", "parameters", name] => {
            outputs(step)?.parameters.iter().find(|it| it.name == name)
        }
        ["inputs", "parameters", name] => outer.inputs.as_ref()?.parameter(name),
        ["workflow", "parameters", name] => spec.arguments.parameter(name),
        _ => None,
    };
    parameter?.value.as_deref()
}

/// The name of the step or task of `outer` that a node belongs to, and what follows that in the node's name.
fn step_of<'n>(outer: &NodeStatus, node: &'n NodeStatus) -> Option<(&'n str, &'n str)> {
    let (_, rest) = node.name.strip_prefix(&outer.name)?.split_once('.')?;
    Some(rest.split_at(rest.find(['(', '.']).unwrap_or(rest.len())))
}
