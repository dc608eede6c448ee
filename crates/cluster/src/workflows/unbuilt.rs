//! Argo's features that the controller does not have yet. Asking for one gives a warning that names it.

use tiphys_api::workflow::Workflow;

pub(super) const CONFIG_KEYS: &[&str] = &[
    "artifactDrivers",
    "columns",
    "disableAgentPodCreation",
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
];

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
        (
            "synchronization across workflows (locks hold within this one)",
            spec.synchronization.is_some() || templates().any(|template| template.synchronization.is_some()),
        ),
        ("saving memoized results for other workflows", templates().any(|template| template.memoize.is_some())),
    ];
    features.into_iter().filter_map(|(name, is_asked)| is_asked.then_some(name)).collect()
}
