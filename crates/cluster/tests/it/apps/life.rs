//! Settings, projects, operations and dependencies.

use serde_json::{Value, json};
use tiphys_api::cd::names::{annotation, finalizer};
use tiphys_cluster::seam::Kind;

use super::{CONTROL, Site, TARGET, address, automated, config_map, hook, in_rough_weather};

#[test]
fn an_operation_is_cleared_with_a_status_that_a_waiting_client_accepts() {
    in_rough_weather(|site| {
        site.git().commit("shop", [config_map("a", "1")]);
        site.create("shop", &json!({"status": {"ofAnotherVersion": 1}}));
        site.until(|site| site.status("shop")["sync"]["status"] == "OutOfSync");
        // The sync resolves for itself, and the status must not go back to the commit that was polled.
        site.git().commit("shop", [config_map("a", "2")]);
        site.edit("shop", &json!({"operation": {"sync": {}, "initiatedBy": {"username": "me"}}}));
        site.until_synced("shop");
        site.until(|site| {
            let status = site.status("shop");
            status["reconciledAt"].as_str() >= status["operationState"]["finishedAt"].as_str()
        });
        let status = site.status("shop");
        assert_eq!([&status["operationState"]["phase"], &status["health"]["status"]], ["Succeeded", "Healthy"]);
        assert_eq!((site.live("a"), &status["ofAnotherVersion"]), (Some("2"), &json!(1)));
        assert_eq!(status["history"].as_array().unwrap().len(), 1);
    });
}

#[test]
fn a_clients_request_to_terminate_is_never_overwritten() {
    in_rough_weather(|site| {
        site.git().commit("shop", [hook("migrate", "PreSync", None), config_map("a", "1")]);
        site.create("shop", &json!({"operation": {"sync": {}}}));
        site.until(|site| site.status("shop")["operationState"]["phase"] == "Running");
        site.edit("shop", &json!({"status": {"operationState": {"phase": "Terminating"}}}));
        site.until(|site| site.app("shop")["operation"].is_null());
        assert_eq!((&site.status("shop")["operationState"]["phase"], site.live("a")), (&json!("Failed"), None));
    });
}

#[test]
fn a_bad_edit_of_the_settings_leaves_the_last_good_ones_in_force() {
    let mut site = Site::calm();
    site.configure(&json!({"application.resourceTrackingMethod": "label"}));
    site.wait(1);
    site.configure(&json!({"resource.exclusions": "[unclosed"}));
    site.deploy("shop");
    let live = site.model.server.get(&Kind::CONFIG_MAP.at(TARGET, "shop")).unwrap();
    assert_eq!(live["metadata"]["labels"]["app.kubernetes.io/instance"], "shop");
    assert!(site.events("ConfigInvalid")[0].starts_with("the last good settings stay in force"));

    site.restart();
    site.until(|site| site.condition("shop", "UnknownError").is_some_and(|it| it.contains("resource.exclusions")));
    site.configure(&json!({"resource.exclusions": null}));
    site.until_synced("shop");
}

#[test]
fn a_bad_application_stops_no_other() {
    let mut site = Site::calm();
    site.create("typed", &json!({"spec": {"source": {"path": ["a"]}}, "operation": {"sync": {}}}));
    site.create("orphan", &json!({"spec": {"project": "none"}}));
    site.create("pathless", &json!({"spec": {"sycnPolicy": {}}}));
    site.deploy("shop");
    site.wait(5);
    assert!(site.condition("typed", "InvalidSpecError").unwrap().starts_with("spec.source.path: expected"));
    assert_eq!(site.status("typed")["operationState"]["phase"], "Error");
    assert!(site.condition("orphan", "InvalidSpecError").unwrap().contains("project none which does not exist"));
    assert!(site.condition("pathless", "ComparisonError").unwrap().ends_with("app path does not exist"));
    assert!(site.condition("pathless", "SpecWarning").unwrap().contains("sycnPolicy"));
}

#[test]
fn an_app_that_is_skipped_is_not_touched() {
    let mut site = Site::calm();
    site.deploy("shop");
    let skip = |value: Value| json!({"metadata": {"annotations": {annotation::SKIP_RECONCILE: value}}});
    site.edit("shop", &skip("true".into()));
    site.wait(1);
    site.tamper("shop", &json!({"data": {"value": "by hand"}}));
    site.request_refresh("shop", "normal");
    let writes = site.model.writes;
    site.wait(600);
    assert_eq!(site.model.writes, writes);
    site.edit("shop", &skip(Value::Null));
    site.until_refreshed("shop");
    site.until(|site| site.live("shop") == Some("1"));
}

#[test]
fn an_app_in_another_namespace_needs_the_flag_and_its_project() {
    let mut site = Site::calm();
    site.git().commit("shop", [config_map("a", "1")]);
    let [served, ignored] = ["team-a", "other"].map(|namespace| Kind::APPLICATION.at(namespace, "shop"));
    [&served, &ignored].iter().for_each(|address| site.create_at(address, &automated()));
    site.wait(5);
    let message = &site.model.server.get(&served).unwrap()["status"]["conditions"][0]["message"];
    assert_eq!(message, "application 'shop' in namespace 'team-a' is not permitted to use project 'default'");

    site.model
        .server
        .patch(&Kind::PROJECT.at(CONTROL, "default"), &json!({"spec": {"sourceNamespaces": ["*"]}}))
        .unwrap();
    site.until(|site| site.live("a").is_some());
    let live = site.model.server.get(&Kind::CONFIG_MAP.at(TARGET, "a")).unwrap();
    assert_eq!(live["metadata"]["annotations"][annotation::TRACKING_ID], "team-a_shop:/ConfigMap:web/a");
    assert!(site.model.server.get(&ignored).unwrap()["status"].is_null());
}

