//! The page of one app.

mod actions;
mod history;
mod object;
mod sync;
mod tree;
mod why;

use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use maud::{Markup, html};
use tiphys_api::cd::names::{IN_CLUSTER_NAME, IN_CLUSTER_SERVER};
use tiphys_api::cd::{Application, ApplicationDestination, ApplicationSource};
use tiphys_gitops::automation::dependencies;
use tiphys_gitops::repository::without_password;
use tiphys_gitops::resource::ResourceKey;
use tiphys_operations::apps::{AppService, Query, Target};
use tiphys_server::Failure;

use super::status::{of_health, of_last_sync, of_sync, short};
use super::{address, editor, list, named, service, sets};
use crate::address::Address;
use crate::page::Page;
use crate::site::Site;
use crate::visit::Visit;
use crate::widgets::{Facts, Tone, age, card, chips, events, linked, notice, tabs, yaml};
use crate::{live, logs, workflows};

/// All that the views of an app share.
struct Shown<'a> {
    visit: &'a Visit,
    service: &'a AppService,
    target: Target,
    app: &'a Application,
}

pub(super) fn mount(site: &mut Site<'_>) {
    site.live("/applications/{first}", page, changes);
    site.live("/applications/{first}/{name}", page, changes);
    site.form("/applications/{first}/{name}", actions::act);
    site.log("/applications/{first}/{name}/log", object::open_log);
}

async fn changes(visit: Visit) -> Result<BoxStream<'static, ()>, Failure> {
    let name = named(&visit);
    let of_app = list::changes_of(&visit, Query { name: Some(name.name.clone()), ..Query::default() }).await?;
    let of_objects = service(&visit)?.watch_tree(&visit.caller, &name.into()).await?;
    Ok(stream::select(of_app, live::until_error(of_objects)).boxed())
}

async fn page(visit: Visit) -> Result<Page, Failure> {
    let (service, target) = (service(&visit)?, Target::from(named(&visit)));
    let stored = service.get(&visit.caller, &target, None).await?;
    let (app, here) = (&stored.app, visit.here());
    let shown = Shown { visit: &visit, service, target, app };
    let mut names = vec!["Resources", "Diff", "Why", "History", "Events", "Logs", "Details", "Edit"];
    names.retain(|name| *name != "Edit" || shown.may("update"));
    let (tab_links, tab) = tabs(here, "tab", &names);
    let view = async {
        Ok::<_, Failure>(match tab {
            "Diff" => sync::preview(&shown).await?,
            "Why" => why::all(&shown).await?,
            "History" => history::history(&shown),
            "Events" => events(&service.events(&visit.caller, &shown.target, None).await?),
            "Logs" => logs::viewer("The logs of all pods", &shown.route("log"), &shown.route("log")),
            "Edit" => editor::of_spec(app, shown.route("").with("do", "save")),
            "Details" => html! { (shown.details()) (yaml("Manifest", &stored.document)) },
            _ => {
                let (first_reason, objects) = tokio::join!(why::first(&shown), tree::objects(&shown));
                html! { (first_reason) (objects?) }
            }
        })
    };
    let (view, panel) = tokio::join!(view, object::panel(&shown));
    let last_sync = of_last_sync(app.status.operation_state.as_ref().map(|state| state.phase));
    Ok(Page {
        trail: vec![("Applications".to_owned(), visit.link("/applications"))],
        title: app.name().to_owned(),
        statuses: html! {
            (of_sync(app.status.sync.status.unwrap_or_default()))
            (of_health(app.status.health.status.unwrap_or_default()))
            @if let Some(status) = last_sync { (status) }
        },
        actions: actions::of_app(&shown, tab),
        under_title: html! { (shown.summary().in_line()) (tab_links) },
        // The app can still be synced or deleted when its source or its cluster cannot be read.
        content: view.unwrap_or_else(|failure| notice(Tone::Bad, html! { span.prose { (failure.message) } })),
        panel,
    })
}

