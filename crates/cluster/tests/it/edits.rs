//! Others write the Workflow too.

use serde_json::{Value, json};
use tiphys_api::json::Json;
use tiphys_api::names::label;
use tiphys_api::workflow::Workflow;
use tiphys_cluster::seam::{Controller, Kind, Request};
use tiphys_workflow::retry::{Options, rewind};

use crate::world::{World, address, chain, in_rough_weather, message, node, nodes};

#[test]
fn edits_at_any_moment_stand_and_so_do_unknown_fields() {
    in_rough_weather(|world| {
        world.submit("w", &chain(&["ok", "ok", "ok", "ok"]));
        for number in 0..6 {
            world.dawdle(6);
            let field = json!({format!("f{number}"): "theirs"});
            world.edit("w", &json!({"metadata": {"labels": field}, "spec": field, "status": field}));
        }
        world.until_node("w", "s3", "phase", "");
        world.edit("w", &json!({"status": {"nodes": {"w": {"note": "theirs"}}}}));
        let workflow = world.ends("w", "Succeeded");
        for part in [&workflow["metadata"]["labels"], &workflow["spec"], &workflow["status"]] {
            assert!((0..6).all(|number| part[format!("f{number}")] == "theirs"), "{part:#}");
        }
        assert_eq!(node(&workflow, "w")["note"], "theirs");
        world.assert_no_step_ran_twice();
        world.tidies_up();
    });
}

#[test]
fn a_node_that_is_resumed_in_the_status_lets_the_run_go_on() {
    in_rough_weather(|world| {
        world.submit("w", &chain(&["ok", "gate", "ok"]));
        world.until_node("w", "s1", "phase", "Running");
        let gate = node(world.workflow("w"), "s1")["id"].as_str().unwrap().to_owned();
        world.edit("w", &json!({"status": {"nodes": {gate: {"phase": "Succeeded", "message": "by hand"}}}}));
        assert_eq!(node(&world.ends("w", "Succeeded"), "s1")["message"], "by hand");
        assert_eq!(world.kubelet.runs.values().collect::<Vec<_>>(), [&1, &1]);
    });
}

#[test]
fn a_suspended_workflow_starts_nothing_until_it_is_resumed() {
    let mut world = World::calm();
    world.submit("w", &chain(&["ok", "ok"]));
    world.until(|world| world.count(Kind::POD) == 1);
    world.edit("w", &json!({"spec": {"suspend": true}}));
    world.until_node("w", "s0", "phase", "Succeeded");
    world.wait(10);
    assert_eq!(world.count(Kind::POD), 1);
    world.edit("w", &json!({"spec": {"suspend": null}}));
    world.ends("w", "Succeeded");
}

#[test]
fn a_shutdown_at_any_moment_leaves_no_pod_alive() {
    in_rough_weather(|world| {
        let steps = "[[{name: a, template: ok}], [{name: b, template: forever, withItems: [1, 2, 3]}]]";
        world.submit("w", &format!("templates: [{{name: main, steps: {steps}}}]"));
        world.dawdle(24);
        world.edit("w", &json!({"spec": {"shutdown": "Terminate"}}));
        assert_eq!(message(&world.ends("w", "Failed")), "Stopped with strategy 'Terminate'");
        world.tidies_up();
    });
}

#[test]
fn a_workflow_that_is_ended_from_outside_keeps_that_outcome_and_loses_its_pods() {
    in_rough_weather(|world| {
        world.submit("w", &chain(&["forever"]));
        world.until_node("w", "s0", "phase", "Running");
        world.edit("w", &json!({"status": {"phase": "Failed", "message": "theirs"}}));
        assert_eq!(message(&world.ends("w", "Failed")), "theirs");
        world.tidies_up();
    });
}

#[test]
fn nothing_from_before_a_retry_decides_the_new_attempt() {
    in_rough_weather(|world| {
        world.submit("w", &chain(&["ok", "fail", "ok"]));
        let mut workflow = Workflow::from_json(world.ends("w", "Failed")).unwrap();
        world.dawdle(8);
        // Argo's verb also deletes the pods, but not the results. Others do neither.
        rewind(&mut workflow, Options::default()).unwrap();
        world.kubelet.healed = true;
        world.model.server.write(&address("w"), workflow.to_json()).unwrap();
        if world.model.random.bool() {
            world.dawdle(4);
            world.restart();
        }
        world.ends("w", "Succeeded");
        assert_eq!(world.kubelet.runs.values().collect::<Vec<_>>(), [&1, &2, &1]);
        world.tidies_up();
    });
}

