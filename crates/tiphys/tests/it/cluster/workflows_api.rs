//! The Workflows API over a cluster.

use serde_json::{Value, json};

use super::harness::Namespace;
use super::minio;
use crate::server::harness::{Server, token_of};
use crate::server::workflows::clients::{Argo, hera_works};
use crate::server::workflows::{Api, names_in, pause, routes, shell};
use crate::support::eventually;

/// For a caller who is bound to the cluster's role of an administrator.
fn api_of(namespace: &Namespace) -> Api {
    let (name, token) = (&namespace.name, token_of(namespace, "user", json!([])));
    let binding = format!("create clusterrolebinding {name} --clusterrole cluster-admin --serviceaccount {name}:user");
    namespace.kubectl(&binding).exits(0);
    Api { server: Server::for_workflows(namespace, ""), token, namespace: name.clone() }
}

fn persistence(namespace: &Namespace) -> Value {
    json!({"archive": true, "sqlite": {"path": namespace.home.path("archive.db")}})
}

/// Its controller may read ClusterWorkflowTemplates too.
fn with_archive(name: &str) -> Namespace {
    let namespace = Namespace::new(name);
    namespace.configure(json!({"persistence": persistence(&namespace)}));
    let role = format!("create clusterrole {name}-reader --verb get,list,watch --resource clusterworkflowtemplates");
    namespace.kubectl(&role).exits(0);
    let account = format!("--serviceaccount {name}:tiphys-controller");
    namespace
        .kubectl(&format!("create clusterrolebinding {name}-reader --clusterrole {name}-reader {account}"))
        .exits(0);
    namespace
}

#[test]
#[ignore = "needs the test cluster"]
fn hera_works_through_the_server() {
    let namespace = with_archive("api-hera");
    let _controller = namespace.controller();
    hera_works(&api_of(&namespace));
}

#[test]
#[ignore = "needs the test cluster"]
fn argo_works_through_the_server_and_from_a_kubeconfig() {
    let namespace = with_archive("api-argo");
    let (_controller, api) = (namespace.controller(), api_of(&namespace));
    let straight = Argo::new(|command| _ = command.env("KUBECONFIG", namespace.home.path("admin.json")));
    if let Some((served, straight)) = Argo::through(&api).zip(straight) {
        served.does_the_everyday_verbs("served");
        served.pages_and_uses_the_archive("served");
        straight.does_the_everyday_verbs("straight");
    }
}

#[test]
#[ignore = "needs the test cluster"]
fn the_server_reads_a_config_of_another_name() {
    let namespace = Namespace::new("api-config-name");
    namespace.kubectl("create configmap of-the-chart --from-literal navColor=teal").exits(0);
    let api = Api { server: Server::for_workflows(&namespace, "--configmap of-the-chart"), ..api_of(&namespace) };
    assert_eq!(api.get("info").expect(200).json()["navColor"], "teal");
}

#[test]
#[ignore = "needs the test cluster"]
fn lists_watches_and_refusals() {
    let namespace = Namespace::new("api-lists");
    let link = json!({"name": "Logs", "scope": "pod", "url": "https://logs.test/${metadata.name}"});
    namespace
        .configure(json!({"links": [link], "navColor": "red", "workflowDefaults": {"spec": {"entrypoint": "main"}}}));
    let api = api_of(&namespace);
    routes::lists_are_filtered_and_paged(&api);
    routes::a_watch_goes_on_from_a_list(&api);
    routes::a_bad_request_names_its_cause_and_changes_nothing(&api);
    routes::each_change_is_in_the_audit_log_whatever_the_request_calls_itself(&api);

    let info = api.get("info").expect(200).json();
    assert_eq!((&info["links"][0]["url"], &info["navColor"]), (&link["url"], &json!("red")));
    let spec = json!({"templates": [{"name": "main", "suspend": {}}]});
    api.send("POST", "workflows/NS", json!({"workflow": {"metadata": {"name": "by-default"}, "spec": spec}}))
        .expect(200);
    let suspended = api.send("PUT", "workflows/NS/by-default/suspend", json!({})).expect(200).json();
    let user = "system-serviceaccount-api-lists-user";
    for (label, value) in [("creator", user), ("actor", user), ("action", "Suspend")] {
        assert_eq!(suspended["metadata"]["labels"][format!("workflows.argoproj.io/{label}")], value);
    }
    assert_eq!(api.get("userinfo").json()["serviceAccountName"], "user");
    api.send("POST", "sync/NS", json!({"cmName": "limits", "key": "gpu", "limit": 2})).expect(200);
    api.send("PUT", "sync/NS/gpu", json!({"type": "CONFIGMAP", "cmName": "limits", "limit": 3})).expect(200);
    assert_eq!(api.get("sync/NS/gpu?cmName=limits").expect(200).json()["limit"], 3);
}

