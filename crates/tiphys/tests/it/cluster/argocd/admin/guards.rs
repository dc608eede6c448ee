//! What a caller of the API is kept from: others' entries, stored credentials, and the server's machine.

use serde_json::{Value, json};

use super::super::harness::{Api, Protocol};
use super::{CLOSED, api_with_dev, escaped, kubeconfig, stored};
use crate::server::harness::Reply;

const TEAM_POLICY: &str = "\
p, dev, projects, *, team, allow
p, dev, repositories, *, team/*, allow
p, dev, clusters, *, team/*, allow
";

fn as_dev(api: &Api) -> impl Fn(&str, &str, Value) -> Reply {
    let token =
        api.server.log_in("dev", "dev-password").expect(200).json()["token"].as_str().expect("a token").to_owned();
    move |method, path, body| {
        api.rest_as(&token, method, &format!("/api/v1/{path}"), Some(&body).filter(|it| !it.is_null()))
    }
}

#[test]
#[ignore = "needs the test cluster"]
fn a_team_manages_its_own_entries_and_cannot_widen_its_project() {
    let api = api_with_dev("admin-team", TEAM_POLICY);
    let (dev, own, hidden) = (as_dev(&api), format!("{CLOSED}/own"), format!("{CLOSED}/hidden"));
    api.rest("POST", "/api/v1/repositories", Some(&json!({"repo": hidden, "project": "other"}))).expect(200);
    dev("POST", "repositories", json!({"repo": own, "project": "team"})).expect(200);
    dev("POST", "repositories", json!({"repo": own})).expect(403);
    let listed = dev("GET", "repositories", Value::Null).json()["items"].take();
    assert_eq!(Vec::from_iter(listed.as_array().unwrap().iter().map(|it| &it["repo"])), [&json!(own)]);
    for method in ["GET", "DELETE"] {
        let answer = |url: &str| dev(method, &format!("repositories/{}", escaped(url)), Value::Null).expect(403).text;
        assert_eq!(answer(&hidden), answer(&format!("{hidden}s")));
    }
    let answer = |name: &str| dev("GET", &format!("clusters/{name}?id.type=name"), Value::Null).expect(403).text;
    assert_eq!(answer("in-cluster"), answer("absent"));
    dev("GET", "certificates", Value::Null).expect(403);
    let argocd = api.log_in(Protocol::Grpc, "dev", "dev-password");
    argocd.ok("cluster list");
    argocd.fails("cluster rotate-auth in-cluster");
    let line = api.server.audit_of("update clusters https://kubernetes.default.svc");
    assert!(line.contains(r#"user="dev""#) && line.contains("PermissionDenied"), "{line}");
    assert!(!api.server.log().contains("ClusterService/List"));

    let project = |spec: Value| json!({"project": {"metadata": {"name": "team"}, "spec": spec}, "upsert": true});
    dev("POST", "projects", project(json!({}))).expect(200);
    dev("PUT", "projects/team", project(json!({"description": "ours"}))).expect(200);
    for wider in [json!({"sourceRepos": ["*"]}), json!({"destinations": [{"name": "in-cluster", "namespace": "*"}]})] {
        dev("PUT", "projects/team", project(wider.clone())).expect(403);
        dev("POST", "projects", project(wider)).expect(403);
    }
    assert_eq!(api.cd.control.get("appproject team")["spec"], json!({"description": "ours"}));
}

#[test]
#[ignore = "needs the test cluster"]
fn a_team_reaches_neither_the_servers_machine_nor_the_controllers_identity() {
    let api = api_with_dev("admin-machine", TEAM_POLICY);
    let (dev, trace) = (as_dev(&api), api.cd.control.home.path("ran"));
    dev("POST", "repositories", json!({"repo": api.cd.repo.url(), "project": "team"})).expect(403).says("a folder of");
    let cluster = |config: Value| json!({"server": CLOSED, "name": "edge", "project": "team", "config": config});
    let standard = json!({"execProviderConfig": {"command": "argocd-k8s-auth", "args": ["gcp"]}});
    for refused in [
        json!({"server": "https://kubernetes.default.svc", "project": "team"}),
        json!({"server": CLOSED, "name": "in-cluster", "project": "team"}),
        cluster(json!({"awsAuthConfig": {"clusterName": "a"}})),
        cluster(standard.clone()),
    ] {
        dev("POST", "clusters?upsert=true", refused).expect(403);
    }
    let add = |config| api.rest("POST", "/api/v1/clusters", Some(&cluster(config)));
    add(json!({"execProviderConfig": {"command": "touch", "args": [trace]}})).expect(403).says("TIPHYS_EXEC_PROVIDERS");
    add(json!({"execProviderConfig": {"command": "argocd-k8s-auth", "env": {"PATH": "/tmp"}}}))
        .expect(403)
        .says("PATH");
    add(json!({})).expect(400).says("cannot connect");
    add(standard).expect(200);
    assert!(!trace.exists());
}

#[test]
#[ignore = "needs the test cluster"]
fn a_stored_credential_is_kept_never_shown_and_never_rerouted() {
    let api = api_with_dev("admin-keep", TEAM_POLICY);
    let (dev, url) = (as_dev(&api), format!("{CLOSED}/team/shop"));
    let path = format!("repositories/{}", escaped(&url));
    let template = json!({"url": format!("{CLOSED}/team"), "username": "ci", "password": "s3cret-template"});
    api.rest("POST", "/api/v1/repocreds", Some(&template)).expect(200);
    dev("POST", "repositories", json!({"repo": url, "project": "team", "proxy": CLOSED})).expect(400).says("own proxy");
    dev("POST", "repositories", json!({"repo": url, "project": "team", "insecure": true})).expect(403);
    dev("POST", "repositories", json!({"repo": url, "project": "team", "username": "u", "password": "s3cret"}))
        .expect(200);

    let mut shown = dev("GET", &path, Value::Null).expect(200).json();
    shown["name"] = "shop".into();
    dev("PUT", &path, shown.clone()).expect(200);
    assert_eq!(["name", "password"].map(|key| stored(&api, "repository", key)), ["shop", "s3cret"]);
    shown["proxy"] = CLOSED.into();
    dev("PUT", &path, shown).expect(400).says("give it again");
    let prefix = format!("/api/v1/repocreds/{}", escaped(&format!("{CLOSED}/team")));
    api.rest("PUT", &prefix, Some(&json!({"username": "bot"}))).expect(200);
    assert_eq!(["username", "password"].map(|key| stored(&api, "repo-creds", key)), ["bot", "s3cret-template"]);

    let ([_, context, server], own) = (kubeconfig(&api), &api.cd.control.name);
    api.cd.tiphys(&format!("cluster add {context} --project team --system-namespace {own} --namespace {own}")).exits(0);
    let (path, config) = (format!("clusters/{}", escaped(&server)), stored(&api, "cluster", "config"));
    let mut shown = dev("GET", &path, Value::Null).expect(200).json();
    (shown["name"], shown["server"]) = ("renamed".into(), CLOSED.into());
    dev("PUT", &path, shown.clone()).expect(400).says("cannot be changed");
    shown["server"] = server.into();
    dev("PUT", &path, shown.clone()).expect(200);
    assert_eq!(["name", "config"].map(|key| stored(&api, "cluster", key)), ["renamed", &config]);
    shown["config"]["proxyUrl"] = CLOSED.into();
    dev("PUT", &path, shown).expect(400).says("give it again");

    let token = serde_json::from_str::<Value>(&config).unwrap()["bearerToken"].as_str().unwrap().to_owned();
    let lists = ["repositories", "repocreds", "clusters"].map(|list| api.get(&format!("/api/v1/{list}")).to_string());
    for text in lists.into_iter().chain([api.server.log()]) {
        assert!(!text.contains("s3cret") && !text.contains(&token), "{text}");
    }
}
