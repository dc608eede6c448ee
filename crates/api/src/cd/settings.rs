//! The YAML documents inside the values of `argocd-cm`.

use crate::k8s;
use crate::wire::{choice, record};

record! {
    /// An item of `resource.exclusions` or `resource.inclusions`. An empty list matches everything.
    pub struct FilteredResource {
        api_groups: Vec<String>,
        kinds: Vec<String>,
        clusters: Vec<String>,
    }

    /// What `resource.customizations` says of one kind. All but the known types are text that holds YAML or Lua.
    pub struct RawResourceOverride {
        health_lua as "health.lua": String,
        use_open_libs as "health.lua.useOpenLibs": bool,
        actions: String,
        ignore_differences: String,
        ignore_resource_updates: String,
        known_type_fields: Vec<KnownTypeField>,
    }

    pub struct OverrideIgnoreDiff {
        json_pointers: Vec<String>,
        jq_path_expressions: Vec<String>,
        managed_fields_managers: Vec<String>,
    }

    /// Says that a field of a custom resource has a Kubernetes type, such as `core/v1/PodSpec`.
    pub struct KnownTypeField {
        field: String,
        type_: String,
    }

    pub struct ResourceActions {
        discovery_lua as "discovery.lua": String,
        definitions: Vec<ResourceActionDefinition>,
        merge_builtin_actions: bool,
    }

    pub struct ResourceActionDefinition {
        name: String,
        action_lua as "action.lua": String,
    }

    /// An item of `globalProjects`: the projects that the selector matches inherit from the named one.
    pub struct GlobalProjectSettings {
        project_name: String,
        label_selector: k8s::LabelSelector,
    }
}

choice! {
    pub enum TrackingMethod {
        Annotation as "annotation",
        Label as "label",
        AnnotationAndLabel as "annotation+label",
    }
}
