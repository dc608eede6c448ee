//! A kubelet and the executor in its pods. A step does what its first argument says.
//!
//! | argument | the step |
//! | --- | --- |
//! | `ok` | succeeds, with its second argument as its result |
//! | `fail` | exits 1, unless the kubelet is `healed` |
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
        for (address, pod) in server.all(Kind::POD).into_iter().filter(|(_, pod)| !has_ended(pod) && random.bool()) {
            let step = Step::of(&address, &pod);
            match (pod["status"]["phase"].as_str(), self.exit_codes.get(&step.uid)) {
                _ if step.does("unschedulable") => step.set_status(server, &unschedulable()),
                (Some("Running"), Some(&code)) => self.end(server, &step, code),
                (Some("Running"), None) => self.report(server, &step),
                _ => self.start(server, &step),
            }
        }
    }

    fn start(&mut self, server: &mut Server, step: &Step<'_>) {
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
        *self.runs.entry(text(node_name)).or_default() += 1;
        let mut containers = step.pod["spec"]["containers"].as_array().unwrap().clone();
        containers.extend(step.does("injected").then(|| json!({"name": "proxy"})));
        let running = |it: &Value| json!({"name": it["name"], "ready": true, "state": {"running": {}}});
        let statuses: Vec<_> = containers.iter().map(running).collect();
        let status = json!({"phase": "Running", "podIP": "10.0.0.1", "containerStatuses": statuses});
        server.patch(step.address, &json!({"spec": {"containers": containers}, "status": status})).unwrap();
    }

    fn report(&mut self, server: &mut Server, step: &Step<'_>) {
        let code = match () {
            () if self.is_signalled(step, "main") => 143,
            () if step.does("forever") => return,
            () => i32::from(step.does("fail") && !self.healed),
        };
        self.exit_codes.insert(step.uid.clone(), code);
        let is_own = |result: &Value| result["metadata"]["annotations"][annotation::POD_UID] == step.uid;
        if server.get(&step.result).is_some_and(is_own) {
            let report = json!({
                "metadata": {
                    "labels": {label::REPORT_OUTPUTS_COMPLETED: "true"},
                    "annotations": {annotation::CONTAINERS: "wait,main"},
                },
                "phase": if code == 0 { "Succeeded" } else { "Failed" },
                "outputs": {"exitCode": code.to_string(), "result": step.args.get(1).unwrap_or(&"answer")},
            });
            server.patch(&step.result, &report).unwrap();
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
        self.signalled.contains(&(step.uid.clone(), container.to_owned()))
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

    fn set_status(&self, server: &mut Server, status: &Value) {
        server.patch(self.address, &json!({"status": status})).unwrap();
    }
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
