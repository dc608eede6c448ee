//! The values of the metrics that a workflow or a template defines.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use tiphys_api::k8s::Time;
use tiphys_api::workflow::{Amount, Condition, Metrics, NodeStatus, NodeType, Prometheus};
use tiphys_template::Variables;

use super::catalog::Definition;
use super::context::Context;
use super::nodes::{self, NodeIx};
use super::variables::{Locals, Rigour, View};
use crate::names::is_metric_name;

const MAX_LABELS: usize = 32;
const MAX_BUCKETS: usize = 100;
const MAX_TEXT_BYTES: usize = 1024;

/// One value of a metric.
#[derive(Clone, Debug, PartialEq)]
pub struct Measure {
    pub name: String,
    pub help: String,
    pub labels: BTreeMap<String, String>,
    pub kind: MeasureKind,
    pub value: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum MeasureKind {
    Counter,
    Gauge,
    /// A gauge's `Add`, or with a negative value its `Sub`.
    GaugeChange,
    Realtime,
    /// With its bounds, in order.
    Histogram(Vec<f64>),
}

/// An unfinished node whose template has metrics.
pub(super) struct Metered {
    definition: Arc<Definition>,
    locals: Locals,
}

/// The node's metrics are measured when it finishes. A rebuilt run does not come here for one that had.
pub(super) fn track(cx: &mut Context, node: NodeIx, definition: &Arc<Definition>, locals: &Locals) {
    if definition.template.metrics.is_some() {
        cx.metered.insert(node, Metered { definition: Arc::clone(definition), locals: locals.clone() });
    }
}

pub(super) fn measure_finished_nodes(cx: &mut Context) {
    let is_due = |node: &NodeIx| cx.metered.contains_key(node) && nodes::is_finished(&cx.nodes[*node]);
    for node in Vec::from_iter(cx.nodes.changed().filter(is_due)) {
        let Some(metered) = cx.metered.remove(&node) else { continue };
        let outcomes = of_node(cx, node, &metered, None);
        record(cx, outcomes);
    }
}

/// As in Argo, each attempt but the last is measured by itself, and the last by its retry node.
pub(super) fn measure_replaced_attempt(cx: &mut Context, retry: NodeIx, attempt: NodeIx) {
    let outcomes = cx.metered.get(&retry).map(|metered| of_node(cx, attempt, metered, None));
    record(cx, outcomes.unwrap_or_default());
}

pub(super) fn measure_workflow(cx: &mut Context) {
    let outcomes = of_workflow(cx, None);
    record(cx, outcomes);
}

/// What is wrong with one of them is reported when its subject finishes.
pub(super) fn realtime(cx: &Context, now: Timestamp) -> Vec<Measure> {
    let of_nodes = cx.metered.iter().flat_map(|(&node, metered)| of_node(cx, node, metered, Some(now)));
    of_workflow(cx, Some(now)).into_iter().chain(of_nodes).flatten().collect()
}

type Outcomes = Vec<Result<Measure, String>>;

fn record(cx: &mut Context, outcomes: Outcomes) {
    for outcome in outcomes {
        match outcome {
            Ok(_) if !cx.locks.is_shared() => cx.warn(None, "a local run records no custom metrics".to_owned()),
            Ok(measure) => cx.measures.push(measure),
            Err(why) => {
                // A loop could give a new one for each of its items.
                if cx.head.status.conditions.iter().all(|it| it.type_ != Condition::METRICS_ERROR) {
                    cx.edit_head().status.conditions.push(Condition::new(Condition::METRICS_ERROR, true, &why));
                    cx.warn(None, why);
                }
            }
        }
    }
}

/// With `live`, only the real-time gauges, as of then.
fn of_workflow(cx: &Context, live: Option<Timestamp>) -> Outcomes {
    let (Some(metrics), status) = (&cx.spec.metrics, &cx.head.status) else { return Vec::new() };
    let entry = cx.nodes.by_name(cx.head.name()).map(|node| &cx.nodes[node]);
    let mut variables = entry.map_or_else(Variables::new, variables_of);
    // As in Argo, it is the entrypoint's, without the wait for locks before it and the exit handler after it.
    let (start, end) = entry.map_or((&status.started_at, &None), |node| (&node.started_at, &node.finished_at));
    let duration = seconds(start.as_ref(), end.as_ref().map(|time| time.0).or(live).unwrap_or(cx.now));
    variables.set("status", status.phase.to_string());
    set_usage(&mut variables, duration, &status.resources_duration);
    let view = View::new(cx, "", "metrics").with_extra(variables);
    Reader { cx, view, duration, live }.read_all(metrics)
}

fn of_node(cx: &Context, node: NodeIx, metered: &Metered, live: Option<Timestamp>) -> Outcomes {
    let (template, status) = (&metered.definition.template, &cx.nodes[node]);
    let Some(metrics) = &template.metrics else { return Vec::new() };
    let end = status.finished_at.as_ref().map(|time| time.0).or(live).unwrap_or(cx.now);
    let (mut variables, duration) = (variables_of(status), seconds(status.started_at.as_ref(), end));
    set_usage(&mut variables, duration, &status.resources_duration);
    let mut family = std::iter::once(node).chain(cx.nodes.owners(node).take(1));
    let retry = family.find(|&it| cx.nodes[it].type_ == NodeType::Retry);
    variables.set("retries", retry.map_or(0, |it| cx.nodes.members(it).count().saturating_sub(1)).to_string());
    let view = View::new(cx, &status.name, "metrics").with_locals(&metered.locals).with_extra(variables);
    Reader { cx, view: view.with_inputs(status.inputs.as_deref(), &template.outputs), duration, live }.read_all(metrics)
}

fn variables_of(node: &NodeStatus) -> Variables {
    let mut variables = Variables::from_iter([("status", node.phase.to_string())]);
    let Some(outputs) = &node.outputs else { return variables };
    for (name, value) in [("outputs.result", &outputs.result), ("exitCode", &outputs.exit_code)] {
        value.iter().for_each(|value| variables.set(name, value.as_str()));
    }
    for parameter in &outputs.parameters {
        variables.set(format!("outputs.parameters.{}", parameter.name), parameter.value.as_deref().unwrap_or_default());
    }
    variables
}

fn set_usage(variables: &mut Variables, duration: f64, resources: &BTreeMap<String, i64>) {
    variables.set("duration", format!("{duration:.6}"));
    let used = resources.iter().map(|(name, &seconds)| (name.as_str(), seconds));
    for (name, seconds) in [("cpu", 0), ("memory", 0)].into_iter().chain(used) {
        variables.set(format!("resourcesDuration.{name}"), seconds.to_string());
    }
}

fn seconds(start: Option<&Time>, end: Timestamp) -> f64 {
    start.map_or(0.0, |start| end.duration_since(start.0).as_secs_f64().max(0.0))
}

struct Reader<'a> {
    cx: &'a Context,
    view: View<'a>,
    duration: f64,
    live: Option<Timestamp>,
}

