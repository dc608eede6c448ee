//! The variables of one call of a template: its inputs, and who and which attempt it is.

use std::ops::ControlFlow;
use std::sync::Arc;

use tiphys_api::workflow::{Inputs, NodeStatus, Outputs};
use tiphys_template::{Scope, Value, Variables};

use super::globals::parameters_json;
use super::{Visitor, overlaps, visit_names};

#[derive(Clone)]
pub(in crate::run) struct Locals {
    /// For an attempt, that of its retry node.
    pub(in crate::run) node_name: Arc<str>,
    /// The variable that names the calling step, and where that name starts in `node_name`.
    pub(in crate::run) caller: (&'static str, usize),
    pub(in crate::run) pod_name: Option<Arc<str>>,
    /// `retries` and `lastRetry.*`.
    pub(in crate::run) attempt: Option<Arc<Variables>>,
}

impl Locals {
    /// What an attempt knows: its number and how the one before it ended.
    pub(in crate::run) fn attempt_variables(number: usize, last: Option<&NodeStatus>, no_exit_code: &str) -> Variables {
        let exit_code = last.and_then(|node| node.outputs.as_ref()?.exit_code.as_deref());
        // Whole seconds, which is what a stored status has.
        let seconds =
            last.and_then(|it| Some(it.finished_at.as_ref()?.0.as_second() - it.started_at.as_ref()?.0.as_second()));
        Variables::from_iter([
            ("retries", number.to_string()),
            ("lastRetry.exitCode", exit_code.unwrap_or(no_exit_code).to_owned()),
            ("lastRetry.status", last.map(|node| node.phase.to_string()).unwrap_or_default()),
            ("lastRetry.duration", seconds.unwrap_or(0).to_string()),
            ("lastRetry.message", last.map(|node| node.message.clone()).unwrap_or_default()),
        ])
    }
}

pub(super) struct LocalScope<'a> {
    pub(super) locals: Option<&'a Locals>,
    /// Hides `steps.name` from expressions, which would otherwise take `steps` to be known before its pass.
    pub(super) before_steps: bool,
}

impl Scope for LocalScope<'_> {
    fn get(&self, name: &str) -> Option<Value> {
        let locals = self.locals?;
        match name {
            "node.name" => Some(Value::String(Arc::clone(&locals.node_name))),
            "pod.name" => locals.pod_name.clone().map(Value::String),
            _ if name == locals.caller.0 => Some(locals.node_name[locals.caller.1..].into()),
            _ => locals.attempt.as_ref()?.get(name),
        }
    }

    fn visit(&self, prefix: &str, each: &mut Visitor<'_>) -> ControlFlow<()> {
        let Some(locals) = self.locals else { return ControlFlow::Continue(()) };
        let caller = (!self.before_steps).then_some(locals.caller.0);
        visit_names(self, ["node.name", "pod.name"].into_iter().chain(caller), prefix, each)?;
        locals.attempt.as_ref().map_or(ControlFlow::Continue(()), |attempt| attempt.visit(prefix, each))
    }
}

/// `inputs.*`, and the paths of `outputs.*`.
pub(super) struct InputScope<'a> {
    pub(super) inputs: Option<&'a Inputs>,
    pub(super) outputs: Option<&'a Outputs>,
}

impl Scope for InputScope<'_> {
    fn get(&self, name: &str) -> Option<Value> {
        let (inputs, outputs) = (self.inputs, self.outputs?);
        if name == "inputs.parameters" {
            return Some(parameters_json(inputs.map_or(&[], |inputs| &inputs.parameters)).into());
        }
        if let Some(name) = name.strip_prefix("inputs.parameters.") {
            return inputs?.parameter(name)?.value.as_deref().map(Value::from);
        }
        let name = name.strip_suffix(".path")?;
        let path = if let Some(name) = name.strip_prefix("inputs.artifacts.") {
            &inputs?.artifact(name)?.path
        } else if let Some(name) = name.strip_prefix("outputs.artifacts.") {
            &outputs.artifact(name)?.path
        } else {
            &outputs.parameter(name.strip_prefix("outputs.parameters.")?)?.value_from.as_ref()?.path
        };
        (!path.is_empty()).then(|| path.as_str().into())
    }

    fn visit(&self, prefix: &str, each: &mut Visitor<'_>) -> ControlFlow<()> {
        if let Some(inputs) = self.inputs.filter(|_| overlaps("inputs", prefix)) {
            let parameters = inputs.parameters.iter().map(|it| format!("inputs.parameters.{}", it.name));
            let artifacts = inputs.artifacts.iter().map(|it| format!("inputs.artifacts.{}.path", it.name));
            visit_names(self, parameters.chain(artifacts), prefix, each)?;
        }
        if prefix == "inputs" {
            visit_names(self, ["inputs.parameters"], prefix, each)?;
        }
        let Some(outputs) = self.outputs.filter(|_| overlaps("outputs", prefix)) else {
            return ControlFlow::Continue(());
        };
        let parameters = outputs.parameters.iter().map(|it| format!("outputs.parameters.{}.path", it.name));
        let artifacts = outputs.artifacts.iter().map(|it| format!("outputs.artifacts.{}.path", it.name));
        visit_names(self, parameters.chain(artifacts), prefix, each)
    }
}
