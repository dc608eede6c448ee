//! What the routes do, wherever the workflows are.

use serde_json::{Value, json};

use super::{Api, names_in, pause, shell};
use crate::support::Home;

pub(crate) fn lists_are_filtered_and_paged(api: &Api) {
    for (name, team) in [("list-a", "x"), ("list-b", "y"), ("list-c", "x"), ("list-d", "x"), ("other", "z")] {
        api.create(json!({"name": name, "labels": {"team": team}}), pause());
    }
    let found = |query: &str| {
        let mut names = api.names(&format!("workflows/NS?{query}"));
        names.sort();
        names.join(" ")
    };
    assert_eq!(found("listOptions.labelSelector=team%3Dx"), "list-a list-c list-d");
    assert_eq!(found("listOptions.fieldSelector=metadata.name%3Dst-b&nameFilter=Contains"), "list-b");
    assert_eq!(found("listOptions.fieldSelector=metadata.name%3Dst-b"), "");
    assert_eq!(found("listOptions.labelSelector=team&createdAfter=2999-01-01T00:00:00Z"), "");

    let page = |after: &str| {
        let selectors = "listOptions.labelSelector=team&listOptions.fieldSelector=ext.showRemainingItemCount%3Dtrue";
        let fields = "fields=metadata,items.metadata.name";
        api.get(&format!("workflows/?{selectors}&{fields}&listOptions.limit=3&listOptions.continue={after}")).json()
    };
    let first = page("");
    assert_eq!(first["metadata"]["remainingItemCount"], 2);
    let name = &first["items"][0]["metadata"]["name"];
    assert_eq!(first["items"][0], json!({"metadata": {"name": name}, "spec": {}, "status": {}}));
    // With an offset for a token, this would make the next page skip one.
    api.send("DELETE", &format!("workflows/NS/{}", names_in(&first)[0]), json!({})).expect(200);
    let second = page(first["metadata"]["continue"].as_str().expect("a token"));
    let mut all = [names_in(&first), names_in(&second)].concat();
    all.sort();
    assert_eq!(
        (all.join(" ").as_str(), &second["metadata"]["continue"]),
        ("list-a list-b list-c list-d other", &Value::Null)
    );
}

