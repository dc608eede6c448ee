//! `init`: claims the step, and puts in place all that its containers need.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;

use rustix::fs::Mode;
use tiphys_api::names::container::INIT;
use tiphys_api::names::path::{LAUNCHER, PROGRESS_FILE};

use super::environment::{self, TEMPLATE_FILE};
use super::files::Inputs;
use super::neighbours::unless_terminated;
use super::report::Reporter;
use super::{PodError, verdict};
use crate::Executor;

/// Where the image has the launcher.
const LAUNCHER_IN_IMAGE: &str = "/usr/libexec/tiphys/launcher";

pub(super) async fn run(executor: &Executor) -> Result<(), PodError> {
    let reporter = Reporter::connect()?;
    unless_terminated(reporter.claim()).await?;
    let prepared = unless_terminated(prepare(executor)).await;
    if let Err(error) = &prepared {
        // No other container will start, so this is the pod's last word.
        if let Err(unreported) = reporter.finish(&verdict::of_own_failure(INIT, error), &[]).await {
            eprintln!("{unreported}");
        }
    }
    prepared
}

async fn prepare(executor: &Executor) -> Result<(), PodError> {
    // The step may run as any user.
    rustix::process::umask(Mode::empty());
    let template = environment::template_text()?;
    fs::copy(LAUNCHER_IN_IMAGE, LAUNCHER).map_err(PodError::at(LAUNCHER_IN_IMAGE))?;
    fs::set_permissions(LAUNCHER, Permissions::from_mode(0o755)).map_err(PodError::at(LAUNCHER))?;
    fs::write(TEMPLATE_FILE, &template).map_err(PodError::at(TEMPLATE_FILE))?;
    File::create(PROGRESS_FILE).map_err(PodError::at(PROGRESS_FILE))?;

    let task = environment::task(&template)?;
    let files = Inputs { artifacts: &task.template.inputs.artifacts, mounts_of_main: environment::mounts_of_main()? };
    Ok(executor.stage_inputs(&task, &files).await?)
}
