//! All three controllers on the model together, among users and faults that come from one seed. `docs/reliability.md`
//! says what is injected and what is checked.
//!
//! ```text
//!  users, faults, platform ──▶ the model's API server ◀──links──▶ leaders: the real controllers
//!                                   └─▶ its log ──▶ checker, trace
//! ```

mod campaign;
mod checker;
mod faults;
mod leaders;
mod platform;
mod simulation;
mod trace;
mod users;

use self::campaign::Campaign;
use self::leaders::{Crashes, Moment};
use self::simulation::Simulation;
use crate::world::chosen_seeds;

/// The seeds of an ordinary test run.
const QUICK: std::ops::Range<u64> = 0..80;

#[test]
fn every_invariant_holds() {
    let chosen = chosen_seeds();
    let campaign = Campaign::of(chosen.clone().unwrap_or(QUICK), |seed, campaign| {
        campaign.add(&format!("seed {seed}"), Simulation::new(seed, Crashes::BySeed));
    });
    campaign.conclude("every_invariant_holds");
    if chosen.is_none() {
        let deeds = [faults::ALL, users::workflows::ALL, users::apps::ALL].concat();
        let expected = deeds.iter().map(|deed| deed.name).chain(faults::OF_THE_WAY).chain(checker::OUTCOMES);
        let missing = Vec::from_iter(expected.filter(|name| !campaign.has_seen(name)));
        assert!(missing.is_empty(), "the quick seeds no longer reach {missing:?}");
    }
}

/// Up to its crash, each run makes the same writes as the one without.
#[test]
#[ignore = "runs each seed some hundred times"]
fn a_crash_before_and_after_every_write_is_survived() {
    let campaign = Campaign::of(chosen_seeds().unwrap_or(0..4), |seed, campaign| {
        for write in 0..campaign.add(&format!("seed {seed}"), Simulation::new(seed, Crashes::Never)) {
            for moment in [Moment::Before, Moment::After] {
                let simulation = Simulation::new(seed, Crashes::At(write, moment));
                campaign.add(&format!("seed {seed}, crashing {moment:?} write {write}"), simulation);
            }
        }
    });
    campaign.conclude("a_crash_before_and_after_every_write_is_survived --ignored");
}

/// Each hash table has keys of its own, so an order that depends on one differs between two runs of one process.
#[test]
fn the_same_seed_gives_the_same_history() {
    let history = |seed| {
        let mut simulation = Simulation::new(seed, Crashes::BySeed);
        _ = simulation.run();
        let server = &simulation.server;
        let versions = Vec::from_iter(server.log.iter().map(|entry| entry.new.clone()));
        (trace::of(server), versions, server.events.clone())
    };
    for seed in chosen_seeds().unwrap_or(0..6) {
        let (first, second) = (history(seed), history(seed));
        let difference = first.0.lines().zip(second.0.lines()).find(|(first, second)| first != second);
        assert!(first == second, "two runs of seed {seed} differ: {difference:#?}");
    }
    assert_ne!(history(0).0, history(1).0);
}
