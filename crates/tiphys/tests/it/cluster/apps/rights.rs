//! The controller of apps, with no more rights than `tiphys install --namespaced` and the manual give it.

use serde_json::json;
use tiphys_api::manifest;

use super::harness::{Cd, config_map};

#[test]
#[ignore = "needs the test cluster"]
fn a_namespaced_controller_deploys_to_the_namespace_that_it_is_given() {
    let cd = Cd::stopped("least-rights");
    let (control, home) = (&cd.control.name, &cd.control.home);
    let printed = cd.tiphys(&format!("install --print --only apps --namespaced --argocd-namespace {control}")).exits(0);
    let objects = manifest::parse(&printed.stdout).documents.into_iter().map(|document| document.to_value());
    let (deployment, others): (Vec<_>, Vec<_>) = objects.partition(|object| object["kind"] == "Deployment");
    let roles: Vec<_> = others.iter().filter(|object| object["kind"] != "CustomResourceDefinition").collect();
    cd.control.apply(json!({"apiVersion": "v1", "kind": "List", "items": roles}));
    let binding =
        format!("create rolebinding deployer --clusterrole tiphys-deployer --serviceaccount {control}:tiphys-apps");
    cd.target.kubectl(&binding).exits(0);
    cd.tiphys(&format!("cluster set in-cluster --namespace {}", cd.target.name)).exits(0);

    let mut kubeconfig = manifest::parse_value(&home.read("admin.json")).unwrap();
    kubeconfig["users"][0]["user"]["token"] =
        cd.control.kubectl("create token tiphys-apps").exits(0).stdout.trim().into();
    home.write("apps.json", kubeconfig.to_string());
    let args = deployment[0]["spec"]["template"]["spec"]["containers"][0]["args"].as_array().unwrap();
    let args = args.iter().filter_map(|arg| arg.as_str()).filter(|arg| !arg.contains("-address="));
    let controller = home.spawn(cd.control.command("").args(args).env("KUBECONFIG", home.path("apps.json")));

    cd.repo.write("app/a.yaml", config_map("a", json!({"k": "v"}))).commit();
    let app = cd.app(json!({"syncPolicy": {"automated": {}}}));
    app.wait_until("Synced", "Healthy");
    app.delete_with_cascade();
    assert_eq!(cd.target.find("configmap a"), None);
    assert!(!controller.output().contains("forbidden"), "the controller lacks a right:\n{}", controller.output());
}
