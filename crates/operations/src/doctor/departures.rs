//! The departures from Argo Workflows that show in a spec, and that `lint` has no reason to mention.

use serde_json::Value;
use tiphys_api::json::Json;
use tiphys_api::manifest;
use tiphys_api::workflow::Template;
use tiphys_executor::unsupported_flag;

use super::{Gravity, Report, Subject};

const OWN_POD: &str = "there is no agent: each such step gets a pod, whose service account needs the executor's rights";
const PRIVATE_ENTRYPOINT: &str = "it has no command, so unless the config lists its image the controller asks the registry, and `tiphys install` gives it \
     no right to read imagePullSecrets";

/// For a workflow, a template or a CronWorkflow.
pub(super) fn check(object: &Value, report: &mut Report) {
    let subject = Subject::of(object);
    let mut found = |gravity, field: String, message: &str| report.add(gravity, &subject, &field, message);
    let (spec, path) = match &object["spec"]["workflowSpec"] {
        Value::Null => (&object["spec"], "spec"),
        inner => (inner, "spec.workflowSpec"),
    };
    check_part(spec, path, &mut found);
    check_part(&spec["templateDefaults"], &format!("{path}.templateDefaults"), &mut found);
    for (index, template) in items(&spec["templates"]) {
        check_part(template, &format!("{path}.templates[{index}]"), &mut found);
        if spec["imagePullSecrets"][0].is_object()
            && template["container"].is_object()
            && template["container"]["command"].is_null()
        {
            found(Gravity::Different, format!("{path}.templates[{index}].container"), PRIVATE_ENTRYPOINT);
        }
    }
}

/// A spec and a template spell the same things alike.
fn check_part(part: &Value, path: &str, found: &mut dyn FnMut(Gravity, String, &str)) {
    let mut differs = |field: &str, holds: bool, message: &str| {
        if holds {
            found(Gravity::Different, format!("{path}.{field}"), message);
        }
    };
    differs("http", part["http"].is_object(), OWN_POD);
    differs("plugin", part["plugin"].is_object(), OWN_POD);
    let retry = &part["retryStrategy"];
    let waits = retry["backoff"].is_object() && retry["limit"].is_null();
    differs("retryStrategy.backoff", waits, "with no limit, Argo retries at once, and Tiphys waits as this says");
    let patch = part["podSpecPatch"].as_str().and_then(|text| manifest::parse_value(text).ok());
    let has_metadata = patch.is_some_and(|patch| patch["metadata"].is_object());
    differs("podSpecPatch", has_metadata, "Argo drops its metadata, and Tiphys applies the labels and annotations");
    let has_escape = part["script"]["source"].as_str().is_some_and(|source| source.contains("$$"));
    differs("script.source", has_escape, "under Argo the script gets $ for each $$, and under Tiphys it gets both");

    for kind in ["container", "script"] {
        let is_pause =
            |variable: &Value| variable["name"].as_str().is_some_and(|it| it.starts_with("ARGO_DEBUG_PAUSE_"));
        for (index, _) in items(&part[kind]["env"]).filter(|(_, variable)| is_pause(variable)) {
            found(Gravity::Unsupported, format!("{path}.{kind}.env[{index}]"), "debug pauses are not built yet");
        }
    }
    if part["resource"].is_object() {
        let (template, _) = Template::from_json_with_problems(part.clone());
        if let Some(refusal) = template.resource.and_then(|resource| unsupported_flag(&resource)) {
            found(Gravity::Unsupported, format!("{path}.resource.flags"), &refusal.to_string());
        }
    }
    for (group, steps) in items(&part["steps"]) {
        for (index, step) in items(steps) {
            check_part(&step["inline"], &format!("{path}.steps[{group}][{index}].inline"), found);
        }
    }
    for (index, task) in items(&part["dag"]["tasks"]) {
        check_part(&task["inline"], &format!("{path}.dag.tasks[{index}].inline"), found);
    }
}

fn items(list: &Value) -> impl Iterator<Item = (usize, &Value)> {
    list.as_array().into_iter().flatten().enumerate()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_departure_is_found_by_its_path_and_its_harmless_neighbour_is_not() {
        let cron = json!({"kind": "CronWorkflow", "spec": {"workflowSpec": {
            "podSpecPatch": "metadata: {labels: {a: b}}",
            "retryStrategy": {"limit": 2, "backoff": {"duration": "1s"}},
            "imagePullSecrets": [{"name": "registry"}],
            "templates": [
                {"steps": [[{"inline": {"http": {"url": "u"}}}]], "podSpecPatch": "priority: 1"},
                {"script": {"source": "echo $$", "env": [{"name": "A"}, {"name": "ARGO_DEBUG_PAUSE_AFTER"}]}},
                {"resource": {"action": "get", "flags": ["--token=t"]}, "retryStrategy": {"backoff": {}}},
                {"resource": {"action": "get", "flags": ["pods", "-A"]}},
                7,
                {"container": {"image": "private"}},
                {"container": {"image": "private", "command": ["run"]}},
            ],
        }}});
        let mut report = Report::default();
        check(&cron, &mut report);
        let fields: Vec<_> =
            report.findings.iter().filter_map(|it| it.field.strip_prefix("spec.workflowSpec.")).collect();
        let expected = [
            "templates[1].script.env[1]",
            "templates[2].resource.flags",
            "podSpecPatch",
            "templates[0].steps[0][0].inline.http",
            "templates[1].script.source",
            "templates[2].retryStrategy.backoff",
            "templates[5].container",
        ];
        assert_eq!(fields, expected);
    }
}
