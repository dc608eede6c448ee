//! Workflows that pass from Argo's controller to ours, and back, while they run.

mod real;
mod written;

use std::fs;

use serde_json::Value;
use tiphys_api::manifest;

use super::super::harness::Namespace;
use super::{journal, nodes};
use crate::support::eventually;

/// Each step adds its `line` to the journal, and then waits for the file that `until` names.
const TEMPLATES: &str = r#"
- name: work
  inputs: &inputs {parameters: [{name: line}, {name: until, value: lines}]}
  container: &container
    image: busybox:1.37
    command: [sh, -c, "echo {{inputs.parameters.line}} | tee -a lines >/tmp/out; until [ -e {{inputs.parameters.until}} ]; do sleep 0.2; done"]
    workingDir: /journal
    volumeMounts: [{name: journal, mountPath: /journal}]
  outputs: {parameters: [{name: out, valueFrom: {path: /tmp/out}}]}
- name: alone
  synchronization: {mutexes: [{name: of-step}]}
  retryStrategy: {limit: 1}
  inputs: *inputs
  container: *container
- name: daemon
  daemon: true
  inputs: *inputs
  container: *container
- name: flaky
  retryStrategy: {limit: 2, backoff: {duration: 1s}}
  container:
    <<: *container
    command: [sh, -c, "echo attempt-{{retries}} >>lines; until [ {{retries}} != 1 -o -e late ]; do sleep 0.2; done; [ {{retries}} = 2 ]"]
- name: gate
  suspend: {}
"#;

/// A spec, given the body of its first template and its other fields, in YAML.
fn spec(ns: &Namespace, body: &str, others: &str) -> Value {
    let journal = ns.home.path("journal");
    fs::create_dir_all(&journal).expect("the folder is writable");
    let volumes = format!("volumes: [{{name: journal, hostPath: {{path: {}}}}}]", journal.display());
    let text = format!("entrypoint: main\n{volumes}\n{others}\ntemplates:\n- {{name: main, {body}}}{TEMPLATES}");
    manifest::parse_value(&text).expect("the spec is YAML")
}

/// A step or a task, in YAML.
fn call(name: &str, template: &str, line: &str, until: &str) -> String {
    let arguments = format!("{{parameters: [{{name: line, value: '{line}'}}, {{name: until, value: {until}}}]}}");
    format!("name: {name}, template: {template}, arguments: {arguments}")
}

/// One that ends at once.
fn note(name: &str, line: &str) -> String {
    call(name, "work", line, "lines")
}

/// One step after another.
fn chain(steps: &[&str]) -> String {
    format!("steps: [{}]", steps.iter().map(|step| format!("[{{{step}}}]")).collect::<Vec<_>>().join(", "))
}

fn open(ns: &Namespace, file: &str) {
    ns.home.write(&format!("journal/{file}"), "");
}

#[track_caller]
fn assert_ran(ns: &Namespace, expected: &[&str]) {
    let (mut lines, mut expected) = (journal(ns), expected.to_vec());
    lines.sort();
    expected.sort_unstable();
    assert_eq!(lines, expected);
}

/// The controller is done with every node and pod of a workflow that has ended.
#[track_caller]
fn assert_settled(ns: &Namespace, workflow: &Value) {
    for node in nodes(workflow) {
        assert!(node["finishedAt"].is_string() && node["taskResultSynced"] != false, "{node:#}");
    }
    let words =
        format!("pods -l workflows.argoproj.io/workflow={}", workflow["metadata"]["name"].as_str().expect("a name"));
    let is_let_go = |pod: &Value| {
        pod["metadata"]["labels"]["workflows.argoproj.io/completed"] == "true"
            && pod["metadata"]["finalizers"].is_null()
    };
    let are_let_go = || ns.get(&words)["items"].as_array().expect("a list").iter().all(is_let_go);
    assert!(eventually(are_let_go), "{}", ns.kubectl(&format!("get {words} --show-labels")).stdout);
}
