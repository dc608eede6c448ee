//! A run as it is drawn: parts within parts, each after some of its siblings.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::ops::Index;

use jiff::Timestamp;
use tiphys_api::k8s::Time;
use tiphys_api::workflow::{DagTemplate, NodePhase, NodeStatus, NodeType, Workflow, WorkflowStep};
use tiphys_operations::nodes::Tree;
use tiphys_workflow::depends::Depends;
use tiphys_workflow::run::template_of;

/// Of a larger template, only what has begun is drawn.
const MAX_FORESEEN: usize = 120;

/// A part's position in an [`Outline`]. A part comes after those that hold it and those that it follows.
pub(super) type At = usize;

/// Holds the entrypoint, and the workflow's hooks and exit handler.
pub(super) const WHOLE: At = 0;

pub(super) struct Part<'a> {
    /// Made up for a loop among steps; and with no id for the whole, for the joint between two groups of steps, and for
    /// a step that is yet to come.
    pub(super) node: Cow<'a, NodeStatus>,
    pub(super) label: String,
    pub(super) parent: At,
    pub(super) nested: Vec<At>,
    pub(super) after: Vec<At>,
}

impl Part<'_> {
    pub(super) fn started(&self) -> Option<Timestamp> {
        self.node.started_at.as_ref().map(|time| time.0)
    }

    pub(super) fn finished(&self) -> Option<Timestamp> {
        self.node.finished_at.as_ref().map(|time| time.0)
    }

    pub(super) fn is_joint(&self) -> bool {
        self.node.type_ == NodeType::StepGroup
    }

    /// Whether it has run or runs, and so can be selected.
    pub(super) fn is_work(&self) -> bool {
        !self.node.id.is_empty()
    }

    pub(super) fn is_loop(&self) -> bool {
        self.node.type_ == NodeType::TaskGroup
    }
}

pub(super) struct Outline<'a> {
    parts: Vec<Part<'a>>,
    by_id: HashMap<Cow<'a, str>, At>,
}

impl<'a> Outline<'a> {
    pub(super) fn of(workflow: &'a Workflow, tree: &Tree) -> Self {
        let mut builder = Builder::default();
        let mut outline = Self { parts: Vec::with_capacity(tree.entries().len() + 1), by_id: HashMap::new() };
        outline.add(Cow::Owned(NodeStatus::default()), String::new(), WHOLE, Vec::new());
        let mut of_place = Vec::with_capacity(tree.entries().len());
        for (place, entry) in tree.entries().iter().enumerate() {
            let holder = entry.parent.map_or(WHOLE, |parent| of_place[parent]);
            let node = workflow.status.nodes.get(&entry.node.id);
            of_place.push(node.map_or(holder, |node| builder.put(&mut outline, node, tree.label(place), holder)));
        }
        outline.link_tasks(workflow);
        builder.loops.into_values().for_each(|at| outline.sum_up(at));
        for holder in 1..outline.parts.len() {
            let node = &outline[holder].node;
            let is_flowing = node.phase == NodePhase::Running && matches!(node.type_, NodeType::Dag | NodeType::Steps);
            let Some(template) = is_flowing.then(|| template_of(workflow, node)).flatten() else { continue };
            match &template.dag {
                Some(dag) => outline.foresee_tasks(holder, dag),
                None => outline.foresee_steps(
                    holder,
                    template.steps.as_deref().unwrap_or_default(),
                    builder.groups.remove(&holder).unwrap_or_default(),
                ),
            }
        }
        outline
    }

    pub(super) fn find(&self, id: &str) -> Option<At> {
        self.by_id.get(id).copied().filter(|at| self[*at].is_work())
    }

    /// Every part that stands for some work.
    pub(super) fn all(&self) -> impl Iterator<Item = At> {
        (1..self.parts.len()).filter(|at| self[*at].is_work())
    }

    pub(super) fn work_in(&self, holder: At) -> impl Iterator<Item = At> {
        self[holder].nested.iter().copied().filter(|at| self[*at].is_work())
    }

    /// A part, then each that holds it, without the whole.
    pub(super) fn lineage(&self, at: At) -> impl Iterator<Item = At> {
        std::iter::successors(Some(at), |at| Some(self[*at].parent)).take_while(|at| *at != WHOLE)
    }

