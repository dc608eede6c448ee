//! One picture of a live run.

use std::collections::BTreeMap;

use jiff::Timestamp;
use tiphys_api::workflow::{NodePhase, Progress};
use tiphys_operations::nodes::Place;

use super::board::Board;
use super::fold;
use super::rows::{self, Content, Row};
use super::screen::Size;
use crate::print::{Line, Tone, phase, text, time};

const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
const SPINNER_STEP_MILLIS: i64 = 80;
const DURATION_WIDTH: usize = 7;
const MAX_BAR_WIDTH: usize = 20;

/// Remembers how wide the titles have been, so that the columns after them do not jump back and forth.
#[derive(Debug, Default)]
pub(super) struct Painter {
    title_width: usize,
}

impl Painter {
    pub(super) fn paint(&mut self, board: &Board, size: Size, now: Timestamp) -> Vec<Line> {
        let shown = fold::choose(&board.tree, size.rows);
        let rows = rows::layout(&board.tree, |place| shown.contains(&place));
        let spinner = SPINNER[(now.as_millisecond() / SPINNER_STEP_MILLIS).rem_euclid(SPINNER.len() as i64) as usize];
        let max_title_width = size.columns / 2;
        let titled: Vec<_> = rows.into_iter().map(|row| (title(board, &row, spinner, max_title_width), row)).collect();

        let nodes = titled.iter().filter(|(_, row)| matches!(row.content, Content::Node(_)));
        self.title_width =
            nodes.map(|(title, _)| title.width()).fold(self.title_width, usize::max).min(max_title_width);
        let complete = |(title, row): (Line, Row)| match row.content {
            Content::Node(place) => {
                let title = title.cut(self.title_width).padded(self.title_width);
                title.then(details(board, place, (size.columns / 5).min(MAX_BAR_WIDTH), now)).trimmed()
            }
            Content::Hidden(_) => title,
        };
        titled.into_iter().map(complete).collect()
    }
}

fn title(board: &Board, row: &Row, spinner: &str, max_width: usize) -> Line {
    // In deep recursion the name matters more than the lines that lead to it.
    let branch = Line::of(Tone::Faint, text::ending(&row.branch, max_width / 2));
    branch.then(match &row.content {
        Content::Node(place) => rows::title(&board.tree, *place, spinner),
        Content::Hidden(phases) => tally(phases),
    })
}

fn tally(phases: &BTreeMap<NodePhase, usize>) -> Line {
    let mut line = Line::of(Tone::Faint, "… ");
    for (index, (phase, count)) in phases.iter().enumerate() {
        let counted = format!("{count} {}{}", if index == 0 { "more " } else { "" }, phase.as_str().to_lowercase());
        line = line.faint(if index == 0 { "" } else { ", " }).with(phase::tone(*phase), counted);
    }
    line
}

fn details(board: &Board, place: Place, bar_width: usize, now: Timestamp) -> Line {
    let entry = &board.tree[place];
    let duration = board.duration(place, now).map(time::precise).unwrap_or_default();
    let mut line = Line::of(Tone::Faint, format!("{duration:>DURATION_WIDTH$}")).plain("  ");
    let is_telling = |progress: &Progress| progress.total > 1 && entry.node.phase == NodePhase::Running;
    if let Some(progress) = entry.node.progress.filter(is_telling) {
        line = line.then(bar(progress, bar_width)).faint(format!(" {progress}")).plain("  ");
    }
    // The rows below a group show which child failed better than its id does.
    let repeats_children = !entry.nested.is_empty() && entry.node.message.starts_with("child '");
    if repeats_children { line } else { line.then(rows::remark(&entry.node)) }
}

fn bar(progress: Progress, width: usize) -> Line {
    let share = u128::from(progress.done.min(progress.total)) * 2 * width as u128 / u128::from(progress.total.max(1));
    let (whole, half) = (share as usize / 2, share as usize % 2);
    Line::of(Tone::Active, "━".repeat(whole) + &"╸".repeat(half)).faint("─".repeat(width - whole - half))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bar_is_as_wide_as_asked_whatever_the_progress() {
        for (done, total) in [(0, 0), (0, 3), (1, 3), (3, 3), (9, 3), (u64::MAX - 1, u64::MAX)] {
            assert_eq!(bar(Progress::new(done, total), 20).width(), 20, "{done}/{total}");
        }
    }
}
