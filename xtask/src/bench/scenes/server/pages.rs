//! How soon a web page can be used in Chromium, for a large run or list and for one of 100.

use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Map, Value, json};

use super::{Site, apps, prepare, workflows};
use crate::bench::results::Measurement;
use crate::bench::trial::Trial;
use crate::image::gzip;
use crate::{Result, cargo, output_of};

const FEW: usize = 100;
const NODES: usize = 10_000;
const TIME: &str = "2026-01-01T00:00:00Z";

pub(crate) fn run(trial: &Trial) -> Result<()> {
    let site = Site::new(&mut prepare(trial)?, &workflows::SUBJECT, 1)?;
    compare(trial, "page-run", "#graph a", NODES, |count| {
        let name = format!("run-{count}");
        site.api.create(&site.subject.kind.at(&site.namespace, &name), layered_run(&name, count)?)?;
        Ok(format!("http://{}/workflows/{}/{name}", site.address, site.namespace))
    })
}

pub(crate) fn list(trial: &Trial) -> Result<()> {
    let mut stage = prepare(trial)?;
    compare(trial, "page-apps", "#tiles a", apps::SUBJECT.count, |count| {
        Ok(format!("http://{}/applications", Site::new(&mut stage, &apps::SUBJECT, count)?.address))
    })
}

fn compare(
    trial: &Trial,
    workload: &str,
    selector: &str,
    many: usize,
    mut page: impl FnMut(usize) -> Result<String>,
) -> Result<()> {
    let few = trial.size(FEW);
    let mut node = Command::new("node");
    node.arg(cargo::workspace().join("crates/web/browser/usable.js"));
    node.args([selector, &page(few)?, &page(few * (many / FEW))?]);
    for (suffix, seconds) in ["", "-large"].into_iter().zip(output_of(&mut node)?.split_whitespace()) {
        trial.record(&format!("{workload}{suffix}"), Measurement::of_time(seconds.parse()?))?;
    }
    Ok(())
}

/// A finished DAG with as many layers as tasks in a layer, where a task follows two of the layer before.
fn layered_run(name: &str, count: usize) -> Result<Value> {
    let (width, id) = (count.isqrt(), |task: usize| format!("{name}-{}", 1_000_000_007 + 7919 * task));
    let node = |id: String, label: &str, kind: &str, children: Vec<String>| {
        let full_name = if label == name { name.to_owned() } else { format!("{name}.{label}") };
        let node = json!({
            "id": id, "name": full_name, "displayName": label, "type": kind, "templateName": "step", "boundaryID": name,
            "phase": "Succeeded", "progress": "1/1", "startedAt": TIME, "finishedAt": TIME, "hostNodeName": "node-1",
            "outputs": {"exitCode": "0"}, "children": children,
        });
        (id, node)
    };
    let task = |task: usize| {
        let next_layer = (task / width + 1) * width;
        let followers = [task, task + 1].map(|place| next_layer + place % width).into_iter().filter(|it| *it < count);
        node(id(task), &format!("task-{task}"), "Pod", followers.map(id).collect())
    };
    let root = node(name.to_owned(), name, "DAG", (0..width).map(id).collect());
    let packed = gzip(Value::from((0..count).map(task).chain([root]).collect::<Map<_, _>>()).to_string().as_bytes())?;
    Ok(json!({
        "apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow", "metadata": {"name": name}, "spec": {},
        "status": {"phase": "Succeeded", "startedAt": TIME, "finishedAt": TIME, "compressedNodes": STANDARD.encode(packed)},
    }))
}
