//! The tree of a run, redrawn in place below its steps' output.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tiphys_api::workflow::{NodePhase, NodeStatus, NodeType};
use tiphys_operations::Update;
use tiphys_operations::local::Command;
use tokio::sync::mpsc::UnboundedSender;

use super::board::{self, Board};
use super::frame::Painter;
use super::keyboard::Keyboard;
use super::prompt::Prompt;
use super::screen::{Screen, Size};
use super::{Hints, View};
use crate::print::{Line, Stream, Tone, text};

const FRAME_INTERVAL: Duration = Duration::from_millis(80);
const KEY_INTERVAL: Duration = Duration::from_millis(20);
/// A picture that is slow to paint is painted less often, so that painting takes at most this part of a core.
const MAX_PAINTING_SHARE: u32 = 20;
/// Past this, output is written without waiting for the next frame.
const MAX_UNWRITTEN_BYTES: usize = 64 << 10;
const MAX_SOURCE_WIDTH: usize = 32;

pub(super) struct Live {
    screen: Screen,
    board: Board,
    painter: Painter,
    picture: Vec<Line>,
    next_frame: Instant,
    source_width: usize,
    prompts: VecDeque<Prompt>,
    /// Held only while a prompt is open.
    keyboard: Option<Keyboard>,
    commands: Option<UnboundedSender<Command>>,
    hints: Hints,
}

impl Live {
    pub(super) fn new(stream: Stream, commands: Option<UnboundedSender<Command>>, hints: Hints) -> Self {
        Self {
            screen: Screen::new(stream),
            board: Board::new(String::new(), Vec::new()),
            painter: Painter::default(),
            picture: Vec::new(),
            next_frame: Instant::now() + FRAME_INTERVAL,
            source_width: 0,
            prompts: VecDeque::new(),
            keyboard: None,
            commands,
            hints,
        }
    }

    /// Makes room for a pod's name before it prints, so that the output of steps that start together lines up.
    fn put(&mut self, node: NodeStatus, at: Timestamp) {
        let is_new_pod = node.type_ == NodeType::Pod && self.board.node(&node.id).is_none();
        if let Some(place) = self.board.put(node, at).filter(|_| is_new_pod) {
            let width = Line::of(Tone::Plain, self.board.tree.path(place)).width();
            self.source_width = self.source_width.max(width.min(MAX_SOURCE_WIDTH));
        }
    }

    fn show_output(&mut self, node_id: &str, container: &str, line: &str) {
        let (tone, source) = self.board.source(node_id, container);
        let source = Line::of(tone, text::ending(&source, MAX_SOURCE_WIDTH));
        self.source_width = self.source_width.max(source.width());
        self.screen.scroll(&board::output(source.padded(self.source_width), " │ ", line));
    }

    /// Passes keys to the open prompt. Returns whether there were any.
    fn attend_to_prompts(&mut self) -> bool {
        let is_waiting = |id: &str| self.board.node(id).is_some_and(|node| node.phase == NodePhase::Running);
        while self.prompts.pop_front_if(|prompt| !prompt.node_id.as_deref().is_none_or(is_waiting)).is_some() {
            self.keyboard = None;
        }
        let Some(prompt) = self.prompts.front_mut() else {
            self.keyboard = None;
            return false;
        };
        if self.keyboard.is_none() {
            self.keyboard = Keyboard::take();
        }
        let keys = self.keyboard.as_ref().map(Keyboard::typed).unwrap_or_default();
        if let Some((command, commands)) = prompt.press(&keys).zip(self.commands.as_ref()) {
            // A run that has ended has no use for it.
            commands.send(command).ok();
            self.prompts.pop_front();
            self.keyboard = None;
        }
        !keys.is_empty()
    }

    fn paint(&mut self) -> Vec<Line> {
        let Size { rows, columns } = self.screen.size();
        let prompt = self.prompts.front().filter(|_| self.keyboard.is_some());
        // The cursor rests on the last line, where a `^C` that the terminal echoes spoils nothing.
        let footer = prompt.map_or_else(Vec::new, |prompt| prompt.lines(columns));
        // A third of the window is left to the steps' output.
        let rows = (rows - rows / 3).saturating_sub(footer.len() + 2).max(1);
        let tree = self.painter.paint(&self.board, Size { rows, columns }, Timestamp::now());
        if tree.is_empty() && footer.is_empty() {
            return Vec::new();
        }
        [vec![Line::default()], tree, vec![Line::default()], footer].concat()
    }
}

impl View for Live {
    fn take_in(&mut self, update: Update) {
        match update {
            Update::Started { name, runtime, earlier } => {
                self.board = Board::new(name, earlier);
                self.screen.scroll(&self.board.started(&runtime));
            }
            Update::Joined { name } => {
                self.board = Board::new(name, Vec::new());
                self.screen.scroll(&self.board.joined());
            }
            Update::Node { node, at } => self.put(board::without_routine_message(*node), at),
            Update::Log { node_id, container, line } => self.show_output(&node_id, &container, &line),
            Update::Notice(text) => self.screen.scroll(&board::notice(&text)),
            Update::Warning { node_id, message } => {
                self.screen.scroll(&self.board.warning(node_id.as_deref(), &message))
            }
            Update::Waiting { node_id, questions } => {
                self.screen.scroll(&self.board.waiting(node_id.as_deref(), &questions, &self.hints));
                let subject = node_id.as_deref().map_or_else(|| self.board.name.clone(), |id| self.board.path(id));
                self.prompts.extend(self.commands.is_some().then(|| Prompt::new(node_id, subject, questions)));
            }
            Update::WorkflowResumed => self.prompts.retain(|prompt| prompt.node_id.is_some()),
            Update::ShuttingDown(strategy) => {
                self.prompts.clear();
                self.screen.scroll(&board::shutting_down(strategy));
            }
        }
    }

    fn refresh(&mut self) -> Duration {
        let was_typed_to = self.attend_to_prompts();
        let began = Instant::now();
        if was_typed_to || began >= self.next_frame {
            self.picture = self.paint();
            self.next_frame = began + FRAME_INTERVAL.max(began.elapsed() * MAX_PAINTING_SHARE);
            self.screen.draw(&self.picture);
        } else if self.screen.unwritten_bytes() > MAX_UNWRITTEN_BYTES {
            self.screen.draw(&self.picture);
        }
        let until_frame = self.next_frame.saturating_duration_since(Instant::now());
        if self.keyboard.is_some() { until_frame.min(KEY_INTERVAL) } else { until_frame }
    }

    /// Leaves the last picture in the terminal's history, with the cursor on a line of its own.
    fn close(&mut self) {
        self.keyboard = None;
        let picture = self.paint();
        self.screen.draw(&picture);
        if !picture.is_empty() {
            self.screen.leave();
        }
    }
}
