//! RollingSync, with apps that notice a commit, sync and become Healthy each at a time of its own.

use serde_json::{Value, json};

use super::{Fleet, in_rough_weather, listing};

const NAMES: [&str; 4] = ["dev", "prod-1", "prod-2", "prod-3"];

fn rolling(fleet: &mut Fleet, branch: &str) {
    let step = |operator| json!([{"key": "name", "operator": operator, "values": ["dev"]}]);
    let steps = json!([{"matchExpressions": step("In")}, {"matchExpressions": step("NotIn"), "maxUpdate": "50%"}]);
    let mut spec = listing(&NAMES);
    spec["strategy"] = json!({"type": "RollingSync", "rollingSync": {"steps": steps}, "deletionOrder": "Reverse"});
    spec["template"] = json!({"spec": {"source": {"targetRevision": branch}, "syncPolicy": {"automated": {}}}});
    fleet.create(&spec);
    fleet.until_up_to_date(&NAMES);
}

fn is_done(app: &Value, head: &str) -> bool {
    let status = &app["status"];
    status["operationState"]["syncResult"]["revision"] == head && status["health"]["status"] == "Healthy"
}

/// One move of the controller of apps. It seldom polls, and always heeds a refresh.
fn move_app(fleet: &mut Fleet, name: &str, head: &str) {
    let app = fleet.app(name).clone();
    let (spec, status, operation) = (&app["spec"], &app["status"], &app["operation"]);
    let is_asked = app["metadata"]["annotations"]["argocd.argoproj.io/refresh"].is_string();
    let patch = if !operation.is_null() {
        let result = json!({"revision": operation["sync"]["revision"], "source": spec["source"]});
        let state = json!({"operation": operation, "phase": "Succeeded", "syncResult": result});
        let status =
            json!({"operationState": state, "sync": {"status": "Synced"}, "health": {"status": "Progressing"}});
        json!({"operation": null, "status": status})
    } else if status["health"]["status"] == "Progressing" {
        json!({"status": {"health": {"status": "Healthy"}}})
    } else if is_asked || (name != "dev" && fleet.model.random.usize(..4) == 0) || status.is_null() {
        let code = if status["operationState"]["syncResult"]["revision"] == head { "Synced" } else { "OutOfSync" };
        let compared = json!({"source": spec["source"], "destination": spec["destination"]});
        let sync = json!({"status": code, "revision": head, "comparedTo": compared});
        json!({"metadata": {"annotations": {"argocd.argoproj.io/refresh": null}}, "status": {"sync": sync}})
    } else {
        return;
    };
    fleet.edit_app(name, &patch);
}

#[test]
fn no_step_starts_before_the_last_is_healthy_on_the_new_revision_whatever_restarts() {
    for branch in ["main", "{{path.basename}}"] {
        in_rough_weather(|fleet| {
            rolling(fleet, branch);
            assert_eq!(fleet.app("dev")["spec"]["syncPolicy"]["automated"]["enabled"], false);
            for head in ["c1", "c2"] {
                fleet.until(|fleet| {
                    let is_busy =
                        |app: &Value| !app["operation"].is_null() || app["status"]["health"]["status"] == "Progressing";
                    let busy = NAMES[1..].iter().filter(|name| is_busy(fleet.app(name))).count();
                    assert!(busy <= usize::from(is_done(fleet.app("dev"), head)), "{busy} at {head}");
                    let name = NAMES[fleet.model.random.usize(..NAMES.len())];
                    move_app(fleet, name, head);
                    if is_busy(fleet.app(name)) && fleet.model.random.usize(..3) == 0 {
                        fleet.edit_app(name, &json!({"metadata": {"labels": {"name": "drifted"}}}));
                    }
                    if fleet.model.random.usize(..60) == 0 {
                        fleet.restart();
                    }
                    NAMES.iter().all(|name| is_done(fleet.app(name), head))
                });
            }
            fleet.until(|fleet| fleet.set()["status"]["health"]["status"] == "Healthy");
        });
    }
}

#[test]
fn reverse_deletion_begins_with_the_last_step_and_holds_the_set_until_all_are_gone() {
    in_rough_weather(|fleet| {
        rolling(fleet, "main");
        fleet.until(|fleet| fleet.set()["metadata"]["finalizers"][0].is_string());
        fleet.edit(&json!({"metadata": {"deletionTimestamp": "2026-01-02T03:04:05Z"}}));
        fleet.until(|fleet| {
            assert!(fleet.names().is_empty() || fleet.names()[0] == "dev");
            fleet.set()["metadata"]["finalizers"].get(0).is_none()
        });
        assert_eq!(fleet.names(), [""; 0]);
    });
}
