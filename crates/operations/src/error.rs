//! Why a verb could not be carried out.

use std::io;
use std::path::{Path, PathBuf};

use tiphys_workflow::retry::RetryError;

use crate::inputs::Refused;
use crate::suspension::ResumeError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no stored run named {name}{}", did_you_mean(suggestion))]
    NotFound { name: String, suggestion: Option<String> },
    #[error("there are no stored runs")]
    NoRuns,
    #[error("{name} is in several namespaces ({}): choose one with -n", namespaces.join(", "))]
    Ambiguous { name: String, namespaces: Vec<String> },
    #[error("{0} is still running: end it first with `tiphys stop --local {0}`")]
    Alive(String),
    #[error("{0} is not running")]
    NotAlive(String),
    #[error("cannot retry {name}: {source}")]
    Retry { name: String, source: RetryError },
    #[error("cannot resume {name}: {source}")]
    Resume { name: String, source: ResumeError },
    #[error("{run} has no step or pod named {name}{}", did_you_mean(suggestion))]
    NoSuchStep { run: String, name: String, suggestion: Option<String> },
    #[error("no step of {run} has a log of a container named {container}")]
    NoSuchContainer { run: String, container: String },
    #[error("cannot share the variable {0}: it is not set, or is not UTF-8")]
    UnsetVariable(String),
    #[error("cannot use {}: {source}", path.display())]
    File { path: PathBuf, source: io::Error },
    #[error(transparent)]
    Refused(#[from] Refused),
    #[error(transparent)]
    Store(#[from] tiphys_store::Error),
    #[error(transparent)]
    Machine(#[from] tiphys_local::Error),
    #[error(transparent)]
    Install(#[from] crate::install::Error),
    #[error("{source}\nThe steps were stopped. Once that is put right, `tiphys retry --local {name}` goes on.")]
    Abandoned { name: String, source: tiphys_store::Error },
}

impl Error {
    pub(crate) fn file(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::File { path: path.to_owned(), source }
    }
}

fn did_you_mean(suggestion: &Option<String>) -> String {
    suggestion.as_ref().map(|name| format!("; did you mean {name}?")).unwrap_or_default()
}
