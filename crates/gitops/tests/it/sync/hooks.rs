//! Hooks run once, wherever the driver dies.

use serde_json::json;
use tiphys_api::cd::OperationPhase::{Failed, Running, Succeeded};

use super::world::{Fault, Watch, World, every_way};
use super::{NOTHING, config_map, deployment, invalid, job, object};

pub(super) fn assert_all_released(world: &World) {
    for (key, object) in &world.server.objects {
        assert!(!object["metadata"]["finalizers"].to_string().contains("hook-finalizer"), "{key} is still held");
    }
}

#[test]
fn phases_follow_each_other_and_a_second_sync_runs_the_hooks_again() {
    every_way(|world| {
        world.commit([job("after", "hook=PostSync"), deployment("db", "", "v1"), job("before", "hook=PreSync")]);
        assert_eq!(world.sync(json!({})).changes(), ["create before"]);
        assert_eq!(world.outcome(), (Running, "waiting for completion of hook batch/Job/before"));
        assert_eq!(world.end_job("before", "Complete").changes(), ["create db"]);
        assert_eq!(world.roll_out("db").changes(), ["create after"]);
        assert_eq!(world.end_job("after", "Complete").outcome(), (Succeeded, "successfully synced (no more tasks)"));
        assert_all_released(world);

        assert_eq!(world.sync(json!({})).changes(), ["delete before", "create before"]);
        assert_eq!(world.end_job("before", "Complete").changes(), ["delete after", "create after"]);
        assert_eq!(world.end_job("after", "Complete").outcome().0, Succeeded);
    });
}

#[test]
fn a_hook_of_two_phases_runs_in_each() {
    every_way(|world| {
        world.commit([
            job("check", "hook=PreSync,PostSync hook-delete-policy=BeforeHookCreation,HookSucceeded"),
            config_map("a", ""),
        ]);
        assert_eq!(world.sync(json!({})).changes(), ["create check"]);
        assert_eq!(world.end_job("check", "Complete").changes(), ["create a", "delete check", "create check"]);
        assert_eq!(world.end_job("check", "Complete").changes(), ["delete check"]);
        assert_eq!(world.outcome().0, Succeeded);
    });
}

#[test]
fn a_helper_lasts_until_the_operation_has_succeeded() {
    every_way(|world| {
        let marks =
            "helm.sh/hook=pre-install,pre-upgrade helm.sh/hook-delete-policy=hook-succeeded helm.sh/hook-weight=";
        let account = object("v1", "ServiceAccount", "runner", &format!("{marks}-2"), json!({}));
        world.commit([
            job("migrate", &format!("{marks}-1")),
            account,
            job("test", "helm.sh/hook=test"),
            job("skip", "hook=Skip"),
        ]);
        assert_eq!(world.sync(json!({})).changes(), ["create runner", "create migrate"]);
        assert_eq!(world.end_job("migrate", "Complete").outcome().0, Succeeded);
        assert!(world.server.objects.is_empty());
    });
}

#[test]
fn a_hook_that_deletes_itself_is_judged_before_it_goes() {
    for (condition, phase, changes) in
        [("Complete", Succeeded, &["create once", "create a"][..]), ("Failed", Failed, &["create once"])]
    {
        every_way(|world| {
            world.commit([job("once", "hook=PreSync"), config_map("a", "")]).sync(json!({}));
            world
                .edit("once", json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}))
                .end_job("once", condition);
            assert_eq!(world.changes(), changes);
            assert_eq!((world.outcome().0, world.find("once")), (phase, None));
        });
    }
}

#[test]
fn a_hook_that_is_deleted_while_it_runs_fails_the_sync() {
    let mut world = World::plain();
    world.commit([job("once", "hook=PreSync")]).sync(json!({}));
    world.edit("once", json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}})).settle();
    assert!(world.outcome().1.ends_with("once was deleted before it finished") && world.find("once").is_none());
}

#[test]
fn a_failure_runs_the_sync_fail_hooks_and_then_the_failed_policy() {
    every_way(|world| {
        let setup = config_map("setup", "hook=PreSync hook-delete-policy=HookFailed");
        world.commit([setup, invalid("bad", ""), job("after", "hook=PostSync"), job("alarm", "hook=SyncFail")]);
        assert_eq!(world.sync(json!({})).changes(), ["create setup", "create alarm"]);
        assert_eq!(world.end_job("alarm", "Failed").changes(), ["delete setup"]);
        let message = "one or more synchronization tasks completed unsuccessfully, reason: bad is invalid: bad value\n\
                       one or more SyncFail hooks failed, reason: ended";
        assert_eq!(world.outcome(), (Failed, message));
        assert_all_released(world);
    });
}