#[test]
fn a_deleted_project_stays_until_its_last_app_has_gone() {
    let mut site = Site::calm();
    site.deploy("shop");
    let project = Kind::PROJECT.at(CONTROL, "default");
    site.model.server.patch(&project, &json!({"metadata": {"finalizers": [finalizer::RESOURCES]}})).unwrap();
    site.model.server.ask_to_delete(&project, &Value::Null).unwrap();
    site.wait(10);
    assert!(site.model.server.get(&project).is_some());
    site.model.server.delete(&address("shop"));
    site.until(|site| site.model.server.get(&project).is_none());
}

#[test]
fn a_commit_to_an_app_and_its_dependency_reaches_the_dependency_first() {
    in_rough_weather(|site| {
        site.deploy("db");
        site.deploy("shop");
        site.edit("shop", &json!({"metadata": {"annotations": {annotation::DEPENDS_ON: "db"}}}));
        site.wait(5);
        site.git().commit("db", [config_map("db", "2"), hook("migrate", "PreSync", Some("Succeeded"))]);
        site.git().commit("shop", [config_map("shop", "2")]);
        site.request_refresh("shop", "normal");
        site.until(|site| site.live("shop") == Some("2"));
        assert_eq!(site.live("db"), Some("2"));
    });
}

#[test]
fn a_status_too_large_to_store_does_not_keep_a_sync_from_ending() {
    let mut site = Site::calm();
    let names = Vec::from_iter((0..20).map(|number| format!("{number}{}", "x".repeat(50_000))));
    site.git().commit("shop", Vec::from_iter(names.iter().map(|name| config_map(name, "1"))));
    site.create("shop", &automated());
    site.until_synced("shop");
    assert!(site.condition("shop", "UnknownError").unwrap().contains("exceeds the Kubernetes resource size limit"));
    let writes = site.model.writes;
    site.wait(200);
    assert_eq!((site.model.writes, site.live(&names[19])), (writes, Some("1")));
}

#[test]
fn a_hook_runs_after_more_results_than_can_be_stored() {
    let mut site = Site::calm();
    let maps = (0..40).map(|number| config_map(&format!("{number}{}", "x".repeat(50_000)), "1"));
    site.git().commit("shop", Vec::from_iter(maps.chain([hook("smoke", "PostSync", Some("Succeeded"))])));
    site.create("shop", &automated());
    site.until_synced("shop");
    assert!(site.model.server.get(&Kind::POD.at(TARGET, "smoke")).is_some());
}

#[test]
fn a_sync_whose_hooks_cannot_be_recorded_fails_and_says_why() {
    let mut site = Site::calm();
    let hooks = (0..40).map(|number| hook(&format!("{number}{}", "x".repeat(50_000)), "PreSync", None));
    site.git().commit("shop", Vec::from_iter(hooks.chain([config_map("a", "1")])));
    site.create("shop", &json!({"operation": {"sync": {}}}));
    site.until(|site| site.status("shop")["operationState"]["phase"] == "Failed");
    let message = "Operation terminated, since its state exceeds the Kubernetes resource size limit";
    assert_eq!((&site.status("shop")["operationState"]["message"], site.live("a")), (&json!(message), None));
}

#[test]
fn a_history_that_outgrows_the_app_loses_its_oldest_entries() {
    let mut site = Site::calm();
    let mut app = automated();
    app["spec"]["source"] = json!({"helm": {"values": "#".repeat(140_000)}});
    site.git().commit("shop", [config_map("a", "0")]);
    site.create("shop", &app);
    for round in 0..10 {
        site.git().commit("shop", [config_map("a", &round.to_string())]);
        site.refresh("shop");
        site.until(|site| site.live("a") == Some(&round.to_string()) && site.is_synced("shop"));
    }
    let history = site.status("shop")["history"].as_array().unwrap();
    assert!((2..10).contains(&history.len()), "{}", history.len());
    assert_eq!(history[history.len() - 1]["revision"], site.status("shop")["sync"]["revision"]);
}

#[test]
fn a_request_that_replaces_a_running_one_is_served_next_even_after_a_restart() {
    let mut site = Site::calm();
    site.git().commit("shop", [hook("migrate", "PreSync", None), config_map("a", "1")]);
    site.create("shop", &json!({"operation": {"sync": {}}}));
    let pod = Kind::POD.at(TARGET, "migrate");
    site.until(|site| site.model.server.get(&pod).is_some());
    site.edit("shop", &json!({"operation": {"sync": {"syncStrategy": {"apply": {"force": true}}}}}));
    site.restart();
    site.model.server.patch(&pod, &json!({"status": {"phase": "Failed"}})).unwrap();
    site.until_synced("shop");
    assert_eq!(site.events("OperationCompleted").len(), 2);
}

#[test]
fn an_operation_that_another_leader_has_ended_keeps_that_outcome() {
    let mut site = Site::calm();
    site.git().commit("shop", [hook("migrate", "PreSync", None), config_map("a", "1")]);
    site.create("shop", &json!({"operation": {"sync": {}}}));
    site.until(|site| site.model.server.get(&Kind::POD.at(TARGET, "migrate")).is_some());
    site.wait(2);
    site.edit("shop", &json!({"operation": null, "status": {"operationState": {"phase": "Succeeded"}}}));
    site.wait(30);
    assert_eq!(site.status("shop")["operationState"]["phase"], "Succeeded");
}
