//! What a run was given besides its Workflow, so that it can go on later from any folder.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use tiphys_api::k8s::ConfigMap;
use tiphys_api::workflow::WorkflowSpec;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Setup {
    pub settings: Settings,
    #[serde(with = "by_name")]
    pub workflow_templates: BTreeMap<String, WorkflowSpec>,
    #[serde(with = "by_name")]
    pub cluster_workflow_templates: BTreeMap<String, WorkflowSpec>,
    #[serde(with = "by_name")]
    pub config_maps: BTreeMap<String, ConfigMap>,
    /// The absolute paths that Secrets were read from. Their values are never stored.
    pub secret_sources: Vec<PathBuf>,
}

/// How the steps are run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Settings {
    pub runtime: Runtime,
    /// Whether `Runtime::Auto` may end up with plain processes.
    pub allow_process: bool,
    /// The most pods at once.
    pub jobs: Option<NonZeroUsize>,
    /// The host's files and folders that steps may read, and those that they may also change.
    pub readable_paths: Vec<PathBuf>,
    pub writable_paths: Vec<PathBuf>,
    /// The names of the host's variables that steps may see. Their values are never stored.
    pub shared_env: Vec<String>,
    /// The cluster that resource templates act on.
    pub kube_context: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Runtime {
    #[default]
    Auto,
    Docker,
    Sandbox,
    Process,
}

/// Converts through `Json`, so that the serde code of Kubernetes types is not compiled again here.
mod by_name {
    use std::collections::BTreeMap;

    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};
    use serde_json::Value;
    use tiphys_api::json::Json;

    pub(super) fn serialize<T: Json, S: Serializer>(map: &BTreeMap<String, T>, to: S) -> Result<S::Ok, S::Error> {
        to.collect_map(map.iter().map(|(name, resource)| (name, resource.to_json())))
    }

    pub(super) fn deserialize<'de, T: Json, D: Deserializer<'de>>(from: D) -> Result<BTreeMap<String, T>, D::Error> {
        BTreeMap::<String, Value>::deserialize(from)?
            .into_iter()
            .map(|(name, value)| Ok((name, T::from_json(value).map_err(D::Error::custom)?)))
            .collect()
    }
}
