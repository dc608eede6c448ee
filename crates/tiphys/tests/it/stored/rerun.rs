//! `retry`, `resubmit` and `node set` on this machine. The tests on a cluster go through the same stories.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Home, Outcome, eventually, node};

/// Runs `tiphys` with these words, wherever the workflow is.
pub(crate) type Tiphys<'a> = &'a dyn Fn(&str) -> Outcome;

/// A nested loop, and beside it steps that do and do not depend on `greeting`. Each run of a step leaves its id in the
/// journal, and fails if there is a file `journal/fail-ID`.
pub(crate) fn nested_loop(home: &Home, failing: &[&str]) -> Value {
    fs::create_dir_all(home.path("journal")).expect("the folder is writable");
    failing.iter().for_each(|id| home.write(&format!("journal/fail-{id}"), ""));
    let call = |name: &str, id: &str, text: &str, depends: &str| {
        let parameters = json!([{"name": "id", "value": id}, {"name": "text", "value": text}]);
        json!({"name": name, "template": "note", "depends": depends, "arguments": {"parameters": parameters}})
    };
    let item = json!({"name": "leaf", "template": "note", "withItems": [1, 2], "arguments": {"parameters": [
        {"name": "id", "value": "{{inputs.parameters.letter}}{{item}}"}, {"name": "text", "value": ""},
    ]}});
    let letter = json!({"parameters": [{"name": "letter", "value": "{{item}}"}]});
    let script = format!(
        "cd {}; id={{{{inputs.parameters.id}}}}; echo $id >> lines; echo {{{{inputs.parameters.text}}}}; [ ! -e fail-$id ]",
        home.path("journal").display()
    );
    json!({
        "entrypoint": "main",
        "arguments": {"parameters": [{"name": "greeting", "value": "hello"}]},
        "templates": [
            {"name": "main", "dag": {"tasks": [
                {"name": "outer", "template": "inner", "withItems": ["a", "b"], "arguments": letter},
                call("reader", "reader", "{{workflow.parameters.greeting}}", ""),
                call("follower", "follower", "", "reader"),
                call("consumer", "consumer", "{{tasks.reader.outputs.result}}", "reader"),
                call("last", "last", "{{tasks.consumer.outputs.result}}", "outer && consumer"),
            ]}},
            {"name": "inner", "inputs": {"parameters": [{"name": "letter"}]}, "steps": [[item]]},
            {"name": "note", "inputs": {"parameters": [{"name": "id"}, {"name": "text"}]},
             "script": {"image": "busybox:1.37", "command": ["sh"], "source": script}},
        ],
    })
}

/// The steps that have run since the last call, in the order of their ids.
pub(crate) fn ran(home: &Home) -> String {
    let text = fs::read_to_string(home.path("journal/lines")).unwrap_or_default();
    home.write("journal/lines", "");
    let mut ids: Vec<_> = text.lines().collect();
    ids.sort_unstable();
    ids.join(" ")
}

pub(crate) fn heal(home: &Home, id: &str) {
    fs::remove_file(home.path(&format!("journal/fail-{id}"))).expect("it was failing");
}

/// `wf` is a [`nested_loop`] that has failed at `a1` and `b2`.
pub(crate) fn retry_story(home: &Home, tiphys: Tiphys<'_>) {
    assert_eq!(ran(home), "a1 a2 b1 b2 consumer follower reader");
    tiphys("retry wf -p greeting").exits(2).says("NAME=VALUE");
    heal(home, "a1");
    tiphys("retry wf --wait -p greting=x").exits(1).says("did you mean greeting");
    assert_eq!(ran(home), "a1 b2");

    heal(home, "b2");
    tiphys("retry wf --wait -p greeting=bye").exits(0);
    assert_eq!(ran(home), "b2 consumer last reader");
    assert_eq!(node(&tiphys("get wf -o json").exits(0).json(), "consumer")["outputs"]["result"], "bye");
    tiphys("retry wf").exits(2).says("succeeded").says("--restart-successful");

    // The success that it reported a moment ago must not stand for this run.
    home.write("journal/fail-last", "");
    tiphys("retry wf --wait --restart-successful --node-field-selector displayName=last").exits(1);
    assert_eq!(ran(home), "last");
}