pub(super) fn destination(destination: &ApplicationDestination) -> String {
    let cluster = match (destination.name.as_str(), destination.server.as_str()) {
        ("", IN_CLUSTER_SERVER) => IN_CLUSTER_NAME,
        ("", server) => server.trim_start_matches("https://"),
        (name, _) => name,
    };
    format!("{cluster}/{}", destination.namespace).trim_end_matches('/').to_owned()
}

fn source(source: &ApplicationSource) -> Markup {
    let url = without_password(&source.repo_url);
    let revision = if source.target_revision.is_empty() { "HEAD" } else { &source.target_revision };
    html! { div { (linked(&url, &url)) " " (source.path) (source.chart) " " span.chip { (short(revision)) } } }
}

fn revisions(one: &str, several: &[String]) -> Markup {
    let all = several.iter().map(String::as_str).chain([one]).filter(|revision| !revision.is_empty());
    html! { @for revision in all { code title=(revision) { (short(revision)) } " " } }
}

impl Shown<'_> {
    fn route(&self, last: &str) -> Address {
        address(self.visit, self.app.namespace(), self.app.name()).join(last)
    }

    fn may(&self, action: &str) -> bool {
        self.service.may(&self.visit.caller, action, self.app)
    }

    /// The page that an object has here, if it is a workflow or an app of this very cluster.
    fn own_page(&self, key: &ResourceKey) -> Markup {
        let ApplicationDestination { server, name, .. } = &self.app.spec.destination;
        let is_here = (server == IN_CLUSTER_SERVER || name == IN_CLUSTER_NAME) && key.group == tiphys_api::names::GROUP;
        html! {
            @match key.kind.as_str() {
                "Workflow" if is_here && self.visit.shared().workflows().is_ok() => {
                    a href=(workflows::address(self.visit, &key.namespace, &key.name)) { "Open its graph" }
                }
                "Application" if is_here => a href=(address(self.visit, &key.namespace, &key.name)) { "Open it" },
                "ApplicationSet" if is_here => a href=(sets::address(self.visit, &key.namespace, &key.name)) { "Open it" },
                _ => {}
            }
        }
    }

    fn summary(&self) -> Facts {
        let (app, visit) = (self.app, self.visit);
        let project = app.spec.project_name();
        let set = app.metadata.owner_references.iter().flatten().find(|owner| owner.kind == "ApplicationSet");
        let policy = app.spec.automated().map_or("by hand".to_owned(), |policy| {
            let extras = [(policy.prunes(), ", prunes"), (policy.self_heals(), ", self-heals")];
            extras.into_iter().filter(|(is_on, _)| *is_on).fold("automatic".to_owned(), |text, (_, word)| text + word)
        });
        let after = html! { @for (namespace, name) in dependencies(app) { a href=(address(visit, &namespace, &name)) { (name) } " " } };
        Facts::default()
            .with("Project", html! { a href=(visit.link("/settings/projects").join(project)) { (project) } })
            .with("Revision", revisions(&app.status.sync.revision, &app.status.sync.revisions))
            .with("Target", destination(&app.spec.destination))
            .with("Sync", policy)
            .with("Deployed", age(app.status.history.last().and_then(|entry| Some(entry.deployed_at.as_ref()?.0))))
            .maybe(
                "Set",
                set.map(|set| html! { a href=(sets::address(visit, app.namespace(), &set.name)) { (set.name) } }),
            )
            .with("Depends on", after)
    }

    fn details(&self) -> Markup {
        let (spec, status) = (&self.app.spec, &self.app.status);
        let facts = Facts::default()
            .with("Source", html! { @for one in spec.all_sources() { (source(one)) } })
            .with("Images", html! { @for image in &status.summary.images { div { code { (image) } } } })
            .with("Addresses", html! { @for url in &status.summary.external_urls { div { (linked(url, url)) } } })
            .with("Last compared", age(status.reconciled_at.as_ref().map(|time| time.0)))
            .with("Labels", chips(self.app.metadata.labels.iter().flatten()));
        card(
            "About",
            spec.info.iter().fold(facts, |facts, info| facts.with(&info.name, linked(&info.value, &info.value))),
        )
    }
}
