//! What the controller has found out about a set.

use crate::cd::{HealthStatus, ResourceStatus};
use crate::k8s;
use crate::wire::{choice, record};

record! {
    pub struct ApplicationSetStatus {
        conditions: Vec<ApplicationSetCondition>,
        /// Where each app stands in a RollingSync.
        application_status: Vec<ApplicationSetApplicationStatus>,
        resources: Vec<ResourceStatus>,
        /// May be more than `resources` lists.
        resources_count: i64,
        health: Option<HealthStatus>,
    }

    pub struct ApplicationSetCondition {
        /// An open set; the known ones are in [`crate::cd::names::set_condition`].
        type_: String = always,
        status: ApplicationSetConditionStatus = always,
        /// An open set; the known ones are in [`crate::cd::names::set_reason`].
        reason: String = always,
        message: String = always,
        last_transition_time: Option<k8s::Time>,
    }

    pub struct ApplicationSetApplicationStatus {
        application: String = always,
        status: ProgressiveSyncStatusCode = always,
        /// Counted from 1.
        step: String = always,
        message: String = always,
        target_revisions: Vec<String> = always,
        last_transition_time: Option<k8s::Time>,
    }
}

choice! {
    pub enum ApplicationSetConditionStatus { Unknown, True, False }

    pub enum ProgressiveSyncStatusCode { Waiting, Pending, Progressing, Healthy }
}
