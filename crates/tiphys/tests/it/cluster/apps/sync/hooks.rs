//! Hooks that really run.

use serde_json::{Value, json};

use super::{assert_failed, commit, endless_job, job, marked, object, operation, plain_map};
use crate::cluster::apps::harness::Cd;
use crate::cluster::harness::Namespace;

fn results(app: &Value) -> Vec<String> {
    let results = operation(app)["syncResult"]["resources"].as_array().into_iter().flatten();
    let text = |value: &Value| value.as_str().unwrap_or("-").to_owned();
    results.map(|result| ["kind", "hookType", "hookPhase"].map(|field| text(&result[field])).join(" ")).collect()
}

#[test]
#[ignore = "needs the test cluster"]
fn scenario_08_a_helper_hook_lasts_until_the_job_that_needs_it_has_ended() {
    let cd = Cd::new("sync-helper");
    let marks = "hook=PreSync hook-delete-policy=HookSucceeded sync-wave=";
    let mut migrate = job("migrate", "test -s /var/run/secrets/kubernetes.io/serviceaccount/token");
    migrate["spec"]["template"]["spec"]["serviceAccountName"] = "runner".into();
    let account = object("v1", "ServiceAccount", "runner", json!({}));
    commit(&cd, [marked(migrate, &format!("{marks}-1")), marked(account, &format!("{marks}-2"))]);
    let app = cd.app(json!({}));
    let mut jobs = cd.target.watch("jobs");
    let mut last_run = Value::Null;
    for _ in 0..2 {
        app.start_sync(json!({}));
        last_run = jobs.until(|job| job["metadata"]["uid"] != last_run)["metadata"]["uid"].take();
        assert_eq!(results(&app.finished()), ["ServiceAccount PreSync Succeeded", "Job PreSync Succeeded"]);
        assert_eq!((cd.target.find("job migrate"), cd.target.find("serviceaccount runner")), (None, None));
    }
}

#[test]
#[ignore = "needs the test cluster"]
fn scenario_09_a_hook_with_no_time_to_live_is_judged_before_it_goes() {
    let cd = Cd::new("sync-ttl");
    let app = cd.app(json!({}));
    let sync = |script: &str| {
        let mut hook = marked(job("once", script), "hook=PreSync");
        hook["spec"]["ttlSecondsAfterFinished"] = 0.into();
        commit(&cd, [hook, plain_map(script)]);
        let app = app.sync(json!({}));
        cd.target.wait_until_gone("job once");
        (app, cd.target.find(&format!("configmap {script}")).is_some())
    };
    let (succeeded, is_applied) = sync("true");
    assert!(operation(&succeeded)["phase"] == "Succeeded" && is_applied, "{:#}", operation(&succeeded));
    let (failed, is_applied) = sync("false");
    assert_failed(&failed, "backoff limit");
    assert!(!is_applied);
}

#[test]
#[ignore = "needs the test cluster"]
fn a_workflow_is_a_hook_like_any_other() {
    let (cd, flows) = (Cd::new("sync-workflow"), Namespace::new("sync-workflow-runs"));
    let _controller = flows.controller();
    let workflow = |template: Value| {
        let body = json!({"metadata": {"name": null, "generateName": "gate-"}, "spec": {"entrypoint": "main", "templates": [template]}});
        marked(object("argoproj.io/v1alpha1", "Workflow", "", body), "hook=PreSync hook-delete-policy=HookSucceeded")
    };
    let app = cd.app(json!({"destination": {"namespace": flows.name}}));

    commit(&cd, [workflow(json!({"name": "main", "suspend": {}})), plain_map("after")]);
    app.start_sync(json!({}));
    let running = flows.watch("workflows").until(|workflow| workflow["status"]["phase"] == "Running");
    let name = running["metadata"]["name"].as_str().unwrap();
    assert!(name.starts_with("gate-") && name.contains("-presync-"), "{name}");
    assert_eq!(flows.find("configmap after"), None);
    flows.tiphys(&format!("resume {name}")).exits(0);
    assert_eq!(results(&app.finished()), ["Workflow PreSync Succeeded", "ConfigMap - Running"]);
    assert_eq!(flows.get("workflows")["items"], json!([]));

    commit(&cd, [workflow(json!({"name": "other", "suspend": {}})), plain_map("never")]);
    assert_failed(&app.sync(json!({})), "main");
    assert_eq!(flows.find("configmap never"), None);
}

#[test]
#[ignore = "needs the test cluster"]
fn delete_hooks_run_before_and_after_the_cascade() {
    let cd = Cd::new("sync-delete-hooks");
    let before = marked(endless_job("before", "true"), "hook=PreDelete");
    commit(&cd, [before, plain_map("a"), marked(plain_map("after"), "hook=PostDelete")]);
    let app = cd.app(json!({}));
    app.synced(json!({}));
    app.wait(|app| app["metadata"]["finalizers"].as_array().is_some_and(|finalizers| finalizers.len() == 4));
    std::thread::scope(|scope| {
        let target = &cd.target;
        scope.spawn(move || {
            target.wait_for("job", "before", |_| true);
            let (a, after) = (target.find("configmap a"), target.find("configmap after"));
            target.patch("job before", json!({"spec": {"suspend": false}}));
            assert!(a.is_some_and(|a| a["metadata"]["deletionTimestamp"].is_null()) && after.is_none());
        });
        app.delete_with_cascade();
    });
    assert_eq!((cd.target.find("configmap a"), cd.target.find("job before")), (None, None));
    assert!(cd.target.get("configmap after")["metadata"]["finalizers"].is_null());
}
