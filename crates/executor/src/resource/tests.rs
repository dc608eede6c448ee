//! Against a stand-in for kubectl, which records its arguments and prints scripted answers.

use std::fs;
use std::process::Command;
use std::sync::Arc;

use serde_json::json;
use tiphys_api::json::Json;
use tiphys_api::workflow::Template;

use super::*;
use crate::Secrets;

const STAND_IN: &str = r#"#!/bin/sh
cd "$(dirname "$0")"
echo "$*" >> calls
for argument; do case $argument in --filename=*) cat "${argument#*=}" > manifest;; esac; done
answer=answer-$(grep -c '' calls)
if grep -q '^Error' "$answer"; then cat "$answer" >&2; exit 1; fi
cat "$answer"
"#;

struct NoSecrets;

impl Secrets for NoSecrets {
    fn secret(&self, _: &str, _: &str) -> Result<Vec<u8>, String> {
        Err("none".into())
    }
}

struct Outcome {
    values: Result<Vec<String>, String>,
    /// Each call's arguments after the context, with the manifest's path as `FILE`.
    calls: Vec<String>,
    manifest: String,
}

async fn run(template: Value, answers: &[&str]) -> Outcome {
    let home = tempfile::tempdir().unwrap();
    let program = home.path().join("kubectl");
    // Written by another process: a file that this one had open while a parallel test forked could not be executed.
    let write = ["-c", r#"printf %s "$1" > "$0" && chmod +x "$0""#];
    assert!(Command::new("sh").args(write).arg(&program).arg(STAND_IN).status().unwrap().success());
    for (index, answer) in answers.iter().enumerate() {
        fs::write(home.path().join(format!("answer-{}", index + 1)), answer).unwrap();
    }
    let task = Task { template: Template::from_json(template).unwrap(), capture_result: false };
    let executor = Executor::new(home.path().join("artifacts"), Arc::new(NoSecrets));
    let outputs = executor.run_with(&task, &Kubectl { program: &program, context: "test" }).await;

    let read = |name| fs::read_to_string(home.path().join(name)).unwrap_or_default();
    let tidy = |word: &str| match word.split_once('=') {
        Some((flag, path)) if path.ends_with("manifest.yaml") => format!("{flag}=FILE"),
        _ => word.to_owned(),
    };
    let tidy_call =
        |call: &str| call.strip_prefix("--context=test ").unwrap().split(' ').map(tidy).collect::<Vec<_>>().join(" ");
    let values =
        outputs.map(|outputs| outputs.parameters.into_iter().filter_map(|parameter| parameter.value).collect());
    Outcome {
        values: values.map_err(|error| error.to_string()),
        calls: read("calls").lines().map(tidy_call).collect(),
        manifest: read("manifest"),
    }
}

fn job(status: Value) -> String {
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "pi", "namespace": "ns"}, "status": status})
        .to_string()
}

fn create_job() -> Value {
    json!({
        "action": "create", "manifest": "kind: Job", "setOwnerReference": true,
        "successCondition": "status.succeeded > 0", "failureCondition": "status.failed > 3",
    })
}

#[tokio::test]
async fn without_a_context_no_cluster_is_touched() {
    let executor = Executor::new("unused".into(), Arc::new(NoSecrets));
    for context in [None, Some("")] {
        assert!(
            executor.run_resource(&Task::default(), context).await.unwrap_err().to_string().contains("pass --context")
        );
    }
}

#[tokio::test]
async fn an_object_is_watched_until_it_succeeds_and_then_read() {
    let parameters = json!([
        {"name": "a", "valueFrom": {"jsonPath": "{.metadata.name}"}}, {"name": "b", "valueFrom": {"jqFilter": ".status.pods[1]"}},
    ]);
    let (new, done) = (job(json!({})), job(json!({"succeeded": 1, "pods": ["x", "y"]})));
    let template = json!({"resource": create_job(), "outputs": {"parameters": parameters}});
    let outcome = run(template, &[&new, &new, "Error: connection refused", &done, "pi", &done]).await;
    assert_eq!(outcome.values.unwrap(), ["pi", "y"]);
    assert_eq!(outcome.manifest, "kind: Job");
    assert_eq!(outcome.calls[0], "create --filename=FILE --output=json");
    assert_eq!(outcome.calls[4], "get --output=jsonpath={.metadata.name} --namespace=ns -- Job.v1.batch/pi");
}

