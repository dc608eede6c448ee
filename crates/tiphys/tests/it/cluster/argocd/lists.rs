//! Pages and watches of apps.

use serde_json::{Value, json};

use super::harness::{Api, has};
use crate::cluster::apps::config_map;
use crate::cluster::apps::harness::Cd;
use crate::support::eventually;

pub(super) fn names(list: &Value) -> Vec<&str> {
    list["items"]
        .as_array()
        .expect("a list")
        .iter()
        .map(|app| app["metadata"]["name"].as_str().expect("a name"))
        .collect()
}

fn create(api: &Api, name: &str, namespace: &str) -> u16 {
    let mut app = api.app_named(name);
    (app["metadata"]["labels"], app["metadata"]["namespace"]) = (json!({"name": name}), namespace.into());
    api.rest("POST", "/api/v1/applications?validate=false", Some(&app)).status
}

#[test]
#[ignore = "needs the test cluster"]
fn a_list_comes_in_pages_and_a_watch_goes_on_from_it() {
    let api = Api::of(Cd::stopped("api-lists"));
    ["c", "a", "b"].iter().for_each(|name| assert_eq!(create(&api, name, ""), 200));
    let list = |query: &str| api.get(&format!("/api/v1/applications?{query}"));
    assert_eq!(names(&list("")), ["a", "b", "c"]);
    assert_eq!(names(&list("selector=name!%3Da&projects=default")), ["b", "c"]);
    assert!(names(&list("project=other")).is_empty());
    assert_eq!(list("name=b&fields=items.metadata.name")["items"], json!([{"metadata": {"name": "b"}}]));
    let first = list("limit=2");
    let second = list(&format!("limit=2&continue={}", first["metadata"]["continue"].as_str().unwrap()));
    assert_eq!((names(&first), names(&second)), (vec!["a", "b"], vec!["c"]));
    assert!(second["metadata"]["continue"].is_null());

    let version = second["metadata"]["resourceVersion"].as_str().unwrap();
    api.rest("DELETE", "/api/v1/applications/a?cascade=false", None).expect(200);
    let watch = api.server.stream(&format!("/api/v1/stream/applications?resourceVersion={version}"), &api.token);
    create(&api, "d", "");
    watch.wait_for(r#""name":"d""#);
    let heard = watch.output();
    assert!(heard.contains(r#""type":"DELETED""#) && !heard.contains(r#""name":"b""#), "{heard}");
    // As `argocd app delete` does, which asks first and watches then.
    api.server.stream("/api/v1/stream/applications?name=a", &api.token).wait_for(r#""type":"DELETED""#);

    let mut events = api.server.curl("/api/v1/stream/applications?name=b");
    events.args(["--no-buffer", "--header", "Accept: text/event-stream", "--oauth2-bearer", &api.token]);
    api.cd.control.home.spawn(&mut events).wait_for(r#"data: {"result":{"application""#);
}

#[test]
#[ignore = "needs the test cluster"]
fn apps_of_another_namespace_are_served_once_it_is_enabled() {
    let api = Api::of(Cd::stopped("api-spaces"));
    api.cd.control.apply(json!({
        "apiVersion": "argoproj.io/v1alpha1", "kind": "AppProject", "metadata": {"name": "default"},
        "spec": {"sourceRepos": ["*"], "sourceNamespaces": ["*"], "destinations": [{"server": "*", "namespace": "*"}]},
    }));
    assert_eq!(create(&api, "far", "api-spaces"), 403);
    api.cd.control.apply(config_map("argocd-cmd-params-cm", json!({"application.namespaces": "api-space?"})));
    assert!(eventually(|| create(&api, "far", "api-spaces") == 200));
    assert!(eventually(|| names(&api.get("/api/v1/applications")) == ["far"]));
    has(&api.get("/api/v1/applications/far?appNamespace=api-spaces").to_string(), r#""namespace":"api-spaces""#);
    api.rest("GET", "/api/v1/applications/far", None).expect(403);
}