#[test]
fn a_workflow_that_takes_the_name_of_a_deleted_one_takes_nothing_else() {
    in_rough_weather(|world| {
        world.submit("w", &chain(&["fail"]));
        world.until(|world| world.count(Kind::RESULT) == 1);
        world.dawdle(12);
        world.model.server.delete(&address("w"));
        world.kubelet.healed = true;
        world.submit("w", &chain(&["fail"]));
        world.ends("w", "Succeeded");
        assert_eq!(world.kubelet.runs.values().collect::<Vec<_>>(), [&2]);
        world.tidies_up();
    });
}

#[test]
fn the_end_mark_of_another_workflow_is_no_retry() {
    let mut world = World::calm();
    world.submit("w", &chain(&["forever"]));
    world.until_node("w", "s0", "phase", "Running");
    world.edit("w", &json!({"metadata": {"annotations": {"tiphys.dev/ended": "another-uid"}}}));
    world.wait(10);
    assert!(!world.model.requests.iter().any(|request| matches!(request, Request::Delete { .. })));
    world.assert_no_step_ran_twice();
}

#[test]
fn a_deleted_workflow_that_a_finalizer_holds_ends_and_loses_its_pods() {
    in_rough_weather(|world| {
        world.submit("w", &chain(&["forever"]));
        world.until_node("w", "s0", "phase", "Running");
        world.edit("w", &json!({"metadata": {"deletionTimestamp": "2026-01-02T03:04:05Z", "finalizers": ["theirs"]}}));
        assert_eq!(message(&world.ends("w", "Error")), "the workflow was deleted");
        world.tidies_up();
    });
}

fn status_patches(world: &World) -> impl Iterator<Item = &Value> {
    world.model.requests.iter().filter_map(|request| match request {
        Request::Patch(address, patch) if address.kind == Kind::WORKFLOW => Some(patch),
        _ => None,
    })
}

#[test]
fn writes_are_few_and_conditional_and_their_echo_wakes_nothing() {
    let mut world = World::calm();
    world.submit("w", "templates: [{name: main, steps: [[{name: a, template: ok, withSequence: {count: '60'}}]]}]");
    world.ends("w", "Succeeded");
    world.tidies_up();
    let patches: Vec<_> = status_patches(&world).collect();
    assert!(patches.len() < 20, "{} writes", patches.len());
    assert!(patches.iter().all(|patch| patch["metadata"]["resourceVersion"].is_string() && patch["spec"].is_null()));
    assert!(nodes(patches[patches.len() - 1]).count() < 10);
    assert_eq!(
        world.model.requests.iter().filter(|request| matches!(request, Request::List(_) | Request::Glance(_))).count(),
        1
    );
}

#[test]
fn a_slow_status_write_holds_up_no_pod_and_a_pod_is_labelled_only_after_it() {
    let mut world = World::calm();
    world.submit("w", &chain(&["ok", "ok", "ok"]));
    world.until(|world| world.count(Kind::POD) == 1);
    world.model.weather.patch = 1_000_000_000;
    world.until(|world| world.kubelet.runs.len() == 3);
    assert_eq!(node(world.workflow("w"), "s1"), &Value::Null);
    let labelled = |request: &Request| matches!(request, Request::Patch(address, _) if address.kind == Kind::POD);
    assert!(!world.model.requests.iter().any(labelled));
    assert_eq!(world.workflow("w")["metadata"]["labels"][label::COMPLETED], "false");
}

#[test]
fn winding_down_stores_what_is_known_and_starts_nothing() {
    let mut world = World::calm();
    world.submit("w", &chain(&["ok", "ok"]));
    world.until(|world| world.kubelet.runs.len() == 1);
    world.model.controller.as_mut().unwrap().wind_down();
    world.until_node("w", "s0", "phase", "Succeeded");
    assert!(world.model.controller.as_ref().unwrap().is_flushed());
    assert_eq!(world.count(Kind::POD), 1);
    world.restart();
    world.ends("w", "Succeeded");
}
