//! A cluster in miniature. A pod does what its first argument says, and its news arrives in a seeded order.
//!
//! | argument | the pod |
//! | --- | --- |
//! | `ok` | succeeds |
//! | `fail` | exits 1 |
//! | `flaky` | fails or succeeds, by its name |
//! | `flaky-once` | fails unless the world is `healed` |
//! | `forever` | runs until it is stopped |
//!
//! Every output parameter, and the result, is the second argument.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tiphys_api::json::Json;
use tiphys_api::k8s::{ConfigMap, ObjectMeta, Pod, Time};
use tiphys_api::manifest;
use tiphys_api::names::{annotation, env, label};
use tiphys_api::workflow::{
    NodePhase, NodeResult, NodeStatus, Outputs, Parameter, ShutdownStrategy, Template, Workflow, WorkflowTaskResult,
};
use tiphys_workflow::Library;
use tiphys_workflow::run::{Effect, Event, Measure, Run};

const MAX_TICKS: usize = 20_000;

#[derive(Clone, Copy, PartialEq, Debug)]
enum Life {
    Pending,
    Running,
    /// The pod's end and its result travel on separate watches.
    Exiting {
        code: i32,
        at: Timestamp,
        pod_told: bool,
        result_told: bool,
    },
}

#[derive(Clone)]
pub(crate) struct SimulatedPod {
    metadata: ObjectMeta,
    pub(crate) args: Vec<String>,
    pub(crate) is_daemon: bool,
    pub(crate) created: Timestamp,
    outputs: Vec<Parameter>,
    captures_result: bool,
    /// The containers that its last report covers.
    pub(crate) vouches_for: &'static str,
    life: Life,
    pub(crate) was_stopped: bool,
}

#[derive(Clone)]
pub(crate) struct World {
    pub(crate) now: Timestamp,
    random: fastrand::Rng,
    /// By node name.
    pub(crate) pods: BTreeMap<String, SimulatedPod>,
    requests: BTreeMap<String, String>,
    pub(crate) warnings: Vec<String>,
    pub(crate) measures: Vec<Measure>,
    pub(crate) claims: Vec<String>,
    /// A user's stop, and when it comes.
    pub(crate) shutdown: Option<(Timestamp, ShutdownStrategy)>,
    pub(crate) healed: bool,
    pub(crate) library: Arc<Library>,
}

impl SimulatedPod {
    fn new(pod: &Pod, now: Timestamp) -> Self {
        let spec = pod.spec.as_ref().unwrap();
        let init = &spec.init_containers.as_ref().unwrap()[0];
        let variable = |name| init.env.iter().flatten().find(|it| it.name == name).and_then(|it| it.value.clone());
        let template = Template::from_json_str(&variable(env::TEMPLATE).unwrap().replace("$$", "$")).unwrap();
        let main = spec.containers.iter().find(|container| container.name == "main").unwrap();
        Self {
            metadata: ObjectMeta {
                creation_timestamp: Some(Time(now)),
                uid: pod.metadata.name.clone(),
                ..pod.metadata.clone()
            },
            args: main.args.clone().unwrap_or_default(),
            is_daemon: template.is_daemon(),
            created: now,
            outputs: template.outputs.parameters,
            captures_result: variable(env::INCLUDE_SCRIPT_OUTPUT).as_deref() == Some("true"),
            vouches_for: if now.as_second() % 2 == 0 { "main,wait" } else { "main" },
            life: Life::Pending,
            was_stopped: false,
        }
    }

    fn annotation(&self, key: &str) -> String {
        self.metadata.annotations.as_ref().unwrap()[key].clone()
    }

    pub(crate) fn is_over(&self) -> bool {
        matches!(self.life, Life::Exiting { pod_told: true, result_told: true, .. })
    }

    pub(crate) fn has_exited(&self) -> bool {
        matches!(self.life, Life::Exiting { .. })
    }

    fn has_news(&self) -> bool {
        let idles = self.life == Life::Running && self.args[0] == "forever" && !self.was_stopped;
        !self.is_over() && !idles
    }

    fn exit_code(&self, healed: bool) -> i32 {
        let mut hasher = DefaultHasher::new();
        self.metadata.name.hash(&mut hasher);
        match self.args[0].as_str() {
            _ if self.was_stopped => 143,
            "fail" => 1,
            "flaky-once" => i32::from(!healed),
            "flaky" => i32::from(hasher.finish().is_multiple_of(2)),
            _ => 0,
        }
    }

