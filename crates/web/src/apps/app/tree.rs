//! An app's objects, each with what it owns and its copies under it.

use std::collections::HashMap;

use maud::{Markup, html};
use tiphys_api::cd::{HealthStatusCode, ResourceStatus};
use tiphys_gitops::resource::ResourceKey;
use tiphys_gitops::tree::{Node, Role};
use tiphys_server::Failure;

use super::{Shown, object};
use crate::apps::status::{of_health, of_sync};
use crate::widgets::{Icon, age, counted, empty, filters, paged, search_box};

const MAX_CHILDREN: usize = 30;
const MAX_DEPTH: usize = 12;
/// With fewer objects, there is no need to filter.
const FEW: usize = 15;

struct Branches<'a> {
    shown: &'a Shown<'a>,
    statuses: HashMap<ResourceKey, &'a ResourceStatus>,
    text: String,
}

pub(super) async fn objects(shown: &Shown<'_>) -> Result<Markup, Failure> {
    let (tree, here) = (shown.service.tree(&shown.visit.caller, &shown.target).await?, shown.visit.here());
    let statuses = shown
        .app
        .status
        .resources
        .iter()
        .map(|it| (ResourceKey::new(&it.group, &it.kind, &it.namespace, &it.name), it));
    let branches = Branches { shown, statuses: statuses.collect(), text: here.get("q").to_lowercase() };
    let (managed, orphans) = (branches.matching(&tree.nodes), branches.matching(&tree.orphans));
    let (page, pager) = paged(here, &managed);
    Ok(html! {
        @if tree.nodes.len() > FEW || !branches.text.is_empty() { (filters(here, &[], search_box(here, "q", "Filter by kind or name"))) }
        @if managed.is_empty() {
            (empty(Icon::APP, "No objects", if tree.nodes.is_empty() { "The source gives no manifests. Check its path." } else { "Change the filter." }))
        } @else {
            ul.tree.card #tree aria-label="Objects" { @for branch in page { (branches.branch(branch)) } }
        }
        (pager)
        @if !orphans.is_empty() {
            h2 { "In its namespace, and of no app" }
            ul.tree.card { (branches.some_of(&orphans)) }
        }
    })
}

impl Branches<'_> {
    /// `nodes` come depth first. Gives each outermost one with all under it, if one of them matches the filter.
    fn matching<'n>(&self, nodes: &'n [Node]) -> Vec<&'n [Node]> {
        let depth = nodes.first().map_or(0, |first| first.depth);
        let matches = |node: &Node| format!("{} {}", node.key.kind, node.key.name).to_lowercase().contains(&self.text);
        nodes.chunk_by(|_, next| next.depth > depth).filter(|branch| branch.iter().any(matches)).collect()
    }

    fn some_of(&self, branches: &[&[Node]]) -> Markup {
        let mut by_need: Vec<_> = branches.to_vec();
        if by_need.len() > MAX_CHILDREN {
            by_need.sort_by_key(|branch| branch.iter().filter_map(health).min().unwrap_or(HealthStatusCode::Healthy));
        }
        html! {
            @for branch in by_need.iter().take(MAX_CHILDREN) { (self.branch(branch)) }
            @if by_need.len() > MAX_CHILDREN {
                li { div.object.muted { (counted(by_need.len() - MAX_CHILDREN, "more object")) ". Filter by name to see one." } }
            }
        }
    }

    fn branch(&self, branch: &[Node]) -> Markup {
        let [node, under @ ..] = branch else { return html! {} };
        let (here, status) = (self.shown.visit.here(), self.statuses.get(&node.key));
        let is_elsewhere = node.key.namespace != self.shown.app.spec.destination.namespace;
        let under = self.matching(under);
        html! {
            li.copy[node.role == Role::Copy] {
                div.object aria-current=[(object::selected(here).as_ref() == Some(&node.key)).then_some("true")] {
                    div {
                        span.chip { (node.key.kind) }
                        a.name href=(object::selecting(here, &node.key)) { (node.key.name) }
                        @if is_elsewhere { span.muted { (node.key.namespace) " " } }
                        @if status.is_some_and(|it| it.hook) { span.chip { "hook" } " " }
                        (self.shown.own_page(&node.key))
                        @if let Some(remark) = remark(node, status.copied()) { p.muted { (remark) } }
                    }
                    span { @if let Some(code) = status.and_then(|it| it.status) { (of_sync(code)) } }
                    span { @if let Some(code) = health(node) { (of_health(code)) } }
                    span.muted { (age(node.summary.as_ref().and_then(|summary| summary.created_at))) }
                }
                @if !under.is_empty() && node.depth < MAX_DEPTH { ul { (self.some_of(&under)) } }
            }
        }
    }
}

fn health(node: &Node) -> Option<HealthStatusCode> {
    node.summary.as_ref().map_or(Some(HealthStatusCode::Missing), |summary| Some(summary.health.as_ref()?.status))
}

fn remark(node: &Node, status: Option<&ResourceStatus>) -> Option<String> {
    match (&node.role, &node.parent) {
        (Role::Copy, Some(original)) => Some(format!(
            "A copy: it carries the tracking id of {} {}. It is not managed, and is never synced or pruned.",
            original.kind, original.name
        )),
        (Role::Stray(reason), _) => Some(format!("Not managed: {reason}")),
        _ if status.is_some_and(|it| it.requires_pruning) => {
            Some("No longer in the source; a sync can prune it.".to_owned())
        }
        _ => {
            let health = node.summary.as_ref()?.health.as_ref().filter(|it| it.status != HealthStatusCode::Healthy)?;
            Some(health.message.clone()).filter(|message| !message.is_empty())
        }
    }
}
