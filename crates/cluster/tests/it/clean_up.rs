//! Pod GC, TTL, retention, history limits and artifact GC.

use jiff::SignedDuration;
use serde_json::{Value, json};
use tiphys_api::names::label;
use tiphys_cluster::seam::{Address, ApiError, Failure, Kind};
use tiphys_cluster::workflows::archiving;

use crate::model::{Weather, merge};
use crate::world::{NAMESPACE, World, address, for_each_seed, spec};

const FINALIZER: &str = "workflows.argoproj.io/artifact-gc";

fn pass(world: &mut World, seconds: i64) {
    world.model.pass(SignedDuration::from_secs(seconds));
}

fn names(world: &World, kind: Kind) -> Vec<String> {
    world.model.server.all(kind).into_iter().map(|(address, _)| address.name).collect()
}

/// A workflow that has just finished, under any controller.
fn finished(world: &mut World, name: &str, phase: &str, more: &Value) {
    let status = json!({"phase": phase, "finishedAt": format!("{:.0}", world.model.server.now)});
    let mut workflow = json!({"metadata": {"labels": {label::COMPLETED: "true"}}, "spec": {}, "status": status});
    merge(&mut workflow, more);
    world.create(Kind::WORKFLOW, name, workflow);
}

#[test]
fn each_strategy_of_pod_gc_deletes_its_pods_even_across_a_crash() {
    let cases = [
        ("strategy: OnPodCompletion", "fail", vec![]),
        ("strategy: OnPodSuccess", "fail", vec!["fail"]),
        ("strategy: OnWorkflowCompletion", "fail", vec![]),
        ("strategy: OnWorkflowSuccess", "fail", vec!["fail", "ok"]),
        ("strategy: OnWorkflowSuccess", "ok", vec![]),
        ("strategy: OnPodCompletion, labelSelector: {matchLabels: {absent: x}}", "ok", vec!["ok", "ok"]),
    ];
    for_each_seed(0..4, |seed| {
        for (gc, last, kept) in &cases {
            let mut world = World::new(seed, Weather::ROUGH);
            let steps = format!("[[{{name: a, template: ok}}], [{{name: b, template: {last}}}]]");
            world.submit("w", &format!("{{podGC: {{{gc}}}, templates: [{{name: main, steps: {steps}}}]}}"));
            world.dawdle(60);
            world.restart();
            world.ends("w", if *last == "ok" { "Succeeded" } else { "Failed" });
            world.tidies_up();
            pass(&mut world, 60);
            let pods = world.model.server.all(Kind::POD);
            assert_eq!(
                pods.iter().map(|(at, _)| at.name.split('-').nth(1).unwrap()).collect::<Vec<_>>(),
                *kept,
                "{gc}"
            );
            assert!(pods.iter().all(|(_, pod)| pod["metadata"]["labels"]["tiphys.dev/clean-up"].is_null()));
            world.assert_no_step_ran_twice();
        }
    });
}

#[test]
fn a_pod_stays_for_its_delay_and_until_its_workflow_ends_if_asked() {
    let mut world = World::calm();
    world.configure("podGCDeleteDelayDuration: 10m");
    let templates = "templates: [{name: main, steps: [[{name: a, template: ok}], [{name: b, template: gate}]]}, \
                     {name: gate, suspend: {duration: 1h}}]";
    for (name, gc) in [
        ("by-config", "strategy: OnPodSuccess"),
        ("by-spec", "strategy: OnPodSuccess, deleteDelayDuration: 20m"),
        ("by-workflow", "strategy: OnWorkflowSuccess"),
    ] {
        world.submit(name, &format!("{{podGC: {{{gc}}}, {templates}}}"));
    }
    world.until(|world| {
        let pods = world.model.server.all(Kind::POD);
        pods.iter().filter(|(_, pod)| pod["metadata"]["labels"][label::COMPLETED] == "true").count() == 3
    });
    for (minutes, left) in [(9, 3), (2, 2), (10, 1), (48, 1), (2, 0)] {
        world.restart();
        pass(&mut world, minutes * 60);
        assert_eq!(world.count(Kind::POD), left);
    }
}

