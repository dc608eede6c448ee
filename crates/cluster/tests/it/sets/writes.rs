//! What a set does to its apps.

use serde_json::json;

use super::{Fleet, app_address, in_rough_weather, listing};
use crate::model::Weather;
use crate::world::for_each_seed;

#[test]
fn a_set_converges_whichever_write_a_crash_follows_and_then_writes_nothing() {
    for write in 0..12 {
        let mut fleet = Fleet::new(write as u64, Weather::ROUGH);
        fleet.model.crash_at_write = Some(write);
        fleet.create(&listing(&["a", "b", "c"]));
        for names in [["a", "b", "c"], ["b", "c", "d"]] {
            fleet.list(&names);
            fleet.pass(30);
            if fleet.model.controller.is_none() {
                fleet.restart();
            }
            fleet.until_up_to_date(&names);
        }
        fleet.model.crash_at_write = None;
        fleet.pass(30);
        fleet.restart();
        let writes = fleet.model.writes;
        fleet.pass(400);
        assert_eq!(fleet.model.writes, writes);
    }
}

#[test]
fn a_hand_edit_is_undone_but_for_what_is_preserved_ignored_or_unknown() {
    in_rough_weather(|fleet| {
        let mut spec = listing(&["a"]);
        spec["preservedFields"] = json!({"labels": ["kept"]});
        spec["ignoreApplicationDifferences"] = json!([{"jqPathExpressions": [".spec.source.targetRevision"]}]);
        fleet.create(&spec);
        fleet.until_up_to_date(&["a"]);
        let finalizers =
            json!(["post-delete-finalizer.argocd.argoproj.io/cleanup", "resources-finalizer.argocd.argoproj.io"]);
        let annotations = json!({"argocd.argoproj.io/refresh": "hard", "stray": "1"});
        fleet.edit_app("a", &json!({
            "metadata": {"labels": {"kept": "1", "stray": "1"}, "annotations": annotations, "finalizers": finalizers},
            "spec": {"source": {"path": "other", "targetRevision": "debug"}, "future": 1},
        }));
        fleet.until(|fleet| fleet.app("a")["spec"]["source"]["path"] == "a");
        let (metadata, spec) = (&fleet.app("a")["metadata"], &fleet.app("a")["spec"]);
        assert_eq!(metadata["labels"], json!({"kept": "1", "name": "a"}));
        assert_eq!(metadata["annotations"], json!({"argocd.argoproj.io/refresh": "hard"}));
        assert_eq!(metadata["finalizers"], finalizers);
        assert_eq!((&spec["source"]["targetRevision"], &spec["future"]), (&json!("debug"), &json!(1)));
    });
}

#[test]
fn a_policy_leaves_out_updates_or_deletions() {
    for (policy, updates, deletes) in
        [("create-only", false, false), ("create-update", true, false), ("create-delete", false, true)]
    {
        let mut fleet = Fleet::calm();
        fleet.create(&listing(&["a", "b"]));
        fleet.until_up_to_date(&["a", "b"]);
        let mut spec = listing(&["a", "c"]);
        spec["syncPolicy"] = json!({"applicationsSync": policy});
        spec["template"] = json!({"metadata": {"labels": {"new": "1"}}});
        fleet.edit(&json!({"spec": spec}));
        fleet.until_up_to_date(if deletes { &["a", "c"] } else { &["a", "b", "c"] });
        assert_eq!(fleet.app("a")["metadata"]["labels"]["new"] == "1", updates, "{policy}");
    }
}

#[test]
fn another_sets_app_is_neither_changed_nor_deleted_and_an_ownerless_one_is_adopted() {
    let mut fleet = Fleet::calm();
    let owner = json!({"apiVersion": "v1", "kind": "ApplicationSet", "name": "other", "uid": "x", "controller": true});
    let theirs =
        fleet.model.server.create(&app_address("a"), json!({"metadata": {"ownerReferences": [owner]}})).unwrap();
    fleet.model.server.create(&app_address("b"), json!({})).unwrap();
    fleet.create(&listing(&["a", "b"]));
    fleet.until_error("Application a: it is already owned by another ApplicationSet controller other");
    fleet.list(&["b"]);
    fleet.until(|fleet| fleet.error().is_none());
    assert_eq!(fleet.app("a"), &theirs);
    assert_eq!(fleet.app("b")["metadata"]["ownerReferences"][0]["uid"], fleet.set()["metadata"]["uid"]);
}

#[test]
fn an_ownerless_app_of_another_project_is_adopted_only_once_it_has_moved() {
    let mut fleet = Fleet::calm();
    let theirs = fleet.model.server.create(&app_address("a"), json!({"spec": {"project": "theirs"}})).unwrap();
    fleet.create(&listing(&["a"]));
    fleet.until_error("Application a: it exists in another project; move it to default");
    assert_eq!(fleet.app("a")["metadata"], theirs["metadata"]);
    fleet.edit_app("a", &json!({"spec": {"project": "default"}}));
    fleet.until_up_to_date(&["a"]);
}

