//! `tiphys repo`, `repocreds` and `cluster`. No controller runs.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tiphys_api::json::Json;
use tiphys_api::k8s::Secret;
use tiphys_api::manifest;

use super::harness::Cd;
use crate::support::eventually;

/// The data of the only Secret of a type.
fn stored(cd: &Cd, type_: &str) -> BTreeMap<String, String> {
    let list = cd.control.get(&format!("secrets -l argocd.argoproj.io/secret-type={type_}"));
    let [secret] = list["items"].as_array().expect("a list").as_slice() else { panic!("not one {type_} Secret") };
    let data = Secret::from_json(secret.clone()).ok().and_then(|secret| secret.data).expect("it has data");
    data.into_iter().map(|(key, bytes)| (key, String::from_utf8(bytes.0).expect("it is text"))).collect()
}

fn token(cd: &Cd) -> String {
    let config: Value = serde_json::from_str(&stored(cd, "cluster")["config"]).expect("it is JSON");
    config["bearerToken"].as_str().expect("it is set").to_owned()
}

/// The name of the kubeconfig's context, and its server.
fn context(cd: &Cd) -> [String; 2] {
    let config = manifest::parse_value(&cd.control.home.read("admin.json")).expect("a kubeconfig");
    [&config["contexts"][0]["name"], &config["clusters"][0]["cluster"]["server"]]
        .map(|it| it.as_str().expect("it is set").to_owned())
}

#[test]
#[ignore = "needs the test cluster"]
fn a_repository_is_tried_before_it_is_stored() {
    let cd = Cd::stopped("repo-verbs");
    cd.repo.write("a", "a").commit();
    let url = cd.repo.url();
    cd.tiphys(&format!("repo add {url}/absent")).exits(2).says("--skip-check");
    cd.tiphys(&format!("repo add {url} --project team")).exits(0).prints("added");
    cd.tiphys(&format!("repo add {url} --project team")).exits(0);
    cd.tiphys(&format!("repo add {url} --project team --name shop")).exits(2).says("difference in keys name");
    cd.tiphys(&format!("repo add {url} --project team --name shop --upsert")).exits(0);
    assert_eq!(json!(stored(&cd, "repository")), json!({"url": url, "type": "git", "name": "shop", "project": "team"}));

    let listed = cd.tiphys("repo list -o json").exits(0).json();
    assert_eq!((&listed[0]["repo"], &listed[0]["connectionState"]["status"]), (&json!(url), &json!("Successful")));
    cd.tiphys(&format!("repo rm {url} --project other")).exits(2).says("--project");
    cd.tiphys(&format!("repo rm {url}")).exits(0);
    assert_eq!(cd.control.get("secrets")["items"], json!([]));
}

#[test]
#[ignore = "needs the test cluster"]
fn credentials_are_inherited_never_shown_and_kept_if_no_command_made_them() {
    let cd = Cd::stopped("repo-creds");
    cd.tiphys("repocreds add https://127.0.0.1:1/team --username ci --password s3cret").exits(0);
    assert_eq!(stored(&cd, "repo-creds")["password"], "s3cret");
    cd.control.apply(json!({
        "apiVersion": "v1", "kind": "Secret", "stringData": {"url": "https://127.0.0.1:1/team/shop"},
        "metadata": {"name": "by-hand", "labels": {"argocd.argoproj.io/secret-type": "repository"}},
    }));
    let refused = cd.tiphys("repocreds add https://127.0.0.1:1/team --username ci --password s3cret2").exits(2);
    for outcome in [
        refused.says("difference in keys password"),
        cd.tiphys("repo list").exits(0).prints("inherited").prints("Failed"),
        cd.tiphys("repo get https://127.0.0.1:1/team/shop.git -o yaml").exits(0).prints("inheritedCreds: true"),
        cd.tiphys("repocreds list -o json").exits(0).prints(r#""username": "ci""#),
    ] {
        assert!(!format!("{}{}", outcome.stdout, outcome.stderr).contains("s3cret"));
    }

    cd.tiphys("repo rm https://127.0.0.1:1/team/shop").exits(0).says("only lost its label");
    cd.tiphys("repocreds rm https://127.0.0.1:1/team").exits(0);
    assert_eq!(cd.control.kubectl("get secrets -o name").stdout, "secret/by-hand\n");
    assert_eq!(cd.tiphys("repo list -o url").exits(0).stdout, "");
}

#[test]
#[ignore = "needs the test cluster"]
fn a_cluster_gets_an_account_whose_token_can_be_rotated_and_that_goes_with_it() {
    let cd = Cd::stopped("cluster-verbs");
    let ([context, server], home, target) = (context(&cd), &cd.control.name, &cd.target.name);
    let may =
        |token: &str, action: &str| cd.target.kubectl(&format!("auth can-i {action} --token {token}")).code == Some(0);
    cd.tiphys("cluster add").exits(2).prints(&server);

    let add = format!("cluster add {context} --system-namespace {home} --namespace {target} --namespace {home}");
    cd.tiphys(&format!("{add} --label env=test")).exits(0).says("serviceaccount/argocd-manager created");
    cd.tiphys(&format!("{add} --label env=test")).exits(0);
    let first = token(&cd);
    assert!(may(&first, "create deployments") && !may(&first, "list pods -n default"));
    cd.tiphys(&format!("cluster add {context} --system-namespace {home}")).exits(2).says("keys namespaces, labels");
    assert!(!may(&first, "list pods -n default"));

    let shown = cd.tiphys(&format!("cluster get {context} -o json")).exits(0);
    assert!(!shown.stdout.contains(&first));
    let shown = shown.json();
    assert_eq!((&shown["server"], &shown["labels"]), (&json!(server), &json!({"env": "test"})));
    assert_eq!(shown["connectionState"]["status"], "Successful");

    cd.tiphys(&format!("cluster rotate-auth {server}")).exits(0);
    assert!(token(&cd) != first && may(&token(&cd), "create deployments"));
    assert!(eventually(|| !may(&first, "create deployments")));

    cd.tiphys(&format!("cluster rm {context}")).exits(0).says("serviceaccount/argocd-manager deleted");
    assert_eq!(cd.target.get("roles,rolebindings")["items"], json!([]));
    assert_eq!(cd.tiphys("cluster list -o server").exits(0).stdout, "https://kubernetes.default.svc\n");
}

#[test]
#[ignore = "needs the test cluster"]
fn the_own_cluster_can_be_narrowed_and_no_program_of_a_secret_is_run_here() {
    let cd = Cd::stopped("cluster-set");
    cd.tiphys("cluster rm in-cluster").exits(2).says("cluster.inClusterEnabled");
    cd.tiphys("cluster set in-cluster --name own --namespace a --namespace b").exits(0);
    assert_eq!(stored(&cd, "cluster")["namespaces"], "a,b");

    let ([context, _], trace) = (context(&cd), cd.control.home.path("ran"));
    let add = format!("cluster add {context} --exec-command touch --exec-command-args {}", trace.display());
    cd.tiphys(&format!("{add} --name own")).exits(2).says("has the name own already");
    cd.tiphys(&add).exits(0);
    cd.tiphys("cluster list").exits(0).prints("(2 namespaces)").prints("only the controller obtains its credentials");
    assert!(!trace.exists());
}
