//! Holds a controller back, in silence, until the cluster has its CRDs and grants its rights.

use jiff::SignedDuration;
use tokio::time::sleep;

use super::Api;
use crate::seam::{Address, ApiError, Backoff, Failure, Object, Request, Watch};

/// So that CRDs which are installed later are noticed soon.
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_secs(3);

pub struct Gate<'a> {
    api: &'a Api,
    /// Completes "the controller of".
    subject: &'static str,
    complaint: Option<String>,
    backoff: Backoff,
}

impl<'a> Gate<'a> {
    pub fn new(api: &'a Api, subject: &'static str) -> Self {
        Self { api, subject, complaint: None, backoff: Backoff::default() }
    }

    /// An object that is read once, at the start. With `is_patient`, even a lasting refusal is waited out.
    pub async fn read(&mut self, address: &Address, is_patient: bool) -> Result<Option<Object>, ApiError> {
        let mut denials = 0;
        loop {
            match self.api.execute(Request::Get(address.clone())).await {
                Ok(object) => return Ok(Some(object)),
                Err(error) if error.failure == Failure::NotFound => return Ok(None),
                Err(error) if is_patient || error.may_pass(denials) => {
                    denials = denials.saturating_add(u32::from(error.failure == Failure::Forbidden));
                    self.wait(format!("cannot read {address}: {error}")).await;
                }
                Err(error) => return Err(error),
            }
        }
    }

    pub async fn pass(mut self, watches: Vec<Watch>) {
        for Watch { selection, .. } in watches.iter().filter(|watch| !watch.is_optional) {
            while let Err(error) = self.api.probe(selection).await {
                let complaint = match error.failure {
                    Failure::NotFound => format!("the CRD of {} is not installed", selection.kind.name),
                    _ => format!("cannot list {}: {error}", selection.kind.plural),
                };
                self.wait(complaint).await;
            }
        }
    }

    async fn wait(&mut self, complaint: String) {
        if self.complaint.as_ref() != Some(&complaint) {
            tracing::warn!("the controller of {} waits: {complaint}", self.subject);
            self.complaint = Some(complaint);
        }
        sleep(self.backoff.next_pause_up_to(LONGEST_PAUSE).unsigned_abs()).await;
    }
}
