//! The verbs.

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use tiphys_api::workflow::ShutdownStrategy;

use crate::commands::{control, delete, get, install, list, logs, run};
use crate::lint;

/// Runs Argo workflows on this machine, with no cluster
#[derive(Debug, Parser)]
#[command(name = "tiphys", version, max_term_width = 110)]
pub(crate) struct Cli {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(Debug, Subcommand)]
enum Verb {
    /// Run a workflow on this machine
    Run(run::Run),
    /// Find the problems in workflow files
    Lint(lint::Args),
    /// List workflows
    List(list::List),
    /// Show a workflow and its steps
    Get(get::Get),
    /// Print what a workflow's steps printed
    Logs(logs::Logs),
    /// Go on with a failed, stopped or killed workflow, without repeating the steps that succeeded
    Retry(run::Retry),
    /// Let a suspended workflow go on
    Resume(control::Resume),
    /// End a workflow's steps, then run its exit handlers
    Stop(control::Shutdown),
    /// End a workflow's steps, and run no exit handler
    Terminate(control::Shutdown),
    /// Delete workflows with their logs and artifacts
    Delete(delete::Delete),
    /// Install the CRDs and the controller in a cluster
    Install(install::Install),
    /// Run the workflows of a cluster
    Controller(crate::controller::Args),
    /// Do the work around a step, inside its pod
    #[command(hide = true)]
    Executor(crate::executor::Args),
}

impl Cli {
    pub(crate) fn execute(self) -> ExitCode {
        let outcome = match self.verb {
            Verb::Controller(args) => return crate::controller::run(&args),
            Verb::Executor(args) => return crate::executor::run(&args),
            Verb::Lint(args) => return lint::run(&args),
            Verb::Run(run) => run.execute(),
            Verb::List(list) => list.execute(),
            Verb::Get(get) => get.execute(),
            Verb::Logs(logs) => logs.execute(),
            Verb::Retry(retry) => retry.execute(),
            Verb::Resume(resume) => resume.execute(),
            Verb::Stop(stop) => stop.execute(ShutdownStrategy::Stop),
            Verb::Terminate(terminate) => terminate.execute(ShutdownStrategy::Terminate),
            Verb::Delete(delete) => delete.execute(),
            Verb::Install(install) => install.execute(),
        };
        outcome.unwrap_or_else(|failure| failure.report()).into()
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn no_two_flags_clash() {
        Cli::command().debug_assert();
    }
}
