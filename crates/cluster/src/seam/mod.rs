//! All that a controller knows of the API server, the clock and the rest of the world.

mod backoff;
mod database;
mod job;
mod object;
mod outbox;
mod request;
mod tempo;

use std::collections::HashSet;

use jiff::Timestamp;

pub(crate) use self::backoff::Backoff;
pub(crate) use self::database::reply_of;
pub use self::database::{Backing, Database, Depot, SecretKey};
pub use self::job::{Detail, Job, JobId, Report, Sighting, Survey};
pub(crate) use self::object::version;
pub use self::object::{Object, merge_diff};
pub(crate) use self::outbox::{Lane, Outbox};
pub(crate) use self::request::STRAGGLING;
pub use self::request::{Address, ApiError, Failure, ImageQuery, Kind, Reply, Request, RequestId, Selection};
pub(crate) use self::tempo::{Tempo, is_within};
use crate::telemetry::{Observation, Sample};

/// Decides, and does nothing itself. All its durable state is in the cluster, so it may be dropped at any moment.
pub trait Controller {
    /// What it must be told about. A watch is known by its place in this list.
    fn watches(&self) -> Vec<Watch>;

    fn changed(&mut self, watch: usize, change: Change, now: Timestamp);

    /// Every request gets one reply. Requests in flight together take effect in any order.
    fn answered(&mut self, request: RequestId, reply: Reply, now: Timestamp);

    /// A report of a job that it has cancelled may still come.
    fn reported(&mut self, _job: JobId, _report: Report, _now: Timestamp) {}

    /// Works out what follows from all that it has been told.
    fn decide(&mut self, now: Timestamp) -> Plan;

    /// Its state, for a scrape.
    fn gauges(&self, now: Timestamp) -> Vec<Sample>;

    /// Drops all that it knows of the cluster, since another may have led meanwhile. Its watches then start afresh, and
    /// its requests and jobs in flight get no reply.
    fn forget(&mut self);

    /// From now on it starts nothing, and stores what it has not stored yet.
    fn wind_down(&mut self);

    /// Whether dropping it now would lose nothing that it has learnt.
    fn is_flushed(&self) -> bool;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Watch {
    pub selection: Selection,
    /// If the kind is not installed or not ours to read, it counts as having no objects.
    pub is_optional: bool,
}

/// One watch delivers its changes in order. Nothing orders those of two watches, or a change and a reply.
#[derive(Clone, Debug)]
pub enum Change {
    Applied(Object),
    /// It was deleted, or has left the selection.
    Deleted(Object),
    /// A full list has come as `Applied` changes, and had these UIDs. Any other object may have gone unannounced.
    Listed(HashSet<String>),
}

#[derive(Debug, Default)]
pub struct Plan {
    pub requests: Vec<(RequestId, Request)>,
    pub jobs: Vec<(JobId, Job)>,
    /// Jobs that are no longer wanted, of this plan or an earlier one.
    pub cancelled: Vec<JobId>,
    pub observations: Vec<Observation>,
    /// When to decide again if nothing comes first.
    pub wake_at: Option<Timestamp>,
}

impl Plan {
    pub(crate) fn and(mut self, other: Self) -> Self {
        self.requests.extend(other.requests);
        self.jobs.extend(other.jobs);
        self.cancelled.extend(other.cancelled);
        self.observations.extend(other.observations);
        Self { wake_at: earliest(self.wake_at, other.wake_at), ..self }
    }
}

pub(crate) fn earliest(a: Option<Timestamp>, b: Option<Timestamp>) -> Option<Timestamp> {
    a.into_iter().chain(b).min()
}
