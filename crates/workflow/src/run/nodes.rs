//! The table of nodes: identity, containment, progress, and what changed.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Index;

use jiff::Timestamp;
use tiphys_api::k8s::{ObjectMeta, Time};
use tiphys_api::workflow::{NodePhase, NodeStatus, NodeType, Progress};

use crate::pod;

pub(super) const NOT_STARTED: Progress = Progress::new(0, 1);

/// How often a name can plausibly have collided.
const MAX_SALT: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct NodeIx(usize);

struct Entry {
    status: NodeStatus,
    /// The group, template or retry that contains this node. `children` cannot say: it also means "comes after".
    owner: Option<NodeIx>,
    /// The items of loops within this node that have no node yet.
    unstarted: u64,
    changed: bool,
}

pub(crate) struct Nodes {
    workflow: String,
    entries: Vec<Entry>,
    by_id: HashMap<String, NodeIx>,
    /// The nodes whose id is salted, by name.
    salted: HashMap<String, NodeIx>,
    failed: BTreeSet<NodeIx>,
    changed: Vec<NodeIx>,
    total: Progress,
}

/// An id is a 32-bit hash of the name, so a run of 100,000 nodes is likely to hold a collision. The later node hashes
/// its name with a salt.
fn with_salt(name: &str, salt: u32) -> Cow<'_, str> {
    if salt == 0 { name.into() } else { format!("{name}#{salt}").into() }
}

/// The name of the pod of a Pod node.
pub fn pod_name(workflow: &ObjectMeta, node: &NodeStatus) -> String {
    let template = node.template_ref.as_ref().map_or(&node.template_name, |reference| &reference.template);
    pod_name_for(workflow, &node.name, &node.id, template)
}

pub(super) fn pod_name_for(workflow: &ObjectMeta, node_name: &str, node_id: &str, template: &str) -> String {
    let workflow_name = workflow.name.as_deref().unwrap_or_default();
    let mut candidates = (0..MAX_SALT).map(|salt| with_salt(node_name, salt));
    let hashed = candidates.find(|name| pod::node_id(workflow_name, name) == node_id);
    pod::name(workflow, hashed.as_deref().unwrap_or(node_name), template)
}

/// Whether the node has a progress of its own rather than the sum of its parts'.
pub(crate) fn does_work(type_: NodeType) -> bool {
    matches!(type_, NodeType::Pod | NodeType::Container | NodeType::Suspend | NodeType::Http | NodeType::Plugin)
}

/// Finished for good. A stopped pod's node is not, until its pod has ended and reported.
pub(crate) fn is_finished(node: &NodeStatus) -> bool {
    node.phase.is_fulfilled() && node.task_result_synced != Some(false)
}

/// Only a daemon that became ready has an address.
pub(crate) fn was_daemon(node: &NodeStatus) -> bool {
    !node.pod_ip.is_empty()
}

/// Whether `inner` is named as a part of `outer`.
pub(crate) fn is_named_within(inner: &str, outer: &str) -> bool {
    inner.strip_prefix(outer).is_some_and(|rest| rest.starts_with(['.', '[', '(']))
}

impl Nodes {
    pub(crate) fn load(workflow: &str, stored: BTreeMap<String, NodeStatus>) -> Self {
        let mut statuses: Vec<_> = stored.into_values().collect();
        statuses.sort_by(|a, b| (&a.started_at, &a.name).cmp(&(&b.started_at, &b.name)));
        let mut nodes = Self {
            workflow: workflow.to_owned(),
            entries: Vec::with_capacity(statuses.len()),
            by_id: HashMap::with_capacity(statuses.len()),
            salted: HashMap::new(),
            failed: BTreeSet::new(),
            changed: Vec::new(),
            total: Progress::default(),
        };
        for status in statuses {
            nodes.register(status, None);
        }
        nodes.derive_owners();
        nodes.derive_sums();
        nodes
    }

    fn register(&mut self, status: NodeStatus, owner: Option<NodeIx>) -> NodeIx {
        let node = NodeIx(self.entries.len());
        self.by_id.insert(status.id.clone(), node);
        if status.id != pod::node_id(&self.workflow, &status.name) {
            self.salted.insert(status.name.clone(), node);
        }
        if status.phase.failed_or_error() {
            self.failed.insert(node);
        }
        self.entries.push(Entry { status, owner, unstarted: 0, changed: false });
        node
    }

    fn derive_owners(&mut self) {
        let by_id = &self.by_id;
        for entry in &mut self.entries {
            // Argo may list a child before it exists.
            entry.status.children.retain(|child| by_id.contains_key(child));
        }
        for at in 0..self.entries.len() {
            let node = &self.entries[at].status;
            // An owner's name is shorter, so that no stored status can make the chain of owners a cycle.
            let boundary = self.by_id(&node.boundary_id).filter(|&owner| self[owner].name.len() < node.name.len());
            self.entries[at].owner = boundary;
        }
        for group in (0..self.entries.len()).map(NodeIx) {
            for member in self.members(group).collect::<Vec<_>>() {
                self.entries[member.0].owner = Some(group);
            }
        }
    }

