//! What workflows share: locks, `parallelism`, the rate of pods, and caches.

mod caches;
mod contention;
mod locks;
mod parallelism;

use std::collections::BTreeSet;

use serde_json::{Value, json};
use tiphys_api::names::{annotation, label};
use tiphys_cluster::seam::Kind;

use crate::kubelet::has_ended;
use crate::world::{NAMESPACE, World, message};

const MUTEX: &str = "synchronization: {mutexes: [{name: m}]}";
const SEMAPHORE: &str = "synchronization: {semaphores: [{configMapKeyRef: {name: limits, key: s}}]}";

/// One step that does `act`, under these fields of the spec.
fn one_step(fields: &str, act: &str) -> String {
    format!("{{{fields}, templates: [{{name: main, steps: [[{{name: a, template: {act}}}]]}}]}}")
}

fn set_limit(world: &mut World, limit: &str) {
    let (address, data) = (Kind::CONFIG_MAP.at(NAMESPACE, "limits"), json!({"data": {"s": limit}}));
    let server = &mut world.model.server;
    server.create(&address, data.clone()).or_else(|_| server.patch(&address, &data)).unwrap();
}

#[track_caller]
fn until_it_says(world: &mut World, name: &str, text: &str) {
    world.until(|world| message(world.workflow(name)).contains(text));
}

#[track_caller]
fn until_it_runs(world: &mut World, name: &str) {
    world.until_node(name, "a", "phase", "Running");
}

fn terminate(world: &mut World, name: &str) {
    world.edit(name, &json!({"spec": {"shutdown": "Terminate"}}));
}

/// The most that the workflows' weights have ever come to, over every state that the API server has been in.
fn most_ever(world: &World, weight: impl Fn(&Value) -> usize) -> usize {
    let writes = world.model.server.log.iter().filter(|entry| entry.address.kind == Kind::WORKFLOW);
    let sums = writes.scan(0, |sum, entry| {
        *sum = *sum + entry.new.as_deref().map_or(0, &weight) - entry.old.as_deref().map_or(0, &weight);
        Some(*sum)
    });
    sums.max().unwrap_or(0)
}

/// The most pods with this label that were ever at work together: made, and neither ended, reported on nor gone.
fn most_pods(world: &World, key: &str) -> usize {
    let (mut at_work, mut most) = (BTreeSet::new(), 0);
    for entry in &world.model.server.log {
        let Some(object) = entry.new.as_ref().or(entry.old.as_ref()) else { continue };
        let (labels, annotations) = (&object["metadata"]["labels"], &object["metadata"]["annotations"]);
        match entry.address.kind {
            Kind::POD if entry.old.is_none() && !labels[key].is_null() => {
                at_work.insert(object["metadata"]["uid"].to_string());
            }
            Kind::POD if entry.new.is_none() || has_ended(object) => {
                at_work.remove(&object["metadata"]["uid"].to_string());
            }
            Kind::RESULT if labels[label::REPORT_OUTPUTS_COMPLETED] == "true" => {
                at_work.remove(&annotations[annotation::POD_UID].to_string());
            }
            _ => {}
        }
        most = most.max(at_work.len());
    }
    most
}

/// The workflows in the order in which they began to run.
fn starts(world: &World) -> Vec<&str> {
    let is_running =
        |object: &Option<std::rc::Rc<Value>>| object.as_ref().is_some_and(|it| it["status"]["phase"] == "Running");
    let writes = world.model.server.log.iter().filter(|entry| entry.address.kind == Kind::WORKFLOW);
    writes.filter(|it| is_running(&it.new) && !is_running(&it.old)).map(|it| it.address.name.as_str()).collect()
}
