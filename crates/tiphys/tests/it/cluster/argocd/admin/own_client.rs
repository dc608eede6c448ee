//! `tiphys` through a server, with no kubeconfig.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::super::harness::{Api, deployment};
use super::{CLOSED, FINGERPRINT, HOST_KEY, api_with_dev, kubeconfig, stored};
use crate::cluster::apps::harness::{Cd, config_map};
use crate::server::harness::ADMIN_PASSWORD;
use crate::support::{Home, Outcome};

fn by_variables<'a>(api: &'a Api, home: &'a Home) -> impl Fn(&str) -> Outcome + 'a {
    move |words| {
        let mut command = home.command(words);
        command.env("ARGOCD_SERVER", api.server.address()).env("ARGOCD_AUTH_TOKEN", &api.token);
        home.spawn(command.env("ARGOCD_OPTS", "--insecure --grpc-web")).wait()
    }
}

#[test]
#[ignore = "needs the test cluster"]
fn an_app_lives_through_a_server() {
    let (api, home) = (Api::new("remote-app"), Home::new());
    let (tiphys, Cd { repo, target, .. }, app) = (by_variables(&api, &home), &api.cd, "remote-app");
    repo.write("app/map.json", config_map("map", json!({"k": "first"})))
        .write("app/web.json", deployment("web", 0, "true"));
    let first = repo.commit();
    let create =
        format!("app create {app} --repo {} --path app --dest-name in-cluster --dest-namespace {app}", repo.url());
    tiphys(&create).exits(0).prints("created");
    tiphys(&create).exits(0).prints("unchanged");
    tiphys(&format!("app sync {app}")).exits(0).prints("Succeeded");
    tiphys(&format!("app wait {app}")).exits(0);
    assert_eq!(
        api.cd.control.get(&format!("application {app}"))["status"]["history"][0]["initiatedBy"]["username"],
        "admin"
    );

    repo.write("app/map.json", config_map("map", json!({"k": "second"}))).commit();
    tiphys(&format!("app get {app} --refresh")).exits(0).prints("OutOfSync");
    tiphys(&format!("app diff {app}")).exits(1).prints("k: first").prints("k: second");
    tiphys(&format!("app why {app}")).exits(0).prints("OutOfSync");
    tiphys(&format!("app manifests {app} --revision {first}")).exits(0).prints("k: first");
    tiphys(&format!("app diff {app} --revision {first}")).exits(2).says("cannot go through a server");
    tiphys(&format!("app sync {app} --resource :ConfigMap:map")).exits(0);
    tiphys(&format!("app sync {app}")).exits(0);
    tiphys(&format!("app rollback {app} 0")).exits(0);
    assert_eq!(target.get("configmap map")["data"]["k"], "first");

    tiphys(&format!("app get {app} -o tree")).exits(0).prints("└─ReplicaSet/web-");
    tiphys(&format!("app actions list {app}")).exits(0).prints("scale");
    tiphys(&format!("app actions run {app} pause --kind Deployment")).exits(0);
    tiphys(&format!("app patch-resource {app} --kind ConfigMap --patch {{\"data\":{{\"k\":\"third\"}}}}")).exits(0);
    tiphys(&format!("app get-resource {app} --kind Deployment")).exits(0).prints("paused: true");
    tiphys(&format!("app set {app} --revision {first}")).exits(0);
    tiphys("app list").exits(0).prints(&first);
    tiphys("app get remote-ap").exits(2).says("did you mean remote-app?");
    tiphys(&format!("app delete {app} --yes --wait")).exits(0);
    assert!(target.find("configmap map").is_none());
}

