//! `tiphys logs`.

use std::ops::ControlFlow;

use clap::Args;
use regex::bytes::Regex;
use tiphys_operations::local::{LogEvent, LogQuery};

use super::flags::Backend;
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
    backend: Backend,
    /// The container, such as a sidecar [default: the main ones]
    #[arg(short, long)]
    container: Option<String>,
    /// Go on until the workflow ends
    #[arg(short, long)]
    follow: bool,
    /// Begin this many lines before the end of each log
    #[arg(long, value_name = "LINES")]
    tail: Option<usize>,
    /// Print only the lines that match this regular expression
    #[arg(long, value_name = "PATTERN", value_parser = Regex::new)]
    grep: Option<Regex>,
    /// Use no color
    #[arg(long)]
    no_color: bool,
}

impl Logs {
    pub(crate) fn execute(self) -> Result<Verdict, Failure> {
        let runs = self.backend.open()?;
        let key = self.backend.find(&runs, &self.name)?;
        let query = LogQuery { step: self.step, container: self.container, tail: self.tail, follow: self.follow };
        let mut stdout = Stream::stdout().without_color_if(self.no_color);
        runs.logs(&key, &query, &mut |event| {
            match event {
                LogEvent::Line { text, .. } if self.grep.as_ref().is_some_and(|grep| !grep.is_match(text)) => {}
                LogEvent::Line { pod, text } => print(&mut stdout, pod, text),
                LogEvent::CaughtUp => stdout.flush(),
            }
            if stdout.is_closed() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        stdout.finish().map(|()| Verdict::Success)
    }
}

/// A pipe gets the very bytes that the step wrote; a terminal gets them made safe.
fn print(stdout: &mut Stream, pod: &str, line: &[u8]) {
    if stdout.is_terminal() {
        let tone = Tone::Source(pod.bytes().map(usize::from).sum());
        stdout.line(&Line::of(tone, format!("{pod}: ")).plain(text::last_drawn(&String::from_utf8_lossy(line))));
    } else {
        [pod.as_bytes(), b": ", line, b"\n"].into_iter().for_each(|part| stdout.write(part));
    }
}
