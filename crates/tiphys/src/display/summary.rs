//! How a run ended, and what to type next.

use jiff::SignedDuration;
use tiphys_api::workflow::{Outputs, Workflow, WorkflowPhase};
use tiphys_operations::local;
use tiphys_operations::nodes::{self, Place, Tree};
use tiphys_operations::workflows::{Key, Liveness, Record, Workflows};

use super::Hints;
use crate::print::text::{self, shell_word};
use crate::print::{Line, Tone, phase, time};

const LOG_LINES: usize = 10;
/// `get -o json` and `logs` have the whole of a long value or line.
const MAX_TEXT_WIDTH: usize = 400;

pub(crate) struct Summary<'a> {
    pub(crate) workflow: &'a Workflow,
    pub(crate) liveness: Liveness,
    pub(crate) hints: Hints,
    /// If it was measured more finely than a status does.
    pub(crate) duration: Option<SignedDuration>,
    pub(crate) exported_artifacts: bool,
}

impl<'a> Summary<'a> {
    pub(crate) fn of(Record { workflow, liveness, .. }: &'a Record, hints: Hints) -> Self {
        Self { workflow, liveness: *liveness, hints, duration: None, exported_artifacts: false }
    }

    pub(crate) async fn lines(&self, workflows: &Workflows) -> Vec<Line> {
        let failure = (self.workflow.status.phase != WorkflowPhase::Succeeded).then(|| Tree::of(self.workflow));
        let cause = failure.as_ref().and_then(|tree| Some((tree, nodes::first_cause(self.workflow, tree)?)));
        // After a stop, the steps that failed are its victims.
        let cause = cause.filter(|_| self.workflow.spec.shutdown.is_none());
        let log = match cause {
            Some((tree, place)) => workflows.end_of_log(&Key::of(self.workflow), &tree[place].node, LOG_LINES).await,
            None => Vec::new(),
        };

        let mut lines = vec![self.headline()];
        lines.extend(self.explanation(cause));
        lines.extend(log.iter().map(|line| log_line(line)));
        lines.extend(self.outputs());
        lines.push(Line::default());
        lines.extend(self.next_commands(cause.filter(|_| !log.is_empty())));
        lines
    }

    fn headline(&self) -> Line {
        let (status, phase) = (&self.workflow.status, phase::of_workflow(self.workflow));
        let recorded = time::between(status.started_at.as_ref(), status.finished_at.as_ref()).unwrap_or_default();
        Line::of(phase::tone(phase), format!("{} ", phase::symbol(phase)))
            .with(Tone::Strong, format!("{} ", self.workflow.name()))
            .then(phase::status(self.workflow, self.liveness))
            .plain(format!(" in {}", self.duration.map_or_else(|| time::whole(recorded), time::precise)))
    }

    fn explanation(&self, cause: Option<(&Tree, Place)>) -> Vec<Line> {
        let own = &self.workflow.status.message;
        let inner = cause.map(|(tree, place)| (tree.path(place), &tree[place].node.message));
        let adds_something = !own.starts_with("child '") && inner.as_ref().is_none_or(|(_, message)| *message != own);
        let mut lines = Vec::new();
        if adds_something {
            lines.extend(own.lines().map(|line| Line::of(Tone::Plain, "  ").plain(line)));
        }
        if let Some((path, message)) = inner {
            let mut message = message.lines();
            lines.push(Line::of(Tone::Bad, format!("  {path}: ")).plain(message.next().unwrap_or("failed")));
            lines.extend(message.map(|line| Line::of(Tone::Plain, "    ").plain(line)));
        }
        lines
    }

    /// The global outputs, and those of the entrypoint.
    fn outputs(&self) -> Vec<Line> {
        let status = &self.workflow.status;
        let entrypoint = status.nodes.get(self.workflow.name()).and_then(|node| node.outputs.as_deref());
        let mut values: Vec<(&str, &str)> = Vec::new();
        for Outputs { parameters, result, .. } in [status.outputs.as_deref(), entrypoint].into_iter().flatten() {
            let parameters = parameters.iter().filter_map(|one| Some((one.name.as_str(), one.value.as_deref()?)));
            for value in parameters.chain(result.as_deref().map(|result| ("result", result))) {
                if !values.contains(&value) {
                    values.push(value);
                }
            }
        }
        let line = |(name, value)| Line::of(Tone::Faint, format!("  {name}: ")).plain(value).cut(MAX_TEXT_WIDTH);
        values.into_iter().map(line).collect()
    }

    fn next_commands(&self, cause: Option<(&Tree, Place)>) -> Vec<Line> {
        let hint = |purpose, verb, rest: &str| hint(purpose, self.hints.command(verb, self.workflow.name()) + rest);
        let step = cause.map(|(tree, place)| format!(" {}", shell_word(&tree.path(place)))).unwrap_or_default();
        let mut hints = vec![hint("Logs", "logs", &step)];
        if self.hints.is_local() && local::has_artifacts(self.workflow) && !self.exported_artifacts {
            hints.push(hint("Artifacts", "get", " --artifacts out"));
        }
        if self.hints.is_local() && self.workflow.status.phase != WorkflowPhase::Succeeded {
            hints.push(hint("Retry", "retry", ""));
        }
        hints
    }
}

pub(crate) fn log_line(line: &str) -> Line {
    Line::of(Tone::Faint, "  │ ").plain(text::last_drawn(line)).cut(MAX_TEXT_WIDTH)
}

pub(crate) fn hint(purpose: &str, command: String) -> Line {
    Line::of(Tone::Faint, format!("  {purpose:<11}")).plain(command)
}