#[tokio::test]
async fn the_wait_ends_when_the_failure_condition_holds_or_the_object_is_gone() {
    let both = job(json!({"succeeded": 1, "failed": 4}));
    let outcome = run(json!({"resource": create_job()}), &[&both, &both]).await;
    assert_eq!(outcome.values.unwrap_err(), "failure condition 'status.failed>3' evaluated true");
    let outcome = run(json!({"resource": create_job()}), &[&both, "Error from server (NotFound): pi"]).await;
    assert!(outcome.values.unwrap_err().starts_with("The resource has been deleted"));
}

#[tokio::test]
async fn each_action_gets_the_arguments_that_argo_gives_it() {
    for (resource, call) in [
        (
            json!({"action": "delete", "flags": ["job", "$(x);", "-nfleet"]}),
            "delete --ignore-not-found job $(x); -nfleet --output=name",
        ),
        (
            json!({"action": "patch", "manifest": "kind: Job", "flags": ["-n", "ns"]}),
            "patch --type=strategic --patch-file=FILE -n ns --filename=FILE --output=json",
        ),
        (
            json!({"action": "patch", "mergeStrategy": "merge", "manifest": "spec: {}", "flags": ["job", "pi"]}),
            "patch --type=merge --patch-file=FILE job pi --output=json",
        ),
    ] {
        assert_eq!(run(json!({"resource": resource}), &[""]).await.calls, [call]);
    }
}

#[tokio::test]
async fn a_manifest_may_come_from_an_artifact_and_an_absent_object_gives_defaults() {
    let template = json!({
        "inputs": {"artifacts": [{"name": "m", "path": "/m.yaml", "raw": {"data": "kind: Job"}}]},
        "resource": {"action": "get", "manifestFrom": {"artifact": {"name": "m"}}, "flags": ["--ignore-not-found"]},
        "outputs": {"parameters": [{"name": "a", "valueFrom": {"jsonPath": "{.a}", "default": "none"}}]},
    });
    let outcome = run(template, &[""]).await;
    assert_eq!((outcome.manifest.as_str(), outcome.values.unwrap()), ("kind: Job", vec!["none".to_owned()]));
}

#[tokio::test]
async fn what_cannot_be_done_is_refused_before_kubectl_runs() {
    let with_flag = |flag: &str| json!({"resource": {"action": "get", "flags": [flag]}});
    let jq = json!({"parameters": [{"name": "a", "valueFrom": {"jqFilter": ".items[]"}}]});
    for (template, cause) in [
        (with_flag("--context=other"), "flag --context is not allowed"),
        (with_flag("--client_key"), "flag --client-key is not allowed"),
        (with_flag("-ojsonpath-file=x"), "flag --output is not allowed"),
        (with_flag("-Rf"), "flag -f is not allowed"),
        (json!({"resource": {"action": "exec", "flags": ["pi"]}}), "is not one of"),
        (json!({"resource": {"action": "get"}}), "at least one of flags or manifest"),
        (
            json!({"resource": {"action": "delete", "flags": ["job"], "successCondition": "a"}}),
            "not supported for delete",
        ),
        (json!({"resource": {"action": "get", "flags": ["job"], "successCondition": "a >= 1"}}), "failed to parse"),
        (json!({"resource": create_job(), "outputs": jq}), "only plain paths"),
    ] {
        let outcome = run(template, &[]).await;
        assert!(outcome.calls.is_empty());
        assert!(outcome.values.as_ref().unwrap_err().contains(cause), "{:?}", outcome.values);
    }
}
