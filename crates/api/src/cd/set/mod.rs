//! A template of Applications, and the generators whose values fill it in.

mod generator;
mod provider;
mod status;

use std::collections::BTreeMap;

pub use self::generator::*;
pub use self::provider::*;
pub use self::status::*;
use super::ApplicationSpec;
use crate::k8s;
use crate::wire::{choice, record};

record! {
    pub struct ApplicationSet as "ApplicationSet" {
        metadata: k8s::ObjectMeta = always,
        spec: ApplicationSetSpec = always,
        status: ApplicationSetStatus,
    }

    pub struct ApplicationSetSpec {
        go_template: bool,
        go_template_options: Vec<String>,
        generators: Vec<ApplicationSetGenerator> = always,
        template: ApplicationSetTemplate = always,
        template_patch: Option<String>,
        sync_policy: Option<ApplicationSetSyncPolicy>,
        strategy: Option<ApplicationSetStrategy>,
        preserved_fields: Option<ApplicationPreservedFields>,
        ignore_application_differences: Vec<ApplicationSetResourceIgnoreDifferences>,
        /// Of no effect: nested selectors always apply.
        apply_nested_selectors: bool,
    }

    pub struct ApplicationSetTemplate {
        metadata: ApplicationSetTemplateMeta = always,
        spec: ApplicationSpec = always,
    }

    pub struct ApplicationSetTemplateMeta {
        name: String,
        /// Of no effect: an app lies in the namespace of its set.
        namespace: String,
        labels: BTreeMap<String, String>,
        annotations: BTreeMap<String, String>,
        finalizers: Vec<String>,
    }

    pub struct ApplicationSetSyncPolicy {
        preserve_resources_on_deletion: bool,
        applications_sync: Option<ApplicationsSyncPolicy>,
    }

    pub struct ApplicationSetStrategy {
        /// `AllAtOnce` or `RollingSync`.
        type_: String,
        rolling_sync: Option<ApplicationSetRolloutStrategy>,
        /// `AllAtOnce` or `Reverse`.
        deletion_order: String,
    }

    pub struct ApplicationSetRolloutStrategy {
        steps: Vec<ApplicationSetRolloutStep>,
    }

    pub struct ApplicationSetRolloutStep {
        match_expressions: Vec<ApplicationMatchExpression>,
        /// A count, or a percentage of the step's apps.
        max_update: Option<k8s::IntOrString>,
    }

    pub struct ApplicationMatchExpression {
        key: String,
        operator: String,
        values: Vec<String>,
    }

    pub struct ApplicationPreservedFields {
        annotations: Vec<String>,
        labels: Vec<String>,
    }

    pub struct ApplicationSetResourceIgnoreDifferences {
        /// Empty means every app of the set.
        name: String,
        json_pointers: Vec<String>,
        jq_path_expressions: Vec<String>,
    }
}

choice! {
    pub enum ApplicationsSyncPolicy {
        Sync as "sync",
        CreateOnly as "create-only",
        CreateUpdate as "create-update",
        CreateDelete as "create-delete",
    }
}

impl ApplicationSet {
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

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata.annotations.as_ref()?.get(key).map(String::as_str)
    }

    pub fn is_being_deleted(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }
}

impl ApplicationSetSpec {
    /// Every generator, those inside a matrix or a merge included.
    pub fn all_generators(&self) -> Vec<&ApplicationSetGenerator> {
        let mut found: Vec<_> = self.generators.iter().collect();
        let mut visited = 0;
        while let Some(generator) = found.get(visited).copied() {
            found.extend(generator.matrix.iter().flat_map(|matrix| &matrix.generators));
            found.extend(generator.merge.iter().flat_map(|merge| &merge.generators));
            visited += 1;
        }
        found
    }

    pub fn preserves_resources_on_deletion(&self) -> bool {
        self.sync_policy.as_ref().is_some_and(|policy| policy.preserve_resources_on_deletion)
    }
}

impl ApplicationsSyncPolicy {
    pub fn allows_update(self) -> bool {
        matches!(self, Self::Sync | Self::CreateUpdate)
    }

    pub fn allows_delete(self) -> bool {
        matches!(self, Self::Sync | Self::CreateDelete)
    }
}
