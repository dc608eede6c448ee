//! All apps, as tiles or as a table.

use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use maud::{Markup, html};
use tiphys_api::cd::{HealthStatusCode, SyncStatusCode};
use tiphys_operations::apps::{Brief, BriefSource, Listed, Paging, Query, Tally};
use tiphys_server::Failure;

use super::status::{of_health, of_last_sync, of_sync, short};
use super::{address, editor, service};
use crate::address::Address;
use crate::live;
use crate::page::Page;
use crate::search::{Hit, MAX_HITS};
use crate::site::Site;
use crate::visit::Visit;
use crate::widgets::{Facts, Icon, PAGE_SIZE, Status, Tone, empty, filters, notice, pager, search_box, table, tabs};

pub(super) fn mount(site: &mut Site<'_>) {
    site.live("/applications", page, changes);
}

/// Any app may change the counts.
async fn changes(visit: Visit) -> Result<BoxStream<'static, ()>, Failure> {
    changes_of(&visit, Query::default()).await
}

pub(super) async fn changes_of(visit: &Visit, query: Query) -> Result<BoxStream<'static, ()>, Failure> {
    Ok(live::until_error(service(visit)?.watch(&visit.caller, query, None).await?).boxed())
}

async fn page(visit: Visit) -> Result<Page, Failure> {
    service(&visit)?;
    let here = visit.here();
    let (tab_links, view) = tabs(here, "view", &["Tiles", "List"]);
    let controls = html! {
        (search_box(here, "q", "Filter by name"))
        (search_box(here, "label", "Labels, such as team=web"))
        (search_box(here, "proj", "Project"))
    };
    // A mistake in a filter must leave the filters there to be corrected.
    let (results, items) =
        results(&visit, view).await.unwrap_or_else(|failure| (notice(Tone::Bad, &failure.message), Vec::new()));
    let new = editor::link(&visit, here.listed("proj").chain(items.iter().map(|item| item.brief.project.as_str())));
    let actions = html! { @if let Some(new) = new { a.button.primary href=(new) { (Icon::PLUS) "New application" } } };
    let content = html! { (filters(here, &["view", "sync", "health"], controls)) (results) };
    Ok(Page { actions, under_title: tab_links, ..Page::new("Applications", content) })
}

async fn results(visit: &Visit, view: &str) -> Result<(Markup, Vec<Arc<Listed>>), Failure> {
    let (service, here) = (service(visit)?, visit.here());
    let mut query = Query {
        search: visit.given("q").map(|text| text.to_lowercase()),
        labels: here.get("label").parse().map_err(|error| Failure::invalid(format!("labels: {error}")))?,
        projects: here.listed("proj").map(str::to_owned).collect(),
        ..Query::default()
    };
    let tally = service.tally(&visit.caller, &query).await?;
    query.sync.extend(here.listed("sync").filter_map(SyncStatusCode::parse));
    query.health.extend(here.listed("health").filter_map(HealthStatusCode::parse));
    let found =
        service.list(&visit.caller, &query, &Paging { limit: Some(PAGE_SIZE), after: visit.given("after") }).await?;
    let is_filtered = ["q", "label", "proj", "sync", "health", "after"].iter().any(|key| !here.get(key).is_empty());
    let markup = html! {
        (counts(here, &tally))
        @if found.items.is_empty() && is_filtered {
            (empty(Icon::SEARCH, "No application matches", html! { a href=(here.keeping(&["view"])) { "Clear the filters" } }))
        } @else if found.items.is_empty() {
            (empty(Icon::APP, "No applications yet", html! { "Apply an Application, or run " code { "tiphys app create" } "." }))
        } @else if view == "List" {
            (rows(visit, &found.items))
        } @else {
            ul.tiles #tiles { @for item in &found.items { (tile(visit, &item.brief)) } }
        }
        (pager(here, found.next.as_deref()))
    };
    Ok((markup, found.items))
}

/// Each count is also the switch of a filter.
fn counts(here: &Address, tally: &Tally) -> Markup {
    let switch = |key: &str, value: &str, status: Status, count: usize| {
        let is_on = here.listed(key).any(|on| on == value);
        let then_on: Vec<_> = here.listed(key).filter(|on| *on != value).chain((!is_on).then_some(value)).collect();
        let address = here.with("after", "").with(key, &then_on.join(","));
        html! { a href=(address) aria-current=[is_on.then_some("true")] { (status) (count) } }
    };
    html! {
        @if tally.total > 0 {
            nav.tally.row aria-label="Filter by status" {
                @for (code, count) in &tally.sync { (switch("sync", code.as_str(), of_sync(*code), *count)) }
                @for (code, count) in tally.health.iter().rev() { (switch("health", code.as_str(), of_health(*code), *count)) }
            }
        }
    }
}

fn source(app: &Brief) -> String {
    let place = |BriefSource { repo_url: url, path, chart, .. }: &BriefSource| {
        let repository =
            url.trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']).next().unwrap_or_default();
        format!("{repository}/{path}{chart}").trim_end_matches(['/', '.']).to_owned()
    };
    app.sources.iter().map(place).collect::<Vec<_>>().join(", ")
}

fn tile(visit: &Visit, app: &Brief) -> Markup {
    let facts = Facts::default()
        .with("Project", &app.project)
        .with("Source", source(app))
        .with("Revision", html! { @if !app.revision.is_empty() { code { (short(&app.revision)) } } })
        .with("Target", super::app::destination(&app.destination));
    html! {
        li.tile.card id={ "app:" (app.namespace) "/" (app.name) } {
            h2 { a href=(address(visit, &app.namespace, &app.name)) { (app.name) } }
            div.row { (of_sync(app.sync)) (of_health(app.health)) @if let Some(status) = of_last_sync(app.phase) { (status) } }
            (facts)
        }
    }
}

pub(super) fn rows(visit: &Visit, items: &[Arc<Listed>]) -> Markup {
    let rows = html! {
        @for app in items.iter().map(|item| &item.brief) {
            tr id={ "app:" (app.namespace) "/" (app.name) } {
                td { a.name href=(address(visit, &app.namespace, &app.name)) { (app.name) } }
                td { div.row { (of_sync(app.sync)) @if let Some(status) = of_last_sync(app.phase) { (status) } } }
                td { (of_health(app.health)) }
                td.muted { (app.project) }
                td.muted { (source(app)) " " code { (short(&app.revision)) } }
                td.muted { (super::app::destination(&app.destination)) }
            }
        }
    };
    table("List of applications", &["Name", "Sync", "Health", "Project", "Source", "Target"], rows)
}

pub(super) async fn search(visit: &Visit, text: &str) -> Result<Vec<Hit>, Failure> {
    let query = Query { search: Some(text.to_owned()), ..Query::default() };
    let found = service(visit)?.list(&visit.caller, &query, &Paging { limit: Some(MAX_HITS), after: None }).await?;
    let hit = |app: &Brief| Hit {
        icon: Icon::APP,
        kind: "Application",
        name: app.name.clone(),
        place: app.project.clone(),
        address: address(visit, &app.namespace, &app.name),
    };
    Ok(found.items.iter().map(|item| hit(&item.brief)).collect())
}
