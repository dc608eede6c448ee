//! A chain of steps on a real kubelet, and the memory of the executor beside each step.
//!
//! The floor is what Kubernetes alone takes to start as many pods like a step's: for one, the time from its creation to
//! the moment at which its command prints.

use std::collections::BTreeMap;
use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use tiphys_cluster::seam::Kind;

use super::expect;
use super::workflows::{IMAGE, bare_pod_spec, until_succeeded, until_tidy, watch_ends};
use crate::Result;
use crate::bench::results::{Contender, Measurement, median};
use crate::bench::rig::processes;
use crate::bench::rig::products::{self, WORK};
use crate::bench::rig::watch::{Change, Watch};
use crate::bench::stage::Stage;
use crate::bench::trial::Trial;

const STEPS: usize = 20;
/// The first pods pay for unpacking their images.
const WARM_UP_STEPS: usize = 2;
const ROLES: [&str; 2] = ["init", "wait"];
/// `init` may live for only a few hundredths of a second.
const SCAN_INTERVAL: Duration = Duration::from_millis(2);

pub(crate) fn chain(trial: &Trial) -> Result<()> {
    let (mut stage, steps) = (Stage::new(trial)?, trial.size(STEPS));
    let pods = stage.watch(Kind::POD, WORK, "fieldSelector=status.phase%3DSucceeded")?;
    if trial.order.contender == Contender::Floor {
        let times = (0..WARM_UP_STEPS + steps).map(|number| time_bare_pod(&stage, &pods, number));
        let time = median(times.collect::<Result<Vec<_>>>()?.split_off(WARM_UP_STEPS), |seconds| *seconds)?;
        return trial.record("chain", Measurement::of_time(time * steps as f64));
    }
    products::start_workflows(&mut stage, json!({}))?;
    let ends = watch_ends(&stage)?;
    let run = |name: &str, steps: usize| {
        stage.api.create(&Kind::WORKFLOW.at(WORK, name), workflow(steps))?;
        until_succeeded(&stage, &ends, 1)
    };
    let check = |steps| until_ended(&stage, &pods, steps).and_then(|()| until_tidy(&stage));

    let peaks = executor_peaks(|| run("warm-up", WARM_UP_STEPS))?;
    for role in ROLES {
        let peak = peaks.get(role).ok_or(format!("no `{role}` container was seen"))?;
        trial.record(&format!("executor-{role}"), Measurement::of_memory(*peak))?;
    }
    if !trial.wants("chain") {
        return Ok(());
    }
    check(WARM_UP_STEPS).map(|()| stage.rest())?;
    trial.record("chain", stage.measure(|| run("chain", steps), || check(steps))?)
}

fn workflow(length: usize) -> Value {
    let steps: Value = (0..length).map(|step| json!([{"name": format!("s{step}"), "template": "step"}])).collect();
    json!({"spec": {"entrypoint": "main", "templates": [
        {"name": "main", "steps": steps},
        {"name": "step", "container": {"image": IMAGE, "command": ["echo", "running"]}},
    ]}})
}

fn time_bare_pod(stage: &Stage<'_>, pods: &Watch, number: usize) -> Result<f64> {
    let (pod, began) = (Kind::POD.at(WORK, &format!("bare-{number}")), Timestamp::now());
    stage.api.create(&pod, json!({"spec": bare_pod_spec()}))?;
    until_ended(stage, pods, 1)?;
    let log = stage.api.log(&pod, "main")?;
    let printed: Timestamp = log.split_whitespace().next().unwrap_or_default().parse()?;
    Ok(printed.duration_since(began).as_secs_f64())
}

/// Waits for so many more pods to succeed, and checks that each has run its command.
fn until_ended(stage: &Stage<'_>, pods: &Watch, count: usize) -> Result<()> {
    let mut ended = 0;
    stage.follow(pods, (count, "pods"), |pod| {
        if pod.change == Change::Added {
            let log = stage.api.log(&Kind::POD.at(WORK, &pod.metadata.name), "main")?;
            expect("the number of lines that a step printed", &log.matches("Z running\n").count(), &1)?;
            ended += 1;
        }
        Ok(ended)
    })
}

/// By role, the highest resident memory that an executor had during `work`. The kernel keeps each process's peak.
fn executor_peaks(work: impl FnOnce() -> Result<()>) -> Result<BTreeMap<&'static str, f64>> {
    let is_over = AtomicBool::new(false);
    let newest = all_processes().max().unwrap_or_default();
    thread::scope(|scope| {
        let scanner = scope.spawn(|| {
            let mut peaks = BTreeMap::new();
            while !is_over.load(Ordering::Relaxed) {
                for (role, bytes) in all_processes().filter(|process| *process > newest).filter_map(executor_peak) {
                    let peak = peaks.entry(role).or_insert(bytes);
                    *peak = bytes.max(*peak);
                }
                thread::sleep(SCAN_INTERVAL);
            }
            peaks
        });
        let outcome = work();
        is_over.store(true, Ordering::Relaxed);
        outcome.map(|()| scanner.join().expect("the scanner does not panic"))
    })
}

fn all_processes() -> impl Iterator<Item = u32> {
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

fn executor_peak(process: u32) -> Option<(&'static str, f64)> {
    let command = fs::read_to_string(format!("/proc/{process}/cmdline")).ok()?;
    let rest = command.strip_prefix("tiphys\0executor\0").or_else(|| command.strip_prefix("argoexec\0"))?;
    Some((ROLES.into_iter().find(|role| rest.starts_with(role))?, processes::bytes(process, "status", "VmHWM")?))
}
