//! Many workflows contend for two locks, while some are deleted or terminated and the controller dies.

use serde_json::{Value, json};
use tiphys_cluster::seam::Kind;

use super::{most_ever, most_pods, set_limit, terminate};
use crate::model::Weather;
use crate::world::{World, address, for_each_seed, spec};

const SEMAPHORE_LIMIT: usize = 3;
const PARALLELISM: usize = 8;

/// It takes the mutex, the semaphore or both: for the workflow, for each of two steps, or one for each level.
fn contender(world: &mut World, name: &str) {
    let random = &mut world.model.random;
    let mutex = json!({"mutexes": [{"name": "m"}]});
    let semaphore = json!({"semaphores": [{"configMapKeyRef": {"name": "limits", "key": "s"}}]});
    let both = json!({"mutexes": mutex["mutexes"], "semaphores": semaphore["semaphores"]});
    let (locks, labels) = match random.usize(..3) {
        0 => (&mutex, json!({"m": ""})),
        1 => (&semaphore, json!({"s": ""})),
        _ => (&both, json!({"m": "", "s": ""})),
    };
    let mut spec = spec("templates: [{name: main, steps: [[{name: a, template: ok}]]}]");
    (spec["priority"], spec["podMetadata"]) = (random.i32(-1..2).into(), json!({"labels": labels}));
    match random.usize(..3) {
        0 => spec["synchronization"] = locks.clone(),
        // Always in this order, so that no circle can close.
        1 if *locks == both => (spec["synchronization"], spec["templates"][1]["synchronization"]) = (semaphore, mutex),
        _ => {
            spec["templates"][0]["steps"][0][0]["withItems"] = json!([1, 2]);
            spec["templates"][1]["synchronization"] = locks.clone();
        }
    }
    world.create(Kind::WORKFLOW, name, json!({"spec": spec}));
}

fn holders(workflow: &Value, kind: &str) -> usize {
    let holding = &workflow["status"]["synchronization"][kind]["holding"][0];
    holding["holders"].as_array().map_or(usize::from(holding["holder"].is_string()), Vec::len)
}

fn begin(seed: u64, count: usize) -> (World, Vec<String>) {
    let mut world = World::new(seed, Weather::ROUGH);
    world.configure(&format!("parallelism: {PARALLELISM}"));
    set_limit(&mut world, &SEMAPHORE_LIMIT.to_string());
    world.restart();
    let names: Vec<_> = (0..count).map(|number| format!("w{number}")).collect();
    names.iter().for_each(|name| contender(&mut world, name));
    (world, names)
}

fn check_end(world: &mut World, names: &[String], terminated: &[String]) {
    for name in names {
        world.until(|world| {
            if world.model.controller.is_none() {
                world.dawdle(24);
                world.restart();
            }
            world.is_finished(name)
        });
        let status = &world.workflow(name)["status"];
        assert!(status["phase"] == "Succeeded" || terminated.contains(name), "{status:#}");
        assert_eq!(status["synchronization"], Value::Null);
    }
    world.model.crash_at_write = None;
    world.tidies_up();
    assert_eq!(world.model.controller.as_ref().unwrap().locks_in_use(), 0);
    assert!(most_pods(world, "m") <= 1);
    assert!(most_pods(world, "s") <= SEMAPHORE_LIMIT);
    assert!(most_ever(world, |workflow| holders(workflow, "mutex")) <= 1);
    assert!(most_ever(world, |workflow| holders(workflow, "semaphore")) <= SEMAPHORE_LIMIT);
    assert!(most_ever(world, |workflow| usize::from(workflow["status"]["phase"] == "Running")) <= PARALLELISM);
}

#[test]
fn no_limit_is_exceeded_and_nothing_is_left_whatever_befalls_the_contenders() {
    for_each_seed(0..8, |seed| {
        let (mut world, mut names) = begin(seed, 20);
        let mut terminated = Vec::new();
        for _ in 0..14 {
            world.dawdle(30);
            // A holder, as often as not.
            let holder = names.iter().position(|name| {
                let workflow = world.workflow(name);
                holders(workflow, "mutex") + holders(workflow, "semaphore") > 0
            });
            let random = &mut world.model.random;
            let victim = holder.filter(|_| random.bool()).unwrap_or_else(|| random.usize(..names.len()));
            match random.usize(..4) {
                0 => world.model.server.delete(&address(&names.remove(victim))),
                1 => {
                    terminate(&mut world, &names[victim]);
                    terminated.push(names[victim].clone());
                }
                2 => world.edit(&names[victim], &json!({"metadata": {"labels": {"touched": seed.to_string()}}})),
                _ => {}
            }
            if world.model.random.usize(..3) == 0 {
                world.model.crash();
                world.dawdle(12);
                world.restart();
            }
        }
        check_end(&mut world, &names, &terminated);
    });
}

#[test]
fn no_limit_is_exceeded_whichever_write_the_controller_dies_at() {
    for_each_seed(0..1, |seed| {
        let (mut undisturbed, names) = begin(seed, 4);
        check_end(&mut undisturbed, &names, &[]);
        for write in 0..undisturbed.model.writes {
            println!("crashing at write {write}");
            let (mut world, names) = begin(seed, 4);
            world.model.crash_at_write = Some(write);
            check_end(&mut world, &names, &[]);
            world.assert_no_step_ran_twice();
        }
    });
}
