//! `failedPodRestart`: clearing the way for a node's new pod, once the stored status names the one that it replaces.

use std::collections::BTreeSet;

use super::context::Context;
use super::facts::Facts;
use super::record::Record;

/// The ids of the nodes that name a replaced pod.
pub(super) struct Restarts(BTreeSet<String>);

impl Restarts {
    pub(super) fn of(record: &Record) -> Self {
        let mut restarts = Self(BTreeSet::new());
        record.nodes().keys().for_each(|node| restarts.stored(record, node));
        restarts
    }

    pub(super) fn stored(&mut self, record: &Record, node: &str) {
        if record.nodes().get(node).is_some_and(|it| !it.restarting_pod_uid.is_empty()) {
            self.0.insert(node.to_owned());
        } else {
            self.0.remove(node);
        }
    }

    /// Returns whether the way is clear. A result of the old pod would fence the new one out.
    pub(super) fn clear_way(&self, cx: &mut Context<'_>, record: &Record, facts: &mut Facts) -> bool {
        let mut is_clear = true;
        for node in self.0.iter().filter_map(|node| record.nodes().get(node)) {
            facts.pods.discard(&node.id, &node.restarting_pod_uid);
            is_clear &= !facts.results.delete_if_of(cx, &node.id, &node.restarting_pod_uid);
        }
        is_clear
    }
}
