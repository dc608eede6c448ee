//! The request to refresh a set.
//!
//! Its value is always the same, so a second request is invisible while the first is there. One patch therefore swaps it
//! for a marker *before* the generators run. The marker goes once they have run, whatever comes of that. Each swap writes
//! another marker, so one that timed out and lands later, taking a newer request with it, is served too.

use std::collections::VecDeque;

use jiff::Timestamp;
use serde_json::{Map, Value};
use tiphys_api::cd::names::annotation::{APPLICATION_SET_REFRESH as REQUEST, REFRESHING as MARKER};
use tiphys_api::k8s::ObjectMeta;

/// Our replies may be this many refreshes ahead of the watch before one is served twice.
const MAX_REMEMBERED: usize = 16;

#[derive(Default)]
pub(super) struct Refresh {
    seen: VecDeque<String>,
    /// A marker has been seen since the generators last began.
    is_owed: bool,
}

impl Refresh {
    /// For every version of the set, also one that is older than the last.
    pub(super) fn note(&mut self, metadata: &ObjectMeta) {
        if let Some(marker) = annotation(metadata, MARKER).filter(|&marker| !self.seen.contains(marker)) {
            self.seen.push_front(marker.clone());
            self.seen.truncate(MAX_REMEMBERED);
            self.is_owed = true;
        }
    }

    /// Whether the generators must begin now, on fresh data.
    pub(super) fn take_due(&mut self) -> bool {
        std::mem::take(&mut self.is_owed)
    }
}

/// The change of annotations that is due while the generators are not running.
pub(super) fn next_step(metadata: &ObjectMeta, now: Timestamp) -> Map<String, Value> {
    match (annotation(metadata, REQUEST), annotation(metadata, MARKER)) {
        (Some(_), _) => Map::from_iter([(REQUEST.into(), Value::Null), (MARKER.into(), now.to_string().into())]),
        (None, Some(_)) => Map::from_iter([(MARKER.into(), Value::Null)]),
        (None, None) => Map::new(),
    }
}

pub(super) fn is_requested(metadata: &ObjectMeta) -> bool {
    annotation(metadata, REQUEST).is_some()
}

fn annotation<'m>(metadata: &'m ObjectMeta, key: &str) -> Option<&'m String> {
    metadata.annotations.as_ref()?.get(key)
}
