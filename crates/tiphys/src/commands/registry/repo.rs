//! `tiphys repo`.

use clap::{Args, Subcommand};
use tiphys_gitops::repository::{Repository, without_password};
use tiphys_operations::registry::{Declaration, Registry, RepositoryEntry};

use super::access::Access;
use super::{Checking, Format, Upsert, after_warnings, if_known, note_kept};
use crate::commands::dialog::{announce, for_each, print_document, print_lines, print_table};
use crate::commands::plane::Plane;
use crate::exit::{Failure, Verdict};

#[derive(Debug, Args)]
pub(crate) struct Repo {
    #[command(subcommand)]
    verb: Verb,
    #[command(flatten)]
    plane: Plane,
}

#[derive(Debug, Subcommand)]
enum Verb {
    /// Declare a repository, with its credentials
    Add(Box<Add>),
    /// List the repositories, and whether each can be reached from here
    List(Showing),
    /// Show a repository
    Get {
        url: String,
        /// Chooses among several entries for the URL
        #[arg(long)]
        project: Option<String>,
        #[command(flatten)]
        showing: Showing,
    },
    /// Remove repositories
    Rm {
        #[arg(required = true, value_name = "URL")]
        urls: Vec<String>,
        /// Chooses among several entries for a URL
        #[arg(long)]
        project: Option<String>,
    },
}

#[derive(Debug, Args)]
struct Add {
    url: String,
    /// Required of a Helm repository
    #[arg(long)]
    name: Option<String>,
    /// The one project that may use the credentials. Its apps may then deploy from the repository
    #[arg(long)]
    project: Option<String>,
    #[command(flatten)]
    access: Access,
    /// Check neither the server's certificate nor its host key
    #[arg(long)]
    insecure_skip_server_verification: bool,
    #[arg(long, hide = true)]
    insecure_ignore_host_key: bool,
    /// Fetch the files that git LFS holds
    #[arg(long)]
    enable_lfs: bool,
    /// Stored for Argo CD; Tiphys chooses for itself how much to fetch
    #[arg(long, value_name = "COMMITS")]
    depth: Option<u32>,
    /// Stored for Argo CD
    #[arg(long)]
    webhook_manifest_cache_warm_disabled: bool,
    #[command(flatten)]
    upsert: Upsert,
    #[command(flatten)]
    checking: Checking,
}

#[derive(Debug, Args)]
struct Showing {
    #[arg(short, long, default_value = "wide")]
    output: Format,
    #[command(flatten)]
    checking: Checking,
    /// Taken because `argocd` has it: every connection is tried anew
    #[arg(long, hide = true, value_parser = ["hard"])]
    refresh: Option<String>,
}

impl Repo {
    pub(crate) async fn execute(self) -> Result<Verdict, Failure> {
        let registry = Registry::new(self.plane.open().await?);
        match self.verb {
            Verb::Add(add) => add.execute(&registry).await,
            Verb::List(Showing { output, checking, .. }) => {
                let entries = after_warnings(registry.repositories(checking.check_for(output)).await?);
                match output.syntax() {
                    Some(syntax) => print_document(syntax, &entries.iter().map(RepositoryEntry::to_json).collect()),
                    None => show(&entries, output),
                }
            }
            Verb::Get { url, project, showing: Showing { output, checking, .. } } => {
                let entry = registry.repository(&url, &project.unwrap_or_default(), checking.check_for(output)).await?;
                match output.syntax() {
                    Some(syntax) => print_document(syntax, &entry.to_json()),
                    None => show(&[entry], output),
                }
            }
            Verb::Rm { urls, project } => {
                for_each(urls, async |url| {
                    note_kept(registry.remove_repository(&url, project.as_deref().unwrap_or_default()).await?);
                    announce(format!("Repository '{}' removed", without_password(&url)))
                })
                .await
            }
        }
    }
}

impl Add {
    async fn execute(self, registry: &Registry) -> Result<Verdict, Failure> {
        let declaration = Declaration {
            repository: Repository {
                name: self.name.unwrap_or_default(),
                project: self.project.unwrap_or_default(),
                insecure: self.insecure_skip_server_verification,
                enable_lfs: self.enable_lfs,
                ..self.access.to(self.url)?
            },
            ignores_host_key: self.insecure_ignore_host_key,
            depth: self.depth,
            skips_cache_warming: self.webhook_manifest_cache_warm_disabled,
        };
        registry.add_repository(&declaration, self.upsert.existing(), self.checking.check()).await?;
        announce(format!("Repository '{}' added", without_password(&declaration.repository.url)))
    }
}

fn show(entries: &[RepositoryEntry], format: Format) -> Result<Verdict, Failure> {
    if format == Format::Url {
        return print_lines(entries.iter().map(|entry| &entry.url));
    }
    let rows = entries.iter().map(|entry| {
        [
            entry.kind.as_str().to_owned(),
            entry.name.clone(),
            entry.url.clone(),
            entry.insecure.to_string(),
            entry.enable_oci.to_string(),
            entry.enable_lfs.to_string(),
            if entry.inherits_credentials { "inherited".to_owned() } else { if_known(entry.has_credentials) },
            entry.connection.status().to_owned(),
            entry.connection.message().replace('\n', " "),
            entry.project.clone(),
        ]
    });
    print_table(["TYPE", "NAME", "REPO", "INSECURE", "OCI", "LFS", "CREDS", "STATUS", "MESSAGE", "PROJECT"], rows)
}