#[test]
#[ignore = "needs the test cluster"]
fn sets_projects_and_entries_are_managed_through_a_server() {
    let (api, home) = (api_with_dev("remote-admin", ""), Home::new());
    let (tiphys, url) = (by_variables(&api, &home), api.cd.repo.url());
    tiphys("proj create team -s * -d *,*").exits(0);
    tiphys("proj role create team ci").exits(0);
    tiphys("proj role create-token team ci --id first").exits(0);
    tiphys("proj role list-tokens team ci").exits(0).prints("first");
    tiphys("proj role delete-token team ci first").exits(0);
    tiphys(&format!("repo add {url} --project team")).exits(0);
    tiphys("repo list").exits(0).prints("Successful").prints("unknown");
    tiphys("proj get team").exits(0).prints(&url);
    tiphys(&format!("repocreds add {CLOSED} --username ci --password s3cret")).exits(0);
    assert_eq!(stored(&api, "repo-creds", "password"), "s3cret");
    home.write("known_hosts", HOST_KEY);
    tiphys("cert add-ssh --from known_hosts").exits(0);
    tiphys("cert list").exits(0).prints(FINGERPRINT);

    let ([path, context, _], own) = (kubeconfig(&api), &api.cd.control.name);
    tiphys(&format!("cluster add {context} --kubeconfig {path} --system-namespace {own} --namespace {own}")).exits(0);
    assert!(api.server.log().contains("create clusters"), "{}", api.server.log());
    tiphys(&format!("cluster set {context} --name edge")).exits(0);
    tiphys("cluster get edge -o wide").exits(0).prints(own);

    let mut template = json!({"metadata": {"name": "remote-{{name}}"}, "spec": api.app_named("")["spec"]});
    template["spec"]["project"] = "team".into();
    let spec = json!({"generators": [{"clusters": {}}], "template": template});
    let set = json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationSet", "metadata": {"name": "set"}, "spec": spec});
    home.write("set.json", set.to_string());
    tiphys("appset generate set.json").exits(0).prints("remote-edge");
    tiphys("appset create set.json").exits(0).says("created");
    tiphys("appset create set.json").exits(0).says("unchanged");
    for removal in
        ["appset delete set -y", "cluster rm edge", &format!("repo rm {url}"), "proj delete team", "cert rm git.*"]
    {
        tiphys(removal).exits(0);
    }
    assert_eq!(api.cd.control.kubectl("get applicationsets,appprojects -o name").stdout, "");
}

#[test]
#[ignore = "needs the test cluster"]
fn a_login_is_kept_for_its_owner_until_the_logout() {
    let (api, home) = (api_with_dev("remote-login", ""), Home::new());
    let login = format!("login {} --username admin", api.server.address());
    home.tiphys(&format!("{login} --password {ADMIN_PASSWORD}")).exits(2).says("--insecure");
    home.tiphys(&format!("{login} --password wrong --insecure")).exits(2).says("does not accept you");
    home.tiphys(&format!("{login} --password {ADMIN_PASSWORD} --insecure")).exits(0);
    assert_eq!(home.path("config/tiphys/config").metadata().unwrap().permissions().mode() & 0o077, 0);
    home.tiphys("account get-user-info").exits(0).prints("Username: admin");
    home.tiphys("account list").exits(0).prints("dev").prints("apiKey");
    let token = home.tiphys("account generate-token -a dev -e 1d --id ci").exits(0).stdout;
    home.tiphys(&format!("account can-i create projects a/b --auth-token {token}")).exits(0).prints("no");
    home.tiphys(&format!("proj create team --auth-token {token}")).exits(2).says("permission denied");
    home.tiphys("account delete-token -a dev ci").exits(0);
    home.tiphys(&format!("proj list --auth-token {token}")).exits(2).says("tiphys login");

    // The real program reads the same file.
    let mut argocd = home.program("argocd");
    argocd.args(["account", "get-user-info", "--config", "config/tiphys/config"]).env("NO_PROXY", "*");
    home.spawn(&mut argocd).wait().exits(0).prints("Username: admin");
    home.tiphys("proj list --core").exits(2).says("no kubeconfig");
    home.tiphys("logout").exits(0);
    home.tiphys("proj list").exits(2).says("no kubeconfig");
}
