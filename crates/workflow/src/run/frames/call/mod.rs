//! From a step to its template's body. This part decides whether it runs, and waits for `parallelism`.

mod begun;
mod bind;

use self::begun::Begun;
use self::bind::{activate, attempt_name};
use super::request::{Refusal, Request};
use super::{Flow, Frame};
use crate::run::context::Context;
use crate::run::nodes;
use crate::run::scheduler::{FrameId, Report, Signal};

pub(super) struct Call {
    request: Request,
    state: State,
}

enum State {
    New,
    /// Waiting for `parallelism`, with no node yet.
    AtGate,
    Begun(Box<Begun>),
}

impl Frame for Call {
    fn advance(&mut self, cx: &mut Context, me: FrameId, signal: Signal) -> Flow {
        match (&mut self.state, signal) {
            (State::New, Signal::Start) => self.start(cx, me),
            (State::AtGate, Signal::Granted) => self.approach(cx, me, true),
            (State::AtGate, Signal::Wake) => {
                cx.gate.leave(cx.scheduler.rank(me), me, self.request.site.boundary);
                self.start(cx, me)
            }
            (State::Begun(begun), signal) => begun.advance(&self.request, cx, me, signal),
            (State::New | State::AtGate, _) => Flow::Continue,
        }
    }
}

impl Call {
    pub(super) fn new(request: Request) -> Self {
        Self { request, state: State::New }
    }

    fn start(&mut self, cx: &mut Context, me: FrameId) -> Flow {
        let name = &self.request.name;
        match cx.nodes.by_name(name) {
            Some(node) if nodes::is_finished(&cx.nodes[node]) => {
                cx.scheduler.report(me, Report::Settled(node));
                Flow::Finished
            }
            Some(_) => self.begin(cx, me),
            None if !cx.facts.is_empty() && (cx.has_pod(name) || cx.has_pod(&attempt_name(name, 0))) => {
                self.begin(cx, me)
            }
            None => {
                cx.check_size();
                self.approach(cx, me, false)
            }
        }
    }

    /// Skips the call, or lets it begin when there is room. What is skipped needs no room.
    fn approach(&mut self, cx: &mut Context, me: FrameId, granted: bool) -> Flow {
        let request = &self.request;
        if let Err(refusal) = request.check_turn(cx) {
            return request.refuse(cx, me, refusal);
        }
        // A hook gets its node at once, since its condition may not hold again.
        let exempt = granted || request.role.is_hook() || cx.stop(request.site).is_some();
        let must_wait = !exempt && cx.gate.applies(request.site.boundary);
        let (verdict, volatility) = cx.trial(|| request.check_when(cx));
        if must_wait && (verdict.is_ok() || volatility.any()) {
            cx.gate.join(cx.scheduler.rank(me), me, request.site.boundary);
            self.state = State::AtGate;
            return Flow::Continue;
        }
        cx.depends_on(volatility);
        if let Err(refusal) = verdict {
            return request.refuse(cx, me, refusal);
        }
        let flow = self.begin(cx, me);
        let becomes_pod = matches!(&self.state, State::Begun(it) if it.is_pod());
        if granted && !becomes_pod {
            // Nothing else would show a rebuilt run who was let in.
            cx.store_first();
        }
        flow
    }

    fn begin(&mut self, cx: &mut Context, me: FrameId) -> Flow {
        let (activation, locks) = match activate(&self.request, cx) {
            Ok(ready) => ready,
            Err(why) => return self.request.refuse(cx, me, Refusal::Error(why)),
        };
        cx.scheduler.report(me, Report::Changed(activation.node));
        let mut begun = Box::new(Begun::new(cx, activation, locks));
        let flow = begun.seek_locks(&self.request, cx, me);
        self.state = State::Begun(begun);
        flow
    }
}
