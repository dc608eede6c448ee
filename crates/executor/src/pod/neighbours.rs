//! The other containers of the pod: waiting for them, and ending them.

use std::io;
use std::os::fd::AsFd;
use std::path::Path;
use std::time::Duration;

use futures_util::future::try_join_all;
use rustix::process::Signal;
use tiphys_api::names::path::VAR_RUN_ARGO;
use tiphys_launcher::{Ending, Station};
use tokio::io::Interest;
use tokio::net::unix::pipe;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::timeout;

use super::{PodError, environment};

/// Kubernetes' default.
const GRACE_PERIOD_SECONDS: u64 = 30;

/// How each of some containers ended.
pub(super) type Endings<'a> = Vec<(&'a str, Ending)>;

pub(super) fn station(container: &str) -> io::Result<Station> {
    Station::open(Path::new(VAR_RUN_ARGO), container)
}

pub(super) async fn endings<'a>(containers: &[&'a str]) -> io::Result<Endings<'a>> {
    try_join_all(containers.iter().map(async |&name| Ok((name, ending(&station(name)?).await?)))).await
}

/// Sends each SIGTERM, and SIGKILL if it outlasts the pod's grace period.
pub(super) async fn end_sidecars(sidecars: &[String]) -> io::Result<Endings<'_>> {
    try_join_all(sidecars.iter().map(async |name| Ok((name.as_str(), end(&station(name)?).await?)))).await
}

async fn end(station: &Station) -> io::Result<Ending> {
    station.dismiss()?;
    station.signal(Signal::TERM)?;
    let grace_period = Duration::from_secs(environment::grace_period_seconds().unwrap_or(GRACE_PERIOD_SECONDS));
    if let Ok(ending) = timeout(grace_period, ending(station)).await {
        return ending;
    }
    station.signal(Signal::KILL)?;
    ending(station).await
}

async fn ending(station: &Station) -> io::Result<Ending> {
    let watch = station.watch()?;
    let lifeline = pipe::Receiver::from_owned_fd(watch.as_fd().try_clone_to_owned()?)?;
    while !lifeline.ready(Interest::READABLE).await?.is_read_closed() {
        // Nothing is meant to be written to it. This discards what was, and waits anew.
        let _ = lifeline.try_read(&mut [0; 512]);
    }
    watch.wait()
}

/// Does `work`, unless SIGTERM comes first. As its container's first process, this one would not even notice it.
pub(super) async fn unless_terminated<T>(work: impl Future<Output = Result<T, PodError>>) -> Result<T, PodError> {
    let mut terminate = signal(SignalKind::terminate())?;
    tokio::select! {
        outcome = work => outcome,
        _ = terminate.recv() => Err(PodError::Terminated),
    }
}
