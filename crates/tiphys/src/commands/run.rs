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
    #[arg(short, long, value_parser = namespace)]
    namespace: Option<String>,
    /// Add labels, separated by commas
    #[arg(short, long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = label)]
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

fn namespace(text: &str) -> Result<String, &'static str> {
    let is_valid = is_name(text, "-") && !text.contains(|character: char| character.is_ascii_uppercase());
    is_valid.then(|| text.to_owned()).ok_or("expected at most 63 lower-case letters and digits, with '-' between them")
}

fn label(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = name_and_value(text)?;
    let (domain, name) = key.split_once('/').map_or((None, key.as_str()), |(domain, name)| (Some(domain), name));
    let is_valid = domain.is_none_or(|domain| domain.split('.').all(|part| namespace(part).is_ok()))
        && is_name(name, "-_.")
        && (value.is_empty() || is_name(&value, "-_."));
    let rule =
        "a key (after any DOMAIN/) and a value have at most 63 letters and digits, with '-', '_' or '.' between them";
    is_valid.then_some((key, value)).ok_or(rule)
}

/// Kubernetes' rule for short names, which may have `separators` but not at either end.
fn is_name(text: &str, separators: &str) -> bool {
    let is_separator = |character| separators.contains(character);
    (1..=63).contains(&text.len())
        && text.trim_matches(is_separator) == text
        && text.chars().all(|character| character.is_ascii_alphanumeric() || is_separator(character))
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
