//! The executor as containers of a pod on a cluster: `tiphys executor ROLE`.

mod action;
mod collect;
mod environment;
mod error;
mod files;
mod init;
mod neighbours;
mod plugin;
mod report;
mod verdict;
mod wait;

use std::path::Path;
use std::sync::Arc;

use tiphys_launcher::{EXIT_NOT_RUN, TERMINATION_LOG, complain};

use self::error::PodError;
use crate::Executor;

/// Where archives are packed on their way to a store. `/tmp` is a volume of each container's own.
const SCRATCH: &str = "/tmp/artifacts";

/// The part that a container plays in its pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Init,
    Wait,
    Resource,
    Data,
    Http,
    Plugin,
    PluginTokens,
    DeleteArtifacts,
}

/// Plays the part, and returns the container's exit code. The cause of a failure becomes its termination message.
pub fn run(role: Role) -> u8 {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let outcome = runtime.map_err(PodError::from).and_then(|runtime| {
        let outcome = runtime.block_on(play(role));
        // A thread may still be blocked on a container that will never end.
        runtime.shutdown_background();
        outcome
    });
    let Err(error) = outcome else { return 0 };
    complain(Path::new(TERMINATION_LOG), &error);
    if let PodError::Terminated = error { tiphys_launcher::EXIT_TERMINATED } else { EXIT_NOT_RUN }
}

async fn play(role: Role) -> Result<(), PodError> {
    let executor = Executor::new(SCRATCH.into(), Arc::new(files::MountedSecrets)).in_pod();
    match role {
        Role::Init => init::run(&executor).await,
        Role::Wait => wait::run(&executor).await,
        Role::Resource => action::resource(&executor).await,
        Role::Data => action::data(&executor).await,
        Role::Http => action::http(&executor).await,
        Role::Plugin => plugin::run(&executor).await,
        Role::PluginTokens => plugin::write_tokens(),
        Role::DeleteArtifacts => collect::run(&executor).await,
    }
}
