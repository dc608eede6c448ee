//! Lists of runs.

use std::sync::Arc;

use futures_util::stream::BoxStream;
use maud::{Markup, html};
use tiphys_api::workflow::{Progress, WorkflowPhase};
use tiphys_operations::service::{self, Listed, NameFilter, Paging, Query, Summary};
use tiphys_server::Failure;

use super::{address, scope, service, status};
use crate::address::Address;
use crate::page::Page;
use crate::search::{Hit, MAX_HITS};
use crate::site::Site;
use crate::visit::Visit;
use crate::widgets::{
    Icon, PAGE_SIZE, Tone, age, choice, empty, filters, lasting, meter, notice, pager, search_box, table,
};

const PHASES: [&str; 5] = ["Pending", "Running", "Succeeded", "Failed", "Error"];
const TITLE: &str = "workflows.argoproj.io/title";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    Everywhere,
    Archive,
}

pub(super) fn mount(site: &mut Site<'_>) {
    for path in ["/workflows", "/workflows/{namespace}"] {
        site.live(path, |visit| page(visit, Source::Everywhere), changes);
    }
    for path in ["/archived-workflows", "/archived-workflows/{namespace}"] {
        site.page(path, |visit| page(visit, Source::Archive));
    }
}

async fn changes(visit: Visit) -> Result<BoxStream<'static, ()>, Failure> {
    super::changes(&visit, query(&visit, scope::namespace(&visit, "workflows").await?)?).await
}

async fn page(visit: Visit, source: Source) -> Result<Page, Failure> {
    let (here, namespace) = (visit.here(), scope::namespace(&visit, "workflows").await?);
    let (title, path) = match source {
        Source::Everywhere => ("Workflows", "/workflows"),
        Source::Archive => ("Archive", "/archived-workflows"),
    };
    let controls = html! {
        (search_box(here, "q", "Filter by name"))
        (search_box(here, "label", "Labels, such as team=data"))
        (scope::picker(&visit, namespace.as_deref()).await?)
        (choice(here, "phase", "Any phase", &PHASES))
    };
    let is_filtered = ["q", "label", "phase", "after"].iter().any(|key| !here.get(key).is_empty());
    let results = html! {
        // A mistake in a filter must leave the filters there to be corrected.
        @match fetch(&visit, namespace.clone(), source).await {
            Err(failure) => (notice(Tone::Bad, &failure.message)),
            Ok(found) => {
                @if let Some(warning) = &found.warning { (notice(Tone::Warn, warning)) }
                @if !found.items.is_empty() {
                    (runs(&visit, &found.items, namespace.is_none()))
                } @else if is_filtered {
                    (empty(Icon::SEARCH, "No workflow matches", html! { a href=(here.keeping(&["namespace"])) { "Clear the filters" } }))
                } @else if source == Source::Archive {
                    (empty(Icon::ARCHIVE, "The archive is empty", "Workflows come here when they end."))
                } @else {
                    (empty(Icon::WORKFLOW, "No workflows yet", html! {
                        "Submit one from YAML, or start from a " a href=(visit.link("/workflow-templates")) { "template" } "."
                    }))
                }
                (pager(here, found.next.as_deref()))
            }
        }
    };
    let may_submit =
        source == Source::Everywhere && visit.caller.can("create", "workflows", namespace.as_deref()).await;
    let editor = visit.link("/new/workflows").with("namespace", namespace.as_deref().unwrap_or_default());
    Ok(Page {
        actions: html! { @if may_submit { a.button.primary href=(editor) { (Icon::PLUS) "Submit a workflow" } } },
        ..Page::new(title, html! { (filters(&visit.link(path), &[], controls)) (results) })
    })
}

fn query(visit: &Visit, namespace: Option<String>) -> Result<Query, Failure> {
    Ok(Query {
        namespace,
        names: visit.given("q").map(|text| NameFilter::Contains(text.to_lowercase())).into_iter().collect(),
        labels: visit.asked("label").parse().map_err(|error| Failure::invalid(format!("labels: {error}")))?,
        phases: visit.here().listed("phase").filter_map(WorkflowPhase::parse).collect(),
        ..Query::default()
    })
}

async fn fetch(visit: &Visit, namespace: Option<String>, source: Source) -> Result<service::Page, Failure> {
    let query = query(visit, namespace)?;
    let paging = Paging { limit: Some(PAGE_SIZE), after: visit.given("after"), ..Paging::default() };
    Ok(match source {
        Source::Everywhere => service(visit)?.list(&visit.caller, &query, &paging).await?,
        Source::Archive => service(visit)?.list_archived(&visit.caller, &query, &paging).await?,
    })
}

pub(super) fn runs(visit: &Visit, items: &[Arc<Listed>], shows_namespace: bool) -> Markup {
    let columns = ["Name", "Namespace", "Status", "Progress", "Started", "Duration"];
    let columns: Vec<_> = columns.into_iter().filter(|column| shows_namespace || *column != "Namespace").collect();
    let rows = html! {
        @for summary in items.iter().map(|item| &item.summary) {
            @let status = status::of_workflow(summary.phase, summary.is_suspended);
            tr id={ "run:" (summary.key.uid) } {
                td {
                    a.name href=(address_of(visit, summary)) { (summary.key.name) }
                    @if summary.is_archived { " " span.chip { "archived" } }
                    @let remark = Some(&summary.message).filter(|it| !it.is_empty()).or(summary.annotations.get(TITLE));
                    @if let Some(remark) = remark { span.clipped title=(remark) { (remark) } }
                }
                @if shows_namespace { td.muted { (summary.key.namespace) } }
                td { (status) }
                td { @if let Some(progress) = Progress::parse(&summary.progress) { (meter(progress, status.tone)) } }
                td.muted { (age(summary.started.or(summary.created))) }
                td.muted { (lasting(summary.started, summary.finished)) }
            }
        }
    };
    table("List of workflows", &columns, rows)
}

/// Several archived runs may share a name.
fn address_of(visit: &Visit, summary: &Summary) -> Address {
    let uid = if summary.is_archived { summary.key.uid.as_str() } else { "" };
    address(visit, &summary.key.namespace, &summary.key.name).with("uid", uid)
}

pub(super) async fn search(visit: &Visit, text: &str) -> Result<Vec<Hit>, Failure> {
    let namespace = scope::namespace(visit, "workflows").await?;
    let query = Query { namespace, names: vec![NameFilter::Contains(text.to_owned())], ..Query::default() };
    let found =
        service(visit)?.list(&visit.caller, &query, &Paging { limit: Some(MAX_HITS), ..Paging::default() }).await?;
    let hit = |summary: &Summary| Hit {
        icon: Icon::WORKFLOW,
        kind: "Workflow",
        name: summary.key.name.clone(),
        place: summary.key.namespace.clone(),
        address: address_of(visit, summary),
    };
    Ok(found.items.iter().map(|item| hit(&item.summary)).collect())
}
