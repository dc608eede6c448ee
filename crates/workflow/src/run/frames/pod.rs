//! One pod, from its creation to its last report.

use jiff::{SignedDuration, Timestamp};
use tiphys_api::k8s;
use tiphys_api::workflow::{NodePhase, WorkflowTaskResult};

use super::activation::Activation;
use super::pod_report::Reports;
use super::{Flow, Frame, pod_spec, restart};
use crate::pod::{self, Assessment, Expectation};
use crate::run::catalog::Body;
use crate::run::context::{Context, Stop, later};
use crate::run::event::Effect;
use crate::run::facts::Seen;
use crate::run::nodes::{NOT_STARTED, NodeIx};
use crate::run::scheduler::{FrameId, Report, Signal};
use crate::run::usage::Meter;

/// How long an ended pod's report may lag behind it, and a stopped pod may take to end.
const PATIENCE: SignedDuration = SignedDuration::from_mins(10);

pub(super) struct Pod {
    activation: Activation,
    stage: Stage,
    /// It counts against the limit on pods, and the run is waiting for it.
    is_counted: bool,
    reports: Reports,
    meter: Meter,
    containers: Vec<NodeIx>,
}

enum Stage {
    New,
    AtGate,
    /// Asked for, or seen.
    Exists,
    /// It has ended and its executor has reported, but the report has not come through yet.
    Ended {
        assessment: Box<Assessment>,
        give_up_at: Timestamp,
    },
}

type Ending = (NodePhase, String);

impl Frame for Pod {
    fn advance(&mut self, cx: &mut Context, me: FrameId, signal: Signal) -> Flow {
        let ending = match (&self.stage, signal) {
            (Stage::New, Signal::Start) => self.start(cx, me),
            (Stage::AtGate, Signal::Granted) => self.create(cx, me),
            (Stage::AtGate | Stage::Exists | Stage::Ended { .. }, Signal::Wake) => self.follow(cx, me),
            (_, Signal::Dismiss) => {
                if matches!(self.stage, Stage::Exists) {
                    cx.stop_pod(self.name().to_owned());
                }
                Some(if cx.nodes[self.activation.node].is_daemoned() {
                    (NodePhase::Succeeded, String::new())
                } else {
                    (NodePhase::Skipped, "its template ended before this attempt was ready".to_owned())
                })
            }
            _ => None,
        };
        ending.map_or(Flow::Continue, |ending| self.finish(cx, me, ending))
    }
}

impl Pod {
    pub(super) fn new(activation: Activation) -> Self {
        let (reports, meter, containers) = Default::default();
        Self { activation, stage: Stage::New, is_counted: false, reports, meter, containers }
    }

    fn name(&self) -> &str {
        self.activation.locals.pod_name.as_deref().unwrap_or_default()
    }

    fn expectation(&self) -> Option<&Expectation> {
        match &self.activation.definition.body {
            Body::Leaf(_, expectation) => Some(expectation),
            Body::Flow(_) => None,
        }
    }

    /// The node was failed while its pod was still there. Its phase stands, whatever the pod does.
    fn is_stopping(&self, cx: &Context) -> bool {
        cx.nodes[self.activation.node].phase.is_fulfilled()
    }

    fn start(&mut self, cx: &mut Context, me: FrameId) -> Option<Ending> {
        let node = self.activation.node;
        cx.facts.subscribe(&cx.nodes[node].id, me);
        let deadlines = match self.pending_deadline(cx) {
            Ok(pending) => [pending, self.activation.deadline],
            Err(why) => return Some((NodePhase::Error, why)),
        };
        for deadline in deadlines.into_iter().flatten() {
            // It counts from the node's start, which only the status has.
            cx.store_first();
            cx.scheduler.wake_at(me, deadline);
        }
        let mut seen = cx.facts.take(&cx.nodes[node].id);
        seen.deleted |= seen.pod.is_none();
        if self.is_stopping(cx) && seen.pod.is_some() {
            self.send_stop(cx, me);
        }
        let ending = self.absorb(cx, me, seen);
        if ending.is_none() && cx.nodes[node].is_daemoned() {
            self.mark_ready(cx, me);
        }
        ending
    }

