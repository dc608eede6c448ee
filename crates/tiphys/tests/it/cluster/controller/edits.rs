//! What others do to Workflows.

use serde_json::json;

use super::super::harness::Namespace;
use super::{assert_each_ran_once, journalled, only, shell, step, wait_for_event, wait_for_node, wait_for_notes};
use crate::support::node;

#[test]
#[ignore = "needs the test cluster"]
fn an_outside_edit_of_the_status_or_the_spec_stands() {
    let ns = Namespace::new("controller-edits");
    let _controller = ns.controller();
    let mut spec = journalled(&ns, &json!([[step("a", "note")], [step("b", "gate")], [step("c", "idle")]]));
    spec["onExit"] = "note".into();
    spec["templates"].as_array_mut().expect("a list").push(shell("idle", "sleep 600"));
    ns.submit("w", spec);
    wait_for_notes(&ns, 1);
    ns.patch("workflow w", json!({"metadata": {"labels": {"by": "hand"}}, "status": {"theirs": "kept"}}));

    let gate = wait_for_node(&ns, "w", "b", "phase", "Running");
    let id = gate["id"].as_str().expect("an id");
    ns.patch("workflow w", json!({"status": {"nodes": {id: {"phase": "Succeeded", "message": "by hand"}}}}));
    wait_for_node(&ns, "w", "c", "phase", "Running");
    ns.patch("workflow w", json!({"spec": {"shutdown": "Stop"}}));

    let workflow = ns.finished("w");
    assert_eq!(workflow["status"]["message"], "Stopped with strategy 'Stop'");
    assert_eq!(node(&workflow, "c")["outputs"]["exitCode"], "143");
    let theirs =
        [&workflow["metadata"]["labels"]["by"], &workflow["status"]["theirs"], &node(&workflow, "b")["message"]];
    assert_eq!(theirs, ["hand", "kept", "by hand"]);
    assert_eq!(workflow["spec"]["shutdown"], "Stop");
    assert_each_ran_once(&ns, 2);
}

#[test]
#[ignore = "needs the test cluster"]
fn a_malformed_workflow_ends_in_error_with_the_cause_and_the_others_go_on() {
    let ns = Namespace::new("controller-malformed");
    // One is there for the first list, and the others come through the watch.
    ns.submit("mistyped", "{entrypoint: main, templates: [{name: main, container: {image: i, command: not-a-list}}]}");
    let _controller = ns.controller();
    ns.finished("mistyped");
    let deep = format!("{}1{}", r#"{"a":"#.repeat(200), "}".repeat(200));
    let head = r#""apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow", "metadata": {"name": "deep"}"#;
    ns.kubectl_with_input("create --validate=false -f -", format!(r#"{{{head}, "spec": {{"templates": [{deep}]}}}}"#))
        .exits(0);
    ns.submit("invalid", "{entrypoint: absent, templates: [{name: main, suspend: {}}]}");
    ns.submit("good", only(&shell("main", "true")));
    ns.succeeded("good");

    let causes = [
        ("mistyped", "cannot unmarshal spec: spec.templates[0].container.command"),
        ("deep", "cannot unmarshal spec: spec: recursion limit"),
        ("invalid", "invalid spec: spec.entrypoint"),
    ];
    for (name, cause) in causes {
        ns.kubectl(&format!("wait workflow/{name} --for condition=Completed --timeout 120s")).exits(0);
        ns.kubectl(&format!("get workflow {name} -o jsonpath={{.status.phase}},{{.status.message}}"))
            .prints(&format!("Error,{cause}"));
    }
    assert!(wait_for_event(&ns, "WorkflowFailed").contains(" spec: "));
}
