//! What only the workflow's surroundings can add: who has its locks now, a pod's events, the end of a log.

use std::cmp::Reverse;
use std::collections::HashMap;

use futures_util::future::join_all;
use tiphys_api::names::label;
use tiphys_api::workflow::{Workflow, WorkflowPhase};
use tiphys_workflow::locks;

use super::{Explanation, Reason, Scope, explain};
use crate::cluster::Cluster;
use crate::workflows::{Detail, Key, Workflows};
use crate::{Error, Filter, names};

const LOG_LINES: usize = 20;
/// How many pods' events are read.
const MAX_PODS: usize = 20;

/// The unfinished workflows that the caller may see.
struct Neighbours {
    workflows: Vec<Workflow>,
    /// `None` for all.
    namespace: Option<String>,
}

impl Workflows {
    /// What the caller has no right to read is left out, or given as the status last had it.
    pub async fn why(&self, key: &Key) -> Result<Explanation, Error> {
        let record = self.get(key).await?;
        let workflow = &record.workflow;
        let mut explanation = explain(workflow);
        if let Some(fault) = &record.fault {
            explanation.message = format!("{} (a part of the workflow cannot be read: {fault})", explanation.message);
        }
        if let Some(cause) = &mut explanation.cause
            && let Some(node) = workflow.status.nodes.get(&cause.node_id)
        {
            cause.log = self.end_of_log(key, node, LOG_LINES).await;
        }
        match self.cluster() {
            Some(cluster) => {
                add_neighbours(cluster, workflow, &mut explanation).await;
                add_events(cluster, &mut explanation).await;
            }
            None => blame_jobs(&mut explanation),
        }
        Ok(explanation)
    }
}

/// Here the status is never behind, so what could start and has not is held back by the one limit that it lacks.
fn blame_jobs(explanation: &mut Explanation) {
    for wait in explanation.waits.iter_mut().filter(|wait| wait.reason == Reason::Turn) {
        let running = explanation.running.iter().take(MAX_PODS).cloned().collect();
        wait.reason = Reason::Parallelism { scope: Scope::Machine, limit: None, running };
    }
}

async fn add_neighbours(cluster: &Cluster, workflow: &Workflow, explanation: &mut Explanation) {
    let is_shared = |reason: &Reason| {
        matches!(reason, Reason::Lock { .. } | Reason::Parallelism { scope: Scope::Controller | Scope::Namespace, .. })
    };
    let shared: Vec<_> = explanation.waits.iter_mut().map(|wait| &mut wait.reason).filter(|it| is_shared(it)).collect();
    if shared.is_empty() {
        return;
    }
    let Some(neighbours) = Neighbours::read(cluster, workflow.namespace()).await else { return };
    let mut known = HashMap::new();
    for reason in shared {
        match reason {
            Reason::Lock { lock, holders, ahead, .. } => {
                let now = || (neighbours.holders(lock, holders), neighbours.ahead(lock, workflow));
                (*holders, *ahead) = known.entry(lock.clone()).or_insert_with(now).clone();
            }
            Reason::Parallelism { scope, running, .. } => {
                let in_scope =
                    |other: &&Workflow| *scope == Scope::Controller || other.namespace() == workflow.namespace();
                *running = neighbours.workflows.iter().filter(in_scope).filter(|it| has_place(it)).map(name).collect();
            }
            _ => {}
        }
    }
}

/// A volume that cannot be mounted, for one, shows only in events.
async fn add_events(cluster: &Cluster, explanation: &mut Explanation) {
    let namespace = &explanation.namespace;
    let pods = explanation.waits.iter_mut().filter_map(|wait| match &mut wait.reason {
        Reason::Pod { pod, said, event } if names::is_object_name(pod) => Some((&*pod, &*said, event)),
        _ => None,
    });
    let reads = pods.take(MAX_PODS).map(async |(pod, said, event)| {
        let fields = format!("involvedObject.kind%3DPod,involvedObject.name%3D{pod},type%3DWarning");
        let path = format!("/api/v1/namespaces/{namespace}/events?fieldSelector={fields}");
        let events = cluster.list_path(&path).await.unwrap_or_default();
        let last = events.iter().max_by_key(|it| it["lastTimestamp"].as_str().or(it["eventTime"].as_str()));
        let text = last.and_then(|it| Some((it["reason"].as_str()?, it["message"].as_str()?)));
        *event = text.filter(|(_, message)| !said.contains(message)).map(|(why, message)| format!("{why}: {message}"));
    });
    join_all(reads).await;
}

impl Neighbours {
    async fn read(cluster: &Cluster, own: &str) -> Option<Self> {
        let filter = Filter { labels: format!("{}!=true", label::COMPLETED).parse().ok()?, ..Filter::default() };
        for namespace in [None, Some(own)] {
            if let Ok(listing) = cluster.workflows(namespace, &filter, Detail::Outline).await {
                let mut workflows: Vec<_> = listing.records.into_iter().map(|record| record.workflow).collect();
                workflows.sort_by_key(place);
                return Some(Self { workflows, namespace: namespace.map(str::to_owned) });
            }
        }
        None
    }

    fn holders(&self, lock: &str, stored: &[String]) -> Vec<String> {
        let held = self
            .workflows
            .iter()
            .filter_map(|it| Some(locks::holdings(it.status.synchronization.as_ref()?, it.namespace(), it.name())));
        let seen = held.flatten().filter(|(_, locks)| locks.iter().any(|it| it.to_string() == lock));
        let is_out_of_sight = |holder: &&String| {
            let is_elsewhere = self.namespace.as_deref().is_some_and(|own| holder.split('/').next() != Some(own));
            is_elsewhere || holder.contains(" (controller ")
        };
        let others: Vec<_> = stored.iter().filter(is_out_of_sight).cloned().collect();
        // Another controller's workflows may be in this cluster too.
        let is_own = |holder: &String| !others.iter().any(|other| other.split(' ').next() == Some(holder));
        let all: Vec<_> = seen.map(|(holder, _)| holder).filter(is_own).chain(others.iter().cloned()).collect();
        // The pods of a deleted workflow keep its locks until they have ended.
        if all.is_empty() { stored.to_vec() } else { all }
    }

    fn ahead(&self, lock: &str, own: &Workflow) -> Vec<String> {
        let wants = |other: &&Workflow| {
            other.status.synchronization.iter().flat_map(locks::waits).any(|(it, _)| it.to_string() == lock)
        };
        self.workflows.iter().take_while(|other| place(other) < place(own)).filter(wants).map(name).collect()
    }
}

fn place(workflow: &Workflow) -> (Reverse<i32>, Option<jiff::Timestamp>) {
    let created = workflow.metadata.creation_timestamp.as_ref().map(|time| time.0);
    let inherited = workflow.status.stored_workflow_template_spec.as_ref().and_then(|spec| spec.priority);
    (Reverse(workflow.spec.priority.or(inherited).unwrap_or(0)), created)
}

/// One that waits for its locks has a place under `parallelism` already.
fn has_place(workflow: &Workflow) -> bool {
    workflow.status.phase == WorkflowPhase::Running || workflow.status.synchronization.is_some()
}

fn name(workflow: &Workflow) -> String {
    format!("{}/{}", workflow.namespace(), workflow.name())
}
