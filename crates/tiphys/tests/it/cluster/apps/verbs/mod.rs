//! `tiphys app`.

mod actions;
mod editing;
mod looking;
mod once;
mod syncing;

use serde_json::{Value, json};

use super::harness::{Cd, config_map};
use crate::support::{Outcome, Running};

impl Cd {
    /// `tiphys app VERB` for the test's own app, not yet waited for.
    fn begin(&self, verb: &str, flags: &str) -> Running {
        let words = format!("app {verb} {} {flags} --argocd-namespace {}", self.target.name, self.control.name);
        self.control.home.spawn(&mut self.control.command(&words))
    }

    #[track_caller]
    fn verb(&self, verb: &str, flags: &str) -> Outcome {
        self.begin(verb, flags).wait()
    }

    /// Commits the ConfigMap `name` with this value under the key `v`.
    fn commit_value(&self, name: &str, value: &str) -> String {
        self.repo.write(&format!("app/{name}.yaml"), config_map(name, json!({"v": value}))).commit()
    }

    fn live_value(&self, name: &str) -> Value {
        self.target.find(&format!("configmap {name}")).unwrap_or_default()["data"]["v"].clone()
    }
}

fn annotated(mut object: Value, key: &str, value: &str) -> Value {
    object["metadata"]["annotations"][format!("argocd.argoproj.io/{key}")] = value.into();
    object
}

/// It never becomes ready, since no node has its label.
fn unschedulable(name: &str) -> Value {
    let pod = json!({"nodeSelector": {"no-such": "node"}, "containers": [{"name": "main", "image": "busybox"}]});
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": pod});
    let spec = json!({"replicas": 1, "selector": {"matchLabels": {"app": name}}, "template": template});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec})
}

fn secret(password: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": {"password": password}})
}
