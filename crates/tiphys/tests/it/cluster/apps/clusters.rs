//! Other clusters, and what a cluster serves.

use std::fs;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::harness::{Cd, condition, config_map, resource, second_cluster};
use crate::cluster::harness::{Node, from_script, in_own_cluster};
use crate::support::{Outcome, repository};

fn register(cd: &Cd, fields: Value) {
    let metadata = json!({"name": "cluster", "labels": {"argocd.argoproj.io/secret-type": "cluster"}});
    cd.control.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": fields}));
}

fn automated(mut spec: Value) -> Value {
    spec["syncPolicy"] = json!({"automated": {"prune": true, "selfHeal": true}});
    spec
}

fn pem(file: &str) -> String {
    BASE64_STANDARD.encode(fs::read(from_script("CLUSTER_DIR").join("pki").join(file)).expect("the script wrote it"))
}

fn on_second(cd: &Cd, words: &str, input: impl std::fmt::Display) -> Outcome {
    let kubeconfig = from_script("CLUSTER_DIR").join("kubeconfig-2");
    cd.target.kubectl_with_input(&format!("--kubeconfig {} -n default {words}", kubeconfig.display()), input).exits(0)
}

#[test]
#[ignore = "needs the test cluster"]
fn a_second_cluster_is_reached_by_each_kind_of_credential_and_its_outage_is_its_own() {
    in_own_cluster(Node::Absent, || {
        let (cd, kubeconfig) = (Cd::new("second"), second_cluster());
        let (server, token) =
            (&kubeconfig["clusters"][0]["cluster"]["server"], &kubeconfig["users"][0]["user"]["token"]);
        let connect = |mut config: Value| {
            config["tlsClientConfig"]["caData"] = pem("apiserver.crt").into();
            register(&cd, json!({"name": "far", "server": server, "config": config.to_string()}));
        };
        let service = json!({"service": {"namespace": "default", "name": "absent"}, "insecureSkipTLSVerify": true,
            "group": "down.example", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1});
        let service = json!({"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService",
            "metadata": {"name": "v1.down.example"}, "spec": service});
        on_second(&cd, "apply -f -", service);

        cd.repo.write("app/a.yaml", config_map("a", json!({}))).commit();
        let near = cd.app(automated(json!({})));
        let far = cd.another_app(
            "far",
            automated(json!({"destination": {"server": null, "name": "far", "namespace": "default"}})),
        );
        let is_refused = |cause: &'static str| {
            far.wait(move |app| condition(app, "ComparisonError").is_some_and(|message| message.contains(cause)))
        };
        let credential = json!({"kind": "ExecCredential", "status": {"token": token}});
        let program = json!({"command": "printenv", "args": ["REPLY"], "env": {"REPLY": credential.to_string()}});
        let certificate = json!({"certData": pem("client.crt"), "keyData": pem("client.key")});
        for config in [
            json!({"bearerToken": token}),
            json!({"execProviderConfig": program}),
            json!({"tlsClientConfig": certificate}),
        ] {
            connect(json!({"bearerToken": "wrong"}));
            is_refused("Unauthorized");
            on_second(&cd, "delete configmap a --ignore-not-found", "");
            connect(config);
            far.wait_until("Synced", "Healthy");
            on_second(&cd, "get configmap a", "");
        }

        let pid = fs::read_to_string(from_script("CLUSTER_DIR").join("kube-apiserver-2.pid")).expect("it was started");
        let pid = pid.trim().parse().ok().and_then(Pid::from_raw).expect("a process id");
        kill_process(pid, Signal::KILL).expect("this test started it");
        assert_eq!(is_refused("failed to get cluster info")["status"]["sync"]["status"], "Unknown");
        let commit = cd.repo.write("app/b.yaml", config_map("b", json!({}))).commit();
        far.refresh();
        near.refresh();
        near.wait(|app| app["status"]["sync"]["revision"] == commit && app["status"]["sync"]["status"] == "Synced");

        let home = &cd.control.home;
        home.spawn(&mut home.program(repository().join("scripts/second-cluster"))).wait().exits(0);
        far.wait_until("Synced", "Healthy");
        on_second(&cd, "get configmap a b", "");
        assert!(!cd.controller_log().contains(token.as_str().expect("a token")));
    });
}

#[test]
#[ignore = "needs the test cluster"]
fn a_cluster_that_is_limited_to_namespaces_is_used_only_there() {
    let cd = Cd::stopped("limited");
    register(&cd, json!({"server": "https://kubernetes.default.svc", "namespaces": cd.target.name}));
    cd.start();
    cd.repo.write("app/a.yaml", config_map("a", json!({}))).commit();
    let app = cd.app(automated(json!({})));
    app.wait_until("Synced", "Healthy");

    let mut elsewhere = config_map("limited", json!({}));
    elsewhere["metadata"]["namespace"] = "default".into();
    cd.repo.remove("app/a.yaml").write("app/b.yaml", elsewhere).commit();
    let refused = app.refresh();
    assert!(condition(&refused, "ComparisonError").is_some_and(|it| it.contains("is not managed")), "{refused:#}");
    assert!(cd.target.find("configmap a").is_some());
}

#[test]
#[ignore = "needs the test cluster"]
fn a_kind_is_watched_from_when_its_definition_comes_until_it_goes() {
    let cd = Cd::new("late-kind");
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version = |name: &str| json!({"name": name, "served": true, "storage": name == "v2", "schema": schema});
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "things.late.example"},
        "spec": {"group": "late.example", "scope": "Namespaced", "names": {"kind": "Thing", "plural": "things"},
            "versions": [version("v1"), version("v2")]},
    });
    // Not in the version that the cluster prefers, which is the one that is watched.
    let thing =
        json!({"apiVersion": "late.example/v1", "kind": "Thing", "metadata": {"name": "t"}, "spec": {"size": 1}});
    cd.repo.write("app/thing.yaml", thing).commit();
    let app = cd.app(json!({}));
    app.wait_until("OutOfSync", "Missing");

    cd.target.apply(&definition);
    cd.target.kubectl("wait --for condition=Established crd/things.late.example").exits(0);
    assert_eq!(resource(&app.synced(json!({})), "Thing", "t")["status"], "Synced");
    cd.target.patch("things.late.example t", json!({"spec": {"size": 2}}));
    app.wait_until("OutOfSync", "Healthy");
    cd.target.kubectl("delete crd things.late.example").exits(0);
    app.wait_until("OutOfSync", "Missing");
}
