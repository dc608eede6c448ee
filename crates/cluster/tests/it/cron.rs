//! CronWorkflows under crashes, lagging watches and lost replies.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tiphys_cluster::seam::{ApiError, Failure, Kind};

use crate::model::{Weather, merge};
use crate::world::{NAMESPACE, World, chain, for_each_seed, spec};

fn schedule(world: &mut World, act: &str, settings: &Value) {
    let mut cron = json!({"spec": {"schedules": ["* * * * *"], "workflowSpec": spec(&chain(&[act]))}});
    merge(&mut cron["spec"], settings);
    world.create(Kind::CRON, "job", cron);
}

fn status(world: &World) -> &Value {
    &world.model.server.get(&Kind::CRON.at(NAMESPACE, "job")).unwrap()["status"]
}

/// The name of each workflow that was ever created, in order.
fn created(world: &World) -> Vec<&str> {
    let creations = world.model.server.log.iter().filter(|entry| entry.old.is_none());
    creations.filter(|entry| entry.address.kind == Kind::WORKFLOW).map(|entry| &*entry.address.name).collect()
}

/// The model's clock starts at 03:04:05.
fn names(minutes: std::ops::Range<i64>) -> Vec<String> {
    let hour: Timestamp = "2026-01-02T03:00:00Z".parse().unwrap();
    minutes.map(|minute| format!("job-{}", hour.as_second() + minute * 60)).collect()
}

fn run_until(world: &mut World, time: &str) {
    let end: Timestamp = format!("2026-01-02T{time}Z").parse().unwrap();
    while world.model.server.now < end {
        world.tick();
    }
}

/// With no history and a TTL of zero, no workflow is left to show that its time has been served.
#[test]
fn crashes_neither_double_nor_lose_a_run_or_its_count() {
    for_each_seed(0..12, |seed| {
        let mut world = World::new(seed, Weather::ROUGH);
        let ttl = json!({"ttlStrategy": {"secondsAfterCompletion": 0}});
        schedule(&mut world, "ok", &json!({"successfulJobsHistoryLimit": 0, "workflowSpec": ttl}));
        while world.model.server.now < "2026-01-02T03:14:10Z".parse().unwrap() {
            if world.model.controller.is_none() {
                world.dawdle(40);
                world.restart();
            }
            let next = world.model.writes + world.model.random.usize(..9);
            world.model.crash_at_write.get_or_insert(next);
            world.tick();
        }
        world.model.crash_at_write = None;
        world.restart();
        world.until(|world| created(world).len() >= 10);
        world.model.server.patch(&Kind::CRON.at(NAMESPACE, "job"), &json!({"spec": {"suspend": true}})).unwrap();
        world.until(|world| world.count(Kind::WORKFLOW) == 0 && status(world)["active"].is_null());
        assert_eq!(created(&world), names(5..15));
        assert_eq!((&status(&world)["succeeded"], &status(&world)["failed"]), (&json!(10), &json!(0)));
        world.assert_no_step_ran_twice();
    });
}

#[test]
fn replace_terminates_the_last_run_and_forbid_lets_it_be() {
    for_each_seed(0..4, |seed| {
        for (policy, runs, failed, kept) in [("Replace", 5..9, 3, 2), ("Forbid", 5..6, 0, 1)] {
            let mut world = World::new(seed, Weather::ROUGH);
            schedule(&mut world, "forever", &json!({"concurrencyPolicy": policy}));
            run_until(&mut world, "03:08:55");
            assert_eq!(created(&world), names(runs), "{policy}");
            let active = status(&world)["active"].as_array().unwrap();
            assert_eq!((active.len(), &status(&world)["failed"]), (1, &json!(failed)), "{policy}");
            assert_eq!(world.count(Kind::WORKFLOW), kept, "{policy}");
        }
    });
}

#[test]
fn a_run_that_is_deleted_no_longer_forbids_the_next() {
    let mut world = World::calm();
    schedule(&mut world, "forever", &json!({"concurrencyPolicy": "Forbid"}));
    run_until(&mut world, "03:06:30");
    world.model.server.delete(&Kind::WORKFLOW.at(NAMESPACE, &names(5..6)[0]));
    run_until(&mut world, "03:07:30");
    assert_eq!(created(&world), [names(5..6), names(7..8)].concat());
    assert_eq!(world.events("Skipped").len(), 1);
}

#[test]
fn a_refused_workflow_is_a_condition_until_one_is_accepted() {
    let mut world = World::calm();
    schedule(&mut world, "ok", &json!({}));
    world.model.server.admission = Some(Box::new(|_, _, _| Err(ApiError::new(Failure::Invalid, "denied by policy"))));
    run_until(&mut world, "03:05:30");
    let condition = json!({
        "type": "SubmissionError", "status": "True", "message": "Failed to submit Workflow: denied by policy",
    });
    assert_eq!((&status(&world)["conditions"], &status(&world)["failed"]), (&json!([condition]), &json!(1)));
    world.model.server.admission = None;
    run_until(&mut world, "03:06:30");
    assert_eq!((created(&world), &status(&world)["conditions"]), (vec![&*names(6..7)[0]], &Value::Null));
}

#[test]
fn a_missing_template_is_a_condition_until_it_comes() {
    let mut world = World::calm();
    let cron = json!({"schedule": "@hourly", "workflowSpec": {"workflowTemplateRef": {"name": "late"}}});
    world.create(Kind::CRON, "job", json!({"spec": cron}));
    world.until(|world| status(world)["conditions"][0]["type"] == "SpecError");
    assert!(world.events("SpecError").iter().all(|message| message.contains("'late' was not found")));
    world.create(Kind::TEMPLATE, "late", json!({"spec": spec(&chain(&["ok"]))}));
    world.model.pass(SignedDuration::from_secs(1));
    assert_eq!(status(&world)["conditions"], Value::Null);
}

#[test]
fn the_defaults_may_supply_what_its_spec_lacks() {
    let mut world = World::calm();
    schedule(&mut world, "ok", &json!({"workflowSpec": {"entrypoint": null}}));
    world.until(|world| status(world)["conditions"][0]["type"] == "SpecError");
    world.configure("workflowDefaults: {spec: {entrypoint: main, ttlStrategy: {secondsAfterSuccess: 1}}}");
    world.until(|world| status(world)["succeeded"] == 1 && world.count(Kind::WORKFLOW) == 0);
}
