//! Steps that run `true`, through `tiphys run`. The floor is GNU make, which for a sandbox calls bubblewrap.

use std::fs;
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::expect;
use crate::bench::results::{Contender, Measurement, median};
use crate::bench::rig::processes::{cpu_seconds_of_ended_children, peak_during, pss, with_descendants};
use crate::bench::trial::Trial;
use crate::{Result, output_of, succeed};

const STEPS: usize = 1_000;
const ONE_STEP_RUNS: usize = 21;
/// The namespaces of a sandbox, and the fewest mounts that make a root of one's own.
const BUBBLEWRAP: &str = "bwrap --unshare-user --unshare-pid --unshare-ipc --unshare-uts --die-with-parent \
    --ro-bind / / --proc /proc --dev /dev --tmpfs /tmp true";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Shape {
    Chain,
    FanOut,
}

pub(crate) fn steps(trial: &Trial, runtime: &str, shape: Shape) -> Result<()> {
    let mut job = Job::new(trial, runtime, shape, trial.size(STEPS))?;
    let cpu_before = cpu_seconds_of_ended_children();
    let (time, peak) = peak_during(|| pss(&with_descendants(&[std::process::id()])[1..]), || job.time());
    let measurement = Measurement {
        cpu_seconds: Some(cpu_seconds_of_ended_children() - cpu_before),
        // A run may be over before the first look at it.
        memory_bytes: Some(peak).filter(|peak| *peak > 0.0),
        ..Measurement::of_time(time?)
    };
    job.check(1)?;
    trial.record(&format!("{runtime}-{}", if shape == Shape::Chain { "chain" } else { "fan-out" }), measurement)
}

pub(crate) fn one_step(trial: &Trial) -> Result<()> {
    let mut job = Job::new(trial, "process", Shape::Chain, 1)?;
    let times = (0..ONE_STEP_RUNS).map(|_| job.time()).collect::<Result<_>>()?;
    job.check(ONE_STEP_RUNS)?;
    trial.record("one-step", Measurement::of_time(median(times, |seconds| *seconds)?))
}

struct Job<'t> {
    trial: &'t Trial,
    folder: TempDir,
    command: Command,
    steps: usize,
}

impl<'t> Job<'t> {
    fn new(trial: &'t Trial, runtime: &str, shape: Shape, steps: usize) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let mut command;
        if trial.order.contender == Contender::Floor {
            let recipe = if runtime == "sandbox" { BUBBLEWRAP } else { "true" };
            // Make's own errors are not shown, so a missing program is found out here.
            let words: Vec<_> = recipe.split_whitespace().collect();
            succeed(Command::new(words[0]).args(&words[1..]))?;
            fs::write(folder.path().join("Makefile"), makefile(shape, steps, recipe))?;
            command = Command::new("make");
        } else {
            fs::write(folder.path().join("workflow.json"), workflow(shape, steps).to_string())?;
            command = Command::new(&trial.order.programs.tiphys);
            command.args(["run", "workflow.json", "--runtime", runtime]).env("XDG_DATA_HOME", folder.path());
        }
        command.arg(format!("--jobs={}", std::thread::available_parallelism()?)).current_dir(&folder);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self { trial, folder, command, steps })
    }

    fn time(&mut self) -> Result<f64> {
        let start = Instant::now();
        succeed(&mut self.command).map(|()| start.elapsed().as_secs_f64())
    }

    /// Every run must be stored, with all its steps done.
    fn check(&self, runs: usize) -> Result<()> {
        if self.trial.order.contender == Contender::Floor {
            return Ok(());
        }
        let mut list = Command::new(&self.trial.order.programs.tiphys);
        list.args(["list", "--local", "-o", "json"]).env("XDG_DATA_HOME", self.folder.path());
        let stored: Vec<Value> = serde_json::from_str(&output_of(&mut list)?)?;
        let progress: Vec<_> = stored.iter().map(|run| run["status"]["progress"].clone()).collect();
        expect("the progress of the stored runs", &progress, &vec![format!("{0}/{0}", self.steps); runs])
    }
}

fn makefile(shape: Shape, steps: usize, recipe: &str) -> String {
    let rule = |step| {
        let before = if shape == Shape::Chain && step > 1 { format!("s{}", step - 1) } else { String::new() };
        format!("s{step}: {before}\n\t{recipe}\n")
    };
    let names: Vec<_> = (1..=steps).map(|step| format!("s{step}")).collect();
    // Without this, make looks for a built-in rule for each name.
    format!(".PHONY: all {0}\nall: {0}\n{1}", names.join(" "), (1..=steps).map(rule).collect::<String>())
}

fn workflow(shape: Shape, count: usize) -> Value {
    let steps = match shape {
        Shape::Chain => (1..=count).map(|step| json!([{"name": format!("s{step}"), "template": "step"}])).collect(),
        Shape::FanOut => json!([[{"name": "each", "template": "step", "withSequence": {"count": count}}]]),
    };
    json!({
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "Workflow",
        "metadata": {"generateName": "bench-"},
        "spec": {"entrypoint": "main", "templates": [
            {"name": "main", "steps": steps},
            {"name": "step", "container": {"image": "busybox", "command": ["true"]}},
        ]},
    })
}
