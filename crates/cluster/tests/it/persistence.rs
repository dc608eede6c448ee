//! The archive and offloaded nodes, through crashes, conflicts and outages of the database.

use std::collections::BTreeMap;

use futures_util::FutureExt;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tiphys_cluster::seam::Kind;
use tiphys_cluster::workflows::archiving::{ARCHIVED, FINALIZER, LABEL, PENDING};
use tiphys_store::nodes::{Compression, Nodes};
use tiphys_store::persistence::{Layer, Outcome, Persistence, Query, Run, Task};

use crate::model::Weather;
use crate::world::{World, address, chain, for_each_seed, message, node};

const BOTH: &str = "archive: true, nodeStatusOffLoad: true";
/// A few nodes fit plain, and a few more compressed.
const SMALL_LIMIT: usize = 1200;

fn world(seed: u64, weather: Weather, persistence: &str) -> World {
    let mut world = World::new(seed, weather);
    world.settings.stowing.max_bytes = SMALL_LIMIT;
    world.configure(&format!("persistence: {{sqlite: {{path: /model.db}}, {persistence}}}"));
    world.restart();
    world
}

fn database(world: &World) -> &Persistence {
    &world.model.jobs.database.content.as_ref().unwrap().0
}

fn now<T, E: std::fmt::Debug>(work: impl Future<Output = Result<T, E>>) -> T {
    work.now_or_never().unwrap().unwrap()
}

fn archived(world: &World) -> Vec<Value> {
    let whole = |listed: &Value| now(database(world).get(None, listed["metadata"]["uid"].as_str().unwrap())).unwrap();
    now(database(world).list(&Query::default())).iter().map(whole).collect()
}

fn label<'w>(world: &'w World, name: &str) -> &'w Value {
    &world.workflow(name)["metadata"]["labels"][LABEL]
}

/// The workflow with its nodes, if they are offloaded.
fn unfolded(world: &World, name: &str) -> Option<Value> {
    let mut workflow = world.workflow(name).clone();
    let version = workflow["status"]["offloadNodeStatusVersion"].as_str()?;
    let found = now(database(world).read_nodes(workflow["metadata"]["uid"].as_str()?, version));
    workflow["status"]["nodes"] = found.nodes.into_json().unwrap();
    Some(workflow)
}

fn delete(world: &mut World, name: &str) {
    world.edit(name, &json!({"metadata": {"deletionTimestamp": "2026-01-02T03:04:05Z"}}));
}

fn phases(workflow: &Value) -> BTreeMap<String, Value> {
    crate::world::nodes(workflow).map(|node| (node["name"].to_string(), node["phase"].clone())).collect()
}

#[test]
fn a_run_that_outgrows_its_object_is_archived_whole_whichever_write_the_controller_dies_at() {
    let yaml = "templates: [{name: main, steps: [[{name: a, template: ok}], [{name: b, template: ok, withSequence: {count: '24'}}]]}]";
    let run = |world: &mut World| {
        world.submit("w", yaml);
        world.until(|world| {
            if world.model.controller.is_none() {
                world.dawdle(12);
                world.restart();
            }
            label(world, "w") == ARCHIVED
        });
        world.assert_no_step_ran_twice();
        let (live, [kept]) = (unfolded(world, "w").unwrap(), <[Value; 1]>::try_from(archived(world)).unwrap());
        assert_eq!(live["status"]["nodes"], kept["status"]["nodes"]);
        assert_eq!(live["metadata"]["finalizers"], json!([]));
        phases(&kept)
    };
    let undisturbed = run(&mut world(0, Weather::CALM, BOTH));
    assert!(undisturbed.len() == 28 && undisturbed.values().all(|phase| phase == "Succeeded"), "{undisturbed:?}");
    for_each_seed(0..1, |seed| {
        let mut whole = world(seed, Weather::ROUGH, BOTH);
        assert_eq!(run(&mut whole), undisturbed);
        for write in 0..whole.model.writes {
            let mut world = world(seed, Weather::ROUGH, BOTH);
            world.model.crash_at_write = Some(write);
            assert_eq!(run(&mut world), undisturbed, "after a crash at write {write}");
        }
    });
}

