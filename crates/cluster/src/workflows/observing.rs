//! The metrics and spans of workflows. What is counted here has been stored, so no rebuild counts it again.

use tiphys_api::k8s::{EnvVar, Pod};
use tiphys_api::workflow::{NodePhase, NodeStatus, NodeType, WorkflowPhase, WorkflowStatus};
use tiphys_workflow::locks::{Lock, Table};

use super::context::{Context, Key};
use super::record::{Record, Transitions};
use crate::seam::Kind;
use crate::telemetry::{Metric, Observation, Sample, Span, SpanId, catalog};

const TRACEPARENT: &str = "TRACEPARENT";
/// Nearly every pod waits for this, so it says nothing.
const USUAL_WAIT: &str = "PodInitializing";

pub(super) fn stored(cx: &mut Context<'_>, record: &Record, transitions: &Transitions) {
    let status = &record.head().status;
    if let Some(phase) = transitions.workflow {
        let phases = transitions.is_first.then(|| "New".to_owned()).into_iter().chain([phase.to_string()]);
        for phase in phases {
            cx.outbox.observe(catalog::WORKFLOW_PHASES.one(&[("phase", &phase), ("namespace", &cx.key.namespace)]));
            count_for_template(cx, status, catalog::TEMPLATE_PHASES.one(&[("phase", &phase)]));
        }
        if let (true, Some(start), Some(end)) = (phase.is_completed(), &status.started_at, &status.finished_at) {
            let seconds = end.0.duration_since(start.0).as_secs_f64().max(0.0);
            count_for_template(cx, status, catalog::TEMPLATE_RUNTIME.sample(seconds, &[]));
        }
    }
    count_pods(cx, record, transitions);
    if !cx.settings.switches.traces {
        return;
    }
    let (key, trace) = (cx.key, &trace_of(cx.key, status));
    let open = transitions.nodes.iter().filter(|(_, old)| !old.is_some_and(|phase| phase.is_fulfilled()));
    let ended = open.filter_map(|(id, _)| record.nodes().get(id)).filter(|node| node.phase.is_fulfilled());
    let whole = transitions.workflow.filter(|phase| phase.is_completed()).map(|_| workflow_span(key, trace, status));
    ended
        .map(|node| node_span(key, trace, node))
        .chain(whole)
        .for_each(|span| cx.outbox.observe(Observation::Span(span)));
}

/// By their nodes, as in Argo. A pod that has succeeded may have left the watch before the kubelet says so.
fn count_pods(cx: &mut Context<'_>, record: &Record, transitions: &Transitions) {
    let has_pod = |node: &&NodeStatus| node.type_ == NodeType::Pod && node.memoization_status.iter().all(|it| !it.hit);
    let node_at = |at: &usize| record.nodes().get(&transitions.nodes[*at].0).filter(has_pod);
    let key = cx.key;
    let mut count = |sample: Sample| cx.outbox.observe(sample.with(&[("namespace", &*key.namespace)]));
    for (at, &(_, old)) in transitions.nodes.iter().enumerate() {
        let Some(node) = node_at(&at).filter(|node| old != Some(node.phase)) else { continue };
        // Writes are coalesced, so a pod may have passed through phases that none of them shows.
        let was_pending = old.is_none() && node.phase != NodePhase::Pending;
        let has_run = node.phase == NodePhase::Succeeded || node.outputs.iter().any(|it| it.exit_code.is_some());
        let was_running = old.is_none_or(|old| old == NodePhase::Pending) && node.phase.is_completed() && has_run;
        let phases = [(NodePhase::Pending, was_pending), (NodePhase::Running, was_running), (node.phase, true)];
        for (phase, _) in phases.into_iter().filter(|it| it.1) {
            count(catalog::POD_PHASES.one(&[("phase", &phase.to_string())]));
        }
    }
    for node in transitions.waiting.iter().filter_map(node_at) {
        if let Some(reason) = word(node.message.split(':').next()).filter(|&reason| reason != USUAL_WAIT) {
            count(catalog::POD_WAITS.one(&[("reason", reason)]));
        }
    }
    for node in transitions.restarted.iter().filter_map(node_at) {
        // As in "… due to Evicted: The node had condition: [DiskPressure]."
        let (lead, detail) = node.message.split_once(':').unwrap_or_default();
        let [reason, condition] = [lead.rsplit(' ').next(), detail.split(['[', ']']).nth(1)].map(word);
        let labels = [("reason", reason.unwrap_or_default()), ("condition", condition.unwrap_or_default())];
        count(catalog::POD_RESTARTS.one(&labels));
    }
}

