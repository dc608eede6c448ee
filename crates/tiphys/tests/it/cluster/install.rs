//! `tiphys install`, and the controllers that it installs.

use serde_json::{Value, json};

use super::apps::{Repo, config_map};
use super::harness::{IMAGE, NODE_ADDRESS, Namespace, Node, in_own_cluster};
use super::minio;
use crate::server::harness::Server;
use crate::support::{Outcome, Running, node, repository};

const PASS_AN_ARTIFACT: &str = r#"
entrypoint: main
templates:
- name: main
  steps:
  - [{name: write, template: write}]
  - - name: read
      template: read
      arguments: {artifacts: [{name: note, from: "{{steps.write.outputs.artifacts.note}}"}]}
- name: write
  container: {image: "busybox:1.37", command: [sh, -c, "printf carried > /tmp/note"]}
  outputs: {artifacts: [{name: note, path: /tmp/note}]}
- name: read
  inputs: {artifacts: [{name: note, path: /in/note}]}
  container: {image: "busybox:1.37", command: [cp, /in/note, /tmp/copy]}
  outputs: {parameters: [{name: note, valueFrom: {path: /tmp/copy}}]}
"#;

/// Installs into `argo`, and runs a workflow in another namespace, which is set up as the manual says.
fn install_and_pass_an_artifact(argo: &Namespace, team: &Namespace) {
    team.kubectl("create namespace team").exits(0);
    team.kubectl("create rolebinding tiphys-executor --clusterrole tiphys-executor --serviceaccount team:default")
        .exits(0);
    argo.kubectl("create namespace argo").exits(0);
    argo.kubectl("label namespace argo pod-security.kubernetes.io/enforce=restricted").exits(0);
    argo.configure(json!({"artifactRepository": minio::repository_for(team)}));
    let config = argo.get("configmap workflow-controller-configmap");

    argo.tiphys(&format!("install --only workflows --no-server --image {IMAGE}"))
        .exits(0)
        .prints("deployment/tiphys-controller created");
    argo.wait_for("deployment", "tiphys-controller", |deployment| deployment["status"]["availableReplicas"] == 1);
    assert_eq!(argo.get("configmap workflow-controller-configmap"), config);

    team.submit("pass", PASS_AN_ARTIFACT);
    let workflow = team.succeeded("pass");
    assert_eq!(node(&workflow, "read")["outputs"]["parameters"][0]["value"], "carried");
    let key = node(&workflow, "write")["outputs"]["artifacts"][0]["s3"]["key"].as_str().expect("an S3 key");
    assert!(minio::holds(key), "MinIO has no {key}");

    let log = argo.kubectl("logs deployment/tiphys-controller").exits(0).stdout;
    assert!(!log.contains("forbidden"), "the controller lacks a right:\n{log}");
}

/// Installs into `argocd`, and deploys from a git server on the node, which it returns.
fn install_and_deploy(argocd: &Namespace, repo: &Repo) -> Running {
    repo.write("app/a.yaml", config_map("a", json!({"k": "v"}))).commit();
    let words = format!("daemon --verbose --export-all --listen={NODE_ADDRESS} --base-path={}", repo.path().display());
    let server = argocd.home.spawn(&mut argocd.program("git", &words));
    server.wait_for("Ready to rumble");

    argocd.kubectl("create namespace argocd").exits(0);
    argocd.kubectl("label namespace argocd pod-security.kubernetes.io/enforce=restricted").exits(0);
    argocd
        .tiphys(&format!("install --only apps --no-server --image {IMAGE}"))
        .exits(0)
        .prints("deployment/tiphys-apps created");
    argocd.wait_for("deployment", "tiphys-apps", |deployment| deployment["status"]["availableReplicas"] == 1);

    let place = format!("--repo git://{NODE_ADDRESS}/.git --path app --dest-name in-cluster --dest-namespace default");
    argocd.tiphys(&format!("app create shop {place} --sync-policy automated")).exits(0);
    let app = argocd.wait_for("application", "shop", |app| {
        app["status"]["sync"]["status"] == "Synced" || app["status"]["conditions"].is_array()
    });
    assert_eq!(app["status"]["conditions"], Value::Null);
    assert_eq!(argocd.get("configmap a -n default")["data"]["k"], "v");
    server
}

/// Adds the server to both halves, and uses each API with the first password.
fn install_and_serve(argocd: &Namespace) {
    argocd.tiphys(&format!("install --image {IMAGE}")).exits(0).prints("deployment/tiphys-server created");
    argocd.wait_for("deployment", "tiphys-server", |deployment| deployment["status"]["availableReplicas"] == 1);
    let endpoints =
        argocd.wait_for("endpoints", "tiphys-server", |endpoints| endpoints["subsets"][0]["addresses"].is_array());
    let (pod, port) = (&endpoints["subsets"][0]["addresses"][0]["ip"], &endpoints["subsets"][0]["ports"][0]["port"]);
    let log = argocd.home.spawn(&mut argocd.program("kubectl", "logs --follow deployment/tiphys-server"));
    let server = Server::at(format!("https://{}:{port}", pod.as_str().expect("an address")), log);

    let password =
        argocd.kubectl("get secret argocd-initial-admin-secret -o go-template={{.data.password|base64decode}}");
    let session = server.log_in("admin", &password.exits(0).stdout).expect(200).json();
    let call =
        |method: &str, path: &str| server.call(method, path, session["token"].as_str(), Some(&json!({}))).expect(200);
    call("GET", "/api/v1/applications/shop/resource-tree").says("ConfigMap");
    call("GET", "/api/v1/workflows/team").says("pass");
    call("DELETE", "/api/v1/workflows/team/pass");
    call("DELETE", "/api/v1/session");
    server.program.wait_for("log out");
    assert!(!server.log().contains("forbidden"), "the server lacks a right:\n{}", server.log());
}

