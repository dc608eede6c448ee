//! `tiphys retry` and `tiphys resubmit`.

use std::path::PathBuf;

use clap::Args;
use clap::builder::Resettable;
use tiphys_operations::local::{Console, Rerun};
use tiphys_operations::workflows::{self, Key, Record, Workflows};
use tiphys_operations::{Error, Filter, Selector};

use super::archive::{self, Naming};
use super::filters::Filters;
use super::flags::{Format, Machine, node_selector};
use super::foreground::Foreground;
use super::get::Printer;
use super::staying::Staying;
use super::target::Target;
use super::{block_on, choose, warn};
use crate::exit::{Failure, Verdict};
use crate::print::{Stream, Syntax};

#[derive(Debug, Args)]
pub(crate) struct Retry {
    /// Also run again the steps that --node-field-selector selects, and all that follows them
    #[arg(long)]
    restart_successful: bool,
    /// The steps for --restart-successful, as in templateName=build
    #[arg(long, value_name = "SELECTOR", value_parser = node_selector)]
    node_field_selector: Option<Selector>,
    /// Change a parameter of the workflow, and also run again the steps that depend on it
    #[arg(short, long, value_name = "NAME=VALUE")]
    parameter: Vec<String>,
    #[command(flatten)]
    common: Common,
}

impl Retry {
    /// With `archived`, the workflows are taken from the archive.
    pub(crate) fn execute(self, archived: Option<Naming>) -> Result<Verdict, Failure> {
        let Self { restart_successful, node_field_selector, parameter: parameters, common } = self;
        let nodes = node_field_selector.unwrap_or_default();
        common.execute(&Verb::Retry(workflows::Retry { restart_successful, nodes, parameters }), archived)
    }
}

#[derive(Debug, Args)]
pub(crate) struct Resubmit {
    /// Take over the steps of a failed workflow that a retry would keep, with their outputs
    #[arg(long)]
    memoized: bool,
    /// Change a parameter of the workflow
    #[arg(short, long, value_name = "NAME=VALUE")]
    parameter: Vec<String>,
    /// Override spec.priority
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    priority: Option<i32>,
    #[command(flatten)]
    common: Common,
}

impl Resubmit {
    /// With `archived`, the workflows are taken from the archive.
    pub(crate) fn execute(self, archived: Option<Naming>) -> Result<Verdict, Failure> {
        let Self { memoized, parameter: parameters, priority, common } = self;
        common.execute(
            &Verb::Resubmit(workflows::Resubmit { memoized, parameters, priority, ..<_>::default() }),
            archived,
        )
    }
}

enum Verb {
    Retry(workflows::Retry),
    Resubmit(workflows::Resubmit),
}

impl Verb {
    async fn in_cluster(&self, workflows: &Workflows, key: &Key, is_archived: bool) -> Result<Record, Error> {
        let workflow =
            if is_archived { archive::read(workflows, key).await } else { workflows.get(key).await }?.workflow;
        match self {
            Self::Retry(how) => {
                how.doubts(&workflow).iter().for_each(warn);
                if is_archived {
                    workflows.retry_archived(workflow, how).await
                } else {
                    workflows.retry(key, how).await
                }
            }
            Self::Resubmit(how) => {
                how.doubts(&workflow).iter().for_each(warn);
                if is_archived {
                    workflows.resubmit_archived(workflow, how).await
                } else {
                    workflows.resubmit(key, how).await
                }
            }
        }
    }
}

// With --local, --context is the one that resource templates act on, as it is for `run`.
#[derive(Debug, Args)]
#[command(mut_arg("local", |local| local.conflicts_with(Resettable::<clap::Id>::Reset).conflicts_with_all(["kubeconfig", "instanceid"])))]
struct Common {
    /// A workflow's name, or @latest
    #[arg(value_name = "WORKFLOW", conflicts_with = "Filters")]
    names: Vec<String>,
    /// Wait for the end, and exit with 1 if it did not succeed. With --local it always does
    #[arg(short, long)]
    wait: bool,
    /// Wait, and show the steps as they go
    #[arg(long)]
    watch: bool,
    /// Wait, and print the steps' logs
    #[arg(long)]
    log: bool,
    /// Print the name or the whole Workflow
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    /// With --local: a file or folder of WorkflowTemplates, ConfigMaps and Secrets, in place of those with the same names
    #[arg(long, value_name = "PATH", requires = "local")]
    with: Vec<PathBuf>,
    /// With --local: unpack the output artifacts into this folder
    #[arg(long, value_name = "DIR", requires = "local")]
    artifacts: Option<PathBuf>,
    /// With --local: show no progress and no logs
    #[arg(short, long, requires = "local")]
    quiet: bool,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    machine: Machine,
}

