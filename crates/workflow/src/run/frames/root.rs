//! The workflow as a whole: its start, its locks and claims, and its last phase.

use std::sync::Arc;

use tiphys_api::k8s::{PersistentVolumeClaim, PersistentVolumeClaimVolumeSource, Time, Volume};
use tiphys_api::names::{annotation, label};
use tiphys_api::workflow::{Condition, EXIT_HOOK, NodePhase, VolumeClaimGcStrategy, WorkflowPhase, WorkflowStep};

use super::flow::{blame, is_setup_error};
use super::request::{Request, Role};
use super::{Flow, Frame};
use crate::locks::Lock;
use crate::pod;
use crate::run::boundary::Site;
use crate::run::commons::{PLACE_HOLDER, Ruling};
use crate::run::context::{Context, Stop};
use crate::run::event::Effect;
use crate::run::nodes::{NodeIx, is_finished};
use crate::run::plan::Step;
use crate::run::scheduler::{FrameId, Report, Signal};
use crate::run::{metrics, spec};

#[derive(Default)]
pub(in crate::run) struct Root {
    stage: Stage,
    /// What it needs before it may run, by holder. The last is the one that it is at.
    needs: Vec<(String, Vec<Lock>)>,
    hook_fault: Option<NodeIx>,
}

#[derive(Default)]
enum Stage {
    #[default]
    New,
    AtLocks,
    Running,
    /// All has run. A suspended workflow stays here.
    Over(WorkflowPhase, String),
}

impl Frame for Root {
    fn advance(&mut self, cx: &mut Context, me: FrameId, signal: Signal) -> Flow {
        match (&self.stage, signal) {
            (Stage::New, Signal::Start) => {
                if let Err(why) = self.start(cx, me) {
                    self.stage = Stage::Over(WorkflowPhase::Error, why);
                }
            }
            (Stage::AtLocks, Signal::Ruled) => self.locks_ruled(cx, me),
            (Stage::AtLocks, Signal::Wake) => self.wait(cx),
            (Stage::Running, Signal::Child(_, report)) => self.entry_reported(cx, me, report),
            (Stage::Running, Signal::HookFault(hook)) => blame(cx, &mut self.hook_fault, hook),
            _ => {}
        }
        match &self.stage {
            Stage::Over(phase, message) if !cx.gate.is_suspended() || cx.stop(Site::default()).is_some() => {
                self.finish(cx, me, *phase, message);
                Flow::Finished
            }
            _ => Flow::Continue,
        }
    }
}

impl Root {
    fn start(&mut self, cx: &mut Context, me: FrameId) -> Result<(), String> {
        let is_new = cx.head.status.started_at.is_none();
        if is_new {
            cx.edit_head().status.started_at = Some(Time(cx.now));
        }
        spec::prepare(cx)?;
        let annotations = cx.edit_head().metadata.annotations.get_or_insert_default();
        annotations.entry(annotation::POD_NAME_FORMAT.to_owned()).or_insert_with(|| "v2".to_owned());
        if let Some(limit) = cx.spec.parallelism {
            cx.gate.limit_pods(usize::try_from(limit).unwrap_or(0));
            if limit <= 0 {
                cx.warn(None, format!("spec.parallelism is {limit}, so no step can start"));
            }
        }
        let wanted = cx.spec.synchronization.as_deref().map(|it| Lock::all(it, cx.head.namespace()));
        self.needs.extend(wanted.transpose()?.filter(|locks| !locks.is_empty()).map(|locks| (holder(cx), locks)));
        if cx.locks.is_shared() {
            self.needs.push((PLACE_HOLDER.to_owned(), Lock::parallelism(cx.head.namespace())));
        }
        if self.seek(cx, me) {
            self.run(cx, me, is_new);
        } else if is_new {
            // As in Argo, a workflow has not started while it is Pending, so its deadline does not run.
            cx.edit_head().status.started_at = None;
        }
        Ok(())
    }

