//! The CronWorkflows and their workflows, as the watches show them.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use jiff::Timestamp;
use tiphys_api::workflow::CronWorkflow;
use tiphys_workflow::cron::Child;

use super::super::context::Key;
use super::Desk;
use super::finished::Outline;
use super::scheduled::{self, Scheduled};
use crate::seam::{Change, Object, Reply};

/// A workflow moves between two watches, which lag by different amounts. The later version is the one to believe.
pub(super) struct Sighting {
    pub(super) child: Child,
    pub(super) version: u64,
    /// Which watch it came from.
    is_among_finished: bool,
}

impl Sighting {
    pub(super) fn of(workflow: &Object) -> Self {
        Self { is_among_finished: false, ..Self::of_finished(Key::of(workflow), workflow, &Outline::of(workflow)) }
    }

    pub(super) fn of_finished(Key { uid, name, .. }: Key, workflow: &Object, outline: &Outline) -> Self {
        let child = Child { name, uid, phase: outline.phase(), finished_at: outline.finished_at };
        Self { child, version: workflow.version(), is_among_finished: true }
    }
}

/// The workflows of one CronWorkflow, by UID.
pub(super) type Family = BTreeMap<Arc<str>, Box<Sighting>>;

/// The UID of the CronWorkflow that controls a workflow.
pub(super) fn owner(workflow: &Object) -> Option<&str> {
    let mut owners = workflow.metadata.owner_references.iter().flatten();
    owners.find(|owner| owner.kind == CronWorkflow::KIND && owner.controller == Some(true)).map(|owner| &*owner.uid)
}

/// All by the UID of the CronWorkflow.
#[derive(Default)]
pub(super) struct Crons {
    scheduled: HashMap<Arc<str>, Scheduled>,
    families: HashMap<Arc<str>, Family>,
    alarms: BTreeSet<(Timestamp, Arc<str>)>,
    touched: BTreeSet<Arc<str>>,
    is_listed: bool,
    awake_since: Option<Timestamp>,
}

impl Crons {
    pub(super) fn is_listed(&self) -> bool {
        self.is_listed
    }

    pub(super) fn has_counted(&self, owner: &str, workflow: &Key) -> bool {
        self.scheduled.get(owner).is_none_or(|scheduled| scheduled.has_counted(workflow))
    }

    pub(super) fn changed(&mut self, change: &Change) {
        match change {
            Change::Applied(cron) if !cron.is_being_deleted() => {
                let uid: Arc<str> = cron.uid().into();
                let known = self.scheduled.entry(Arc::clone(&uid));
                known.and_modify(|scheduled| scheduled.learn(cron)).or_insert_with(|| Scheduled::new(cron));
                self.touched.insert(uid);
            }
            Change::Applied(cron) | Change::Deleted(cron) => _ = self.scheduled.remove(cron.uid()),
            Change::Listed(uids) => {
                self.scheduled.retain(|uid, _| uids.contains(&**uid));
                self.is_listed = true;
            }
        }
    }

    pub(super) fn children_listed(&mut self, uids: &HashSet<String>, is_among_finished: bool) {
        for family in self.families.values_mut() {
            family.retain(|uid, seen| seen.is_among_finished != is_among_finished || uids.contains(&**uid));
        }
        self.families.retain(|_, family| !family.is_empty());
        self.touched.extend(self.scheduled.keys().cloned());
    }

    /// With no sighting, the workflow has left its watch.
    pub(super) fn note_child(&mut self, workflow: &Object, sighting: impl FnOnce() -> Option<Sighting>) {
        let Some(owner) = owner(workflow).map(Arc::<str>::from) else { return };
        let family = self.families.entry(Arc::clone(&owner)).or_default();
        if family.get(workflow.uid()).is_some_and(|seen| seen.version >= workflow.version()) {
            return;
        }
        let (old, new) = (family.remove(workflow.uid()), sighting());
        // The steps of a run are no news to its schedule.
        let is_same = old.zip(new.as_ref()).is_some_and(|(old, new)| !new.is_among_finished && old.child == new.child);
        family.extend(new.map(|new| (Arc::clone(&new.child.uid), Box::new(new))));
        if family.is_empty() {
            self.families.remove(&owner);
        }
        self.touched.extend((!is_same).then_some(owner));
    }

    /// A template or a default that one of them lacked may have come.
    pub(super) fn review_faults(&mut self) {
        self.touched.extend(self.scheduled.iter().filter(|(_, it)| it.is_at_fault()).map(|(uid, _)| Arc::clone(uid)));
    }

    pub(super) fn answered(&mut self, desk: &mut Desk<'_>, key: &Key, errand: scheduled::Errand, reply: Reply) {
        if let Some(scheduled) = self.scheduled.get_mut(&key.uid) {
            scheduled.answered(desk, errand, reply);
            self.touched.insert(Arc::clone(&key.uid));
        }
    }

    /// `condemn` is given the UID of each workflow that a history limit has no room for.
    pub(super) fn advance(
        &mut self,
        desk: &mut Desk<'_>,
        condemn: &mut dyn FnMut(&str, Timestamp),
    ) -> Option<Timestamp> {
        let awake_since = *self.awake_since.get_or_insert(desk.now);
        while self.alarms.first().is_some_and(|(time, _)| *time <= desk.now) {
            self.touched.extend(self.alarms.pop_first().map(|(_, uid)| uid));
        }
        for uid in std::mem::take(&mut self.touched) {
            let Some(scheduled) = self.scheduled.get_mut(&uid) else { continue };
            let advance = || scheduled.advance(desk, self.families.get(&uid).unwrap_or(&Family::new()), awake_since);
            // A bug that one of them sets off would otherwise stop the controller, at every start.
            let Ok(turn) = catch_unwind(AssertUnwindSafe(advance)) else {
                tracing::error!(%uid, "the controller failed on this CronWorkflow, and leaves it alone until it changes");
                self.scheduled.remove(&uid);
                continue;
            };
            turn.surplus.iter().for_each(|child| condemn(&child.uid, desk.now));
            if let Some(old) = std::mem::replace(&mut scheduled.alarm, turn.alarm) {
                self.alarms.remove(&(old, Arc::clone(&uid)));
            }
            self.alarms.extend(turn.alarm.map(|time| (time, uid)));
        }
        self.alarms.first().map(|&(time, _)| time)
    }
}
