//! What a workflow needs in order to start, and what keeps it from starting.

use serde_json::{Value, json};
use tiphys_api::names::label;
use tiphys_cluster::seam::Kind;

use crate::world::{NAMESPACE, World, address, chain, in_rough_weather, message, node, spec};

fn saying(words: &str) -> Value {
    let arguments = json!({"parameters": [{"name": "say", "value": words}]});
    let main = json!({"name": "main", "steps": [[{"name": "inner", "template": "ok", "arguments": arguments}]]});
    json!({"spec": spec(&json!({"templates": [main]}).to_string())})
}

#[test]
fn what_was_applied_an_instant_before_is_found_as_it_was_applied() {
    in_rough_weather(|world| {
        world.create(Kind::TEMPLATE, "edited", saying("old"));
        world.dawdle(20);
        world
            .model
            .server
            .patch(&Kind::TEMPLATE.at(NAMESPACE, "edited"), &saying("{{workflow.parameters.p}}"))
            .unwrap();
        let parameters = json!({"metadata": {"labels": {label::CONFIG_MAP_TYPE: "Parameter"}}, "data": {"p": "new"}});
        world.create(Kind::CONFIG_MAP, "parameters", parameters);
        world.create(Kind::CONFIG_MAP, "limits", json!({"data": {"one": "1"}}));
        let outer = "
            synchronization: {semaphores: [{configMapKeyRef: {name: limits, key: one}}]}
            arguments: {parameters: [{name: p, valueFrom: {configMapKeyRef: {name: parameters, key: p}}}]}
            templates: [{name: main, steps: [[{name: a, templateRef: {name: edited, template: main}}]]}]";
        world.model.server.create(&Kind::CLUSTER_TEMPLATE.at("", "outer"), json!({"spec": spec(outer)})).unwrap();
        world.create(
            Kind::WORKFLOW,
            "w",
            json!({"spec": {"workflowTemplateRef": {"name": "outer", "clusterScope": true}}}),
        );
        assert_eq!(node(&world.ends("w", "Succeeded"), "inner")["outputs"]["result"], "new");
    });
}

#[test]
fn a_workflow_that_cannot_run_ends_in_error_with_the_cause_and_the_others_go_on() {
    let mut world = World::calm();
    world.create(Kind::TEMPLATE, "broken", json!({"spec": {"templates": 3}}));
    world.create(Kind::CONFIG_MAP, "plain", json!({"data": {"p": "1"}}));
    let with =
        |settings: &str| json!({"spec": spec(&format!("{{{settings}, templates: [{{name: main, suspend: {{}}}}]}}"))});
    let cases = [
        (json!({"spec": {"templates": "none"}}), "cannot unmarshal spec: spec.templates: expected"),
        (json!({"spec": {"entrypoint": "absent"}}), "invalid spec: "),
        (json!({"spec": {"workflowTemplateRef": {"name": "broken"}}}), "WorkflowTemplate team/broken cannot be used"),
        (json!({"status": {"phase": "Running", "compressedNodes": "AAAA"}}), "status.compressedNodes: it is not valid"),
        (json!({"status": {"phase": "Running", "offloadNodeStatusVersion": "1"}}), "names no database"),
        (with("artifactRepositoryRef: {key: absent}"), "failed to find any artifact repository"),
        (
            with("arguments: {parameters: [{name: p, valueFrom: {configMapKeyRef: {name: plain, key: p}}}]}"),
            "ConfigMap team/plain lacks the label",
        ),
    ];
    for (number, (object, _)) in cases.iter().enumerate() {
        world.create(Kind::WORKFLOW, &format!("bad-{number}"), object.clone());
    }
    world.submit("good", &chain(&["ok"]));
    world.ends("good", "Succeeded");
    for (number, (object, cause)) in cases.iter().enumerate() {
        let workflow = world.ends(&format!("bad-{number}"), "Error");
        assert!(message(&workflow).contains(cause), "{}", message(&workflow));
        assert_eq!(workflow["spec"], object["spec"]);
    }
    world.tidies_up();
    assert_eq!(world.events("WorkflowFailed").len(), cases.len());
}

