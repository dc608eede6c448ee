//! The verbs for ApplicationSets.

mod generate;
mod service;
mod stored;

use tiphys_gitops::sets::generation::{Duplicate, GenerateError};

pub use self::generate::{ClusterNeed, Generator};
pub use self::service::SetService;
pub use self::stored::{Creation, Sets, StoredSet};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("unable to generate Applications of ApplicationSet {name}: {cause}")]
    Generation { name: String, cause: GenerateError },
    #[error("{}", .0.iter().map(Duplicate::to_string).collect::<Vec<_>>().join("\n"))]
    Duplicates(Vec<Duplicate>),
    #[error("ApplicationSet {name} is invalid: {}", problems.join("; "))]
    Invalid { name: String, problems: Vec<String> },
    #[error("the clusters are not known, since {0}")]
    HiddenClusters(String),
    #[error("existing ApplicationSet spec is different, use upsert flag to force update\n{0} was left as it is.")]
    Differs(String),
    #[error(transparent)]
    Server(#[from] Box<crate::cluster::Error>),
}
