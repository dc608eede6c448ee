//! Large runs: counts and identities, never times.

use std::collections::{HashMap, HashSet};

use jiff::SignedDuration;
use tiphys_api::workflow::{ShutdownStrategy, WorkflowPhase};
use tiphys_workflow::pod::node_id;
use tiphys_workflow::run::{Effect, Event, pod_name};

use crate::world::{World, node, workflow};

#[test]
fn a_large_loop_unfolds_in_bounded_decisions_and_an_event_changes_few_nodes() {
    let mut world = World::new(1);
    let mut run = world.rebuild(&workflow(
        "{templates: [{name: main, steps: [[{name: s, template: do, withSequence: {count: 1000}}]]}]}",
    ));
    let first = run.decide(world.now);
    let pods = first.effects.iter().filter(|effect| matches!(effect, Effect::CreatePod { .. })).count();
    assert!((1..=128).contains(&pods));
    assert_eq!(first.wake_at, Some(world.now));
    first.effects.into_iter().for_each(|effect| world.apply(effect));
    world.settle(&mut run);
    assert_eq!(world.pods.len(), 1000);
    for _ in 0..200 {
        let events = world.tick();
        let count = events.len();
        events.into_iter().for_each(|event| run.observe(event));
        // The pods' nodes, their group and the template.
        assert!(run.decide(world.now).changed_nodes.len() <= count + 2);
    }
}

#[test]
fn nodes_whose_names_hash_alike_get_their_own_ids_and_pods() {
    let mut seen = HashMap::new();
    let names = (0..).map(|number: u64| format!("t{:x}", number.wrapping_mul(0x9e37_79b9_7f4a_7c15)));
    let (a, b) = names
        .into_iter()
        .find_map(|name| Some((seen.insert(node_id("w", &format!("w.{name}")), name.clone())?, name)))
        .unwrap();
    let spec = format!(
        "{{templates: [{{name: main, dag: {{tasks: [{{name: {a}, template: do}}, {{name: {b}, template: do}}]}}}}]}}"
    );

    let mut world = World::new(1);
    let mut run = world.rebuild(&workflow(&spec));
    world.settle(&mut run);
    let mut rebuilt = world.rebuild(&run.to_workflow());
    let ended = world.finish(&mut rebuilt);
    assert_eq!(ended.status.phase, WorkflowPhase::Succeeded);
    let pods: HashSet<_> = [a, b].iter().map(|name| pod_name(&ended.metadata, node(&ended, name))).collect();
    assert_eq!((pods.len(), world.pods.len()), (2, 2));
}

#[test]
fn endless_recursion_ends_at_the_depth_limit() {
    let ended = World::new(1).run("{templates: [{name: main, steps: [[{name: again, template: main}]]}]}");
    assert_eq!(ended.status.phase, WorkflowPhase::Failed);
    let deepest = ended.status.nodes.values().max_by_key(|node| node.name.len()).unwrap();
    assert!(deepest.message.contains("Maximum recursion depth exceeded"), "{}", deepest.message);
}

#[test]
fn the_largest_loop_begins_and_one_more_item_is_refused() {
    for (count, begins) in [(1_000_000, true), (1_000_001, false)] {
        let world = World::new(1);
        let step = format!("{{name: s, template: do, withSequence: {{count: {count}}}}}");
        let mut run = world.rebuild(&workflow(&format!("{{templates: [{{name: main, steps: [[{step}]]}}]}}")));
        let effects = run.decide(world.now).effects;
        assert_eq!(effects.iter().any(|effect| matches!(effect, Effect::CreatePod { .. })), begins);
        assert_eq!(run.nodes().any(|node| node.message.contains("limit of 1000000 items")), !begins);
    }
}

#[test]
fn a_retry_with_no_limit_stops_at_ten_thousand_attempts() {
    let failing = "container: {image: i, args: ['{{=1 % (asInt(retries) * 0)}}']}";
    let ended = World::new(1)
        .run(&format!("{{templates: [{{name: main, retryStrategy: {{retryPolicy: Always}}, {failing}}}]}}"));
    assert_eq!(ended.status.nodes.len(), 1 + 10_000);
    assert!(ended.status.message.contains("stops at 10000 attempts"), "{}", ended.status.message);
}

#[test]
fn a_stopped_pod_that_never_ends_is_waited_for_ten_minutes() {
    let mut world = World::new(1);
    let mut run = world.rebuild(&workflow("{templates: [{name: main, container: {image: i, args: [forever]}}]}"));
    world.settle(&mut run);
    world.step(&mut run);
    run.observe(Event::ShutdownAsked(ShutdownStrategy::Terminate));
    for (seconds, is_finished) in [(0, false), (599, false), (1, true)] {
        world.now += SignedDuration::from_secs(seconds);
        world.settle(&mut run);
        assert_eq!(run.is_finished(), is_finished);
    }
}
