//! Chooses the nodes to draw when not all fit: first what runs, then what failed, what waits, and what ended last.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};

use tiphys_api::workflow::NodePhase;
use tiphys_operations::nodes::{Place, Tree};

/// So that one loop cannot crowd out the rest of the run.
const MAX_SHOWN_ITEMS: usize = 12;

/// Lower is drawn sooner.
type Rank = (u8, isize);

/// The nodes to draw in `height` rows, counting one more for each node that shows only some of those in it.
pub(super) fn choose(tree: &Tree, height: usize) -> HashSet<Place> {
    let mut shown = HashSet::new();
    let mut shown_within: HashMap<Place, usize> = HashMap::new();
    let mut rows = 0;
    let mut candidates: BinaryHeap<_> = tree.roots().iter().map(|root| Reverse(((0, isize::MIN), *root))).collect();
    while let Some(Reverse((_, place))) = candidates.pop() {
        let parent = tree[place].parent;
        let cost = parent.map_or(1, |parent| {
            let (before, all) = (shown_within.get(&parent).copied().unwrap_or(0), tree[parent].nested.len());
            let rows_for = |count: usize| count + usize::from(count > 0 && count < all);
            rows_for(before + 1) - rows_for(before)
        });
        if rows + cost > height {
            continue;
        }
        rows += cost;
        shown.insert(place);
        if let Some(parent) = parent {
            *shown_within.entry(parent).or_default() += 1;
        }
        candidates.extend(best_within(tree, place, height).into_iter().map(Reverse));
    }
    shown
}

fn best_within(tree: &Tree, outer: Place, height: usize) -> Vec<(Rank, Place)> {
    let ranked = tree[outer].nested.iter().map(|place| (rank(tree, *place), *place));
    let (items, others) = ranked.partition(|(_, place)| tree[*place].node.name.ends_with(')'));
    [best(items, MAX_SHOWN_ITEMS), best(others, height)].concat()
}

fn best(mut ranked: Vec<(Rank, Place)>, count: usize) -> Vec<(Rank, Place)> {
    // A row that says "1 more" could as well show it.
    if ranked.len() > count + 1 {
        ranked.select_nth_unstable(count);
        ranked.truncate(count);
    }
    ranked
}

fn rank(tree: &Tree, place: Place) -> Rank {
    let (earliest_first, latest_first) = (place.cast_signed(), -place.cast_signed());
    match tree[place].node.phase {
        NodePhase::Running => (1, earliest_first),
        NodePhase::Failed | NodePhase::Error => (2, earliest_first),
        NodePhase::Pending => (3, earliest_first),
        // The outline of the run says more than the inside of a part that is over.
        NodePhase::Succeeded | NodePhase::Skipped | NodePhase::Omitted => {
            let is_buried = tree[place]
                .parent
                .is_some_and(|parent| tree[parent].parent.is_some() && tree[parent].node.phase == NodePhase::Succeeded);
            (4 + u8::from(is_buried), latest_first)
        }
    }
}

#[cfg(test)]
mod tests {
    use tiphys_api::workflow::{NodeStatus, NodeType};

    use super::super::rows::{self, Content};
    use super::*;

    /// Three loops of 1,000 items: all have succeeded, but one that runs and one that failed.
    fn large_run() -> Tree {
        let mut tree = Tree::new("wf");
        let mut put = |name: String, type_, phase| {
            tree.put(NodeStatus { id: name.clone(), name, type_, phase, ..NodeStatus::default() });
        };
        put("wf".into(), NodeType::Dag, NodePhase::Running);
        let loops = [("a", NodePhase::Failed), ("b", NodePhase::Running), ("c", NodePhase::Succeeded)];
        for (name, phase) in loops {
            put(format!("wf.{name}"), NodeType::TaskGroup, phase);
            for item in 0..1000 {
                put(
                    format!("wf.{name}({item})"),
                    NodeType::Pod,
                    if item == 500 { phase } else { NodePhase::Succeeded },
                );
            }
        }
        tree
    }

    #[test]
    fn the_rows_fit_any_height() {
        let tree = large_run();
        for height in 0..60 {
            let shown = choose(&tree, height);
            assert!(rows::layout(&tree, |place| shown.contains(&place)).len() <= height, "{height}");
        }
    }

    #[test]
    fn what_runs_and_what_failed_are_shown_and_the_rest_is_counted() {
        let tree = large_run();
        let shown = choose(&tree, 8);
        for id in ["wf.a(500)", "wf.b(500)"] {
            assert!(shown.contains(&tree.place_of(id).unwrap()), "{id}");
        }
        let hidden =
            rows::layout(&tree, |place| shown.contains(&place)).into_iter().filter_map(|row| match row.content {
                Content::Hidden(phases) => Some(phases.values().sum::<usize>()),
                Content::Node(_) => None,
            });
        assert_eq!(hidden.collect::<Vec<_>>(), [999, 999]);
    }
}
