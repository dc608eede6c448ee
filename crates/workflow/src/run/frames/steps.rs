//! A steps template: groups one after another, the steps of a group side by side.

use std::ops::Range;
use std::sync::Arc;

use tiphys_api::workflow::{NodePhase, NodeStatus, NodeType};

use super::activation::Activation;
use super::flow::{Opened, blame, is_setup_error};
use super::{Flow, Frame, kept};
use crate::run::context::Context;
use crate::run::nodes::NodeIx;
use crate::run::plan::{Plan, Shape};
use crate::run::scheduler::{FrameId, Report, Signal};

pub(super) struct Steps {
    plan: Arc<Plan>,
    activation: Activation,
    opened: Option<Opened>,
    /// The group in progress, and its node.
    group: Option<(usize, NodeIx)>,
    unsettled: usize,
    cut_short: bool,
    hook_fault: Option<NodeIx>,
    /// A daemon of an earlier group that has failed since. No further group starts.
    lost_daemon: Option<NodeIx>,
}

type Ending = (NodePhase, String);

impl Frame for Steps {
    fn advance(&mut self, cx: &mut Context, me: FrameId, signal: Signal) -> Flow {
        match signal {
            Signal::Start => self.opened = Some(Opened::new(cx, me, &self.activation, &self.plan)),
            Signal::Child(step, Report::Settled(node)) => {
                self.unsettled -= 1;
                if let Some(opened) = &self.opened {
                    opened.record(cx, step, node);
                }
            }
            Signal::Child(_, Report::Abandoned) => {
                self.unsettled -= 1;
                self.cut_short = true;
            }
            Signal::DaemonLost(step, node) if !self.plan.steps[step].continue_on.covers(cx.nodes[node].phase) => {
                blame(cx, &mut self.lost_daemon, node);
            }
            Signal::HookFault(node) => blame(cx, &mut self.hook_fault, node),
            _ => return Flow::Continue,
        }
        let Some(opened) = self.opened.take() else { return Flow::Continue };
        while self.unsettled == 0 {
            let ending = self.end_group(cx, &opened).or_else(|| self.gather_results(cx, &opened));
            if let Some(ending) = ending.or_else(|| self.begin_group(cx, me, &opened)) {
                let last: Vec<_> = self.group.iter().map(|&(_, node)| node).collect();
                return opened.close(cx, me, &self.activation, &last, ending);
            }
        }
        self.opened = Some(opened);
        Flow::Continue
    }
}

impl Steps {
    pub(super) fn new(plan: Arc<Plan>, activation: Activation) -> Self {
        Self {
            plan,
            activation,
            opened: None,
            group: None,
            unsettled: 0,
            cut_short: false,
            hook_fault: None,
            lost_daemon: None,
        }
    }

    fn steps_of(&self, group: usize) -> Option<Range<usize>> {
        match &self.plan.shape {
            Shape::Groups(groups) => groups.get(group).cloned(),
            Shape::Graph(_) => None,
        }
    }

    /// Starts the next group, or says how the template ends.
    fn begin_group(&mut self, cx: &mut Context, me: FrameId, opened: &Opened) -> Option<Ending> {
        let template = self.activation.node;
        let index = self.group.map_or(0, |(index, _)| index + 1);
        let name = format!("{}[{index}]", cx.nodes[template].name);
        let existing = cx.nodes.by_name(&name);
        if let Some(daemon) = self.lost_daemon.filter(|_| existing.is_none()) {
            return Some((NodePhase::Failed, child_failed(&cx.nodes[daemon])));
        }
        let Some(steps) = self.steps_of(index) else { return Some((NodePhase::Succeeded, String::new())) };
        if existing.is_none() && cx.is_halted(opened.site) {
            return Some((NodePhase::Failed, cx.halt_message()));
        }
        let parents = self.group.map_or_else(|| vec![template], |(_, previous)| cx.nodes.outbound(previous));
        if let Some(group) = existing.filter(|&group| kept::is_kept(cx, group)) {
            kept::rejoin(cx, group, &parents);
        }
        let group = existing.unwrap_or_else(|| {
            let status = NodeStatus {
                name,
                display_name: format!("[{index}]"),
                type_: NodeType::StepGroup,
                phase: NodePhase::Running,
                ..NodeStatus::default()
            };
            cx.add_node(status, opened.site, Some(template), &parents)
        });
        self.group = Some((index, group));
        self.unsettled = steps.len();
        for step in steps {
            let frame = opened.request(cx, step, group, vec![group]).into_frame(cx);
            cx.scheduler.spawn(me, step, frame);
        }
        None
    }

    /// As in Argo, a loop whose results make no JSON list ends the template, whether or not their reader would run.
    fn gather_results(&self, cx: &Context, opened: &Opened) -> Option<Ending> {
        let outcomes = &cx.boundary(opened.id).outcomes;
        let mut read = self.steps_of(self.group?.0)?.filter(|&step| self.plan.steps[step].capture_result);
        let why = read.find_map(|step| outcomes[step].looped.as_ref()?.aggregate(&cx.nodes).result.as_ref().err())?;
        Some((NodePhase::Error, why.clone()))
    }

    /// Finishes the group whose steps have all settled. Says how the template ends if it cannot go on.
    fn end_group(&mut self, cx: &mut Context, opened: &Opened) -> Option<Ending> {
        let (index, group) = self.group?;
        let boundary = cx.boundary(opened.id);
        let nodes = self
            .steps_of(index)?
            .flat_map(|step| boundary.outcomes[step].nodes().iter().map(move |&node| (step, node)));
        let nodes: Vec<_> = nodes.filter(|&(_, node)| cx.nodes[node].phase.failed_or_error()).collect();
        let broken = nodes.iter().map(|&(_, node)| node).find(|&node| is_setup_error(&cx.nodes[node]));
        let failed =
            nodes.iter().find(|&&(step, node)| !self.plan.steps[step].continue_on.covers(cx.nodes[node].phase));

        if cx.nodes[group].phase == NodePhase::Succeeded {
            // It passed before a rebuild, so what has failed since is a daemon.
            let lost =
                nodes.iter().filter(|&&(step, node)| !self.plan.steps[step].continue_on.covers(cx.nodes[node].phase));
            lost.for_each(|&(_, daemon)| blame(cx, &mut self.lost_daemon, daemon));
            return None;
        }
        if !cx.nodes[group].phase.is_fulfilled() {
            // `continueOn` is for a step that ran. One that could not be set up is a mistake in the workflow.
            let (phase, message) = match (broken.or(self.hook_fault), failed) {
                (Some(node), _) => {
                    let NodeStatus { name, message, .. } = &cx.nodes[node];
                    (NodePhase::Error, format!("step group deemed errored due to child {name} error: {message}"))
                }
                _ if boundary.halted || self.cut_short => (NodePhase::Failed, cx.halt_message()),
                (None, Some(&(_, node))) => (NodePhase::Failed, child_failed(&cx.nodes[node])),
                (None, None) => (NodePhase::Succeeded, String::new()),
            };
            cx.nodes.finish(group, phase, message, cx.now);
        }
        let group = &cx.nodes[group];
        group.phase.failed_or_error().then(|| (NodePhase::Failed, group.message.clone()))
    }
}

fn child_failed(child: &NodeStatus) -> String {
    format!("child '{}' failed", child.id)
}