#[test]
fn while_the_database_is_down_workflows_run_and_not_even_a_delete_loses_one() {
    for_each_seed(0..5, |seed| {
        let mut world = world(seed, Weather::ROUGH, BOTH);
        (world.settings.stowing.always_offloads, world.settings.stowing.max_bytes) = (true, 1 << 20);
        world.restart();
        world.model.jobs.database.is_down = true;
        for (name, template, phase) in [("kept", "ok", "Succeeded"), ("deleted", "fail", "Failed")] {
            world.submit(name, &chain(&["ok", template]));
            assert_eq!(world.ends(name, phase)["metadata"]["finalizers"], json!([FINALIZER]));
        }
        delete(&mut world, "deleted");
        world.restart();
        world.dawdle(100);
        assert!(label(&world, "kept") == PENDING && label(&world, "deleted") == PENDING);

        world.model.jobs.database.is_down = false;
        world.until(|world| label(world, "kept") == ARCHIVED && world.model.server.get(&address("deleted")).is_none());
        let last_phases: Vec<_> = archived(&world).iter().map(|it| node(it, "s1")["phase"].clone()).collect();
        assert_eq!(last_phases, ["Failed", "Succeeded"]);
    });
}

#[test]
fn an_offloaded_run_goes_on_through_an_outage_and_the_loss_of_the_database() {
    let mut world = world(0, Weather::CALM, BOTH);
    world.submit("w", &chain(&["ok"; 24]));
    world.until(|world| unfolded(world, "w").is_some());
    let database = &mut world.model.jobs.database;
    (database.is_down, database.content) = (true, None);
    world.until(|world| world.kubelet.runs.len() == 24);
    assert!(world.events("WorkflowWarning").concat().contains("cannot offload the nodes yet: connection refused"));
    world.model.jobs.database.is_down = false;
    world.ends("w", "Succeeded");
    assert_eq!(phases(&unfolded(&world, "w").unwrap()).len(), 49);
    world.assert_no_step_ran_twice();
}

#[test]
fn only_the_nodes_that_changed_are_written_and_what_nothing_names_is_swept() {
    let mut world = world(0, Weather::CALM, "nodeStatusOffLoad: true");
    world.submit("w", &chain(&["ok"; 60]));
    world.ends("w", "Succeeded");
    let size = unfolded(&world, "w").unwrap()["status"]["nodes"].to_string().len();
    // Writing all of them for each step would come to 30 times their size.
    assert!(
        world.model.jobs.database.bytes_written < 8 * size,
        "{} for {size}",
        world.model.jobs.database.bytes_written
    );
    assert!(label(&world, "w").is_null());

    world.model.pass(SignedDuration::from_mins(10));
    assert_eq!(phases(&unfolded(&world, "w").unwrap()).len(), 121);
    delete(&mut world, "w");
    world.model.pass(SignedDuration::from_mins(3));
    let left = Task::ListOffloaded { namespace: None, before: Timestamp::MAX, after: String::new() };
    assert!(matches!(now(database(&world).perform(left)), Outcome::Listed(runs) if runs.is_empty()));
}

#[test]
fn a_layer_by_another_writer_is_taken_up() {
    for_each_seed(0..5, |seed| {
        let mut world = world(seed, Weather::ROUGH, BOTH);
        world.settings.stowing.always_offloads = true;
        world.model.weather.timeouts = None;
        world.restart();
        world.submit("w", &chain(&["ok", "gate", "ok"]));
        world.until(|world| unfolded(world, "w").is_some_and(|it| node(&it, "s1")["phase"] == "Running"));
        let workflow = unfolded(&world, "w").unwrap();
        let mut gate = node(&workflow, "s1").clone();
        gate["phase"] = "Succeeded".into();
        let run = Run {
            namespace: "team".into(),
            name: "w".into(),
            uid: workflow["metadata"]["uid"].as_str().unwrap().into(),
        };
        let changed = Nodes::from_json(&json!({gate["id"].as_str().unwrap(): gate}));
        let layer =
            Layer::new(run, workflow["status"]["offloadNodeStatusVersion"].as_str(), &changed, world.model.server.now);
        let patch = json!({"status": {"offloadNodeStatusVersion": layer.version()}});
        assert!(now(database(&world).write_nodes(layer)));
        world.edit("w", &patch);
        world.ends("w", "Succeeded");
        assert_eq!(world.kubelet.runs.len(), 2);
    });
}

