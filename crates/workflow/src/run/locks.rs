//! Mutexes and semaphores.
//!
//! Holders are derived from the nodes that are running, so no lock can leak. A waiter gets all its locks at once or
//! none, and one that cannot go yet does not hold up those behind it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use tiphys_api::workflow::{
    MutexHolding, MutexStatus, SemaphoreHolding, SemaphoreRef, SemaphoreStatus, Synchronization, SynchronizationStatus,
};

use super::scheduler::{FrameId, Rank};
use crate::Library;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Lock {
    /// As Argo writes it: `namespace/Mutex/name` or `namespace/ConfigMap/name/key`.
    pub(super) name: String,
    pub(super) limit: usize,
    is_mutex: bool,
}

impl Lock {
    pub(super) fn all(wanted: &Synchronization, namespace: &str, library: &Library) -> Result<Vec<Self>, String> {
        let or_own = |named: &str| if named.is_empty() { namespace.to_owned() } else { named.to_owned() };
        let mutexes = wanted.all_mutexes().map(|mutex| {
            let kind = if mutex.database { "Database" } else { "Mutex" };
            Ok(Self { name: format!("{}/{kind}/{}", or_own(&mutex.namespace), mutex.name), limit: 1, is_mutex: true })
        });
        let semaphores = wanted.all_semaphores().map(|it| Self::semaphore(it, &or_own(&it.namespace), library));
        let locks = semaphores.chain(mutexes).collect::<Result<BTreeSet<_>, String>>()?;
        Ok(locks.into_iter().collect())
    }

    fn semaphore(semaphore: &SemaphoreRef, namespace: &str, library: &Library) -> Result<Self, String> {
        let Some(selector) = &semaphore.config_map_key_ref else {
            return Err("a semaphore needs configMapKeyRef: database semaphores are not supported yet".to_owned());
        };
        let (config_map, key) = (&selector.name, &selector.key);
        let limit = library.require_config_value(config_map, key).map_err(|why| format!("semaphore: {why}"))?;
        let limit = limit.trim().parse().map_err(|_| {
            format!("semaphore: key '{key}' of ConfigMap '{config_map}' must be a whole number, not {limit:?}")
        })?;
        Ok(Self { name: format!("{namespace}/ConfigMap/{config_map}/{key}"), limit, is_mutex: false })
    }
}

type Line = BTreeSet<(Rank, FrameId)>;

#[derive(Default)]
struct Usage {
    holders: BTreeSet<String>,
    /// The first of each queue that wants this lock.
    line: Line,
}

struct Waiter {
    rank: Rank,
    holder: String,
    wanted: Vec<Lock>,
}

#[derive(Default)]
pub(super) struct Locks {
    usage: BTreeMap<Lock, Usage>,
    waiters: HashMap<FrameId, Waiter>,
    /// Waiters by the locks that they want. If the first of a queue cannot go, the rest need no look.
    queues: BTreeMap<Vec<Lock>, Line>,
    /// Those that may have become grantable.
    touched: BTreeSet<Lock>,
    status_is_stale: bool,
}

impl Locks {
    pub(super) fn request(&mut self, rank: Rank, frame: FrameId, holder: String, wanted: Vec<Lock>) {
        self.edit_queue(&wanted, |queue| queue.insert((rank.clone(), frame)));
        self.waiters.insert(frame, Waiter { rank, holder, wanted });
    }

    pub(super) fn cancel(&mut self, frame: FrameId) {
        self.remove_waiter(frame);
    }

    fn remove_waiter(&mut self, frame: FrameId) -> Option<Waiter> {
        let waiter = self.waiters.remove(&frame)?;
        self.edit_queue(&waiter.wanted, |queue| queue.remove(&(waiter.rank.clone(), frame)));
        Some(waiter)
    }

    fn edit_queue(&mut self, wanted: &[Lock], edit: impl FnOnce(&mut Line) -> bool) {
        let queue = self.queues.entry(wanted.to_vec()).or_default();
        let old_first = queue.first().cloned();
        edit(queue);
        let new_first = queue.first().cloned();
        if new_first.is_none() {
            self.queues.remove(wanted);
        }
        for lock in wanted {
            let line = &mut self.touch(lock).line;
            if let Some(old_first) = &old_first {
                line.remove(old_first);
            }
            line.extend(new_first.clone());
        }
    }

