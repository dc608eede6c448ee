//! When an automated sync starts, and going back in history.

use jiff::SignedDuration;
use serde_json::{Value, json};
use tiphys_api::cd::{Application, SyncOperation};
use tiphys_api::json::Json;
use tiphys_gitops::automation::{Apps, Hold, Unready, Verdict, decide};
use tiphys_gitops::history::{RollbackError, rollback};

use super::server::merge;
use super::world::World;
use super::{config_map, invalid};

struct Others(Vec<Application>);

impl Apps for Others {
    fn find(&self, namespace: &str, name: &str) -> Option<&Application> {
        self.0.iter().find(|app| (app.namespace(), app.name()) == (namespace, name))
    }
}

fn automated(policy: Value) -> World {
    let mut world = World::plain();
    world.edit_app(json!({"spec": {"syncPolicy": {"automated": policy, "retry": {"limit": 0}}}}));
    world
}

/// Compares, and runs the sync that is due.
fn automate_among(world: &mut World, others: &Others) -> Result<SyncOperation, Hold> {
    let (comparison, revisions) = world.restart().around.compare("");
    let app = &mut world.around.app;
    app.status.resources = comparison.resources.iter().map(|resource| resource.to_status(app)).collect();
    (app.status.sync.status, app.status.sync.revision) = (Some(comparison.status), revisions[0].clone());
    match decide(app, &world.around.project, others, world.now) {
        Verdict::Start(operation) => Ok(world.operate(operation.to_json()).state().operation.sync.clone().unwrap()),
        Verdict::Hold(hold) => Err(hold),
    }
}

fn automate(world: &mut World) -> Result<SyncOperation, Hold> {
    automate_among(world, &Others(Vec::new()))
}

fn tamper<'a>(world: &'a mut World, name: &str) -> &'a mut World {
    world.edit(name, json!({"data": {"k": "edited"}}))
}

#[test]
fn a_revision_is_synced_once_and_again_when_its_source_changes() {
    let mut world = automated(json!({}));
    assert_eq!(automate(world.commit([config_map("a", ""), config_map("b", "")])).unwrap().revision, "rev0");
    assert_eq!(automate(&mut world), Err(Hold::Synced));
    assert_eq!(automate(tamper(&mut world, "a")), Err(Hold::NoSelfHeal));
    assert!(automate(world.edit_app(json!({"spec": {"source": {"path": "other"}}}))).is_ok());
    assert_eq!(automate(world.commit([config_map("a", "")])), Err(Hold::OnlyPrunesLeft));
    world.around.commits.push(None);
    assert_eq!(automate(&mut world), Err(Hold::Unknown));
    assert_eq!(
        automate(world.edit_app(json!({"spec": {"syncPolicy": {"automated": {"enabled": false}}}}))),
        Err(Hold::NotAutomated)
    );
}

#[test]
fn a_failed_revision_is_reported_and_left_until_the_next() {
    let mut world = automated(json!({"selfHeal": true}));
    automate(world.commit([invalid("a", "")])).unwrap();
    let condition = automate(world.pass_time(9999)).unwrap_err().condition().unwrap();
    assert!(condition.starts_with("Failed last sync attempt to [rev0]: one or more objects failed"), "{condition}");
    assert!(automate(world.commit([config_map("a", "")])).is_ok());
}

#[test]
fn self_heal_backs_off_in_a_fight_but_hardly_for_another_object_and_not_for_ever() {
    let mut world = automated(json!({"selfHeal": true}));
    automate(world.commit([config_map("a", ""), config_map("b", "")])).unwrap();
    let mut pauses = Vec::new();
    for _ in 0..12 {
        let before = world.now;
        while let Err(hold) = automate(tamper(&mut world, "a")) {
            world.now = hold.wake_at().unwrap();
        }
        pauses.push(world.now.duration_since(before).as_secs());
    }
    assert_eq!(pauses, [0, 0, 0, 1, 2, 4, 8, 16, 32, 64, 120, 120]);
    world.now += SignedDuration::from_secs(1);
    let heal = automate(tamper(&mut world, "b")).unwrap();
    assert_eq!((heal.self_heal_attempts_count, heal.resources.len(), heal.resources[0].name.as_str()), (13, 1, "b"));
    world.now += SignedDuration::from_mins(3);
    assert_eq!(automate(tamper(&mut world, "b")).unwrap().self_heal_attempts_count, 1);
}

#[test]
fn what_is_on_its_way_out_is_not_healed_again_and_again() {
    let mut world = automated(json!({"selfHeal": true, "prune": true}));
    automate(world.commit([config_map("a", ""), config_map("held", "")])).unwrap();
    automate(world.edit("held", json!({"metadata": {"finalizers": ["test"]}})).commit([config_map("a", "")])).unwrap();
    assert!(matches!(automate(&mut world), Err(Hold::Unpruned { .. })));
    assert!(automate(tamper(&mut world, "a")).is_ok());
}