    fn pending_deadline(&self, cx: &Context) -> Result<Option<Timestamp>, String> {
        let policy = &self.activation.policy;
        let timeout = self.activation.expiry(cx, "timeout", &policy.timeout)?;
        Ok(timeout.into_iter().chain(self.activation.expiry(cx, "pendingTimeout", &policy.pending_timeout)?).min())
    }

    fn follow(&mut self, cx: &mut Context, me: FrameId) -> Option<Ending> {
        let seen = cx.facts.take(&cx.nodes[self.activation.node].id);
        self.absorb(cx, me, seen)
    }

    fn absorb(&mut self, cx: &mut Context, me: FrameId, mut seen: Seen) -> Option<Ending> {
        if let Some(pod) = &seen.pod {
            self.exists(cx, me, &pod.metadata);
            // A request that came late has made it, and the order to stop went to the first.
            if self.reports.pod_seen(pod) && self.is_stopping(cx) {
                cx.stop_if_live(pod);
            }
            self.meter = Meter::of(pod);
        }
        if seen.pod.take_if(|pod| restart::replaces(cx, &self.activation, pod)).is_some() {
            (self.reports, self.meter) = Default::default();
        }
        if let Some(result) = seen.result.filter(|it| !restart::is_of_replaced_pod(it, &cx.nodes[self.activation.node]))
        {
            self.absorb_result(cx, *result);
        }
        if let Some(pod) = &seen.pod {
            self.absorb_pod(cx, me, pod);
        }
        let node = self.activation.node;
        if let Some(why) = seen.refusal {
            cx.store_first();
            return Some((NodePhase::Error, why));
        }
        if let Some(why) = seen.delay.filter(|_| cx.nodes[node].phase == NodePhase::Pending) {
            cx.nodes.advance(node, NodePhase::Pending, &why);
        }
        // The kubelet would take seconds to say the same. Nothing that befalls the pod afterwards undoes it.
        let is_daemon = self.expectation().is_some_and(|it| it.daemon);
        if !is_daemon && self.reports.prove_success() {
            return Some((NodePhase::Succeeded, String::new()));
        }
        match &self.stage {
            Stage::Ended { assessment, give_up_at } => {
                let is_late = *give_up_at <= cx.now;
                let lacks_outputs =
                    assessment.phase == NodePhase::Succeeded && self.expectation().is_some_and(|it| it.has_outputs);
                if !self.reports.is_final() && is_late && lacks_outputs {
                    return Some((NodePhase::Error, "the pod ended, but its outputs were never reported".to_owned()));
                }
                (self.reports.is_final() || is_late).then(|| (assessment.phase, assessment.message.clone()))
            }
            Stage::New | Stage::AtGate | Stage::Exists if seen.deleted => self.lost(cx, me),
            Stage::New | Stage::AtGate | Stage::Exists => self.heed_stop(cx, me),
        }
    }

    /// There is no pod. One that cannot have started is made again.
    fn lost(&mut self, cx: &mut Context, me: FrameId) -> Option<Ending> {
        if self.reports.has_begun() || cx.nodes[self.activation.node].phase != NodePhase::Pending {
            cx.store_first();
            self.containers = pod_spec::container_nodes(cx, &self.activation);
            let is_daemon = self.expectation().is_some_and(|it| it.daemon);
            let verdict = self.reports.verdict_without_pod().filter(|_| !is_daemon);
            return Some(verdict.unwrap_or_else(|| (NodePhase::Error, "pod deleted".to_owned())));
        }
        self.leave(cx, me);
        self.stage = Stage::New;
        if let Some(ending) = self.heed_stop(cx, me) {
            return Some(ending);
        }
        if !cx.gate.applies(None) {
            return self.create(cx, me);
        }
        cx.gate.join(cx.scheduler.rank(me), me, None);
        self.stage = Stage::AtGate;
        None
    }

