//! The metrics that every Prometheus client gives of its own process.

use std::fs;

use crate::telemetry::{Sample, catalog};

/// The unit of times in `/proc`, whatever the kernel's own is.
const TICKS_A_SECOND: f64 = 100.0;

/// Those that `/proc` tells.
pub(super) fn gauges() -> impl Iterator<Item = Sample> {
    let [stat, status, system] = ["self/stat", "self/status", "stat"].map(|file| read(&format!("/proc/{file}")));
    // The fields are numbered as in proc(5). The second is the program's name, which may hold anything.
    let fields: Vec<_> = stat.rsplit(')').next().unwrap_or_default().split_whitespace().collect();
    let seconds = |field: usize| Some(fields.get(field - 3)?.parse::<f64>().ok()? / TICKS_A_SECOND);
    let sum = |a: Option<f64>, b: Option<f64>| Some(a? + b?);
    let values = [
        (catalog::CPU, sum(seconds(14), seconds(15))),
        (catalog::STARTED, sum(number_after(&system, "btime"), seconds(22))),
        (catalog::MEMORY, number_after(&status, "VmRSS:").map(|kibibytes| kibibytes * 1024.0)),
        (catalog::FILES, fs::read_dir("/proc/self/fd").ok().map(|files| files.count() as f64)),
    ];
    values.into_iter().filter_map(|(metric, value)| Some(metric.sample(value?, &[])))
}

fn read(path: &str) -> String {
    fs::read_to_string(path).unwrap_or_default()
}

fn number_after(text: &str, key: &str) -> Option<f64> {
    text.lines().find_map(|line| line.strip_prefix(key))?.split_whitespace().next()?.parse().ok()
}
