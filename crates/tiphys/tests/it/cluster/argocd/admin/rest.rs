//! The methods that only REST clients call.

use serde_json::json;

use super::{api_with_dev, escaped, stored};

#[test]
#[ignore = "needs the test cluster"]
fn a_project_shows_what_it_inherits_and_refuses_a_stale_update() {
    let api = api_with_dev("admin-details", "");
    let globals = json!([{"projectName": "base", "labelSelector": {"matchLabels": {"tier": "a"}}}]);
    let links = json!([{"title": "Docs", "url": "https://docs.example.com/{{.project.metadata.name}}"}]);
    api.cd.configure(json!({"globalProjects": globals.to_string(), "project.links": links.to_string()}));
    let window =
        |schedule, duration| json!({"kind": "deny", "schedule": schedule, "duration": duration, "applications": ["*"]});
    let windows = json!({"syncWindows": [window("* * * * *", "1h"), window("0 0 29 2 *", "1s")]});
    let create = |project| api.rest("POST", "/api/v1/projects", Some(&json!({"project": project}))).expect(200).json();
    create(json!({"metadata": {"name": "base"}}));
    let mut team = create(json!({"metadata": {"name": "team", "labels": {"tier": "a"}}, "spec": windows}));
    let repository =
        json!({"repo": "https://git.example.com/shop", "project": "team", "username": "u", "password": "s3cret"});
    api.rest("POST", "/api/v1/repositories", Some(&repository)).expect(200);

    let detailed = api.get("/api/v1/projects/team/detailed");
    assert_eq!(detailed["globalProjects"], api.get("/api/v1/projects/team/globalprojects")["items"]);
    assert_eq!(detailed["globalProjects"][0]["metadata"]["name"], "base");
    assert_eq!(detailed["repositories"][0]["repo"], repository["repo"]);
    assert!(!detailed.to_string().contains("s3cret"));
    assert_eq!(api.get("/api/v1/projects/team/syncwindows")["windows"], json!([window("* * * * *", "1h")]));
    assert_eq!(api.get("/api/v1/projects/team/links")["items"][0]["url"], "https://docs.example.com/team");
    assert_eq!(api.get("/api/v1/projects/team/events")["items"], json!([]));

    team["spec"]["description"] = "shop".into();
    let update = || api.rest("PUT", "/api/v1/projects/team", Some(&json!({"project": team})));
    assert_eq!(update().expect(200).json()["spec"]["description"], "shop");
    update().expect(409).says("has been modified");
    api.rest("POST", "/api/v1/projects", Some(&json!({}))).expect(400).says("has no project");
}

#[test]
#[ignore = "needs the test cluster"]
fn a_repository_can_be_browsed() {
    let api = api_with_dev("admin-browse", "");
    let (repo, url) = (&api.cd.repo, api.cd.repo.url());
    repo.write("charts/web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}");
    repo.write("charts/web/values.yaml", "image: {tag: a}\nports: [80]")
        .write("charts/web/values-eu.yaml", "image: {tag: b}");
    repo.write("base/kustomization.yaml", "resources: [web.json]");
    repo.write("base/web.json", super::super::harness::deployment("web", 1, "true")).commit();
    repo.git("tag v1");

    let path = format!("/api/v1/repositories/{}", escaped(&url));
    assert_eq!(api.get(&format!("{path}/refs")), json!({"branches": ["main"], "tags": ["v1"]}));
    let apps = api.get(&format!("{path}/apps?revision=v1&appName=new&appProject=default"));
    assert_eq!(apps["items"], json!([{"path": "base", "type": "Kustomize"}, {"path": "charts/web", "type": "Helm"}]));
    let details = |folder: &str, helm| {
        let source = json!({"repoURL": url, "path": folder, "helm": helm});
        let query = json!({"source": source, "appName": "new", "appProject": "default"});
        api.rest("POST", &format!("{path}/appdetails"), Some(&query)).expect(200).json()
    };
    let helm = details("charts/web", json!({"valueFiles": ["values-eu.yaml"]}))["helm"].take();
    assert_eq!(helm["parameters"], json!([{"name": "image.tag", "value": "b"}, {"name": "ports[0]", "value": "80"}]));
    assert_eq!(helm["valueFiles"], json!(["values-eu.yaml", "values.yaml"]));
    assert_eq!(details("base", json!(null))["kustomize"]["images"], json!(["busybox:1.37"]));
    assert_eq!(details("app", json!(null))["type"], "Directory");
}

#[test]
#[ignore = "needs the test cluster"]
fn the_own_cluster_can_be_invalidated_and_a_stranger_learns_only_how_to_log_in() {
    let api = api_with_dev("admin-settings", "");
    let invalidated = api.rest("POST", "/api/v1/clusters/in-cluster/invalidate-cache?id.type=name", None).expect(200);
    assert!(invalidated.json()["annotations"]["argocd.argoproj.io/refresh"].is_string());
    assert_eq!(stored(&api, "cluster", "name"), "in-cluster");
    assert_eq!(api.get("/api/v1/clusters?name=other")["items"], json!([]));

    let settings = |token| api.server.call("GET", "/api/v1/settings", token, None).expect(200).json();
    assert_eq!(settings(None), json!({"url": "", "userLoginsDisabled": false}));
    assert_eq!(settings(Some(&api.token))["controllerNamespace"], api.cd.control.name);
    api.rest("GET", "/api/v1/write-repositories", None).expect(501).says("hydrator");
    assert_eq!(api.get("/api/v1/notifications/triggers")["items"], json!([]));
}
