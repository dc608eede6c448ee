//! Projects.

use maud::{Markup, html};
use tiphys_api::cd::{AppProject, AppProjectSpec, ApplicationDestination};
use tiphys_operations::access::Resource;
use tiphys_operations::projects::Projects;
use tiphys_operations::{Error, aside};
use tiphys_server::Failure;

use super::lines_field;
use crate::address::Address;
use crate::form::{Done, Fields, Refusal};
use crate::page::Page;
use crate::search::{Hit, MAX_HITS};
use crate::visit::Visit;
use crate::widgets::{
    Action, Editor, Facts, Icon, Weight, card, empty, paged, table, tabs, text_field, yaml, yaml_text,
};

async fn in_projects<T: Send + 'static>(
    visit: &Visit,
    work: impl AsyncFnOnce(Projects, String) -> Result<T, Error> + Send + 'static,
) -> Result<T, Failure> {
    let projects = visit.shared().projects(&visit.caller)?;
    let name = visit.asked("name").to_owned();
    Ok(aside(move || work(projects, name)).await?)
}

fn address(visit: &Visit, name: &str) -> Address {
    visit.link("/settings/projects").join(name)
}

fn destinations(spec: &AppProjectSpec) -> Vec<String> {
    let line = |it: &ApplicationDestination| {
        format!("{} {}", if it.server.is_empty() { &it.name } else { &it.server }, it.namespace)
    };
    spec.destinations.iter().map(line).collect()
}

fn listed(lines: impl IntoIterator<Item = String>, if_none: &str) -> Markup {
    let lines: Vec<_> = lines.into_iter().collect();
    html! { @for line in &lines { div { code { (line) } } } @if lines.is_empty() { span.muted { (if_none) } } }
}

pub(super) async fn all(visit: Visit) -> Result<Page, Failure> {
    let all = in_projects(&visit, async |projects, _| projects.list().await).await?;
    let (shown, pager) = paged(visit.here(), &all);
    let rows = html! {
        @for project in shown.iter().map(|stored| &stored.project) { tr {
            td { a.name href=(address(&visit, project.name())) { (project.name()) } span.clipped { (project.spec.description) } }
            td { (listed(project.spec.source_repos.iter().take(3).cloned(), "none")) }
            td { (listed(destinations(&project.spec).into_iter().take(3), "none")) }
        } }
    };
    let new =
        Action { label: "New project", icon: Icon::PLUS, weight: Weight::Primary, target: visit.here().keeping(&[]) };
    let fields = html! {
        (text_field("Name", "", "name", ""))
        (text_field("Description", "", "description", ""))
        (lines_field("Sources", "Repositories that its apps may deploy from, one pattern a line.", "sources", &[]))
        (lines_field("Destinations", "A cluster's address or name, a space and a namespace, one pair of patterns a line.", "destinations", &[]))
    };
    Ok(Page {
        actions: html! { @if visit.caller.may(Resource::Projects, "create", "*") { (new.asking("Create a project", fields)) } },
        ..Page::new(
            "Projects",
            html! {
                @if all.is_empty() { (empty(Icon::PROJECT, "No projects", "Ask an administrator for the right to see one.")) }
                @else { (table("List of projects", &["Name", "Sources", "Destinations"], rows)) }
                (pager)
            },
        )
    })
}

pub(super) async fn one(visit: Visit) -> Result<Page, Failure> {
    let stored = in_projects(&visit, async |projects, name| projects.get(&name).await).await?;
    let (name, here) = (stored.project.name(), visit.here().keeping(&[]));
    let may = |action| visit.caller.may(Resource::Projects, action, name);
    let (tab_links, tab) = tabs(visit.here(), "tab", &["Overview", if may("update") { "Edit" } else { "YAML" }]);
    let content = match tab {
        "YAML" => yaml("Manifest", &stored.object),
        "Edit" => html! { (Editor::new(here.with("do", "save"), "Save", yaml_text(&stored.object))) },
        _ => overview(&stored.project.spec),
    };
    let delete =
        Action { label: "Delete", icon: Icon::TRASH, weight: Weight::Destructive, target: here.with("do", "delete") };
    Ok(Page {
        trail: vec![("Projects".to_owned(), visit.link("/settings/projects"))],
        actions: html! {
            a.button href=(visit.link("/applications").with("proj", name)) { (Icon::APP) "Its applications" }
            @if may("delete") { (delete.asking(&format!("Delete {name}?"), html! { p { "Its roles and their tokens go with it. It must have no apps." } })) }
        },
        under_title: tab_links,
        ..Page::new(name, content)
    })
}

