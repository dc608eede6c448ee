//! What the controller has found out about an app.

use super::{
    ApplicationDestination, ApplicationSource, ApplicationSourceType, OperationInitiator, OperationState,
    ResourceIgnoreDifferences, SourceHydratorStatus,
};
use crate::k8s;
use crate::wire::{choice, record};

record! {
    pub struct ApplicationStatus {
        resources: Vec<ResourceStatus>,
        sync: SyncStatus,
        health: AppHealthStatus,
        /// Oldest first.
        history: Vec<RevisionHistory>,
        conditions: Vec<ApplicationCondition>,
        reconciled_at: Option<k8s::Time>,
        /// The running operation, or the last one.
        operation_state: Option<OperationState>,
        /// No longer written by Argo CD.
        observed_at: Option<k8s::Time>,
        source_type: ApplicationSourceType,
        source_types: Vec<ApplicationSourceType>,
        summary: ApplicationSummary,
        resource_health_source: ResourceHealthLocation,
        controller_namespace: String,
        source_hydrator: Box<SourceHydratorStatus>,
    }

    pub struct ResourceStatus {
        group: String,
        version: String,
        kind: String,
        namespace: String,
        name: String,
        /// Unset for a hook, and for an object that only carries a copy of another's tracking id.
        status: Option<SyncStatusCode>,
        health: Option<HealthStatus>,
        hook: bool,
        requires_pruning: bool,
        sync_wave: i64,
        requires_deletion_confirmation: bool,
    }

    pub struct SyncStatus {
        /// Unset until the first comparison.
        status: Option<SyncStatusCode>,
        compared_to: ComparedTo,
        revision: String,
        revisions: Vec<String>,
    }

    /// The parts of the spec that a comparison was made for.
    pub struct ComparedTo {
        source: ApplicationSource,
        sources: Vec<ApplicationSource>,
        destination: ApplicationDestination = always,
        ignore_differences: Vec<ResourceIgnoreDifferences>,
    }

    pub struct AppHealthStatus {
        /// Unset until the first comparison.
        status: Option<HealthStatusCode>,
        message: String,
        last_transition_time: Option<k8s::Time>,
    }

    pub struct HealthStatus {
        status: HealthStatusCode,
        message: String,
        last_transition_time: Option<k8s::Time>,
    }

    pub struct RevisionHistory {
        id: i64 = always,
        revision: String,
        revisions: Vec<String>,
        source: ApplicationSource,
        sources: Vec<ApplicationSource>,
        deploy_started_at: Option<k8s::Time>,
        deployed_at: Option<k8s::Time>,
        initiated_by: OperationInitiator,
    }

    pub struct ApplicationCondition {
        /// An open set; the known ones are in [`super::names::condition`].
        type_: String = always,
        message: String = always,
        last_transition_time: Option<k8s::Time>,
    }

    pub struct ApplicationSummary {
        external_urls as "externalURLs": Vec<String>,
        images: Vec<String>,
        is_app_of_apps: bool,
    }
}

choice! {
    pub enum SyncStatusCode { Unknown, Synced, OutOfSync }

    /// Ordered from worst to best, so the health of several objects is their minimum.
    pub enum HealthStatusCode { Unknown, Degraded, Missing, Progressing, Suspended, Healthy }

    /// Where clients find the health of each object.
    pub enum ResourceHealthLocation { Inline as "", AppTree as "appTree" }
}

impl HealthStatus {
    pub fn new(status: HealthStatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), last_transition_time: None }
    }
}

impl ApplicationCondition {
    pub fn new(type_: &str, message: impl Into<String>) -> Self {
        Self { type_: type_.to_owned(), message: message.into(), last_transition_time: None }
    }

    pub fn is_error(&self) -> bool {
        self.type_.ends_with("Error")
    }
}
