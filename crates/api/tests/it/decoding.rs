//! From documents and JSON to types.

use serde_json::json;
use tiphys_api::FieldPath;
use tiphys_api::json::Json;
use tiphys_api::k8s::{Container, IntOrString, PodSpec, Secret};
use tiphys_api::workflow::*;

use crate::document;

/// Each problem as `message @ the text at its span`, with its suggestion.
fn problems<T: Json>(text: &str) -> Vec<String> {
    let found = document(text).decode::<T>().problems.into_iter();
    found
        .map(|problem| {
            let severity = if problem.kind.is_warning() { "warning" } else { "error" };
            let hint = problem.kind.suggestion().map(|name| format!(" ({name}?)")).unwrap_or_default();
            format!("{severity}: {problem}{hint} @ {}", &text[problem.span.clone()])
        })
        .collect()
}

#[test]
fn one_pass_reports_every_problem_and_keeps_the_rest() {
    let text = "
name: größe
script:
  imgae: alpine
  sorce: date
  env:
  - {name: A, valeu: b}
  - {name: B, value: c}
  ports: [{containerPort: http}]
  resources: {limits: {memory: 1GB}}
parallelism: many
retryStrategy: {retryPolicy: OnFailur, limit: [1]}
inputs:
  artifacts:
  - {name: a, s3: {buckt: b}}
";
    assert_eq!(
        problems::<Template>(text),
        [
            r#"error: script.imgae: unknown field "imgae" (image?) @ imgae"#,
            r#"error: script.sorce: unknown field "sorce" (source?) @ sorce"#,
            r#"error: script.env[0].valeu: unknown field "valeu" (value?) @ valeu"#,
            r#"error: script.ports[0].containerPort: expected an integer, found the string "http" @ http"#,
            r#"error: script.resources.limits.memory: "1GB" is not a quantity such as 500m, 2 or 64Mi @ 1GB"#,
            r#"error: parallelism: expected an integer, found the string "many" @ many"#,
            r#"error: retryStrategy.retryPolicy: "OnFailur" is not one of OnFailure, OnError, OnTransientError, Always (OnFailure?) @ OnFailur"#,
            "error: retryStrategy.limit: expected an integer or a string, found a list @ [1]",
            r#"error: inputs.artifacts[0].s3.buckt: unknown field "buckt" (bucket?) @ buckt"#,
        ]
    );
    let template = document(text).decode::<Template>().value;
    assert_eq!(template.script.unwrap().container.env.unwrap()[1].value.as_deref(), Some("c"));
    assert_eq!(template.inputs.artifacts[0].name, "a");
}

#[test]
fn the_wrong_case_is_accepted_only_where_argo_accepts_it() {
    let text = "failfast: true\nsteps:\n- - {Name: a, templateRef: {Template: b}}";
    assert_eq!(
        problems::<Template>(text),
        [
            r#"error: failfast: unknown field "failfast" (failFast?) @ failfast"#,
            r#"error: steps[0][0].Name: unknown field "Name" (name?) @ Name"#,
            r#"warning: steps[0][0].templateRef.Template: field "Template" is read as "template" (template?) @ Template"#,
        ]
    );
    assert_eq!(Container::from_json(json!({"WorkingDIR": "/a"})).unwrap().working_dir.as_deref(), Some("/a"));
}

#[test]
fn an_unquoted_scalar_in_a_string_field_is_its_text() {
    let decoded =
        document("name: n\nargs: [1, 1.10, 0755, yes, 1e3]\nenv: [{name: A, value: 5}]").decode::<Container>();
    assert_eq!(decoded.errors().count(), 0);
    assert_eq!(decoded.value.name, "n");
    assert_eq!(decoded.value.args.unwrap(), ["1", "1.10", "0755", "yes", "1e3"]);
    assert_eq!(decoded.value.env.unwrap()[0].value.as_deref(), Some("5"));
}

#[test]
fn a_parameter_takes_any_scalar_in_its_normal_form() {
    let decoded = document("{name: a, value: 1.10, default: yes, enum: [0755, 1e21, x]}").decode::<Parameter>();
    assert_eq!(decoded.errors().count(), 0);
    assert_eq!((decoded.value.value.as_deref(), decoded.value.default.as_deref()), (Some("1.1"), Some("true")));
    assert_eq!(decoded.value.enum_, ["493", "1000000000000000000000", "x"]);
}

#[test]
fn a_parameter_that_yaml_changes_gets_a_warning() {
    assert_eq!(
        problems::<Parameter>("{name: a, value: 3.10, default: 3.9, enum: [7, true, '007']}"),
        ["warning: value: this is read as 3.1; put it in quotes to keep it as written @ 3.10"]
    );
}

