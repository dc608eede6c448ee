//! Cycles and ancestry in a graph of dependencies, without recursion: a chain may be 100,000 tasks long.

use std::collections::HashMap;

/// Nodes are indexes; each lists the nodes that it depends on.
pub(super) struct Graph {
    parents: Vec<Vec<usize>>,
    /// Every node, parents first, wherever no cycle prevents that.
    order: Vec<usize>,
    cycles: Vec<Vec<usize>>,
}

#[derive(Clone, Copy)]
enum Visit {
    Unseen,
    OnPath { depth: usize },
    Done,
}

impl Graph {
    pub(super) fn new(parents: Vec<Vec<usize>>) -> Self {
        let mut visits = vec![Visit::Unseen; parents.len()];
        let mut graph = Self { order: Vec::with_capacity(parents.len()), parents, cycles: Vec::new() };
        for root in 0..visits.len() {
            if matches!(visits[root], Visit::Unseen) {
                graph.explore(root, &mut visits);
            }
        }
        graph
    }

    fn explore(&mut self, root: usize, visits: &mut [Visit]) {
        let mut path = vec![(root, self.parents[root].iter())];
        // Cycles that share a node are mostly one mistake, and listing them all could take quadratic space.
        let mut first_unreported = 0;
        visits[root] = Visit::OnPath { depth: 0 };
        while let Some((node, parents)) = path.last_mut() {
            let Some(&parent) = parents.next() else {
                visits[*node] = Visit::Done;
                self.order.push(*node);
                path.pop();
                first_unreported = first_unreported.min(path.len());
                continue;
            };
            match visits[parent] {
                Visit::Unseen => {
                    visits[parent] = Visit::OnPath { depth: path.len() };
                    path.push((parent, self.parents[parent].iter()));
                }
                Visit::OnPath { depth } if depth >= first_unreported => {
                    self.cycles.push(path[depth..].iter().map(|(node, _)| *node).collect());
                    first_unreported = path.len();
                }
                Visit::OnPath { .. } | Visit::Done => {}
            }
        }
    }

    /// Cycles that share no node. Each node of one depends on the next, and the last on the first.
    pub(super) fn cycles(&self) -> &[Vec<usize>] {
        &self.cycles
    }

    /// Each `(node, parent)`.
    pub(super) fn edges(&self) -> impl Iterator<Item = (usize, usize)> {
        self.parents.iter().enumerate().flat_map(|(node, parents)| parents.iter().map(move |&parent| (node, parent)))
    }

    /// For each `(node, other)`, whether `other` is an ancestor of `node`.
    ///
    /// Ancestor sets would take quadratic space. Instead one sweep of the graph answers for 64 ancestors at once.
    pub(super) fn are_ancestors(&self, questions: &[(usize, usize)]) -> Vec<bool> {
        let mut answers = vec![false; questions.len()];
        let mut by_ancestor: HashMap<usize, Vec<usize>> = HashMap::new();
        for (question, &(_, ancestor)) in questions.iter().enumerate() {
            by_ancestor.entry(ancestor).or_default().push(question);
        }
        let by_ancestor: Vec<_> = by_ancestor.into_iter().collect();
        for batch in by_ancestor.chunks(u64::BITS as usize) {
            let mut own = vec![0u64; self.parents.len()];
            for (bit, (ancestor, _)) in batch.iter().enumerate() {
                own[*ancestor] = 1 << bit;
            }
            let mut inherited = vec![0u64; self.parents.len()];
            for &node in &self.order {
                inherited[node] = self.parents[node].iter().fold(0, |bits, &p| bits | own[p] | inherited[p]);
            }
            for &question in batch.iter().flat_map(|(_, questions)| questions) {
                let (node, ancestor) = questions[question];
                answers[question] = inherited[node] & own[ancestor] != 0;
            }
        }
        answers
    }
}

/// `a -> b -> a`, with the middle of a long cycle left out.
pub(super) fn describe_cycle<'a>(cycle: &[usize], name: impl Fn(usize) -> &'a str) -> String {
    const SHOWN: usize = 20;
    let mut names: Vec<String> = cycle.iter().take(SHOWN).map(|&node| name(node).to_owned()).collect();
    if cycle.len() > SHOWN {
        names.push(format!("({} more)", cycle.len() - SHOWN));
    }
    names.extend(cycle.first().map(|&node| name(node).to_owned()));
    names.join(" -> ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn separate_cycles_are_each_found_once() {
        let graph = Graph::new(vec![vec![1], vec![2, 0], vec![0], vec![3], vec![0, 5], vec![4]]);
        assert_eq!(graph.cycles(), [vec![0, 1, 2], vec![3], vec![4, 5]]);
    }

    #[test]
    fn a_diamond_is_no_cycle_and_its_sides_are_unrelated() {
        let graph = Graph::new(vec![vec![1, 2], vec![3], vec![3], vec![]]);
        assert!(graph.cycles().is_empty());
        assert_eq!(graph.are_ancestors(&[(0, 3), (1, 2), (3, 0), (0, 0)]), [true, false, false, false]);
    }

    #[test]
    fn ancestry_holds_along_a_very_long_chain() {
        let length = 100_000;
        let graph = Graph::new((1..=length).map(|next| if next < length { vec![next] } else { vec![] }).collect());
        let questions: Vec<_> = (0..200).map(|other| (100, other * 2)).collect();
        let expected: Vec<_> = questions.iter().map(|(node, other)| other > node).collect();
        assert_eq!(graph.are_ancestors(&questions), expected);
    }
}
