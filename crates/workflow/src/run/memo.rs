//! Memoization: outputs by cache and key.

use std::collections::HashMap;

use jiff::SignedDuration;
use tiphys_api::duration;
use tiphys_api::workflow::{Memoize, NodePhase, NodeStatus};

use super::commons::{Ask, CacheEntry, CacheSlot};
use super::context::Context;
use super::nodes::{NodeIx, Nodes};
use super::scheduler::FrameId;
use crate::names::is_object_name;

/// That of a ConfigMap's keys.
const MAX_KEY_BYTES: usize = 253;

#[derive(Default)]
pub(super) struct Memos {
    /// This run's own nodes, so a rebuilt run has the same ones, and a broken cache costs it nothing.
    own: HashMap<(String, String), NodeIx>,
    /// By node id: who has asked the driver, and what has come back.
    readers: HashMap<String, FrameId>,
    answers: HashMap<String, Option<CacheEntry>>,
}

pub(super) struct Query {
    pub(super) slot: CacheSlot,
    max_age: SignedDuration,
}

pub(super) enum Lookup {
    Hit(CacheEntry),
    Miss,
    /// The frame is woken when it may look again.
    Pending,
}

impl Memos {
    pub(super) fn load(nodes: &Nodes) -> Self {
        let mut memos = Self::default();
        for (node, _) in nodes.iter() {
            memos.keep(nodes, node);
        }
        memos
    }

    /// Returns the frame to wake.
    pub(super) fn answered(&mut self, node_id: String, entry: Option<CacheEntry>) -> Option<FrameId> {
        let reader = *self.readers.get(&node_id)?;
        self.answers.insert(node_id, entry);
        Some(reader)
    }

    /// Keeps the node's outputs if it computed them for a cache, and says where.
    fn keep(&mut self, nodes: &Nodes, node: NodeIx) -> Option<CacheSlot> {
        let status = &nodes[node];
        let memo = status.memoization_status.as_ref().filter(|it| !it.hit && status.phase == NodePhase::Succeeded)?;
        let kept = self.own.entry((memo.cache_name.clone(), memo.key.clone())).or_insert(node);
        // Whole seconds, as stored, so that the same node wins after a rebuild.
        let age = |node: &NodeStatus| node.finished_at.as_ref().map(|time| time.0.as_second());
        if (age(status), &status.name) > (age(&nodes[*kept]), &nodes[*kept].name) {
            *kept = node;
        }
        Some(CacheSlot { node_id: status.id.clone(), cache: memo.cache_name.clone(), key: memo.key.clone() })
    }
}

impl Query {
    pub(super) fn new(memoize: &Memoize, node_id: &str) -> Result<Self, String> {
        let cache = memoize.cache.as_ref().and_then(|cache| cache.config_map.as_ref());
        let cache = cache.ok_or("memoize.cache.configMap.name is required")?.name.clone();
        let slot = CacheSlot { node_id: node_id.to_owned(), cache, key: memoize.key.clone() };
        check(&slot)?;
        let max_age = match memoize.max_age.as_str() {
            "" => SignedDuration::MAX,
            text => duration::parse_go(text).map_err(|error| format!("invalid maxAge: {error}"))?,
        };
        Ok(Self { slot, max_age })
    }

    pub(super) fn look_up(&self, cx: &mut Context, me: FrameId, node: NodeIx) -> Lookup {
        let CacheSlot { node_id, cache, key } = &self.slot;
        let now = cx.now;
        let fresh = |entry: Option<CacheEntry>| entry.filter(|it| now.duration_since(it.created) <= self.max_age);
        let own = cx.memos.own.get(&(cache.clone(), key.clone())).map(|&node| CacheEntry {
            created: cx.nodes[node].finished_at.as_ref().map_or(now, |time| time.0),
            outputs: cx.nodes[node].outputs.clone(),
        });
        let found = match (fresh(own), cx.memos.answers.remove(node_id)) {
            (Some(entry), _) => Some(entry),
            (None, Some(answer)) => fresh(answer),
            (None, None) if cx.locks.is_shared() => {
                if cx.memos.readers.insert(node_id.clone(), me).is_none() {
                    cx.locks.asks.push(Ask::ReadCache(self.slot.clone()));
                }
                return Lookup::Pending;
            }
            (None, None) => {
                let entry = cx.library.config_value(cache, key).map(|text| CacheEntry::parse(&self.slot, text));
                fresh(entry.and_then(|entry| entry.map_err(|why| cx.warn(Some(node), why)).ok()))
            }
        };
        cx.memos.readers.remove(node_id);
        found.map_or(Lookup::Miss, Lookup::Hit)
    }
}

/// For a node that has just ended.
pub(super) fn save(cx: &mut Context, node: NodeIx) {
    // A stored status may name any cache.
    if let Some(slot) = cx.memos.keep(&cx.nodes, node).filter(|slot| cx.locks.is_shared() && check(slot).is_ok()) {
        cx.locks.asks.push(Ask::WriteCache(slot, cx.nodes[node].outputs.clone()));
    }
}

fn check(CacheSlot { cache, key, .. }: &CacheSlot) -> Result<(), String> {
    let is_key = key.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'-') && !key.starts_with('-');
    if !is_key || !(1..=MAX_KEY_BYTES).contains(&key.len()) {
        return Err(format!("invalid cache key: {key} (use up to {MAX_KEY_BYTES} letters, digits and '-')"));
    }
    if !is_object_name(cache) {
        return Err(format!("invalid cache name {cache:?}: no ConfigMap can have it"));
    }
    Ok(())
}
