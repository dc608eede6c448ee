//! People who run workflows, and those who run their controller.

use std::rc::Rc;

use jiff::Timestamp;
use serde_json::{Value, json};
use tiphys_api::json::Json;
use tiphys_api::workflow::Workflow;
use tiphys_cluster::seam::{Address, Kind};
use tiphys_workflow::retry::{Options, rewind};

use super::super::simulation::{Deed, Simulation};
use super::{put_config_map, specs};
use crate::world::{NAMESPACE, address, nodes, settings};

pub(in crate::simulator) const ALL: &[Deed] = &[
    Deed { name: "workflow submitted", most: 2, act: submit },
    Deed { name: "workflow terminated or stopped", most: 1, act: shut_down },
    Deed { name: "workflow suspended", most: 1, act: suspend },
    Deed { name: "workflows resumed", most: 3, act: resume },
    Deed { name: "workflow retried", most: 2, act: retry },
    Deed { name: "workflow deleted", most: 1, act: delete },
    Deed { name: "semaphore resized", most: 1, act: resize_semaphore },
    Deed { name: "workflow config edited", most: 5, act: edit_config },
    Deed { name: "workflow config broken", most: 1, act: break_config },
];

pub(in crate::simulator) fn begin(simulation: &mut Simulation) {
    edit_config(simulation);
    resize_semaphore(simulation);
    simulation.server.create(&Kind::TEMPLATE.at(NAMESPACE, "shared"), json!({"spec": specs::shared()})).unwrap();
    // It has the label of the first workflow, and is none of its business.
    let stranger =
        json!({"metadata": {"labels": {"workflows.argoproj.io/workflow": "w0"}}, "status": {"phase": "Succeeded"}});
    simulation.server.create(&Kind::POD.at(NAMESPACE, "stranger"), stranger).unwrap();
    (0..simulation.random.u8(1..=3)).for_each(|_| _ = submit(simulation));
    if simulation.random.u8(..4) == 0 {
        let random = &mut simulation.random;
        let spec = json!({
            "schedules": ["@every 15s"],
            "concurrencyPolicy": random.choice(["Allow", "Allow", "Forbid", "Replace"]),
            "successfulJobsHistoryLimit": random.u8(..2),
            "failedJobsHistoryLimit": random.u8(..2),
            "workflowSpec": specs::one_step(random.choice(["ok", "fail"]).unwrap()),
        });
        simulation.server.create(&Kind::CRON.at(NAMESPACE, "job"), json!({"spec": spec})).unwrap();
    }
}

/// Under the first name that is free, which may be that of one that was deleted.
fn submit(simulation: &mut Simulation) -> Option<String> {
    let name =
        (0..9).map(|number| format!("w{number}")).find(|name| simulation.server.get(&address(name)).is_none())?;
    simulation.server.create(&address(&name), specs::workflow(&mut simulation.random)).unwrap();
    Some(name)
}

/// One that was submitted by hand.
fn pick(simulation: &mut Simulation, is_fit: impl Fn(&Value) -> bool) -> Option<(Address, Rc<Value>)> {
    let all = simulation.server.all(Kind::WORKFLOW).into_iter();
    simulation.pick(all.filter(|(_, workflow)| workflow["metadata"]["ownerReferences"].is_null() && is_fit(workflow)))
}

fn is_finished(workflow: &Value) -> bool {
    workflow["metadata"]["labels"]["workflows.argoproj.io/completed"] == "true"
}

fn edit_spec(simulation: &mut Simulation, patch: &Value) -> Option<String> {
    let (address, _) = pick(simulation, |workflow| !is_finished(workflow))?;
    simulation.server.patch(&address, &json!({"spec": patch})).ok().map(|_| address.name)
}

fn shut_down(simulation: &mut Simulation) -> Option<String> {
    let strategy = simulation.random.choice(["Terminate", "Stop"]);
    edit_spec(simulation, &json!({"shutdown": strategy}))
}

