//! Nodes nested by what contains them.
//!
//! A status links each node to those that follow it. Containment is in the names: `run[1].build(0:linux)(2)` is an
//! attempt of an item of a step of the run.

use std::collections::HashMap;
use std::ops::Index;

use tiphys_api::workflow::{NodeStatus, NodeType, Workflow};

use super::{brief, in_order, template_name};

/// A node's position in a [`Tree`]. Nodes that began earlier have lower ones.
pub type Place = usize;

#[derive(Debug)]
pub struct Entry {
    /// Only its [`brief`] fields are set.
    pub node: NodeStatus,
    pub parent: Option<Place>,
    pub nested: Vec<Place>,
}

/// Step groups are left out: their steps lie directly in the steps node. A hook lies beside what it is attached to.
#[derive(Debug)]
pub struct Tree {
    workflow_name: String,
    entries: Vec<Entry>,
    roots: Vec<Place>,
    by_name: HashMap<String, Place>,
    by_id: HashMap<String, Place>,
}

impl Tree {
    pub fn new(workflow_name: &str) -> Self {
        let (by_name, by_id) = (HashMap::new(), HashMap::new());
        Self { workflow_name: workflow_name.to_owned(), entries: Vec::new(), roots: Vec::new(), by_name, by_id }
    }

    pub fn of(workflow: &Workflow) -> Self {
        let mut tree = Self::new(workflow.name());
        for node in in_order(workflow) {
            tree.put(brief(node));
        }
        tree
    }

    /// Adds a node, after those that contain it, or replaces it. `None` for a step group.
    pub fn put(&mut self, node: NodeStatus) -> Option<Place> {
        if node.type_ == NodeType::StepGroup {
            return None;
        }
        if let Some(place) = self.place_of(&node.id) {
            self.entries[place].node = node;
            return Some(place);
        }
        let (place, parent) = (self.entries.len(), self.parent_for(&node));
        match parent {
            Some(parent) => self.entries[parent].nested.push(place),
            None => self.roots.push(place),
        }
        self.by_name.insert(node.name.clone(), place);
        self.by_id.insert(node.id.clone(), place);
        self.entries.push(Entry { node, parent, nested: Vec::new() });
        Some(place)
    }

    /// The container is the node with the longest name that this one's extends.
    fn parent_for(&self, node: &NodeStatus) -> Option<Place> {
        let mut name = node.name.as_str();
        let place = loop {
            // An item's text may hold dots and brackets, but no parentheses.
            let cut = if name.ends_with(')') { name.rfind('(') } else { name.rfind(['.', '[']) };
            name = &name[..cut?];
            if let Some(place) = self.by_name.get(name) {
                break *place;
            }
        };
        let rest = &node.name[name.len()..];
        let is_attached = node.is_hook() && (rest == ".onExit" || rest.starts_with(".hooks."));
        if is_attached { self[place].parent } else { Some(place) }
    }

    pub fn place_of(&self, node_id: &str) -> Option<Place> {
        self.by_id.get(node_id).copied()
    }

    /// The entrypoint, then the workflow's hooks and exit handler.
    pub fn roots(&self) -> &[Place] {
        &self.roots
    }

    /// In the order in which they began.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// A node, then each that contains it.
    pub fn lineage(&self, place: Place) -> impl Iterator<Item = Place> {
        std::iter::successors(Some(place), |place| self[*place].parent)
    }

    /// A node's display name, without the workflow's name, which is long and the same for all.
    pub fn label(&self, place: Place) -> String {
        let node = &self[place].node;
        let name = if node.display_name.is_empty() { &node.name } else { &node.display_name };
        match name.strip_prefix(&self.workflow_name).filter(|_| *name == node.name) {
            Some(rest) if rest.starts_with('.') => rest[1..].to_owned(),
            Some(rest) if !template_name(node).is_empty() => format!("{}{rest}", template_name(node)),
            _ => name.clone(),
        }
    }

    /// The labels that tell a node from all others, as in `test(1:arm).unit`.
    pub fn path(&self, place: Place) -> String {
        // The label of an attempt or an item repeats that of its group, and the entrypoint goes without saying.
        let adds_something = |outer: &Place| {
            let node = &self[*outer].node;
            let is_entrypoint = node.name == self.workflow_name;
            !is_entrypoint && !matches!(node.type_, NodeType::Retry | NodeType::TaskGroup)
        };
        let outer = self.lineage(place).skip(1).filter(adds_something);
        let mut labels: Vec<_> = std::iter::once(place).chain(outer).map(|place| self.label(place)).collect();
        labels.reverse();
        labels.join(".")
    }
}

impl Index<Place> for Tree {
    type Output = Entry;

    fn index(&self, place: Place) -> &Entry {
        &self.entries[place]
    }
}

#[cfg(test)]
mod tests {
    use tiphys_api::workflow::NodeFlag;

    use super::*;

    fn tree(nodes: &[(&str, &str, NodeType)]) -> Tree {
        let mut tree = Tree::new("wf");
        for (name, display_name, type_) in nodes {
            tree.put(NodeStatus {
                id: (*name).into(),
                name: (*name).into(),
                display_name: (*display_name).into(),
                type_: *type_,
                template_name: "main".into(),
                node_flag: Some(NodeFlag { hooked: name.ends_with("onExit"), retried: false }),
                ..NodeStatus::default()
            });
        }
        tree
    }

    #[test]
    fn nodes_nest_by_name_whatever_an_item_holds() {
        let tree = tree(&[
            ("wf", "wf", NodeType::Steps),
            ("wf[0]", "[0]", NodeType::StepGroup),
            ("wf[0].test(0:a.b[1])", "test(0:a.b[1])", NodeType::Dag),
            ("wf[0].test(0:a.b[1]).unit", "unit", NodeType::Retry),
            ("wf[0].test(0:a.b[1]).unit(0)", "unit(0)", NodeType::Pod),
        ]);
        let parents: Vec<_> = tree.entries().iter().map(|entry| entry.parent).collect();
        assert_eq!(parents, [None, Some(0), Some(1), Some(2)]);
        assert_eq!(tree.path(0), "main");
        assert_eq!(tree.path(3), "test(0:a.b[1]).unit(0)");
    }

    #[test]
    fn a_hook_lies_beside_what_it_is_attached_to() {
        let tree = tree(&[
            ("wf", "wf", NodeType::Dag),
            ("wf.a", "a", NodeType::Pod),
            ("wf.a.onExit", "a.onExit", NodeType::Pod),
            ("wf.onExit", "wf.onExit", NodeType::Pod),
        ]);
        assert_eq!(tree[0].nested, [1, 2]);
        assert_eq!(tree.roots(), [0, 3]);
        assert_eq!(tree.path(3), "onExit");
    }
}
