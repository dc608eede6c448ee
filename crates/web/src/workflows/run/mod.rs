//! The page of one run.

mod actions;
mod artifacts;
mod details;
mod folding;
mod graph;
mod layers;
mod logs;
mod nodes;
mod outline;
mod panel;
#[cfg(test)]
mod tests;
mod timeline;

use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use jiff::Timestamp;
use maud::{Markup, html};
use serde_json::Value;
use tiphys_api::workflow::{NodePhase, NodeStatus, Workflow};
use tiphys_operations::archive::is_from_archive;
use tiphys_operations::nodes::{Tree, first_cause};
use tiphys_operations::service::{Query, Target};
use tiphys_operations::suspension;
use tiphys_operations::workflows::Record;
use tiphys_server::Failure;

use self::actions::Rights;
use self::outline::Outline;
use super::{address, service, status};
use crate::address::Address;
use crate::live;
use crate::page::Page;
use crate::site::Site;
use crate::visit::Visit;
use crate::widgets::{Icon, Tone, empty, events, notice, tabs, yaml};

/// The key of the selected node in the address, as in Argo's pages.
const NODE: &str = "nodeId";
const MAX_APPROVALS: usize = 3;
/// The bars of running nodes grow, and events come, with no change to the run.
const TICK: Duration = Duration::from_secs(2);

/// All that the views of a run share.
struct Run<'a> {
    visit: &'a Visit,
    workflow: &'a Workflow,
    tree: &'a Tree,
    outline: &'a Outline<'a>,
    rights: Rights,
}

pub(super) fn mount(site: &mut Site<'_>) {
    site.live("/workflows/{namespace}/{name}", page, changes);
    site.form("/workflows/{namespace}/{name}", actions::act);
    site.page("/archived-workflows/{namespace}/{uid}", page);
    site.log("/workflows/{namespace}/{name}/log", logs::open);
    site.log("/workflows/{namespace}/{name}/preview", artifacts::preview);
}

fn target(visit: &Visit) -> Target {
    Target {
        namespace: visit.asked("namespace").to_owned(),
        name: visit.asked("name").to_owned(),
        uid: visit.given("uid"),
        is_archived: visit.asked("name").is_empty(),
    }
}

fn node_address(here: &Address, id: &str) -> Address {
    here.with(NODE, id).with("artifact", "").with("container", "")
}

async fn changes(visit: Visit) -> Result<BoxStream<'static, ()>, Failure> {
    let changes = super::changes(&visit, Query::one(visit.asked("namespace"), visit.asked("name"))).await?;
    Ok(if ["timeline", "events"].contains(&visit.asked("tab")) || visit.asked("panel") == "events" {
        stream::select(changes, live::every(TICK)).boxed()
    } else {
        changes
    })
}

async fn page(visit: Visit) -> Result<Page, Failure> {
    let record = service(&visit)?.get(&visit.caller, &target(&visit)).await?;
    let (workflow, here) = (&record.workflow, visit.here());
    let tree = Tree::of(workflow);
    let outline = Outline::of(workflow, &tree);
    let run = Run { visit: &visit, workflow, tree: &tree, outline: &outline, rights: Rights::of(&visit).await };
    let mut names = vec!["Graph", "Timeline", "Nodes", "Logs", "Events", "Details", "YAML"];
    names.retain(|name| *name != "Events" || run.is_on_cluster());
    let (tab_links, tab) = tabs(here, "tab", &names);
    let view = match tab {
        "Details" => details::details(&run),
        "Events" => run.events(&format!("involvedObject.uid={}", run.uid())).await,
        "YAML" => yaml("Manifest", &record.clone().into_json()),
        _ if workflow.status.nodes.is_empty() => run.without_nodes().await,
        "Timeline" => timeline::timeline(&outline, here, Timestamp::now()),
        "Nodes" => nodes::table_of(&run),
        "Logs" => logs::of_all(&run),
        _ => graph::graph(&outline, here),
    };
    let in_namespace = visit.link("/workflows").with("namespace", workflow.namespace());
    Ok(Page {
        trail: vec![
            ("Workflows".to_owned(), visit.link("/workflows")),
            (workflow.namespace().to_owned(), in_namespace),
        ],
        title: workflow.name().to_owned(),
        statuses: html! {
            (status::of_workflow(workflow.status.phase, suspension::is_suspended(workflow)))
            @if is_from_archive(workflow) { span.chip { "archived" } }
        },
        actions: actions::of_workflow(&run),
        under_title: html! { (details::summary(&run).in_line()) (tab_links) },
        content: html! { (run.notices(&record)) (view) },
        panel: match outline.find(here.get(NODE)) {
            Some(at) => Some(panel::panel(&run, at).await),
            None => None,
        },
    })
}

