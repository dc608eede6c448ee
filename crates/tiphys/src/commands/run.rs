//! `tiphys run` and `tiphys retry`.

use std::path::PathBuf;

use clap::Args;
use tiphys_operations::local::{self, Runs, Settings, Submission};
use tiphys_operations::{Error, inputs};

use super::flags::{Backend, Machine, name_and_value};
use super::watch::Watch;
use crate::diagnostics;
use crate::exit::{Failure, Verdict};

#[derive(Debug, Args)]
pub(crate) struct Run {
    /// The workflow, as YAML or JSON; - reads standard input
    file: PathBuf,
    /// A file or folder of WorkflowTemplates, ConfigMaps and Secrets that the workflow may use
    #[arg(long, value_name = "PATH")]
    with: Vec<PathBuf>,
    /// Set a parameter of the workflow
    #[arg(short, long, value_name = "NAME=VALUE")]
    parameter: Vec<String>,
    /// Set parameters from a YAML or JSON map
    #[arg(short = 'f', long, value_name = "FILE")]
    parameter_file: Option<PathBuf>,
    /// Begin at this template
    #[arg(long, value_name = "TEMPLATE")]
    entrypoint: Option<String>,
    /// Override metadata.name
    #[arg(long)]
    name: Option<String>,
    /// Override metadata.generateName
    #[arg(long, value_name = "PREFIX", conflicts_with = "name")]
    generate_name: Option<String>,
    /// Override metadata.namespace
    #[arg(short, long)]
    namespace: Option<String>,
    /// Add labels, separated by commas
    #[arg(short, long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = name_and_value)]
    labels: Vec<(String, String)>,
    #[command(flatten)]
    machine: Machine,
    #[command(flatten)]
    watch: Watch,
}

impl Run {
    pub(crate) fn execute(self) -> Result<Verdict, Failure> {
        let request = inputs::Request {
            file: self.file,
            with: self.with,
            parameters: self.parameter,
            parameter_file: self.parameter_file,
            entrypoint: self.entrypoint,
            name: self.name,
            generate_name: self.generate_name,
            namespace: self.namespace,
            labels: self.labels,
        };
        let inputs = inputs::load(&request).map_err(Error::from)?;
        diagnostics::report(&inputs.warnings);
        let mut settings = Settings::default();
        self.machine.apply(&mut settings);

        let runs = Runs::open()?;
        self.watch.through(&runs, |console| runs.run(Submission { inputs, settings }, console))
    }
}

#[derive(Debug, Args)]
pub(crate) struct Retry {
    /// The workflow's name, or @latest
    #[arg(value_name = "WORKFLOW")]
    name: String,
    #[command(flatten)]
    backend: Backend,
    /// A file or folder of WorkflowTemplates, ConfigMaps and Secrets, in place of those with the same names
    #[arg(long, value_name = "PATH")]
    with: Vec<PathBuf>,
    /// Wait for the end and show steps and logs, as a local retry always does
    #[arg(short, long, visible_aliases = ["watch", "log"], overrides_with = "wait")]
    wait: bool,
    #[command(flatten)]
    machine: Machine,
    #[command(flatten)]
    watch: Watch,
}

impl Retry {
    pub(crate) fn execute(self) -> Result<Verdict, Failure> {
        let runs = self.backend.open()?;
        let key = self.backend.find(&runs, &self.name)?;
        let changes = local::Retry { with: &self.with, adjust: &|settings| self.machine.apply(settings) };
        self.watch.through(&runs, |console| runs.retry(&key, changes, console))
    }
}
