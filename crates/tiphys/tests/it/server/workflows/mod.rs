//! The Workflows API. What is `pub(crate)` here is tried on this machine and, by `cluster::workflows_api`, on a cluster.

pub(crate) mod clients;
mod local;
pub(crate) mod routes;

use serde_json::{Value, json};

use super::harness::{Reply, Server};
use crate::support::{Home, eventually};

/// A server, and a caller who may do anything in one namespace.
pub(crate) struct Api {
    pub(crate) server: Server,
    pub(crate) token: String,
    pub(crate) namespace: String,
}

impl Api {
    fn local(home: &Home, flags: &str) -> Self {
        Self::in_runtime(home, &format!("--runtime process {flags}"))
    }

    fn in_runtime(home: &Home, flags: &str) -> Self {
        let server = Server::start(home, &mut home.command(&format!("server --local {flags}")));
        Self { token: server.printed_token(), server, namespace: "lab".to_owned() }
    }

    /// `NS` in the path stands for the namespace.
    pub(crate) fn get(&self, path: &str) -> Reply {
        self.server.call("GET", &self.path(path), Some(&self.token), None)
    }

    pub(crate) fn send(&self, method: &str, path: &str, body: Value) -> Reply {
        self.server.call(method, &self.path(path), Some(&self.token), Some(&body))
    }

    pub(crate) fn path(&self, path: &str) -> String {
        let path = path.replace("NS", &self.namespace);
        if path.starts_with('/') { path } else { format!("/api/v1/{path}") }
    }

    /// A workflow whose only template is this one.
    #[track_caller]
    pub(crate) fn create(&self, metadata: Value, mut template: Value) -> Value {
        template["name"] = "main".into();
        let workflow = json!({"metadata": metadata, "spec": {"entrypoint": "main", "templates": [template]}});
        self.send("POST", "workflows/NS", json!({"workflow": workflow})).expect(200).json()
    }

    #[track_caller]
    pub(crate) fn finished(&self, name: &str) -> Value {
        let read = || self.get(&format!("workflows/NS/{name}")).expect(200).json();
        assert!(eventually(|| read()["status"]["finishedAt"].is_string()), "{:#}", read());
        read()
    }

    #[track_caller]
    pub(crate) fn names(&self, path: &str) -> Vec<String> {
        names_in(&self.get(path).expect(200).json())
    }

    #[track_caller]
    pub(crate) fn log(&self, name: &str, query: &str) -> Vec<String> {
        let text = self.get(&format!("workflows/NS/{name}/log?{query}")).expect(200).text;
        let content = |line| Some(serde_json::from_str::<Value>(line).ok()?["result"]["content"].as_str()?.to_owned());
        text.lines().map(|line| content(line).unwrap_or_else(|| panic!("not a log entry: {line}"))).collect()
    }
}

pub(crate) fn names_in(list: &Value) -> Vec<String> {
    let items = list["items"].as_array().expect("a list").iter();
    items.map(|item| item["metadata"]["name"].as_str().expect("a name").to_owned()).collect()
}

pub(crate) fn shell(script: &str) -> Value {
    json!({"container": {"image": "busybox:1.37", "command": ["sh", "-c", script]}})
}

/// A template that waits to be resumed, and needs no pod.
pub(crate) fn pause() -> Value {
    json!({"suspend": {}})
}
