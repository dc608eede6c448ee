//! Health, by rule and by script.

mod fixtures;
mod rules;
mod scripts;

use jiff::Timestamp;
use serde_json::{Value, json};
use tiphys_api::cd::HealthStatusCode::{self, Degraded, Healthy, Missing, Progressing, Suspended, Unknown};
use tiphys_api::manifest;
use tiphys_gitops::health::{self, Checks, Health, Member};
use tiphys_gitops::resource::Resource;

/// An object named `web`, from its API version and kind, and the fields of a YAML flow map.
fn object(kind: &str, fields: &str) -> Value {
    let (api_version, kind) = kind.rsplit_once('/').unwrap();
    let mut object = manifest::parse_value(&format!("{{{fields}}}")).unwrap();
    (object["apiVersion"], object["kind"]) = (json!(api_version), json!(kind));
    object["metadata"]["name"] = json!("web");
    object
}

fn judge(checks: &Checks, kind: &str, fields: &str) -> Option<Health> {
    checks.health(&object(kind, fields), Timestamp::UNIX_EPOCH)
}

#[test]
fn a_deleted_object_is_progressing_unless_it_is_a_hook_that_waits_to_be_read() {
    let deleted = "deletionTimestamp: '2030-01-01T00:00:00Z'";
    let pending = Some(Health::new(Progressing, "Pending deletion"));
    assert_eq!(judge(&Checks::default(), "v1/ConfigMap", &format!("metadata: {{{deleted}}}")), pending);
    let held =
        format!("metadata: {{{deleted}, finalizers: [argocd.argoproj.io/hook-finalizer]}}, status: {{phase: Failed}}");
    assert_eq!(judge(&Checks::default(), "v1/Pod", &held), Some(Degraded.into()));
}

#[test]
fn an_app_is_as_healthy_as_the_worst_that_counts() {
    let resource = |kind, fields| Resource::new(&object(kind, fields)).unwrap();
    let plain = resource("apps/v1/Deployment", "");
    let ignored = resource("v1/Pod", "metadata: {annotations: {argocd.argoproj.io/ignore-healthcheck: 'true'}}");
    let child = resource("argoproj.io/v1alpha1/Application", "");
    let live = |object, status: HealthStatusCode| Member::Live { object, status: Some(status) };

    let order = [Healthy, Suspended, Progressing, Missing, Degraded, Unknown];
    for (better, worse) in order.into_iter().zip(order.into_iter().skip(1)) {
        assert_eq!(health::of_app([live(&plain, better), live(&plain, worse), live(&plain, better)]), worse);
    }
    assert_eq!(health::of_app([]), Healthy);
    assert_eq!(health::of_app([Member::Absent, Member::Absent]), Missing);
    assert_eq!(health::of_app([Member::Absent, Member::Live { object: &plain, status: None }]), Healthy);
    assert_eq!(health::of_app([Member::Absent, live(&ignored, Degraded)]), Healthy);
    assert_eq!(health::of_app([live(&child, Unknown), live(&child, Missing)]), Healthy);
    assert_eq!(health::of_app([live(&child, Degraded)]), Degraded);
}

#[test]
fn a_claim_waits_for_its_consumer_only_until_a_pod_is_scheduled() {
    let class = |fields: &str| {
        let claim = object("v1/PersistentVolumeClaim", &format!("spec: {{storageClassName: local}}, {fields}"));
        health::pending_claim_class(&claim).map(str::to_owned)
    };
    assert_eq!(class("status: {phase: Pending}").as_deref(), Some("local"));
    assert_eq!(class("status: {phase: Bound}"), None);
    assert_eq!(
        class("status: {phase: Pending}, metadata: {annotations: {volume.kubernetes.io/selected-node: a}}"),
        None
    );
}
