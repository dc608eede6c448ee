//! Resource actions, built in and scripted.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Value, json};
use tiphys_gitops::actions::{self, Change};
use tiphys_gitops::settings::Settings;

const NOW: Timestamp = Timestamp::constant(1_700_000_000, 5);

fn object(api_version: &str, kind: &str, spec: Value, status: Value) -> Value {
    let metadata = json!({"name": "web", "namespace": "shop", "uid": "u1"});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec, "status": status})
}

fn deployment(spec: Value) -> Value {
    object("apps/v1", "Deployment", spec, json!({}))
}

fn argo(kind: &str, spec: Value, status: Value) -> Value {
    object("argoproj.io/v1alpha1", kind, spec, status)
}

fn scripted(discovery: &str, action: &str, merges: bool) -> Settings {
    let definitions = json!([{"name": "own", "action.lua": action}]);
    let actions = json!({"discovery.lua": discovery, "definitions": definitions, "mergeBuiltinActions": merges});
    let config = [("resource.customizations.actions.apps_Deployment".to_owned(), actions.to_string())];
    let parsed = Settings::parse(&config.into(), &BTreeMap::new()).unwrap();
    assert_eq!(parsed.warnings, []);
    parsed.settings
}

fn enabled(settings: &Settings, object: &Value) -> String {
    let actions = actions::list(settings, object, NOW).unwrap();
    actions.into_iter().filter(|it| !it.is_disabled).map(|it| it.name).collect::<Vec<_>>().join(" ")
}

/// `call` is the name, then parameters.
fn attempt(settings: &Settings, object: &Value, call: &str) -> Result<Vec<Change>, String> {
    let mut words = call.split(' ');
    let name = words.next().unwrap();
    let parameters = words.filter_map(|word| word.split_once('=')).map(|(key, value)| (key.into(), value.into()));
    actions::run(settings, object, name, &parameters.collect(), NOW).map_err(|error| error.to_string())
}

fn result(object: &Value, call: &str) -> Value {
    let (Change::Become(result) | Change::Create(result)) =
        attempt(&Settings::default(), object, call).unwrap().remove(0);
    result
}

#[test]
fn a_deployment_is_restarted_scaled_paused_and_resumed() {
    let web = deployment(json!({"template": {"metadata": {"annotations": {"kept": "1"}}}}));
    let annotations = json!({"kept": "1", "kubectl.kubernetes.io/restartedAt": "2023-11-14T22:13:20Z"});
    assert_eq!(result(&web, "restart")["spec"]["template"]["metadata"]["annotations"], annotations);
    assert_eq!(result(&web, "scale replicas=0")["spec"]["replicas"], 0);
    assert_eq!(enabled(&Settings::default(), &web), "pause restart scale");
    let paused = result(&web, "pause");
    assert_eq!(enabled(&Settings::default(), &paused), "restart resume scale");
    assert_eq!(result(&paused, "resume"), web);
}

#[test]
fn a_wrong_name_or_parameter_is_named() {
    for (call, complaint) in [
        ("scale", "needs the parameter replicas"),
        ("scale replicas=-1", "invalid number"),
        ("scale replicas=1.5", "invalid number"),
        ("restart now=1", "no parameter \"now\""),
        ("reboot", "it has restart, scale, pause, resume"),
    ] {
        let error = attempt(&Settings::default(), &deployment(json!({})), call).unwrap_err();
        assert!(error.contains(complaint), "{call}: {error}");
    }
}

#[test]
fn a_job_made_from_a_cron_job_is_owned_by_it_and_keeps_empty_maps() {
    let spec = json!({"template": {"spec": {"volumes": [{"name": "v", "emptyDir": {}}]}}});
    let template = json!({"metadata": {"labels": {"team": "a"}}, "spec": spec});
    let cron = object("batch/v1", "CronJob", json!({"jobTemplate": template}), json!({}));
    let job = result(&cron, "create-job");
    assert_eq!((&job["kind"], &job["spec"]), (&json!("Job"), &spec));
    assert_eq!(job["metadata"]["name"], "web-2311142213");
    assert_eq!(job["metadata"]["labels"]["team"], "a");
    assert_eq!(job["metadata"]["ownerReferences"][0]["uid"], "u1");
    assert_eq!(enabled(&Settings::default(), &result(&cron, "suspend")), "create-job resume");
}