    /// The parts that the run's end waited for: from the last to finish, back along what each followed.
    pub(super) fn critical_path(&self) -> Vec<At> {
        // Times are stored in whole seconds, so ties are common. The longer part then has more to gain.
        let rank = |at: &At| (self[*at].finished().unwrap_or(Timestamp::MAX), Reverse(self[*at].started()), *at);
        let latest = |among: &[At]| among.iter().copied().max_by_key(rank);
        let (mut path, mut holders) = (Vec::new(), vec![WHOLE]);
        while let Some(holder) = holders.pop() {
            let work: Vec<_> = self.work_in(holder).collect();
            let chain = std::iter::successors(latest(&work), |at| latest(&self[*at].after));
            for at in chain.filter(|at| self[*at].is_work()) {
                path.push(at);
                holders.push(at);
            }
        }
        path
    }

    fn add(&mut self, node: Cow<'a, NodeStatus>, label: String, parent: At, after: Vec<At>) -> At {
        let at = self.parts.len();
        let id = match &node {
            Cow::Borrowed(node) => Cow::Borrowed(node.id.as_str()),
            Cow::Owned(node) => Cow::Owned(node.id.clone()),
        };
        self.by_id.insert(id, at);
        if let Some(holder) = self.parts.get_mut(parent) {
            holder.nested.push(at);
        }
        self.parts.push(Part { node, label, parent, nested: Vec::new(), after });
        at
    }

    /// A status makes a task the child of the innermost last nodes of each task that it depends on.
    fn link_tasks(&mut self, workflow: &Workflow) {
        for node in workflow.status.nodes.values() {
            let Some(from) = self.find(&node.id) else { continue };
            for child in &node.children {
                let Some(to) = self.find(child) else { continue };
                let holder = self[to].parent;
                let is_task = matches!(self[holder].node.type_, NodeType::Dag | NodeType::Pod) && holder != WHOLE;
                let before = self.lineage(from).find(|at| self[*at].parent == holder);
                self.parts[to].after.extend(before.filter(|before| is_task && *before < to));
            }
        }
        for part in &mut self.parts {
            part.after.sort_unstable();
            part.after.dedup();
        }
    }

    fn foresee(&mut self, name: &str, holder: At, after: Vec<At>) -> At {
        let node = NodeStatus { type_: NodeType::Skipped, phase: NodePhase::Pending, ..NodeStatus::default() };
        self.add(Cow::Owned(node), name.to_owned(), holder, after)
    }

    /// With a `target`, some tasks never come.
    fn foresee_tasks(&mut self, holder: At, dag: &DagTemplate) {
        if !dag.target.is_empty() || dag.tasks.len() > MAX_FORESEEN {
            return;
        }
        let prefix = format!("{}.", self[holder].node.name);
        let name_of = |at: At| Some((self[at].node.name.strip_prefix(&prefix)?.to_owned(), at));
        let mut known: HashMap<_, _> = self.work_in(holder).filter_map(name_of).collect();
        let to_come = dag.tasks.iter().filter(|task| !known.contains_key(&task.name));
        let mut to_come: Vec<_> =
            to_come.filter_map(|task| Some((task, Depends::parse(&task.depends).ok()?))).collect();
        while let Some((index, after)) = to_come.iter().enumerate().find_map(|(index, (task, depends))| {
            let before = depends.tasks().iter().chain(&task.dependencies).map(|name| known.get(name).copied());
            Some((index, before.collect::<Option<Vec<_>>>()?))
        }) {
            let name = &to_come.remove(index).0.name;
            known.insert(name.clone(), self.foresee(name, holder, after));
        }
    }

    fn foresee_steps(&mut self, holder: At, steps: &[Vec<WorkflowStep>], mut begun: BTreeMap<usize, Group>) {
        let Some((number, mut last)) = begun.pop_last() else { return };
        for group in steps.iter().skip(number.saturating_add(1)).filter(|group| !group.is_empty()).take(MAX_FORESEEN) {
            let before = last.end(self, holder);
            let steps = group.iter().map(|step| self.foresee(&step.name, holder, vec![before])).collect();
            last = Group { steps, end: None };
        }
    }

    fn sum_up(&mut self, at: At) {
        let items = || self[at].nested.iter().map(|item| &self[*item]);
        let phase = items().map(|item| item.node.phase).min_by_key(|phase| urgency(*phase)).unwrap_or_default();
        let started = items().filter_map(Part::started).min().map(Time);
        let finished = items().map(Part::finished).collect::<Option<Vec<_>>>().and_then(|all| all.into_iter().max());
        let progress = items().filter_map(|item| item.node.progress).reduce(|sum, one| sum + one);
        let node = self.parts[at].node.to_mut();
        (node.phase, node.started_at, node.finished_at, node.progress) = (phase, started, finished.map(Time), progress);
    }
}

