//! Which executor plugins a workflow's plugin templates are offered to.

use std::collections::BTreeMap;

use tiphys_api::workflow::{ExecutorPlugin, WorkflowSpec};
use tiphys_workflow::policy::{PLUGIN_TYPE, plugin_of};

use super::context::Context;

/// The workflow's own, if it has any. Otherwise those of its namespace, and the controller's that have other names.
pub(super) fn offered(cx: &mut Context<'_>, spec: &WorkflowSpec) -> Result<Vec<ExecutorPlugin>, String> {
    let switches = &cx.settings.switches;
    if !spec.executor_plugins.is_empty() {
        let off = "workflow-level executor plugins are disabled in the controller: set ARGO_WORKFLOW_LEVEL_EXECUTOR_PLUGINS=true";
        return if switches.workflow_plugins { Ok(spec.executor_plugins.clone()) } else { Err(off.to_owned()) };
    }
    if !switches.config_map_plugins {
        return Err("executor plugins are disabled in the controller: set ARGO_EXECUTOR_PLUGINS=true".to_owned());
    }
    let (mut plugins, mut faults) = (BTreeMap::new(), Vec::new());
    for namespace in [cx.settings.config_map.namespace.as_str(), &cx.key.namespace] {
        for plugin in cx.shelf.view(namespace).config_maps().filter_map(plugin_of) {
            match plugin {
                Ok(plugin) => drop(plugins.insert(plugin.metadata.name.clone(), plugin)),
                Err(why) => faults.extend((!faults.contains(&why)).then_some(why)),
            }
        }
    }
    if plugins.is_empty() {
        faults.insert(0, format!("no ConfigMap of the type {PLUGIN_TYPE} gives a plugin to execute the template"));
        return Err(faults.join("; "));
    }
    faults.into_iter().for_each(|why| cx.warn(format!("an executor plugin is left out: {why}")));
    Ok(plugins.into_values().collect())
}