    /// Returns whether it has all that it needs.
    fn seek(&mut self, cx: &mut Context, me: FrameId) -> bool {
        while let Some((holder, locks)) = self.needs.pop_if(|(holder, _)| cx.locks.is_inherited(holder)) {
            cx.locks.keep(me, holder, locks);
        }
        let Some((holder, locks)) = self.needs.last().cloned() else { return true };
        cx.request_locks(me, holder, locks);
        self.stage = Stage::AtLocks;
        self.wait(cx);
        false
    }

    fn wait(&mut self, cx: &mut Context) {
        let has_exit_handler = !cx.spec.on_exit.is_empty() || cx.spec.hooks.contains_key(EXIT_HOOK);
        // An exit handler that a stop leaves to run must have the locks like any other step.
        let stop = cx.stop(Site { on_exit: has_exit_handler, ..Site::default() });
        if let Some(stop) = stop {
            self.stage = Stage::Over(WorkflowPhase::Failed, stop.message());
            return;
        }
        let obstacle = self.needs.last().and_then(|(holder, _)| cx.locks.obstacle(holder)?.1);
        let message = obstacle.unwrap_or_else(|| cx.head.status.message.clone());
        if (cx.head.status.phase, &cx.head.status.message) != (WorkflowPhase::Pending, &message) {
            set_phase(cx, WorkflowPhase::Pending, &message);
        }
    }

    fn locks_ruled(&mut self, cx: &mut Context, me: FrameId) {
        // Who got it first is a race.
        cx.store_first();
        self.needs.pop();
        match cx.locks.take_ruling() {
            Ruling::Granted if !self.seek(cx, me) => {}
            Ruling::Granted => {
                let now = cx.now;
                cx.edit_head().status.started_at.get_or_insert(Time(now));
                // The spec's expressions take the start for the time.
                match spec::prepare(cx) {
                    Ok(()) => self.run(cx, me, true),
                    Err(why) => self.stage = Stage::Over(WorkflowPhase::Error, why),
                }
            }
            Ruling::Refused(why) => {
                let message = format!("Failed to acquire the synchronization lock. {why}");
                self.stage = Stage::Over(WorkflowPhase::Failed, message);
            }
            Ruling::Deadlocked(why) => self.stage = Stage::Over(WorkflowPhase::Error, why),
        }
    }

    fn run(&mut self, cx: &mut Context, me: FrameId, is_new: bool) {
        set_phase(cx, WorkflowPhase::Running, "");
        if let Some(deadline) = cx.deadline() {
            cx.scheduler.wake_all_at(deadline);
            if is_new {
                cx.store_first();
            }
        }
        create_claims(cx);
        let spec = &cx.spec;
        let entry = WorkflowStep {
            template: spec.entrypoint.clone(),
            arguments: spec.arguments.clone(),
            on_exit: spec.on_exit.clone(),
            hooks: spec.hooks.clone(),
            ..WorkflowStep::default()
        };
        let request = Request {
            step: Arc::new(Step::compile(entry, &spec.arguments)),
            role: Role::Entrypoint,
            site: Site::default(),
            name: cx.head.name().into(),
            label_at: 0,
            owner: None,
            parents: Vec::new(),
            item: None,
        };
        let frame = request.into_frame(cx);
        cx.scheduler.spawn(me, 0, frame);
        self.stage = Stage::Running;
    }

    fn entry_reported(&mut self, cx: &mut Context, me: FrameId, report: Report) {
        let entry = match report {
            Report::Changed(_) => return,
            Report::Settled(entry) => Some(entry),
            Report::Abandoned => None,
        };
        if !cx.root_daemons.is_empty() {
            // The end waits until they have marked their nodes: signals are delivered in order.
            for daemon in std::mem::take(&mut cx.root_daemons) {
                cx.scheduler.send(daemon, Signal::Dismiss);
            }
            return cx.scheduler.send(me, Signal::Child(0, report));
        }
        let exit = cx.nodes.by_name(&format!("{}.onExit", cx.head.name()));
        let broken_exit = exit.filter(|&exit| is_setup_error(&cx.nodes[exit]));
        let suspects = [broken_exit, entry, self.hook_fault, exit].into_iter().flatten();
        let culprit = suspects.map(|node| (node, &cx.nodes[node])).find(|(_, status)| status.phase.failed_or_error());
        self.stage = match (culprit, cx.stop(Site::default())) {
            (_, Some(stop @ Stop::TooLarge)) => Stage::Over(WorkflowPhase::Error, stop.message()),
            (None, _) => Stage::Over(WorkflowPhase::Succeeded, String::new()),
            (Some((node, status)), stop) => {
                let phase = if status.phase == NodePhase::Error { WorkflowPhase::Error } else { WorkflowPhase::Failed };
                let shutdown = stop.filter(|stop| matches!(stop, Stop::Shutdown(_)) && Some(node) == entry);
                Stage::Over(phase, shutdown.map_or_else(|| status.message.clone(), Stop::message))
            }
        };
    }

