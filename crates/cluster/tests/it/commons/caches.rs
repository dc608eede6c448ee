//! Memoization across workflows.

use jiff::SignedDuration;
use serde_json::{Value, json};
use tiphys_api::names::label;
use tiphys_cluster::seam::{Address, Kind};
use tiphys_cluster::workflows::CacheSweep;

use super::MUTEX;
use crate::model::Weather;
use crate::world::{World, for_each_seed, in_rough_weather, node};

/// Its result is the name of the workflow that computed it.
fn memoized(key: &str, more: &str) -> String {
    format!(
        "templates:
- {{name: main, steps: [[{{name: a, template: cached}}]]}}
- name: cached
  memoize: {{key: {key}, maxAge: 1m, cache: {{configMap: {{name: cache}}}}}}
  container: {{image: i, command: [c], args: [ok, '{{{{workflow.name}}}}']}}
  {more}"
    )
}

fn run(world: &mut World, name: &str, key: &str) -> Value {
    world.submit(name, &memoized(key, ""));
    node(&world.ends(name, "Succeeded"), "a").clone()
}

fn cache() -> Address {
    Kind::CONFIG_MAP.at("argo", "cache")
}

fn fill(world: &mut World, data: &Value) {
    let object = json!({"metadata": {"labels": {label::CONFIG_MAP_TYPE: "Cache"}}, "data": data});
    world.model.server.create(&cache(), object).unwrap();
}

fn entry(world: &World, key: &str) -> Value {
    let text = world.model.server.get(&cache()).and_then(|cache| cache["data"][key].as_str());
    text.map(|text| serde_json::from_str(text).unwrap()).unwrap_or_default()
}

#[test]
fn an_entry_serves_later_workflows_until_it_is_too_old() {
    let mut world = World::calm();
    let computed = run(&mut world, "first", "k");
    let saved = entry(&world, "k");
    assert_eq!((&saved["nodeID"], &saved["outputs"]), (&computed["id"], &computed["outputs"]));
    world.model.pass(SignedDuration::from_secs(10));
    let hit = run(&mut world, "second", "k");
    assert_eq!(hit["memoizationStatus"], json!({"hit": true, "key": "k", "cacheName": "cache"}));
    assert_eq!(hit["outputs"]["result"], "first");
    assert!(entry(&world, "k")["lastHitTimestamp"].as_str() > saved["lastHitTimestamp"].as_str());
    world.model.pass(SignedDuration::from_secs(60));
    assert_eq!(run(&mut world, "third", "k")["outputs"]["result"], "third");
    assert_eq!(entry(&world, "k")["outputs"]["result"], "third");
}

#[test]
fn an_entry_that_argo_wrote_is_a_hit() {
    let mut world = World::calm();
    let theirs = r#"{"nodeID":"w-1","outputs":{"parameters":[{"name":"p","value":"v","valueFrom":{"path":"/p"}}]},
        "creationTimestamp":"2026-01-02T03:04:00Z","lastHitTimestamp":null}"#;
    fill(&mut world, &json!({"k": theirs}));
    assert_eq!(run(&mut world, "w", "k")["outputs"]["parameters"][0]["value"], "v");
    assert_eq!(world.count(Kind::POD), 0);
}

#[test]
fn behind_a_mutex_the_work_is_done_once() {
    in_rough_weather(|world| {
        let names = ["w1", "w2", "w3"];
        names.into_iter().for_each(|name| world.submit(name, &memoized("k", MUTEX)));
        names.into_iter().for_each(|name| drop(world.ends(name, "Succeeded")));
        assert_eq!(world.kubelet.runs.len(), 1);
    });
}

#[test]
fn the_entry_is_there_whichever_write_the_controller_dies_at() {
    for_each_seed(0..3, |seed| {
        for write in 0..8 {
            let mut world = World::new(seed, Weather::ROUGH);
            world.model.crash_at_write = Some(write);
            world.submit("w", &memoized("k", ""));
            world.until(|world| {
                if world.model.controller.is_none() {
                    world.restart();
                }
                world.is_finished("w")
            });
            assert_eq!(entry(&world, "k")["outputs"]["result"], "w");
        }
    });
}

#[test]
fn a_full_cache_says_so_and_loses_no_run() {
    let mut world = World::calm();
    fill(&mut world, &json!({"large": "x".repeat((1 << 20) - 50)}));
    let message = run(&mut world, "w", "k")["message"].to_string();
    assert!(message.contains("not memoized: the cache ConfigMap argo/cache is full"), "{message}");
    world.tick();
    assert!(world.events("WorkflowWarning")[0].contains("is full"));
}

#[test]
fn a_malformed_entry_is_a_miss_and_is_replaced() {
    let mut world = World::calm();
    fill(&mut world, &json!({"k": "{"}));
    assert_eq!(run(&mut world, "w", "k")["memoizationStatus"]["hit"], false);
    assert_eq!(entry(&world, "k")["outputs"]["result"], "w");
    assert!(world.events("WorkflowWarning")[0].starts_with("malformed cache entry 'k' in ConfigMap 'cache'"));
}

#[test]
fn a_config_map_that_is_no_cache_is_left_alone() {
    let mut world = World::calm();
    let before = world.model.server.create(&cache(), json!({"data": {"other": "1"}})).unwrap();
    let message = run(&mut world, "w", "k")["message"].to_string();
    assert!(message.contains("lacks the label workflows.argoproj.io/configmap-type=Cache"), "{message}");
    assert_eq!(world.model.server.get(&cache()), Some(&before));
}

#[test]
fn entries_without_a_recent_hit_are_cleaned_up_and_then_the_empty_cache() {
    let mut world = World::calm();
    let (period, unused_for) = (SignedDuration::from_secs(5), SignedDuration::from_secs(30));
    world.settings.cache_sweep = Some(CacheSweep { period, unused_for });
    world.restart();
    run(&mut world, "w1", "used");
    run(&mut world, "w2", "unused");
    world.model.pass(SignedDuration::from_secs(15));
    run(&mut world, "w3", "used");
    world.until(|world| entry(world, "unused").is_null());
    assert!(entry(&world, "used").is_object());
    world.until(|world| world.model.server.get(&cache()).is_none());
}
