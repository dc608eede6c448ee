//! The verbs that have the controller act.

use serde_json::json;

use super::{Cd, annotated, config_map, secret, unschedulable};

#[test]
#[ignore = "needs the test cluster"]
fn an_app_is_synced_pruned_rolled_back_and_deleted() {
    let cd = Cd::new("verb-life");
    cd.commit_value("a", "1");
    let first = cd.commit_value("b", "1");
    cd.app(json!({}));
    cd.verb("sync", "--dry-run").exits(0);
    assert_eq!(cd.live_value("a"), json!(null));
    cd.verb("sync", "").exits(0).says("ConfigMap/a: Synced").prints(&format!("Synced to main ({})", &first[..7]));

    cd.repo.remove("app/b.yaml");
    cd.commit_value("a", "2");
    cd.verb("sync", "").exits(1).says("1 resources require pruning");
    assert_eq!(cd.verb("sync", "--prune -o json").exits(0).json()["status"]["sync"]["status"], "Synced");
    assert_eq!([cd.live_value("a"), cd.live_value("b")], [json!("2"), json!(null)]);
    cd.verb("wait", "").exits(0);

    assert_eq!(cd.verb("history", "-o id").exits(0).stdout, "0\n1\n2\n");
    cd.verb("rollback", "7").exits(2).says("id 7");
    cd.verb("rollback", "0").exits(0).prints(&first);
    assert_eq!([cd.live_value("a"), cd.live_value("b")], [json!("1"), json!("1")]);

    cd.verb("delete", "--wait").exits(0);
    assert_eq!(cd.live_value("a"), json!(null));
    cd.verb("wait", "--delete").exits(0);
}

#[test]
#[ignore = "needs the test cluster"]
fn a_sync_can_be_of_some_objects_of_a_preview_or_of_a_local_folder() {
    let cd = Cd::new("verb-some");
    let mut labelled = config_map("b", json!({"v": "1"}));
    labelled["metadata"]["labels"] = json!({"tier": "web"});
    cd.repo.write("app/b.yaml", labelled);
    cd.commit_value("a", "1");
    cd.commit_value("c", "1");
    cd.app(json!({}));
    let live = || json!(["a", "b", "c"].map(|name| cd.live_value(name)));

    cd.verb("sync", "--resource :ConfigMap:typo").exits(2).says(":ConfigMap:typo");
    cd.verb("sync", "--resource :ConfigMap:a").exits(0);
    cd.verb("sync", "--label tier=web").exits(0);
    cd.verb("sync", "--preview-changes").exits(2).prints("ConfigMap verb-some/c").says("--assumeYes");
    assert_eq!(live(), json!(["1", "1", null]));
    cd.verb("sync", "--preview-changes --assumeYes").exits(0);

    let local = format!("--local {}/app", cd.repo.path().display());
    cd.repo.write("app/a.yaml", config_map("a", json!({"v": "local"})));
    cd.verb("sync", &local).exits(0);
    assert_eq!(live(), json!(["local", "1", "1"]));
    cd.repo.write("app/secret.yaml", secret("hunter2"));
    cd.verb("sync", &local).exits(2).says("Secret login");
}

#[test]
#[ignore = "needs the test cluster"]
fn a_sync_that_waits_says_for_what_and_can_be_confirmed_or_ended() {
    let cd = Cd::new("verb-waits");
    cd.repo.write("app/kept.yaml", annotated(config_map("kept", json!({"v": "1"})), "sync-options", "Prune=confirm"));
    cd.commit_value("a", "1");
    cd.app(json!({}));
    cd.verb("sync", "").exits(0);

    cd.repo.remove("app/kept.yaml").commit();
    let sync = cd.begin("sync", "--prune");
    sync.wait_for("waiting for pruning confirmation");
    cd.verb("why", "").exits(0).prints("tiphys app confirm-deletion");
    cd.verb("confirm-deletion", "").exits(0);
    sync.wait().exits(0);
    assert_eq!(cd.live_value("kept"), json!(null));

    cd.repo.write("app/web.yaml", annotated(unschedulable("web"), "sync-wave", "-1")).commit();
    let sync = cd.begin("sync", "");
    sync.wait_for("waiting for healthy state of apps/Deployment/web");
    cd.verb("terminate-op", "").exits(0).prints("terminating");
    sync.wait().exits(1).says("Operation terminated");
    cd.verb("terminate-op", "").exits(2).says("no operation");
    cd.verb("wait", "--health --resource :ConfigMap:a").exits(0);
}