#[test]
fn a_generated_name_is_the_same_after_a_restart_and_the_hook_is_the_apps_own() {
    every_way(|world| {
        let mut hook = job("", "hook=PreSync hook-delete-policy=HookSucceeded");
        hook["metadata"]["generateName"] = "run-".into();
        world.commit([hook]).sync(json!({}));
        let name = format!("run-rev0-presync-{}", world.state().started_at.as_ref().unwrap().0.as_second());
        assert_eq!(world.end_job("run-", "Complete").changes(), [format!("create {name}"), format!("delete {name}")]);
    });
}

#[test]
fn another_apps_object_is_not_deleted_to_make_room_for_a_hook() {
    let mut world = World::plain();
    let mut foreign = job("migrate", "hook=PreSync tracking-id=other:batch/Job:web/migrate");
    foreign["metadata"]["namespace"] = "web".into();
    foreign["metadata"]["finalizers"] = json!([tiphys_gitops::hook::FINALIZER]);
    world.server.put(foreign);
    world.commit([job("migrate", "hook=PreSync")]).sync(json!({}));
    assert!(world.outcome().1.ends_with("it is part of application other"), "{:?}", world.outcome());
    assert_eq!(world.server.log, NOTHING);
}

#[test]
fn a_selective_sync_and_the_apply_strategy_run_no_hooks() {
    let mut world = World::plain();
    world.commit([job("before", "hook=PreSync"), config_map("a", ""), config_map("b", "")]);
    assert_eq!(world.sync(json!({"resources": [{"kind": "ConfigMap", "name": "b"}]})).changes(), ["create b"]);
    assert!(world.around.app.status.history.is_empty());
    assert_eq!(world.sync(json!({"syncStrategy": {"apply": {}}})).changes(), ["create a"]);
}

#[test]
fn a_hook_outlasts_a_restart_at_which_the_repository_is_down() {
    let mut world = World::plain();
    world
        .commit([job("before", "hook=PreSync"), config_map("a", "")])
        .operate(json!({"sync": {}, "retry": {"limit": 1}}));
    let manifests = world.around.commits[0].take();
    assert_eq!(
        world.restart().settle().outcome(),
        (Running, "waiting for the manifests: ComparisonError: unreachable")
    );
    world.around.commits[0] = manifests;
    assert_eq!(world.end_job("before", "Complete").pass_time(10).changes(), ["create before", "create a"]);
}

#[test]
fn an_outage_fails_a_write_but_not_the_wait_for_a_hook() {
    let mut world = World::new(Watch::None, Fault::None);
    world.commit([job("before", "hook=PreSync"), config_map("a", "")]).sync(json!({}));
    let outlast = |world: &mut World| {
        world.server.is_down = true;
        (0..20).for_each(|_| _ = world.pass_time(1));
        world.server.is_down = false;
    };
    outlast(world.restart());
    assert_eq!(world.end_job("before", "Complete").outcome().0, Succeeded);
    assert_eq!(world.changes(), ["create before", "create a"]);

    outlast(world.commit([config_map("b", "")]).edit_app(json!({"operation": {"sync": {}}})));
    assert_eq!(world.outcome(), (Failed, "one or more objects failed to apply, reason: connection refused"));
}

#[test]
fn an_object_that_git_turns_into_a_hook_is_not_pruned_after_it_has_run() {
    every_way(|world| {
        world.commit([config_map("settings", ""), config_map("a", "")]).sync(json!({})).changes();
        world.commit([config_map("settings", "helm.sh/hook=pre-upgrade"), config_map("a", "")]);
        assert_eq!(world.sync(json!({"prune": true})).changes(), ["delete settings", "create settings"]);
        assert_eq!(world.outcome().0, Succeeded);
    });
}

#[test]
fn a_namespace_that_is_a_hook_is_not_emptied_by_the_next_sync() {
    let mut world = World::plain();
    world.commit([object("v1", "Namespace", "web", "helm.sh/hook=pre-install", json!({})), config_map("a", "")]);
    assert_eq!(world.sync(json!({})).changes(), ["create web", "create a"]);
    assert_eq!(world.sync(json!({})).changes(), ["update web"]);
    assert_eq!(world.outcome().0, Succeeded);
    assert_all_released(&world);
}
