use std::sync::Arc;

use tiphys_api::FieldPath;
use tiphys_api::cd::HealthStatus;
use tiphys_api::json::Json;

use super::*;
use crate::resource::Summary;
use crate::tree::Role;

struct Others(Vec<Application>);

impl Apps for Others {
    fn find(&self, namespace: &str, name: &str) -> Option<&Application> {
        self.0.iter().find(|app| app.namespace() == namespace && app.name() == name)
    }
}

fn app(sync: &str, health: &str, objects: &[Value]) -> Value {
    let status = json!({"sync": {"status": sync, "revision": "r"}, "health": {"status": health}, "resources": objects});
    json!({"metadata": {"name": "shop", "namespace": "argocd"}, "spec": {"source": {"repoURL": "u"}}, "status": status})
}

fn web(sync: &str, health: &str) -> Value {
    json!({"group": "apps", "kind": "Deployment", "namespace": "n", "name": "web", "status": sync, "health": {"status": health}})
}

fn reasons(app: Value, project: Value, fresh: Option<Fresh<'_>>) -> Vec<Reason> {
    let (app, project) = (Application::from_json(app).unwrap(), AppProject::from_json(project).unwrap());
    let facts = Facts { app: &app, is_stored: true, project: Some(&project), apps: &Others(Vec::new()), fresh };
    explain(&facts, Timestamp::UNIX_EPOCH).reasons
}

fn names(app: Value) -> Vec<&'static str> {
    reasons(app, json!({}), None).iter().map(Reason::name).collect()
}

fn status(app: Value) -> ApplicationStatus {
    Application::from_json(app).unwrap().status
}

fn automated(mut app: Value) -> Value {
    app["spec"]["syncPolicy"] = json!({"automated": {}});
    app
}

#[test]
fn an_app_that_is_well_has_no_reasons_and_any_other_has_one() {
    assert_eq!(names(app("Synced", "Healthy", &[web("Synced", "Healthy")])), [""; 0]);
    assert_eq!(names(app("Synced", "Degraded", &[])), ["Unexplained"]);
    assert_eq!(names(app("OutOfSync", "Missing", &[web("Unknown", "Missing")]))[0], "NotPermitted");
    assert_eq!(names(json!({"operation": {"sync": {}}})), ["NeverCompared", "OperationNotStarted"]);
}

#[test]
fn drift_of_a_manual_app_calls_for_a_sync_that_prunes_only_if_it_must() {
    let flags =
        |object: Value| match reasons(app("OutOfSync", "Healthy", &[object]), json!({}), None)[1].next_move().command {
            Some(Command::App { verb: "sync", flags }) => flags,
            other => panic!("{other:?}"),
        };
    assert_eq!(flags(web("OutOfSync", "Healthy")), "");
    assert_eq!(
        flags(json!({"kind": "ConfigMap", "name": "old", "status": "OutOfSync", "requiresPruning": true})),
        "--prune"
    );
}

#[test]
fn automation_says_why_it_does_not_act() {
    let mut drifted = automated(app("OutOfSync", "Missing", &[web("OutOfSync", "Missing")]));
    assert_eq!(names(drifted.clone()), ["Missing", "SyncDue"]);

    let window = json!({"kind": "deny", "schedule": "* * * * *", "duration": "1h", "applications": ["*"]});
    assert_eq!(reasons(drifted.clone(), json!({"spec": {"syncWindows": [window]}}), None)[1].name(), "SyncWindow");

    drifted["metadata"]["annotations"] = json!({annotation::DEPENDS_ON: "db"});
    let held = &reasons(drifted, json!({}), None)[1];
    assert_eq!((held.name(), held.next_move().command), ("Dependency", Some(Command::WhyOf("argocd/db".to_owned()))));
}

