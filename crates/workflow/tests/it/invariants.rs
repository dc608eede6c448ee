//! What must hold of any run, checked from the outside.

use std::collections::{BTreeMap, BTreeSet};

use tiphys_api::workflow::{NodePhase, NodeStatus, NodeType, Workflow};

use crate::world::World;

fn is_final(node: &NodeStatus) -> bool {
    node.phase.is_fulfilled() && node.task_result_synced != Some(false)
}

/// At any moment.
pub(crate) fn check_limits(workflow: &Workflow, world: &World) {
    if let Some(limit) = workflow.spec.parallelism {
        let running = world.pods.values().filter(|pod| !pod.has_exited() && !pod.is_daemon).count();
        assert!(running <= usize::try_from(limit).unwrap(), "{running} pods run under parallelism {limit}");
    }
    let mut holders = BTreeMap::<String, usize>::new();
    for node in workflow.status.nodes.values() {
        let holds = !node.is_fulfilled() && node.synchronization_status.is_none() && !node.is_attempt();
        let template =
            workflow.spec.template(&node.template_name).filter(|_| holds && node.type_ != NodeType::TaskGroup);
        if let Some(locks) = template.and_then(|template| template.synchronization.as_ref()) {
            locks.mutexes.iter().for_each(|mutex| *holders.entry(mutex.name.clone()).or_default() += 2);
            *holders.entry("semaphore".to_owned()).or_default() += locks.semaphores.len();
        }
    }
    assert!(holders.values().all(|&weight| weight <= 2), "a lock has too many holders: {holders:?}");
}

/// Between one stored status and a later one.
pub(crate) fn check_finished_nodes_stand(before: &Workflow, after: &Workflow) {
    for old in before.status.nodes.values().filter(|node| is_final(node)) {
        let new = &after.status.nodes[&old.id];
        let essence = |node: &NodeStatus| (node.phase, node.message.clone(), node.inputs.clone(), node.outputs.clone());
        assert_eq!(essence(old), essence(new), "{} changed after it had finished", old.name);
    }
}

pub(crate) fn check_end(workflow: &Workflow, world: &World) {
    let nodes = &workflow.status.nodes;
    assert!(workflow.status.synchronization.is_none(), "a lock is still held");
    for node in nodes.values() {
        assert!(is_final(node), "{} is still {}", node.name, node.phase);
        let children: BTreeSet<_> = node.children.iter().collect();
        assert_eq!(children.len(), node.children.len(), "{} lists a child twice", node.name);
        assert!(children.iter().all(|child| nodes.contains_key(*child)), "{} lists a missing child", node.name);
        if node.type_ == NodeType::Pod && node.phase == NodePhase::Succeeded && node.memoization_status.is_none() {
            assert!(world.pods.contains_key(&node.name), "{} succeeded without a pod", node.name);
        }
    }
    let names: BTreeSet<_> = nodes.values().map(|node| &node.name).collect();
    for (name, pod) in &world.pods {
        assert!(names.contains(name), "the pod of {name} has no node");
        assert!(pod.has_exited() || pod.was_stopped, "the pod of {name} was left running");
    }
}

/// Without `retry`, every node ends by its own frame.
pub(crate) fn check_all_was_reached(workflow: &Workflow) {
    let swept = workflow.status.nodes.values().find(|node| node.message == "the workflow ended before this did");
    assert_eq!(swept.map(|node| &node.name), None);
}
