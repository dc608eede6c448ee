//! `tiphys why --local`.

use serde_json::{Value, json};

use crate::support::{Home, eventually};

#[test]
fn each_step_that_waits_says_what_for() {
    let home = Home::new();
    home.workflow(
        "
  entrypoint: main
  arguments: {parameters: [{name: nap, value: 1h}]}
  templates:
  - name: main
    dag:
      tasks:
      - {name: holder, template: locked}
      - {name: second, template: locked}
      - {name: flaky, template: flaky}
      - {name: wide, template: wide}
      - {name: last, template: ask, depends: holder && (flaky || wide)}
  - {name: locked, synchronization: {mutexes: [{name: m}]}, steps: [[{name: ask, template: ask}], [{name: then, template: ask}]]}
  - {name: ask, suspend: {}, outputs: {parameters: [{name: answer, valueFrom: {supplied: {}}}]}}
  - name: flaky
    retryStrategy: {limit: 2, backoff: {duration: 1h}}
    container: {image: busybox, command: [sh, -c, 'exit 3']}
  - name: wide
    parallelism: 1
    inputs: {parameters: [{name: all, value: '[\"a\", \"b\", \"c\"]'}]}
    steps: [[{name: item, withParam: '{{inputs.parameters.all}}', inline: {steps: [[{name: nap, inline: {suspend: {duration: '{{workflow.parameters.nap}}'}}}]]}}]]",
    );
    let _run = home.start("run wf.yaml --runtime process");
    let mut waits = Value::Null;
    assert!(eventually(|| {
        let outcome = home.tiphys("why --local @latest -o json");
        waits = serde_json::from_str::<Value>(&outcome.stdout).unwrap_or_default()["waits"].take();
        waits.to_string().contains("Backoff")
    }));
    let reason = |step: &str| {
        let found = waits.as_array().unwrap().iter().find(|wait| wait["step"] == step);
        found.unwrap_or_else(|| panic!("nothing of {step} in {waits:#}"))["reason"].clone()
    };
    assert_eq!(reason("holder.ask"), json!({"kind": "Approval", "asks": ["answer"]}));
    assert_eq!(reason("holder.then"), json!({"kind": "Dependencies", "on": ["holder.ask"], "count": 1}));
    assert_eq!(reason("last")["on"], json!(["holder", "flaky", "wide"]));
    assert_eq!(reason("second")["lock"], "default/Mutex/m");
    assert_eq!(
        (&reason("flaky")["attempt"], &reason("flaky")["lastFailure"]),
        (&json!(2), &json!("main: Error (exit code 3)"))
    );
    assert!(reason("wide.item(0:a).nap")["until"].is_string());
    let full = json!({"kind": "Parallelism", "scope": "Template", "limit": 1, "running": ["wide.item(0:a)"]});
    assert_eq!(reason("wide.item (2 more)"), full);
    assert_eq!(waits.as_array().unwrap().len(), 7);
    let said = home.tiphys("why --local @latest").exits(0).prints("last waits for holder, flaky, wide");
    said.prints("second waits for the lock default/Mutex/m (limit 1), held by default/").prints("tiphys resume");
}

#[test]
fn a_failed_run_gives_its_first_cause_and_the_end_of_that_log() {
    let home = Home::new();
    home.workflow(
        "
  entrypoint: main
  templates:
  - name: main
    steps:
    - [{name: tolerated, template: fail, continueOn: {failed: true}}]
    - [{name: build, template: fail}]
  - {name: fail, container: {image: busybox, command: [sh, -c, 'seq 100; echo {{node.name}} broke; exit 3']}}",
    );
    home.tiphys("run wf.yaml --runtime process").exits(1);
    let said =
        home.tiphys("why --local @latest").exits(0).prints("build: main: Error (exit code 3)").prints("build broke");
    assert!(!said.stdout.contains("tolerated") && !said.stdout.contains("│ 1\n"), "{}", said.stdout);
}
