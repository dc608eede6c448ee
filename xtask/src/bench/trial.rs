//! One scene played by one contender, in a process of its own, which is inside the scene's cluster if it has one.

use std::fmt;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::catalog::SCENES;
use super::programs::Programs;
use super::results::{Contender, Entry, Measurement};
use super::rig::api::cluster_folder;
use super::rig::products;
use crate::Result;

const LOG_LINES_SHOWN: usize = 10;

#[derive(Serialize, Deserialize)]
pub(super) struct Order {
    /// All of one scene.
    pub(super) workloads: Vec<String>,
    pub(super) contender: Contender,
    /// Of tuned Argo Workflows.
    pub(super) requeue_time: Option<String>,
    pub(super) shrink: usize,
    /// On each wait for the contender.
    pub(super) cap: Duration,
    pub(super) programs: Programs,
    /// Gets an [`Entry`] a line, as soon as it is measured.
    pub(super) output: PathBuf,
}

/// The contender has reached the cap, with this much done.
#[derive(Debug)]
pub(super) struct OutOfTime(pub(super) String);

impl fmt::Display for OutOfTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "stopped at the cap, with {}", self.0)
    }
}

impl std::error::Error for OutOfTime {}

pub(super) struct Trial {
    pub(super) order: Order,
}

impl Trial {
    pub(super) fn wants(&self, workload: &str) -> bool {
        self.order.workloads.iter().any(|wanted| wanted == workload)
    }

    pub(super) fn size(&self, full: usize) -> usize {
        (full / self.order.shrink).max(1)
    }

    /// It fails with [`OutOfTime`] once an unfinished measurement is on record, since nothing can follow that.
    pub(super) fn record(&self, workload: &str, measurement: Measurement) -> Result<()> {
        let Order { contender, requeue_time, output, .. } = &self.order;
        let entry = Entry::now(workload, *contender, requeue_time.clone(), measurement);
        writeln!(File::options().append(true).open(output)?, "{}", serde_json::to_string(&entry)?)?;
        entry.measurement.stopped_at.map_or(Ok(()), |progress| Err(OutOfTime(progress).into()))
    }
}

pub(crate) fn play(order: &str) -> Result<()> {
    let trial = Trial { order: serde_json::from_str(order)? };
    let scene = SCENES.iter().find(|scene| scene.workloads.iter().any(|workload| trial.wants(workload.name)));
    match (scene.ok_or("the order names no workload")?.play)(&trial) {
        Err(error) if error.is::<OutOfTime>() => {
            eprintln!("{error}");
            Ok(())
        }
        outcome => outcome.inspect_err(|_| show_logs()),
    }
}

/// They go with the cluster.
fn show_logs() {
    let Ok(folder) = cluster_folder() else { return };
    for name in [products::LOG, "log/argocd-application-controller", "log/argocd-applicationset-controller"] {
        let log = fs::read_to_string(folder.join(name)).unwrap_or_default();
        let lines: Vec<_> = log.lines().collect();
        lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..].iter().for_each(|line| eprintln!("{name}: {line}"));
    }
}
