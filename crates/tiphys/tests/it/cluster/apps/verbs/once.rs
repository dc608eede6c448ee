//! `tiphys app sync -f`.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{Cd, annotated, config_map, unschedulable};
use crate::cluster::harness::{Namespace, Node, in_own_cluster};
use crate::support::repository;

const FILE: &str = "-f app.json";

fn write_app(cd: &Cd) {
    let spec = json!({
        "source": {"repoURL": cd.repo.url(), "path": "app"},
        "destination": {"name": "in-cluster", "namespace": cd.target.name},
    });
    let metadata = json!({"name": cd.target.name});
    let app = json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": metadata, "spec": spec});
    cd.control.home.write("app.json", app.to_string());
}

#[test]
#[ignore = "needs the test cluster"]
fn the_example_syncs_to_a_cluster_with_nothing_installed() {
    in_own_cluster(Node::Present, || {
        let hello = Namespace::uncreated("hello");
        let example = repository().join("examples/app");
        let run = |verb: &str| {
            hello.tiphys(&format!("app {verb} -f {0}/application.yaml --local {0}/manifests", example.display()))
        };
        run("diff").exits(1).prints("Hello from git");
        run("manifests").exits(0).prints("name: migrate");

        let progress = run("sync").exits(0).prints("Health Status:      Healthy").stderr;
        let steps =
            ["PreSync hook Succeeded", "ConfigMap/page: Synced", "Deployment/web: Synced", "PostSync hook Succeeded"];
        let places = steps.map(|step| progress.find(step));
        assert!(places[0].is_some() && places.is_sorted(), "{progress}");
        run("diff").exits(0);
        assert_eq!(hello.get("crds")["items"], json!([]));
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
