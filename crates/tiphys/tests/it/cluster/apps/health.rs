//! Health scripts in a running controller.

use std::fs;

use serde_json::json;

use super::harness::{Cd, condition, config_map};

#[test]
#[ignore = "needs the test cluster"]
fn an_app_follows_its_health_script_and_outlives_one_that_never_ends() {
    let cd = Cd::stopped("health-scripts");
    fs::create_dir_all(cd.control.home.path("scripts/ConfigMap")).unwrap();
    let script = "return {status = (obj.metadata.annotations or {}).state or 'Healthy'}";
    cd.control.home.write("scripts/ConfigMap/health.lua", script);
    cd.start_with("--health-scripts scripts");
    cd.repo.write("app/a.json", config_map("a", json!({"k": "v"}))).commit();
    let app = cd.app(json!({"syncPolicy": {"automated": {}}}));
    app.wait_until("Synced", "Healthy");

    cd.target.kubectl("annotate configmap a state=Degraded").exits(0);
    app.wait_until("Synced", "Degraded");

    let endless = "if obj.metadata.name == 'a' then while true do pcall(error) end end";
    cd.configure(json!({"resource.customizations.health.ConfigMap": endless}));
    let stopped = app.wait_until("Synced", "Unknown");
    let error = condition(&stopped, "ComparisonError").unwrap_or_default();
    assert!(error.contains("the script was stopped at its limit"), "{:#}", stopped["status"]);

    cd.target.kubectl("annotate configmap a argocd.argoproj.io/ignore-healthcheck=true").exits(0);
    assert_eq!(condition(&app.wait_until("Synced", "Healthy"), "ComparisonError"), None);
}
