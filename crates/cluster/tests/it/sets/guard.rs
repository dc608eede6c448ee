//! The guard against mass deletion.

use serde_json::json;
use tiphys_cluster::seam::Kind;

use super::{CONTROL, Fleet, in_rough_weather, listing};

const TEN: [&str; 10] = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j"];

/// As the command in the condition would.
fn approve(fleet: &mut Fleet, message: &str) {
    let (key, value) = message.rsplit(' ').next().unwrap().split_once('=').unwrap();
    fleet.edit(&json!({"metadata": {"annotations": {key: value}}}));
}

#[test]
fn all_apps_or_more_than_half_of_ten_are_held_until_approved() {
    for (before, after, is_held) in [(10, 4, true), (10, 5, false), (9, 1, false), (2, 0, true)] {
        let mut fleet = Fleet::calm();
        fleet.create(&listing(&TEN[..before]));
        fleet.until_up_to_date(&TEN[..before]);
        fleet.list(&TEN[..after]);
        if is_held {
            let message = fleet.until_error("deletion is held");
            fleet.pass(60);
            assert_eq!(fleet.names().len(), before);
            approve(&mut fleet, &message);
        }
        fleet.until_up_to_date(&TEN[..after]);
        fleet.until(|fleet| fleet.set()["metadata"]["annotations"]["tiphys.dev/approve-deletion"].is_null());
    }
}

#[test]
fn neither_new_apps_nor_a_restart_nor_another_approval_release_a_held_deletion() {
    in_rough_weather(|fleet| {
        fleet.create(&listing(&["a", "b"]));
        fleet.until_up_to_date(&["a", "b"]);
        fleet.list(&[]);
        let of_another = fleet.until_error("deletion is held");
        fleet.list(&["x", "y"]);
        approve(fleet, &of_another);
        fleet.dawdle(12);
        fleet.restart();
        fleet.pass(60);
        assert_eq!(fleet.names(), ["a", "b", "x", "y"]);
        let message = fleet.until_error("deletion is held");
        approve(fleet, &message);
        fleet.until_up_to_date(&["x", "y"]);
    });
}

#[test]
fn a_held_deletion_outlasts_a_failure_and_other_outcomes_and_ends_when_the_apps_are_back() {
    let mut fleet = Fleet::calm();
    fleet.create(&listing(&["a", "b"]));
    fleet.until_up_to_date(&["a", "b"]);
    fleet.pass(2);
    fleet.list(&["x", "y"]);
    fleet.until(|fleet| fleet.names() == ["a", "b", "x", "y"]);
    for (mistake, mend) in [
        (json!({"generators": [{"list": {"elements": [1]}}]}), listing(&["x", "y"])),
        (json!({"strategy": {"type": "Rolling"}}), json!({"strategy": null})),
    ] {
        fleet.edit(&json!({"spec": mistake}));
        fleet.until(|fleet| fleet.error().is_some_and(|message| !message.contains("is held")));
        fleet.restart();
        fleet.edit(&json!({"spec": mend}));
        fleet.until_error("deletion is held");
    }
    fleet.list(&["x", "z"]);
    fleet.pass(60);
    assert_eq!(fleet.names(), ["a", "b", "x", "y", "z"]);
    fleet.list(&["a", "b"]);
    fleet.until_up_to_date(&["a", "b"]);
}

#[test]
fn a_setting_turns_the_guard_off() {
    let mut fleet = Fleet::calm();
    let settings = json!({"data": {"tiphys.applicationset.deletionGuard": "false"}});
    fleet.model.server.create(&Kind::CONFIG_MAP.at(CONTROL, "argocd-cm"), settings).unwrap();
    fleet.create(&listing(&["a"]));
    fleet.until_up_to_date(&["a"]);
    fleet.list(&[]);
    fleet.until_up_to_date(&[]);
}
