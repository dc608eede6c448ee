//! Who gets a lock, and what those who do not are told.

use serde_json::{Value, json};
use tiphys_api::json::Json;
use tiphys_api::workflow::{CronWorkflow, Workflow, WorkflowSpec};
use tiphys_cluster::seam::{Kind, Request};
use tiphys_workflow::cron::Backfill;
use tiphys_workflow::retry::{Options, rewind};

use super::{MUTEX, SEMAPHORE, most_pods, one_step, set_limit, starts, terminate, until_it_runs, until_it_says};
use crate::world::{World, address, in_rough_weather, message, node, spec};

#[test]
fn waiters_go_by_priority_and_then_by_age_even_after_a_restart() {
    in_rough_weather(|world| {
        world.submit("first", &one_step(MUTEX, "forever"));
        until_it_runs(world, "first");
        for (name, priority) in [("low", -1), ("old", 0), ("young", 0), ("high", 5)] {
            world.submit(name, &one_step(&format!("{MUTEX}, priority: {priority}"), "ok"));
            until_it_says(world, name, "Waiting for team/Mutex/m lock. Lock status: 0/1");
            world.wait(1);
        }
        let waiting = &world.workflow("low")["status"];
        assert_eq!((&waiting["phase"], &waiting["startedAt"]), (&json!("Pending"), &Value::Null));
        let holding = json!([{"mutex": "team/Mutex/m", "holder": "team/first"}]);
        assert_eq!(waiting["synchronization"], json!({"mutex": {"waiting": holding}}));
        assert_eq!(world.workflow("first")["status"]["synchronization"], json!({"mutex": {"holding": holding}}));

        world.model.crash();
        world.model.server.delete(&address("first"));
        world.restart();
        world.ends("low", "Succeeded");
        assert_eq!(starts(world), ["first", "high", "old", "young", "low"]);
    });
}

#[test]
fn workflows_that_are_created_together_get_a_free_lock_in_their_order() {
    in_rough_weather(|world| {
        world.submit("opener", &one_step(MUTEX, "ok"));
        world.ends("opener", "Succeeded");
        let names = ["w0", "w1", "w2", "w3", "w4"];
        names.iter().for_each(|name| world.submit(name, &one_step(MUTEX, "ok")));
        names.iter().for_each(|name| drop(world.ends(name, "Succeeded")));
        assert_eq!(starts(world)[1..], names);
    });
}

#[test]
fn waiters_keep_their_places_under_parallelism_and_their_order_through_a_restart() {
    in_rough_weather(|world| {
        world.configure("parallelism: 4");
        world.restart();
        world.submit("first", &one_step(MUTEX, "forever"));
        until_it_runs(world, "first");
        for (name, priority) in [("low", -1), ("middle", 0), ("high", 1)] {
            world.submit(name, &one_step(&format!("{MUTEX}, priority: {priority}"), "ok"));
            until_it_says(world, name, "Waiting for team/Mutex/m");
        }
        world.submit(
            "step",
            &format!("{{priority: 9, templates: [{{name: main, {MUTEX}, suspend: {{duration: 1s}}}}]}}"),
        );
        until_it_says(world, "step", "postponed");
        world.model.crash();
        world.model.server.delete(&address("first"));
        world.restart();
        world.ends("low", "Succeeded");
        let order: Vec<_> = starts(world).into_iter().filter(|name| *name != "step").collect();
        assert_eq!(order, ["first", "high", "middle", "low"]);
    });
}

#[test]
fn one_that_wants_two_locks_is_not_starved_by_those_that_want_one() {
    let mut world = World::calm();
    let wanting = |names: &str, act| one_step(&format!("synchronization: {{mutexes: [{names}]}}"), act);
    world.submit("has-a", &wanting("{name: a}", "forever"));
    until_it_runs(&mut world, "has-a");
    world.submit("both", &wanting("{name: b}, {name: a}", "ok"));
    until_it_says(&mut world, "both", "team/Mutex/a");
    world.submit("wants-b", &wanting("{name: b}", "ok"));
    until_it_says(&mut world, "wants-b", "team/Mutex/b");
    terminate(&mut world, "has-a");
    world.ends("wants-b", "Succeeded");
    assert_eq!(starts(&world), ["has-a", "both", "wants-b"]);
}

