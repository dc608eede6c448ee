//! How one of Argo's programs is started in a pod.

use serde_json::Value;

use crate::seam::{Address, Kind, Object};

#[derive(Clone, Debug)]
pub struct Launch {
    pub address: Address,
    /// The kind and the name of the Deployment or StatefulSet that the pod is from.
    pub workload: Option<(&'static str, String)>,
    pub service_account: String,
    pub is_terminating: bool,
    container: Value,
}

impl Launch {
    /// By its command, which holds however it was installed, or else by its name in this label. A pod that has ended has none.
    pub fn of(pod: &Object, program: &str, label_key: &str) -> Option<Self> {
        let (spec, status) = (pod.field("spec").ok()?, pod.field("status").ok()?);
        let containers = spec["containers"].as_array()?;
        let runs_it = |it: &&Value| words(it).next().and_then(|path| path.rsplit('/').next()) == Some(program);
        let by_label = || containers.first().filter(|_| pod.label(label_key) == Some(program));
        let container = containers.iter().find(runs_it).or_else(by_label)?;
        (status["phase"] != "Succeeded" && status["phase"] != "Failed").then(|| Self {
            address: Kind::POD.at(pod.namespace(), pod.name()),
            workload: workload(pod),
            service_account: spec["serviceAccountName"].as_str().unwrap_or("default").to_owned(),
            is_terminating: pod.is_being_deleted(),
            container: container.clone(),
        })
    }

    /// Its long flags, each with the word that follows if that is no flag.
    pub fn flags(&self) -> Vec<(&str, Option<&str>)> {
        let (mut words, mut flags) = (words(&self.container).peekable(), Vec::new());
        while let Some(word) = words.next() {
            let Some(flag) = word.strip_prefix("--").filter(|flag| !flag.is_empty()) else { continue };
            flags.push(match flag.split_once('=') {
                Some((name, value)) => (name, Some(value)),
                None => (flag, words.next_if(|next| !next.starts_with('-'))),
            });
        }
        flags
    }

    /// Those that its manifest sets outright.
    pub fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        self.list("env").filter_map(|variable| variable["name"].as_str().zip(variable["value"].as_str()))
    }

    /// Those that it takes from a ConfigMap or a Secret, each with that object's name.
    pub fn referenced_variables(&self) -> impl Iterator<Item = (&str, &str)> {
        self.list("env").filter_map(|variable| {
            let source = |kind: &str| variable["valueFrom"][kind]["name"].as_str();
            variable["name"].as_str().zip(source("configMapKeyRef").or_else(|| source("secretKeyRef")))
        })
    }

    /// Whether it takes every key of a ConfigMap or a Secret as a variable.
    pub fn imports_variables(&self) -> bool {
        self.list("envFrom").next().is_some()
    }

    /// The command that stops it.
    pub fn remedy(&self) -> String {
        let Address { namespace, name, .. } = &self.address;
        match &self.workload {
            Some((kind, name)) => format!("kubectl -n {namespace} scale {} {name} --replicas 0", kind.to_lowercase()),
            None => format!("kubectl -n {namespace} delete pod {name}"),
        }
    }

    fn list(&self, field: &str) -> impl Iterator<Item = &Value> {
        self.container[field].as_array().into_iter().flatten()
    }
}

fn words(container: &Value) -> impl Iterator<Item = &str> {
    ["command", "args"].into_iter().filter_map(|field| container[field].as_array()).flatten().filter_map(Value::as_str)
}

fn workload(pod: &Object) -> Option<(&'static str, String)> {
    let owner = pod.metadata.owner_references.iter().flatten().find(|owner| owner.controller == Some(true))?;
    match owner.kind.as_str() {
        "StatefulSet" => Some(("StatefulSet", owner.name.clone())),
        "ReplicaSet" => {
            let name = owner.name.strip_suffix(pod.label("pod-template-hash")?)?.strip_suffix('-')?;
            Some(("Deployment", name.to_owned()))
        }
        _ => None,
    }
}
