//! The order in which a run's nodes began. A status does not record it, and its times count whole seconds.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use tiphys_api::workflow::{NodeStatus, Workflow};

/// Every node once, after the nodes that it is a child of.
pub(crate) fn in_order(workflow: &Workflow) -> Vec<&NodeStatus> {
    let nodes = &workflow.status.nodes;
    let mut parents_left: HashMap<&str, usize> = nodes.keys().map(|id| (id.as_str(), 0)).collect();
    for child in nodes.values().flat_map(|node| &node.children) {
        parents_left.entry(child).and_modify(|count| *count += 1);
    }
    let started = |node: &NodeStatus| node.started_at.as_ref().map(|time| time.0);
    let mut roots: Vec<_> = nodes.iter().filter(|(id, _)| parents_left[id.as_str()] == 0).collect();
    roots.sort_by_key(|(_, node)| (node.name != workflow.name(), started(node), node.name.len()));

    let mut order = Vec::with_capacity(nodes.len());
    let mut found = 0_usize;
    for (id, root) in roots {
        let mut ready = BinaryHeap::from([Reverse((started(root), found, id.as_str()))]);
        while let Some(Reverse((_, _, id))) = ready.pop() {
            order.push(&nodes[id]);
            for child in &nodes[id].children {
                let Some(count) = parents_left.get_mut(child.as_str()) else { continue };
                *count -= 1;
                if *count == 0 {
                    found += 1;
                    ready.push(Reverse((started(&nodes[child]), found, child)));
                }
            }
        }
    }
    // Only a damaged status has a cycle.
    order.extend(nodes.iter().filter(|(id, _)| parents_left[id.as_str()] > 0).map(|(_, node)| node));
    order
}
