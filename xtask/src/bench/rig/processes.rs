//! The CPU time and memory of processes, from /proc.

use std::fs;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

/// The unit of /proc's times, on every architecture that Kubernetes runs on.
const TICK: f64 = 0.01;
const SAMPLE_INTERVAL: Duration = Duration::from_millis(200);
/// Reading a large process's memory takes time. The pause after it is this many times as long.
const SAMPLE_REST: u32 = 50;

/// The processes and all that descend from them.
pub(crate) fn with_descendants(roots: &[u32]) -> Vec<u32> {
    let (mut family, mut visited) = (roots.to_vec(), 0);
    while let Some(parent) = family.get(visited) {
        for thread in fs::read_dir(format!("/proc/{parent}/task")).into_iter().flatten().flatten() {
            let children = fs::read_to_string(thread.path().join("children")).unwrap_or_default();
            family.extend(children.split_whitespace().filter_map(|child| child.parse::<u32>().ok()));
        }
        visited += 1;
    }
    family
}

/// The fields of `stat` from the third on. The second is a name, which may hold anything.
fn stat(process: u32) -> Vec<String> {
    let text = fs::read_to_string(format!("/proc/{process}/stat")).unwrap_or_default();
    text.rsplit_once(") ").map_or("", |(_, rest)| rest).split_whitespace().map(str::to_owned).collect()
}

pub(crate) fn is_alive(process: u32) -> bool {
    stat(process).first().is_some_and(|state| state != "Z")
}

fn seconds(process: u32, first_field: usize) -> f64 {
    let times = stat(process).into_iter().take(17 - 2).skip(first_field - 3);
    times.filter_map(|ticks| ticks.parse::<f64>().ok()).sum::<f64>() * TICK
}

/// Of the processes and their descendants, whether those still run or have ended.
pub(crate) fn cpu_seconds(roots: &[u32]) -> f64 {
    with_descendants(roots).into_iter().map(|process| seconds(process, 14)).sum()
}

pub(crate) fn cpu_seconds_of_ended_children() -> f64 {
    seconds(std::process::id(), 16)
}

/// A figure in kB from one of a process's files, such as `VmHWM` in `status`.
pub(crate) fn bytes(process: u32, file: &str, field: &str) -> Option<f64> {
    let text = fs::read_to_string(format!("/proc/{process}/{file}")).ok()?;
    let figure = text.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':')?.trim().strip_suffix(" kB"));
    Some(figure?.parse::<f64>().ok()? * 1024.0)
}

/// The proportional set size, in which a page that several processes share counts once.
pub(crate) fn pss(processes: &[u32]) -> f64 {
    processes.iter().filter_map(|process| bytes(*process, "smaps_rollup", "Pss")).sum()
}

/// Gives what `work` gave, and the highest value that `gauge` had during it and at its end.
pub(crate) fn peak_during<T>(gauge: impl Fn() -> f64 + Sync, work: impl FnOnce() -> T) -> (T, f64) {
    let (running, over) = mpsc::channel::<()>();
    let gauge = &gauge;
    thread::scope(|scope| {
        let sampler = scope.spawn(move || {
            let (mut peak, mut pause) = (0.0_f64, SAMPLE_INTERVAL);
            while over.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                let began = Instant::now();
                peak = peak.max(gauge());
                pause = (began.elapsed() * SAMPLE_REST).clamp(SAMPLE_INTERVAL, SAMPLE_INTERVAL * 5);
            }
            peak.max(gauge())
        });
        let outcome = work();
        drop(running);
        (outcome, sampler.join().expect("the sampler does not panic"))
    })
}
