//! What the policy and the projects keep a caller from doing to apps and sets.

use serde_json::{Value, json};

use super::harness::Api;
use super::lists::names;
use super::sets::set_of;
use crate::cluster::apps::config_map;
use crate::cluster::apps::harness::Cd;
use crate::server::harness::{password_hash, set_secrets};

const POLICY: &str = "\
p, dev, applications, get, team/*, allow
p, dev, applications, create, team/*, allow
p, dev, applications, update, team/*, allow
p, dev, applications, sync, team/own, allow
p, dev, applicationsets, *, team/*, allow
";

/// With the token of `dev`, the project `team`, its app `own`, and the app `hidden` in another project.
fn team(name: &str) -> (Api, String) {
    let cd = Cd::stopped(name);
    cd.configure(json!({"accounts.dev": "login", "application.sync.requireOverridePrivilegeForRevisionSync": "true"}));
    cd.control.apply(config_map("argocd-rbac-cm", json!({"policy.csv": POLICY})));
    set_secrets(&cd, &json!({"accounts.dev.password": password_hash("dev-password")}));
    cd.control.apply(json!({
        "apiVersion": "argoproj.io/v1alpha1", "kind": "AppProject", "metadata": {"name": "team"},
        "spec": {"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": name}]},
    }));
    cd.repo.write("app/map.json", config_map("map", json!({}))).commit();
    let api = Api::of(cd);
    for app in [in_team(api.app_named("own")), api.app_named("hidden")] {
        api.rest("POST", "/api/v1/applications", Some(&app)).expect(200);
    }
    let token =
        api.server.log_in("dev", "dev-password").expect(200).json()["token"].as_str().expect("a token").to_owned();
    (api, token)
}

fn in_team(mut app: Value) -> Value {
    app["spec"]["project"] = "team".into();
    app
}

#[test]
#[ignore = "needs the test cluster"]
fn a_caller_learns_nothing_of_apps_that_the_policy_hides() {
    let (api, dev) = team("api-sight");
    let get = |path: &str| api.rest_as(&dev, "GET", &format!("/api/v1/applications{path}"), None);
    assert_eq!(names(&get("").json()), ["own"]);
    assert_eq!(get("/hidden").expect(403).text, get("/absent").expect(403).text);
    assert_eq!(
        get("/hidden?project=team").expect(404).text.replace("hidden", "absent"),
        get("/absent?project=team").text
    );
    get("/own/logs").expect(403).says("logs, get, team/own");

    let watch = api.server.stream("/api/v1/stream/applications", &dev);
    watch.wait_for(r#""name":"own""#);
    api.cd.control.patch("application hidden", json!({"metadata": {"labels": {"a": "b"}}}));
    api.cd
        .control
        .patch("application own", json!({"spec": {"project": "default", "info": [{"name": "hidden", "value": ""}]}}));
    api.rest("POST", "/api/v1/applications", Some(&in_team(api.app_named("last")))).expect(200);
    watch.wait_for(r#""name":"last""#);
    assert!(!watch.output().contains("hidden"), "{}", watch.output());
}

#[test]
#[ignore = "needs the test cluster"]
fn no_write_of_an_app_brings_an_operation_or_leaves_its_project() {
    let (api, dev) = team("api-writes");
    let send = |method: &str, path: &str, body: Value| {
        api.rest_as(&dev, method, &format!("/api/v1/applications{path}"), Some(&body))
    };
    let mut eager = in_team(api.app_named("eager"));
    (eager["operation"], eager["status"]) = (json!({"sync": {}}), json!({"sync": {"status": "Synced"}}));
    send("POST", "", eager.clone()).expect(200);
    eager["metadata"]["labels"] = json!({"a": "b"});
    send("PUT", "/eager", eager).expect(200);
    send("PATCH", "/eager", json!({"patchType": "merge", "patch": r#"{"operation": {"sync": {}}}"#})).expect(400);
    send("POST", "/eager/sync", json!({})).expect(403).says("sync, team/eager");
    let stored = api.cd.control.get("application eager");
    assert!(stored["operation"].is_null() && stored["status"]["sync"]["status"].is_null(), "{stored}");
    assert_eq!(stored["metadata"]["labels"]["a"], "b");

    let before = api.cd.control.get("applications")["items"].take();
    let mut elsewhere = in_team(api.app_named("own"));
    elsewhere["spec"]["destination"]["namespace"] = "kube-system".into();
    send("PUT", "/own?validate=false", elsewhere).expect(400).says("kube-system");
    send("PUT", "/own/spec", api.app_named("own")["spec"].take()).expect(403).says("create, default/own");
    send("POST", "?upsert=true", in_team(api.app_named("hidden"))).expect(403);
    send("POST", "/own/sync", json!({"manifests": [config_map("x", json!({})).to_string()]}))
        .expect(403)
        .says("override");
    send("POST", "/own/sync", json!({"revision": "other"})).expect(403).says("override");
    send("DELETE", "/own", json!({})).expect(403);
    assert_eq!(api.cd.control.get("applications")["items"], before);
    let started = send("POST", "/own/sync", json!({})).expect(200).json();
    assert_eq!(started["operation"]["initiatedBy"]["username"], "dev");
}

#[test]
#[ignore = "needs the test cluster"]
fn a_set_cannot_make_apps_outside_the_project_that_it_was_checked_against() {
    let (api, dev) = team("api-set-rights");
    let create = |set: &Value| api.rest_as(&dev, "POST", "/api/v1/applicationsets?upsert=true", Some(set));
    let mut set = set_of(&api, "set", &["a"]);
    create(&set).expect(403);
    let generate = json!({"applicationSet": set});
    api.rest_as(&dev, "POST", "/api/v1/applicationsets/generate", Some(&generate)).expect(403);
    set["spec"]["template"]["spec"]["project"] = "team".into();
    create(&set).expect(200);
    set["spec"]["generators"][0]["matrix"]["template"] = json!({"spec": {"project": "default"}});
    create(&set).expect(400).says("has the project default");
    set["spec"]["template"]["spec"]["project"] = "{{.n}}".into();
    api.rest("POST", "/api/v1/applicationsets", Some(&set)).expect(400).says("templated");
}
