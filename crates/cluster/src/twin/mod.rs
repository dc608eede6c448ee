//! Recognises Argo's own controllers, none of which may work on the same resources as one of ours.
//!
//! | Argo's controller of | shows itself by |
//! | --- | --- |
//! | Workflows | its pod, and a Lease unless its election is turned off |
//! | Applications | its pod alone |
//! | ApplicationSets | its pod, and a Lease if its election is turned on |

mod launch;

use std::fmt;

pub use self::launch::Launch;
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
    pub launch: Launch,
}

impl ArgoPod {
    /// One that is starting or crashing counts too, since it may be at work again at any moment.
    pub fn recognise(pod: &Object) -> Option<Self> {
        let of =
            |program: Program| Some(Self { program, launch: Launch::of(pod, program.name(), program.label_key())? });
        Program::ALL.into_iter().find_map(of)
    }

    /// Argo's controller of Workflows takes each flag from a variable too.
    fn setting(&self, name: &str) -> Option<&str> {
        let flag = self.launch.flags().into_iter().rev().find(|(flag, _)| *flag == name);
        let variable = format!("ARGO_{}", name.to_uppercase().replace('-', "_"));
        let from_variable = || self.launch.variables().find(|(name, _)| *name == variable).map(|(_, value)| value);
        flag.map(|(_, value)| value.unwrap_or("true")).or_else(from_variable).filter(|value| !value.is_empty())
    }

    /// For a controller of Workflows.
    pub fn config_map(&self) -> Address {
        Kind::CONFIG_MAP.at(&self.launch.address.namespace, self.setting("configmap").unwrap_or(DEFAULT_CONFIG_MAP))
    }

    /// For a controller of Workflows, given what its ConfigMap says.
    pub fn territory(&self, configured: Territory) -> Territory {
        let is_namespaced =
            self.setting("namespaced").is_some_and(|it| ["true", "t", "1"].contains(&&*it.to_lowercase()));
        let managed =
            is_namespaced.then(|| self.setting("managed-namespace").unwrap_or(&self.launch.address.namespace));
        Territory { namespace: managed.map(str::to_owned).or(configured.namespace), ..configured }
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
            Self::Pod(pod) if pod.launch.is_terminating => write!(
                f,
                "Argo's {} works on the same resources until {} has terminated. If its node is gone, delete it with --force",
                pod.program.name(),
                pod.launch.address
            ),
            Self::Pod(pod) => write!(
                f,
                "Argo's {} works on the same resources, in {}. Stop it with `{}`",
                pod.program.name(),
                pod.launch.address,
                pod.launch.remedy()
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
    use serde_json::{Value, json};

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
        assert_eq!(pod.launch.remedy(), "kubectl -n argo scale deployment wc --replicas 0");
    }
}