/// Kubernetes' reasons are single words. Other text would make a series of each message.
fn word(text: Option<&str>) -> Option<&str> {
    text.filter(|text| !text.is_empty() && text.bytes().all(|letter| letter.is_ascii_alphabetic()))
}

fn count_for_template(cx: &mut Context<'_>, status: &WorkflowStatus, sample: Sample) {
    let spec = status.stored_workflow_template_spec.as_ref();
    let Some(reference) = spec.and_then(|spec| spec.workflow_template_ref.as_ref()) else { return };
    let (name, scope) = (&reference.name, reference.cluster_scope.to_string());
    let template =
        if reference.cluster_scope { Kind::CLUSTER_TEMPLATE.at("", name) } else { cx.address(Kind::TEMPLATE, name) };
    let sample = sample.with(&[("name", name), ("namespace", &cx.key.namespace), ("cluster_scope", &scope)]);
    cx.outbox.observe(sample.owned_by(template));
}

/// A retry starts the workflow anew, and so gets a trace of its own.
fn trace_of(key: &Key, status: &WorkflowStatus) -> String {
    format!("{}/{}", key.uid, status.started_at.as_ref().map_or(0, |time| time.0.as_second()))
}

fn workflow_span(key: &Key, trace: &str, status: &WorkflowStatus) -> Span {
    Span {
        name: "workflow",
        id: SpanId::of(trace, ""),
        parent: None,
        times: [status.started_at.clone(), status.finished_at.clone()],
        attributes: attributes(key, [("phase", status.phase.to_string())]),
        failure: (status.phase != WorkflowPhase::Succeeded).then(|| status.message.clone()),
    }
}

fn node_span(key: &Key, trace: &str, node: &NodeStatus) -> Span {
    let own = [
        ("node_id", node.id.clone()),
        ("node_name", node.display_name.clone()),
        ("node_type", node.type_.to_string()),
        ("phase", node.phase.to_string()),
    ];
    Span {
        name: "node",
        id: SpanId::of(trace, &node.id),
        parent: Some(SpanId::of(trace, &node.boundary_id)),
        times: [node.started_at.clone(), node.finished_at.clone()],
        attributes: attributes(key, own),
        failure: node.phase.failed_or_error().then(|| node.message.clone()),
    }
}

fn attributes(key: &Key, own: impl IntoIterator<Item = (&'static str, String)>) -> Vec<(&'static str, String)> {
    [("name", key.name.to_string()), ("namespace", key.namespace.to_string())].into_iter().chain(own).collect()
}

/// Lets a step's program hang its own spans from its node's.
pub(super) fn with_traceparent(cx: &Context<'_>, status: &WorkflowStatus, node_id: &str, mut pod: Pod) -> Pod {
    for container in pod.spec.iter_mut().filter(|_| cx.settings.switches.traces).flat_map(|it| &mut it.containers) {
        let env = container.env.get_or_insert_default();
        if env.iter().all(|variable| variable.name != TRACEPARENT) {
            let value = Some(SpanId::of(&trace_of(cx.key, status), node_id).traceparent());
            env.push(EnvVar { name: TRACEPARENT.to_owned(), value, value_from: None });
        }
    }
    pod
}

/// The limits on parallelism are locks only to us.
pub(super) fn of_lock(metric: Metric, lock: &Lock, count: usize) -> Option<Sample> {
    let labels = [
        ("type", if lock.is_mutex() { "mutex" } else { "semaphore" }),
        ("storage", if lock.is_in_database() { "database" } else { "configmap" }),
        ("lock_name", &lock.name),
        ("namespace", &lock.namespace),
    ];
    (!lock.is_parallelism()).then(|| metric.count(count, &labels))
}

pub(super) fn lock_gauges(table: &Table) -> impl Iterator<Item = Sample> {
    table.locks().flat_map(|lock| {
        let held = of_lock(catalog::LOCKS_HELD, lock, table.holders(lock).count());
        held.into_iter().chain(of_lock(catalog::LOCKS_PENDING, lock, table.waiters(lock).count()))
    })
}
