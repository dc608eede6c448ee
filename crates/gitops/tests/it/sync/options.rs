//! Sync options and dry runs.

use serde_json::json;
use tiphys_api::cd::OperationPhase::{Failed, Running, Succeeded};

use super::world::{World, every_way};
use super::{NOTHING, config_map, definition, deployment, invalid, job, object, toy, workload};

#[test]
fn an_immutable_object_is_recreated_only_by_force_and_only_once() {
    every_way(|world| {
        let changed = |marks, image| [workload("batch/v1", "Job", "once", marks, image)];
        world.commit([job("once", "")]).sync(json!({})).changes();
        for marks in ["", "sync-options=Replace=true"] {
            assert_eq!(world.commit(changed(marks, "v2")).sync(json!({})).changes(), NOTHING);
            assert!(world.outcome().1.ends_with("field is immutable"));
        }
        world.commit(changed("", "v2")).sync(json!({"syncStrategy": {"hook": {"force": true}}}));
        assert_eq!(world.changes(), ["delete once", "create once"]);
        world.commit(changed("sync-options=Force=true,Replace=true", "v3")).sync(json!({}));
        assert_eq!(world.changes(), ["delete once", "create once"]);
        assert_eq!(world.outcome().0, Succeeded);
    });
}

#[test]
fn force_deletes_nothing_for_an_object_that_could_not_be_created() {
    for marks in ["sync-options=Force=true", "sync-options=Force=true,Replace=true"] {
        let mut world = World::plain();
        world.commit([config_map("a", "")]).sync(json!({})).commit([invalid("a", marks)]).sync(json!({}));
        assert_eq!((world.outcome().0, world.changes()), (Failed, vec!["create a".to_owned()]));
    }
}

#[test]
fn a_dry_run_changes_nothing_and_finds_what_the_server_would_refuse() {
    let mut world = World::plain();
    world.commit([config_map("old", "")]).sync(json!({})).changes();
    let dry_run = json!({"dryRun": true, "prune": true, "syncOptions": ["CreateNamespace=true"]});
    world.commit([
        job("before", "hook=PreSync"),
        deployment("db", "", "v1"),
        definition(""),
        toy("ball", "sync-wave=1"),
    ]);
    assert_eq!(world.sync(dry_run.clone()).outcome().0, Succeeded);
    let results = &world.state().sync_result.as_ref().unwrap().resources;
    assert!(results.len() == 6 && results.iter().all(|result| result.message.ends_with("(dry run)")), "{results:#?}");
    assert_eq!(world.commit([invalid("bad", "")]).sync(dry_run).outcome().0, Failed);
    assert_eq!((world.changes().len(), world.around.app.status.history.len()), (0, 1));
}

#[test]
fn a_namespace_is_created_untracked_and_touched_again_only_for_its_managed_metadata() {
    every_way(|world| {
        world.edit_app(json!({"spec": {"syncPolicy": {"syncOptions": ["CreateNamespace=true"]}}}));
        assert_eq!(
            world.commit([config_map("a", "sync-wave=-9")]).sync(json!({})).changes(),
            ["create web", "create a"]
        );
        assert_eq!(world.sync(json!({"prune": true})).changes(), NOTHING);
        world
            .edit_app(json!({"spec": {"syncPolicy": {"managedNamespaceMetadata": {"labels": {"team": "x"}}}}}))
            .sync(json!({}));
        let namespace = &world.find("web").unwrap()["metadata"];
        assert!(namespace["labels"]["team"] == "x" && !namespace.to_string().contains("tracking-id"));
    });
}

#[test]
fn applying_only_what_is_out_of_sync_still_waits_for_its_health() {
    every_way(|world| {
        let only = json!({"syncOptions": ["ApplyOutOfSyncOnly=true"]});
        world.commit([config_map("same", "")]).sync(json!({})).changes();
        world
            .commit([config_map("same", ""), deployment("db", "", "v1"), config_map("late", "sync-wave=1")])
            .sync(only);
        assert_eq!((world.changes(), world.outcome().0), (vec!["create db".to_owned()], Running));
        assert_eq!(world.roll_out("db").changes(), ["create late"]);
        assert!(world.state().sync_result.iter().flat_map(|result| &result.resources).all(|it| it.name != "same"));
    });
}

#[test]
fn an_unknown_field_is_named_unless_validation_is_off() {
    for (marks, message) in [
        ("", r#"configmap/a created. Warning: unknown field "typo""#),
        ("sync-options=Validate=false", "configmap/a created"),
    ] {
        let mut world = World::plain();
        world.commit([object("v1", "ConfigMap", "a", marks, json!({"typo": 1}))]).sync(json!({}));
        assert_eq!(world.state().sync_result.as_ref().unwrap().resources[0].message, message);
    }
}

#[test]
fn a_kind_may_be_defined_by_something_else_during_the_sync() {
    let mut world = World::plain();
    world.commit([
        deployment("operator", "", "v1"),
        toy("ball", "sync-wave=1 sync-options=SkipDryRunOnMissingResource=true"),
    ]);
    world.sync(json!({})).server.put(definition(""));
    assert_eq!(world.roll_out("operator").changes(), ["create operator", "create ball"]);
}

#[test]
fn a_shared_resource_fails_the_first_sync_when_asked() {
    let mut world = World::plain();
    let body = json!({"metadata": {"namespace": "web"}});
    world.server.put(object("v1", "ConfigMap", "a", "tracking-id=other:/ConfigMap:web/a", body));
    world.commit([config_map("a", "")]).sync(json!({"syncOptions": ["FailOnSharedResource=true"]}));
    let (phase, message) = world.outcome();
    assert!(
        phase == Failed && message.starts_with("Shared resource found: ") && message.contains("other"),
        "{message}"
    );
    assert_eq!(world.changes(), NOTHING);
}

#[test]
fn a_secrets_value_stays_out_of_the_state() {
    let mut world = World::plain();
    world.commit([object("v1", "Secret", "s", "", json!({"data": {"invalid": "aHVudGVyMg=="}}))]).sync(json!({}));
    let state = format!("{:?}", world.state());
    assert!(state.contains("s is invalid") && !state.contains("aHVudGVyMg"), "{state}");
}

#[test]
fn a_namespace_is_not_pruned_from_under_objects_that_git_still_has() {
    let mut world = World::plain();
    world.commit([object("v1", "Namespace", "web", "", json!({})), config_map("a", "")]).sync(json!({})).changes();
    assert!(world.commit([config_map("a", "")]).sync(json!({"prune": true})).changes().is_empty());
    let results = &world.state().sync_result.as_ref().unwrap().resources;
    assert_eq!(results[0].message, "ignored (git still has objects in this namespace)");
    assert_eq!(world.commit([]).sync(json!({"prune": true})).changes(), ["delete web", "delete a"]);
}
