//! Behaviour that depends on time or order, and so is hard to pin down with real processes.

use std::sync::Arc;

use jiff::SignedDuration;
use tiphys_api::json::Json;
use tiphys_api::k8s::ObjectMeta;
use tiphys_api::workflow::{NodePhase, NodeResult, Progress, ShutdownStrategy, WorkflowPhase, WorkflowTaskResult};
use tiphys_workflow::run::Event;
use tiphys_workflow::{Library, Reach};

use crate::world::{World, node, phases, said, workflow};

fn run(spec: &str) -> tiphys_api::workflow::Workflow {
    World::new(7).run(spec)
}

#[test]
fn parallelism_one_runs_nested_templates_in_the_order_written() {
    let mut world = World::new(1);
    world.run(
        "
        templates:
        - {name: main, parallelism: 1, steps: [[{name: s, template: two, withSequence: {count: 3}}]]}
        - {name: two, steps: [[{name: a, template: do}], [{name: b, template: do}]]}
        ",
    );
    let created: Vec<_> = world.pods.values().map(|pod| pod.created).collect();
    assert_eq!(created.len(), 6);
    assert!(created.is_sorted_by(|a, b| a < b), "{created:?}");
}

#[test]
fn a_template_with_an_empty_list_of_steps_succeeds() {
    let steps = "[[{name: a, template: none}], [{name: b, template: do}]]";
    let ended = run(&format!("templates: [{{name: main, steps: {steps}}}, {{name: none, steps: []}}]"));
    assert_eq!(["a", "b"].map(|name| node(&ended, name).phase), [NodePhase::Succeeded; 2]);
}