    fn finish(&self, cx: &mut Context, me: FrameId, phase: WorkflowPhase, message: &str) {
        cx.locks.leave(me, &holder(cx));
        cx.locks.leave(me, PLACE_HOLDER);
        for pod in cx.facts.take_strays() {
            cx.stop_if_live(&pod);
        }
        // `retry` reopens nodes that the run may not get back to, and Argo leaves some behind.
        let unreached: Vec<_> = cx.nodes.iter().filter(|(_, it)| !is_finished(it)).map(|(node, _)| node).collect();
        for node in unreached {
            if !cx.nodes[node].phase.is_fulfilled() {
                cx.nodes.finish(node, NodePhase::Failed, "the workflow ended before this did", cx.now);
            }
            cx.nodes.edit(node).task_result_synced = None;
        }
        set_phase(cx, phase, message);
        let now = cx.now;
        let status = &mut cx.edit_head().status;
        status.started_at.get_or_insert(Time(now));
        status.finished_at = Some(Time(now));
        status.conditions.retain(|it| it.type_ != Condition::COMPLETED && it.type_ != Condition::POD_RUNNING);
        status.conditions.extend([
            Condition::new(Condition::POD_RUNNING, false, ""),
            Condition::new(Condition::COMPLETED, true, ""),
        ]);
        metrics::measure_finished_nodes(cx);
        metrics::measure_workflow(cx);
        cx.store_first();
        // Claims of a run that failed are kept by default, for `retry` to go on with.
        if phase == WorkflowPhase::Succeeded
            || cx.spec.volume_claim_gc_strategy() == VolumeClaimGcStrategy::OnWorkflowCompletion
        {
            let claims = std::mem::take(&mut cx.edit_head().status.persistent_volume_claims);
            let names = claims.into_iter().filter_map(|volume| volume.persistent_volume_claim);
            cx.effects.extend(names.map(|claim| Effect::DeleteClaim { name: claim.claim_name }));
        }
    }
}

fn holder(cx: &Context) -> String {
    format!("{}/{}", cx.head.namespace(), cx.head.name())
}

fn set_phase(cx: &mut Context, phase: WorkflowPhase, message: &str) {
    let status = &mut cx.edit_head().status;
    (status.phase, status.message) = (phase, message.to_owned());
    cx.set_label(label::PHASE, &phase.to_string());
    cx.set_label(label::COMPLETED, &phase.is_completed().to_string());
}

/// Asked for on every start, since the status may have been stored before they were made.
fn create_claims(cx: &mut Context) {
    let workflow = cx.head.name().to_owned();
    let mut volumes = Vec::new();
    for template in &Arc::clone(&cx.spec).volume_claim_templates {
        let name = template.metadata.name.clone().unwrap_or_default();
        let claim_name = format!("{workflow}-{name}");
        let mut claim = PersistentVolumeClaim { status: None, ..template.clone() };
        claim.metadata.name = Some(claim_name.clone());
        claim.metadata.namespace.clone_from(&cx.head.metadata.namespace);
        claim.metadata.labels.get_or_insert_default().insert(label::WORKFLOW.to_owned(), workflow.clone());
        claim.metadata.owner_references = Some(vec![pod::owner_reference(&cx.head.metadata)]);
        cx.effects.push(Effect::CreateClaim(Box::new(claim)));
        let source = PersistentVolumeClaimVolumeSource { claim_name, read_only: None };
        volumes.push(Volume { name, persistent_volume_claim: Some(source), ..Volume::default() });
    }
    cx.edit_head().status.persistent_volume_claims = volumes;
}
