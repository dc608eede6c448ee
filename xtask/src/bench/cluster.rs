//! A step of a chain on the test cluster, against the time that Kubernetes alone takes to start a pod like a step's.
//!
//! A bare pod is timed from its creation to the moment at which its command prints. A chain is timed from the creation
//! of its Workflow to the moment at which a watch reports success.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::median;
use crate::cargo::{self, Profile};
use crate::{Result, image, output_of, succeed};

const STEPS: u32 = 20;
const ROUNDS: usize = 3;
const BARE_PODS_A_ROUND: usize = 7;
const STEP_IMAGE: &str = "busybox:1.37";
const PATIENCE: &str = "--timeout=10m";

pub(super) fn compare(profile: Profile) -> Result<()> {
    let (tiphys, images) = (cargo::build_tiphys(profile)?, tempfile::tempdir()?);
    image::write_test_images(&tiphys, &cargo::build_launcher(profile)?, images.path(), image::Renderers::LeftOut)?;
    let mut cluster = Command::new(cargo::workspace().join("scripts/with-cluster"));
    cluster.arg("--images").arg(images.path()).arg(std::env::current_exe()?);
    succeed(cluster.args(["bench", "cluster-inside"]).arg(tiphys))
}

/// The controller that this starts ends with the cluster.
pub(super) fn measure(tiphys: &Path) -> Result<()> {
    if std::env::var_os("CLUSTER_DIR").is_none() {
        return Err("this runs only inside scripts/with-cluster".into());
    }
    output_of(Command::new(tiphys).args(["install", "--crds-only"]))?;
    kubectl("create role executor --verb create,patch --resource workflowtaskresults")?;
    kubectl("create rolebinding executor --role executor --serviceaccount default:default")?;
    let mut controller = Command::new(tiphys);
    controller.args(["controller", "--no-leader-election", "--executor-image", image::TAG]);
    controller.stderr(Stdio::null()).spawn()?;
    // The first pods pay for unpacking their images.
    time_chain("warm-up", 2)?;

    let (mut bare_pods, mut steps) = (Vec::new(), Vec::new());
    for round in 0..ROUNDS {
        for pod in 0..BARE_PODS_A_ROUND {
            bare_pods.push(time_bare_pod(&format!("bare-{round}-{pod}"))?);
        }
        steps.push(time_chain(&format!("chain-{round}"), STEPS)? / STEPS);
    }
    let (bare_pod, step) = (median(bare_pods), median(steps));
    println!("\n| on the test cluster | time | against a bare pod |\n| --- | --- | --- |");
    println!("| a bare three-container pod, from creation to its command running | {bare_pod:.2} s | 1.00 |");
    println!("| a step of a {STEPS}-step chain | {step:.2} s | {:.2} |", step / bare_pod);
    Ok(())
}

fn time_bare_pod(name: &str) -> Result<Duration> {
    let container = |name: &str| json!({"name": name, "image": STEP_IMAGE, "command": ["echo", "running"]});
    let created = create(&json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": name},
        "spec": {
            "restartPolicy": "Never",
            "initContainers": [container("init")], "containers": [container("wait"), container("main")],
        },
    }))?;
    settle(name)?;
    let log = kubectl(&format!("logs {name} --container main --timestamps"))?;
    let printed: Timestamp = log.split_whitespace().next().unwrap_or_default().parse()?;
    Ok(printed.duration_since(created).try_into()?)
}

fn time_chain(name: &str, length: u32) -> Result<Duration> {
    let steps: Value = (0..length).map(|step| json!([{"name": format!("s{step}"), "template": "step"}])).collect();
    let created = create(&json!({
        "apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow", "metadata": {"name": name},
        "spec": {"entrypoint": "main", "templates": [
            {"name": "main", "steps": steps},
            {"name": "step", "container": {"image": STEP_IMAGE, "command": ["echo", "running"]}},
        ]},
    }))?;
    kubectl(&format!("wait workflow/{name} --for jsonpath={{.status.phase}}=Succeeded {PATIENCE}"))?;
    let elapsed = Timestamp::now().duration_since(created).try_into()?;
    settle(&format!("--selector workflows.argoproj.io/workflow={name}"))?;
    Ok(elapsed)
}

/// Waits for pods to end, so that the next measurement has the node to itself.
fn settle(pods: &str) -> Result<()> {
    kubectl(&format!("wait pod {pods} --for jsonpath={{.status.phase}}=Succeeded {PATIENCE}")).map(drop)
}

/// Returns the time at which the API server had stored the object, which leaves out the start of kubectl.
fn create(object: &Value) -> Result<Timestamp> {
    let mut command = Command::new("kubectl");
    command.args(["create", "--validate=false", "--filename", "-"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn()?;
    child.stdin.take().ok_or("kubectl has no input")?.write_all(object.to_string().as_bytes())?;
    BufReader::new(child.stdout.take().ok_or("kubectl has no output")?).read_line(&mut String::new())?;
    let created = Timestamp::now();
    if child.wait()?.success() { Ok(created) } else { Err(format!("cannot create {}", object["metadata"]).into()) }
}

fn kubectl(words: &str) -> Result<String> {
    output_of(Command::new("kubectl").args(words.split_whitespace()))
}
