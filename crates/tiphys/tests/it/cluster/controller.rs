//! The controller on a real cluster.

mod chaos;
mod config;
mod edits;
mod failover;
mod pods;
mod policy;
mod proxy;
mod rerun;
mod slow_writes;
mod takeover;

use std::collections::BTreeMap;
use std::fs;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::harness::{Namespace, from_script};
use crate::support::{eventually, node};

const BUSYBOX: &str = "busybox:1.37";

fn shell(name: &str, script: &str) -> Value {
    json!({"name": name, "container": {"image": BUSYBOX, "command": ["sh", "-c", script]}})
}

/// A spec of one template.
fn only(template: &Value) -> Value {
    json!({"entrypoint": template["name"], "templates": [template]})
}

fn step(name: &str, template: &str) -> Value {
    json!({"name": name, "template": template})
}

/// A spec with these groups of steps. Each run of the template `note` leaves a line in the namespace's journal, and
/// `gate` is a suspend template.
fn journalled(ns: &Namespace, groups: &Value) -> Value {
    let mut note = shell("note", "echo {{pod.name}} >> /journal/lines; while [ -e /journal/hold ]; do sleep 0.1; done");
    note["container"]["volumeMounts"] = json!([{"name": "journal", "mountPath": "/journal"}]);
    json!({
        "entrypoint": "main",
        "volumes": [{"name": "journal", "hostPath": {"path": ns.home.path("journal"), "type": "DirectoryOrCreate"}}],
        "templates": [{"name": "main", "steps": groups}, note, {"name": "gate", "suspend": {}}],
    })
}

fn chain_of_notes(ns: &Namespace, length: usize) -> Value {
    journalled(ns, &(0..length).map(|at| json!([step(&format!("s{at}"), "note")])).collect())
}

fn journal(ns: &Namespace) -> Vec<String> {
    fs::read_to_string(ns.home.path("journal/lines")).unwrap_or_default().lines().map(str::to_owned).collect()
}

/// Submits a chain `w`, and keeps its first step running until `meanwhile` is done.
#[track_caller]
fn during_first_step(ns: &Namespace, length: usize, meanwhile: impl FnOnce()) {
    fs::create_dir_all(ns.home.path("journal")).expect("the folder is writable");
    ns.home.write("journal/hold", "");
    ns.submit("w", chain_of_notes(ns, length));
    wait_for_notes(ns, 1);
    meanwhile();
    fs::remove_file(ns.home.path("journal/hold")).expect("it was written");
}

#[track_caller]
fn wait_for_notes(ns: &Namespace, count: usize) {
    assert!(eventually(|| journal(ns).len() >= count), "only these steps ran: {:?}", journal(ns));
}

#[track_caller]
fn assert_each_ran_once(ns: &Namespace, steps: usize) {
    let mut runs = BTreeMap::<_, usize>::new();
    journal(ns).into_iter().for_each(|pod| *runs.entry(pod).or_default() += 1);
    assert!(runs.len() == steps && runs.values().all(|&count| count == 1), "{runs:#?}");
}

/// The node of this display name, once a field of it holds `text`.
#[track_caller]
fn wait_for_node(ns: &Namespace, workflow: &str, name: &str, field: &str, text: &str) -> Value {
    let holds = |node: &Value| node["displayName"] == name && node[field].as_str().is_some_and(|it| it.contains(text));
    let found = ns.wait_for("workflow", workflow, |workflow| nodes(workflow).any(holds));
    node(&found, name).clone()
}

/// Only for a test with a cluster of its own. The cluster's script starts the server again.
fn kill_api_server() {
    let pid = fs::read_to_string(from_script("CLUSTER_DIR").join("kube-apiserver.pid")).expect("it has a pid file");
    let pid = pid.trim().parse().ok().and_then(Pid::from_raw).expect("a pid");
    kill_process(pid, Signal::KILL).expect("it is of this test's own cluster");
}

fn nodes(workflow: &Value) -> impl Iterator<Item = &Value> {
    workflow["status"]["nodes"].as_object().into_iter().flat_map(|nodes| nodes.values())
}

/// The message of the first event with this reason.
#[track_caller]
fn wait_for_event(ns: &Namespace, reason: &str) -> String {
    let event = ns.watch(&format!("events --field-selector reason={reason}")).until(|_| true);
    event["message"].as_str().unwrap_or_default().to_owned()
}
