//! Leader election by Lease, compatible with client-go's.
//!
//! No two clocks are compared. A candidate waits until it has seen the Lease unchanged for its whole duration, and the
//! leader stops well before that, counting from when it sent its last renewal.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::Api;
use crate::seam::{Address, ApiError, Failure, Object, Request};

const LEASE_DURATION: Duration = Duration::from_secs(15);
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const RETRY_PERIOD: Duration = Duration::from_secs(2);
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(4);

#[derive(Clone, Debug)]
pub struct Election {
    lease: Address,
    identity: String,
}

/// A time as leader. Dropping it stops the renewals.
pub(super) struct Term {
    candidate: Candidate,
    safe_until: watch::Receiver<Instant>,
    renewals: JoinHandle<()>,
}

#[derive(Clone)]
struct Candidate {
    api: Api,
    election: Election,
    /// The Lease's version, and since when we have seen that.
    observed: Option<(u64, Instant)>,
    /// What was wrong at the last attempt. It is logged once.
    complaint: Option<String>,
}

impl Election {
    /// `name` tells people who leads. It need not be unique.
    pub fn new(lease: Address, name: &str) -> Self {
        let nonce =
            fastrand::Rng::with_seed(Timestamp::now().as_nanosecond() as u64 ^ u64::from(std::process::id())).u32(..);
        Self { lease, identity: format!("{name}_{nonce:08x}") }
    }

    pub(super) async fn win(&self, api: &Api) -> Term {
        tracing::info!(identity = self.identity, "waiting for {}", self.lease);
        let mut candidate = Candidate { api: api.clone(), election: self.clone(), observed: None, complaint: None };
        let safe_until = loop {
            match candidate.attempt().await {
                Ok(Some(safe_until)) => break safe_until,
                Ok(None) | Err(()) => sleep(RETRY_PERIOD).await,
            }
        };
        tracing::info!(identity = self.identity, "leading");
        let (sender, safe_until) = watch::channel(safe_until);
        let renewer = Candidate { api: api.for_background(), ..candidate.clone() };
        Term { renewals: api.background().spawn(renewer.keep_renewing(sender)), candidate, safe_until }
    }
}

impl Term {
    /// Resolves as soon as another may be about to lead.
    pub(super) async fn lapse(&mut self) {
        loop {
            let deadline = *self.safe_until.borrow_and_update();
            // The clock is read at every poll, since after a pause the timer may not have fired yet.
            let is_past = std::future::poll_fn(|_| {
                if Instant::now() < deadline { std::task::Poll::Pending } else { std::task::Poll::Ready(()) }
            });
            tokio::select! {
                biased;
                renewed = self.safe_until.changed() => if renewed.is_err() { return },
                () = is_past => return,
                () = sleep_until(deadline) => return,
            }
        }
    }

    /// Lets the next leader start at once.
    pub(super) async fn resign(mut self) {
        self.renewals.abort();
        _ = (&mut self.renewals).await;
        let Candidate { api, election, .. } = &self.candidate;
        let release = async {
            let lease = api.execute(Request::Get(election.lease.clone())).await?;
            if holder(&lease) == election.identity {
                let metadata = json!({"resourceVersion": lease.metadata.resource_version});
                let patch = json!({"metadata": metadata, "spec": {"holderIdentity": "", "leaseDurationSeconds": 1}});
                api.execute(Request::Patch(election.lease.clone(), patch)).await?;
            }
            Ok::<_, ApiError>(())
        };
        if !matches!(timeout(ATTEMPT_TIMEOUT, release).await, Ok(Ok(()))) {
            tracing::warn!("cannot release {}, so the next leader waits for it to expire", election.lease);
        }
    }
}

impl Drop for Term {
    fn drop(&mut self) {
        self.renewals.abort();
    }
}

impl Candidate {
    async fn keep_renewing(mut self, safe_until: watch::Sender<Instant>) {
        loop {
            sleep(RETRY_PERIOD).await;
            match self.attempt().await {
                Ok(Some(time)) if Instant::now() < *safe_until.borrow() => _ = safe_until.send_replace(time),
                Ok(_) => return,
                Err(()) => {}
            }
        }
    }

    /// Until when we may lead, or `None` if another does.
    async fn attempt(&mut self) -> Result<Option<Instant>, ()> {
        let began = Instant::now();
        let outcome = timeout(ATTEMPT_TIMEOUT, self.take_or_renew()).await;
        let complaint = match outcome {
            Ok(Ok(is_ours)) => {
                self.complaint = None;
                return Ok(is_ours.then_some(began + RENEW_DEADLINE));
            }
            Ok(Err(error)) if matches!(error.failure, Failure::Conflict | Failure::AlreadyExists) => return Err(()),
            Ok(Err(error)) => error.message,
            Err(_) => "no reply".to_owned(),
        };
        if self.complaint.as_ref() != Some(&complaint) {
            tracing::warn!(error = complaint, "cannot write {}", self.election.lease);
            self.complaint = Some(complaint);
        }
        Err(())
    }

    async fn take_or_renew(&mut self) -> Result<bool, ApiError> {
        let Election { lease: address, identity } = &self.election;
        let now = format!("{:.6}", Timestamp::now());
        let mut spec =
            json!({"holderIdentity": identity, "leaseDurationSeconds": LEASE_DURATION.as_secs(), "renewTime": now});
        let lease = match self.api.execute(Request::Get(address.clone())).await {
            Err(error) if error.failure == Failure::NotFound => {
                // Whoever held a Lease that was deleted leads on until it notices.
                if self.observed.is_some_and(|(_, since)| since.elapsed() < LEASE_DURATION) {
                    return Ok(false);
                }
                spec["acquireTime"] = now.into();
                let lease = json!({"metadata": {"name": address.name}, "spec": spec});
                return self.api.execute(Request::Create(address.clone(), lease)).await.map(|_| true);
            }
            found => found?,
        };
        if holder(&lease) != *identity {
            let held = lease.field("spec").unwrap_or_default();
            let duration = held["leaseDurationSeconds"].as_u64().map_or(LEASE_DURATION, Duration::from_secs);
            self.observed.take_if(|(version, _)| *version != lease.version());
            let (_, since) = self.observed.get_or_insert_with(|| (lease.version(), Instant::now()));
            if !holder(&lease).is_empty() && since.elapsed() < duration {
                return Ok(false);
            }
            spec["acquireTime"] = now.into();
            spec["leaseTransitions"] = (held["leaseTransitions"].as_i64().unwrap_or_default() + 1).into();
        }
        let patch = json!({"metadata": {"resourceVersion": lease.metadata.resource_version}, "spec": spec});
        self.api.execute(Request::Patch(address.clone(), patch)).await.map(|_| true)
    }
}

/// Ours end in the nonce of [`Election::new`]. Argo's are a pod's name, or end in a UUID.
pub(super) fn is_held_by_stranger(lease: &Object) -> bool {
    let holder = holder(lease);
    let is_nonce = |end: &str| end.len() == 8 && end.bytes().all(|byte| byte.is_ascii_hexdigit());
    !holder.is_empty() && !holder.rsplit_once('_').is_some_and(|(_, end)| is_nonce(end))
}

pub(super) fn holder(lease: &Object) -> String {
    lease.field("spec").unwrap_or_default()["holderIdentity"].as_str().unwrap_or_default().to_owned()
}
