//! `retry` and `resubmit` on a cluster, by the edits that `argo` makes.

use std::collections::HashSet;

use futures_util::{StreamExt, stream};
use serde_json::Value;
use tiphys_api::json::Json;
use tiphys_api::names::{annotation, label};
use tiphys_api::workflow::Workflow;
use tiphys_workflow::retry::RetryError;

use super::edit::carry_over;
use super::objects::{Kind, Part, despite_conflicts};
use super::{Cluster, document};
use crate::Error;
use crate::workflows::{Detail, Key, Liveness, Record, Resubmit, Retry, refusal};

const DELETES_AT_ONCE: usize = 16;

impl Cluster {
    pub(crate) async fn retry_workflow(&self, key: &Key, how: &Retry) -> Result<Record, Error> {
        despite_conflicts(async || {
            let record = whole(self.workflow(key).await?, "retry")?;
            if record.liveness == Liveness::Running {
                return Err(refusal("retry", &key.name)(RetryError::NotEnded));
            }
            // It would not run, and the archive and artifact GC, which it waits for, need the nodes as they are.
            if record.workflow.metadata.deletion_timestamp.is_some() {
                return Err(refusal("retry", &key.name)(RetryError::BeingDeleted));
            }
            let mut workflow = record.workflow.clone();
            let removed = how.rewind(&mut workflow)?.removed;
            // Listed before the edit, so that none is of the new attempt.
            let pods = self.pods_of(key, removed.into_iter().collect()).await;
            let mut object = keeping_unknown_fields(record, &workflow);
            self.fold_nodes(key, &mut object).await?;
            let stored = self.collection(Kind::Workflow, Some(&key.namespace))?.replace(&object).await?;
            self.delete_pods(key, pods).await;
            Ok(self.unfolded(stored, Detail::Whole).await)
        })
        .await
    }

    pub(crate) async fn resubmit_workflow(&self, original: Record, how: &Resubmit) -> Result<Record, Error> {
        let original = if how.memoized { whole(original, "resubmit")? } else { original };
        let copy = how.copy(&original.workflow)?;
        let mut object = copy.to_json();
        object["spec"] = keeping_unknown_fields(original, &copy)["spec"].take();
        self.create_workflow(object).await
    }

    pub(crate) async fn revive_workflow(&self, mut workflow: Workflow, how: &Retry) -> Result<Record, Error> {
        let workflows = self.collection(Kind::Workflow, Some(workflow.namespace()))?;
        if workflows.get(workflow.name(), Part::Metadata).await?.is_some() {
            return Err(Error::StillLive(workflow.name().to_owned()));
        }
        how.rewind(&mut workflow)?;
        let old = std::mem::take(&mut workflow.metadata);
        let new = &mut workflow.metadata;
        // Not its owners: one that has gone would have it collected at once.
        (new.name, new.generate_name, new.namespace) = (old.name, old.generate_name, old.namespace);
        (new.labels, new.annotations) = (old.labels, old.annotations);
        (workflow.status.artifact_gc_status, workflow.status.persistent_volume_claims) = (None, Vec::new());
        workflow.status.offload_node_status_version.clear();
        self.create_workflow(workflow.to_json()).await
    }

    async fn create_workflow(&self, mut object: Value) -> Result<Record, Error> {
        self.mark_as_ours(&mut object);
        Ok(self.unfolded(self.create_folded(object).await?, Detail::Whole).await)
    }

    /// Only for tidiness, so whoever has no right to pods may still retry: the controller replaces one that is in the
    /// way of a step.
    async fn pods_of(&self, key: &Key, nodes: HashSet<String>) -> Vec<Key> {
        let mut found = Vec::new();
        let mut keep = |pod: Value| {
            let metadata = &pod["metadata"];
            let is_owned = metadata["ownerReferences"].as_array().into_iter().flatten().any(|it| it["uid"] == key.uid);
            let node = metadata["annotations"][annotation::NODE_ID].as_str().unwrap_or_default();
            found.extend((is_owned && nodes.contains(node)).then(|| document::key(&pod)));
        };
        if let Ok(pods) = self.collection(Kind::Pod, Some(&key.namespace)) {
            pods.list(&format!("{}={}", label::WORKFLOW, key.name), Part::Metadata, &mut keep).await.ok();
        }
        found
    }

    async fn delete_pods(&self, key: &Key, doomed: Vec<Key>) {
        let Ok(pods) = &self.collection(Kind::Pod, Some(&key.namespace)) else { return };
        let delete = |pod: Key| async move { drop(pods.delete(&pod.name, &pod.uid).await) };
        stream::iter(doomed).for_each_concurrent(DELETES_AT_ONCE, delete).await;
    }
}

/// What could not be read would be written back as missing.
fn whole(record: Record, verb: &'static str) -> Result<Record, Error> {
    match record.fault {
        Some(fault) => Err(refusal(verb, record.workflow.name())(RetryError::Unreadable(fault))),
        None => Ok(record),
    }
}

fn keeping_unknown_fields(original: Record, edited: &Workflow) -> Value {
    let understood = original.workflow.to_json();
    carry_over(&original.into_json(), &understood, edited.to_json())
}
