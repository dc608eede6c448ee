//! One watch stands still, while another leader or a late request acts.

use jiff::SignedDuration;
use serde_json::json;
use tiphys_api::json::Json;
use tiphys_api::names::label;
use tiphys_api::workflow::Workflow;
use tiphys_cluster::seam::{Kind, Request};
use tiphys_workflow::retry::{Options, rewind};

use crate::model::Weather;
use crate::world::{NAMESPACE, World, address, chain, for_each_seed, node};

impl World {
    /// What has happened so far is still delivered.
    fn stall(&mut self, kind: Kind) {
        self.model.pass(SignedDuration::ZERO);
        self.model.jobs.stalled.insert(kind);
    }

    /// With no time for the controller to hear of it.
    fn start_pod(&mut self, creation: Request) {
        self.model.server.serve(creation).unwrap();
        while self.count(Kind::RESULT) == 0 {
            self.kubelet.tick(&mut self.model.server, &mut self.model.random);
        }
    }

    fn runs(&self) -> Vec<usize> {
        self.kubelet.runs.values().copied().collect()
    }
}

#[test]
fn a_result_that_comes_before_its_pod_does_not_fail_the_step() {
    let spec = "templates: [{name: main, steps: [[{name: s0, template: pause}], [{name: s1, template: forever}]]}, \
                {name: pause, suspend: {duration: 3s}}]";
    let [mut other_leader, mut world] = [World::calm(), World::calm()];
    other_leader.submit("w", spec);
    other_leader.until(|world| world.count(Kind::POD) == 1);
    world.submit("w", spec);
    world.until_node("w", "s0", "phase", "Running");
    world.stall(Kind::POD);
    world.start_pod(other_leader.creation(Kind::POD));
    world.wait(6);
    assert_eq!(node(world.workflow("w"), "s1")["phase"], "Running");
}

#[test]
fn the_result_of_a_second_pod_is_not_taken_for_that_of_one_which_vanished_unstarted() {
    let mut world = World::calm();
    world.submit("w", &chain(&["forever"]));
    world.until(|world| world.count(Kind::POD) == 1);
    let (pod, _) = world.model.server.all(Kind::POD).remove(0);
    world.model.server.delete(&pod);
    world.stall(Kind::POD);
    world.start_pod(world.creation(Kind::POD));
    world.wait(3);
    assert_eq!(node(world.workflow("w"), "s0")["phase"], "Running");
}

#[test]
fn a_workflow_that_is_gone_leaves_the_results_of_its_namesake() {
    let mut world = World::calm();
    world.submit("w", &chain(&["gate"]));
    world.until_node("w", "s0", "phase", "Running");
    world.edit("w", &json!({"metadata": {"labels": {"edited": "yes"}}}));
    world.stall(Kind::WORKFLOW);
    world.model.server.delete(&address("w"));
    world.submit("w", &chain(&["gate"]));
    let owner =
        json!({"apiVersion": "v", "kind": "Workflow", "name": "w", "uid": world.workflow("w")["metadata"]["uid"]});
    let metadata = json!({"labels": {label::WORKFLOW: "w"}, "ownerReferences": [owner]});
    world.create(Kind::RESULT, "w-1", json!({"metadata": metadata}));
    world.wait(3);
    assert!(world.model.server.get(&Kind::RESULT.at(NAMESPACE, "w-1")).is_some());
}

#[test]
fn a_result_that_changes_as_a_retry_deletes_it_decides_nothing() {
    let mut world = World::calm();
    world.submit("w", &chain(&["fail"]));
    let mut workflow = Workflow::from_json(world.ends("w", "Failed")).unwrap();
    world.wait(1);
    rewind(&mut workflow, Options::default()).unwrap();
    world.kubelet.healed = true;
    world.model.server.write(&address("w"), workflow.to_json()).unwrap();
    let (result, _) = world.model.server.all(Kind::RESULT).remove(0);
    let deletes_it = |request: &Request| matches!(request, Request::Delete { address, .. } if *address == result);
    while !world.model.requests.iter().any(deletes_it) {
        world.model.pass(SignedDuration::from_micros(100));
    }
    world.model.server.patch(&result, &json!({"metadata": {"labels": {"touched": "yes"}}})).unwrap();
    world.stall(Kind::RESULT);
    world.wait(3);
    world.model.jobs.stalled.clear();
    world.ends("w", "Succeeded");
    assert_eq!(world.runs(), [2]);
}

#[test]
fn a_pod_from_before_a_retry_that_another_leader_took_up_decides_nothing() {
    let mut world = World::calm();
    world.submit("w", &chain(&["fail"]));
    world.until(|world| world.count(Kind::POD) == 1);
    let taken_up = world.workflow("w").clone();
    world.until(|world| world.model.server.all(Kind::POD)[0].1["status"]["phase"] == "Failed");
    world.stall(Kind::POD);
    world.stall(Kind::RESULT);
    world.ends("w", "Failed");
    for (old, _) in
        [Kind::POD, Kind::RESULT].into_iter().flat_map(|kind| world.model.server.all(kind)).collect::<Vec<_>>()
    {
        world.model.server.delete(&old);
    }
    world.kubelet.healed = true;
    world.model.server.write(&address("w"), taken_up).unwrap();
    world.wait(3);
    world.model.jobs.stalled.clear();
    world.ends("w", "Succeeded");
    assert_eq!(world.runs(), [2]);
}

#[test]
fn a_workflow_that_ends_while_it_waits_for_its_lock_leaves_no_node_half_stopped() {
    let mut world = World::calm();
    let spec = "{synchronization: {mutexes: [{name: m}]}, templates: [{name: main, suspend: {}}]}";
    world.submit("holder", spec);
    world.until(|world| world.workflow("holder")["status"]["phase"] == "Running");
    world.submit("w", spec);
    world.until(|world| world.workflow("w")["status"]["phase"] == "Pending");
    let stopping = json!({"id": "w", "name": "w", "type": "Pod", "phase": "Failed", "taskResultSynced": false});
    world.edit("w", &json!({"spec": {"shutdown": "Terminate"}, "status": {"nodes": {"w": stopping}}}));
    assert_eq!(world.ends("w", "Failed")["status"]["nodes"]["w"].get("taskResultSynced"), None);
}

#[test]
fn a_pod_that_comes_and_goes_while_the_watch_lists_anew_is_made_again() {
    for_each_seed(0..10, |seed| {
        let mut world = World::new(seed, Weather { request: 400, relists: Some(1), ..Weather::CALM });
        world.submit("w", &chain(&["ok"]));
        world.stall(Kind::POD);
        while world.count(Kind::POD) == 0 {
            world.model.pass(SignedDuration::from_millis(1));
        }
        let (pod, _) = world.model.server.all(Kind::POD).remove(0);
        world.model.server.delete(&pod);
        world.model.jobs.stalled.clear();
        world.ends("w", "Succeeded");
    });
}

#[test]
fn a_late_pod_that_takes_the_place_of_a_stopped_one_is_stopped_too() {
    let mut world = World::calm();
    world.submit("w", &chain(&["forever"]));
    world.until(|world| world.count(Kind::POD) == 1);
    world.model.pass(SignedDuration::from_secs(1));
    world.stall(Kind::POD);
    world.edit("w", &json!({"spec": {"shutdown": "Terminate"}}));
    world.model.pass(SignedDuration::from_secs(1));
    assert_eq!(world.count(Kind::POD), 0);
    world.start_pod(world.creation(Kind::POD));
    world.model.jobs.stalled.clear();
    world.ends("w", "Failed");
    world.tidies_up();
}
