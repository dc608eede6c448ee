//! The locks that a run's frames hold and wait for.
//!
//! A run by itself hands them out from a table of its own. On a cluster it asks the driver, whose table has all runs.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::Arc;

use tiphys_api::k8s::ObjectMeta;
use tiphys_api::workflow::SynchronizationStatus;

use super::commons::{Ask, LOCKS_ANNOTATION, Ruling};
use super::scheduler::{FrameId, Rank};
use crate::Library;
use crate::locks::{self, Claim, Holder, Holdings, Lock, Occupancy, Outsiders, Place, Table};

/// The frames that wait for one lock, and the last that was heard of it.
#[derive(Default)]
struct Awaited {
    frames: BTreeSet<FrameId>,
    occupancy: Option<Occupancy>,
}

#[derive(Default)]
pub(super) struct Locks {
    /// `None` if the driver has it.
    table: Option<Table>,
    /// What the run held before it was rebuilt, until its frames have all had the chance to say that they still do.
    inherited: Option<Holdings>,
    held: Holdings,
    waiting: HashMap<String, (FrameId, Vec<Lock>)>,
    holder_of: HashMap<FrameId, String>,
    awaited: BTreeMap<Lock, Awaited>,
    rulings: VecDeque<(String, Ruling)>,
    /// The ruling that is being delivered.
    delivered: Option<Ruling>,
    pub(super) asks: Vec<Ask>,
    status_is_stale: bool,
}

impl Locks {
    pub(super) fn new(inherited: Holdings, is_shared: bool) -> Self {
        let table = (!is_shared).then(Table::default);
        Self { table, inherited: Some(inherited), status_is_stale: true, ..Self::default() }
    }

    pub(super) fn is_shared(&self) -> bool {
        self.table.is_none()
    }

    pub(super) fn is_inherited(&self, holder: &str) -> bool {
        self.inherited.as_ref().is_some_and(|all| all.contains_key(holder))
    }

    /// For a holder that is already running.
    pub(super) fn keep(&mut self, frame: FrameId, holder: String, locks: Vec<Lock>) {
        match &mut self.table {
            Some(table) => table.hold(&own(&holder), &locks),
            None => self.asks.push(Ask::Keep { holder: holder.clone(), locks: locks.clone() }),
        }
        self.inherited.iter_mut().for_each(|all| _ = all.remove(&holder));
        self.holder_of.insert(frame, holder.clone());
        self.held.insert(holder, locks);
        self.status_is_stale = true;
    }

    /// The frame gets `Signal::Ruled`, and before that `Signal::Wake` when there is news of the locks.
    pub(super) fn request(
        &mut self,
        frame: FrameId,
        holder: String,
        (priority, rank): (i32, Rank),
        locks: Vec<Lock>,
        library: &Library,
    ) {
        locks.iter().for_each(|lock| _ = self.awaited.entry(lock.clone()).or_default().frames.insert(frame));
        self.holder_of.insert(frame, holder.clone());
        self.waiting.insert(holder.clone(), (frame, locks.clone()));
        self.status_is_stale = true;
        let Some(table) = &mut self.table else { return self.asks.push(Ask::Want { holder, priority, rank, locks }) };
        let limits = match locks.iter().map(|lock| limit_in(library, lock)).collect::<Result<Vec<_>, _>>() {
            Ok(limits) => limits,
            Err(why) => return self.rulings.push_back((holder, Ruling::Refused(why))),
        };
        table.request(Claim { holder: own(&holder), place: Place { rank, ..Place::default() }, locks: locks.clone() });
        for (lock, limit) in locks.iter().zip(limits) {
            table.resize(lock, Some(limit), Outsiders::default());
            self.awaited.entry(lock.clone()).or_default().occupancy = Some(table.occupancy(lock));
        }
    }

    /// Ends the holder's wait, or its hold.
    pub(super) fn leave(&mut self, frame: FrameId, holder: &str) {
        if self.stop_waiting(holder).is_none() && self.held.remove(holder).is_none() {
            return;
        }
        self.holder_of.remove(&frame);
        self.status_is_stale = true;
        match &mut self.table {
            Some(table) => {
                table.cancel(&own(holder));
                table.release(&own(holder));
            }
            None => self.asks.push(Ask::Leave { holder: holder.to_owned() }),
        }
    }

    pub(super) fn ruled(&mut self, holder: String, ruling: Ruling) {
        // One from before a rebuild is void: the claim will be made again.
        if self.waiting.contains_key(&holder) {
            self.rulings.push_back((holder, ruling));
        }
    }

