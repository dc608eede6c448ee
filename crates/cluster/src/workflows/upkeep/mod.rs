//! What the controller does around runs: it starts them on a schedule, and cleans up after them.

mod artifacts;
mod crons;
mod findings;
mod finished;
mod guard;
mod pods;
mod scheduled;

use std::collections::HashSet;

use jiff::Timestamp;
use tiphys_api::names::label;
use tiphys_api::workflow::WorkflowPhase;
use tiphys_workflow::pod::{CLEAN_UP_LABEL, COLLECTOR};

use self::artifacts::Collections;
use self::crons::{Crons, Sighting};
use self::finished::{Ledger, Outline};
pub(super) use self::guard::Guard;
pub(super) use self::pods::PodPolicy;
use self::pods::Sweeper;
use super::config::{Config, Settings};
use super::context::{COMPONENT, Key, Purpose, Ticket};
use super::shelf::Shelf;
use crate::events::Notice;
use crate::seam::{Address, Change, Kind, Lane, Object, Outbox, Reply, Report, Request, Selection, Watch, earliest};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    Crons,
    Finished,
    Pods,
}

const SOURCES: [Source; 3] = [Source::Crons, Source::Finished, Source::Pods];

pub(super) enum Errand {
    Cron(scheduled::Errand),
    Artifacts(artifacts::Errand),
    DeleteWorkflow,
    /// By its UID.
    SweepPod(String),
}

impl Errand {
    fn ticket(self, key: &Key) -> Option<Ticket> {
        Some(Ticket { key: key.clone(), stage: 0, purpose: Purpose::Upkeep(self) })
    }
}

/// What upkeep may use of the controller.
pub(super) struct Desk<'a> {
    pub(super) now: Timestamp,
    pub(super) settings: &'a Settings,
    pub(super) config: &'a Config,
    pub(super) shelf: &'a mut Shelf,
    pub(super) outbox: &'a mut Outbox<Option<Ticket>>,
}

impl Desk<'_> {
    /// `key` is that of the Workflow or the CronWorkflow that it is for.
    fn send(&mut self, lane: Lane, key: &Key, errand: Errand, request: Request) {
        self.outbox.send(lane, errand.ticket(key), request);
    }

    fn announce(&mut self, subject: &Address, uid: &str, notice: Notice) {
        if notice.is_warning {
            notice.log(subject);
        }
        let event = notice.about(subject, uid, COMPONENT, self.now, self.outbox.next_serial());
        self.outbox.send(Lane::Events, None, event);
    }
}

#[derive(Default)]
pub(super) struct Upkeep {
    crons: Crons,
    ledger: Ledger,
    sweeper: Sweeper,
    collections: Collections,
}

impl Upkeep {
    /// No run waits for these to be listed, which for the finished workflows may take long.
    pub(super) fn watches(settings: &Settings) -> impl Iterator<Item = Watch> {
        SOURCES.into_iter().map(|source| {
            let (kind, term) = match source {
                Source::Crons => (Kind::CRON, None),
                Source::Finished => (Kind::WORKFLOW, Some(format!("{}=true", label::COMPLETED))),
                Source::Pods => (Kind::POD, Some(CLEAN_UP_LABEL.to_owned())),
            };
            let namespace = settings.managed_namespace.clone().unwrap_or_default();
            let labels = term.into_iter().chain([settings.instance_term()]).collect();
            // A role that predates schedules must not stop the workflows.
            let is_optional = source == Source::Crons;
            Watch { selection: Selection { kind, namespace, labels, name: None }, is_optional }
        })
    }

    /// `watch` is a place in [`Self::watches`].
    pub(super) fn is_of_finished(watch: usize) -> bool {
        matches!(SOURCES.get(watch), Some(Source::Finished))
    }

    /// Of the objects that a watch has all of, so that one which leaves it is gone, or starts over.
    pub(super) fn kind(watch: usize) -> Option<Kind> {
        match SOURCES.get(watch)? {
            Source::Crons => Some(Kind::CRON),
            Source::Finished => Some(Kind::WORKFLOW),
            Source::Pods => None,
        }
    }

    pub(super) fn finished_phases(&self) -> Vec<WorkflowPhase> {
        self.ledger.phases().collect()
    }

    /// For all watches but that of the finished workflows.
    pub(super) fn changed(&mut self, watch: usize, change: &Change) {
        match (SOURCES.get(watch), change) {
            (Some(Source::Crons), _) => self.crons.changed(change),
            (Some(Source::Pods), Change::Applied(pod) | Change::Deleted(pod))
                if pod.label(CLEAN_UP_LABEL) == Some(COLLECTOR) =>
            {
                Key::of_owner(pod).into_iter().for_each(|key| self.collections.wake(key));
            }
            (Some(Source::Pods), _) => self.sweeper.changed(change),
            (Some(Source::Finished) | None, _) => {}
        }
    }

    pub(super) fn finished(&mut self, key: &Key, workflow: &Object) {
        let outline = Outline::of(workflow);
        self.ledger.enter(key, workflow, &outline);
        self.crons.note_child(workflow, || Some(Sighting::of_finished(key.clone(), workflow, &outline)));
        self.sweeper.review(&key.uid);
        self.collections.sighted(workflow, &outline);
    }

    pub(super) fn finished_left(&mut self, workflow: &Object) {
        self.ledger.remove(workflow.uid());
        self.crons.note_child(workflow, || None);
    }

    pub(super) fn finished_listed(&mut self, uids: &HashSet<String>) {
        self.ledger.keep_only(uids);
        self.crons.children_listed(uids, true);
    }

    pub(super) fn unfinished_changed(&mut self, change: &Change) {
        match change {
            Change::Applied(workflow) => self.crons.note_child(workflow, || Some(Sighting::of(workflow))),
            Change::Deleted(workflow) => self.crons.note_child(workflow, || None),
            Change::Listed(uids) => self.crons.children_listed(uids, false),
        }
    }

    pub(super) fn library_changed(&mut self) {
        self.crons.review_faults();
    }

    pub(super) fn answered(&mut self, desk: &mut Desk<'_>, key: &Key, errand: Errand, reply: Reply) {
        match errand {
            Errand::Cron(errand) => self.crons.answered(desk, key, errand, reply),
            Errand::Artifacts(errand) => self.collections.answered(desk, key, errand, reply),
            Errand::DeleteWorkflow => self.ledger.answered(desk, key, &reply),
            Errand::SweepPod(uid) => self.sweeper.answered(desk, key, &uid, &reply),
        }
    }

    pub(super) fn reported(&mut self, desk: &mut Desk<'_>, key: &Key, errand: Errand, report: Report) {
        if let (Errand::Artifacts(errand), Report::Persisted(outcome)) = (errand, report) {
            self.collections.reported(desk, key, errand, outcome);
        }
    }

    /// Returns when to do so again. The unfinished workflows and the templates must have been listed.
    pub(super) fn advance(&mut self, desk: &mut Desk<'_>) -> Option<Timestamp> {
        let mut alarm = self.crons.advance(desk, &mut |uid, now| self.ledger.condemn(uid, now));
        if self.crons.is_listed() {
            alarm = earliest(alarm, self.ledger.advance(desk, &|owner, key| self.crons.has_counted(owner, key)));
        }
        earliest(alarm, earliest(self.sweeper.advance(desk, &self.ledger), self.collections.advance(desk)))
    }
}
