//! `status.synchronization`, as Argo writes and reads it.

use std::collections::BTreeMap;

use tiphys_api::workflow::{MutexHolding, SemaphoreHolding, SynchronizationStatus};

use super::Lock;

/// By holder: `namespace/workflow`, or `namespace/workflow/node-id`.
pub type Holdings = BTreeMap<String, Vec<Lock>>;

/// What the workflow of this namespace and name holds.
pub fn holdings(status: &SynchronizationStatus, namespace: &str, name: &str) -> Holdings {
    let mutexes = status.mutex.as_ref().map_or(&[][..], |it| &it.holding);
    let semaphores = status.semaphore.as_ref().map_or(&[][..], |it| &it.holding);
    let (own, mut all) = (format!("{namespace}/{name}"), Holdings::new());
    for (lock, holders) in read(mutexes, semaphores) {
        for holder in holders {
            // Before 3.6, Argo wrote only the workflow's name or the node's id.
            let holder = match holder.contains('/') {
                false if holder == name => own.clone(),
                false => format!("{own}/{holder}"),
                true => holder.clone(),
            };
            // A copy of a workflow, status and all, does not hold what the original does.
            if holder.strip_prefix(&own).is_some_and(|rest| rest.is_empty() || rest.starts_with('/')) {
                all.entry(holder).or_default().push(lock.clone());
            }
        }
    }
    all
}

/// The locks that it waits for, each with its holders when that was written.
pub fn waits(status: &SynchronizationStatus) -> impl Iterator<Item = (Lock, &[String])> {
    let mutexes = status.mutex.as_ref().map_or(&[][..], |it| &it.waiting);
    read(mutexes, status.semaphore.as_ref().map_or(&[][..], |it| &it.waiting))
}

fn read<'a>(
    mutexes: &'a [MutexHolding],
    semaphores: &'a [SemaphoreHolding],
) -> impl Iterator<Item = (Lock, &'a [String])> {
    let mutexes = mutexes.iter().map(|it| {
        let holders = if it.holder.is_empty() { &[] } else { std::slice::from_ref(&it.holder) };
        (Lock::parse(&it.mutex, true), holders)
    });
    let semaphores = semaphores.iter().map(|it| (Lock::parse(&it.semaphore, false), it.holders.as_slice()));
    semaphores.chain(mutexes).filter_map(|(lock, holders)| Some((lock?, holders)))
}

/// `held` pairs a holder with its locks, and `awaited` a lock with its holders. `None` if there is nothing to say.
pub fn to_status<'a>(
    held: impl Iterator<Item = (&'a String, &'a Vec<Lock>)>,
    awaited: impl Iterator<Item = (&'a Lock, &'a [String])>,
) -> Option<SynchronizationStatus> {
    let mut by_lock = BTreeMap::<&Lock, Vec<String>>::new();
    for (holder, locks) in held {
        locks.iter().for_each(|lock| by_lock.entry(lock).or_default().push(holder.clone()));
    }
    let held = by_lock.into_iter().map(|(lock, holders)| (lock, holders, true));
    let entries = held.chain(awaited.map(|(lock, holders)| (lock, holders.to_vec(), false)));
    let mut status = SynchronizationStatus::default();
    for (lock, holders, is_held) in entries.filter(|(lock, ..)| !lock.is_parallelism()) {
        if lock.is_mutex() {
            let all = status.mutex.get_or_insert_default();
            let entry =
                MutexHolding { mutex: lock.to_string(), holder: holders.into_iter().next().unwrap_or_default() };
            if is_held { &mut all.holding } else { &mut all.waiting }.push(entry);
        } else {
            let all = status.semaphore.get_or_insert_default();
            let entry = SemaphoreHolding { semaphore: lock.to_string(), holders };
            if is_held { &mut all.holding } else { &mut all.waiting }.push(entry);
        }
    }
    Some(status).filter(|status| *status != SynchronizationStatus::default())
}
