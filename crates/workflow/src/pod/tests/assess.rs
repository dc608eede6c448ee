use serde_json::{Value, json};
use tiphys_api::json::Json;
use tiphys_api::k8s::Pod;
use tiphys_api::workflow::NodePhase::{self, Error, Failed, Pending, Running, Succeeded};

use super::typed;
use crate::pod::{Assessment, Expectation, assess};

fn ended(name: &str, code: i32) -> Value {
    let reason = if code == 0 { "Completed" } else { "Error" };
    let at = format!("2027-01-01T00:00:0{}Z", name.len());
    json!({"name": name, "state": {"terminated": {"exitCode": code, "reason": reason, "finishedAt": at}}})
}

fn waiting(name: &str, reason: &str, message: &str) -> Value {
    json!({"name": name, "state": {"waiting": {"reason": reason, "message": message}}})
}

fn running(name: &str, ready: bool) -> Value {
    json!({"name": name, "ready": ready, "state": {"running": {}}})
}

fn assessed(template: &str, status: Value) -> Assessment {
    let pod = json!({"metadata": {"name": "p"}, "spec": {"nodeName": "host"}, "status": status});
    assess(&Pod::from_json(pod).unwrap(), &Expectation::of(&typed(template)))
}

#[track_caller]
fn assert_means(status: Value, phase: NodePhase, message: &str) {
    let assessment = assessed("container: {}", status);
    assert_eq!((assessment.phase, assessment.message.as_str()), (phase, message));
}

fn pod(phase: &str, init: &[Value], containers: &[Value]) -> Value {
    json!({"phase": phase, "initContainerStatuses": init, "containerStatuses": containers, "podIP": "127.0.0.1"})
}

#[test]
fn a_succeeded_pod_gives_its_exit_code_host_and_last_end() {
    let assessment = assessed("container: {}", pod("Succeeded", &[], &[ended("sidecar", 0), ended("main", 0)]));
    let finished_at = "2027-01-01T00:00:07Z".parse().ok();
    let expected = Assessment {
        phase: Succeeded,
        exit_code: Some("0".into()),
        host: "host".into(),
        finished_at,
        ..Assessment::default()
    };
    assert_eq!(assessment, expected);
}

#[test]
fn a_pending_pod_says_what_it_waits_for() {
    let pull = |name| waiting(name, "ErrImagePull", "not found");
    let initializing = [waiting("main", "PodInitializing", "")];
    assert_means(Value::Null, Pending, "");
    assert_means(pod("Pending", &[], &[pull("main")]), Pending, "ErrImagePull: not found");
    assert_means(pod("Pending", &[running("init", false)], &initializing), Pending, "PodInitializing");
    assert_means(pod("Pending", &[pull("init")], &initializing), Pending, "ErrImagePull: not found");
    let conditions = json!([{"type": "PodScheduled", "reason": "Unschedulable", "message": "0/3 nodes"}]);
    assert_means(json!({"phase": "Pending", "conditions": conditions}), Pending, "Unschedulable: 0/3 nodes");
}

#[test]
fn the_users_containers_fail_a_node_and_the_executors_make_it_an_error() {
    let not_started = [waiting("main", "PodInitializing", "")];
    let failed = |containers: &[Value]| pod("Failed", &[ended("init", 0)], containers);
    assert_means(failed(&[ended("a", 3), ended("wait", 1), ended("main", 2)]), Failed, "main: Error (exit code 2)");
    assert_means(failed(&[ended("a", 3), ended("wait", 1), ended("main", 0)]), Error, "wait: Error (exit code 1)");
    assert_means(failed(&[ended("a", 3), ended("wait", 0), ended("main", 0)]), Failed, "a: Error (exit code 3)");
    assert_means(pod("Failed", &[ended("init", 1)], &not_started), Error, "init: Error (exit code 1)");
    assert_means(pod("Failed", &[ended("prepare", 1)], &not_started), Failed, "prepare: Error (exit code 1)");
    assert_means(failed(&not_started), Error, "Pod failed before main container starts due to PodInitializing: ");
}

#[test]
fn a_sidecar_that_was_ended_does_not_fail_the_node() {
    assert_means(pod("Failed", &[], &[ended("main", 0), ended("wait", 0), ended("a", 143)]), Succeeded, "");
    assert_means(pod("Failed", &[], &[ended("main", 0), ended("a", 137)]), Succeeded, "");
    let unreported = pod("Failed", &[], &[ended("main", 0), running("wait", true)]);
    assert_means(unreported, Failed, "pod failed: wait container did not complete successfully");
}

#[test]
fn what_only_the_kubelet_knows_becomes_the_message() {
    let oom = json!({"name": "main", "state": {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}});
    assert_means(pod("Failed", &[], &[oom]), Failed, "main: OOMKilled (exit code 137)");
    assert_means(json!({"phase": "Failed", "reason": "Evicted", "message": "low on memory"}), Failed, "low on memory");
    assert_means(json!({"phase": "Unknown"}), Error, "Unexpected pod phase for p: Unknown");
}

#[test]
fn a_daemon_counts_once_all_its_containers_are_ready_and_fails_if_it_ends() {
    let daemon = |status| {
        let assessment = assessed("{daemon: true, container: {}}", status);
        (assessment.phase, assessment.daemoned, assessment.pod_ip)
    };
    assert_eq!(
        daemon(pod("Running", &[], &[running("wait", true), running("main", false)])),
        (Pending, false, "".into())
    );
    assert_eq!(daemon(pod("Running", &[], &[running("main", true)])), (Running, true, "127.0.0.1".into()));
    assert_eq!(daemon(pod("Succeeded", &[], &[ended("main", 0)])), (Failed, false, "".into()));
}

#[test]
fn each_member_of_a_container_set_has_its_own_phase() {
    let set = "containerSet: {containers: [{name: a}, {name: b}, {name: c}, {name: d}]}";
    let statuses = [ended("wait", 0), ended("a", 0), ended("b", 1), ended("c", 64), running("d", true)];
    let phases = |assessment: &Assessment| assessment.containers.iter().map(|member| member.phase).collect::<Vec<_>>();
    assert_eq!(phases(&assessed(set, pod("Running", &[], &statuses))), [Succeeded, Failed, Error, Running]);
    let failed = assessed(set, pod("Failed", &[], &statuses));
    assert_eq!(phases(&failed), [Succeeded, Failed, Error, Failed]);
    assert_eq!((failed.message.as_str(), failed.exit_code, failed.finished_at), ("b: Error (exit code 1)", None, None));
}

#[test]
fn a_pod_that_fails_because_it_was_deleted_is_an_error() {
    // `main` ends at second 4.
    for (due, phase, message) in [("33", Error, "pod deleted"), ("35", Failed, "main: Error (exit code 143)")] {
        let metadata =
            json!({"deletionTimestamp": format!("2027-01-01T00:00:{due}Z"), "deletionGracePeriodSeconds": 30});
        let deleted = json!({"metadata": metadata, "status": pod("Failed", &[], &[ended("main", 143)])});
        let assessment = assess(&Pod::from_json(deleted).unwrap(), &Expectation::default());
        assert_eq!((assessment.phase, assessment.message.as_str()), (phase, message));
    }
}
