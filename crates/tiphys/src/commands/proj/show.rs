//! Projects, as `argocd` prints them.

use serde_json::Value;
use tiphys_api::cd::{AppProject, AppProjectSpec, ApplicationDestination, ClusterResourceRestrictionItem};
use tiphys_gitops::project::warns_of_orphans;
use tiphys_operations::projects::{Projects, Scoped, Stored};

use crate::commands::dialog::{print_document, print_lines, print_table};
use crate::exit::{Failure, Verdict};
use crate::print::Syntax;

const NONE: &str = "<none>";
const LABEL_WIDTH: usize = 29;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Format {
    Wide,
    Name,
    Json,
    Yaml,
}

impl Format {
    pub(super) fn syntax(self) -> Option<Syntax> {
        match self {
            Self::Json => Some(Syntax::Json),
            Self::Yaml => Some(Syntax::Yaml),
            Self::Wide | Self::Name => None,
        }
    }
}

pub(super) fn list(projects: Vec<Stored>, format: Format) -> Result<Verdict, Failure> {
    match format.syntax() {
        Some(syntax) => print_document(syntax, &projects.into_iter().map(document).collect()),
        None if format == Format::Name => print_lines(projects.iter().map(|stored| stored.project.name())),
        None => print_table(
            [
                "NAME",
                "DESCRIPTION",
                "DESTINATIONS",
                "SOURCES",
                "CLUSTER-RESOURCE-WHITELIST",
                "NAMESPACE-RESOURCE-BLACKLIST",
                "SIGNATURE-KEYS",
                "ORPHANED-RESOURCES",
                "DESTINATION-SERVICE-ACCOUNTS",
            ],
            projects.iter().map(|stored| row(&stored.project)),
        ),
    }
}

pub(super) async fn one(projects: &Projects, name: &str, format: Format) -> Result<Verdict, Failure> {
    let stored = projects.get(name).await?;
    match format.syntax() {
        Some(syntax) => print_document(syntax, &document(stored)),
        None if format == Format::Name => print_lines([name]),
        None => print_lines(details(&stored.project, projects.scoped(name).await?)),
    }
}

fn document(Stored { mut object, .. }: Stored) -> Value {
    if let Some(metadata) = object["metadata"].as_object_mut() {
        metadata.remove("managedFields");
    }
    object
}

fn row(project: &AppProject) -> [String; 9] {
    let spec = &project.spec;
    let counted = |count: usize, what: &str| if count == 0 { NONE.to_owned() } else { format!("{count} {what}") };
    let one_or_count =
        |mut items: Vec<String>, what| if items.len() == 1 { items.remove(0) } else { counted(items.len(), what) };
    let accounts = spec.destination_service_accounts.iter();
    let accounts = accounts.map(|it| format!("{},{},{}", it.server, it.namespace, it.default_service_account));
    [
        project.name().to_owned(),
        spec.description.clone(),
        one_or_count(destinations(spec), "destinations"),
        one_or_count(spec.source_repos.clone(), "repos"),
        one_or_count(cluster_kinds(&spec.cluster_resource_whitelist), "resources"),
        counted(spec.namespace_resource_blacklist.len(), "resources"),
        counted(spec.signature_keys.len(), "key(s)"),
        orphans(project),
        one_or_count(accounts.collect(), "destinationServiceAccounts"),
    ]
}

fn details(project: &AppProject, scoped: Scoped) -> Vec<String> {
    let spec = &project.spec;
    let denied = spec.namespace_resource_blacklist.iter().map(|it| format!("{}/{}", it.group, it.kind));
    let keys = spec.signature_keys.iter().map(|key| key.key_id.clone()).reduce(|all, one| format!("{all}, {one}"));
    let mut fields = vec![
        ("Name:", vec![project.name().to_owned()]),
        ("Description:", vec![spec.description.clone()]),
        ("Destinations:", destinations(spec)),
        ("Repositories:", spec.source_repos.clone()),
        ("Source Namespaces:", spec.source_namespaces.clone()),
        ("Scoped Repositories:", scoped.repositories),
        ("Allowed Cluster Resources:", cluster_kinds(&spec.cluster_resource_whitelist)),
        ("Scoped Clusters:", scoped.clusters),
        ("Denied Namespaced Resources:", denied.collect()),
        ("Signature keys:", Vec::from_iter(keys)),
        ("Orphaned Resources:", vec![orphans(project)]),
    ];
    // `argocd` leaves these two out, and with them the reason for a refusal.
    if !spec.cluster_resource_blacklist.is_empty() {
        fields.push(("Denied Cluster Resources:", cluster_kinds(&spec.cluster_resource_blacklist)));
    }
    if let Some(allowed) = &spec.namespace_resource_whitelist {
        fields.push((
            "Allowed Namespaced Kinds:",
            allowed.iter().map(|it| format!("{}/{}", it.group, it.kind)).collect(),
        ));
    }
    let lines = fields.into_iter().flat_map(|(label, values)| {
        let values = if values.is_empty() { vec![NONE.to_owned()] } else { values };
        let labels = [label].into_iter().chain(std::iter::repeat(""));
        labels.zip(values).map(|(label, value)| format!("{label:LABEL_WIDTH$}{value}"))
    });
    lines.collect()
}

fn destinations(spec: &AppProjectSpec) -> Vec<String> {
    let describe = |ApplicationDestination { server, name, namespace }: &ApplicationDestination| {
        format!("{},{namespace}", if server.is_empty() { name } else { server })
    };
    spec.destinations.iter().map(describe).collect()
}

fn cluster_kinds(items: &[ClusterResourceRestrictionItem]) -> Vec<String> {
    let describe = |ClusterResourceRestrictionItem { group, kind, name }: &ClusterResourceRestrictionItem| {
        if name.is_empty() { format!("{group}/{kind}") } else { format!("{group}/{kind}/{name}") }
    };
    items.iter().map(describe).collect()
}

fn orphans(project: &AppProject) -> String {
    let warn = warns_of_orphans(project);
    match project.spec.orphaned_resources.as_ref().map(|monitor| monitor.ignore.len()) {
        None => "disabled".to_owned(),
        Some(0) => format!("enabled (warn={warn})"),
        Some(ignored) => format!("enabled (warn={warn}, ignored {ignored})"),
    }
}
