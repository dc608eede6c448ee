//! A tree as rows, with the lines that join them.

use std::collections::BTreeMap;

use tiphys_api::workflow::{NodePhase, NodeStatus};
use tiphys_operations::nodes::{Place, Tree};

use crate::print::{Line, Tone, phase};

pub(crate) struct Row {
    pub(crate) branch: String,
    pub(crate) content: Content,
}

pub(crate) enum Content {
    Node(Place),
    /// How many of the siblings above are not shown, by phase.
    Hidden(BTreeMap<NodePhase, usize>),
}

/// The nodes that are shown, depth first. A node that shows nothing of what is in it gets no row to say so.
pub(crate) fn layout(tree: &Tree, is_shown: impl Fn(Place) -> bool) -> Vec<Row> {
    let mut rows = Vec::new();
    let roots = tree.roots().iter().rev().filter(|root| is_shown(**root));
    // Each row to come, with the indent of the rows below it.
    let mut stack: Vec<_> =
        roots.map(|root| (Row { branch: String::new(), content: Content::Node(*root) }, String::new())).collect();
    while let Some((row, indent)) = stack.pop() {
        if let Content::Node(place) = row.content {
            for (from_end, content) in contents(tree, place, &is_shown).into_iter().rev().enumerate() {
                let (branch, below) = if from_end == 0 { ("└─", "  ") } else { ("├─", "│ ") };
                stack.push((Row { branch: format!("{indent}{branch}"), content }, format!("{indent}{below}")));
            }
        }
        rows.push(row);
    }
    rows
}

fn contents(tree: &Tree, outer: Place, is_shown: impl Fn(Place) -> bool) -> Vec<Content> {
    let mut contents = Vec::new();
    let mut hidden = BTreeMap::new();
    for place in &tree[outer].nested {
        if is_shown(*place) {
            contents.push(Content::Node(*place));
        } else {
            *hidden.entry(tree[*place].node.phase).or_default() += 1;
        }
    }
    if !contents.is_empty() && !hidden.is_empty() {
        contents.push(Content::Hidden(hidden));
    }
    contents
}

/// A node's mark and name.
pub(crate) fn title(tree: &Tree, place: Place, running: &str) -> Line {
    let node = &tree[place].node;
    let (tone, label) = match node.phase {
        _ if place == 0 => (Tone::Strong, node.display_name.clone()),
        NodePhase::Pending | NodePhase::Skipped | NodePhase::Omitted => (Tone::Faint, tree.label(place)),
        _ => (Tone::Plain, tree.label(place)),
    };
    phase::mark(node, running).plain(" ").with(tone, label)
}

/// What there is to say about a node besides its phase.
pub(crate) fn remark(node: &NodeStatus) -> Line {
    let is_cached = node.memoization_status.as_ref().is_some_and(|memoization| memoization.hit);
    match node.message.as_str() {
        "" if is_cached => Line::of(Tone::Faint, "cached"),
        "" if node.is_daemoned() => Line::of(Tone::Faint, "daemon"),
        message => Line::of(if node.phase.failed_or_error() { Tone::Bad } else { Tone::Faint }, message),
    }
}
