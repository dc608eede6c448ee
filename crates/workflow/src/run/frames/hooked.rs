//! A step, or the whole workflow, with its lifecycle hooks and its exit handler.
//!
//! A lifecycle hook runs once, when its expression first holds. The exit handler runs after the step and those hooks.
//! What comes next waits for all of them.

use std::sync::Arc;

use jiff::SignedDuration;
use tiphys_api::workflow::{NodePhase, NodeType, ShutdownStrategy};
use tiphys_template::{Error, Variables};

use super::flow::is_setup_error;
use super::request::{Refusal, Request, Role};
use super::{Flow, Frame};
use crate::run::boundary::Site;
use crate::run::context::{Context, later};
use crate::run::nodes::{self, NodeIx};
use crate::run::plan::Hook;
use crate::run::scheduler::{FrameId, Report, Signal};

const MAIN: usize = 0;
/// How often an expression that reads the clock is looked at.
const CLOCK_POLL: SignedDuration = SignedDuration::from_secs(1);

pub(super) struct Hooked {
    request: Request,
    /// The step's node, once it has one.
    subject: Option<NodeIx>,
    is_settled: bool,
    /// Lifecycle hooks whose expression has not held yet.
    dormant: Vec<usize>,
    running: usize,
    exit_was_considered: bool,
    /// All of this was over before a rebuild, so an expression that has come true since is too late.
    is_replay: bool,
}

impl Frame for Hooked {
    fn advance(&mut self, cx: &mut Context, me: FrameId, signal: Signal) -> Flow {
        match signal {
            Signal::Start => {
                self.start(cx, me);
                return Flow::Continue;
            }
            Signal::Child(MAIN, Report::Abandoned) => {
                cx.scheduler.report(me, Report::Abandoned);
                return Flow::Finished;
            }
            Signal::Child(MAIN, Report::Changed(node)) => self.subject = Some(node),
            Signal::Child(MAIN, Report::Settled(node)) => (self.subject, self.is_settled) = (Some(node), true),
            Signal::Child(_, Report::Settled(hook)) => {
                self.running -= 1;
                self.report_fault(cx, me, hook);
            }
            Signal::Child(_, Report::Abandoned) => self.running -= 1,
            Signal::Wake => {}
            _ => return Flow::Continue,
        }
        let Some(subject) = self.subject else { return Flow::Continue };
        self.trigger_hooks(cx, me, subject);
        if self.is_settled && self.running == 0 && !std::mem::replace(&mut self.exit_was_considered, true) {
            self.trigger_exit(cx, me, subject);
        }
        if !self.is_settled || self.running > 0 {
            return Flow::Continue;
        }
        cx.scheduler.report(me, Report::Settled(subject));
        Flow::Finished
    }
}

impl Hooked {
    pub(super) fn new(request: Request) -> Self {
        Self {
            request,
            subject: None,
            is_settled: false,
            dormant: Vec::new(),
            running: 0,
            exit_was_considered: false,
            is_replay: false,
        }
    }

    fn start(&mut self, cx: &mut Context, me: FrameId) {
        // A task's lifecycle hooks follow its loop as a whole. Only the exit handler also runs for each item.
        let is_task_item = matches!(self.request.role, Role::Item(_)) && self.request.is_task(cx);
        self.dormant = if is_task_item { Vec::new() } else { (0..self.request.step.hooks.len()).collect() };
        let is_over = |name: &str| cx.nodes.by_name(name).map(|node| nodes::is_finished(&cx.nodes[node]));
        self.is_replay = is_over(&self.request.name) == Some(true)
            && self.request.step.hooks.iter().all(|hook| is_over(&self.hook_name(hook)) != Some(false));
        cx.scheduler.spawn(me, MAIN, self.request.clone().into_bare_frame());
    }

    fn hook_name(&self, hook: &Hook) -> String {
        format!("{}.hooks.{}", self.request.name, hook.call.name)
    }

    fn trigger_hooks(&mut self, cx: &mut Context, me: FrameId, subject: NodeIx) {
        // In steps, though not in a DAG, Argo has no hooks for what did not run.
        let is_in_steps = self.request.site.boundary.is_some() && !self.request.is_task(cx);
        if is_in_steps && cx.nodes[subject].type_ == NodeType::Skipped {
            return;
        }
        let step = Arc::clone(&self.request.step);
        for index in std::mem::take(&mut self.dormant) {
            let hook = &step.hooks[index];
            let request = self.hook_request(hook, self.hook_name(hook), subject, false);
            match self.is_due(cx, me, hook, &request, subject) {
                Ok(false) if self.is_settled => {}
                Ok(false) => self.dormant.push(index),
                verdict => self.launch(cx, me, index + 1, request, verdict.err()),
            }
        }
    }

    fn trigger_exit(&mut self, cx: &mut Context, me: FrameId, subject: NodeIx) {
        let step = Arc::clone(&self.request.step);
        let Some(hook) = &step.exit else { return };
        let is_workflow = self.request.role == Role::Entrypoint;
        let request = self.hook_request(hook, format!("{}.onExit", self.request.name), subject, true);
        let is_allowed = (is_workflow || (cx.nodes[subject].phase.is_completed() && !self.is_dead_daemon(cx, subject)))
            && cx.head.spec.shutdown != Some(ShutdownStrategy::Terminate);
        // As in Argo, the workflow's own exit hook runs whatever its expression says.
        let verdict = match cx.nodes.by_name(&request.name) {
            None if !is_allowed => Ok(false),
            None if !hook.expression.is_empty() && !is_workflow => self.is_due(cx, me, hook, &request, subject),
            None | Some(_) => Ok(true),
        };
        if verdict != Ok(false) {
            self.launch(cx, me, step.hooks.len() + 1, request, verdict.err());
        }
    }

