//! `--wait`, `--watch` and `--log`: staying with the workflows that a verb has started in a cluster.

use tiphys_operations::workflows::{Key, LogQuery, Workflows};

use super::flags::Format;
use super::logs::LogPrinter;
use super::watch;
use crate::display::{Hints, summary};
use crate::exit::{Failure, Verdict};
use crate::print::{Line, Stream};

pub(super) struct Staying {
    pub(super) wait: bool,
    pub(super) watch: bool,
    pub(super) log: bool,
    pub(super) output: Option<Format>,
}

impl Staying {
    pub(super) async fn with(&self, workflows: &Workflows, keys: &[Key], hints: Hints) -> Result<Verdict, Failure> {
        let Some(first) = keys.first() else { return Ok(Verdict::Success) };
        // What a program asked for is alone on standard output.
        let is_for_program = self.output.is_some_and(Format::is_for_programs);
        let mut result = if is_for_program { Stream::stderr() } else { Stream::stdout() };
        let verdict = if self.watch {
            watch::watch(workflows, first, hints, &mut result).await?
        } else if self.wait || self.log {
            let query = LogQuery { follow: true, ..LogQuery::default() };
            for key in keys.iter().filter(|_| self.log) {
                // The exit status is that of the workflows, whatever becomes of their logs.
                if let Err(error) = LogPrinter::default().print(workflows, key, &query, &mut result).await {
                    Failure::from(error).report();
                }
            }
            watch::wait(workflows, keys, &mut result).await
        } else {
            if keys.len() == 1 && !is_for_program {
                Stream::stderr().lines(next_commands(&hints, &first.name));
            }
            Verdict::Success
        };
        result.finish().map(|()| verdict)
    }
}

fn next_commands(hints: &Hints, name: &str) -> [Line; 3] {
    let hint = |purpose, verb| summary::hint(purpose, hints.command(verb, name));
    [Line::default(), hint("Watch", "watch"), hint("Logs", "logs -f")]
}
