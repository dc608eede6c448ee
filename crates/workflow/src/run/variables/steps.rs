//! The `steps.*` and `tasks.*` variables.

use std::collections::HashSet;
use std::ops::ControlFlow;

use tiphys_api::json::Json;
use tiphys_api::workflow::{Artifact, NodePhase, NodeStatus, NodeType, Outputs};
use tiphys_template::{Scope, Value};

use super::{Visitor, is_under, overlaps, rfc3339, visit_names};
use crate::run::boundary::{Boundary, Looped};
use crate::run::context::{Context, Volatility};
use crate::run::nodes::NodeIx;

const FIELDS: [&str; 9] = [
    "status",
    "id",
    "ip",
    "hostNodeName",
    "exitCode",
    "startedAt",
    "finishedAt",
    "outputs.result",
    "outputs.parameters",
];

/// Who is asking, which decides the steps in sight.
#[derive(Clone, Copy)]
pub(in crate::run) enum Viewer {
    Step(usize),
    /// A hook of this step, which also sees the node that it hangs from.
    Hook(usize, NodeIx),
    /// The template itself, at its end.
    Template,
}

#[derive(Clone, Copy)]
pub(super) struct StepScope<'a> {
    pub(super) cx: &'a Context,
    pub(super) within: Option<(&'a Boundary, Viewer)>,
    /// Artifacts are values only in `fromExpression`.
    pub(super) with_artifacts: bool,
}

/// One step, as a source of variables.
struct Source<'a> {
    node: &'a NodeStatus,
    /// The node itself, or its last attempt.
    attempt: &'a NodeStatus,
    looped: Option<&'a Looped>,
    declared: Option<&'a Outputs>,
}