impl<'a> Index<At> for Outline<'a> {
    type Output = Part<'a>;

    fn index(&self, at: At) -> &Part<'a> {
        &self.parts[at]
    }
}

/// Of several phases, the lowest is the one that their group is in.
fn urgency(phase: NodePhase) -> u8 {
    match phase {
        NodePhase::Running => 0,
        NodePhase::Pending => 1,
        NodePhase::Error | NodePhase::Failed => 2,
        NodePhase::Succeeded => 3,
        NodePhase::Skipped | NodePhase::Omitted => 4,
    }
}

#[derive(Default)]
struct Builder<'a> {
    by_name: HashMap<&'a str, At>,
    loops: HashMap<&'a str, At>,
    /// For each steps node, its groups by their number.
    groups: HashMap<At, BTreeMap<usize, Group>>,
}

#[derive(Default)]
struct Group {
    steps: Vec<At>,
    /// What the steps of the next group follow.
    end: Option<At>,
}

impl<'a> Builder<'a> {
    fn put(&mut self, outline: &mut Outline<'a>, node: &'a NodeStatus, label: String, holder: At) -> At {
        let exit_of = || node.name.strip_suffix(".onExit").or_else(|| node.name.strip_suffix(".hooks.exit"));
        let at = match (node.is_hook().then(exit_of).flatten().and_then(|name| self.by_name.get(name)), holder) {
            (Some(&subject), _) => outline.add(Cow::Borrowed(node), label, outline[subject].parent, vec![subject]),
            (None, WHOLE) => outline.add(Cow::Borrowed(node), label, WHOLE, Vec::new()),
            (None, _) if outline[holder].node.type_ == NodeType::Steps => self.put_step(outline, node, label, holder),
            (None, _) => {
                let is_attempt = outline[holder].node.type_ == NodeType::Retry;
                let after = outline[holder].nested.last().copied().filter(|_| is_attempt).into_iter().collect();
                outline.add(Cow::Borrowed(node), label, holder, after)
            }
        };
        self.by_name.insert(&node.name, at);
        at
    }

    fn put_step(&mut self, outline: &mut Outline<'a>, node: &'a NodeStatus, label: String, holder: At) -> At {
        let loop_name = node.name.rfind('(').filter(|_| node.name.ends_with(')')).map(|open| &node.name[..open]);
        if let Some(&at) = loop_name.and_then(|name| self.loops.get(name)) {
            return outline.add(Cow::Borrowed(node), label, at, Vec::new());
        }
        let own_name = node.name.get(outline[holder].node.name.len()..).unwrap_or_default();
        let number = own_name.strip_prefix('[').and_then(|rest| rest.split(']').next()?.parse().ok()).unwrap_or(0);
        let groups = self.groups.entry(holder).or_default();
        let after = groups.range_mut(..number).next_back().map(|(_, before)| before.end(outline, holder));
        let (step, at) = if let Some(name) = loop_name {
            let id = format!("{}.loop", node.id);
            let group = NodeStatus { id, name: name.to_owned(), type_: NodeType::TaskGroup, ..NodeStatus::default() };
            let step_name = label.split('(').next().unwrap_or_default().to_owned();
            let step = outline.add(Cow::Owned(group), step_name, holder, after.into_iter().collect());
            self.loops.insert(name, step);
            (step, outline.add(Cow::Borrowed(node), label, step, Vec::new()))
        } else {
            let step = outline.add(Cow::Borrowed(node), label, holder, after.into_iter().collect());
            (step, step)
        };
        groups.entry(number).or_default().steps.push(step);
        at
    }
}

impl Group {
    /// Several steps end in a joint, so that two groups of n steps need 2n lines and not n².
    fn end(&mut self, outline: &mut Outline<'_>, holder: At) -> At {
        *self.end.get_or_insert_with(|| match self.steps[..] {
            [only] => only,
            _ => {
                let joint =
                    NodeStatus { type_: NodeType::StepGroup, phase: NodePhase::Succeeded, ..NodeStatus::default() };
                outline.add(Cow::Owned(joint), String::new(), holder, self.steps.clone())
            }
        })
    }
}
