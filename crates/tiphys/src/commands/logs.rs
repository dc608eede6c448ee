//! `tiphys logs`.

use std::ops::ControlFlow;

use clap::Args;
use jiff::Timestamp;
use regex::bytes::Regex;
use tiphys_operations::workflows::{Key, LogEvent, LogQuery, Workflows};
use tiphys_operations::{Error, Selector};

use super::flags::time_ago;
use super::note;
use super::target::Target;
use crate::exit::{Failure, Verdict};
use crate::print::{Line, Stream, Tone, text};

#[derive(Debug, Args)]
pub(crate) struct Logs {
    /// The workflow's name, or @latest
    #[arg(value_name = "WORKFLOW")]
    name: String,
    /// A step, a group of steps or a pod; all of them if left out
    step: Option<String>,
    #[command(flatten)]
    target: Target,
    /// The container, such as a sidecar [default: the main ones]
    #[arg(short, long)]
    container: Option<String>,
    /// Only pods with these labels
    #[arg(short = 'l', long, conflicts_with = "local")]
    selector: Option<Selector>,
    /// Go on until the workflow ends
    #[arg(short, long)]
    follow: bool,
    /// Begin this many lines before the end of each log
    #[arg(long, value_name = "LINES", allow_negative_numbers = true)]
    tail: Option<i64>,
    /// Only lines written within this time, as in 90s or 3h
    #[arg(long, value_name = "DURATION", value_parser = time_ago)]
    since: Option<Timestamp>,
    /// Only lines written after this time, as in 2030-01-31T06:00:00Z
    #[arg(long, value_name = "TIME", conflicts_with = "since")]
    since_time: Option<Timestamp>,
    /// Begin each line with the time at which it was written
    #[arg(long)]
    timestamps: bool,
    /// Print only the lines that match this regular expression
    #[arg(long, value_name = "PATTERN", value_parser = Regex::new)]
    grep: Option<Regex>,
    /// Use no color
    #[arg(long)]
    no_color: bool,
}

impl Logs {
    pub(crate) async fn execute(self) -> Result<Verdict, Failure> {
        let workflows = self.target.open().await?;
        let key = workflows.find(&self.name).await?;
        let query = LogQuery {
            step: self.step,
            container: self.container,
            pod_labels: self.selector.unwrap_or_default(),
            // As with `argo`, a negative count is all of them.
            tail: self.tail.and_then(|lines| lines.try_into().ok()),
            since: self.since.or(self.since_time).filter(|since| *since > Timestamp::UNIX_EPOCH),
            timestamps: self.timestamps,
            follow: self.follow,
        };
        let mut stdout = Stream::stdout().without_color_if(self.no_color);
        LogPrinter { grep: self.grep }.print(&workflows, &key, &query, &mut stdout).await?;
        stdout.finish().map(|()| Verdict::Success)
    }
}

#[derive(Default)]
pub(super) struct LogPrinter {
    grep: Option<Regex>,
}

impl LogPrinter {
    pub(super) async fn print(
        &self,
        workflows: &Workflows,
        key: &Key,
        query: &LogQuery,
        to: &mut Stream,
    ) -> Result<(), Error> {
        let mut sink = |event: LogEvent<'_>| {
            match event {
                LogEvent::Line { text, .. } if !self.is_wanted(text, query) => {}
                LogEvent::Line { pod, text } => print_line(to, pod, text),
                LogEvent::Notice(text) => note(text),
                LogEvent::CaughtUp => to.flush(),
            }
            if to.is_closed() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        workflows.logs(key, query, &mut sink).await
    }

    /// The pattern sees what the step wrote, without its time.
    fn is_wanted(&self, line: &[u8], query: &LogQuery) -> bool {
        let written = line.splitn(1 + usize::from(query.timestamps), |byte| *byte == b' ').last().unwrap_or(line);
        self.grep.as_ref().is_none_or(|grep| grep.is_match(written))
    }
}

/// A pipe gets the very bytes that the step wrote; a terminal gets them made safe.
fn print_line(stream: &mut Stream, pod: &str, line: &[u8]) {
    if stream.is_terminal() {
        let tone = Tone::Source(pod.bytes().map(usize::from).sum());
        stream.line(&Line::of(tone, format!("{pod}: ")).plain(text::last_drawn(&String::from_utf8_lossy(line))));
    } else {
        [pod.as_bytes(), b": ", line, b"\n"].into_iter().for_each(|part| stream.write(part));
    }
}
