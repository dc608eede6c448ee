//! Flags that several verbs share.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};
use jiff::{SignedDuration, Timestamp};
use tiphys_api::workflow::WorkflowPhase;
use tiphys_operations::local::{RunKey, Runs, Runtime, Settings};
use tiphys_operations::{Error, Filter, Selector};

use crate::exit::Failure;
use crate::print::Syntax;

/// Where the workflows are.
#[derive(Debug, Args)]
pub(super) struct Backend {
    /// Use the workflows that ran on this machine
    #[arg(long)]
    local: bool,
    /// Look only in this namespace
    #[arg(short, long)]
    pub(super) namespace: Option<String>,
}

impl Backend {
    pub(super) fn open(&self) -> Result<Runs, Failure> {
        if self.local { Ok(Runs::open()?) } else { Err(Failure::NoCluster) }
    }

    pub(super) fn find(&self, runs: &Runs, name: &str) -> Result<RunKey, Error> {
        runs.find(self.namespace.as_deref(), name)
    }

    pub(super) fn find_all(&self, runs: &Runs, names: &[String]) -> Vec<Result<RunKey, Error>> {
        names.iter().map(|name| self.find(runs, name)).collect()
    }
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Filters")]
pub(super) struct Filters {
    /// Only names that begin with this
    #[arg(long)]
    prefix: Option<String>,
    /// Only these labels, as in team=data,env!=test
    #[arg(short = 'l', long)]
    selector: Option<Selector>,
    /// Only these phases, separated by commas
    #[arg(long, value_name = "PHASE", value_delimiter = ',', ignore_case = true, value_parser = phase_parser())]
    status: Vec<WorkflowPhase>,
    /// Only workflows that have ended
    #[arg(long)]
    completed: bool,
    /// Only workflows that have not ended
    #[arg(long, conflicts_with = "completed")]
    running: bool,
    /// Only workflows created within this time, as in 10m, 3h or 1d
    #[arg(long, value_name = "DURATION", value_parser = time_ago)]
    since: Option<Timestamp>,
    /// Only workflows that ended more than this time ago
    #[arg(long, value_name = "DURATION", value_parser = time_ago)]
    older: Option<Timestamp>,
}

impl Filters {
    /// Whether any flag narrows the choice. An empty value, as from an unset shell variable, does not.
    pub(super) fn narrow(&self) -> bool {
        self.prefix.as_ref().is_some_and(|prefix| !prefix.is_empty())
            || self.selector.as_ref().is_some_and(|selector| !selector.is_empty())
            || !self.status.is_empty()
            || self.completed
            || self.running
            || self.since.or(self.older).is_some()
    }

    pub(super) fn within(self, namespace: Option<String>) -> Filter {
        Filter {
            namespace,
            name_prefix: self.prefix.unwrap_or_default(),
            labels: self.selector.unwrap_or_default(),
            phases: self.status,
            completed: (self.completed || self.running).then_some(self.completed),
            created_after: self.since,
            finished_before: self.older,
        }
    }
}

fn phase_parser() -> impl TypedValueParser<Value = WorkflowPhase> {
    let named = || WorkflowPhase::ALL.iter().copied().filter(|phase| *phase != WorkflowPhase::Unknown);
    PossibleValuesParser::new(named().map(WorkflowPhase::as_str))
        .map(move |word| named().find(|phase| phase.as_str().eq_ignore_ascii_case(&word)).unwrap_or_default())
}

fn time_ago(text: &str) -> Result<Timestamp, &'static str> {
    const SECONDS_A_DAY: i64 = 24 * 60 * 60;
    let duration = match text.strip_suffix('d') {
        Some(days) => days.parse::<u32>().ok().map(|days| SignedDuration::from_secs(i64::from(days) * SECONDS_A_DAY)),
        None => tiphys_api::duration::parse_go(text).ok().filter(|duration| !duration.is_negative()),
    };
    let duration = duration.ok_or("expected a duration such as 90s, 10m, 3h or 1d")?;
    Ok(Timestamp::now().checked_sub(duration).unwrap_or(Timestamp::MIN))
}

/// How steps are run. On a retry, a flag that is not given keeps its earlier value.
#[derive(Debug, Args)]
#[command(next_help_heading = "How steps run")]
pub(super) struct Machine {
    /// What runs the steps [default: auto]
    #[arg(long)]
    runtime: Option<RuntimeFlag>,
    /// Let auto fall back to plain processes where neither Docker nor the sandbox works
    #[arg(long)]
    allow_process: bool,
    /// The most pods to run at once [default: 128]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Let steps read this file or folder, at the same path
    #[arg(long, value_name = "PATH")]
    share: Vec<PathBuf>,
    /// Let steps read and change this file or folder
    #[arg(long, value_name = "PATH")]
    share_writable: Vec<PathBuf>,
    /// Pass this variable of your environment to every step
    #[arg(long, value_name = "NAME", value_parser = variable_name)]
    share_env: Vec<String>,
    /// The kubeconfig context that resource templates act on; without it they fail
    #[arg(long)]
    context: Option<String>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum RuntimeFlag {
    /// The first of docker and sandbox that works
    Auto,
    /// The real images, on Docker or Podman
    Docker,
    /// This machine's programs, in Linux namespaces
    Sandbox,
    /// This machine's programs, with no isolation
    Process,
}

impl Machine {
    pub(super) fn apply(&self, settings: &mut Settings) {
        settings.runtime = self.runtime.map_or(settings.runtime, |flag| match flag {
            RuntimeFlag::Auto => Runtime::Auto,
            RuntimeFlag::Docker => Runtime::Docker,
            RuntimeFlag::Sandbox => Runtime::Sandbox,
            RuntimeFlag::Process => Runtime::Process,
        });
        settings.allow_process |= self.allow_process;
        settings.jobs = self.jobs.or(settings.jobs);
        settings.kube_context = self.context.clone().or(settings.kube_context.take());
        replace_if_given(&mut settings.readable_paths, &self.share);
        replace_if_given(&mut settings.writable_paths, &self.share_writable);
        replace_if_given(&mut settings.shared_env, &self.share_env);
    }
}

fn replace_if_given<T: Clone>(setting: &mut Vec<T>, given: &[T]) {
    if !given.is_empty() {
        *setting = given.to_vec();
    }
}

fn variable_name(text: &str) -> Result<String, &'static str> {
    if text.is_empty() || text.contains('=') {
        return Err("expected only a name: the value comes from your environment, and is never stored");
    }
    Ok(text.to_owned())
}

pub(super) fn name_and_value(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("expected NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

/// The `-o` of `list` and `get`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(super) enum Format {
    Name,
    Json,
    Yaml,
    Wide,
}

impl Format {
    pub(super) fn syntax(self) -> Option<Syntax> {
        match self {
            Self::Json => Some(Syntax::Json),
            Self::Yaml => Some(Syntax::Yaml),
            Self::Name | Self::Wide => None,
        }
    }
}
