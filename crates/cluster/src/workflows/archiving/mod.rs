//! Moves finished workflows into the archive.
//!
//! A workflow's last status write also labels it `Pending` and gives it a finalizer. So the queue is in the cluster, where
//! it outlasts the controller and any outage of the database, and not even a delete can take a workflow out of it.

mod sweeping;

use std::collections::{BTreeSet, VecDeque};

use jiff::Timestamp;
use serde_json::json;
use tiphys_api::json::Json;
use tiphys_api::names::label;
use tiphys_api::workflow::Workflow;
use tiphys_store::DatabaseError;
pub use tiphys_store::persistence::ARCHIVING_LABEL as LABEL;
use tiphys_store::persistence::{Outcome, Task};

use self::sweeping::Sweeper;
use super::config::{Config, Settings};
use super::context::{COMPONENT, Key, Purpose, Ticket};
use super::record::Head;
use crate::events::Notice;
use crate::seam::{Backoff, Change, Failure, Job, Lane, Object, Outbox, Reply, Request, earliest};

pub const PENDING: &str = "Pending";
pub const ARCHIVED: &str = "Archived";
pub const FINALIZER: &str = "tiphys.dev/archive";

/// Each is in memory whole while it is being archived.
const AT_ONCE: usize = 4;

/// Puts a finished workflow in the queue if it is to be archived, and takes any other out.
pub(super) fn mark(head: &mut Head, config: &Config) {
    let is_finished = head.labels.get(label::COMPLETED).is_some_and(|value| value == "true");
    let is_wanted = is_finished && config.persistence.as_ref().is_some_and(|it| it.selects(&head.labels));
    let is_held = head.finalizers.iter().any(|name| name == FINALIZER);
    if !is_wanted {
        head.labels.remove(LABEL);
        head.finalizers.retain(|name| name != FINALIZER);
        return;
    }
    head.labels.insert(LABEL.to_owned(), PENDING.to_owned());
    // The API server refuses a new finalizer on what is being deleted.
    head.finalizers.extend((!is_held && !head.is_being_deleted).then(|| FINALIZER.to_owned()));
}

pub(super) enum Errand {
    Read,
    /// With the patch that is to follow it.
    Keep(Request),
    Release,
    Sweep(sweeping::Errand),
}

/// What the archivist may use.
pub(super) struct Desk<'a> {
    pub(super) now: Timestamp,
    pub(super) settings: &'a Settings,
    pub(super) config: &'a Config,
    pub(super) outbox: &'a mut Outbox<Option<Ticket>>,
}

impl Desk<'_> {
    fn ask(&mut self, key: Key, errand: Errand, request: Request) {
        self.outbox.send(Lane::Chores, ticket(key, errand), request);
    }

    /// Returns false if there is no database.
    fn consult(&mut self, key: Key, errand: Errand, task: Task) -> bool {
        let depot = self.config.depot(self.settings);
        depot.map(|depot| self.outbox.start(ticket(key, errand), Job::Persist(depot, Box::new(task)))).is_some()
    }
}

fn ticket(key: Key, errand: Errand) -> Option<Ticket> {
    Some(Ticket { key, stage: 0, purpose: Purpose::Archive(errand) })
}

#[derive(Default)]
pub(super) struct Archivist {
    waiting: VecDeque<Key>,
    /// Those that wait, or are being archived.
    known: BTreeSet<Key>,
    /// Those that were seen again meanwhile, as after a retry.
    seen_again: BTreeSet<Key>,
    /// Those whose users have been told of a delay.
    told: BTreeSet<Key>,
    backoff: Backoff,
    paused_until: Option<Timestamp>,
    sweeper: Sweeper,
}

impl Archivist {
    /// Of the workflows that are labelled [`PENDING`]. One that has gone is found out when it is read.
    pub(super) fn changed(&mut self, change: &Change) {
        let Change::Applied(workflow) = change else { return };
        let key = Key::of(workflow);
        if self.known.insert(key.clone()) {
            self.waiting.push_back(key);
        } else {
            self.seen_again.insert(key);
        }
    }

