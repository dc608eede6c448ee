//! ApplicationSets.

use std::collections::BTreeMap;

use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use maud::{Markup, html};
use tiphys_api::cd::names::set_condition::ERROR_OCCURRED;
use tiphys_api::cd::{
    ApplicationSet, ApplicationSetApplicationStatus, ApplicationSetConditionStatus, ProgressiveSyncStatusCode,
};
use tiphys_gitops::sets::plan::HELD;
use tiphys_operations::apps::{Paging, Query};
use tiphys_server::Failure;

use super::status::of_health;
use super::{list, named, service};
use crate::address::Address;
use crate::live;
use crate::page::Page;
use crate::search::{Hit, MAX_HITS};
use crate::site::Site;
use crate::visit::Visit;
use crate::widgets::{
    Icon, PAGE_SIZE, Status, Tone, counted, empty, events, filters, notice, pager, search_box, table, tabs, yaml,
};

const MAX_IN_A_STEP: usize = 12;
const DELETION_HELD: Status = Status::new(Tone::Warn, Icon::PAUSED, "Deletion held");

pub(super) fn mount(site: &mut Site<'_>) {
    site.live("/applicationsets", all, changes);
    site.live("/applicationsets/{first}", one, changes);
    site.live("/applicationsets/{first}/{name}", one, changes);
}

pub(super) fn address(visit: &Visit, namespace: &str, name: &str) -> Address {
    visit.link("/applicationsets").join(namespace).join(name)
}

async fn changes(visit: Visit) -> Result<BoxStream<'static, ()>, Failure> {
    let name = Some(named(&visit).name).filter(|name| !name.is_empty());
    let of_sets =
        visit.shared().sets()?.watch(&visit.caller, Query { name: name.clone(), ..Query::default() }, None).await?;
    let of_apps = list::changes_of(&visit, Query { owner: name, ..Query::default() }).await?;
    Ok(stream::select(live::until_error(of_sets), of_apps).boxed())
}

async fn named_like(
    visit: &Visit,
    text: &str,
    paging: &Paging,
) -> Result<(Vec<ApplicationSet>, Option<String>), Failure> {
    let query = Query { search: Some(text.to_lowercase()), ..Query::default() };
    let found = visit.shared().sets()?.list(&visit.caller, &query, paging).await?;
    Ok((found.items.iter().map(|item| item.read()).collect(), found.next))
}

fn status(set: &ApplicationSet) -> Status {
    match problems(set).first() {
        Some((true, _)) => DELETION_HELD,
        Some(_) => Status::new(Tone::Bad, Icon::WARNING, "Failing"),
        None => of_health(set.status.health.as_ref().map(|health| health.status).unwrap_or_default()),
    }
}

/// Each message once, with whether it tells of a deletion that is held.
fn problems(set: &ApplicationSet) -> Vec<(bool, &str)> {
    let conditions = set.status.conditions.iter();
    let bad = conditions.filter(|it| {
        it.reason == HELD || it.type_ == ERROR_OCCURRED && it.status == ApplicationSetConditionStatus::True
    });
    let mut problems: Vec<_> = bad.map(|it| (it.reason == HELD, it.message.as_str())).collect();
    problems.dedup();
    problems
}

async fn all(visit: Visit) -> Result<Page, Failure> {
    let here = visit.here();
    let (sets, next) =
        named_like(&visit, here.get("q"), &Paging { limit: Some(PAGE_SIZE), after: visit.given("after") }).await?;
    let rows = html! {
        @for set in &sets { tr {
            td {
                a.name href=(address(&visit, set.namespace(), set.name())) { (set.name()) }
                @if let Some((_, message)) = problems(set).first() { span.clipped { (message) } }
            }
            td { (status(set)) }
            td.muted { (set.status.resources_count.max(set.status.resources.len() as i64)) }
            td.muted { (set.spec.template.spec.project_name()) }
        } }
    };
    Ok(Page::new(
        "Sets",
        html! {
            (filters(here, &[], search_box(here, "q", "Filter by name")))
            @if sets.is_empty() {
                (empty(Icon::SET, "No set found", html! { "Apply an ApplicationSet, or run " code { "tiphys appset create" } "." }))
            } @else {
                (table("List of sets", &["Name", "Status", "Applications", "Project"], rows))
            }
            (pager(here, next.as_deref()))
        },
    ))
}

