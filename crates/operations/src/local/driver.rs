//! The loop between the engine and this machine: take in facts, decide, store, act.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use jiff::Timestamp;
use tiphys_api::k8s::Pod;
use tiphys_api::workflow::{NodePhase, NodeResult, ShutdownStrategy, Workflow};
use tiphys_local::{Machine, Report};
use tiphys_store::{Error, Extent, Request, Writer};
use tiphys_workflow::run::{Decision, Effect, Event, NodeSetting, Run};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

use super::console::Outbox;
use super::http::HttpRequests;
use super::{Command, Console};
use crate::{Update, nodes, suspension};

/// How often progress is stored and the requests of other processes are read.
const TICK: Duration = Duration::from_millis(200);
/// How many reports are taken in before the next decision.
const MAX_REPORTS_AT_ONCE: usize = 1024;

pub(super) struct Driver<'a> {
    run: Run,
    writer: Writer<'a>,
    machine: Machine,
    /// The node id of each pod that has not ended, by the pod's name.
    pods: HashMap<String, String>,
    http: HttpRequests,
    /// Whether the run has observed anything since it last decided.
    has_news: bool,
    wake_at: Option<Timestamp>,
    next_tick: Instant,
    shutdown: Option<ShutdownStrategy>,
    outbox: Outbox,
    announced_waits: HashSet<String>,
}

impl<'a> Driver<'a> {
    pub(super) fn new(run: Run, writer: Writer<'a>, machine: Machine, jobs: usize) -> Self {
        Self {
            http: HttpRequests::new(machine.executor(), jobs),
            run,
            writer,
            machine,
            pods: HashMap::new(),
            has_news: true,
            wake_at: None,
            next_tick: Instant::now() + TICK,
            shutdown: None,
            outbox: Outbox::default(),
            announced_waits: HashSet::new(),
        }
    }

    /// Returns once the run has finished, or cannot be stored any more, and every pod has gone.
    pub(super) async fn drive(
        mut self,
        mut reports: mpsc::Receiver<Report>,
        mut console: Console,
        opening: Vec<Update>,
    ) -> Result<Workflow, Error> {
        opening.into_iter().for_each(|update| self.outbox.push(update));
        let outcome = self.run_to_end(&mut reports, &mut console).await;
        if outcome.is_err() {
            self.machine.kill_all();
        }
        self.http.cancel_all();
        self.machine.shutdown().await;
        // What could not be cleaned up is told last.
        std::iter::from_fn(|| reports.try_recv().ok()).for_each(|report| self.take_in(report));
        console.commands.close();
        // A console that has gone does not change how the run ended.
        console.updates.send(self.outbox.take()).await.ok();
        outcome.map(|()| self.run.to_workflow())
    }

    async fn run_to_end(&mut self, reports: &mut mpsc::Receiver<Report>, console: &mut Console) -> Result<(), Error> {
        while !self.run.is_finished() {
            self.decide_if_due()?;
            if !self.run.is_finished() {
                self.wait(reports, console).await?;
            }
        }
        self.save(Extent::Everything)?;
        self.pods.keys().for_each(|name| self.machine.stop_pod(name));
        while !self.pods.is_empty() {
            self.wait(reports, console).await?;
        }
        Ok(())
    }

    fn decide_if_due(&mut self) -> Result<(), Error> {
        let now = Timestamp::now();
        if !std::mem::take(&mut self.has_news) && self.wake_at.is_none_or(|at| now < at) {
            return Ok(());
        }
        let Decision { effects, changed_nodes, head_changed, wake_at, .. } = self.run.decide(now);
        self.wake_at = wake_at;
        if head_changed {
            self.writer.head_changed();
        }
        let mut extent = Extent::Outcomes;
        for node in changed_nodes.iter().filter_map(|id| self.run.node(id)) {
            self.writer.node_changed(node);
            let mut shown = Box::new(nodes::brief(node));
            if let Some(progress) = &mut shown.progress {
                // Or the bar of a throttled loop would always be nearly full.
                progress.total = progress.total.saturating_add(self.run.unstarted(&node.id));
            }
            self.outbox.push(Update::Node { node: shown, at: now });
            if node.phase.is_fulfilled() {
                self.http.cancel(&node.id);
            }
            if self.run.awaits_resume(&node.id) && self.announced_waits.insert(node.id.clone()) {
                let questions = suspension::questions(node);
                self.outbox.push(Update::Waiting { node_id: Some(node.id.clone()), questions });
                // Whoever hears of it may at once look for the node in the store.
                extent = Extent::Everything;
            }
        }
        // Before any effect: a step that starts must find the end of those before it stored, or a `retry` after a
        // crash would run them again.
        self.save(extent)?;
        effects.into_iter().try_for_each(|effect| self.carry_out(effect))
    }

    fn carry_out(&mut self, effect: Effect) -> Result<(), Error> {
        match effect {
            Effect::StoreStatus => self.save(Extent::Everything)?,
            Effect::CreatePod { node_id, pod } => {
                self.pods.insert(name_of(&pod).to_owned(), node_id);
                self.machine.create_pod(*pod);
            }
            Effect::StopPod { name } => self.machine.stop_pod(&name),
            Effect::SendHttp { node_id, request } => self.http.enqueue(node_id, request),
            Effect::CallPlugin { node_id, .. } => {
                let message = "executor plugins run only on a cluster".to_owned();
                let result = NodeResult { phase: Some(NodePhase::Error), message, ..NodeResult::default() };
                self.observe(Event::HttpAnswered { node_id, result: Box::new(result) });
                self.wake_at = Some(Timestamp::now());
            }
            Effect::CreateClaim(claim) => self.machine.create_claim(&claim),
            Effect::DeleteClaim { name } => self.machine.delete_claim(&name),
            Effect::Warn { node_id, message } => self.outbox.push(Update::Warning { node_id, message }),
        }
        Ok(())
    }