fn overview(spec: &AppProjectSpec) -> Markup {
    let kind = |group: &str, kind: &str| format!("{group}/{kind}");
    let barred = spec.cluster_resource_blacklist.iter().map(|it| kind(&it.group, &it.kind));
    let barred = barred.chain(spec.namespace_resource_blacklist.iter().map(|it| kind(&it.group, &it.kind)));
    let namespaced = spec
        .namespace_resource_whitelist
        .as_ref()
        .map(|all| listed(all.iter().map(|it| kind(&it.group, &it.kind)), "none"));
    let rules = Facts::default()
        .with("Description", &spec.description)
        .with("Sources", listed(spec.source_repos.clone(), "none"))
        .with("Destinations", listed(destinations(spec), "none"))
        .with(
            "Cluster-wide kinds",
            listed(spec.cluster_resource_whitelist.iter().map(|it| kind(&it.group, &it.kind)), "none"),
        )
        .with("Namespaced kinds", namespaced.unwrap_or_else(|| listed([], "all")))
        .with("Barred kinds", listed(barred, "none"));
    let windows = spec.sync_windows.iter().fold(Facts::default(), |facts, window| {
        facts.with(&window.kind, html! { code { (window.schedule) } " for " (window.duration) " " span.muted { (window.time_zone) " " (window.description) } })
    });
    let roles = spec.roles.iter().fold(Facts::default(), |facts, role| {
        facts.with(&role.name, html! { (role.description) (listed(role.policies.clone(), "no policies")) @for group in &role.groups { span.chip { (group) } " " } })
    });
    html! { div.columns { (card("What its apps may do", rules)) (card("Sync windows", windows)) (card("Roles", roles)) } }
}

pub(super) async fn create(visit: Visit, fields: Fields) -> Result<Done, Refusal> {
    let destination = |line: String| {
        let (cluster, namespace) = line
            .split_once(' ')
            .ok_or_else(|| Refusal::saying(&format!("the destination {line:?} has no namespace")))?;
        let (server, name) = if cluster == "*" || cluster.contains("://") { (cluster, "") } else { ("", cluster) };
        Ok(ApplicationDestination { server: server.into(), name: name.into(), namespace: namespace.trim().into() })
    };
    let mut project = AppProject::default();
    project.metadata.name = fields.given("name");
    project.spec.description = fields.text("description").to_owned();
    project.spec.source_repos = fields.lines("sources");
    project.spec.destinations =
        fields.lines("destinations").into_iter().map(destination).collect::<Result<_, Refusal>>()?;
    let page = address(&visit, project.name());
    let warnings = in_projects(&visit, async move |projects, _| projects.create(project, false).await).await?;
    Ok(Done::saying(format!("Created. {}", warnings.join(" "))).going_to(page))
}

pub(super) async fn act(visit: Visit, fields: Fields) -> Result<Done, Refusal> {
    match visit.asked("do") {
        "save" => {
            let project: AppProject = fields.object()?;
            if project.name() != visit.asked("name") {
                return Err(Refusal::saying("a project cannot be renamed"));
            }
            let warnings = in_projects(&visit, async move |projects, _| projects.replace(&project).await).await?;
            Ok(Done::saying(format!("Saved. {}", warnings.join(" "))).going_to(visit.here().keeping(&[])))
        }
        "delete" => {
            in_projects(&visit, async |projects, name| projects.delete(&name).await).await?;
            Ok(Done::saying("Deleted").going_to(visit.link("/settings/projects")))
        }
        other => Err(Refusal::unknown(other)),
    }
}

pub(super) async fn search(visit: &Visit, text: &str) -> Result<Vec<Hit>, Failure> {
    let all = in_projects(visit, async |projects, _| projects.list().await).await?;
    let names = all.iter().map(|stored| stored.project.name()).filter(|name| name.contains(text));
    let hit = |name: &str| Hit {
        icon: Icon::PROJECT,
        kind: "Project",
        name: name.into(),
        place: String::new(),
        address: address(visit, name),
    };
    Ok(names.take(MAX_HITS).map(hit).collect())
}
