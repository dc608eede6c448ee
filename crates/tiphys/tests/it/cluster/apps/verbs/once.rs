//! `tiphys app sync -f`.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{Cd, annotated, config_map, unschedulable};
use crate::cluster::apps::harness::Repo;
use crate::cluster::harness::{Namespace, Node, in_own_cluster};
use crate::support::repository;

const FILE: &str = "-f app.json";

fn app(name: &str, repo: &Repo, namespace: &str) -> Value {
    let source = json!({"repoURL": repo.url(), "path": "app"});
    let spec = json!({"source": source, "destination": {"name": "in-cluster", "namespace": namespace}});
    json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": {"name": name}, "spec": spec})
}

fn write_app(cd: &Cd) {
    cd.control.home.write("app.json", app(&cd.target.name, &cd.repo, &cd.target.name).to_string());
}

#[test]
#[ignore = "needs the test cluster"]
fn the_example_runs_its_hooks_and_waves_in_order() {
    let hello = Namespace::empty("hello");
    let example = repository().join("examples/app");
    let place = format!("-f {0}/application.yaml --local {0}/manifests", example.display());
    let run = |verb: &str| hello.tiphys(&format!("app {verb} {place}"));
    run("diff").exits(1).prints("Hello from git");
    run("manifests").exits(0).prints("name: migrate");

    let progress = run("sync").exits(0).prints("Health Status:      Healthy").stderr;
    let steps =
        ["PreSync hook Succeeded", "ConfigMap/page: Synced", "Deployment/web: Synced", "PostSync hook Succeeded"];
    let places = steps.map(|step| progress.find(step));
    assert!(places[0].is_some() && places.is_sorted(), "{progress}");
    run("diff").exits(0);
}

#[test]
#[ignore = "needs the test cluster"]
fn it_needs_nothing_installed_and_spares_a_twin_in_another_namespace() {
    in_own_cluster(Node::Absent, || {
        let (shell, repo) = (Namespace::uncreated("default"), Repo::new());
        repo.write("app/a.yaml", config_map("a", json!({}))).commit();
        let sync = |namespace: &str, flags: &str| {
            let mut app = app("shop", &repo, namespace);
            app["spec"]["syncPolicy"] = json!({"syncOptions": ["CreateNamespace=true"]});
            shell.home.write("app.json", app.to_string());
            shell.tiphys(&format!("app sync {FILE} {flags}"))
        };
        sync("staging", "--prune").exits(0);
        sync("production", "--prune").exits(2).says("deployed in namespace staging too");
        assert!(shell.find("configmap a -n staging").is_some());
        sync("production", "--prune --assumeYes").exits(0);
        assert!(shell.find("configmap a -n staging").is_none() && shell.find("configmap a -n production").is_some());
        assert_eq!(shell.get("crds")["items"], json!([]));
    });
}

#[test]
#[ignore = "needs the test cluster"]
fn it_prunes_what_has_left_git_in_any_namespace_but_no_copy() {
    let cd = Cd::stopped("once-prune");
    write_app(&cd);
    let mut far = annotated(config_map("far", json!({})), "sync-options", "Prune=confirm");
    far["metadata"]["namespace"] = cd.control.name.as_str().into();
    cd.repo.write("app/far.yaml", far);
    cd.commit_value("a", "1");
    cd.verb("sync", FILE).exits(0);
    let mut copy = config_map("copy", json!({"v": "copy"}));
    copy["metadata"]["annotations"] = cd.target.get("configmap a")["metadata"]["annotations"].take();
    cd.target.kubectl_with_input("create -f -", copy).exits(0);

    cd.repo.remove("app/far.yaml").commit();
    cd.verb("sync", FILE).exits(1).says("require pruning");
    cd.verb("sync", &format!("{FILE} --prune")).exits(1).says("--assumeYes");
    assert!(cd.control.find("configmap far").is_some());
    cd.verb("sync", &format!("{FILE} --prune --assumeYes")).exits(0);
    assert_eq!((cd.control.find("configmap far"), cd.live_value("copy")), (None, json!("copy")));

    cd.repo.write("app/a.yaml", "data: [").commit();
    cd.verb("sync", &format!("{FILE} --prune")).exits(1).says("a.yaml");
    cd.app(json!({"source": {"path": "other"}}));
    cd.verb("sync", &format!("{FILE} --prune")).exits(2).says("another app named");
    assert_eq!(cd.live_value("a"), "1");
}

#[test]
#[ignore = "needs the test cluster"]
fn ctrl_c_or_a_timeout_ends_it_and_takes_its_running_hook_away() {
    let cd = Cd::stopped("once-stop");
    write_app(&cd);
    let mut template = unschedulable("hook")["spec"]["template"].take();
    template["spec"]["restartPolicy"] = "Never".into();
    let job =
        json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "hook"}, "spec": {"template": template}});
    cd.repo.write("app/hook.yaml", annotated(job, "hook", "PreSync"));
    cd.commit_value("a", "1");

    let sync = cd.begin("sync", FILE);
    sync.wait_for("waiting for completion of hook batch/Job/hook");
    sync.signal(Signal::INT);
    sync.wait().exits(1).says("interrupted while waiting for completion of hook");
    cd.target.wait_until_gone("job hook");

    cd.verb("sync", &format!("{FILE} --timeout 1")).exits(1).says("timed out");
    cd.target.wait_until_gone("job hook");
    assert_eq!(cd.live_value("a"), Value::Null);
}
