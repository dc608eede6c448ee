//! What the verbs need of the place where workflows are.

use futures_util::StreamExt;
use futures_util::stream::LocalBoxStream;

use super::logs::{LogQuery, Sink};
use super::{Change, Detail, Finalizers, Key, Listing, News, Record};
use crate::cluster::Cluster;
use crate::cluster::artifacts::Standing;
use crate::local::Runs;
use crate::{Error, Filter};

/// The changes to make to a workflow as it now is. It is asked again if the workflow moves on meanwhile.
pub(crate) type Plan<'a> = &'a dyn Fn(&Record) -> Result<Vec<Change>, Error>;

pub(super) enum Backend {
    Local(Runs),
    Cluster(Cluster),
}

impl Backend {
    /// Newest first.
    pub(super) async fn keys(&self, namespace: Option<&str>) -> Result<Vec<Key>, Error> {
        match self {
            Self::Local(runs) => runs.keys(namespace, None),
            Self::Cluster(cluster) => cluster.workflow_keys(namespace).await,
        }
    }

    pub(super) async fn named(&self, namespace: Option<&str>, name: &str) -> Result<Vec<Key>, Error> {
        match self {
            Self::Local(runs) => runs.keys(namespace, Some(name)),
            Self::Cluster(cluster) => cluster.workflows_named(namespace, name).await,
        }
    }

    pub(super) async fn get(&self, key: &Key) -> Result<Record, Error> {
        match self {
            Self::Local(runs) => runs.get(key),
            Self::Cluster(cluster) => cluster.workflow(key).await,
        }
    }

    pub(super) async fn list(
        &self,
        namespace: Option<&str>,
        filter: &Filter,
        detail: Detail,
    ) -> Result<Listing, Error> {
        match self {
            Self::Local(runs) => runs.list(namespace, filter, detail),
            Self::Cluster(cluster) => cluster.workflows(namespace, filter, detail).await,
        }
    }

    pub(super) async fn change(&self, key: &Key, plan: Plan<'_>) -> Result<(), Error> {
        match self {
            Self::Local(runs) => runs.change(key, plan),
            Self::Cluster(cluster) => cluster.change_workflow(key, plan, None).await,
        }
    }

    pub(super) async fn delete(&self, key: &Key, finalizers: Finalizers) -> Result<(), Error> {
        match self {
            Self::Local(runs) => runs.delete(key),
            Self::Cluster(cluster) => cluster.delete_workflow(key, finalizers).await,
        }
    }

    /// The workflow as it is, and then as it changes. The stream ends if the workflow is deleted.
    pub(super) fn news<'a>(&'a self, key: &'a Key) -> LocalBoxStream<'a, Result<News, Error>> {
        match self {
            Self::Local(runs) => runs.news(key).boxed_local(),
            Self::Cluster(cluster) => cluster.workflow_news(key).boxed_local(),
        }
    }

    pub(super) async fn logs(&self, key: &Key, query: &LogQuery, sink: Sink<'_>) -> Result<(), Error> {
        match self {
            Self::Local(runs) => runs.logs(key, query, sink).await,
            Self::Cluster(cluster) => cluster.logs(key, query, &Standing::User, sink).await,
        }
    }

    /// How an error names a workflow that is not there.
    pub(super) fn describe(&self, namespace: Option<&str>, name: &str) -> String {
        match (self, namespace) {
            (Self::Local(_), _) => format!("stored run named {name}"),
            (Self::Cluster(_), Some(namespace)) => format!("workflow named {name} in namespace {namespace}"),
            (Self::Cluster(_), None) => format!("workflow named {name}"),
        }
    }

    pub(super) fn none_in(&self, namespace: Option<&str>) -> Error {
        Error::NoneAtAll(match (self, namespace) {
            (Self::Local(_), _) => "stored runs".to_owned(),
            (Self::Cluster(_), Some(namespace)) => format!("workflows in namespace {namespace}"),
            (Self::Cluster(_), None) => "workflows".to_owned(),
        })
    }
}
