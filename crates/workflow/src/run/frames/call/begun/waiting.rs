//! What comes before a call's body: its locks, then its cache.

use tiphys_api::workflow::{MemoizationStatus, NodePhase, NodeSynchronizationStatus};

use super::{Begun, Stage};
use crate::run::commons::Ruling;
use crate::run::context::Context;
use crate::run::frames::Flow;
use crate::run::frames::request::Request;
use crate::run::memo::{Lookup, Query};
use crate::run::scheduler::FrameId;

impl Begun {
    pub(super) fn holder(&self, cx: &Context) -> String {
        format!("{}/{}/{}", cx.head.namespace(), cx.head.name(), cx.nodes[self.activation.node].id)
    }

    pub(in crate::run::frames::call) fn seek_locks(
        &mut self,
        request: &Request,
        cx: &mut Context,
        me: FrameId,
    ) -> Flow {
        // A daemon gave them up when it became ready.
        if self.locks.is_empty() || cx.nodes[self.activation.node].is_daemoned() {
            return self.consult_cache(request, cx, me);
        }
        let holder = self.holder(cx);
        if cx.locks.is_inherited(&holder) || cx.has_pod(&request.name) {
            cx.locks.keep(me, holder, self.locks.clone());
            self.stop_waiting(cx);
            return self.consult_cache(request, cx, me);
        }
        // It has a slot of `parallelism`, and no pod to show for it.
        cx.store_first();
        cx.request_locks(me, holder, self.locks.clone());
        self.wait_for_locks(request, cx, me)
    }

    pub(super) fn wait_for_locks(&mut self, request: &Request, cx: &mut Context, me: FrameId) -> Flow {
        if let Some(stop) = cx.stop(request.site) {
            return self.fail(request, cx, me, NodePhase::Failed, stop.message());
        }
        let node = self.activation.node;
        let Some((lock, message)) = cx.locks.obstacle(&self.holder(cx)) else { return Flow::Continue };
        let is_marked = cx.nodes[node].synchronization_status.is_some();
        if !is_marked || message.as_ref().is_some_and(|message| *message != cx.nodes[node].message) {
            let status = cx.nodes.edit(node);
            status.synchronization_status = Some(Box::new(NodeSynchronizationStatus { waiting: lock.to_string() }));
            status.message = message.unwrap_or_default();
        }
        Flow::Continue
    }

    pub(super) fn locks_ruled(&mut self, request: &Request, cx: &mut Context, me: FrameId) -> Flow {
        if let Ruling::Refused(why) | Ruling::Deadlocked(why) = cx.locks.take_ruling() {
            return self.fail(request, cx, me, NodePhase::Error, why);
        }
        self.stop_waiting(cx);
        if cx.is_halted(request.site) {
            return self.fail(request, cx, me, NodePhase::Failed, cx.halt_message());
        }
        self.consult_cache(request, cx, me)
    }

    fn stop_waiting(&self, cx: &mut Context) {
        // Who got the locks first is a race.
        cx.store_first();
        if cx.nodes[self.activation.node].synchronization_status.is_some() {
            let status = cx.nodes.edit(self.activation.node);
            (status.synchronization_status, status.message) = (None, String::new());
        }
    }

    /// Takes the outputs from the cache, or starts the body.
    pub(super) fn consult_cache(&mut self, request: &Request, cx: &mut Context, me: FrameId) -> Flow {
        let node = self.activation.node;
        let memoize = self.activation.policy.memoize.as_ref().filter(|_| cx.nodes[node].memoization_status.is_none());
        let query = match memoize.map(|memoize| Query::new(memoize, &cx.nodes[node].id)) {
            None => return self.run(request, cx, me),
            Some(Err(why)) => return self.fail(request, cx, me, NodePhase::Error, why),
            Some(Ok(query)) => query,
        };
        let entry = match query.look_up(cx, me, node) {
            Lookup::Hit(entry) => Some(entry),
            Lookup::Miss => None,
            Lookup::Pending => {
                if let Some(stop) = cx.stop(request.site) {
                    return self.fail(request, cx, me, NodePhase::Failed, stop.message());
                }
                cx.busy += 1;
                self.stage = Stage::AtCache;
                return Flow::Continue;
            }
        };
        // Whether another step has filled the cache by now is a race.
        cx.store_first();
        let status = MemoizationStatus { hit: entry.is_some(), key: query.slot.key, cache_name: query.slot.cache };
        cx.nodes.edit(node).memoization_status = Some(Box::new(status));
        let Some(entry) = entry else { return self.run(request, cx, me) };
        cx.nodes.edit(node).outputs = entry.outputs;
        cx.nodes.finish(node, NodePhase::Succeeded, "", cx.now);
        cx.export_outputs(node);
        self.end(request, cx, me)
    }
}
