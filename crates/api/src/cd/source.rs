//! Where manifests come from, and how they are rendered.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::k8s::IntOrString;
use crate::wire::{Wire, choice, record};

record! {
    pub struct ApplicationSource {
        repo_url as "repoURL": String = always,
        path: String,
        target_revision: String,
        /// What precedes the version in the tags that a semver range chooses from.
        tag_prefix: String,
        /// Set when the repository is one of Helm charts.
        chart: String,
        /// Lets the other sources of the app name this one's files as `$ref/path`.
        ref_: String,
        name: String,
        // Boxed, since an Application has five sources in it and each uses one tool at most.
        helm: Option<Box<ApplicationSourceHelm>>,
        kustomize: Option<Box<ApplicationSourceKustomize>>,
        directory: Option<Box<ApplicationSourceDirectory>>,
        plugin: Option<Box<ApplicationSourcePlugin>>,
    }

    pub struct ApplicationSourceHelm {
        value_files: Vec<String>,
        parameters: Vec<HelmParameter>,
        release_name: String,
        /// YAML. Of no effect beside `values_object`.
        values: String,
        values_object: Option<Value>,
        file_parameters: Vec<HelmFileParameter>,
        version: String,
        pass_credentials: bool,
        ignore_missing_value_files: bool,
        skip_crds: bool,
        skip_tests: bool,
        skip_schema_validation: bool,
        namespace: String,
        kube_version: String,
        api_versions: Vec<String>,
    }

    pub struct HelmParameter {
        name: String,
        value: String,
        force_string: bool,
    }

    pub struct HelmFileParameter {
        name: String,
        path: String,
    }

    pub struct ApplicationSourceKustomize {
        name_prefix: String,
        name_suffix: String,
        /// Each is `[old=]new[:tag|@digest]`.
        images: Vec<String>,
        common_labels: BTreeMap<String, String>,
        common_annotations: BTreeMap<String, String>,
        common_annotations_envsubst: bool,
        force_common_labels: bool,
        force_common_annotations: bool,
        label_without_selector: bool,
        label_include_templates: bool,
        version: String,
        namespace: String,
        replicas: Vec<KustomizeReplica>,
        patches: Vec<KustomizePatch>,
        components: Vec<String>,
        ignore_missing_components: bool,
        kube_version: String,
        api_versions: Vec<String>,
    }

    pub struct KustomizeReplica {
        name: String = always,
        count: IntOrString = always,
    }

    pub struct KustomizePatch {
        path: String,
        patch: String,
        target: Option<KustomizeSelector>,
        options: BTreeMap<String, bool>,
    }

    pub struct KustomizeSelector {
        group: String,
        version: String,
        kind: String,
        name: String,
        namespace: String,
        annotation_selector: String,
        label_selector: String,
    }

    pub struct ApplicationSourceDirectory {
        recurse: bool,
        jsonnet: ApplicationSourceJsonnet,
        exclude: String,
        include: String,
    }

    pub struct ApplicationSourceJsonnet {
        ext_vars: Vec<JsonnetVar>,
        tlas: Vec<JsonnetVar>,
        libs: Vec<String>,
    }

    pub struct JsonnetVar {
        name: String = always,
        value: String = always,
        code: bool,
    }

    pub struct ApplicationSourcePlugin {
        /// Empty leaves it to the plugins' own discovery rules.
        name: String,
        env: Vec<EnvEntry>,
        parameters: Vec<ApplicationSourcePluginParameter>,
    }

    pub struct EnvEntry {
        name: String = always,
        value: String = always,
    }

    /// A plugin can tell an empty value from an absent one.
    pub struct ApplicationSourcePluginParameter {
        name: String = always,
        string: Option<String>,
        map: Option<BTreeMap<String, String>>,
        array: Option<Vec<String>>,
    }
}

choice! {
    pub enum ApplicationSourceType {
        /// Stands in `status.sourceTypes` for a source that only lends its files to others.
        None as "",
        Helm,
        Kustomize,
        Directory,
        Plugin,
    }
}

/// A source has the settings of more than one tool.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("multiple application sources defined: {}", .0.iter().map(|tool| tool.as_str()).collect::<Vec<_>>().join(","))]
pub struct ConflictingSourceTypes(pub Vec<ApplicationSourceType>);

impl ApplicationSource {
    /// The tool whose settings the source has. An empty `helm`, `kustomize` or `directory` chooses nothing.
    pub fn explicit_type(&self) -> Result<Option<ApplicationSourceType>, ConflictingSourceTypes> {
        let chosen = [
            (ApplicationSourceType::Kustomize, has_settings(self.kustomize.as_ref())),
            (ApplicationSourceType::Helm, has_settings(self.helm.as_ref())),
            (ApplicationSourceType::Directory, has_settings(self.directory.as_ref())),
            (ApplicationSourceType::Plugin, self.plugin.is_some()),
        ];
        let tools: Vec<_> = chosen.into_iter().filter_map(|(tool, is_chosen)| is_chosen.then_some(tool)).collect();
        if tools.len() > 1 { Err(ConflictingSourceTypes(tools)) } else { Ok(tools.first().copied()) }
    }

    /// Without its empty `helm`, `kustomize` and `directory`: the form in which Argo CD records a source in a status.
    #[must_use]
    pub fn normalized(mut self) -> Self {
        self.helm.take_if(|helm| helm.is_unset());
        self.kustomize.take_if(|kustomize| kustomize.is_unset());
        self.directory.take_if(|directory| directory.is_unset());
        self
    }

    pub fn is_helm_chart(&self) -> bool {
        !self.chart.is_empty()
    }

    pub fn is_oci(&self) -> bool {
        self.repo_url.starts_with("oci://")
    }
}

fn has_settings(tool: Option<&impl Wire>) -> bool {
    tool.is_some_and(|settings| !settings.is_unset())
}