fn suspend(simulation: &mut Simulation) -> Option<String> {
    edit_spec(simulation, &json!({"suspend": true}))
}

/// As `argo resume` does, by an edit of the status.
pub(super) fn resume(simulation: &mut Simulation) -> Option<String> {
    let mut resumed = Vec::new();
    for (address, workflow) in simulation.server.all(Kind::WORKFLOW).into_iter().filter(|(_, it)| !is_finished(it)) {
        let gates = nodes(&workflow).filter(|node| node["templateName"] == "gate" && node["type"] == "Suspend");
        let gates = Vec::from_iter(gates.filter(|node| node["phase"] == "Running"));
        let mut patch = json!({"spec": {"suspend": null}});
        for gate in &gates {
            let end = json!({"phase": "Succeeded", "finishedAt": format!("{:.0}", simulation.server.now)});
            patch["status"]["nodes"][gate["id"].as_str().unwrap()] = end;
        }
        if !gates.is_empty() || workflow["spec"]["suspend"] == true {
            simulation.server.patch(&address, &patch).unwrap();
            resumed.push(address.name);
        }
    }
    (!resumed.is_empty()).then(|| resumed.join(" "))
}

fn retry(simulation: &mut Simulation) -> Option<String> {
    let (address, stored) = pick(simulation, |it| is_finished(it) && it["status"]["phase"] != "Succeeded")?;
    let mut workflow = Workflow::from_json(Value::clone(&stored)).unwrap();
    rewind(&mut workflow, Options::default()).unwrap();
    simulation.server.write(&address, workflow.to_json()).ok().map(|_| address.name)
}

/// As often as not, another takes its name at once.
fn delete(simulation: &mut Simulation) -> Option<String> {
    let (address, _) = pick(simulation, |_| true)?;
    simulation.server.delete(&address);
    if simulation.random.bool() {
        submit(simulation);
    }
    Some(address.name)
}

/// Once the schedule has shown that it works in calm weather.
pub(super) fn end_schedule(simulation: &mut Simulation) {
    let address = Kind::CRON.at(NAMESPACE, "job");
    let last = simulation.server.get(&address).and_then(|cron| cron["status"]["lastScheduledTime"].as_str());
    if last.and_then(|time| time.parse::<Timestamp>().ok()) >= simulation.habits.calm_since {
        simulation.server.patch(&address, &json!({"spec": {"suspend": true}})).unwrap();
    }
}

fn resize_semaphore(simulation: &mut Simulation) -> Option<String> {
    let limit = simulation.random.u8(1..=2).to_string();
    put_config_map(simulation, &Kind::CONFIG_MAP.at(NAMESPACE, "limits"), &json!({"s": limit}));
    Some(limit)
}

/// Every container of a pod gets the same limit on memory, and each edition has another.
fn edit_config(simulation: &mut Simulation) -> Option<String> {
    let memory = format!("{}Mi", 100 + simulation.habits.next_edition());
    let container = json!({"resources": {"requests": {"memory": memory}, "limits": {"memory": memory}}}).to_string();
    let data = json!({
        "executor": container,
        "mainContainer": container,
        "parallelism": simulation.habits.limits_parallelism.then(|| simulation.random.u8(1..=2).to_string()),
        "failedPodRestart": format!("enabled: {}", simulation.habits.restarts_pods),
    });
    put_config_map(simulation, &settings().config_map, &data);
    Some(memory)
}

/// One half of it is sound.
fn break_config(simulation: &mut Simulation) -> Option<String> {
    let data = json!({
        "executor": "resources: {limits: {memory: 1Mi}}",
        "mainContainer": "resources: {requests: {memory: 512Mi}, limits: {memory: 1Mi}}",
    });
    put_config_map(simulation, &settings().config_map, &data);
    Some(String::new())
}

pub(super) fn mend_config(simulation: &mut Simulation) {
    let data = &simulation.server.get(&settings().config_map).unwrap()["data"];
    if data["executor"] != data["mainContainer"] {
        edit_config(simulation);
    }
}
