//! The entries of one cache, in Argo's format, and the write that a round makes of its changes.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Map, Value, json};
use tiphys_api::names::label;
use tiphys_workflow::run::{CacheEntry, CacheSlot};

use crate::seam::{Address, Object, Request};

pub(in crate::workflows) const CACHE_TYPE: &str = "Cache";
/// The API server's limit on a ConfigMap.
const MAX_BYTES: usize = 1 << 20;
const LAST_HIT: &str = "lastHitTimestamp";

pub(super) struct Entries {
    data: Map<String, Value>,
    /// As a merge patch.
    changes: Map<String, Value>,
    bytes: usize,
    now: Timestamp,
}

impl Entries {
    /// Only the label keeps a workflow from reading and writing any ConfigMap beside the controller.
    pub(super) fn open(found: Option<&Object>, now: Timestamp) -> Result<Self, String> {
        if found.is_some_and(|it| it.label(label::CONFIG_MAP_TYPE) != Some(CACHE_TYPE)) {
            return Err(format!("it lacks the label {}={CACHE_TYPE}", label::CONFIG_MAP_TYPE));
        }
        let data = match found.map(|it| it.field("data")).transpose()? {
            Some(Value::Object(data)) => data,
            _ => Map::new(),
        };
        Ok(Self { bytes: data.iter().map(|(key, text)| size(key, text)).sum(), data, changes: Map::new(), now })
    }

    pub(super) fn save(&mut self, slot: &CacheSlot, outputs: &Value) -> Result<(), String> {
        let now = format!("{:.0}", self.now);
        let entry = json!({"nodeID": slot.node_id, "outputs": outputs, "creationTimestamp": now, LAST_HIT: now});
        let text = Value::from(entry.to_string());
        let old = self.data.get(&slot.key).map_or(0, |old| size(&slot.key, old));
        if self.bytes - old + size(&slot.key, &text) > MAX_BYTES {
            return Err("a ConfigMap holds 1 MiB. Delete entries, use another cache, or set CACHE_GC_PERIOD".to_owned());
        }
        self.set(&slot.key, text);
        Ok(())
    }

    pub(super) fn hit(&mut self, slot: &CacheSlot) -> Result<Option<CacheEntry>, String> {
        let Some(text) = self.data.get(&slot.key).and_then(Value::as_str).filter(|text| !text.is_empty()) else {
            return Ok(None);
        };
        let entry = CacheEntry::parse(slot, text)?;
        let (mut json, now) = (fields(text), Value::from(format!("{:.0}", self.now)));
        if json.insert(LAST_HIT.to_owned(), now.clone()) != Some(now) {
            self.set(&slot.key, Value::Object(json).to_string().into());
        }
        Ok(Some(entry))
    }

    /// An entry that cannot be read has never been a hit.
    pub(super) fn sweep(&mut self, unused_for: SignedDuration) {
        let last_use = |text: &Value| {
            let entry = fields(text.as_str()?);
            [LAST_HIT, "creationTimestamp"].into_iter().find_map(|field| entry.get(field)?.as_str()?.parse().ok())
        };
        let is_unused = |text| last_use(text).is_none_or(|time| self.now.duration_since(time) > unused_for);
        let unused: Vec<_> = self.data.iter().filter(|(_, text)| is_unused(text)).map(|(key, _)| key.clone()).collect();
        unused.iter().for_each(|key| self.set(key, Value::Null));
    }

    /// It holds only for the version that was read, since Argo or another instance may share the cache.
    pub(super) fn into_write(self, address: &Address, found: Option<&Object>) -> Option<Request> {
        let (address, version) = (address.clone(), found.and_then(|it| it.metadata.resource_version.clone()));
        Some(match found {
            _ if self.changes.is_empty() => return None,
            Some(found) if self.data.is_empty() => Request::Delete { address, uid: found.uid().to_owned(), version },
            Some(_) => Request::Patch(address, json!({"metadata": {"resourceVersion": version}, "data": self.changes})),
            None => {
                let metadata = json!({"name": address.name, "labels": {label::CONFIG_MAP_TYPE: CACHE_TYPE}});
                let cache = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": self.data});
                Request::Create(address, cache)
            }
        })
    }

    fn set(&mut self, key: &str, text: Value) {
        self.bytes -= self.data.remove(key).map_or(0, |old| size(key, &old));
        if !text.is_null() {
            self.bytes += size(key, &text);
            self.data.insert(key.to_owned(), text.clone());
        }
        self.changes.insert(key.to_owned(), text);
    }
}

fn size(key: &str, text: &Value) -> usize {
    key.len() + text.as_str().map_or(0, str::len)
}

fn fields(text: &str) -> Map<String, Value> {
    serde_json::from_str(text).unwrap_or_default()
}
