//! What a set decides of an app: its spec, labels, annotations and finalizers, but for what is preserved or ignored.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tiphys_api::cd::names::{annotation, finalizer};
use tiphys_api::cd::{Application, ApplicationSource, ApplicationSpec, SyncPolicy};
use tiphys_api::json::Json;

use super::Facts;
use crate::diff;

/// Requests and state that others keep on an app.
const OTHERS_ANNOTATIONS: [&str; 4] = [
    annotation::DELETION_APPROVED,
    annotation::REFRESH,
    "argocd.argoproj.io/hydrate",
    "notified.notifications.argoproj.io",
];
const HOOK_FINALIZERS: [&str; 2] = [finalizer::PRE_DELETE, finalizer::POST_DELETE];

/// Under RollingSync the set starts every sync, so the app's own automation is turned off.
pub(super) fn wanted(generated: &Application, is_rolling: bool) -> Application {
    let mut spec = normalized(&generated.spec);
    if is_rolling && let Some(automated) = spec.sync_policy.as_mut().and_then(|policy| policy.automated.as_mut()) {
        automated.enabled = Some(false);
    }
    Application { metadata: generated.metadata.clone(), spec, ..Application::default() }
}

/// Those parts as they are, and as they should be.
pub(super) fn compare(facts: Facts<'_>, live: &Application, mut wanted: Application) -> Result<(Value, Value), String> {
    let (own, global) = (facts.set.spec.preserved_fields.clone().unwrap_or_default(), facts.settings);
    let annotations = own.annotations.iter().chain(&global.preserved_annotations).map(String::as_str);
    preserve(
        annotations.chain(OTHERS_ANNOTATIONS),
        live.metadata.annotations.as_ref(),
        &mut wanted.metadata.annotations,
    );
    let labels = own.labels.iter().chain(&global.preserved_labels).map(String::as_str);
    preserve(labels, live.metadata.labels.as_ref(), &mut wanted.metadata.labels);
    wanted.metadata.finalizers = Some(finalizers(live, &wanted));

    let (from, to) = (decided(live), decided(&wanted));
    let rules = facts.set.spec.ignore_application_differences.iter();
    let rules: Vec<_> = rules.filter(|rule| rule.name.is_empty() || rule.name == live.name()).collect();
    if rules.is_empty() {
        return Ok((from, to));
    }
    let pointers = rules.iter().flat_map(|rule| rule.json_pointers.clone()).collect();
    let jq_paths = rules.iter().flat_map(|rule| rule.jq_path_expressions.clone()).collect();
    let overlaid = diff::with_ignored(&to, &from, pointers, jq_paths).map_err(|error| error.to_string())?;
    Ok((from, decided(&Application::from_json(overlaid).map_err(|error| error.to_string())?)))
}

fn preserve<'k>(
    keys: impl Iterator<Item = &'k str>,
    live: Option<&BTreeMap<String, String>>,
    wanted: &mut Option<BTreeMap<String, String>>,
) {
    let present = keys.filter_map(|key| live?.get_key_value(key));
    wanted.get_or_insert_default().extend(present.map(|(key, value)| (key.clone(), value.clone())));
}

/// In their live order, so that the order alone is never a difference.
fn finalizers(live: &Application, wanted: &Application) -> Vec<String> {
    let is_kept = |name: &&String| wanted.has_finalizer(name) || HOOK_FINALIZERS.iter().any(|it| name.starts_with(it));
    let added = wanted.metadata.finalizers.iter().flatten().filter(|name| !live.has_finalizer(name));
    live.metadata.finalizers.iter().flatten().filter(is_kept).chain(added).cloned().collect()
}

fn decided(app: &Application) -> Value {
    let metadata = app.metadata.clone();
    let mut json = Application { spec: normalized(&app.spec), ..Application::default() }.to_json();
    json["metadata"] = json!({
        "labels": metadata.labels.unwrap_or_default(),
        "annotations": metadata.annotations.unwrap_or_default(),
        "finalizers": metadata.finalizers.unwrap_or_default(),
    });
    json
}

/// As Argo CD's controllers store a spec.
fn normalized(spec: &ApplicationSpec) -> ApplicationSpec {
    ApplicationSpec {
        project: spec.project_name().to_owned(),
        source: spec.source.clone().map(ApplicationSource::normalized),
        sources: spec.sources.iter().cloned().map(ApplicationSource::normalized).collect(),
        sync_policy: spec.sync_policy.clone().filter(|policy| *policy != SyncPolicy::default()),
        ..spec.clone()
    }
}
