//! Reading and changing one workflow.

use std::time::Duration;

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use kube::runtime::watcher;
use serde_json::Value;
use tiphys_api::workflow::ShutdownStrategy;

use super::asking::{edit_and_await, end_and_delete};
use super::submit::{actor_labels, creator_labels};
use super::{Listed, Service};
use crate::access::denied;
use crate::archive::Wanted;
use crate::cluster::{Kind, Part, Seen, document};
use crate::local::Rerun;
use crate::roll::Item;
use crate::why::{self, Explanation};
use crate::workflows::{Detail, Edit, Finalizers, Key, Record, Resubmit, Retry, Workflows};
use crate::{Caller, Code, Error, nodes};

/// How long a change waits for lists to show it.
const MAX_LIST_LAG: Duration = Duration::from_secs(2);

/// Names a workflow, live or archived.
#[derive(Clone, Debug, Default)]
pub struct Target {
    /// An archived workflow is looked for in all if this is empty.
    pub namespace: String,
    /// Or `@latest`. Empty for an archived workflow that `uid` names.
    pub name: String,
    pub uid: Option<String>,
    /// Whether a live workflow of the name does not count.
    pub is_archived: bool,
}

impl Target {
    pub fn named(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.to_owned(), name: name.to_owned(), ..Self::default() }
    }

    fn not_found(&self) -> Error {
        let name = self.uid.as_ref().filter(|_| self.name.is_empty()).unwrap_or(&self.name);
        let what = if self.is_archived { "archived workflow" } else { "workflows.argoproj.io" };
        Code::NotFound.error(format!("{what} {name:?} not found"))
    }
}

pub(super) enum Whereabouts {
    Live(Box<Workflows>, Key),
    Archived(Box<Record>),
}

impl Whereabouts {
    pub(super) fn key(&self) -> Key {
        match self {
            Self::Live(_, key) => key.clone(),
            Self::Archived(record) => Key::of(&record.workflow),
        }
    }
}

impl Service {
    pub async fn get(&self, caller: &Caller, target: &Target) -> Result<Record, Error> {
        let target = target.clone();
        self.carry_out(caller, async move |service, caller| service.read(caller, &target).await).await
    }

    /// Without reading a live workflow whole.
    pub async fn find(&self, caller: &Caller, target: &Target) -> Result<Key, Error> {
        let target = target.clone();
        self.carry_out(caller, async move |service, caller| Ok(service.locate(caller, &target).await?.key())).await
    }

    pub async fn why(&self, caller: &Caller, target: &Target) -> Result<Explanation, Error> {
        let target = target.clone();
        self.carry_out(caller, async move |service, caller| match service.locate(caller, &target).await? {
            Whereabouts::Live(workflows, key) => workflows.why(&key).await,
            Whereabouts::Archived(record) => Ok(why::explain(&record.workflow)),
        })
        .await
    }

    pub async fn edit(&self, caller: &Caller, target: &Target, edit: Edit) -> Result<Record, Error> {
        let target = target.clone();
        self.carry_out(caller, async move |service, caller| {
            let (workflows, key) = service.live(caller, &target).await?.ok_or_else(|| target.not_found())?;
            let action = match edit {
                Edit::Suspend => "Suspend",
                Edit::ShutDown(ShutdownStrategy::Terminate) => "Terminate",
                Edit::ShutDown(ShutdownStrategy::Stop) | Edit::Reject { .. } => "Stop",
                Edit::SetNodes { .. } => "Update",
                _ => "Resume",
            };
            note(caller, &action.to_lowercase(), &key);
            let Some(cluster) = service.cluster_of(caller, Some(&key.namespace)).await? else {
                return edit_and_await(&workflows, &key, &edit).await;
            };
            // In the same write, so that the step after an approval can read who gave it.
            let labels = actor_labels(caller, action);
            cluster.change_workflow(&key, &|record| edit.plan(record), Some(&labels)).await?;
            service.shown(workflows.get(&key).await?).await
        })
        .await
    }