#[test]
fn a_backfill_runs_the_oldest_first_and_under_the_locks_of_its_template() {
    in_rough_weather(|world| {
        world.submit("opener", &one_step("priority: 0", "ok"));
        world.ends("opener", "Succeeded");
        let template = spec(&one_step(MUTEX, "ok"));
        world.create(Kind::TEMPLATE, "t", json!({"spec": template}));
        let cron = json!({"schedules": ["@daily"], "workflowSpec": {"workflowTemplateRef": {"name": "t"}}});
        let cron = CronWorkflow::from_json(json!({"metadata": {"name": "job"}, "spec": cron})).unwrap();
        let backfill = Backfill {
            name: "b".into(),
            start: "2025-01-01T00:00:00Z".parse().unwrap(),
            end: "2025-01-06T00:00:00Z".parse().unwrap(),
            is_parallel: false,
            parameter: "at".into(),
            max_workflows: 5,
        };
        let workflows = backfill.workflows(&cron, Some(&WorkflowSpec::from_json(template).unwrap())).unwrap();
        workflows.iter().for_each(|it| world.create(Kind::WORKFLOW, it.name(), it.to_json()));
        let names: Vec<_> = workflows.iter().map(Workflow::name).collect();
        until_it_says(world, names[4], "Waiting for");
        let awaited = &world.workflow(names[4])["status"]["synchronization"]["mutex"]["waiting"];
        assert_eq!([&awaited[0]["mutex"], &awaited[1]["mutex"]], ["team/Mutex/job-backfill-b", "team/Mutex/m"]);
        world.restart();
        world.ends(names[4], "Succeeded");
        // A grant that the dead leader wrote may come too late to count, and is then made again.
        let mut order = starts(world);
        order.dedup();
        assert_eq!(order[1..], names);
    });
}

/// It holds one mutex throughout, and wants the other for its second step.
fn nested(outer: &str, inner: &str) -> String {
    format!(
        "synchronization: {{mutexes: [{{name: {outer}}}]}}
templates:
- {{name: main, steps: [[{{name: a, template: pause}}], [{{name: b, template: inner}}]]}}
- {{name: pause, suspend: {{duration: 20s}}}}
- {{name: inner, synchronization: {{mutexes: [{{name: {inner}}}]}}, suspend: {{duration: 1s}}}}"
    )
}

#[test]
fn a_place_is_not_kept_for_a_waiter_against_the_run_that_it_waits_for() {
    let mut world = World::calm();
    world.submit("nested", &nested("a", "b"));
    until_it_runs(&mut world, "nested");
    world.submit("both", &one_step("priority: 9, synchronization: {mutexes: [{name: a}, {name: b}]}", "ok"));
    world.ends("nested", "Succeeded");
    world.ends("both", "Succeeded");
}

#[test]
fn of_two_runs_that_wait_for_each_other_the_later_fails_and_a_bystander_does_not() {
    in_rough_weather(|world| {
        world.submit("older", &nested("a", "b"));
        until_it_runs(world, "older");
        world.submit("younger", &nested("b", "a"));
        until_it_runs(world, "younger");
        world.submit("bystander", &nested("c", "a"));
        let expected = "deadlock: nothing that is running can release team/Mutex/a (limit 1, held by team/older)";
        assert_eq!(node(&world.ends("younger", "Failed"), "b")["message"], expected);
        world.ends("older", "Succeeded");
        world.ends("bystander", "Succeeded");
    });
}

