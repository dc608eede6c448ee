//! Recognises Argo's own controllers, none of which may work on the same resources as one of ours.
//!
//! | Argo's controller of | shows itself by |
//! | --- | --- |
//! | Workflows | its pod, and a Lease unless its election is turned off |
//! | Applications | its pod alone |
//! | ApplicationSets | its pod, and a Lease if its election is turned on |

use std::fmt;

use serde_json::Value;

use crate::seam::{Address, Kind, Object};
use crate::workflows::Territory;

pub const DEFAULT_CONFIG_MAP: &str = "workflow-controller-configmap";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Program {
    Workflows,
    Apps,
    Sets,
}

impl Program {
    const ALL: [Self; 3] = [Self::Workflows, Self::Apps, Self::Sets];

    pub fn name(self) -> &'static str {
        match self {
            Self::Workflows => "workflow-controller",
            Self::Apps => "argocd-application-controller",
            Self::Sets => "argocd-applicationset-controller",
        }
    }

    /// The key of the label in which Argo's manifests and Helm charts give the program's name.
    pub(crate) fn label_key(self) -> &'static str {
        match self {
            Self::Workflows => "app",
            Self::Apps | Self::Sets => "app.kubernetes.io/name",
        }
    }
}

/// A pod of one of Argo's controllers.
#[derive(Clone, Debug)]
pub struct ArgoPod {
    pub program: Program,
    pub address: Address,
    /// The kind and the name of the Deployment or StatefulSet that it is from.
    pub workload: Option<(&'static str, String)>,
    pub is_running: bool,
    pub service_account: String,
    container: Value,
}

impl ArgoPod {
    /// By its command, which holds however it was installed, or else by its label. One that has ended is none.
    pub fn recognise(pod: &Object) -> Option<Self> {
        let (spec, status) = (pod.field("spec").ok()?, pod.field("status").ok()?);
        let containers = spec["containers"].as_array()?;
        let by_command = containers.iter().find_map(|container| {
            let file = words(container).next()?.rsplit('/').next()?;
            Some((Program::ALL.into_iter().find(|program| program.name() == file)?, container))
        });
        let is_named = |program: &Program| pod.label(program.label_key()) == Some(program.name());
        let (program, container) =
            by_command.or_else(|| Program::ALL.into_iter().find(is_named).zip(containers.first()))?;
        let mut states = status["containerStatuses"].as_array().into_iter().flatten();
        (status["phase"] != "Succeeded" && status["phase"] != "Failed").then(|| Self {
            program,
            address: Kind::POD.at(pod.namespace(), pod.name()),
            workload: workload(pod),
            is_running: states.any(|it| it["name"] == container["name"] && it["state"]["running"].is_object()),
            service_account: spec["serviceAccountName"].as_str().unwrap_or("default").to_owned(),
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

    /// Those that its manifest sets outright. The others come from ConfigMaps, Secrets or the pod.
    pub fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        let all = self.container["env"].as_array().into_iter().flatten();
        all.filter_map(|variable| variable["name"].as_str().zip(variable["value"].as_str()))
    }

    /// Argo's controller of Workflows takes each flag from a variable too.
    fn setting(&self, name: &str) -> Option<&str> {
        let flag = self.flags().into_iter().rev().find(|(flag, _)| *flag == name);
        let variable = format!("ARGO_{}", name.to_uppercase().replace('-', "_"));
        let from_variable = || self.variables().find(|(name, _)| *name == variable).map(|(_, value)| value);
        flag.map(|(_, value)| value.unwrap_or("true")).or_else(from_variable).filter(|value| !value.is_empty())
    }

    /// For a controller of Workflows.
    pub fn config_map(&self) -> Address {
        Kind::CONFIG_MAP.at(&self.address.namespace, self.setting("configmap").unwrap_or(DEFAULT_CONFIG_MAP))
    }

    /// For a controller of Workflows, given what its ConfigMap says.
    pub fn territory(&self, configured: Territory) -> Territory {
        let is_namespaced =
            self.setting("namespaced").is_some_and(|it| ["true", "t", "1"].contains(&&*it.to_lowercase()));
        let managed = is_namespaced.then(|| self.setting("managed-namespace").unwrap_or(&self.address.namespace));
        Territory { namespace: managed.map(str::to_owned).or(configured.namespace), ..configured }
    }

    /// The command that stops it.
    pub fn remedy(&self) -> String {
        let Address { namespace, name, .. } = &self.address;
        match &self.workload {
            Some((kind, name)) => format!("kubectl -n {namespace} scale {} {name} --replicas 0", kind.to_lowercase()),
            None => format!("kubectl -n {namespace} delete pod {name}"),
        }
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

/// One of Argo's controllers that works on the resources of one of ours.
#[derive(Clone, Debug)]
pub enum Twin {
    Pod(Box<ArgoPod>),
    /// Seen only by the Lease that it renews.
    Holder {
        program: Program,
        lease: Address,
        identity: String,
    },
}

impl fmt::Display for Twin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pod(pod) => write!(
                f,
                "Argo's {} works on the same resources, in {}. Stop it with `{}`",
                pod.program.name(),
                pod.address,
                pod.remedy()
            ),
            Self::Holder { program, lease, identity } => write!(
                f,
                "Argo's {} works on the same resources, and holds {lease} as {identity:?}. Stop that process",
                program.name()
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn recognise(metadata: &Value, container: &Value, phase: &str) -> Option<ArgoPod> {
        let mut pod = json!({"metadata": metadata, "spec": {"containers": [container]}, "status": {"phase": phase}});
        (pod["metadata"]["name"], pod["metadata"]["namespace"]) = ("p".into(), "argo".into());
        ArgoPod::recognise(&Object::parse(&pod.to_string()).unwrap())
    }

    #[test]
    fn a_controller_is_known_by_its_program_or_its_label_until_it_ends() {
        let program = |metadata, container, phase| recognise(&metadata, &container, phase).map(|pod| pod.program);
        let sets = json!({"args": ["/usr/local/bin/argocd-applicationset-controller"]});
        assert_eq!(program(json!({}), sets.clone(), "Running"), Some(Program::Sets));
        assert_eq!(program(json!({}), sets, "Failed"), None);
        let labelled = json!({"labels": {"app": "workflow-controller"}});
        assert_eq!(program(labelled, json!({"command": ["sh"]}), "Running"), Some(Program::Workflows));
        assert_eq!(program(json!({}), json!({"command": ["kubectl", "get", "workflow-controller"]}), "Running"), None);
    }

    #[test]
    fn its_flags_and_variables_narrow_its_territory_as_they_do_in_argo() {
        let namespace = |args: Value, env: Value| {
            let container = json!({"command": ["workflow-controller"], "args": args, "env": env});
            let configured = Territory { namespace: Some("configured".into()), instance_id: None };
            recognise(&json!({}), &container, "Running").unwrap().territory(configured).namespace.unwrap()
        };
        assert_eq!(namespace(json!(["--namespaced"]), json!([])), "argo");
        assert_eq!(namespace(json!(["--namespaced", "--managed-namespace", "team"]), json!([])), "team");
        assert_eq!(namespace(json!(["--managed-namespace=team"]), json!([])), "configured");
        let variable = json!([{"name": "ARGO_NAMESPACED", "value": "True"}]);
        assert_eq!(namespace(json!([]), variable.clone()), "argo");
        assert_eq!(namespace(json!(["--namespaced=false"]), variable), "configured");
    }

    #[test]
    fn the_remedy_names_the_deployment_and_not_its_replica_set() {
        let owner =
            json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "wc-5d4", "uid": "u", "controller": true});
        let metadata = json!({"labels": {"pod-template-hash": "5d4"}, "ownerReferences": [owner]});
        let pod = recognise(&metadata, &json!({"command": ["workflow-controller"]}), "Running").unwrap();
        assert_eq!(pod.remedy(), "kubectl -n argo scale deployment wc --replicas 0");
    }
}
