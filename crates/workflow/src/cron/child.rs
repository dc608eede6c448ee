//! The workflows of a CronWorkflow: how one is made, and how they are counted and kept.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;
use tiphys_api::k8s::{ObjectMeta, ObjectReference, OwnerReference};
use tiphys_api::names::{API_VERSION, annotation, label};
use tiphys_api::workflow::{CronWorkflow, Workflow, WorkflowPhase};

use super::marks::{self, STARTING};

const DEFAULT_SUCCESSES_KEPT: usize = 3;
const DEFAULT_FAILURES_KEPT: usize = 1;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Child {
    pub name: Arc<str>,
    pub uid: Arc<str>,
    pub phase: WorkflowPhase,
    pub finished_at: Option<Timestamp>,
}

/// The workflow that is submitted from a CronWorkflow by hand.
pub fn submitted_at(cron: &CronWorkflow, time: Timestamp) -> Workflow {
    let CronWorkflow { metadata: own, spec, .. } = cron;
    // Only one that is stored can own anything.
    let owner = own.uid.clone().zip(own.name.clone()).map(|(uid, name)| OwnerReference {
        api_version: API_VERSION.to_owned(),
        kind: CronWorkflow::KIND.to_owned(),
        name,
        uid,
        controller: Some(true),
        block_owner_deletion: Some(true),
    });
    let given = spec.workflow_metadata.as_deref().cloned().unwrap_or_default();
    let mut labels = inherited_labels(cron, |key| key == label::CONTROLLER_INSTANCE_ID);
    labels.extend(own.name.clone().map(|name| (label::CRON_WORKFLOW.to_owned(), name)));
    labels.extend(given.labels.into_iter().flatten());
    let scheduled = (annotation::SCHEDULED_TIME.to_owned(), format!("{time:.0}"));
    let metadata = ObjectMeta {
        generate_name: own.name.as_ref().map(|name| format!("{name}-")).or(own.generate_name.clone()),
        namespace: own.namespace.clone(),
        labels: Some(labels),
        annotations: Some([scheduled].into_iter().chain(given.annotations.into_iter().flatten()).collect()),
        owner_references: owner.map(|owner| vec![owner]),
        finalizers: given.finalizers,
        ..ObjectMeta::default()
    };
    Workflow { metadata, spec: spec.workflow_spec.clone(), ..Workflow::default() }
}

/// Its name is the same whoever creates it, so it cannot be created twice.
pub(super) fn scheduled_at(cron: &CronWorkflow, time: Timestamp) -> Workflow {
    let mut workflow = submitted_at(cron, time);
    let metadata = &mut workflow.metadata;
    (metadata.name, metadata.generate_name) = (Some(name_at(cron, time)), None);
    let mut labels = inherited_labels(cron, |key| key.starts_with(label::CREATOR));
    labels.extend(metadata.labels.take().into_iter().flatten());
    metadata.labels = Some(labels);
    workflow
}

pub(super) fn name_at(cron: &CronWorkflow, time: Timestamp) -> String {
    format!("{}-{}", super::name(cron), time.as_second())
}

fn inherited_labels(cron: &CronWorkflow, is_inherited: impl Fn(&str) -> bool) -> BTreeMap<String, String> {
    cron.metadata.labels.clone().into_iter().flatten().filter(|(key, _)| is_inherited(key)).collect()
}

/// Whether a finished workflow is in the counts. Deleted before that, it would be lost to them, or be started again.
pub fn is_counted(cron: &CronWorkflow, name: &str, uid: &str) -> bool {
    !cron.status.active.iter().any(|active| active.uid.as_deref() == Some(uid))
        && marks::time(cron, STARTING).is_none_or(|time| name_at(cron, time) != name)
}

pub(super) fn note_as_active(cron: &mut CronWorkflow, child: &Child) {
    cron.status.active.push(ObjectReference {
        api_version: Some(API_VERSION.to_owned()),
        kind: Some(Workflow::KIND.to_owned()),
        namespace: cron.metadata.namespace.clone(),
        name: Some(child.name.to_string()),
        uid: Some(child.uid.to_string()),
        ..ObjectReference::default()
    });
}

/// Makes `status.active` the unfinished ones. Each that leaves it by finishing is counted.
pub(super) fn count(cron: &mut CronWorkflow, children: &[Child]) {
    let phases: HashMap<_, _> = children.iter().map(|child| (&*child.uid, child.phase)).collect();
    let (status, mut listed) = (&mut cron.status, HashSet::new());
    status.active.retain(|active| {
        let Some((&uid, phase)) = active.uid.as_deref().and_then(|uid| phases.get_key_value(uid)) else { return false };
        match phase {
            _ if !listed.insert(uid) => return false,
            WorkflowPhase::Succeeded => status.succeeded = status.succeeded.saturating_add(1),
            WorkflowPhase::Failed | WorkflowPhase::Error => status.failed = status.failed.saturating_add(1),
            WorkflowPhase::Unknown | WorkflowPhase::Pending | WorkflowPhase::Running => return true,
        }
        false
    });
    for child in children.iter().filter(|child| !child.phase.is_completed() && !listed.contains(&*child.uid)) {
        note_as_active(cron, child);
    }
}

/// The finished ones that the history limits leave no room for.
pub(super) fn surplus(cron: &CronWorkflow, children: &[Child]) -> Vec<Child> {
    let mut finished: Vec<_> = children.iter().filter(|child| child.phase.is_completed()).collect();
    finished.sort_by_key(|child| Reverse((child.finished_at, &child.name)));
    let (successes, failures): (Vec<_>, Vec<_>) =
        finished.into_iter().partition(|child| child.phase == WorkflowPhase::Succeeded);
    let kept = |limit: Option<i32>, default| limit.and_then(|limit| usize::try_from(limit).ok()).unwrap_or(default);
    let successes = successes.into_iter().skip(kept(cron.spec.successful_jobs_history_limit, DEFAULT_SUCCESSES_KEPT));
    let failures = failures.into_iter().skip(kept(cron.spec.failed_jobs_history_limit, DEFAULT_FAILURES_KEPT));
    successes.chain(failures).cloned().collect()
}
