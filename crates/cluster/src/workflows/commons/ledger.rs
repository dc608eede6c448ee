//! Each workflow's part in the table of locks. It outlives the runs that are built for the workflow, so an edit or a
//! conflict costs it neither a lock nor its place in a queue.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tiphys_api::json::Json;
use tiphys_api::workflow::{SynchronizationStatus, WorkflowStatus};
use tiphys_workflow::locks::{self, Claim, Holder, Holdings, Lock, Place, Table};
use tiphys_workflow::run::{Answer, PLACE_HOLDER, Ruling};

use super::super::context::Key;
use super::super::record::{self, ENDED};
use super::Mail;
use crate::seam::Object;

/// How long a new leader waits for every workflow to get back in line, before it grants anything.
const OPENING_PATIENCE: SignedDuration = SignedDuration::from_secs(30);

struct Account {
    key: Key,
    /// Without a rank.
    place: Place,
    mail: Vec<Mail>,
    /// The holders and waiters from before the present run, which it has yet to name.
    unconfirmed: Option<BTreeSet<String>>,
    /// Each with the decision that must be stored before its locks are free.
    leaving: BTreeMap<String, u64>,
    is_stalled: bool,
    /// How many of its cache entries are on their way.
    unsaved: usize,
    over_since: Option<Timestamp>,
}

#[derive(Default)]
enum Opening {
    #[default]
    Unbegun,
    Awaiting(HashSet<Arc<str>>, Timestamp),
    Done,
}

#[derive(Default)]
pub(in crate::workflows) struct Ledger {
    pub(super) table: Table,
    /// Why the limit of a lock that is waited for cannot be read.
    pub(super) faults: BTreeMap<Lock, String>,
    /// The locks that have new waiters, each with the waiter's run.
    pub(super) newcomers: BTreeSet<(Lock, Arc<str>)>,
    /// The locks that were granted since this was last emptied.
    pub(in crate::workflows) taken: Vec<Lock>,
    /// By UID.
    accounts: HashMap<Arc<str>, Account>,
    /// The new workflows that have no run yet, by namespace and arrival.
    unadmitted: BTreeMap<(Arc<str>, u64), Key>,
    opening: Opening,
    woken: BTreeSet<Key>,
}

impl Key {
    pub(super) fn holder(&self, name: String) -> Holder {
        Holder { run: Arc::clone(&self.uid), name }
    }
}

/// As much of a `status.synchronization` as makes sense.
pub(super) fn read_status(json: Value) -> SynchronizationStatus {
    let mut status = json!({});
    status["synchronization"] = json;
    WorkflowStatus::from_json_with_problems(status).0.synchronization.unwrap_or_default()
}

