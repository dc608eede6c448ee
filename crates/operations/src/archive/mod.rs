//! Workflows that have finished, and may be gone from their cluster.
//!
//! The database knows nothing of Kubernetes' rights. A server reviews its caller first, and asks by what was reviewed.

mod database;
mod local;
mod remote;

use std::collections::HashSet;

use serde_json::Value;
use tiphys_api::workflow::Workflow;
use tiphys_store::DatabaseError;
use tiphys_store::persistence::{ARCHIVING_LABEL, PERSISTED, Persistence};
pub use tiphys_store::persistence::{Imported, LabelTest, NameTest, Query};
use tiphys_store::postgres::{Postgres, Server};

pub use self::database::Database;
use crate::cluster::{Cluster, document};
use crate::workflows::{Detail, Key, Record};
use crate::{Code, Filter};

/// How many of the workflows that share a name an error lists.
const MAX_LISTED: u64 = 10;
/// How many are read from the database at once.
const PAGE: u64 = 2000;
const PASSWORD_VARIABLE: &str = "PGPASSWORD";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no database is configured: {0}")]
    NotConfigured(String),
    #[error("cannot use the controller's database: {0}")]
    Config(String),
    #[error("{0}{advice}", advice = advice(.0))]
    Database(#[from] DatabaseError),
    #[error("several archived workflows are named {name}: give the UID of one\n{}", choices.join("\n"))]
    Ambiguous { name: String, choices: Vec<String> },
    #[error("cannot import: {0}")]
    Source(String),
}

impl Error {
    pub(crate) fn code(&self) -> Code {
        match self {
            Self::NotConfigured(_) | Self::Config(_) => Code::FailedPrecondition,
            Self::Database(DatabaseError::Unavailable(_)) => Code::Unavailable,
            Self::Database(_) => Code::Internal,
            Self::Ambiguous { .. } | Self::Source(_) => Code::InvalidArgument,
        }
    }
}

/// Whether it was read from the archive, and not from a cluster.
pub fn is_from_archive(workflow: &Workflow) -> bool {
    workflow.metadata.labels.as_ref().and_then(|labels| labels.get(ARCHIVING_LABEL)).is_some_and(|it| it == PERSISTED)
}

fn advice(error: &DatabaseError) -> &'static str {
    match error {
        DatabaseError::Unavailable(why) if why.contains("lookup address") => {
            "\nFrom outside the cluster, forward the database's port and set TIPHYS_DATABASE_ADDRESS=HOST:PORT."
        }
        _ => "",
    }
}

