//! What can befall a pod, a claim or a budget.

use jiff::SignedDuration;
use serde_json::{Value, json};
use tiphys_cluster::seam::{Address, ApiError, Kind};

use crate::kubelet::has_ended;
use crate::world::{World, chain, in_rough_weather, message, node};

const CLAIM: &str = "volumeClaimTemplates: [{metadata: {name: work}, spec: {accessModes: [ReadWriteOnce]}}]";

fn only_pod(world: &World) -> (Address, Value) {
    let [(address, pod)] = &world.model.server.all(Kind::POD)[..] else { panic!("there is not one pod") };
    (address.clone(), Value::clone(pod))
}

#[test]
fn pods_over_quota_wait_with_the_reason_and_then_run() {
    in_rough_weather(|world| {
        world.model.server.admission = Some(Box::new(|server, address, _| {
            let is_full =
                server.all(Kind::POD).iter().any(|(_, pod)| !has_ended(pod)) || server.get(&blocker()).is_some();
            let refusal = ApiError::of_status(403, "Forbidden", "exceeded quota: pods");
            if address.kind == Kind::POD && is_full { Err(refusal) } else { Ok(()) }
        }));
        world.model.server.create(&blocker(), json!({})).unwrap();
        world.submit("w", "templates: [{name: main, steps: [[{name: a, template: ok}, {name: b, template: ok}]]}]");
        world.until_node("w", "b", "message", "exceeded quota");
        assert_eq!(node(world.workflow("w"), "b")["phase"], "Pending");
        world.model.server.delete(&blocker());
        assert_eq!(node(&world.ends("w", "Succeeded"), "b")["message"], Value::Null);
        world.assert_no_step_ran_twice();
    });
}

#[test]
fn a_full_quota_is_asked_at_a_pace_that_does_not_grow_with_the_workflow() {
    let mut world = World::calm();
    world.submit("w", "templates: [{name: main, steps: [[{name: a, template: ok, withSequence: {count: '300'}}]]}]");
    world.model.server.admission = Some(Box::new(|_, _, _| Err(ApiError::of_status(403, "", "exceeded quota: pods"))));
    world.model.pass(SignedDuration::from_secs(30));
    assert!(world.model.writes < 400, "{} writes", world.model.writes);
}

#[test]
fn a_denial_is_final_only_if_it_lasts() {
    for (seconds, phase) in [(5, "Succeeded"), (20, "Failed")] {
        let mut world = World::calm();
        world.submit("w", &chain(&["ok"]));
        let denial = r#"pods is forbidden: User "tiphys" cannot create resource "pods""#;
        world.model.server.admission = Some(Box::new(move |_, _, _| Err(ApiError::of_status(403, "", denial))));
        world.model.pass(SignedDuration::from_secs(seconds));
        world.model.server.admission = None;
        world.ends("w", phase);
    }
}

fn blocker() -> Address {
    Kind::SECRET.at("test", "blocker")
}

#[test]
fn a_pod_that_the_server_refuses_is_its_nodes_error() {
    let mut world = World::calm();
    world.submit("w", &chain(&["ok"]));
    world.model.server.admission = Some(Box::new(|_, _, _| Err(ApiError::of_status(422, "Invalid", "bad name"))));
    let workflow = world.ends("w", "Failed");
    assert_eq!([&node(&workflow, "s0")["phase"], &node(&workflow, "s0")["message"]], ["Error", "bad name"]);
    world.tidies_up();
}

#[test]
fn a_pod_that_is_deleted_is_made_again_only_if_it_never_started() {
    in_rough_weather(|world| {
        world.submit("w", &chain(&["unschedulable"]));
        world.until_node("w", "s0", "message", "Unschedulable: no room");
        let (address, first) = only_pod(world);
        world.model.server.delete(&address);
        world.until(|world| world.count(Kind::POD) == 1);
        assert_ne!(only_pod(world).1["metadata"]["uid"], first["metadata"]["uid"]);
    });
    in_rough_weather(|world| {
        world.submit("w", &chain(&["forever"]));
        world.until(|world| world.kubelet.runs.len() == 1);
        world.dawdle(4);
        let (address, _) = only_pod(world);
        world.model.server.delete(&address);
        let workflow = world.ends("w", "Failed");
        assert_eq!(node(&workflow, "s0")["phase"], "Error");
        world.assert_no_step_ran_twice();
        world.tidies_up();
    });
}

