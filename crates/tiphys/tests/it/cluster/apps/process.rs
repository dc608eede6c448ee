//! The controller as a process: killed, stopped, and beside the controller of Workflows.

use rustix::process::Signal;
use serde_json::{Value, json};
use tiphys_api::cd::names::annotation;

use super::harness::{Cd, config_map};

/// No node takes it, so it runs until the test sets its phase.
fn hook(name: &str, type_: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"generateName": format!("{name}-"), "labels": {"hook": name}, "annotations": {annotation::HOOK: type_}},
        "spec": {"restartPolicy": "Never", "schedulerName": "none", "containers": [{"name": "main", "image": "none"}]},
    })
}

#[test]
#[ignore = "needs the test cluster"]
fn an_operation_goes_on_after_a_kill_and_runs_no_hook_twice() {
    let cd = Cd::new("killed");
    cd.target.wait_for("serviceaccount", "default", |_| true);
    cd.repo.write("app/before.yaml", hook("before", "PreSync")).write("app/after.yaml", hook("after", "PostSync"));
    let commit = cd.repo.write("app/a.yaml", config_map("a", json!({"k": "one"}))).commit();
    let app = cd.app(json!({}));
    app.start_sync(json!({}));

    for name in ["before", "after"] {
        let pod = cd.target.watch(&format!("pods -l hook={name}")).until(|_| true);
        cd.stop();
        assert_eq!(cd.target.find("configmap a").is_some(), name == "after");
        let pod = format!("pod {} --subresource status", pod["metadata"]["name"].as_str().expect("a name"));
        cd.target.patch(&pod, json!({"status": {"phase": "Succeeded"}}));
        cd.repo.write("app/a.yaml", config_map("a", json!({"k": name}))).commit();
        cd.start();
    }

    let state = &app.finished()["status"]["operationState"];
    assert_eq!([&state["phase"], &state["syncResult"]["revision"]], ["Succeeded", commit.as_str()], "{state:#}");
    assert_eq!(cd.target.get("configmap a")["data"]["k"], "one");
    let pods = cd.target.get("pods");
    let finalizers = pods["items"].as_array().into_iter().flatten().map(|pod| &pod["metadata"]["finalizers"]);
    assert_eq!(Vec::from_iter(finalizers), [&Value::Null; 2]);
}

#[test]
#[ignore = "needs the test cluster"]
fn apps_are_served_where_workflows_have_no_namespace_and_no_rights() {
    let cd = Cd::stopped("apps-alone");
    let mut command = cd.control.command(&format!("controller -n absent --argocd-namespace {}", cd.control.name));
    // The account that deploys may do anything, so this one gets only the rights in its own namespace.
    cd.control.kubectl("create serviceaccount narrow").exits(0);
    let account = format!("--serviceaccount {}:narrow", cd.control.name);
    cd.control.kubectl(&format!("create rolebinding narrow --clusterrole tiphys-apps {account}")).exits(0);
    cd.target.kubectl(&format!("create rolebinding narrow --clusterrole cluster-admin {account}")).exits(0);
    let controller = cd.control.home.spawn(command.env("KUBECONFIG", cd.control.kubeconfig_of("narrow")));

    cd.repo.write("app/a.yaml", config_map("a", json!({}))).commit();
    let app = cd.app(json!({"syncPolicy": {"automated": {}}}));
    let condition = "--for=jsonpath={.status.sync.status}=Synced --timeout=120s";
    cd.control.kubectl(&format!("wait application/{} {condition}", app.name)).exits(0);
    assert_ne!(cd.control.get("lease argocd-application-controller")["spec"]["holderIdentity"], "");

    controller.signal(Signal::TERM);
    let log = controller.wait().exits(0).stderr;
    assert_eq!(log.matches("the controller of Workflows waits").count(), 1, "{log}");
    assert_eq!(cd.control.get("lease argocd-application-controller")["spec"]["holderIdentity"], "");
}

/// An API server that has just restarted denies everything for a moment.
#[test]
#[ignore = "needs the test cluster"]
fn a_denial_of_the_config_ends_the_process_only_once_it_has_lasted() {
    let cd = Cd::stopped("apps-denied");
    cd.control.kubectl("create serviceaccount bare").exits(0);
    let mut command = cd.control.command("controller --only apps --argocd-namespace apps-denied-cd");
    let outcome = cd.control.home.spawn(command.env("KUBECONFIG", cd.control.kubeconfig_of("bare"))).wait();
    outcome.exits(2).says("waits: cannot read ConfigMap").says("error: cannot read the config");
}
