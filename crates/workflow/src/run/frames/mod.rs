//! The things that can be in progress, each a small state machine.
//!
//! ```text
//! Root ─ Hooked ─ Call ─ Steps or Dag ─ Loop ─ Hooked ─ Call ─ Pod, Suspend, Http, or Steps or Dag again
//! ```
//!
//! `Loop` and `Hooked` appear only for a step that has items or hooks. A [`Call`](call::Call) does all that comes
//! between a step and its template's body: conditions, parallelism, inputs, locks, memoization and retries.

mod activation;
mod call;
mod dag;
mod flow;
mod hooked;
mod http;
mod kept;
mod looping;
mod pod;
mod pod_report;
mod pod_spec;
mod request;
mod restart;
mod retry;
mod root;
mod steps;
mod suspend;

pub(super) use self::dag::needed_by;
pub(super) use self::root::Root;
use super::context::Context;
use super::scheduler::{FrameId, Signal};

/// How deep templates may call one another.
pub(super) const MAX_DEPTH: u32 = 100;

#[must_use]
pub(super) enum Flow {
    Continue,
    Finished,
}

pub(super) trait Frame: Send {
    fn advance(&mut self, cx: &mut Context, me: FrameId, signal: Signal) -> Flow;
}

/// Delivers one signal. One for a finished frame is dropped.
pub(super) fn step(cx: &mut Context, id: FrameId, signal: Signal) {
    let Some(mut frame) = cx.scheduler.take(id) else { return };
    let kept = match frame.advance(cx, id, signal) {
        Flow::Continue => Some(frame),
        Flow::Finished => None,
    };
    cx.scheduler.put_back(id, kept);
}
