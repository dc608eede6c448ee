//! The durable record of a run.

use std::collections::BTreeMap;

use super::{
    ArtifactRepositoryRefStatus, NodeStatus, Outputs, Progress, SynchronizationStatus, Template, WorkflowSpec,
};
use crate::k8s;
use crate::wire::{choice, record};

record! {
    pub struct WorkflowStatus {
        phase: WorkflowPhase,
        started_at: Option<k8s::Time>,
        finished_at: Option<k8s::Time>,
        /// In seconds.
        estimated_duration: i64,
        progress: Option<Progress>,
        message: String,
        /// By node id.
        nodes: BTreeMap<String, NodeStatus>,
        /// `nodes` as gzipped JSON in base64, when they are too large.
        compressed_nodes: String,
        /// Set when `nodes` are in a database instead.
        offload_node_status_version: String,
        stored_templates: BTreeMap<String, Template>,
        /// The spec merged with its `workflowTemplateRef`, as it was at the start.
        stored_workflow_template_spec: Option<Box<WorkflowSpec>>,
        persistent_volume_claims: Vec<k8s::Volume>,
        outputs: Option<Box<Outputs>>,
        conditions: Vec<Condition>,
        resources_duration: BTreeMap<String, i64>,
        synchronization: Option<SynchronizationStatus>,
        artifact_repository_ref: Option<Box<ArtifactRepositoryRefStatus>>,
        artifact_gc_status as "artifactGCStatus": Option<ArtGcStatus>,
        task_results_completion_status: BTreeMap<String, bool>,
    }

    pub struct Condition {
        /// An open set; the known ones are constants of this type.
        type_: String,
        /// `True`, `False` or `Unknown`.
        status: String,
        message: String,
    }

    pub struct ArtGcStatus {
        strategies_processed: BTreeMap<String, bool>,
        pods_recouped: BTreeMap<String, bool>,
        not_specified: bool,
    }
}

choice! {
    pub enum WorkflowPhase {
        /// No controller has looked at the workflow yet.
        Unknown as "",
        Pending,
        Running,
        Succeeded,
        Failed,
        Error,
    }
}

impl WorkflowPhase {
    pub fn is_completed(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed | Self::Error)
    }
}

impl Condition {
    pub const COMPLETED: &'static str = "Completed";
    pub const POD_RUNNING: &'static str = "PodRunning";
    pub const SPEC_WARNING: &'static str = "SpecWarning";
    pub const SPEC_ERROR: &'static str = "SpecError";
    pub const METRICS_ERROR: &'static str = "MetricsError";

    pub fn new(type_: &str, holds: bool, message: impl Into<String>) -> Self {
        let status = if holds { "True" } else { "False" };
        Self { type_: type_.to_owned(), status: status.to_owned(), message: message.into() }
    }
}