#[test]
fn a_controller_runs_only_the_workflows_of_its_instance() {
    let mut world = World::calm();
    world.settings.instance_id = Some("ours".to_owned());
    world.restart();
    for (name, id) in [("ours", json!("ours")), ("theirs", json!("theirs")), ("nobodys", Value::Null)] {
        world.submit(name, &chain(&["ok"]));
        world.edit(name, &json!({"metadata": {"labels": {label::CONTROLLER_INSTANCE_ID: id}}}));
    }
    world.ends("ours", "Succeeded");
    world.tidies_up();
    assert_eq!([&world.workflow("theirs")["status"], &world.workflow("nobodys")["status"]], [&Value::Null; 2]);
}

#[test]
fn events_tell_of_phases_and_name_what_has_no_effect_once() {
    let mut world = World::calm();
    let steps = "[[{name: a, template: ok}], [{name: b, template: fail}]]";
    let settings = "colour: red";
    world.submit("w", &format!("{{{settings}, templates: [{{name: main, steps: {steps}}}]}}"));
    world.until_node("w", "a", "phase", "Succeeded");
    world.edit("w", &json!({"metadata": {"labels": {"edited": "yes"}}}));
    world.ends("w", "Failed");
    world.tidies_up();
    let warnings = ["unknown field spec.colour has no effect"];
    let mut given = world.events("WorkflowWarning");
    given.sort_unstable();
    assert_eq!(given, warnings);
    assert_eq!(world.events("WorkflowRunning"), ["Workflow Running"]);
    assert!(world.events("WorkflowNodeRunning").contains(&"Running node w[0].a"));
    assert!(world.events("WorkflowNodeSucceeded").contains(&"Succeeded node w[0].a"));
    assert!(world.events("WorkflowNodeFailed").contains(&"Failed node w[1].b: main: Error (exit code 1)"));
    assert_eq!(world.events("WorkflowFailed").len(), 1);
}

/// A loop of steps with inputs of 40 KB each.
fn large(count: usize, input: &str) -> String {
    let arguments = json!({"parameters": [{"name": "say", "value": input}]});
    let step = json!({"name": "a", "template": "idle", "withSequence": {"count": count}, "arguments": arguments});
    let container = json!({"image": "i", "command": ["c"], "args": ["ok"]});
    let idle = json!({"name": "idle", "inputs": {"parameters": [{"name": "say"}]}, "container": container});
    json!({"templates": [{"name": "main", "steps": [[step]]}, idle]}).to_string()
}

#[test]
fn a_large_status_is_compressed_and_survives_a_restart() {
    let mut world = World::calm();
    world.submit("w", &large(45, &"x".repeat(40_000)));
    world.until(|world| !world.kubelet.runs.is_empty());
    world.restart();
    let status = &world.ends("w", "Succeeded")["status"];
    assert!(status["nodes"].is_null() && status["compressedNodes"].is_string());
    assert_eq!(status["progress"], "45/45");
    world.assert_no_step_ran_twice();
}

#[test]
fn a_status_that_cannot_be_stored_ends_the_run_and_says_why() {
    let mut world = World::calm();
    let noise: String = (0..40_000).map(|_| world.model.random.alphanumeric()).collect();
    world.submit("w", &large(45, &noise));
    assert!(
        message(&world.ends("w", "Error")).starts_with("workflow is longer than maximum allowed size: its 47 nodes")
    );
    world.tidies_up();
}

#[test]
fn a_flood_that_is_deleted_before_it_starts_holds_up_nothing() {
    let (mut world, names) = (World::calm(), (0..1000).map(|number| format!("w{number}")).collect::<Vec<_>>());
    names.iter().for_each(|name| world.submit(name, &chain(&["ok"])));
    world.until(|world| world.count(Kind::POD) > 0);
    assert!(names.iter().filter(|name| world.workflow(name)["status"].is_null()).count() > 500, "most are in line");
    names.iter().for_each(|name| world.model.server.delete(&address(name)));
    world.submit("next", &chain(&["ok"]));
    let began = world.model.server.now;
    world.ends("next", "Succeeded");
    assert!(world.model.server.now.duration_since(began).as_secs() < 15);
}
