//! Waves, definitions, and what is waited for.

use serde_json::{Value, json};

use super::{
    assert_failed, assert_status, commit, marked, message, object, operation, plain_map, uid, unready, workload,
};
use crate::cluster::apps::harness::Cd;
use crate::cluster::harness::merge;

/// Of the kind `Toy`.
fn definition(group: &str, description: &str) -> Value {
    let schema = json!({"type": "object", "description": description, "x-kubernetes-preserve-unknown-fields": true});
    let versions = json!([{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}]);
    let spec = json!({"group": group, "scope": "Namespaced", "names": {"kind": "Toy", "plural": "toys"}, "versions": versions});
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &format!("toys.{group}"), json!({"spec": spec}))
}

#[test]
#[ignore = "needs the test cluster"]
fn scenario_05_a_definition_and_its_instance_sync_together_and_only_the_instance_is_deleted() {
    let cd = Cd::new("sync-definition");
    commit(&cd, [object("new.test/v1", "Toy", "ball", json!({})), definition("new.test", "")]);
    let app = cd.app(json!({}));
    assert!(operation(&app.synced(json!({})))["retryCount"].is_null());
    app.wait_until("Synced", "Healthy");
    assert!(cd.target.find("toys.new.test ball").is_some());

    // In the foreground it would wait until the garbage collector has learnt of the kind, which takes half a minute.
    app.patch(json!({"metadata": {"finalizers": ["resources-finalizer.argocd.argoproj.io/background"]}}));
    app.delete_with_cascade();
    assert_eq!(cd.target.find("toys.new.test ball"), None);
    assert!(cd.target.get("crd toys.new.test")["metadata"]["deletionTimestamp"].is_null());
}

#[test]
#[ignore = "needs the test cluster"]
fn scenario_06_a_definition_too_big_for_the_annotation_syncs_in_every_mode() {
    let cd = Cd::new("sync-big");
    let app = cd.app(json!({}));
    let mut uids = Vec::new();
    for (word, options) in
        [("old ", json!([])), ("old ", json!(["ServerSideApply=true"])), ("new ", json!(["ServerSideApply=true"]))]
    {
        let description = word.repeat(70_000);
        commit(&cd, [definition("big.test", &description)]);
        assert_status(&app.synced(json!({"syncOptions": options})), "Synced");
        let mut live = cd.target.get("crd toys.big.test");
        assert!(live["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["description"] == description);
        assert!(live["metadata"]["annotations"]["kubectl.kubernetes.io/last-applied-configuration"].is_null());
        uids.push(live["metadata"]["uid"].take());
    }
    assert!(uids.iter().all(|uid| *uid == uids[0]), "{uids:?}");
}

#[test]
#[ignore = "needs the test cluster"]
fn scenario_12_prunes_go_in_reverse_wave_order() {
    let cd = Cd::new("sync-prune-order");
    let waves = [1, 2, 3].map(|wave| marked(plain_map(&format!("w{wave}")), &format!("sync-wave={wave}")));
    commit(&cd, waves.into_iter().chain([plain_map("stays")]));
    let app = cd.app(json!({}));
    app.synced(json!({}));
    let staying = uid(&cd, "configmap stays");
    cd.target.patch("configmap w2", json!({"metadata": {"finalizers": ["tiphys.dev/test"]}}));

    commit(&cd, [plain_map("stays")]);
    app.start_sync(json!({"prune": true}));
    app.wait(|app| message(app) == "waiting for deletion of /ConfigMap/w2");
    let is_terminating =
        |name| cd.target.find(&format!("configmap {name}")).map(|map| !map["metadata"]["deletionTimestamp"].is_null());
    assert_eq!(["w1", "w2", "w3"].map(is_terminating), [Some(false), Some(true), None]);

    cd.target.patch("configmap w2", json!({"metadata": {"finalizers": null}}));
    assert_eq!(operation(&app.finished())["phase"], "Succeeded");
    cd.target.wait_until_gone("configmap w1");
    assert_eq!(uid(&cd, "configmap stays"), staying);
}

#[test]
#[ignore = "needs the test cluster"]
fn scenario_15_only_a_later_wave_waits_for_health() {
    let cd = Cd::new("sync-last-wave");
    commit(&cd, [unready("Deployment", "first")]);
    let app = cd.app(json!({}));
    assert_eq!(app.synced(json!({}))["status"]["health"]["status"], "Progressing");
    // Only now, so that it is Progressing for as long as the check above takes.
    cd.target.patch("deployment first", json!({"spec": {"progressDeadlineSeconds": 1}}));
    app.wait_until("Synced", "Degraded");

    commit(&cd, [unready("Deployment", "second"), marked(plain_map("late"), "sync-wave=1")]);
    let waiting = cd.another_app("b", json!({}));
    waiting.start_sync(json!({}));
    waiting.wait(|app| message(app) == "waiting for healthy state of apps/Deployment/second");
    cd.target.patch("deployment second", json!({"spec": {"progressDeadlineSeconds": 1}}));
    assert_failed(&waiting.finished(), "exceeded its progress deadline");
    assert_eq!(cd.target.find("configmap late"), None);
}

#[test]
#[ignore = "needs the test cluster"]
fn scenario_16_a_claim_that_waits_for_its_consumer_does_not_deadlock_the_sync() {
    let cd = Cd::new("sync-claim");
    for (name, marks) in [("same-wave", ""), ("earlier-wave", "sync-wave=-1")] {
        let class = format!("sync-claim-{name}");
        let binding =
            json!({"provisioner": "kubernetes.io/no-provisioner", "volumeBindingMode": "WaitForFirstConsumer"});
        cd.target.apply(object("storage.k8s.io/v1", "StorageClass", &class, binding));
        let with = |spec: Value| {
            let mut body = json!({"spec": {"storageClassName": class, "accessModes": ["ReadWriteOnce"]}});
            merge(&mut body["spec"], spec);
            body
        };
        let volume = with(json!({"capacity": {"storage": "1Mi"}, "hostPath": {"path": cd.repo.path()}}));
        cd.target.apply(object("v1", "PersistentVolume", &class, volume));

        let claim =
            object("v1", "PersistentVolumeClaim", name, with(json!({"resources": {"requests": {"storage": "1Mi"}}})));
        let pod = json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]});
        commit(&cd, [marked(claim, marks), workload("Deployment", name, pod)]);
        let app = cd.another_app(name, json!({}));
        app.synced(json!({}));
        app.wait_until("Synced", "Healthy");
    }
}