    fn create(&mut self, cx: &mut Context, me: FrameId) -> Option<Ending> {
        let node = self.activation.node;
        self.stage = Stage::New;
        let (mut pod, warnings) = match pod_spec::build(cx, &self.activation, self.name()) {
            Ok(built) => built,
            Err(why) => {
                cx.store_first();
                return Some((NodePhase::Error, why));
            }
        };
        warnings.into_iter().for_each(|warning| cx.warn(Some(node), warning));
        cx.locks.mark(&mut pod.metadata, std::iter::successors(Some(me), |&frame| cx.scheduler.parent(frame)));
        self.enter(cx, &pod.metadata);
        cx.effects.push(Effect::CreatePod { node_id: cx.nodes[node].id.clone(), pod: Box::new(pod) });
        None
    }

    fn exists(&mut self, cx: &mut Context, me: FrameId, metadata: &k8s::ObjectMeta) {
        if matches!(self.stage, Stage::New | Stage::AtGate) {
            self.leave(cx, me);
            self.enter(cx, metadata);
            // The status was too stale to have the node, so the pod is older than it.
            let (node, created) = (self.activation.node, &metadata.creation_timestamp);
            if created.is_some() && *created < cx.nodes[node].started_at {
                cx.nodes.edit(node).started_at.clone_from(created);
            }
        }
    }

    fn enter(&mut self, cx: &mut Context, metadata: &k8s::ObjectMeta) {
        let node = self.activation.node;
        self.stage = Stage::Exists;
        self.is_counted = true;
        cx.gate.pod_started();
        cx.busy += 1;
        self.containers = pod_spec::container_nodes(cx, &self.activation);
        // The annotation is only where progress starts. It never overrides what the step has reported.
        if let Some(initial) = pod::initial_progress(metadata).filter(|_| cx.nodes[node].progress == Some(NOT_STARTED))
        {
            cx.nodes.set_progress(node, initial);
        }
    }

    /// Stops waiting for room, or taking it up.
    fn leave(&mut self, cx: &mut Context, me: FrameId) {
        if matches!(self.stage, Stage::AtGate) {
            cx.gate.leave(cx.scheduler.rank(me), me, None);
        }
        if std::mem::take(&mut self.is_counted) {
            cx.gate.pod_ended();
            cx.busy -= 1;
        }
    }

    fn absorb_result(&mut self, cx: &mut Context, result: WorkflowTaskResult) {
        let node = self.activation.node;
        self.reports.result_seen(&result);
        if let Some(progress) = result.result.progress.filter(|progress| progress.is_valid()) {
            cx.nodes.set_progress(node, progress);
        }
        if let Some(mut outputs) = result.result.outputs.filter(|outputs| !outputs.is_empty()) {
            let known = cx.nodes[node].outputs.as_ref().and_then(|known| known.exit_code.clone());
            outputs.exit_code = known.or(outputs.exit_code);
            if cx.nodes[node].outputs.as_ref() != Some(&outputs) {
                cx.nodes.edit(node).outputs = Some(outputs);
            }
        }
    }

    fn absorb_pod(&mut self, cx: &mut Context, me: FrameId, pod: &k8s::Pod) {
        let node = self.activation.node;
        let Some(assessment) = self.expectation().map(|expectation| pod::assess(pod, expectation)) else { return };
        if !assessment.host.is_empty() && cx.nodes[node].host_node_name != assessment.host {
            cx.nodes.edit(node).host_node_name.clone_from(&assessment.host);
        }
        self.absorb_containers(cx, &assessment);
        if assessment.phase.is_fulfilled() {
            return self.ended(cx, me, assessment, pod::has_reported(pod));
        }
        if self.is_stopping(cx)
            || (assessment.phase == NodePhase::Pending && cx.nodes[node].phase != NodePhase::Pending)
        {
            return;
        }
        if cx.nodes.advance(node, assessment.phase, &assessment.message) {
            cx.scheduler.report(me, Report::Changed(node));
        }
        if assessment.daemoned && !cx.nodes[node].is_daemoned() {
            let status = cx.nodes.edit(node);
            (status.daemoned, status.pod_ip) = (Some(true), assessment.pod_ip);
            // A rebuilt run may find it dead, and must know that others were started on its word.
            cx.store_first();
            self.mark_ready(cx, me);
        }
    }

    fn mark_ready(&mut self, cx: &mut Context, me: FrameId) {
        if self.is_counted {
            self.leave(cx, me);
            cx.scheduler.report(me, Report::Settled(self.activation.node));
        }
    }

