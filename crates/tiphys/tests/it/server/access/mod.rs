//! Who may call the server, and what they may do.

mod accounts;
mod kubernetes;
mod provider;
mod sso;
mod table;

use serde_json::{Value, json};

use super::harness::{Server, set_admin_password, token_of};
use crate::cluster::apps::harness::{Cd, config_map};
use crate::cluster::harness::Namespace;
use crate::support::{Home, Running};

/// A server of both halves, whose workflows are in `cd.target`.
fn both_halves(cd: &Cd, flags: &str) -> Server {
    set_admin_password(cd);
    let words = format!("server --argocd-namespace {} -n {} {flags}", cd.control.name, cd.target.name);
    Server::start(&cd.control.home, &mut cd.control.command(&words))
}

fn set_policy(cd: &Cd, data: Value) {
    cd.control.apply(config_map("argocd-rbac-cm", data));
}

fn rules(verbs: &[&str]) -> Value {
    json!([{"apiGroups": ["argoproj.io", ""], "resources": ["*"], "verbs": verbs}])
}

/// A service account that may read workflows, and has these annotations.
fn reader_for(namespace: &Namespace, name: &str, annotations: Value) {
    token_of(namespace, name, rules(&["get", "list", "watch"]));
    namespace.patch(&format!("serviceaccount {name}"), json!({"metadata": {"annotations": annotations}}));
}

impl Server {
    fn status(&self, path: &str, token: &str) -> u16 {
        self.call("GET", path, Some(token), None).status
    }

    /// `question` is `RESOURCE/ACTION/OBJECT`.
    #[track_caller]
    fn may(&self, token: &str, question: &str) -> bool {
        self.call("GET", &format!("/api/v1/account/can-i/{question}"), Some(token), None).expect(200).json()["value"]
            == "yes"
    }

    /// Returns once the server has agreed to it.
    #[track_caller]
    fn open_stream(&self, home: &Home, path: &str, token: &str) -> Running {
        let authorization = format!("Authorization: Bearer {token}");
        let stream = home.spawn(self.curl(path).args(["--dump-header", "/dev/stderr", "--header", &authorization]));
        stream.wait_for(" 200");
        stream
    }

    fn accepts(&self, token: &str) -> bool {
        self.call("GET", "/api/v1/session/userinfo", Some(token), None).expect(200).json()["loggedIn"] == true
    }
}
