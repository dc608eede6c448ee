//! What counts as a difference, and what a sync does about it.

use serde_json::{Value, json};

use super::{
    assert_failed, assert_status, commit, endless_job, has_succeeded_at, marked, object, operation, uid, unready,
};
use crate::cluster::apps::harness::Cd;

fn self_healing() -> Value {
    json!({"syncPolicy": {"automated": {"selfHeal": true}}})
}

fn container(workload: &mut Value) -> &mut Value {
    &mut workload["spec"]["template"]["spec"]["containers"][0]
}

#[test]
#[ignore = "needs the test cluster"]
fn scenario_01_the_spelling_of_a_quantity_is_no_drift() {
    let cd = Cd::new("sync-quantity");
    let requesting = |cpu| {
        let mut set = unready("StatefulSet", "db");
        container(&mut set)["resources"] = json!({"requests": {"cpu": cpu, "memory": "2048Mi"}});
        [set]
    };
    let requests = || container(&mut cd.target.get("statefulset db"))["resources"]["requests"].take();
    let first = commit(&cd, requesting("2000m"));
    let app = cd.app(self_healing());
    let synced = app.wait(|app| has_succeeded_at(app, &first));
    assert_eq!(requests(), json!({"cpu": "2", "memory": "2Gi"}));
    for refreshed in [app.refresh(), app.refresh()] {
        assert_status(&refreshed, "Synced");
        assert_eq!(operation(&refreshed), operation(&synced));
    }

    app.patch(json!({"spec": {"syncPolicy": null}}));
    let second = commit(&cd, requesting("2100m"));
    assert_status(&app.refresh(), "OutOfSync");
    app.patch(json!({"spec": self_healing()}));
    app.wait(|app| has_succeeded_at(app, &second));
    assert_eq!(requests()["cpu"], "2100m");
}

#[test]
#[ignore = "needs the test cluster"]
fn scenario_02_defaults_inside_a_claim_template_are_no_drift() {
    let cd = Cd::new("sync-claim-template");
    let mut set = unready("StatefulSet", "db");
    let spec = json!({"accessModes": ["ReadWriteOnce"], "storageClassName": "none", "resources": {"requests": {"storage": "1Gi"}}});
    set["spec"]["volumeClaimTemplates"] = json!([{"metadata": {"name": "data"}, "spec": spec}]);
    commit(&cd, [set]);
    let app = cd.app(json!({"syncPolicy": {"syncOptions": ["ServerSideApply=true"]}}));
    app.synced(json!({}));
    assert_eq!(cd.target.get("statefulset db")["spec"]["volumeClaimTemplates"][0]["spec"]["volumeMode"], "Filesystem");
    assert_status(&app.hard_refresh(), "Synced");
    assert_eq!(cd.tiphys(&format!("app diff {}", app.name)).exits(0).stdout, "");
}

#[test]
#[ignore = "needs the test cluster"]
fn scenario_03_a_key_removed_from_string_data_is_removed_live() {
    let cd = Cd::new("sync-string-data");
    let secret = |keys: Value| [object("v1", "Secret", "s", json!({"stringData": keys}))];
    commit(&cd, secret(json!({"kept": "a", "dropped": "b"})));
    let app = cd.app(self_healing());
    app.wait_until("Synced", "Healthy");

    app.patch(json!({"spec": {"syncPolicy": null}}));
    let second = commit(&cd, secret(json!({"kept": "a"})));
    assert_status(&app.refresh(), "OutOfSync");
    app.patch(json!({"spec": self_healing()}));
    app.wait(|app| app["status"]["sync"]["status"] == "Synced" && has_succeeded_at(app, &second));
    assert_eq!(cd.target.get("secret s")["data"], json!({"kept": "YQ=="}));
}

#[test]
#[ignore = "needs the test cluster"]
fn scenario_04_replicas_that_an_autoscaler_owns_are_left_alone() {
    let cd = Cd::new("sync-replicas");
    let mut web = unready("Deployment", "web");
    commit(&cd, [web.clone()]);
    let app = cd.app(json!({
        "ignoreDifferences": [{"group": "apps", "kind": "Deployment", "jsonPointers": ["/spec/replicas"]}],
        "syncPolicy": {"syncOptions": ["RespectIgnoreDifferences=true"]},
    }));
    app.synced(json!({}));
    cd.target.kubectl("scale deployment web --replicas 4").exits(0);
    let scaled = cd.target.get("deployment web");
    assert_status(&app.refresh(), "Synced");

    container(&mut web)["image"] = "busybox:new".into();
    commit(&cd, [web]);
    assert_status(&app.synced(json!({})), "Synced");
    let mut live = cd.target.get("deployment web");
    assert_eq!(container(&mut live)["image"], "busybox:new");
    assert_eq!(live["spec"]["replicas"], 4);
    // One change of the spec, so the replicas were never anything else.
    assert_eq!(live["metadata"]["generation"].as_u64(), scaled["metadata"]["generation"].as_u64().map(|it| it + 1));
}

#[test]
#[ignore = "needs the test cluster"]
fn scenario_07_an_immutable_field_changes_only_by_force() {
    let cd = Cd::new("sync-immutable");
    commit(&cd, [endless_job("once", "old")]);
    let app = cd.app(json!({}));
    app.synced(json!({}));
    let original = uid(&cd, "job once");
    let script = || container(&mut cd.target.get("job once"))["command"][2].take();

    for marks in ["", "sync-options=Replace=true"] {
        commit(&cd, [marked(endless_job("once", "new"), marks)]);
        assert_failed(&app.sync(json!({})), "field is immutable");
        assert_eq!((uid(&cd, "job once"), script()), (original.clone(), "old".into()));
    }
    commit(&cd, [marked(endless_job("once", "new"), "sync-options=Force=true,Replace=true")]);
    assert_status(&app.synced(json!({})), "Synced");
    assert_ne!(uid(&cd, "job once"), original);
    assert_eq!(script(), "new");
}
