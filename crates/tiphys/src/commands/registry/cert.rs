//! `tiphys cert`.

use std::path::PathBuf;
use std::{fs, io};

use clap::{Args, Subcommand};
use tiphys_gitops::repository::trust::HostKey;
use tiphys_operations::registry::{Certificate, CertificateQuery, Protocol, Registry};

use super::{Format, Upsert};
use crate::commands::dialog::{announce, print_document, print_lines, print_table};
use crate::commands::plane::Plane;
use crate::exit::{Failure, Verdict};

#[derive(Debug, Args)]
pub(crate) struct Cert {
    #[command(subcommand)]
    verb: Verb,
    #[command(flatten)]
    plane: Plane,
}

#[derive(Debug, Subcommand)]
enum Verb {
    /// Trust certificates for a host, in place of the system's
    AddTls {
        #[arg(value_name = "SERVERNAME")]
        host: String,
        #[command(flatten)]
        input: Input,
    },
    /// Trust SSH host keys, given as ssh-keyscan prints them
    AddSsh {
        #[arg(long, hide = true)]
        batch: bool,
        #[command(flatten)]
        input: Input,
    },
    /// List the host keys and the certificates
    List {
        #[arg(short, long, default_value = "wide")]
        output: Format,
        #[arg(long, value_name = "COLUMN", default_value = "hostname", value_parser = ["hostname", "type"])]
        sort: String,
        #[arg(long, value_name = "TYPE", value_parser = protocol)]
        cert_type: Option<Protocol>,
        /// Only for the hosts that match this
        #[arg(long, value_name = "GLOB")]
        hostname_pattern: Option<String>,
    },
    /// Remove those of the hosts that match a pattern
    Rm {
        #[arg(value_name = "GLOB")]
        host: String,
        #[arg(long, value_name = "TYPE", value_parser = protocol)]
        cert_type: Option<Protocol>,
        /// Only keys of this algorithm, such as ssh-rsa
        #[arg(long, value_name = "ALGORITHM")]
        cert_sub_type: Option<String>,
    },
}

#[derive(Debug, Args)]
struct Input {
    /// [default: standard input]
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    #[command(flatten)]
    upsert: Upsert,
}

impl Input {
    fn read(&self) -> Result<String, Failure> {
        match &self.from {
            Some(path) => fs::read_to_string(path).map_err(Failure::trying_to(format!("read {}", path.display()))),
            None => io::read_to_string(io::stdin()).map_err(Failure::trying_to("read standard input")),
        }
    }
}

fn protocol(text: &str) -> Result<Protocol, &'static str> {
    Protocol::parse(text).ok().flatten().ok_or("expected ssh or https")
}

impl Cert {
    pub(crate) async fn execute(self) -> Result<Verdict, Failure> {
        let registry = Registry::new(self.plane.open().await?);
        match self.verb {
            Verb::AddTls { host, input } => {
                let given = Certificate::of_pem(&host, input.read()?);
                let count = registry.add_certificates(&[given], input.upsert.existing()).await?.len();
                announce(format!("Created entry with {count} PEM certificates for repository server {host}"))
            }
            Verb::AddSsh { input, .. } => {
                let count =
                    registry.add_certificates(&host_keys(&input.read()?)?, input.upsert.existing()).await?.len();
                announce(format!("Successfully created {count} SSH known host entries"))
            }
            Verb::List { output, sort, cert_type, hostname_pattern } => {
                let host = hostname_pattern.unwrap_or_default();
                let query = CertificateQuery { host, protocol: cert_type, algorithm: String::new() };
                let mut found = registry.certificates(&query).await?;
                found.sort_by_key(|entry| ((sort == "type").then_some(entry.protocol), entry.host.clone()));
                show(found, output)
            }
            Verb::Rm { host, cert_type, cert_sub_type } => {
                if host == "*" {
                    return Err(Failure::Usage("* alone would remove them all; if that is meant, give **"));
                }
                let query =
                    CertificateQuery { host, protocol: cert_type, algorithm: cert_sub_type.unwrap_or_default() };
                let removed = registry.remove_certificates(&query).await?;
                if removed.is_empty() {
                    return Err(Failure::Invalid(format!("no host key or certificate matches {}", query.host)));
                }
                print_lines(removed.iter().map(|Certificate { host, protocol, algorithm, .. }| {
                    format!("Removed cert for '{host}' of type '{}' (subtype '{algorithm}')", protocol.as_str())
                }))
            }
        }
    }
}

/// A line for several hosts gives an entry for each.
fn host_keys(text: &str) -> Result<Vec<Certificate>, Failure> {
    let mut keys = Vec::new();
    for (number, line) in
        (1..).zip(text.lines().map(str::trim)).filter(|(_, it)| !it.is_empty() && !it.starts_with('#'))
    {
        let key =
            HostKey::parse(line).ok_or_else(|| Failure::Invalid(format!("line {number} is not HOST ALGORITHM KEY")))?;
        keys.extend(key.host.split(',').map(|host| Certificate::of_host_key(HostKey { host, ..key })));
    }
    if keys.is_empty() { Err(Failure::Usage("the input has no host key")) } else { Ok(keys) }
}

fn show(entries: Vec<Certificate>, format: Format) -> Result<Verdict, Failure> {
    let row = |entry: Certificate| [entry.host, entry.protocol.as_str().to_owned(), entry.algorithm, entry.info];
    match format.syntax() {
        Some(syntax) => print_document(syntax, &entries.iter().map(Certificate::to_json).collect()),
        None if format == Format::Url => print_lines(entries.iter().map(|entry| &entry.host)),
        None => print_table(["HOSTNAME", "TYPE", "SUBTYPE", "INFO"], entries.into_iter().map(row)),
    }
}