#[test]
fn an_invalid_app_is_named_and_kept_while_the_others_go_on() {
    let mut fleet = Fleet::calm();
    fleet.create(&listing(&["a", "b"]));
    fleet.until_up_to_date(&["a", "b"]);
    fleet.list(&["a", "a", "b", "c"]);
    fleet.until_error("duplicate name: a");
    fleet.until(|fleet| fleet.names() == ["a", "b", "c"]);
    fleet.edit(&json!({"spec": {"generators": listing(&["a", "b", "c"])["generators"], "template": {"spec": {"project": "absent"}}}}));
    fleet.until_error("project absent which does not exist (and 2 more)");
    assert_eq!(fleet.app("b")["spec"]["project"], "default");
}

#[test]
fn an_update_that_the_server_drops_is_reported_and_not_repeated_in_a_loop() {
    let mut fleet = Fleet::calm();
    fleet.create(&listing(&["a"]));
    fleet.until_up_to_date(&["a"]);
    fleet.model.server.pruned = Some("info");
    fleet.edit(&json!({"spec": {"template": {"spec": {"info": [{"name": "n", "value": "v"}]}}}}));
    fleet.until_error("Application a: the API server did not keep the update");
    let writes = fleet.model.writes;
    fleet.pass(100);
    assert!(fleet.model.writes < writes + 20);
    fleet.model.server.pruned = None;
    fleet.until_up_to_date(&["a"]);
}

#[test]
fn an_app_that_loses_its_owner_is_adopted_again_unless_the_set_is_leaving_it_behind() {
    for_each_seed(0..100, |seed| {
        let mut fleet = Fleet::new(seed, Weather::ROUGH);
        let disowning = json!({"metadata": {"ownerReferences": null}});
        fleet.create(&listing(&["a"]));
        fleet.until_up_to_date(&["a"]);
        fleet.edit_app("a", &disowning);
        fleet.until(|fleet| fleet.app("a")["metadata"]["ownerReferences"].is_array());
        fleet.pass(30);
        fleet.edit(&json!({"metadata": {"deletionTimestamp": "2026-01-02T03:04:05Z", "finalizers": ["orphan"]}}));
        fleet.edit_app("a", &disowning);
        fleet.edit(&json!({"metadata": {"finalizers": []}}));
        fleet.pass(30);
        assert!(fleet.names() == ["a"] && fleet.app("a")["metadata"]["ownerReferences"].is_null());
    });
}

#[test]
fn a_deleted_set_whose_policy_forbids_deletion_lets_its_apps_go_free() {
    let ours = "resources-finalizer.argocd.argoproj.io";
    let unreadable = json!({"goTemplate": []});
    for (finalizer, edit) in [(ours, json!({})), (ours, unreadable), ("example.com/backup", json!({}))] {
        let mut fleet = Fleet::calm();
        let mut spec = listing(&["a"]);
        spec["syncPolicy"] = json!({"applicationsSync": "create-update"});
        fleet.create(&spec);
        fleet.until_up_to_date(&["a"]);
        let metadata = json!({"deletionTimestamp": "2026-01-02T03:04:05Z", "finalizers": [finalizer]});
        fleet.edit(&json!({"metadata": metadata, "spec": edit}));
        fleet.pass(30);
        assert_eq!(fleet.set().is_null(), finalizer == ours);
        assert_eq!(fleet.app("a")["metadata"]["ownerReferences"], json!([]));
    }
}

#[test]
fn an_app_that_has_just_lost_its_owner_is_not_deleted_on_the_word_of_a_lagging_watch() {
    let mut fleet = Fleet::calm();
    fleet.create(&listing(&["a", "b"]));
    fleet.until_up_to_date(&["a", "b"]);
    fleet.list(&["a"]);
    fleet.model.pass(jiff::SignedDuration::ZERO);
    fleet.model.weather.watch = 1_000_000_000;
    fleet.edit_app("b", &json!({"metadata": {"ownerReferences": null}}));
    fleet.pass(5);
    assert!(fleet.model.requests.iter().any(|request| matches!(request, tiphys_cluster::seam::Request::Delete { .. })));
    assert_eq!(fleet.names(), ["a", "b"]);
}

#[test]
fn a_late_write_of_the_status_is_undone_even_if_it_is_seen_before_the_reply_to_ours() {
    for_each_seed(0..10, |seed| {
        let mut fleet = Fleet::new(seed, Weather { request: 400, ..Weather::CALM });
        fleet.create(&listing(&["a"]));
        fleet.until_up_to_date(&["a"]);
        fleet.pass(5);
        fleet.edit_app("a", &json!({"status": {"sync": {"status": "Synced"}}}));
        while fleet.set()["status"]["resources"][0]["status"] != "Synced" {
            fleet.model.pass(jiff::SignedDuration::from_millis(1));
        }
        fleet.edit(&json!({"status": {"resourcesCount": null}}));
        fleet.until_up_to_date(&["a"]);
    });
}
