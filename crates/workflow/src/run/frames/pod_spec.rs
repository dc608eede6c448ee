//! From an activation to the Pod that runs it.

use std::collections::BTreeSet;

use serde_json::Value;
use tiphys_api::k8s::{NodeSelectorRequirement, Pod};
use tiphys_api::workflow::{NodeStatus, NodeType, Template};

use super::activation::Activation;
use crate::pod::{self, PodRequest};
use crate::run::context::Context;
use crate::run::nodes::{NodeIx, is_named_within};
use crate::run::variables::{Rigour, View, Viewer};

/// The pod, and what in the template had no effect.
pub(super) fn build(cx: &Context, activation: &Activation, pod_name: &str) -> Result<(Pod, Vec<String>), String> {
    let (template, mut warnings) = activation.render(cx)?;
    let node = &cx.nodes[activation.node];
    let boundary = scheduling_of_boundary(cx, activation)?;
    let request = PodRequest {
        workflow: &cx.head.metadata,
        spec: &cx.spec,
        template: &template,
        boundary: boundary.as_ref(),
        node_id: &node.id,
        node_name: &node.name,
        pod_name,
        deadline: cx.deadline(),
        now: cx.now,
        on_exit: activation.site.on_exit,
        capture_result: activation.capture_result,
        claims: &cx.head.status.persistent_volume_claims,
        config: &cx.config,
    };
    let view = activation.view(cx, "pod");
    let built = pod::build(&request, &mut |json| fill_from_spec(cx, activation, &view, json));
    let mut built = built.map_err(|error| error.to_string())?;
    avoid_failed_hosts(cx, activation, &mut built.pod);
    warnings.extend(built.warnings);
    Ok((built.pod, warnings))
}

/// `retryStrategy.affinity.nodeAntiAffinity`: keeps an attempt off the hosts where its earlier attempts failed.
fn avoid_failed_hosts(cx: &Context, activation: &Activation, pod: &mut Pod) {
    let enclosing = std::iter::successors(activation.site.boundary, |&inner| cx.boundary(inner).site.boundary);
    let enclosing = enclosing.map(|id| (&cx.boundary(id).definition, cx.boundary(id).node));
    let mut attempts = [(&activation.definition, activation.node)].into_iter().chain(enclosing);
    let Some((strategy, attempt)) =
        attempts.find_map(|(it, node)| Some((it.policy.plain.retry_strategy.as_ref()?, node)))
    else {
        return;
    };
    let wants_other_host = strategy.affinity.as_ref().is_some_and(|it| it.node_anti_affinity.is_some());
    let Some(retry) = cx.nodes.owners(attempt).next().filter(|_| wants_other_host) else { return };
    if cx.nodes.members(retry).next() == Some(attempt) {
        return;
    }
    let failed = cx.nodes.failed().filter(|it| is_named_within(&it.name, &cx.nodes[retry].name));
    let hosts: BTreeSet<_> = failed.map(|it| it.host_node_name.clone()).filter(|host| !host.is_empty()).collect();
    if hosts.is_empty() {
        return;
    }
    let elsewhere = NodeSelectorRequirement {
        key: "kubernetes.io/hostname".to_owned(),
        operator: "NotIn".to_owned(),
        values: Some(hosts.into_iter().collect()),
    };
    let affinity =
        pod.spec.get_or_insert_default().affinity.get_or_insert_default().node_affinity.get_or_insert_default();
    let terms =
        &mut affinity.required_during_scheduling_ignored_during_execution.get_or_insert_default().node_selector_terms;
    if terms.is_empty() {
        terms.push(<_>::default());
    }
    // Terms are alternatives, so each must have it.
    terms.iter_mut().for_each(|term| term.match_expressions.get_or_insert_default().push(elsewhere.clone()));
}

/// Parts of the spec, its `volumes` above all, may also use the inputs and steps of the templates around the pod.
fn fill_from_spec(cx: &Context, activation: &Activation, view: &View<'_>, json: &mut Value) -> Result<(), String> {
    view.json(json, Rigour::Lenient)?;
    for boundary in std::iter::successors(activation.site.boundary, |&inner| cx.boundary(inner).site.boundary) {
        let name = &cx.nodes[activation.node].name;
        View::new(cx, name, "enclosing").within(boundary, Viewer::Template).json(json, Rigour::Lenient)?;
    }
    view.json(json, Rigour::Final)
}

/// The fields that a pod inherits from its steps or DAG template, if it sets any.
fn scheduling_of_boundary(cx: &Context, activation: &Activation) -> Result<Option<Template>, String> {
    let Some(id) = activation.site.boundary else { return Ok(None) };
    let Template { node_selector, affinity, tolerations, .. } = &cx.boundary(id).definition.template;
    if node_selector.is_empty() && affinity.is_none() && tolerations.is_empty() {
        return Ok(None);
    }
    let inherited = Template {
        node_selector: node_selector.clone(),
        affinity: affinity.clone(),
        tolerations: tolerations.clone(),
        ..Template::default()
    };
    let view = View::new(cx, &cx.nodes[cx.boundary(id).node].name, "scheduling").within(id, Viewer::Template);
    view.typed(&inherited, Rigour::Lenient).map(Some)
}

/// Makes or finds a node for each container of a containerSet, linked as they depend on one another.
pub(super) fn container_nodes(cx: &mut Context, activation: &Activation) -> Vec<NodeIx> {
    let Some(set) = &activation.definition.template.container_set else { return Vec::new() };
    let pod = activation.node;
    let name_of = |cx: &Context, container: &str| format!("{}.{container}", cx.nodes[pod].name);
    let mut fresh = Vec::new();
    let nodes = set.containers.iter().map(|member| {
        let name = name_of(cx, &member.container.name);
        cx.nodes.by_name(&name).unwrap_or_else(|| {
            let status = NodeStatus {
                name,
                display_name: member.container.name.clone(),
                type_: NodeType::Container,
                template_name: cx.nodes[pod].template_name.clone(),
                template_ref: cx.nodes[pod].template_ref.clone(),
                boundary_id: cx.nodes[pod].id.clone(),
                ..NodeStatus::default()
            };
            let parents = if member.dependencies.is_empty() { &[pod][..] } else { &[] };
            let node = cx.add_node(status, activation.site, Some(pod), parents);
            fresh.push((node, &member.dependencies));
            node
        })
    });
    let nodes = nodes.collect();
    for (node, dependencies) in fresh {
        for dependency in dependencies {
            if let Some(parent) = cx.nodes.by_name(&name_of(cx, dependency)) {
                let id = cx.nodes[node].id.clone();
                cx.nodes.edit(parent).children.push(id);
            }
        }
    }
    nodes
}
