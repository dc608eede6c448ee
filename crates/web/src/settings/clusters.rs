//! Clusters.

use maud::{Markup, html};
use tiphys_api::k8s::ByteString;
use tiphys_gitops::destination::Cluster;
use tiphys_operations::access::Resource;
use tiphys_operations::registry::{Check, ClusterChanges, ClusterEntry, Existing};
use tiphys_server::Failure;

use super::{connection, in_registry, lines_field, secret_field};
use crate::form::{Done, Fields, Refusal};
use crate::page::Page;
use crate::search::{Hit, MAX_HITS};
use crate::visit::Visit;
use crate::widgets::{Action, Icon, Tone, Weight, chips, empty, filters, notice, paged, search_box, table, text_field};

pub(super) async fn all(visit: Visit) -> Result<Page, Failure> {
    let (here, registry) = (visit.here(), visit.shared().registry(&visit.caller)?);
    let mut listing = in_registry(&visit, async |registry| registry.clusters(&[], Check::Recent).await).await?;
    listing.entries.retain(|entry| is_named(&entry.cluster, &here.get("q").to_lowercase()));
    let (shown, pager) = paged(here, &listing.entries);
    let action = |label, icon, weight, verb, server| Action {
        label,
        icon,
        weight,
        target: here.keeping(&[]).with("do", verb).with("server", server),
    };
    let rows = html! {
        @for ClusterEntry { cluster, connection: state, version, applications, .. } in shown {
            @let may = |verb| registry.may(Resource::Clusters, verb, &cluster.project, &cluster.server);
            tr {
                td { span.name { (cluster.name) } " " (chips(&cluster.labels)) span.clipped { (cluster.server) } }
                td { (connection(state)) }
                td.muted { (version) }
                td.muted { (applications) }
                td { div.row {
                    @if may("update") { (action("Edit", Icon::EDIT, Weight::Plain, "update", &cluster.server).asking(&cluster.server, settings(cluster))) }
                    @if may("delete") && !cluster.secret_name.is_empty() {
                        (action("Remove", Icon::TRASH, Weight::Destructive, "remove", &cluster.server)
                            .asking(&format!("Remove {}?", cluster.name), html! { p { "Its credentials are deleted. What runs there stays, and its apps can no longer be synced." } }))
                    }
                } }
            }
        }
    };
    let new = html! {
        p.muted { "With a kubeconfig, " code { "tiphys cluster add CONTEXT" } " finds all this for you." }
        (text_field("Address of its API server", "", "server", ""))
        (settings(&Cluster::default()))
        (secret_field("Bearer token", "", "token"))
        (lines_field("Certificate authority", "In PEM.", "authority", &[]))
    };
    Ok(Page {
        actions: html! {
            @if registry.may(Resource::Clusters, "create", "", "*") { (action("Connect", Icon::PLUS, Weight::Primary, "add", "").asking("Connect a cluster", new)) }
        },
        ..Page::new(
            "Clusters",
            html! {
                (filters(here, &[], search_box(here, "q", "Filter by name or address")))
                @for problem in &listing.problems { (notice(Tone::Warn, problem)) }
                @if shown.is_empty() { (empty(Icon::CLUSTER, "No cluster found", "Change the filter, or ask an administrator for the right to see one.")) }
                @else { (table("List of clusters", &["Name", "Connection", "Version", "Applications", "Actions"], rows)) }
                (pager)
            },
        )
    })
}

fn is_named(cluster: &Cluster, text: &str) -> bool {
    [&cluster.name, &cluster.server].iter().any(|name| name.to_lowercase().contains(text))
}

fn settings(cluster: &Cluster) -> Markup {
    let labels: Vec<_> = cluster.labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
    html! {
        (text_field("Name", "", "name", &cluster.name))
        (lines_field("Namespaces", "The only ones that apps may use, one a line. Empty means all.", "namespaces", &cluster.namespaces))
        (lines_field("Labels", "KEY=VALUE, one a line. Sets choose clusters by them.", "labels", &labels))
    }
}

pub(super) async fn act(visit: Visit, fields: Fields) -> Result<Done, Refusal> {
    let pair = |line: String| {
        let (key, value) =
            line.split_once('=').ok_or_else(|| Refusal::saying(&format!("the label {line:?} is not KEY=VALUE")))?;
        Ok((key.trim().to_owned(), value.trim().to_owned()))
    };
    let labels = fields.lines("labels").into_iter().map(pair).collect::<Result<_, Refusal>>()?;
    let (server, name, namespaces) =
        (visit.asked("server").to_owned(), fields.text("name").trim().to_owned(), fields.lines("namespaces"));
    match visit.asked("do") {
        "add" => {
            let server = fields.text("server").trim().trim_end_matches('/').to_owned();
            let mut new = Cluster { server, name, namespaces, labels, ..Cluster::default() };
            new.config.bearer_token = fields.text("token").trim().to_owned();
            new.config.tls_client_config.ca_data = ByteString(fields.text("authority").trim().into());
            in_registry(&visit, async move |registry| {
                registry.register_cluster(new, Existing::Refuse, Check::Connect).await.map(drop)
            })
            .await?;
        }
        "update" => {
            let changes = ClusterChanges {
                name: Some(name),
                namespaces: Some(namespaces),
                labels: Some(labels),
                ..ClusterChanges::default()
            };
            in_registry(&visit, async move |registry| registry.set_cluster(&server, changes).await.map(drop)).await?;
        }
        "remove" => {
            in_registry(&visit, async move |registry| registry.unregister_cluster(&server).await.map(drop)).await?
        }
        other => return Err(Refusal::unknown(other)),
    }
    Ok(Done::saying("Done"))
}

pub(super) async fn search(visit: &Visit, text: &str) -> Result<Vec<Hit>, Failure> {
    let listing = in_registry(visit, async |registry| registry.clusters(&[], Check::Skip).await).await?;
    let hit = |cluster: Cluster| {
        let address = visit.link("/settings/clusters").with("q", &cluster.server);
        Hit { icon: Icon::CLUSTER, kind: "Cluster", name: cluster.name, place: cluster.server, address }
    };
    let clusters = listing.entries.into_iter().map(|entry| entry.cluster);
    Ok(clusters.filter(|cluster| is_named(cluster, text)).take(MAX_HITS).map(hit).collect())
}
