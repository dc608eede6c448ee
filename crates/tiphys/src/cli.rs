//! The verbs.

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use tiphys_workflow::Reach;

use crate::commands::{account, proj, registry, sync, why};
use crate::commands::{block_on, completion, control, delete, get, install, list, logs, run, submit, template, watch};
use crate::lint;

/// Runs Argo workflows on this machine or on Kubernetes
#[derive(Debug, Parser)]
#[command(name = "tiphys", version, max_term_width = 110)]
pub(crate) struct Cli {
    #[command(subcommand)]
    verb: Verb,
}

// Only the verb that is asked for has its flags built.
#[derive(Debug, Subcommand)]
#[command(defer = true)]
enum Verb {
    /// Run a workflow on this machine
    Run(run::Run),
    /// Start a workflow in a cluster
    Submit(submit::Submit),
    /// Find the problems in manifests of workflows, apps and projects
    Lint(lint::Args),
    /// List workflows
    List(list::List),
    /// Show a workflow and its steps
    Get(get::Get),
    /// Print what a workflow's steps printed
    Logs(logs::Logs),
    /// Say what a workflow waits for, or why it failed
    Why(why::Why),
    /// Show a workflow's steps as they go, until it ends
    Watch(watch::Watch),
    /// Wait for workflows to end
    Wait(watch::Wait),
    /// Go on with a failed, stopped or killed workflow, without repeating the steps that succeeded
    Retry(Box<crate::commands::rerun::Retry>),
    /// Start a new workflow like one that there is
    Resubmit(Box<crate::commands::rerun::Resubmit>),
    /// Change a workflow's suspended steps
    #[command(subcommand)]
    Node(control::Node),
    /// Let a workflow start no more steps until it is resumed
    Suspend(control::Named),
    /// Let a suspended workflow go on
    Resume(control::Resume),
    /// End a workflow's steps, then run its exit handlers
    Stop(control::Stop),
    /// End a workflow's steps, and run no exit handler
    Terminate(control::Shutdown),
    /// Delete workflows
    Delete(delete::Delete),
    /// Look at workflows that have finished, even if they are deleted
    #[command(subcommand)]
    Archive(Box<crate::commands::archive::Verb>),
    /// Manage a cluster's WorkflowTemplates
    #[command(subcommand)]
    Template(template::Verb),
    /// Manage a cluster's ClusterWorkflowTemplates
    #[command(subcommand, aliases = ["cwftmpl", "cwft"])]
    ClusterTemplate(template::Verb),
    /// Manage the limits of semaphores
    #[command(subcommand)]
    Sync(sync::Verb),
    /// Run workflows on a schedule: manage a cluster's CronWorkflows
    #[command(subcommand)]
    Cron(Box<crate::commands::cron::Verb>),
    /// Package executor plugins
    #[command(subcommand)]
    ExecutorPlugin(crate::commands::executor_plugin::Verb),
    /// Deploy from git: manage Applications
    App(Box<crate::commands::app::App>),
    /// Manage projects: what their apps may deploy, where and when
    #[command(alias = "project")]
    Proj(proj::Proj),
    /// Manage the repositories that apps deploy from
    Repo(registry::Repo),
    /// Manage credentials that many repositories share
    Repocreds(registry::RepoCreds),
    /// Manage the clusters that apps deploy to
    Cluster(registry::Cluster),
    /// Manage the host keys and certificates of repositories' servers
    Cert(registry::Cert),
    /// Manage a server's accounts and their tokens
    Account(account::Account),
    /// Log in to a server, through which app, appset, proj, repo, cluster and cert then go
    Login(account::Login),
    /// End a login, and go straight to Kubernetes again
    Logout(account::Logout),
    /// Make many apps from one template: manage ApplicationSets
    #[command(aliases = ["appsets", "applicationset", "applicationsets"])]
    Appset(Box<crate::commands::app::sets::AppSet>),
    /// Show what pushing the working tree would do to apps and their objects, with no cluster
    Preview(Box<crate::commands::app::preview::Preview>),
    /// Print the script that makes a shell complete verbs and flags
    Completion(completion::Completion),
    /// Say what would change if Tiphys took over from Argo in a cluster, and change nothing
    Doctor(crate::commands::doctor::Doctor),
    /// Install the CRDs and the controllers in a cluster
    Install(install::Install),
    /// Run the workflows of a cluster
    Controller(crate::controller::Args),
    /// Serve the web pages, the APIs of both Argos, and webhooks
    Server(crate::server::Args),
    /// Do the work around a step, inside its pod
    #[command(hide = true)]
    Executor(crate::executor::Args),
}

impl Cli {
    pub(crate) fn execute(self) -> ExitCode {
        let outcome = match self.verb {
            Verb::Controller(args) => return crate::controller::run(&args),
            Verb::Server(args) => return crate::server::run(&args),
            Verb::Executor(args) => return crate::executor::run(&args),
            Verb::Lint(args) => lint::run(&args),
            Verb::Run(run) => run.execute(),
            Verb::Retry(retry) => retry.execute(None),
            Verb::Resubmit(resubmit) => resubmit.execute(None),
            Verb::Node(node) => block_on(node.execute()),
            Verb::Submit(submit) => block_on(submit.execute()),
            Verb::List(list) => block_on(list.execute()),
            Verb::Get(get) => block_on(get.execute()),
            Verb::Logs(logs) => block_on(logs.execute()),
            Verb::Why(why) => block_on(why.execute()),
            Verb::Sync(verb) => block_on(verb.execute()),
            Verb::Watch(watch) => block_on(watch.execute()),
            Verb::Wait(wait) => block_on(wait.execute()),
            Verb::Suspend(named) => block_on(named.suspend()),
            Verb::Resume(resume) => block_on(resume.execute()),
            Verb::Stop(stop) => block_on(stop.execute()),
            Verb::Terminate(shutdown) => block_on(shutdown.terminate()),
            Verb::Delete(delete) => block_on(delete.execute()),
            Verb::Archive(verb) => verb.execute(),
            Verb::Template(verb) => block_on(verb.execute(Reach::Namespace)),
            Verb::ClusterTemplate(verb) => block_on(verb.execute(Reach::Cluster)),
            Verb::Cron(verb) => block_on(verb.execute()),
            Verb::App(app) => block_on(app.execute()),
            Verb::Proj(proj) => block_on(proj.execute()),
            Verb::Repo(repo) => block_on(repo.execute()),
            Verb::Repocreds(credentials) => block_on(credentials.execute()),
            Verb::Cluster(cluster) => block_on(cluster.execute()),
            Verb::Cert(cert) => block_on(cert.execute()),
            Verb::Account(account) => block_on(account.execute()),
            Verb::Login(login) => block_on(login.execute()),
            Verb::Logout(logout) => block_on(logout.execute()),
            Verb::Appset(set) => block_on(set.execute()),
            Verb::Preview(preview) => block_on(preview.execute()),
            Verb::ExecutorPlugin(verb) => verb.execute(),
            Verb::Completion(completion) => completion.execute(),
            Verb::Doctor(doctor) => block_on(doctor.execute()),
            Verb::Install(install) => block_on(install.execute()),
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