#[test]
fn a_job_is_terminated_once() {
    let ended = result(&object("batch/v1", "Job", json!({}), json!({"active": 1})), "terminate");
    assert_eq!(ended["status"]["conditions"][0]["type"], "FailureTarget");
    assert_eq!(enabled(&Settings::default(), &ended), "");
    assert_eq!(result(&ended, "terminate"), ended);
}

#[test]
fn a_workflow_is_made_for_the_controller_of_its_origin() {
    let spec = json!({"workflowSpec": {"entrypoint": "a"}, "workflowMetadata": {"labels": {"team": "a"}}});
    let mut cron = argo("CronWorkflow", spec, json!({}));
    cron["metadata"]["labels"] = json!({"workflows.argoproj.io/controller-instanceid": "blue"});
    let workflow = result(&cron, "create-workflow");
    let labels = json!({
        "team": "a", "workflows.argoproj.io/cron-workflow": "web", "workflows.argoproj.io/controller-instanceid": "blue",
    });
    assert_eq!((&workflow["metadata"]["labels"], &workflow["spec"]), (&labels, &json!({"entrypoint": "a"})));
    let from_template = result(&argo("WorkflowTemplate", json!({}), json!({})), "create-workflow");
    assert_eq!(from_template["spec"], json!({"workflowTemplateRef": {"name": "web"}}));
    assert_eq!(result(&result(&workflow, "terminate"), "stop")["spec"]["shutdown"], "Terminate");
}

#[test]
fn a_rollout_is_promoted_past_a_pause_and_then_past_a_step() {
    let status = json!({"currentPodHash": "b", "stableRS": "a", "currentStepIndex": 1, "pauseConditions": [{}]});
    let paused = argo("Rollout", json!({"strategy": {"canary": {"steps": [{}, {}]}}}), status);
    let offered = |rollout: &Value| enabled(&Settings::default(), rollout);
    assert_eq!(offered(&paused), "abort pause promote promote-full restart resume skip-current-step");
    let going = result(&paused, "promote");
    assert_eq!(going["status"], json!({"currentPodHash": "b", "stableRS": "a", "currentStepIndex": 1}));
    let last = result(&going, "promote");
    assert_eq!(last["status"]["currentStepIndex"], 2);
    assert_eq!(result(&last, "promote"), last);
    let aborted = result(&last, "abort");
    assert_eq!(offered(&aborted), "promote-full restart retry");
    assert_eq!(result(&aborted, "retry"), last);
    assert_eq!(result(&last, "promote-full")["status"]["promoteFull"], true);
}

#[test]
fn scripts_hide_the_built_in_actions_unless_they_merge() {
    let discovery = r#"return {own = {params = {{name = "size"}}}, restart = {disabled = true}}"#;
    let web = deployment(json!({}));
    assert_eq!(enabled(&scripted(discovery, "", false), &web), "own");
    assert_eq!(enabled(&scripted(discovery, "", true), &web), "own pause scale");
    assert_eq!(actions::list(&scripted(discovery, "", false), &web, NOW).unwrap()[0].params, ["size"]);
}

#[test]
fn a_script_changes_only_what_it_touches() {
    let spec = |size| json!({"size": size, "list": [], "map": {}, "large": 9_007_199_254_740_993_i64, "ratio": 2.0});
    let settings = scripted("", r#"obj.spec.size = tonumber(actionParams["size"]) return obj"#, false);
    let changes = attempt(&settings, &deployment(spec(1)), "own size=3").unwrap();
    assert_eq!(changes, [Change::Become(deployment(spec(3)))]);
}

#[test]
fn a_script_may_create_objects_but_patch_no_other() {
    let run = |script: &str| attempt(&scripted("", script, false), &deployment(json!({})), "own");
    let map = r#"{apiVersion = "v1", kind = "ConfigMap", metadata = {name = "m"}}"#;
    let both =
        format!(r#"return {{{{operation = "create", resource = {map}}}, {{operation = "patch", resource = obj}}}}"#);
    assert!(matches!(run(&both).unwrap()[..], [Change::Create(_), Change::Become(_)]));
    for (script, complaint) in [
        (format!("return {map}").as_str(), "only the object that it was given"),
        (r#"return {{operation = "delete", resource = obj}}"#, "not \"delete\""),
        ("return {1}", "has no apiVersion"),
        ("return 1", "must return the object"),
        ("while true do end", "limit"),
        ("error('no', 0)", "the action own in argocd-cm failed: no"),
    ] {
        let error = run(script).unwrap_err();
        assert!(error.contains(complaint), "{script}: {error}");
    }
}
