//! The place of one node's pod.

use jiff::Timestamp;
use serde_json::json;
use tiphys_api::names::label;

use super::super::context::{Context, Purpose};
use super::super::results::Results;
use super::super::upkeep::PodPolicy;
use super::order::Order;
use super::seen::SeenPod;
use super::stopping::{Measure, Stopping};
use super::{Errand, News, Relists, Standing};
use crate::seam::{Failure, Kind, Lane, Reply, Request, earliest};

/// The engine takes a lost pod badly, so it is told only when that is certain, and after the pod's last report.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Presence {
    #[default]
    There,
    Unlisted,
    Confirming,
    Deleted,
    ReadingResult,
    Gone,
}

#[derive(Default)]
pub(super) struct Slot {
    pub(super) name: String,
    pub(super) order: Option<Box<Order>>,
    pub(super) is_ordering: bool,
    /// When a delayed order goes on.
    pub(super) resume_at: Option<Timestamp>,
    pub(super) pod: Option<Box<SeenPod>>,
    pub(super) presence: Presence,
    /// The engine has asked for its end.
    pub(super) is_stopped: bool,
    /// Another pod is to take its place.
    pub(super) is_discarded: bool,
    stopping: Stopping,
    /// We have asked for it to be labelled or deleted. Either takes it out of the watch.
    is_dismissed: bool,
    /// We have asked for the finalizer of Argo's controller to be removed.
    is_unpinned: bool,
}

impl Slot {
    pub(super) fn named(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }

    pub(super) fn holds(&self, uid: &str) -> bool {
        self.pod.as_ref().is_some_and(|pod| pod.uid() == uid)
    }

    pub(super) fn is_vacant(&self) -> bool {
        self.pod.is_none() && self.order.is_none() && !self.is_ordering
    }

    pub(super) fn alarm(&self) -> Option<Timestamp> {
        earliest(self.resume_at, self.stopping.alarm())
    }

    pub(super) fn fill(&mut self, pod: SeenPod) {
        if self.pod.as_ref().is_some_and(|old| old.uid() != pod.uid()) {
            self.empty();
        }
        (self.pod, self.order, self.resume_at) = (Some(Box::new(pod)), None, None);
    }

    /// Takes the answer to whether its pod is still there, and returns it. Without one, it is asked again.
    pub(super) fn confirmed(&mut self, cx: &Context<'_>, reply: &Reply) -> bool {
        if self.presence == Presence::Confirming {
            self.presence = match reply {
                Ok(pod) if self.holds(pod.uid()) && pod.label(label::COMPLETED) != Some("true") => Presence::There,
                Err(error) if error.failure != Failure::NotFound => {
                    tracing::warn!(workflow = %cx.key, pod = self.name, %error, "cannot read a pod that was not listed");
                    Presence::Unlisted
                }
                _ => Presence::Deleted,
            };
        }
        self.presence == Presence::There
    }

    pub(super) fn tend(
        &mut self,
        cx: &mut Context<'_>,
        node: &str,
        results: &Results,
        standing: Standing,
        gc: &PodPolicy,
        relists: Relists,
    ) -> Option<News> {
        let Some(pod) = &self.pod else {
            if standing == Standing::Open && !self.is_stopped {
                return None;
            }
            self.order = None;
            return (self.is_stopped && !self.is_ordering).then_some(News::Deleted);
        };
        let uid = pod.uid().to_owned();
        let mut read = |errand, kind, name: &str| {
            cx.send(Lane::Control, Purpose::Pod(node.to_owned(), errand), Request::Get(cx.address(kind, name)));
        };
        match self.presence {
            Presence::Unlisted => {
                self.presence = Presence::Confirming;
                read(Errand::Confirm(uid, relists), Kind::POD, &self.name);
            }
            Presence::Deleted if standing == Standing::Open => {
                self.presence = Presence::ReadingResult;
                read(Errand::ReadResult(uid), Kind::RESULT, node);
            }
            Presence::Deleted | Presence::Gone => {
                self.empty();
                return Some(News::Deleted);
            }
            Presence::Confirming | Presence::ReadingResult => {}
            Presence::There => self.look_after(cx, node, results.is_final_for(node, &uid), standing, gc),
        }
        None
    }

    fn look_after(&mut self, cx: &mut Context<'_>, node: &str, has_reported: bool, standing: Standing, gc: &PodPolicy) {
        let Some(pod) = self.pod.as_ref().filter(|_| !self.is_dismissed) else { return };
        let address = cx.address(Kind::POD, pod.name());
        let chore = |what| Purpose::Pod(node.to_owned(), Errand::Chore(what));
        let is_done_with = match standing {
            Standing::Open => self.is_discarded,
            Standing::Abandoned => pod.is_being_deleted(),
            Standing::Recorded | Standing::Unwanted => true,
        };
        if let Some(others) = pod.finalizers_without_argos().filter(|_| is_done_with && !self.is_unpinned) {
            self.is_unpinned = true;
            let patch = json!({"metadata": {"uid": pod.uid(), "finalizers": others}});
            cx.send(Lane::Chores, chore("remove Argo's finalizer from a pod"), Request::Patch(address.clone(), patch));
        }
        let measure = match standing {
            Standing::Recorded if pod.has_ended() => {
                self.is_dismissed = true;
                let mut patch = json!({"metadata": {"uid": pod.uid(), "labels": {label::COMPLETED: "true"}}});
                gc.mark(cx, pod, &mut patch);
                return cx.send(Lane::Tidying, chore("label a finished pod"), Request::Patch(address, patch));
            }
            _ if pod.is_being_deleted() => return,
            Standing::Abandoned => return,
            Standing::Unwanted => Ok(Measure::Delete),
            Standing::Open if self.is_discarded => Ok(Measure::Delete),
            Standing::Open if pod.has_ended() => return,
            Standing::Open => self.stopping.next(pod, !self.is_stopped, cx.now),
            // After its last report a pod ends by itself, and its status is only behind.
            Standing::Recorded => self.stopping.next(pod, has_reported, cx.now),
        };
        match measure {
            Ok(Measure::None) => {}
            Ok(Measure::Exec(commands)) => {
                for (container, command) in commands {
                    let request = Request::Exec { pod: address.clone(), container, command };
                    cx.send(Lane::Signals, chore("signal a container"), request);
                }
            }
            Ok(Measure::Delete) => {
                self.is_dismissed = true;
                cx.send(
                    Lane::Chores,
                    chore("delete a pod"),
                    Request::Delete { address, uid: pod.uid().to_owned(), version: None },
                );
            }
            Err(why) => cx.warn(why),
        }
    }

    pub(super) fn empty(&mut self) {
        *self = Self { name: std::mem::take(&mut self.name), is_ordering: self.is_ordering, ..Self::default() };
    }
}