#[test]
#[ignore = "needs the test cluster"]
fn a_cron_workflow_can_be_deleted_without_its_runs() {
    let namespace = Namespace::empty("api-orphans");
    let api = api_of(&namespace);
    let spec = json!({"entrypoint": "main", "templates": [{"name": "main", "suspend": {}}]});
    for name in ["spared", "doomed"] {
        let cron = json!({"metadata": {"name": name}, "spec": {"schedules": ["0 0 1 1 *"], "workflowSpec": spec}});
        let uid = &api.send("POST", "cron-workflows/NS", json!({"cronWorkflow": cron})).json()["metadata"]["uid"];
        let owner = json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "CronWorkflow", "name": name, "uid": uid});
        namespace.apply(json!({
            "apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow",
            "metadata": {"name": name, "ownerReferences": [owner]}, "spec": spec,
        }));
    }
    let delete = |path: &str| api.send("DELETE", path, json!({}));
    delete("cron-workflows/NS/spared?deleteOptions.propagationPolicy=orphan").expect(400).says("expected Orphan");
    delete("workflows/NS/spared?deleteOptions.orphanDependents=true").expect(400).says("without its pods");
    delete("cron-workflows/NS/spared?deleteOptions.propagationPolicy=Orphan").expect(200);
    delete("cron-workflows/NS/doomed").expect(200);
    namespace.wait_until_gone("workflow doomed");
    namespace.wait_for("workflow", "spared", |run| run["metadata"]["ownerReferences"].is_null());
}

#[test]
#[ignore = "needs the test cluster"]
fn logs_and_artifacts_outlive_the_workflow_in_the_archive() {
    let namespace = Namespace::new("api-artifacts");
    let mut repository = minio::repository_for(&namespace);
    repository["archiveLogs"] = true.into();
    namespace.configure(json!({"artifactRepository": repository, "persistence": persistence(&namespace)}));
    let (_controller, api) = (namespace.controller(), api_of(&namespace));
    routes::logs_are_followed_and_artifacts_cannot_run_script(&api);
    routes::an_upload_reaches_the_step(&api);

    assert!(eventually(|| api.names("archived-workflows").len() == 2));
    namespace.kubectl("delete pod report").exits(0);
    assert_eq!(api.log("report", ""), ["1", "2", "3"]);
    api.send("DELETE", "workflows/NS/report", json!({})).expect(200);
    namespace.wait_until_gone("workflow report");
    api.create(json!({"name": "live"}), pause());
    // `fed` is both live and archived, and `report` only archived.
    let first = api.get("workflows/NS?listOptions.limit=2").json();
    assert_eq!(names_in(&first), ["live", "fed"]);
    let token = first["metadata"]["continue"].as_str().unwrap();
    assert_eq!(api.names(&format!("workflows/NS?listOptions.limit=2&listOptions.continue={token}")), ["report"]);
    assert_eq!(api.log("report", "logOptions.tailLines=1"), ["3"]);
    let uid = api.get("workflows/NS/report").expect(200).json()["metadata"]["uid"].as_str().unwrap().to_owned();
    api.get(&format!("/artifacts-by-uid/{uid}/report/main-logs")).expect(200).says("1\n2\n3\n");

    let without_secrets = json!([{"apiGroups": ["argoproj.io"], "resources": ["workflows"], "verbs": ["get"]}]);
    let viewer = token_of(&namespace, "viewer", without_secrets);
    api.server.call("GET", &format!("/artifacts-by-uid/{uid}/report/main-logs"), Some(&viewer), None).expect(403);
    let stranger = token_of(&namespace, "stranger", json!([]));
    let refusal = api.server.call("GET", &format!("/api/v1/archived-workflows/{uid}"), Some(&stranger), None);
    assert_eq!(refusal.expect(403).json()["message"], "permission denied");
}