pub(crate) fn a_watch_goes_on_from_a_list(api: &Api) {
    api.create(json!({"name": "before", "labels": {"watched": "yes"}}), pause());
    let version = api.get("workflows/NS").json()["metadata"]["resourceVersion"].as_str().expect("a version").to_owned();
    api.create(json!({"name": "after", "labels": {"watched": "yes"}}), pause());
    let query = "listOptions.labelSelector=watched&fields=result.object.metadata.name,result.object.status.phase";
    let path = api.path(&format!("workflow-events/NS?{query}&listOptions.resourceVersion={version}"));
    let lines = api.server.stream(&path, &api.token);
    lines.wait_for(r#"{"result":{"type":"ADDED","object":{"metadata":{"name":"after"},"#);
    api.send("DELETE", "workflows/NS/before", json!({})).expect(200);
    lines.wait_for(r#"{"result":{"type":"DELETED","object":{"metadata":{"name":"before"},"#);
    assert!(!lines.output().contains(r#""ADDED","object":{"metadata":{"name":"before"}"#));

    let path =
        api.path("workflow-events/NS?listOptions.fieldSelector=metadata.name%3Dafter&listOptions.timeoutSeconds=1");
    let headers = ["Accept: text/event-stream", &format!("Authorization: Bearer {}", api.token)];
    let events = api.server.send("GET", &path, &headers, None).expect(200);
    assert_eq!(events.header("content-type"), Some("text/event-stream"));
    assert!(events.text.starts_with(r#"data: {"result":{"type":"ADDED""#) && events.text.ends_with("}\n\n"));
    api.get("workflow-events/NS?listOptions.fieldSelector=metadata.name%3Dabsent").expect(404);
}

pub(crate) fn a_bad_request_names_its_cause_and_changes_nothing(api: &Api) {
    let spec = json!({"entrypoint": "main", "templates": [{"name": "main", "suspend": {}}]});
    let workflow = |metadata: Value| json!({"metadata": metadata, "spec": spec});
    let good = workflow(json!({"name": "refused"}));
    for (body, cause) in [
        (json!([]), "JSON object"),
        (json!({}), "no Workflow"),
        (json!({"workflow": good, "dryRun": true}), "dryRun"),
        (json!({"workflow": good, "serverDryRun": "yes"}), "serverDryRun"),
        (json!({"workflow": {"metadata": {"name": "refused"}, "spec": {"templates": 7}}}), "spec.templates"),
        (json!({"workflow": {"metadata": {"name": "refused"}, "spec": {"entrypont": "a"}}}), "entrypoint"),
        (json!({"workflow": {"kind": "Secret", "metadata": {"name": "refused"}}}), "Secret"),
        (json!({"workflow": workflow(json!({"name": "refused", "namespace": "elsewhere"}))}), "elsewhere"),
        (json!({"workflow": workflow(json!({"name": "../refused"}))}), "name"),
        (json!({"workflow": workflow(json!({"name": "refused", "labels": {"a": "b c"}}))}), "b c"),
    ] {
        let reply = api.send("POST", "workflows/NS", body).expect(400).says(cause);
        assert_eq!(reply.json()["code"], 3);
    }
    api.send("POST", "workflows/NS", json!({"workflow": good, "padding": "x".repeat(17 << 20)})).expect(413);
    api.send("POST", "workflows/NS", json!({"workflow": good, "serverDryRun": true})).expect(200);
    api.send("POST", "workflows/NS", json!({"workflow": good, "createOptions": {"dryRun": ["All"]}})).expect(200);
    api.get("workflows/NS/refused").expect(404);
    for parameter in [
        "listOptions.limit=-1",
        "listOptions.continue=x",
        "listOptions.labelSelector=a%20b",
        "listOptions.fieldSelector=status.phase%3DRunning",
        "createdAfter=yesterday",
        "nameFilter=Like",
    ] {
        api.get(&format!("workflows/NS?{parameter}")).expect(400).says(parameter.split('=').next().expect("a name"));
    }
    api.send("POST", "workflows/NS/submit", json!({"resourceKind": "Pod", "resourceName": "a"}))
        .expect(400)
        .says("Pod");
    api.get("sensors/NS").expect(501).says("Argo Events");
}

pub(crate) fn logs_are_followed_and_artifacts_cannot_run_script(api: &Api) {
    let files =
        "mkdir -p /tmp/site/sub && cd /tmp/site && echo '<script>1</script>' > sub/index.html && echo 1 > '<b>.js'";
    let mut template = shell(&format!("seq 3; {files}"));
    template["outputs"] = json!({"artifacts": [
        {"name": "site", "path": "/tmp/site", "archive": {"none": {}}},
        {"name": "packed", "path": "/tmp/site"},
    ]});
    api.create(json!({"name": "report"}), template);
    assert_eq!(api.log("report", "logOptions.follow=true"), ["1", "2", "3"]);
    assert_eq!(api.finished("report")["status"]["phase"], "Succeeded");
    assert_eq!(api.log("report", "logOptions.tailLines=2&grep=[12]"), ["2"]);
    api.get("workflows/NS/report/absent/log").expect(404).says("absent");

    let site = |rest: &str| api.get(&format!("/artifact-files/NS/workflows/report/report/outputs/site{rest}"));
    assert_eq!(site("").expect(307).header("location"), Some("./site/"));
    site("/").expect(200).says(r#"<a href="./%3Cb%3E.js">&lt;b&gt;.js</a>"#).says(r#"href="./sub/""#);
    assert_eq!(site("/sub/").expect(307).header("location"), Some("./index.html"));
    let page = site("/sub/index.html").expect(200).says("<script>");
    let policy = page.header("content-security-policy").expect("a policy");
    assert!(policy.starts_with("sandbox ") && !policy.contains("script"), "{policy}");
    assert_eq!(site("/%3Cb%3E.js").header("content-type"), Some("text/plain; charset=utf-8"));
    site("/absent").expect(404);
    site("/%2E%2E%2Fpacked.tgz").expect(400);
    let packed = api.get("/artifacts/NS/report/report/packed").expect(200);
    assert_eq!(packed.header("content-disposition"), Some(r#"inline; filename="packed.tgz""#));
}

pub(crate) fn an_upload_reaches_the_step(api: &Api) {
    let mut main = shell("head -1 /tmp/data");
    (main["name"], main["inputs"]) = (json!("main"), json!({"artifacts": [{"name": "data", "path": "/tmp/data"}]}));
    let arguments = json!({"artifacts": [{"name": "data", "raw": {"data": "the default"}}]});
    let spec = json!({"entrypoint": "main", "arguments": arguments, "templates": [main]});
    api.send("POST", "workflow-templates/NS", json!({"template": {"metadata": {"name": "reader"}, "spec": spec}}))
        .expect(200);

    // More than the HTTP library takes unless it is told to.
    let content = format!("uploaded\n{}", "\n".repeat(3 << 20));
    let form = format!(
        "--b\r\nContent-Disposition: form-data; name=\"file\"; filename=\"../a.txt\"\r\n\r\n{content}\r\n--b--\r\n"
    );
    let headers = ["Content-Type: multipart/form-data; boundary=b", &format!("Authorization: Bearer {}", api.token)];
    let upload = |name: &str| {
        api.server.send(
            "POST",
            &api.path(&format!("/upload-artifacts/NS/reader/{name}")),
            &headers,
            Some(form.as_bytes()),
        )
    };
    let key = upload("data").expect(200).json()["key"].as_str().expect("a key").to_owned();
    let submit = |key: &str| {
        let options = json!({"name": "fed", "artifacts": [format!("data={key}")]});
        let request = json!({"resourceKind": "WorkflowTemplate", "resourceName": "reader", "submitOptions": options});
        api.send("POST", "workflows/NS/submit", request)
    };
    submit("another/workflow/secret.tgz").expect(400);
    submit(&key).expect(200);
    assert_eq!(api.finished("fed")["status"]["phase"], "Succeeded");
    assert_eq!(api.log("fed", "logOptions.limitBytes=6"), ["upload"]);
    assert!(api.get("/input-artifacts/NS/fed/fed/data").expect(200).text == content);
}

pub(crate) fn each_change_is_in_the_audit_log_whatever_the_request_calls_itself(api: &Api) {
    api.create(json!({"name": "audited"}), pause());
    let spec = json!({"entrypoint": "main", "templates": [{"name": "main", "suspend": {}}]});
    let template = json!({"template": {"metadata": {"name": "audited"}, "spec": spec}});
    api.send("POST", "workflow-templates/NS", template.clone()).expect(200);
    let headers = ["Content-Type: application/grpc", &format!("Authorization: Bearer {}", api.token)];
    for (method, path, body, what) in [
        ("PUT", "workflows/NS/audited/suspend", json!({}), "suspend workflow"),
        ("DELETE", "workflows/NS/audited", json!({}), "delete workflow"),
        ("PUT", "workflow-templates/NS/", template, "update WorkflowTemplate"),
        ("DELETE", "workflow-templates/NS/audited", json!({}), "delete WorkflowTemplate"),
    ] {
        api.server.send(method, &api.path(path), &headers, Some(body.to_string().as_bytes())).expect(200);
        let line = api.server.audit_of(&format!("{what} {}/audited", api.namespace));
        assert!(line.contains(r#"outcome="OK""#), "{line}");
    }
    api.server.send("DELETE", &api.path("workflows/NS/never-there"), &headers, None);
    api.server.program.wait_for(r#"/never-there" what="" outcome="NotFound""#);
}

fn on_this_machine(test: fn(&Api)) {
    let home = Home::new();
    test(&Api::local(&home, ""));
}

#[test]
fn local_lists() {
    on_this_machine(lists_are_filtered_and_paged);
}

#[test]
fn local_watches() {
    on_this_machine(a_watch_goes_on_from_a_list);
}

#[test]
fn local_refusals() {
    on_this_machine(a_bad_request_names_its_cause_and_changes_nothing);
}

#[test]
fn local_audit() {
    on_this_machine(each_change_is_in_the_audit_log_whatever_the_request_calls_itself);
}

#[test]
fn local_logs_and_artifacts() {
    if crate::support::has_sandbox() {
        let home = Home::new();
        let api = Api::in_runtime(&home, "--runtime sandbox");
        logs_are_followed_and_artifacts_cannot_run_script(&api);
        an_upload_reaches_the_step(&api);
    }
}
