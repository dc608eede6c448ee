//! Many simulations, on every core, and the sum of what they came to.

use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::thread;
use std::time::Instant;

use super::simulation::Simulation;
use super::trace;

const STACK_BYTES: usize = 16 << 20;
const MAX_LISTED_FAILURES: usize = 100;

#[derive(Default)]
pub(super) struct Campaign {
    runs: usize,
    writes: usize,
    /// How often each thing was done or injected, and how often each outcome came about.
    injected: BTreeMap<&'static str, usize>,
    reached: BTreeMap<&'static str, usize>,
    /// For each verb and kind, the crashes before and after such a write.
    crashes: BTreeMap<String, [usize; 2]>,
    failures: Vec<(u64, String)>,
    /// The seed that is being run.
    seed: u64,
    /// For a campaign of one seed: of its first failure, or else of its first run.
    trace: Option<String>,
    is_replay: bool,
}

impl Campaign {
    pub(super) fn of(seeds: Range<u64>, run: impl Fn(u64, &mut Self) + Sync) -> Self {
        let (is_replay, began) = (seeds.end == seeds.start + 1, Instant::now());
        let (seeds, threads) = (Mutex::new(seeds), thread::available_parallelism().map_or(1, usize::from));
        let work = || {
            let mut share = Self { is_replay, ..Self::default() };
            for seed in std::iter::from_fn(|| seeds.lock().unwrap().next()) {
                share.seed = seed;
                run(seed, &mut share);
            }
            share
        };
        let whole = thread::scope(|scope| {
            let spawn = |_| thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work).unwrap();
            let workers = Vec::from_iter((0..threads).map(spawn));
            workers.into_iter().map(|worker| worker.join().unwrap()).fold(Self::default(), Self::and)
        });
        let Self { runs, writes, .. } = whole;
        println!("{runs} runs with {writes} writes by controllers, in {:.1?} on {threads} threads", began.elapsed());
        whole
    }

    /// Returns how many writes its controllers sent.
    pub(super) fn add(&mut self, title: &str, mut simulation: Simulation) -> usize {
        let verdict = catch_unwind(AssertUnwindSafe(|| simulation.run()));
        let verdict = verdict.unwrap_or_else(|_| Err("a panic, whose message is above".to_owned()));
        if self.is_replay && self.failures.is_empty() && (self.trace.is_none() || verdict.is_err()) {
            self.trace = Some(trace::of(&simulation.server));
        }
        self.failures.extend(verdict.err().map(|why| (self.seed, format!("{title}: {why}"))));
        for note in &simulation.server.notes {
            *self.injected.entry(note.what).or_default() += 1;
            if let Some(moment) = ["crash before a write", "crash after a write"].iter().position(|it| *it == note.what)
            {
                let class = Vec::from_iter(note.detail.split(' ').take(2)).join(" ");
                self.crashes.entry(class).or_default()[moment] += 1;
            }
        }
        simulation.checker.reached.iter().for_each(|outcome| *self.reached.entry(outcome).or_default() += 1);
        (self.runs, self.writes) = (self.runs + 1, self.writes + simulation.leaders.writes);
        simulation.leaders.writes
    }

    pub(super) fn has_seen(&self, name: &str) -> bool {
        self.injected.contains_key(name) || self.reached.contains_key(name)
    }

    /// Prints the counts, or the trace of a replay, and fails if any run has.
    pub(super) fn conclude(&self, test: &str) {
        if let Some(trace) = &self.trace {
            println!("{trace}");
        } else {
            for (title, counts) in [("injected", &self.injected), ("reached", &self.reached)] {
                println!("\n{title}:");
                counts.iter().for_each(|(name, count)| println!("{count:>10}  {name}"));
            }
            println!("\ncrashes before and after:");
            self.crashes.iter().for_each(|(class, [before, after])| println!("{before:>10}{after:>10}  {class}"));
        }
        self.failures.iter().take(MAX_LISTED_FAILURES).for_each(|(_, failure)| println!("{failure}"));
        if let Some((seed, _)) = self.failures.first() {
            let (count, end) = (self.failures.len(), seed + 1);
            panic!(
                "{count} of {} runs failed. To replay the first:\n\
                 TIPHYS_SEEDS={seed}..{end} cargo test -p tiphys-cluster --test it -- simulator::{test}",
                self.runs
            );
        }
    }

    fn and(mut self, other: Self) -> Self {
        (self.runs, self.writes) = (self.runs + other.runs, self.writes + other.writes);
        for (sums, counts) in [(&mut self.injected, other.injected), (&mut self.reached, other.reached)] {
            counts.into_iter().for_each(|(name, count)| *sums.entry(name).or_default() += count);
        }
        for (class, [before, after]) in other.crashes {
            let sums = self.crashes.entry(class).or_default();
            *sums = [sums[0] + before, sums[1] + after];
        }
        self.failures.extend(other.failures);
        self.failures.sort_by_key(|&(seed, _)| seed);
        Self { trace: self.trace.or(other.trace), ..self }
    }
}
