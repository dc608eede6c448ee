//! The work that has gone out, and for which set.

use std::collections::HashMap;

use jiff::Timestamp;

use super::live::Live;
use crate::events::Notice;
use crate::plane::Plane;
use crate::seam::{Address, Job, JobId, Lane, Outbox, Plan, Reply, Request, RequestId};
use crate::telemetry::Observation;

const COMPONENT: &str = "applicationset-controller";

pub(super) enum Errand {
    /// A write to the app of this name.
    App(String),
    Metadata,
    Status,
}

pub(super) struct Desk {
    outbox: Outbox<Option<(String, Errand)>>,
    /// The UID of each job's set.
    jobs: HashMap<JobId, String>,
    plan: Plan,
}

/// All that a set may use in its turn.
pub(super) struct Turn<'a> {
    pub(super) uid: &'a str,
    pub(super) now: Timestamp,
    pub(super) plane: &'a Plane,
    pub(super) live: &'a Live,
    pub(super) desk: &'a mut Desk,
}

impl Desk {
    pub(super) fn new() -> Self {
        Self { outbox: Outbox::new(), jobs: HashMap::new(), plan: Plan::default() }
    }

    pub(super) fn settle(&mut self, id: RequestId, reply: &Reply, now: Timestamp) -> Option<(String, Errand)> {
        self.outbox.settle(id, reply, now).flatten()
    }

    pub(super) fn observe(&mut self, observation: impl Into<Observation>) {
        self.plan.observations.push(observation.into());
    }

    pub(super) fn finish(&mut self, job: JobId) -> Option<String> {
        self.jobs.remove(&job)
    }

    pub(super) fn release(&mut self, now: Timestamp) -> Plan {
        let Plan { requests, wake_at, .. } = self.outbox.release(now);
        Plan { requests, wake_at, ..std::mem::take(&mut self.plan) }
    }
}

impl Turn<'_> {
    /// No request is repeated as it was: each is worked out anew after a failure.
    pub(super) fn send(&mut self, errand: Errand, request: Request) {
        let lane = if matches!(errand, Errand::App(_)) { Lane::Apps } else { Lane::Status };
        self.desk.outbox.send(lane, Some((self.uid.to_owned(), errand)), request);
    }

    pub(super) fn start(&mut self, job: Job) -> JobId {
        let id = JobId(self.desk.outbox.next_serial());
        self.desk.jobs.insert(id, self.uid.to_owned());
        self.desk.plan.jobs.push((id, job));
        id
    }

    pub(super) fn cancel(&mut self, job: JobId) {
        self.desk.plan.cancelled.extend(self.desk.jobs.remove(&job).map(|_| job));
    }

    pub(super) fn announce(&mut self, set: &Address, notice: Notice) {
        notice.log(set);
        let event = notice.about(set, self.uid, COMPONENT, self.now, self.desk.outbox.next_serial());
        self.desk.outbox.send(Lane::Events, None, event);
    }
}
