//! Order, health between waves, and pruning.

use serde_json::json;
use tiphys_api::cd::OperationPhase::{Failed, Running, Succeeded};
use tiphys_api::cd::ResultCode;
use tiphys_gitops::resource::ResourceKey;
use tiphys_gitops::sync::Wait;

use super::world::{World, every_way};
use super::{NOTHING, config_map, definition, deployment, invalid, object, toy};

#[test]
fn a_wave_waits_for_the_health_of_the_one_before_and_the_last_for_nothing() {
    every_way(|world| {
        let manifests =
            |image| [deployment("db", "", image), config_map("settings", ""), deployment("api", "sync-wave=1", image)];
        world.commit(manifests("v1")).sync(json!({}));
        assert_eq!(world.changes(), ["create settings", "create db"]);
        assert_eq!(world.outcome(), (Running, "waiting for healthy state of apps/Deployment/db"));
        assert_eq!(world.stored_wait(), Some(Wait::Health(vec![ResourceKey::new("apps", "Deployment", "web", "db")])));
        assert_eq!(world.roll_out("db").changes(), ["create api"]);
        assert_eq!(world.outcome(), (Succeeded, "successfully synced (all tasks run)"));

        // A cache that lags still shows the old one, healthy.
        assert_eq!(world.commit(manifests("v2")).sync(json!({})).changes(), ["update db"]);
        assert_eq!(world.roll_out("db").changes(), ["update api"]);
        assert_eq!(
            Vec::from_iter(world.around.app.status.history.iter().map(|entry| &entry.revision)),
            ["rev0", "rev1"]
        );
    });
}

#[test]
fn a_plain_sync_costs_one_request_for_each_change_and_one_store_and_no_time() {
    let mut world = World::plain();
    let started = world.now;
    let automated = json!({"sync": {}, "initiatedBy": {"automated": true}});
    let manifests = |image| [config_map("a", "sync-wave=-1"), config_map("b", ""), deployment("c", "", image)];
    world.commit(manifests("v1")).operate(automated.clone()).commit(manifests("v2")).operate(automated);
    assert_eq!(
        world.server.requests,
        ["create ConfigMap web/a", "create ConfigMap web/b", "create Deployment web/c", "patch Deployment web/c"]
    );
    assert_eq!((world.stores, world.now), (2, started));
    let results = &world.state().sync_result.as_ref().unwrap().resources;
    let messages = Vec::from_iter(results.iter().map(|result| result.message.as_str()));
    assert_eq!(messages, ["configmap/a unchanged", "configmap/b unchanged", "deployment.apps/c configured"]);
    assert_eq!(results[2].images, ["v2"]);
}

#[test]
fn the_objects_of_one_kind_go_out_together_up_to_a_limit() {
    let mut world = World::plain();
    world.commit((0..100).map(|number| config_map(&format!("m{number}"), ""))).sync(json!({}));
    assert_eq!((world.outcome().0, world.server.requests.len(), world.widest), (Succeeded, 100, 32));
}

#[test]
fn an_operator_gets_a_moment_to_take_back_the_health_that_it_gave_the_old_spec() {
    let mut kind = definition("");
    (kind["spec"]["group"], kind["spec"]["names"]["kind"]) = ("cert-manager.io".into(), "Certificate".into());
    let manifests = |host: &str| {
        let certificate = object("cert-manager.io/v1", "Certificate", "tls", "", json!({"spec": {"commonName": host}}));
        [kind.clone(), certificate, config_map(host, "sync-wave=1")]
    };
    let mut world = World::plain();
    let ready = json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}});
    world.commit(manifests("old")).sync(json!({})).edit("tls", ready).settle();
    let mut seconds_to_sync = |host| {
        let started = world.now;
        assert_eq!(world.commit(manifests(host)).sync(json!({})).outcome().0, Succeeded);
        world.now.duration_since(started).as_secs()
    };
    assert_eq!([seconds_to_sync("new"), seconds_to_sync("new")], [2, 0]);
}

#[test]
fn a_degraded_or_deleted_resource_fails_the_sync_before_the_next_wave() {
    let stalled = json!({"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"});
    let degrade = json!({"status": {"observedGeneration": 1, "conditions": [stalled]}});
    let delete = json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}});
    for (edit, cause) in [(degrade, "progress deadline"), (delete, "is missing, it might have been deleted")] {
        let mut world = World::plain();
        world.commit([deployment("db", "", "v1"), config_map("late", "sync-wave=1")]).sync(json!({}));
        assert_eq!(world.edit("db", edit).settle().changes(), ["create db"]);
        let (phase, message) = world.outcome();
        assert!(
            phase == Failed && message.contains("completed unsuccessfully") && message.contains(cause),
            "{message}"
        );
    }
}

#[test]
fn a_refused_object_spares_its_wave_and_stops_the_next() {
    every_way(|world| {
        world
            .commit([invalid("bad", ""), deployment("db", "", "v1"), config_map("late", "sync-wave=1")])
            .sync(json!({}));
        assert_eq!(world.changes(), ["create db"]);
        let message = "one or more synchronization tasks completed unsuccessfully, reason: bad is invalid: bad value";
        assert_eq!(world.outcome(), (Failed, message));
        assert!(world.around.app.status.history.is_empty() && world.around.app.operation.is_none());
    });
}

