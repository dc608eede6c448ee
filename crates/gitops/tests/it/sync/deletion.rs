//! Cascading deletion and its hooks.

use serde_json::{Value, json};
use tiphys_api::cd::names::finalizer::RESOURCES;
use tiphys_gitops::deletion::hook_finalizers;
use tiphys_gitops::sync::Wait;

use super::hooks::assert_all_released;
use super::world::{World, every_way};
use super::{NOTHING, config_map, definition, job, toy};

fn deploy_and_delete(world: &mut World, manifests: impl IntoIterator<Item = Value>, before: impl Fn(&mut World)) {
    world.commit(manifests).sync(json!({})).changes();
    before(world);
    world.edit_app(json!({"metadata": {"finalizers": ["other", RESOURCES]}}));
    let finalizers = hook_finalizers(&world.around.app, &world.around.compare("").0);
    world.around.app.metadata.finalizers = finalizers.or(world.around.app.metadata.finalizers.take());
    world.edit_app(json!({"metadata": {"deletionTimestamp": "2026-01-01T00:01:00Z"}})).restart().settle();
}

fn is_let_go(world: &World) -> bool {
    world.around.app.metadata.finalizers.as_deref().unwrap() == ["other"]
}

#[test]
fn objects_go_last_wave_first_and_only_those_that_may() {
    every_way(|world| {
        let kept = [
            config_map("kept", "sync-options=Delete=false"),
            config_map("helms", "helm.sh/resource-policy=keep"),
            definition(""),
        ];
        let manifests = kept.into_iter().chain([
            toy("ball", ""),
            config_map("held", "sync-wave=1"),
            config_map("last", "sync-wave=2"),
        ]);
        deploy_and_delete(world, manifests, |world| {
            let mut copy = world.find("last").unwrap().clone();
            (copy["metadata"]["name"], copy["metadata"]["uid"]) = ("copy".into(), "copy".into());
            world.server.put(copy);
            world.edit("held", json!({"metadata": {"finalizers": ["test"]}}));
        });
        assert_eq!(world.changes(), ["delete last", "delete held"]);
        assert!(!is_let_go(world));
        assert_eq!(world.edit("held", json!({"metadata": {"finalizers": null}})).settle().changes(), ["delete ball"]);
        assert!(is_let_go(world));
    });
}

#[test]
fn nothing_goes_until_a_deletion_that_needs_it_is_confirmed() {
    let mut world = World::plain();
    deploy_and_delete(
        &mut world,
        [config_map("ask", "sync-options=Delete=confirm"), config_map("b", "sync-wave=1")],
        |_| {},
    );
    assert_eq!(world.changes(), NOTHING);
    assert!(matches!(world.deletion.waiting(), Some(Wait::Confirmation(_))));
    world.edit_app(
        json!({"metadata": {"annotations": {"argocd.argoproj.io/deletion-approved": "2026-01-01T00:01:00Z"}}}),
    );
    assert_eq!(world.settle().changes(), ["delete b", "delete ask"]);
}

#[test]
fn hooks_run_once_before_and_after_the_objects_go() {
    every_way(|world| {
        let after = job("after", "helm.sh/hook=post-delete helm.sh/hook-delete-policy=hook-succeeded");
        let report = config_map("report", "hook=PostDelete sync-wave=1");
        deploy_and_delete(
            world,
            [job("before", "hook=PreDelete"), config_map("a", "sync-wave=1"), after, report],
            |_| {},
        );
        assert_eq!(world.changes(), ["create before"]);
        assert_eq!(world.end_job("before", "Complete").changes(), ["delete a", "delete before", "create after"]);
        assert_eq!(world.end_job("after", "Complete").changes(), ["create report", "delete after"]);
        assert!(is_let_go(world));
        assert_all_released(world);
    });
}

#[test]
fn a_failed_hook_is_reported_and_tried_again_as_git_has_it_then() {
    let mut world = World::plain();
    deploy_and_delete(&mut world, [job("before", "hook=PreDelete"), config_map("a", "")], |_| {});
    assert_eq!(
        world.end_job("before", "Failed").deletion.problem(),
        Some("PreDelete hook(s) failed: web/before (ended)")
    );
    assert_all_released(&world);
    assert_eq!(world.pass_time(5).changes(), ["create before", "delete before", "create before"]);
    world.end_job("before", "Failed").commit([config_map("a", "")]).pass_time(10);
    assert!(is_let_go(&world) && world.server.objects.is_empty() && world.deletion.problem().is_none());
}
