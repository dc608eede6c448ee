//! Automated syncs: what must not start one, and what must.

use serde_json::{Value, json};

use super::{
    assert_failed, assert_status, commit, has_succeeded_at, marked, message, object, operation, plain_map, uid, unready,
};
use crate::cluster::apps::harness::{Cd, condition, config_map};

fn automated(policy: Value) -> Value {
    json!({"syncPolicy": {"automated": policy}})
}

fn depends_on(name: &str) -> Value {
    json!({"metadata": {"annotations": {"tiphys.dev/depends-on": name}}})
}

#[test]
#[ignore = "needs the test cluster"]
fn scenario_10_a_copy_does_not_defeat_the_guard_against_an_empty_render() {
    let cd = Cd::new("sync-empty");
    commit(&cd, [plain_map("a"), plain_map("b")]);
    let app = cd.app(automated(json!({"prune": true})));
    app.wait_until("Synced", "Healthy");
    let annotations = cd.target.get("configmap a")["metadata"]["annotations"].take();
    cd.target.apply(object("v1", "ConfigMap", "copy", json!({"metadata": {"annotations": annotations}})));
    let uids = || ["a", "b", "copy"].map(|name| uid(&cd, &format!("configmap {name}")));
    let before = uids();

    commit(&cd, []);
    app.refresh();
    app.wait(|app| {
        condition(app, "SyncError").is_some_and(|why| why.ends_with("auto-sync will wipe out all resources"))
    });
    assert_eq!(uids(), before);

    app.patch(json!({"spec": automated(json!({"allowEmpty": true}))}));
    assert_eq!(condition(&app.wait_until("Synced", "Healthy"), "SyncError"), None);
    assert_eq!((cd.target.find("configmap a"), cd.target.find("configmap b")), (None, None));
    assert_eq!(uid(&cd, "configmap copy"), before[2]);
}

#[test]
#[ignore = "needs the test cluster"]
fn scenario_11_a_failed_render_prunes_nothing_and_passes_by_itself() {
    let cd = Cd::with_settings(
        "sync-broken",
        json!({"timeout.reconciliation": "1s", "timeout.reconciliation.jitter": "0s"}),
    );
    commit(&cd, [plain_map("a")]);
    let app = cd.app(automated(json!({"prune": true, "selfHeal": true, "allowEmpty": true})));
    app.wait_until("Synced", "Healthy");
    let before = uid(&cd, "configmap a");
    let assert_unknown = |app: Value, cause: &str| {
        assert_status(&app, "Unknown");
        assert!(condition(&app, "ComparisonError").is_some_and(|why| why.contains(cause)), "{:#}", app["status"]);
    };
    let recover = || assert_eq!(condition(&app.wait_until("Synced", "Healthy"), "ComparisonError"), None);

    cd.repo.write("app/broken.yaml", "kind: [ConfigMap").commit();
    assert_unknown(app.refresh(), "broken.yaml");
    cd.repo.remove("app/broken.yaml").commit();
    recover();

    let (there, away) = (cd.repo.path().join(".git"), cd.repo.path().join("away"));
    std::fs::rename(&there, &away).unwrap();
    assert_unknown(app.hard_refresh(), "repository");
    std::fs::rename(&away, &there).unwrap();
    recover();
    assert_eq!(uid(&cd, "configmap a"), before);
}

#[test]
#[ignore = "needs the test cluster"]
fn scenario_13_a_shared_resource_fails_the_very_first_operation() {
    let cd = Cd::new("sync-shared");
    cd.repo.write("other/a.json", config_map("a", json!({"k": "taken"})));
    commit(&cd, [plain_map("a")]);
    let owner = cd.another_app("owner", json!({}));
    owner.synced(json!({}));
    let before = cd.target.get("configmap a");

    let policy = json!({"automated": {}, "retry": {"limit": 0}, "syncOptions": ["FailOnSharedResource=true"]});
    let taker = cd.another_app("taker", json!({"source": {"path": "other"}, "syncPolicy": policy}));
    assert_failed(&taker.finished(), &owner.name);
    assert_eq!(cd.target.get("configmap a"), before);
    assert_status(&owner.refresh(), "Synced");
}

#[test]
#[ignore = "needs the test cluster"]
fn scenario_14_a_retry_with_refresh_takes_the_fix() {
    let cd = Cd::new("sync-retry");
    commit(&cd, [config_map("a", json!({"not a key": "v"}))]);
    let retry = json!({"limit": -1, "refresh": true, "backoff": {"duration": "1s", "factor": 1}});
    let app = cd.app(json!({"syncPolicy": {"automated": {}, "retry": retry}}));
    let retrying =
        app.wait(|app| message(app).contains("a valid config key") && message(app).contains("Retrying attempt"));
    let fix = commit(&cd, [plain_map("a")]);
    let done = app.wait(|app| has_succeeded_at(app, &fix));
    assert_eq!(operation(&done)["startedAt"], operation(&retrying)["startedAt"]);
    assert_eq!(app.wait_until("Synced", "Healthy")["status"]["sync"]["revision"], fix);
}

#[test]
#[ignore = "needs the test cluster"]
fn a_new_commit_replaces_a_sync_that_only_waits_for_health() {
    let cd = Cd::new("sync-replaced");
    let (mut web, late) = (unready("Deployment", "web"), marked(plain_map("late"), "sync-wave=1"));
    commit(&cd, [web.clone(), late.clone()]);
    let app = cd.app(automated(json!({})));
    app.wait(|app| message(app).starts_with("waiting for healthy state"));
    web["spec"]["replicas"] = 0.into();
    let fix = commit(&cd, [web, late]);
    app.refresh();
    app.wait(|app| has_succeeded_at(app, &fix));
    assert!(cd.target.find("configmap late").is_some());
}

#[test]
#[ignore = "needs the test cluster"]
fn an_app_waits_for_those_that_it_depends_on_and_a_cycle_is_reported() {
    let cd = Cd::new("sync-depends");
    cd.repo.write("db/db.json", unready("Deployment", "db"));
    commit(&cd, [plain_map("settings")]);
    let (db, web) = (cd.another_app("db", json!({"source": {"path": "db"}})), cd.another_app("web", json!({})));
    for (app, other) in [(&db, &web), (&web, &db)] {
        app.patch(depends_on(&other.name));
    }
    for app in [&db, &web] {
        app.patch(json!({"spec": automated(json!({}))}));
        app.wait(|app| condition(app, "SyncError").is_some_and(|why| why.contains("has a cycle")));
    }

    db.patch(depends_on(""));
    db.wait_until("Synced", "Progressing");
    let held = web.wait(|app| condition(app, "SyncError").is_none());
    assert!(operation(&held).is_null() && operation(&web.refresh()).is_null());
    assert_eq!(cd.target.find("configmap settings"), None);

    let mut ready = unready("Deployment", "db");
    ready["spec"]["replicas"] = 0.into();
    cd.repo.write("db/db.json", ready).commit();
    db.refresh();
    web.wait_until("Synced", "Healthy");

    // The dependency must come to this commit too, though nobody refreshes it.
    let next = commit(&cd, [plain_map("more")]);
    web.refresh();
    web.wait(|app| has_succeeded_at(app, &next));
}
