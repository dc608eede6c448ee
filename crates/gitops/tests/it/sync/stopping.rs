//! Retries, windows, and operations that end before their time.

use serde_json::json;
use tiphys_api::cd::AppProject;
use tiphys_api::cd::OperationPhase::{Error, Failed, Running, Succeeded};
use tiphys_api::json::Json;
use tiphys_gitops::sync::Wait;

use super::hooks::assert_all_released;
use super::world::{World, every_way};
use super::{NOTHING, config_map, deployment, invalid, job};

#[test]
fn terminating_deletes_the_running_hook_and_is_not_retried() {
    let terminate = json!({"status": {"operationState": {"phase": "Terminating"}}});
    let delete_app = json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}});
    for edit in [terminate, json!({"operation": null}), delete_app] {
        every_way(|world| {
            world.commit([
                config_map("done", "hook=PreSync sync-wave=-1"),
                job("slow", "hook=PreSync"),
                config_map("a", ""),
            ]);
            world.operate(json!({"sync": {}, "retry": {"limit": 3}})).changes();
            // It needs no manifests.
            world.around.commits[0] = None;
            assert_eq!(world.edit_app(edit.clone()).settle().changes(), ["delete slow"]);
            assert!(world.outcome().0 == Failed && world.outcome().1.starts_with("Operation terminated"));
            assert_eq!(world.state().sync_result.as_ref().unwrap().resources[1].message, "Terminated");
            assert_all_released(world);
        });
    }
}

#[test]
fn a_timeout_ends_the_operation_and_a_malformed_one_keeps_it_from_starting() {
    let mut world = World::plain();
    let timeout = |text| json!({"metadata": {"annotations": {"tiphys.dev/sync-timeout": text}}});
    world.commit([job("slow", "hook=PreSync")]).edit_app(timeout("1m")).sync(json!({}));
    assert_eq!(world.restart().pass_time(50).outcome().0, Running);
    assert_eq!(world.pass_time(8).outcome(), (Failed, "Operation terminated, triggered by sync timeout"));
    assert_eq!(world.changes(), ["create slow", "delete slow"]);
    world.edit_app(timeout("soon")).sync(json!({}));
    assert_eq!(world.outcome(), (Error, r#"tiphys.dev/sync-timeout takes a duration such as 10m, not "soon""#));
}

#[test]
fn retries_keep_their_revision_and_end_at_the_limit() {
    every_way(|world| {
        let retry = json!({"limit": 2, "backoff": {"duration": "1m"}});
        world.commit([job("before", "hook=PreSync")]).operate(json!({"sync": {"revision": "rev0"}, "retry": retry}));
        world.commit([config_map("fixed", "")]).end_job("before", "Failed").changes();
        assert!(world.outcome().1.ends_with("reason: ended. Retrying attempt #1 at 12:01AM."), "{:?}", world.outcome());
        assert!(matches!(world.stored_wait(), Some(Wait::Retry { .. })));
        for pause in [60, 120] {
            assert_eq!(world.pass_time(pause - 30).changes(), NOTHING);
            assert_eq!(world.pass_time(30).changes(), ["delete before", "create before"]);
            world.end_job("before", "Failed");
        }
        assert!(world.outcome().0 == Failed && world.outcome().1.ends_with("(retried 2 times)."));
    });
}

#[test]
fn a_retry_with_refresh_takes_a_fix_at_once() {
    every_way(|world| {
        let retry = json!({"limit": -1, "refresh": true, "backoff": {"duration": "1h", "maxDuration": "1h"}});
        world.commit([invalid("a", "")]).operate(json!({"sync": {"revision": "rev0"}, "retry": retry}));
        assert_eq!(world.commit([config_map("a", "")]).settle().outcome().0, Succeeded);
        assert_eq!(world.around.app.status.history[0].revision, "rev1");
    });
}

#[test]
fn a_retry_does_not_prune_everything_for_a_newer_commit() {
    let mut world = World::plain();
    world.edit_app(json!({"spec": {"syncPolicy": {"automated": {"prune": true}}}}));
    let operation =
        json!({"sync": {"prune": true}, "retry": {"limit": 1, "refresh": true}, "initiatedBy": {"automated": true}});
    world.commit([config_map("a", ""), invalid("bad", "")]).operate(operation);
    assert_eq!(world.commit([]).settle().changes(), ["create a"]);
    assert_eq!(world.outcome(), (Failed, "auto-sync will wipe out all resources (retried 1 times)."));
}

#[test]
fn only_an_automated_sync_that_waits_for_health_gives_way_and_only_to_other_manifests() {
    let manifests =
        |image| [job("before", "hook=PreSync"), deployment("db", "", image), config_map("late", "sync-wave=1")];
    let start = |automated: bool| {
        let mut world = World::plain();
        world.edit_app(json!({"spec": {"syncPolicy": {"automated": {}}}})).commit(manifests("broken"));
        world.operate(json!({"sync": {"revision": "rev0"}, "initiatedBy": {"automated": automated}}));
        world
    };
    let replaced = |revision| format!("Operation terminated, triggered by new revision {revision}");
    let mut world = start(true);
    assert_eq!(world.commit(manifests("fixed")).settle().outcome().0, Running);
    assert_eq!(world.end_job("before", "Complete").outcome().1, replaced("rev1"));

    let mut world = start(true);
    assert_eq!(world.end_job("before", "Complete").commit(manifests("broken")).settle().outcome().0, Running);
    assert_eq!(world.commit(manifests("fixed")).settle().outcome().1, replaced("rev2"));
    let mut world = start(true);
    world.end_job("before", "Complete").commit(manifests("fixed")).restart();
    assert_eq!(world.settle().outcome().1, replaced("rev1"));
    assert_eq!(start(false).end_job("before", "Complete").commit(manifests("fixed")).settle().outcome().0, Running);
}

#[test]
fn a_window_holds_a_sync_which_then_takes_the_newest_commit() {
    let mut world = World::plain();
    let window = json!({"kind": "deny", "schedule": "0 0 * * *", "duration": "1h", "applications": ["*"]});
    world.around.project.spec.sync_windows =
        AppProject::from_json(json!({"spec": {"syncWindows": [window]}})).unwrap().spec.sync_windows;
    world.pass_time(1).commit([config_map("early", "")]).sync(json!({}));
    assert_eq!(
        (world.outcome(), world.stored_wait()),
        ((Running, "Sync operation blocked by sync window"), Some(Wait::Window))
    );
    assert_eq!(world.commit([config_map("late", "")]).pass_time(3597).changes(), ["create late"]);
}

#[test]
fn an_operations_own_source_must_be_permitted() {
    let mut world = World::plain();
    world.around.project.spec.source_repos = vec!["https://git.test/r".into()];
    world.commit([config_map("a", "")]).sync(json!({"source": {"repoURL": "https://git.test/other"}}));
    assert_eq!((world.outcome().0, world.changes().len()), (Error, 0));
}

#[test]
fn manifests_in_an_operation_do_not_get_past_signature_keys_by_naming_a_chart() {
    let mut world = World::plain();
    world.around.project.spec.signature_keys = vec![Default::default()];
    let chart = json!({"repoURL": "https://git.test/r", "chart": "any", "targetRevision": "1.0.0"});
    world.commit([config_map("a", "")]).sync(json!({"source": chart, "manifests": [config_map("a", "").to_string()]}));
    assert!(world.outcome().1.contains("spec.signatureKeys"), "{:?}", world.outcome());
    assert!(world.server.log.is_empty());
}
