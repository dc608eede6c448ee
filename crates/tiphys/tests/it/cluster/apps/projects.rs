//! A project's rules hold for comparisons, syncs and deletions.

use serde_json::{Value, json};

use super::harness::{Cd, condition, config_map};

fn set_project(cd: &Cd, patch: Value) {
    let mut spec =
        json!({"sourceRepos": [cd.repo.url()], "destinations": [{"server": "*", "namespace": cd.target.name}]});
    crate::cluster::harness::merge(&mut spec, patch);
    cd.control.apply(
        json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "AppProject", "metadata": {"name": "team"}, "spec": spec}),
    );
}

#[track_caller]
fn assert_refused(app: &Value, cause: &str) {
    let state = &app["status"]["operationState"];
    assert!(state["phase"] != "Succeeded" && state.to_string().contains(cause), "{state:#}");
}

#[test]
#[ignore = "needs the test cluster"]
fn an_app_can_do_only_what_its_project_permits() {
    let cd = Cd::new("project-rules");
    let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "robot"}});
    cd.repo.write("app/a.yaml", config_map("a", json!({}))).write("app/robot.yaml", account).commit();
    let app = cd.app(json!({"project": "team"}));
    let is_invalid = |cause: &'static str| {
        app.wait(move |app| condition(app, "InvalidSpecError").is_some_and(|message| message.contains(cause)));
        assert_refused(&app.sync(json!({})), cause);
    };
    is_invalid("project team which does not exist");
    set_project(&cd, json!({"sourceRepos": []}));
    is_invalid("is not permitted in project 'team'");
    set_project(&cd, json!({"destinations": [{"server": "*", "namespace": "other"}]}));
    is_invalid("do not match any of the allowed destinations");
    assert_eq!(cd.target.find("configmap a"), None);

    set_project(&cd, json!({}));
    app.wait_until("OutOfSync", "Missing");
    let foreign = json!({"source": {"repoURL": "file:///elsewhere", "path": "app"}});
    assert_refused(&app.sync(foreign), "file:///elsewhere is not permitted");
    app.synced(json!({}));

    let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "project-rules"}});
    cd.repo.write("app/role.yaml", role).write("app/b.yaml", config_map("b", json!({}))).commit();
    assert_refused(&app.sync(json!({})), "ClusterRole is not permitted in project team");
    assert_eq!([cd.target.find("clusterrole project-rules"), cd.target.find("configmap b")], [None, None]);

    set_project(&cd, json!({"namespaceResourceBlacklist": [{"group": "", "kind": "ServiceAccount"}]}));
    app.wait(|app| app["status"]["conditions"].to_string().contains("ServiceAccount is not permitted"));
    app.delete_with_cascade();
    assert!(cd.target.find("configmap a").is_none() && cd.target.find("serviceaccount robot").is_some());
}
