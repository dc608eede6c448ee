//! The rest of Kubernetes: the kubelet, the pods of sync hooks, and the garbage collector.

use std::collections::BTreeSet;

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tiphys_cluster::seam::{Address, Kind};

use super::users::apps::TARGET;
use crate::kubelet::{Kubelet, has_ended};
use crate::model::Server;

const TICK: SignedDuration = SignedDuration::from_millis(250);
const OWNED: [Kind; 6] = [Kind::WORKFLOW, Kind::POD, Kind::RESULT, Kind::CLAIM, Kind::BUDGET, Kind::APPLICATION];

pub(super) struct Platform {
    /// `None` while it has nothing to do.
    pub(super) next_tick: Option<Timestamp>,
    kubelet: Kubelet,
    /// How much of the log it has read.
    cursor: usize,
    live_pods: BTreeSet<Address>,
    /// The UIDs of the owners that have been deleted.
    gone: BTreeSet<String>,
    orphans: BTreeSet<Address>,
}

impl Platform {
    pub(super) fn new() -> Self {
        let mut kubelet = Kubelet::default();
        kubelet.node = Some("node");
        let (live_pods, gone, orphans) = Default::default();
        Self { next_tick: None, kubelet, cursor: 0, live_pods, gone, orphans }
    }

    pub(super) fn follow(&mut self, server: &Server) {
        for entry in &server.log[self.cursor..] {
            if entry.address.kind == Kind::POD {
                match entry.new.as_deref().filter(|pod| !has_ended(pod)) {
                    Some(_) => self.live_pods.insert(entry.address.clone()),
                    None => self.live_pods.remove(&entry.address),
                };
            }
            match (&entry.old, &entry.new) {
                (Some(old), None) if [Kind::WORKFLOW, Kind::CRON, Kind::SET].contains(&entry.address.kind) => {
                    self.gone.extend(old["metadata"]["uid"].as_str().map(str::to_owned));
                    let all = OWNED.into_iter().flat_map(|kind| server.all(kind));
                    self.orphans.extend(Vec::from_iter(all.filter(|(_, it)| self.is_orphan(it)).map(|it| it.0)));
                }
                (_, Some(new)) if self.is_orphan(new) => _ = self.orphans.insert(entry.address.clone()),
                _ => {}
            }
        }
        self.cursor = server.log.len();
        self.next_tick = self.next_tick.or(self.tick_after(server.now));
    }

    pub(super) fn tick(&mut self, server: &mut Server, random: &mut Rng) {
        self.collect_garbage(server, random);
        self.kubelet.tick(server, random);
        for hook in self.live_pods.iter().filter(|pod| pod.namespace == TARGET && random.u8(..4) == 0) {
            _ = server.patch(hook, &json!({"status": {"phase": "Succeeded"}}));
        }
        self.next_tick = self.tick_after(server.now);
    }

    /// It takes its time and keeps no order, but is quicker than the start of a pod.
    fn collect_garbage(&mut self, server: &mut Server, random: &mut Rng) {
        for address in std::mem::take(&mut self.orphans) {
            let Some(orphan) = server.get(&address).filter(|object| self.is_orphan(object)) else { continue };
            if (address.kind == Kind::POD && orphan["spec"]["nodeName"].is_null()) || random.u8(..4) == 0 {
                server.ask_to_delete(&address, &Value::Null).unwrap();
            } else {
                self.orphans.insert(address);
            }
        }
    }

    fn is_orphan(&self, object: &Value) -> bool {
        let metadata = &object["metadata"];
        let owner = metadata["ownerReferences"][0]["uid"].as_str();
        owner.is_some_and(|uid| self.gone.contains(uid)) && metadata["deletionTimestamp"].is_null()
    }

    fn tick_after(&self, now: Timestamp) -> Option<Timestamp> {
        (!self.live_pods.is_empty() || !self.orphans.is_empty()).then(|| now + TICK)
    }
}
