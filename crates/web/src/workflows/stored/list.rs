//! Lists of templates and of cron workflows.

use jiff::Timestamp;
use maud::{Markup, html};
use serde_json::Value;
use tiphys_api::json::Json;
use tiphys_api::workflow::CronWorkflow;
use tiphys_server::Failure;

use super::{KINDS, Kind, metadata, schedule};
use crate::page::Page;
use crate::site::Site;
use crate::visit::Visit;
use crate::widgets::{Icon, Tone, age, empty, filters, notice, paged, search_box, table};
use crate::workflows::scope;

const DESCRIPTION: &str = "workflows.argoproj.io/description";

pub(super) fn mount(site: &mut Site<'_>) {
    for path in
        KINDS.iter().map(|kind| kind.path).chain(["/workflow-templates/{namespace}", "/cron-workflows/{namespace}"])
    {
        site.page(path, page);
    }
}

async fn page(visit: Visit) -> Result<Page, Failure> {
    let (kind, here) = (Kind::of(&visit), visit.here());
    let namespace = kind.namespace(&visit).await?;
    let controls = html! {
        (search_box(here, "q", "Filter by name"))
        @if kind.is_namespaced() { (scope::picker(&visit, namespace.as_deref()).await?) }
    };
    let content = html! {
        (filters(&visit.link(kind.path), &[], controls))
        @match kind.named_like(&visit, &here.get("q").to_lowercase()).await {
            Err(failure) => (notice(Tone::Bad, &failure.message)),
            Ok(none) if none.is_empty() => (empty(kind.icon, &format!("No {} found", kind.noun), "Create one, or change the filters.")),
            Ok(all) => {
                @let (shown, pager) = paged(here, &all);
                (rows(&visit, kind, shown))
                (pager)
            }
        }
    };
    let may_create = visit.caller.can("create", kind.plural, namespace.as_deref()).await;
    let editor = visit.link("/new").join(&kind.path[1..]).with("namespace", namespace.as_deref().unwrap_or_default());
    Ok(Page {
        actions: html! { @if may_create { a.button.primary href=(editor) { (Icon::PLUS) "New " (kind.noun) } } },
        under_title: html! {
            @if !kind.is_cron() {
                nav.tabs aria-label="Scope" { @for other in KINDS.iter().filter(|other| !other.is_cron()) {
                    a href=(visit.link(other.path)) aria-current=[(other.path == kind.path).then_some("page")] {
                        @if other.is_namespaced() { "In namespaces" } @else { "For the whole cluster" }
                    }
                } }
            }
        },
        ..Page::new(kind.title, content)
    })
}

fn rows(visit: &Visit, kind: &Kind, objects: &[Value]) -> Markup {
    let columns: &[&str] = match kind {
        _ if kind.is_cron() => &["Name", "Namespace", "Status", "Schedule", "Last run", "Next run"],
        _ if kind.is_namespaced() => &["Name", "Namespace", "Created"],
        _ => &["Name", "Created"],
    };
    let rows = html! {
        @for object in objects { tr {
            td {
                a.name href=(kind.address_of(visit, object)) { (metadata(object, "name")) }
                @if let Some(text) = object["metadata"]["annotations"][DESCRIPTION].as_str() { span.clipped { (text) } }
            }
            @if kind.is_namespaced() { td.muted { (metadata(object, "namespace")) } }
            @if kind.is_cron() {
                @let cron = CronWorkflow::from_json_with_problems(object.clone()).0;
                td { (schedule::status(&cron)) }
                td { (schedule::text(&cron)) }
                td.muted { (age(schedule::last_run(&cron))) }
                td.muted { (age(schedule::next_runs(&cron, Timestamp::now()).next())) }
            } @else {
                td.muted { (age(metadata(object, "creationTimestamp").parse().ok())) }
            }
        } }
    };
    table(&format!("List of {}s", kind.noun), columns, rows)
}