    fn absorb_containers(&self, cx: &mut Context, assessment: &Assessment) {
        for container in &assessment.containers {
            let open =
                self.containers.iter().copied().find(|&node| {
                    cx.nodes[node].display_name == container.name && !cx.nodes[node].phase.is_fulfilled()
                });
            match open {
                Some(node) if container.phase.is_fulfilled() => {
                    cx.nodes.finish(node, container.phase, container.message.clone(), cx.now);
                }
                Some(node) => drop(cx.nodes.advance(node, container.phase, &container.message)),
                None => {}
            }
        }
    }

    fn ended(&mut self, cx: &mut Context, me: FrameId, assessment: Assessment, has_reported: bool) {
        if matches!(self.stage, Stage::Ended { .. }) {
            return;
        }
        if assessment.exit_code.is_some() {
            cx.nodes
                .edit(self.activation.node)
                .outputs
                .get_or_insert_default()
                .exit_code
                .clone_from(&assessment.exit_code);
        }
        // A report that may yet come would be seen by a rebuilt run, and not by this one.
        let give_up_at = if has_reported { later(cx.now, PATIENCE) } else { cx.now };
        if !self.reports.is_final() {
            cx.scheduler.wake_at(me, give_up_at);
            if !has_reported {
                cx.store_first();
            }
        }
        self.stage = Stage::Ended { assessment: Box::new(assessment), give_up_at };
    }

    fn heed_stop(&mut self, cx: &mut Context, me: FrameId) -> Option<Ending> {
        let node = self.activation.node;
        if self.is_stopping(cx) {
            let stopped_at = cx.nodes[node].finished_at.as_ref().map_or(cx.now, |time| time.0);
            return (later(stopped_at, PATIENCE) <= cx.now).then(|| (NodePhase::Failed, String::new()));
        }
        let is_past = |deadline: Option<Timestamp>| deadline.is_some_and(|deadline| deadline <= cx.now);
        let message = match cx.stop(self.activation.site) {
            // A ready daemon serves exit handlers too, and ends with its template.
            _ if cx.nodes[node].is_daemoned() => return None,
            Some(stop) => stop.pod_message(),
            None if is_past(self.activation.deadline) => Stop::Deadline.message(),
            None if cx.nodes[node].phase == NodePhase::Pending && is_past(self.pending_deadline(cx).ok()?) => {
                "timeout".into()
            }
            None => return None,
        };
        if !matches!(self.stage, Stage::Exists) {
            return Some((NodePhase::Failed, message));
        }
        // Nothing follows until the pod has ended and given what outputs it has.
        cx.nodes.finish(node, NodePhase::Failed, message, cx.now);
        cx.nodes.edit(node).task_result_synced = Some(false);
        self.send_stop(cx, me);
        None
    }

    fn send_stop(&self, cx: &mut Context, me: FrameId) {
        cx.stop_pod(self.name().to_owned());
        cx.scheduler.wake_at(me, later(cx.now, PATIENCE));
    }

    fn finish(&mut self, cx: &mut Context, me: FrameId, (phase, message): Ending) -> Flow {
        let node = self.activation.node;
        self.leave(cx, me);
        self.meter.charge(cx, node);
        cx.nodes.edit(node).restarting_pod_uid.clear();
        // Argo's controller keeps it false for as long as a pod runs, and ours while it stops one.
        cx.nodes.edit(node).task_result_synced = None;
        if !self.is_stopping(cx) {
            let at = match &self.stage {
                Stage::Ended { assessment, .. } => assessment.finished_at.unwrap_or(cx.now),
                Stage::New | Stage::AtGate | Stage::Exists => cx.now,
            };
            // The kubelet's times have whole seconds, and its clock is not ours.
            let at = cx.nodes[node].started_at.as_ref().map_or(at, |started| at.max(started.0));
            cx.nodes.finish(node, phase, message, at);
        }
        let (phase, message) = (cx.nodes[node].phase, cx.nodes[node].message.clone());
        for &container in &self.containers {
            if !cx.nodes[container].phase.is_fulfilled() {
                cx.nodes.finish(container, phase, message.clone(), cx.now);
            }
        }
        self.activation.conclude(cx, me)
    }
}