    /// Returns when it wants its next turn.
    pub(super) fn advance(&mut self, desk: &mut Desk<'_>) -> Option<Timestamp> {
        self.paused_until.take_if(|time| *time <= desk.now);
        // While the database is down, one workflow is enough to find out when it is back.
        let most = if self.backoff.failures() > 0 { 1 } else { AT_ONCE };
        while self.paused_until.is_none()
            && self.known.len() - self.waiting.len() < most
            && let Some(key) = self.waiting.pop_front()
        {
            self.seen_again.remove(&key);
            let request = Request::Get(key.address());
            desk.ask(key, Errand::Read, request);
        }
        earliest(self.paused_until, self.sweeper.advance(desk))
    }

    pub(super) fn answered(&mut self, desk: &mut Desk<'_>, key: Key, errand: Errand, reply: Reply) {
        match (errand, reply) {
            (Errand::Sweep(errand), reply) => self.sweeper.answered(desk, key, &errand, reply),
            (Errand::Read, Ok(found)) if found.uid() == &*key.uid && found.label(LABEL) == Some(PENDING) => {
                keep(desk, key, &found);
            }
            (_, Err(error)) if error.failure == Failure::Conflict => self.waiting.push_back(key),
            (_, Err(error)) if error.failure != Failure::NotFound => self.delay(desk, key, &error.message),
            _ if self.seen_again.remove(&key) => self.waiting.push_back(key),
            _ => {
                self.known.remove(&key);
                self.told.remove(&key);
            }
        }
    }

    pub(super) fn reported(
        &mut self,
        desk: &mut Desk<'_>,
        key: Key,
        errand: Errand,
        outcome: Result<Outcome, DatabaseError>,
    ) {
        match (errand, outcome) {
            (Errand::Sweep(errand), outcome) => self.sweeper.reported(desk, &errand, outcome),
            (Errand::Keep(release), Ok(_)) => {
                (self.backoff, self.paused_until) = (Backoff::default(), None);
                desk.ask(key, Errand::Release, release);
            }
            (_, Err(error)) => self.delay(desk, key, &error.to_string()),
            (_, Ok(_)) => {}
        }
    }

    fn delay(&mut self, desk: &mut Desk<'_>, key: Key, cause: &str) {
        let message = format!("cannot archive the workflow yet, and will keep trying: {cause}");
        tracing::warn!(workflow = %key, "{message}");
        if self.told.insert(key.clone()) {
            let (notice, serial) = (Notice::warning("ArchivingDelayed", message), desk.outbox.next_serial());
            desk.outbox.send(Lane::Events, None, notice.about(&key.address(), &key.uid, COMPONENT, desk.now, serial));
        }
        self.paused_until = Some(desk.now + self.backoff.next_pause());
        self.waiting.push_back(key);
    }
}

/// The patch that releases the workflow holds only for the version that was archived.
fn keep(desk: &mut Desk<'_>, key: Key, workflow: &Object) {
    let archives = desk.config.persistence.as_ref().is_some_and(|it| it.archives);
    let others: Vec<_> = workflow.metadata.finalizers.iter().flatten().filter(|name| *name != FINALIZER).collect();
    let patch = json!({"metadata": {
        "resourceVersion": workflow.metadata.resource_version,
        "labels": {LABEL: archives.then_some(ARCHIVED)},
        "finalizers": others,
    }});
    let release = Request::Patch(key.address(), patch);
    if archives {
        let document = workflow.to_json().unwrap_or_else(|_| workflow.salvage::<Workflow>().to_json());
        desk.consult(key, Errand::Keep(release), Task::Archive(document));
    } else {
        tracing::warn!(workflow = %key, "the workflow is not archived, since the archive has been turned off");
        desk.ask(key, Errand::Release, release);
    }
}
