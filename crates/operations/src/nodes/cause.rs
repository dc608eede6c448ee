//! Why a run failed.

use tiphys_api::workflow::{NodePhase, NodeType, Workflow};

use super::{Place, Tree};

/// The innermost node whose failure failed the run: not one that was retried or that the run went on from.
pub fn first_cause(workflow: &Workflow, tree: &Tree) -> Option<Place> {
    let mut cause = *tree.roots().iter().find(|root| failed(tree, **root))?;
    while let Some(inner) = cause_within(workflow, tree, cause) {
        cause = inner;
    }
    Some(cause)
}

fn cause_within(workflow: &Workflow, tree: &Tree, outer: Place) -> Option<Place> {
    let node = &tree[outer].node;
    let failures = tree[outer].nested.iter().copied().filter(|inner| failed(tree, *inner));
    match (node.type_, node.phase) {
        (NodeType::Retry, _) => return failures.max(),
        // The pod could not be run, and its containers only suffered from that.
        (NodeType::Pod, NodePhase::Error) => return None,
        _ => {}
    }
    let blamed = node.message.strip_prefix("child '").and_then(|rest| rest.strip_suffix("' failed"));
    failures.min_by_key(|inner| {
        let node = &tree[*inner].node;
        let finished = node.finished_at.as_ref().map(|time| time.0);
        (Some(node.id.as_str()) != blamed, was_tolerated(workflow, tree, *inner), finished.is_none(), finished)
    })
}

/// Whether a task that depends on this one ran all the same.
fn was_tolerated(workflow: &Workflow, tree: &Tree, place: Place) -> bool {
    let mut followers = workflow.status.nodes.get(&tree[place].node.id).into_iter().flat_map(|node| &node.children);
    followers.any(|id| {
        let sibling = tree.place_of(id).map(|other| &tree[other]).filter(|other| other.parent == tree[place].parent);
        sibling.is_some_and(|other| !other.node.is_hook() && other.node.phase != NodePhase::Omitted)
    })
}

fn failed(tree: &Tree, place: Place) -> bool {
    tree[place].node.phase.failed_or_error()
}