impl<'a> StepScope<'a> {
    /// Splits `steps.NAME.FIELD`.
    fn locate<'n>(&self, name: &'n str) -> Option<(Source<'a>, &'n str)> {
        let (boundary, viewer) = self.within?;
        let rest = name.strip_prefix(boundary.plan.prefix())?.strip_prefix('.')?;
        let (step, field) = rest.split_once('.').unwrap_or((rest, ""));
        let step = boundary.plan.find(step)?;
        let outcome = &boundary.outcomes[step];
        let node = match viewer {
            Viewer::Hook(own, subject) if own == step => subject,
            Viewer::Step(own) | Viewer::Hook(own, _) if !boundary.sees(own, step) => return None,
            Viewer::Step(_) | Viewer::Hook(..) | Viewer::Template => outcome.node?,
        };
        let nodes = &self.cx.nodes;
        let attempt = if nodes[node].type_ == NodeType::Retry { nodes.members(node).next_back() } else { None };
        if nodes.has_served_as_daemon(node) {
            // It may die or be retried at any moment.
            self.cx.depends_on(Volatility::RACE);
        }
        let source = Source {
            node: &nodes[node],
            attempt: &nodes[attempt.unwrap_or(node)],
            looped: outcome.looped.as_deref().filter(|_| outcome.node == Some(node)),
            declared: outcome.definition.as_ref().map(|definition| &definition.template.outputs),
        };
        Some((source, field))
    }

    fn field(&self, source: &Source<'a>, field: &str) -> Option<Value> {
        let text = |text: &str| (!text.is_empty()).then(|| Value::from(text));
        let time = |time: &Option<tiphys_api::k8s::Time>| {
            self.cx.depends_on(Volatility::CLOCK);
            time.as_ref().map(|time| rfc3339(time.0).into())
        };
        let outputs = source.attempt.outputs.as_deref();
        // What a skipped step would have given is an absent optional, which a default or `??` can stand in for.
        let absent = || matches!(source.node.phase, NodePhase::Skipped | NodePhase::Omitted).then_some(Value::Nil);
        match (field, source.looped) {
            ("status", _) => Some(source.node.phase.to_string().into()),
            ("id", _) => text(&source.attempt.id),
            ("ip", _) => text(&source.attempt.pod_ip),
            ("hostNodeName", _) => text(&source.attempt.host_node_name),
            ("startedAt", _) => time(&source.attempt.started_at),
            ("finishedAt", _) => time(&source.attempt.finished_at),
            ("exitCode", _) => outputs.and_then(|it| it.exit_code.as_deref()).map(Value::from).or_else(absent),
            ("outputs.result", Some(looped)) => looped.aggregate(&self.cx.nodes).result.clone().ok(),
            ("outputs.result", None) => outputs.and_then(|it| it.result.as_deref()).map(Value::from).or_else(absent),
            ("outputs.parameters", Some(looped)) => Some(looped.aggregate(&self.cx.nodes).all_parameters.clone()),
            (_, looped) => {
                let name = field.strip_prefix("outputs.parameters.")?;
                let given = match looped {
                    Some(looped) => looped.aggregate(&self.cx.nodes).parameters.get(name).cloned(),
                    None => outputs.and_then(|it| it.parameter(name)?.value.as_deref()).map(Value::from),
                };
                given.or_else(|| {
                    let default =
                        source.declared?.parameter(name)?.value_from.as_ref().and_then(|it| it.default.as_deref());
                    let none_succeeded = looped.is_some_and(|looped| !looped.items.is_empty());
                    // A default stands in for a step that did not run, not for one that failed.
                    if none_succeeded {
                        Some("[]".into())
                    } else {
                        absent().map(|nil| default.map_or(nil, Value::from))
                    }
                })
            }
        }
    }

    /// The artifact that a name stands for, of a step, of the template's inputs or of the workflow.
    pub(super) fn artifact(&self, name: &str) -> Option<Artifact> {
        if let Some(name) = name.strip_prefix("workflow.outputs.artifacts.") {
            self.cx.depends_on(Volatility::RACE);
            return self.cx.head.status.outputs.as_ref()?.artifact(name).cloned();
        }
        let (boundary, _) = self.within?;
        if let Some(name) = name.strip_prefix("inputs.artifacts.") {
            return self.cx.nodes[boundary.node].inputs.as_ref()?.artifact(name).cloned();
        }
        let (source, field) = self.locate(name)?;
        let name = field.strip_prefix("outputs.artifacts.")?;
        let given = source.attempt.outputs.as_ref().and_then(|outputs| outputs.artifact(name)).cloned();
        // In steps, though not in a DAG, Argo lets a skipped step's artifact be passed on as an empty one.
        let is_skipped_step = source.node.phase == NodePhase::Skipped && boundary.plan.graph().is_none();
        given.or_else(|| source.declared?.artifact(name).filter(|_| is_skipped_step).map(|_| Artifact::default()))
    }

    /// Why a step's variable has no value, where more can be said than that.
    pub(super) fn explain(&self, name: &str) -> Option<String> {
        let (source, field) = self.locate(name)?;
        match source.looped {
            Some(looped) if field == "outputs.result" => looped.aggregate(&self.cx.nodes).result.clone().err(),
            _ => Some(format!("'{}' is {} and did not give it", source.node.display_name, source.node.phase)),
        }
    }

    fn visit_step(&self, step: &str, prefix: &str, each: &mut Visitor<'_>) -> ControlFlow<()> {
        let Some((source, _)) = self.locate(step) else { return ControlFlow::Continue(()) };
        visit_names(self, FIELDS.iter().map(|field| format!("{step}.{field}")), prefix, each)?;
        let (mut parameters, mut artifacts) = (HashSet::new(), HashSet::new());
        for outputs in source.attempt.outputs.as_deref().into_iter().chain(source.declared) {
            parameters.extend(outputs.parameters.iter().map(|it| format!("{step}.outputs.parameters.{}", it.name)));
            artifacts.extend(outputs.artifacts.iter().map(|it| format!("{step}.outputs.artifacts.{}", it.name)));
        }
        if let Some(looped) = source.looped.filter(|_| source.declared.is_none()) {
            parameters.extend(
                looped.aggregate(&self.cx.nodes).parameters.keys().map(|it| format!("{step}.outputs.parameters.{it}")),
            );
        }
        visit_names(self, parameters.into_iter().chain(artifacts), prefix, each)
    }

    fn visit_other_artifacts(&self, prefix: &str, each: &mut Visitor<'_>) -> ControlFlow<()> {
        let inputs = self.within.and_then(|(boundary, _)| self.cx.nodes[boundary.node].inputs.as_ref());
        let inputs = inputs.iter().flat_map(|it| &it.artifacts).map(|it| format!("inputs.artifacts.{}", it.name));
        let globals = self.cx.head.status.outputs.iter().flat_map(|it| &it.artifacts);
        let globals = globals.map(|it| format!("workflow.outputs.artifacts.{}", it.name));
        visit_names(self, inputs.chain(globals), prefix, each)
    }
}

impl Scope for StepScope<'_> {
    fn get(&self, name: &str) -> Option<Value> {
        if self.with_artifacts
            && let Some(artifact) = self.artifact(name)
        {
            return Some(Value::from(&artifact.to_json()));
        }
        let (source, field) = self.locate(name)?;
        self.field(&source, field)
    }

    fn visit(&self, prefix: &str, each: &mut Visitor<'_>) -> ControlFlow<()> {
        if self.with_artifacts {
            self.visit_other_artifacts(prefix, each)?;
        }
        let Some((boundary, viewer)) = self.within else { return ControlFlow::Continue(()) };
        let family = boundary.plan.prefix();
        if is_under(prefix, family) {
            let end = prefix[family.len() + 1..].find('.').map_or(prefix.len(), |at| family.len() + 1 + at);
            return self.visit_step(&prefix[..end], prefix, each);
        }
        if !overlaps(family, prefix) {
            return ControlFlow::Continue(());
        }
        // A direct dependency goes first, since most callers want only one name and it is sure to be in sight.
        let first = match (viewer, boundary.plan.graph()) {
            (Viewer::Hook(own, _), _) => Some(own),
            (Viewer::Step(own), Some(graph)) => graph.tasks[own].dependencies.first().copied(),
            (Viewer::Step(_) | Viewer::Template, _) => None,
        };
        let rest = (0..boundary.plan.steps.len()).filter(|&step| Some(step) != first);
        first
            .into_iter()
            .chain(rest)
            .try_for_each(|step| self.visit_step(&format!("{family}.{}", boundary.plan.steps[step].name), prefix, each))
    }
}
