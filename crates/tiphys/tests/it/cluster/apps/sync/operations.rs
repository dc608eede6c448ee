//! Operations that are restarted, terminated, timed out or only tried.

use serde_json::json;

use super::{assert_failed, commit, endless_job, marked, message, object, operation, plain_map, uid};
use crate::cluster::apps::harness::{Cd, config_map};

#[test]
#[ignore = "needs the test cluster"]
fn a_running_hook_outlasts_a_restart_and_is_deleted_by_terminate_or_a_timeout() {
    let cd = Cd::new("sync-stop");
    commit(&cd, [marked(endless_job("slow", "true"), "hook=PreSync"), plain_map("never")]);
    let app = cd.app(json!({}));
    let start = || {
        app.start_sync(json!({}));
        app.wait(|app| message(app) == "waiting for completion of hook batch/Job/slow");
    };
    start();
    let hook = uid(&cd, "job slow");
    cd.restart();
    app.refresh();
    assert_eq!(uid(&cd, "job slow"), hook);
    app.patch(json!({"status": {"operationState": {"phase": "Terminating"}}}));
    assert_eq!(message(&app.finished()), "Operation terminated");
    cd.target.wait_until_gone("job slow");

    start();
    app.patch(json!({"metadata": {"annotations": {"tiphys.dev/sync-timeout": "2s"}}}));
    assert_failed(&app.finished(), "triggered by sync timeout");
    cd.target.wait_until_gone("job slow");
    assert_eq!(cd.target.find("configmap never"), None);
}

#[test]
#[ignore = "needs the test cluster"]
fn a_dry_run_creates_not_even_the_namespace_which_a_sync_then_creates_and_labels() {
    let cd = Cd::new("sync-dry");
    let policy =
        json!({"syncOptions": ["CreateNamespace=true"], "managedNamespaceMetadata": {"labels": {"team": "a"}}});
    let app = cd.app(json!({"destination": {"namespace": "sync-dry-new"}, "syncPolicy": policy}));
    commit(&cd, [object("v1", "ConfigMap", "a", json!({"dtaa": {}}))]);
    app.synced(json!({"dryRun": true}));
    assert_eq!(cd.target.find("namespace sync-dry-new"), None);

    let results = operation(&app.synced(json!({})))["syncResult"]["resources"].clone();
    assert_eq!(results[1]["message"], r#"configmap/a created. Warning: unknown field "dtaa""#);
    assert_eq!(cd.target.get("namespace sync-dry-new")["metadata"]["labels"]["team"], "a");

    commit(&cd, [config_map("a", json!({"not a key": "v"}))]);
    assert_failed(&app.sync(json!({"dryRun": true})), "a valid config key");
}

#[test]
#[ignore = "needs the test cluster"]
fn force_recreates_an_immutable_object_but_not_for_an_invalid_one() {
    let cd = Cd::new("sync-force");
    let app = cd.app(json!({}));
    let sync = |data| {
        commit(&cd, [object("v1", "ConfigMap", "a", json!({"immutable": true, "data": data}))]);
        (app.sync(json!({"syncStrategy": {"hook": {"force": true}}})), uid(&cd, "configmap a"))
    };
    let (_, first) = sync(json!({"k": "old"}));
    let (refused, kept) = sync(json!({"not a key": "new"}));
    assert_failed(&refused, "a valid config key");
    assert_eq!(kept, first);
    assert_ne!(sync(json!({"k": "new"})).1, first);
    assert_eq!(cd.target.get("configmap a")["data"], json!({"k": "new"}));
}

#[test]
#[ignore = "needs the test cluster"]
fn a_binding_can_be_given_another_role() {
    let cd = Cd::new("sync-binding");
    let app = cd.app(json!({}));
    for role in ["view", "edit"] {
        let body = json!({"roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role}});
        commit(&cd, [object("rbac.authorization.k8s.io/v1", "RoleBinding", "team", body)]);
        app.synced(json!({}));
        assert_eq!(cd.target.get("rolebinding team")["roleRef"]["name"], role);
    }
}
