//! A request that timed out, or whose sender has died, arrives after all. By then its first twin has been and gone.

use serde_json::json;
use tiphys_api::json::Json;
use tiphys_api::workflow::Workflow;
use tiphys_cluster::seam::{ApiError, Failure, Kind};
use tiphys_workflow::retry::{Options, rewind};

use crate::kubelet::has_ended;
use crate::world::{NAMESPACE, World, address, chain, node, spec};

fn until_the_pod_has_ended(world: &mut World) {
    world.until(|world| has_ended(&world.model.server.all(Kind::POD)[0].1));
}

#[test]
fn a_second_pod_that_is_fenced_out_does_not_undo_the_success_of_the_first() {
    let mut world = World::calm();
    world.submit("w", &chain(&["ok"]));
    world.until(|world| world.count(Kind::POD) == 1);
    world.model.crash();
    until_the_pod_has_ended(&mut world);
    let (pod, _) = world.model.server.all(Kind::POD).remove(0);
    world.model.server.delete(&pod);
    world.model.server.serve(world.creation(Kind::POD)).unwrap();
    until_the_pod_has_ended(&mut world);
    world.restart();
    assert_eq!(node(&world.ends("w", "Succeeded"), "s0")["outputs"]["result"], "it");
    world.tidies_up();
    world.assert_no_step_ran_twice();
}

#[test]
fn a_scheduled_time_does_not_start_again_though_no_history_is_kept() {
    let mut world = World::calm();
    let cron =
        json!({"schedules": ["* * * * *"], "successfulJobsHistoryLimit": 0, "workflowSpec": spec(&chain(&["ok"]))});
    world.create(Kind::CRON, "job", json!({"spec": cron}));
    world.until(|world| world.model.server.get(&Kind::CRON.at(NAMESPACE, "job")).unwrap()["status"]["succeeded"] == 1);
    world.wait(10);
    let refusal = world.model.server.serve(world.creation(Kind::WORKFLOW)).err();
    assert_eq!(refusal.map(|error| error.failure), Some(Failure::AlreadyExists));
    world.until(|world| world.count(Kind::WORKFLOW) == 0);
}

#[test]
fn a_budget_that_comes_after_its_workflow_has_ended_is_deleted() {
    let mut world = World::calm();
    world.submit("w", "{podDisruptionBudget: {minAvailable: 9}, templates: [{name: main, suspend: {duration: 1s}}]}");
    world.ends("w", "Succeeded");
    world.until(|world| world.count(Kind::BUDGET) == 0);
    world.model.server.serve(world.creation(Kind::BUDGET)).unwrap();
    world.tidies_up();
}

#[test]
fn a_retry_keeps_the_fence_up_while_a_pod_may_still_come() {
    let mut world = World::calm();
    let timeout = Err(ApiError::of_status(0, "", "timed out"));
    world.model.server.admission =
        Some(Box::new(move |_, it, _| if it.kind == Kind::POD { timeout.clone() } else { Ok(()) }));
    world.submit("w", &chain(&["fail"]));
    world.until_node("w", "s0", "message", "timed out");
    world.model.server.admission = None;
    let mut workflow = Workflow::from_json(world.ends("w", "Failed")).unwrap();
    rewind(&mut workflow, Options::default()).unwrap();
    world.kubelet.healed = true;
    world.model.server.write(&address("w"), workflow.to_json()).unwrap();
    world.wait(2);
    assert_eq!((world.count(Kind::RESULT), world.kubelet.runs.values().sum()), (1, 1));
    world.ends("w", "Succeeded");
}
