//! A request to sync, and the record of what came of it.

use super::{ApplicationSource, Info, ManagedNamespaceMetadata, SyncOptions};
use crate::k8s;
use crate::wire::{choice, record};

record! {
    pub struct Operation {
        sync: Option<SyncOperation>,
        initiated_by: OperationInitiator,
        info: Vec<Info>,
        retry: RetryStrategy,
    }

    pub struct OperationInitiator {
        username: String,
        automated: bool,
    }

    pub struct SyncOperation {
        /// Empty means the spec's.
        revision: String,
        revisions: Vec<String>,
        /// Replaces the spec's, in a rollback.
        source: Option<ApplicationSource>,
        sources: Vec<ApplicationSource>,
        prune: bool,
        dry_run: bool,
        sync_strategy: Option<SyncStrategy>,
        /// Empty means all.
        resources: Vec<SyncOperationResource>,
        /// Rendered by the client, and used instead of the sources.
        manifests: Vec<String>,
        sync_options: Vec<String>,
        self_heal_attempts_count as "autoHealAttemptsCount": i64,
    }

    pub struct SyncOperationResource {
        group: String,
        kind: String = always,
        name: String = always,
        namespace: String,
    }

    pub struct SyncStrategy {
        /// Skips the hooks.
        apply: Option<SyncStrategyApply>,
        hook: Option<SyncStrategyHook>,
    }

    pub struct SyncStrategyApply {
        force: bool,
    }

    pub struct SyncStrategyHook {
        force: bool,
    }

    pub struct RetryStrategy {
        /// Retries after the first attempt. A negative number means no limit.
        limit: i64,
        backoff: Option<Backoff>,
        /// Whether a retry takes the newest revision.
        refresh: bool,
    }

    pub struct Backoff {
        duration: String,
        factor: Option<i64>,
        /// Bounds one wait.
        max_duration: String,
    }

    pub struct OperationState {
        operation: Operation = always,
        phase: OperationPhase,
        message: String,
        sync_result: Option<SyncOperationResult>,
        started_at: Option<k8s::Time>,
        finished_at: Option<k8s::Time>,
        retry_count: i64,
    }

    pub struct SyncOperationResult {
        resources: Vec<ResourceResult>,
        revision: String = always,
        revisions: Vec<String>,
        source: ApplicationSource,
        sources: Vec<ApplicationSource>,
        managed_namespace_metadata: Option<ManagedNamespaceMetadata>,
    }

    pub struct ResourceResult {
        group: String = always,
        version: String = always,
        kind: String = always,
        namespace: String = always,
        name: String = always,
        status: Option<ResultCode>,
        message: String,
        hook_type: Option<HookType>,
        /// How far the object has got, whether or not it is a hook.
        hook_phase: Option<OperationPhase>,
        sync_phase: Option<SyncPhase>,
        images: Vec<String>,
    }
}

choice! {
    pub enum OperationPhase { Running, Terminating, Failed, Error, Succeeded }

    pub enum ResultCode { Synced, SyncFailed, Pruned, PruneSkipped }

    /// In the order in which they run.
    pub enum SyncPhase { PreSync, Sync, PostSync, SyncFail }

    pub enum HookType { PreSync, Sync, PostSync, SyncFail, Skip, PreDelete, PostDelete }

    pub enum HookDeletePolicy { BeforeHookCreation, HookSucceeded, HookFailed }
}

impl OperationPhase {
    pub fn is_completed(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed | Self::Error)
    }
}

impl SyncOperation {
    pub fn options(&self) -> SyncOptions {
        SyncOptions::parse(&self.sync_options)
    }

    pub fn skips_hooks(&self) -> bool {
        self.sync_strategy.as_ref().is_some_and(|strategy| strategy.apply.is_some())
    }

    /// Whether an object that cannot be patched is deleted and made anew.
    pub fn is_forced(&self) -> bool {
        match &self.sync_strategy {
            Some(SyncStrategy { apply: Some(apply), .. }) => apply.force,
            Some(SyncStrategy { hook: Some(hook), .. }) => hook.force,
            _ => false,
        }
    }
}
