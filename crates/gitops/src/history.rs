//! The syncs that have succeeded, and going back to one.

use tiphys_api::cd::{
    Application, ApplicationSource, OperationPhase, OperationState, RevisionHistory, SyncOperation, SyncStrategy,
    SyncStrategyApply,
};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RollbackError {
    #[error("application is deleting")]
    Deleting,
    #[error("rollback cannot be initiated when auto-sync is enabled")]
    Automated,
    #[error("application {app} does not have deployment with id {id}")]
    UnknownId { app: String, id: i64 },
    #[error("application {0} should have at least two successful deployments")]
    NothingEarlier(String),
    #[error("deployment {0} does not record its source; sync to its revision instead")]
    NoSource(i64),
}

/// Adds a sync that has deployed the whole app.
pub(crate) fn record(app: &mut Application, state: &OperationState) {
    let is_whole = state.operation.sync.as_ref().is_some_and(|sync| !sync.dry_run && sync.resources.is_empty());
    let Some(result) = state.sync_result.as_ref().filter(|_| is_whole && state.phase == OperationPhase::Succeeded)
    else {
        return;
    };
    let history = &mut app.status.history;
    history.push(RevisionHistory {
        id: history.last().map_or(0, |last| last.id.saturating_add(1)),
        revision: result.revision.clone(),
        revisions: result.revisions.clone(),
        source: result.source.clone(),
        sources: result.sources.clone(),
        deploy_started_at: state.started_at.clone(),
        deployed_at: state.finished_at.clone(),
        initiated_by: state.operation.initiated_by.clone(),
    });
    history.drain(..history.len().saturating_sub(app.spec.history_limit()));
}

/// The sync that goes back to a deployment, by default the one before the last. As in Argo CD, it runs no hooks.
pub fn rollback(app: &Application, id: Option<i64>) -> Result<SyncOperation, RollbackError> {
    if app.is_being_deleted() {
        return Err(RollbackError::Deleting);
    }
    if app.spec.automated().is_some() {
        return Err(RollbackError::Automated);
    }
    let mut history = app.status.history.iter();
    let entry = match id {
        Some(id) => {
            history.find(|entry| entry.id == id).ok_or(RollbackError::UnknownId { app: app.qualified_name(), id })
        }
        None => history.nth_back(1).ok_or(RollbackError::NothingEarlier(app.qualified_name())),
    }?;
    let source = Some(entry.source.clone()).filter(|source| *source != ApplicationSource::default());
    if source.is_none() && entry.sources.is_empty() {
        return Err(RollbackError::NoSource(entry.id));
    }
    Ok(SyncOperation {
        revision: entry.revision.clone(),
        revisions: entry.revisions.clone(),
        source,
        sources: entry.sources.clone(),
        sync_strategy: Some(SyncStrategy { apply: Some(SyncStrategyApply::default()), hook: None }),
        sync_options: app.spec.sync_policy.iter().flat_map(|policy| policy.sync_options.clone()).collect(),
        ..Default::default()
    })
}