#[test]
fn a_pod_that_is_deleted_the_moment_it_ends_still_counts() {
    in_rough_weather(|world| {
        world.submit("w", &chain(&["ok", "ok", "ok"]));
        world.until(|world| {
            for (pod, _) in world.model.server.all(Kind::POD).iter().filter(|(_, pod)| has_ended(pod)) {
                world.model.server.delete(pod);
            }
            world.is_finished("w")
        });
        world.ends("w", "Succeeded");
        world.assert_no_step_ran_twice();
    });
}

#[test]
fn an_evicted_pod_fails_its_node_with_the_kubelets_message() {
    let mut world = World::calm();
    world.submit("w", &chain(&["forever"]));
    world.until_node("w", "s0", "phase", "Running");
    let status = json!({"phase": "Failed", "reason": "Evicted", "message": "The node was low on resource: memory"});
    let (address, _) = only_pod(&world);
    world.model.server.patch(&address, &json!({"status": status})).unwrap();
    assert_eq!(node(&world.ends("w", "Failed"), "s0")["message"], status["message"]);
    world.tidies_up();
}

#[test]
fn a_command_comes_from_the_config_or_else_from_the_registry() {
    for (image, program) in
        [("listed", Some("from-the-config")), ("known", Some("from-the-registry")), ("absent", None)]
    {
        let mut world = World::calm();
        world.configure("images: {listed: {entrypoint: [from-the-config]}}");
        world.tick();
        world.submit("w", &format!("templates: [{{name: main, container: {{image: {image}, args: [ok]}}}}]"));
        let workflow = world.ends("w", if program.is_some() { "Succeeded" } else { "Error" });
        match program {
            Some(program) => {
                assert_eq!(
                    only_pod(&world).1["spec"]["containers"][1]["command"].as_array().unwrap().last().unwrap(),
                    program
                );
            }
            None => assert!(
                message(&workflow).starts_with("failed to look-up entrypoint/cmd for image \"absent\": no such")
            ),
        }
    }
}

#[test]
fn a_claim_is_there_before_the_pods_and_is_kept_only_after_a_failure() {
    for (act, phase, kept) in [("ok", "Succeeded", 0), ("fail", "Failed", 1)] {
        let mut world = World::calm();
        let settings = format!("{CLAIM}, podDisruptionBudget: {{minAvailable: 1}}");
        world.submit(
            "w",
            &format!("{{{settings}, templates: [{{name: main, steps: [[{{name: a, template: {act}}}]]}}]}}"),
        );
        world.ends("w", phase);
        world.tidies_up();
        let first = |kind| world.model.server.log.iter().position(|entry| entry.address.kind == kind).unwrap();
        assert!(first(Kind::CLAIM).max(first(Kind::BUDGET)) < first(Kind::POD));
        assert_eq!(world.count(Kind::CLAIM), kept);
    }
}

#[test]
fn a_run_that_the_controller_ends_follows_its_claim_gc() {
    for (strategy, kept) in [("OnWorkflowCompletion", 0), ("OnWorkflowSuccess", 1)] {
        let mut world = World::calm();
        let templates = "templates: [{name: main, steps: [[{name: a, template: forever}]]}]";
        world.submit("w", &format!("{{{CLAIM}, volumeClaimGC: {{strategy: {strategy}}}, {templates}}}"));
        world.until_node("w", "a", "phase", "Running");
        world.configure("workflowRestrictions: {templateReferencing: Strict}");
        world.restart();
        world.ends("w", "Error");
        world.tidies_up();
        assert_eq!(world.count(Kind::CLAIM), kept, "{strategy}");
    }
}

#[test]
fn somebody_elses_claim_is_neither_used_nor_deleted() {
    let mut world = World::calm();
    world.create(Kind::CLAIM, "w-work", json!({}));
    world.submit("w", &format!("{{{CLAIM}, templates: [{{name: main, steps: [[{{name: a, template: ok}}]]}}]}}"));
    assert!(message(&world.ends("w", "Error")).ends_with("w-work: it already exists, and is not this workflow's"));
    let mark = format!("uid-{},w-work", world.model.server.log.len());
    let ended = json!({"metadata": {"annotations": {"tiphys.dev/ended": mark}}, "status": {"phase": "Failed"}});
    world.create(Kind::WORKFLOW, "names-it", ended);
    assert!(mark.starts_with(world.workflow("names-it")["metadata"]["uid"].as_str().unwrap()));
    world.ends("names-it", "Failed");
    world.tidies_up();
    assert_eq!([world.count(Kind::CLAIM), world.count(Kind::POD)], [1, 0]);
}
