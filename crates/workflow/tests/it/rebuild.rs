//! A run rebuilt from a stale status, its pods and its results continues as the original would.
//!
//! `TIPHYS_SEEDS=FROM..TO` chooses other seeds.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use fastrand::Rng;
use jiff::SignedDuration;
use serde_json::Value;
use tiphys_api::json::Json;
use tiphys_api::workflow::{ShutdownStrategy, Workflow};
use tiphys_workflow::run::Effect;

use crate::world::World;
use crate::{generate, invariants};

const REBUILDS_PER_RUN: usize = 4;
const MAX_STALENESS: usize = 12;

pub(crate) fn for_each_seed(default: Range<u64>, check: impl Fn(u64)) {
    let chosen = std::env::var("TIPHYS_SEEDS").ok().map(|range| {
        let (from, to) = range.split_once("..").unwrap();
        from.parse().unwrap()..to.parse().unwrap()
    });
    for seed in chosen.unwrap_or(default) {
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| check(seed))) {
            eprintln!("TIPHYS_SEEDS={seed}..{} fails on {}", seed + 1, generate::workflow(seed).spec.to_json());
            resume_unwind(panic);
        }
    }
}

pub(crate) fn world(seed: u64, random: &mut Rng) -> World {
    let mut world = World::new(seed);
    if random.usize(..8) == 0 {
        let strategy = if random.bool() { ShutdownStrategy::Stop } else { ShutdownStrategy::Terminate };
        world.shutdown = Some((world.now + SignedDuration::from_secs(random.i64(1..30)), strategy));
    }
    world
}

/// All of the outcome but the times of nodes and the order of siblings, and what each pod was asked to do, and when.
fn ending(workflow: &Workflow, world: &World) -> BTreeMap<String, Value> {
    let mut status = workflow.status.clone();
    let mut ending = BTreeMap::new();
    for mut node in std::mem::take(&mut status.nodes).into_values() {
        (node.started_at, node.finished_at) = (None, None);
        node.children.sort();
        node.outbound_nodes.sort();
        ending.insert(format!("node {}", node.name), node.to_json());
    }
    status.started_at = None;
    ending.insert("workflow".to_owned(), status.to_json());
    ending.extend(
        world
            .pods
            .iter()
            .map(|(name, pod)| (format!("pod {name}"), format!("{:?} at {}", pod.args, pod.created).into())),
    );
    ending
}

#[test]
fn a_rebuilt_run_ends_as_the_original_does() {
    for_each_seed(0..400, |seed| {
        let mut random = Rng::with_seed(seed);
        let mut world = world(seed, &mut random);
        let mut statuses = vec![generate::workflow(seed)];
        let mut run = world.rebuild(&statuses[0]);
        let mut must_store = world.settle(&mut run);
        // For each moment: the world, and a status that the store could have held then.
        let mut moments = Vec::new();
        let mut oldest = 0;
        while !run.is_finished() {
            assert!(statuses.len() < 20_000, "the run hangs");
            statuses.push(run.to_workflow());
            let latest = statuses.len() - 1;
            invariants::check_limits(&statuses[latest], &world);
            invariants::check_finished_nodes_stand(&statuses[latest - 1], &statuses[latest]);
            oldest = if must_store { latest } else { oldest.max(latest.saturating_sub(MAX_STALENESS)) };
            moments.push((world.clone(), if random.bool() { oldest } else { random.usize(oldest..=latest) }));
            must_store = world.step(&mut run);
        }
        invariants::check_end(&run.to_workflow(), &world);
        invariants::check_all_was_reached(&run.to_workflow());
        let original = ending(&run.to_workflow(), &world);

        random.shuffle(&mut moments);
        for (mut world, stale) in moments.into_iter().take(REBUILDS_PER_RUN) {
            let at = world.now;
            let mut rebuilt = world.rebuild(&statuses[stale]);
            let rebuilt = ending(&world.finish(&mut rebuilt), &world);
            let keys: BTreeSet<_> = original.keys().chain(rebuilt.keys()).collect();
            let show = |value: Option<&Value>| value.map(Value::to_string).unwrap_or_default();
            let differences: Vec<_> = (keys.into_iter().filter(|&key| original.get(key) != rebuilt.get(key)))
                .map(|key| format!("{key}\n  was {}\n  is  {}", show(original.get(key)), show(rebuilt.get(key))))
                .collect();
            assert!(differences.is_empty(), "after a rebuild at {at} from status {stale}:\n{}", differences.join("\n"));
        }
    });
}

/// Here the ending may differ, since races go on while the controller is down.
#[test]
fn crashes_between_effects_and_downtime_lose_nothing() {
    for_each_seed(1000..1400, |seed| {
        let mut random = Rng::with_seed(seed);
        let mut world = world(seed, &mut random);
        let mut stored = generate::workflow(seed);
        let mut run = world.rebuild(&stored);
        for _ in 0..20_000 {
            let mut effects = run.decide(world.now).effects;
            let crashes = random.usize(..6) == 0;
            if crashes {
                effects.truncate(random.usize(..=effects.len()));
            }
            if effects.contains(&Effect::StoreStatus) || (!crashes && random.usize(..6) == 0) {
                let status = run.to_workflow();
                invariants::check_finished_nodes_stand(&stored, &status);
                stored = status;
            }
            effects.into_iter().for_each(|effect| world.apply(effect));
            invariants::check_limits(&stored, &world);
            if crashes {
                for _ in 0..random.usize(..6) {
                    world.tick();
                }
                run = world.rebuild(&stored);
            } else if run.is_finished() {
                invariants::check_all_was_reached(&run.to_workflow());
                return invariants::check_end(&run.to_workflow(), &world);
            }
            world.tick().into_iter().for_each(|event| run.observe(event));
        }
        panic!("the run hangs");
    });
}
