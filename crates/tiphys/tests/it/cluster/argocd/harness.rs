//! An installation with a server, and clients that are logged in to it.

use serde_json::{Value, json};
use tiphys_api::cd::names::IN_CLUSTER_SERVER;

use super::swagger;
use crate::cluster::apps::harness::Cd;
use crate::server::harness::{ADMIN_PASSWORD, Reply, Server};
use crate::support::{Outcome, Running};

pub(crate) struct Api {
    /// First, so that it is stopped before its namespaces go.
    pub(crate) server: Server,
    pub(crate) cd: Cd,
    /// The administrator's.
    pub(crate) token: String,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Protocol {
    Grpc,
    GrpcWeb,
}

/// The real program, with a config file of its own.
pub(crate) struct Argocd<'a> {
    api: &'a Api,
    flags: String,
}

impl Api {
    /// No other test may use the name.
    #[track_caller]
    pub(crate) fn new(name: &str) -> Self {
        Self::of(Cd::new(name))
    }

    #[track_caller]
    pub(crate) fn of(cd: Cd) -> Self {
        let server = Server::for_apps(&cd, "");
        Self { token: server.admin_token(), server, cd }
    }

    /// One for each protocol, logged in as the administrator.
    #[track_caller]
    pub(crate) fn clients(&self) -> [Argocd<'_>; 2] {
        [self.client(Protocol::Grpc), self.client(Protocol::GrpcWeb)]
    }

    #[track_caller]
    pub(crate) fn client(&self, protocol: Protocol) -> Argocd<'_> {
        self.log_in(protocol, "admin", ADMIN_PASSWORD)
    }

    #[track_caller]
    pub(crate) fn log_in(&self, protocol: Protocol, user: &str, password: &str) -> Argocd<'_> {
        let config = self.cd.control.home.path(&format!("argocd-{user}-{protocol:?}"));
        let web = if matches!(protocol, Protocol::GrpcWeb) { "--grpc-web" } else { "" };
        let argocd = Argocd { api: self, flags: format!("--config {} {web}", config.display()) };
        let login = format!("login {} --insecure --username {user} --password {password}", self.server.address());
        argocd.run(&login).exits(0).prints("logged in successfully");
        argocd
    }

    /// As the administrator.
    #[track_caller]
    pub(crate) fn rest(&self, method: &str, path: &str, body: Option<&Value>) -> Reply {
        self.rest_as(&self.token, method, path, body)
    }

    /// The reply is held to Argo CD's swagger file.
    #[track_caller]
    pub(crate) fn rest_as(&self, token: &str, method: &str, path: &str, body: Option<&Value>) -> Reply {
        let reply = self.server.call(method, path, Some(token), body);
        swagger::check(method, path, reply.status, &reply.text);
        reply
    }

    #[track_caller]
    pub(crate) fn get(&self, path: &str) -> Value {
        self.rest("GET", path, None).expect(200).json()
    }

    /// One that deploys the repository's folder `app`.
    pub(crate) fn app_named(&self, name: &str) -> Value {
        json!({"metadata": {"name": name}, "spec": {
            "project": "default",
            "source": {"repoURL": self.cd.repo.url(), "path": "app", "targetRevision": "main"},
            "destination": {"server": IN_CLUSTER_SERVER, "namespace": self.cd.target.name},
        }})
    }
}

impl Argocd<'_> {
    /// It has no kubeconfig, so all that it does goes through the server.
    pub(crate) fn start(&self, words: &str) -> Running {
        let home = &self.api.cd.control.home;
        let mut command = home.program("argocd");
        command.args(words.split_whitespace()).args(self.flags.split_whitespace()).env("NO_PROXY", "*");
        home.spawn(&mut command)
    }

    #[track_caller]
    pub(crate) fn run(&self, words: &str) -> Outcome {
        let outcome = self.start(words).wait();
        // Its probe falls back without failing, which would hide a fault of gRPC.
        assert!(!outcome.stderr.contains("Failed to invoke grpc call"), "{}", outcome.stderr);
        outcome
    }

    /// What it prints.
    #[track_caller]
    pub(crate) fn ok(&self, words: &str) -> String {
        self.run(words).exits(0).stdout
    }

    /// What it complains of.
    #[track_caller]
    pub(crate) fn fails(&self, words: &str) -> String {
        let outcome = self.run(words);
        assert_ne!(outcome.code, Some(0), "argocd {words} has succeeded: {}", outcome.stdout);
        outcome.stderr
    }
}

pub(crate) fn deployment(name: &str, replicas: u32, script: &str) -> Value {
    let (labels, command) = (json!({"app": name}), ["sh", "-c", script]);
    let container = json!({"name": "main", "image": "busybox:1.37", "command": command});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": {
        "replicas": replicas,
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": {"terminationGracePeriodSeconds": 0, "containers": [container]}},
    }})
}

pub(crate) fn secret(name: &str, password: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {"password": password}})
}

#[track_caller]
pub(crate) fn has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}
