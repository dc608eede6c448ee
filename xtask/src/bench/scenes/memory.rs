//! What the controller holds when it has nothing to do, and what objects that need no work add to that.

use jiff::Timestamp;
use serde_json::{Map, Value, json};
use tiphys_api::names::{API_VERSION, label};
use tiphys_cluster::seam::Kind;

use super::apps::{Fleet, Sources};
use super::expect;
use super::workflows::{IMAGE, warm_up, watch_ends};
use crate::Result;
use crate::bench::results::Measurement;
use crate::bench::rig::in_parallel;
use crate::bench::rig::products::{self, WORK};
use crate::bench::stage::Stage;
use crate::bench::trial::Trial;

const NODES: usize = 10;
const SCHEDULE: &str = "nightly-report";

pub(crate) fn idle(trial: &Trial) -> Result<()> {
    let mut stage = Stage::new(trial)?;
    products::start_everything(&mut stage)?;
    warm_up(&stage, &watch_ends(&stage)?)?;
    trial.record("idle", Measurement::of_memory(stage.memory()))
}

/// Each has a TTL and a CronWorkflow, which is the most that is ever kept.
pub(crate) fn finished(trial: &Trial) -> Result<()> {
    let (mut stage, count) = (Stage::new(trial)?, trial.size(20_000));
    products::start_workflows(&mut stage, json!({}))?;
    let (api, schedule) = (&stage.api, Kind::CRON.at(WORK, SCHEDULE));
    let cron = json!({
        "schedules": ["0 6 * * *"], "suspend": true, "successfulJobsHistoryLimit": 2 * count, "workflowSpec": spec(),
    });
    api.create(&schedule, json!({"spec": cron}))?;
    let uid = api.get(&schedule)?["metadata"]["uid"].take();
    let owner =
        json!({"apiVersion": API_VERSION, "kind": "CronWorkflow", "name": SCHEDULE, "uid": uid, "controller": true});
    warm_up(&stage, &watch_ends(&stage)?)?;

    let before = stage.memory();
    let address = |number| Kind::WORKFLOW.at(WORK, &format!("{SCHEDULE}-{}", 1_800_000_000 + number));
    let create = |number, ttl| api.create(&address(number), finished_workflow(&address(number).name, &owner, ttl));
    in_parallel(count, |number| create(number, 86_400))?;
    // Once the controller has deleted this one, it has seen all the others.
    create(count, 0)?;
    stage.poll("an expired workflow to be deleted", || Ok(api.get(&address(count)).is_err()))?;
    stage.rest();
    let added = stage.memory() - before;
    expect("the number of workflows", &api.count(Kind::WORKFLOW, WORK)?.0, &(count + 1))?;
    trial.record("finished", Measurement::of_memory(added / count as f64))
}

/// ConfigMaps of 1 KiB, beside those of the one app.
pub(crate) fn unmanaged(trial: &Trial) -> Result<()> {
    let (fleet, count) = (Fleet::new(trial, Sources::Plain, 1)?, trial.size(50_000));
    expect("what the first sync left undone", &fleet.deploy()?.stopped_at, &None::<String>)?;
    fleet.drift()?;

    let (before, api) = (fleet.stage.memory(), &fleet.stage.api);
    let object =
        json!({"metadata": {"labels": {"app.kubernetes.io/name": "other"}}, "data": {"text": "x".repeat(1024)}});
    in_parallel(count, |number| api.create(&Kind::CONFIG_MAP.at(WORK, &format!("other-{number}")), object.clone()))?;
    // Once the controller has seen this change, it has seen all the others.
    fleet.drift()?;
    trial.record("unmanaged", Measurement::of_memory((fleet.stage.memory() - before) / count as f64))
}

fn spec() -> Value {
    json!({"entrypoint": "step", "templates": [{"name": "step", "container": {"image": IMAGE, "command": ["true"]}}]})
}

fn finished_workflow(name: &str, owner: &Value, ttl_seconds: usize) -> Value {
    let time = format!("{:.0}", Timestamp::now());
    let node = |step| {
        let id = format!("{name}-{step:010}");
        let node = json!({
            "id": id, "name": format!("{name}[{step}].step"), "type": "Pod", "templateName": "step", "phase": "Succeeded",
            "boundaryID": name, "startedAt": time, "finishedAt": time, "outputs": {"exitCode": "0"},
        });
        (id, node)
    };
    let labels = json!({label::COMPLETED: "true", label::PHASE: "Succeeded", label::CRON_WORKFLOW: SCHEDULE});
    let mut workflow = json!({
        "metadata": {"labels": labels, "ownerReferences": [owner]},
        "spec": spec(),
        "status": {"phase": "Succeeded", "finishedAt": time, "nodes": (0..NODES).map(node).collect::<Map<_, _>>()},
    });
    workflow["spec"]["ttlStrategy"] = json!({"secondsAfterSuccess": ttl_seconds});
    workflow
}