    /// Never refused: a holder that is already running must be counted.
    pub(super) fn hold(&mut self, holder: &str, locks: &[Lock]) {
        for lock in locks {
            self.touch(lock).holders.insert(holder.to_owned());
        }
    }

    pub(super) fn release(&mut self, holder: &str, locks: &[Lock]) {
        for lock in locks {
            self.touch(lock).holders.remove(holder);
        }
    }

    fn touch(&mut self, lock: &Lock) -> &mut Usage {
        self.status_is_stale = true;
        self.touched.insert(lock.clone());
        self.usage.entry(lock.clone()).or_default()
    }

    pub(super) fn is_full(&self, lock: &Lock) -> bool {
        self.usage.get(lock).map_or(0, |usage| usage.holders.len()) >= lock.limit
    }

    fn first_grantable(&self, lock: &Lock) -> Option<&(Rank, FrameId)> {
        let line = &self.usage.get(lock).filter(|_| !self.is_full(lock))?.line;
        line.iter().find(|(_, frame)| !self.waiters[frame].wanted.iter().any(|lock| self.is_full(lock)))
    }

    pub(super) fn grant_next(&mut self) -> Option<FrameId> {
        while let Some(lock) = self.touched.first() {
            if let Some(mut first) = self.first_grantable(lock) {
                // One of its other locks may have a waiter of better rank.
                while let Some(better) = (self.waiters[&first.1].wanted.iter())
                    .filter_map(|other| self.first_grantable(other))
                    .find(|&other| other < first)
                {
                    first = better;
                }
                let frame = first.1;
                let waiter = self.remove_waiter(frame)?;
                self.hold(&waiter.holder, &waiter.wanted);
                return Some(frame);
            }
            let lock = self.touched.pop_first()?;
            if self.usage.get(&lock).is_some_and(|usage| usage.holders.is_empty() && usage.line.is_empty()) {
                self.usage.remove(&lock);
            }
        }
        None
    }

    /// The waiter to give up on in a deadlock: the innermost, whose failure releases what its templates hold.
    pub(super) fn last_waiter(&self) -> Option<FrameId> {
        self.waiters.iter().max_by_key(|(_, waiter)| (waiter.rank.len(), &waiter.rank)).map(|(&frame, _)| frame)
    }

    /// `status.synchronization`, if it may have changed.
    pub(super) fn take_status(&mut self) -> Option<SynchronizationStatus> {
        if !std::mem::take(&mut self.status_is_stale) {
            return None;
        }
        let (mut mutexes, mut semaphores) = (MutexStatus::default(), SemaphoreStatus::default());
        for (lock, usage) in self.usage.iter().filter(|(_, usage)| !usage.holders.is_empty()) {
            let (name, mut holders) = (lock.name.clone(), usage.holders.iter().cloned());
            if lock.is_mutex {
                let holding = MutexHolding { mutex: name, holder: holders.next().unwrap_or_default() };
                mutexes.waiting.extend((!usage.line.is_empty()).then(|| holding.clone()));
                mutexes.holding.push(holding);
            } else {
                let holding = SemaphoreHolding { semaphore: name, holders: holders.collect() };
                semaphores.waiting.extend((!usage.line.is_empty()).then(|| holding.clone()));
                semaphores.holding.push(holding);
            }
        }
        Some(SynchronizationStatus {
            mutex: Some(mutexes).filter(|status| !status.holding.is_empty()),
            semaphore: Some(semaphores).filter(|status| !status.holding.is_empty()),
        })
    }
}

pub(super) fn deadlock_message(locks: &[Lock]) -> String {
    let names: Vec<_> = locks.iter().map(|lock| format!("{} (limit {})", lock.name, lock.limit)).collect();
    format!("deadlock: nothing that is running can release {}", names.join(" and "))
}
