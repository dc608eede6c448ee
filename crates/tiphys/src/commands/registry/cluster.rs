//! `tiphys cluster`.

use clap::builder::NonEmptyStringValueParser;
use clap::{Args, Subcommand};
use tiphys_operations::registry::{ClusterChanges, ClusterEntry, Registry};

use super::enrol::{Add, report};
use super::{Checking, Format, after_warnings, if_known, note_kept};
use crate::commands::dialog::{announce, ask, for_each, has_keyboard, print_document, print_lines, print_table};
use crate::commands::flags::name_and_value;
use crate::commands::plane::Plane;
use crate::commands::{note, warn};
use crate::exit::{Failure, Verdict};

#[derive(Debug, Args)]
pub(crate) struct Cluster {
    #[command(subcommand)]
    verb: Verb,
    #[command(flatten)]
    plane: Plane,
}

#[derive(Debug, Subcommand)]
enum Verb {
    /// Register the cluster of one of the kubeconfig's contexts
    Add(Box<Add>),
    /// List the clusters, and whether each can be reached from here
    List {
        #[arg(short, long, default_value = "wide")]
        output: Format,
        #[command(flatten)]
        checking: Checking,
    },
    /// Show clusters
    Get {
        #[arg(required = true, value_name = "SERVER/NAME")]
        clusters: Vec<String>,
        #[arg(short, long, default_value = "yaml")]
        output: Format,
        #[command(flatten)]
        checking: Checking,
    },
    /// Replace a cluster's name, namespaces, labels or annotations
    Set {
        #[arg(value_name = "SERVER/NAME")]
        cluster: String,
        #[command(flatten)]
        changes: Changes,
    },
    /// Remove clusters, and the service account that `cluster add` made in each
    Rm {
        #[arg(required = true, value_name = "SERVER/NAME")]
        clusters: Vec<String>,
        /// Do not ask first
        #[arg(short, long)]
        yes: bool,
    },
    /// Replace the token with which the controller logs in to a cluster
    RotateAuth {
        #[arg(value_name = "SERVER/NAME")]
        cluster: String,
    },
}

#[derive(Debug, Args)]
#[group(required = true)]
struct Changes {
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    name: Option<String>,
    /// A namespace that is managed, or * for all
    #[arg(long)]
    namespace: Option<Vec<String>>,
    #[arg(long, value_name = "KEY=VALUE", value_parser = name_and_value)]
    label: Option<Vec<(String, String)>>,
    #[arg(long, value_name = "KEY=VALUE", value_parser = name_and_value)]
    annotation: Option<Vec<(String, String)>>,
}

impl Cluster {
    pub(crate) async fn execute(self) -> Result<Verdict, Failure> {
        let registry = Registry::new(match self.verb {
            Verb::Add(_) => self.plane.open_beside_kubeconfig().await?,
            _ => self.plane.open().await?,
        });
        match self.verb {
            Verb::Add(add) => add.execute(&registry, self.plane.connection()).await,
            Verb::List { output, checking } => {
                list(&after_warnings(registry.clusters(&[], checking.check_for(output)).await?), output)
            }
            Verb::Get { clusters, output, checking } => {
                let entries = registry.clusters(&clusters, checking.check_for(output)).await?.entries;
                match (output.syntax(), entries.as_slice()) {
                    (Some(syntax), [only]) => print_document(syntax, &only.to_json()),
                    _ if output == Format::Wide => print_lines(entries.iter().flat_map(details)),
                    _ => list(&entries, output),
                }
            }
            Verb::Set { cluster, changes: Changes { name, namespace, label, annotation } } => {
                let changes = ClusterChanges {
                    name,
                    namespaces: namespace.map(|names| if names == ["*"] { Vec::new() } else { names }),
                    labels: label.map(FromIterator::from_iter),
                    annotations: annotation.map(FromIterator::from_iter),
                    ..ClusterChanges::default()
                };
                registry.set_cluster(&cluster, changes).await?;
                announce(format!("Cluster '{cluster}' updated."))
            }
            Verb::Rm { clusters, yes } => {
                for_each(clusters, async |key| remove(&registry, &self.plane, &key, yes).await).await
            }
            Verb::RotateAuth { cluster } => {
                registry.rotate_token(&cluster).await?;
                announce(format!("Cluster '{cluster}' rotated auth"))
            }
        }
    }
}

async fn remove(registry: &Registry, plane: &Plane, key: &str, is_confirmed: bool) -> Result<Verdict, Failure> {
    let question = format!("Remove '{key}'? The apps that deploy to it will no longer be synced. [y/n]");
    if !is_confirmed && has_keyboard() && ask(&question) != Some('y') {
        note(&format!("'{key}' is left as it is"));
        return Ok(Verdict::Success);
    }
    let leftovers = registry.remove_cluster(key, &plane.connection(), &mut report).await?;
    note_kept(leftovers.secret);
    if let Some(cause) = leftovers.manager {
        warn(format!("the service account argocd-manager may still be in the cluster, with its rights: {cause}"));
    }
    announce(format!("Cluster '{key}' removed"))
}

fn list(entries: &[ClusterEntry], format: Format) -> Result<Verdict, Failure> {
    let row = |ClusterEntry { cluster, version, connection, .. }: &ClusterEntry| {
        let server = match cluster.namespaces.len() {
            0 => cluster.server.clone(),
            count => format!("{} ({count} namespaces)", cluster.server),
        };
        [&server, &cluster.name, version, connection.status(), connection.message(), &cluster.project]
            .map(str::to_owned)
    };
    match format.syntax() {
        Some(syntax) => print_document(syntax, &entries.iter().map(ClusterEntry::to_json).collect()),
        None if format == Format::Url => print_lines(entries.iter().map(|entry| &entry.cluster.server)),
        None => print_table(["SERVER", "NAME", "VERSION", "STATUS", "MESSAGE", "PROJECT"], entries.iter().map(row)),
    }
}

fn details(entry: &ClusterEntry) -> Vec<String> {
    let (cluster, config) = (&entry.cluster, &entry.cluster.config);
    let name = if cluster.name.is_empty() { "-" } else { &cluster.name };
    let namespaces =
        if cluster.namespaces.is_empty() { "all namespaces".to_owned() } else { cluster.namespaces.join(", ") };
    let field = |label: &str, value: &dyn std::fmt::Display| format!("  {label:23}{value}");
    let sections = [
        vec!["Cluster information".to_owned()],
        vec![
            field("Server URL:", &cluster.server),
            field("Server Name:", &name),
            field("Server Version:", &entry.version),
            field("Namespaces:", &namespaces),
        ],
        vec!["TLS configuration".to_owned()],
        vec![
            field("Client cert:", &if_known(entry.logins.map(|logins| logins.client_certificate))),
            field("Cert validation:", &!config.tls_client_config.insecure),
        ],
        vec!["Authentication".to_owned()],
        vec![
            field("Basic authentication:", &if_known(entry.logins.map(|logins| logins.password))),
            field("oAuth authentication:", &if_known(entry.logins.map(|logins| logins.token))),
            field("AWS authentication:", &config.aws_auth_config.is_some()),
        ],
        vec![format!("Disable compression: {}", config.disable_compression)],
        vec![format!("Use proxy: {}", !config.proxy_url.is_empty())],
    ];
    sections.into_iter().flat_map(|lines| lines.into_iter().chain([String::new()])).collect()
}