#[test]
fn fail_fast_starts_no_more_items() {
    let ended = run(r#"
        templates:
        - name: main
          parallelism: 1
          failFast: true
          steps: [[{name: s, template: do, withItems: [ok, fail, ok], arguments: {parameters: [{name: act, value: "{{item}}"}]}}]]
        "#);
    assert_eq!(ended.status.message, "template has failed or errored children and failFast enabled");
    assert!(!phases(&ended).contains_key("w[0].s(2:ok)"));
}

#[test]
fn backoff_grows_up_to_its_cap() {
    let mut world = World::new(1);
    let ended = world.run(
        "{templates: [{name: main, retryStrategy: {limit: 3, backoff: {duration: 10, factor: 3, cap: 1m}}, container: {image: i, args: [fail]}}]}",
    );
    let waits: Vec<_> = (0..3)
        .map(|attempt| {
            let ended_at = node(&ended, &format!("w({attempt})")).finished_at.as_ref().unwrap().0;
            world.pods[&format!("w({})", attempt + 1)].created.duration_since(ended_at).as_secs()
        })
        .collect();
    assert_eq!(waits, [10, 30, 60]);
    assert_eq!(ended.status.message, "No more retries left");
}

#[test]
fn stop_runs_exit_handlers_after_the_pod_has_ended_and_terminate_does_not() {
    for (strategy, runs_handler) in [(ShutdownStrategy::Stop, true), (ShutdownStrategy::Terminate, false)] {
        let mut world = World::new(1);
        world.shutdown = Some((world.now + SignedDuration::from_secs(5), strategy));
        let ended = world.run("{onExit: do, templates: [{name: main, container: {image: i, args: [forever]}}]}");
        assert_eq!(ended.status.message, format!("Stopped with strategy '{strategy}'"));
        assert_eq!(node(&ended, "w").outputs.as_ref().unwrap().exit_code.as_deref(), Some("143"));
        assert_eq!(world.pods.contains_key("w.onExit"), runs_handler);
    }
}

#[test]
fn a_lock_that_can_never_be_had_is_an_error_not_a_hang() {
    let ended = run("
        synchronization: {mutexes: [{name: m}]}
        templates: [{name: main, synchronization: {mutex: {name: m}}, container: {image: i, args: [ok]}}]
        ");
    assert_eq!(ended.status.phase, WorkflowPhase::Error);
    assert_eq!(ended.status.message, "deadlock: nothing that is running can release n/Mutex/m (limit 1)");
}

#[test]
fn a_memoized_step_behind_a_mutex_runs_once() {
    let mut world = World::new(1);
    let ended = world.run(
        "
        templates:
        - {name: main, steps: [[{name: s, template: cached, withSequence: {count: 3}}]]}
        - name: cached
          synchronization: {mutexes: [{name: m}]}
          memoize: {key: k, maxAge: 1h, cache: {configMap: {name: c}}}
          container: {image: i, args: [ok, '{{node.name}}']}
          outputs: {parameters: [{name: said, valueFrom: {path: /said}}]}
        ",
    );
    assert_eq!(world.pods.len(), 1);
    assert_eq!(said(&ended, "s(2:2)"), "w[0].s(0:0)");
}

#[test]
fn a_running_hook_fires_even_if_the_step_was_never_seen_running() {
    let mut world = World::new(1);
    let mut run = world.rebuild(&workflow(
        "{templates: [{name: main, steps: [[{name: s, template: do, hooks: {go: {template: do, expression: steps.s.status == 'Running'}}}]]}]}",
    ));
    world.settle(&mut run);
    (0..10).flat_map(|_| world.tick()).for_each(|event| run.observe(event));
    assert_eq!(node(&world.finish(&mut run), "s.hooks.go").phase, NodePhase::Succeeded);
}

#[test]
fn a_daemon_that_dies_fails_its_steps_and_a_live_one_ends_with_them() {
    for (act, phase) in [("forever", WorkflowPhase::Succeeded), ("ok", WorkflowPhase::Failed)] {
        let ended = run(&format!(
            r#"
            templates:
            - name: main
              steps:
              - - {{name: db, template: daemon}}
              - - {{name: nap, template: nap}}
              - - {{name: use, template: do, arguments: {{parameters: [{{name: say, value: "{{{{steps.db.ip}}}}"}}]}}}}
            - {{name: daemon, daemon: true, container: {{image: i, args: [{act}]}}}}
            - {{name: nap, suspend: {{duration: 20}}}}
            "#
        ));
        assert_eq!(ended.status.phase, phase);
        if phase == WorkflowPhase::Succeeded {
            assert_eq!(said(&ended, "use"), "10.0.0.1");
            assert_eq!(node(&ended, "db").phase, NodePhase::Succeeded);
        }
    }
}

#[test]
fn a_suspend_node_waits_for_its_outputs() {
    let mut world = World::new(1);
    let mut run = world.rebuild(&workflow(
        "{templates: [{name: main, suspend: {}, outputs: {parameters: [{name: answer, globalName: g, valueFrom: {supplied: {}}}]}}]}",
    ));
    world.settle(&mut run);
    assert!(run.awaits_resume("w"));
    run.observe(Event::Resumed { node_id: "w".into(), outputs: vec![] });
    world.settle(&mut run);
    assert!(world.warnings[0].contains("'answer' has not been set") && !run.is_finished());
    run.observe(Event::Resumed { node_id: "w".into(), outputs: vec![("answer".into(), "yes".into())] });
    let ended = world.finish(&mut run);
    assert_eq!(ended.status.outputs.unwrap().parameter("g").unwrap().value.as_deref(), Some("yes"));
}

#[test]
fn a_suspended_workflow_starts_nothing() {
    let mut world = World::new(1);
    let mut run = world.rebuild(&workflow(
        "{templates: [{name: main, steps: [[{name: a, template: do}], [{name: b, template: do}]]}]}",
    ));
    world.settle(&mut run);
    run.observe(Event::SuspendAsked(true));
    for _ in 0..20 {
        world.step(&mut run);
    }
    assert_eq!(world.pods.len(), 1);
    run.observe(Event::SuspendAsked(false));
    assert_eq!(world.finish(&mut run).status.phase, WorkflowPhase::Succeeded);
}

#[test]
fn reported_progress_replaces_the_annotation_and_survives_a_rebuild() {
    let mut world = World::new(1);
    let mut run = world.rebuild(&workflow(
        "
        templates:
        - {name: main, steps: [[{name: s, template: slow}]]}
        - {name: slow, metadata: {annotations: {workflows.argoproj.io/progress: 0/100}}, container: {image: i, args: [forever]}}
        ",
    ));
    world.settle(&mut run);
    assert_eq!(run.head().status.progress, Some(Progress::new(0, 100)));
    let metadata = ObjectMeta { name: Some(node(&run.to_workflow(), "s").id.clone()), ..ObjectMeta::default() };
    let result = NodeResult { progress: Some(Progress::new(10, 100)), ..NodeResult::default() };
    run.observe(Event::ResultReported(Box::new(WorkflowTaskResult { metadata, result })));
    world.step(&mut run);
    let mut rebuilt = world.rebuild(&run.to_workflow());
    world.step(&mut rebuilt);
    assert!(rebuilt.nodes().all(|node| node.progress == Some(Progress::new(10, 100))));
    assert_eq!(rebuilt.head().status.progress, Some(Progress::new(10, 100)));
}

#[test]
fn a_failing_expression_is_its_nodes_error_but_a_foreign_tag_stays_text() {
    let ended = run(r#"
        templates:
        - name: main
          dag:
            tasks:
            - {name: broken, template: broken}
            - {name: foreign, template: do, withItems: [1], arguments: {parameters: [{name: say, value: "{{.Id}} {{$}}"}]}}
        - {name: broken, container: {image: i, args: [ok, "{{=nope + 1}}"]}}
        "#);
    assert_eq!(node(&ended, "broken").phase, NodePhase::Error);
    assert!(node(&ended, "broken").message.contains("nope"));
    assert_eq!(said(&ended, "foreign(0:1)"), "{{.Id}} {{$}}");
}

#[test]
fn a_quoted_item_in_when_is_judged_for_each_item() {
    let ended = run(r#"
        templates:
        - name: main
          steps:
          - - {name: list, template: do, arguments: {parameters: [{name: say, value: '["a","b"]'}]}}
          - - {name: s, template: do, withParam: "{{steps.list.outputs.result}}", when: "'{{item}}' == 'b'"}
          - - {name: none, template: do, withParam: "[]"}
          - - {name: sum, template: do, arguments: {parameters: [{name: say, value: "{{steps.none.outputs.parameters}}"}]}}
        "#);
    assert_eq!(node(&ended, "s(0:a)").phase, NodePhase::Skipped);
    assert_eq!(node(&ended, "s(1:b)").phase, NodePhase::Succeeded);
    assert_eq!(said(&ended, "sum"), "[]");
}

#[test]
fn a_run_keeps_the_library_templates_that_it_started_with() {
    let library = |says: &str| {
        let template = format!("{{name: main, container: {{image: i, args: [ok, {says}]}}}}");
        let mut library = Library::default();
        library.add_template(Reach::Namespace, "shared", workflow(&format!("{{templates: [{template}]}}")).spec);
        Arc::new(library)
    };
    let mut world = World::new(1);
    world.library = library("old");
    let mut run = world.rebuild(&workflow(
        "{templates: [{name: main, steps: [[{name: a, template: do}], [{name: b, templateRef: {name: shared, template: main}}]]}]}",
    ));
    assert!(world.settle(&mut run), "the copy must be stored");
    world.library = library("new");
    let mut rebuilt = world.rebuild(&run.to_workflow());
    let ended = world.finish(&mut rebuilt);
    assert_eq!(world.pods["w[1].b"].args[1], "old");
    assert!(ended.status.to_json()["storedTemplates"]["namespaced/shared/main"].is_object());
}

#[test]
fn claims_outlive_a_failure_but_not_a_success() {
    for (act, left) in [("ok", vec![]), ("fail", vec!["w-data"])] {
        let mut world = World::new(1);
        world.run(&format!("{{volumeClaimTemplates: [{{metadata: {{name: data}}}}], templates: [{{name: main, container: {{image: i, args: [{act}]}}}}]}}"));
        assert_eq!(world.claims, left);
    }
}

#[test]
fn the_exit_handler_sees_the_status_and_the_failures() {
    let ended = run(r#"
        hooks: {exit: {template: do, arguments: {parameters: [{name: say, value: "{{workflow.status}} {{workflow.failures}}"}]}}}
        templates: [{name: main, container: {image: i, args: [fail]}}]
        "#);
    let (status, failures) = said(&ended, "w.onExit").split_once(' ').unwrap();
    let failures: serde_json::Value = serde_json::from_str(&serde_json::from_str::<String>(failures).unwrap()).unwrap();
    assert_eq!(
        (status, &failures[0]["templateName"], &failures[0]["phase"]),
        ("Failed", &"main".into(), &"Failed".into())
    );
}

#[test]
fn only_a_report_of_success_that_covers_every_container_does_without_the_kubelet() {
    for (act, covered, is_enough) in [("ok", "main,wait", true), ("ok", "main", false), ("fail", "main,wait", false)] {
        let mut world = World::new(1);
        let mut run = world
            .rebuild(&workflow(&format!("{{templates: [{{name: main, container: {{image: i, args: [{act}]}}}}]}}")));
        world.settle(&mut run);
        let pod = world.pods.get_mut("w").unwrap();
        pod.vouches_for = covered;
        for _running_then_report in 0..2 {
            run.observe(pod.advance(world.now, false, true));
        }
        world.settle(&mut run);
        assert_eq!(run.is_finished(), is_enough, "{act} {covered}");
    }
}

#[test]
fn a_pod_that_cannot_be_created_says_why() {
    let mut world = World::new(1);
    let mut run = world.rebuild(&workflow("{templates: [{name: main, container: {image: i, args: [ok]}}]}"));
    run.decide(world.now);
    run.observe(Event::PodDelayed { node_id: "w".into(), message: "exceeded quota".into() });
    world.settle(&mut run);
    assert_eq!(
        (run.node("w").unwrap().phase, run.node("w").unwrap().message.as_str()),
        (NodePhase::Pending, "exceeded quota")
    );
    run.observe(Event::PodRefused { node_id: "w".into(), message: "invalid".into() });
    world.settle(&mut run);
    assert_eq!((run.head().status.phase, run.head().status.message.as_str()), (WorkflowPhase::Error, "invalid"));
}

#[test]
fn a_skipped_step_has_no_hooks_but_a_skipped_task_does() {
    let call = "{name: s, template: do, when: 'false', hooks: {h: {template: do, expression: 'true'}}}";
    for (body, runs_hook) in [(format!("steps: [[{call}]]"), false), (format!("dag: {{tasks: [{call}]}}"), true)] {
        let mut world = World::new(1);
        world.run(&format!("{{templates: [{{name: main, {body}}}]}}"));
        assert_eq!(world.pods.len(), usize::from(runs_hook), "{body}");
    }
}

#[test]
fn an_exit_handler_that_cannot_be_set_up_is_the_workflows_error_even_after_a_failure() {
    let ended = run("
        onExit: bye
        templates:
        - {name: main, container: {image: i, args: [fail]}}
        - {name: bye, suspend: {duration: soon}}
        ");
    assert_eq!(ended.status.phase, WorkflowPhase::Error);
    assert_eq!(ended.status.message, node(&ended, "w.onExit").message);
}

#[test]
fn a_display_name_renames_a_retry_node_but_not_its_attempts() {
    let ended = run("
        templates:
        - {name: main, steps: [[{name: s, template: named}]]}
        - name: named
          annotations: {workflows.argoproj.io/display-name: nice}
          retryStrategy: {limit: 1}
          container: {image: i, args: [ok]}
        ");
    assert_eq!(node(&ended, "nice").children, [node(&ended, "s(0)").id.as_str()]);
}

#[test]
fn a_null_item_is_named_as_an_empty_list_and_passed_as_null() {
    let ended = run(r#"
        templates:
        - name: main
          steps: [[{name: s, template: do, withParam: "[null]", arguments: {parameters: [{name: say, value: "{{item}}"}]}}]]
        "#);
    assert_eq!(said(&ended, "s(0:[])"), "null");
}

#[test]
fn what_follows_a_template_hangs_from_the_last_pod_of_its_last_attempt() {
    let ended = run("
        templates:
        - {name: main, dag: {tasks: [{name: first, template: outer}, {name: next, template: do, depends: first}]}}
        - {name: outer, steps: [[{name: retried, template: inner}]]}
        - {name: inner, retryStrategy: {limit: 1}, steps: [[{name: last, template: do}]]}
        ");
    assert_eq!(node(&ended, "last").children, [node(&ended, "next").id.as_str()]);
}

#[test]
fn retries_with_no_limit_of_a_step_that_can_never_start_come_to_an_end() {
    let ended = run("{templates: [{name: main, retryStrategy: {retryPolicy: Always}, suspend: {duration: soon}}]}");
    assert_eq!(ended.status.nodes.len(), 1 + 10_000);
    assert!(ended.status.message.contains("stops at 10000 attempts: invalid suspend.duration"));
}

#[test]
fn items_that_wait_for_room_are_counted_in_every_node_around_them() {
    let mut world = World::new(1);
    let mut run = world.rebuild(&workflow(
        "{parallelism: 2, templates: [{name: main, steps: [[{name: s, template: do, withSequence: {count: 5}}]]}]}",
    ));
    world.settle(&mut run);
    assert_eq!(run.unstarted("w"), 3);
    let mut rebuilt = world.rebuild(&run.to_workflow());
    world.settle(&mut rebuilt);
    assert_eq!(rebuilt.unstarted("w"), 3);
    world.finish(&mut rebuilt);
    assert_eq!(rebuilt.unstarted("w"), 0);
}

#[test]
fn a_node_finished_by_an_outside_edit_counts_as_done() {
    let mut world = World::new(1);
    let mut run = world.rebuild(&workflow("{templates: [{name: main, suspend: {}}]}"));
    world.settle(&mut run);
    let mut edited = run.to_workflow();
    edited.status.nodes.get_mut("w").unwrap().phase = NodePhase::Succeeded;
    let mut rebuilt = world.rebuild(&edited);
    assert_eq!(world.finish(&mut rebuilt).status.progress, Some(Progress::new(1, 1)));
}
