//! A fuzz target for every parser: a function of bytes that panics if a property fails.
//!
//! This crate's test feeds each target from its grammar. `scripts/fuzz` builds it with libFuzzer.
#![cfg_attr(feature = "libfuzzer", no_main)]

mod grammar;
#[cfg(test)]
mod seeded;
mod targets;

use std::path::Path;
use std::sync::OnceLock;
use std::{env, fs, io, panic, process};

use self::grammar::Grammar;
use self::targets::{TARGETS, Target};

const FIRST_INPUTS: u64 = 200;

static CHOSEN: OnceLock<&Target> = OnceLock::new();

libfuzzer_sys::fuzz_target!(init: choose(), |bytes: &[u8]| if let Some(target) = CHOSEN.get() {
    (target.check)(bytes);
});

#[cfg(not(feature = "libfuzzer"))]
fn main() -> process::ExitCode {
    eprintln!("this build has no libFuzzer: run scripts/fuzz");
    process::ExitCode::FAILURE
}

/// libFuzzer owns the arguments, so the target comes from the environment. With none, the names are listed.
fn choose() {
    let Ok(name) = env::var("TIPHYS_FUZZ_TARGET") else {
        TARGETS.iter().for_each(|target| println!("{}", target.name));
        process::exit(0);
    };
    let target = TARGETS.iter().find(|target| target.name == name).unwrap_or_else(|| panic!("no target {name}"));
    CHOSEN.get_or_init(|| target);
    if let Some(folder) = env::var_os("TIPHYS_FUZZ_FOLDER") {
        prepare(target, Path::new(&folder)).expect("the target's folder is writable");
    }
    // libFuzzer's hook would also abort at a panic of a library that the product contains and reports.
    drop(panic::take_hook());
}

fn prepare(target: &Target, folder: &Path) -> io::Result<()> {
    let (grammar, corpus) = (Grammar::load(), folder.join("corpus"));
    fs::create_dir_all(&corpus)?;
    for seed in 0..FIRST_INPUTS {
        fs::write(corpus.join(format!("seed-{seed}")), grammar.input(target.name, seed))?;
    }
    let escaped = |word: &String| String::from_iter(word.bytes().map(|byte| format!("\\x{byte:02x}")));
    let words = grammar.words(target.name);
    fs::write(folder.join("dictionary"), String::from_iter(words.iter().map(|word| format!("\"{}\"\n", escaped(word)))))
}
