//! `tiphys why`.

use clap::Args;
use tiphys_operations::why::{Cause, Explanation, Reason, Wait, some_of};

use super::target::Target;
use crate::display::Hints;
use crate::display::summary::{hint, log_line};
use crate::exit::{Failure, Verdict};
use crate::print::text::shell_word;
use crate::print::{Line, Stream, Syntax, Tone};

/// `-o json` has them all.
const MAX_LINES: usize = 50;

#[derive(Debug, Args)]
pub(crate) struct Why {
    /// A workflow's name, or @latest
    #[arg(value_name = "WORKFLOW")]
    name: String,
    /// Print the reasons for a program
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Syntax>,
    #[command(flatten)]
    target: Target,
}

impl Why {
    pub(crate) async fn execute(self) -> Result<Verdict, Failure> {
        let workflows = self.target.open().await?;
        let key = workflows.find(&self.name).await?;
        let explanation = workflows.why(&key).await?;
        let mut stdout = Stream::stdout();
        match self.output {
            Some(syntax) => stdout.write(syntax.render(&serde_json::json!(explanation))),
            None => stdout.lines(lines(&explanation, &self.target.hints(&key))),
        }
        stdout.finish().map(|()| Verdict::Success)
    }
}

fn lines(explanation: &Explanation, hints: &Hints) -> Vec<Line> {
    let Explanation { name, phase, message, waits, running, cause, .. } = explanation;
    let mut lines = vec![Line::of(Tone::Strong, name).plain(format!(" is {phase}."))];
    let is_told_below = cause.as_ref().is_some_and(|it| it.message == *message || message.starts_with("child '"))
        || waits.iter().any(|wait| wait.step.is_empty() && phase == "Pending");
    lines.extend(message.lines().filter(|_| !is_told_below).map(|line| Line::of(Tone::Plain, "  ").plain(line)));
    lines.extend(cause.iter().flat_map(cause_lines));
    let groups: Vec<_> = waits.chunk_by(|a, b| a.reason == b.reason && !a.step.is_empty()).collect();
    lines.extend(groups.iter().take(MAX_LINES).map(|group| wait_line(group)));
    if let Some(rest) = groups.get(MAX_LINES..).filter(|rest| !rest.is_empty()) {
        let count: usize = rest.iter().map(|group| group.len()).sum();
        lines.push(Line::of(Tone::Faint, format!("  and {count} more; -o json lists them all")));
    }
    if !running.is_empty() {
        lines.push(Line::of(Tone::Faint, "  running: ").plain(some_of(running, running.len())));
    }
    if waits.iter().any(|wait| matches!(wait.reason, Reason::Approval { .. } | Reason::Suspended)) {
        lines.extend([Line::default(), hint("Resume", hints.command("resume", name))]);
    }
    if let Some(cause) = cause.as_ref().filter(|cause| !cause.log.is_empty()) {
        let command = format!("{} {}", hints.command("logs", name), shell_word(&cause.step));
        lines.extend([Line::default(), hint("Logs", command)]);
    }
    lines
}

fn cause_lines(Cause { step, message, log, .. }: &Cause) -> Vec<Line> {
    let mut message = message.lines();
    let first = Line::of(Tone::Bad, format!("  {step}: ")).plain(message.next().unwrap_or("failed"));
    let rest = message.map(|line| Line::of(Tone::Plain, "    ").plain(line));
    [first].into_iter().chain(rest).chain(log.iter().map(|line| log_line(line))).collect()
}

/// Steps that wait for the same share a line.
fn wait_line(group: &[Wait]) -> Line {
    let steps: Vec<_> = group.iter().map(|it| if it.step.is_empty() { "the workflow" } else { &it.step }).collect();
    let steps = some_of(&steps, steps.len());
    let joint = if group.len() > 1 { ": each " } else { " " };
    let reason = group.first().map(|wait| wait.reason.to_string()).unwrap_or_default();
    Line::of(Tone::Plain, "  ").with(Tone::Strong, steps).plain(joint).plain(reason)
}
