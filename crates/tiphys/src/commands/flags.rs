//! Flags that several verbs share.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::builder::BoolishValueParser;
use clap::{Arg, ArgAction, Args, ValueEnum};
use jiff::{SignedDuration, Timestamp};
use tiphys_operations::local::{Runtime, Settings};
pub(super) use tiphys_operations::nodes::selector as node_selector;

use crate::print::Syntax;

fn duration(text: &str) -> Result<SignedDuration, &'static str> {
    const SECONDS_A_DAY: i64 = 24 * 60 * 60;
    let duration = match text.strip_suffix('d') {
        Some(days) => days.parse::<u32>().ok().map(|days| SignedDuration::from_secs(i64::from(days) * SECONDS_A_DAY)),
        None => tiphys_api::duration::parse_go(text).ok().filter(|duration| !duration.is_negative()),
    };
    duration.ok_or("expected a duration such as 90s, 10m, 3h or 1d")
}

pub(super) fn time_ago(text: &str) -> Result<Timestamp, &'static str> {
    Ok(Timestamp::now().checked_sub(duration(text)?).unwrap_or(Timestamp::MIN))
}

/// In seconds, rounded up, since none would mean for ever.
pub(super) fn lifetime(text: &str) -> Result<i64, &'static str> {
    duration(text).map(|it| it.as_secs().saturating_add((it.subsec_nanos() > 0).into()))
}

// On a retry, a flag that is not given keeps its earlier value. A doc comment here would replace the help of the verb.
#[derive(Debug, Args)]
#[command(next_help_heading = "How steps run")]
pub(crate) struct Machine {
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
    pub(super) fn is_given(&self) -> bool {
        let Self { runtime, allow_process, jobs, share, share_writable, share_env } = self;
        runtime.is_some()
            || *allow_process
            || jobs.is_some()
            || share.len() + share_writable.len() + share_env.len() > 0
    }

    pub(crate) fn apply(&self, context: Option<String>, settings: &mut Settings) {
        settings.runtime = self.runtime.map_or(settings.runtime, |flag| match flag {
            RuntimeFlag::Auto => Runtime::Auto,
            RuntimeFlag::Docker => Runtime::Docker,
            RuntimeFlag::Sandbox => Runtime::Sandbox,
            RuntimeFlag::Process => Runtime::Process,
        });
        settings.allow_process |= self.allow_process;
        settings.jobs = self.jobs.or(settings.jobs);
        settings.kube_context = context.or(settings.kube_context.take());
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

/// The `-o` of the verbs that show objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(super) enum Format {
    Name,
    Json,
    Yaml,
    Wide,
    Short,
}

impl Format {
    pub(super) fn syntax(self) -> Option<Syntax> {
        match self {
            Self::Json => Some(Syntax::Json),
            Self::Yaml => Some(Syntax::Yaml),
            Self::Name | Self::Wide | Self::Short => None,
        }
    }

    pub(super) fn is_for_programs(self) -> bool {
        matches!(self, Self::Name | Self::Json | Self::Yaml)
    }

    /// What goes between two objects.
    pub(super) fn separator(format: Option<Self>) -> &'static str {
        match format {
            Some(Self::Yaml) => "---\n",
            None | Some(Self::Wide | Self::Short) => "\n",
            Some(Self::Name | Self::Json) => "",
        }
    }
}

/// Makes a flag take Go's spellings: `--flag` and `--flag=false`.
pub(super) trait Switch {
    fn switch(self) -> Self;
}

impl Switch for Arg {
    fn switch(self) -> Self {
        let flag = self.action(ArgAction::Set).num_args(0..=1).require_equals(true).default_missing_value("true");
        flag.value_name("BOOL").value_parser(BoolishValueParser::new()).hide_possible_values(true)
    }
}
