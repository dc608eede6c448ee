//! Artifact GC: the rounds that end in the removal of its finalizer.
//!
//! A round reads the workflow, its nodes and its pods afresh, and makes one change. Between rounds nothing is kept.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use tiphys_api::json::Json;
use tiphys_api::names::label;
use tiphys_api::workflow::ArtifactGcStrategy;
use tiphys_store::DatabaseError;
use tiphys_store::persistence::{Outcome, Task};
use tiphys_workflow::artifact_gc::{self, Attempt, FINALIZER};
use tiphys_workflow::pod::{self, CLEAN_UP_LABEL, COLLECTOR};

use super::super::context::Key;
use super::super::policy;
use super::super::stowing::Terms;
use super::Desk;
use super::findings::{Subject, attempt};
use super::finished::{Outline, awaits_archive};
use crate::events::Notice;
use crate::seam::{Backoff, Failure, Job, Kind, Lane, Object, Reply, Request, Selection};

/// Each holds a whole workflow in memory.
const MAX_ROUNDS_AT_ONCE: usize = 4;
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_mins(5);
/// Under it, Kubernetes deletes each new pod of the workflow.
const FOREGROUND_DELETION: &str = "foregroundDeletion";

pub(in crate::workflows) enum Errand {
    Load,
    ReadNodes(Box<Object>),
    ListPods(Box<Subject>),
    /// With the errand and the patch that are to follow it.
    WriteNodes(Box<(Errand, Request)>),
    /// With the names and UIDs of the pods that are then of no more use.
    Store(Option<Notice>, Vec<(String, String)>),
    Create(String),
}

#[derive(Default)]
struct Collection {
    /// When its next round is due.
    due: Option<Timestamp>,
    /// Why pods of these names could not be created, until they are tried again.
    refusals: BTreeMap<String, Attempt>,
    backoff: Backoff,
}

#[derive(Default)]
pub(super) struct Collections {
    open: BTreeMap<Key, Collection>,
    agenda: BTreeSet<(Timestamp, Key)>,
    in_round: BTreeSet<Key>,
}

impl Collections {
    pub(super) fn sighted(&mut self, workflow: &Object, outline: &Outline) {
        let processed = &outline.artifact_gc_status["strategiesProcessed"];
        let is_due =
            workflow.is_being_deleted() || processed[ArtifactGcStrategy::OnWorkflowCompletion.to_string()] != true;
        if is_due && is_ready(workflow) {
            self.wake(Key::of(workflow));
        }
    }

    pub(super) fn wake(&mut self, key: Key) {
        self.plan(key, Timestamp::MIN);
    }

    pub(super) fn advance(&mut self, desk: &mut Desk<'_>) -> Option<Timestamp> {
        while self.in_round.len() < MAX_ROUNDS_AT_ONCE {
            let (time, key) = self.agenda.iter().find(|(_, key)| !self.in_round.contains(key))?.clone();
            if time > desk.now {
                return Some(time);
            }
            self.agenda.remove(&(time, key.clone()));
            let collection = self.open.entry(key.clone()).or_default();
            collection.due = None;
            if time > Timestamp::MIN {
                collection.refusals.clear();
            }
            ask(desk, &key, Errand::Load, Request::Get(key.address()));
            self.in_round.insert(key);
        }
        None
    }

