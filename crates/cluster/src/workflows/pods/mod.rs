//! The pods of one workflow: which there are, which are to come, and what each needs next.

mod order;
mod ordering;
mod seen;
mod slot;
mod stopping;

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use jiff::Timestamp;
use tiphys_api::k8s::Pod;

use self::order::Order;
pub(super) use self::seen::SeenPod;
use self::slot::{Presence, Slot};
use super::context::Context;
use super::horizon::Horizon;
use super::results::Results;
use super::upkeep::PodPolicy;
use crate::seam::{Change, Failure, Object, Reply, STRAGGLING, is_within};

/// What the stored status says of a pod's node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Standing {
    Open,
    /// Its end is stored.
    Recorded,
    /// A retry has taken it back.
    Unwanted,
    /// The workflow is gone, or is not ours.
    Abandoned,
}

/// What the engine has yet to hear of a node's pod.
pub(super) enum News {
    Changed,
    Deleted,
    Delayed(String),
    Refused(String),
}

pub(super) enum Errand {
    Order(order::Step, Relists),
    /// Is the pod of this UID still there?
    Confirm(String, Relists),
    /// What did the deleted pod of this UID last report?
    ReadResult(String),
    /// Its effect shows through the watch.
    Chore(&'static str),
}

/// How often the watch had listed anew when a request went out. A pod that came and went in such a gap is never heard of.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Relists(u32);

/// By node id.
#[derive(Default)]
pub(super) struct Pods {
    pub(super) gc: PodPolicy,
    pub(super) relists: Relists,
    slots: BTreeMap<String, Slot>,
    /// Node ids by pod name.
    names: HashMap<String, String>,
    /// Those whose pod had not ended when it was last seen.
    unended: BTreeSet<String>,
    news: BTreeMap<String, News>,
    to_review: BTreeSet<String>,
    alarms: BTreeSet<(Timestamp, String)>,
    /// The orders that are ready for their next request, in the engine's order.
    queue: VecDeque<String>,
    orders_in_flight: usize,
    /// Those of them that wait for a registry.
    look_ups: usize,
    /// Set from a refusal by a quota until a pod is created.
    next_offer_at: Option<Timestamp>,
    /// When the place that it has booked under `resourceRateLimit` may be used.
    booked_for: Option<Timestamp>,
    /// When a request to create a pod last got no clear answer.
    unanswered_at: Option<Timestamp>,
    horizon: Horizon,
}

impl Pods {
    pub(super) fn get(&self, node_id: &str) -> Option<&SeenPod> {
        self.slots.get(node_id)?.pod.as_deref()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&str, &SeenPod)> {
        self.slots.iter().filter_map(|(node, slot)| Some((node.as_str(), slot.pod.as_deref()?)))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    /// Those whose step may still be running.
    pub(super) fn at_work(&self, results: &Results) -> impl Iterator<Item = &SeenPod> {
        self.unended.iter().filter_map(|node| self.get(node).filter(|pod| !results.is_final_for(node, pod.uid())))
    }

    pub(super) fn is_ordering(&self) -> bool {
        self.orders_in_flight > 0
    }

    /// Whether an order waits for the API server.
    pub(super) fn is_creating(&self) -> bool {
        self.orders_in_flight > self.look_ups
    }

    /// Until when a pod may yet come of a request that was given up.
    pub(super) fn straggling_until(&self, now: Timestamp) -> Option<Timestamp> {
        self.unanswered_at.filter(|&time| is_within(time, STRAGGLING, now)).map(|time| time + STRAGGLING)
    }

    pub(super) fn backlog(&self) -> usize {
        self.queue.len()
    }

    pub(super) fn has_news(&self) -> bool {
        !self.news.is_empty()
    }

    pub(super) fn take_news(&mut self) -> BTreeMap<String, News> {
        std::mem::take(&mut self.news)
    }

    pub(super) fn retell(&mut self) {
        self.news = self.iter().map(|(node, _)| (node.to_owned(), News::Changed)).collect();
    }

    pub(super) fn changed(&mut self, change: &Change) {
        match change {
            Change::Applied(object) => {
                if self.horizon.watch(object) {
                    self.keep(object);
                }
            }
            Change::Deleted(object) => {
                self.horizon.watch(object);
                let Some(node) = seen::node_id(object) else { return };
                if let Some(slot) = self.slots.get_mut(&node).filter(|slot| slot.holds(object.uid())) {
                    slot.presence = Presence::Deleted;
                    self.review(node);
                }
            }
            Change::Listed(uids) => {
                self.relists.0 = self.relists.0.wrapping_add(1);
                for (node, slot) in &mut self.slots {
                    // It may also be newer than the list.
                    if slot.presence == Presence::There && !slot.pod.as_ref().is_some_and(|it| uids.contains(it.uid()))
                    {
                        slot.presence = Presence::Unlisted;
                        self.to_review.insert(node.clone());
                    }
                }
            }
        }
    }

    /// Takes in all that there were at this version. Any other may be from before a retry that another leader took up.
    pub(super) fn listed(&mut self, version: u64, pods: &[&Object], asked: Relists) {
        if !self.horizon.list(version) {
            return;
        }
        let uids: BTreeSet<_> = pods.iter().map(|pod| pod.uid()).collect();
        for (node, slot) in &mut self.slots {
            if slot.pod.as_ref().is_some_and(|pod| !uids.contains(pod.uid()) && pod.version() <= version) {
                slot.empty();
                self.to_review.insert(node.clone());
            }
        }
        pods.iter().for_each(|pod| self.keep_read(pod, asked));
    }

    pub(super) fn forget_all(&mut self) {
        self.slots.values_mut().for_each(Slot::empty);
        self.review_all();
        self.horizon = Horizon::default();
    }

    pub(super) fn order(&mut self, node_id: String, pod: Pod) {
        let order = Order::new(pod);
        self.names.insert(order.name().to_owned(), node_id.clone());
        let slot = self.slots.entry(node_id.clone()).or_insert_with(|| Slot::named(order.name()));
        if slot.pod.is_none() {
            (slot.order, slot.is_stopped) = (Some(Box::new(order)), false);
            self.queue.push_back(node_id);
        }
    }

    /// Those of a run that has been dropped. Its successor will ask for what it wants.
    pub(super) fn cancel_orders(&mut self) {
        self.queue.clear();
        self.slots.values_mut().for_each(|slot| slot.order = None);
        self.review_all();
    }

    pub(super) fn stop(&mut self, name: &str) {
        let Some(node) = self.names.get(name).cloned() else { return };
        if let Some(slot) = self.slots.get_mut(&node) {
            slot.is_stopped = true;
            self.review(node);
        }
    }

    /// Has the node's pod deleted, if it is still the one of this UID.
    pub(super) fn discard(&mut self, node_id: &str, uid: &str) {
        if let Some(slot) = self.slots.get_mut(node_id).filter(|slot| slot.holds(uid) && !slot.is_discarded) {
            slot.is_discarded = true;
            self.review(node_id.to_owned());
        }
    }

    pub(super) fn review(&mut self, node_id: String) {
        self.to_review.insert(node_id);
    }

    fn review_all(&mut self) {
        self.to_review.extend(self.slots.keys().cloned());
    }

    /// Gives each pod that may need something what it needs. Returns when to do so again.
    pub(super) fn tend(
        &mut self,
        cx: &mut Context<'_>,
        results: &Results,
        standing: &dyn Fn(&str) -> Standing,
    ) -> Option<Timestamp> {
        while self.alarms.first().is_some_and(|(time, _)| *time <= cx.now) {
            self.to_review.extend(self.alarms.pop_first().map(|(_, node)| node));
        }
        for node in std::mem::take(&mut self.to_review) {
            let Some(slot) = self.slots.get_mut(&node) else { continue };
            let news = slot.tend(cx, &node, results, standing(&node), &self.gc, self.relists);
            self.news.extend(news.map(|news| (node.clone(), news)));
            if slot.resume_at.take_if(|time| *time <= cx.now).is_some() && slot.order.is_some() {
                self.queue.push_back(node.clone());
            }
            self.alarms.extend(slot.alarm().filter(|&time| time > cx.now).map(|time| (time, node.clone())));
            if slot.is_vacant() {
                self.names.remove(&slot.name);
                self.slots.remove(&node);
                self.unended.remove(&node);
            }
        }
        self.alarms.first().map(|&(time, _)| time)
    }

    pub(super) fn answered(
        &mut self,
        cx: &mut Context<'_>,
        results: &mut Results,
        node: &str,
        errand: Errand,
        reply: Reply,
    ) {
        self.review(node.to_owned());
        match errand {
            Errand::Order(step, asked) => {
                match (&step, &reply) {
                    (order::Step::ReadResult, Ok(result)) if cx.key.owns(result) => results.learn_orphan(result, None),
                    (order::Step::ReadResult, Err(error)) if error.failure == Failure::NotFound => results.forget(node),
                    _ => {}
                }
                self.order_answered(cx, node, step, reply, asked);
            }
            Errand::Confirm(uid, asked) => {
                let Some(slot) = self.slots.get_mut(node).filter(|slot| slot.holds(&uid)) else { return };
                if slot.confirmed(cx, &reply) {
                    reply.iter().for_each(|pod| self.keep_read(pod, asked));
                }
            }
            Errand::ReadResult(uid) => {
                reply
                    .iter()
                    .filter(|result| cx.key.owns(result))
                    .for_each(|result| results.learn_orphan(result, Some(&uid)));
                if let Some(slot) = self.slots.get_mut(node).filter(|slot| slot.holds(&uid)) {
                    slot.presence = Presence::Gone;
                }
            }
            Errand::Chore(what) => {
                let error = reply.err().filter(|error| !matches!(error.failure, Failure::NotFound | Failure::Conflict));
                error.into_iter().for_each(|error| tracing::warn!(workflow = %cx.key, node, %error, "cannot {what}"));
            }
        }
    }

    /// Takes in a pod that was created or read rather than watched.
    fn keep_read(&mut self, object: &Object, asked: Relists) {
        self.keep(object);
        let Some(node) = seen::node_id(object).filter(|_| asked != self.relists) else { return };
        if let Some(slot) =
            self.slots.get_mut(&node).filter(|it| it.holds(object.uid()) && it.presence == Presence::There)
        {
            slot.presence = Presence::Unlisted;
            self.review(node);
        }
    }

    fn keep(&mut self, object: &Object) {
        let Some(node) = seen::node_id(object) else { return };
        let slot = self.slots.entry(node.clone()).or_insert_with(|| Slot::named(object.name()));
        if slot.pod.as_ref().is_none_or(|known| known.version() < object.version()) {
            let pod = SeenPod::of(object);
            _ = if pod.has_ended() { self.unended.remove(&node) } else { self.unended.insert(node.clone()) };
            slot.fill(pod);
            self.names.insert(object.name().to_owned(), node.clone());
            self.news.insert(node.clone(), News::Changed);
            self.review(node);
        }
    }
}
