//! Limits on all workflows together.

use jiff::Timestamp;
use serde_json::json;
use tiphys_cluster::seam::Kind;

use super::{one_step, starts, terminate, until_it_runs, until_it_says};
use crate::world::{World, nodes, spec};

#[test]
fn workflows_over_the_limit_wait_in_order_of_priority_until_it_is_raised() {
    let mut world = World::calm();
    world.configure("parallelism: 1");
    world.tick();
    for (name, priority) in [("first", 0), ("low", 0), ("high", 1), ("lowest", -1)] {
        world.submit(name, &one_step(&format!("priority: {priority}"), "forever"));
        world.tick();
    }
    until_it_says(&mut world, "lowest", "too many workflows are already running: the controller's parallelism is 1");
    terminate(&mut world, "first");
    until_it_runs(&mut world, "high");
    world.configure("parallelism: 2");
    until_it_runs(&mut world, "low");
    assert_eq!(starts(&world), ["first", "high", "low"]);
    world.configure("");
    until_it_runs(&mut world, "lowest");
}

#[test]
fn a_full_namespace_holds_up_no_other_and_its_label_overrides_the_config() {
    let mut world = World::calm();
    world.configure("{parallelism: 3, namespaceParallelism: 1}");
    world.tick();
    world.submit("first", &one_step("priority: 1", "forever"));
    until_it_runs(&mut world, "first");
    world.submit("second", &one_step("priority: 1", "forever"));
    until_it_says(&mut world, "second", "the parallelism of namespace team is 1");
    let other = json!({"spec": spec(&one_step("priority: 0", "forever"))});
    world.model.server.create(&Kind::WORKFLOW.at("other", "elsewhere"), other).unwrap();
    world.until(|world| starts(world) == ["first", "elsewhere"]);

    let labelled = json!({"metadata": {"labels": {"workflows.argoproj.io/parallelism-limit": "5"}}});
    world.model.server.create(&Kind::NAMESPACE.at("", "team"), labelled).unwrap();
    until_it_runs(&mut world, "second");
    world.submit("third", &one_step("priority: 1", "forever"));
    until_it_says(&mut world, "third", "the controller's parallelism is 3");
}

#[test]
fn a_workflow_that_argo_postponed_gets_its_defaults() {
    let mut world = World::calm();
    world.configure("workflowDefaults: {spec: {serviceAccountName: weak}}");
    world.tick();
    let postponed = json!({"spec": spec(&one_step("priority: 0", "ok")), "status": {"phase": "Pending"}});
    world.model.crash();
    world.create(Kind::WORKFLOW, "w", postponed);
    world.edit("w", &json!({"metadata": {"generation": 2}}));
    world.restart();
    assert_eq!(world.ends("w", "Succeeded")["spec"]["serviceAccountName"], "weak");
}

#[test]
fn pods_of_all_workflows_are_created_no_faster_than_the_rate() {
    let mut world = World::calm();
    world.configure("resourceRateLimit: {limit: 0.5, burst: 3}");
    world.tick();
    let wide = "templates: [{name: main, steps: [[{name: a, template: ok, withSequence: {count: '6'}}]]}]";
    ["one", "two"].into_iter().for_each(|name| world.submit(name, wide));
    world.until(|world| nodes(world.workflow("two")).any(|it| it["message"] == "resource creation rate-limit reached"));
    ["one", "two"].into_iter().for_each(|name| drop(world.ends(name, "Succeeded")));
    let created = |pod: &serde_json::Value| pod["metadata"]["creationTimestamp"].as_str().unwrap().parse::<Timestamp>();
    let mut times: Vec<_> =
        world.model.server.all(Kind::POD).iter().map(|(_, pod)| created(pod).unwrap().as_second()).collect();
    times.sort_unstable();
    assert_eq!(times.iter().map(|time| time - times[0]).collect::<Vec<_>>(), [0, 0, 0, 2, 4, 6, 8, 10, 12, 14, 16, 18]);
}
