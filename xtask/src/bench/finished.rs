//! The controller's memory for a finished workflow, against the size of that workflow.

use jiff::Timestamp;
use serde_json::{Map, json};
use tiphys_api::names::label;
use tiphys_cluster::seam::{Change, Controller, Kind, Object};
use tiphys_cluster::workflows::{Config, Settings, Stowing, Switches, Workflows};

use super::memory_kib;
use crate::Result;

const WORKFLOWS: usize = 100_000;
const NODES: usize = 10;

/// Each has a TTL and a CronWorkflow, which is the most that is ever kept.
pub(super) fn measure() -> Result<()> {
    let settings = Settings {
        config_map: Kind::CONFIG_MAP.at("argo", "config"),
        managed_namespace: None,
        instance_id: None,
        executor_image: None,
        executor_image_pull_policy: None,
        stowing: Stowing::default(),
        cache_sweep: None,
        switches: Switches::default(),
    };
    let mut controller = Workflows::new(settings, Config::default());
    let is_finished = |term: &String| *term == format!("{}=true", label::COMPLETED);
    let watch = controller.watches().iter().position(|watch| watch.selection.labels.iter().any(is_finished));
    let watch = watch.ok_or("the controller does not watch finished workflows")?;

    let (before, mut bytes) = (memory_kib("VmRSS")?, 0);
    for number in 0..WORKFLOWS {
        let text = workflow(number);
        bytes += text.len();
        controller.changed(watch, Change::Applied(Object::parse(&text)?), Timestamp::now());
    }
    let (kept, whole) = ((memory_kib("VmRSS")? - before) * 1024 / WORKFLOWS, bytes / WORKFLOWS);
    println!("\n| one of {WORKFLOWS} finished workflows | bytes | against its JSON |\n| --- | --- | --- |");
    println!("| as JSON, with {NODES} nodes | {whole} | 1.00 |");
    println!("| in the controller's memory | {kept} | {:.2} |", kept as f64 / whole as f64);
    Ok(())
}

fn workflow(number: usize) -> String {
    let (name, time) = (format!("nightly-report-{}", 1_800_000_000 + number), "2030-01-31T06:00:00Z");
    let node = |step| {
        let id = format!("{name}-{step:010}");
        let node = json!({
            "id": id, "name": format!("{name}[{step}].step"), "type": "Pod", "templateName": "step", "phase": "Succeeded",
            "boundaryID": name, "startedAt": time, "finishedAt": time, "outputs": {"exitCode": "0"},
        });
        (id, node)
    };
    let uid = |number: usize| format!("{number:036}");
    let workflow = json!({
        "metadata": {
            "name": name, "namespace": "production", "uid": uid(number), "resourceVersion": number.to_string(),
            "creationTimestamp": time, "labels": {label::COMPLETED: "true"},
            "ownerReferences": [{"kind": "CronWorkflow", "name": "nightly-report", "uid": uid(number % 100), "controller": true}],
        },
        "spec": {"ttlStrategy": {"secondsAfterSuccess": 86_400}},
        "status": {"phase": "Succeeded", "finishedAt": time, "nodes": (0..NODES).map(node).collect::<Map<_, _>>()},
    });
    workflow.to_string()
}
