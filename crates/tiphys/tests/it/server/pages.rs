//! The web pages in Chromium. The steps are in `crates/web/browser`.

use std::process::Command;

use serde_json::{Value, json};
use tiphys_api::cd::names::IN_CLUSTER_SERVER;
use tiphys_api::cd::names::annotation::TRACKING_ID;

use super::harness::{ADMIN_PASSWORD, Server, set_admin_password, token_of};
use crate::cluster::apps::harness::{Cd, config_map};
use crate::support::{Home, Running, repository};

/// A scenario is many steps long, and each gives up by itself.
#[track_caller]
fn browse(node: &mut Command, scenario: &str, server: &Server) {
    node.arg(repository().join("crates/web/browser").join(scenario)).env("TIPHYS_URL", &server.url);
    let ended = node.env("PASSWORD", ADMIN_PASSWORD).output().expect("Node is installed");
    assert!(ended.status.success(), "{}\nThe server's log:\n{}", String::from_utf8_lossy(&ended.stderr), server.log());
}

/// Both halves under a prefix, with the workflows in the namespace that the apps deploy to.
fn both_halves(cd: &Cd) -> (Server, Running) {
    let (runs, name) = (&cd.target, &cd.target.name);
    runs.install_rights(&format!("--only workflows --namespaced -n {name}"));
    runs.configure(json!({}));
    set_admin_password(cd);
    token_of(runs, "operator", json!([{"apiGroups": ["", "argoproj.io"], "resources": ["*"], "verbs": ["*"]}]));
    runs.kubectl("annotate serviceaccount operator tiphys.dev/accounts=admin").exits(0);
    let words = format!("server --path-prefix /tiphys --namespaced -n {name} --argocd-namespace {}", cd.control.name);
    (Server::start(&runs.home, &mut runs.command(&words)), runs.controller())
}

#[test]
fn markup_stays_text_and_other_sites_change_nothing() {
    let home = Home::new();
    let server = Server::start(&home, &mut home.command("server --local --plaintext"));
    browse(home.program("node").env("TOKEN", server.printed_token()), "markup.js", &server);
}

#[test]
fn argos_links_lead_to_the_page_and_a_wrong_address_to_one_that_says_so() {
    let home = Home::new();
    let server = Server::start(&home, &mut home.command("server --local --plaintext --no-auth"));
    let visit = |path| server.send("GET", path, &["Accept: text/html,*/*"], None);
    for (theirs, ours) in [
        ("/workflows/?phase=Failed", "/workflows?phase=Failed"),
        ("/workflows/default/a?sidePanel=logs:b:main", "/workflows/default/a?nodeId=b&panel=logs"),
    ] {
        assert_eq!(visit(theirs).expect(303).header("location"), Some(ours));
    }
    for path in ["/reports", "//example.com/"] {
        visit(path).expect(404).says("There is no page at this address");
    }
}

mod cluster {
    use super::*;

    #[test]
    #[ignore = "needs the test cluster"]
    fn a_workflow_is_submitted_watched_approved_and_retried() {
        let cd = Cd::stopped("analytics");
        let (server, _controller) = both_halves(&cd);
        let reading = json!([{"apiGroups": ["argoproj.io"], "resources": ["*"], "verbs": ["get", "list", "watch"]}]);
        let mut node = cd.target.program("node", "");
        node.env("READER_TOKEN", token_of(&cd.target, "reader", reading));
        browse(&mut node, "workflows.js", &server);
    }

    #[test]
    #[ignore = "needs the test cluster"]
    fn an_app_drifts_is_synced_and_is_rolled_back() {
        let cd = Cd::stopped("storefront");
        cd.start_parts("apps,appsets", "");
        let (server, _controller) = both_halves(&cd);
        cd.repo.write("app/web.json", deployment());
        let spec = json!({"selector": {"app": "web"}, "ports": [{"port": 80}]});
        cd.repo.write(
            "app/front.json",
            json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "front"}, "spec": spec}),
        );
        cd.repo.write("app/settings.json", config_map("settings", json!({"greeting": "first"})));
        let first = cd.repo.write("regions/flags.json", config_map("flags", json!({}))).commit();
        let app = cd.app(json!({"info": [{"name": "Runbook", "value": "javascript:alert(1)"}]}));
        app.synced(json!({}));
        cd.repo.write("app/migrate.json", hook());
        let mut banner = config_map("banner", json!({}));
        banner["metadata"]["annotations"] = json!({"argocd.argoproj.io/sync-options": "Prune=confirm"});
        cd.repo.write("app/banner.json", banner);
        cd.repo.write("app/settings.json", config_map("settings", json!({"greeting": "second"}))).commit();
        app.synced(json!({}));

        let mut copy = config_map("settings-backup", json!({}));
        let id = cd.target.get("configmap settings")["metadata"]["annotations"][TRACKING_ID].take();
        copy["metadata"]["annotations"] = json!({TRACKING_ID: id});
        cd.target.apply(copy);
        cd.control.apply(set(&cd));
        cd.tiphys(&format!("repo add {}", cd.repo.url())).exits(0);

        let mut node = cd.target.program("node", "");
        node.env("REPOSITORY", cd.repo.url());
        browse(node.env("APP", &app.name).env("FIRST_COMMIT", first), "apps.js", &server);
    }
}

fn deployment() -> Value {
    let (labels, command) = (json!({"app": "web"}), ["sh", "-c", "echo listening; exec sleep 3600"]);
    let pod = json!({
        "terminationGracePeriodSeconds": 0, "containers": [{"name": "web", "image": "busybox:1.37", "command": command}],
    });
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"},
        "spec": {"replicas": 2, "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}},
    })
}

fn hook() -> Value {
    json!({
        "apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow",
        "metadata": {"name": "migrate", "annotations": {"argocd.argoproj.io/hook": "PreSync"}},
        "spec": {"entrypoint": "main", "templates": [{"name": "main", "container": {"image": "busybox:1.37", "command": ["true"]}}]},
    })
}

fn set(cd: &Cd) -> Value {
    let name = &cd.target.name;
    let step = |region| json!({"matchExpressions": [{"key": "region", "operator": "In", "values": [region]}]});
    json!({
        "apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationSet", "metadata": {"name": name},
        "spec": {
            "generators": [{"list": {"elements": [{"region": "eu"}, {"region": "us"}]}}],
            "strategy": {"type": "RollingSync", "rollingSync": {"steps": [step("eu"), step("us")]}},
            "template": {
                "metadata": {"name": format!("{name}-{{{{region}}}}"), "labels": {"region": "{{region}}"}},
                "spec": {
                    "project": "default",
                    "source": {"repoURL": cd.repo.url(), "path": "regions", "targetRevision": "main"},
                    "destination": {"server": IN_CLUSTER_SERVER, "namespace": format!("{name}-{{{{region}}}}")},
                    "syncPolicy": {"syncOptions": ["CreateNamespace=true"]},
                },
            },
        },
    })
}
