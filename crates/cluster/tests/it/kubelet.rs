//! A kubelet and the executor in its pods. A step does what its first argument says.
//!
//! | argument | the step |
//! | --- | --- |
//! | `ok` | succeeds, with its second argument as its result |
//! | `fail` | exits 1, unless the kubelet is `healed` |
//! | `flaky` | exits 1 if its second argument is 0 |
//! | `forever` | runs until it is signalled |
//! | `injected` | succeeds, beside a container `proxy` that runs until it is signalled |
//! | `unschedulable` | never starts |

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::{Value, json};
use tiphys_api::names::{annotation, label};
use tiphys_cluster::seam::{Address, Kind};

use crate::model::Server;

#[derive(Default)]
pub(crate) struct Kubelet {
    /// How often each step's command was started, by node name.
    pub(crate) runs: BTreeMap<String, usize>,
    pub(crate) healed: bool,
    /// With the name of a node, it binds its pods. They then take time between `init` and their command, over that
    /// command, and over their deletion.
    pub(crate) node: Option<&'static str>,
    /// Pod UIDs and container names.
    signalled: BTreeSet<(String, String)>,
    /// By pod UID, once its executor has made its last report.
    exit_codes: BTreeMap<String, i32>,
}

struct Step<'p> {
    address: &'p Address,
    pod: &'p Value,
    uid: String,
    result: Address,
    args: Vec<&'p str>,
}

impl Kubelet {
    /// Moves about half of the pods on by one stage.
    pub(crate) fn tick(&mut self, server: &mut Server, random: &mut Rng) {
        for (address, container, _) in std::mem::take(&mut server.execs) {
            self.signalled.extend(server.get(&address).map(|pod| (text(&pod["metadata"]["uid"]), container)));
        }
        let is_a_live_step = |pod: &Value| !has_ended(pod) && pod["metadata"]["labels"][label::WORKFLOW].is_string();
        for (address, pod) in server.all(Kind::POD) {
            if is_a_live_step(&pod) && random.bool() {
                self.advance(server, random, &Step::of(&address, &pod));
            }
        }
    }

    fn advance(&mut self, server: &mut Server, random: &mut Rng, step: &Step<'_>) {
        match (step.pod["status"]["phase"].as_str(), self.exit_codes.get(&step.uid)) {
            _ if step.does("unschedulable") => step.set_status(server, &unschedulable()),
            (Some("Running"), Some(&code)) => self.end(server, step, code),
            (Some("Running"), None) if self.node.is_some() && random.bool() => step.report_progress(server),
            (Some("Running"), None) => self.report(server, step),
            _ if step.is_being_deleted() => server.delete(step.address),
            _ if step.pod["spec"]["nodeName"].is_string() => self.start(server, step),
            _ => self.initialize(server, step),
        }
    }

    fn initialize(&mut self, server: &mut Server, step: &Step<'_>) {
        let metadata = &step.pod["metadata"];
        let node_name = &metadata["annotations"][annotation::NODE_NAME];
        let mut labels = metadata["labels"].clone();
        labels[label::REPORT_OUTPUTS_COMPLETED] = "false".into();
        let fence = json!({"metadata": {
            "labels": labels,
            "annotations": {annotation::NODE_NAME: node_name, annotation::POD_UID: step.uid},
            "ownerReferences": metadata["ownerReferences"],
        }});
        if server.create(&step.result, fence).is_err() {
            let init = json!({"name": "init", "state": {"terminated": {"exitCode": 64, "message": "fenced"}}});
            return step.set_status(server, &json!({"phase": "Failed", "initContainerStatuses": [init]}));
        }
        match self.node {
            Some(node) => {
                let binding = json!({"spec": {"nodeName": node}, "status": {"phase": "Pending"}});
                server.amend(step.address, &binding).unwrap();
            }
            None => self.start(server, step),
        }
    }

    fn start(&mut self, server: &mut Server, step: &Step<'_>) {
        *self.runs.entry(text(&step.pod["metadata"]["annotations"][annotation::NODE_NAME])).or_default() += 1;
        let containers = step.pod["spec"]["containers"].as_array().unwrap();
        let running = |it: &Value| json!({"name": it["name"], "ready": true, "state": {"running": {}}});
        let statuses: Vec<_> = containers.iter().map(running).collect();
        let status = json!({"phase": "Running", "podIP": "10.0.0.1", "containerStatuses": statuses});
        step.set_status(server, &status);
    }

