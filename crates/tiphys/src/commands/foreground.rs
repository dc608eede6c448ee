//! Staying with a run from its start to its result.

use std::path::PathBuf;

use clap::Args;
use jiff::Timestamp;
use tiphys_operations::Error;
use tiphys_operations::local::{Console, DEFAULT_NAMESPACE};
use tiphys_operations::workflows::{Record, Workflows};
use tokio::runtime::Builder;
use tokio::sync::mpsc;

use super::artifacts;
use super::watch::verdict_on;
use crate::display::Hints;
use crate::display::summary::Summary;
use crate::exit::{Failure, Verdict};
use crate::print::{Stream, Syntax};
use crate::{display, signals};

#[derive(Debug, Args)]
#[command(next_help_heading = "Output")]
pub(super) struct Foreground {
    /// Print the final Workflow, and nothing else, on standard output
    #[arg(short, long, value_name = "FORMAT")]
    pub(super) output: Option<Syntax>,
    /// Unpack the output artifacts into this folder
    #[arg(long, value_name = "DIR")]
    pub(super) artifacts: Option<PathBuf>,
    /// Show no progress and no logs
    #[arg(short, long)]
    pub(super) quiet: bool,
}

impl Foreground {
    pub(super) fn through<F>(&self, workflows: &Workflows, start: impl FnOnce(Console) -> F) -> Result<Verdict, Failure>
    where
        F: Future<Output = Result<Record, Error>>,
    {
        // Better to hear of a bad folder now than after an hour's work.
        self.artifacts.as_deref().map(artifacts::prepare).transpose()?;
        let runtime = Builder::new_multi_thread().enable_all().build().map_err(Failure::trying_to("start threads"))?;
        let _entered = runtime.enter();
        let (updates, shown) = mpsc::channel(1);
        let (commander, commands) = mpsc::unbounded_channel();
        signals::forward(commander.clone()).map_err(Failure::trying_to("listen for signals"))?;
        let display = display::spawn(shown, Some(commander), Hints::local(DEFAULT_NAMESPACE), self.quiet);
        let display = display.map_err(Failure::trying_to("start threads"))?;

        let began = Timestamp::now();
        let outcome = runtime.block_on(start(Console { updates, commands }));
        let duration = began.duration_until(Timestamp::now());
        display.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        let record = outcome?;

        let verdict = verdict_on(&record.workflow);
        let export = |folder| runtime.block_on(artifacts::export(workflows, &record.workflow, folder));
        let exported = self.artifacts.as_deref().map(export).transpose()?;
        let summary = Summary::of(&record, Hints::local(record.workflow.namespace()));
        let summary = Summary { duration: Some(duration), exported_artifacts: exported.is_some(), ..summary };
        let summary = runtime.block_on(summary.lines(workflows));
        let mut stdout = Stream::stdout();
        match self.output {
            None => stdout.lines(summary),
            Some(syntax) => {
                if !(self.quiet && verdict == Verdict::Success) {
                    Stream::stderr().lines(summary);
                }
                stdout.write(syntax.render(&record.into_json()));
            }
        }
        stdout.finish()?;
        Ok(verdict.max(exported.unwrap_or(Verdict::Success)))
    }
}