    pub(super) fn answered(&mut self, desk: &mut Desk<'_>, key: &Key, errand: Errand, reply: Reply) {
        let sequel = match (errand, reply) {
            (Errand::Load, Ok(object)) if object.uid() == &*key.uid && is_ready(&object) => loaded(desk, key, object),
            (Errand::Load | Errand::ReadNodes(_) | Errand::WriteNodes(_), Ok(_)) => Sequel::Rest,
            (Errand::ListPods(mut subject), Ok(list)) => self.decide(desk, key, &mut subject, &list.items()),
            (Errand::Store(notice, spent), Ok(_)) => {
                spent.into_iter().for_each(|(name, uid)| discard(desk, key, &name, uid));
                notice.into_iter().for_each(|notice| desk.announce(&key.address(), &key.uid, notice));
                Sequel::Again
            }
            (Errand::Create(_), Ok(_)) => Sequel::AwaitPod,
            (Errand::Create(_), Err(error)) if error.failure == Failure::AlreadyExists => Sequel::Later(None),
            // A quota makes room in time, so it is no reason to give up on the artifacts.
            (Errand::Create(name), Err(error)) if !matches!(error.failure, Failure::OverQuota | Failure::Conflict) => {
                self.open.entry(key.clone()).or_default().refusals.insert(name, Attempt::Failed(error.message));
                Sequel::Again
            }
            (_, Err(error)) if error.failure == Failure::NotFound => Sequel::Rest,
            (_, Err(error)) if error.failure == Failure::Conflict => Sequel::Later(None),
            (_, Err(error)) => Sequel::Later(Some(error.message)),
        };
        self.follow(desk, key, sequel);
    }

    pub(super) fn reported(
        &mut self,
        desk: &mut Desk<'_>,
        key: &Key,
        errand: Errand,
        outcome: Result<Outcome, DatabaseError>,
    ) {
        let sequel = match (errand, outcome) {
            (Errand::ReadNodes(workflow), Ok(Outcome::Read(nodes))) => {
                list_pods(desk, key, Subject::of(&workflow, Some(Ok(nodes))))
            }
            (Errand::ReadNodes(workflow), Err(DatabaseError::Damaged(why))) => {
                list_pods(desk, key, Subject::of(&workflow, Some(Err(why))))
            }
            (Errand::WriteNodes(next), Ok(Outcome::Written(true))) => {
                let (errand, patch) = *next;
                ask(desk, key, errand, patch);
                Sequel::Asked
            }
            (_, other) => Sequel::Later(other.err().map(|error| error.to_string())),
        };
        self.follow(desk, key, sequel);
    }

    fn follow(&mut self, desk: &Desk<'_>, key: &Key, sequel: Sequel) {
        let collection = self.open.entry(key.clone()).or_default();
        let next = match sequel {
            Sequel::Asked => return,
            Sequel::Again => Some(Timestamp::MIN),
            // The watch tells of its end, unless it loses its place just then.
            Sequel::AwaitPod => Some(desk.now + LONGEST_PAUSE),
            Sequel::Later(why) => {
                why.into_iter()
                    .for_each(|why| tracing::warn!(workflow = %key, "cannot collect artifacts; trying again: {why}"));
                Some(desk.now + collection.backoff.next_pause_up_to(LONGEST_PAUSE))
            }
            Sequel::Rest => None,
        };
        self.in_round.remove(key);
        match (next, collection.due) {
            (Some(time), _) => self.plan(key.clone(), time),
            (None, None) => _ = self.open.remove(key),
            (None, Some(_)) => {}
        }
    }

    /// The earlier time wins.
    fn plan(&mut self, key: Key, time: Timestamp) {
        let due = &mut self.open.entry(key.clone()).or_default().due;
        let time = due.map_or(time, |due| due.min(time));
        due.replace(time).into_iter().for_each(|old| _ = self.agenda.remove(&(old, key.clone())));
        self.agenda.insert((time, key));
    }

