//! One CronWorkflow: the facts that its next step is decided from, and the requests that carry the step out.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Weak};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tiphys_api::json::Json;
use tiphys_api::workflow::{Condition, CronWorkflow, ShutdownStrategy, Workflow};
use tiphys_workflow::Library;
use tiphys_workflow::cron::{self, Child, Remark, SUBMISSION_ERROR, Situation, Step};

use super::super::context::Key;
use super::super::policy;
use super::Desk;
use super::crons::{self, Family, Sighting};
use crate::events::Notice;
use crate::seam::{Address, ApiError, Backoff, Failure, Kind, Lane, Object, Reply, Request, earliest, merge_diff};
use crate::telemetry::catalog;

/// How soon to look again at a workflow that was read, and that the watches have yet to show.
const RECHECK: SignedDuration = SignedDuration::from_secs(5);

pub(in crate::workflows) enum Errand {
    Reload,
    Store(Box<CronWorkflow>, Vec<Remark>),
    /// Of the workflow of this UID.
    Confirm(String),
    Terminate(String),
    Create(Address),
    /// Its name is taken: is it ours?
    Adopt,
}

#[derive(Default)]
pub(super) struct Turn {
    pub(super) alarm: Option<Timestamp>,
    pub(super) surplus: Vec<Child>,
}

pub(super) struct Scheduled {
    pub(super) alarm: Option<Timestamp>,
    key: Key,
    cron: CronWorkflow,
    version: u64,
    unreadable: Option<String>,
    unknown_fields: Vec<String>,
    fault: Option<String>,
    /// The templates that `fault` was found with.
    checked_with: Weak<Library>,
    /// Workflows by UID, as they were read or created since it last came to rest. `None` is one that is gone.
    read: BTreeMap<String, Option<Sighting>>,
    terminated: BTreeSet<String>,
    unanswered: usize,
    not_before: Timestamp,
    backoff: Backoff,
}

impl Scheduled {
    pub(super) fn new(object: &Object) -> Self {
        let mut scheduled = Self {
            alarm: None,
            key: Key::of(object),
            cron: CronWorkflow::default(),
            version: 0,
            unreadable: None,
            unknown_fields: Vec::new(),
            fault: None,
            checked_with: Weak::new(),
            read: BTreeMap::new(),
            terminated: BTreeSet::new(),
            unanswered: 0,
            not_before: Timestamp::MIN,
            backoff: Backoff::default(),
        };
        scheduled.learn(object);
        scheduled
    }

    pub(super) fn learn(&mut self, object: &Object) {
        if object.version() <= self.version {
            return;
        }
        let decoded = object.to_json();
        let decoded = decoded.and_then(|json| CronWorkflow::from_json_with_unknown(json).map_err(|it| it.to_string()));
        self.unreadable = decoded.as_ref().err().cloned();
        let (cron, unknown) = decoded.unwrap_or_else(|_| (object.salvage(), Vec::new()));
        // They are told once, when it is first scheduled.
        self.unknown_fields = unknown.iter().filter(|_| cron.status.phase.is_none()).map(ToString::to_string).collect();
        (self.cron, self.version, self.checked_with) = (cron, object.version(), Weak::new());
    }

    pub(super) fn has_counted(&self, workflow: &Key) -> bool {
        // A write that is under way may be making it active.
        self.unanswered == 0 && cron::is_counted(&self.cron, &workflow.name, &workflow.uid)
    }

    pub(super) fn is_at_fault(&self) -> bool {
        self.fault.is_some()
    }

    pub(super) fn advance(&mut self, desk: &mut Desk<'_>, family: &Family, awake_since: Timestamp) -> Turn {
        if self.not_before > desk.now {
            return Turn { alarm: Some(self.not_before), ..Turn::default() };
        }
        if self.unanswered == 0 {
            self.confirm_doubts(desk, family);
        }
        if self.unanswered > 0 {
            return Turn::default();
        }
        self.check(desk);
        let (children, fault) = (&self.children(family), self.fault.as_deref());
        match cron::decide(&Situation { cron: &self.cron, children, fault, now: desk.now, awake_since }) {
            Step::Store { cron, remarks } => self.store(desk, cron, remarks),
            Step::Start { workflow, replaces } => self.start(desk, &workflow, replaces),
            Step::Wait { until, surplus } => {
                let recheck = (!std::mem::take(&mut self.read).is_empty()).then(|| desk.now + RECHECK);
                self.terminated.clear();
                return Turn { alarm: earliest(until, recheck), surplus };
            }
        }
        Turn::default()
    }