impl Ledger {
    /// The first call names the workflows that were there before this leader.
    pub(in crate::workflows) fn expect<'k>(&mut self, keys: impl Iterator<Item = &'k Key>, now: Timestamp) {
        if matches!(self.opening, Opening::Unbegun) {
            self.opening = Opening::Awaiting(keys.map(|key| Arc::clone(&key.uid)).collect(), now + OPENING_PATIENCE);
        }
    }

    /// Only the first version that is seen is taken at its word. A hold that turns up later was granted by an earlier
    /// leader whose write came late, and nothing can have started under it.
    pub(in crate::workflows) fn sighted(&mut self, key: &Key, workflow: &Object) {
        let is_first = !self.accounts.contains_key(&key.uid);
        let account = self.account(key);
        (account.is_stalled, account.over_since) = (false, None);
        if !is_first {
            return;
        }
        account.place.created = workflow.metadata.creation_timestamp.as_ref().map(|time| time.0).unwrap_or_default();
        account.place.arrival = workflow.version();
        let mut status = workflow.field("status").unwrap_or_default();
        let was_retried = workflow.annotation(ENDED).is_some_and(|mark| record::is_mark_of(mark, &key.uid));
        if status["phase"].is_null() {
            self.unadmitted.insert((Arc::clone(&key.namespace), workflow.version()), key.clone());
        }
        // One that waits for its locks has its place under `parallelism` already.
        let is_queued = status["phase"] == "Pending" && status["synchronization"].is_object();
        if (status["phase"] != "Running" && !is_queued) || was_retried {
            return;
        }
        let stored = read_status(status["synchronization"].take());
        let mut held = locks::holdings(&stored, &key.namespace, &key.name);
        held.insert(PLACE_HOLDER.to_owned(), Lock::parallelism(&key.namespace));
        held.into_iter().for_each(|(name, locks)| self.table.hold(&key.holder(name), &locks));
    }

    /// Whether a new workflow has overtaken an earlier one of its namespace. It is woken when that is no longer so.
    pub(in crate::workflows) fn has_overtaken(&self, key: &Key) -> bool {
        self.unadmitted.contains_key(&self.arrival(key)) && self.first_unadmitted(&key.namespace) != Some(key)
    }

    pub(in crate::workflows) fn take_mail(&mut self, key: &Key) -> Vec<Mail> {
        self.woken.remove(key);
        std::mem::take(&mut self.account(key).mail)
    }

    pub(in crate::workflows) fn has_mail(&self, key: &Key) -> bool {
        self.accounts.get(&key.uid).is_some_and(|account| !account.mail.is_empty())
    }

    pub(in crate::workflows) fn table(&self) -> &Table {
        &self.table
    }

    pub(in crate::workflows) fn locks_in_use(&self) -> usize {
        self.table.locks().count()
    }

    pub(in crate::workflows) fn set_stalled(&mut self, key: &Key, is_stalled: bool) {
        self.account(key).is_stalled = is_stalled;
    }

    /// Whether others may be waiting for its status to be stored.
    pub(in crate::workflows) fn is_releasing(&self, key: &Key) -> bool {
        self.accounts.get(&key.uid).is_some_and(|account| !account.leaving.is_empty())
    }

    pub(in crate::workflows) fn is_saving(&self, key: &Key) -> bool {
        self.accounts.get(&key.uid).is_some_and(|account| account.unsaved > 0)
    }

    /// Its status is stored up to this decision.
    pub(in crate::workflows) fn stored(&mut self, key: &Key, through: u64) {
        let account = self.account(key);
        let left: Vec<_> = account.leaving.extract_if(.., |_, decision| *decision <= through).collect();
        if account.unconfirmed.is_none() {
            self.heard_from(key);
        }
        left.into_iter().for_each(|(name, _)| self.table.release(&key.holder(name)));
    }

    pub(super) fn enter(&mut self, key: &Key) -> Holdings {
        self.end_admission(key);
        let held = self.table.holds_of(&key.uid);
        let held: Holdings = held.map(|(holder, locks)| (holder.name.clone(), Vec::from_iter(locks.clone()))).collect();
        let waiting = self.table.claims_of(&key.uid).map(|claim| &claim.holder.name);
        let unconfirmed = held.keys().chain(waiting).cloned().collect();
        let account = self.account(key);
        (account.unconfirmed, account.leaving, account.mail) = (Some(unconfirmed), BTreeMap::new(), Vec::new());
        held
    }

    /// Returns the claim to queue, unless the holder has been granted it meanwhile.
    pub(super) fn want(
        &mut self,
        key: &Key,
        name: String,
        (priority, rank): (i32, Box<[u32]>),
        locks: Vec<Lock>,
    ) -> Option<Claim> {
        let account = self.confirm(key, &name);
        account.place.priority = Reverse(priority);
        let claim = Claim { place: Place { rank, ..account.place.clone() }, holder: key.holder(name), locks };
        if self.table.held_by(&claim.holder).is_some_and(|held| held.iter().eq(&claim.locks)) {
            self.rule(&claim.holder, Ruling::Granted);
            return None;
        }
        self.table.release(&claim.holder);
        Some(claim)
    }

    pub(super) fn queue(&mut self, claim: Claim) {
        self.newcomers.extend(claim.locks.iter().map(|lock| (lock.clone(), Arc::clone(&claim.holder.run))));
        self.table.request(claim);
    }

    pub(super) fn keep(&mut self, key: &Key, name: String, locks: &[Lock]) {
        self.confirm(key, &name);
        let holder = key.holder(name);
        self.table.cancel(&holder);
        self.table.hold(&holder, locks);
    }

    pub(super) fn leave(&mut self, key: &Key, name: String, decision: u64) {
        let holder = key.holder(name);
        self.table.cancel(&holder);
        if self.table.held_by(&holder).is_some() {
            self.account(key).leaving.insert(holder.name, decision);
        }
    }

    pub(super) fn take_unconfirmed(&mut self, key: &Key) -> BTreeSet<String> {
        self.account(key).unconfirmed.take().unwrap_or_default()
    }

    pub(super) fn over_since(&mut self, key: &Key, now: Timestamp) -> Timestamp {
        *self.account(key).over_since.get_or_insert(now)
    }

    pub(super) fn reduce_to(&mut self, key: &Key, held: &Holdings) {
        self.end_admission(key);
        let waiting: Vec<_> = self.table.claims_of(&key.uid).map(|claim| claim.holder.clone()).collect();
        waiting.iter().for_each(|holder| _ = self.table.cancel(holder));
        let holding: Vec<_> = self.table.holds_of(&key.uid).map(|(holder, _)| holder.clone()).collect();
        holding.iter().filter(|it| !held.contains_key(&it.name)).for_each(|holder| self.table.release(holder));
        held.iter().for_each(|(name, locks)| self.table.hold(&key.holder(name.clone()), locks));
        self.heard_from(key);
    }

    pub(super) fn close(&mut self, key: &Key) {
        self.accounts.remove(&key.uid);
    }

    /// The table has just given the holder its locks.
    pub(super) fn grant(&mut self, holder: &Holder) {
        self.taken.extend(self.table.held_by(holder).into_iter().flatten().cloned());
        self.rule(holder, Ruling::Granted);
    }

    /// Ends a wait.
    pub(super) fn rule(&mut self, holder: &Holder, ruling: Ruling) {
        self.table.cancel(holder);
        self.accounts.get_mut(&holder.run).into_iter().for_each(|account| account.is_stalled = false);
        self.post(&holder.run, Mail::Answer(Answer::Ruled { holder: holder.name.clone(), ruling }));
    }

    /// A limit that was known a moment ago stays in force. Without one, all who wait for the lock are refused.
    pub(super) fn limit_is_bad(&mut self, lock: &Lock, why: String) {
        if self.table.limit(lock).is_some() {
            return drop(self.faults.insert(lock.clone(), why));
        }
        let waiters: Vec<_> = self.table.waiters(lock).map(|(_, holder)| holder.clone()).collect();
        waiters.iter().for_each(|holder| self.rule(holder, Ruling::Refused(why.clone())));
    }

    pub(super) fn post(&mut self, run: &str, mail: Mail) {
        if let Some(account) = self.accounts.get_mut(run) {
            account.mail.push(mail);
            self.woken.insert(account.key.clone());
        }
    }

    pub(super) fn count_unsaved(&mut self, run: &str, change: isize) {
        if let Some(account) = self.accounts.get_mut(run) {
            account.unsaved = account.unsaved.saturating_add_signed(change);
            self.woken.extend((account.unsaved == 0).then(|| account.key.clone()));
        }
    }

    pub(in crate::workflows) fn place_of(&self, run: &str) -> Place {
        self.accounts.get(run).map(|account| account.place.clone()).unwrap_or_default()
    }

    pub(super) fn is_stalled(&self, run: &str) -> bool {
        self.accounts.get(run).is_some_and(|account| account.is_stalled && account.leaving.is_empty())
    }

    pub(super) fn is_open(&self) -> bool {
        matches!(self.opening, Opening::Done)
    }

    /// Returns when it will open at the latest, if it has not.
    pub(super) fn open_if_due(&mut self, now: Timestamp) -> Option<Timestamp> {
        match &self.opening {
            Opening::Awaiting(unheard, until) if !unheard.is_empty() && *until > now => return Some(*until),
            Opening::Awaiting(..) => self.opening = Opening::Done,
            Opening::Unbegun | Opening::Done => {}
        }
        None
    }

    pub(super) fn take_woken(&mut self) -> BTreeSet<Key> {
        std::mem::take(&mut self.woken)
    }

    fn arrival(&self, key: &Key) -> (Arc<str>, u64) {
        (Arc::clone(&key.namespace), self.place_of(&key.uid).arrival)
    }

    fn first_unadmitted(&self, namespace: &Arc<str>) -> Option<&Key> {
        self.unadmitted.range((Arc::clone(namespace), 0)..=(Arc::clone(namespace), u64::MAX)).next().map(|(_, key)| key)
    }

    fn end_admission(&mut self, key: &Key) {
        if self.unadmitted.remove(&self.arrival(key)).is_some() {
            self.woken.extend(self.first_unadmitted(&key.namespace).cloned());
        }
    }

    fn heard_from(&mut self, key: &Key) {
        if let Opening::Awaiting(unheard, _) = &mut self.opening {
            unheard.remove(&key.uid);
        }
    }

    fn confirm(&mut self, key: &Key, name: &str) -> &mut Account {
        let account = self.account(key);
        account.unconfirmed.iter_mut().for_each(|all| _ = all.remove(name));
        account.leaving.remove(name);
        account
    }

    fn account(&mut self, key: &Key) -> &mut Account {
        self.accounts.entry(Arc::clone(&key.uid)).or_insert_with(|| Account {
            key: key.clone(),
            place: Place::default(),
            mail: Vec::new(),
            unconfirmed: None,
            leaving: BTreeMap::new(),
            is_stalled: false,
            unsaved: 0,
            over_since: None,
        })
    }
}