#[test]
fn a_workflow_goes_when_the_ttl_of_its_phase_is_over_unless_it_is_retried() {
    let mut world = World::calm();
    let ttl =
        json!({"ttlStrategy": {"secondsAfterSuccess": 10, "secondsAfterFailure": 20, "secondsAfterCompletion": 30}});
    for (name, phase) in [("a", "Succeeded"), ("b", "Failed"), ("c", "Error"), ("retried", "Failed")] {
        finished(&mut world, name, phase, &json!({"spec": ttl}));
    }
    finished(&mut world, "d", "Error", &json!({"status": {"storedWorkflowTemplateSpec": ttl}}));
    finished(&mut world, "kept", "Succeeded", &json!({}));
    pass(&mut world, 9);
    assert_eq!(world.count(Kind::WORKFLOW), 6);
    pass(&mut world, 2);
    assert_eq!(names(&world, Kind::WORKFLOW), ["b", "c", "d", "kept", "retried"]);
    let status = json!({"phase": null, "finishedAt": null});
    let waiting = spec("{templates: [{name: main, suspend: {}}]}");
    world
        .edit("retried", &json!({"metadata": {"labels": {label::COMPLETED: null}}, "spec": waiting, "status": status}));
    pass(&mut world, 10);
    assert_eq!(names(&world, Kind::WORKFLOW), ["c", "d", "kept", "retried"]);
    pass(&mut world, 10);
    assert_eq!(names(&world, Kind::WORKFLOW), ["kept", "retried"]);
}

#[test]
fn retention_keeps_the_newest_of_each_phase() {
    let mut world = World::calm();
    for name in ["a", "b", "c"] {
        for phase in ["Succeeded", "Failed", "Error"] {
            finished(&mut world, &format!("{}-{name}", phase.to_lowercase()), phase, &json!({}));
        }
        pass(&mut world, 5);
    }
    world.configure("retentionPolicy: {completed: 2, failed: 1}");
    pass(&mut world, 5);
    assert_eq!(names(&world, Kind::WORKFLOW), ["failed-c", "succeeded-b", "succeeded-c"]);
    assert!(world.events("ConfigWarning")[0].contains("retentionPolicy.errored is not set"));
}

#[test]
fn no_rule_deletes_a_workflow_that_awaits_the_archive() {
    let mut world = World::calm();
    world.configure("retentionPolicy: {completed: 9, failed: 9, errored: 0}");
    let cron = json!({"schedule": "@yearly", "failedJobsHistoryLimit": 0, "workflowSpec": {}});
    world.create(Kind::CRON, "job", json!({"spec": cron}));
    let uid = &world.model.server.get(&Kind::CRON.at(NAMESPACE, "job")).unwrap()["metadata"]["uid"];
    let owner = json!({"ownerReferences": [{"kind": "CronWorkflow", "name": "job", "uid": uid, "controller": true}]});
    let rules = [
        ("Succeeded", json!({"spec": {"ttlStrategy": {"secondsAfterSuccess": 0}}})),
        ("Failed", json!({"metadata": owner})),
        ("Error", json!({})),
    ];
    for (phase, mut more) in rules {
        merge(&mut more, &json!({"metadata": {"labels": {archiving::LABEL: archiving::PENDING}}}));
        finished(&mut world, &phase.to_lowercase(), phase, &more);
    }
    // With no database in the config, the archivist soon lets them go.
    pass(&mut world, 25);
    let deletions = world.model.server.log.iter().filter(|entry| entry.new.is_none());
    let labels: Vec<_> =
        deletions.map(|it| &it.old.as_ref().unwrap()["metadata"]["labels"][archiving::LABEL]).collect();
    assert_eq!(labels, [&Value::Null; 3]);
    assert_eq!(world.model.requests.iter().filter(|it| it.to_string().starts_with("delete Workflow ")).count(), 3);
}

/// A finished workflow with the finalizer, whose artifacts go at its end, at its deletion and never.
fn with_artifacts(world: &mut World, gc: &Value) {
    let artifact =
        |name: &str, gc: Value| json!({"name": name, "s3": {"key": format!("keys/{name}")}, "artifactGC": gc});
    let artifacts = json!([
        artifact("early", json!({})),
        artifact("late", json!({"strategy": "OnWorkflowDeletion", "serviceAccountName": "own"})),
        artifact("kept", json!({"strategy": "Never"})),
    ]);
    let node = |id: &str| json!({"id": id, "name": id, "type": "Pod", "outputs": {"artifacts": artifacts}});
    let mut hit = node("hit");
    hit["memoizationStatus"] = json!({"hit": true, "key": "k", "cacheName": "c"});
    let mut copied = node("copied");
    copied["message"] = "original pod: earlier-1".into();
    let repository = json!({"artifactRepository": {"s3": {"endpoint": "store", "bucket": "b"}}});
    let mut workflow = json!({
        "metadata": {"finalizers": [FINALIZER]},
        "spec": {"artifactGC": {
            "strategy": "OnWorkflowCompletion", "serviceAccountName": "common", "podMetadata": {"labels": {"a": "b"}},
        }},
        "status": {"nodes": {"n": node("n"), "hit": hit, "copied": copied}, "artifactRepositoryRef": repository},
    });
    merge(&mut workflow["spec"]["artifactGC"], gc);
    finished(world, "w", "Succeeded", &workflow);
}