#[test]
#[ignore = "needs the test cluster"]
fn a_signed_webhook_starts_a_workflow_as_its_service_account() {
    let namespace = Namespace::new("api-events");
    let api = api_of(&namespace);
    token_of(&namespace, "forge", json!([{"apiGroups": ["argoproj.io"], "resources": ["*"], "verbs": ["*"]}]));
    let mut main = shell("echo {{workflow.parameters.branch}}");
    main["name"] = "main".into();
    let spec = json!({"entrypoint": "main", "arguments": {"parameters": [{"name": "branch"}]}, "templates": [main]});
    api.send("POST", "workflow-templates/NS", json!({"template": {"metadata": {"name": "ci"}, "spec": spec}}))
        .expect(200);
    namespace.apply(json!({"apiVersion": "v1", "kind": "List", "items": [
        {
            "apiVersion": "argoproj.io/v1alpha1", "kind": "WorkflowEventBinding", "metadata": {"name": "push"},
            "spec": {
                "event": {"selector": "discriminator == 'git' && metadata['x-gitlab-event'] == ['Push Hook']"},
                "submit": {
                    "workflowTemplateRef": {"name": "ci"},
                    "metadata": {"name": "'ci-' + payload.branch"},
                    "arguments": {"parameters": [{"name": "branch", "valueFrom": {"event": "payload.branch"}}]},
                },
            },
        },
        {
            "apiVersion": "v1", "kind": "Secret", "metadata": {"name": "argo-workflows-webhook-clients"},
            "stringData": {"forge": "type: gitlab\nsecret: sesame"},
        },
        {
            "apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/service-account-token",
            "metadata": {"name": "forge.service-account-token", "annotations": {"kubernetes.io/service-account.name": "forge"}},
        },
    ]}));
    namespace.wait_for("secret", "forge.service-account-token", |secret| secret["data"]["token"].is_string());
    let deliver = |discriminator: &str, secret: &str| {
        let headers = ["X-Gitlab-Event: Push Hook", &format!("X-Gitlab-Token: {secret}")];
        api.server.send(
            "POST",
            &api.path(&format!("events/NS/{discriminator}")),
            &headers,
            Some(br#"{"branch": "main"}"#),
        )
    };
    deliver("git", "guess").expect(401);
    deliver("", "sesame").expect(200);
    assert!(api.names("workflows/NS").is_empty());
    deliver("git", "sesame").expect(200);
    let line = api.server.audit_of("create workflow api-events/ci-main");
    assert!(line.contains(r#"user="system:serviceaccount:api-events:forge""#), "{line}");
    let started = namespace.get("workflow ci-main");
    assert_eq!(started["spec"]["arguments"]["parameters"], json!([{"name": "branch", "value": "main"}]));
    assert_eq!(started["metadata"]["labels"]["workflows.argoproj.io/workflow-event-binding"], "push");

    deliver("git", "sesame").expect(409).says("push");
    let events = api
        .server
        .stream(&api.path("stream/events/NS?listOptions.fieldSelector=involvedObject.name%3Dpush"), &api.token);
    events.wait_for("WorkflowEventBindingError");
}
