//! The finished workflows, a few fields of each, and the one way in which any of them is deleted.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::Value;
use tiphys_api::workflow::WorkflowPhase;

use super::super::archiving;
use super::super::context::Key;
use super::{Desk, Errand, crons};
use crate::seam::{Failure, Lane, Object, Reply, Request, STRAGGLING};

/// The other chores share the lane, and must not queue behind thousands of these.
const MAX_IN_FLIGHT: usize = 4;
const UNCOUNTED_PAUSE: SignedDuration = SignedDuration::from_secs(1);
/// A scheduled workflow's name is the fence against starting its time twice. It stays taken while a twin may still come.
const NAME_GRACE: SignedDuration = STRAGGLING;
pub(super) const REFUSAL_PAUSE: SignedDuration = SignedDuration::from_mins(1);
/// In the order of the limits of `retentionPolicy`.
const PHASES: [WorkflowPhase; 3] = [WorkflowPhase::Succeeded, WorkflowPhase::Failed, WorkflowPhase::Error];

/// What is read of a status. The nodes and templates, which are nearly all of it, are passed over.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Outline {
    phase: Value,
    pub(super) finished_at: Option<Timestamp>,
    pub(super) offload_node_status_version: String,
    stored_workflow_template_spec: Option<Spec>,
    #[serde(rename = "artifactGCStatus")]
    pub(super) artifact_gc_status: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    ttl_strategy: Value,
}

impl Outline {
    pub(super) fn of(workflow: &Object) -> Self {
        workflow.read("status").unwrap_or_default()
    }

    pub(super) fn phase(&self) -> WorkflowPhase {
        let phase = PHASES.into_iter().find(|phase| self.phase == phase.to_string());
        phase.unwrap_or(WorkflowPhase::Running)
    }

    /// The workflow's own strategy wins over its template's, so it can be changed after the end.
    fn expiry(&self, workflow: &Object) -> Option<Timestamp> {
        let own = workflow.read::<Spec>("spec").unwrap_or_default();
        let specs = [&own].into_iter().chain(&self.stored_workflow_template_spec);
        let ttl = specs.map(|spec| &spec.ttl_strategy).find(|ttl| !ttl.is_null())?;
        let seconds = match self.phase() {
            WorkflowPhase::Succeeded => ttl["secondsAfterSuccess"].as_i64(),
            WorkflowPhase::Failed => ttl["secondsAfterFailure"].as_i64(),
            _ => None,
        };
        self.finished_at?
            .checked_add(SignedDuration::from_secs(seconds.or(ttl["secondsAfterCompletion"].as_i64())?))
            .ok()
    }
}

struct Entry {
    key: Key,
    version: u64,
    phase: WorkflowPhase,
    created_at: Timestamp,
    finished_at: Timestamp,
    /// When it is to be deleted.
    due: Option<Timestamp>,
    /// The UID of its CronWorkflow.
    owner: Option<Box<str>>,
    /// When its CronWorkflow was first found to be done with it.
    counted_at: Option<Timestamp>,
    /// It has yet to be archived, or is being deleted already.
    is_spared: bool,
}

#[derive(Default)]
pub(super) struct Ledger {
    /// By UID. Boxed, since a table is up to half empty.
    entries: HashMap<Arc<str>, Box<Entry>>,
    agenda: BTreeSet<(Timestamp, Arc<str>)>,
    /// For each of [`PHASES`], the oldest first: those that count against `retentionPolicy`.
    retained: [BTreeSet<(Timestamp, Arc<str>)>; 3],
    in_flight: usize,
    is_listed: bool,
}

impl Ledger {
    pub(super) fn phases(&self) -> impl Iterator<Item = WorkflowPhase> {
        self.entries.values().map(|entry| entry.phase)
    }

    pub(super) fn keep_only(&mut self, listed: &HashSet<String>) {
        let gone: Vec<_> = self.entries.keys().filter(|uid| !listed.contains(&***uid)).cloned().collect();
        gone.iter().for_each(|uid| self.remove(uid));
        self.is_listed = true;
    }

    /// How and when a workflow finished, if it has.
    pub(super) fn outcome(&self, uid: &str) -> Option<(WorkflowPhase, Timestamp)> {
        self.entries.get(uid).map(|entry| (entry.phase, entry.finished_at))
    }

