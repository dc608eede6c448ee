//! Reading, changing and deleting a cluster's workflows.

use std::cmp::Reverse;

use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use kube::runtime::watcher;
use serde_json::{Value, json};

use super::objects::{Collection, Kind, Part, despite_conflicts};
use super::watch::Seen;
use super::{Cluster, Stowage, document, patch};
use crate::workflows::{Change, Detail, Finalizers, Key, Listing, News, Plan, Record};
use crate::{Error, Filter, Selector};

const MAX_SKIPPED_STATES: usize = 256;

impl Cluster {
    /// Newest first.
    pub(crate) async fn workflow_keys(&self, namespace: Option<&str>) -> Result<Vec<Key>, Error> {
        let mut found = Vec::new();
        let mut keep = |object: Value| {
            found.push((document::metadata(&object, "creationTimestamp").to_owned(), document::key(&object)));
        };
        let ours = self.selector(&Selector::default());
        self.collection(Kind::Workflow, namespace)?.list(&ours, Part::Metadata, &mut keep).await?;
        found.sort_by(|(a, _), (b, _)| b.cmp(a));
        Ok(found.into_iter().map(|(_, key)| key).collect())
    }

    pub(crate) async fn workflows_named(&self, namespace: Option<&str>, name: &str) -> Result<Vec<Key>, Error> {
        if namespace.is_none() {
            return Ok(self.workflow_keys(None).await?.into_iter().filter(|key| key.name == name).collect());
        }
        let found = self.collection(Kind::Workflow, namespace)?.get(name, Part::Metadata).await?;
        found.iter().map(|object| Ok(self.require_ours(object).map(|()| document::key(object))?)).collect()
    }

    pub(crate) async fn workflow(&self, key: &Key) -> Result<Record, Error> {
        Ok(self.unfolded(self.workflow_object(key).await?, Detail::Whole).await)
    }

    pub(crate) async fn workflows(
        &self,
        namespace: Option<&str>,
        filter: &Filter,
        detail: Detail,
    ) -> Result<Listing, Error> {
        let mut records = Vec::new();
        let mut keep = |object| {
            let mut record = document::record(object, detail);
            if detail == Detail::Outline {
                shrink(&mut record);
            }
            records.extend(filter.matches(&record.workflow).then_some(record));
        };
        let labels = self.selector(&filter.labels);
        self.collection(Kind::Workflow, namespace)?.list(&labels, Part::Everything, &mut keep).await?;
        for record in records.iter_mut().filter(|it| !it.workflow.status.offload_node_status_version.is_empty()) {
            if let Some(object) = record.document.take() {
                *record = self.unfolded(object, detail).await;
            }
        }
        records.sort_by_key(|record| Reverse(record.workflow.metadata.creation_timestamp.as_ref().map(|time| time.0)));
        Ok(Listing { records, unreadable: Vec::new() })
    }

    /// `labels` is a merge patch of its labels.
    pub(crate) async fn change_workflow(&self, key: &Key, plan: Plan<'_>, labels: Option<&Value>) -> Result<(), Error> {
        despite_conflicts(async || {
            let mut object = self.workflow_object(key).await?;
            let stowage = self.unfold_nodes(&mut object).await;
            let record = document::record(object, Detail::Whole);
            // With the nodes out of reach, the spec can still be changed.
            let (changes, stowage) = match (plan(&record), stowage) {
                (Ok(changes), Err(_)) if !changes.is_empty() && changes.iter().all(is_blind) => {
                    (changes, Stowage::Plain)
                }
                (_, Err(error)) => return Err(error),
                (changes, Ok(stowage)) => (changes?, stowage),
            };
            let mut object = record.into_json();
            let mut patch = patch::build(&mut object, &changes, Timestamp::now());
            if let Some(labels) = labels.filter(|_| !changes.is_empty()) {
                patch["metadata"]["labels"] = labels.clone();
            }
            self.refold(key, &stowage, object, &mut patch).await?;
            Ok(self.beside(key)?.merge(&key.name, &patch).await.map(drop)?)
        })
        .await
    }

