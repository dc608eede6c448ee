//! A call from its node's creation to its end: what it waits for, then its attempts.

mod waiting;

use std::sync::Arc;

use tiphys_api::workflow::{NodeFlag, NodePhase, NodeStatus, RetryStrategy, TemplateKind};

use super::bind::{attempt_name, pod_name};
use crate::locks::Lock;
use crate::run::context::Context;
use crate::run::frames::Flow;
use crate::run::frames::activation::{Activation, render_policy};
use crate::run::frames::flow::heed_fail_fast;
use crate::run::frames::request::Request;
use crate::run::frames::retry::{self, Verdict};
use crate::run::nodes::{self, NodeIx};
use crate::run::scheduler::{FrameId, Report, Signal};
use crate::run::variables::{Locals, Rigour};
use crate::run::{arguments, memo, metrics};

pub(super) struct Begun {
    /// For a template with retries, that of the retry node.
    activation: Activation,
    stage: Stage,
    holds_slot: bool,
    locks: Vec<Lock>,
    /// It was a ready daemon once, so its parent has gone on.
    released: bool,
    attempts: usize,
}

#[derive(Clone, Copy)]
enum Stage {
    AtLocks,
    AtCache,
    Running(FrameId),
    BackingOff(NodeIx),
}

impl Begun {
    pub(super) fn new(cx: &mut Context, activation: Activation, locks: Vec<Lock>) -> Self {
        // As in Argo, these wait for a slot but do not keep it.
        let holds_slot = !matches!(activation.definition.kind, TemplateKind::Suspend | TemplateKind::Http);
        if holds_slot {
            cx.gate.take_slot(activation.site.boundary);
        }
        Self { activation, stage: Stage::AtLocks, holds_slot, locks, released: false, attempts: 0 }
    }

    pub(super) fn is_pod(&self) -> bool {
        self.activation.definition.template.is_pod()
    }

    pub(super) fn advance(&mut self, request: &Request, cx: &mut Context, me: FrameId, signal: Signal) -> Flow {
        match (self.stage, signal) {
            (Stage::AtLocks, Signal::Ruled) => self.locks_ruled(request, cx, me),
            (Stage::AtLocks, Signal::Wake) => self.wait_for_locks(request, cx, me),
            (Stage::AtCache, Signal::Wake) => {
                cx.busy -= 1;
                self.consult_cache(request, cx, me)
            }
            (Stage::Running(_), Signal::Child(_, Report::Changed(_))) => {
                cx.scheduler.report(me, Report::Changed(self.activation.node));
                Flow::Continue
            }
            (Stage::Running(_), Signal::Child(_, Report::Settled(body))) => self.body_settled(request, cx, me, body),
            (Stage::BackingOff(last), Signal::Wake) => {
                cx.busy -= 1;
                self.consider_retry(request, cx, me, last)
            }
            (stage, Signal::Dismiss) => {
                match stage {
                    Stage::Running(body) => cx.scheduler.send(body, Signal::Dismiss),
                    Stage::AtCache | Stage::BackingOff(_) => cx.busy -= 1,
                    Stage::AtLocks => {}
                }
                cx.live_daemons -= 1;
                if self.retry_strategy().is_some() {
                    cx.nodes.finish(self.activation.node, NodePhase::Succeeded, "", cx.now);
                }
                Flow::Finished
            }
            _ => Flow::Continue,
        }
    }

    fn retry_strategy(&self) -> Option<&RetryStrategy> {
        self.activation.policy.retry_strategy.as_deref()
    }

    fn run(&mut self, request: &Request, cx: &mut Context, me: FrameId) -> Flow {
        let node = self.activation.node;
        let Some(strategy) = self.retry_strategy() else { return self.spawn(cx, me, self.activation.clone()) };
        if retry::depends_on_start(strategy) {
            cx.store_first();
        }
        if cx.nodes[node].phase == NodePhase::Pending {
            self.activation.mark_running(cx, me);
        }
        while cx.nodes.by_name(&attempt_name(&request.name, self.attempts + 1)).is_some() {
            self.attempts += 1;
        }
        let flow = self.attempt(request, cx, me);
        // A daemon that was ready before a rebuild still counts as ready between its attempts.
        if matches!(flow, Flow::Continue) && cx.nodes[node].is_daemoned() {
            self.release(request, cx, me);
        }
        flow
    }

    fn spawn(&mut self, cx: &mut Context, me: FrameId, activation: Activation) -> Flow {
        self.stage = Stage::Running(cx.scheduler.spawn(me, 0, activation.into_frame()));
        Flow::Continue
    }