#[test]
fn a_semaphore_is_resized_while_others_wait_and_keeps_its_size_if_that_is_spoilt() {
    let mut world = World::calm();
    set_limit(&mut world, "0");
    ["w1", "w2", "w3"].into_iter().for_each(|name| world.submit(name, &one_step(SEMAPHORE, "forever")));
    until_it_says(&mut world, "w3", "Waiting for team/ConfigMap/limits/s lock. Lock status: 0/0");
    set_limit(&mut world, "2");
    until_it_runs(&mut world, "w2");
    set_limit(&mut world, "1");
    until_it_says(&mut world, "w3", "0/1");
    set_limit(&mut world, "many");
    until_it_says(&mut world, "w3", "key 's' of ConfigMap 'limits' in namespace team must be a whole number");
    assert!(!message(world.workflow("w3")).contains("many"));
    terminate(&mut world, "w1");
    world.ends("w1", "Failed");
    world.wait(10);
    assert_eq!(starts(&world).len(), 2);
    terminate(&mut world, "w2");
    until_it_runs(&mut world, "w3");
}

#[test]
fn a_semaphore_that_cannot_be_had_is_named() {
    let mut world = World::calm();
    set_limit(&mut world, "1");
    let from = |name, key| format!("{{configMapKeyRef: {{name: {name}, key: {key}}}}}");
    let cases = [
        (from("limits", "absent"), "ConfigMap 'limits' in namespace team does not have the key 'absent'"),
        (from("absent", "s"), "ConfigMap 'absent' in namespace team does not exist"),
        ("{database: {key: d}}".to_owned(), "team/Database/d needs a database: set `synchronization`"),
    ];
    for (number, (semaphore, expected)) in cases.into_iter().enumerate() {
        let locks = format!("synchronization: {{semaphores: [{semaphore}]}}");
        let (whole, step) = (format!("whole{number}"), format!("step{number}"));
        world.submit(&whole, &one_step(&locks, "ok"));
        world.submit(&step, &format!("templates: [{{name: main, {locks}, suspend: {{}}}}]"));
        for workflow in [world.ends(&whole, "Failed"), world.ends(&step, "Error")] {
            assert!(message(&workflow).contains(expected), "{}", message(&workflow));
        }
    }
}

#[test]
fn a_semaphore_named_by_a_tag_is_shared_across_namespaces() {
    let mut world = World::calm();
    set_limit(&mut world, "2");
    let locks = "{namespace: team, configMapKeyRef: {name: '{{workflow.parameters.p}}', key: s}}";
    let fields = "arguments: {parameters: [{name: p, value: limits}]}, podMetadata: {labels: {s: ''}}";
    let spec = spec(&one_step(&format!("{fields}, synchronization: {{semaphores: [{locks}]}}"), "ok"));
    let addresses = ["a", "b", "c", "d", "e"].map(|namespace| Kind::WORKFLOW.at(namespace, "w"));
    addresses.iter().for_each(|it| drop(world.model.server.create(it, json!({"spec": spec})).unwrap()));
    world.until(|world| {
        addresses.iter().all(|it| world.model.server.get(it).unwrap()["status"]["phase"] == "Succeeded")
    });
    assert_eq!(most_pods(&world, "s"), 2);
}

#[test]
fn a_run_that_argo_left_holding_a_mutex_is_taken_over() {
    // The second is how Argo named a holder before 3.6.
    for holder in ["team/theirs", "theirs"] {
        let mut world = World::calm();
        world.model.crash();
        let status = json!({
            "phase": "Running",
            "startedAt": "2026-01-02T03:00:00Z",
            "synchronization": {"mutex": {"holding": [{"mutex": "team/Mutex/m", "holder": holder}]}},
        });
        world.submit("eager", &one_step(&format!("{MUTEX}, priority: 9"), "ok"));
        world.create(Kind::WORKFLOW, "theirs", json!({"spec": spec(&one_step(MUTEX, "ok")), "status": status}));
        world.restart();
        assert_eq!(world.ends("theirs", "Succeeded")["status"]["startedAt"], "2026-01-02T03:00:00Z");
        world.ends("eager", "Succeeded");
        assert_eq!(starts(&world), ["theirs", "eager"]);
    }
}