#[test]
#[ignore = "needs the test cluster"]
fn what_is_installed_passes_an_artifact_through_minio_deploys_from_git_and_serves_both_apis() {
    in_own_cluster(Node::Present, || {
        let [argo, team, argocd] = ["argo", "team", "argocd"].map(Namespace::uncreated);
        install_and_pass_an_artifact(&argo, &team);
        let repo = Repo::new();
        let _git = install_and_deploy(&argocd, &repo);
        install_and_serve(&argocd);
    });
}

#[test]
#[ignore = "needs the test cluster"]
fn argos_own_crds_are_kept_and_the_installed_controller_runs_on_them() {
    let crds = repository().join("../shared/corpus/workflows/crds-full");
    if !crds.exists() {
        return eprintln!("skipped: {} is absent", crds.display());
    }
    in_own_cluster(Node::Present, || {
        let argo = Namespace::uncreated("argo");
        Outcome::from(argo.program("kubectl", "create --validate=false -f").arg(&crds).output().unwrap()).exits(0);
        let outcome = argo.tiphys("install --only workflows --crds-only").exits(0);
        assert_eq!(outcome.stdout.lines().filter(|line| line.contains(" kept")).count(), 8, "{}", outcome.stdout);
        install_and_pass_an_artifact(&argo, &Namespace::uncreated("team"));
        let generations = argo.kubectl("get crd -o jsonpath={.items[*].metadata.generation}").exits(0).stdout;
        assert_eq!(generations, "1 1 1 1 1 1 1 1");
    });
}

#[test]
#[ignore = "needs the test cluster"]
fn installing_again_changes_only_what_the_flags_change() {
    in_own_cluster(Node::Absent, || {
        let team = Namespace::uncreated("team");
        let may = |action: &str| {
            let account = "system:serviceaccount:team:tiphys-controller";
            team.kubectl(&format!("auth can-i {action} --as {account}")).code == Some(0)
        };
        team.tiphys("install -n team").exits(0).prints("customresourcedefinition/workflows.argoproj.io created");
        team.kubectl("get wf,wftmpl,cwft,cwf").exits(0);
        assert!(may("create pods -n default") && !may("get secrets") && !may("create leases -n default"));

        let apps_may = |action: &str| {
            team.kubectl(&format!("auth can-i {action} --as system:serviceaccount:argocd:tiphys-apps")).code == Some(0)
        };
        team.kubectl("get app,appproj").exits(0);
        assert!(apps_may("create clusterroles"));

        team.kubectl("scale deployment tiphys-controller --replicas 2").exits(0);
        let again = team.tiphys("install -n team").exits(0).stdout;
        assert!(again.lines().all(|line| line.ends_with(" unchanged")), "{again}");

        for half in ["apps", "workflows"] {
            let one =
                team.tiphys(&format!("install -n team --only {half}")).exits(0).says("the server is left as it is");
            assert!(!one.stdout.contains("tiphys-server"), "{}", one.stdout);
        }

        team.kubectl("run argo --image argo --labels app=workflow-controller").exits(0);
        let narrowed = team.tiphys("install -n team --namespaced").exits(0).says("Argo's controller is running");
        narrowed.prints("clusterrolebinding/tiphys-controller:team deleted").prints("tiphys-controller configured");
        assert!(apps_may("watch secrets -n argocd") && !apps_may("get secrets") && !apps_may("create pods -n argocd"));
        assert!(may("create pods") && !may("create pods -n default"));
        assert_eq!(team.get("deployment tiphys-controller")["spec"]["replicas"], 2);
    });
}

#[test]
#[ignore = "needs the test cluster"]
fn the_built_in_view_and_edit_roles_cover_workflows() {
    let namespace = Namespace::new("aggregated-roles");
    for (role, verb) in [("view", "watch"), ("edit", "create"), ("admin", "create")] {
        let has = |list: &Value, word: &str| list.as_array().is_some_and(|list| list.iter().any(|item| item == word));
        namespace.wait_for("clusterrole", role, |role| {
            let mut rules = role["rules"].as_array().into_iter().flatten();
            rules.any(|rule| has(&rule["resources"], "workflows") && has(&rule["verbs"], verb))
        });
    }
    namespace.kubectl("create rolebinding viewer --clusterrole view --user viewer").exits(0);
    namespace.kubectl("auth can-i create workflows --as viewer").exits(1);
}