    pub(super) fn answered(&mut self, desk: &mut Desk<'_>, errand: Errand, reply: Reply) {
        self.unanswered = self.unanswered.saturating_sub(1);
        let failure = reply.as_ref().err().map(|error| error.failure);
        match (errand, reply) {
            (Errand::Store(cron, remarks), Ok(written)) => self.stored(desk, *cron, remarks, written),
            (Errand::Store(..), _) if failure == Some(Failure::Conflict) => {
                self.ask(desk, Errand::Reload, Request::Get(self.address()));
            }
            (Errand::Reload, Ok(object)) if object.uid() == &*self.key.uid => {
                // Even if it is older than the one we knew, as after a restore of etcd.
                self.version = 0;
                self.learn(&object);
            }
            (Errand::Confirm(uid), reply) if failure.is_none_or(|it| it == Failure::NotFound) => {
                let found = reply.ok().filter(|it| it.uid() == uid && crons::owner(it) == Some(&self.key.uid));
                self.read.insert(uid, found.map(|workflow| Sighting::of(&workflow)));
            }
            (Errand::Terminate(uid), _)
                if failure.is_none_or(|it| matches!(it, Failure::NotFound | Failure::Conflict)) =>
            {
                if self.terminated.is_empty() {
                    self.count_overlap(desk, "Replace");
                }
                self.terminated.insert(uid);
            }
            (Errand::Create(address), _) if failure == Some(Failure::AlreadyExists) => {
                self.ask(desk, Errand::Adopt, Request::Get(address));
            }
            (Errand::Create(_) | Errand::Adopt, Ok(workflow)) if crons::owner(&workflow) == Some(&self.key.uid) => {
                desk.outbox.observe(catalog::CRON_RUNS.one(&[]).about(self.address()));
                tracing::info!(cron = %self.key, workflow = workflow.name(), "started a workflow");
                self.read.insert(workflow.uid().to_owned(), Some(Sighting::of(&workflow)));
            }
            (Errand::Create(_) | Errand::Adopt, Ok(other)) => {
                self.refuse(desk, &format!("a workflow named {} exists, and is not this CronWorkflow's", other.name()));
            }
            (Errand::Create(_), Err(error)) if error.failure != Failure::Conflict => self.refuse(desk, &error.message),
            (_, reply) => self.pause(desk, reply.err()),
        }
    }

    fn address(&self) -> Address {
        Kind::CRON.at(&self.key.namespace, &self.key.name)
    }

    fn count_overlap(&self, desk: &mut Desk<'_>, policy: &str) {
        desk.outbox.observe(catalog::CRON_OVERLAPS.one(&[("concurrency_policy", policy)]).about(self.address()));
    }

    fn count(&self, desk: &mut Desk<'_>, remark: &Remark) {
        if remark.message.ends_with(cron::FORBIDDEN) {
            self.count_overlap(desk, "Forbid");
        } else if [SUBMISSION_ERROR, Condition::SPEC_ERROR].contains(&remark.reason) {
            desk.outbox.observe(catalog::ERRORS.one(&[("cause", &format!("CronWorkflow{}", remark.reason))]));
        }
    }

    fn ask(&mut self, desk: &mut Desk<'_>, errand: Errand, request: Request) {
        self.unanswered += 1;
        desk.send(Lane::Control, &self.key, super::Errand::Cron(errand), request);
    }

    fn pause(&mut self, desk: &Desk<'_>, error: Option<ApiError>) {
        if let Some(error) = error.filter(|error| error.failure != Failure::NotFound) {
            tracing::warn!(cron = %self.key, %error, "cannot go on with the CronWorkflow; trying again");
        }
        self.not_before = desk.now + self.backoff.next_pause();
    }

