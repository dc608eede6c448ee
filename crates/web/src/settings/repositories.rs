//! Repositories.

use maud::{Markup, html};
use serde_json::json;
use tiphys_operations::access::Resource;
use tiphys_operations::registry::{Check, Declaration, Existing, RepositoryEntry};
use tiphys_server::Failure;

use super::{connection, in_registry, lines_field, secret_field};
use crate::form::{Done, Fields, Refusal};
use crate::page::Page;
use crate::search::{Hit, MAX_HITS};
use crate::visit::Visit;
use crate::widgets::{
    Action, Icon, Tone, Weight, empty, field, filters, notice, option, paged, search_box, table, text_field,
};

pub(super) async fn all(visit: Visit) -> Result<Page, Failure> {
    let (here, registry) = (visit.here(), visit.shared().registry(&visit.caller)?);
    let mut listing = in_registry(&visit, async |registry| registry.repositories(Check::Recent).await).await?;
    listing.entries.retain(|entry| is_named(entry, &here.get("q").to_lowercase()));
    let (shown, pager) = paged(here, &listing.entries);
    let action = |label, icon, weight, verb| Action { label, icon, weight, target: here.keeping(&[]).with("do", verb) };
    let rows = html! {
        @for entry in shown {
            @let may = |verb| registry.may(Resource::Repositories, verb, &entry.project, &entry.url);
            @let on_entry = |action: Action<'static>| Action { target: action.target.with("url", &entry.url).with("project", &entry.project), ..action };
            tr {
                td { span.name { (entry.url) } span.clipped { (entry.name) } }
                td.muted { (entry.kind.as_str()) }
                td.muted { (entry.project) }
                td { (connection(&entry.connection)) }
                td { div.row {
                    @if may("update") { (on_entry(action("Edit", Icon::EDIT, Weight::Plain, "update")).asking(&entry.url, settings(Some(entry)))) }
                    @if may("delete") {
                        (on_entry(action("Remove", Icon::TRASH, Weight::Destructive, "remove"))
                            .asking(&format!("Remove {}?", entry.url), html! { p { "Its credentials are deleted. Apps that need them can no longer be rendered." } }))
                    }
                } }
            }
        }
    };
    let new = html! {
        (text_field("Address", "", "url", ""))
        (field("Type", "", html! { select name="type" { option { "git" } option { "helm" } option { "oci" } } }))
        (text_field("Project", "If only one project may use it.", "project", ""))
        (settings(None))
    };
    Ok(Page {
        actions: html! {
            @if registry.may(Resource::Repositories, "create", "", "*") { (action("Connect", Icon::PLUS, Weight::Primary, "add").asking("Connect a repository", new)) }
        },
        ..Page::new(
            "Repositories",
            html! {
                (filters(here, &[], search_box(here, "q", "Filter by address or name")))
                @for problem in &listing.problems { (notice(Tone::Warn, problem)) }
                @if shown.is_empty() { (empty(Icon::REPOSITORY, "No repository found", "A public one needs no entry. Connect a private one to give its credentials.")) }
                @else { (table("List of repositories", &["Address", "Type", "Project", "Connection", "Actions"], rows)) }
                (pager)
            },
        )
    })
}

fn is_named(entry: &RepositoryEntry, text: &str) -> bool {
    [&entry.url, &entry.name].iter().any(|name| name.to_lowercase().contains(text))
}

fn settings(entry: Option<&RepositoryEntry>) -> Markup {
    html! {
        (text_field("Name", "A Helm repository needs one.", "name", entry.map_or("", |entry| &entry.name)))
        (text_field("User name", if entry.is_some() { "Leave the credentials empty to keep the stored ones." } else { "" }, "username", ""))
        (secret_field("Password or token", "", "password"))
        (lines_field("SSH private key", "", "key", &[]))
        (option("Do not verify the server", "Anyone on the way could then change what is deployed.", "insecure", entry.is_some_and(|entry| entry.insecure)))
    }
}

pub(super) async fn act(visit: Visit, fields: Fields) -> Result<Done, Refusal> {
    let (url, project) = (visit.asked("url").to_owned(), visit.asked("project").to_owned());
    let declare = |mut object: serde_json::Value| {
        for (key, name) in
            [("name", "name"), ("username", "username"), ("password", "password"), ("sshPrivateKey", "key")]
        {
            object[key] = fields.text(name).into();
        }
        object["insecure"] = fields.is_on("insecure").into();
        Declaration::from_json(&object)
    };
    match visit.asked("do") {
        "add" => {
            let new = declare(
                json!({"repo": fields.given("url"), "type": fields.text("type"), "project": fields.given("project")}),
            )?;
            in_registry(&visit, async move |registry| {
                registry.add_repository(&new, Existing::Refuse, Check::Connect).await
            })
            .await?;
        }
        "update" => {
            let stored =
                in_registry(&visit, async move |registry| registry.repository(&url, &project, Check::Skip).await)
                    .await?;
            let changed = declare(stored.to_json())?;
            in_registry(&visit, async move |registry| registry.update_repository(&changed).await).await?;
        }
        "remove" => {
            in_registry(&visit, async move |registry| registry.remove_repository(&url, &project).await.map(drop))
                .await?
        }
        other => return Err(Refusal::unknown(other)),
    }
    Ok(Done::saying("Done"))
}

pub(super) async fn search(visit: &Visit, text: &str) -> Result<Vec<Hit>, Failure> {
    let listing = in_registry(visit, async |registry| registry.repositories(Check::Skip).await).await?;
    let hit = |entry: RepositoryEntry| {
        let address = visit.link("/settings/repos").with("q", &entry.url);
        Hit { icon: Icon::REPOSITORY, kind: "Repository", name: entry.url, place: entry.name, address }
    };
    Ok(listing.entries.into_iter().filter(|entry| is_named(entry, text)).take(MAX_HITS).map(hit).collect())
}
