//! The REST form of the Application service.

use serde_json::{Value, json};

use super::harness::{Api, deployment, has, secret};
use super::swagger::SWAGGER;
use crate::cluster::apps::config_map;
use crate::cluster::apps::harness::Cd;
use crate::support::Home;

#[test]
fn every_route_in_the_swagger_file_is_served() {
    let Some(swagger) = &*SWAGGER else { return };
    let shape =
        |path: &str| Vec::from_iter(path.split('/').map(|it| if it.starts_with('{') { "{}" } else { it })).join("/");
    let listed = Home::new().tiphys("server --print-routes").exits(0).stdout;
    let served: Vec<_> = listed.lines().filter_map(|line| Some(shape(line.rsplit_once(' ')?.0))).collect();
    let paths = swagger["paths"].as_object().unwrap().iter();
    let routes = paths.flat_map(|(path, methods)| methods.as_object().unwrap().keys().map(move |it| (it, path)));
    let routes: Vec<_> = routes.map(|(method, path)| shape(&format!("{} {path}", method.to_uppercase()))).collect();
    assert!(routes.len() > 100);
    assert_eq!(Vec::from_iter(routes.iter().filter(|route| !served.contains(route))), [""; 0]);
}

fn synced(name: &str, settings: Value) -> Api {
    let api = Api::of(Cd::with_settings(name, settings));
    let repo = &api.cd.repo;
    repo.write("app/map.json", config_map("map", json!({"k": "v"}))).write("app/secret.json", secret("s", "hunter2"));
    repo.write("app/web.json", deployment("web", 0, "true")).commit();
    api.rest("POST", "/api/v1/applications", Some(&api.app_named(name))).expect(200);
    api.rest("POST", &format!("/api/v1/applications/{name}/sync"), Some(&json!({"prune": true}))).expect(200);
    let is_done = |app: &Value| app["operation"].is_null() && app["status"]["sync"]["status"] == "Synced";
    api.cd.control.wait_for("application", name, is_done);
    api
}

