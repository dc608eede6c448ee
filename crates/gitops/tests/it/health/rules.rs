//! The built-in rules, where Argo CD's fixtures do not reach.

use tiphys_api::cd::HealthStatusCode::{self, Degraded, Healthy, Progressing, Suspended, Unknown};
use tiphys_gitops::health::Checks;

use super::judge;

/// Each case is an object's fields, its status, and a part of its message.
#[track_caller]
fn check(kind: &str, cases: &[(&str, HealthStatusCode, &str)]) {
    for &(fields, status, message) in cases {
        let health = judge(&Checks::default(), kind, fields).unwrap();
        assert!(health.status == status && health.message.contains(message), "{fields}: {health:?}");
    }
}

fn conditions(list: &str) -> String {
    format!("status: {{conditions: [{list}]}}")
}

#[test]
fn a_deployment_is_healthy_once_its_rollout_has_ended() {
    let late = conditions("{type: Progressing, reason: ProgressDeadlineExceeded}");
    check(
        "apps/v1/Deployment",
        &[
            ("spec: {paused: true}", Suspended, "Deployment is paused"),
            (&late, Degraded, "Deployment \"web\" exceeded its progress deadline"),
            (&format!("metadata: {{generation: 2}}, {late}"), Progressing, "observed deployment generation less"),
            ("spec: {replicas: 3}, status: {updatedReplicas: 1}", Progressing, "1 out of 3 new replicas"),
            ("status: {replicas: 3, updatedReplicas: 1}", Progressing, "2 old replicas are pending termination"),
            ("status: {updatedReplicas: 2, availableReplicas: 1}", Progressing, "1 of 2 updated replicas"),
            ("spec: {replicas: 1}, status: {replicas: 1, updatedReplicas: 1, availableReplicas: 1}", Healthy, ""),
        ],
    );
}

#[test]
fn a_stateful_set_follows_its_update_strategy() {
    let set = |strategy: &str, status: &str| {
        format!("spec: {{replicas: 3, updateStrategy: {{{strategy}}}}}, status: {{observedGeneration: 1, {status}}}")
    };
    let partition = "rollingUpdate: {partition: 1}";
    check(
        "apps/v1/StatefulSet",
        &[
            ("", Progressing, "spec update to be observed"),
            (&set("", "readyReplicas: 1"), Progressing, "Waiting for 2 pods to be ready"),
            (&set(partition, "readyReplicas: 3, updatedReplicas: 1"), Progressing, "1 out of 2 new pods"),
            (&set(partition, "readyReplicas: 3, updatedReplicas: 2"), Healthy, "partitioned roll out complete: 2"),
            (&set("type: OnDelete", "readyReplicas: 3, updateRevision: b"), Healthy, "has 3 ready pods"),
            (&set("", "readyReplicas: 3, currentRevision: a, updateRevision: b"), Progressing, "at revision b"),
        ],
    );
}

#[test]
fn daemon_sets_and_replica_sets_wait_for_their_pods() {
    check(
        "apps/v1/DaemonSet",
        &[
            ("status: {desiredNumberScheduled: 2}", Progressing, "0 out of 2 new pods have been updated..."),
            ("status: {desiredNumberScheduled: 2, updatedNumberScheduled: 2}", Progressing, "0 of 2 updated pods"),
            ("spec: {updateStrategy: {type: OnDelete}}, status: {desiredNumberScheduled: 2}", Healthy, "0 out of 2"),
        ],
    );
    check(
        "apps/v1/ReplicaSet",
        &[
            ("spec: {replicas: 2}", Progressing, "0 out of 2 new replicas are available"),
            (&conditions("{type: ReplicaFailure, status: 'True', message: quota}"), Degraded, "quota"),
        ],
    );
}

#[test]
fn a_job_is_healthy_only_when_complete_even_after_it_was_resumed() {
    check(
        "batch/v1/Job",
        &[
            ("", Progressing, ""),
            (&conditions("{type: Suspended, status: 'True'}"), Suspended, ""),
            (&conditions("{type: Suspended, status: 'False'}"), Progressing, ""),
            (&conditions("{type: Failed, status: 'True', message: backoff}"), Degraded, "backoff"),
            (&conditions("{type: Complete, status: 'True'}"), Healthy, ""),
        ],
    );
}

