//! Whether an app's policy starts a sync now, and if not, why. It reads only the stored app, so anyone can ask.

mod dependencies;
mod heal;
mod hold;

use std::borrow::Borrow;

use jiff::Timestamp;
use tiphys_api::cd::names::annotation::{DEPENDS_ON, SYNC_TIMEOUT};
use tiphys_api::cd::{
    AppProject, Application, Operation, OperationInitiator, OperationPhase, OperationState, ResourceStatus,
    RetryStrategy, SyncOperation, SyncPolicyAutomated, SyncStatusCode,
};

pub use self::dependencies::{Apps, Unready, dependencies};
pub use self::hold::Hold;
pub(crate) use self::hold::WIPE_OUT;
use crate::project::{Trigger, Windows};
use crate::sync::{self, has_sources, revisions_of};

const DEFAULT_RETRY_LIMIT: i64 = 5;

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Start(Box<Operation>),
    Hold(Hold),
}

/// The app's status must be of a comparison made after its last operation ended.
pub fn decide(app: &Application, project: &AppProject, apps: &dyn Apps, now: Timestamp) -> Verdict {
    match sync_due(app, project, apps, now) {
        Ok(sync) => Verdict::Start(Box::new(operation(app, sync))),
        Err(hold) => Verdict::Hold(hold),
    }
}

pub(crate) fn operation(app: &Application, sync: SyncOperation) -> Operation {
    let retry = app.spec.sync_policy.as_ref().and_then(|policy| policy.retry.clone());
    Operation {
        sync: Some(sync),
        initiated_by: OperationInitiator { automated: true, ..Default::default() },
        retry: retry.unwrap_or(RetryStrategy { limit: DEFAULT_RETRY_LIMIT, ..Default::default() }),
        info: Vec::new(),
    }
}

/// The message of the `OperationStarted` event.
pub fn start_event(operation: &Operation) -> String {
    let sync = operation.sync.as_ref();
    let revisions =
        sync.map(|sync| if sync.revisions.is_empty() { sync.revision.clone() } else { sync.revisions.join(", ") });
    format!("Initiated automated sync to '{}'", revisions.unwrap_or_default())
}

/// What is wrong with the annotations that Tiphys adds, each with its name.
pub fn annotation_problems(app: &Application) -> Vec<(&'static str, String)> {
    let problems = [(SYNC_TIMEOUT, sync::timeout_of(app).err()), (DEPENDS_ON, dependencies::parse(app).err())];
    problems.into_iter().filter_map(|(name, problem)| Some((name, problem?))).collect()
}

fn sync_due(app: &Application, project: &AppProject, apps: &dyn Apps, now: Timestamp) -> Result<SyncOperation, Hold> {
    let policy = app.spec.automated().ok_or(Hold::NotAutomated)?;
    let last = app.status.operation_state.as_ref();
    if app.operation.is_some() || last.is_some_and(|state| !state.phase.is_completed()) {
        return Err(Hold::InProgress);
    }
    if app.is_being_deleted() {
        return Err(Hold::Deleting);
    }
    dependencies::check_graph(app, apps)?;
    match app.status.sync.status {
        Some(SyncStatusCode::OutOfSync) => {}
        Some(SyncStatusCode::Synced) => return Err(Hold::Synced),
        Some(SyncStatusCode::Unknown) | None => return Err(Hold::Unknown),
    }
    let mut drifted = drifted(app).peekable();
    if !policy.prunes() && drifted.peek().is_some() && drifted.all(|resource| resource.requires_pruning) {
        return Err(Hold::OnlyPrunesLeft);
    }
    if policy.prunes() && would_prune_all(app, &app.status.resources) {
        return Err(Hold::WouldPruneAll { revisions: revisions(app).to_vec() });
    }
    let mut sync = whole_sync(app, policy);
    if let Some(last) = last.filter(|last| has_tried(app, last)) {
        heal::narrow(&mut sync, app, policy, last, now)?;
    }
    dependencies::check_readiness(app, apps)?;
    let windows = Windows::of(project, app).map_err(|error| Hold::BadWindows(error.to_string()))?;
    windows.check(Trigger::Automated, None, now).map_err(|blocked| Hold::Window {
        cause: blocked.to_string(),
        until: windows.next_change(Trigger::Automated, now),
    })?;
    Ok(sync)
}

/// Hooks and copies have no sync status, so they do not count as something that stays.
pub(crate) fn would_prune_all(app: &Application, resources: impl IntoIterator<Item: Borrow<ResourceStatus>>) -> bool {
    let mut managed = resources.into_iter().filter(|resource| is_managed(resource.borrow())).peekable();
    !app.spec.automated().is_some_and(SyncPolicyAutomated::allows_empty)
        && managed.peek().is_some()
        && managed.all(|resource| resource.borrow().requires_pruning)
}

fn is_managed(resource: &ResourceStatus) -> bool {
    resource.status.is_some() && !resource.hook
}

fn drifted(app: &Application) -> impl Iterator<Item = &ResourceStatus> {
    app.status
        .resources
        .iter()
        .filter(|resource| is_managed(resource) && resource.status != Some(SyncStatusCode::Synced))
}

pub fn revisions(app: &Application) -> &[String] {
    let sync = &app.status.sync;
    if app.spec.has_multiple_sources() { &sync.revisions } else { std::slice::from_ref(&sync.revision) }
}

pub(crate) fn whole_sync(app: &Application, policy: &SyncPolicyAutomated) -> SyncOperation {
    SyncOperation {
        revision: app.status.sync.revision.clone(),
        revisions: app.status.sync.revisions.clone(),
        source: app.spec.source.clone().filter(|_| !app.spec.has_multiple_sources()),
        sources: app.spec.sources.clone(),
        prune: policy.prunes(),
        sync_options: app.spec.sync_policy.iter().flat_map(|policy| policy.sync_options.clone()).collect(),
        ..Default::default()
    }
}

/// Whether the last operation was for what the app asks for now. What is still out of sync then is drift.
pub(crate) fn has_tried(app: &Application, last: &OperationState) -> bool {
    if last.operation.sync.as_ref().is_none_or(|sync| sync.dry_run) {
        return false;
    }
    let Some(result) = &last.sync_result else { return last.phase != OperationPhase::Succeeded };
    let namespace_metadata =
        app.spec.sync_policy.as_ref().and_then(|policy| policy.managed_namespace_metadata.as_ref());
    revisions_of(result) == revisions(app)
        && has_sources(result, app.spec.all_sources())
        && result.managed_namespace_metadata.as_ref() == namespace_metadata
}
