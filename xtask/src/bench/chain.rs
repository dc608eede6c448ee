//! A chain of `true` steps through `tiphys run`, against GNU make running the same chain.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::json;

use super::{ROUNDS, median};
use crate::{Result, build_tiphys, succeed};

const STEPS: usize = 1_000;

pub(super) fn compare() -> Result<()> {
    let tiphys = build_tiphys()?;
    let folder = tempfile::tempdir()?;
    write_inputs(folder.path())?;
    let mut times = [Vec::new(), Vec::new(), Vec::new()];
    for _ in 0..ROUNDS {
        times[0].push(time(Command::new("make").arg(format!("s{STEPS}")).current_dir(&folder))?);
        for (runtime, times) in ["process", "sandbox"].into_iter().zip(&mut times[1..]) {
            let mut run = Command::new(&tiphys);
            run.args(["run", "chain.json", "--runtime", runtime])
                .current_dir(&folder)
                .env("XDG_DATA_HOME", folder.path());
            times.push(time(&mut run)?);
        }
    }
    let [make, process, sandbox] = times.map(median);
    println!("\n| 1,000 steps in a chain | time | against make |\n| --- | --- | --- |");
    for (name, seconds) in [("GNU make", make), ("`--runtime process`", process), ("`--runtime sandbox`", sandbox)] {
        println!("| {name} | {seconds:.2} s | {:.1} |", seconds / make);
    }
    Ok(())
}

fn write_inputs(folder: &Path) -> Result<()> {
    let rules: Vec<_> = (1..=STEPS).map(|step| format!("s{step}: s{}\n\ttrue\n", step - 1)).collect();
    std::fs::write(folder.join("Makefile"), format!("s0:\n{}", rules.concat()))?;
    let steps: Vec<_> = (1..=STEPS).map(|step| json!([{"name": format!("s{step}"), "template": "step"}])).collect();
    let workflow = json!({
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "Workflow",
        "metadata": {"generateName": "chain-"},
        "spec": {"entrypoint": "main", "templates": [
            {"name": "main", "steps": steps},
            {"name": "step", "container": {"image": "busybox", "command": ["true"]}},
        ]},
    });
    Ok(std::fs::write(folder.join("chain.json"), workflow.to_string())?)
}

fn time(command: &mut Command) -> Result<Duration> {
    let start = Instant::now();
    succeed(command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()))?;
    Ok(start.elapsed())
}