    fn as_event(&self) -> Event {
        let ended = |code: i32, at: Timestamp| json!({"terminated": {"exitCode": code, "finishedAt": at.to_string()}});
        let (phase, main, wait) = match self.life {
            Life::Pending => ("Pending", json!({"waiting": {}}), json!({"waiting": {}})),
            Life::Running | Life::Exiting { pod_told: false, .. } => {
                ("Running", json!({"running": {}}), json!({"running": {}}))
            }
            Life::Exiting { code, at, .. } => {
                (if code == 0 { "Succeeded" } else { "Failed" }, ended(code, at), ended(0, at))
            }
        };
        let container = |name: &str, state: Value| json!({"name": name, "state": state, "ready": phase == "Running"});
        let status = json!({"phase": phase, "podIP": "10.0.0.1", "containerStatuses": [container("main", main), container("wait", wait)]});
        let pod = Pod {
            metadata: self.metadata.clone(),
            ..Pod::from_json(json!({"spec": {"containers": [{"name": "wait"}, {"name": "main"}]}, "status": status}))
                .unwrap()
        };
        Event::PodChanged(Box::new(pod))
    }

    fn result(&self) -> Event {
        let value = self.args.get(1).cloned().unwrap_or_default();
        let parameters = self.outputs.iter().map(|output| Parameter { value: Some(value.clone()), ..output.clone() });
        let result = self.captures_result.then(|| value.clone());
        let Life::Exiting { code, .. } = self.life else { panic!("a pod reports when it exits") };
        let outputs = Outputs {
            parameters: parameters.collect(),
            result,
            exit_code: Some(code.to_string()),
            artifacts: Vec::new(),
        };
        let claims = [
            (annotation::POD_UID, self.metadata.uid.clone().unwrap()),
            (annotation::CONTAINERS, self.vouches_for.to_owned()),
        ];
        let metadata = ObjectMeta {
            name: Some(self.annotation(annotation::NODE_ID)),
            labels: Some([(label::REPORT_OUTPUTS_COMPLETED.to_owned(), "true".to_owned())].into()),
            annotations: Some(claims.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()),
            ..ObjectMeta::default()
        };
        let phase = Some(if code == 0 { NodePhase::Succeeded } else { NodePhase::Failed });
        let result = NodeResult { phase, outputs: Some(Box::new(outputs)), ..NodeResult::default() };
        Event::ResultReported(Box::new(WorkflowTaskResult { metadata, result }))
    }

    pub(crate) fn advance(&mut self, now: Timestamp, healed: bool, result_first: bool) -> Event {
        if self.life == Life::Running {
            self.life = Life::Exiting { code: self.exit_code(healed), at: now, pod_told: false, result_told: false };
        }
        match &mut self.life {
            Life::Pending | Life::Running => self.life = Life::Running,
            Life::Exiting { pod_told, result_told, .. } if !*result_told && (result_first || *pod_told) => {
                *result_told = true;
                return self.result();
            }
            Life::Exiting { pod_told, .. } => *pod_told = true,
        }
        self.as_event()
    }
}

impl World {
    pub(crate) fn new(seed: u64) -> Self {
        let mut library = Library::default();
        library.add_config_map(
            ConfigMap::from_json(json!({"metadata": {"name": "limits"}, "data": {"two": "2"}})).unwrap(),
        );
        Self {
            now: "2026-01-02T03:04:05Z".parse().unwrap(),
            random: fastrand::Rng::with_seed(seed),
            pods: BTreeMap::new(),
            requests: BTreeMap::new(),
            warnings: Vec::new(),
            measures: Vec::new(),
            claims: Vec::new(),
            shutdown: None,
            healed: false,
            library: Arc::new(library),
        }
    }

    /// A run of `workflow` that has been told of all the pods and results there are.
    pub(crate) fn rebuild(&self, workflow: &Workflow) -> Run {
        let through_json = Workflow::from_json_str(&workflow.to_json_string()).unwrap();
        let mut run = Run::new(through_json, Arc::clone(&self.library), Arc::default());
        for pod in self.pods.values() {
            run.observe(pod.as_event());
            if matches!(pod.life, Life::Exiting { result_told: true, .. }) {
                run.observe(pod.result());
            }
        }
        run
    }

    /// Lets a second pass, in which a few things happen.
    pub(crate) fn tick(&mut self) -> Vec<Event> {
        self.now += SignedDuration::from_secs(1);
        let mut events = Vec::new();
        if let Some((_, strategy)) = self.shutdown.filter(|&(time, _)| time <= self.now) {
            events.push(Event::ShutdownAsked(strategy));
        }
        for _ in 0..self.random.usize(1..4) {
            let (choice, result_first) = (self.random.usize(..1 << 20), self.random.bool());
            let mut active: Vec<_> = self.pods.values_mut().filter(|pod| pod.has_news()).collect();
            let count = active.len() + self.requests.len();
            match active.get_mut(choice % count.max(1)) {
                Some(pod) => events.push(pod.advance(self.now, self.healed, result_first)),
                None => events.extend(self.requests.pop_first().map(|(node_id, url)| answer(node_id, url))),
            }
        }
        events
    }

