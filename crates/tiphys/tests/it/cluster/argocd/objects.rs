//! Pods and their logs, through the API and with a kubeconfig.

use serde_json::json;

use super::harness::{Api, deployment, has, secret};
use crate::cluster::apps::config_map;
use crate::cluster::apps::harness::Cd;

#[test]
#[ignore = "needs the test cluster"]
fn logs_come_from_the_pods_of_an_app() {
    let api = Api::new("api-logs");
    let script = "echo First line; echo second line; while :; do sleep 1; test -e /tmp/go && echo later; done";
    api.cd.repo.write("app/web.json", deployment("web", 2, script)).commit();
    let app = api.cd.app(json!({}));
    app.wait_until("OutOfSync", "Missing");
    let trees = api.server.stream("/api/v1/stream/applications/api-logs/resource-tree", &api.token);
    trees.wait_for("Deployment");
    app.synced(json!({}));
    app.wait_until("Synced", "Healthy");
    trees.wait_for(r#""images":["busybox:1.37"]"#);

    let clients = api.clients();
    for argocd in &clients {
        assert!(crate::support::eventually(|| argocd.ok("app logs api-logs").matches("line").count() == 4));
        assert_eq!(
            argocd.ok("app logs api-logs --kind Deployment --name web --filter first"),
            "First line\n".repeat(2)
        );
        assert_eq!(argocd.ok("app logs api-logs --tail 1"), "second line\n".repeat(2));
    }
    assert_eq!(api.cd.tiphys("app logs api-logs --filter !first").exits(0).stdout, "second line\n".repeat(2));
    api.cd.tiphys("app logs api-logs --name other").exits(2).says("no pod at or under other");

    let pod = api.cd.target.get("pods")["items"][0]["metadata"].take();
    let [name, uid] = ["name", "uid"].map(|field| pod[field].as_str().unwrap());
    let lines = api.rest("GET", &format!("/api/v1/applications/api-logs/pods/{name}/logs?tailLines=1"), None);
    assert!(lines.text.contains("second line") && lines.text.contains(r#""last":true"#), "{}", lines.text);
    let of_pod = format!("resourceName={name}&resourceUID={uid}&resourceNamespace=api-logs");
    has(&api.get(&format!("/api/v1/applications/api-logs/events?{of_pod}")).to_string(), "Scheduled");

    let followers = clients.each_ref().map(|argocd| argocd.start("app logs api-logs --follow"));
    followers.iter().for_each(|follower| follower.wait_for("second line"));
    api.cd.target.kubectl(&format!("exec {name} -- sh -c mkdir${{IFS}}-p${{IFS}}/tmp/go")).exits(0);
    followers.iter().for_each(|follower| follower.wait_for("later"));
}

#[test]
#[ignore = "needs the test cluster"]
fn tiphys_gets_patches_and_deletes_the_objects_of_an_app() {
    let cd = Cd::new("app-objects");
    for name in ["a", "b"] {
        cd.repo.write(&format!("app/{name}.json"), config_map(name, json!({"k": name})));
    }
    cd.repo.write("app/secret.json", secret("s", "hunter2")).commit();
    cd.app(json!({})).synced(json!({}));
    cd.target.apply(config_map("bystander", json!({})));
    let run = |verb: &str, words: &str| cd.tiphys(&format!("app {verb} app-objects {words}"));

    let shown = run("get-resource", "--kind ConfigMap --resource-name a -o json --filter-fields data.k").exits(0);
    assert_eq!(shown.json(), json!({"data": {"k": "a"}, "metadata": {"name": "a"}}));
    let shown = run("get-resource", "--kind secret").exits(0).prints("++++").stdout;
    assert!(!shown.contains("hunter2") && !shown.contains("aHVudGVyMg"), "{shown}");

    let patch = r#"--kind ConfigMap --patch {"data":{"k":"new"}}"#;
    run("patch-resource", patch).exits(2).says("2 objects match");
    run("patch-resource", &format!("{patch} --all")).exits(0).prints("ConfigMap 'b' patched");
    assert_eq!(cd.target.get("configmap a")["data"]["k"], "new");
    run("delete-resource", "--kind ConfigMap --resource-name bystander").exits(2).says("no such live ConfigMap");
    run("delete-resource", "--kind ConfigMap --resource-name a").exits(0);
    cd.target.wait_until_gone("configmap a");
    assert!(cd.target.find("configmap bystander").is_some());
}
