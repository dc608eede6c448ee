//! The workflow controller, the model and a kubelet together.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use jiff::SignedDuration;
use serde_json::{Value, json};
use tiphys_api::manifest;
use tiphys_api::names::label;
use tiphys_cluster::seam::{Address, Kind, Request};
use tiphys_cluster::workflows::{Config, Settings, Stowing, Workflows};

use crate::kubelet::{Kubelet, has_ended};
use crate::model::{Model, Weather};

const TICK: SignedDuration = SignedDuration::from_millis(250);
/// Five minutes, so that nothing passes only because the engine's patience of ten ran out.
const MAX_TICKS: usize = 1200;
pub(crate) const NAMESPACE: &str = "team";

pub(crate) struct World {
    pub(crate) model: Model<Workflows>,
    pub(crate) kubelet: Kubelet,
    pub(crate) settings: Settings,
}

/// `TIPHYS_SEEDS=FROM..TO` chooses other seeds.
pub(crate) fn chosen_seeds() -> Option<Range<u64>> {
    let range = std::env::var("TIPHYS_SEEDS").ok()?;
    let (from, to) = range.split_once("..").unwrap();
    Some(from.parse().unwrap()..to.parse().unwrap())
}

pub(crate) fn for_each_seed(default: Range<u64>, check: impl Fn(u64)) {
    for seed in chosen_seeds().unwrap_or(default) {
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| check(seed))) {
            eprintln!("TIPHYS_SEEDS={seed}..{} fails", seed + 1);
            resume_unwind(panic);
        }
    }
}

/// Runs `check` in rough weather, with the controller started.
pub(crate) fn in_rough_weather(check: impl Fn(&mut World)) {
    for_each_seed(0..20, |seed| check(&mut World::new(seed, Weather::ROUGH)));
}

pub(crate) fn settings() -> Settings {
    Settings {
        config_map: Kind::CONFIG_MAP.at("argo", "config"),
        managed_namespace: None,
        instance_id: None,
        executor_image: None,
        executor_image_pull_policy: None,
        cache_sweep: None,
        stowing: Stowing::default(),
        switches: <_>::default(),
    }
}

impl World {
    pub(crate) fn new(seed: u64, weather: Weather) -> Self {
        let mut world = Self { model: Model::new(seed, weather), kubelet: Kubelet::default(), settings: settings() };
        world.restart();
        world
    }

    pub(crate) fn calm() -> Self {
        Self::new(0, Weather::CALM)
    }

    pub(crate) fn restart(&mut self) {
        self.model.crash();
        self.model.start(Workflows::new(self.settings.clone(), Config::default()));
    }

    pub(crate) fn create(&mut self, kind: Kind, name: &str, object: Value) {
        self.model.server.create(&kind.at(NAMESPACE, name), object).unwrap();
    }

    pub(crate) fn submit(&mut self, name: &str, yaml: &str) {
        self.create(Kind::WORKFLOW, name, json!({"spec": spec(yaml)}));
    }

    pub(crate) fn edit(&mut self, name: &str, patch: &Value) {
        self.model.server.patch(&address(name), patch).unwrap();
    }

    pub(crate) fn configure(&mut self, yaml: &str) {
        let (server, data) = (&mut self.model.server, json!({"data": {"config": yaml}}));
        let created = server.create(&self.settings.config_map, data.clone());
        created.or_else(|_| server.patch(&self.settings.config_map, &data)).unwrap();
    }

    pub(crate) fn workflow(&self, name: &str) -> &Value {
        self.model.server.get(&address(name)).unwrap()
    }

    pub(crate) fn count(&self, kind: Kind) -> usize {
        self.model.server.all(kind).len()
    }

    /// The first request for an object of this kind.
    pub(crate) fn creation(&self, kind: Kind) -> Request {
        let creates = |request: &&Request| matches!(request, Request::Create(address, _) if address.kind == kind);
        self.model.requests.iter().find(creates).unwrap().clone()
    }

    /// The messages of the events with this reason.
    pub(crate) fn events(&self, reason: &str) -> Vec<&str> {
        let events = self.model.server.events.iter().filter(|event| event["reason"] == reason);
        events.filter_map(|event| event["message"].as_str()).collect()
    }

    pub(crate) fn tick(&mut self) {
        self.kubelet.tick(&mut self.model.server, &mut self.model.random);
        self.model.server.collect_garbage();
        self.model.pass(TICK);
    }

    pub(crate) fn wait(&mut self, seconds: usize) {
        (0..4 * seconds).for_each(|_| self.tick());
    }

