//! The task results of one workflow.

use std::collections::{BTreeMap, BTreeSet};

use tiphys_api::names::{annotation, label};
use tiphys_api::workflow::WorkflowTaskResult;

use super::context::{Context, Errand, Purpose};
use crate::seam::{Change, Kind, Lane, Object, Request};

struct Kept {
    /// As text, which is its smallest form.
    object: Object,
    is_doomed: bool,
}

impl Kept {
    fn delete(&mut self, cx: &mut Context<'_>, lane: Lane, node_id: &str) {
        if !std::mem::replace(&mut self.is_doomed, true) {
            let (address, uid) = (cx.address(Kind::RESULT, node_id), self.object.uid().to_owned());
            cx.send(lane, Purpose::Stage(Errand::DeleteResult), Request::Delete { address, uid, version: None });
        }
    }
}

/// By node id. They are boxed, since a map has room for eleven from the start.
#[derive(Default)]
pub(super) struct Results {
    kept: BTreeMap<String, Box<Kept>>,
    unread: BTreeSet<String>,
    /// The watch has told of everything up to this version, deletions included.
    watched_through: u64,
    /// Everything up to this version is from before a retry.
    void_through: u64,
}

impl Results {
    pub(super) fn changed(&mut self, change: &Change) {
        match change {
            Change::Applied(object) => {
                self.watched_through = self.watched_through.max(object.version());
                self.keep(object);
            }
            Change::Deleted(object) => {
                self.watched_through = self.watched_through.max(object.version());
                if self.kept.get(object.name()).is_some_and(|kept| kept.object.uid() == object.uid()) {
                    self.kept.remove(object.name());
                }
            }
            // One that is later than all of the list was read since, and the watch has yet to come to it.
            Change::Listed(uids) => self.kept.retain(|_, kept| {
                uids.contains(kept.object.uid()) || (kept.object.version() > self.watched_through && !kept.is_doomed)
            }),
        }
    }

    /// Takes in a result that was read rather than watched.
    pub(super) fn learn(&mut self, object: &Object) {
        if object.version() > self.watched_through || self.kept.contains_key(object.name()) {
            self.keep(object);
        }
    }

    pub(super) fn forget_through(&mut self, version: u64) {
        self.void_through = version;
        self.kept.clear();
    }

    pub(super) fn has(&self, node_id: &str) -> bool {
        self.kept.contains_key(node_id)
    }

    /// Whether the executor of this pod has made its last report.
    pub(super) fn is_final_for(&self, node_id: &str, pod_uid: &str) -> bool {
        let kept = self.kept.get(node_id).map(|kept| &kept.object);
        kept.is_some_and(|result| is_final(result) && result.annotation(annotation::POD_UID) == Some(pod_uid))
    }

    /// Whether the executor of another pod than this has made its last report.
    pub(super) fn is_final_for_other_than(&self, node_id: &str, pod_uid: &str) -> bool {
        let kept = self.kept.get(node_id).map(|kept| &kept.object).filter(|result| is_final(result));
        kept.and_then(|result| result.annotation(annotation::POD_UID)).is_some_and(|uid| uid != pod_uid)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.kept.is_empty()
    }

    pub(super) fn mark_all_unread(&mut self) {
        self.unread = self.kept.keys().cloned().collect();
    }

    /// Those that changed since the last call, and whether each is its executor's last.
    pub(super) fn take_unread(&mut self) -> impl Iterator<Item = (WorkflowTaskResult, bool)> {
        let unread = std::mem::take(&mut self.unread).into_iter().filter_map(|node| self.kept.get(&node));
        unread.map(|kept| (kept.object.salvage(), is_final(&kept.object)))
    }

    /// Returns whether the node's result is of this pod, which it is until the watch has seen it go.
    pub(super) fn delete_if_of(&mut self, cx: &mut Context<'_>, node_id: &str, pod_uid: &str) -> bool {
        let kept = self.kept.get_mut(node_id).filter(|it| it.object.annotation(annotation::POD_UID) == Some(pod_uid));
        kept.map(|kept| kept.delete(cx, Lane::Chores, node_id)).is_some()
    }

    pub(super) fn delete_all_but(&mut self, cx: &mut Context<'_>, is_spared: impl Fn(&str) -> bool) {
        self.kept
            .iter_mut()
            .filter(|(node, _)| !is_spared(node))
            .for_each(|(node, kept)| kept.delete(cx, Lane::Tidying, node));
    }

    fn keep(&mut self, object: &Object) {
        let known = self.kept.get(object.name()).map_or(0, |kept| kept.object.version());
        if object.version() > known.max(self.void_through) {
            self.kept.insert(object.name().to_owned(), Box::new(Kept { object: object.clone(), is_doomed: false }));
            self.unread.insert(object.name().to_owned());
        }
    }
}

fn is_final(result: &Object) -> bool {
    result.label(label::REPORT_OUTPUTS_COMPLETED) == Some("true")
}