    fn derive_sums(&mut self) {
        for node in (0..self.entries.len()).map(NodeIx) {
            // `argo resume` finishes a node and leaves its progress as it was.
            let status = &self[node];
            let completed = Some(status.progress.unwrap_or(NOT_STARTED).completed());
            if does_work(status.type_) && status.phase == NodePhase::Succeeded && status.progress != completed {
                self.edit(node).progress = completed;
            }
        }
        let mut sums = vec![Progress::default(); self.entries.len()];
        for (at, entry) in self.entries.iter().enumerate().filter(|(_, entry)| does_work(entry.status.type_)) {
            let progress = entry.status.progress.unwrap_or_default();
            for owner in self.owners(NodeIx(at)) {
                sums[owner.0] = sums[owner.0] + progress;
            }
            self.total = self.total + progress;
        }
        for (at, sum) in sums.into_iter().enumerate() {
            let (status, sum) = (&self.entries[at].status, Some(sum).filter(|sum| sum.is_valid()));
            if !does_work(status.type_) && status.progress != sum {
                self.edit(NodeIx(at)).progress = sum;
            }
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (NodeIx, &NodeStatus)> {
        self.entries.iter().enumerate().map(|(at, entry)| (NodeIx(at), &entry.status))
    }

    pub(crate) fn by_id(&self, id: &str) -> Option<NodeIx> {
        self.by_id.get(id).copied()
    }

    pub(crate) fn by_name(&self, name: &str) -> Option<NodeIx> {
        let plain = self.by_id(&self.plain_id(name)).filter(|&node| self[node].name == name);
        plain.or_else(|| self.salted.get(name).copied())
    }

    pub(super) fn plain_id(&self, name: &str) -> String {
        pod::node_id(&self.workflow, name)
    }

    /// The id for a new node. `is_claimed` knows of the ids that pods hold without a node.
    pub(super) fn free_id(&self, name: &str, is_claimed: impl Fn(&str) -> bool) -> String {
        let ids = (0..MAX_SALT).map(|salt| self.plain_id(&with_salt(name, salt)));
        ids.into_iter().find(|id| !self.by_id.contains_key(id) && !is_claimed(id)).unwrap_or_else(|| name.to_owned())
    }

    /// The ids that nodes have in another workflow, by their present ones, given the names that they have there.
    pub(crate) fn ids_under(workflow: &str, nodes: impl Iterator<Item = (String, String)>) -> HashMap<String, String> {
        let (empty, mut taken) = (Self::load(workflow, BTreeMap::new()), BTreeSet::new());
        let ids = nodes.map(|(old, name)| {
            let id = empty.free_id(&name, |id| taken.contains(id));
            taken.insert(id.clone());
            (old, id)
        });
        ids.collect()
    }

    /// From the nearest outwards.
    pub(crate) fn owners(&self, node: NodeIx) -> impl Iterator<Item = NodeIx> {
        std::iter::successors(self.entries[node.0].owner, |owner| self.entries[owner.0].owner)
    }

    pub(crate) fn children(&self, node: NodeIx) -> impl DoubleEndedIterator<Item = NodeIx> {
        self[node].children.iter().filter_map(|id| self.by_id(id))
    }

    /// The steps of a step group, the items of a task group or the attempts of a retry.
    pub(crate) fn members(&self, group: NodeIx) -> impl DoubleEndedIterator<Item = NodeIx> {
        let status = &self[group];
        let is_group = matches!(status.type_, NodeType::StepGroup | NodeType::TaskGroup | NodeType::Retry);
        let candidates = if is_group { status.children.as_slice() } else { &[] };
        candidates.iter().filter_map(|id| self.by_id(id)).filter(move |&child| {
            let child = &self[child];
            let opener = if status.type_ == NodeType::StepGroup { '.' } else { '(' };
            child.name.strip_prefix(&status.name).is_some_and(|rest| rest.starts_with(opener))
        })
    }

    /// The nodes that whatever follows `node` hangs from, in Argo's graph.
    pub(super) fn outbound(&self, node: NodeIx) -> Vec<NodeIx> {
        let status = &self[node];
        let inner: Vec<_> = match status.type_ {
            NodeType::Steps | NodeType::Dag => {
                // Those of a stored status could be anything, the node itself included.
                let listed = status.outbound_nodes.iter().filter_map(|id| self.by_id(id));
                let inner = listed.filter(|&it| is_named_within(&self[it].name, &status.name));
                inner.flat_map(|it| self.outbound(it)).collect()
            }
            NodeType::StepGroup | NodeType::TaskGroup => self.members(node).flat_map(|it| self.outbound(it)).collect(),
            NodeType::Retry => self.members(node).next_back().into_iter().collect(),
            NodeType::Pod => self.last_containers(node),
            NodeType::Container | NodeType::Skipped | NodeType::Suspend | NodeType::Http | NodeType::Plugin => vec![],
        };
        if inner.is_empty() { vec![node] } else { inner }
    }

    fn last_containers(&self, pod: NodeIx) -> Vec<NodeIx> {
        // Containers are listed before the tasks that follow, of which there may be very many.
        let containers_after = |node| {
            let children = self.children(node).filter(|&child| !self[child].is_hook());
            children.take_while(|&child| self[child].type_ == NodeType::Container)
        };
        let mut found: BTreeSet<_> = containers_after(pod).collect();
        let mut unvisited: Vec<_> = found.iter().copied().collect();
        while let Some(container) = unvisited.pop() {
            unvisited.extend(containers_after(container).filter(|&next| found.insert(next)));
        }
        found.into_iter().filter(|&container| containers_after(container).next().is_none()).collect()
    }

    /// Whether the node, or one of its attempts, was a ready daemon at some time.
    pub(super) fn has_served_as_daemon(&self, node: NodeIx) -> bool {
        was_daemon(&self[node])
            || self[node].type_ == NodeType::Retry && self.members(node).any(|it| was_daemon(&self[it]))
    }

    pub(super) fn failed(&self) -> impl Iterator<Item = &NodeStatus> {
        self.failed.iter().map(|&node| &self[node])
    }

    pub(super) fn total_progress(&self) -> Progress {
        self.total
    }

    pub(super) fn insert(&mut self, status: NodeStatus, owner: Option<NodeIx>, parents: &[NodeIx]) -> NodeIx {
        for &parent in parents {
            self.edit(parent).children.push(status.id.clone());
        }
        let node = self.register(status, owner);
        if does_work(self.edit(node).type_) {
            self.set_progress(node, NOT_STARTED);
        }
        node
    }

    /// Every change goes through here, so none can miss being stored.
    pub(super) fn edit(&mut self, node: NodeIx) -> &mut NodeStatus {
        let entry = &mut self.entries[node.0];
        if !std::mem::replace(&mut entry.changed, true) {
            self.changed.push(node);
        }
        &mut entry.status
    }

    /// Sets the phase and message of a node that goes on. Returns whether the phase changed.
    pub(super) fn advance(&mut self, node: NodeIx, phase: NodePhase, message: &str) -> bool {
        let moved = self[node].phase != phase;
        if moved || self[node].message != message {
            let status = self.edit(node);
            status.phase = phase;
            message.clone_into(&mut status.message);
        }
        moved
    }

    pub(super) fn finish(&mut self, node: NodeIx, phase: NodePhase, message: impl Into<String>, at: Timestamp) {
        let status = self.edit(node);
        status.phase = phase;
        status.message = message.into();
        status.finished_at = Some(Time(at));
        status.daemoned = None;
        status.synchronization_status = None;
        if phase.failed_or_error() {
            self.failed.insert(node);
        } else if does_work(status.type_) {
            let progress = status.progress.unwrap_or(NOT_STARTED);
            self.set_progress(node, progress.completed());
        }
    }

    pub(super) fn set_progress(&mut self, node: NodeIx, progress: Progress) {
        let old = self[node].progress.unwrap_or_default();
        if old == progress {
            return;
        }
        let swap = |sum: Progress| {
            Progress::new(sum.done.saturating_sub(old.done), sum.total.saturating_sub(old.total)) + progress
        };
        self.edit(node).progress = Some(progress);
        self.total = swap(self.total);
        let mut next = self.entries[node.0].owner;
        while let Some(owner) = next {
            if !does_work(self[owner].type_) {
                let sum = &mut self.edit(owner).progress;
                *sum = Some(swap(sum.unwrap_or_default()));
            }
            next = self.entries[owner.0].owner;
        }
    }

    pub(super) fn unstarted(&self, node: NodeIx) -> u64 {
        self.entries[node.0].unstarted
    }

    pub(super) fn add_unstarted(&mut self, group: NodeIx, items: i64) {
        let mut next = Some(group);
        while let Some(node) = next {
            let entry = &mut self.entries[node.0];
            entry.unstarted = entry.unstarted.saturating_add_signed(items);
            next = entry.owner;
        }
    }

    pub(super) fn changed(&self) -> impl Iterator<Item = NodeIx> {
        self.changed.iter().copied()
    }

    pub(super) fn take_changed(&mut self) -> Vec<String> {
        let entries = &mut self.entries;
        let ids = self.changed.drain(..).map(|node| {
            entries[node.0].changed = false;
            entries[node.0].status.id.clone()
        });
        ids.collect()
    }
}

impl Index<NodeIx> for Nodes {
    type Output = NodeStatus;

    fn index(&self, node: NodeIx) -> &NodeStatus {
        &self.entries[node.0].status
    }
}
