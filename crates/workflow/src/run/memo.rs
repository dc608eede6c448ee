//! Memoization: outputs by cache and key.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};
use tiphys_api::duration;
use tiphys_api::json::Json;
use tiphys_api::workflow::{MemoizationStatus, Memoize, NodePhase, NodeStatus, Outputs};

use super::nodes::{NodeIx, Nodes};
use crate::Library;

/// The entries are this run's own nodes, so a rebuilt run has the same ones.
#[derive(Default)]
pub(super) struct Memos(HashMap<(String, String), NodeIx>);

pub(super) struct Lookup {
    pub(super) status: MemoizationStatus,
    pub(super) outputs: Option<Box<Outputs>>,
}

struct Entry {
    created: Timestamp,
    outputs: Option<Box<Outputs>>,
}

impl Memos {
    pub(super) fn load(nodes: &Nodes) -> Self {
        let mut memos = Self::default();
        for (node, _) in nodes.iter() {
            memos.save(nodes, node);
        }
        memos
    }

    /// Keeps the node's outputs if it computed them for a cache.
    pub(super) fn save(&mut self, nodes: &Nodes, node: NodeIx) {
        let status = &nodes[node];
        let Some(memo) = status.memoization_status.as_ref().filter(|memo| !memo.hit) else { return };
        if status.phase == NodePhase::Succeeded {
            let kept = self.0.entry((memo.cache_name.clone(), memo.key.clone())).or_insert(node);
            // Whole seconds, as stored, so that the same node wins after a rebuild.
            let age = |node: &NodeStatus| node.finished_at.as_ref().map(|time| time.0.as_second());
            if (age(status), &status.name) > (age(&nodes[*kept]), &nodes[*kept].name) {
                *kept = node;
            }
        }
    }

    pub(super) fn look_up(
        &self,
        memoize: &Memoize,
        nodes: &Nodes,
        library: &Library,
        now: Timestamp,
    ) -> Result<Lookup, String> {
        let cache = memoize.cache.as_ref().and_then(|cache| cache.config_map.as_ref());
        let cache_name = cache.ok_or("memoize.cache.configMap.name is required")?.name.clone();
        let key = memoize.key.clone();
        if key.starts_with('-') || key.is_empty() || !key.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'-') {
            return Err(format!("invalid cache key: {key} (use letters, digits and '-')"));
        }
        let max_age = match memoize.max_age.as_str() {
            "" => SignedDuration::MAX,
            text => duration::parse_go(text).map_err(|error| format!("invalid maxAge: {error}"))?,
        };
        let own = self.0.get(&(cache_name.clone(), key.clone())).map(|&node| Entry {
            created: nodes[node].finished_at.as_ref().map_or(now, |time| time.0),
            outputs: nodes[node].outputs.clone(),
        });
        let entry = match (own, library.config_value(&cache_name, &key)) {
            (None, Some(text)) => Some(
                Entry::parse(text)
                    .ok_or_else(|| format!("malformed cache entry '{key}' in ConfigMap '{cache_name}'"))?,
            ),
            (own, _) => own,
        };
        let entry = entry.filter(|entry| now.duration_since(entry.created) <= max_age);
        let status = MemoizationStatus { hit: entry.is_some(), key, cache_name };
        Ok(Lookup { status, outputs: entry.and_then(|entry| entry.outputs) })
    }
}

impl Entry {
    /// An entry as Argo keeps it in a ConfigMap.
    fn parse(text: &str) -> Option<Self> {
        let mut entry: serde_json::Map<String, serde_json::Value> = serde_json::from_str(text).ok()?;
        let created = entry.get("creationTimestamp")?.as_str()?.parse().ok()?;
        let outputs = entry.remove("outputs").filter(|outputs| !outputs.is_null()).map(Outputs::from_json);
        Some(Self { created, outputs: outputs.transpose().ok()?.map(Box::new) })
    }
}
