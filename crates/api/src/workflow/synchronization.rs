//! Mutexes and semaphores.

use crate::k8s;
use crate::wire::record;

record! {
    /// The locks to hold while running.
    pub struct Synchronization {
        semaphores: Vec<SemaphoreRef>,
        mutexes: Vec<Mutex>,
        /// Removed in Argo 4.0; see [`Synchronization::all_semaphores`].
        semaphore: Option<SemaphoreRef>,
        /// Removed in Argo 4.0; see [`Synchronization::all_mutexes`].
        mutex: Option<Mutex>,
    }

    /// Says where a semaphore's size is kept.
    pub struct SemaphoreRef {
        config_map_key_ref: Option<k8s::ConfigMapKeySelector>,
        namespace: String,
        database: Option<SyncDatabaseRef>,
    }

    pub struct SyncDatabaseRef {
        key: String = always,
    }

    pub struct Mutex {
        name: String,
        namespace: String,
        database: bool,
    }

    pub struct SynchronizationStatus {
        semaphore: Option<SemaphoreStatus>,
        mutex: Option<MutexStatus>,
    }

    pub struct SemaphoreStatus {
        holding: Vec<SemaphoreHolding>,
        waiting: Vec<SemaphoreHolding>,
    }

    pub struct SemaphoreHolding {
        semaphore: String,
        holders: Vec<String>,
    }

    pub struct MutexStatus {
        holding: Vec<MutexHolding>,
        waiting: Vec<MutexHolding>,
    }

    pub struct MutexHolding {
        mutex: String,
        holder: String,
    }

    pub struct NodeSynchronizationStatus {
        /// The lock that the node waits for.
        waiting: String,
    }
}

impl Synchronization {
    /// The semaphores in either spelling.
    pub fn all_semaphores(&self) -> impl Iterator<Item = &SemaphoreRef> {
        self.semaphores.iter().chain(&self.semaphore)
    }

    /// The mutexes in either spelling.
    pub fn all_mutexes(&self) -> impl Iterator<Item = &Mutex> {
        self.mutexes.iter().chain(&self.mutex)
    }
}