/// Ends the one pod that has not ended. Returns it, its service account and the artifacts that it was given.
fn end_collector(world: &mut World, status: &Value) -> (Address, String, Value) {
    pass(world, 60);
    let mut pods = world.model.server.all(Kind::POD);
    pods.retain(|(_, pod)| pod["status"].is_null());
    let [(at, pod)] = &pods[..] else { panic!("{pods:#?}") };
    assert_eq!(pod["metadata"]["labels"]["a"], "b");
    let task: Value = serde_json::from_str(pod["spec"]["containers"][0]["env"][0]["value"].as_str().unwrap()).unwrap();
    world.model.server.patch(at, &json!({"status": status})).unwrap();
    pass(world, 60);
    (at.clone(), pod["spec"]["serviceAccountName"].as_str().unwrap().to_owned(), task["outputs"]["artifacts"].clone())
}

fn delete(world: &mut World) {
    world.edit("w", &json!({"metadata": {"deletionTimestamp": "2026-01-02T04:00:00Z"}}));
}

#[test]
fn artifacts_go_at_their_time_and_the_finalizer_with_the_last() {
    for_each_seed(0..8, |seed| {
        let mut world = World::new(seed, Weather::ROUGH);
        with_artifacts(&mut world, &json!({}));
        let success = json!({"phase": "Succeeded"});
        let address_of = |name: &str| json!([{"name": name, "s3": {"endpoint": "store", "bucket": "b", "key": format!("keys/{name}")}}]);
        let (_, account, artifacts) = end_collector(&mut world, &success);
        assert_eq!((&*account, artifacts), ("common", address_of("early")));
        let artifacts = world.workflow("w")["status"]["nodes"]["n"]["outputs"]["artifacts"].as_array().unwrap();
        assert_eq!(artifacts.iter().map(|it| it["deleted"] == true).collect::<Vec<_>>(), [true, false, false]);
        assert_eq!(world.count(Kind::POD), 0);

        world.model.crash();
        delete(&mut world);
        world.restart();
        let (_, account, artifacts) = end_collector(&mut world, &success);
        assert_eq!((&*account, artifacts), ("own", address_of("late")));
        assert_eq!(world.model.server.get(&address("w")), None);
    });
}

#[test]
fn under_restrictions_a_finished_workflow_cannot_patch_the_pod_that_deletes_its_artifacts() {
    for (config, has_patch) in [("{}", true), ("workflowRestrictions: {templateReferencing: Strict}", false)] {
        let mut world = World::calm();
        world.configure(config);
        world.restart();
        with_artifacts(&mut world, &json!({"podSpecPatch": "hostNetwork: true"}));
        world.until(|world| world.count(Kind::POD) == 1);
        assert_eq!(world.model.server.all(Kind::POD)[0].1["spec"]["hostNetwork"] == true, has_patch);
    }
}

#[test]
fn a_failure_is_a_condition_and_holds_the_workflow_until_another_try_succeeds() {
    let mut world = World::calm();
    with_artifacts(&mut world, &json!({"strategy": "Never"}));
    delete(&mut world);
    let failure =
        json!({"phase": "Failed", "containerStatuses": [{"state": {"terminated": {"message": "no access"}}}]});
    let (pod, ..) = end_collector(&mut world, &failure);
    pass(&mut world, 3600);
    let message = format!("pod {}: no access", pod.name);
    let conditions = json!([{"type": "ArtifactGCError", "status": "True", "message": message}]);
    assert_eq!(world.workflow("w")["status"]["conditions"], conditions);
    assert_eq!(world.events("ArtifactGCFailed"), [message]);

    world.model.server.delete(&pod);
    end_collector(&mut world, &json!({"phase": "Succeeded"}));
    assert_eq!(world.model.server.get(&address("w")), None);
}

#[test]
fn a_pod_that_is_refused_holds_the_workflow_unless_removal_is_forced() {
    let mut world = World::calm();
    with_artifacts(&mut world, &json!({}));
    world.model.server.admission = Some(Box::new(|_, _, _| Err(ApiError::new(Failure::Invalid, "no such account"))));
    delete(&mut world);
    pass(&mut world, 600);
    assert!(world.workflow("w")["status"]["conditions"][0]["message"].as_str().unwrap().ends_with("no such account"));
    assert!(world.model.requests.len() < 300, "{}", world.model.requests.len());
    world.edit("w", &json!({"spec": {"artifactGC": {"forceFinalizerRemoval": true}}}));
    pass(&mut world, 10);
    assert_eq!(world.model.server.get(&address("w")), None);
}