    /// Where the watches and `status.active` disagree on more than a workflow's end, a watch may only be behind.
    fn confirm_doubts(&mut self, desk: &mut Desk<'_>, family: &Family) {
        let active = self.cron.status.active.iter().filter_map(|it| Some((it.uid.as_deref()?, it.name.as_deref()?)));
        let active: BTreeMap<_, _> = active.collect();
        let unseen = active.iter().filter(|(uid, _)| !family.contains_key(**uid)).map(|(&uid, &name)| (uid, name));
        let unlisted = family.values().map(|seen| &seen.child).filter(|child| !child.phase.is_completed());
        let unlisted = unlisted.map(|it| (&*it.uid, &*it.name)).filter(|(uid, _)| !active.contains_key(uid));
        let doubts = unseen.chain(unlisted).filter(|(uid, _)| !self.read.contains_key(*uid));
        let doubts = doubts.map(|(uid, name)| (uid.to_owned(), Kind::WORKFLOW.at(&self.key.namespace, name)));
        for (uid, address) in doubts.collect::<Vec<_>>() {
            self.ask(desk, Errand::Confirm(uid), Request::Get(address));
        }
    }

    fn children(&self, family: &Family) -> Vec<Child> {
        let unread = family.iter().filter(|(uid, _)| !self.read.contains_key(&***uid)).map(|(_, seen)| &**seen);
        let read = self.read.iter().filter_map(|(uid, read)| {
            let read = read.as_ref()?;
            Some(family.get(uid.as_str()).filter(|seen| seen.version > read.version).map_or(read, Box::as_ref))
        });
        unread.chain(read).map(|seen| seen.child.clone()).collect()
    }

    fn check(&mut self, desk: &mut Desk<'_>) {
        let library = desk.shelf.view(&self.key.namespace);
        if self.is_at_fault() || self.checked_with.as_ptr() != Arc::as_ptr(&library) {
            self.checked_with = Arc::downgrade(&library);
            self.fault = self.unreadable.clone().or_else(|| policy::fault_of_cron(desk.config, &self.cron, library));
        }
    }

    fn start(&mut self, desk: &mut Desk<'_>, workflow: &Workflow, mut replaces: Vec<Child>) {
        replaces.retain(|child| !self.terminated.contains(&*child.uid));
        if replaces.is_empty() {
            let address = Kind::WORKFLOW.at(&self.key.namespace, workflow.name());
            self.ask(desk, Errand::Create(address.clone()), Request::Create(address, workflow.to_json()));
        }
        for Child { name, uid, .. } in replaces {
            let patch =
                json!({"metadata": {"uid": uid}, "spec": {"shutdown": ShutdownStrategy::Terminate.to_string()}});
            let request = Request::Patch(Kind::WORKFLOW.at(&self.key.namespace, &name), patch);
            self.ask(desk, Errand::Terminate(uid.to_string()), request);
        }
    }

    fn refuse(&mut self, desk: &mut Desk<'_>, why: &str) {
        let remark = Remark { reason: SUBMISSION_ERROR, message: why.to_owned(), is_warning: true };
        self.store(desk, Box::new(cron::refused(&self.cron, why)), vec![remark]);
    }

    fn store(&mut self, desk: &mut Desk<'_>, cron: Box<CronWorkflow>, remarks: Vec<Remark>) {
        let ours = |CronWorkflow { metadata, status, .. }: &CronWorkflow| -> Value {
            json!({"metadata": {"labels": metadata.labels, "annotations": metadata.annotations}, "status": status})
        };
        let mut patch = merge_diff(&ours(&self.cron), ours(&cron)).unwrap_or_default();
        patch["metadata"]["resourceVersion"] = self.version.to_string().into();
        // Argo writes these even when they are zero.
        patch["status"]["succeeded"] = cron.status.succeeded.into();
        patch["status"]["failed"] = cron.status.failed.into();
        self.ask(desk, Errand::Store(cron, remarks), Request::Patch(self.address(), patch));
    }

    fn stored(&mut self, desk: &mut Desk<'_>, cron: CronWorkflow, remarks: Vec<Remark>, written: Object) {
        self.backoff = Backoff::default();
        // A write that changed nothing, as under a CRD that lacks a field, keeps its version. It is not repeated.
        if written.version() >= self.version {
            self.version = written.version();
            self.cron = CronWorkflow { metadata: written.metadata, ..cron };
        }
        remarks.iter().for_each(|remark| self.count(desk, remark));
        let unknown = std::mem::take(&mut self.unknown_fields).into_iter();
        let unknown = unknown.map(|path| Notice::warning("SpecWarning", format!("unknown field {path} has no effect")));
        let remarks =
            remarks.into_iter().map(|it| Notice { is_warning: it.is_warning, ..Notice::normal(it.reason, it.message) });
        remarks.chain(unknown).for_each(|notice| desk.announce(&self.address(), &self.key.uid, notice));
    }
}
