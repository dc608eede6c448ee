//! The task results of one workflow.

use std::collections::{BTreeMap, BTreeSet};

use tiphys_api::names::{annotation, label};
use tiphys_api::workflow::WorkflowTaskResult;

use super::context::{Context, Errand, Purpose};
use super::horizon::Horizon;
use super::pods::Pods;
use crate::seam::{Change, Kind, Lane, Object, Request};

struct Kept {
    /// As text, which is its smallest form.
    object: Object,
    is_doomed: bool,
    /// It was read after its pod had gone.
    is_orphan: bool,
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
    /// Unread too, until there is news of their pods.
    early: BTreeSet<String>,
    horizon: Horizon,
    /// The UIDs of those from before a retry, until the watch has seen them go.
    void: BTreeSet<String>,
    /// Once tidying has begun, those that it has yet to delete.
    untidied: Option<BTreeSet<String>>,
}

impl Results {
    pub(super) fn changed(&mut self, change: &Change) {
        match change {
            Change::Applied(object) => {
                if self.horizon.watch(object) {
                    self.keep(object);
                }
            }
            Change::Deleted(object) => {
                self.horizon.watch(object);
                self.void.remove(object.uid());
                self.remove(object.name(), object.uid());
            }
            // One that is later than all of the list was read since, and the watch has yet to come to it.
            Change::Listed(uids) => self.kept.retain(|_, kept| {
                uids.contains(kept.object.uid()) || !(self.horizon.has_watched(&kept.object) || kept.is_doomed)
            }),
        }
    }

    /// Takes in a result that was read rather than watched.
    pub(super) fn learn(&mut self, object: &Object) {
        if !self.horizon.has_passed(object) || self.kept.contains_key(object.name()) {
            self.keep(object);
        }
    }

    /// The same, of one that was read after the pod of this UID had gone, or whichever pod had the node's name.
    pub(super) fn learn_orphan(&mut self, object: &Object, pod_uid: Option<&str>) {
        self.learn(object);
        let kept = self.kept.get_mut(object.name()).filter(|kept| kept.object.uid() == object.uid());
        kept.into_iter().for_each(|kept| kept.is_orphan |= pod_uid.is_none_or(|uid| may_be_of(object, uid)));
    }

    /// Takes in all that there were at this version.
    pub(super) fn listed(&mut self, version: u64, results: &[&Object]) {
        if !self.horizon.list(version) {
            return results.iter().for_each(|result| self.learn(result));
        }
        let uids: BTreeSet<_> = results.iter().map(|result| result.uid()).collect();
        self.kept.retain(|_, kept| kept.object.version() > version || uids.contains(kept.object.uid()));
        results.iter().for_each(|result| self.keep(result));
    }

    /// It was not found, and the watch may have missed that.
    pub(super) fn forget(&mut self, node_id: &str) {
        self.kept.remove(node_id);
    }

    /// No run will hear of it, whatever is still written to it.
    pub(super) fn annul(&mut self, node_id: &str, uid: &str) {
        self.void.insert(uid.to_owned());
        self.remove(node_id, uid);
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
    ///
    /// The engine takes a step that has begun and has no pod for lost. So an early report waits until its pod is known, or
    /// is known to have gone: an earlier leader's request may have made that pod a moment ago.
    pub(super) fn take_unread(&mut self, pods: &Pods) -> Vec<(WorkflowTaskResult, bool)> {
        let is_early = |node: &str, Kept { object, is_orphan, .. }: &Kept| {
            !is_final(object) && !is_orphan && !pods.get(node).is_some_and(|pod| may_be_of(object, pod.uid()))
        };
        let mut ready = Vec::new();
        for node in std::mem::take(&mut self.unread) {
            match self.kept.get(&node).map(Box::as_ref) {
                Some(kept) if is_early(&node, kept) => _ = self.early.insert(node),
                Some(Kept { object, .. }) => ready.push((object.salvage(), is_final(object))),
                None => {}
            }
        }
        ready
    }

    /// There is news of the node's pod.
    pub(super) fn reconsider(&mut self, node_id: &str) {
        self.unread.extend(self.early.take(node_id));
    }

    /// Returns whether the node's result is of this pod, which it is until the watch has seen it go.
    pub(super) fn delete_if_of(&mut self, cx: &mut Context<'_>, node_id: &str, pod_uid: &str) -> bool {
        let kept = self.kept.get_mut(node_id).filter(|it| it.object.annotation(annotation::POD_UID) == Some(pod_uid));
        kept.map(|kept| kept.delete(cx, Lane::Chores, node_id)).is_some()
    }

    pub(super) fn delete_all_but(&mut self, cx: &mut Context<'_>, is_spared: impl Fn(&str) -> bool) {
        let untidied = self.untidied.get_or_insert_with(|| self.kept.keys().cloned().collect());
        for node in untidied.extract_if(.., |node| !is_spared(node)) {
            self.kept.get_mut(&node).into_iter().for_each(|kept| kept.delete(cx, Lane::Tidying, &node));
        }
    }

    fn keep(&mut self, object: &Object) {
        let known = self.kept.get(object.name()).map_or(0, |kept| kept.object.version());
        if object.version() > known && !self.void.contains(object.uid()) {
            let kept = Kept { object: object.clone(), is_doomed: false, is_orphan: false };
            self.kept.insert(object.name().to_owned(), Box::new(kept));
            self.unread.insert(object.name().to_owned());
            self.untidied.iter_mut().for_each(|untidied| _ = untidied.insert(object.name().to_owned()));
        }
    }

    fn remove(&mut self, node_id: &str, uid: &str) {
        if self.kept.get(node_id).is_some_and(|kept| kept.object.uid() == uid) {
            self.kept.remove(node_id);
        }
    }
}

/// Argo's executor does not name its pod.
fn may_be_of(result: &Object, pod_uid: &str) -> bool {
    result.annotation(annotation::POD_UID).is_none_or(|uid| uid == pod_uid)
}

fn is_final(result: &Object) -> bool {
    result.label(label::REPORT_OUTPUTS_COMPLETED) == Some("true")
}
