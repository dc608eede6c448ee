//! Staying with a run from its start to its result.

use std::path::PathBuf;

use clap::Args;
use jiff::Timestamp;
use tiphys_api::json::Json;
use tiphys_api::workflow::{Workflow, WorkflowPhase};
use tiphys_operations::Error;
use tiphys_operations::local::{Console, RunKey, Runs};
use tokio::runtime::Builder;
use tokio::sync::mpsc;

use super::artifacts;
use crate::display::summary::Summary;
use crate::exit::{Failure, Verdict};
use crate::print::{Stream, Syntax};
use crate::{display, signals};

#[derive(Debug, Args)]
#[command(next_help_heading = "Output")]
pub(super) struct Watch {
    /// Print the final Workflow, and nothing else, on standard output
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Syntax>,
    /// Unpack the output artifacts into this folder
    #[arg(long, value_name = "DIR")]
    artifacts: Option<PathBuf>,
    /// Show no progress and no logs
    #[arg(short, long)]
    quiet: bool,
}

impl Watch {
    pub(super) fn through<F>(&self, runs: &Runs, start: impl FnOnce(Console) -> F) -> Result<Verdict, Failure>
    where
        F: Future<Output = Result<(RunKey, Workflow), Error>>,
    {
        // Better to hear of a bad folder now than after an hour's work.
        self.artifacts.as_deref().map(artifacts::prepare).transpose()?;
        let runtime = Builder::new_multi_thread().enable_all().build().map_err(Failure::trying_to("start threads"))?;
        let _entered = runtime.enter();
        let (updates, shown) = mpsc::channel(1);
        let (commander, commands) = mpsc::unbounded_channel();
        signals::forward(commander.clone()).map_err(Failure::trying_to("listen for signals"))?;
        let display = display::spawn(shown, commander, self.quiet).map_err(Failure::trying_to("start threads"))?;

        let began = Timestamp::now();
        let outcome = runtime.block_on(start(Console { updates, commands }));
        let duration = began.duration_until(Timestamp::now());
        display.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        let (key, workflow) = outcome?;

        let succeeded = workflow.status.phase == WorkflowPhase::Succeeded;
        let exported =
            self.artifacts.as_deref().map(|folder| runtime.block_on(artifacts::export(runs, &key, &workflow, folder)));
        let summary =
            Summary { runs, key: &key, workflow: &workflow, duration, exported_artifacts: exported.is_some() };
        let mut stdout = Stream::stdout();
        match self.output {
            None => stdout.lines(summary.lines()),
            Some(syntax) => {
                if !(self.quiet && succeeded) {
                    Stream::stderr().lines(summary.lines());
                }
                stdout.write(syntax.render(&workflow.to_json()));
            }
        }
        stdout.finish()?;
        Ok(if succeeded { exported.unwrap_or(Verdict::Success) } else { Verdict::Failed })
    }
}