    pub async fn retry(&self, caller: &Caller, target: &Target, how: Retry) -> Result<Record, Error> {
        let target = target.clone();
        self.carry_out(caller, async move |service, caller| {
            let found = service.locate_run(caller, &target).await?;
            note(caller, "retry", &found.key());
            let retried = match (found, service.host()) {
                (Whereabouts::Live(_, key), Some(host)) => {
                    let namespace = key.namespace.clone();
                    host.start(&namespace, async move |runs, console| {
                        runs.retry(&key, &how, Rerun::default(), console).await
                    })
                    .await
                }
                (Whereabouts::Live(workflows, key), None) => workflows.retry(&key, &how).await,
                (Whereabouts::Archived(record), _) => {
                    let workflows = service.workflows_of(caller, record.workflow.namespace()).await?;
                    workflows.retry_archived(record.workflow, &how).await
                }
            };
            service.shown(retried?).await
        })
        .await
    }

    pub async fn resubmit(&self, caller: &Caller, target: &Target, mut how: Resubmit) -> Result<Record, Error> {
        let target = target.clone();
        how.labels.extend(creator_labels(caller));
        self.carry_out(caller, async move |service, caller| {
            let found = service.locate_run(caller, &target).await?;
            note(caller, "resubmit", &found.key());
            let created = match (found, service.host()) {
                (Whereabouts::Live(_, key), Some(host)) => {
                    let namespace = key.namespace.clone();
                    host.start(&namespace, async move |runs, console| {
                        runs.resubmit(&key, &how, Rerun::default(), console).await
                    })
                    .await
                }
                (Whereabouts::Live(workflows, key), None) => workflows.resubmit(&key, &how).await,
                (Whereabouts::Archived(record), _) => {
                    let workflows = service.workflows_of(caller, record.workflow.namespace()).await?;
                    workflows.resubmit_archived(record.workflow, &how).await
                }
            };
            service.created(caller, created?).await
        })
        .await
    }

    /// Deletes the live workflow, or if the target says so, the archived one.
    pub async fn delete(&self, caller: &Caller, target: &Target, finalizers: Finalizers) -> Result<(), Error> {
        let target = target.clone();
        self.carry_out(caller, async move |service, caller| {
            if target.is_archived {
                let key = Key::of(&service.archived(caller, &target).await?.workflow);
                note(caller, "delete archived", &key);
                let reviewed = caller.review("delete", "workflows", Some(&key.namespace), Some(&key.name)).await?;
                return service.archive().await?.delete(reviewed.namespace(), &key.uid).await;
            }
            let (workflows, key) = service.live(caller, &target).await?.ok_or_else(|| target.not_found())?;
            note(caller, "delete", &key);
            if service.is_local() {
                return end_and_delete(&workflows, &key).await;
            }
            workflows.delete(&key, finalizers).await?;
            let is_gone = |listed: Option<&Listed>| listed.is_none_or(|listed| listed.summary.is_being_deleted);
            service.roll.settle(&key.uid, MAX_LIST_LAG, is_gone).await;
            Ok(())
        })
        .await
    }

    /// The manifest of a node's pod. `None` if it has gone, or ran on this machine.
    pub async fn pod(&self, caller: &Caller, target: &Target, node_id: &str) -> Result<Option<Value>, Error> {
        let workflow = self.get(caller, target).await?.workflow;
        let name = workflow.status.nodes.get(node_id).and_then(|node| nodes::pod_name(&workflow.metadata, node));
        let Some((name, cluster)) = name.zip(self.cluster_of(caller, Some(workflow.namespace())).await?) else {
            return Ok(None);
        };
        let pod = cluster.collection(Kind::Pod, Some(workflow.namespace()))?.get(&name, Part::Everything).await?;
        let uid = Key::of(&workflow).uid;
        Ok(pod.filter(|pod| pod["metadata"]["ownerReferences"][0]["uid"] == *uid))
    }

    /// The Kubernetes events that a field selector picks. This machine has none.
    pub async fn events(&self, caller: &Caller, namespace: &str, fields: &str) -> Result<Vec<Value>, Error> {
        let Some(cluster) = self.cluster_of(caller, Some(namespace)).await? else { return Ok(Vec::new()) };
        Ok(cluster.collection(Kind::Event, self.scope(Some(namespace))?)?.list_by_fields(fields).await?)
    }

