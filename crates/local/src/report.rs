//! What a machine tells its driver.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use tiphys_api::k8s::Pod;
use tiphys_api::workflow::WorkflowTaskResult;
use tokio::sync::{mpsc, watch};

use crate::lock;

/// How many reports may wait for the driver. Past it, steps wait to write their output.
const MAX_QUEUED_REPORTS: usize = 1024;

#[derive(Clone, Debug)]
pub enum Report {
    /// A pod's metadata and its status, as a kubelet would write it. The spec is left out.
    Pod(Box<Pod>),
    /// A pod's progress and, before its last `Pod` report, its outputs.
    Result(Box<WorkflowTaskResult>),
    /// One line of a container's output, without its line ending.
    Log { pod: String, container: String, line: String },
    /// Something that the user should hear. Each text comes once in a run.
    Notice(String),
}

#[derive(Clone)]
pub(crate) struct Reporter {
    reports: mpsc::Sender<Report>,
    noticed: Arc<Mutex<HashSet<String>>>,
    closing: watch::Sender<bool>,
}

impl Reporter {
    pub(crate) fn new() -> (Self, mpsc::Receiver<Report>) {
        let (reports, receiver) = mpsc::channel(MAX_QUEUED_REPORTS);
        (Self { reports, noticed: Arc::default(), closing: watch::Sender::new(false) }, receiver)
    }

    /// Waits for room in the queue, unless the driver is gone or has asked to shut down.
    pub(crate) async fn send(&self, report: Report) {
        let mut closing = self.closing.subscribe();
        tokio::select! {
            biased;
            _ = self.reports.send(report) => {}
            _ = closing.wait_for(|closing| *closing) => {}
        }
    }

    pub(crate) fn notice(&self, text: impl Into<String>) {
        let text = text.into();
        if !lock(&self.noticed).insert(text.clone()) {
            return;
        }
        if let Err(mpsc::error::TrySendError::Full(report)) = self.reports.try_send(Report::Notice(text)) {
            let reporter = self.clone();
            tokio::spawn(async move { reporter.send(report).await });
        }
    }

    /// From now on nothing waits for the driver, which may itself be waiting for the shutdown.
    pub(crate) fn close(&self) {
        self.closing.send_replace(true);
    }
}
