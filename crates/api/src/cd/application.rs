//! What to deploy, where, and when.

use std::collections::BTreeMap;

use super::names::{DEFAULT_PROJECT, annotation, finalizer};
use super::{
    ApplicationSource, ApplicationStatus, Operation, PropagationPolicy, RetryStrategy, SourceHydrator, SyncOptions,
};
use crate::k8s;
use crate::wire::{choice, record};

const DEFAULT_HISTORY_LIMIT: usize = 10;

record! {
    pub struct Application as "Application" {
        metadata: k8s::ObjectMeta = always,
        spec: ApplicationSpec = always,
        status: ApplicationStatus,
        /// A client asks for a sync by setting this. The controller removes it when the sync has ended.
        operation: Option<Operation>,
    }

    pub struct ApplicationSpec {
        /// Of no effect beside `sources`; see [`ApplicationSpec::all_sources`].
        source: Option<ApplicationSource>,
        sources: Vec<ApplicationSource>,
        source_hydrator: Option<Box<SourceHydrator>>,
        destination: ApplicationDestination = always,
        project: String = always,
        sync_policy: Option<SyncPolicy>,
        ignore_differences: Vec<ResourceIgnoreDifferences>,
        info: Vec<Info>,
        revision_history_limit: Option<i64>,
    }

    /// A cluster, by its address or by its name, and a namespace in it. In a project, each is a pattern.
    pub struct ApplicationDestination {
        server: String,
        namespace: String,
        name: String,
    }

    pub struct ResourceIgnoreDifferences {
        group: String,
        kind: String = always,
        name: String,
        namespace: String,
        json_pointers: Vec<String>,
        jq_path_expressions: Vec<String>,
        managed_fields_managers: Vec<String>,
    }

    pub struct Info {
        name: String = always,
        value: String = always,
    }

    pub struct SyncPolicy {
        /// See [`ApplicationSpec::automated`].
        automated: Option<SyncPolicyAutomated>,
        sync_options: Vec<String>,
        retry: Option<RetryStrategy>,
        managed_namespace_metadata: Option<ManagedNamespaceMetadata>,
    }

    pub struct SyncPolicyAutomated {
        prune: Option<bool>,
        self_heal: Option<bool>,
        allow_empty: Option<bool>,
        /// Unset means enabled.
        enabled: Option<bool>,
    }

    pub struct ManagedNamespaceMetadata {
        labels: BTreeMap<String, String>,
        annotations: BTreeMap<String, String>,
    }
}

choice! {
    pub enum RefreshType { Normal as "normal", Hard as "hard" }
}

impl Application {
    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    pub fn namespace(&self) -> &str {
        self.metadata.namespace.as_deref().unwrap_or_default()
    }

    /// `namespace/name`, as users see it.
    pub fn qualified_name(&self) -> String {
        super::qualify(self.namespace(), self.name())
    }

    /// The name in tracking ids and labels: `namespace_name` for an app outside the controller's namespace.
    pub fn instance_name(&self, control_namespace: &str) -> String {
        match self.namespace() {
            namespace if namespace.is_empty() || namespace == control_namespace => self.name().to_owned(),
            namespace => format!("{namespace}_{}", self.name()),
        }
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata.annotations.as_ref()?.get(key).map(String::as_str)
    }

    pub fn has_finalizer(&self, name: &str) -> bool {
        self.metadata.finalizers.iter().flatten().any(|finalizer| finalizer == name)
    }

    pub fn is_being_deleted(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    /// How the app's objects are deleted with it. `None` leaves them in place.
    pub fn cascade(&self) -> Option<PropagationPolicy> {
        self.metadata.finalizers.iter().flatten().find_map(|name| match name.as_str() {
            finalizer::RESOURCES | finalizer::RESOURCES_FOREGROUND => Some(PropagationPolicy::Foreground),
            finalizer::RESOURCES_BACKGROUND => Some(PropagationPolicy::Background),
            _ => None,
        })
    }

    /// Any value of the annotation asks for a refresh.
    pub fn requested_refresh(&self) -> Option<RefreshType> {
        self.annotation(annotation::REFRESH).map(|value| RefreshType::parse(value).unwrap_or_default())
    }
}

impl ApplicationSpec {
    /// The sources in force: `sources` if there are any, or else `source`. A `sourceHydrator` is not among them.
    pub fn all_sources(&self) -> &[ApplicationSource] {
        if self.has_multiple_sources() { &self.sources } else { self.source.as_slice() }
    }

    /// Whether the status uses the plural fields (`revisions`, `sources`), as it does even for a list of one.
    pub fn has_multiple_sources(&self) -> bool {
        !self.sources.is_empty()
    }

    pub fn project_name(&self) -> &str {
        if self.project.is_empty() { DEFAULT_PROJECT } else { &self.project }
    }

    /// The policy of automated sync, if that is enabled.
    pub fn automated(&self) -> Option<&SyncPolicyAutomated> {
        self.sync_policy.as_ref()?.automated.as_ref().filter(|automated| automated.enabled != Some(false))
    }

    pub fn sync_options(&self) -> SyncOptions {
        SyncOptions::parse(self.sync_policy.iter().flat_map(|policy| &policy.sync_options))
    }

    pub fn history_limit(&self) -> usize {
        self.revision_history_limit.map_or(DEFAULT_HISTORY_LIMIT, |limit| usize::try_from(limit).unwrap_or(0))
    }
}

impl SyncPolicyAutomated {
    pub fn prunes(&self) -> bool {
        self.prune == Some(true)
    }

    pub fn self_heals(&self) -> bool {
        self.self_heal == Some(true)
    }

    pub fn allows_empty(&self) -> bool {
        self.allow_empty == Some(true)
    }
}
