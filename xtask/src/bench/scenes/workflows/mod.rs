//! Workflows on a simulated node: many small ones, or one that is large.

mod floor;
mod node;
#[path = "../../../../../crates/store/tests/it/server.rs"]
#[expect(dead_code, reason = "the tests do more with the database")]
mod postgres;
mod shape;

use std::time::Duration;

use serde_json::{Value, json};
use tiphys_api::names::label;
use tiphys_cluster::seam::Kind;

use self::node::Node;
pub(crate) use self::shape::Shape;
pub(super) use self::shape::{IMAGE, bare_pod_spec, task_name};
use super::expect;
use crate::Result;
use crate::bench::results::{Contender, Measurement};
use crate::bench::rig::in_parallel;
use crate::bench::rig::products::{self, ARGO, WORK};
use crate::bench::rig::watch::{Change, Watch};
use crate::bench::stage::Stage;
use crate::bench::trial::Trial;

pub(crate) fn many(trial: &Trial, workload: &str, workflows: usize) -> Result<()> {
    let load = Load { workflows: trial.size(workflows), shape: Shape::FanOut, pods: 1 };
    trial.record(workload, load.measure(Stage::new(trial)?, json!({}))?)
}

pub(crate) fn large(trial: &Trial, workload: &str, shape: Shape, pods: usize) -> Result<()> {
    let load = Load { workflows: 1, shape, pods: trial.size(pods) };
    trial.record(workload, load.measure(Stage::new(trial)?, json!({}))?)
}

/// A fan-out whose nodes do not fit in a Workflow, so that they go to PostgreSQL.
pub(crate) fn offloaded(trial: &Trial, workload: &str, pods: usize) -> Result<()> {
    let (stage, database) = (Stage::new(trial)?, postgres::PostgresServer::start());
    let login = json!({"stringData": {"username": postgres::USER, "password": postgres::PASSWORD}});
    products::ensure_namespace(&stage, ARGO)?;
    stage.api.create(&Kind::SECRET.at(ARGO, "database"), login)?;
    let persistence = json!({"nodeStatusOffLoad": true, "postgresql": {
        "host": postgres::HOST, "port": database.port, "database": postgres::DATABASE, "tableName": "argo_workflows",
        "userNameSecret": {"name": "database", "key": "username"}, "passwordSecret": {"name": "database", "key": "password"},
    }});
    let load = Load { workflows: 1, shape: Shape::FanOut, pods: trial.size(pods) };
    trial.record(workload, load.measure(stage, json!({"persistence": persistence.to_string()}))?)
}

struct Load {
    workflows: usize,
    shape: Shape,
    /// Of each workflow.
    pods: usize,
}

impl Load {
    fn measure(&self, mut stage: Stage<'_>, config: Value) -> Result<Measurement> {
        products::start_workflows(&mut stage, config)?;
        let (node, ends) = (Node::start(&stage)?, watch_ends(&stage)?);
        match stage.floor()? {
            Some(api) => floor::start(&stage, api, self.shape, self.pods)?,
            None => warm_up(&stage, &ends)?,
        }
        let (workflow, api) = (self.shape.workflow(self.pods), &stage.api);
        let work = || {
            in_parallel(self.workflows, |number| {
                api.create(&Kind::WORKFLOW.at(WORK, &name(number)), workflow.clone())
            })?;
            until_succeeded(&stage, &ends, self.workflows)
        };
        let mut measurement = stage.measure(work, || self.check(&stage, &node))?;
        if let Some(progress) = &mut measurement.stopped_at {
            *progress = format!("{} of {} pods", node.visits().len(), self.workflows * self.pods);
        }
        Ok(measurement)
    }

    fn check(&self, stage: &Stage<'_>, node: &Node) -> Result<()> {
        expect("the number of steps that ran", &node.visits().len(), &(self.workflows * self.pods))?;
        let last = stage.api.get(&Kind::WORKFLOW.at(WORK, &name(self.workflows - 1)))?;
        expect("the progress", &last["status"]["progress"], &format!("{0}/{0}", self.pods))?;
        let visit = |task| {
            let name = format!("{}.{}", name(0), task_name(task));
            node.visits().get(&name).copied().ok_or(format!("wrong outcome: {name} has not run"))
        };
        for task in 0..self.pods {
            for dependency in self.shape.dependencies(task) {
                if visit(task)?.started < visit(dependency)?.ended {
                    return Err(format!("wrong outcome: task {task} started before task {dependency} ended").into());
                }
            }
        }
        until_tidy(stage)
    }
}

fn name(number: usize) -> String {
    format!("run-{number}")
}

pub(super) fn watch_ends(stage: &Stage<'_>) -> Result<Watch> {
    stage.watch(Kind::WORKFLOW, WORK, &format!("labelSelector={}%3Dtrue", label::COMPLETED))
}

pub(super) fn until_succeeded(stage: &Stage<'_>, ends: &Watch, workflows: usize) -> Result<()> {
    let mut count = 0;
    stage.follow(ends, (workflows, "workflows"), |workflow| {
        if workflow.change == Change::Added {
            let what = format!("the phase of {}", Value::from(workflow.cells.as_slice()));
            expect(&what, workflow.label(label::PHASE), "Succeeded")?;
            count += 1;
        }
        Ok(count)
    })
}

/// Runs a workflow that has no pod, which shows that the controller is ready.
pub(super) fn warm_up(stage: &Stage<'_>, ends: &Watch) -> Result<()> {
    let spec = json!({"entrypoint": "main", "templates": [{"name": "main", "suspend": {"duration": "0"}}]});
    stage.api.create(&Kind::WORKFLOW.at(WORK, "warm-up"), json!({"spec": spec}))?;
    until_succeeded(stage, ends, 1).map(|()| stage.rest())
}

/// Both products delete the task results of a workflow that has ended, and that is part of their cost.
pub(super) fn until_tidy(stage: &Stage<'_>) -> Result<()> {
    if stage.trial.order.contender == Contender::Floor {
        return Ok(());
    }
    stage.poll("the task results to be deleted", || {
        // A list costs the API server something, so it is asked for seldom.
        std::thread::sleep(Duration::from_secs(1));
        Ok(stage.api.count(Kind::RESULT, WORK)?.0 == 0)
    })
}