#[test]
fn a_list_as_a_parameter_value_is_dropped_with_a_warning() {
    assert_eq!(
        problems::<Parameter>("{name: a, value: [1, 2]}"),
        ["warning: value: a list is read as an empty string; quote it to pass it as text @ [1, 2]"]
    );
}

#[test]
fn the_last_duplicate_key_wins_with_a_warning() {
    let text = "kind: List\nitems:\n- name: a\n- container:\n    image: x\n    'image': y2\n";
    let documents = tiphys_api::manifest::parse(text).documents;
    assert_eq!(documents[0].decode::<Template>().problems, []);
    let decoded = documents[1].decode::<Template>();
    assert_eq!(decoded.value.container.unwrap().image.as_deref(), Some("y2"));
    let [problem] = decoded.problems.try_into().unwrap();
    assert_eq!(problem.to_string(), r#"container.image: duplicate key "image"; the last one wins"#);
    assert_eq!(&text[problem.span], "'image'");
}

#[test]
fn paths_lead_to_spans_in_both_syntaxes() {
    let path = FieldPath::root().key("a").index(1).key("b");
    for text in ["# é\n---\na:\n- 1\n- b: \"é c\"  # note\nz: 0\n", "\n{\"é\": 0, \"a\": [1, {\"b\": \"é c\"}]}"] {
        let document = document(text);
        let location = document.locate(&path);
        assert_eq!(text[location.key.unwrap()].trim_matches('"'), "b");
        assert_eq!((&text[location.value.clone()], location.is_exact), ("\"é c\"", true));
        let ancestor = document.locate(&path.key("absent"));
        assert_eq!((ancestor.value, ancestor.is_exact), (location.value, false));
    }
}

#[test]
fn bare_numbers_are_quantities_and_limits() {
    let template = Template::from_json(json!({
        "container": {"resources": {"limits": {"cpu": 0.5, "memory": 1e3}}},
        "retryStrategy": {"limit": 3.0},
    }))
    .unwrap();
    assert_eq!(template.to_json()["container"]["resources"]["limits"], json!({"cpu": "0.5", "memory": "1000"}));
    assert_eq!(template.retry_strategy.unwrap().limit, Some(IntOrString::Int(3)));
}

#[test]
fn null_and_the_empty_word_are_unset() {
    let value = json!({
        "metadata": {"creationTimestamp": null},
        "spec": {"shutdown": "", "templates": null, "arguments": {"parameters": []}},
        "status": {"phase": "", "progress": "", "startedAt": null},
    });
    let workflow = Workflow::from_json(value).unwrap();
    assert_eq!(workflow, Workflow::default());
    assert_eq!(
        workflow.to_json_string(),
        r#"{"apiVersion":"argoproj.io/v1alpha1","kind":"Workflow","metadata":{},"spec":{}}"#
    );
}

#[test]
fn emptiness_that_means_something_is_written() {
    let value = json!({
        "suspend": {},
        "failFast": false,
        "inputs": {"parameters": [{"name": "p", "value": ""}], "artifacts": [{"name": "a", "raw": {"data": ""}}]},
    });
    assert_eq!(Template::from_json(value.clone()).unwrap().to_json(), value);
}

#[test]
fn json_conversion_lists_unknown_fields_and_refuses_wrong_values() {
    let (_, unknown) = PodSpec::from_json_with_unknown(json!({"metadata": {}, "containers": [{"x": 1}]})).unwrap();
    assert_eq!(unknown.iter().map(ToString::to_string).collect::<Vec<_>>(), ["metadata", "containers[0].x"]);
    let error = Secret::from_json(json!({"data": {"token": "not base64"}})).unwrap_err();
    assert_eq!(error.to_string(), "data.token: the value is not valid base64");
}

#[test]
fn spellings_from_argo_3_are_read_beside_the_new_ones() {
    let cron = CronWorkflow::from_json_with_problems(json!({"spec": {
        "schedule": "@daily",
        "schedules": ["@hourly"],
        "workflowSpec": {"podPriority": 1, "synchronization": {"mutex": {"name": "old"}, "mutexes": [{"name": "new"}]}},
    }}));
    assert_eq!(cron.1, []);
    assert_eq!(cron.0.spec.all_schedules().collect::<Vec<_>>(), ["@hourly", "@daily"]);
    let locks = cron.0.spec.workflow_spec.synchronization.unwrap();
    assert_eq!(locks.all_mutexes().map(|mutex| &mutex.name).collect::<Vec<_>>(), ["new", "old"]);
}

#[test]
fn a_node_stays_small() {
    assert!(size_of::<NodeStatus>() <= 448, "{} bytes", size_of::<NodeStatus>());
}

#[test]
fn an_empty_boxed_part_is_left_out_like_any_other() {
    assert_eq!(tiphys_api::cd::Application::default().to_json().get("status"), None);
}
