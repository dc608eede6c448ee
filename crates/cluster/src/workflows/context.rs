//! What one workflow may use during its turn.

use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use tiphys_api::workflow::Workflow;
use tiphys_store::persistence::Task;
use tiphys_workflow::pod::PodConfig;

use super::commons::Commons;
use super::config::{Config, Settings};
use super::estimates::Estimates;
use super::intake::Intake;
use super::rounds::{Question, Rounds};
use super::shelf::Shelf;
use super::{archiving, belongings, pods};
use crate::events::Notice;
use crate::seam::{Address, Job, Kind, Lane, Object, Outbox, Request};

/// The source of events, which event filters written for Argo match on.
pub(super) const COMPONENT: &str = "workflow-controller";

/// One workflow. Another that takes its name later has another key, so nothing of one can reach the other.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key {
    pub(super) uid: Arc<str>,
    pub(super) namespace: Arc<str>,
    pub(super) name: Arc<str>,
}

impl Key {
    pub(super) fn of(workflow: &Object) -> Self {
        Self { uid: workflow.uid().into(), namespace: workflow.namespace().into(), name: workflow.name().into() }
    }

    pub(super) fn of_owner(object: &Object) -> Option<Self> {
        let owner = object.metadata.owner_references.iter().flatten().find(|owner| owner.kind == Workflow::KIND)?;
        let (uid, name) = (owner.uid.as_str().into(), owner.name.as_str().into());
        Some(Self { uid, namespace: object.namespace().into(), name })
    }

    pub(super) fn owns(&self, object: &Object) -> bool {
        Self::of_owner(object).is_some_and(|owner| owner == *self)
    }

    pub(super) fn address(&self) -> Address {
        Kind::WORKFLOW.at(&self.namespace, &self.name)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// Where a reply goes.
pub(super) struct Ticket {
    pub(super) key: Key,
    pub(super) stage: u64,
    pub(super) purpose: Purpose,
}

pub(super) enum Purpose {
    /// For the pod of this node, whatever has become of the run.
    Pod(String, pods::Errand),
    /// Void once the stage that asked is over.
    Stage(Errand),
    /// Each of these gets the reply.
    Shared(Vec<Ticket>),
    Archive(archiving::Errand),
    Upkeep(super::upkeep::Errand),
}

pub(super) enum Errand {
    Load,
    Read(Address),
    Baseline,
    ListPods(pods::Relists),
    ListResults,
    /// Is the Workflow still at the version that is being admitted?
    Recheck,
    DeleteResult,
    Write,
    /// A layer of nodes, with the write that is to follow it.
    Offload(Request),
    Belonging(Address, belongings::Step),
}

pub(super) struct Context<'a> {
    pub(super) key: &'a Key,
    pub(super) now: Timestamp,
    pub(super) settings: &'a Settings,
    pub(super) config: &'a Arc<Config>,
    pub(super) pod_config: &'a mut Option<Arc<PodConfig>>,
    pub(super) shelf: &'a mut Shelf,
    pub(super) commons: &'a mut Commons,
    pub(super) estimates: &'a mut Estimates,
    pub(super) intake: &'a mut Intake,
    pub(super) rounds: &'a mut Rounds,
    pub(super) is_winding_down: bool,
    pub(super) outbox: &'a mut Outbox<Option<Ticket>>,
    /// The serial number of the stage that is acting.
    pub(super) stage: u64,
}

impl Context<'_> {
    /// An object in the workflow's namespace.
    pub(super) fn address(&self, kind: Kind, name: &str) -> Address {
        kind.at(&self.key.namespace, name)
    }

    pub(super) fn send(&mut self, lane: Lane, purpose: Purpose, request: Request) {
        self.outbox.send(lane, Some(Ticket { key: self.key.clone(), stage: self.stage, purpose }), request);
    }

    pub(super) fn ask(&mut self, errand: Errand, request: Request) {
        self.send(Lane::Control, Purpose::Stage(errand), request);
    }

    pub(super) fn ask_with_others(&mut self, errand: Errand, question: Question) {
        self.rounds.ask(question, Ticket { key: self.key.clone(), stage: self.stage, purpose: Purpose::Stage(errand) });
    }

    /// Asks the database, no sooner than `time`. Returns false if there is none.
    pub(super) fn consult(&mut self, errand: Errand, task: Task, time: Timestamp) -> bool {
        let Some(depot) = self.config.depot(self.settings) else { return false };
        let ticket = Ticket { key: self.key.clone(), stage: self.stage, purpose: Purpose::Stage(errand) };
        self.outbox.start_at(time, Some(ticket), Job::Persist(depot, Box::new(task)));
        true
    }

    pub(super) fn announce(&mut self, notice: Notice) {
        let key = self.key;
        self.announce_about(&key.address(), &key.uid, notice);
    }

    pub(super) fn announce_about(&mut self, subject: &Address, uid: &str, notice: Notice) {
        let event = notice.about(subject, uid, COMPONENT, self.now, self.outbox.next_serial());
        self.outbox.send(Lane::Events, None, event);
    }

    pub(super) fn warn(&mut self, message: String) {
        tracing::warn!(workflow = %self.key, "{message}");
        self.announce(Notice::warning("WorkflowWarning", message));
    }
}
