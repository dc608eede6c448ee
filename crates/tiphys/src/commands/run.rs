//! `tiphys run`.

use std::path::PathBuf;

use clap::Args;
use tiphys_operations::local::{Settings, Submission};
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
    /// The kubeconfig context that resource templates act on; without it they fail
    #[arg(long, help_heading = "How steps run")]
    context: Option<String>,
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
        self.machine.apply(self.context, &mut settings);

        let workflows = Workflows::local(None)?;
        let runs = workflows.runs("run")?;
        self.foreground.through(&workflows, |console| runs.run(Submission { inputs, settings }, console))
    }
}