    /// Returns the frames whose message may be out of date.
    pub(super) fn heard_of(&mut self, lock: &Lock, occupancy: Occupancy) -> Vec<FrameId> {
        let Some(awaited) = self.awaited.get_mut(lock) else { return Vec::new() };
        let gist = |it: &Occupancy| (it.limit, it.is_full, it.fault.clone());
        let is_news = awaited.occupancy.as_ref().map(gist) != Some(gist(&occupancy));
        awaited.occupancy = Some(occupancy);
        self.status_is_stale = true;
        if is_news { awaited.frames.iter().copied().collect() } else { Vec::new() }
    }

    /// The lock that is most in the holder's way, and a message about it once anything is known.
    pub(super) fn obstacle(&self, holder: &str) -> Option<(&Lock, Option<String>)> {
        let (_, locks) = self.waiting.get(holder)?;
        let known = locks.iter().map(|lock| (lock, self.awaited.get(lock).and_then(|it| it.occupancy.as_ref())));
        let (lock, occupancy) =
            known.min_by_key(|(_, it)| it.map_or((2, 0), |it| (u8::from(!it.is_full), it.limit)))?;
        Some((lock, occupancy.map(|it| it.message(lock))))
    }

    /// To be called only when no frame can move. Returns the frame that has a ruling to take.
    pub(super) fn next_ruled(&mut self) -> Option<FrameId> {
        if let Some(unclaimed) = self.inherited.take() {
            self.status_is_stale |= !unclaimed.is_empty();
            self.asks.extend(self.table.is_none().then_some(Ask::Rebuilt));
        }
        loop {
            let granted = |table: &mut Table| Some((table.grant_next()?.holder.name, Ruling::Granted));
            let (holder, ruling) = self.rulings.pop_front().or_else(|| granted(self.table.as_mut()?))?;
            let Some(&(frame, _)) = self.waiting.get(&holder) else { continue };
            if ruling == Ruling::Granted {
                let locks = self.stop_waiting(&holder).unwrap_or_default();
                self.held.insert(holder, locks);
            }
            self.delivered = Some(ruling);
            return Some(frame);
        }
    }

    /// For a run by itself that nothing else can move.
    pub(super) fn next_deadlocked(&mut self) -> Option<FrameId> {
        let table = self.table.as_ref()?;
        let claim = table.innermost_claim(&Arc::default())?;
        self.rulings.push_back((claim.holder.name.clone(), Ruling::Deadlocked(table.describe_deadlock(claim))));
        self.next_ruled()
    }

    pub(super) fn take_ruling(&mut self) -> Ruling {
        self.delivered.take().unwrap_or(Ruling::Granted)
    }

    /// Notes on a pod what the frames around it hold.
    pub(super) fn mark(&self, pod: &mut ObjectMeta, frames: impl Iterator<Item = FrameId>) {
        let held = frames.filter_map(|frame| self.held.get_key_value(self.holder_of.get(&frame)?));
        if let Some(status) = locks::to_status(held, std::iter::empty()).filter(|_| self.is_shared()) {
            pod.annotations
                .get_or_insert_default()
                .insert(LOCKS_ANNOTATION.to_owned(), serde_json::json!(status).to_string());
        }
    }

    /// Brings `status.synchronization` up to date, and returns whether it changed.
    pub(super) fn update(&mut self, status: &mut Option<SynchronizationStatus>) -> bool {
        if !std::mem::take(&mut self.status_is_stale) {
            return false;
        }
        if let Some(table) = &mut self.table {
            for lock in table.take_changed() {
                self.awaited.get_mut(&lock).into_iter().for_each(|it| it.occupancy = Some(table.occupancy(&lock)));
            }
        }
        let awaited = self
            .awaited
            .iter()
            .map(|(lock, awaited)| (lock, awaited.occupancy.as_ref().map_or(&[][..], |occupancy| &occupancy.holders)));
        let new = locks::to_status(self.held.iter().chain(self.inherited.iter().flatten()), awaited);
        std::mem::replace(status, new) != *status
    }

    fn stop_waiting(&mut self, holder: &str) -> Option<Vec<Lock>> {
        let (frame, locks) = self.waiting.remove(holder)?;
        for lock in &locks {
            if self.awaited.get_mut(lock).is_some_and(|it| it.frames.remove(&frame) && it.frames.is_empty()) {
                self.awaited.remove(lock);
            }
        }
        self.status_is_stale = true;
        Some(locks)
    }
}

fn own(holder: &str) -> Holder {
    Holder { run: Arc::default(), name: holder.to_owned() }
}

/// With no controller, a database's mutex is a mutex like any other.
fn limit_in(library: &Library, lock: &Lock) -> Result<usize, String> {
    match lock.config_map_key() {
        Some((name, key)) => lock.read_limit(library.config_map(name).map(|_| library.config_value(name, key))),
        None if lock.is_mutex() => Ok(1),
        None => Err(format!("semaphore {lock}: only a controller can read a limit from its database")),
    }
}
