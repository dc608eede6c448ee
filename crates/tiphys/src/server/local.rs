//! What `--local` adds to `tiphys server`.

use std::io;
use std::path::PathBuf;

use clap::Arg;
use tiphys_operations::Error;
use tiphys_operations::local::{Command, HostOptions};
use tiphys_operations::service::Service;

use crate::commands::flags::Machine;
use crate::service::shutdown_signal;

const ONLY_LOCAL: [&str; 7] = ["with", "runtime", "allow_process", "jobs", "share", "share_writable", "share_env"];

#[derive(Debug, clap::Args)]
#[command(mut_args = in_a_server)]
pub(super) struct LocalFlags {
    /// A file or folder of ConfigMaps, Secrets and templates that workflows may use
    #[arg(long, value_name = "PATH")]
    with: Vec<PathBuf>,
    #[command(flatten)]
    machine: Machine,
}

fn in_a_server(flag: Arg) -> Arg {
    match flag.get_id().as_str() {
        name if ONLY_LOCAL.contains(&name) => flag.requires("local").help_heading("How steps run, with --local"),
        _ => flag,
    }
}

impl LocalFlags {
    pub(super) async fn open(&self, context: Option<String>) -> Result<Service, Error> {
        let mut options = HostOptions { with: self.with.clone(), ..HostOptions::default() };
        self.machine.apply(context, &mut options.settings);
        Service::local(options).await
    }
}

/// As Ctrl-C does for `tiphys run`: the first stops the runs, and another kills them.
pub(super) async fn end_runs(service: Option<&Service>) -> io::Result<()> {
    let Some(host) = service.and_then(Service::host) else { return Ok(()) };
    let impatience = shutdown_signal()?;
    if let count @ 1.. = host.close(&Command::Stop) {
        tracing::info!("stopping {count} workflows, whose exit handlers still run; Ctrl-C again kills them");
    }
    tokio::select! {
        () = host.idle() => {}
        () = impatience => {
            host.close(&Command::Kill);
        }
    }
    host.idle().await;
    Ok(())
}