#[test]
fn the_selector_and_the_time_to_live_bound_the_archive() {
    let mut world = world(
        0,
        Weather::CALM,
        "archive: true, archiveTTL: 1h, archiveLabelSelector: {matchLabels: {workflows.argoproj.io/phase: Failed}}",
    );
    world.submit("good", &chain(&["ok"]));
    world.submit("bad", &chain(&["fail"]));
    assert!(world.ends("good", "Succeeded")["metadata"]["finalizers"].is_null() && label(&world, "good").is_null());
    world.until(|world| label(world, "bad") == ARCHIVED);
    world.model.pass(SignedDuration::from_mins(55));
    assert_eq!(archived(&world).len(), 1);
    world.model.pass(SignedDuration::from_mins(10));
    assert_eq!(archived(&world).len(), 0);
}

#[test]
fn turning_the_archive_off_releases_what_waits_for_it() {
    let mut world = world(0, Weather::CALM, BOTH);
    world.model.jobs.database.is_down = true;
    world.submit("w", &chain(&["ok"]));
    world.until(|world| !world.events("ArchivingDelayed").is_empty());
    delete(&mut world, "w");
    world.configure("{}");
    world.until(|world| world.count(Kind::WORKFLOW) == 0);
}

#[test]
fn without_offloading_a_run_that_outgrows_its_object_says_what_to_configure() {
    let mut world = world(0, Weather::CALM, "archive: true");
    world.settings.stowing.compression = Compression::Zstd(2);
    world.restart();
    world.submit("w", &chain(&["ok"; 24]));
    let workflow = world.ends("w", "Error");
    assert!(message(&workflow).contains("set persistence.nodeStatusOffLoad: true"), "{}", message(&workflow));
    assert!(workflow["status"]["compressedNodes"].as_str().unwrap().starts_with("KLUv/"), "it is zstd");
    world.until(|world| label(world, "w") == ARCHIVED);
    assert_eq!(node(&archived(&world)[0], "s0")["phase"], "Succeeded");
}

#[test]
fn a_collected_artifact_is_marked_in_compressed_and_in_offloaded_nodes() {
    for offloads in [false, true] {
        let mut world = world(0, Weather::CALM, "nodeStatusOffLoad: true");
        world.settings.stowing.always_offloads = offloads;
        world.restart();
        let artifacts = json!([{"name": "a", "s3": {"endpoint": "e", "bucket": "b", "key": "k"}}]);
        let nodes = json!({"n": {"id": "n", "name": "n", "type": "Pod", "outputs": {"artifacts": artifacts}}});
        let packed = Nodes::from_json(&nodes).pack(world.settings.stowing.compression).unwrap();
        let workflow = json!({
            "metadata": {
                "labels": {"workflows.argoproj.io/completed": "true"},
                "finalizers": ["workflows.argoproj.io/artifact-gc"],
            },
            "spec": {"artifactGC": {"strategy": "OnWorkflowCompletion"}},
            "status": {"phase": "Succeeded", "compressedNodes": packed},
        });
        world.create(Kind::WORKFLOW, "w", workflow);
        world.until(|world| world.count(Kind::POD) == 1);
        let (pod, _) = world.model.server.all(Kind::POD).remove(0);
        world.model.server.patch(&pod, &json!({"status": {"phase": "Succeeded"}})).unwrap();
        world.until(|world| world.workflow("w")["metadata"]["finalizers"][0].is_null());
        let nodes = match world.workflow("w")["status"]["compressedNodes"].as_str() {
            Some(packed) if !offloads => Nodes::unpack(packed).unwrap().into_json().unwrap(),
            _ => unfolded(&world, "w").unwrap()["status"]["nodes"].take(),
        };
        assert_eq!(nodes["n"]["outputs"]["artifacts"][0]["deleted"], true);
    }
}
