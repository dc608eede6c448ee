//! Carries out jobs, each on a task of its own.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use tiphys_gitops::destination::Cluster;
use tiphys_gitops::render::{SourceError, SourceErrorKind};
use tokio::sync::mpsc;
use tokio::task::AbortHandle;

use super::Destination;
use crate::seam::{Job, JobId, Report};

/// A survey waits when so many reports have not been taken in, so a long list is never all in memory.
const MAX_WAITING_REPORTS: usize = 256;

/// Dropping it ends the jobs.
pub(super) struct Workers {
    home: kube::Client,
    /// Each lasts as long as the controller holds that version of the cluster's Secret.
    destinations: Vec<(Weak<Cluster>, Destination)>,
    running: HashMap<JobId, AbortHandle>,
    sender: mpsc::Sender<(JobId, Report)>,
    reports: mpsc::Receiver<(JobId, Report)>,
}

pub(super) struct Reporter(JobId, mpsc::Sender<(JobId, Report)>);

impl Reporter {
    pub(super) async fn send(&self, report: Report) {
        // With nobody to listen, this task is about to be aborted.
        _ = self.1.send((self.0, report)).await;
    }
}

impl Workers {
    pub(super) fn new(home: kube::Client) -> Self {
        let (sender, reports) = mpsc::channel(MAX_WAITING_REPORTS);
        Self { home, destinations: Vec::new(), running: HashMap::new(), sender, reports }
    }

    pub(super) fn start(&mut self, id: JobId, job: Job) {
        match job {
            Job::Discover(cluster) => {
                let destination = self.destination(&cluster);
                self.spawn(id, async move { Report::Discovered(destination.discover().await) });
            }
            Job::Survey(cluster, survey) => {
                let (destination, reporter) = (self.destination(&cluster), Reporter(id, self.sender.clone()));
                self.spawn(id, async move { match destination.survey(&survey, &reporter).await {} });
            }
            Job::Perform(cluster, effect) => {
                let destination = self.destination(&cluster);
                self.spawn(id, async move { Report::Performed(destination.perform(&effect).await) });
            }
            Job::Resolve(..) => self.spawn(id, async { Report::Resolved(Err(unbuilt())) }),
            Job::Render(_) => self.spawn(id, async { Report::Rendered(Err(unbuilt())) }),
        }
    }

    pub(super) fn cancel(&mut self, id: JobId) {
        self.running.remove(&id).iter().for_each(AbortHandle::abort);
    }

    pub(super) async fn next(&mut self) -> Option<(JobId, Report)> {
        let (id, report) = self.reports.recv().await?;
        if !matches!(report, Report::Sighted(_)) {
            self.running.remove(&id);
        }
        Some((id, report))
    }

    fn spawn(&mut self, id: JobId, work: impl Future<Output = Report> + Send + 'static) {
        let reporter = Reporter(id, self.sender.clone());
        self.running.insert(id, tokio::spawn(async move { reporter.send(work.await).await }).abort_handle());
    }

    fn destination(&mut self, cluster: &Arc<Cluster>) -> Destination {
        if let Some((_, known)) = self.destinations.iter().find(|(it, _)| it.as_ptr() == Arc::as_ptr(cluster)) {
            return known.clone();
        }
        self.destinations.retain(|(cluster, _)| cluster.strong_count() > 0);
        let destination = Destination::connect(cluster, &self.home);
        self.destinations.push((Arc::downgrade(cluster), destination.clone()));
        destination
    }
}

fn unbuilt() -> SourceError {
    SourceError::new(SourceErrorKind::Unsupported, "reading repositories is not built yet")
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.running.values().for_each(AbortHandle::abort);
    }
}