impl Reader<'_> {
    fn read_all(&self, metrics: &Metrics) -> Outcomes {
        let is_realtime = |metric: &Prometheus| metric.gauge.as_ref().is_some_and(|it| it.realtime == Some(true));
        let wanted = metrics.prometheus.iter().filter(|metric| self.live.is_none() || is_realtime(metric));
        let read = |it: &Prometheus| self.read(it).map_err(|why| format!("metric '{}': {why}", it.name)).transpose();
        // Nothing in the run follows from a metric, so it may depend on the clock without a write.
        self.cx.trial(|| wanted.filter_map(read).collect()).0
    }

    fn read(&self, metric: &Prometheus) -> Result<Option<Measure>, String> {
        if !metric.when.is_empty() && !self.view.when(&self.view.text(&metric.when, Rigour::Final)?)? {
            return Ok(None);
        }
        if metric.labels.len() > MAX_LABELS {
            return Err(format!("it has more than {MAX_LABELS} labels"));
        }
        let labels = metric.labels.iter().map(|label| Ok((self.name(&label.key)?, self.text(&label.value)?)));
        let labels: BTreeMap<_, _> = labels.collect::<Result<_, String>>()?;
        let (kind, value) = self.value(metric)?;
        let is_reserved = |key: &&String| key.starts_with("__") || (*key == "le" && metric.histogram.is_some());
        if let Some(key) = labels.keys().find(is_reserved) {
            return Err(format!("the label '{key}' is reserved"));
        }
        let help = self.view.text(&metric.help, Rigour::Final)?;
        let help = help[..help.floor_char_boundary(MAX_TEXT_BYTES)].to_owned();
        Ok(Some(Measure { name: self.name(&metric.name)?, help, labels, kind, value }))
    }

    fn value(&self, metric: &Prometheus) -> Result<(MeasureKind, f64), String> {
        match (&metric.gauge, &metric.histogram, &metric.counter) {
            (Some(gauge), ..) if gauge.realtime == Some(true) => Ok((MeasureKind::Realtime, self.clock(&gauge.value)?)),
            (Some(gauge), ..) => self.number(&gauge.value).map(|value| match gauge.operation.as_str() {
                "Add" => (MeasureKind::GaugeChange, value),
                "Sub" => (MeasureKind::GaugeChange, -value),
                _ => (MeasureKind::Gauge, value),
            }),
            (_, Some(it), _) => Ok((MeasureKind::Histogram(bounds(&it.buckets)?), self.number(&it.value)?)),
            (.., Some(counter)) => match self.number(&counter.value)? {
                value if value < 0.0 => Err(format!("a counter cannot go down, and the value is {value}")),
                value => Ok((MeasureKind::Counter, value)),
            },
            (None, None, None) => Err("it is no gauge, histogram or counter".to_owned()),
        }
    }

    fn clock(&self, text: &str) -> Result<f64, String> {
        match text.trim().strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}")).map(str::trim) {
            Some("duration") => Ok(self.duration),
            Some("workflow.duration") => {
                Ok(seconds(self.cx.head.status.started_at.as_ref(), self.live.unwrap_or(self.cx.now)))
            }
            _ => Err("the value of a real-time gauge must be {{duration}} or {{workflow.duration}}".to_owned()),
        }
    }

    fn text(&self, text: &str) -> Result<String, String> {
        let filled = self.view.text(text, Rigour::Final)?;
        if filled.len() > MAX_TEXT_BYTES {
            return Err(format!("a name or a value is longer than {MAX_TEXT_BYTES} bytes"));
        }
        let unfilled = tiphys_template::tags(&filled).map(|tag| &filled[tag.span]).find(|tag| text.contains(tag));
        unfilled.map_or_else(|| Ok(filled.to_string()), |tag| Err(format!("{tag} has no value")))
    }

    fn name(&self, text: &str) -> Result<String, String> {
        let name = self.text(text)?;
        if is_metric_name(&name) { Ok(name) } else { Err(format!("'{name}' is not a valid name")) }
    }

    fn number(&self, text: &str) -> Result<f64, String> {
        let text = self.text(text)?;
        text.trim().parse().ok().filter(|it: &f64| it.is_finite()).ok_or_else(|| format!("'{text}' is not a number"))
    }
}

fn bounds(buckets: &[Amount]) -> Result<Vec<f64>, String> {
    if buckets.len() > MAX_BUCKETS {
        return Err(format!("it has more than {MAX_BUCKETS} buckets"));
    }
    let bound = |Amount(given): &Amount| {
        let number = given.as_f64().or_else(|| given.as_str()?.parse().ok());
        number.filter(|it| it.is_finite()).ok_or_else(|| format!("the bucket {given} is not a number"))
    };
    let mut bounds = buckets.iter().map(bound).collect::<Result<Vec<_>, _>>()?;
    bounds.sort_by(f64::total_cmp);
    bounds.dedup();
    Ok(bounds)
}