    pub(crate) async fn delete_workflow(&self, key: &Key, finalizers: Finalizers) -> Result<(), Error> {
        let workflows = self.beside(key)?;
        workflows.delete(&key.name, &key.uid).await?;
        if finalizers == Finalizers::Respect {
            return Ok(());
        }
        // Only now, since nothing can add a finalizer to an object that is being deleted.
        match workflows.merge(&key.name, &json!({"metadata": {"uid": key.uid, "finalizers": null}})).await {
            Ok(_) | Err(super::Error::Missing(_)) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    /// Ends when the workflow has gone.
    pub(crate) fn workflow_news<'a>(&'a self, key: &'a Key) -> impl Stream<Item = Result<News, Error>> + 'a {
        let config = watcher::Config::default().fields(&format!("metadata.name={}", key.name));
        let watch = stream::iter([self.beside(key).map(|workflows| workflows.watch(config))]).try_flatten();
        let is_ours = |object: &Value| document::metadata(object, "uid") == key.uid;
        let state = move |object: Option<Value>| object.filter(is_ours).map(|object| Ok(Ok(object)));
        // `None` marks the end. A workflow with a short time to live may be seen to end only as it is deleted.
        let news = watch.flat_map(move |seen| {
            stream::iter(match seen {
                Ok(Seen::All(objects)) => vec![state(objects.into_iter().find(is_ours))],
                Ok(Seen::Changed(object)) => vec![state(Some(object))],
                Ok(Seen::Deleted(object)) => vec![state(Some(object)), None],
                Ok(Seen::Interrupted(notice)) => vec![Some(Ok(Err(notice)))],
                Err(error) => vec![Some(Err(error.into()))],
            })
        });
        let news = news.scan((), |(), news| std::future::ready(news)).ready_chunks(MAX_SKIPPED_STATES);
        let news = news.flat_map(|ready| stream::iter(without_superseded(ready))).and_then(async |news| match news {
            Ok(object) => Ok(News::State(Box::new(self.unfolded(object, Detail::Outline).await))),
            Err(notice) => Ok(News::Notice(notice)),
        });
        Box::pin(news)
    }

    async fn workflow_object(&self, key: &Key) -> Result<Value, Error> {
        let found = self.beside(key)?.get(&key.name, Part::Everything).await?;
        found.filter(|object| document::key(object) == *key).ok_or_else(|| Error::Deleted(key.name.clone()))
    }

    fn beside(&self, key: &Key) -> Result<Collection, super::Error> {
        self.collection(Kind::Workflow, Some(&key.namespace))
    }
}

/// Whether it is chosen with no look at the nodes.
fn is_blind(change: &Change) -> bool {
    matches!(change, Change::SuspendWorkflow | Change::ShutDown(_))
}

/// A state of a workflow, or a notice.
type Sighting = Result<Result<Value, String>, Error>;

/// Reading offloaded nodes can take longer than the next state takes to come, so only the latest is read.
fn without_superseded(mut ready: Vec<Sighting>) -> Vec<Sighting> {
    let is_offloaded = |it: &Sighting| {
        matches!(it, Ok(Ok(state)) if state["status"]["finishedAt"].is_null()
            && document::status_text(state, document::OFFLOADED_VERSION).is_some())
    };
    let last = ready.pop();
    ready.retain(|sighting| !is_offloaded(sighting));
    ready.extend(last);
    ready
}

/// Keeps only the nodes that can show a workflow as suspended, since a cluster may hold many large ones.
fn shrink(Record { workflow, .. }: &mut Record) {
    workflow.spec.templates = Vec::new();
    workflow.metadata.managed_fields = None;
    workflow.status.stored_templates.clear();
    let stored = workflow.status.stored_workflow_template_spec.take();
    workflow.spec.priority = workflow.spec.priority.or(stored.and_then(|spec| spec.priority));
    workflow.status.nodes.retain(|_, node| crate::suspension::is_waiting(node));
}
