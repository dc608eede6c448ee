//! What is known of a live run, and the lines about it that every view prints.

use jiff::{SignedDuration, Timestamp};
use tiphys_api::names::container::MAIN;
use tiphys_api::workflow::{NodePhase, NodeStatus, NodeType, ShutdownStrategy};
use tiphys_operations::nodes::{Place, Tree};
use tiphys_operations::suspension::Question;

use super::Hints;
use crate::print::text::{self, shell_word};
use crate::print::{Line, Tone};

/// How long after its start, which a status rounds down, a node may be heard of and still count as new.
const FRESH: SignedDuration = SignedDuration::from_secs(2);

pub(super) struct Board {
    pub(super) name: String,
    pub(super) tree: Tree,
    /// By place. A status counts whole seconds, so the board keeps its own times.
    spans: Vec<Span>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Span {
    began: Option<Timestamp>,
    ended: Option<Timestamp>,
}

impl Board {
    pub(super) fn new(name: String, earlier: Vec<NodeStatus>) -> Self {
        let mut board = Self { tree: Tree::new(&name), name, spans: Vec::new() };
        for node in earlier {
            let span = match (&node.started_at, &node.finished_at) {
                (Some(began), Some(ended)) => Span { began: Some(began.0), ended: Some(ended.0) },
                _ => Span { began: Some(Timestamp::now()), ended: None },
            };
            if board.tree.put(node).is_some() {
                board.spans.resize(board.tree.entries().len(), span);
            }
        }
        board
    }

    pub(super) fn put(&mut self, node: NodeStatus, at: Timestamp) -> Option<Place> {
        let was_pending = self.node(&node.id).is_none_or(|before| before.phase == NodePhase::Pending);
        let phase = node.phase;
        let place = self.tree.put(node)?;
        self.spans.resize(self.tree.entries().len(), Span::default());
        let span = &mut self.spans[place];
        // Of a node that began while nobody was looking, only the status knows the times.
        if span.began.is_none() {
            let node = &self.tree[place].node;
            let began = node.started_at.as_ref().map(|time| time.0).filter(|began| began.duration_until(at) > FRESH);
            if began.is_some() {
                *span = Span { began, ended: node.finished_at.as_ref().map(|time| time.0) };
                return Some(place);
            }
        }
        // Time spent pending is not the step's own, unless it ended before it was ever seen running.
        if span.began.is_none() || (was_pending && !phase.is_fulfilled()) {
            span.began = Some(at);
        }
        span.ended = phase.is_fulfilled().then(|| span.ended.unwrap_or(at));
        Some(place)
    }

    pub(super) fn node(&self, id: &str) -> Option<&NodeStatus> {
        self.tree.place_of(id).map(|place| &self.tree[place].node)
    }

    /// How long a node ran or has been running. `None` if it never did.
    pub(super) fn duration(&self, place: Place, now: Timestamp) -> Option<SignedDuration> {
        let (phase, span) = (self.tree[place].node.phase, self.spans[place]);
        let ran = phase == NodePhase::Running || phase.is_completed();
        span.began.filter(|_| ran).map(|began| began.duration_until(span.ended.unwrap_or(now)))
    }

    pub(super) fn path(&self, node_id: &str) -> String {
        self.tree.place_of(node_id).map_or_else(|| node_id.to_owned(), |place| self.tree.path(place))
    }

    /// What stands before a container's output.
    pub(super) fn source(&self, node_id: &str, container: &str) -> (Tone, String) {
        let tone = Tone::Source(self.tree.place_of(node_id).unwrap_or_default());
        let path = self.path(node_id);
        (tone, if container == MAIN { path } else { format!("{path}.{container}") })
    }

    pub(super) fn started(&self, runtime: &str) -> Line {
        let is_kept = |node: &NodeStatus| node.type_ == NodeType::Pod && node.phase == NodePhase::Succeeded;
        let kept = match self.tree.entries().iter().filter(|entry| is_kept(&entry.node)).count() {
            0 => String::new(),
            1 => ", after 1 finished step".to_owned(),
            count => format!(", after {count} finished steps"),
        };
        Line::of(Tone::Plain, "Running ")
            .with(Tone::Strong, &self.name)
            .plain(format!(" in the {runtime} runtime{kept}"))
    }

    pub(super) fn joined(&self) -> Line {
        Line::of(Tone::Plain, "Watching ").with(Tone::Strong, &self.name).faint(" (Ctrl-C leaves it running)")
    }

    pub(super) fn warning(&self, node_id: Option<&str>, message: &str) -> Line {
        let subject = node_id.map(|id| format!("{}: ", self.path(id))).unwrap_or_default();
        Line::of(Tone::Warning, "warning: ").plain(subject).plain(message)
    }

    pub(super) fn waiting(&self, node_id: Option<&str>, questions: &[Question], hints: &Hints) -> Line {
        let subject = node_id.map_or_else(|| self.name.clone(), |id| self.path(id));
        let flag = |question: &Question| {
            let value = question.default.as_deref().unwrap_or("VALUE");
            format!(" -p {}", shell_word(&format!("{}={value}", question.name)))
        };
        let command = hints.command("resume", &self.name) + &questions.iter().map(flag).collect::<String>();
        Line::of(Tone::Warning, format!("{subject} is suspended. ")).plain("To go on: ").with(Tone::Strong, command)
    }
}

/// Every pod passes through these states, so they tell nothing.
pub(super) fn without_routine_message(mut node: NodeStatus) -> NodeStatus {
    if node.phase == NodePhase::Pending && matches!(node.message.as_str(), "PodInitializing" | "ContainerCreating") {
        node.message.clear();
    }
    node
}

pub(crate) fn notice(text: &str) -> Line {
    Line::of(Tone::Faint, format!("note: {text}"))
}

pub(super) fn shutting_down(strategy: ShutdownStrategy) -> Line {
    match strategy {
        ShutdownStrategy::Stop => Line::of(Tone::Warning, "Stopping: exit handlers still run.")
            .plain(" Press Ctrl-C again to kill everything."),
        ShutdownStrategy::Terminate => Line::of(Tone::Bad, "Terminating."),
    }
}

pub(super) fn output(source: Line, separator: &str, line: &str) -> Line {
    source.faint(separator).plain(text::last_drawn(line))
}