    pub(crate) fn apply(&mut self, effect: Effect) {
        match effect {
            Effect::CreatePod { pod, .. } => {
                let pod = SimulatedPod::new(&pod, self.now);
                let name = pod.annotation(annotation::NODE_NAME);
                assert!(self.pods.insert(name.clone(), pod).is_none(), "the pod of {name} was created twice");
            }
            Effect::StopPod { name } => {
                let pod = self.pods.values_mut().find(|pod| pod.metadata.name.as_ref() == Some(&name));
                pod.into_iter().for_each(|pod| pod.was_stopped = true);
            }
            Effect::SendHttp { node_id, request } => {
                // A driver does not send again what is still in flight.
                self.requests.entry(node_id).or_insert(request.url);
            }
            Effect::CallPlugin { node_id, template } => drop(self.requests.entry(node_id).or_insert(template.name)),
            Effect::CreateClaim(claim) => self.claims.extend(claim.metadata.name),
            Effect::DeleteClaim { name } => self.claims.retain(|claim| *claim != name),
            Effect::Warn { message, .. } => self.warnings.push(message),
            Effect::StoreStatus => {}
        }
    }

    /// Decides until the run is at rest. Returns whether it asked for its status to be stored.
    pub(crate) fn settle(&mut self, run: &mut Run) -> bool {
        let mut must_store = false;
        loop {
            let decision = run.decide(self.now);
            must_store |= decision.effects.contains(&Effect::StoreStatus);
            self.measures.extend(decision.measures);
            decision.effects.into_iter().for_each(|effect| self.apply(effect));
            if decision.wake_at.is_none_or(|time| time > self.now) {
                return must_store;
            }
        }
    }

    pub(crate) fn step(&mut self, run: &mut Run) -> bool {
        self.tick().into_iter().for_each(|event| run.observe(event));
        self.settle(run)
    }

    pub(crate) fn step_until(&mut self, run: &mut Run, is_reached: impl Fn(&Run, &Self) -> bool) {
        self.settle(run);
        for _ in 0..MAX_TICKS {
            if is_reached(run, self) {
                return;
            }
            self.step(run);
        }
        let open: Vec<_> = run.nodes().filter(|node| !node.is_fulfilled()).map(|node| &node.name).collect();
        panic!("the run hangs at {open:#?}");
    }

    pub(crate) fn finish(&mut self, run: &mut Run) -> Workflow {
        self.step_until(run, |run, _| run.is_finished());
        run.to_workflow()
    }

    /// Runs a spec, given as YAML, to its end.
    pub(crate) fn run(&mut self, spec: &str) -> Workflow {
        let mut run = self.rebuild(&workflow(spec));
        self.finish(&mut run)
    }

    pub(crate) fn forget_pods(&mut self, node_ids: &[String]) {
        self.pods.retain(|_, pod| !node_ids.contains(&pod.annotation(annotation::NODE_ID)));
    }
}

fn answer(node_id: String, url: String) -> Event {
    let outputs = Some(Box::new(Outputs { result: Some(url), ..Outputs::default() }));
    let result = NodeResult { phase: Some(NodePhase::Succeeded), outputs, ..NodeResult::default() };
    Event::HttpAnswered { node_id, result: Box::new(result) }
}

pub(crate) fn with_spec(spec: Value) -> Workflow {
    let metadata = json!({"name": "w", "namespace": "n", "uid": "u", "creationTimestamp": "2026-01-02T03:04:05Z"});
    Workflow::from_json(json!({"metadata": metadata, "spec": spec})).unwrap()
}

/// A workflow that starts at `main`, and has a template `do` with the inputs `act` and `say` and the output `said`.
pub(crate) fn workflow(spec: &str) -> Workflow {
    let mut spec = manifest::parse_value(spec).unwrap();
    spec["entrypoint"] = "main".into();
    spec["templates"].as_array_mut().unwrap().push(json!({
        "name": "do",
        "inputs": {"parameters": [{"name": "act", "default": "ok"}, {"name": "say", "default": ""}]},
        "container": {"image": "i", "args": ["{{inputs.parameters.act}}", "{{inputs.parameters.say}}"]},
        "outputs": {"parameters": [{"name": "said", "valueFrom": {"path": "/said"}}]},
    }));
    with_spec(spec)
}

pub(crate) fn node<'w>(workflow: &'w Workflow, display_name: &str) -> &'w NodeStatus {
    let found = workflow.status.nodes.values().find(|node| node.display_name == display_name);
    found.unwrap_or_else(|| panic!("no node {display_name} in {:#?}", phases(workflow)))
}

pub(crate) fn said<'w>(workflow: &'w Workflow, display_name: &str) -> &'w str {
    let node = node(workflow, display_name);
    let outputs = node.outputs.as_ref().unwrap_or_else(|| panic!("{display_name} is {}: {}", node.phase, node.message));
    outputs.parameters[0].value.as_deref().unwrap()
}

pub(crate) fn phases(workflow: &Workflow) -> BTreeMap<&str, NodePhase> {
    workflow.status.nodes.values().map(|node| (node.name.as_str(), node.phase)).collect()
}