#[test]
fn a_definition_and_a_namespace_come_before_what_needs_them_whatever_their_waves() {
    every_way(|world| {
        let namespace = object("v1", "Namespace", "web", "sync-wave=5", json!({}));
        world.commit([toy("ball", "sync-wave=-1"), definition("sync-wave=3"), namespace]).sync(json!({}));
        assert_eq!(world.changes(), ["create web", "create toys.toys.test", "create ball"]);
        assert_eq!(world.outcome().0, Succeeded);
    });
}

#[test]
fn an_unknown_kind_or_a_forbidden_object_stops_the_sync_before_any_write() {
    let mut world = World::plain();
    world.commit([config_map("a", ""), toy("ball", "")]).sync(json!({}));
    let (phase, message) = world.outcome();
    assert!(
        phase == Failed && message.contains(r#"not valid: The Kubernetes API could not find toys.test/Toy"#),
        "{message}"
    );

    world.around.project.spec.cluster_resource_whitelist.clear();
    world.commit([config_map("a", ""), definition("sync-wave=1")]).sync(json!({}));
    assert!(
        world.outcome().1.ends_with("CustomResourceDefinition is not permitted in project default"),
        "{:?}",
        world.outcome()
    );
    assert_eq!(world.changes(), NOTHING);
}

#[test]
fn the_project_is_asked_again_at_each_write() {
    let mut world = World::plain();
    world.commit([deployment("db", "", "v1"), definition("sync-wave=1")]).sync(json!({}));
    world.around.project.spec.cluster_resource_whitelist.clear();
    assert_eq!(world.roll_out("db").changes(), ["create db"]);
    assert!(world.outcome().1.contains("is not permitted in project default"));
}

#[test]
fn a_claim_that_binds_on_first_use_does_not_hold_up_its_consumer() {
    for (mode, phase) in [("WaitForFirstConsumer", Succeeded), ("Immediate", Running)] {
        let mut world = World::plain();
        world.server.put(object("storage.k8s.io/v1", "StorageClass", "disk", "", json!({"volumeBindingMode": mode})));
        let body = json!({"spec": {"storageClassName": "disk"}, "status": {"phase": "Pending"}});
        let claim = object("v1", "PersistentVolumeClaim", "data", "sync-wave=-1", body.clone());
        world.commit([claim, deployment("db", "", "v1")]).sync(json!({})).edit("data", body).settle();
        assert_eq!(world.outcome().0, phase);
    }
}

#[test]
fn prunes_go_from_the_last_wave_to_the_first_and_wait_for_each_other() {
    every_way(|world| {
        let waves = [1, 2, 3].map(|wave| config_map(&format!("w{wave}"), &format!("sync-wave={wave}")));
        world.commit(waves.into_iter().chain([config_map("stays", "")])).sync(json!({})).changes();
        world.edit("w2", json!({"metadata": {"finalizers": ["test"]}}));
        assert_eq!(
            world.commit([config_map("stays", "")]).sync(json!({"prune": true})).changes(),
            ["delete w3", "delete w2"]
        );
        assert_eq!(world.outcome(), (Running, "waiting for deletion of /ConfigMap/w2"));
        assert_eq!(world.edit("w2", json!({"metadata": {"finalizers": null}})).settle().changes(), ["delete w1"]);
        assert_eq!(world.outcome().0, Succeeded);
    });
}

#[test]
fn what_changes_hands_or_is_protected_while_the_sync_waits_is_not_pruned() {
    every_way(|world| {
        world.commit(["given", "old", "pinned"].map(|name| config_map(name, ""))).sync(json!({})).changes();
        world.commit([deployment("db", "", "v1")]).sync(json!({"prune": true, "syncOptions": ["PruneLast=true"]}));
        let annotate =
            |key: &str, value| json!({"metadata": {"annotations": {format!("argocd.argoproj.io/{key}"): value}}});
        world.edit("given", annotate("tracking-id", "other:/ConfigMap:web/given"));
        world.edit("pinned", annotate("sync-options", "Prune=false"));
        assert_eq!(world.roll_out("db").changes(), ["create db", "delete old"]);
        assert_eq!(world.outcome().0, Succeeded);
    });
}

#[test]
fn a_prune_needs_asking_for_and_may_need_confirming() {
    let mut world = World::plain();
    let marked = [config_map("ask", "sync-options=Prune=confirm"), config_map("keep", "sync-options=Prune=false")];
    world.commit(marked).sync(json!({})).changes();
    world.commit([config_map("new", "")]).sync(json!({}));
    let results = &world.state().sync_result.as_ref().unwrap().resources;
    assert_eq!(
        (results[0].status, results[0].message.as_str()),
        (Some(ResultCode::PruneSkipped), "ignored (requires pruning)")
    );

    let approve = |time| json!({"metadata": {"annotations": {"argocd.argoproj.io/deletion-approved": time}}});
    world.edit_app(approve("2025-01-01T00:00:00Z")).sync(json!({"prune": true}));
    assert_eq!(world.outcome(), (Running, "waiting for pruning confirmation of /ConfigMap/ask"));
    assert_eq!(world.edit_app(approve("2026-01-02T00:00:00Z")).settle().changes(), ["create new", "delete ask"]);
    assert_eq!(world.outcome().0, Succeeded);
}
