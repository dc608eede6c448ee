//! What `retry` and `resubmit` make of a workflow that has ended.
//!
//! `retry` takes out of the status what failed, was cut off, is asked for again or reads a changed parameter, and
//! reopens what contained it. A run rebuilt from the result does that work again and keeps the rest.

mod copy;
mod plan;

use std::collections::HashSet;

use tiphys_api::names::label;
use tiphys_api::workflow::{Condition, NodeStatus, Outputs, Parameter, Workflow, WorkflowPhase, WorkflowSpec};

pub(crate) use self::copy::is_taken_over;
pub use self::copy::{RESUBMITTED_FROM, copy, memoized_copy};
use self::plan::Rewind;
use crate::run::dependents::Dependents;
use crate::run::nodes::Nodes;
use crate::run::usage;

/// How the message of a pod that a stop cut off begins. The two spaces are Argo's.
pub(crate) const SHUTDOWN_MESSAGE: &str = "workflow shutdown with strategy:  ";
/// How the message of a node begins that is kept though a step before it runs again, until the run gets back to it.
pub(crate) const KEPT_MESSAGE: &str = "kept from before the retry. ";
const ARCHIVING_STATUS: &str = "workflows.argoproj.io/workflow-archiving-status";

/// What a retry does beyond repeating what failed.
#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    /// The nodes to run again, with all that follows them, however they ended.
    pub restart: Option<&'a dyn Fn(&NodeStatus) -> bool>,
    pub parameters: &'a [Parameter],
}

#[derive(Debug, Default)]
pub struct Rewound {
    /// The ids of the nodes whose pods, results and logs no longer belong to the run.
    pub removed: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RetryError {
    #[error(
        "workflow {0} succeeded, so there is nothing to retry. To run a part again, choose its steps with \
         --restart-successful and --node-field-selector, or give a parameter that they read a new value"
    )]
    Succeeded(String),
    #[error("it has not ended")]
    NotEnded,
    #[error("it is being deleted")]
    BeingDeleted,
    #[error("a workflow must be Failed or Error to be resubmitted in memoized mode")]
    NotFailed,
    #[error("expected a parameter of the form NAME=VALUE, found {0:?}")]
    BadParameter(String),
    #[error("a part of it cannot be read: {0}")]
    Unreadable(String),
}

/// Makes a run that has ended, or was killed, ready to go on. No process may be running it.
pub fn rewind(workflow: &mut Workflow, options: Options<'_>) -> Result<Rewound, RetryError> {
    let stored = std::mem::take(&mut workflow.status.nodes);
    let nodes = Nodes::load(workflow.name(), stored);
    let mut plan = Rewind::of_failures(&nodes, workflow.name(), options.restart.unwrap_or(&|_| false));
    plan.add(Dependents::find(workflow, &nodes, options.parameters), workflow.name());
    plan.restart_daemons();
    workflow.status.nodes = plan.apply();
    if workflow.status.phase == WorkflowPhase::Succeeded && plan.is_empty() {
        return Err(RetryError::Succeeded(workflow.name().to_owned()));
    }
    withdraw_outputs(workflow, plan.undone());
    usage::sum_up(&mut workflow.status, &nodes);
    reopen(workflow, options.parameters);
    let mut removed: Vec<_> = plan.discarded().map(|node| node.id.clone()).collect();
    removed.sort();
    workflow.status.task_results_completion_status.retain(|id, _| removed.binary_search(id).is_err());
    Ok(Rewound { removed })
}

/// Whether a retry, ours or Argo's, has just reopened it: no controller has looked at it since.
pub fn is_reopened(workflow: &Workflow) -> bool {
    let is_undone = |condition: &Condition| *condition == Condition::new(Condition::COMPLETED, false, "");
    workflow.status.phase == WorkflowPhase::Unknown && workflow.status.conditions.iter().any(is_undone)
}

/// Reads `NAME=VALUE`. Of a name that is given twice, the last value counts.
pub fn parse_parameters(texts: &[String]) -> Result<Vec<Parameter>, RetryError> {
    let mut parameters: Vec<Parameter> = Vec::new();
    for text in texts {
        let pair = text.split_once('=').filter(|(name, _)| !name.is_empty());
        let (name, value) = pair.ok_or_else(|| RetryError::BadParameter(text.clone()))?;
        parameters.retain(|earlier| earlier.name != name);
        parameters.push(Parameter::new(name, value));
    }
    Ok(parameters)
}

fn reopen(workflow: &mut Workflow, parameters: &[Parameter]) {
    let status = &mut workflow.status;
    for spec in [&mut workflow.spec].into_iter().chain(status.stored_workflow_template_spec.as_deref_mut()) {
        renew(spec, parameters);
    }
    status.phase = WorkflowPhase::Unknown;
    // With a new start, `activeDeadlineSeconds` counts again.
    (status.started_at, status.finished_at, status.synchronization) = (None, None, None);
    status.message.clear();
    status.conditions.retain(|condition| condition.type_ != Condition::COMPLETED);
    status.conditions.push(Condition::new(Condition::COMPLETED, false, ""));
    if let Some(labels) = &mut workflow.metadata.labels {
        labels.retain(|key, _| ![label::COMPLETED, label::PHASE, ARCHIVING_STATUS].contains(&key.as_str()));
    }
}

/// Takes back the order to end, and sets parameters. They keep their places, so `workflow.parameters.json` changes
/// only with a value.
fn renew(spec: &mut WorkflowSpec, parameters: &[Parameter]) {
    spec.shutdown = None;
    // This is how older clients terminate.
    spec.active_deadline_seconds.take_if(|seconds| *seconds == 0);
    let declared = &mut spec.arguments.parameters;
    for given in parameters {
        match declared.iter_mut().find(|it| it.name == given.name) {
            Some(parameter) => (parameter.value, parameter.value_from) = (given.value.clone(), None),
            None => declared.push(given.clone()),
        }
    }
}

/// A global output that an undone node set goes back to the value of the last node that is kept, if one set it too.
fn withdraw_outputs<'a>(workflow: &mut Workflow, undone: impl Iterator<Item = &'a NodeStatus>) {
    let (mut parameters, mut artifacts) = (HashSet::new(), HashSet::new());
    for outputs in undone.filter_map(|node| node.outputs.as_deref()) {
        parameters.extend(outputs.parameters.iter().map(|it| &it.global_name));
        artifacts.extend(outputs.artifacts.iter().map(|it| &it.global_name));
    }
    let Some(global) = &mut workflow.status.outputs else { return };
    let mut kept: Vec<_> = workflow.status.nodes.values().filter(|node| node.outputs.is_some()).collect();
    kept.sort_by_key(|node| std::cmp::Reverse(&node.finished_at));
    let latest_first = || kept.iter().filter_map(|node| node.outputs.as_deref());
    global.parameters.retain_mut(|output| {
        if parameters.contains(&output.name) {
            let earlier = latest_first().flat_map(|it| &it.parameters).find(|it| it.global_name == output.name);
            output.value = earlier.and_then(|it| it.value.clone());
        }
        output.value.is_some()
    });
    global.artifacts.retain_mut(|output| {
        if !artifacts.contains(&output.name) {
            return true;
        }
        let earlier = latest_first().flat_map(|it| &it.artifacts).find(|it| it.global_name == output.name);
        earlier.map(|it| output.location.clone_from(&it.location)).is_some()
    });
    workflow.status.outputs.take_if(|outputs| Outputs::is_empty(outputs));
}
