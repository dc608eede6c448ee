//! The metrics and spans of workflows. What is counted here has been stored, so no rebuild counts it again.

use tiphys_api::k8s::{EnvVar, Pod};
use tiphys_api::workflow::{NodeStatus, WorkflowPhase, WorkflowStatus};
use tiphys_workflow::locks::{Lock, Table};

use super::context::{Context, Key};
use super::record::{Record, Transitions};
use crate::seam::Kind;
use crate::telemetry::{Metric, Observation, Sample, Span, SpanId, catalog};

const TRACEPARENT: &str = "TRACEPARENT";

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
    if !cx.settings.switches.traces {
        return;
    }
    let key = cx.key;
    let open = transitions.nodes.iter().filter(|(_, old)| !old.is_some_and(|phase| phase.is_fulfilled()));
    let ended = open.filter_map(|(id, _)| record.nodes().get(id)).filter(|node| node.phase.is_fulfilled());
    let whole = transitions.workflow.filter(|phase| phase.is_completed()).map(|_| workflow_span(key, status));
    ended.map(|node| node_span(key, node)).chain(whole).for_each(|span| cx.outbox.observe(Observation::Span(span)));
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

fn workflow_span(key: &Key, status: &WorkflowStatus) -> Span {
    Span {
        name: "workflow",
        id: SpanId::of(&key.uid, ""),
        parent: None,
        times: [status.started_at.clone(), status.finished_at.clone()],
        attributes: attributes(key, [("phase", status.phase.to_string())]),
        failure: (status.phase != WorkflowPhase::Succeeded).then(|| status.message.clone()),
    }
}

fn node_span(key: &Key, node: &NodeStatus) -> Span {
    let own = [
        ("node_id", node.id.clone()),
        ("node_name", node.display_name.clone()),
        ("node_type", node.type_.to_string()),
        ("phase", node.phase.to_string()),
    ];
    Span {
        name: "node",
        id: SpanId::of(&key.uid, &node.id),
        parent: Some(SpanId::of(&key.uid, &node.boundary_id)),
        times: [node.started_at.clone(), node.finished_at.clone()],
        attributes: attributes(key, own),
        failure: node.phase.failed_or_error().then(|| node.message.clone()),
    }
}

fn attributes(key: &Key, own: impl IntoIterator<Item = (&'static str, String)>) -> Vec<(&'static str, String)> {
    [("name", key.name.to_string()), ("namespace", key.namespace.to_string())].into_iter().chain(own).collect()
}

/// Lets a step's program hang its own spans from its node's.
pub(super) fn with_traceparent(cx: &Context<'_>, node_id: &str, mut pod: Pod) -> Pod {
    for container in pod.spec.iter_mut().filter(|_| cx.settings.switches.traces).flat_map(|it| &mut it.containers) {
        let env = container.env.get_or_insert_default();
        if env.iter().all(|variable| variable.name != TRACEPARENT) {
            let value = Some(SpanId::of(&cx.key.uid, node_id).traceparent());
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
