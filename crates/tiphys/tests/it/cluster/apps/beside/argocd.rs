//! The real Argo CD, in a test's control namespace.

use std::cell::RefCell;
use std::net::TcpStream;

use serde_json::Value;

use crate::cluster::harness::Namespace;
use crate::support::{Outcome, Running, eventually, repository};

const SERVER: &str = "127.0.0.1:8080";

pub(super) struct ArgoCd<'a> {
    control: &'a Namespace,
    _servers: [Running; 3],
    controller: RefCell<Option<Running>>,
}

impl<'a> ArgoCd<'a> {
    /// With everything running but the application controller.
    pub(super) fn new(control: &'a Namespace) -> Self {
        spawn(control, "prepare").wait().exits(0);
        let servers = [("redis", "127.0.0.1:6379"), ("repo-server", "127.0.0.1:8081"), ("server", SERVER)];
        let _servers = servers.map(|(part, address)| {
            let server = spawn(control, part);
            assert!(eventually(|| TcpStream::connect(address).is_ok()), "{part} is down:\n{}", server.output());
            server
        });
        control.wait_for("appproject", "default", |_| true);
        Self { control, _servers, controller: RefCell::default() }
    }

    pub(super) fn start_controller(&self) {
        self.controller.replace(Some(spawn(self.control, "application-controller")));
    }

    pub(super) fn stop_controller(&self) {
        self.controller.take();
    }

    /// The `argocd` command line.
    #[track_caller]
    pub(super) fn cli(&self, words: &str) -> Outcome {
        let home = &self.control.home;
        let mut command = self.control.program("argocd", &format!("{words} --server {SERVER} --plaintext"));
        home.spawn(command.arg("--config").arg(home.path("no-argocd-config"))).wait()
    }

    /// What the repository server renders for an app, hooks included. The command line would ask the controller too.
    #[track_caller]
    pub(super) fn manifests(&self, app: &str) -> Vec<Value> {
        let words = format!("--silent --fail-with-body http://{SERVER}/api/v1/applications/{app}/manifests");
        let answer = self.control.home.spawn(&mut self.control.program("curl", &words)).wait().exits(0).json();
        let texts = answer["manifests"].as_array().into_iter().flatten().filter_map(Value::as_str);
        texts.map(|text| serde_json::from_str(text).expect("each manifest is JSON")).collect()
    }
}

fn spawn(control: &Namespace, part: &str) -> Running {
    let mut command = control.program(repository().join("scripts/argocd-part"), part);
    control.home.spawn(command.env("ARGOCD_NAMESPACE", &control.name))
}