    fn is_due(
        &self,
        cx: &mut Context,
        me: FrameId,
        hook: &Hook,
        request: &Request,
        subject: NodeIx,
    ) -> Result<bool, String> {
        if cx.nodes.by_name(&request.name).is_some() {
            return Ok(true);
        }
        if self.is_dead_daemon(cx, subject) {
            return Ok(false);
        }
        if hook.expression.is_empty() {
            return Err(format!("Expression required for hook {}", request.name));
        }
        let (verdict, volatility) = cx.trial(|| {
            let mut phases = self.phases_to_try(cx, subject, request.site.on_exit);
            phases.find_map(|phase| self.holds(cx, hook, request, phase).map(|holds| holds.then_some(())).transpose())
        });
        if self.is_replay && volatility.any() {
            return Ok(false);
        }
        if verdict.is_none() && !self.is_settled {
            if volatility.race {
                cx.output_watchers.insert(me);
            }
            if volatility.clock {
                cx.scheduler.wake_at(me, later(cx.now, CLOCK_POLL));
            }
        }
        verdict.transpose().map(|held| held.is_some())
    }

    /// A daemon's step is over once it is ready, so its hooks do not hear of its end.
    fn is_dead_daemon(&self, cx: &Context, subject: NodeIx) -> bool {
        cx.nodes[subject].phase.is_completed() && cx.nodes.has_served_as_daemon(subject)
    }

    /// A short step can end before anyone has seen it run, but its `Running` hook must not depend on that.
    fn phases_to_try(&self, cx: &Context, subject: NodeIx, is_exit: bool) -> impl Iterator<Item = NodePhase> {
        let node = &cx.nodes[subject];
        let has_exit_code = node.outputs.as_ref().is_some_and(|outputs| outputs.exit_code.is_some());
        let has_run = node.phase.is_completed()
            && !node.memoization_status.as_ref().is_some_and(|memo| memo.hit)
            && match node.type_ {
                NodeType::Skipped => false,
                NodeType::Pod => has_exit_code || node.phase == NodePhase::Succeeded,
                _ => true,
            };
        // A stopped pod is Failed before it has ended. Its hooks wait for its outputs.
        let current = (self.is_settled || !node.phase.is_fulfilled()).then_some(node.phase);
        (has_run && self.is_settled && !is_exit && !self.is_replay)
            .then_some(NodePhase::Running)
            .into_iter()
            .chain(current)
    }

    fn holds(&self, cx: &Context, hook: &Hook, request: &Request, phase: NodePhase) -> Result<bool, String> {
        let status = match self.request.site.boundary {
            Some(boundary) => format!("{}.{}.status", cx.boundary(boundary).plan.prefix(), self.request.step.name),
            None => "workflow.status".to_owned(),
        };
        let view = request.view_as(cx, request.role, "hook", Variables::from_iter([(status, phase.to_string())]));
        // Until the step has ended, what the expression lacks may still come.
        let may_come = |error: &Error| !phase.is_fulfilled() && error.missing_variable().is_some();
        view.holds(&hook.expression)
            .or_else(|error| if may_come(&error) { Ok(false) } else { Err(view.describe(&error)) })
    }

    fn hook_request(&self, hook: &Hook, name: String, subject: NodeIx, is_exit: bool) -> Request {
        let own = &self.request;
        let is_workflow_exit = is_exit && own.role == Role::Entrypoint;
        Request {
            step: Arc::clone(&hook.call),
            role: Role::Hook(own.role.step(), subject),
            site: Site { guard: None, on_exit: own.site.on_exit || is_exit, ..own.site },
            name: name.into(),
            label_at: own.label_at,
            owner: None,
            parents: if is_workflow_exit { Vec::new() } else { vec![subject] },
            item: own.item.clone(),
        }
    }

    fn launch(&mut self, cx: &mut Context, me: FrameId, position: usize, mut request: Request, error: Option<String>) {
        request.owner = request.site.boundary.map(|boundary| cx.boundary(boundary).node);
        if cx.nodes.by_name(&request.name).is_none() {
            // What made it due may not be seen again.
            cx.store_first();
        }
        if let Some(why) = error {
            request.record_refusal(cx, Refusal::Error(why));
        }
        self.running += 1;
        cx.scheduler.spawn(me, position, request.into_bare_frame());
    }

    /// A hook that fails does not fail its step, but one that cannot be set up is a mistake in the workflow.
    fn report_fault(&self, cx: &mut Context, me: FrameId, hook: NodeIx) {
        if !is_setup_error(&cx.nodes[hook]) {
            return;
        }
        let to = self.request.site.boundary.map(|boundary| cx.boundary(boundary).frame);
        if let Some(frame) = to.or_else(|| cx.scheduler.parent(me)) {
            cx.scheduler.send(frame, Signal::HookFault(hook));
        }
    }
}
