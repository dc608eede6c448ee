//! The controller dies at each of its writes in turn. While it is down, pods go on, and those that finish are deleted.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tiphys_cluster::seam::Kind;

use crate::kubelet::has_ended;
use crate::model::Weather;
use crate::world::{World, for_each_seed, nodes, spec};

const MAX_DOWNTIME_TICKS: usize = 24;

/// Each node's phase and result, and the steps that ran.
#[derive(Debug, PartialEq)]
struct Ending {
    nodes: BTreeMap<String, [Value; 2]>,
    ran: Vec<String>,
    claims: usize,
}

fn run(world: &mut World, yaml: &str, phase: &str) -> Ending {
    let shared = "templates: [{name: main, steps: [[{name: inner, template: ok}]]}]";
    world.create(Kind::TEMPLATE, "shared", json!({"spec": spec(shared)}));
    world.submit("w", yaml);
    let recover = |world: &mut World| {
        if world.model.controller.is_none() {
            world.dawdle(MAX_DOWNTIME_TICKS);
            for (pod, _) in world.model.server.all(Kind::POD).iter().filter(|(_, pod)| has_ended(pod)) {
                world.model.server.delete(pod);
            }
            world.restart();
        }
    };
    world.until(|world| {
        recover(world);
        world.is_finished("w") && world.count(Kind::RESULT) == 0
    });
    world.model.crash_at_write = None;
    world.tidies_up();
    world.assert_no_step_ran_twice();
    let workflow = world.ends("w", phase);
    let outcome = |node: &Value| {
        // What a stopped daemon reports comes too late to count.
        let result = if node["podIP"].is_null() { node["outputs"]["result"].clone() } else { Value::Null };
        (node["name"].to_string(), [node["phase"].clone(), result])
    };
    Ending {
        nodes: nodes(&workflow).map(outcome).collect(),
        ran: world.kubelet.runs.keys().cloned().collect(),
        claims: world.count(Kind::CLAIM),
    }
}

fn survives_a_crash_at_every_write(yaml: &str, phase: &str) {
    let undisturbed = run(&mut World::calm(), yaml, phase);
    assert!(!undisturbed.ran.is_empty());
    for_each_seed(0..2, |seed| {
        let mut world = World::new(seed, Weather::ROUGH);
        assert_eq!(run(&mut world, yaml, phase), undisturbed);
        // Up to its crash, a run with the same seed makes the same writes.
        for write in 0..world.model.writes {
            let mut world = World::new(seed, Weather::ROUGH);
            world.model.crash_at_write = Some(write);
            println!("crashing at write {write}");
            assert_eq!(run(&mut world, yaml, phase), undisturbed);
        }
    });
}

#[test]
fn a_chain_that_passes_results() {
    let yaml = "
        templates:
        - name: main
          steps:
          - [{name: a, template: ok, arguments: {parameters: [{name: say, value: '[1, 2]'}]}}]
          - - {name: b, template: ok, withParam: '{{steps.a.outputs.result}}', arguments: {parameters: [{name: say, value: '{{item}}'}]}}
          - [{name: c, template: ok, arguments: {parameters: [{name: say, value: '{{steps.b.outputs.result}}'}]}}]
          - [{name: d, templateRef: {name: shared, template: main}}]";
    survives_a_crash_at_every_write(yaml, "Succeeded");
}

#[test]
fn a_dag_with_retries_a_failure_and_an_exit_handler() {
    let yaml = "
        onExit: ok
        templates:
        - name: main
          dag:
            tasks:
            - {name: a, template: ok}
            - {name: b, template: again, depends: a}
            - {name: c, template: injected, depends: a}
            - {name: d, template: ok, depends: b && c}
        - {name: again, retryStrategy: {limit: 1}, container: {image: i, command: [c], args: [fail, it]}}";
    survives_a_crash_at_every_write(yaml, "Failed");
}

#[test]
fn a_loop_with_a_limit_a_claim_and_a_budget() {
    let yaml = "
        parallelism: 2
        podDisruptionBudget: {minAvailable: 9}
        volumeClaimTemplates: [{metadata: {name: work}, spec: {accessModes: [ReadWriteOnce]}}]
        templates:
        - {name: main, steps: [[{name: each, template: ok, withSequence: {count: '5'}}]]}";
    survives_a_crash_at_every_write(yaml, "Succeeded");
}

#[test]
fn a_daemon_a_request_and_a_pause() {
    let yaml = "
        templates:
        - name: main
          steps: [[{name: a, template: serve}], [{name: b, template: ask}], [{name: c, template: pause}], [{name: d, template: ok}]]
        - {name: serve, daemon: true, container: {image: i, command: [c], args: [forever]}}
        - {name: ask, http: {url: 'http://{{workflow.name}}.invalid'}}
        - {name: pause, suspend: {duration: 2s}}";
    survives_a_crash_at_every_write(yaml, "Succeeded");
}

#[test]
fn a_deadline_that_stops_one_pod_and_deletes_another() {
    let yaml = "
        activeDeadlineSeconds: 40
        onExit: ok
        templates:
        - {name: main, steps: [[{name: a, template: forever}, {name: b, template: unschedulable}]]}";
    survives_a_crash_at_every_write(yaml, "Failed");
}

#[test]
fn a_workflow_with_no_pod_loses_its_claim_and_budget_whichever_write_the_controller_dies_at() {
    let yaml = "
        podDisruptionBudget: {minAvailable: 9}
        volumeClaimTemplates: [{metadata: {name: work}, spec: {accessModes: [ReadWriteOnce]}}]
        templates: [{name: main, suspend: {duration: 1s}}]";
    for write in 0..8 {
        let mut world = World::calm();
        world.model.crash_at_write = Some(write);
        world.submit("w", yaml);
        world.until(|world| {
            if world.model.controller.is_none() {
                world.tick();
                world.restart();
            }
            world.is_finished("w") && world.count(Kind::CLAIM) + world.count(Kind::BUDGET) == 0
        });
    }
}
