//! Why a verb could not be carried out.

use std::io;
use std::path::{Path, PathBuf};

use tiphys_workflow::retry::RetryError;

use crate::cluster;
use crate::inputs::Refused;
use crate::suspension::ResumeError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A failure that needs no variant of its own.
    #[error("{1}")]
    Coded(crate::Code, String),
    #[error("there is no {what}{}", did_you_mean(suggestion))]
    NotFound { what: String, suggestion: Option<String> },
    #[error("there are no {0}")]
    NoneAtAll(String),
    #[error("{0} has been deleted")]
    Deleted(String),
    #[error("{0} works only with --local so far, on the workflows that ran on this machine")]
    OnlyLocal(&'static str),
    #[error("{0} works only on a cluster")]
    OnlyInCluster(&'static str),
    #[error("{name} is in several namespaces ({}): choose one with -n", namespaces.join(", "))]
    Ambiguous { name: String, namespaces: Vec<String> },
    #[error("{0} is still running: end it first with `tiphys stop --local {0}`")]
    Alive(String),
    #[error("{0} is not running")]
    NotAlive(String),
    #[error("cannot {verb} {name}: {source}")]
    Retry { verb: &'static str, name: String, source: RetryError },
    #[error("workflow {0} is still in the cluster: use `retry {0}` instead")]
    StillLive(String),
    #[error("cannot {verb} {name}: {source}")]
    Suspension { verb: &'static str, name: String, source: ResumeError },
    #[error("{run} has no step or pod named {name}{}", did_you_mean(suggestion))]
    NoSuchStep { run: String, name: String, suggestion: Option<String> },
    #[error("no step of {run} has a log of a container named {container}")]
    NoSuchContainer { run: String, container: String },
    #[error("some logs could not be read, such as that of {0}")]
    LogsIncomplete(String),
    #[error("the input refers to more than the limit of {0} templates and ConfigMaps")]
    TooManyReferences(usize),
    #[error("cannot share the variable {0}: it is not set, or is not UTF-8")]
    UnsetVariable(String),
    #[error("cannot use {}: {source}", path.display())]
    File { path: PathBuf, source: io::Error },
    #[error(transparent)]
    Refused(#[from] Refused),
    #[error(transparent)]
    App(#[from] crate::apps::Error),
    #[error(transparent)]
    Archive(#[from] crate::archive::Error),
    #[error(transparent)]
    Set(#[from] crate::sets::Error),
    #[error(transparent)]
    Preview(#[from] crate::preview::Error),
    #[error(transparent)]
    Cluster(#[from] cluster::Error),
    #[error(transparent)]
    Store(#[from] tiphys_store::Error),
    #[error(transparent)]
    Machine(#[from] tiphys_local::Error),
    #[error(transparent)]
    Install(#[from] crate::install::Error),
    #[error(transparent)]
    Project(#[from] crate::projects::Error),
    #[error(transparent)]
    Registry(#[from] crate::registry::Error),
    #[error("the settings cannot be used: {0}")]
    Settings(#[from] tiphys_gitops::settings::SettingsError),
    #[error("{source}\nThe steps were stopped. Once that is put right, `tiphys retry --local {name}` goes on.")]
    Abandoned { name: String, source: tiphys_store::Error },
}

impl Error {
    /// Whether the same would befall any other object that a verb went on to.
    pub fn stops_everything(&self) -> bool {
        use cluster::Error::{Credentials, NoDefinition, ServerLogin, ServerUnreachable, Unauthorized, Unreachable};
        matches!(
            self,
            Self::Cluster(
                Unreachable { .. }
                    | Credentials(_)
                    | Unauthorized { .. }
                    | NoDefinition { .. }
                    | ServerUnreachable { .. }
                    | ServerLogin { .. }
            )
        )
    }

    pub(crate) fn file(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::File { path: path.to_owned(), source }
    }
}

fn did_you_mean(suggestion: &Option<String>) -> String {
    suggestion.as_ref().map(|name| format!("; did you mean {name}?")).unwrap_or_default()
}
