//! `tiphys preview`, in real git checkouts and with no cluster.

mod checkout;
mod fates;
mod output;

use serde_json::{Value, json};
use tiphys_api::cd::names::{IN_CLUSTER_SERVER, finalizer};

use crate::cluster::apps::harness::{Repo, config_map};
use crate::cluster::harness::merge;
use crate::support::{Home, Outcome};

/// Nothing listens there, so a preview that asked the server would fail.
const URL: &str = "https://127.0.0.1:1/team/deploy.git";

fn checkout() -> Repo {
    let repo = Repo::new();
    repo.git("remote add origin git@127.0.0.1:team/deploy");
    repo
}

pub(crate) fn preview(repo: &Repo, words: &str) -> Outcome {
    let home = Home::new();
    home.spawn(home.command(&format!("preview {words}")).current_dir(repo.path()).env_remove("ARGOCD_NAMESPACE")).wait()
}

/// It syncs the folder of its name by itself, prunes, and takes its objects along when it goes.
fn app(name: &str, patch: Value) -> Value {
    let mut app = json!({
        "apiVersion": "argoproj.io/v1alpha1", "kind": "Application",
        "metadata": {"name": name, "namespace": "argocd", "finalizers": [finalizer::RESOURCES]},
        "spec": {
            "project": "default",
            "source": {"repoURL": URL, "path": name, "targetRevision": "HEAD"},
            "destination": {"server": IN_CLUSTER_SERVER, "namespace": "shop"},
            "syncPolicy": {"automated": {"prune": true}},
        },
    });
    merge(&mut app["spec"], patch);
    app
}

/// An app for each folder of `teams`.
fn set(patch: Value) -> Value {
    let spec = app("{{path}}", json!({}))["spec"].take();
    let mut set = json!({
        "apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationSet",
        "metadata": {"name": "teams", "namespace": "argocd"},
        "spec": {
            "generators": [{"git": {"repoURL": URL, "revision": "main", "directories": [{"path": "teams/*"}]}}],
            "template": {"metadata": {"name": "{{path.basename}}"}, "spec": spec},
        },
    });
    merge(&mut set["spec"], patch);
    set
}

fn map(name: &str, value: &str) -> Value {
    config_map(name, json!({"key": value}))
}

fn annotated(mut object: Value, key: &str, value: &str) -> Value {
    object["metadata"]["annotations"][key] = value.into();
    object
}

/// Each app as `ACTION NAME` and each object as `ACTION APP/NAME`, with `?` after what waits.
fn actions(report: &Value) -> Vec<String> {
    let line = |it: &Value, prefix: &str| {
        let (action, name) = (it["action"].as_str().expect("text"), it["name"].as_str().expect("text"));
        format!("{action} {prefix}{name}{}", if it["waitsFor"].is_null() { "" } else { "?" })
    };
    let mut lines = Vec::new();
    for app in report["apps"].as_array().expect("a list") {
        let prefix = format!("{}/", app["name"].as_str().expect("text"));
        lines.push(line(app, ""));
        lines.extend(app["objects"].as_array().expect("a list").iter().map(|object| line(object, &prefix)));
    }
    lines
}

/// Of a preview that finds differences and evaluates everything.
#[track_caller]
fn changes(repo: &Repo, words: &str) -> String {
    let report = preview(repo, &format!("-o json --strict {words}")).exits(1).json();
    actions(&report).join(", ")
}
