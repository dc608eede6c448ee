//! What a run shares with other runs, through a driver that has them all: locks and caches.

use jiff::Timestamp;
use tiphys_api::json::Json;
use tiphys_api::workflow::Outputs;

use crate::locks::{Lock, Occupancy};

/// The holder of a run's places under `parallelism`, which no status lists.
pub const PLACE_HOLDER: &str = "";

/// On a pod: the locks that it runs under, in the form of `status.synchronization`. A pod may outlive its workflow.
pub const LOCKS_ANNOTATION: &str = "tiphys.dev/locks";

/// To the driver, in order. Holders are named as in `status.synchronization`.
#[derive(Clone, Debug, PartialEq)]
pub enum Ask {
    Want {
        holder: String,
        priority: i32,
        rank: Box<[u32]>,
        locks: Vec<Lock>,
    },
    /// It had them before this run was built.
    Keep {
        holder: String,
        locks: Vec<Lock>,
    },
    /// It waits no more. What it holds is free once this decision is stored.
    Leave {
        holder: String,
    },
    /// All that the run still holds or wants has been said.
    Rebuilt,
    ReadCache(CacheSlot),
    WriteCache(CacheSlot, Option<Box<Outputs>>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CacheSlot {
    pub node_id: String,
    pub cache: String,
    pub key: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CacheEntry {
    pub created: Timestamp,
    pub outputs: Option<Box<Outputs>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Ruled {
        holder: String,
        ruling: Ruling,
    },
    /// Of a lock that the run waits for.
    Busy(Lock, Occupancy),
    Cached {
        node_id: String,
        entry: Option<CacheEntry>,
    },
    /// The node has succeeded all the same.
    Unsaved {
        node_id: String,
        why: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ruling {
    Granted,
    /// One of the locks cannot be had at all, for this reason.
    Refused(String),
    Deadlocked(String),
}

impl CacheEntry {
    /// As Argo keeps it in a ConfigMap.
    pub fn parse(slot: &CacheSlot, text: &str) -> Result<Self, String> {
        let read = || {
            let mut entry: serde_json::Map<String, serde_json::Value> = serde_json::from_str(text).ok()?;
            let created = entry.get("creationTimestamp")?.as_str()?.parse().ok()?;
            let outputs = entry.remove("outputs").filter(|outputs| !outputs.is_null()).map(Outputs::from_json);
            Some(Self { created, outputs: outputs.transpose().ok()?.map(Box::new) })
        };
        let CacheSlot { cache, key, .. } = slot;
        read().ok_or_else(|| format!("malformed cache entry '{key}' in ConfigMap '{cache}', so the step runs again"))
    }
}
