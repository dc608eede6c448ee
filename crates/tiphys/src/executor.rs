//! `tiphys executor`: what the containers that the controller adds to a step's pod run.

use std::process::ExitCode;

use tiphys_executor::pod::{self, Role};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    role: RoleName,
    /// The `executor.args` of the controller's configuration, which are flags of Argo's executor
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    configured: Vec<String>,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum RoleName {
    /// Claim the step, and stage the launcher and the inputs
    Init,
    /// Report progress, save the outputs and end the sidecars
    Wait,
    /// Carry out a resource template
    Resource,
    /// Carry out a data template
    Data,
    /// Send the request of an HTTP template
    Http,
    /// Ask the executor plugins to carry out a plugin template
    Plugin,
    /// Write the tokens by which the plugins know the executor
    PluginTokens,
    /// Delete stored artifacts, for artifact GC
    DeleteArtifacts,
}

pub(crate) fn run(args: &Args) -> ExitCode {
    if !args.configured.is_empty() {
        eprintln!("warning: the configured executor.args have no effect: {}", args.configured.join(" "));
    }
    ExitCode::from(pod::run(match args.role {
        RoleName::Init => Role::Init,
        RoleName::Wait => Role::Wait,
        RoleName::Resource => Role::Resource,
        RoleName::Data => Role::Data,
        RoleName::Http => Role::Http,
        RoleName::Plugin => Role::Plugin,
        RoleName::PluginTokens => Role::PluginTokens,
        RoleName::DeleteArtifacts => Role::DeleteArtifacts,
    }))
}