    /// Starts or adopts the next attempt.
    fn attempt(&mut self, request: &Request, cx: &mut Context, me: FrameId) -> Flow {
        let (outer, number) = (self.activation.node, self.attempts);
        self.attempts += 1;
        let name = attempt_name(&request.name, number);
        let existing = cx.nodes.by_name(&name);
        if let Some(finished) = existing.filter(|&node| nodes::is_finished(&cx.nodes[node])) {
            return self.consider_retry(request, cx, me, finished);
        }
        cx.check_size();
        let last = number.checked_sub(1).and_then(|last| cx.nodes.by_name(&attempt_name(&request.name, last)));
        let mut activation = self.activation.clone();
        activation.locals.pod_name = pod_name(cx, &activation.definition, &name);
        activation.locals.attempt =
            Some(Arc::new(Locals::attempt_variables(number, last.map(|it| &cx.nodes[it]), "0")));
        activation.deadline =
            self.retry_strategy().filter(|_| number > 0).and_then(|it| retry::deadline(it, cx, outer).ok()?);

        let view = activation.view(cx, "attempt");
        let inputs = cx.nodes[outer].inputs.as_ref().map(|inputs| arguments::refill(inputs, &view, Rigour::Lenient));
        let filled =
            inputs.transpose().and_then(|inputs| Ok((inputs, render_policy(&activation.definition.policy, &view)?)));
        let (inputs, policy) = match filled {
            Ok(filled) => filled,
            Err(why) => return self.fail(request, cx, me, NodePhase::Error, why),
        };
        activation.policy = policy;
        activation.node = existing.unwrap_or_else(|| {
            last.into_iter().for_each(|last| metrics::measure_replaced_attempt(cx, outer, last));
            let retry = &cx.nodes[outer];
            let status = NodeStatus {
                display_name: name[request.label_at..].to_owned(),
                name,
                type_: activation.definition.kind.node_type(),
                template_name: retry.template_name.clone(),
                template_ref: retry.template_ref.clone(),
                node_flag: Some(NodeFlag { hooked: request.role.is_hook(), retried: true }),
                inputs: inputs.map(Box::new),
                ..NodeStatus::default()
            };
            cx.add_node(status, request.site, Some(outer), &[outer])
        });
        cx.nodes.advance(outer, NodePhase::Running, "");
        self.spawn(cx, me, activation)
    }

    fn body_settled(&mut self, request: &Request, cx: &mut Context, me: FrameId, body: NodeIx) -> Flow {
        if cx.nodes[body].is_daemoned() {
            if !self.released {
                cx.nodes.edit(self.activation.node).daemoned = Some(true);
                self.release(request, cx, me);
            }
            return Flow::Continue;
        }
        heed_fail_fast(cx, request.site, body);
        if self.retry_strategy().is_some() {
            self.consider_retry(request, cx, me, body)
        } else {
            self.end(request, cx, me)
        }
    }

    fn consider_retry(&mut self, request: &Request, cx: &mut Context, me: FrameId, last: NodeIx) -> Flow {
        let outer = self.activation.node;
        let verdict = if cx.has_pod(&attempt_name(&request.name, self.attempts)) {
            Ok(Verdict::Again)
        } else {
            retry::judge(cx, &self.activation, self.attempts, last)
        };
        let (phase, message) = match verdict {
            Ok(Verdict::Again) => return self.attempt(request, cx, me),
            Ok(Verdict::Wait { until, message }) => {
                cx.nodes.advance(outer, NodePhase::Running, &message);
                cx.scheduler.wake_at(me, until);
                cx.busy += 1;
                self.stage = Stage::BackingOff(last);
                return Flow::Continue;
            }
            Ok(Verdict::Done(message)) => (cx.nodes[last].phase, message),
            Err(why) => (NodePhase::Error, format!("retryStrategy: {why}")),
        };
        cx.nodes.edit(outer).outputs = cx.nodes[last].outputs.clone();
        cx.nodes.finish(outer, phase, message, cx.now);
        self.end(request, cx, me)
    }

    fn fail(&mut self, request: &Request, cx: &mut Context, me: FrameId, phase: NodePhase, message: String) -> Flow {
        cx.store_first();
        cx.nodes.finish(self.activation.node, phase, message, cx.now);
        heed_fail_fast(cx, request.site, self.activation.node);
        self.end(request, cx, me)
    }

    /// Gives up the slot and the locks, and lets the parent go on. A daemon does so when it is ready.
    fn release(&mut self, request: &Request, cx: &mut Context, me: FrameId) {
        let node = self.activation.node;
        if self.holds_slot {
            cx.gate.free_slot(request.site.boundary);
        }
        if !self.locks.is_empty() {
            cx.locks.leave(me, &self.holder(cx));
        }
        if cx.nodes[node].is_daemoned() {
            self.released = true;
            cx.live_daemons += 1;
            match request.site.boundary {
                Some(boundary) => cx.boundary_mut(boundary).daemons.push(me),
                None => cx.root_daemons.push(me),
            }
        }
        cx.scheduler.report(me, Report::Settled(node));
    }

    fn end(&mut self, request: &Request, cx: &mut Context, me: FrameId) -> Flow {
        let node = self.activation.node;
        memo::save(cx, node);
        if !self.released {
            self.release(request, cx, me);
            return Flow::Finished;
        }
        cx.live_daemons -= 1;
        cx.store_first();
        if let (Some(boundary), Some(step)) =
            (request.site.boundary, request.role.step().filter(|_| !request.role.is_hook()))
        {
            let frame = cx.boundary(boundary).frame;
            cx.scheduler.send(frame, Signal::DaemonLost(step, node));
        }
        Flow::Finished
    }
}
