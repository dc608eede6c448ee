//! The resources that a workflow may refer to by name.

use std::collections::BTreeMap;
use std::sync::Arc;

use tiphys_api::k8s::ConfigMap;
use tiphys_api::workflow::WorkflowSpec;

/// Whether a template is a WorkflowTemplate or a ClusterWorkflowTemplate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reach {
    Namespace,
    Cluster,
}

impl Reach {
    pub fn of(cluster_scope: bool) -> Self {
        if cluster_scope { Self::Cluster } else { Self::Namespace }
    }

    pub fn kind(self) -> &'static str {
        match self {
            Self::Namespace => "WorkflowTemplate",
            Self::Cluster => "ClusterWorkflowTemplate",
        }
    }
}

/// A snapshot of the templates and ConfigMaps that one namespace can see.
#[derive(Clone, Debug, Default)]
pub struct Library {
    templates: BTreeMap<(Reach, String), Arc<WorkflowSpec>>,
    config_maps: BTreeMap<String, Arc<ConfigMap>>,
}

impl Library {
    pub fn add_template(&mut self, reach: Reach, name: impl Into<String>, spec: WorkflowSpec) {
        self.templates.insert((reach, name.into()), Arc::new(spec));
    }

    pub fn add_config_map(&mut self, config_map: ConfigMap) {
        self.config_maps.insert(config_map.metadata.name.clone().unwrap_or_default(), Arc::new(config_map));
    }

    pub fn remove_template(&mut self, reach: Reach, name: &str) {
        self.templates.remove(&(reach, name.to_owned()));
    }

    pub fn remove_config_map(&mut self, name: &str) {
        self.config_maps.remove(name);
    }

    /// Shares all that `other` has, in place of anything of the same name.
    pub fn extend(&mut self, other: &Self) {
        self.templates.extend(other.templates.clone());
        self.config_maps.extend(other.config_maps.clone());
    }

    pub fn template(&self, reach: Reach, name: &str) -> Option<&Arc<WorkflowSpec>> {
        self.templates.get(&(reach, name.to_owned()))
    }

    pub fn template_names(&self, reach: Reach) -> impl Iterator<Item = &str> {
        self.templates.keys().filter(move |(of, _)| *of == reach).map(|(_, name)| name.as_str())
    }

    pub fn config_map(&self, name: &str) -> Option<&ConfigMap> {
        self.config_maps.get(name).map(Arc::as_ref)
    }

    pub fn config_maps(&self) -> impl Iterator<Item = &ConfigMap> {
        self.config_maps.values().map(Arc::as_ref)
    }

    pub fn config_value(&self, name: &str, key: &str) -> Option<&str> {
        self.config_map(name)?.data.as_ref()?.get(key).map(String::as_str)
    }

    /// Like [`Library::config_value`], with an error that says which of the two is missing.
    pub fn require_config_value(&self, name: &str, key: &str) -> Result<&str, String> {
        self.config_map(name).ok_or_else(|| format!("ConfigMap '{name}' does not exist"))?;
        self.config_value(name, key).ok_or_else(|| format!("ConfigMap '{name}' does not have the key '{key}'"))
    }
}