#[test]
fn a_waiter_that_is_terminated_ends_at_once_and_its_deadline_does_not_run() {
    let mut world = World::calm();
    world.submit("holder", &one_step(MUTEX, "forever"));
    until_it_runs(&mut world, "holder");
    world.submit("patient", &one_step(&format!("{MUTEX}, activeDeadlineSeconds: 20"), "ok"));
    world.submit("ended", &one_step(MUTEX, "ok"));
    world.wait(40);
    terminate(&mut world, "ended");
    assert_eq!(message(&world.ends("ended", "Failed")), "Stopped with strategy 'Terminate'");
    terminate(&mut world, "holder");
    world.ends("patient", "Succeeded");
}

#[test]
fn a_retried_run_queues_for_the_lock_of_a_template_that_it_reopens() {
    in_rough_weather(|world| {
        let steps = "steps: [[{name: a, template: ok}], [{name: b, template: fail}]]";
        world.submit("w", &format!("templates: [{{name: main, {MUTEX}, {steps}}}]"));
        let mut workflow = Workflow::from_json(world.ends("w", "Failed")).unwrap();
        world.submit("holder", &one_step(MUTEX, "forever"));
        until_it_runs(world, "holder");
        rewind(&mut workflow, Options::default()).unwrap();
        world.kubelet.healed = true;
        world.model.server.write(&address("w"), workflow.to_json()).unwrap();
        world.until_node("w", "w", "message", "Waiting for team/Mutex/m lock");
        assert_eq!(world.kubelet.runs["w[1].b"], 1);
        terminate(world, "holder");
        world.ends("w", "Succeeded");
    });
}

#[test]
fn a_waiter_keeps_the_template_that_it_was_admitted_with() {
    let mut world = World::calm();
    world.submit("holder", &one_step(MUTEX, "forever"));
    until_it_runs(&mut world, "holder");
    world.create(Kind::TEMPLATE, "shared", json!({"spec": spec(&one_step(MUTEX, "ok"))}));
    world.create(Kind::WORKFLOW, "w", json!({"spec": {"workflowTemplateRef": {"name": "shared"}}}));
    until_it_says(&mut world, "w", "Waiting for");
    world.model.server.delete(&Kind::TEMPLATE.at("team", "shared"));
    world.restart();
    terminate(&mut world, "holder");
    world.ends("w", "Succeeded");
}

#[test]
fn writes_grow_with_the_queue_and_not_with_its_square() {
    let (mut world, count) = (World::calm(), 100);
    let brief = format!("{{{MUTEX}, templates: [{{name: main, suspend: {{duration: 200ms}}}}]}}");
    (0..count).for_each(|number| world.submit(&format!("w{number}"), &brief));
    (0..count).for_each(|number| drop(world.ends(&format!("w{number}"), "Succeeded")));
    let writes = world.model.requests.iter().filter(|request| matches!(request, Request::Patch(..))).count();
    assert!(writes < 7 * count, "{writes} writes");
}

#[test]
fn a_database_that_is_down_is_named_and_waited_for() {
    let mut world = World::calm();
    let secret = "{name: s, key: k}";
    let server = format!("postgresql: {{host: db, userNameSecret: {secret}, passwordSecret: {secret}}}");
    world.configure(&format!("synchronization: {{controllerName: one, {server}}}"));
    world.tick();
    world.submit("shared", &one_step("synchronization: {mutexes: [{name: m, database: true}]}", "ok"));
    world.submit("own", &one_step(MUTEX, "ok"));
    until_it_says(&mut world, "shared", "Waiting for team/Database/m lock. Lock status: 0/0 (no database");
    world.ends("own", "Succeeded");
    assert_eq!(world.workflow("shared")["status"]["phase"], "Pending");
}
