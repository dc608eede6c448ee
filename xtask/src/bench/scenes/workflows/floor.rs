//! The fewest writes that run workflows: each pod once it may start, and one status when the last has succeeded.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tiphys_api::names::{API_VERSION, annotation, label};
use tiphys_cluster::seam::Kind;

use super::shape::{Shape, bare_pod_spec, task_name};
use crate::Result;
use crate::bench::rig::api::Api;
use crate::bench::rig::in_parallel;
use crate::bench::rig::products::WORK;
use crate::bench::rig::watch::Event;
use crate::bench::stage::Stage;

const TASK: &str = "task";

struct Floor {
    api: Arc<Api>,
    /// By task: how many it depends on, and those that depend on it.
    needs: Vec<usize>,
    followers: Vec<Vec<usize>>,
    /// By workflow.
    runs: Mutex<BTreeMap<String, Run>>,
}

struct Run {
    needs: Vec<usize>,
    unfinished: usize,
}

/// From now on, it takes every workflow for one of this shape and size.
pub(super) fn start(stage: &Stage<'_>, api: Arc<Api>, shape: Shape, pods: usize) -> Result<()> {
    let (mut needs, mut followers) = (Vec::new(), vec![Vec::new(); pods]);
    for task in 0..pods {
        let dependencies = shape.dependencies(task);
        needs.push(dependencies.len());
        dependencies.into_iter().for_each(|dependency| followers[dependency].push(task));
    }
    let floor = Arc::new(Floor { api, needs, followers, runs: Mutex::default() });
    let same = floor.clone();
    stage.watch(Kind::WORKFLOW, WORK, "")?.serve(&stage.alarm, move |workflow| floor.begin(workflow));
    stage
        .watch(Kind::POD, WORK, "fieldSelector=status.phase%3DSucceeded")?
        .serve(&stage.alarm, move |pod| same.go_on(pod));
    Ok(())
}

impl Floor {
    fn begin(&self, workflow: &Event) -> Result<()> {
        let (name, run) = (&workflow.metadata.name, Run { needs: self.needs.clone(), unfinished: self.needs.len() });
        self.runs.lock().expect("no holder panics").insert(name.clone(), run);
        let owners =
            json!([{"apiVersion": API_VERSION, "kind": "Workflow", "name": name, "uid": workflow.metadata.uid}]);
        let ready: Vec<_> = (0..self.needs.len()).filter(|task| self.needs[*task] == 0).collect();
        in_parallel(ready.len(), |at| self.create_pod(name, &owners, ready[at]))
    }

    fn go_on(&self, pod: &Event) -> Result<()> {
        let (workflow, task) = (pod.label(label::WORKFLOW), pod.label(TASK).parse::<usize>()?);
        let (ready, is_over) = {
            let mut runs = self.runs.lock().expect("no holder panics");
            let run = runs.get_mut(workflow).ok_or("a pod has no workflow")?;
            run.unfinished -= 1;
            self.followers[task].iter().for_each(|follower| run.needs[*follower] -= 1);
            let ready: Vec<_> = self.followers[task].iter().filter(|follower| run.needs[**follower] == 0).collect();
            (ready, run.unfinished == 0)
        };
        if !is_over {
            let owners = &pod.metadata.owner_references;
            return ready.into_iter().try_for_each(|task| self.create_pod(workflow, owners, *task));
        }
        let end = json!({
            "metadata": {"labels": {label::COMPLETED: "true", label::PHASE: "Succeeded"}},
            "status": {"phase": "Succeeded", "progress": format!("{0}/{0}", self.needs.len())},
        });
        self.api.patch(&Kind::WORKFLOW.at(WORK, workflow), "", &end)
    }

    fn create_pod(&self, workflow: &str, owners: &Value, task: usize) -> Result<()> {
        let id = format!("{workflow}-{task}");
        let metadata = json!({
            "labels": {label::WORKFLOW: workflow, TASK: task.to_string()},
            "annotations": {annotation::NODE_ID: id, annotation::NODE_NAME: format!("{workflow}.{}", task_name(task))},
            "ownerReferences": owners,
        });
        self.api.create(&Kind::POD.at(WORK, &id), json!({"metadata": metadata, "spec": bare_pod_spec()}))
    }
}