#[test]
#[ignore = "needs the test cluster"]
fn replies_fit_the_swagger_file_and_hold_no_value_of_a_secret() {
    let link = |url: &str| json!([{"title": "Look", "url": url}]).to_string();
    let links = json!({
        "application.links": link("https://a.example/{{.app.metadata.name}}"),
        "resource.links": link("https://a.example/{{.resource.data.password}}"),
    });
    let api = synced("api-rest", links);
    api.cd.repo.git("tag v1");
    let get = |rest: &str| {
        let reply = api.get(&format!("/api/v1/applications/api-rest{rest}")).to_string();
        assert!(!reply.contains("hunter2") && !reply.contains("aHVudGVyMg"), "{rest}: {reply}");
        reply
    };
    let of_secret = "kind=Secret&version=v1&namespace=api-rest&resourceName=s";
    for (rest, part) in [
        ("?refresh=normal", "Synced"),
        ("/manifests", "++++"),
        ("/managed-resources?kind=Secret", "++++"),
        ("/resource-tree", "ReplicaSet"),
        ("/events", "admin initiated sync to"),
        ("/syncwindows", r#""canSync":true"#),
        ("/links", "https://a.example/api-rest"),
        ("/revisions/v1/metadata", r#""tags":["v1"]"#),
        (&format!("/resource?{of_secret}"), "++++"),
        (&format!("/resource/links?{of_secret}"), "https://a.example/++++"),
        ("/resource/actions?group=apps&kind=Deployment&namespace=api-rest&resourceName=web", "restart"),
        ("/server-side-diff", r#""modified":false"#),
    ] {
        has(&get(rest), part);
    }
    let guess = |value: &str| {
        let manifest = secret("s", value).to_string().replace('"', "%22");
        get(&format!("/server-side-diff?targetManifests={manifest}"))
    };
    assert_eq!(guess("hunter2"), guess("wrong"));
    let patch = |kind: &str, patch: Value| {
        let path = format!("/api/v1/applications/api-rest/resource?{of_secret}&patchType={kind}");
        api.rest("POST", &path, Some(&patch.to_string().into()))
    };
    let copy = json!([{"op": "copy", "from": "/data/password", "path": "/metadata/annotations/seen"}]);
    patch("json", copy).expect(400).says("may only add, remove and replace");
    let refusal = patch("merge", json!({"data": {"other": 1}})).text;
    assert!(refusal.contains("error") && !refusal.contains("aHVudGVyMg"), "{refusal}");
    let local = json!({"manifests": [secret("s", "x").to_string()]});
    api.rest("POST", "/api/v1/applications/api-rest/sync", Some(&local)).expect(400).says("values of Secret s");
}

#[test]
#[ignore = "needs the test cluster"]
fn only_the_apps_own_objects_are_within_reach() {
    let api = synced("api-reach", json!({}));
    let (target, path) = (&api.cd.target, "/api/v1/applications/api-reach");
    let marks = target.get("configmap map")["metadata"]["annotations"].take();
    let copy = json!({"kind": "ConfigMap", "metadata": {"name": "copy", "annotations": marks}});
    target.kubectl_with_input("create --raw /api/v1/namespaces/api-reach/configmaps -f -", copy).exits(0);
    target.apply(config_map("bystander", json!({"private": "matter"})));

    let tree = api.get(&format!("{path}/resource-tree"));
    let copy = tree["nodes"].as_array().unwrap().iter().find(|node| node["name"] == "copy").unwrap();
    assert_eq!([&copy["parentRefs"][0]["name"], &copy["info"][0]["name"]], ["map", "Not managed"]);
    let of = |name: &str| format!("{path}/resource?kind=ConfigMap&version=v1&namespace=api-reach&resourceName={name}");
    api.rest("DELETE", &of("copy"), None).expect(400).says("only carries a copy");
    for method in ["GET", "DELETE"] {
        api.rest(method, &of("bystander"), None).expect(400).says("not found as part of application");
    }
    let manifest = config_map("bystander", json!({})).to_string().replace('"', "%22");
    let diff = api.get(&format!("{path}/server-side-diff?targetManifests={manifest}")).to_string();
    assert!(diff.contains("bystander") && !diff.contains("matter"), "{diff}");
    assert!(target.find("configmap copy").is_some() && target.find("configmap bystander").is_some());
}

#[test]
#[ignore = "needs the test cluster"]
fn a_malformed_request_is_refused_with_its_cause_and_changes_nothing() {
    let api = Api::of(Cd::stopped("api-bad"));
    api.rest("POST", "/api/v1/applications?validate=false", Some(&api.app_named("a"))).expect(200);
    let before = api.cd.control.get("applications");
    let huge = format!(r#"{{"revision": "{}"}}"#, "x".repeat(17 << 20));
    for (request, body, status, cause) in [
        ("POST /api/v1/applications", "{", 400, "not JSON"),
        ("POST /api/v1/applications", "", 400, "has no application"),
        ("POST /api/v1/applications", r#"{"metadata": {"name": "A/../b"}}"#, 400, "not valid as the name"),
        ("POST /api/v1/applications", r#"{"metadata": {"name": "b"}, "spec": {}}"#, 400, "spec for b is invalid"),
        ("PUT /api/v1/applications/a/spec", r#"{"sources": 1}"#, 400, "spec.sources is malformed"),
        ("PATCH /api/v1/applications/a", r#"{"patch": "[{\"op\": \"remove\", \"path\": \"/x\"}]"}"#, 400, "patch"),
        ("POST /api/v1/applications/a/sync", r#"{"prune": "yes"}"#, 400, "prune is malformed"),
        ("POST /api/v1/applications/a/sync", r#"{"sourcePositions": [2], "revisions": ["x"]}"#, 400, "position 2"),
        ("POST /api/v1/applications/a/sync", r#"{"sourcePositions": [1]}"#, 400, "for each of revisions"),
        ("POST /api/v1/applications/a/sync", &huge, 413, "limit"),
        ("POST /api/v1/applications/a/rollback", r#"{"id": 7}"#, 400, "7"),
        ("POST /api/v1/applications/manifestsWithFiles", r#"{"chunk": {"chunk": "AA=="}}"#, 400, "checksum"),
        ("DELETE /api/v1/applications/a?propagationPolicy=sideways", "", 400, "sideways"),
        ("GET /api/v1/applications?selector=a%20b", "", 400, "selector"),
        ("GET /api/v1/applications?limit=-1", "", 400, "limit"),
        ("GET /api/v1/stream/applications?resourceVersion=x", "", 400, "resourceVersion"),
        ("POST /application.ApplicationService/Delete", "{}", 415, "content type"),
    ] {
        let ((method, path), bearer) =
            (request.split_once(' ').unwrap(), format!("Authorization: Bearer {}", api.token));
        api.server.send(method, path, &[&bearer], Some(body.as_bytes())).expect(status).says(cause);
    }
    let headers = [&format!("token: {}", api.token), "Content-Type: application/grpc-web+proto"];
    let cut =
        api.server.send("POST", "/application.ApplicationService/Delete", &headers, Some(b"\0\0\0\0\x02\x0a\x05"));
    assert_eq!(cut.header("grpc-status").map(str::trim), Some("3"), "{cut:?}");
    assert_eq!(api.cd.control.get("applications")["items"], before["items"]);

    let unknown = api.rest("GET", "/api/v1/applications?projekt=a", None).expect(200);
    has(unknown.header("warning").unwrap(), "unknown field projekt");
}
