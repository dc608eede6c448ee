//! The template: one reusable unit of work.

use std::collections::BTreeMap;

use super::{
    ArtifactLocation, ContainerSetTemplate, DagTemplate, Data, ExecutorConfig, Http, Inputs, Metadata, Metrics,
    NodeType, Outputs, Plugin, ResourceTemplate, RetryStrategy, ScriptTemplate, SuspendTemplate, Synchronization,
    UserContainer, WorkflowStep,
};
use crate::wire::{choice, record};
use crate::{k8s, names};

record! {
    /// A valid template has exactly one body; see [`Template::kind`].
    pub struct Template {
        name: String,
        annotations: BTreeMap<String, String>,
        inputs: Inputs,
        outputs: Outputs,

        container: Option<Box<k8s::Container>>,
        container_set: Option<Box<ContainerSetTemplate>>,
        /// Groups run in order; the steps of a group run together.
        steps: Option<Vec<Vec<WorkflowStep>>>,
        dag: Option<Box<DagTemplate>>,
        script: Option<Box<ScriptTemplate>>,
        resource: Option<Box<ResourceTemplate>>,
        data: Option<Box<Data>>,
        suspend: Option<Box<SuspendTemplate>>,
        http: Option<Box<Http>>,
        plugin: Option<Box<Plugin>>,

        daemon: Option<bool>,
        parallelism: Option<i64>,
        fail_fast: Option<bool>,
        timeout: String,
        pending_timeout: String,
        active_deadline_seconds: Option<k8s::IntOrString>,
        retry_strategy: Option<Box<RetryStrategy>>,
        synchronization: Option<Box<Synchronization>>,
        memoize: Option<Box<Memoize>>,
        metrics: Option<Metrics>,
        archive_location: Option<Box<ArtifactLocation>>,

        metadata: Metadata,
        volumes: Vec<k8s::Volume>,
        init_containers: Vec<UserContainer>,
        sidecars: Vec<UserContainer>,
        service_account_name: String,
        automount_service_account_token: Option<bool>,
        executor: Option<ExecutorConfig>,
        node_selector: BTreeMap<String, String>,
        affinity: Option<Box<k8s::Affinity>>,
        tolerations: Vec<k8s::Toleration>,
        scheduler_name: String,
        priority_class_name: String,
        /// The pod's priority. Removed in Argo 4.0.
        priority: Option<i32>,
        host_aliases: Vec<k8s::HostAlias>,
        security_context: Option<Box<k8s::PodSecurityContext>>,
        pod_resources: Option<k8s::ResourceRequirements>,
        resource_claims: Vec<k8s::PodResourceClaim>,
        pod_spec_patch: String,
    }

    /// Reuses the outputs of an earlier run of the template that had the same key.
    pub struct Memoize {
        key: String = always,
        cache: Option<Cache>,
        max_age: String = always,
    }

    pub struct Cache {
        config_map: Option<CacheConfigMap>,
    }

    pub struct CacheConfigMap {
        name: String,
        /// Argo 3 took a key selector here, and never read the key.
        key: String,
        optional: Option<bool>,
    }
}

choice! {
    /// Which body a template has.
    pub enum TemplateKind {
        Container, ContainerSet, Steps, Dag as "DAG", Script, Resource, Data, Suspend, Http as "HTTP", Plugin,
    }
}

impl TemplateKind {
    /// The template's field that holds this body.
    pub fn field(self) -> &'static str {
        match self {
            Self::Container => "container",
            Self::ContainerSet => "containerSet",
            Self::Steps => "steps",
            Self::Dag => "dag",
            Self::Script => "script",
            Self::Resource => "resource",
            Self::Data => "data",
            Self::Suspend => "suspend",
            Self::Http => "http",
            Self::Plugin => "plugin",
        }
    }

    /// The type of the node that runs this body.
    pub fn node_type(self) -> NodeType {
        match self {
            Self::Container | Self::ContainerSet | Self::Script | Self::Resource | Self::Data => NodeType::Pod,
            Self::Steps => NodeType::Steps,
            Self::Dag => NodeType::Dag,
            Self::Suspend => NodeType::Suspend,
            Self::Http => NodeType::Http,
            Self::Plugin => NodeType::Plugin,
        }
    }
}

impl Template {
    /// Every body that is set, in Argo's order of precedence.
    pub fn kinds(&self) -> impl Iterator<Item = TemplateKind> {
        TemplateKind::ALL.iter().copied().filter(|kind| match kind {
            TemplateKind::Container => self.container.is_some(),
            TemplateKind::ContainerSet => self.container_set.is_some(),
            TemplateKind::Steps => self.steps.is_some(),
            TemplateKind::Dag => self.dag.is_some(),
            TemplateKind::Script => self.script.is_some(),
            TemplateKind::Resource => self.resource.is_some(),
            TemplateKind::Data => self.data.is_some(),
            TemplateKind::Suspend => self.suspend.is_some(),
            TemplateKind::Http => self.http.is_some(),
            TemplateKind::Plugin => self.plugin.is_some(),
        })
    }

    pub fn kind(&self) -> Option<TemplateKind> {
        self.kinds().next()
    }

    pub fn step_groups(&self) -> &[Vec<WorkflowStep>] {
        self.steps.as_deref().unwrap_or_default()
    }

    pub fn is_pod(&self) -> bool {
        self.kind().is_some_and(|kind| kind.node_type() == NodeType::Pod)
    }

    /// Whether the template does work itself. A suspend template does not.
    pub fn is_leaf(&self) -> bool {
        self.is_pod() || matches!(self.kind(), Some(TemplateKind::Http | TemplateKind::Plugin))
    }

    pub fn is_daemon(&self) -> bool {
        self.daemon == Some(true)
    }

    pub fn is_fail_fast(&self) -> bool {
        self.fail_fast == Some(true)
    }

    /// Whether the template can produce `outputs.result`.
    pub fn has_result(&self) -> bool {
        match self.kind() {
            Some(TemplateKind::ContainerSet) => self.main_container_names().contains(&names::container::MAIN),
            Some(TemplateKind::Resource) => false,
            _ => self.is_leaf(),
        }
    }

    /// The container of a container or script template.
    pub fn main_container(&self) -> Option<&k8s::Container> {
        self.container.as_deref().or(self.script.as_ref().map(|script| &script.container))
    }

    /// The containers whose exits decide the step's outcome.
    pub fn main_container_names(&self) -> Vec<&str> {
        match &self.container_set {
            Some(set) => set.containers.iter().map(|node| node.container.name.as_str()).collect(),
            None => vec![names::container::MAIN],
        }
    }

    /// The mounts that all main containers have.
    pub fn volume_mounts(&self) -> &[k8s::VolumeMount] {
        match (self.main_container(), &self.container_set) {
            (Some(container), _) => container.volume_mounts.as_deref().unwrap_or_default(),
            (None, Some(set)) => &set.volume_mounts,
            (None, None) => &[],
        }
    }

    pub fn display_name(&self) -> Option<&str> {
        self.annotations.get(names::annotation::DISPLAY_NAME).map(String::as_str).filter(|name| !name.is_empty())
    }
}