impl Run<'_> {
    /// A route under this run's page, pinned to this run and not to a later one of its name.
    fn route(&self, last: &str) -> Address {
        address(self.visit, self.workflow.namespace(), self.workflow.name()).join(last).with("uid", self.uid())
    }

    fn uid(&self) -> &str {
        self.workflow.metadata.uid.as_deref().unwrap_or_default()
    }

    fn is_on_cluster(&self) -> bool {
        service(self.visit).is_ok_and(|service| !service.is_local())
    }

    /// Those that a field selector picks.
    async fn events(&self, fields: &str) -> Markup {
        let (caller, namespace) = (&self.visit.caller, self.workflow.namespace());
        let found = async { Ok::<_, Failure>(service(self.visit)?.events(caller, namespace, fields).await?) };
        found.await.map_or_else(|failure| notice(Tone::Bad, &failure.message), |found| events(&found))
    }

    async fn pod(&self, node: &NodeStatus) -> Result<Option<Value>, Failure> {
        Ok(service(self.visit)?.pod(&self.visit.caller, &target(self.visit), &node.id).await?)
    }

    /// What a node waits for, or the workflow itself.
    async fn waits(&self, node: Option<&str>) -> Vec<String> {
        let Ok(service) = service(self.visit) else { return Vec::new() };
        let waits = service.why(&self.visit.caller, &target(self.visit)).await.map(|why| why.waits).unwrap_or_default();
        let own = waits.iter().filter(|wait| wait.node_id.as_deref() == node);
        own.map(|wait| format!("It {}.", wait.reason)).collect()
    }

    async fn without_nodes(&self) -> Markup {
        if self.workflow.status.phase.is_completed() {
            return empty(Icon::SKIPPED, "No step ran", "Correct what the message names, then submit it again.");
        }
        let waits = self.waits(None).await.join(" ");
        empty(
            Icon::WAITING,
            "Not started yet",
            if waits.is_empty() { "If this lasts, check that a controller is running." } else { &waits },
        )
    }

    fn notices(&self, record: &Record) -> Markup {
        let (status, here) = (&self.workflow.status, self.visit.here());
        let waiting = status.nodes.values().filter(|node| suspension::awaits_person(self.workflow, node));
        let cause = first_cause(self.workflow, self.tree).filter(|_| status.phase.is_completed());
        html! {
            @if let Some(fault) = &record.fault { (notice(Tone::Warn, fault)) }
            @if let Some(place) = cause {
                @let node = &self.tree[place].node;
                (notice(Tone::Bad, html! {
                    a href=(node_address(here, &node.id).with("panel", "logs")) { (self.tree.path(place)) }
                    @if node.phase == NodePhase::Error { " could not run" } @else { " failed" }
                    @if !node.message.is_empty() { ": " (node.message) }
                }))
            } @else if !status.message.is_empty() {
                (notice(if status.phase.is_completed() { Tone::Bad } else { Tone::Active }, &status.message))
            }
            @for node in waiting.take(MAX_APPROVALS) {
                div.notice.warn.asks id={ "asks:" (node.id) } {
                    (Icon::PAUSED)
                    div { a href=(node_address(here, &node.id)) { (node.display_name) } " waits for approval." }
                    (actions::approval(self, node, "notice"))
                }
            }
        }
    }
}
