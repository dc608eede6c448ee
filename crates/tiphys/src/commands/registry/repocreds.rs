//! `tiphys repocreds`.

use clap::{Args, Subcommand};
use tiphys_gitops::repository::without_password;
use tiphys_operations::registry::{CredentialsEntry, Registry};

use super::access::Access;
use super::{Format, Upsert, if_known, note_kept};
use crate::commands::dialog::{announce, for_each, print_document, print_lines, print_table};
use crate::commands::plane::Plane;
use crate::exit::{Failure, Verdict};

#[derive(Debug, Args)]
pub(crate) struct RepoCreds {
    #[command(subcommand)]
    verb: Verb,
    #[command(flatten)]
    plane: Plane,
}

#[derive(Debug, Subcommand)]
enum Verb {
    /// Give credentials to every repository whose URL has a prefix, and that has none of its own
    Add {
        prefix: String,
        #[command(flatten)]
        access: Box<Access>,
        #[command(flatten)]
        upsert: Upsert,
    },
    /// List the prefixes that have credentials
    List {
        #[arg(short, long, default_value = "wide")]
        output: Format,
    },
    /// Remove the credentials of prefixes
    Rm {
        #[arg(required = true, value_name = "PREFIX")]
        prefixes: Vec<String>,
    },
}

impl RepoCreds {
    pub(crate) async fn execute(self) -> Result<Verdict, Failure> {
        let registry = Registry::new(self.plane.open().await?);
        match self.verb {
            Verb::Add { prefix, access, upsert } => {
                let template = access.to(prefix)?;
                registry.add_credentials(&template, upsert.existing()).await?;
                announce(format!("Repository credentials for '{}' added", without_password(&template.url)))
            }
            Verb::List { output } => show(&registry.credentials().await?, output),
            Verb::Rm { prefixes } => {
                for_each(prefixes, async |prefix| {
                    note_kept(registry.remove_credentials(&prefix).await?);
                    announce(format!("Repository credentials for '{}' removed", without_password(&prefix)))
                })
                .await
            }
        }
    }
}

fn show(entries: &[CredentialsEntry], format: Format) -> Result<Verdict, Failure> {
    let row = |entry: &CredentialsEntry| {
        let username = if entry.username.is_empty() { "-" } else { &entry.username };
        [entry.url.clone(), username.to_owned(), if_known(entry.has_ssh_key), if_known(entry.has_client_certificate)]
    };
    match format.syntax() {
        Some(syntax) => print_document(syntax, &entries.iter().map(CredentialsEntry::to_json).collect()),
        None if format == Format::Url => print_lines(entries.iter().map(|entry| &entry.url)),
        None => print_table(["URL PATTERN", "USERNAME", "SSH_CREDS", "TLS_CREDS"], entries.iter().map(row)),
    }
}
