//! An executor plugin as a ConfigMap holds it.

use std::collections::BTreeMap;

use tiphys_api::json::Json;
use tiphys_api::k8s::{ConfigMap, Container};
use tiphys_api::manifest;
use tiphys_api::names::label;
use tiphys_api::workflow::{ExecutorPlugin, ExecutorPluginSidecar};

use crate::validate::lacking_in_plugin;

/// The value of the `configmap-type` label.
pub const PLUGIN_TYPE: &str = "ExecutorPlugin";
const SUFFIX: &str = "-executor-plugin";
const CONTAINER: &str = "sidecar.container";
const AUTOMOUNT: &str = "sidecar.automountServiceAccountToken";

/// `None` if the ConfigMap is of another type.
pub fn plugin_of(config_map: &ConfigMap) -> Option<Result<ExecutorPlugin, String>> {
    config_map.metadata.labels.as_ref()?.get(label::CONFIG_MAP_TYPE).filter(|it| *it == PLUGIN_TYPE)?;
    let name = config_map.metadata.name.as_deref().unwrap_or_default();
    let text = |key: &str| config_map.data.as_ref().and_then(|data| data.get(key)).map_or("", String::as_str);
    let read = || {
        let json = manifest::parse_value(text(CONTAINER)).map_err(|error| error.to_string())?;
        let (container, unknown) = Container::from_json_with_unknown(json).map_err(|error| error.to_string())?;
        unknown.first().map_or_else(|| require_complete(&container), |path| Err(format!("unknown field {path}")))?;
        let mut plugin = ExecutorPlugin::default();
        plugin.metadata.name = Some(name.strip_suffix(SUFFIX).unwrap_or(name).to_owned());
        plugin.spec.sidecar =
            ExecutorPluginSidecar { automount_service_account_token: text(AUTOMOUNT) == "true", container };
        Ok(plugin)
    };
    Some(read().map_err(|why: String| format!("ConfigMap {name}: {CONTAINER}: {why}")))
}

pub fn plugin_config_map(plugin: &ExecutorPlugin) -> Result<ConfigMap, String> {
    let ExecutorPluginSidecar { automount_service_account_token, container } = &plugin.spec.sidecar;
    require_complete(container).map_err(|why| format!("spec.{CONTAINER}: {why}"))?;
    let mut metadata = plugin.metadata.clone();
    metadata.name.as_mut().filter(|name| !name.is_empty()).ok_or("metadata.name is required")?.push_str(SUFFIX);
    metadata.labels.get_or_insert_default().insert(label::CONFIG_MAP_TYPE.to_owned(), PLUGIN_TYPE.to_owned());
    let data = BTreeMap::from([
        (AUTOMOUNT.to_owned(), automount_service_account_token.to_string()),
        (CONTAINER.to_owned(), manifest::to_yaml(&container.to_json())),
    ]);
    Ok(ConfigMap { metadata, data: Some(data), ..ConfigMap::default() })
}

fn require_complete(container: &Container) -> Result<(), String> {
    let lacking = Vec::from_iter(lacking_in_plugin(container));
    if lacking.is_empty() { Ok(()) } else { Err(format!("it needs {}", lacking.join(", "))) }
}