async fn one(visit: Visit) -> Result<Page, Failure> {
    let (sets, name) = (visit.shared().sets()?, named(&visit));
    let stored = sets.get(&visit.caller, &name).await?;
    let (set, (tab_links, tab)) = (&stored.set, tabs(visit.here(), "tab", &["Applications", "Events", "YAML"]));
    let content = html! {
        @for (is_hold, message) in problems(set) {
            (notice(if is_hold { Tone::Warn } else { Tone::Bad }, html! { @if is_hold { b { "A deletion is held: " } } span.prose { (message) } }))
        }
        @match tab {
            "Events" => (events(&sets.events(&visit.caller, &name).await?)),
            "YAML" => (yaml("Manifest", &stored.document)),
            _ => { (rollout(&visit, set)) (apps(&visit, set).await?) }
        }
    };
    Ok(Page {
        trail: vec![("Sets".to_owned(), visit.link("/applicationsets"))],
        statuses: html! { (status(set)) },
        under_title: tab_links,
        ..Page::new(set.name(), content)
    })
}

async fn apps(visit: &Visit, set: &ApplicationSet) -> Result<Markup, Failure> {
    let query =
        Query { owner: Some(set.name().to_owned()), namespace: Some(set.namespace().to_owned()), ..Query::default() };
    let found = service(visit)?
        .list(&visit.caller, &query, &Paging { limit: Some(PAGE_SIZE), after: visit.given("after") })
        .await?;
    Ok(html! {
        @if found.items.is_empty() {
            (empty(Icon::APP, "No applications", html! { "See what its generators give with " code { "tiphys appset generate" } "." }))
        } @else {
            (list::rows(visit, &found.items))
        }
        (pager(visit.here(), found.next.as_deref()))
    })
}

fn rollout(visit: &Visit, set: &ApplicationSet) -> Markup {
    let mut steps = BTreeMap::<i64, Vec<&ApplicationSetApplicationStatus>>::new();
    for app in &set.status.application_status {
        steps.entry(app.step.parse().unwrap_or(0)).or_default().push(app);
    }
    for apps in steps.values_mut() {
        apps.sort_by_key(|app| app.status == ProgressiveSyncStatusCode::Healthy);
    }
    html! {
        @if !steps.is_empty() {
            ol.rollout aria-label="Steps of the rollout" { @for (number, apps) in &steps {
                li.card.stack.tight {
                    div.row {
                        h2 { @if *number > 0 { "Step " (number) } @else { "In no step" } }
                        span.muted.push { (apps.iter().filter(|app| app.status == ProgressiveSyncStatusCode::Healthy).count()) " of " (apps.len()) " done" }
                    }
                    @for app in apps.iter().take(MAX_IN_A_STEP) {
                        div.row title=(app.message) {
                            a href=(super::address(visit, set.namespace(), &app.application)) { (app.application) }
                            span.push { (progress(app.status)) }
                        }
                    }
                    @if apps.len() > MAX_IN_A_STEP { p.muted { (counted(apps.len() - MAX_IN_A_STEP, "more app")) } }
                }
            } }
        }
    }
}

fn progress(code: ProgressiveSyncStatusCode) -> Status {
    let (tone, icon) = match code {
        ProgressiveSyncStatusCode::Waiting => (Tone::Faint, Icon::WAITING),
        ProgressiveSyncStatusCode::Pending | ProgressiveSyncStatusCode::Progressing => (Tone::Active, Icon::RUNNING),
        ProgressiveSyncStatusCode::Healthy => (Tone::Good, Icon::HEART),
    };
    Status::new(tone, icon, code.as_str())
}

pub(super) async fn search(visit: &Visit, text: &str) -> Result<Vec<Hit>, Failure> {
    let (sets, _) = named_like(visit, text, &Paging { limit: Some(MAX_HITS), after: None }).await?;
    let hit = |set: &ApplicationSet| Hit {
        icon: Icon::SET,
        kind: "ApplicationSet",
        name: set.name().to_owned(),
        place: set.namespace().to_owned(),
        address: address(visit, set.namespace(), set.name()),
    };
    Ok(sets.iter().map(hit).collect())
}
