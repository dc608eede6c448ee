//! Places the boxes of a directed graph in columns, from left to right, and routes its edges between them.

use std::collections::BTreeSet;

const COLUMN_GAP: f32 = 44.0;
const ROW_GAP: f32 = 12.0;
/// An edge that passes a column gets a lane there. Past this many lanes, edges run behind the boxes.
const MAX_LANES: usize = 600;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Area {
    pub(super) x: f32,
    pub(super) y: f32,
    pub(super) width: f32,
    pub(super) height: f32,
}

impl Area {
    pub(super) fn sized(width: f32, height: f32) -> Self {
        Self { width, height, ..Self::default() }
    }

    pub(super) fn middle(&self) -> f32 {
        self.y + self.height / 2.0
    }
}

pub(super) struct Arrangement {
    pub(super) whole: Area,
    pub(super) boxes: Vec<Area>,
    /// Of each edge, as SVG path data.
    pub(super) routes: Vec<String>,
}

#[derive(Default)]
struct Vertex {
    area: Area,
    column: usize,
    before: Vec<usize>,
    behind: Vec<usize>,
}

/// An edge must lead from an earlier box to a later one.
pub(super) fn arrange(sizes: &[Area], edges: &BTreeSet<(usize, usize)>) -> Arrangement {
    let mut vertices: Vec<_> = sizes.iter().map(|area| Vertex { area: *area, ..Vertex::default() }).collect();
    for (from, to) in edges {
        vertices[*to].column = vertices[*to].column.max(vertices[*from].column + 1);
    }
    let chains: Vec<_> = edges.iter().map(|(from, to)| chain(&mut vertices, *from, *to, sizes.len())).collect();
    let mut columns = vec![Vec::new(); vertices.iter().map(|vertex| vertex.column + 1).max().unwrap_or(0)];
    vertices.iter().enumerate().for_each(|(index, vertex)| columns[vertex.column].push(index));

    let mut ends = Vec::<f32>::new();
    for column in &columns {
        let x = ends.last().map_or(0.0, |end| end + COLUMN_GAP);
        column.iter().for_each(|index| vertices[*index].area.x = x);
        ends.push(x + column.iter().map(|index| vertices[*index].area.width).fold(0.0, f32::max));
    }
    columns.iter_mut().for_each(|column| settle(&mut vertices, column, |vertex| &vertex.before));
    columns.iter_mut().rev().skip(1).for_each(|column| settle(&mut vertices, column, |vertex| &vertex.behind));
    columns.iter_mut().skip(1).for_each(|column| settle(&mut vertices, column, |vertex| &vertex.before));

    let top = vertices.iter().map(|vertex| vertex.area.y).fold(f32::INFINITY, f32::min);
    vertices.iter_mut().for_each(|vertex| vertex.area.y = (vertex.area.y - top).round());
    let height = vertices.iter().map(|vertex| vertex.area.y + vertex.area.height).fold(0.0, f32::max);
    Arrangement {
        whole: Area::sized(ends.last().copied().unwrap_or(0.0), height),
        routes: chains.iter().map(|chain| route(&vertices, chain, &ends)).collect(),
        boxes: vertices.iter().take(sizes.len()).map(|vertex| vertex.area).collect(),
    }
}

/// The vertices that an edge passes, with a new one in each column between its ends.
fn chain(vertices: &mut Vec<Vertex>, from: usize, to: usize, boxes: usize) -> Vec<usize> {
    let mut chain = vec![from];
    if vertices.len() - boxes < MAX_LANES {
        for column in vertices[from].column + 1..vertices[to].column {
            chain.push(vertices.len());
            vertices.push(Vertex { column, ..Vertex::default() });
        }
    }
    chain.push(to);
    for pair in chain.windows(2) {
        vertices[pair[0]].behind.push(pair[1]);
        vertices[pair[1]].before.push(pair[0]);
    }
    chain
}

