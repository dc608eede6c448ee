//! One line for each thing that happens, for pipes and files.

use std::time::Duration;

use jiff::Timestamp;
use tiphys_api::workflow::{NodePhase, NodeStatus, NodeType};
use tiphys_operations::Update;

use super::board::{self, Board};
use super::{Hints, View};
use crate::print::{Line, Stream, Tone, phase, text, time};

/// Deep recursion makes very long paths.
const MAX_PREFIX_LENGTH: usize = 120;

pub(super) struct Plain {
    stream: Stream,
    board: Board,
    hints: Hints,
    /// Only what the user must act on or should worry about is shown.
    quiet: bool,
}

impl Plain {
    pub(super) fn new(stream: Stream, hints: Hints, quiet: bool) -> Self {
        Self { stream, board: Board::new(String::new(), Vec::new()), hints, quiet }
    }

    fn describe(&mut self, node: NodeStatus, at: Timestamp) -> Option<Line> {
        let is_news = is_news(self.board.node(&node.id), &node);
        let place = self.board.put(node, at).filter(|_| is_news)?;
        let node = &self.board.tree[place].node;
        let path = text::ending(&self.board.tree.path(place), MAX_PREFIX_LENGTH);
        let mut line = Line::of(Tone::Plain, format!("{path}: ")).with(phase::tone(node.phase), node.phase.as_str());
        if let Some(duration) = self.board.duration(place, at).filter(|_| node.phase.is_completed()) {
            line = line.plain(format!(" in {}", time::precise(duration)));
        }
        if let Some(progress) = node.progress.filter(|progress| progress.total > 1 && !node.phase.is_fulfilled()) {
            line = line.plain(format!(" {progress}"));
        }
        Some(if node.message.is_empty() { line } else { line.plain(format!(": {}", node.message)) })
    }
}

/// A group's phase follows from those of its steps, unless it has a fault of its own.
fn is_news(before: Option<&NodeStatus>, now: &NodeStatus) -> bool {
    let has_changed = before.is_none_or(|before| {
        before.phase != now.phase
            || (!now.phase.is_fulfilled() && (&before.message, before.progress) != (&now.message, now.progress))
    });
    let is_group = matches!(now.type_, NodeType::Steps | NodeType::Dag | NodeType::TaskGroup | NodeType::Retry);
    has_changed
        && match now.phase {
            NodePhase::Pending => !now.message.is_empty(),
            NodePhase::Error | NodePhase::Skipped | NodePhase::Omitted => true,
            NodePhase::Running | NodePhase::Succeeded | NodePhase::Failed => !is_group,
        }
}

impl View for Plain {
    fn take_in(&mut self, update: Update) {
        let is_important = matches!(update, Update::Warning { .. } | Update::Waiting { .. } | Update::ShuttingDown(_));
        let line = match update {
            Update::Started { name, runtime, earlier } => {
                self.board = Board::new(name, earlier);
                Some(self.board.started(&runtime))
            }
            Update::Joined { name } => {
                self.board = Board::new(name, Vec::new());
                Some(self.board.joined())
            }
            Update::Node { node, at } => self.describe(board::without_routine_message(*node), at),
            Update::Log { node_id, container, line } => {
                let (tone, source) = self.board.source(&node_id, &container);
                Some(board::output(Line::of(tone, text::ending(&source, MAX_PREFIX_LENGTH)), " | ", &line))
            }
            Update::Notice(text) => Some(board::notice(&text)),
            Update::Warning { node_id, message } => Some(self.board.warning(node_id.as_deref(), &message)),
            Update::Waiting { node_id, questions } => {
                Some(self.board.waiting(node_id.as_deref(), &questions, &self.hints))
            }
            Update::WorkflowResumed => None,
            Update::ShuttingDown(strategy) => Some(board::shutting_down(strategy)),
        };
        self.stream.lines(line.filter(|_| is_important || !self.quiet));
    }

    fn refresh(&mut self) -> Duration {
        self.stream.flush();
        Duration::MAX
    }

    fn close(&mut self) {
        self.stream.flush();
    }
}
