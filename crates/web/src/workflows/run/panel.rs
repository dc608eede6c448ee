//! One node, beside the run.

use maud::{Markup, html};
use tiphys_api::workflow::{NodeStatus, NodeType};
use tiphys_operations::nodes::{pod_name, template_name};
use tiphys_operations::service::Direction;
use tiphys_operations::suspension;

use super::details::{resources, value, values};
use super::outline::At;
use super::{NODE, Run, actions, artifacts, logs};
use crate::page::Panel;
use crate::widgets::{Facts, Icon, Tone, age, counted, empty, lasting, meter, notice, tabs, yaml};
use crate::workflows::status::of_node;

pub(super) async fn panel(run: &Run<'_>, at: At) -> Panel {
    let (part, here) = (&run.outline[at], run.visit.here());
    let node = &*part.node;
    let names: &[_] = match node.type_ {
        NodeType::Pod if run.is_on_cluster() => &["Summary", "Logs", "Events", "Pod"],
        NodeType::Suspend | NodeType::Skipped | NodeType::Http | NodeType::Plugin => &["Summary"],
        _ => &["Summary", "Logs"],
    };
    let (tab_links, tab) = tabs(&here.with("artifact", ""), "panel", names);
    let content = match tab {
        _ if !here.get("artifact").is_empty() => artifacts::viewer_of(run, node),
        "Logs" => logs::of_part(run, at).await,
        "Events" => {
            let name = pod_name(&run.workflow.metadata, node).unwrap_or_default();
            run.events(&format!("involvedObject.kind=Pod,involvedObject.name={name}")).await
        }
        "Pod" => pod(run, node).await,
        _ => summary(run, at).await,
    };
    Panel {
        title: part.label.clone(),
        statuses: html! { (of_node(node)) },
        under_title: html! { @if names.len() > 1 { (tab_links) } },
        content,
        closed: here.with(NODE, "").with("artifact", ""),
    }
}

async fn summary(run: &Run<'_>, at: At) -> Markup {
    let (part, here) = (&run.outline[at], run.visit.here());
    let node = &*part.node;
    let waits = if node.phase.is_fulfilled() { Vec::new() } else { run.waits(Some(&node.id)).await };
    let inside = here.with("tab", "nodes").with("within", &node.id).with("after", "");
    let facts = Facts::default()
        .with("Template", template_name(node))
        .with("Started", age(part.started()))
        .with("Duration", lasting(part.started(), part.finished()))
        .maybe("Progress", node.progress.filter(|it| it.total > 1).map(|progress| meter(progress, of_node(node).tone)))
        .maybe(
            "Holds",
            (!part.nested.is_empty())
                .then(|| html! { a href=(inside) { (counted(run.outline.work_in(at).count(), "node")) } }),
        )
        .maybe("Pod", pod_name(&run.workflow.metadata, node))
        .with("Host", &node.host_node_name)
        .maybe("Exit code", node.outputs.as_ref().and_then(|outputs| outputs.exit_code.as_ref()))
        .with("Resources used", resources(&node.resources_duration))
        .maybe(
            "Cache",
            node.memoization_status
                .as_ref()
                .map(|memo| format!("{} for {}", if memo.hit { "hit" } else { "miss" }, memo.key)),
        );
    let inputs = node
        .inputs
        .as_ref()
        .map(|it| artifacts::listed(run, node, Direction::Inputs, &it.artifacts, values(&it.parameters)));
    let outputs = node.outputs.as_ref().map(|it| {
        let facts = values(&it.parameters).maybe("result", it.result.as_deref().map(|result| value(Some(result))));
        artifacts::listed(run, node, Direction::Outputs, &it.artifacts, facts)
    });
    html! {
        @for wait in &waits { (notice(Tone::Active, wait)) }
        @if !node.message.is_empty() && waits.is_empty() {
            (notice(if node.phase.failed_or_error() { Tone::Bad } else { Tone::Faint }, html! { span.prose { (node.message) } }))
        }
        (facts)
        @for (title, facts) in [("Inputs", inputs), ("Outputs", outputs)] {
            @if let Some(facts) = facts.filter(|facts| !facts.is_empty()) { section.stack.tight { h3 { (title) } (facts) } }
        }
        div.row #node-actions {
            @if suspension::is_waiting(node) { (actions::approval(run, node, "panel")) }
            @if run.tree.place_of(&node.id).is_some() { (actions::rerun(run, node)) }
        }
    }
}

async fn pod(run: &Run<'_>, node: &NodeStatus) -> Markup {
    match run.pod(node).await {
        Ok(Some(pod)) => yaml("The pod's manifest", &pod),
        Ok(None) => empty(Icon::SKIPPED, "There is no pod", "It has not been created yet, or was cleaned up."),
        Err(failure) => notice(Tone::Bad, &failure.message),
    }
}
