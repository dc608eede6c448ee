//! A controller does no work beside Argo's controller of the same resources.

use serde_json::{Value, json};

use super::apps::harness::Cd;
use super::harness::Namespace;
use crate::support::{Running, eventually};

const READY: &str = "the controller is ready";
const ALONE: &str = "--only workflows --no-leader-election";

/// Deploys a stand-in for one of Argo's controllers. No node takes its pod, which counts all the same.
fn run_argo(ns: &Namespace, kind: &str, program: &str, args: &[&str]) {
    let container = json!({"name": "main", "image": "none", "command": [format!("/bin/{program}")], "args": args});
    let pod =
        json!({"metadata": {"labels": {"app": program}}, "spec": {"schedulerName": "none", "containers": [container]}});
    ns.apply(json!({
        "apiVersion": "apps/v1", "kind": kind, "metadata": {"name": "theirs"},
        "spec": {"replicas": 1, "selector": {"matchLabels": {"app": program}}, "template": pod},
    }));
    ns.watch(&format!("pods -l app={program}")).until(|_| true);
}

/// Runs the command that a refusal gives.
fn follow_advice(ns: &Namespace, refusal: &str) {
    let command = refusal.split('`').find_map(|part| part.strip_prefix("kubectl ")).expect("it gives a command");
    ns.kubectl(command).exits(0);
    assert!(eventually(|| ns.get("pods")["items"] == json!([])));
}

fn start_as(ns: &Namespace, account: &str, words: &str) -> Running {
    ns.home.spawn(ns.command(&format!("controller {words}")).env("KUBECONFIG", ns.kubeconfig_of(account)))
}

#[test]
#[ignore = "needs the test cluster"]
fn the_controller_of_workflows_refuses_to_start_beside_argos_and_stops_when_that_comes_back() {
    let ns = Namespace::new("twin-workflows");
    run_argo(&ns, "Deployment", "workflow-controller", &["--namespaced"]);
    let refusal =
        ns.controller_with(ALONE).wait().exits(2).says("-n twin-workflows scale deployment theirs --replicas 0");
    assert!(!refusal.stderr.contains(READY), "{}", refusal.stderr);
    for flags in ["--instanceid other", "--ignore-argo"] {
        ns.controller_with(&format!("{ALONE} {flags}")).wait_for(READY);
    }

    follow_advice(&ns, &refusal.stderr);
    let controller = ns.controller_with(ALONE);
    controller.wait_for(READY);
    assert!(!controller.output().contains("unseen"), "it lacks a right:\n{}", controller.output());
    run_argo(&ns, "Deployment", "workflow-controller", &["--namespaced"]);
    controller.wait().exits(2).says("Argo's workflow-controller works on the same resources");
}

#[test]
#[ignore = "needs the test cluster"]
fn a_pod_in_another_namespace_is_a_twin_only_if_it_may_write_the_same_workflows() {
    let (ns, other) = (Namespace::empty("twin-far"), Namespace::empty("twin-far-argo"));
    ns.install_rights("--only workflows --no-server -n twin-far");
    let start = || start_as(&ns, "tiphys-controller", &format!("{ALONE} -n twin-far --namespaced"));
    run_argo(&other, "Deployment", "workflow-controller", &["--namespaced", "--managed-namespace", "twin-far"]);
    let controller = start();
    controller.wait_for(READY);
    controller.wait_for("may run some of the same workflows");
    drop(controller);

    ns.kubectl("create rolebinding argo --clusterrole tiphys-edit --serviceaccount twin-far-argo:default").exits(0);
    assert!(eventually(|| ns
        .kubectl("auth can-i update workflows --as system:serviceaccount:twin-far-argo:default")
        .code
        == Some(0)));
    start().wait().exits(2).says("-n twin-far-argo scale deployment theirs");
    other.configure(json!({"instanceID": "theirs", "persistence": {"mysql": {}}}));
    start().wait_for(READY);
}

#[test]
#[ignore = "needs the test cluster"]
fn a_lease_that_argo_renews_is_a_twin_and_one_that_it_left_is_not() {
    let ns = Namespace::new("twin-lease");
    let renew = |time: jiff::Timestamp| {
        let spec = json!({"holderIdentity": "argo-0", "leaseDurationSeconds": 600, "renewTime": format!("{time:.6}")});
        ns.apply(json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "workflow-controller"}, "spec": spec}));
    };
    renew(jiff::Timestamp::now());
    let controller = ns.controller_with(ALONE);
    assert!(eventually(|| {
        renew(jiff::Timestamp::now());
        controller.output().contains("error: ")
    }));
    let refusal = controller.wait().exits(2).says(r#"holds Lease twin-lease/workflow-controller as "argo-0""#);
    assert!(!refusal.stderr.contains(READY), "{}", refusal.stderr);
    renew(jiff::Timestamp::UNIX_EPOCH);
    ns.controller_with(ALONE).wait_for(READY);
}

#[test]
#[ignore = "needs the test cluster"]
fn of_two_controllers_only_the_one_with_a_twin_is_held_back_until_that_is_gone() {
    let cd = Cd::stopped("twin-apps");
    let start = |parts: &str| {
        start_as(
            &cd.control,
            "tiphys-apps",
            &format!("--only {parts} --no-leader-election --argocd-namespace twin-apps-cd"),
        )
    };
    run_argo(&cd.control, "StatefulSet", "argocd-application-controller", &[]);
    start("apps").wait().exits(2).says("scale statefulset theirs --replicas 0");

    let both = start("apps,appsets");
    both.wait_for("the ApplicationSet controller is ready");
    both.wait_for("a controller is held back: Argo's argocd-application-controller");
    // A pod that is replaced hands nothing over.
    let first = cd.control.get("pod theirs-0")["metadata"]["uid"].clone();
    cd.control.kubectl("delete pod theirs-0").exits(0);
    cd.control.wait_for("pod", "theirs-0", |pod| pod["metadata"]["uid"] != first);
    assert!(!both.output().contains("the Application controller is ready"), "{}", both.output());
    follow_advice(&cd.control, &both.output());
    both.wait_for("the Application controller is ready");
}

#[test]
#[ignore = "needs the test cluster"]
fn a_controller_that_may_not_look_warns_and_starts() {
    let cd = Cd::stopped("twin-blind");
    let mut rules = cd.control.get("clusterrole tiphys-apps")["rules"].as_array().cloned().expect("it has rules");
    rules.retain(|rule: &Value| rule["resources"] != json!(["pods"]));
    cd.control.apply(json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "blind"}, "rules": rules}));
    cd.control.kubectl("create serviceaccount blind").exits(0);
    cd.control.kubectl("create rolebinding blind --role blind --serviceaccount twin-blind-cd:blind").exits(0);
    let controller = start_as(&cd.control, "blind", "--only appsets --argocd-namespace twin-blind-cd");
    controller.wait_for("cannot list pods, so Argo's argocd-applicationset-controller may be running unseen");
    controller.wait_for("the ApplicationSet controller is ready");
}