    fn decide(&mut self, desk: &mut Desk<'_>, key: &Key, subject: &mut Subject, pods: &[Object]) -> Sequel {
        policy::restrict_collector(desk.config, &mut subject.workflow, &desk.shelf.view(&key.namespace));
        let (workflow, pods) = (&subject.workflow, pods.iter().filter(|pod| key.owns(pod)));
        let mut attempts = self.open.get(key).map(|collection| collection.refusals.clone()).unwrap_or_default();
        let was_refused = !attempts.is_empty();
        attempts.extend(pods.clone().map(|pod| (pod.name().to_owned(), attempt(pod))));
        let chosen = workflow.status.artifact_repository_ref.as_ref().and_then(|it| it.artifact_repository.as_ref());
        let repository = pod::repository_location(chosen.unwrap_or(&desk.config.artifact_repository));
        let verdict = match &subject.nodes_fault {
            Some(why) => artifact_gc::without_nodes(workflow, why),
            None => artifact_gc::decide(workflow, &attempts, &desk.config.for_pods(desk.settings, repository)),
        };

        // One that failed stays, for its log.
        let spent = pods.filter(|pod| verdict.status.pods_recouped.contains_key(pod.name()) && !pod.is_being_deleted());
        if let Some((mut patch, notice)) = subject.patch(&verdict) {
            let spent = spent.map(|pod| (pod.name().to_owned(), pod.uid().to_owned())).collect();
            let layer =
                subject.mark_stowed(&verdict, &mut patch, Terms::new(key, desk.settings, desk.config, desk.now));
            let (errand, patch) = (Errand::Store(notice, spent), Request::Patch(key.address(), patch));
            match layer.zip(desk.config.depot(desk.settings)) {
                Some((layer, depot)) => {
                    let ticket = super::Errand::Artifacts(Errand::WriteNodes(Box::new((errand, patch)))).ticket(key);
                    desk.outbox.start(ticket, Job::Persist(depot, Box::new(Task::WriteNodes(layer))));
                }
                None => ask(desk, key, errand, patch),
            }
            return Sequel::Asked;
        }
        spent.for_each(|pod| discard(desk, key, pod.name(), pod.uid().to_owned()));
        match verdict.pod {
            Some(pod) => {
                let name = pod.metadata.name.clone().unwrap_or_default();
                let request = Request::Create(Kind::POD.at(&key.namespace, &name), pod.to_json());
                ask(desk, key, Errand::Create(name), request);
                Sequel::Asked
            }
            None if was_refused => Sequel::Later(None),
            None if verdict.is_waiting => Sequel::AwaitPod,
            None => Sequel::Rest,
        }
    }
}

enum Sequel {
    /// The round goes on.
    Asked,
    Again,
    AwaitPod,
    /// With what the log should say.
    Later(Option<String>),
    Rest,
}

fn is_ready(workflow: &Object) -> bool {
    let has = |finalizer| workflow.metadata.finalizers.iter().flatten().any(|name| name == finalizer);
    workflow.label(label::COMPLETED) == Some("true")
        && has(FINALIZER)
        && !has(FOREGROUND_DELETION)
        && !awaits_archive(workflow)
}

fn loaded(desk: &mut Desk<'_>, key: &Key, workflow: Object) -> Sequel {
    let version = Outline::of(&workflow).offload_node_status_version;
    if version.is_empty() {
        return list_pods(desk, key, Subject::of(&workflow, None));
    }
    let Some(depot) = desk.config.depot(desk.settings) else {
        let why = "the controller's config names no database under `persistence`".to_owned();
        return list_pods(desk, key, Subject::of(&workflow, Some(Err(why))));
    };
    let job = Job::Persist(depot, Box::new(Task::ReadNodes { uid: key.uid.to_string(), version }));
    desk.outbox.start(super::Errand::Artifacts(Errand::ReadNodes(Box::new(workflow))).ticket(key), job);
    Sequel::Asked
}

fn list_pods(desk: &mut Desk<'_>, key: &Key, subject: Subject) -> Sequel {
    let labels = vec![format!("{}={}", label::WORKFLOW, key.name), format!("{CLEAN_UP_LABEL}={COLLECTOR}")];
    let selection = Selection { kind: Kind::POD, namespace: key.namespace.to_string(), labels, name: None };
    ask(desk, key, Errand::ListPods(Box::new(subject)), Request::List(selection));
    Sequel::Asked
}

fn ask(desk: &mut Desk<'_>, key: &Key, errand: Errand, request: Request) {
    desk.send(Lane::Chores, key, super::Errand::Artifacts(errand), request);
}

fn discard(desk: &mut Desk<'_>, key: &Key, pod: &str, uid: String) {
    desk.outbox.send(
        Lane::Chores,
        None,
        Request::Delete { address: Kind::POD.at(&key.namespace, pod), uid, version: None },
    );
}
