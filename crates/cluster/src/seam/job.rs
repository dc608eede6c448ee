//! Work beyond the controller's own API server: other clusters, repositories and the database.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tiphys_gitops::destination::Cluster;
use tiphys_gitops::discovery::{ApiResource, Discovery};
use tiphys_gitops::effect::{Answer, Effect};
use tiphys_gitops::render::{RenderRequest, Rendered, RevisionQuery, SourceError};
use tiphys_gitops::repository::Repositories;
use tiphys_gitops::sets::generation::{self, Query};
use tiphys_store::DatabaseError;
use tiphys_store::locks::{self, Exchange};
use tiphys_store::persistence::{Outcome, Task};

use super::{ApiError, Database, Depot};

/// Of two, the greater was started later.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct JobId(pub(crate) u64);

/// Each ends with one [`Report`], except a survey, which reports until it is cancelled.
#[derive(Clone, Debug)]
pub enum Job {
    Discover(Arc<Cluster>),
    Survey(Arc<Cluster>, Survey),
    Perform(Arc<Cluster>, Effect),
    /// The repository itself is asked, after the job has begun.
    Resolve(RevisionQuery, Arc<Repositories>),
    Render(Arc<RenderRequest>),
    /// What a generator asks, from data that is at most so old.
    Fetch(Query, Arc<Repositories>, Duration),
    Persist(Depot, Box<Task>),
    /// With the namespace of the database's Secrets.
    Exchange(String, Box<(Database, Exchange)>),
}

#[derive(Clone, Debug)]
pub enum Report {
    Discovered(Result<Discovery, ApiError>),
    Sighted(Sighting),
    Performed(Answer),
    Resolved(Result<String, SourceError>),
    Rendered(Result<Rendered, SourceError>),
    Fetched(Result<generation::Answer, SourceError>),
    Persisted(Result<Outcome, DatabaseError>),
    Exchanged(Result<locks::Outcome, DatabaseError>),
}

/// A list and a watch of one kind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Survey {
    pub kind: ApiResource,
    /// Empty for all.
    pub namespace: String,
    pub detail: Detail,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    Metadata,
    Whole,
}

/// Those of one survey come in order. Each object has its `apiVersion` and `kind`.
#[derive(Clone, Debug)]
pub enum Sighting {
    /// Every object follows as `Applied`, up to `Listed`.
    Listing,
    Applied(Value, Detail),
    Deleted(Value),
    /// The list was complete as of this version.
    Listed(u64),
    /// Changes are being missed. After a pause the survey lists again.
    Failed(ApiError),
}