impl Common {
    fn execute(&self, verb: &Verb, archived: Option<Naming>) -> Result<Verdict, Failure> {
        if self.names.is_empty() && !self.filters.narrow() {
            return Err(Failure::Usage("name the workflows, or give a filter such as -l team=data"));
        }
        if self.target.is_local() {
            self.on_this_machine(verb, archived)
        } else {
            block_on(self.in_cluster(verb, archived))
        }
    }

    async fn in_cluster(&self, verb: &Verb, archived: Option<Naming>) -> Result<Verdict, Failure> {
        if self.machine.is_given() {
            return Err(Failure::Usage("the flags that say how steps run need --local"));
        }
        let workflows = self.target.open().await?;
        let chosen = match archived {
            Some(naming) => naming.choose(&workflows, &self.names, &self.filter(verb)).await?,
            None => choose(&workflows, &self.names, &self.filter(verb)).await?,
        };
        if self.watch && chosen.len() > 1 {
            return Err(Failure::Usage("--watch shows one workflow, and several are chosen: use --wait"));
        }
        let (mut printer, mut stdout) = (Printer::new(self.output), Stream::stdout());
        let (mut verdict, mut keys) = (Verdict::Success, Vec::new());
        for key in chosen {
            match async { verb.in_cluster(&workflows, &key?, archived.is_some()).await }.await {
                Ok(record) => {
                    keys.push(Key::of(&record.workflow));
                    if !self.watch || self.output.is_some() {
                        printer.print(record, &mut stdout);
                    }
                }
                Err(error) if error.stops_everything() => return Err(error.into()),
                Err(error) => verdict = verdict.max(Failure::from(error).report()),
            }
            stdout.flush();
        }
        stdout.finish()?;
        let Some(first) = keys.first() else { return Ok(verdict) };
        let staying = Staying { wait: self.wait, watch: self.watch, log: self.log, output: self.output };
        Ok(verdict.max(staying.with(&workflows, &keys, self.target.hints(first)).await?))
    }

    /// A filter passes over what cannot be retried.
    fn filter(&self, verb: &Verb) -> Filter {
        let filter = self.filters.to_filter();
        Filter { completed: filter.completed.or(matches!(verb, Verb::Retry(_)).then_some(true)), ..filter }
    }

    fn on_this_machine(&self, verb: &Verb, archived: Option<Naming>) -> Result<Verdict, Failure> {
        let [name] = self.names.as_slice() else {
            return Err(Failure::Usage("with --local, name one workflow: it runs in the foreground"));
        };
        let output = match self.output {
            None => None,
            Some(Format::Json) => Some(Syntax::Json),
            Some(Format::Yaml) => Some(Syntax::Yaml),
            Some(_) => return Err(Failure::Usage("with --local, the format is json or yaml")),
        };
        let workflows = self.target.open_local()?;
        let runs = workflows.runs("a run in the foreground")?;
        let adjust = |settings: &mut _| self.machine.apply(self.target.context(), settings);
        let changes = Rerun { with: &self.with, adjust: Some(&adjust) };
        let start = async |console: Console| {
            let key = match archived {
                Some(naming) => workflows.archive().await?.find(workflows.namespace(), naming.read(name)).await?,
                None => workflows.find(name).await?,
            };
            match verb {
                Verb::Retry(how) => runs.retry(&key, how, changes, console).await,
                Verb::Resubmit(how) => runs.resubmit(&key, how, changes, console).await,
            }
        };
        Foreground { output, artifacts: self.artifacts.clone(), quiet: self.quiet }.through(&workflows, start)
    }
}
