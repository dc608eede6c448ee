//! Workflows, the templates that they are made from, and their settings.

use std::collections::BTreeMap;

use super::{
    Arguments, ArtifactRepositoryRef, LifecycleHooks, Metrics, RetryStrategy, Synchronization, Template,
    WorkflowLevelArtifactGc, WorkflowStatus,
};
use crate::k8s;
use crate::wire::{choice, record};

record! {
    /// One run.
    pub struct Workflow as "Workflow" {
        metadata: k8s::ObjectMeta = always,
        spec: WorkflowSpec = always,
        status: WorkflowStatus,
    }

    /// A spec that workflows of the same namespace can refer to.
    pub struct WorkflowTemplate as "WorkflowTemplate" {
        metadata: k8s::ObjectMeta = always,
        spec: WorkflowSpec = always,
    }

    /// A spec that workflows of any namespace can refer to.
    pub struct ClusterWorkflowTemplate as "ClusterWorkflowTemplate" {
        metadata: k8s::ObjectMeta = always,
        spec: WorkflowSpec = always,
    }

    pub struct WorkflowSpec {
        templates: Vec<Template>,
        entrypoint: String,
        arguments: Arguments,
        workflow_template_ref: Option<WorkflowTemplateRef>,
        template_defaults: Option<Box<Template>>,
        workflow_metadata: Option<WorkflowMetadata>,

        on_exit: String,
        hooks: LifecycleHooks,
        parallelism: Option<i64>,
        priority: Option<i32>,
        suspend: Option<bool>,
        shutdown: Option<ShutdownStrategy>,
        active_deadline_seconds: Option<i64>,
        retry_strategy: Option<Box<RetryStrategy>>,
        synchronization: Option<Box<Synchronization>>,
        metrics: Option<Metrics>,

        volumes: Vec<k8s::Volume>,
        volume_claim_templates: Vec<k8s::PersistentVolumeClaim>,
        artifact_repository_ref: Option<ArtifactRepositoryRef>,
        archive_logs: Option<bool>,

        service_account_name: String,
        automount_service_account_token: Option<bool>,
        executor: Option<ExecutorConfig>,
        executor_plugins: Vec<ExecutorPlugin>,
        node_selector: BTreeMap<String, String>,
        affinity: Option<Box<k8s::Affinity>>,
        tolerations: Vec<k8s::Toleration>,
        scheduler_name: String,
        image_pull_secrets: Vec<k8s::LocalObjectReference>,
        host_network: Option<bool>,
        host_aliases: Vec<k8s::HostAlias>,
        dns_policy: Option<String>,
        dns_config: Option<k8s::PodDNSConfig>,
        security_context: Option<Box<k8s::PodSecurityContext>>,
        pod_priority_class_name: String,
        /// Removed in Argo 4.0.
        pod_priority: Option<i32>,
        pod_resources: Option<k8s::ResourceRequirements>,
        resource_claims: Vec<k8s::PodResourceClaim>,
        pod_metadata: Option<Metadata>,
        pod_spec_patch: String,
        pod_disruption_budget: Option<Box<k8s::PodDisruptionBudgetSpec>>,

        ttl_strategy: Option<TtlStrategy>,
        pod_gc as "podGC": Option<PodGc>,
        volume_claim_gc as "volumeClaimGC": Option<VolumeClaimGc>,
        artifact_gc as "artifactGC": Option<Box<WorkflowLevelArtifactGc>>,
    }

    pub struct WorkflowTemplateRef {
        name: String,
        cluster_scope: bool,
    }

    /// Labels and annotations for pods.
    pub struct Metadata {
        annotations: BTreeMap<String, String>,
        labels: BTreeMap<String, String>,
    }

    /// Labels and annotations for the workflow itself.
    pub struct WorkflowMetadata {
        labels: BTreeMap<String, String>,
        annotations: BTreeMap<String, String>,
        labels_from: BTreeMap<String, LabelValueFrom>,
    }

    pub struct LabelValueFrom {
        expression: String = always,
    }

    pub struct ExecutorConfig {
        service_account_name: String,
    }

    /// A sidecar that serves plugin templates.
    pub struct ExecutorPlugin {
        metadata: k8s::ObjectMeta = always,
        spec: ExecutorPluginSpec = always,
    }

    pub struct ExecutorPluginSpec {
        sidecar: ExecutorPluginSidecar = always,
    }

    pub struct ExecutorPluginSidecar {
        automount_service_account_token: bool,
        container: k8s::Container = always,
    }

    /// How long a finished workflow is kept.
    pub struct TtlStrategy {
        seconds_after_completion: Option<i32>,
        seconds_after_success: Option<i32>,
        seconds_after_failure: Option<i32>,
    }

    /// When finished pods are deleted.
    pub struct PodGc {
        strategy: Option<PodGcStrategy>,
        label_selector: Option<k8s::LabelSelector>,
        delete_delay_duration: String,
    }

    /// When the claims made from `volumeClaimTemplates` are deleted.
    pub struct VolumeClaimGc {
        strategy: Option<VolumeClaimGcStrategy>,
    }
}

choice! {
    pub enum ShutdownStrategy {
        /// Ends the steps, then runs exit handlers.
        Stop,
        /// Ends everything.
        Terminate,
    }

    pub enum PodGcStrategy { OnPodCompletion, OnPodSuccess, OnWorkflowCompletion, OnWorkflowSuccess }

    pub enum VolumeClaimGcStrategy { OnWorkflowSuccess, OnWorkflowCompletion }
}

impl Workflow {
    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    pub fn namespace(&self) -> &str {
        self.metadata.namespace.as_deref().unwrap_or_default()
    }
}

impl WorkflowSpec {
    pub fn template(&self, name: &str) -> Option<&Template> {
        self.templates.iter().find(|template| template.name == name)
    }

    pub fn volume_claim_gc_strategy(&self) -> VolumeClaimGcStrategy {
        self.volume_claim_gc.as_ref().and_then(|gc| gc.strategy).unwrap_or_default()
    }
}
