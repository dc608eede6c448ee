//! The first process of a step's container. It is static, and needs nothing from the image.
//!
//! `launcher run [--flag=value]... -- COMMAND...` runs the command, and `launcher kill SIGNAL` signals that run.

mod attempt;
mod error;
mod plan;
mod run;
mod signals;
mod tee;

use std::env;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use tiphys_launcher::{EXIT_NOT_RUN, Station};

use crate::error::Error;
use crate::plan::Plan;

const CONTAINER_NAME: &str = "ARGO_CONTAINER_NAME";

fn main() -> ExitCode {
    let code = dispatch().unwrap_or_else(|error| {
        eprintln!("Error: {error}");
        EXIT_NOT_RUN
    });
    ExitCode::from(code)
}

fn dispatch() -> Result<u8, Error> {
    let mut arguments = env::args_os();
    // The launcher is copied into the folder that the containers share.
    let program = PathBuf::from(arguments.next().unwrap_or_default());
    let shared_folder = program.parent().unwrap_or(Path::new("."));
    let container = || env::var(CONTAINER_NAME).map_err(|_| Error::Usage(format!("{CONTAINER_NAME} is not set")));
    match arguments.next().as_ref().and_then(|verb| verb.to_str()) {
        Some("run") => Ok(run::run(shared_folder, &container()?, &Plan::parse(arguments)?)),
        Some("kill") => {
            let signal = signals::parse(&arguments.next().unwrap_or_default().to_string_lossy())?;
            let was_running = Station::open(shared_folder, &container()?)?.signal(signal)?;
            if was_running { Ok(0) } else { Err(Error::NotRunning) }
        }
        _ => Err(Error::Usage("expected `run [--flag=value]... -- COMMAND...` or `kill SIGNAL`".into())),
    }
}
