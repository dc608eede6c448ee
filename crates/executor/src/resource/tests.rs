//! What is decided without a cluster. The actions themselves are tested on a real one.

use std::sync::Arc;

use tiphys_api::json::Json;
use tiphys_api::workflow::Template;

use super::*;
use crate::Secrets;

const JOB: &str = "{apiVersion: batch/v1, kind: Job, metadata: {name: pi}}";

struct NoSecrets;

impl Secrets for NoSecrets {
    fn secret(&self, _: &str, _: &str) -> Result<Vec<u8>, String> {
        Err("none".into())
    }
}

fn subjects(template: Value) -> Result<Vec<Subject>, String> {
    let template = Template::from_json(template).unwrap();
    let (resource, owner) = (template.resource.unwrap(), OwnerReference { uid: "u-1".into(), ..Default::default() });
    let job = Job::new(&resource, &resource.manifest, &template.outputs.parameters, Some(&owner));
    job.map(|job| job.subjects).map_err(|error| error.to_string())
}

#[tokio::test]
async fn without_a_context_no_cluster_is_touched() {
    let executor = Executor::new("unused".into(), Arc::new(NoSecrets));
    for context in [None, Some("")] {
        let refusal = executor.run_resource(&Task::default(), context).await.unwrap_err();
        assert!(refusal.to_string().contains("pass --context"));
    }
}

#[test]
fn flags_name_objects_in_each_of_kubectls_forms() {
    let of = |flags: &[&str]| subjects(json!({"resource": {"action": "delete", "flags": flags}})).unwrap();
    let named = |kind: &str, name: &str| Subject::Named { kind: kind.into(), name: name.into(), patch: Value::Null };
    assert_eq!(of(&["job", "a", "b"]), [named("job", "a"), named("job", "b")]);
    assert_eq!(of(&["job/a", "cm/b"]), [named("job", "a"), named("cm", "b")]);
    assert_eq!(of(&["job,cm", "-l", "a=b"]), ["job", "cm"].map(|kind| Subject::Selected { kind: kind.into() }));
}

#[test]
fn every_document_gets_the_owner_if_that_is_asked_for() {
    for asked in [false, true] {
        let resource =
            json!({"action": "create", "manifest": format!("{JOB}\n---\n{JOB}"), "setOwnerReference": asked});
        let is_owned =
            |subject| matches!(subject, Subject::Object(job) if job["metadata"]["ownerReferences"][0]["uid"] == "u-1");
        assert_eq!(
            Vec::from_iter(subjects(json!({"resource": resource})).unwrap().into_iter().map(is_owned)),
            [asked; 2]
        );
    }
}

#[test]
fn what_cannot_be_done_is_refused_before_the_cluster_changes() {
    let create = json!({"action": "create", "manifest": JOB});
    let output =
        |from: Value| json!({"resource": create, "outputs": {"parameters": [{"name": "a", "valueFrom": from}]}});
    let only = |resource: Value| json!({"resource": resource});
    for (template, cause) in [
        (only(json!({"action": "exec", "flags": ["pi"]})), "is not one of"),
        (only(json!({"action": "get"})), "at least one of flags or manifest"),
        (only(json!({"action": "get", "flags": ["job", "--context=other"]})), "flag --context is not supported"),
        (only(json!({"action": "delete", "flags": ["job", "--selector", ""]})), "no name was specified"),
        (only(json!({"action": "delete", "flags": ["job", "a"], "successCondition": "a"})), "not supported for delete"),
        (only(json!({"action": "get", "flags": ["job"], "successCondition": "a >= 1"})), "failed to parse"),
        (only(json!({"action": "patch", "mergeStrategy": "json", "manifest": "[]"})), "names no object"),
        (only(json!({"action": "apply", "manifest": format!("{JOB}\n---\nkind: Job")})), "has no apiVersion"),
        (only(json!({"action": "apply", "manifest": "[1]"})), "has no apiVersion"),
        (output(json!({"jqFilter": ".a |"})), "output parameter 'a': jqFilter"),
        (output(json!({"jsonPath": "{.a"})), "output parameter 'a': jsonPath"),
    ] {
        let refusal = subjects(template).unwrap_err();
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[tokio::test]
async fn a_manifest_from_an_artifact_is_limited_in_size() {
    let folder = tempfile::tempdir().unwrap();
    let executor = Executor::new(folder.path().into(), Arc::new(NoSecrets));
    for (bytes, expected) in [(16 << 20, Ok(16 << 20)), ((16 << 20) + 1, Err(true))] {
        let inputs = json!({"artifacts": [{"name": "m", "raw": {"data": " ".repeat(bytes)}}]});
        let resource = json!({"manifestFrom": {"artifact": {"name": "m"}}});
        let template = Template::from_json(json!({"inputs": inputs, "resource": resource})).unwrap();
        let task = Task { template, ..Task::default() };
        let read = executor.manifest(&task, task.template.resource.as_deref().unwrap()).await;
        assert_eq!(
            read.map(|text| text.len()).map_err(|error| error.to_string().contains("limit of 16 MiB")),
            expected
        );
    }
}