    /// Up to so many ticks, as the seed has it.
    pub(crate) fn dawdle(&mut self, most: usize) {
        (0..self.model.random.usize(..=most)).for_each(|_| self.tick());
    }

    #[track_caller]
    pub(crate) fn until(&mut self, mut is_reached: impl FnMut(&mut Self) -> bool) {
        for _ in 0..MAX_TICKS {
            if is_reached(self) {
                return;
            }
            self.tick();
        }
        let server = &self.model.server;
        let statuses = server.all(Kind::WORKFLOW).into_iter().map(|(_, it)| format!("{:#}", it["status"]));
        let pods =
            server.all(Kind::POD).into_iter().map(|(address, it)| format!("{address} {}", it["status"]["phase"]));
        let latest = self.model.requests.iter().rev().take(15).rev().map(ToString::to_string);
        panic!("nothing more happens:\n{}", statuses.chain(pods).chain(latest).collect::<Vec<_>>().join("\n"));
    }

    #[track_caller]
    pub(crate) fn until_node(&mut self, workflow: &str, name: &str, field: &str, value: &str) {
        self.until(|world| node(world.workflow(workflow), name)[field].as_str().is_some_and(|it| it.contains(value)));
    }

    pub(crate) fn is_finished(&self, name: &str) -> bool {
        self.workflow(name)["metadata"]["labels"][label::COMPLETED] == "true"
    }

    #[track_caller]
    pub(crate) fn ends(&mut self, name: &str, phase: &str) -> Value {
        self.until(|world| world.is_finished(name));
        let workflow = self.workflow(name).clone();
        assert_eq!(workflow["status"]["phase"], phase, "{:#}", workflow["status"]);
        let open = nodes(&workflow).find(|node| matches!(node["phase"].as_str(), Some("Pending" | "Running")));
        assert_eq!(open, None);
        workflow
    }

    /// Waits until every pod has ended and is labelled, and neither a result nor the controller's memory is left.
    #[track_caller]
    pub(crate) fn tidies_up(&mut self) {
        self.until(|world| {
            let is_done = |pod: &Value| has_ended(pod) && pod["metadata"]["labels"][label::COMPLETED] == "true";
            world.model.server.all(Kind::POD).iter().all(|(_, pod)| is_done(pod))
                && world.count(Kind::RESULT) + world.count(Kind::BUDGET) == 0
                && world.model.controller.as_ref().is_some_and(|controller| controller.tracked() == 0)
        });
    }

    #[track_caller]
    pub(crate) fn assert_no_step_ran_twice(&self) {
        assert!(self.kubelet.runs.values().all(|&runs| runs == 1), "{:#?}", self.kubelet.runs);
    }
}

pub(crate) fn address(workflow: &str) -> Address {
    Kind::WORKFLOW.at(NAMESPACE, workflow)
}

/// A spec that starts at `main`. Each of the kubelet's acts is a template, whose input `say` becomes its result.
pub(crate) fn spec(yaml: &str) -> Value {
    let mut spec = manifest::parse_value(yaml).unwrap();
    spec["entrypoint"] = "main".into();
    let acts = ["ok", "fail", "forever", "injected", "unschedulable"].map(|act| {
        json!({
            "name": act,
            "inputs": {"parameters": [{"name": "say", "default": "it"}]},
            "container": {"image": "i", "command": ["c"], "args": [act, "{{inputs.parameters.say}}"]},
        })
    });
    spec["templates"].as_array_mut().unwrap().extend(acts);
    spec
}

/// Steps `s0`, `s1`... one after another.
pub(crate) fn chain(templates: &[&str]) -> String {
    let steps =
        templates.iter().enumerate().map(|(at, template)| json!([{"name": format!("s{at}"), "template": template}]));
    json!({"templates": [{"name": "main", "steps": steps.collect::<Vec<_>>()}, {"name": "gate", "suspend": {}}]})
        .to_string()
}

pub(crate) fn nodes(workflow: &Value) -> impl Iterator<Item = &Value> {
    workflow["status"]["nodes"].as_object().into_iter().flat_map(|nodes| nodes.values())
}

/// By display name. Null if there is none.
pub(crate) fn node<'w>(workflow: &'w Value, name: &str) -> &'w Value {
    nodes(workflow).find(|node| node["displayName"] == name).unwrap_or(&Value::Null)
}

pub(crate) fn message(workflow: &Value) -> &str {
    workflow["status"]["message"].as_str().unwrap_or_default()
}
