//! Argo's features that the controller does not have yet. Asking for one gives a warning that names it.

pub(super) const CONFIG_KEYS: &[&str] =
    &["artifactDrivers", "disableAgentPodCreation", "initialDelay", "initlessPod", "kubeConfig", "podSpecLogStrategy"];

pub(super) fn warning(features: &[impl AsRef<str>]) -> Option<String> {
    let names: Vec<_> = features.iter().map(AsRef::as_ref).collect();
    (!names.is_empty()).then(|| format!("not built yet, so without effect: {}", names.join(", ")))
}
