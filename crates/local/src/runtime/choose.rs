//! Finds a runtime that works.

use std::io;

use super::Runtime;
use super::docker::Docker;
use super::process::Process;
use crate::files::RunDir;
use crate::report::Reporter;
use crate::{Error, Options, RuntimeChoice};

type Attempt = io::Result<Box<dyn Runtime>>;

pub(crate) async fn choose(
    options: &Options,
    run_dir: &RunDir,
    reporter: &Reporter,
) -> Result<Box<dyn Runtime>, Error> {
    let unavailable = |runtime| move |error: io::Error| Error::Unavailable { runtime, reason: error.to_string() };
    let chosen = match options.runtime {
        RuntimeChoice::Docker => docker(options, run_dir, reporter).await,
        RuntimeChoice::Sandbox => sandbox(options, run_dir, reporter).await,
        RuntimeChoice::Process => process(run_dir, reporter),
        RuntimeChoice::Auto => {
            let docker = match docker(options, run_dir, reporter).await {
                Ok(runtime) => return Ok(runtime),
                Err(error) => error.to_string(),
            };
            let sandbox = match sandbox(options, run_dir, reporter).await {
                Ok(runtime) => return Ok(runtime),
                Err(error) => error.to_string(),
            };
            if !options.allow_process_fallback {
                return Err(Error::NoRuntime { docker, sandbox });
            }
            reporter.notice(format!(
                "steps run as plain processes, with your permissions (docker: {docker}; sandbox: {sandbox})"
            ));
            return process(run_dir, reporter).map_err(unavailable(RuntimeChoice::Process));
        }
    };
    chosen.map_err(unavailable(options.runtime))
}

async fn docker(options: &Options, run_dir: &RunDir, reporter: &Reporter) -> Attempt {
    Docker::connect(options, run_dir, reporter.clone()).await.map(boxed)
}

#[cfg(target_os = "linux")]
async fn sandbox(options: &Options, run_dir: &RunDir, reporter: &Reporter) -> Attempt {
    super::sandbox::Sandbox::new(options, run_dir, reporter.clone()).await.map(boxed)
}

#[cfg(not(target_os = "linux"))]
async fn sandbox(_: &Options, _: &RunDir, _: &Reporter) -> Attempt {
    Err(io::Error::other("it needs Linux"))
}

fn process(run_dir: &RunDir, reporter: &Reporter) -> Attempt {
    Process::new(run_dir, reporter.clone()).map(boxed)
}

fn boxed(runtime: impl Runtime + 'static) -> Box<dyn Runtime> {
    Box::new(runtime)
}
