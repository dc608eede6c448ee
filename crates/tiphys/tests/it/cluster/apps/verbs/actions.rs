//! `tiphys app actions`, with a kubeconfig.

use serde_json::{Value, json};

use crate::cluster::apps::harness::{Cd, config_map};

const COPY: &str = r#"
local copy = {apiVersion = "v1", kind = actionParams.kind, metadata = {name = "copy", namespace = actionParams.namespace}}
obj.data.copied = "yes"
return {{operation = "patch", resource = obj}, {operation = "create", resource = copy}}"#;

fn job_spec() -> Value {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": "busybox:1.37"}]});
    json!({"suspend": true, "template": {"spec": pod}})
}

#[test]
#[ignore = "needs the test cluster"]
fn built_in_and_scripted_actions_write_only_what_the_project_permits() {
    let actions = json!({"discovery.lua": "return {copy = {}}", "definitions": [{"name": "copy", "action.lua": COPY}]});
    let cd =
        Cd::with_settings("app-actions", json!({"resource.customizations.actions.ConfigMap": actions.to_string()}));
    let destinations = json!([{"server": "*", "namespace": "app-actions"}]);
    cd.control.apply(json!({
        "apiVersion": "argoproj.io/v1alpha1", "kind": "AppProject", "metadata": {"name": "team"},
        "spec": {"sourceRepos": ["*"], "destinations": destinations, "namespaceResourceBlacklist": [{"group": "", "kind": "Secret"}]},
    }));
    let spec = json!({"schedule": "0 0 29 2 *", "jobTemplate": {"spec": job_spec()}});
    cd.repo.write(
        "app/cron.json",
        json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "nightly"}, "spec": spec}),
    );
    cd.repo
        .write("app/a.json", config_map("a", json!({"k": "v"})))
        .write("app/b.json", config_map("b", json!({})))
        .commit();
    cd.app(json!({"project": "team"})).synced(json!({}));
    let run = |words: &str| cd.tiphys(&format!("app actions run app-actions {words}"));

    cd.tiphys("app actions list app-actions").exits(0).prints("create-job").prints("copy");
    run("suspend --kind CronJob").exits(0);
    assert_eq!(cd.target.get("cronjob nightly")["spec"]["suspend"], true);
    run("create-job --kind CronJob").exits(0);
    assert_eq!(cd.target.get("jobs")["items"][0]["metadata"]["ownerReferences"][0]["name"], "nightly");

    run("copy --kind ConfigMap").exits(2).says("--resource-name or --all");
    let copy = |kind: &str, namespace: &str| {
        run(&format!("copy --kind ConfigMap --resource-name a -p kind={kind} -p namespace={namespace}"))
    };
    copy("Secret", "app-actions").exits(2).says("may not manage");
    copy("ConfigMap", &cd.control.name).exits(2).says("may not manage");
    assert_eq!(cd.target.get("configmap a")["data"], json!({"k": "v"}));
    copy("ConfigMap", "app-actions").exits(0);
    assert_eq!(cd.target.get("configmap a")["data"]["copied"], "yes");
    copy("ConfigMap", "app-actions").exits(2).says("already exists");
}

#[test]
#[ignore = "needs the test cluster"]
fn an_action_reaches_both_the_status_subresource_and_the_spec() {
    let script = "obj.status = {note = 'seen'} obj.spec.size = 2 return obj";
    let actions = json!({"definitions": [{"name": "both", "action.lua": script}]}).to_string();
    let cd = Cd::with_settings("status-actions", json!({"resource.customizations.actions.actions.test_Dial": actions}));
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version =
        json!({"name": "v1", "served": true, "storage": true, "schema": schema, "subresources": {"status": {}}});
    cd.repo.write("app/crd.json", json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "dials.actions.test"},
        "spec": {"group": "actions.test", "scope": "Namespaced", "names": {"kind": "Dial", "plural": "dials"}, "versions": [version]},
    }));
    let dial = json!({"apiVersion": "actions.test/v1", "kind": "Dial", "metadata": {"name": "dial"}, "spec": {"size": 1, "marks": []}});
    cd.repo.write("app/dial.json", dial).commit();
    cd.app(json!({})).synced(json!({}));
    cd.tiphys("app actions run status-actions both --kind Dial").exits(0);
    let dial = cd.target.get("dials.actions.test dial");
    assert_eq!((&dial["spec"], &dial["status"]), (&json!({"size": 2, "marks": []}), &json!({"note": "seen"})));
}
