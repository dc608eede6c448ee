//! An app's objects, each with what it owns and its copies below it.

use std::collections::HashMap;

use jiff::Timestamp;
use tiphys_api::cd::{Application, HealthStatusCode};
use tiphys_gitops::tree::{Node, Role};
use tiphys_operations::apps::{Outline, object_states};

use super::{columns, plain};
use crate::print::{Line, Tone, time};

pub(super) fn table(app: &Application, outline: &Outline, is_detailed: bool) -> Vec<Line> {
    let states = object_states(app);
    let messages: HashMap<_, _> = states.iter().map(|object| (&object.key, object.message())).collect();
    let nodes = &outline.tree.nodes;
    let rows = nodes.iter().zip(branches(nodes)).map(|(node, branch)| {
        let title = Line::of(Tone::Faint, branch).plain(format!("{}/{}", node.key.kind, node.key.name));
        let sync = super::sync(outline.sync.get(&node.key).copied());
        let message = remark(node).unwrap_or_else(|| plain(messages.get(&node.key).copied().unwrap_or_default()));
        let mut row = vec![title, sync, health(node)];
        row.extend(is_detailed.then(|| age(node)));
        row.extend([message, reason(node)]);
        row
    });
    columns(
        if is_detailed { "KIND/NAME STATUS HEALTH AGE MESSAGE REASON" } else { "KIND/NAME STATUS HEALTH MESSAGE" },
        rows,
    )
}

/// A copy may have the very kind and name of its original, so it says where it is.
fn remark(node: &Node) -> Option<Line> {
    let place = match node.key.namespace.as_str() {
        "" => "cluster-scoped copy".to_owned(),
        namespace => format!("copy in namespace {namespace}"),
    };
    match &node.role {
        Role::Copy => Some(Line::of(Tone::Warning, format!("{place}, not managed"))),
        Role::Stray(reason) => Some(Line::of(Tone::Warning, format!("{place}, not managed: {reason}"))),
        Role::Managed | Role::Child | Role::Orphan => None,
    }
}

/// The lines that lead to each of `nodes`, which come depth first.
pub(crate) fn branches(nodes: &[Node]) -> Vec<String> {
    // Going backwards: whether a later sibling has been seen, at each depth of the path to the node.
    let mut continues: Vec<bool> = Vec::new();
    let mut branches = Vec::new();
    for node in nodes.iter().rev() {
        continues.resize(node.depth + 1, false);
        let drawn = continues.iter().enumerate().skip(1).map(|(depth, goes_on)| match (depth == node.depth, goes_on) {
            (true, true) => "├─",
            (true, false) => "└─",
            (false, true) => "│ ",
            (false, false) => "  ",
        });
        branches.push(drawn.collect());
        continues[node.depth] = true;
    }
    branches.reverse();
    branches
}

pub(crate) fn health(node: &Node) -> Line {
    let judged = |summary: &std::sync::Arc<tiphys_gitops::resource::Summary>| Some(summary.health.as_ref()?.status);
    super::health(node.summary.as_ref().map_or(Some(HealthStatusCode::Missing), judged))
}

pub(crate) fn reason(node: &Node) -> Line {
    plain(node.summary.as_ref().and_then(|summary| summary.health.as_ref()).map_or("", |health| &health.message))
}

pub(crate) fn age(node: &Node) -> Line {
    let created_at = node.summary.as_ref().and_then(|summary| summary.created_at);
    plain(created_at.map(|time| time::whole(time.duration_until(Timestamp::now()))).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_branch_goes_on_only_to_a_later_sibling() {
        let node = |depth| Node { key: Default::default(), summary: None, depth, parent: None, role: Role::Child };
        let drawn = branches(&[0, 1, 2, 1, 2, 2, 0, 1].map(node));
        assert_eq!(drawn, ["", "├─", "│ └─", "└─", "  ├─", "  └─", "", "└─"]);
    }
}
