//! The life of an app, through the real `argocd`.

use serde_json::{Value, json};
use tiphys_api::cd::names::IN_CLUSTER_SERVER;

use super::harness::{Api, Argocd, Protocol, deployment, has, secret};
use crate::cluster::apps::config_map;

fn create_and_sync(api: &Api, argocd: &Argocd<'_>, name: &str) {
    let repo = &api.cd.repo;
    repo.write("app/map.json", config_map("map", json!({"k": "one", "goes": "soon"})));
    repo.write("app/web.json", deployment("web", 0, "true")).write("app/secret.json", secret("s", "hunter2")).commit();
    let place = format!("--repo {} --dest-server {IN_CLUSTER_SERVER} --dest-namespace {name}", repo.url());
    has(&argocd.fails(&format!("app create {name} {place} --path nowhere")), "app path does not exist");
    let create = format!("app create {name} {place} --path app --revision main --label team=a");
    has(&argocd.ok(&create), "created");
    has(&argocd.ok(&create), "unchanged");
    has(&argocd.fails(&format!("{create} --directory-recurse")), "use upsert flag");
    argocd.ok(&format!("app set {name} --sync-option PruneLast=true --revision-history-limit 5"));
    assert_eq!(argocd.ok("app list -o name -l team=a").trim(), format!("{name}-cd/{name}"));

    has(&argocd.ok(&format!("app get {name} --refresh")), "OutOfSync");
    argocd.run(&format!("app diff {name}")).exits(1).prints("k: one");
    let manifests = argocd.ok(&format!("app manifests {name}"));
    assert!(manifests.contains("kind: Deployment") && manifests.contains("password: ++++"), "{manifests}");
    has(&argocd.ok(&format!("app sync {name}")), "successfully synced");
    argocd.ok(&format!("app wait {name} --sync --health"));
    argocd.run(&format!("app diff {name}")).exits(0);
    let app: Value = argocd.run(&format!("app get {name} -o json")).exits(0).json();
    assert_eq!(app["spec"]["syncPolicy"]["syncOptions"], json!(["PruneLast=true"]));
    assert_eq!(app["status"]["operationState"]["operation"]["initiatedBy"]["username"], "admin");
    has(&argocd.ok(&format!("app get {name} -o tree")), "└─ReplicaSet/web-");
}

fn change_and_roll_back(api: &Api, argocd: &Argocd<'_>, name: &str) {
    let cd = &api.cd;
    let second = cd.repo.write("app/map.json", config_map("map", json!({"k": "two"}))).commit();
    argocd.run(&format!("app diff {name} --revision {second}")).exits(1).prints("k: two");
    argocd.run(&format!("app diff {name} --hard-refresh")).exits(1).prints("<   goes: soon");
    argocd.run(&format!("app diff {name} --server-side-diff")).exits(1).prints(">   k: two");
    argocd.ok(&format!("app sync {name} --resource :ConfigMap:map --dry-run"));
    assert_eq!(cd.target.get("configmap map")["data"]["k"], "one");
    argocd.ok(&format!("app sync {name} --strategy apply --info reason=test"));
    assert_eq!(cd.target.get("configmap map")["data"], json!({"k": "two"}));
    has(&argocd.ok(&format!("app history {name}")), &second[..7]);
    argocd.ok(&format!("app rollback {name} 0"));
    assert_eq!(cd.target.get("configmap map")["data"]["k"], "one");
    has(&argocd.fails(&format!("app terminate-op {name}")), "no operation in progress");
    argocd.ok(&format!(r#"app patch {name} --type merge --patch {{"metadata":{{"labels":{{"team":"b"}}}}}}"#));
    assert_eq!(cd.control.get(&format!("application {name}"))["metadata"]["labels"]["team"], "b");
}

fn touch_objects_and_delete(api: &Api, argocd: &Argocd<'_>, name: &str) {
    let target = &api.cd.target;
    has(&argocd.ok(&format!("app actions list {name}")), "restart");
    argocd.ok(&format!("app actions run {name} restart --kind Deployment"));
    has(&target.get("deployment web")["spec"]["template"]["metadata"].to_string(), "restartedAt");
    let patch = r#"--patch {"data":{"k":"patched"}}"#;
    argocd.ok(&format!("app patch-resource {name} --kind ConfigMap --resource-name map {patch}"));
    has(&argocd.ok(&format!("app get-resource {name} --kind ConfigMap --resource-name map -o yaml")), "k: patched");
    argocd.ok(&format!("app delete-resource {name} --kind ConfigMap --resource-name map"));
    target.wait_until_gone("configmap map");

    argocd.ok(&format!("app delete {name} --yes --wait"));
    assert!(target.find("deployment web").is_none());
    has(&argocd.fails(&format!("app get {name}")), "PermissionDenied");
}

fn lives(name: &str, protocol: Protocol) {
    let api = Api::new(name);
    let argocd = api.client(protocol);
    create_and_sync(&api, &argocd, name);
    if matches!(protocol, Protocol::Grpc) {
        let home = &api.cd.control.home;
        std::fs::create_dir_all(home.path("local/app")).expect("the folder is writable");
        home.write("local/app/new.json", config_map("new", json!({"from": "here"})).to_string());
        let local = format!("app diff {name} --local local --server-side-generate");
        argocd.run(&local).exits(1).prints("from: here");
    }
    change_and_roll_back(&api, &argocd, name);
    touch_objects_and_delete(&api, &argocd, name);
}

#[test]
#[ignore = "needs the test cluster"]
fn argocd_does_the_verbs_of_an_app_over_grpc() {
    lives("api-grpc", Protocol::Grpc);
}

#[test]
#[ignore = "needs the test cluster"]
fn argocd_does_the_verbs_of_an_app_over_grpc_web() {
    lives("api-grpc-web", Protocol::GrpcWeb);
}