    /// Has it deleted at that time, unless it changes first.
    pub(super) fn condemn(&mut self, uid: &str, time: Timestamp) {
        let Some(entry) = self.entries.get_mut(uid).filter(|entry| !entry.is_spared) else { return };
        if let Some(due) = entry.due.replace(time) {
            self.agenda.remove(&(due, Arc::clone(&entry.key.uid)));
        }
        self.agenda.insert((time, Arc::clone(&entry.key.uid)));
    }

    /// `is_counted` says whether the CronWorkflow of this UID is done with a workflow.
    pub(super) fn advance(
        &mut self,
        desk: &mut Desk<'_>,
        is_counted: &dyn Fn(&str, &Key) -> bool,
    ) -> Option<Timestamp> {
        for (rank, limit) in desk.config.clean_up.retention.into_iter().flatten().enumerate() {
            while self.is_listed && self.retained[rank].len() > limit {
                self.retained[rank].pop_first().into_iter().for_each(|(_, uid)| self.condemn(&uid, desk.now));
            }
        }
        while self.in_flight < MAX_IN_FLIGHT {
            let (time, uid) = self.agenda.first()?.clone();
            if time > desk.now {
                return Some(time);
            }
            self.agenda.pop_first();
            let Some(entry) = self.entries.get_mut(&uid) else { continue };
            if entry.owner.as_ref().is_some_and(|owner| !is_counted(owner, &entry.key)) {
                self.condemn(&uid, desk.now + UNCOUNTED_PAUSE);
                continue;
            }
            let free_at = entry.owner.is_some().then(|| *entry.counted_at.get_or_insert(desk.now) + NAME_GRACE);
            if let Some(time) = free_at.filter(|&time| time > desk.now) {
                self.condemn(&uid, time);
                continue;
            }
            entry.is_spared = true;
            self.in_flight += 1;
            // The version keeps a workflow that has just been retried, or given a longer life.
            let (address, version) = (entry.key.address(), Some(entry.version.to_string()));
            let request = Request::Delete { address, uid: uid.to_string(), version };
            desk.send(Lane::Chores, &entry.key, Errand::DeleteWorkflow, request);
        }
        None
    }

    pub(super) fn answered(&mut self, desk: &Desk<'_>, key: &Key, reply: &Reply) {
        self.in_flight -= 1;
        match reply {
            Ok(_) => tracing::info!(workflow = %key, "deleted the finished workflow"),
            Err(error) if matches!(error.failure, Failure::NotFound | Failure::Conflict) => {}
            Err(error) => {
                tracing::warn!(workflow = %key, %error, "cannot delete the finished workflow; trying again later");
                let refused =
                    self.entries.get_mut(&key.uid).filter(|entry| entry.due.is_some_and(|due| due <= desk.now));
                if let Some(entry) = refused {
                    entry.is_spared = false;
                    self.condemn(&key.uid, desk.now + REFUSAL_PAUSE);
                }
            }
        }
    }

    pub(super) fn enter(&mut self, key: &Key, workflow: &Object, outline: &Outline) {
        self.remove(&key.uid);
        let Some(rank) = rank(outline.phase()) else { return };
        let created_at = workflow.metadata.creation_timestamp.as_ref().map_or(Timestamp::UNIX_EPOCH, |time| time.0);
        let entry = Entry {
            key: key.clone(),
            version: workflow.version(),
            phase: outline.phase(),
            created_at,
            finished_at: outline.finished_at.unwrap_or(created_at),
            due: None,
            owner: crons::owner(workflow).map(Into::into),
            counted_at: None,
            is_spared: awaits_archive(workflow) || workflow.is_being_deleted(),
        };
        self.retained[rank].extend((!entry.is_spared).then(|| (created_at, Arc::clone(&key.uid))));
        self.entries.insert(Arc::clone(&key.uid), Box::new(entry));
        outline.expiry(workflow).into_iter().for_each(|time| self.condemn(&key.uid, time));
    }

    pub(super) fn remove(&mut self, uid: &str) {
        let Some((uid, entry)) = self.entries.remove_entry(uid) else { return };
        entry.due.into_iter().for_each(|due| _ = self.agenda.remove(&(due, Arc::clone(&uid))));
        rank(entry.phase).into_iter().for_each(|rank| _ = self.retained[rank].remove(&(entry.created_at, uid.clone())));
    }
}

pub(super) fn awaits_archive(workflow: &Object) -> bool {
    workflow.label(archiving::LABEL) == Some(archiving::PENDING)
}

fn rank(phase: WorkflowPhase) -> Option<usize> {
    PHASES.iter().position(|&ranked| ranked == phase)
}