#[test]
fn a_failed_sync_is_told_once_with_the_object_that_failed() {
    let mut failed = automated(app("OutOfSync", "Missing", &[web("OutOfSync", "Missing")]));
    let result =
        json!({"kind": "Deployment", "namespace": "n", "name": "web", "status": "SyncFailed", "message": "invalid"});
    let result = json!({"revision": "r", "source": {"repoURL": "u"}, "resources": [result]});
    failed["status"]["operationState"] = json!({"operation": {"sync": {}}, "phase": "Failed", "syncResult": result});
    failed["status"]["conditions"] = json!([{"type": "SyncError", "message": "Failed last sync attempt"}]);
    assert_eq!(names(failed.clone()), ["OperationFailed", "Missing", "AutomationHeld"]);
    assert_eq!(reasons(failed, json!({}), None)[0].details(), ["Deployment n/web: invalid"]);
}

fn node(kind: &str, name: &str, depth: usize, role: Role, health: HealthStatusCode) -> Node {
    let api_version = if kind == "Pod" { "v1" } else { "apps/v1" };
    let mut summary =
        Summary::of(&json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": "n"}}));
    summary.health = Some(HealthStatus::new(health, format!("{name} complains")));
    Node { key: summary.key.clone(), summary: Some(Arc::new(summary)), depth, parent: None, role }
}

#[test]
fn a_fresh_comparison_gives_the_fields_and_the_pod_but_never_a_pod_of_a_copy() {
    use HealthStatusCode::{Degraded, Healthy, Progressing};
    let nodes = [
        node("Deployment", "web", 0, Role::Managed, Progressing),
        node("ReplicaSet", "web-1", 1, Role::Child, Progressing),
        node("Pod", "well", 2, Role::Child, Healthy),
        node("Pod", "ill", 2, Role::Child, Progressing),
        node("Deployment", "copy", 1, Role::Copy, Degraded),
        node("Pod", "of-the-copy", 2, Role::Child, Degraded),
    ];
    let replicas = |count| json!({"spec": {"replicas": count}});
    let diff =
        Diff { live: replicas(3), predicted: replicas(1), paths: vec![FieldPath::root().key("spec").key("replicas")] };
    let fresh = Fresh {
        status: &status(app("OutOfSync", "Progressing", &[web("OutOfSync", "Progressing")])),
        differences: &[(nodes[0].key.clone(), diff)].into(),
        tree: &nodes,
        pods: &[],
    };
    let reasons = reasons(app("Synced", "Healthy", &[]), json!({}), Some(fresh));
    let details: Vec<_> = reasons.iter().flat_map(Reason::details).collect();
    assert_eq!(details, ["spec.replicas: 3 in the cluster, 1 in git", "Pod n/ill: ill complains"]);
}

#[test]
fn what_stops_the_controller_counts_even_if_the_caller_can_compare() {
    let fresh =
        Fresh { status: &status(app("Synced", "Healthy", &[])), differences: &BTreeMap::new(), tree: &[], pods: &[] };
    let names = |stored| Vec::from_iter(reasons(stored, json!({}), Some(fresh)).iter().map(Reason::name));
    let mut stored = app("Unknown", "Healthy", &[]);
    stored["status"]["conditions"] = json!([{"type": "ComparisonError", "message": "no route to the repository"}]);
    assert_eq!(names(stored), ["Condition"]);
    assert_eq!(names(app("OutOfSync", "Healthy", &[])), ["StatusLags"]);
}

#[test]
fn a_mistake_that_beginners_make_gets_the_flag_that_mends_it() {
    let drifted = app("OutOfSync", "Missing", &[web("OutOfSync", "Missing")]);
    let moves = |app| Vec::from_iter(reasons(app, json!({}), None).iter().map(|reason| reason.next_move().command));
    let set = |flags| Some(Command::App { verb: "set", flags });

    let mut failed = drifted.clone();
    let message = r#"one or more objects failed to apply, reason: namespaces "n" not found"#;
    failed["status"]["operationState"] = json!({"operation": {"sync": {}}, "phase": "Failed", "message": message});
    assert_eq!(moves(failed)[0], set("--sync-option CreateNamespace=true"));

    let mut invalid = drifted;
    invalid["status"]["conditions"] = json!([{"type": "InvalidSpecError", "message": "Namespace for web is missing."}]);
    assert_eq!(moves(invalid), [set("--dest-namespace NAME")]);
}
