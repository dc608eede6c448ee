//! `TIPHYS_SEEDS=FROM..TO` chooses the seeds, and `TIPHYS_FUZZ_TARGET` one target.

use std::ops::Range;
use std::{env, panic};

use crate::grammar::Grammar;
use crate::targets::TARGETS;

fn chosen_seeds() -> Option<Range<u64>> {
    let seeds = env::var("TIPHYS_SEEDS").ok()?;
    let (from, to) = seeds.split_once("..").expect("TIPHYS_SEEDS is FROM..TO");
    Some(from.parse().unwrap()..to.parse().unwrap())
}

#[test]
fn every_target_keeps_its_properties() {
    let (grammar, only) = (Grammar::load(), env::var("TIPHYS_FUZZ_TARGET").ok());
    let mut failures = Vec::new();
    for target in TARGETS.iter().filter(|target| only.as_ref().is_none_or(|only| only == target.name)) {
        assert!(!grammar.words(target.name).is_empty());
        let mut accepted = 0;
        let seeds = chosen_seeds().unwrap_or(0..target.quick_inputs);
        for seed in seeds.clone() {
            let input = grammar.input(target.name, seed);
            match panic::catch_unwind(|| (target.check)(&input)) {
                Ok(is_accepted) => accepted += usize::from(is_accepted),
                Err(_) => failures.push(format!("{} {seed}: {:?}", target.name, String::from_utf8_lossy(&input))),
            }
        }
        println!("{}: {accepted} of {} inputs were accepted", target.name, seeds.end - seeds.start);
        // Otherwise the grammar has drifted from the language, and the properties go untried.
        if accepted < seeds.count() / 10 {
            failures.push(format!("{} accepted only {accepted} inputs", target.name));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
