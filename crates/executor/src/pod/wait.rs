//! `wait`: follows the step's progress, and when it has ended saves its outputs, ends its sidecars and reports.

use std::convert::Infallible;
use std::io;
use std::path::Path;
use std::time::Duration;

use tiphys_api::names::container::{MAIN, WAIT};
use tiphys_api::names::path::PROGRESS_FILE;
use tiphys_api::workflow::{NodeResult, Outputs};
use tiphys_launcher::{Occupancy, handover};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::sleep;

use super::neighbours::{self, Endings};
use super::report::Reporter;
use super::verdict::Facts;
use super::{PodError, action, environment, files};
use crate::files::blocking;
use crate::progress::Gauge;
use crate::{Collected, Executor, Task};

/// Where the outputs that `main` hands over are kept until they are saved.
const HANDED_OVER: &str = "/tmp/outputs";
const PROGRESS_LOOK_INTERVAL: Duration = Duration::from_millis(100);
/// The pause after a report, in which further values are coalesced.
const PROGRESS_REPORT_INTERVAL: Duration = Duration::from_millis(400);

pub(super) async fn run(executor: &Executor) -> Result<(), PodError> {
    let occupancy = neighbours::station(WAIT)?.occupy()?.ok_or(PodError::Terminated)?;
    let stop = stop_request(&occupancy)?;
    let reporter = Reporter::connect()?;
    let task = environment::task_left_by_init()?;
    let gauge = Gauge::new(&task);
    let names = task.template.main_container_names();
    let sidecar_names = environment::sidecars().unwrap_or_default();

    let step = async { tokio::join!(await_mains(&names, stop), receive_outputs(&names)) };
    let (mains, received) = tokio::select! {
        ended = step => ended,
        never = follow_progress(&gauge, &reporter) => match never {},
    };
    let (mains, was_interrupted) = mains?;
    let (sidecars, (outputs, failure)) =
        tokio::join!(neighbours::end_sidecars(&sidecar_names), collect(executor, &task, received));
    let sidecars = sidecars?;

    let own_failure = failure.as_ref().map(|error| (WAIT, error));
    let facts = Facts { mains: &mains, sidecars: &sidecars, own_failure, was_interrupted };
    let result = NodeResult { progress: gauge.read(Path::new(PROGRESS_FILE)), ..facts.result(outputs) };
    let vouched_for: Vec<_> = facts.vouched_for().chain(failure.is_none().then_some(WAIT)).collect();
    reporter.finish(&result, &vouched_for).await?;
    failure.map_or(Ok(()), Err)
}

/// Listens from now on for the kubelet's SIGTERM and for `launcher kill`.
fn stop_request(occupancy: &Occupancy) -> io::Result<impl Future<Output = ()> + use<>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut sent = pipe::Receiver::from_file(occupancy.signals().try_clone()?)?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = sent.read_u8() => {}
        }
    })
}

/// Returns also whether the pod was stopped first. Those that run are then still awaited, for what they leave behind:
/// they have had the same signal. Those that have not started never will, as when an image cannot be pulled.
async fn await_mains<'a>(names: &[&'a str], stop: impl Future<Output = ()>) -> io::Result<(Endings<'a>, bool)> {
    tokio::select! {
        biased;
        endings = neighbours::endings(names) => return Ok((endings?, false)),
        () = stop => {}
    }
    names.iter().try_for_each(|name| neighbours::station(name)?.dismiss())?;
    Ok((neighbours::endings(names).await?, true))
}

async fn receive_outputs(mains: &[&str]) -> io::Result<handover::Received> {
    if !mains.contains(&MAIN) {
        return Ok(handover::Received::new());
    }
    blocking(|| handover::receive(&neighbours::station(MAIN)?, Path::new(HANDED_OVER))).await
}

async fn follow_progress(gauge: &Gauge, reporter: &Reporter) -> Infallible {
    let mut reported = None;
    loop {
        sleep(PROGRESS_LOOK_INTERVAL).await;
        let Some(progress) = gauge.read(Path::new(PROGRESS_FILE)).filter(|now| Some(*now) != reported) else {
            continue;
        };
        reported = Some(progress);
        // Whatever keeps this from being reported will fail the last report, if it lasts.
        if let Err(error) = reporter.progress(progress).await {
            eprintln!("{error}");
        }
        sleep(PROGRESS_REPORT_INTERVAL).await;
    }
}

/// The outputs that could be saved, and the first reason why any could not.
async fn collect(
    executor: &Executor,
    task: &Task,
    received: io::Result<handover::Received>,
) -> (Outputs, Option<PodError>) {
    let (files, broken) = match received {
        Ok(received) => (files::Outputs(received), None),
        Err(error) => (files::Outputs(handover::Received::new()), Some(PodError::Handover(error))),
    };
    let stdout = neighbours::station(MAIN).map(|main| main.stdout()).ok().filter(|file| file.exists());
    let Collected { mut outputs, error } = executor.collect_outputs(task, &files, stdout.as_deref()).await;
    if task.template.resource.is_some() {
        outputs.parameters = action::outputs_left_by_main().parameters;
    }
    (outputs, broken.or(error.map(PodError::from)))
}