impl From<DatabaseError> for crate::Error {
    fn from(error: DatabaseError) -> Self {
        Self::Archive(error.into())
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Wanted<'a> {
    Uid(&'a str),
    Name(&'a str),
    /// A UID if there is a workflow with it, or else a name.
    Either(&'a str),
}

/// A `namespace` of `None` is all of them.
#[derive(Clone)]
pub struct Archive {
    /// With none, it is the finished runs of this machine, which are kept until they are deleted.
    database: Option<Persistence>,
    /// Is asked in place of either.
    server: Option<crate::remote::Server>,
}

type Outcome<T> = Result<T, crate::Error>;

impl Archive {
    pub async fn in_cluster(cluster: &Cluster) -> Outcome<Self> {
        let server = cluster.server().cloned();
        Ok(Self { database: if server.is_some() { None } else { Some(cluster.persistence().await?) }, server })
    }

    pub fn local() -> Outcome<Self> {
        Ok(Self { database: None, server: None })
    }

    /// The latest to start come first. They have no templates and no nodes.
    pub async fn list(&self, query: &Query) -> Outcome<Vec<Value>> {
        if let Some(server) = &self.server {
            return remote::list(server, query).await;
        }
        let Some(database) = &self.database else { return local::list(query) };
        Ok(database.list(query).await?)
    }

    /// Like [`Archive::list`], for the filters that live workflows have too.
    pub async fn records(&self, namespace: Option<&str>, filter: &Filter, most: Option<usize>) -> Outcome<Vec<Record>> {
        let most = most.unwrap_or(usize::MAX);
        if let Some(server) = &self.server {
            return remote::records(server, namespace, filter, most).await;
        }
        let mut query = narrowest(namespace, filter);
        let mut records: Vec<Record> = Vec::new();
        let mut seen = HashSet::new();
        query.limit = Some(PAGE.min(most as u64));
        while records.len() < most {
            let page = self.list(&query).await?;
            let is_last = Some(page.len() as u64) < query.limit;
            // One that is archived meanwhile moves the others down, so a page may begin with the end of the last.
            let page = page.into_iter().filter(|it| seen.insert(document::key(it).uid));
            records.extend(page.map(record).filter(|record| filter.matches(&record.workflow)));
            if is_last {
                break;
            }
            (query.offset, query.limit) = (query.offset + query.limit.unwrap_or(PAGE), Some(PAGE));
        }
        records.truncate(most);
        Ok(records)
    }

    pub async fn count(&self, query: &Query) -> Outcome<u64> {
        match &self.database {
            Some(database) => Ok(database.count(query).await?),
            None => Ok(self.list(&Query { offset: 0, limit: None, ..query.clone() }).await?.len() as u64),
        }
    }

    /// Reads no body.
    pub async fn find(&self, namespace: Option<&str>, wanted: Wanted<'_>) -> Outcome<Key> {
        let within = Query { namespace: namespace.map(str::to_owned), limit: Some(MAX_LISTED), ..Query::default() };
        let mut found = Vec::new();
        if let Wanted::Uid(uid) | Wanted::Either(uid) = wanted {
            found = self.list(&Query { uid: Some(uid.to_owned()), ..within.clone() }).await?;
        }
        if let (Wanted::Name(name) | Wanted::Either(name), true) = (wanted, found.is_empty()) {
            found = self.list(&Query { names: vec![NameTest::Exact(name.to_owned())], ..within }).await?;
        }
        let (Wanted::Uid(text) | Wanted::Name(text) | Wanted::Either(text)) = wanted;
        let choice = |workflow: &Value| {
            let (Key { namespace, uid, .. }, end) = (document::key(workflow), &workflow["status"]["finishedAt"]);
            format!("  {uid}  in {namespace}, finished {}", end.as_str().unwrap_or_default())
        };
        match &found[..] {
            [] => Err(not_found(namespace, text)),
            [one] => Ok(document::key(one)),
            many => Err(Error::Ambiguous { name: text.to_owned(), choices: many.iter().map(choice).collect() }.into()),
        }
    }

    /// The whole Workflow, with plain nodes.
    pub async fn get(&self, namespace: Option<&str>, wanted: Wanted<'_>) -> Outcome<Value> {
        let key = self.find(namespace, wanted).await?;
        if let Some(server) = &self.server {
            return remote::get(server, Some(&key.namespace), &key.uid)
                .await?
                .ok_or_else(|| not_found(namespace, &key.uid));
        }
        let Some(database) = &self.database else { return local::get(&key) };
        database.get(namespace, &key.uid).await?.ok_or_else(|| not_found(namespace, &key.uid))
    }

    pub async fn delete(&self, namespace: Option<&str>, uid: &str) -> Outcome<()> {
        if let Some(server) = &self.server {
            return remote::delete(server, namespace, uid).await;
        }
        match &self.database {
            Some(database) => database.delete(namespace, uid).await?.then_some(()).ok_or(not_found(namespace, uid)),
            None => local::delete(&self.find(namespace, Wanted::Uid(uid)).await?),
        }
    }

    pub async fn label_keys(&self, namespace: Option<&str>) -> Outcome<Vec<String>> {
        if let Some(server) = &self.server {
            return remote::labels(server, namespace, None).await;
        }
        let Some(database) = &self.database else { return local::labels(namespace, |key, _| Some(key)) };
        Ok(database.label_keys(namespace).await?)
    }

    pub async fn label_values(&self, namespace: Option<&str>, key: &str) -> Outcome<Vec<String>> {
        if let Some(server) = &self.server {
            return remote::labels(server, namespace, Some(key)).await;
        }
        match &self.database {
            Some(database) => Ok(database.label_values(namespace, key).await?),
            None => local::labels(namespace, |found, value| (found == key).then_some(value)),
        }
    }

    /// Copies Argo's archive from the database at `url`, or else from the one that this archive is in.
    pub async fn import(
        &self,
        url: Option<&str>,
        cluster_name: Option<&str>,
        progress: impl FnMut(&Imported),
    ) -> Outcome<Imported> {
        if self.server.is_some() {
            return Err(crate::remote::unsupported("archive import"));
        }
        let database = self.database.as_ref().ok_or(crate::Error::OnlyInCluster("archive import"))?;
        let source = url.map(Server::from_url).transpose().map_err(Error::Source)?.map(|(server, mut login)| {
            if login.password.is_empty() {
                login.password = std::env::var(PASSWORD_VARIABLE).unwrap_or_default();
            }
            Postgres::with_login(server, login)
        });
        Ok(database.import(source.as_ref(), cluster_name, progress).await?)
    }
}

/// As much of a filter as the database can apply.
fn narrowest(namespace: Option<&str>, filter: &Filter) -> Query {
    Query {
        namespace: namespace.map(str::to_owned),
        names: Vec::from_iter((!filter.name_prefix.is_empty()).then(|| NameTest::Prefix(filter.name_prefix.clone()))),
        labels: filter.labels.label_tests(),
        phases: filter.phases.iter().map(ToString::to_string).collect(),
        created_after: filter.created_after,
        finished_before: filter.finished_before,
        ..Query::default()
    }
}

/// An archived Workflow, as the verbs of live ones take it.
pub fn record(workflow: Value) -> Record {
    let mut record = document::record(workflow, Detail::Whole);
    if !record.workflow.status.offload_node_status_version.is_empty() {
        record.fault = Some("its offloaded nodes were missing when it was archived".to_owned());
    }
    record
}

fn not_found(namespace: Option<&str>, name_or_uid: &str) -> crate::Error {
    let place = namespace.map(|namespace| format!(" in namespace {namespace}")).unwrap_or_default();
    crate::Error::NotFound { what: format!("archived workflow {name_or_uid}{place}"), suggestion: None }
}
