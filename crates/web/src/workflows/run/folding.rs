//! Which parts of a run are drawn. A drawing stays small however large the run is.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};

use tiphys_api::workflow::{NodePhase, NodeType};

use super::outline::{At, Outline, WHOLE};

/// Parts unfold by themselves until the drawing has this many.
const COMFORTABLE: usize = 48;
/// A template with at most this many tasks is drawn whole. Of a larger one, only some columns and rows are.
const MAX_WHOLE: usize = 120;
const MAX_COLUMNS: usize = 14;
const MAX_ROWS: usize = 6;
/// A loop with more items is folded, unless one has failed.
const FEW_ITEMS: usize = 4;

pub(super) enum Shown {
    Part(At),
    /// In place of parts that are left out.
    Rest(Vec<At>),
}

/// What is drawn within one part. An edge leads from an earlier position in `shown` to a later one.
pub(super) struct Interior {
    pub(super) shown: Vec<Shown>,
    pub(super) edges: BTreeSet<(usize, usize)>,
}

pub(super) struct Folding<'a> {
    outline: &'a Outline<'a>,
    /// The selected part and those that hold it.
    selected: HashSet<At>,
    pub(super) open: HashMap<At, Interior>,
}

impl<'a> Folding<'a> {
    /// `chosen` says of some parts whether the user wants them open.
    pub(super) fn new(outline: &'a Outline<'a>, selected: Option<At>, chosen: &HashMap<At, bool>) -> Self {
        let lineage = selected.into_iter().flat_map(|at| outline.lineage(at)).collect();
        let mut folding = Self { outline, selected: lineage, open: HashMap::new() };
        let (mut count, mut waiting) = (0, VecDeque::from([WHOLE]));
        while let Some(at) = waiting.pop_front() {
            let part = &outline[at];
            let holds_selected = folding.selected.contains(&at) && Some(at) != selected;
            let is_needed = at == WHOLE || holds_selected || outline[WHOLE].nested.first() == Some(&at);
            let wish = chosen.get(&at).copied().or(is_needed.then_some(true));
            if !wish.unwrap_or_else(|| count < COMFORTABLE && folding.is_worth_opening(at)) {
                continue;
            }
            let interior = folding.interior(at);
            if wish.is_none() && count + interior.shown.len() > COMFORTABLE || part.nested.is_empty() {
                continue;
            }
            count += interior.shown.len();
            let mut holders: Vec<_> = interior.parts().filter(|at| !outline[*at].nested.is_empty()).collect();
            holders.sort_by_key(|at| folding.interest(*at));
            waiting.extend(holders);
            folding.open.insert(at, interior);
        }
        folding
    }

    fn is_worth_opening(&self, at: At) -> bool {
        let (part, holder) = (&self.outline[at], &self.outline[self.outline[at].parent]);
        match part.node.type_ {
            NodeType::Retry => part.nested.iter().any(|attempt| !self.outline[*attempt].nested.is_empty()),
            NodeType::TaskGroup => part.nested.len() <= FEW_ITEMS || part.node.phase.failed_or_error(),
            _ => !holder.is_loop() || part.node.phase.failed_or_error(),
        }
    }

    /// Lower is more interesting.
    pub(super) fn interest(&self, at: At) -> u8 {
        let node = &self.outline[at].node;
        match node.phase {
            _ if self.selected.contains(&at) => 0,
            NodePhase::Running if node.type_ == NodeType::Suspend => 1,
            NodePhase::Failed | NodePhase::Error => 2,
            NodePhase::Running => 3,
            NodePhase::Pending => 4,
            NodePhase::Succeeded | NodePhase::Skipped | NodePhase::Omitted => 5,
        }
    }

    fn interior(&self, holder: At) -> Interior {
        let nested = &self.outline[holder].nested;
        let is_small = nested.len() <= if self.outline[holder].is_loop() { MAX_ROWS + 1 } else { MAX_WHOLE };
        let shown = if is_small { nested.iter().copied().map(Shown::Part).collect() } else { self.thinned(nested) };
        let mut positions = HashMap::with_capacity(nested.len());
        for (position, one) in shown.iter().enumerate() {
            match one {
                Shown::Part(at) => positions.extend([(*at, position)]),
                Shown::Rest(parts) => positions.extend(parts.iter().map(|at| (*at, position))),
            }
        }
        let pairs = nested.iter().flat_map(|at| self.outline[*at].after.iter().map(move |before| (before, at)));
        let edges = pairs.filter_map(|(before, at)| Some((*positions.get(before)?, *positions.get(at)?)));
        Interior { edges: edges.filter(|(from, to)| from < to).collect(), shown }
    }

    /// The most interesting rows of the most interesting columns, the first and the last among them.
    fn thinned(&self, nested: &[At]) -> Vec<Shown> {
        let columns = self.columns(nested);
        let mut by_interest: Vec<_> = (0..columns.len()).collect();
        by_interest.sort_by_cached_key(|index| {
            let from_an_end = (*index).min(columns.len() - 1 - index);
            (from_an_end > 0, columns[*index].iter().map(|at| self.interest(*at)).min(), from_an_end)
        });
        by_interest.truncate(MAX_COLUMNS);
        let mut shown = Vec::new();
        for (index, mut column) in columns.into_iter().enumerate() {
            if !by_interest.contains(&index) {
                match shown.last_mut() {
                    Some(Shown::Rest(rest)) if !by_interest.contains(&(index - 1)) => rest.extend(column),
                    _ => shown.push(Shown::Rest(column)),
                }
                continue;
            }
            column.sort_by_key(|at| self.interest(*at));
            let rest = (column.len() > MAX_ROWS + 1).then(|| column.split_off(MAX_ROWS));
            column.sort_unstable();
            shown.extend(column.into_iter().map(Shown::Part).chain(rest.map(Shown::Rest)));
        }
        shown
    }

    /// The parts by the length of the longest chain that leads to them.
    fn columns(&self, nested: &[At]) -> Vec<Vec<At>> {
        let (mut columns, mut depths) = (Vec::<Vec<At>>::new(), HashMap::<At, usize>::new());
        for at in nested {
            let depth = self.outline[*at].after.iter().filter_map(|before| Some(depths.get(before)? + 1)).max();
            let depth = depth.unwrap_or(0);
            depths.insert(*at, depth);
            columns.resize_with(columns.len().max(depth + 1), Vec::new);
            columns[depth].push(*at);
        }
        columns
    }
}

impl Interior {
    pub(super) fn parts(&self) -> impl Iterator<Item = At> {
        self.shown.iter().filter_map(|shown| match shown {
            Shown::Part(at) => Some(*at),
            Shown::Rest(_) => None,
        })
    }
}