#[test]
fn a_pod_is_judged_as_a_server_or_as_a_task() {
    let pod = |policy: &str, status: &str| format!("spec: {{restartPolicy: {policy}}}, status: {{{status}}}");
    let unpulled = "phase: Pending, containerStatuses: [{state: {waiting: {reason: ErrImagePull, message: denied}}}]";
    let ready = "phase: Running, conditions: [{type: Ready, status: 'True'}]";
    let ended = |end| format!("phase: Failed, containerStatuses: [{{name: a, state: {{terminated: {{{end}}}}}}}]");
    check(
        "v1/Pod",
        &[
            (&pod("Always", unpulled), Degraded, "denied"),
            (&pod("Never", unpulled), Progressing, ""),
            (&pod("Always", ready), Healthy, ""),
            (&pod("OnFailure", ready), Progressing, ""),
            (&pod("Always", "phase: Running, containerStatuses: [{lastState: {terminated: {}}}]"), Degraded, ""),
            (&pod("Never", &ended("exitCode: 3")), Degraded, "container \"a\" failed with exit code 3"),
            (&pod("Never", &ended("exitCode: 137, reason: OOMKilled")), Degraded, "OOMKilled"),
            (&pod("Never", "phase: Succeeded"), Healthy, ""),
        ],
    );
}

#[test]
fn an_autoscaler_without_metrics_is_degraded_in_either_version() {
    let list = r#"{"type": "AbleToScale", "status": "True"},
        {"type": "ScalingActive", "status": "False", "reason": "FailedGetResourceMetric", "message": "no metrics"}"#;
    let annotated = format!("metadata: {{annotations: {{autoscaling.alpha.kubernetes.io/conditions: '[{list}]'}}}}");
    check("autoscaling/v1/HorizontalPodAutoscaler", &[(&annotated, Degraded, "no metrics")]);
    check(
        "autoscaling/v2/HorizontalPodAutoscaler",
        &[
            ("", Progressing, "Waiting to Autoscale"),
            (&conditions(list), Degraded, "no metrics"),
            (&conditions("{type: AbleToScale, status: 'True'}"), Healthy, ""),
        ],
    );
}

#[test]
fn the_simpler_kinds_follow_one_field() {
    let (balancer, address) = ("spec: {type: LoadBalancer}", "status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}");
    check(
        "v1/Service",
        &[("", Healthy, ""), (balancer, Progressing, ""), (&format!("{balancer}, {address}"), Healthy, "")],
    );
    check("networking.k8s.io/v1/Ingress", &[("", Progressing, ""), (address, Healthy, "")]);
    check("v1/PersistentVolumeClaim", &[("status: {phase: Lost}", Degraded, ""), ("", Unknown, "")]);
    let down = conditions("{type: Available, status: 'False', reason: MissingEndpoints, message: none}");
    check("apiregistration.k8s.io/v1/APIService", &[(&down, Progressing, "MissingEndpoints: none")]);
    check(
        "argoproj.io/v1alpha1/Workflow",
        &[("", Progressing, ""), ("status: {phase: Error, message: why}", Degraded, "why")],
    );
    assert_eq!(judge(&Checks::default(), "v1/ConfigMap", ""), None);
}

#[test]
fn a_managed_resource_of_crossplane_is_degraded_only_when_it_cannot_sync() {
    let bucket = |ready, synced| {
        conditions(&format!("{{type: Ready, status: '{ready}'}}, {{type: Synced, status: '{synced}'}}"))
    };
    check(
        "s3.aws.upbound.io/v1beta1/Bucket",
        &[
            ("", Progressing, "Waiting for Bucket"),
            (&bucket("False", "True"), Progressing, ""),
            (&bucket("True", "False"), Degraded, ""),
            (&bucket("True", "True"), Healthy, ""),
            (&conditions("{type: Synced, status: 'False', reason: ReconcilePaused}"), Suspended, "ReconcilePaused"),
        ],
    );
    check("aws.upbound.io/v1beta1/ProviderConfig", &[("", Healthy, "")]);
}

#[test]
fn a_status_of_the_wrong_shape_counts_as_none() {
    for status in ["7", "[]", "{conditions: 7}", "{conditions: [7, null, {type: []}]}", "{parents: {}}"] {
        for kind in ["cert-manager.io/v1/Certificate", "gateway.networking.k8s.io/v1/HTTPRoute", "batch/v1/Job"] {
            check(kind, &[(&format!("status: {status}"), Progressing, "")]);
        }
    }
}
