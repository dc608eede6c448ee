//! The `workflow.*` variables.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use tiphys_api::json::Json;
use tiphys_api::names::annotation;
use tiphys_api::workflow::{NodePhase, NodeStatus, Parameter, Workflow, WorkflowSpec};
use tiphys_template::{Scope, Value, Variables, go};

use super::{Visitor, overlaps, rfc3339, visit_names};
use crate::Library;
use crate::run::context::{Context, Volatility};
use crate::run::{item, nodes};

const OUTPUTS: &str = "workflow.outputs";

/// Those that stay the same for the whole run.
pub(in crate::run) fn fixed_globals(
    workflow: &Workflow,
    spec: &WorkflowSpec,
    library: &Library,
) -> Result<Variables, String> {
    let metadata = &workflow.metadata;
    let mut variables = Variables::new();
    let mut set = |name: &str, value: &str| variables.set(format!("workflow.{name}"), value);
    set("name", workflow.name());
    set("namespace", workflow.namespace());
    set("uid", metadata.uid.as_deref().unwrap_or_default());
    set("mainEntrypoint", &spec.entrypoint);
    set("serviceAccountName", &spec.service_account_name);
    if let Some(priority) = spec.priority {
        set("priority", &priority.to_string());
    }
    if let Some(time) = metadata.annotations.as_ref().and_then(|all| all.get(annotation::SCHEDULED_TIME)) {
        set("scheduledTime", time);
    }

    let created = metadata.creation_timestamp.as_ref().map_or(jiff::Timestamp::UNIX_EPOCH, |time| time.0);
    set("creationTimestamp", &rfc3339(created));
    set("creationTimestamp.RFC3339", &rfc3339(created));
    for letter in "BbmAadHIMSYyps".chars() {
        set(&format!("creationTimestamp.{letter}"), &created.strftime(&format!("%{letter}")).to_string());
    }
    for (letter, value) in [("Z", "UTC"), ("z", "+0000"), ("L", ".000")] {
        set(&format!("creationTimestamp.{letter}"), value);
    }

    for (family, entries) in [("labels", &metadata.labels), ("annotations", &metadata.annotations)] {
        let json = go::to_json(&entries.as_ref().map_or(serde_json::Value::Null, string_map));
        set(family, &json);
        set(&format!("{family}.json"), &json);
        for (key, value) in entries.iter().flatten() {
            set(&format!("{family}.{key}"), value);
        }
    }

    let all = parameters_json(&spec.arguments.parameters);
    set("parameters", &all);
    set("parameters.json", &all);
    for parameter in &spec.arguments.parameters {
        set(&format!("parameters.{}", parameter.name), global_value(parameter, library)?);
    }
    Ok(variables)
}

fn string_map(entries: &BTreeMap<String, String>) -> serde_json::Value {
    entries.iter().map(|(key, value)| (key.clone(), serde_json::Value::from(value.as_str()))).collect()
}

/// As Go prints the list: fields in their declared order, and `null` for none.
pub(super) fn parameters_json(parameters: &[Parameter]) -> String {
    if parameters.is_empty() {
        return "null".to_owned();
    }
    item::compact(&format!("[{}]", parameters.iter().map(Json::to_json_string).collect::<Vec<_>>().join(",")))
}

fn global_value<'a>(parameter: &'a Parameter, library: &'a Library) -> Result<&'a str, String> {
    let name = &parameter.name;
    let source = parameter.value_from.as_deref();
    match (&parameter.value, source.and_then(|source| source.config_map_key_ref.as_ref())) {
        (Some(value), _) => Ok(value),
        (None, Some(selector)) => library.require_config_value(&selector.name, &selector.key).or_else(|why| {
            let default = source.and_then(|source| source.default.as_deref());
            default.ok_or_else(|| format!("failed to set global parameter {name}: {why}"))
        }),
        (None, None) => Err(format!("workflow parameter {name} has no value")),
    }
}

/// All of them, those that change as the run goes on too.
pub(super) struct Globals<'a> {
    pub(super) cx: &'a Context,
    /// The spec is filled in once, at the start, when the changing ones must stay tags.
    pub(super) fixed_only: bool,
}

impl Globals<'_> {
    fn changing(&self, name: &str) -> Option<Value> {
        let cx = self.cx;
        let status = &cx.head.status;
        if let Some(output) = name.strip_prefix("workflow.outputs.parameters.") {
            cx.depends_on(Volatility::RACE);
            return status.outputs.as_ref()?.parameter(output)?.value.as_deref().map(Value::from);
        }
        match name {
            "workflow.status" => {
                let entry = cx.nodes.by_name(cx.head.name()).map(|node| &cx.nodes[node]);
                let phase = entry.filter(|entry| nodes::is_finished(entry)).map(|entry| entry.phase);
                if phase.is_none() {
                    cx.depends_on(Volatility::RACE);
                }
                Some(phase.unwrap_or(NodePhase::Running).to_string().into())
            }
            "workflow.duration" => {
                cx.depends_on(Volatility::CLOCK);
                let started = status.started_at.as_ref().map_or(cx.now, |time| time.0);
                Some(format!("{:.6}", cx.now.duration_since(started).as_secs_f64()).into())
            }
            "workflow.failures" => {
                cx.depends_on(Volatility::RACE);
                Some(self.failures().into())
            }
            _ => None,
        }
    }

    /// A JSON list, in one more layer of quotes, as Argo has it.
    fn failures(&self) -> String {
        let mut failed: Vec<_> = self.cx.nodes.failed().collect();
        failed.sort_by(|a, b| a.name.cmp(&b.name));
        let entries: Vec<_> = failed.into_iter().map(|node| self.failure(node)).collect();
        go::quote(&if entries.is_empty() { "null".to_owned() } else { format!("[{}]", entries.join(",")) })
    }

    fn failure(&self, node: &NodeStatus) -> String {
        let text = |text: &str| go::to_json(&text.into());
        format!(
            r#"{{"displayName":{},"message":{},"templateName":{},"phase":"{}","podName":{},"finishedAt":{}}}"#,
            text(&node.display_name),
            text(&node.message),
            text(node.template_ref.as_ref().map_or(&node.template_name, |reference| &reference.template)),
            node.phase,
            text(&nodes::pod_name(&self.cx.head.metadata, node)),
            node.finished_at.as_ref().map_or_else(|| "null".to_owned(), |time| text(&rfc3339(time.0))),
        )
    }
}

impl Scope for Globals<'_> {
    fn get(&self, name: &str) -> Option<Value> {
        self.cx.globals.get(name).or_else(|| if self.fixed_only { None } else { self.changing(name) })
    }

    fn visit(&self, prefix: &str, each: &mut Visitor<'_>) -> ControlFlow<()> {
        self.cx.globals.visit(prefix, each)?;
        if self.fixed_only {
            return ControlFlow::Continue(());
        }
        if overlaps(OUTPUTS, prefix) {
            self.cx.depends_on(Volatility::RACE);
            let outputs = self.cx.head.status.outputs.iter().flat_map(|outputs| &outputs.parameters);
            visit_names(self, outputs.map(|output| format!("{OUTPUTS}.parameters.{}", output.name)), prefix, each)?;
        }
        visit_names(self, ["workflow.status", "workflow.duration", "workflow.failures"], prefix, each)
    }
}