    fn save(&mut self, extent: Extent) -> Result<(), Error> {
        self.writer.save(extent, self.run.head(), |id| self.run.node(id))
    }

    /// Waits for one thing to happen, and takes it in.
    async fn wait(&mut self, reports: &mut mpsc::Receiver<Report>, console: &mut Console) -> Result<(), Error> {
        // A console that has stalled must not keep a run from being stopped.
        let can_take_reports = !self.outbox.is_full() || self.shutdown.is_some();
        let alarm = self.next_alarm();
        let mut batch = Vec::new();
        tokio::select! {
            Some(command) = console.commands.recv() => self.obey(command),
            1.. = reports.recv_many(&mut batch, MAX_REPORTS_AT_ONCE), if can_take_reports => {
                // Lines that the console has no room for are still in the pods' log files.
                batch.retain(|report| !(matches!(report, Report::Log { .. }) && self.outbox.is_full()));
                batch.into_iter().for_each(|report| self.take_in(report));
            }
            Some(answer) = self.http.next_answer() => self.observe(answer),
            room = console.updates.reserve(), if !self.outbox.is_empty() => {
                let updates = self.outbox.take();
                if let Ok(room) = room {
                    room.send(updates);
                }
            }
            () = sleep_until(alarm) => {}
        }
        if Instant::now() >= self.next_tick { self.tick() } else { Ok(()) }
    }

    /// The run's timers are in wall-clock time. Never sleeping past a tick keeps them right when a laptop wakes up.
    fn next_alarm(&self) -> Instant {
        let timer = self.wake_at.filter(|_| !self.run.is_finished()).map(|at| Timestamp::now().duration_until(at));
        let timer = timer.map(|left| Instant::now() + Duration::try_from(left).unwrap_or_default().min(TICK));
        timer.map_or(self.next_tick, |timer| timer.min(self.next_tick))
    }

    fn tick(&mut self) -> Result<(), Error> {
        self.save(Extent::Everything)?;
        for request in self.writer.take_requests()? {
            match request {
                Request::Stop => self.shut_down(ShutdownStrategy::Stop),
                Request::Terminate => self.shut_down(ShutdownStrategy::Terminate),
                Request::SuspendWorkflow => self.suspend(),
                Request::ResumeWorkflow => self.resume(None, BTreeMap::new()),
                Request::ResumeNode { node, outputs } => self.resume(Some(node), outputs),
                Request::SetNode { node, phase, message, outputs } => {
                    let phase = NodePhase::ALL.iter().copied().find(|it| it.as_str() == phase);
                    self.observe(Event::NodeSet { node_id: node, setting: NodeSetting { phase, message, outputs } });
                }
            }
        }
        self.next_tick = Instant::now() + TICK;
        Ok(())
    }

    fn take_in(&mut self, report: Report) {
        match report {
            Report::Pod(pod) => {
                if has_ended(&pod) {
                    self.pods.remove(name_of(&pod));
                }
                self.observe(Event::PodChanged(pod));
            }
            Report::Result(result) => self.observe(Event::ResultReported(result)),
            Report::Log { pod, container, line } => {
                let node_id = self.pods.get(&pod).cloned().unwrap_or(pod);
                self.outbox.push(Update::Log { node_id, container, line });
            }
            Report::Notice(text) => self.outbox.push(Update::Notice(text)),
        }
    }

    fn obey(&mut self, command: Command) {
        match command {
            Command::Stop => self.shut_down(ShutdownStrategy::Stop),
            Command::Kill => {
                self.shut_down(ShutdownStrategy::Terminate);
                self.machine.kill_all();
            }
            Command::Resume { node_id, outputs } => self.resume(node_id, outputs),
        }
    }

    fn shut_down(&mut self, strategy: ShutdownStrategy) {
        // A stop must not bring back the exit handlers that a termination has cancelled.
        if self.shutdown != Some(strategy) && self.shutdown != Some(ShutdownStrategy::Terminate) {
            self.shutdown = Some(strategy);
            self.outbox.push(Update::ShuttingDown(strategy));
            self.observe(Event::ShutdownAsked(strategy));
        }
    }

    fn suspend(&mut self) {
        if self.run.head().spec.suspend != Some(true) {
            self.outbox.push(Update::Waiting { node_id: None, questions: Vec::new() });
            self.observe(Event::SuspendAsked(true));
        }
    }

    fn resume(&mut self, node_id: Option<String>, outputs: BTreeMap<String, String>) {
        match node_id {
            Some(node_id) => self.observe(Event::Resumed { node_id, outputs: Vec::from_iter(outputs) }),
            None => {
                self.outbox.push(Update::WorkflowResumed);
                self.observe(Event::SuspendAsked(false));
            }
        }
    }

    fn observe(&mut self, event: Event) {
        self.run.observe(event);
        self.has_news = true;
    }
}

fn name_of(pod: &Pod) -> &str {
    pod.metadata.name.as_deref().unwrap_or_default()
}

fn has_ended(pod: &Pod) -> bool {
    matches!(pod.status.as_ref().and_then(|status| status.phase.as_deref()), Some("Succeeded" | "Failed"))
}