/// Goes on where [`retry_story`] ends.
pub(crate) fn resubmit_story(home: &Home, tiphys: Tiphys<'_>) {
    heal(home, "last");
    let name = tiphys("resubmit wf --memoized --wait -o json").exits(0).json()["metadata"]["name"].clone();
    assert_eq!(ran(home), "last");
    let name = name.as_str().expect("a name");
    let copy = tiphys(&format!("get {name} -o json")).exits(0).json();
    assert_eq!(node(&copy, "last")["inputs"]["parameters"][1]["value"], "bye");
    assert_eq!(copy["metadata"]["labels"]["workflows.argoproj.io/resubmitted-from-workflow"], "wf");
    tiphys(&format!("resubmit {name} --memoized")).exits(2).says("must be Failed or Error");

    tiphys("resubmit wf --wait -p greeting=again").exits(0);
    assert_eq!(ran(home), "a1 a2 b1 b2 consumer follower last reader");
}

pub(crate) const APPROVALS: &str = "
  entrypoint: main
  templates:
    - name: main
      steps: [[{name: ask, template: ask}, {name: veto, template: gate, continueOn: {failed: true}}]]
      outputs: {parameters: [{name: go, valueFrom: {parameter: '{{steps.ask.outputs.parameters.go}}'}}]}
    - {name: gate, suspend: {}}
    - name: ask
      suspend: {}
      outputs: {parameters: [{name: go, globalName: verdict, enum: ['yes', 'no'], valueFrom: {supplied: {}}}]}";

/// `wf` has been started from [`APPROVALS`].
pub(crate) fn approval_story(tiphys: Tiphys<'_>) {
    let shows = |text: &str, times: usize| tiphys("get wf -o json").stdout.matches(text).count() >= times;
    assert!(eventually(|| shows("\"Suspend\"", 2)));
    let set = |words: &str| tiphys(&format!("node set wf --node-field-selector displayName=ask {words}"));
    set("-p go=perhaps").exits(2).says("must be one of yes, no");
    set("--phase Running").exits(2).says("Succeeded, Failed or Error");
    set("-p go=yes -m checked").exits(0);
    set("-p go=no").exits(2).says("set already");
    tiphys("stop wf --node-field-selector displayName=veto --message vetoed").exits(0);
    assert!(eventually(|| shows("vetoed", 1)));
    tiphys("resume wf").exits(0);
    tiphys("wait wf").exits(0);

    let workflow = tiphys("get wf -o json").exits(0).json();
    assert_eq!([&node(&workflow, "veto")["phase"], &node(&workflow, "ask")["message"]], ["Failed", "checked"]);
    assert_eq!(node(&workflow, "wf")["outputs"]["parameters"][0]["value"], "yes");
    assert_eq!(workflow["status"]["outputs"]["parameters"], json!([{"name": "verdict", "value": "yes"}]));
}

const RUN: &str = "run wf.yaml --runtime process";

#[test]
fn a_retry_runs_only_what_failed_or_depends_on_a_new_parameter() {
    let home = Home::new();
    home.workflow(&format!(" {}", nested_loop(&home, &["a1", "b2"])));
    home.tiphys(RUN).exits(1);
    let tiphys = |words: &str| home.tiphys(&format!("{words} --local"));
    retry_story(&home, &tiphys);
    resubmit_story(&home, &tiphys);
}

#[test]
fn a_memoized_copy_has_the_artifacts_of_a_run_that_is_since_deleted() {
    let home = Home::new();
    home.workflow(
        "
  entrypoint: main
  arguments: {parameters: [{name: code, value: 1}]}
  templates:
    - name: main
      steps:
        - [{name: make, template: make}]
        - [{name: use, template: use, arguments: {artifacts: [{name: a, from: '{{steps.make.outputs.artifacts.a}}'}]}}]
    - name: make
      container: {image: busybox, command: [sh, -c, 'echo made > /tmp/a']}
      outputs: {artifacts: [{name: a, path: /tmp/a}]}
    - name: use
      inputs: {artifacts: [{name: a, path: /tmp/a}]}
      container: {image: busybox, command: [sh, -c, 'cat /tmp/a; exit {{workflow.parameters.code}}']}",
    );
    home.tiphys(RUN).exits(1);
    home.tiphys("resubmit --local wf --memoized").exits(1);
    home.tiphys("delete --local wf").exits(0);
    home.tiphys("retry --local @latest -p code=0 --context any").exits(0).says("use | made");
}

#[test]
fn suspended_steps_are_given_outputs_rejected_and_resumed() {
    let home = Home::new();
    home.workflow(APPROVALS);
    let run = home.start(RUN);
    approval_story(&|words| home.tiphys(&format!("{words} --local")));
    run.wait().exits(0);
}