#[test]
fn neither_a_copy_nor_a_hook_defeats_the_guard_against_pruning_everything() {
    let mut world = automated(json!({"prune": true}));
    let hook = config_map("hook", "hook=PreSync");
    automate(world.commit([config_map("a", ""), hook.clone()])).unwrap();
    let mut copy = world.find("a").unwrap().clone();
    merge(&mut copy, &json!({"metadata": {"name": "copy", "uid": "copy"}}));
    world.server.put(copy);
    let condition = automate(world.commit([hook])).unwrap_err().condition().unwrap();
    assert_eq!(condition, "Skipping sync attempt to [rev1]: auto-sync will wipe out all resources");
    automate(world.edit_app(json!({"spec": {"syncPolicy": {"automated": {"allowEmpty": true}}}}))).unwrap();
    assert!(world.find("a").is_none() && world.find("copy").is_some());
}

fn other(name: &str, patch: Value) -> Application {
    let mut app = json!({
        "metadata": {"name": name, "namespace": "argocd"},
        "spec": {"source": {"repoURL": "https://git.test/r.git", "targetRevision": "HEAD"}},
        "status": {"sync": {"status": "Synced", "revision": "rev0"}, "health": {"status": "Healthy"}},
    });
    merge(&mut app, &patch);
    Application::from_json(app).unwrap()
}

fn depends_on(names: &str) -> Value {
    json!({"metadata": {"annotations": {"tiphys.dev/depends-on": names}}})
}

#[test]
fn a_sync_waits_until_each_dependency_is_ready_at_the_same_commit() {
    let mut world = automated(json!({}));
    world.commit([config_map("a", "")]).edit_app(depends_on("argocd/cache, db"));
    let mut with_db = |db: Option<Value>| {
        automate_among(
            &mut world,
            &Others(db.map(|db| other("db", db)).into_iter().chain([other("cache", json!({}))]).collect()),
        )
    };
    let held = |why| Err(Hold::Dependency { app: "argocd/db".into(), why });
    assert_eq!(with_db(None), held(Unready::Missing));
    assert_eq!(with_db(Some(json!({"operation": {"sync": {}}}))), held(Unready::Syncing));
    assert_eq!(with_db(Some(json!({"status": {"sync": {"revision": "earlier"}}}))), held(Unready::OtherRevision));
    let hold = with_db(Some(json!({"status": {"health": {"status": "Degraded"}}}))).unwrap_err();
    assert_eq!(
        (hold.to_string().as_str(), hold.condition()),
        ("it depends on argocd/db, which is Degraded, not Healthy", None)
    );
    assert!(with_db(Some(json!({}))).is_ok());
}

#[test]
fn a_cycle_and_a_malformed_list_are_reported() {
    let mut world = automated(json!({}));
    let others = Others(vec![other("a", depends_on("a,b")), other("b", depends_on("a,shop"))]);
    let mut condition =
        |names| automate_among(world.commit([]).edit_app(depends_on(names)), &others).unwrap_err().condition().unwrap();
    assert_eq!(condition("a"), "tiphys.dev/depends-on has a cycle: argocd/shop -> argocd/a -> argocd/b -> argocd/shop");
    assert!(condition("shop").ends_with(": argocd/shop -> argocd/shop"));
    assert!(condition("a;b").ends_with(r#"not "a;b""#));
}

#[test]
fn history_is_bounded_and_a_rollback_syncs_an_entry_of_it() {
    let mut world = World::plain();
    world.edit_app(json!({"spec": {"revisionHistoryLimit": 2}}));
    for name in ["a", "b", "c"] {
        world.commit([config_map(name, ""), config_map("hook", "hook=PreSync")]).sync(json!({"prune": true})).changes();
    }
    assert!(matches!(rollback(&world.around.app, Some(0)), Err(RollbackError::UnknownId { id: 0, .. })));
    let sync = SyncOperation { prune: true, ..rollback(&world.around.app, None).unwrap() };
    assert_eq!(world.sync(json!(sync)).changes(), ["delete c", "create b"]);
    let history =
        Vec::from_iter(world.around.app.status.history.iter().map(|entry| (entry.id, entry.revision.as_str())));
    assert_eq!(history, [(2, "rev2"), (3, "rev1")]);
    world.edit_app(json!({"spec": {"syncPolicy": {"automated": {}}}}));
    assert_eq!(rollback(&world.around.app, None), Err(RollbackError::Automated));
}
