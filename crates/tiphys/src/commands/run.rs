//! `tiphys run` and `tiphys retry`.

use std::path::PathBuf;

use clap::Args;
use tiphys_operations::local::{self, Settings, Submission};
use tiphys_operations::workflows::Workflows;
use tiphys_operations::{Error, inputs};

use super::adjustments::AdjustmentFlags;
use super::flags::Machine;
use super::foreground::Foreground;
use super::target::namespace;
use crate::diagnostics;
use crate::exit::{Failure, Verdict};

#[derive(Debug, Args)]
pub(crate) struct Run {
    /// The workflow, as YAML or JSON; - reads standard input
    file: PathBuf,
    /// A file or folder of WorkflowTemplates, ConfigMaps and Secrets that the workflow may use
    #[arg(long, value_name = "PATH")]
    with: Vec<PathBuf>,
    #[command(flatten)]
    adjustments: AdjustmentFlags,
    /// Override metadata.namespace
    #[arg(short, long, value_parser = namespace)]
    namespace: Option<String>,
    #[command(flatten)]
    machine: Machine,
    #[command(flatten)]
    foreground: Foreground,
}

impl Run {
    pub(crate) fn execute(self) -> Result<Verdict, Failure> {
        let request =
            inputs::Request { file: self.file, with: self.with, adjustments: self.adjustments.within(self.namespace) };
        let inputs = inputs::load(&request).map_err(Error::from)?;
        diagnostics::report(&inputs.warnings);
        let mut settings = Settings::default();
        self.machine.apply(&mut settings);

        let workflows = Workflows::local(None)?;
        let runs = workflows.runs("run")?;
        self.foreground.through(&workflows, |console| runs.run(Submission { inputs, settings }, console))
    }
}

#[derive(Debug, Args)]
pub(crate) struct Retry {
    /// The workflow's name, or @latest
    #[arg(value_name = "WORKFLOW")]
    name: String,
    /// Use the workflows that ran on this machine; those of a cluster cannot be retried yet
    #[arg(long)]
    local: bool,
    /// Look only in this namespace
    #[arg(short, long, value_parser = namespace)]
    namespace: Option<String>,
    /// A file or folder of WorkflowTemplates, ConfigMaps and Secrets, in place of those with the same names
    #[arg(long, value_name = "PATH")]
    with: Vec<PathBuf>,
    /// Wait for the end and show steps and logs, as a local retry always does
    #[arg(short, long, visible_aliases = ["watch", "log"], overrides_with = "wait")]
    wait: bool,
    #[command(flatten)]
    machine: Machine,
    #[command(flatten)]
    foreground: Foreground,
}

impl Retry {
    pub(crate) fn execute(self) -> Result<Verdict, Failure> {
        if !self.local {
            return Err(Error::OnlyLocal("retry").into());
        }
        let workflows = Workflows::local(self.namespace)?;
        let runs = workflows.runs("retry")?;
        let changes = local::Retry { with: &self.with, adjust: &|settings| self.machine.apply(settings) };
        let retry = async |console| runs.retry(&workflows.find(&self.name).await?, changes, console).await;
        self.foreground.through(&workflows, retry)
    }
}
