//! Argo's features that the controller does not have yet. Asking for one gives a warning that names it.

use serde_json::Value;
use tiphys_api::workflow::Workflow;

pub(super) const CONFIG_KEYS: &[&str] = &[
    "artifactDrivers",
    "columns",
    "disableAgentPodCreation",
    "failedPodRestart",
    "initialDelay",
    "initlessPod",
    "kubeConfig",
    "links",
    "metricsConfig",
    "namespaceParallelism",
    "navColor",
    "parallelism",
    "podSpecLogStrategy",
    "resourceRateLimit",
    "sso",
    "synchronization",
    "telemetryConfig",
    "workflowDefaults",
    "workflowRestrictions",
];

/// Fields of a spec without which its pods may have more rights than the administrator meant.
const CONFINING_FIELDS: [&str; 6] = [
    "automountServiceAccountToken",
    "executor",
    "podSpecPatch",
    "securityContext",
    "serviceAccountName",
    "templateDefaults",
];

/// The path of a setting under this key of the config that it would be unsafe to run without.
pub(super) fn security_setting(key: &str, value: &Value) -> Option<String> {
    let (path, fields, names): (_, _, &[&str]) = match key {
        "workflowRestrictions" => ("workflowRestrictions", value, &[]),
        "workflowDefaults" => ("workflowDefaults.spec", &value["spec"], &CONFINING_FIELDS),
        _ => return None,
    };
    let mut given = fields.as_object()?.iter().filter(|(_, value)| !value.is_null() && *value != "");
    given.find(|(name, _)| names.is_empty() || names.contains(&name.as_str())).map(|(name, _)| format!("{path}.{name}"))
}

pub(super) fn warning(features: &[impl AsRef<str>]) -> Option<String> {
    let names: Vec<_> = features.iter().map(AsRef::as_ref).collect();
    (!names.is_empty()).then(|| format!("not built yet, so without effect: {}", names.join(", ")))
}

/// Those that a run asks for, once its templates are stored in its status.
pub(super) fn asked_by(workflow: &Workflow) -> Vec<&'static str> {
    let spec = workflow.status.stored_workflow_template_spec.as_deref().unwrap_or(&workflow.spec);
    let templates = || spec.templates.iter().chain(workflow.status.stored_templates.values());
    let features = [
        ("priority", spec.priority.is_some()),
        ("executorPlugins", !spec.executor_plugins.is_empty()),
        (
            "synchronization across workflows (locks hold within this one)",
            spec.synchronization.is_some() || templates().any(|template| template.synchronization.is_some()),
        ),
        ("saving memoized results for other workflows", templates().any(|template| template.memoize.is_some())),
    ];
    features.into_iter().filter_map(|(name, is_asked)| is_asked.then_some(name)).collect()
}