    fn report(&mut self, server: &mut Server, step: &Step<'_>) {
        let code = match () {
            () if self.is_signalled(step, "main") => 143,
            () if step.does("forever") => return,
            () if step.does("flaky") => i32::from(step.args.get(1) == Some(&"0")),
            () => i32::from(step.does("fail") && !self.healed),
        };
        self.exit_codes.insert(step.uid.clone(), code);
        if step.own_result(server).is_some() {
            let report = json!({
                "metadata": {
                    "labels": {label::REPORT_OUTPUTS_COMPLETED: "true"},
                    "annotations": {annotation::CONTAINERS: "wait,main"},
                },
                "phase": if code == 0 { "Succeeded" } else { "Failed" },
                "outputs": {"exitCode": code.to_string(), "result": step.args.get(1).unwrap_or(&"answer")},
            });
            server.amend(&step.result, &report).unwrap();
        }
    }

    fn end(&self, server: &mut Server, step: &Step<'_>, code: i32) {
        let lingers = step.does("injected") && !self.is_signalled(step, "proxy");
        let ended = |code: i32| json!({"terminated": {"exitCode": code, "reason": "Error"}});
        let statuses = step.pod["spec"]["containers"].as_array().unwrap().iter().map(|container| {
            let state = match container["name"].as_str() {
                Some("main") => ended(code),
                Some("proxy") if lingers => json!({"running": {}}),
                Some("proxy") => ended(143),
                _ => ended(0),
            };
            json!({"name": container["name"], "state": state})
        });
        let phase = match (lingers, code != 0 || step.does("injected")) {
            (true, _) => "Running",
            (false, true) => "Failed",
            (false, false) => "Succeeded",
        };
        step.set_status(server, &json!({"phase": phase, "containerStatuses": statuses.collect::<Vec<_>>()}));
    }

    fn is_signalled(&self, step: &Step<'_>, container: &str) -> bool {
        step.is_being_deleted() || self.signalled.contains(&(step.uid.clone(), container.to_owned()))
    }
}

impl<'p> Step<'p> {
    fn of(address: &'p Address, pod: &'p Value) -> Self {
        let main = pod["spec"]["containers"].as_array().unwrap().iter().find(|it| it["name"] == "main").unwrap();
        let args = main["args"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
        let result = Kind::RESULT.at(&address.namespace, &text(&pod["metadata"]["annotations"][annotation::NODE_ID]));
        Self { address, pod, uid: text(&pod["metadata"]["uid"]), result, args }
    }

    fn does(&self, act: &str) -> bool {
        self.args.first() == Some(&act)
    }

    fn is_being_deleted(&self) -> bool {
        self.pod["metadata"]["deletionTimestamp"].is_string()
    }

    fn own_result<'s>(&self, server: &'s Server) -> Option<&'s Value> {
        server.get(&self.result).filter(|result| result["metadata"]["annotations"][annotation::POD_UID] == self.uid)
    }

    /// A step whose pod says that it starts at `0/100` gets on by 10 at a time, up to 30.
    fn report_progress(&self, server: &mut Server) {
        if self.pod["metadata"]["annotations"][annotation::PROGRESS] == "0/100"
            && let Some(result) = self.own_result(server)
        {
            let done = result["progress"].as_str().map_or(0, |it| it.trim_end_matches("/100").parse::<u8>().unwrap());
            server.amend(&self.result, &json!({"progress": format!("{}/100", done.min(20) + 10)})).unwrap();
        }
    }

    fn set_status(&self, server: &mut Server, status: &Value) {
        server.amend(self.address, &json!({"status": status})).unwrap();
    }
}

/// As an admission webhook would, to an object that is being created.
pub(crate) fn inject(object: &mut Value) {
    let containers = object.pointer_mut("/spec/containers").and_then(Value::as_array_mut);
    if let Some(containers) = containers.filter(|all| all.iter().any(|it| it["args"][0] == "injected")) {
        containers.push(json!({"name": "proxy"}));
    }
}

/// The kubelet ends a pod with no word from its executor.
pub(crate) fn evict(server: &mut Server, address: &Address) {
    let pod = server.get(address).unwrap();
    let killed = json!({"terminated": {"exitCode": 137, "startedAt": pod["metadata"]["creationTimestamp"]}});
    let started = pod["status"]["containerStatuses"].as_array().into_iter().flatten();
    let statuses = Vec::from_iter(started.map(|container| json!({"name": container["name"], "state": killed})));
    let status = json!({"phase": "Failed", "reason": "Evicted", "message": "no memory", "containerStatuses": statuses});
    server.amend(address, &json!({"status": status})).unwrap();
}

fn unschedulable() -> Value {
    let condition = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "no room"});
    json!({"phase": "Pending", "conditions": [condition]})
}

pub(crate) fn has_ended(pod: &Value) -> bool {
    matches!(pod["status"]["phase"].as_str(), Some("Succeeded" | "Failed"))
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}
