//! `tiphys repo`, `tiphys repocreds`, `tiphys cert` and `tiphys cluster`.

mod access;
mod cert;
mod cluster;
mod enrol;
mod repo;
mod repocreds;

use clap::{Args, ValueEnum};
use tiphys_operations::registry::{Check, Existing, Listing};

pub(crate) use self::cert::Cert;
pub(crate) use self::cluster::Cluster;
pub(crate) use self::repo::Repo;
pub(crate) use self::repocreds::RepoCreds;
use super::{note, warn};
use crate::print::Syntax;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Format {
    Wide,
    /// Only the addresses, with no attempt to connect
    #[value(alias = "server")]
    Url,
    Json,
    Yaml,
}

impl Format {
    fn syntax(self) -> Option<Syntax> {
        match self {
            Self::Json => Some(Syntax::Json),
            Self::Yaml => Some(Syntax::Yaml),
            Self::Wide | Self::Url => None,
        }
    }
}

#[derive(Debug, Args)]
struct Checking {
    /// Do not try to connect, as when only the controller can
    #[arg(long)]
    skip_check: bool,
}

impl Checking {
    fn check(&self) -> Check {
        if self.skip_check { Check::Skip } else { Check::Connect }
    }

    fn check_for(&self, format: Format) -> Check {
        if format == Format::Url { Check::Skip } else { self.check() }
    }
}

#[derive(Debug, Args)]
struct Upsert {
    /// Replace an entry that has the address already
    #[arg(long)]
    upsert: bool,
}

impl Upsert {
    fn existing(&self) -> Existing {
        if self.upsert { Existing::Replace } else { Existing::Refuse }
    }
}

fn after_warnings<T>(listing: Listing<T>) -> Vec<T> {
    listing.problems.iter().for_each(warn);
    listing.entries
}

fn note_kept(secret: Option<String>) {
    if let Some(name) = secret {
        note(&format!("no command made the Secret {name}, so it has only lost its label"));
    }
}

/// A server does not tell which credentials an entry has.
fn if_known(fact: Option<bool>) -> String {
    fact.map_or_else(|| "unknown".to_owned(), |fact| fact.to_string())
}
