//! The engine with no I/O: every pod is built, reported running, and reported done with an output.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;
use serde_json::{Value, json};
use tiphys_api::json::Json;
use tiphys_api::k8s::{ObjectMeta, Pod, PodStatus};
use tiphys_api::names::{annotation, label};
use tiphys_api::workflow::{
    DagTask, NodeResult, NodeType, Outputs, Parameter, Workflow, WorkflowPhase, WorkflowTaskResult,
};
use tiphys_workflow::run::{Effect, Event, Run};

use super::workflows::{Shape, task_name};
use crate::Result;
use crate::bench::results::Measurement;
use crate::bench::rig::processes;
use crate::bench::trial::Trial;

/// The smaller comes first, since the memory is the peak of this process.
pub(crate) fn sizes(trial: &Trial, workload: &str, shape: Shape) -> Result<()> {
    let (pods, tenfold) = (trial.size(10_000), format!("{workload}-x10"));
    trial.record(workload, measure(shape, pods)?)?;
    if trial.wants(&tenfold) { trial.record(&tenfold, measure(shape, 10 * pods)?) } else { Ok(()) }
}

fn measure(shape: Shape, pods: usize) -> Result<Measurement> {
    let workflow = workflow(shape, pods)?;
    let start = Instant::now();
    let mut run = Run::new(workflow, Arc::default(), Arc::default());
    drive(&mut run);
    let elapsed = start.elapsed();

    let ran = run.nodes().filter(|node| node.type_ == NodeType::Pod).count();
    if run.head().status.phase != WorkflowPhase::Succeeded || ran < pods {
        return Err(format!("{ran} pods, and {}: {}", run.head().status.phase, run.head().status.message).into());
    }
    let memory_bytes = processes::bytes(std::process::id(), "status", "VmHWM");
    Ok(Measurement { memory_bytes, ..Measurement::of_time(elapsed.as_secs_f64()) })
}

/// One event a decision. A pod ends only when there is none left to create, so as many run at once as can.
fn drive(run: &mut Run) {
    let now = Timestamp::now();
    let mut news = VecDeque::new();
    loop {
        let decision = run.decide(now);
        for effect in decision.effects {
            if let Effect::CreatePod { node_id, .. } = effect {
                news.push_back((node_id, 0));
            }
        }
        if decision.wake_at.is_some_and(|time| time <= now) {
            continue;
        }
        let Some((node_id, stage)) = news.pop_front() else { return };
        run.observe(match stage {
            0 => pod_event(&node_id, "Running"),
            1 => result_event(&node_id),
            _ => pod_event(&node_id, "Succeeded"),
        });
        match stage {
            0 => news.push_back((node_id, 1)),
            1 => news.push_front((node_id, 2)),
            _ => {}
        }
    }
}

fn pod_event(node_id: &str, phase: &str) -> Event {
    let annotations = Some([(annotation::NODE_ID.to_owned(), node_id.to_owned())].into());
    let status = Some(PodStatus { phase: Some(phase.to_owned()), ..PodStatus::default() });
    Event::PodChanged(Box::new(Pod {
        metadata: ObjectMeta { annotations, ..ObjectMeta::default() },
        spec: None,
        status,
    }))
}

fn result_event(node_id: &str) -> Event {
    let labels = Some([(label::REPORT_OUTPUTS_COMPLETED.to_owned(), "true".to_owned())].into());
    let outputs = Outputs { parameters: vec![Parameter::new("out", node_id)], ..Outputs::default() };
    Event::ResultReported(Box::new(WorkflowTaskResult {
        metadata: ObjectMeta { name: Some(node_id.to_owned()), labels, ..ObjectMeta::default() },
        result: NodeResult { outputs: Some(Box::new(outputs)), ..NodeResult::default() },
    }))
}

/// A last step takes the aggregated output of the fan-out, and each task of the DAG takes the output of another.
fn workflow(shape: Shape, pods: usize) -> Result<Workflow> {
    let main = match shape {
        Shape::FanOut => json!({"name": "main", "steps": [
            [{"name": "each", "template": "work", "withSequence": {"count": pods}, "arguments": arguments("{{item}}")}],
            [{"name": "sum", "template": "work", "arguments": arguments("{{=len(steps.each.outputs.parameters.out)}}")}],
        ]}),
        Shape::Layered => json!({"name": "main", "dag": {"tasks": []}}),
    };
    let work = json!({
        "name": "work",
        "inputs": {"parameters": [{"name": "in"}]},
        "container": {"image": "busybox", "command": ["sh", "-c"], "args": ["echo {{inputs.parameters.in}} > /tmp/out"]},
        "outputs": {"parameters": [{"name": "out", "valueFrom": {"path": "/tmp/out"}}]},
    });
    let spec = json!({"entrypoint": "main", "templates": [main, work]});
    let mut workflow = Workflow::from_json(json!({"metadata": {"name": "bench", "uid": "1"}, "spec": spec}))?;
    if let Some(dag) = &mut workflow.spec.templates[0].dag {
        dag.tasks = (0..pods).map(layered_task).collect::<Result<_>>()?;
    }
    Ok(workflow)
}

fn layered_task(index: usize) -> Result<DagTask> {
    let above: Vec<_> = Shape::Layered.dependencies(index).into_iter().map(task_name).collect();
    let value =
        above.first().map_or_else(|| "start".to_owned(), |task| format!("{{{{tasks.{task}.outputs.parameters.out}}}}"));
    let task =
        json!({"name": task_name(index), "template": "work", "dependencies": above, "arguments": arguments(&value)});
    Ok(DagTask::from_json(task)?)
}

fn arguments(value: &str) -> Value {
    json!({"parameters": [{"name": "in", "value": value}]})
}