    /// Those that there are, and then each new or repeated one.
    pub async fn watch_events(
        &self,
        caller: &Caller,
        namespace: &str,
        fields: &str,
    ) -> Result<BoxStream<'static, Result<Value, Error>>, Error> {
        let namespace = self.scope(Some(namespace))?;
        let Some(cluster) = self.cluster_of(caller, namespace).await? else { return Ok(stream::pending().boxed()) };
        // The watch itself would bear with a refusal for a while.
        caller.review("watch", "events", namespace, None).await?;
        let config = watcher::Config::default().fields(fields);
        let events = cluster.collection(Kind::Event, namespace)?.watch(config).map_ok(|seen| match seen {
            Seen::All(events) => events,
            Seen::Changed(event) => vec![event],
            Seen::Deleted(_) | Seen::Interrupted(_) => Vec::new(),
        });
        Ok(events.map_err(Error::from).map_ok(|events| stream::iter(events).map(Ok)).try_flatten().boxed())
    }

    pub(super) async fn read(&self, caller: &Caller, target: &Target) -> Result<Record, Error> {
        match self.locate(caller, target).await? {
            Whereabouts::Live(workflows, key) => workflows.get(&key).await,
            Whereabouts::Archived(record) => Ok(*record),
        }
    }

    pub(super) async fn locate(&self, caller: &Caller, target: &Target) -> Result<Whereabouts, Error> {
        match self.live(caller, target).await? {
            Some((workflows, key)) => Ok(Whereabouts::Live(Box::new(workflows), key)),
            None => Ok(Whereabouts::Archived(Box::new(self.archived(caller, target).await?))),
        }
    }

    /// On this machine, an archived workflow that is still stored is that run, with its logs and its settings.
    pub(super) async fn locate_run(&self, caller: &Caller, target: &Target) -> Result<Whereabouts, Error> {
        let found = self.locate(caller, target).await?;
        if let Whereabouts::Archived(record) = &found
            && self.is_local()
        {
            let Key { namespace, name, uid } = Key::of(&record.workflow);
            let stored = Target { namespace, name, uid: Some(uid), is_archived: false };
            if let Some((workflows, key)) = self.live(caller, &stored).await? {
                return Ok(Whereabouts::Live(Box::new(workflows), key));
            }
        }
        Ok(found)
    }

    async fn live(&self, caller: &Caller, target: &Target) -> Result<Option<(Workflows, Key)>, Error> {
        if target.is_archived || target.name.is_empty() {
            return Ok(None);
        }
        let workflows = self.workflows_of(caller, &target.namespace).await?;
        let key = workflows.named(&target.name).await?;
        Ok(key.filter(|key| target.uid.as_ref().is_none_or(|uid| key.uid == *uid)).map(|key| (workflows, key)))
    }

    async fn archived(&self, caller: &Caller, target: &Target) -> Result<Record, Error> {
        let namespace = self.scope(Some(&target.namespace))?;
        let wanted = match (&target.uid, namespace) {
            (Some(uid), _) => Wanted::Uid(uid),
            (None, Some(namespace)) => {
                caller.review("get", "workflows", Some(namespace), Some(&target.name)).await?;
                Wanted::Name(&target.name)
            }
            (None, None) => return Err(Code::InvalidArgument.error("a name needs a namespace")),
        };
        let archive = if target.is_archived { Some(self.archive().await?) } else { self.any_archive().await? };
        let object = match archive.ok_or_else(|| target.not_found())?.get(namespace, wanted).await {
            Err(error) if error.code() == Code::NotFound => return Err(target.not_found()),
            object => object?,
        };
        let Key { namespace, name, .. } = document::key(&object);
        match caller.review("get", "workflows", Some(&namespace), Some(&name)).await {
            // The refusal would tell the name and the namespace to one who has only a UID.
            Err(error) if error.code() == Code::PermissionDenied => Err(denied()),
            reviewed => reviewed.map(|_| document::record(object, Detail::Whole)),
        }
    }

    pub(super) async fn created(&self, caller: &Caller, record: Record) -> Result<Record, Error> {
        note(caller, "create", &Key::of(&record.workflow));
        self.shown(record).await
    }

    /// Returns once this server's lists show the workflow as it now is, so that a caller sees its own change.
    async fn shown(&self, record: Record) -> Result<Record, Error> {
        if let Some(version) = record.workflow.metadata.resource_version.as_ref().and_then(|it| it.parse().ok()) {
            let is_shown = |listed: Option<&Listed>| listed.is_some_and(|listed| listed.version() >= version);
            self.roll.settle(&Key::of(&record.workflow).uid, MAX_LIST_LAG, is_shown).await;
        }
        Ok(record)
    }
}

fn note(caller: &Caller, verb: &str, key: &Key) {
    caller.note(format!("{verb} workflow {}/{}", key.namespace, key.name));
}
