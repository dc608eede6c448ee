//! Argo's own examples.

use std::fs;
use std::sync::Mutex;

use crate::support::{Home, has_sandbox, repository};

/// Each attempt of these fails by a roll of dice, and about one run in a hundred uses up its retries.
pub(crate) const RANDOM: [&str; 2] = ["retry-container.yaml", "retry-script.yaml"];
const AT_ONCE: usize = 6;

#[test]
fn the_examples_that_need_only_a_shell_and_python_succeed_in_the_sandbox() {
    let corpus = repository().join("../shared/corpus/workflows");
    let Ok(list) = fs::read_to_string(corpus.join("local.txt")) else {
        return eprintln!("skipped: {} is absent", corpus.display());
    };
    if !has_sandbox() {
        return;
    }
    assert_eq!(list.lines().count(), 72);
    let (home, examples) = (Home::new(), corpus.join("examples"));
    let run = |name: &str| {
        home.spawn(home.command("run --runtime sandbox --with").arg(&examples).arg(examples.join(name))).wait()
    };
    let waiting = Mutex::new(list.lines());
    let failures = Mutex::new(Vec::new());
    std::thread::scope(|scope| {
        for _ in 0..AT_ONCE {
            scope.spawn(|| {
                for name in std::iter::from_fn(|| waiting.lock().unwrap().next()) {
                    let mut outcome = run(name);
                    if outcome.code == Some(1) && RANDOM.contains(&name) {
                        outcome = run(name);
                    }
                    if outcome.code != Some(0) {
                        failures.lock().unwrap().push(format!("== {name}\n{}{}", outcome.stderr, outcome.stdout));
                    }
                }
            });
        }
    });
    let failures = failures.into_inner().unwrap();
    assert!(failures.is_empty(), "{} failed:\n{}", failures.len(), failures.join("\n"));
}
