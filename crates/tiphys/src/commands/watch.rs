//! `tiphys watch` and `tiphys wait`.

use clap::Args;
use futures_util::{StreamExt, stream};
use tiphys_api::workflow::{Workflow, WorkflowPhase};
use tiphys_operations::Error;
use tiphys_operations::workflows::{Key, Workflows};
use tokio::sync::mpsc;

use super::note;
use super::target::{Target, find_all};
use crate::display::summary::Summary;
use crate::display::{self, Hints};
use crate::exit::{Failure, Verdict};
use crate::print::{Line, Stream, Tone, phase};

/// Each takes a connection. The others are looked at as these end.
const MAX_AWAITED: usize = 100;

#[derive(Debug, Args)]
pub(crate) struct Watch {
    /// The workflow's name, or @latest
    #[arg(value_name = "WORKFLOW")]
    name: String,
    #[command(flatten)]
    target: Target,
}

impl Watch {
    pub(crate) async fn execute(self) -> Result<Verdict, Failure> {
        let workflows = self.target.open().await?;
        let key = workflows.find(&self.name).await?;
        let mut stdout = Stream::stdout();
        let verdict = watch(&workflows, &key, self.target.hints(&key), &mut stdout).await?;
        stdout.finish().map(|()| verdict)
    }
}

/// Shows a workflow on standard error until it ends, and then how it ended on `result`.
pub(super) async fn watch(
    workflows: &Workflows,
    key: &Key,
    hints: Hints,
    result: &mut Stream,
) -> Result<Verdict, Failure> {
    let (updates, shown) = mpsc::channel(1);
    let display = display::spawn(shown, None, hints.clone(), false).map_err(Failure::trying_to("start threads"))?;
    let outcome = workflows.watch(key, updates).await;
    display.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    let record = outcome?;
    result.lines(Summary::of(&record, hints).lines(workflows).await);
    Ok(verdict_on(&record.workflow))
}

#[derive(Debug, Args)]
pub(crate) struct Wait {
    /// A workflow's name, or @latest
    #[arg(value_name = "WORKFLOW", required = true)]
    names: Vec<String>,
    /// Take a workflow that does not exist as having succeeded
    #[arg(long)]
    ignore_not_found: bool,
    #[command(flatten)]
    target: Target,
}

impl Wait {
    pub(crate) async fn execute(self) -> Result<Verdict, Failure> {
        let workflows = self.target.open().await?;
        let mut found = find_all(&workflows, &self.names).await?;
        found
            .retain(|key| !(self.ignore_not_found && matches!(key, Err(Error::NotFound { .. } | Error::NoneAtAll(_)))));
        let keys = found.into_iter().collect::<Result<Vec<_>, _>>()?;
        let mut stdout = Stream::stdout();
        let verdict = wait(&workflows, &keys, &mut stdout).await;
        stdout.finish().map(|()| verdict)
    }
}

/// Says on `result` how each workflow ended, as it does.
pub(super) async fn wait(workflows: &Workflows, keys: &[Key], result: &mut Stream) -> Verdict {
    let mut endings = stream::iter(keys).map(|key| workflows.wait(key, note)).buffer_unordered(MAX_AWAITED);
    let mut verdict = Verdict::Success;
    while let Some(ending) = endings.next().await {
        verdict = verdict.max(match ending {
            Ok(record) => {
                result.line(&ending_line(&record.workflow));
                result.flush();
                verdict_on(&record.workflow)
            }
            Err(error) => Failure::from(error).report(),
        });
    }
    verdict
}

fn ending_line(workflow: &Workflow) -> Line {
    let (status, phase) = (&workflow.status, phase::of_workflow(workflow));
    let time = status.finished_at.as_ref().map(|time| format!(" at {}", time.0)).unwrap_or_default();
    let line =
        Line::of(Tone::Plain, format!("{} ", workflow.name())).with(phase::tone(phase), phase.as_str()).plain(time);
    if status.message.is_empty() { line } else { line.plain(format!(": {}", status.message)) }
}

pub(super) fn verdict_on(workflow: &Workflow) -> Verdict {
    if workflow.status.phase == WorkflowPhase::Succeeded { Verdict::Success } else { Verdict::Failed }
}