/// Moves each vertex of a column as near to the middle of its neighbours as the others leave room for.
fn settle(vertices: &mut [Vertex], column: &mut [usize], neighbours: impl Fn(&Vertex) -> &Vec<usize>) {
    let wish = |index: usize| {
        let (vertex, near) = (&vertices[index], neighbours(&vertices[index]));
        let sum: f32 = near.iter().map(|other| vertices[*other].area.middle()).sum();
        if near.is_empty() { vertex.area.y + vertex.area.height / 2.0 } else { sum / near.len() as f32 }
    };
    let is_untouched =
        column.iter().all(|index| vertices[*index].area.y == 0.0 && neighbours(&vertices[*index]).is_empty());
    if !is_untouched {
        column.sort_by(|one, other| wish(*one).total_cmp(&wish(*other)));
    }
    // Vertices that would overlap become one stack, which lies where its members wish on average.
    let mut stacks: Vec<Stack> = Vec::new();
    for index in column.iter() {
        let height = vertices[*index].area.height;
        let mut stack = Stack { count: 1, height: height + ROW_GAP, wished_tops: wish(*index) - height / 2.0 };
        while let Some(above) = stacks.pop_if(|above| above.top() + above.height > stack.top()) {
            let wished_tops = above.wished_tops + stack.wished_tops - above.height * stack.count as f32;
            stack = Stack { count: above.count + stack.count, height: above.height + stack.height, wished_tops };
        }
        stacks.push(stack);
    }
    let mut members = column.iter();
    for stack in stacks {
        let mut y = stack.top();
        for index in members.by_ref().take(stack.count) {
            vertices[*index].area.y = y;
            y += vertices[*index].area.height + ROW_GAP;
        }
    }
}

struct Stack {
    count: usize,
    height: f32,
    /// The sum of where each member would have the stack's top.
    wished_tops: f32,
}

impl Stack {
    fn top(&self) -> f32 {
        self.wished_tops / self.count as f32
    }
}

/// Straight through a column, and curved between two.
fn route(vertices: &[Vertex], chain: &[usize], ends: &[f32]) -> String {
    let start = vertices[chain[0]].area;
    let curves = chain.windows(2).map(|pair| {
        let (from, to) = (&vertices[pair[0]], vertices[pair[1]].area);
        let (end, turn) = (ends[from.column], f32::midpoint(ends[from.column], to.x));
        format!("H{end}C{turn} {} {turn} {y} {} {y}", from.area.middle(), to.x, y = to.middle())
    });
    std::iter::once(format!("M{} {}", start.x + start.width, start.middle())).chain(curves).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diamond_is_symmetric() {
        let arranged = arrange(&[Area::sized(100.0, 40.0); 4], &[(0, 1), (0, 2), (1, 3), (2, 3)].into());
        let places: Vec<_> = arranged.boxes.iter().map(|area| (area.x, area.y)).collect();
        assert_eq!(places, [(0.0, 26.0), (144.0, 0.0), (144.0, 52.0), (288.0, 26.0)]);
    }

    #[test]
    fn boxes_never_overlap_and_edges_lead_to_the_right() {
        for seed in 1..50_usize {
            let sizes: Vec<_> = (0..30)
                .map(|at| Area::sized(80.0 + (at * seed % 5) as f32 * 30.0, 20.0 + (at * seed % 7) as f32 * 25.0))
                .collect();
            let edges = (0..30).flat_map(|from| (from + 1..30).map(move |to| (from, to)));
            let edges: BTreeSet<_> = edges.filter(|(from, to)| (from * 31 + to * seed) % 11 == 0).collect();
            let Arrangement { boxes, whole, .. } = arrange(&sizes, &edges);
            assert!(edges.iter().all(|(from, to)| boxes[*from].x + boxes[*from].width < boxes[*to].x));
            for (index, one) in boxes.iter().enumerate() {
                assert!(one.y >= 0.0 && one.y + one.height <= whole.height && one.x + one.width <= whole.width);
                let mut beside = boxes[..index].iter().filter(|other| other.x == one.x);
                assert!(beside.all(|other| other.y + other.height < one.y || one.y + one.height < other.y));
            }
        }
    }
}
